package main

import (
	"context"
	"slices"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
)

var backlogs = []scenario{
	{"successor-vs-shutdown", onMain, func(r *rig) {
		r.start(2, 2, 1)
		r.idle(2)
		k := r.newKey(1)
		must(k.execute(r.held))
		must(k.execute(nothing))
		sched.Settle()
		r.race(r.open, r.pool.Shutdown)
		r.checkTerminated()
		check(k.last.returned, "Shutdown lost a key's successor")
	}},
	{"queued-successor-vs-shutdown", onStoring, func(r *rig) {
		r.start(1, 1, 1)
		k := r.newKey(1)
		must(k.execute(r.held))
		must(k.execute(nothing))
		must(r.execute(nothing)) // so that the worker cannot keep the successor for itself
		r.race(r.open, r.pool.Shutdown)
		r.checkTerminated()
		check(k.last.returned, "Shutdown lost a key's successor")
	}},
	{"successor-vs-shutdown-now", onMain, func(r *rig) {
		r.start(1, 1, 1)
		r.expected = executor.ErrShutdown
		k := r.newKey(2)
		must(k.execute(r.held))
		must(k.execute(nothing))
		must(k.execute(nothing))
		sched.Settle()
		r.race(r.open, r.shutdownNow, func() { must(k.keyed.Wait(background)) })
		r.checkTerminated()
	}},
	{"key-submit-vs-shutdown", onBoth, func(r *rig) {
		r.start(1, 1, 1)
		k := r.newKey(1)
		r.race(r.pool.Shutdown, func() {
			for range 3 {
				oneOf(k.execute(nothing), nil, executor.ErrShutdown)
			}
		})
		r.checkTerminated()
	}},
	{"key-vs-key-during-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		k := r.newKey(1)
		submit := func() { oneOf(k.executeUnordered(background), nil, executor.ErrShutdown) }
		r.race(submit, submit, r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"key-submit-vs-finish", onBoth, func(r *rig) {
		r.start(0, 2, 1, executor.WithKeepAlive(0))
		k := r.newKey(1)
		r.race(func() {
			for range 3 {
				must(k.execute(nothing))
			}
			must(k.keyed.Wait(background))
			check(k.last.returned, "Wait returned before the last task")
		})
	}},
	{"overflow-vs-park", []queueKind{synchronous, custom}, func(r *rig) {
		r.start(2, 2, 1)
		r.pool.PrestartAllCoreWorkers()
		sched.Settle()
		r.bulk = true
		g := executor.NewGroup(background, r.pool)
		must(r.execute(func(ctx context.Context) {
			g.Go(ctx, r.newTask(nothing).inGroup)
			g.Go(ctx, r.newTask(nothing).inGroup)
			must(g.Wait())
		}))
		r.race()
		check(r.running == 0, "a group's function waits while a worker sleeps")
	}},
	{"group-go-vs-shutdown", onBoth, func(r *rig) {
		r.start(1, 1, 1)
		r.race(r.pool.Shutdown, func() {
			g := r.newGroup(background, executor.Limit(1))
			g.add(background, nothing)
			g.add(background, nothing)
			g.checkResult(g.Wait(), executor.ErrShutdown)
		})
		r.checkTerminated()
	}},
	{"group-spawn-vs-shutdown", onBoth, func(r *rig) {
		r.start(2, 2, 1)
		g := r.newGroup(background)
		g.add(background, func(ctx context.Context) { g.add(ctx, nothing) })
		r.race(r.pool.Shutdown, func() { g.checkResult(g.Wait()) })
		r.checkTerminated()
	}},
	{"group-spawn-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.expected = executor.ErrShutdown
		g := r.newGroup(background, executor.Limit(1))
		g.add(background, func(ctx context.Context) {
			g.add(ctx, untilStopped)
		})
		r.race(r.shutdownNow, func() { g.checkResult(g.Wait(), executor.ErrShutdown) })
		r.checkTerminated()
	}},
	{"group-join-vs-worker", onBoth, func(r *rig) {
		r.start(2, 2, 1)
		r.idle(2)
		r.race(r.executing(r.joinGroup()))
	}},
	{"group-join-vs-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		must(r.execute(r.joinGroup(executor.ErrShutdown)))
		r.race(r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"group-join-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.expected = executor.ErrShutdown
		must(r.execute(r.joinGroup(executor.ErrShutdown)))
		r.race(r.shutdownNow)
		r.checkTerminated()
	}},
	{"map-break-vs-workers", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		r.bulk = true
		r.race(func() {
			for v, err := range executor.Map(background, r.pool, slices.Values([]*task{r.newTask(nothing), r.newTask(nothing)}),
				func(ctx context.Context, t *task) (int, error) { return t.call(ctx) }) {
				must(err)
				check(v == 1, "Map yielded item %d first", v)
				break
			}
			r.event()
			check(r.running == 0, "Map returned while a call was running")
		})
	}},
	{"key-head-gives-up-vs-shutdown", onLinked, func(r *rig) {
		r.startFull()
		k := r.newKey(1)
		ctx, cancel := context.WithCancel(background)
		r.block(func() { oneOf(k.executeUnordered(ctx), nil, context.Canceled, executor.ErrShutdown) })
		must(k.executeUnordered(background))
		r.race(cancel, r.open, r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"successor-vs-remove", onBoth, func(r *rig) {
		r.start(1, 1, 1)
		k := r.newKey(2)
		must(k.execute(r.held))
		must(k.executeUnordered(background))
		must(k.executeUnordered(background))
		r.race(r.open, r.removeAll, r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"group-limit-vs-cancelled-go", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		g := r.newGroup(background, executor.Limit(1), executor.CollectErrors())
		g.add(background, r.held)
		ctx, cancel := context.WithCancel(background)
		r.block(func() { g.add(ctx, nothing) })
		r.block(func() { g.add(background, nothing) })
		r.race(cancel, r.open)
	}},
	{"key-reuse-vs-wait-and-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		k := r.newKey(1)
		must(k.execute(nothing))
		sched.Settle()
		r.race(func() { must(k.keyed.Wait(background)) }, r.pool.Shutdown, func() {
			oneOf(k.execute(nothing), nil, executor.ErrShutdown)
			oneOf(k.execute(nothing), nil, executor.ErrShutdown)
		})
		r.checkTerminated()
	}},
	{"key-reuse-vs-wait", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		k := r.newKey(1)
		must(k.execute(nothing))
		r.race(func() { must(k.keyed.Wait(background)) }, func() {
			must(k.execute(untilStopped))
			must(k.execute(nothing))
		})
		check(len(r.pool.ShutdownNow()) == 1, "ShutdownNow missed a key's successor")
	}},
	{"unawaited-group-vs-shutdown", onBoth, func(r *rig) {
		r.start(2, 2, 1)
		g := r.newGroup(background)
		g.add(background, nothing)
		r.race(func() { g.add(background, nothing) }, r.pool.Shutdown)
		r.checkTerminated()
		g.checkResult(g.Wait(), executor.ErrShutdown)
	}},
	{"group-go-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.idle(1)
		g := r.newGroup(background)
		r.race(func() { g.add(background, untilStopped) }, r.shutdownNow)
		r.checkTerminated()
		g.checkResult(g.Wait(), executor.ErrShutdown)
	}},
	{"group-wait-vs-last-function", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		g := r.newGroup(background)
		g.add(background, func(ctx context.Context) { g.add(ctx, nothing) })
		wait := func() { g.checkResult(g.Wait()) }
		r.race(wait, wait)
	}},
}

