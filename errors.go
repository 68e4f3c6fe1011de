package executor

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/executor/executor/internal/task"
)

// Match these with [errors.Is].
var (
	// ErrSaturated means that the workers were all busy and the queue was full.
	ErrSaturated = task.ErrSaturated
	// ErrShutdown means that the pool refused, dropped or cancelled a task because it has shut down.
	ErrShutdown = task.ErrShutdown
	// ErrDiscarded means that a policy or [Pool.Remove] dropped the task.
	ErrDiscarded = task.ErrDiscarded
	// ErrGoexit means that a task, hook or factory called [runtime.Goexit].
	ErrGoexit = task.ErrGoexit
	// ErrSelfWait means that a wait could never end: a task asked to wait for its own [Group] or [Keyed], or a
	// task, hook, handler or OnDrop for its own pool to terminate.
	ErrSelfWait = task.ErrSelfWait
)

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

// notMade is the error of a zero value that needed a constructor.
func notMade(typeName, constructor string) error {
	return fmt.Errorf("executor: this %s is the zero value; get one from %s", typeName, constructor)
}

func nilArgument(name string) error { return fmt.Errorf("executor: %s is nil", name) }

func badArgument[T any](name string, got T, want string) error {
	return fmt.Errorf("executor: %s is %v, want %s", name, got, want)
}

// protect calls user code that has no result, and reports a panic or Goexit in it.
func (p *Pool) protect(t Task, fn func()) { p.protectEach(t, 0, 1, func(int) { fn() }) }

// protectEach is protect for the calls from i up to n. It makes them all, however each ends.
func (p *Pool) protectEach(t Task, i, n int, call func(i int)) {
	defer func() {
		if i < n {
			defer p.protectEach(t, i+1, n, call)
			p.report(t, abruptEnd(recover()))
		}
	}()
	for ; i < n; i++ {
		call(i)
	}
}

// report passes a failure to the handler, or logs it if there is none or the handler panics.
func (p *Pool) report(t Task, err error) {
	if p.onFailure == nil {
		p.log(t, err)
		return
	}
	defer func() {
		if v := recover(); v != nil {
			p.log(t, errors.Join(abruptEnd(v), err))
		}
	}()
	p.asRunner(nil, func(*runner) { p.onFailure(t, err) })
}

func (p *Pool) log(t Task, err error) {
	attrs := []slog.Attr{slog.String("pool", p.Name()), slog.String("task", t.Name()), slog.Any("error", err)}
	if panicked := (*PanicError)(nil); errors.As(err, &panicked) {
		attrs = append(attrs, slog.String("stack", string(panicked.Stack)))
	} else if stuck := (*StuckError)(nil); errors.As(err, &stuck) {
		attrs = append(attrs, slog.String("stack", string(stuck.Stack)))
	}
	slog.LogAttrs(t.Context(), slog.LevelError, "executor: failure", attrs...)
}
