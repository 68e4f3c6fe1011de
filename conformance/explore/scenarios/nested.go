package main

import (
	"context"
	"iter"
	"slices"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
	"github.com/executor/executor/reject"
)

// wait is what a task does to wait on its own pool, which has a queue of one and blocks its submitters.
// Some pass the task's context and some none, since a wait must finish either way.
type wait func(r *rig, ctx context.Context) error

var waits = []struct {
	name string
	wait wait
}{
	{"get", func(r *rig, _ context.Context) error {
		t := r.newTask(nothing)
		if err := t.submit(background); err != nil {
			return err
		}
		_, err := t.future.Get(background)
		return err
	}},
	{"block", func(r *rig, ctx context.Context) error {
		if err := r.execute(nothing); err != nil {
			return err
		}
		return r.executeWatched(ctx, nothing)
	}},
	{"group", func(r *rig, _ context.Context) error {
		g := r.newGroup(background)
		g.add(background, nothing)
		g.add(background, nothing)
		err := g.Wait()
		g.checkResult(err, err)
		return err
	}},
	{"invoke-all", func(r *rig, ctx context.Context) error {
		r.bulk = true
		_, err := executor.InvokeAll(ctx, r.engine, r.newTask(nothing).call, r.newTask(nothing).call)
		return err
	}},
	{"invoke-any", func(r *rig, _ context.Context) error {
		r.bulk = true
		_, err := executor.InvokeAny(background, r.engine, r.newTask(nothing).call, r.newTask(nothing).call)
		return err
	}},
	{"map", func(r *rig, _ context.Context) error {
		r.bulk = true
		tasks := []*task{r.newTask(nothing), r.newTask(nothing)}
		return checkMapped(executor.Map(background, r.engine, slices.Values(tasks), callTask), tasks)
	}},
	{"key", func(r *rig, ctx context.Context) error {
		k := r.newKey(1)
		for range 2 {
			if err := k.executeUnordered(ctx); err != nil {
				return err
			}
		}
		return k.keyed.Wait(background)
	}},
}

// rivals each race something against a wait, and end with nothing that could free a worker for it.
var rivals = []struct {
	name string
	run  func(r *rig, waiting func(allowed ...error) body)
}{
	{"wait", func(r *rig, waiting func(...error) body) {
		r.startBlocking(2)
		r.startAtGate(waiting())
		r.startAtGate(waiting())
		r.race(r.open)
	}},
	{"shrink", func(r *rig, waiting func(...error) body) {
		r.startBlocking(2)
		r.startAtGate(waiting())
		r.occupy(1)
		r.resize(1, 1)
		r.race(r.open)
	}},
	{"outsider", func(r *rig, waiting func(...error) body) {
		r.startBlocking(1)
		r.startAtGate(waiting())
		r.race(r.open, r.roundTrips(1))
	}},
	{"shutdown", func(r *rig, waiting func(...error) body) {
		r.startBlocking(1)
		r.startAtGate(waiting(executor.ErrShutdown))
		r.race(r.open, r.pool.Shutdown)
		r.checkTerminated()
	}},
	{"shutdown-now", func(r *rig, waiting func(...error) body) {
		r.startBlocking(1)
		r.startAtGate(waiting(executor.ErrShutdown))
		r.race(r.open, r.shutdownNow)
		r.checkTerminated()
	}},
}

// nestedWaits returns each wait against each rival.
func nestedWaits() (all []scenario) {
	for _, w := range waits {
		for _, rival := range rivals {
			all = append(all, scenario{"nested-" + w.name + "-vs-" + rival.name, onLinked, func(r *rig) {
				rival.run(r, func(allowed ...error) body {
					return func(ctx context.Context) { oneOf(w.wait(r, ctx), append(allowed, nil)...) }
				})
				r.checkIdle()
			}})
		}
	}
	return all
}

func (r *rig) startBlocking(size int) { r.start(size, size, 1, executor.WithPolicy(reject.Block())) }

// startAtGate gives a worker a task that goes on with b once the gate opens.
func (r *rig) startAtGate(b body) {
	must(r.execute(r.heldThen(b)))
	sched.Settle()
}

func (r *rig) checkIdle() {
	check(r.running == 0, "the pool has deadlocked on itself: %v", r.engine.Stats())
}

func callTask(ctx context.Context, t *task) (int, error) { return t.call(ctx) }

// checkMapped returns the error of a Map, after checking that it yields every result up to there, in order.
func checkMapped(results iter.Seq2[int, error], tasks []*task) error {
	for id, err := range results {
		if err != nil {
			return err
		}
		check(len(tasks) > 0 && id == tasks[0].id, "Map yielded item %d out of turn", id)
		tasks = tasks[1:]
	}
	check(len(tasks) == 0, "Map ended early without an error")
	return nil
}