// key submits under one key.
type key struct {
	rig   *rig
	keyed *executor.Keyed[int]
	last  *task
}

func (r *rig) newKey(backlog int, opts ...executor.KeyedOption) *key {
	keyed, err := executor.NewKeyed[int](r.engine, backlog, opts...)
	must(err)
	return &key{rig: r, keyed: keyed}
}

// execute checks that the task follows the last one that it submitted.
func (k *key) execute(b body) error {
	previous := k.last
	t := k.rig.newTask(func(ctx context.Context) {
		check(previous == nil || previous.returned, "a key's task started before the one ahead of it had ended")
		b(ctx)
	})
	k.last = t
	return t.answer(k.keyed.Execute(background, 0, t.run, t.onDrop()))
}

// executeUnordered is for submitters that race each other, or tasks that may be dropped.
func (k *key) executeUnordered(ctx context.Context) error {
	t := k.rig.newTask(nothing)
	return t.answer(k.keyed.Execute(ctx, 0, t.run, t.onDrop()))
}

// group is a Group that remembers its functions.
type group struct {
	*executor.Group
	rig   *rig
	tasks []*task
}

func (r *rig) newGroup(ctx context.Context, opts ...executor.GroupOption) *group {
	r.bulk = true
	return &group{Group: executor.NewGroup(ctx, r.engine, opts...), rig: r}
}

func (g *group) add(ctx context.Context, b body) {
	t := g.rig.newTask(b)
	g.tasks = append(g.tasks, t)
	g.Go(ctx, t.inGroup)
}

// checkResult checks that no function is running, and that success means they all ran.
func (g *group) checkResult(err error, allowed ...error) {
	oneOf(err, append(allowed, nil)...)
	g.rig.event()
	for _, t := range g.tasks {
		check(t.returned || err != nil && t.runs == 0, "the group returned %v before task %d had ended", err, t.id)
		t.refused = t.runs == 0
	}
}

// joinGroup returns a body that gives a group two functions and joins it.
func (r *rig) joinGroup(allowed ...error) body {
	return func(ctx context.Context) {
		g := r.newGroup(ctx, executor.Limit(1))
		g.add(ctx, nothing)
		g.add(ctx, nothing)
		g.checkResult(g.Join(), allowed...)
	}
}
