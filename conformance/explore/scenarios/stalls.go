package main

import (
	"context"
	"runtime"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
	"github.com/executor/executor/factory"
)

// stalls are the races of a waiting worker that do not fit the table in nested.go.
var stalls = []scenario{
	{"wait-on-busy-pool-vs-outsider", onLinked, func(r *rig) {
		r.start(2, 2, 2)
		r.occupy(1)
		r.race(r.executing(func(ctx context.Context) { r.child(ctx).get() }), r.roundTrips(1))
		for _, t := range r.tasks {
			check(!t.inline, "a waiter ran task %d although a worker was only busy", t.id)
		}
	}},
	{"wait-on-busy-pool-after-stall", onLinked, func(r *rig) {
		r.start(2, 2, 2)
		r.startAtGate(func(ctx context.Context) { r.child(ctx).get() })
		r.startAtGate(func(ctx context.Context) { r.child(ctx).get() })
		r.open()
		sched.Settle()
		release := make(chan struct{})
		must(r.execute(func(context.Context) { <-release }))
		r.race(r.executing(func(ctx context.Context) { r.child(ctx).get() }))
		check(r.running == 2, "a waiter ran a task although a worker was only busy")
		close(release)
	}},
	{"handed-context-keeps-bound", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		lent := make(chan context.Context, 1)
		r.race(r.executing(func(ctx context.Context) {
			lent <- ctx
			r.held(ctx)
		}), func() {
			ctx := <-lent
			_, err := r.child(ctx).future.Join(ctx)
			must(err)
		})
	}},
	{"stall-behind-waiting-task", onBoth, func(r *rig) {
		r.startBlocking(2)
		r.idle(2)
		r.race(r.executing(func(ctx context.Context) {
			r.submitted(ctx, func(ctx context.Context) { r.child(ctx).get() }).get()
		}))
		r.checkIdle()
	}},
	{"stall-vs-cancel", onStoring, func(r *rig) {
		r.start(1, 1, 1)
		children := make(chan *task, 1)
		r.race(r.executing(func(ctx context.Context) {
			child := r.child(ctx)
			children <- child
			child.get(context.Canceled)
		}), func() { (<-children).cancel() })
		r.checkIdle()
		r.checkRoom()
	}},
	{"stall-vs-end-of-wait", onLinked, func(r *rig) {
		r.start(2, 2, 2)
		ctx, cancel := context.WithCancel(background)
		r.startAtGate(func(context.Context) {
			_, err := r.child(background).future.Get(ctx)
			oneOf(err, nil, context.Canceled)
		})
		r.startAtGate(func(context.Context) { r.child(background).get() })
		r.race(r.open, cancel)
		r.checkIdle()
	}},
	{"stall-vs-goexit", onLinked, func(r *rig) {
		r.start(2, 2, 2)
		r.expected = executor.ErrGoexit
		r.startAtGate(func(ctx context.Context) {
			r.submitted(ctx, func(context.Context) { runtime.Goexit() }).get(executor.ErrGoexit)
		})
		r.startAtGate(func(ctx context.Context) { r.child(ctx).get() })
		r.race(r.open)
		r.checkIdle()
	}},
	{"stall-vs-factory-failure", onLinked, func(r *rig) {
		r.start(2, 2, 2, r.failing(2, 3))
		r.startAtGate(func(ctx context.Context) { r.child(ctx).get() })
		r.race(r.open, func() { r.pool.PrestartCoreWorker() })
		r.checkIdle()
	}},
	{"stall-vs-outside-go", onStoring, func(r *rig) {
		r.start(1, 1, 1)
		g := r.newGroup(background, executor.AlwaysRun())
		r.startAtGate(func(context.Context) { must(g.Wait()) })
		must(r.execute(nothing))
		r.race(r.open, func() { g.add(background, nothing) })
		r.checkIdle()
		r.checkRoom()
	}},
	{"stall-vs-outside-go-with-room", onBoth, func(r *rig) {
		r.start(1, 1, 1)
		g := r.newGroup(background, executor.AlwaysRun())
		r.startAtGate(func(context.Context) { must(g.Wait()) })
		r.race(r.open, func() { g.add(background, nothing) })
		r.checkIdle()
		r.checkRoom()
	}},
	{"stall-vs-outside-go-and-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		g := r.newGroup(background, executor.AlwaysRun())
		r.startAtGate(func(context.Context) { oneOf(g.Wait(), nil, executor.ErrShutdown) })
		r.race(r.open, func() { g.add(background, nothing) }, r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"stall-vs-blocked-go-and-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		g := r.newGroup(background)
		r.startAtGate(func(context.Context) { g.checkResult(g.Wait(), executor.ErrShutdown) })
		must(r.execute(nothing))
		r.block(func() { g.add(background, nothing) })
		r.race(r.open, r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"stall-vs-timer", onDelay, func(r *rig) {
		r.startScheduled(1)
		t := r.schedule(1, nothing)
		r.startAtGate(func(context.Context) { t.get() })
		r.race(r.open, advance)
		r.race(advance) // a timer is late by any pause since the clock was read
		r.checkIdle()
	}},
	{"stall-vs-two-timers", onDelay, func(r *rig) {
		r.startScheduled(2)
		for _, t := range []*task{r.schedule(1, nothing), r.schedule(2, nothing)} {
			r.startAtGate(func(context.Context) { t.get() })
		}
		r.open()
		sched.Settle()
		r.race(advance)
		check(r.running == 1, "%d waits are left when one of two timers is due", r.running)
		r.race(advance)
		r.checkIdle()
	}},
	{"stall-vs-timer-and-shrink", onDelay, func(r *rig) {
		r.startScheduled(2)
		r.scheduled.PrestartAllCoreWorkers()
		t := r.schedule(1, nothing)
		r.startAtGate(func(context.Context) { t.get() })
		r.race(r.open, func() { must(r.scheduled.SetCorePoolSize(1)) })
		r.race(advance)
		r.checkIdle()
	}},
	{"join-vs-timer", onDelay, func(r *rig) {
		r.startScheduled(2)
		r.occupy(1)
		t := r.schedule(1, nothing)
		r.race(advance, r.executing(func(ctx context.Context) {
			_, err := t.future.Join(ctx)
			must(err)
		}))
		r.race(advance)
		check(t.returned, "Join did not run a task that had fallen due")
	}},
	{"stall-vs-series-cancel", onDelay, func(r *rig) {
		r.startScheduled(1)
		var f *executor.ScheduledFuture[struct{}]
		r.startAtGate(func(context.Context) {
			_, err := f.Get(background)
			oneOf(err, context.Canceled)
		})
		f = r.series(background)
		r.race(r.open, func() { f.Cancel() })
		r.checkIdle()
	}},
	{"cleanup-waits-on-busy-pool", onLinked, func(r *rig) {
		var flush *task
		r.start(2, 2, 1, executor.WithFactory(factory.Func(func(ctx context.Context, _ factory.Worker) (context.Context, func(), error) {
			return ctx, func() {
				if flush == nil {
					flush = r.child(background)
					flush.get()
				}
			}, nil
		})))
		r.idle(2)
		r.occupy(1)
		r.race(func() { r.resize(1, 1) })
		check(flush.runs == 0, "a worker that has left ran a task")
	}},
	{"drop-waits-after-factory-failure", onLinked, func(r *rig) {
		r.start(1, 1, 1, r.failing(1))
		retry := executor.OnDrop(func(error) { r.roundTrips(1)() })
		submit := func() {
			t := r.newTask(nothing)
			oneOf(t.answer(r.pool.Execute(background, t.run, retry)), nil, errFactory, executor.ErrSaturated)
		}
		r.race(submit, submit)
		r.checkIdle()
	}},
	{"close-from-task-vs-close", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.startAtGate(func(context.Context) { oneOf(r.pool.Close(), executor.ErrSelfWait) })
		t := r.newTask(nothing)
		must(t.submit(background, executor.OnDrop(func(error) { oneOf(r.pool.Close(), executor.ErrSelfWait) })))
		r.race(r.open, func() { t.cancel() }, func() { must(r.pool.Close()) })
		r.checkTerminated()
	}},
}
