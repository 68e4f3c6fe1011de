package main

import (
	"context"
	"fmt"
	"hash/maphash"

	"github.com/executor/executor"
)

func keyCases() []benchCase {
	var cases []benchCase
	for _, keys := range []int{1, 100, 100_000} {
		cases = append(cases, benchCase{
			name: fmt.Sprintf("keyed/%d", keys), n: 200_000, targets: []target{faster(0.5, channelName)},
			contenders: versus(flood(1, size{workers: serverWorkers}, nil), oursKeyed(keys), shardedChannels(keys)),
		})
	}
	hundred := oursKeyed(100)
	hundred.name, hundred.role = "hundred-keys", baseline
	return append(cases, benchCase{
		name: "keyed/million", n: 1_000_000, slow: 8, targets: []target{faster(0.5, hundred.name)},
		contenders: versus(flood(1, size{workers: serverWorkers}, nil), oursKeyed(1_000_000), hundred),
	}, benchCase{
		name: "subpool", n: 200_000, headline: "A subpool", targets: twiceAsFast,
		contenders: versus(flood(1, size{workers: serverWorkers}, nil), oursSubpool, pondSubpool),
	})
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

const subpoolLimit = serverWorkers / 2

var (
	oursSubpool = kind(oursName, subject, (*trial).withCtx, func(t *trial, s size) (func(func(context.Context)), func()) {
		p := must(executor.NewFixed(s.workers))
		sub := must(executor.NewSubpool(p, subpoolLimit))
		return func(f func(context.Context)) { t.check(sub.Execute(background, f)) }, func() { t.check(p.Close()) }
	})
	pondSubpool = kind("pond-subpool", library, (*trial).plain, func(t *trial, s size) (func(func()), func()) {
		p := newPond(s)
		sub := p.NewSubpool(subpoolLimit)
		return func(f func()) { t.check(sub.Go(f)) }, func() { sub.StopAndWait(); p.StopAndWait() }
	})
)
