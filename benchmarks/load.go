package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A load is what else the process does while a contender is timed.
type load string

const (
	idle     load = "idle"
	computes load = "computing"
	handlers load = "handlers"
)

var loadDescriptions = map[load]string{
	idle:     "In an idle process",
	computes: "Beside three computing goroutines per core",
	handlers: "Beside handlers that keep the cores about 80% busy",
}

// parseLoads reads a comma-separated list.
func parseLoads(list string) ([]load, error) {
	var loads []load
	for name := range strings.SplitSeq(list, ",") {
		if _, known := loadDescriptions[load(name)]; !known {
			return nil, fmt.Errorf("unknown load %q: want %s, %s or %s", name, idle, computes, handlers)
		}
		loads = append(loads, load(name))
	}
	return loads, nil
}

// start runs the load until stop is set, and returns a function that waits for it to end.
func (l load) start(stop *atomic.Bool) (wait func()) {
	var wg sync.WaitGroup
	switch l {
	case idle:
		return wg.Wait
	case computes:
		step := computing(20 * time.Microsecond)
		for range 3 * cores() {
			wg.Go(func() {
				for !stop.Load() {
					step(0)
				}
			})
		}
	case handlers:
		for i := range handlersPerCore * cores() {
			wg.Go(func() { handle(uint64(i), stop) })
		}
	}
	time.Sleep(2 * time.Millisecond) // lets the load take the cores first
	return wg.Wait
}

const (
	handlersPerCore = 8
	handlerService  = 250 * time.Microsecond
	handlerShare    = 0.8 // of all cores, for all handlers together
)

// handle computes for each request of a Poisson stream. Requests keep to their timetable, so a
// contender that delays the handlers does not lighten the load.
func handle(seed uint64, stop *atomic.Bool) {
	const meanGap = float64(handlerService) * handlersPerCore / handlerShare
	serve, arrivals := computing(handlerService), rand.New(rand.NewPCG(seed, 1))
	for next := time.Now(); !stop.Load(); {
		next = next.Add(time.Duration(arrivals.ExpFloat64() * meanGap))
		time.Sleep(time.Until(next))
		serve(0)
	}
}
