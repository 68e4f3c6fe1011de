package main

import (
	"context"
	"runtime"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
	"github.com/executor/executor/reject"
)

var admission = []scenario{
	{"submit-vs-park", onAll, func(r *rig) {
		r.start(1, 1, 1)
		r.pool.PrestartCoreWorker()
		r.race(r.executing(r.held))
	}},
	{"submit-vs-finishing-worker", []queueKind{linked, priority}, func(r *rig) {
		r.start(2, 2, 2)
		r.idle(2)
		r.race(func() {
			r.submitted(background, nothing).get()
			must(r.execute(r.held))
			must(r.execute(r.held))
		})
	}},
	{"submit-vs-two-sleepers", onAll, func(r *rig) {
		r.start(2, 2, 2)
		r.idle(2)
		r.race(func() {
			must(r.execute(r.held))
			must(r.execute(r.held))
		})
	}},
	{"submit-vs-submit", onMain, func(r *rig) {
		r.start(1, 2, 1)
		r.race(r.executing(r.held, executor.ErrSaturated), r.executing(r.held, executor.ErrSaturated), r.executing(r.held, executor.ErrSaturated))
	}},
	{"submit-vs-submit-at-core", onLinked, func(r *rig) {
		r.start(1, 2, 1)
		r.race(r.executing(r.held), r.executing(r.held))
		check(r.running == 1, "the pool grew past core while the queue had room")
	}},
	{"offer-vs-cancelled-take", []queueKind{linked, priority}, func(r *rig) {
		r.start(1, 1, 1) // which the race leaves alone: a worker always looks again, but a queue's own user need not
		q, taken := r.kind.make(1), 0
		take := func(ctx context.Context) {
			if _, err := q.Take(ctx); err == nil {
				taken++
			}
		}
		ctx, cancel := context.WithCancel(background)
		patient, release := context.WithCancel(background)
		defer release()
		r.block(func() { take(patient) })
		r.block(func() { take(ctx) })
		r.race(cancel, func() { q.Offer(executor.Task{}) })
		check(taken == 1, "an item waits while a taker sleeps")
	}},
	{"submit-vs-last-expiry", onAll, func(r *rig) {
		r.start(0, 1, 1)
		r.idle(1)
		advance()
		r.race(r.executing(r.held))
	}},
	{"submit-vs-zero-keep-alive", onMain, func(r *rig) {
		r.start(0, 1, 1, executor.WithKeepAlive(0))
		r.race(r.roundTrips(2))
		check(r.pool.Stats().PoolSize == 0, "a worker outlives a keep-alive of zero")
	}},
	{"submit-vs-two-expiries", onBoth, func(r *rig) {
		r.start(0, 2, 1)
		r.idle(2)
		advance()
		r.race(r.executing(r.held))
	}},
	{"expiry-vs-expiry", onLinked, func(r *rig) {
		r.start(1, 3, 1)
		r.idle(3)
		r.race(advance)
		check(r.pool.Stats().PoolSize == 1, "expiry did not stop at core: %v", r.pool.Stats())
	}},
	{"submit-vs-goexit", onBoth, func(r *rig) {
		r.start(1, 1, 1)
		r.expected = executor.ErrGoexit
		t := r.submitted(background, func(context.Context) { runtime.Goexit() })
		r.race(func() {
			t.get(executor.ErrGoexit)
			t.ended = r.event()
			must(r.execute(r.held))
		})
		check(r.reports == 1, "Goexit was reported %d times", r.reports)
	}},
	{"round-trips-never-grow", []queueKind{synchronous}, func(r *rig) {
		r.start(0, 2, 0)
		r.race(r.roundTrips(3))
		check(r.pool.Stats().LargestPoolSize == 1, "a serial loop grew the pool: %v", r.pool.Stats())
	}},
	{"round-trips-never-refused", onMain, func(r *rig) {
		r.start(0, 2, 1)
		if r.kind != synchronous {
			r.resize(1, 1)
		}
		r.race(r.roundTrips(2), r.roundTrips(1))
	}},
	{"full-queue-vs-free-worker", []queueKind{linked, array, custom}, func(r *rig) {
		r.start(2, 2, 1)
		r.idle(2)
		r.race(r.executing(r.held), func() {
			must(r.execute(r.held))
			must(r.execute(r.held))
		})
	}},
	{"grow-first-vs-turning-busy", onMain, func(r *rig) {
		r.startGrowFirst(1, 2, 2)
		r.idle(1)
		r.race(r.executing(r.held), r.executing(r.held))
	}},
	{"grow-first-vs-expiry", onBoth, func(r *rig) {
		r.startGrowFirst(0, 2, 2)
		r.idle(2)
		r.occupy(1)
		advance()
		r.race(r.executing(r.held))
	}},
	{"grow-first-overflow-vs-expiry", []queueKind{custom}, func(r *rig) {
		r.startGrowFirst(0, 3, 1)
		r.idle(3)
		r.occupy(1)
		advance()
		r.race(func() {
			r.executing(r.held)()
			r.executing(r.held)()
		})
	}},
	{"grow-first-vs-cancel", onLinked, func(r *rig) {
		r.startGrowFirst(1, 2, 2)
		r.idle(1)
		t := r.submitted(background, r.held)
		r.race(func() { t.cancel() }, r.executing(r.held))
	}},
	{"discard-oldest-vs-take", []queueKind{array, priority, custom}, func(r *rig) {
		r.start(1, 1, 1, executor.WithPolicy(reject.DiscardOldest()))
		r.occupy(1)
		t := r.newTask(nothing)
		must(t.submit(background, t.onDrop()))
		r.race(r.open, func() { must(r.executeWatched(background, nothing)) }, func() { t.cancel() })
	}},
	{"single-keeps-order", onLinked, func(r *rig) {
		p, err := executor.NewSingle(r.options(nil)...)
		must(err)
		r.engine, r.pool, r.maximum, r.expected = p, p, 1, executor.ErrGoexit
		must(r.execute(func(ctx context.Context) {
			r.held(ctx)
			runtime.Goexit()
		}))
		second := r.submitted(background, nothing)
		sched.Settle()
		r.race(r.open, r.executing(func(context.Context) { check(second.returned, "a task overtook the one before it") }))
	}},
	{"own-order-vs-block", onLinked, func(r *rig) {
		r.start(1, 1, 1, executor.WithPolicy(reject.Block()))
		r.occupy(1)
		firstRan := false
		r.race(r.open, func() {
			must(r.execute(func(context.Context) { firstRan = true }))
			must(r.execute(func(context.Context) { check(firstRan, "a blocked task overtook the queue") }))
		})
	}},
	{"grow-first-burst", onLinked, func(r *rig) {
		r.startGrowFirst(0, 3, 3)
		r.idle(1)
		r.race(r.executing(r.held), func() {
			must(r.execute(r.held))
			must(r.execute(r.held))
		})
	}},
}

// roundTrips returns a racer that submits a task and gets its result, n times over.
func (r *rig) roundTrips(n int) func() {
	return func() {
		for range n {
			r.submitted(background, nothing).get()
		}
	}
}
