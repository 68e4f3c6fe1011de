package main

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/reject"
)

var errFactory = errors.New("the factory failed")

var factories = []scenario{
	{"factory-failure-vs-queueing", onMain, func(r *rig) {
		r.start(1, 1, 1, r.failing(1))
		submit := func() { oneOf(r.executeWatched(background, nothing), nil, errFactory, executor.ErrSaturated) }
		r.race(submit, submit)
	}},
	{"factory-failure-vs-factory-failure", onLinked, func(r *rig) {
		r.start(2, 2, 1, r.failing(1, 2, 3, 4, 5, 6))
		r.room = 1 // only the queue
		submit := func() {
			t := r.newTask(nothing)
			if err := t.submit(background); err == nil {
				t.get(errFactory)
			} else {
				oneOf(err, errFactory, executor.ErrSaturated)
			}
		}
		r.race(submit, submit)
	}},
	{"factory-failure-vs-expiry", onLinked, func(r *rig) {
		r.start(0, 1, 1, r.failing(2))
		r.idle(1)
		advance()
		r.race(func() { oneOf(r.executeWatched(background, nothing), nil, errFactory) })
	}},
	{"factory-failure-vs-block", []queueKind{synchronous}, func(r *rig) {
		r.start(1, 1, 0, r.failing(1), executor.WithPolicy(reject.Block()))
		r.race(r.executing(nothing, errFactory), r.executing(nothing, errFactory))
	}},
	{"hand-off-vs-replacement-expiring", []queueKind{synchronous}, func(r *rig) {
		r.start(0, 2, 0, r.failing(), executor.WithKeepAlive(0))
		r.expected = executor.ErrGoexit
		r.occupy(1)
		exit := make(chan struct{})
		must(r.execute(func(context.Context) {
			<-exit
			runtime.Goexit()
		}))
		sched.Settle()
		started, accepted := false, false
		r.race(func() { close(exit) }, func() { accepted = r.execute(func(context.Context) { started = true }) == nil })
		check(started == accepted, "a handed-off task waits although the pool could grow")
	}},
	{"factory-failure-vs-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1, r.failing(1))
		submit := func() { oneOf(r.executeWatched(background, nothing), nil, errFactory, executor.ErrShutdown) }
		r.race(submit, submit, r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"prestart-vs-submit", onBoth, func(r *rig) {
		r.start(1, 1, 1, r.failing())
		r.race(func() { r.pool.PrestartCoreWorker() }, r.executing(r.held))
	}},
	{"cleanup-vs-termination", onLinked, func(r *rig) {
		r.start(2, 2, 1, r.failing())
		r.idle(2)
		r.race(r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"factory-failure-vs-successor", onBoth, func(r *rig) {
		r.start(1, 1, 1, r.failing(1, 2))
		k := r.newKey(1)
		submit := func() { oneOf(k.executeUnordered(background), nil, errFactory) }
		r.race(submit, submit)
	}},
	{"factory-failure-vs-grow-first", onLinked, func(r *rig) {
		r.start(0, 2, 2, r.failing(2), executor.WithKeepAlive(0), executor.WithGrowFirst())
		submit := func() { oneOf(r.executeWatched(background, nothing), nil, errFactory) }
		r.race(submit, submit)
	}},
	{"blocked-factory-failure-vs-room", onBoth, func(r *rig) {
		r.start(1, 1, 1, r.failing(2), executor.WithPolicy(reject.Block()))
		r.saturate()
		r.block(r.executing(nothing))
		r.race(func() { r.resize(1, 2) }, r.open)
	}},
	{"blocked-factory-vs-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1, r.failing(2), executor.WithPolicy(reject.Block()))
		r.saturate()
		r.block(r.executing(nothing, executor.ErrShutdown))
		r.block(r.executing(nothing, executor.ErrShutdown))
		r.race(func() { r.resize(1, 2) }, r.pool.Shutdown)
	}},
	{"factory-failure-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(0, 1, 1, r.failing(2))
		r.idle(1)
		advance()
		r.race(r.shutdownNow, func() { oneOf(r.executeWatched(background, nothing), nil, errFactory, executor.ErrShutdown) })
		r.checkTerminated()
	}},
}

// failing gives the pool a factory that fails for the workers with these ids.
func (r *rig) failing(ids ...int) executor.Option {
	r.expected = errFactory
	return executor.WithFactory(factory.Func(func(ctx context.Context, w factory.Worker) (context.Context, func(), error) {
		if slices.Contains(ids, w.ID) {
			return nil, nil, errFactory
		}
		return ctx, func() { r.checkNotTerminated("a worker's cleanup") }, nil
	}))
}
