package main

import (
	"context"
	"time"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
	"github.com/executor/executor/reject"
)

var lanes = []scenario{
	{"subpool-submit-vs-finish", onBoth, func(r *rig) {
		r.start(2, 2, 1)
		r.idle(2)
		l := r.newSubpool(1)
		l.submitted(r.held)
		sched.Settle()
		r.race(r.open, func() { l.submitted(nothing).get() }, func() { l.submitted(nothing) })
		l.checkIdle()
	}},
	{"subpool-cancel-vs-turn", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		l := r.newSubpool(1)
		l.submitted(r.held)
		second, third := l.submitted(nothing), l.submitted(nothing)
		sched.Settle()
		r.race(r.open, func() { second.cancel() })
		third.checkSettled(nil)
		l.checkIdle()
		r.checkRoom()
	}},
	{"subpool-context-vs-turn", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		l := r.newSubpool(1)
		first := l.submitted(nothing)
		must(r.execute(r.held))
		r.raceThenCancel(func(ctx context.Context) *task {
			t := l.newTask(nothing)
			must(l.submit(ctx, t))
			return t
		})
		first.checkSettled(nil)
		l.checkIdle()
	}},
	{"subpool-context-vs-hold", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		l := r.newSubpool(1)
		l.submitted(r.held)
		ctx, cancel := context.WithCancel(background)
		t := l.newTask(nothing)
		r.race(cancel, func() { oneOf(l.submit(ctx, t), nil, context.Canceled) })
		check(t.refused || t.drops == 1, "a held task outlives its context")
	}},
	{"subpool-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		l := r.newSubpool(1)
		l.submitted(r.held)
		sched.Settle()
		r.race(r.open, r.shutdownNow, func() { oneOf(l.submit(background, l.newTask(nothing)), nil, executor.ErrShutdown) })
		r.checkTerminated()
	}},
	{"subpool-of-subpool-vs-shutdown", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		outer := r.newSubpool(1)
		inner, err := executor.NewSubpool(outer.Executor, 1)
		must(err)
		l := &lane{Executor: inner, rig: r, limit: 1}
		outer.submitted(r.held)
		sched.Settle()
		r.race(r.open, r.pool.Shutdown, func() {
			for range 2 {
				oneOf(l.submit(background, l.newTask(nothing)), nil, executor.ErrShutdown)
			}
		})
		r.checkTerminated()
		check(r.pool.Stats().DroppedTaskCount == 0, "Shutdown dropped a subpool's task")
	}},
	{"subpool-stall-vs-outsider", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		r.idle(2)
		l := r.newSubpool(1)
		l.submitted(l.waitingForChild)
		r.race(func() { l.submitted(nothing).get() })
		l.checkIdle()
	}},
	{"subpool-stall-vs-stall", onLinked, func(r *rig) {
		r.start(3, 3, 1)
		l := r.newSubpool(2)
		for range 2 {
			l.submitted(r.heldThen(l.waitingForChild))
		}
		sched.Settle()
		r.race(r.open)
		l.checkIdle()
	}},
	{"subpool-stall-vs-pool-stall", onLinked, func(r *rig) {
		r.start(2, 2, 2)
		l := r.newSubpool(1)
		r.startAtGate(l.waitingForChild)
		l.submitted(r.heldThen(func(ctx context.Context) { r.child(ctx).get() }))
		sched.Settle()
		r.race(r.open)
		l.checkIdle()
		r.checkIdle()
	}},
	{"pool-stall-vs-subpool-turn", onLinked, func(r *rig) {
		r.startBlocking(2)
		l := r.newSubpool(1)
		r.startAtGate(l.waitingForChild)
		r.startAtGate(l.waitingForChild)
		r.race(r.open)
		l.checkIdle()
		r.checkIdle()
	}},
	{"hand-over-vs-submit", onBoth, func(r *rig) {
		r.startGrowFirst(1, 2, 1)
		l := r.newSubpool(1)
		l.submitted(r.held)
		l.submitted(untilStopped)
		sched.Settle()
		r.race(r.open, r.executing(untilStopped))
		check(r.running == 2, "a task waits for a worker that a subpool has kept: %v", r.pool.Stats())
		r.shutdownNow()
	}},
	{"hand-over-vs-shrink", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		release := make(chan struct{})
		defer close(release)
		must(r.execute(func(context.Context) { <-release }))
		l := r.newSubpool(1)
		l.submitted(r.held)
		sched.Settle()
		r.race(r.open, func() {
			r.resize(1, 1)
			l.submitted(nothing)
		})
	}},
	{"limited-group-feeds-itself", onLinked, func(r *rig) {
		r.start(3, 3, 1)
		r.idle(3)
		g := r.newGroup(background, executor.Limit(2))
		for range 2 {
			g.add(background, r.heldThen(func(context.Context) { g.add(background, nothing) }))
		}
		sched.Settle()
		r.race(r.open)
		r.checkIdle()
	}},
	{"limited-group-feeds-itself-vs-outsider", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		g := r.newGroup(background, executor.Limit(1))
		g.add(background, r.heldThen(func(context.Context) { g.add(background, nothing) }))
		sched.Settle()
		r.race(r.open, func() {
			g.add(background, nothing)
			must(g.Wait())
		})
		r.checkIdle()
	}},
	{"per-key-vs-finish", onLinked, func(r *rig) {
		r.start(3, 3, 1)
		l := r.newKey(1, executor.PerKey(2)).lane(0, 2)
		l.submitted(r.held)
		l.submitted(r.held)
		sched.Settle()
		r.race(r.open, func() {
			l.submitted(nothing)
			l.submitted(nothing)
		})
		l.checkIdle()
	}},
	{"key-vs-other-key", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		k := r.newKey(1)
		stuck, other := k.lane(0, 1), k.lane(1, 1)
		stuck.submitted(r.held)
		stuck.submitted(nothing)
		sched.Settle()
		r.race(func() { stuck.submitted(nothing) }, func() {
			other.submitted(nothing)
			other.submitted(nothing)
		})
		other.checkIdle()
	}},
	{"key-waits-for-other-key", onLinked, func(r *rig) {
		r.start(1, 1, 2)
		k := r.newKey(2)
		a, b := k.lane(0, 1), k.lane(1, 1)
		a.submitted(b.waitingForChild)
		r.race(func() { b.submitted(nothing).get() })
		a.checkIdle()
		b.checkIdle()
	}},
	{"keys-wait-for-each-other", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		k := r.newKey(4, executor.PerKey(2))
		a, b := k.lane(0, 2), k.lane(1, 2)
		a.submitted(r.heldThen(b.waitingForChild))
		b.submitted(r.heldThen(a.waitingForChild))
		sched.Settle()
		r.race(r.open)
		a.checkIdle()
		b.checkIdle()
	}},
	{"key-stall-vs-cancel", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		l := r.newKey(2).lane(0, 1)
		var last *task
		l.submitted(r.heldThen(func(context.Context) { last.get() }))
		ahead := l.submitted(nothing)
		last = l.submitted(nothing)
		sched.Settle()
		r.race(r.open, func() { ahead.cancel() })
		l.checkIdle()
	}},
	{"key-stall-vs-shutdown-now", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		l := r.newKey(2).lane(0, 1)
		var last *task
		l.submitted(r.heldThen(func(context.Context) { last.get(executor.ErrShutdown) }))
		last = l.submitted(nothing)
		sched.Settle()
		r.race(r.open, r.shutdownNow)
		r.checkTerminated()
	}},
	{"subpool-group-vs-outsider", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		l := r.newSubpool(1)
		l.submitted(r.heldThen(func(ctx context.Context) {
			g := executor.NewGroup(ctx, l.Executor, executor.Limit(1))
			g.Go(ctx, l.newTask(nothing).inGroup)
			g.Go(background, l.newTask(nothing).inGroup)
			must(g.Wait())
		}))
		sched.Settle()
		r.race(r.open, func() { l.submitted(nothing).get() })
		l.checkIdle()
	}},
	{"subpool-join-vs-join", onLinked, func(r *rig) {
		r.start(2, 2, 2)
		l := r.newSubpool(1)
		var t *task
		join := func(ctx context.Context) {
			_, err := t.future.Join(ctx)
			must(err)
		}
		r.startAtGate(join)
		r.startAtGate(join)
		l.submitted(nothing)
		t = l.submitted(nothing)
		r.race(r.open)
		l.checkIdle()
		r.checkIdle()
	}},
	{"key-feeds-itself-vs-outsider", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		k := r.newKey(1)
		must(k.execute(func(ctx context.Context) {
			must(k.executeUnordered(background))
			must(k.executeUnordered(background))
		}))
		r.race(func() { must(k.executeUnordered(background)) })
		r.checkIdle()
	}},
	{"key-turn-vs-raise-maximum", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		l := r.newKey(2, executor.PerKey(2)).lane(0, 2)
		l.submitted(r.held)
		r.race(func() { l.submitted(r.held) }, func() { r.resize(2, 2) })
		check(r.running == 2, "a key's task waits although a worker could be added: %v", r.pool.Stats())
	}},
	{"key-refusal-vs-finish", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		r.room = 2 // the key's slot and its backlog
		l := r.newKey(1).lane(0, 1)
		l.submitted(r.held)
		l.submitted(nothing)
		sched.Settle()
		r.race(r.open, func() {
			oneOf(l.submit(background, l.newTask(nothing), executor.OnFull(reject.Abort())), nil, executor.ErrSaturated)
		})
		l.checkIdle()
	}},
	{"rate-vs-submit", onLinked, func(r *rig) {
		r.start(2, 2, 1)
		l, paced := r.newPacedKey()
		l.submitted(paced).get()
		r.race(advance, func() {
			l.submitted(paced)
			l.submitted(paced)
		})
		r.race(advance)
		r.race(advance)
		r.race(advance) // a timer is late by any pause since the clock was read
		l.checkIdle()
	}},
	{"rate-vs-cancel-and-shutdown", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		l, paced := r.newPacedKey()
		l.submitted(paced).get()
		t := l.submitted(paced)
		r.race(advance, func() { t.cancel() }, r.pool.Shutdown)
		r.checkTerminated()
		advance()
	}},
	{"rate-vs-full-backlog", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		l, paced := r.newPacedKey()
		l.submitted(paced).get()
		first := l.submitted(paced)
		l.submitted(paced)
		r.race(advance, func() { l.submitted(paced) })
		first.checkSettled(nil)
		for range 3 {
			r.race(advance)
		}
	}},
	{"rate-vs-stall", onLinked, func(r *rig) {
		r.start(1, 1, 1)
		l, paced := r.newPacedKey()
		l.submitted(paced).get()
		t := l.submitted(paced)
		r.startAtGate(func(context.Context) { t.get() })
		r.race(r.open, advance)
		r.checkIdle()
	}},
}

