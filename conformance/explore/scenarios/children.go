package main

import (
	"context"
	"errors"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
	"github.com/executor/executor/reject"
)

// children are the races of work that a task submits with its own context. The child goes to a second
// pool, whose worker is busy, so only its tie to the parent can end it.
var children = []scenario{
	{"child-vs-return", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		f := newFamily()
		ctx, cancel := context.WithCancel(background)
		r.submitted(ctx, f.submit)
		r.race(func() { <-f.born })
		f.checkAlive()
		r.race(cancel)
		f.finish(context.Canceled)
	}},
	{"late-child-vs-return", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		f := newFamily()
		lent := make(chan context.Context, 1)
		r.submitted(background, func(ctx context.Context) { lent <- ctx })
		r.race(func() { f.submit(<-lent) })
		if f.child.accepted {
			f.checkAlive()
		}
		f.finish(nil)
	}},
	{"child-vs-cancel", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		f := newFamily()
		parent := r.submitted(background, f.submitAndWait)
		r.race(func() { parent.cancel() })
		f.finish(context.Canceled)
	}},
	{"child-vs-cancel-and-return", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		f := newFamily()
		parent := r.submitted(background, f.submitAndLook(r))
		sched.Settle()
		won := false
		r.race(r.open, func() { won = parent.cancel() })
		f.finishAs(won, context.Canceled)
	}},
	{"child-vs-timeout-and-return", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		f := newFamily()
		must(r.newTask(f.submitAndLook(r)).submit(background, executor.Timeout(tick)))
		sched.Settle()
		r.race(r.open, advance)
		f.finishAs(true, context.DeadlineExceeded)
	}},
	{"child-vs-timeout", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		f := newFamily()
		must(r.pool.Execute(background, r.newTask(f.submitAndHold(r)).run, executor.Timeout(tick)))
		r.race(advance)
		r.race(advance)
		f.finish(context.DeadlineExceeded)
	}},
	{"child-vs-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		f := newFamily()
		must(r.execute(f.submit))
		r.race(r.pool.Shutdown)
		r.checkTerminated()
		f.checkAlive()
		f.finish(nil)
	}},
	{"child-outlives-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		f := newFamily()
		must(r.execute(f.submit))
		r.race(func() {
			r.submitted(background, nothing).get()
			r.shutdownNow()
		})
		f.checkAlive()
		f.finish(nil)
	}},
	{"caller-runs-child-outlives-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 1, executor.WithPolicy(reject.CallerRuns()))
		must(r.execute(untilStopped))
		must(r.execute(nothing))
		f := newFamily()
		parent, other := r.newTask(f.submit), r.newTask(untilStopped)
		parent.onCaller, other.onCaller = true, true
		r.race(func() { oneOf(other.submit(background), nil, executor.ErrShutdown) }, func() {
			must(parent.answer(r.pool.Execute(background, parent.run)))
			r.shutdownNow()
		})
		f.checkAlive()
		f.finish(nil)
	}},
	{"execute-child-vs-shutdown-now", onLinked, func(r *rig) {
		r.childVsShutdownNow(func(t *task) error { return r.pool.Execute(background, t.run) })
	}},
	{"timed-child-vs-shutdown-now", onLinked, func(r *rig) {
		r.childVsShutdownNow(func(t *task) error { return r.pool.Execute(background, t.run, executor.Timeout(tick)) })
	}},
	{"submit-child-vs-shutdown-now", onLinked, func(r *rig) {
		r.childVsShutdownNow(func(t *task) error { return t.submit(background) })
	}},
	{"grandchild-vs-cancel", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		r.idle(2)
		f := newFamily()
		grandparent := r.submitted(background, func(ctx context.Context) {
			oneOf(r.newTask(f.submit).submit(ctx), nil, context.Canceled)
			<-ctx.Done()
		})
		r.race(func() {
			<-f.born
			grandparent.cancel()
		})
		f.finish(context.Canceled)
	}},
	{"group-child-vs-wait", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		f := newFamily()
		g := r.newGroup(background)
		g.add(background, f.submit)
		r.race(func() { g.checkResult(g.Wait()) })
		f.checkAlive()
		f.finish(nil)
	}},
}

func (r *rig) childVsShutdownNow(submit func(*task) error) {
	r.start(1, 1, 1)
	f := newFamily()
	parent := r.newTask(f.submitAndWait)
	must(parent.answer(submit(parent)))
	r.race(r.shutdownNow)
	r.checkTerminated()
	f.finish(executor.ErrShutdown)
}

// family is a task's child and the pool where it waits.
type family struct {
	home        *rig
	child       *task
	born        chan struct{} // closed once the child has been submitted
	parentEnded bool          // the parent saw its context end while it ran
}

func newFamily() *family {
	f := &family{home: newRig(linked), born: make(chan struct{})}
	f.home.start(1, 1, 1)
	f.home.occupy(1)
	f.child = f.home.newTask(func(ctx context.Context) { must(ctx.Err()) })
	return f
}

func (f *family) submit(ctx context.Context) {
	err := f.child.submit(ctx, f.child.onDrop())
	check(err == nil || errors.Is(err, ctx.Err()), "a child was refused with %v under a context with %v", err, ctx.Err())
	close(f.born)
}

func (f *family) submitAndWait(ctx context.Context) {
	f.submit(ctx)
	<-ctx.Done()
}

func (f *family) submitAndHold(r *rig) body {
	return func(ctx context.Context) {
		f.submit(ctx)
		r.held(ctx)
	}
}

func (f *family) submitAndLook(r *rig) body {
	return func(ctx context.Context) {
		f.submitAndHold(r)(ctx)
		f.parentEnded = ctx.Err() != nil
	}
}

func (f *family) checkAlive() {
	check(!isClosed(f.child.future.Done()), "a child has ended with its parent's return")
}

// finish checks that the child, if there is one, has been dropped with want, or runs if that is nil.
func (f *family) finish(want error) {
	if f.child.accepted && want != nil {
		f.child.checkSettled(want)
	}
	f.home.finish()
	if f.child.accepted {
		f.child.checkSettled(want)
	}
}

// finishAs is finish for a parent whose return raced its end. If that end came after the body had
// returned, or cannot have come at all, the child lives.
func (f *family) finishAs(mayHaveEnded bool, cause error) {
	if f.parentEnded || mayHaveEnded && isClosed(f.child.future.Done()) {
		f.finish(cause)
	} else {
		f.finish(nil)
	}
}
