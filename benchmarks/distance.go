package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// farApart is the time per turn, in ns, above which the cores count as far. Cores that share a cache
// take about 50, and those that do not about 190. A virtual machine's cores move between the two.
const farApart = 110

// coreDistance returns the ns per turn of two goroutines that take turns to write one word. It
// returns 0 if they did not get a core each within a few milliseconds.
func coreDistance() float64 {
	const turns, laps, patience = 200, 8, 5 * time.Millisecond
	if min(cores(), runtime.NumCPU()) < 2 {
		return 0
	}
	var shared struct {
		_    [128]byte
		turn atomic.Int64 // odd: the partner's; negative: stop
		_    [128]byte
	}
	var partner sync.WaitGroup
	defer partner.Wait()
	defer shared.turn.Store(-1)
	partner.Go(func() {
		for turn := int64(0); turn >= 0; turn = shared.turn.Load() {
			if turn%2 == 1 {
				shared.turn.CompareAndSwap(turn, turn+1)
			}
		}
	})
	origin, best := time.Now(), patience
	for range laps {
		start := time.Now()
		for range turns / 2 {
			mine := shared.turn.Add(1)
			for spins := 1; shared.turn.Load() == mine; spins++ {
				if spins%4096 == 0 && time.Since(origin) > patience {
					return 0
				}
			}
		}
		best = min(best, time.Since(start))
	}
	return float64(best) / turns
}
