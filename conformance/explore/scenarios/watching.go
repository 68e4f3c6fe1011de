package main

import (
	"context"
	"errors"
	"slices"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
)

var errTask = errors.New("the task failed")

// watching are the races in which a waiting task must be dropped because its context ends, with no free
// worker to notice that.
var watching = []scenario{
	{"watch-vs-last-idle-worker", []queueKind{linked, priority, custom}, func(r *rig) {
		r.start(1, 1, 1)
		r.idle(1)
		r.raceThenCancel(func(ctx context.Context) *task {
			must(r.execute(r.held))
			return r.child(ctx)
		})
	}},
	{"watch-vs-two-idle-workers", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		r.idle(2)
		r.raceThenCancel(r.child, r.executing(r.held), r.executing(r.held))
	}},
	{"watch-vs-parking-worker", onLinked, func(r *rig) {
		r.start(1, 1, 2)
		must(r.execute(nothing))
		r.raceThenCancel(r.child, r.executing(r.held))
	}},
	{"watch-vs-put-back", onLinked, func(r *rig) {
		r.start(2, 2, 2)
		r.idle(2)
		r.occupy(1)
		r.raceThenCancel(r.child, func() { r.resize(1, 1) })
	}},
	{"watch-vs-last-of-ring", onLinked, func(r *rig) {
		r.start(1, 1, 2)
		r.occupy(1)
		ctx, cancel := context.WithCancel(background)
		first, second := r.child(ctx), r.newTask(nothing)
		r.race(cancel, func() { first.cancel() }, func() { oneOf(second.submit(ctx), nil, context.Canceled) })
		if second.accepted {
			second.checkSettled(context.Canceled)
		}
	}},
	{"watch-vs-claim", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.occupy(1)
		r.race(r.open, func() { r.child(endless()) })
	}},
	{"watch-vs-claims", onLinked, func(r *rig) {
		r.start(1, 1, 2)
		r.occupy(1)
		ctx := endless()
		first, second := r.child(ctx), r.child(ctx)
		r.race(func() { first.cancel() }, func() { second.cancel() })
	}},
	{"watcher-vs-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.occupy(1)
		ctx, cancel := context.WithCancel(background)
		r.child(ctx)
		r.pool.Shutdown()
		r.race(cancel, r.open)
		r.checkTerminated()
	}},
	{"watcher-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		must(r.execute(untilStopped))
		ctx, cancel := context.WithCancel(background)
		t := r.child(ctx)
		r.race(cancel, r.shutdownNow)
		r.checkTerminated()
		t.checkSettled(context.Canceled, executor.ErrShutdown)
	}},
	{"deadline-vs-invoke-all", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.bulk = true
		ctx, cancel := context.WithTimeout(background, tick)
		defer cancel()
		r.race(advance, func() {
			futures, err := executor.InvokeAll(ctx, r.pool, r.newTask(r.held).call, r.newTask(nothing).call)
			oneOf(err, context.DeadlineExceeded)
			check(len(futures) == 2, "InvokeAll returned %d futures", len(futures))
			for _, f := range futures {
				_, err := f.Get(background)
				oneOf(err, context.DeadlineExceeded)
			}
		})
		check(r.racers == 0, "InvokeAll outlives its deadline")
	}},
	{"group-context-vs-go", onLinked, func(r *rig) { r.groupVsContext(2) }},
	{"group-context-vs-blocked-go", onLinked, func(r *rig) { r.groupVsContext(1) }},
	{"group-context-vs-limited-go", onLinked, func(r *rig) { r.groupVsContext(1, executor.Limit(1)) }},
	{"group-error-vs-go", onLinked, func(r *rig) {
		r.start(1, 1, 2)
		r.idle(1)
		g := r.newGroup(endless())
		g.Go(background, func(context.Context) error { return errTask })
		must(r.execute(r.held))
		r.race(func() {
			g.add(background, nothing)
			g.checkResult(g.Wait(), errTask)
		})
		check(r.racers == 0, "a group waits for a worker after its first error")
	}},
	{"map-vs-full-pool", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.bulk = true
		first, yielded := r.newTask(nothing), false
		tasks := func(yield func(*task) bool) {
			_ = yield(first) && yield(r.newTask(r.held)) && yield(r.newTask(nothing)) && yield(r.newTask(nothing))
		}
		r.race(func() {
			for _, err := range executor.Map(background, r.pool, tasks, callTask) {
				must(err)
				yielded = true
			}
		})
		check(yielded, "a full pool holds back a result")
	}},
	{"map-chan-vs-quiet-input", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.bulk = true
		in, t := make(chan *task, 1), r.newTask(nothing)
		r.race(func() { in <- t }, func() {
			for id, err := range executor.MapChan(background, r.pool, in, callTask) {
				check(id == t.id && err == nil, "MapChan yielded %d, %v", id, err)
				close(in)
			}
		})
		check(r.racers == 0, "a quiet input holds back a result")
	}},
	{"invoke-all-vs-timeout-of-its-task", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		r.bulk = true
		child := r.newTask(func(ctx context.Context) {
			<-ctx.Done()
			oneOf(ctx.Err(), context.DeadlineExceeded)
		})
		must(r.newTask(func(ctx context.Context) {
			_, err := executor.InvokeAll(ctx, r.pool, child.call)
			oneOf(err, nil, context.DeadlineExceeded)
		}).submit(background, executor.Timeout(tick)))
		sched.Settle()
		r.race(advance)
		check(child.returned, "a function of InvokeAll outlives its caller's Timeout")
	}},
	{"map-vs-return-of-its-task", onLinked, func(r *rig) {
		ctx := r.lendContext()
		tasks := []*task{r.newTask(nothing)}
		r.race(r.open, func() {
			oneOf(checkMapped(executor.Map(ctx, r.pool, slices.Values(tasks), callTask), tasks), nil, context.Canceled)
		})
	}},
	{"map-chan-vs-return-of-its-task", onLinked, func(r *rig) {
		ctx := r.lendContext()
		r.race(r.open, func() {
			oneOf(checkMapped(executor.MapChan(ctx, r.pool, make(chan *task), callTask), nil), context.Canceled)
		})
		check(r.racers == 0, "MapChan waits for its input after its context has ended")
	}},
	{"nested-map-chan-vs-input", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.bulk = true
		in, t := make(chan *task, 1), r.newTask(nothing)
		r.startAtGate(func(ctx context.Context) { must(checkMapped(executor.MapChan(ctx, r.pool, in, callTask), []*task{t})) })
		r.race(r.open, func() { in <- t })
		check(t.returned, "MapChan in a task waits for its input while its item has no worker")
		close(in)
	}},
}

