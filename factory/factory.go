// Package factory prepares a pool's workers. It is the counterpart of Java's ThreadFactory: Go
// starts the goroutine, and a Factory sets it up and tears it down.
package factory

import (
	"context"
	"errors"
	"runtime/pprof"
	"strconv"

	"github.com/executor/executor/internal/local"
)

// Factory sets up each new worker of a pool.
type Factory interface {
	// Prepare runs on the new worker's goroutine, before its first task and under no lock. ctx is
	// what the factory before it returned, and ends if the pool is stopped.
	//
	// The worker's tasks see the values of the returned context, but not its cancellation. cleanup
	// may be nil. It runs on the same goroutine when the worker exits, before the pool terminates.
	// After an error or a panic the worker does not start, and cleanup is not called.
	Prepare(ctx context.Context, w Worker) (_ context.Context, cleanup func(), _ error)
}

// Worker identifies a worker.
type Worker struct {
	// Pool is the name of its pool.
	Pool string
	// ID counts the pool's workers from 1, in the order in which they were added.
	ID int
}

// Func is a function that serves as a Factory.
type Func func(context.Context, Worker) (context.Context, func(), error)

// Prepare calls f.
func (f Func) Prepare(ctx context.Context, w Worker) (context.Context, func(), error) {
	return f(ctx, w)
}

// Labels gives each worker the profiler labels "pool" and "worker". Every pool starts with it.
func Labels() Factory {
	return Func(func(ctx context.Context, w Worker) (context.Context, func(), error) {
		ctx = pprof.WithLabels(ctx, pprof.Labels("pool", w.Pool, "worker", strconv.Itoa(w.ID)))
		pprof.SetGoroutineLabels(ctx)
		return ctx, nil, nil
	})
}

// Local is a Factory that gives each worker a value of its own, such as a connection or a buffer.
type Local[T any] struct {
	key   local.Key
	open  func(context.Context) (T, error)
	close func(T)
}

// NewLocal returns a Local that calls open as each worker starts, and close, which may be nil, as
// it exits.
func NewLocal[T any](open func(context.Context) (T, error), close func(T)) *Local[T] {
	return &Local[T]{open: open, close: close}
}

// Prepare opens the worker's value.
func (l *Local[T]) Prepare(ctx context.Context, _ Worker) (context.Context, func(), error) {
	if l.open == nil {
		return nil, nil, errors.New("factory: the open function of a Local is nil")
	}
	v, err := l.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	return context.WithValue(ctx, &l.key, &v), func() {
		if l.close != nil {
			l.close(v)
		}
	}, nil
}

// Get returns the value of the worker that runs the task whose context is ctx. It reports false in
// a task that runs on its submitter's goroutine, or in a pool that was not given l.
func (l *Local[T]) Get(ctx context.Context) (v T, ok bool) {
	if p, ok := ctx.Value(&l.key).(*T); ok {
		return *p, true
	}
	return v, false
}