// lane is a subpool or a key, whose tasks check its limit.
type lane struct {
	executor.Executor
	rig     *rig
	limit   int
	running map[int]int // how many of its bodies each goroutine is in the middle of
}

func (r *rig) newSubpool(limit int) *lane {
	e, err := executor.NewSubpool(r.engine, limit)
	must(err)
	return &lane{Executor: e, rig: r, limit: limit}
}

func (k *key) lane(key, limit int) *lane {
	return &lane{Executor: k.keyed.For(key), rig: k.rig, limit: limit}
}

// newPacedKey returns a key that may start one task in a tick, and a body that checks that.
func (r *rig) newPacedKey() (*lane, body) {
	began, starts := time.Now(), 0
	return r.newKey(2, executor.RatePerKey(tick, 1)).lane(0, 1), func(context.Context) {
		check(time.Since(began) >= time.Duration(starts)*tick, "start %d is ahead of the rate", starts+1)
		starts++
	}
}

func (l *lane) newTask(b body) *task {
	if l.running == nil {
		l.running = map[int]int{}
	}
	return l.rig.newTask(func(ctx context.Context) {
		g := sched.Goroutine()
		l.running[g]++
		check(len(l.running) <= l.limit, "%d tasks are running under a limit of %d", len(l.running), l.limit)
		b(ctx)
		l.rig.event()
		if l.running[g]--; l.running[g] == 0 {
			delete(l.running, g)
		}
	})
}

func (l *lane) submit(ctx context.Context, t *task, opts ...executor.TaskOption) error {
	return t.submitTo(ctx, l.Executor, append(opts, t.onDrop())...)
}

func (l *lane) submitted(b body) *task {
	t := l.newTask(b)
	must(l.submit(background, t))
	return t
}

func (l *lane) waitingForChild(context.Context) { l.submitted(nothing).get() }

func (l *lane) checkIdle() {
	s := l.Stats()
	check(s.ActiveCount+s.QueueLen+s.BlockedSubmitters == 0, "%s has work left: %v", l.Name(), s)
}
