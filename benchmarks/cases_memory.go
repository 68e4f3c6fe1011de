package main

import "runtime"

func memoryCases() []benchCase {
	return []benchCase{{
		name: "memory", n: 100_000, targets: []target{atMost(32, queuedBytes), shown(queuedBytes, anyLibrary)},
		contenders: versus(backlog, oursDefault, pondGo, goPool),
	}}
}

// backlog queues every task behind a blocked worker and weighs the heap.
func backlog(t *trial, open opener) {
	release := make(chan struct{})
	t.work = func(int) { <-release }
	submit, finish := open(size{workers: 1})
	before := liveHeap()
	for i := range t.n {
		submit(i)
	}
	t.figures[queuedBytes] = (liveHeap() - before) / float64(t.n)
	runtime.KeepAlive(submit) // or freeing the prebuilt tasks' slice would offset the queue
	close(release)
	finish()
}

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // the second empties sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
