package main

import (
	"fmt"
	"runtime"
	"time"
)

func latencyCases() []benchCase {
	onTimetable := func(percent, n int) benchCase {
		return benchCase{
			name: fmt.Sprintf("start/%d", percent), n: n,
			targets:    []target{{Against: anyLibrary, Metric: p50, Bound: 1}, shown(p50, channelName), shown(p99, channelName)},
			contenders: versus(paced(percent), oursDefault, antsPool, pondGo, channelPool),
		}
	}
	return []benchCase{
		{name: "start/parked", n: 100, targets: promptly, contenders: versus(afterPauses, oursDefault, channelPool)},
		onTimetable(10, 800),
		onTimetable(50, 3000),
	}
}

// afterPauses measures from submission to start, pausing before each task so that the workers sleep.
func afterPauses(t *trial, open opener) {
	origin, started := time.Now(), make(chan time.Duration, 1)
	t.work = func(int) { started <- time.Since(origin) }
	submit, finish := open(size{workers: tripWorkers})
	t.timed(func() {
		for i := range t.tasks() {
			time.Sleep(100 * time.Microsecond)
			submitted := time.Since(origin)
			submit(i)
			t.slots[i].late = <-started - submitted
		}
	})
	finish()
	t.recordLateness()
	delete(t.figures, wallTime) // the pauses decide it
}

// paced submits on a fixed timetable that keeps the workers busy for the given share of the time.
// Latency counts from the timetable, so a submitter that is held up hides nothing. The submitter
// spins, as sleeping is too coarse, so it is left a core of its own. Under a load there is no core
// to spare, and it sleeps.
func paced(percent int) driver {
	return func(t *trial, open opener) {
		const interval = 10 * time.Microsecond // between tasks at full load
		workers := max(1, cores()-1)
		compute := computing(interval * time.Duration(workers))
		due := func(i int) time.Duration { return time.Duration(i) * interval * 100 / time.Duration(percent) }
		var origin time.Time
		t.work = func(i int) {
			t.slots[i].late = time.Since(origin) - due(i)
			compute(i)
		}
		sharesCore := cores() == 1
		submit, finish := open(size{workers: workers})
		t.timed(func() {
			origin = time.Now()
			for i := range t.tasks() {
				if t.load != idle {
					time.Sleep(due(i) - time.Since(origin))
				}
				for time.Since(origin) < due(i) {
					if sharesCore {
						runtime.Gosched()
					}
				}
				submit(i)
			}
			finish()
		})
		t.recordLateness()
		delete(t.figures, wallTime) // the timetable decides both
		delete(t.figures, cpuPerOp)
	}
}
