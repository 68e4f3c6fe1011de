//go:build unix

package main

import "syscall"

// openFlags does not wait for a writer if a pipe has taken a file's place since the walk saw it.
const openFlags = syscall.O_RDONLY | syscall.O_NONBLOCK
