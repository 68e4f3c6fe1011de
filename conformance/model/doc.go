// Package model tests the public API against a sequential model of the documented behaviour, in
// fake time.
//
// A test draws a pool and then a series of calls. Every task waits in its body until the test tells
// it how to end, so after each call the pool comes to rest, and all that can be seen of it is
// compared with the model.
//
// Where one call wakes several goroutines, the contract allows several outcomes. The model is
// therefore a set of states. It applies its rules one at a time in every order, and keeps the
// resting states that look like the real pool. The test fails when none is left.
package model
