package executor

import (
	"context"
	"runtime/pprof"
	"time"
)

// Future is the outcome of a task, now or later. It settles once, whatever happens to the task, and
// is safe for concurrent use.
type Future[T any] struct {
	promise
	fn    func(context.Context) (T, error) // the claimer's, who clears it
	value T                                // written by the claimer before it settles
}

// Submit runs fn on e and returns its future. If Submit returns an error, fn never runs.
//
// The task is tied to ctx. An ended ctx is refused, and one that ends before the task starts drops
// it. The context that fn gets ends with ctx, [Future.Cancel], [Timeout] or [Pool.ShutdownNow], and
// when the future settles; [context.Cause] says why.
func Submit[T any](ctx context.Context, e Executor, fn func(context.Context) (T, error), opts ...TaskOption) (*Future[T], error) {
	f := new(Future[T])
	if err := f.bind(e, f, futureJob, fn); err != nil {
		return nil, err
	}
	if err := f.submit(ctx, opts, 0); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Future[T]) bind(e Executor, o owner, kind jobKind, fn func(context.Context) (T, error)) error {
	p, err := engineOf(e)
	if err != nil {
		return err
	}
	if fn == nil {
		return nilArgument("function")
	}
	f.init(p, o, kind)
	f.fn = fn
	return nil
}

func (f *Future[T]) call(ctx context.Context) (err error) {
	f.value, err = f.fn(ctx)
	return err
}

func (f *Future[T]) finish(outcome Outcome, err error) {
	f.fn = nil
	f.promise.finish(outcome, err)
}

// Get waits for the future to settle, and returns what the task returned or why it did not. If ctx
// ends first, Get returns ctx's error and leaves the task alone. What the task did happens before Get
// returns its result.
func (f *Future[T]) Get(ctx context.Context) (value T, err error) {
	if ctx == nil && !f.isSettled() {
		return value, nilArgument("context")
	}
	if !f.isSettled() {
		if err = f.await(ctx); err != nil {
			return value, err
		}
	}
	hasValue, err := f.outcome()
	if hasValue {
		value = f.value
	}
	return value, err
}

// Join is Get for a task that waits for another on the same pool. If the other is due and has not
// started, Join runs it, out of queue order and in the waiter's place, so nested waits cannot starve
// the pool.
//
// ctx must be the waiting task's context or derive from it, and Join must be called on that task's
// own goroutine. Using a task's context on another goroutine is misuse: it would run a task outside
// the pool's bound, with a worker's values. With any other context Join is Get. A task that
// calls [runtime.Goexit] while Join runs it ends the waiter too.
func (f *Future[T]) Join(ctx context.Context) (T, error) {
	if ctx != nil && f.kind == futureJob && f.phase() == pending {
		if waiter := f.pool.taskIn(ctx); waiter != nil && f.awaitDue(ctx) && ctx.Err() == nil {
			f.runFor(ctx, waiter)
		}
	}
	return f.Get(ctx)
}

// awaitDue waits until the task is due, and reports false if it settles or ctx ends first.
func (f *promise) awaitDue(ctx context.Context) bool {
	if f.pool.isDue(f.task()) {
		return true
	}
	due := time.NewTimer(f.pool.untilDue(f.task()))
	defer due.Stop()
	select {
	case <-due.C:
		return true
	case <-f.channel():
	case <-ctx.Done():
	}
	return false
}

// runFor runs the job in the place of waiter, whose context is ctx, unless another has claimed it.
func (j *job) runFor(ctx context.Context, waiter *taskInfo) {
	p, h := j.pool, waiter.host
	if j.dropIfAbandoned(); p.State() >= Stopping || !j.steal() {
		return
	}
	if w := h.worker; w != nil {
		h = &w.host
		h.applyLabels()
		defer pprof.SetGoroutineLabels(ctx)
	}
	p.runTask(h, j.task(), onJoiner)
}

// Done returns a channel that is closed when the future settles.
func (f *Future[T]) Done() <-chan struct{} {
	f.watch()
	return f.channel()
}

// Cancel settles the future with [context.Canceled], and reports whether this call settled it. A
// task that has not started never will. One that has sees its context end, and runs on until it
// returns.
func (f *Future[T]) Cancel() bool { return f.cancel() }
