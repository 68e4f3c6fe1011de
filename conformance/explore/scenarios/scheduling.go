package main

import (
	"context"
	"time"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
	"github.com/executor/executor/reject"
)

var scheduling = []scenario{
	{"alarm-vs-park", onDelay, func(r *rig) {
		r.startScheduled(1)
		r.scheduled.PrestartCoreWorker()
		r.race(func() {
			r.schedule(1, r.held)
			advance()
		})
		r.checkDueRunning(1)
	}},
	{"alarm-vs-earlier-task", onDelay, func(r *rig) {
		r.startScheduled(1)
		r.schedule(3, nothing)
		r.race(func() { r.schedule(1, r.held) })
		r.race(advance)
		r.checkDueRunning(1)
		sched.Advance(2 * tick)
	}},
	{"alarm-vs-second-sleeper", onDelay, func(r *rig) {
		r.startScheduled(2)
		r.schedule(1, r.held)
		r.schedule(2, r.held)
		sched.Settle()
		r.race(advance, advance)
		r.checkDueRunning(2)
	}},
	{"offer-vs-first-task", onDelay, func(r *rig) {
		r.startScheduled(2)
		r.schedule(1, r.held)
		r.schedule(3, nothing)
		sched.Settle()
		r.race(advance, func() { r.schedule(1, r.held) })
		r.race(advance)
		r.checkDueRunning(2)
		sched.Advance(tick)
	}},
	{"offer-vs-cancel", onDelay, func(r *rig) {
		r.startScheduled(1)
		r.schedule(1, nothing)
		r.schedule(2, r.held)
		sched.Settle()
		r.race(advance, func() { r.schedule(5, nothing).cancel() })
		r.race(advance)
		r.checkDueRunning(1)
		check(r.scheduled.Stats().QueueLen == 0, "a cancelled task counts as queued")
	}},
	{"offer-vs-capacity", onDelay, func(r *rig) {
		r.startScheduled(1, executor.WithQueueCapacity(3))
		r.occupy(1)
		r.schedule(2, nothing)
		r.schedule(2, nothing)
		r.race(r.scheduling(1, executor.ErrSaturated), r.scheduling(2, executor.ErrSaturated))
		check(r.scheduled.Stats().RejectedTaskCount == 1, "two tasks raced for one place: %v", r.scheduled.Stats())
		sched.Advance(2 * tick)
	}},
	{"offer-vs-shutdown", onDelay, func(r *rig) {
		r.startScheduled(1, executor.WithDropDelayedOnShutdown())
		r.schedule(1, nothing)
		r.schedule(1, nothing)
		r.race(r.scheduled.Shutdown, r.scheduling(1, executor.ErrShutdown))
		r.checkTerminated()
	}},
	{"alarm-vs-cancel", onDelay, func(r *rig) {
		r.startScheduled(1)
		first := r.schedule(1, nothing)
		r.schedule(2, r.held)
		sched.Settle()
		r.race(advance, func() { first.cancel() })
		r.race(advance)
		r.checkDueRunning(1)
	}},
	{"schedule-vs-last-expiry", onDelay, func(r *rig) {
		r.startScheduled(0)
		must(r.execute(nothing))
		sched.Settle()
		advance()
		r.race(func() { r.schedule(1, r.held) })
		r.race(advance)
		r.checkDueRunning(1)
	}},
	{"cancel-vs-last-expiry", onDelay, func(r *rig) {
		r.startScheduled(0)
		t := r.schedule(9, nothing)
		sched.Settle()
		advance()
		r.race(func() { t.cancel() })
		r.race(advance)
		check(r.engine.Stats().PoolSize == 0, "the last worker stays for a cancelled task")
	}},
	{"cancel-delayed-vs-shutdown", onDelay, func(r *rig) {
		r.startScheduled(1)
		t := r.schedule(9, nothing)
		r.race(func() { t.cancel() }, r.scheduled.Shutdown)
		r.checkTerminated()
	}},
	{"last-delayed-task-after-shutdown", onDelay, func(r *rig) {
		r.startScheduled(2)
		r.scheduled.PrestartAllCoreWorkers()
		r.schedule(1, nothing)
		r.race(advance, r.scheduled.Shutdown)
		r.checkTerminated()
	}},
	{"requeue-vs-shutdown", onDelay, func(r *rig) {
		r.startScheduled(1)
		f := r.series(background)
		r.race(r.scheduled.Shutdown)
		r.checkTerminated()
		checkEnded(f, executor.ErrShutdown)
	}},
	{"requeue-vs-shutdown-now", onDelay, func(r *rig) {
		r.startScheduled(1, executor.WithKeepPeriodicOnShutdown())
		f := r.series(background)
		r.race(r.scheduled.Shutdown, func() { r.scheduled.ShutdownNow() })
		r.checkTerminated()
		checkEnded(f, executor.ErrShutdown)
	}},
	{"kept-series-vs-shutdown", onDelay, func(r *rig) {
		r.startScheduled(2, executor.WithKeepPeriodicOnShutdown())
		r.scheduled.PrestartAllCoreWorkers()
		f := r.series(background)
		r.race(r.scheduled.Shutdown)
		r.race(advance)
		check(r.engine.Stats().CompletedTaskCount == 2, "a kept series stopped: %v", r.engine.Stats())
		r.race(func() { f.Cancel() })
		r.checkTerminated()
	}},
	{"requeue-vs-cancel", onDelay, func(r *rig) {
		r.startScheduled(1)
		f := r.series(background)
		r.race(func() { check(f.Cancel(), "Cancel did not end a series") })
		checkEnded(f, context.Canceled)
	}},
	{"requeue-vs-context", onDelay, func(r *rig) {
		r.startScheduled(1)
		ctx, cancel := context.WithCancel(background)
		f := r.series(ctx)
		done := f.Done()
		r.race(cancel)
		check(isClosed(done), "a series outlives its context")
	}},
	{"requeue-vs-cancel-and-shutdown", onDelay, func(r *rig) {
		r.startScheduled(1)
		f := r.series(background)
		var won bool
		r.race(func() { won = f.Cancel() }, r.scheduled.Shutdown)
		r.checkTerminated()
		if won {
			checkEnded(f, context.Canceled)
		} else {
			checkEnded(f, executor.ErrShutdown)
		}
	}},
	{"next-run-vs-cancel", onDelay, func(r *rig) {
		r.startScheduled(2)
		r.scheduled.PrestartAllCoreWorkers()
		f := r.series(background)
		r.race(advance, func() { check(f.Cancel(), "Cancel did not end a series") })
		checkEnded(f, context.Canceled)
	}},
	{"requeue-vs-core-expiry", onDelay, func(r *rig) {
		r.startScheduled(2, executor.WithCoreTimeout())
		r.scheduled.PrestartAllCoreWorkers()
		f := r.series(background)
		sched.Settle()
		r.race(advance)
		check(r.engine.Stats().CompletedTaskCount == 2, "a series missed a run: %v", r.engine.Stats())
		f.Cancel()
	}},
	{"schedule-vs-shutdown", onDelay, func(r *rig) {
		r.startScheduled(1, executor.WithDropDelayedOnShutdown())
		r.race(r.scheduled.Shutdown, r.scheduling(1, executor.ErrShutdown))
		r.checkTerminated()
	}},
	{"full-delay-queue-vs-free-worker", onDelay, func(r *rig) {
		r.startScheduled(2, executor.WithQueueCapacity(1))
		r.schedule(1, nothing)
		r.race(r.executing(r.held), r.executing(r.held))
		r.checkDueRunning(2)
		advance()
	}},
	{"block-vs-full-delay-queue", onDelay, func(r *rig) {
		r.startScheduled(1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.Block()))
		r.occupy(1)
		r.schedule(1, nothing)
		r.race(r.executing(nothing), r.open)
		advance()
	}},
	{"due-task-vs-shrink", onDelay, func(r *rig) {
		r.startScheduled(2)
		r.scheduled.PrestartAllCoreWorkers()
		r.schedule(1, r.held)
		sched.Settle()
		r.race(advance, func() { must(r.scheduled.SetCorePoolSize(0)) })
		r.checkDueRunning(1)
	}},
	{"blocked-task-falls-due", onDelay, func(r *rig) {
		r.startScheduled(1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.Block()))
		r.schedule(2, nothing)
		r.block(func() { r.schedule(1, r.held) })
		r.race(advance)
		r.checkDueRunning(1)
		advance()
	}},
	{"last-expiry-vs-second-worker", onDelay, func(r *rig) {
		r.startScheduled(0)
		r.schedule(2, nothing)
		sched.Settle()
		advance()
		r.race(func() {
			must(r.scheduled.SetCorePoolSize(2))
			must(r.scheduled.SetCorePoolSize(0))
		})
		r.race(advance)
		r.race(advance)
		check(r.engine.Stats().PoolSize == 0, "a worker never expires: %v", r.engine.Stats())
	}},
}

