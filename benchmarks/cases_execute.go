package main

import (
	"fmt"
	"time"
)

func executeCases() []benchCase {
	shape := func(submitters, workers int, ratio float64, peers []poolKind) benchCase {
		return benchCase{
			name: fmt.Sprintf("execute/%dx%d", submitters, workers), n: 200_000,
			targets:    []target{faster(ratio, anyLibrary), shown(wallTime, channelName)},
			contenders: versus(flood(submitters, size{workers: workers}, nil), oursDefault, peers...),
		}
	}
	few, usual := shape(1, 2, 2, nearPeers), shape(serverSubmitters, serverWorkers, 3, allPeers)
	few.targets = append(few.targets, atMost(0, allocs))
	usual.headline = "Execute with no context or option"

	sleep, compute := func(int) { time.Sleep(10 * time.Millisecond) }, computing(time.Microsecond)
	perfect := contender{"perfect", baseline, func(t *trial) {
		t.work = compute
		t.timed(func() { t.spread(cores(), t.do) })
	}}
	return []benchCase{few, shape(1, 64, 3, nearPeers), usual, shape(100, 1000, 3, nearPeers), {
		name: "procs/1", n: 200_000, procs: 1, targets: []target{faster(1.25, anyLibrary)},
		contenders: versus(flood(serverSubmitters, size{workers: serverWorkers}, nil), oursDefault, nearPeers...),
	}, {
		name: "sleep", n: 500_000, slow: 4, targets: []target{faster(1, antsPool.name)},
		contenders: versus(func(t *trial, open opener) { flood(1, size{workers: max(1, t.n/10)}, sleep)(t, open) },
			oursDefault, antsPool),
	}, {
		name: "compute", n: 50_000, targets: []target{faster(0.8, perfect.name), faster(1, anyLibrary)},
		contenders: append(versus(flood(1, size{workers: cores()}, compute), oursDefault, pondGo, goPool), perfect),
	}}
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
			t.spread(submitters, submit)
			finish()
		})
	}
}
