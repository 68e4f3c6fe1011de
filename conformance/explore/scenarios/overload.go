package main

import (
	"context"
	"errors"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
)

var overload = []scenario{
	{"max-wait-vs-start", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.occupy(1)
		t := r.impatient(r.pool)
		r.race(advance, r.open)
		t.checkSettled(nil, executor.ErrOverloaded)
		r.checkExpired(t.drops)
		r.checkRoom()
	}},
	{"max-wait-vs-submit", onStoring, func(r *rig) {
		r.start(1, 1, 1)
		r.occupy(1)
		var t *task
		r.race(advance, func() { t = r.impatient(r.pool) })
		r.race(advance)
		t.checkSettled(executor.ErrOverloaded)
		r.checkExpired(1)
	}},
	{"max-wait-vs-cancel-and-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		must(r.execute(untilStopped))
		t := r.impatient(r.pool)
		sched.Settle()
		r.race(advance, func() { t.cancel() }, r.shutdownNow)
		r.checkTerminated()
	}},
	{"max-wait-vs-room", onBoth, func(r *rig) {
		r.startFull()
		t := r.newTask(nothing)
		r.block(func() { oneOf(t.submit(background, executor.MaxWait(tick), t.onDrop()), nil, executor.ErrOverloaded) })
		r.race(advance, r.open)
		r.checkExpired(1 - t.runs)
	}},
	{"max-wait-vs-turn", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		l := r.newSubpool(1)
		l.submitted(r.held)
		t := r.impatient(l.Executor)
		l.submitted(nothing)
		sched.Settle()
		r.race(advance, r.open)
		r.checkExpired(t.drops)
		l.checkIdle()
	}},
	{"max-wait-vs-stall", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		var t *task
		r.startAtGate(func(context.Context) { t.get(executor.ErrOverloaded) })
		t = r.impatient(r.pool)
		r.race(advance, r.open)
		r.checkIdle()
		r.checkExpired(t.drops)
	}},
	{"shedding-vs-deadline", onLinked, func(r *rig) {
		r.start(1, 1, 2, executor.WithShedding())
		r.occupy(1)
		ctx, cancel := context.WithTimeout(background, tick)
		defer cancel()
		t := r.newTask(nothing)
		r.race(advance, r.open, func() {
			oneOf(t.submit(ctx, t.onDrop()), nil, executor.ErrOverloaded, context.DeadlineExceeded)
		})
		// Nothing may be left behind that makes an idle pool look busy.
		ctx, cancel = context.WithTimeout(background, tick/10)
		defer cancel()
		r.submitted(ctx, nothing).get()
	}},
	{"shedding-vs-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1, executor.WithShedding())
		r.idle(1)
		ctx, cancel := context.WithTimeout(background, tick)
		defer cancel()
		g := r.newGroup(ctx)
		r.race(r.pool.Shutdown, func() {
			g.add(background, nothing)
			g.add(background, nothing)
			err := g.Wait()
			g.checkResult(err, executor.ErrShutdown)
			check(!errors.Is(err, executor.ErrOverloaded), "an idle pool shed a task")
		})
		r.checkTerminated()
	}},
}

// impatient submits an empty task that may wait for one tick.
func (r *rig) impatient(e executor.Executor) *task {
	t := r.newTask(nothing)
	must(t.submitTo(background, e, executor.MaxWait(tick), t.onDrop()))
	return t
}

func (r *rig) checkExpired(want int) {
	got := r.pool.Stats().ExpiredTaskCount
	check(got == uint64(want), "%d tasks have expired, but the figures say %d", want, got)
}
