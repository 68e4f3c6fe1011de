package main

import (
	"context"
	"time"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

func featureCases() []benchCase {
	small, tight := size{workers: 2}, size{workers: 2, queue: 64}
	alone := func(s size, u setup, peers ...poolKind) []contender {
		return versus(flood(1, s, nil), u.kind(), peers...)
	}
	option := func(name string, o executor.TaskOption, peers ...poolKind) benchCase {
		return benchCase{name: "option/" + name, n: 200_000, targets: twiceAsFast,
			contenders: alone(small, setup{options: []executor.TaskOption{o}}, peers...)}
	}
	withTimeout := func(k poolKind) poolKind { // the peers have no such option, so their tasks do it themselves
		return k.doing(func(int) {
			_, cancel := context.WithTimeout(background, taskTimeout)
			cancel()
		})
	}
	keepsUp := faster(0.5, channelName).when(whenBusy)
	return []benchCase{
		{
			name: "execute/context", n: 200_000, headline: "Execute with a request's context",
			targets: []target{faster(2.5, anyLibrary), atMost(1, allocs)}, contenders: alone(small, setup{request: true}, nearPeers...),
		},
		option("name", executor.TaskName("task"), pondGo, pondV1, goPool),
		option("priority", executor.Priority(1), pondGo, pondV1, goPool),
		option("timeout", executor.Timeout(taskTimeout), withTimeout(pondGo), withTimeout(pondV1), withTimeout(goPool)),
		{
			// Enough tasks that, under a load, the rate does not hang on one 10 ms slice.
			name: "block/1", n: 1_000_000, headline: "Block, with one submitter", targets: []target{faster(1.5, anyLibrary), keepsUp},
			contenders: alone(tight, setup{pool: blocking}, pondGo, pondV1, channelPool),
		},
		{
			name: "block/1000", n: 500_000, targets: []target{faster(2, anyLibrary), keepsUp},
			contenders: versus(flood(1000, tight, nil), setup{pool: blocking}.kind(), pondGo, pondV1, channelPool),
		},
		{name: "execute/shedding", n: 200_000, targets: []target{shown(wallTime, anyLibrary)}, contenders: alone(small, setup{pool: shedding}, pondGo)},
		{name: "handoff", n: 100_000, targets: noSlower, contenders: alone(small, setup{pool: handOff}, antsPool, concPool, errGroup)},
		{name: "cached", n: 100_000, targets: noSlower, contenders: alone(size{workers: 1 << 20}, setup{pool: cached}, antsPool, pondGo, goPool, plainGo)},
	}
}

// taskTimeout is never reached.
const taskTimeout = time.Minute

func handOff(s size) (*executor.Pool, error) {
	return executor.New(s.workers, s.workers, queue.NewSynchronous[executor.Task](), executor.WithPolicy(reject.Block()))
}

func shedding(s size) (*executor.Pool, error) {
	return executor.NewFixed(s.workers, executor.WithShedding())
}

func cached(size) (*executor.Pool, error) { return executor.NewCached() }
