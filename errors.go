package executor

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
)

// Match these with [errors.Is].
var (
	// ErrSaturated means that the workers were all busy and the queue was full.
	ErrSaturated = errors.New("executor: pool is saturated")
	// ErrShutdown means that the pool refused, dropped or cancelled a task because it has shut down.
	ErrShutdown = errors.New("executor: pool has shut down")
	// ErrDiscarded means that a policy or [Pool.Remove] dropped the task.
	ErrDiscarded = errors.New("executor: task was discarded")
	// ErrGoexit means that a task, hook or factory called [runtime.Goexit].
	ErrGoexit = errors.New("executor: runtime.Goexit was called")
)

// errFinished is the cause with which a context ends once its task or group has.
var errFinished = fmt.Errorf("executor: work has finished: %w", context.Canceled)

// PanicError is a panic that the pool recovered.
type PanicError struct {
	// Value is what was passed to panic.
	Value any
	// Stack is the stack of the goroutine as it panicked.
	Stack []byte
}

// Error returns the panic's value, without the stack.
func (e *PanicError) Error() string { return fmt.Sprintf("executor: panic: %v", e.Value) }

// Unwrap returns Value if it is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// abruptEnd is the error of a function that did not return, given what recover found.
func abruptEnd(recovered any) error {
	if recovered == nil {
		return ErrGoexit
	}
	return &PanicError{Value: recovered, Stack: debug.Stack()}
}

// saturatedError keeps the figures and formats them on demand, which makes a refusal cheap.
type saturatedError struct {
	pool                               string
	workers, maximum, queued, capacity int
}

func (e *saturatedError) Error() string {
	return fmt.Sprintf("executor: pool %q is saturated: %d of %d workers, %d of %d queued",
		e.pool, e.workers, e.maximum, e.queued, e.capacity)
}

func (e *saturatedError) Unwrap() error { return ErrSaturated }

// contextError returns an error that matches both ctx's error and its cause, or nil.
func contextError(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	cause := context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

func nilArgument(name string) error { return fmt.Errorf("executor: %s is nil", name) }

func badArgument[T any](name string, got T, want string) error {
	return fmt.Errorf("executor: %s is %v, want %s", name, got, want)
}
