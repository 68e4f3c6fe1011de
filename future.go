package executor

import (
	"context"

	"github.com/executor/executor/internal/future"
	"github.com/executor/executor/internal/task"
)

// Future is the outcome of a task, now or later. It settles once, whatever happens to the task, and
// is safe for concurrent use.
type Future[T any] struct {
	core  future.Core
	fn    func(context.Context) (T, error) // the claimer's, who clears it
	value T                                // written by the claimer before it settles
}

// Submit runs fn on e and returns its future. If Submit returns an error, fn never runs.
//
// The task is tied to ctx. An ended ctx is refused, and one that ends before the task starts drops
// it. The context that fn gets ends with ctx, [Future.Cancel], [Timeout] or [Pool.ShutdownNow], and
// when the future settles; [context.Cause] says why.
//
// If ctx is a running task's context, the new task outlives that task's return. It ends if that task is
// cancelled or times out while it runs, and with whatever that task was tied to.
func Submit[T any](ctx context.Context, e Executor, fn func(context.Context) (T, error), opts ...TaskOption) (*Future[T], error) {
	f, j, err := newJob[Future[T]](ctx, fn == nil, opts)
	if err == nil {
		err = f.submit(ctx, e, j, (*futureOwner[T])(f), fn)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// newJob allocates a future of some kind and its job, with the job's options. The two share an
// allocation only if the job has nothing that a settled future should let go of.
func newJob[F any](ctx context.Context, fnIsNil bool, opts []TaskOption) (*F, *task.Job, error) {
	switch err := checkSubmission(ctx, fnIsNil); {
	case err != nil:
		return nil, nil, err
	case len(opts) > 0:
		both := new(struct {
			job     task.Job
			options task.Options
		})
		both.job.SetOptions(&both.options)
		return new(F), &both.job, applyOptions(&both.options, opts)
	case task.IsEmpty(ctx):
		both := new(struct {
			future F
			job    task.Job
		})
		return &both.future, &both.job, nil
	}
	return new(F), new(task.Job), nil
}

// submit hands j, whose flags may have been started on, to e as f's job.
func (f *Future[T]) submit(ctx context.Context, e Executor, j *task.Job, owner task.Owner, fn func(context.Context) (T, error)) error {
	engine, err := engineOf(e)
	if err != nil {
		return err
	}
	f.fn = fn
	j.Init(task.Tie(ctx), owner, j.Flags|task.Tied)
	return f.core.Submit(ctx, engine, j)
}

// futureOwner is a Future as the task.Owner of its job.
type futureOwner[T any] Future[T]

func (f *futureOwner[T]) Run(ctx context.Context) (err error) {
	f.value, err = f.fn(ctx)
	return err
}

func (f *futureOwner[T]) Finish(_ task.Outcome, err error) {
	f.fn = nil
	f.core.Settle(err)
}

// Get waits for the future to settle, and returns what the task returned or why it did not. If ctx
// ends first, Get returns ctx's error and leaves the task alone. What the task did happens before Get
// returns its result.
//
// A task may call Get on a future of its own pool, with any context. If every worker comes to wait on
// the pool, Get runs the task in its caller's place.
func (f *Future[T]) Get(ctx context.Context) (T, error) { return f.result(ctx, (*future.Core).Get) }

// Join is Get, but eager: called on a task's goroutine with that task's context, it runs the awaited task
// as soon as that is due, unless it has started. That is out of queue order and in the waiter's place.
// Anywhere else Join is Get. A task that calls [runtime.Goexit] while a waiter runs it ends the waiter too.
func (f *Future[T]) Join(ctx context.Context) (T, error) { return f.result(ctx, (*future.Core).Join) }

func (f *Future[T]) result(ctx context.Context, wait func(*future.Core, context.Context) error) (value T, err error) {
	switch {
	case f.core.Engine == nil:
		return value, notMade("Future", "Submit or Schedule")
	case f.core.Job() == nil:
	case ctx == nil:
		return value, nilArgument("context")
	default:
		if err = wait(&f.core, ctx); err != nil {
			return value, err
		}
	}
	hasValue, err := f.core.Result()
	if hasValue {
		value = f.value
	}
	return value, err
}

// Done returns a channel that is closed when the future settles. The pool cannot see a wait on a channel,
// so a task that waits for another of its pool calls Get.
func (f *Future[T]) Done() <-chan struct{} { return f.core.Done() }

// Cancel settles the future with [context.Canceled], and reports whether this call settled it. A
// task that has not started never will. One that has sees its context end, and runs on until it
// returns.
func (f *Future[T]) Cancel() bool { return f.core.Cancel() }
