package main

import (
	"fmt"
	"sync/atomic"
	"time"
)

type shape struct{ submitters, workers int }

func (s shape) name() string { return fmt.Sprintf("execute/%dx%d", s.submitters, s.workers) }

var executeShapes = []shape{{1, 2}, {1, 64}, {16, 8}, {100, 1000}}

// executeMeanTarget is the least geometric mean of the shapes' ratios to the fastest library.
const executeMeanTarget = 4

func executeCases() []benchCase {
	all := func(drive driver) []contender { return versus(drive, oursDefault, allPeers...) }
	var cases []benchCase
	for _, s := range executeShapes {
		cases = append(cases, benchCase{
			name: s.name(), n: 200_000, headline: fmt.Sprintf("Execute, %d submitting, %d workers", s.submitters, s.workers),
			targets:    []target{faster(2, anyLibrary), faster(1.25, channelName)},
			contenders: all(flood(s.submitters, size{workers: s.workers}, nil)),
		})
	}
	for _, procs := range []int{1, 2, 8} {
		cases = append(cases, benchCase{
			name: fmt.Sprintf("procs/%d", procs), n: 100_000, procs: procs, targets: twiceAsFast,
			contenders: all(flood(16, size{workers: 8}, nil)),
		})
	}
	sleep, compute := func(int) { time.Sleep(10 * time.Millisecond) }, computing(time.Microsecond)
	perfect := contender{"perfect", baseline, func(t *trial) {
		t.work = compute
		t.timed(func() { spread(t.n, cores(), t.do) })
	}}
	// The same goroutines and sleeps with nothing to hand over: what the runtime alone costs.
	noPool := contender{"no-pool", baseline, func(t *trial) {
		t.work = sleep
		t.timed(func() { spread(t.n, max(1, t.n/10), t.do) })
	}}
	return append(cases, benchCase{
		name: "sleep", n: 500_000, maxRounds: 3, headline: "10 ms sleeps on 50,000 workers",
		targets: []target{faster(2, antsPool.name), faster(1, anyLibrary)},
		contenders: append(versus(func(t *trial, open opener) { flood(1, size{workers: max(1, t.n/10)}, sleep)(t, open) },
			oursDefault, antsPool, pondGo, goPool, channelPool), noPool),
	}, benchCase{
		name: "roundtrip", n: 50_000, headline: "Execute, wait, repeat", targets: noSlower,
		contenders: all(bursts(1, 0)),
	}, benchCase{
		name: "compute", n: 50_000, targets: []target{faster(0.8, perfect.name), faster(1, anyLibrary)},
		contenders: append(all(flood(1, size{workers: cores()}, compute)), perfect),
	}, benchCase{
		name: "stack", n: 20_000, targets: noSlower,
		contenders: all(flood(1, size{workers: 64}, func(int) { descend(32) })),
	}, benchCase{
		name: "bursts", n: 5_000, targets: noSlower, contenders: all(bursts(100, time.Millisecond)),
	}, benchCase{
		name: "shortlived", n: 20_000, targets: noSlower, contenders: all(shortLived),
	})
}

// flood submits as fast as it can. Starting and stopping the pool is timed too, since some pools
// start their workers at once and some on demand.
func flood(submitters int, s size, work func(int)) driver {
	return func(t *trial, open opener) {
		if work != nil {
			t.work = work
		}
		t.timed(func() {
			submit, finish := open(s)
			spread(t.n, submitters, submit)
			finish()
		})
	}
}

// inBatches calls f with successive ranges of at most batch tasks.
func inBatches(t *trial, batch int, f func(from, to int)) {
	for from := 0; from < t.n; from += batch {
		f(from, min(from+batch, t.n))
	}
}

// bursts submits a batch, waits for it and idles for gap. The gaps count in CPU time only.
func bursts(batch int, gap time.Duration) driver {
	return func(t *trial, open opener) {
		var left atomic.Int64
		done := make(chan struct{}, 1)
		t.work = func(int) {
			if left.Add(-1) == 0 {
				done <- struct{}{}
			}
		}
		submit, finish := open(size{workers: 8})
		defer finish()
		t.timed(func() {
			inBatches(t, batch, func(from, to int) {
				left.Store(int64(to - from))
				for i := from; i < to; i++ {
					submit(i)
				}
				<-done
				if gap > 0 {
					start := time.Now()
					time.Sleep(gap)
					t.idleWall += time.Since(start)
				}
			})
		})
	}
}

// shortLived makes and closes a pool for every ten tasks.
func shortLived(t *trial, open opener) {
	const tasks = 10
	t.timed(func() {
		inBatches(t, tasks, func(from, to int) {
			submit, finish := open(size{workers: 4, queue: tasks})
			for i := from; i < to; i++ {
				submit(i)
			}
			finish()
		})
	})
}
