package main

import (
	"fmt"
	"runtime"
)

// sweepCases vary GOMAXPROCS, in powers of two up to the machine's CPUs, and the submitters. A pool
// has stopped scaling where more cores no longer lower its time per task.
func sweepCases() []benchCase {
	var counts []int
	for procs := 1; procs < runtime.NumCPU(); procs *= 2 {
		counts = append(counts, procs)
	}
	var bare, production []benchCase
	for _, procs := range append(counts, runtime.NumCPU()) {
		for _, submitters := range []int{1, 4, 16, 64} {
			point := func(name string, n int, contenders []contender) benchCase {
				return benchCase{name: fmt.Sprintf("%s/procs=%d/submitters=%d", name, procs, submitters), n: n * max(1, procs/4),
					procs: procs, targets: []target{shown(wallTime, anyLibrary)}, contenders: contenders}
			}
			workers := 4 * procs
			bare = append(bare, point("execute", 200_000, versus(flood(submitters, size{workers: workers}, nil), oursDefault, nearPeers...)))
			production = append(production, point("production", 50_000, server{submitters, workers, withPrometheus, false}.contenders()))
		}
	}
	return append(production, bare...)
}