// lendContext starts a pool, and returns the context of a task that holds its only worker until the gate opens.
func (r *rig) lendContext() (lent context.Context) {
	r.start(1, 1, 1)
	r.bulk = true
	r.submitted(background, func(ctx context.Context) {
		lent = ctx
		r.held(ctx)
	})
	sched.Settle()
	return lent
}

// raceThenCancel races a submission against the rivals. It then ends the submission's context, and checks
// that this drops the task if it is still waiting.
func (r *rig) raceThenCancel(submit func(context.Context) *task, rivals ...func()) {
	ctx, cancel := context.WithCancel(background)
	var t *task
	r.race(append(rivals, func() { t = submit(ctx) })...)
	r.race(cancel)
	t.checkSettled(nil, context.Canceled)
}

// groupVsContext ends a group's context while it is given two functions, for a pool that will start neither.
func (r *rig) groupVsContext(capacity int, opts ...executor.GroupOption) {
	r.start(1, 1, capacity)
	r.occupy(1)
	ctx, cancel := context.WithCancel(background)
	r.race(cancel, func() {
		g := r.newGroup(ctx, opts...)
		g.add(background, nothing)
		g.add(background, nothing)
		g.checkResult(g.Wait(), context.Canceled)
	})
	check(r.racers == 0, "a group waits for a worker after its context has ended")
}

// endless returns a context that could end and never does, so that a watch on it stays until it is stopped.
func endless() context.Context {
	ctx, cancel := context.WithCancel(background)
	_ = cancel
	return ctx
}
