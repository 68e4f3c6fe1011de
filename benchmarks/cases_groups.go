package main

import (
	"context"
	"fmt"
	"iter"

	pond1 "github.com/alitto/pond"
	"github.com/destel/rill"
	"github.com/sourcegraph/conc/stream"
	"golang.org/x/sync/errgroup"

	"github.com/executor/executor"
)

func oursGroup(opts ...executor.GroupOption) poolKind {
	return kind(oursName, subject, (*trial).withCtxErr, func(t *trial, _ size) (func(func(context.Context) error), func()) {
		p := must(executor.NewFixed(serverWorkers))
		g := executor.NewGroup(background, p, opts...)
		return func(f func(context.Context) error) { g.Go(background, f) }, func() { t.check(g.Wait()); t.check(p.Close()) }
	})
}

var (
	pondGroup = kind("pond-group", library, (*trial).withErr, func(t *trial, s size) (func(func() error), func()) {
		p := newPond(s)
		g := p.NewGroup()
		return func(f func() error) { g.SubmitErr(f) }, func() { t.check(g.Wait()); p.StopAndWait() }
	})
	pondV1Group = kind("pond-v1-group", library, (*trial).withErr, func(t *trial, s size) (func(func() error), func()) {
		p := pond1.New(s.workers, s.buffer(t))
		g, _ := p.GroupContext(background)
		return g.Submit, func() { t.check(g.Wait()); p.StopAndWait() }
	})
)

func groupCases() []benchCase {
	group := func(width int, opts ...executor.GroupOption) []contender {
		return versus(flood(1, size{workers: width}, nil), oursGroup(opts...), errGroup, concPool, pondGroup, pondV1Group)
	}
	return []benchCase{
		{name: "group/request", n: 100_000, headline: "A group of five per request", targets: noSlower, contenders: fanOuts()},
		{name: "group/limit", n: 100_000, headline: "A group with Limit(4)", targets: noSlower, contenders: group(4, executor.Limit(4))},
		{name: "group/pool", n: 100_000, headline: "One large group", targets: twiceEvenWhenFar, contenders: group(serverWorkers)},
		{name: "map", n: 200_000, headline: "Map, in order", targets: twiceEvenWhenFar, contenders: []contender{ours(mapInOrder), {"conc-stream", library, streamInOrder}}},
		{name: "mapchan", n: 200_000, headline: "MapChan, in order", targets: twiceEvenWhenFar, contenders: []contender{ours(mapChanInOrder), {"rill", library, rillInOrder}}},
	}
}

// fanOuts has concurrent requests each make a group on their context, add their tasks and wait. The
// pools are shared between the requests. errgroup needs no limit, and so has none.
func fanOuts() []contender {
	serve := func(t *trial, request func(ctx context.Context, from, to int) error) {
		contextOf := t.requests()
		t.timed(func() {
			t.spreadBatches(serverSubmitters, tasksPerRequest, func(from, to int) { t.check(request(contextOf(from), from, to)) })
		})
	}
	return []contender{
		ours(func(t *trial) {
			tasks, p := prebuild(t, t.withCtxErr), must(executor.NewFixed(serverWorkers))
			serve(t, func(ctx context.Context, from, to int) error {
				g := executor.NewGroup(ctx, p)
				for _, task := range tasks[from:to] {
					g.Go(ctx, task)
				}
				return g.Wait()
			})
			t.check(p.Close())
		}),
		{errGroup.name, library, func(t *trial) {
			tasks := prebuild(t, t.withErr)
			serve(t, func(ctx context.Context, from, to int) error {
				g, _ := errgroup.WithContext(ctx)
				for _, task := range tasks[from:to] {
					g.Go(task)
				}
				return g.Wait()
			})
		}},
		{pondGroup.name, library, func(t *trial) {
			tasks, p := prebuild(t, t.withErr), newPond(size{workers: serverWorkers})
			serve(t, func(ctx context.Context, from, to int) error {
				return p.NewGroupContext(ctx).SubmitErr(tasks[from:to]...).Wait()
			})
			p.StopAndWait()
		}},
	}
}

// echo is task i as a function for Map.
func (t *trial) echo(_ context.Context, i int) (int, error) { t.do(i); return i, nil }

// expectInOrder fails the trial unless results has each submitted task's number, in order.
func (t *trial) expectInOrder(results iter.Seq2[int, error]) {
	next := 0
	for got, err := range results {
		t.expect(next, got, err)
		next++
	}
	if next < t.n && !t.slots[next].skipped {
		t.check(fmt.Errorf("no result for task %d", next))
	}
}

func mapInOrder(t *trial) {
	onPool(t, func(p *executor.Pool) { t.expectInOrder(executor.Map(background, p, t.tasks(), t.echo)) })
}

func streamInOrder(t *trial) {
	next := 0
	tasks := prebuild(t, func(i int) stream.Task {
		deliver := func() { t.expect(next, i, nil); next++ }
		return func() stream.Callback { t.do(i); return deliver }
	})
	t.timed(func() {
		s := stream.New().WithMaxGoroutines(cores())
		for i := range t.tasks() {
			s.Go(tasks[i])
		}
		s.Wait()
	})
	t.expect(t.ran(), next, nil)
}

// produce sends each task's number, as wrap gives it, on a buffered channel that it then closes.
func produce[T any](t *trial, wrap func(i int) T) <-chan T {
	out := make(chan T, 256)
	go func() {
		defer close(out)
		for i := range t.tasks() {
			out <- wrap(i)
		}
	}()
	return out
}

func mapChanInOrder(t *trial) {
	onPool(t, func(p *executor.Pool) {
		t.expectInOrder(executor.MapChan(background, p, produce(t, func(i int) int { return i }), t.echo))
	})
}

// rillInOrder produces rill's own item type, which saves it a stage.
func rillInOrder(t *trial) {
	t.timed(func() {
		in := produce(t, func(i int) rill.Try[int] { return rill.Try[int]{Value: i} })
		t.expectInOrder(rill.ToSeq2(rill.OrderedMap(in, cores(), func(i int) (int, error) { return t.echo(background, i) })))
	})
}
