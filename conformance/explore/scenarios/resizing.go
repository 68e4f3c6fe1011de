package main

import (
	"context"
	"errors"

	"github.com/executor/executor"
)

var resizing = []scenario{
	{"submit-vs-shrink", onMain, func(r *rig) {
		r.start(2, 2, 1)
		r.idle(2)
		r.race(r.executing(r.held), func() { r.resize(1, 1) })
	}},
	{"bound-after-shrink", onMain, func(r *rig) {
		r.start(2, 2, 2)
		r.idle(2)
		r.occupy(1)
		r.race(func() {
			r.resize(1, 1)
			r.executing(r.held, executor.ErrSaturated)()
		})
	}},
	{"put-back-vs-cancel", onStoring, func(r *rig) {
		r.start(2, 2, 2)
		r.idle(2)
		r.occupy(1)
		r.race(func() {
			r.resize(1, 1)
			r.submitted(background, r.held).cancel()
		})
		must(r.execute(nothing))
		must(r.execute(nothing))
		check(errors.Is(r.execute(nothing), executor.ErrSaturated), "a cancelled task left room behind")
	}},
	{"bound-after-shrink-vs-growth", onBoth, func(r *rig) {
		r.start(2, 2, 2)
		r.occupy(1)
		r.race(func() { r.pool.PrestartCoreWorker() }, func() {
			r.resize(1, 1)
			r.executing(r.held, executor.ErrSaturated)()
		})
	}},
	{"bound-after-shrink-vs-finish", onBoth, func(r *rig) {
		r.start(2, 2, 2)
		r.occupy(1)
		must(r.execute(nothing))
		r.race(func() {
			r.resize(1, 1)
			r.executing(r.held, executor.ErrSaturated)()
		})
	}},
	{"bound-after-shrink-vs-new-worker", onBoth, func(r *rig) {
		r.start(2, 2, 2)
		r.idle(1)
		r.race(r.executing(r.held, executor.ErrSaturated), func() {
			r.resize(1, 1)
			r.executing(r.held, executor.ErrSaturated)()
		})
		check(r.running == 1, "%d tasks are running, one of them submitted under a maximum of 1", r.running)
	}},
	{"bound-after-growth-and-shrink", onBoth, func(r *rig) {
		r.start(2, 2, 2)
		r.race(func() {
			r.pool.PrestartCoreWorker()
			started := make(chan struct{})
			must(r.execute(func(ctx context.Context) {
				close(started)
				r.held(ctx)
			}))
			<-started
			r.resize(1, 1)
			r.executing(r.held, executor.ErrSaturated)()
		})
	}},
	{"submit-vs-raise-core", onLinked, func(r *rig) {
		r.start(1, 1, 2)
		r.occupy(1)
		must(r.execute(r.held))
		r.race(r.executing(r.held), func() { r.resize(2, 2) })
		check(r.running == 2, "raising core started no worker for the queue")
	}},
	{"grow-first-vs-raise-maximum", onLinked, func(r *rig) {
		r.startGrowFirst(1, 1, 2)
		r.occupy(1)
		r.race(r.executing(r.held), func() { r.resize(1, 2) })
	}},
	{"park-vs-core-timeout", onBoth, func(r *rig) {
		r.start(2, 2, 1)
		r.idle(1)
		r.pool.PrestartCoreWorker()
		r.race(func() { must(r.pool.AllowCoreTimeout(true)) })
		r.race(advance)
		check(r.pool.Stats().PoolSize == 0, "an idle worker missed the core time-out")
	}},
	{"submit-vs-interrupt", onAll, func(r *rig) {
		r.start(2, 2, 1)
		r.idle(2)
		r.race(r.executing(r.held), func() { must(r.pool.SetKeepAlive(tick / 2)) })
	}},
	{"submit-vs-ring-growth", []queueKind{array}, func(r *rig) {
		r.start(1, 1, 1)
		r.saturate()
		r.race(r.open, func() {
			must(r.pool.SetQueueCapacity(3))
			must(r.execute(nothing))
			must(r.execute(nothing))
		})
	}},
}
