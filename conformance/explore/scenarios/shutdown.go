package main

import (
	"context"
	"runtime"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
	"github.com/executor/executor/reject"
)

var shutdown = []scenario{
	{"first-submit-vs-shutdown", onStoring, func(r *rig) {
		r.start(1, 1, 1)
		r.race(r.executing(nothing, executor.ErrShutdown), r.executing(nothing, executor.ErrShutdown), r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"submit-vs-shutdown", onAll, func(r *rig) {
		r.start(1, 1, 1)
		r.idle(1)
		r.race(r.executing(nothing, executor.ErrShutdown), r.pool.Shutdown)
		r.checkTerminated()
		check(r.pool.Stats().DroppedTaskCount == 0, "Shutdown dropped a task")
	}},
	{"first-submit-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.race(r.executing(untilStopped, executor.ErrShutdown), r.shutdownNow)
		r.checkTerminated()
	}},
	{"submit-vs-shutdown-now", onAll, func(r *rig) {
		r.start(1, 1, 1)
		r.idle(1)
		var handedBack []executor.Task
		r.race(
			func() { oneOf(r.executeWatched(background, untilStopped), nil, executor.ErrShutdown) },
			func() { handedBack = r.pool.ShutdownNow() },
		)
		r.checkTerminated()
		check(len(handedBack) == r.tasks[0].drops, "%d tasks were handed back and %d dropped", len(handedBack), r.tasks[0].drops)
	}},
	{"park-vs-shutdown", onBoth, func(r *rig) {
		r.start(2, 2, 1)
		r.pool.PrestartAllCoreWorkers()
		r.race(func() { must(r.pool.Close()) })
		r.checkTerminated()
	}},
	{"last-task-vs-shutdown", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		r.occupy(2)
		must(r.execute(nothing))
		r.race(r.open, r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"shutdown-vs-shutdown-now", onLinked, func(r *rig) {
		calls := 0
		r.start(1, 1, 1, executor.WithHooks(executor.Hooks{Terminated: func() {
			r.event()
			calls++
		}}))
		r.occupy(1)
		must(r.executeWatched(background, nothing))
		r.race(r.open, r.shutdownNow, func() {
			must(r.pool.Close())
			check(calls == 1, "Close returned after %d calls of the Terminated hook", calls)
		})
		check(calls == 1, "the Terminated hook ran %d times", calls)
	}},
	{"remove-vs-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.occupy(1)
		must(r.executeWatched(background, nothing))
		r.pool.Shutdown()
		r.race(r.open, r.removeAll)
		r.checkTerminated()
	}},
	{"discard-vs-shutdown", onBoth, func(r *rig) {
		r.start(1, 1, 1, executor.WithPolicy(reject.DiscardOldest()))
		r.saturate()
		r.race(func() { oneOf(r.executeWatched(background, nothing), nil, executor.ErrShutdown) }, func() {
			r.open()
			r.pool.Shutdown()
		})
		r.checkTerminated()
	}},
	{"caller-runs-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 1, executor.WithPolicy(reject.CallerRuns()))
		must(r.execute(untilStopped))
		must(r.execute(nothing))
		t := r.newTask(untilStopped)
		t.onCaller = true
		r.race(func() { oneOf(t.submit(background), nil, executor.ErrShutdown) }, r.shutdownNow)
		r.checkTerminated()
	}},
	{"drain-vs-deadline", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.expected = executor.ErrShutdown
		r.saturate()
		ctx, cancel := context.WithCancel(background)
		r.race(r.open, cancel, func() { oneOf(r.pool.Drain(ctx), nil, context.Canceled) })
		r.checkTerminated()
		check(r.reports == 1-r.tasks[1].runs, "%d drops were reported for a task that ran %d times", r.reports, r.tasks[1].runs)
	}},
	{"goexit-vs-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.expected = executor.ErrGoexit
		must(r.execute(func(context.Context) { runtime.Goexit() }))
		r.race(r.executing(nothing, executor.ErrShutdown), r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"submit-vs-expiry-and-shutdown", []queueKind{linked, synchronous, priority, custom}, func(r *rig) {
		r.start(0, 1, 1)
		r.idle(1)
		advance()
		r.race(r.executing(nothing, executor.ErrShutdown), r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"submit-vs-both-shutdowns", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		must(r.execute(untilStopped))
		sched.Settle()
		r.race(func() { oneOf(r.executeWatched(background, nothing), nil, executor.ErrShutdown) }, r.pool.Shutdown, r.shutdownNow)
		r.checkTerminated()
	}},
}

// checkTerminated comes before finish, whose own Shutdown could end a pool that was stuck.
func (r *rig) checkTerminated() {
	check(r.engine.State() == executor.Terminated, "the pool is stuck in %v: %v", r.engine.State(), r.engine.Stats())
}
