package task

import (
	"context"
	"errors"
	"fmt"
)

// Package executor exports and documents these.
var (
	ErrSaturated = errors.New("executor: pool is saturated")
	ErrShutdown  = errors.New("executor: pool has shut down")
	ErrGoexit    = errors.New("executor: runtime.Goexit was called")
	ErrDiscarded = errors.New("executor: task was discarded")
	ErrSelfWait  = errors.New("executor: cannot wait for a pool, Group or Keyed from code that it is running")
)

// These end an Await, and never reach the user.
var (
	ErrAborted = errors.New("executor: wait was aborted")
	ErrStalled = errors.New("executor: every worker is waiting on the pool")
)

var (
	// errFinished is the cause with which a context ends once its task or group has.
	errFinished = fmt.Errorf("executor: work has finished: %w", context.Canceled)
	// errParentTimeout ends the work that a task submitted, if the task runs past its Timeout.
	errParentTimeout = fmt.Errorf("executor: the submitting task timed out: %w", context.DeadlineExceeded)
)

// ContextError returns an error that matches both ctx's error and its cause, or nil.
func ContextError(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return withCause(err, context.Cause(ctx))
	}
	return nil
}

func withCause(err, cause error) error {
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}
