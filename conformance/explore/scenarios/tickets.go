package main

import (
	"context"
	"errors"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
	"github.com/executor/executor/reject"
)

// tickets are races after which the pool must have neither lost nor gained room.
var tickets = []scenario{
	{"last-ticket-vs-last-ticket", onBoth, func(r *rig) {
		r.start(1, 2, 1)
		r.occupy(1)
		submit := r.executing(r.held, executor.ErrSaturated)
		r.race(submit, submit, submit)
		r.checkRoom()
	}},
	{"ticket-vs-cancel", []queueKind{linked, priority, custom}, func(r *rig) {
		r.start(1, 1, 1)
		r.occupy(1)
		t := r.submitted(background, nothing)
		submit := r.executing(nothing, executor.ErrSaturated)
		r.race(func() { t.cancel() }, submit, submit)
		r.checkRoom()
	}},
	{"ticket-vs-cancel-and-take", onStoring, func(r *rig) {
		r.start(1, 1, 1)
		r.occupy(1)
		t := r.child(background)
		r.race(func() { t.cancel() }, r.open)
		r.checkRoom()
	}},
	{"ticket-vs-cancel-and-remove", onStoring, func(r *rig) {
		r.start(1, 1, 2)
		r.occupy(1)
		first, second := r.child(background), r.child(background)
		r.race(func() { first.cancel() }, func() { second.cancel() }, r.removeAll)
		r.checkRoom()
	}},
	{"ticket-vs-cancelled-first-task", onBoth, func(r *rig) {
		r.start(0, 2, 1)
		r.race(func() { r.submitted(background, nothing).cancel() }, r.executing(r.held))
		r.checkRoom()
	}},
	{"ticket-vs-ended-context", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.occupy(1)
		ctx, cancel := context.WithCancel(background)
		r.child(ctx)
		r.race(cancel, r.open, r.executing(nothing, executor.ErrSaturated))
		r.checkRoom()
	}},
	{"ticket-vs-raise-maximum", onBoth, func(r *rig) {
		r.start(1, 1, 1)
		r.saturate()
		r.race(r.executing(r.held, executor.ErrSaturated), func() { r.resize(1, 2) })
		r.checkRoom()
	}},
	{"ticket-vs-lower-maximum", onBoth, func(r *rig) {
		r.start(1, 2, 1)
		r.occupy(1)
		r.race(r.executing(r.held, executor.ErrSaturated), func() { r.resize(1, 1) })
		r.open()
		sched.Settle()
		r.checkRoom()
	}},
	{"ticket-vs-lower-capacity", onLinked, func(r *rig) {
		r.start(1, 2, 2)
		r.occupy(1)
		must(r.execute(r.held))
		r.room--
		r.race(r.executing(r.held), func() { must(r.pool.SetQueueCapacity(1)) })
		r.open()
		sched.Settle()
		r.checkRoom()
	}},
	{"ticket-vs-factory-failure", onBoth, func(r *rig) {
		r.start(2, 2, 1, r.failing(2))
		r.room-- // for the worker that fails
		r.occupy(1)
		submit := r.executing(r.held, executor.ErrSaturated)
		r.race(submit, submit)
		r.checkRoom()
	}},
	{"evicted-room-vs-block", onLinked, func(r *rig) {
		r.startFull()
		evictOnly := executor.OnFull(reject.Func(func(_ context.Context, s reject.Submission) error {
			s.Evict()
			return context.Canceled
		}))
		r.race(r.executing(nothing), func() { oneOf(r.newTask(nothing).submit(background, evictOnly), context.Canceled) })
	}},
}

// checkRoom fills the pool until it refuses, and checks that it then holds maximum + capacity tasks.
func (r *rig) checkRoom() {
	release := make(chan struct{})
	defer close(release)
	must(r.pool.SetPolicy(reject.Abort()))
	for range r.maximum + r.pool.Stats().QueueCap + 1 {
		err := r.execute(func(context.Context) { <-release })
		sched.Settle()
		if s := r.pool.Stats(); errors.Is(err, executor.ErrSaturated) {
			check(r.running == r.maximum && s.QueueLen == s.QueueCap, "the pool is saturated with %d running: %v", r.running, s)
			return
		}
	}
	sched.Failf("the pool holds more than maximum + capacity: %v", r.pool.Stats())
}
