package main

import (
	"runtime"
	"sync"
	"time"
)

func cores() int { return runtime.GOMAXPROCS(0) }

//go:noinline
func churn(steps int) {
	x := uint64(steps)
	for range steps {
		x = x*x + 1
	}
	runtime.KeepAlive(x)
}

// stepsPerMicrosecond is calibrated once, so that every contender does the same work.
var stepsPerMicrosecond = sync.OnceValue(func() int {
	const steps = 1 << 20
	best := time.Hour
	for range 20 {
		start := time.Now()
		churn(steps)
		best = min(best, time.Since(start))
	}
	return int(steps * time.Microsecond / max(best, time.Microsecond))
})

// computing returns a task body that computes for about d.
func computing(d time.Duration) func(int) {
	steps := int(int64(stepsPerMicrosecond()) * int64(d) / int64(time.Microsecond))
	return func(int) { churn(steps) }
}

// holdWorker submits a task that blocks until release is called, and waits for it to start.
func holdWorker(submit func(func())) (release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	submit(func() { close(entered); <-released })
	<-entered
	return func() { close(released) }
}
