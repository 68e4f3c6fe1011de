package main

import (
	"fmt"
	"runtime"
	"time"
)

func latencyCases() []benchCase {
	var cases []benchCase
	for _, load := range []struct{ percent, n int }{{10, 2000}, {50, 5000}, {90, 9000}} {
		cases = append(cases, benchCase{
			name: fmt.Sprintf("latency/%d", load.percent), n: load.n, maxRounds: 3,
			show: []metric{p50, p99, p999}, targets: []target{{anyLibrary, p50, 1}},
			contenders: versus(paced(load.percent), oursDefault, allPeers...),
		})
	}
	return cases
}

// paced submits on a fixed timetable that keeps the workers busy for the given share of the time.
// Latency counts from the timetable, so a submitter that is held up hides nothing. The submitter
// spins, as sleeping is too coarse: it gets a core of its own, and its spinning is not charged.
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
			for i := range t.n {
				if wait := due(i) - time.Since(origin); wait > 0 && !sharesCore {
					t.idleCPU += wait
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
		delete(t.figures, wallTime) // the timetable decides it
	}
}
