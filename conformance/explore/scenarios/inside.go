package main

import (
	"context"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
)

// inside are the races of what looks at a running task or wraps it.
var inside = []scenario{
	{"running-vs-next-task", onLinked, func(r *rig) {
		r.start(1, 1, 2)
		r.idle(1)
		r.race(func() { r.pool.Running() }, func() {
			r.submitted(background, nothing)
			must(r.newTask(r.held).submit(background, executor.TaskName("second")))
		})
		running := r.pool.Running()
		check(len(running) == 1 && running[0].Name == "second", "Running returned %v", running)
	}},
	{"running-vs-return", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		r.occupy(1)
		r.race(func() { r.pool.Running() }, r.roundTrips(1))
		check(len(r.pool.Running()) == 1, "Running returned %v", r.pool.Running())
	}},
	{"watchdog-vs-start", onLinked, func(r *rig) {
		r.start(1, 1, 1, executor.WithWatchdog(tick/2))
		r.watchdog = true
		r.submitted(background, nothing).get()
		sched.Settle()
		r.race(advance, r.executing(r.held))
		r.race(advance)
		r.race(advance) // a timer is late by any pause since the clock was read
		check(r.reports == 1, "a stuck task was reported %d times", r.reports)
	}},
	{"late-next-vs-return", onLinked, func(r *rig) {
		r.start(1, 1, 1, executor.WithInterceptor(func(ctx context.Context, _ executor.Task, next func(context.Context) error) error {
			go func() { _ = next(ctx) }() // which says so if it comes too late
			return nil
		}))
		t := r.child(background)
		r.race(func() { t.get(executor.ErrDiscarded) }, r.pool.Shutdown)
		r.checkTerminated()
	}},
}
