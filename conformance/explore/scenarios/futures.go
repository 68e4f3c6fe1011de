package main

import (
	"context"
	"errors"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
)

var futures = []scenario{
	{"cancel-vs-start", onMain, func(r *rig) {
		r.start(1, 1, 1)
		r.idle(1)
		t := r.newTask(nothing)
		must(t.submit(background, t.onDrop()))
		r.race(func() {
			if !t.cancel() {
				t.get()
			}
		})
	}},
	{"cancel-vs-first-start", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		t := r.submitted(background, func(ctx context.Context) { <-ctx.Done() })
		r.race(func() { t.cancel() }, r.executing(r.held))
	}},
	{"cancel-vs-cancel-and-get", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.idle(1)
		t := r.submitted(background, r.held)
		var first, second bool
		r.race(func() { first = t.cancel() }, func() { second = t.cancel() }, func() { t.get(context.Canceled) })
		check(first != second, "two calls of Cancel returned %v and %v", first, second)
	}},
	{"cancel-vs-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.idle(1)
		t := r.newTask(nothing)
		must(t.submit(background, t.onDrop()))
		r.race(func() { t.cancel() }, r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"cancel-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		must(r.execute(untilStopped))
		t := r.newTask(nothing)
		must(t.submit(background, t.onDrop()))
		sched.Settle()
		r.race(func() { t.cancel() }, r.shutdownNow)
		r.checkTerminated()
	}},
	{"cancel-makes-room", []queueKind{linked, array, custom}, func(r *rig) {
		r.start(1, 1, 2)
		r.occupy(1)
		replace := func(t *task) func() {
			return func() {
				t.cancel()
				t.ended = r.event()
				must(r.execute(nothing))
			}
		}
		r.race(replace(r.submitted(background, nothing)), replace(r.submitted(background, nothing)))
	}},
	{"tombstone-vs-wake-up", onStoring, func(r *rig) {
		r.start(2, 2, 1)
		r.idle(2)
		r.race(func() {
			r.submitted(background, r.held).cancel()
			must(r.execute(r.held))
		})
	}},
	{"cancel-vs-join", onMain, func(r *rig) {
		r.start(2, 2, 1)
		r.idle(2)
		children := make(chan *task, 1)
		r.race(r.executing(func(ctx context.Context) {
			child := r.child(ctx)
			children <- child
			_, err := child.future.Join(ctx)
			oneOf(err, nil, context.Canceled)
		}), func() { (<-children).cancel() })
	}},
	{"join-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		must(r.execute(func(ctx context.Context) {
			child := r.child(background)
			r.held(ctx)
			_, err := child.future.Join(ctx)
			oneOf(err, nil, executor.ErrShutdown, context.Canceled)
		}))
		sched.Settle()
		r.race(r.open, r.shutdownNow)
		r.checkTerminated()
	}},
	{"get-vs-settle", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		t := r.submitted(background, nothing)
		r.race(func() { t.get() }, func() {
			<-t.future.Done()
			check(t.returned, "Done closed before the task returned")
		})
	}},
	{"context-vs-settle", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		lent := make(chan context.Context, 1)
		t := r.submitted(background, func(ctx context.Context) { lent <- ctx })
		r.race(func() { <-(<-lent).Done() }, func() { t.get() })
	}},
	{"context-ends-before-get", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		var derived context.Context
		t := r.submitted(background, func(ctx context.Context) {
			var cancel context.CancelFunc
			derived, cancel = context.WithCancel(ctx)
			_ = cancel // the future's settling is what must end it
		})
		r.race(func() {
			t.get()
			check(derived.Err() != nil, "a task's context is live after Get")
		})
	}},
	{"context-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		t := r.submitted(background, untilStopped)
		r.race(r.shutdownNow, func() { t.get(executor.ErrShutdown) })
		r.checkTerminated()
	}},
	{"submitter-context-vs-start", onBoth, func(r *rig) {
		r.start(1, 1, 1)
		r.idle(1)
		ctx, cancel := context.WithCancel(background)
		t := r.newTask(func(ctx context.Context) { <-ctx.Done() })
		r.race(cancel, func() {
			if err := t.submit(ctx, t.onDrop()); !errors.Is(err, context.Canceled) {
				must(err)
				t.get(context.Canceled)
			}
		})
	}},
	{"submitter-context-makes-room", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.occupy(1)
		ctx, cancel := context.WithCancel(background)
		t := r.submitted(ctx, nothing)
		r.race(cancel, r.executing(nothing, executor.ErrSaturated), func() { <-t.future.Done() })
		check(r.racers == 0, "a queued future outlives its context")
	}},
	{"invoke-any-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 2)
		r.bulk = true
		r.race(r.shutdownNow, func() {
			_, err := executor.InvokeAny(background, r.pool, r.newTask(nothing).call, r.newTask(nothing).call)
			oneOf(err, nil, executor.ErrShutdown)
		})
		r.checkTerminated()
	}},
	{"cancel-vs-hooks", onLinked, func(r *rig) {
		open := 0
		r.start(1, 1, 1, executor.WithHooks(executor.Hooks{
			BeforeExecute: func(context.Context, executor.Task) { open++ },
			AfterExecute:  func(context.Context, executor.Task, error) { open-- },
		}))
		t := r.newTask(nothing)
		must(t.submit(background, t.onDrop()))
		r.race(func() { t.cancel() }, r.pool.Shutdown)
		r.checkTerminated()
		check(open == 0, "BeforeExecute and AfterExecute are not paired")
	}},
}

// child submits an empty task with an OnDrop.
func (r *rig) child(ctx context.Context) *task {
	t := r.newTask(nothing)
	must(t.submit(ctx, t.onDrop()))
	return t
}
