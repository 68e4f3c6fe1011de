package main

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	pond1 "github.com/alitto/pond"
	"github.com/sourcegraph/conc/stream"

	"github.com/executor/executor"
)

const groupWorkers = 8

func oursGroup(opts ...executor.GroupOption) poolKind {
	return kind(oursName, subject, (*trial).withCtxErr, func(t *trial, _ size) (func(func(context.Context) error), func()) {
		p := must(executor.NewFixed(groupWorkers))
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
	cases := []benchCase{
		{name: "group/pool", n: 200_000, headline: "Group", targets: twiceAsFast, contenders: group(groupWorkers)},
		{name: "group/limit", n: 200_000, targets: twiceAsFast, contenders: group(4, executor.Limit(4))},
		{name: "map", n: 200_000, headline: "Map, in order", targets: twiceAsFast, contenders: []contender{ours(mapInOrder), {"conc-stream", library, streamInOrder}}},
	}
	// In a skewed case one task in a hundred, chosen regardless of its key, takes far longer.
	seed, slow := maphash.MakeSeed(), computing(50*time.Microsecond)
	skewed := func(i int) {
		if maphash.Comparable(seed, i)%100 == 0 {
			slow(i)
		}
	}
	for _, keys := range []int{1, 100, 100_000} {
		keyed := func(name string, work func(int)) benchCase {
			return benchCase{name: fmt.Sprintf("keyed/%d/%s", keys, name), n: 200_000,
				contenders: versus(flood(1, size{workers: groupWorkers}, work), oursKeyed(keys), shardedChannels(keys))}
		}
		cases = append(cases, keyed("even", nil), keyed("skewed", skewed))
	}
	return cases
}

func mapInOrder(t *trial) {
	in := slices.Values(prebuild(t, func(i int) int { return i }))
	onPool(t, func(p *executor.Pool) {
		next := 0
		for got, err := range executor.Map(background, p, in, func(_ context.Context, i int) (int, error) { t.do(i); return i, nil }) {
			t.expect(next, got, err)
			next++
		}
		t.expect(t.n, next, nil)
	})
}

func streamInOrder(t *trial) {
	next := 0
	tasks := prebuild(t, func(i int) stream.Task {
		deliver := func() { t.expect(next, i, nil); next++ }
		return func() stream.Callback { t.do(i); return deliver }
	})
	t.timed(func() {
		s := stream.New().WithMaxGoroutines(cores())
		for _, task := range tasks {
			s.Go(task)
		}
		s.Wait()
	})
	t.expect(t.n, next, nil)
}

func oursKeyed(keys int) poolKind {
	return poolKind{oursName, subject, func(t *trial) opener {
		tasks := prebuild(t, t.withCtx)
		return func(s size) (func(int), func()) {
			p := must(executor.NewFixed(s.workers))
			k := must(executor.NewKeyed[int](p, s.workers*roomy)) // as much room as the shards have
			return func(i int) { t.check(k.Execute(background, i%keys, tasks[i])) },
				func() { t.check(k.Wait(background)); t.check(p.Close()) }
		}
	}}
}

func shardedChannels(keys int) poolKind {
	return poolKind{channelName, baseline, func(t *trial) opener {
		tasks, seed := prebuild(t, t.plain), maphash.MakeSeed()
		return func(s size) (func(int), func()) {
			shards, finishes := make([]chan<- func(), s.workers), make([]func(), s.workers)
			for i := range shards {
				shards[i], finishes[i] = newChannelPool(1, roomy)
			}
			return func(i int) { shards[maphash.Comparable(seed, i%keys)%uint64(len(shards))] <- tasks[i] }, func() {
				for _, finish := range finishes {
					finish()
				}
			}
		}
	}}
}