// schedule submits a task that is due after so many ticks.
func (r *rig) schedule(ticks time.Duration, b body) *task {
	due := time.Now().Add(ticks * tick)
	t := r.newTask(func(ctx context.Context) {
		check(!time.Now().Before(due), "a task started early")
		b(ctx)
	})
	f, err := executor.Schedule(background, r.scheduled, ticks*tick, t.call, t.onDrop())
	must(t.answer(err))
	t.future = &f.Future
	return t
}

// scheduling returns a racer that schedules an empty task, and may be refused with refusal.
func (r *rig) scheduling(ticks time.Duration, refusal error) func() {
	return func() {
		t := r.newTask(nothing)
		_, err := executor.Schedule(background, r.scheduled, ticks*tick, t.call, t.onDrop())
		oneOf(t.answer(err), nil, refusal)
	}
}

func (r *rig) checkDueRunning(n int) {
	check(r.running == n, "%d tasks are due and %d running: %v", n, r.running, r.engine.Stats())
}

// series starts a periodic task that is due now. Its fate is the one drop that ends it.
func (r *rig) series(ctx context.Context) *executor.ScheduledFuture[struct{}] {
	t := r.newTask(nothing)
	f, err := r.scheduled.ScheduleAtFixedRate(ctx, 0, tick, func(context.Context) error {
		r.checkNotTerminated("a periodic task")
		check(t.drops == 0, "a series ran after its OnDrop")
		return nil
	}, t.onDrop())
	must(t.answer(err))
	return f
}

func checkEnded(f *executor.ScheduledFuture[struct{}], want error) {
	check(isClosed(f.Done()), "the series has not ended")
	_, err := f.Get(background)
	oneOf(err, want)
}
