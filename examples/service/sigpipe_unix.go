//go:build unix

package main

import (
	"os/signal"
	"syscall"
)

// Otherwise a write to a stdout whose reader has gone would kill the service before it has drained.
func init() { signal.Ignore(syscall.SIGPIPE) }
