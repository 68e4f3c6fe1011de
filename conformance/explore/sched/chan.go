package sched

import "slices"

// Channels stay real. A thread waits here until its operation cannot block, and then performs it.

// CanReceive returns the condition for a receive from c.
func CanReceive[T any](c <-chan T) func() bool {
	return func() bool {
		if len(c) > 0 {
			return true
		}
		select {
		case <-c: // closed: nobody is ever inside a send
			return true
		default:
			return false
		}
	}
}

// CanSend returns the condition for a send to c, which must be buffered or nil.
func CanSend[T any](c chan<- T) func() bool {
	if c != nil && cap(c) == 0 {
		Failf("sched does not model a send on an unbuffered channel")
	}
	return func() bool { return len(c) < cap(c) }
}

// Receivable returns c once a receive would not block.
func Receivable[T any](c <-chan T) <-chan T {
	Select(false, CanReceive(c))
	return c
}

// Sendable returns c once a send would not block.
func Sendable[T any](c chan<- T) chan<- T {
	Select(false, CanSend(c))
	return c
}

// Select returns the index of a case that is ready, or -1 for the default.
func Select(hasDefault bool, cases ...func() bool) int {
	world.store(func() bool {
		return hasDefault || slices.ContainsFunc(cases, func(ready func() bool) bool { return ready() })
	})
	ready := make([]int, 0, 4)
	for i, isReady := range cases {
		if isReady() {
			ready = append(ready, i)
		}
	}
	if len(ready) == 0 {
		return -1
	}
	return ready[running.choose(len(ready))]
}

// Close closes c.
func Close[T any](c chan<- T) {
	world.store(nil)
	close(c)
}

// Peek returns a channel or a context whose state the caller is about to read.
func Peek[T any](v T) T {
	world.load()
	return v
}
