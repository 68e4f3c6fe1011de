package main

import (
	"context"
	"time"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
	"github.com/executor/executor/reject"
)

var resets = []scenario{
	{"reset-vs-start", onDelay, func(r *rig) {
		r.startScheduled(1)
		t, f := r.resettable(background, 1)
		moved := false
		r.race(advance, func() { moved = f.Reset(5 * tick) })
		check(moved != t.returned, "Reset returned %v, and the task ran %d times at its old time", moved, t.runs)
		r.race(func() { sched.Advance(9 * tick) })
		t.checkSettled(nil)
	}},
	{"reset-vs-reset", onDelay, func(r *rig) {
		r.startScheduled(1)
		t, f := r.resettable(background, 9)
		reset := func() { check(f.Reset(tick), "Reset did not move a waiting task") }
		r.race(reset, reset)
		check(r.engine.Stats().QueueLen == 1, "one task is waiting: %v", r.engine.Stats())
		r.race(advance)
		t.checkSettled(nil)
	}},
	{"reset-vs-cancel", onDelay, func(r *rig) {
		r.startScheduled(1)
		t, f := r.resettable(background, 9)
		r.race(func() { f.Reset(tick) }, func() { check(t.cancel(), "Cancel missed a waiting task") })
		check(t.drops == 1, "a cancelled task was dropped %d times", t.drops)
	}},
	{"reset-vs-context", onDelay, func(r *rig) {
		r.startScheduled(1)
		ctx, cancel := context.WithCancel(background)
		t, f := r.resettable(ctx, 9)
		r.race(func() { f.Reset(tick) }, cancel)
		t.checkSettled(context.Canceled)
	}},
	{"reset-vs-shutdown", onDelay, func(r *rig) {
		r.startScheduled(1, executor.WithDropDelayedOnShutdown())
		t, f := r.resettable(background, 9)
		r.race(func() { f.Reset(tick) }, r.scheduled.Shutdown)
		r.checkTerminated()
		t.checkSettled(executor.ErrShutdown)
	}},
	{"reset-vs-shutdown-now", onDelay, func(r *rig) {
		r.startScheduled(1)
		_, f := r.resettable(background, 9)
		r.race(func() { f.Reset(tick) }, func() { check(len(r.scheduled.ShutdownNow()) == 1, "ShutdownNow missed a task") })
		r.checkTerminated()
	}},
	{"reset-vs-block", onDelay, func(r *rig) {
		r.startScheduled(1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.Block()))
		r.occupy(1)
		_, f := r.resettable(background, 9)
		r.race(func() { f.Reset(tick) }, func() { r.schedule(2, nothing) })
		check(r.racers == 1, "Reset let a blocked submitter into a full queue: %v", r.engine.Stats())
		r.open()
		r.race(advance)
		r.race(advance)
	}},
	{"reset-vs-stall", onDelay, func(r *rig) {
		r.startScheduled(1)
		t, f := r.resettable(background, 9)
		r.startAtGate(func(context.Context) { t.get() })
		r.race(r.open, func() { f.Reset(tick) })
		r.race(advance)
		r.checkIdle()
	}},
	{"reset-vs-join", onDelay, func(r *rig) {
		r.startScheduled(2)
		r.occupy(1)
		t, f := r.resettable(background, 9)
		r.race(func() { f.Reset(tick) }, r.executing(func(ctx context.Context) {
			_, err := f.Join(ctx)
			must(err)
		}))
		r.race(advance)
		t.checkSettled(nil)
	}},
	{"reset-vs-requeue", onDelay, func(r *rig) {
		r.startScheduled(1)
		f := r.series(background)
		r.race(func() { f.Reset(tick) })
		check(r.engine.Stats().QueueLen == 1, "a series has one next run: %v", r.engine.Stats())
		r.race(advance, func() { f.Cancel() })
		checkEnded(f, context.Canceled)
	}},
	{"reset-vs-requeue-and-shutdown", onDelay, func(r *rig) {
		r.startScheduled(1)
		f := r.series(background)
		r.race(func() { f.Reset(tick) }, r.scheduled.Shutdown)
		r.checkTerminated()
		checkEnded(f, executor.ErrShutdown)
	}},
}

// resettable schedules an empty task, and lets the pool come to rest.
func (r *rig) resettable(ctx context.Context, ticks time.Duration) (*task, *executor.ScheduledFuture[int]) {
	t := r.newTask(nothing)
	f, err := executor.Schedule(ctx, r.scheduled, ticks*tick, t.call, t.onDrop())
	must(t.answer(err))
	t.future = &f.Future
	sched.Settle()
	return t, f
}
