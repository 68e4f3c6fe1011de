package main

import (
	"context"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
	"github.com/executor/executor/reject"
)

var blocking = []scenario{
	{"block-vs-room", onAll, func(r *rig) {
		r.startFull()
		r.race(r.executing(nothing), r.open)
	}},
	{"block-vs-block", onBoth, func(r *rig) {
		r.startFull()
		r.race(r.executing(nothing), r.executing(nothing), r.open)
	}},
	{"block-in-order", onBoth, func(r *rig) {
		r.startFull()
		ran := 0
		inTurn := func(turn int) body {
			return func(context.Context) {
				ran++
				check(ran == turn, "blocked submitter %d was served in place %d", turn, ran)
			}
		}
		r.block(r.executing(inTurn(1)))
		r.race(r.open, r.executing(inTurn(2)))
	}},
	{"block-cancel-vs-room", onMain, func(r *rig) {
		r.startFull()
		ctx, cancel := context.WithCancel(background)
		r.block(func() { oneOf(r.executeWatched(ctx, nothing), nil, context.Canceled) })
		r.block(r.executing(nothing))
		r.race(cancel, r.open)
	}},
	{"block-cancel-vs-raise-maximum", onBoth, func(r *rig) {
		r.startFull()
		ctx, cancel := context.WithCancel(background)
		r.block(func() { oneOf(r.executeWatched(ctx, r.held), nil, context.Canceled) })
		r.block(r.executing(r.held))
		r.race(cancel, func() { r.resize(1, 2) })
	}},
	{"block-vs-two-new-workers", onBoth, func(r *rig) {
		r.startFull()
		r.block(r.executing(r.held))
		r.race(r.executing(r.held), func() { r.resize(1, 3) })
	}},
	{"block-timeout-vs-room", onBoth, func(r *rig) {
		r.startFull()
		must(r.pool.SetPolicy(reject.BlockFor(tick)))
		r.block(r.executing(nothing, executor.ErrSaturated))
		r.race(advance, r.open)
	}},
	{"block-vs-shutdown", onBoth, func(r *rig) {
		r.startFull()
		r.block(r.executing(nothing, executor.ErrShutdown))
		r.race(r.executing(nothing, executor.ErrShutdown), r.pool.Shutdown)
	}},
	{"block-vs-room-and-shutdown-now", onBoth, func(r *rig) {
		r.startFull()
		r.block(r.executing(nothing, executor.ErrShutdown))
		r.race(r.open, r.shutdownNow)
		r.checkTerminated()
	}},
	{"block-vs-cancelled-task", onStoring, func(r *rig) {
		r.start(1, 1, 1, executor.WithPolicy(reject.Block()))
		r.occupy(1)
		t := r.submitted(background, nothing)
		r.race(r.executing(nothing), func() { t.cancel() })
	}},
	{"block-vs-raise-capacity", []queueKind{linked, array}, func(r *rig) {
		r.startFull()
		r.race(r.executing(nothing), r.executing(nothing), func() { must(r.pool.SetQueueCapacity(3)) })
	}},
	{"block-vs-worker-exit", onBoth, func(r *rig) {
		r.start(0, 1, 1, executor.WithPolicy(reject.Block()), executor.WithKeepAlive(0))
		r.saturate()
		r.race(r.executing(nothing), r.open)
	}},
	{"block-vs-abandoned-task", onLinked, func(r *rig) {
		r.start(1, 1, 1, executor.WithPolicy(reject.Block()))
		r.idle(1)
		ctx, cancel := context.WithCancel(background)
		r.race(r.executing(r.held), r.executing(nothing), func() {
			oneOf(r.newTask(nothing).submit(ctx), nil, context.Canceled)
		})
		r.race(cancel)
	}},
	{"block-vs-remove", onLinked, func(r *rig) {
		r.startFull()
		r.race(r.executing(nothing), r.removeAll)
	}},
	{"block-vs-second-worker", onBoth, func(r *rig) {
		r.start(2, 2, 1, executor.WithPolicy(reject.Block()))
		r.saturate()
		r.block(r.executing(untilStopped))
		r.race(r.executing(untilStopped), r.open)
		r.shutdownNow()
	}},
}

// startFull makes a saturated pool of one worker, whose submitters block.
func (r *rig) startFull() {
	r.start(1, 1, 1, executor.WithPolicy(reject.Block()))
	r.saturate()
}

// block starts a racer ahead of the race, and lets it block.
func (r *rig) block(fn func()) {
	go r.racer(fn)()
	sched.Settle()
}
