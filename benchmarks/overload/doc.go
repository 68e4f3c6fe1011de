// Package overload compares ways to survive more requests than a pool can serve. It runs in the fake
// time of testing/synctest, so it is a test:
//
//	go test ./overload -run Compare -v -timeout 1h -length 10m -chart ../../docs/overload.svg
package overload
