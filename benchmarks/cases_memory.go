package main

import "runtime"

func memoryCases() []benchCase {
	execute := func(request bool) []contender {
		return versus(flood(1, size{workers: 2}, nil), setup{request: request}.kind())
	}
	allocations := func(name string, most float64, contenders []contender) benchCase {
		return benchCase{name: "allocs/" + name, n: 100_000, targets: []target{atMost(most, allocs)}, contenders: contenders}
	}
	return []benchCase{
		allocations("execute", 0, execute(false)),
		allocations("execute-context", 1, execute(true)),
		allocations("submit", 2, submitters(1000, false)),
		allocations("submit-context", 3, submitters(1000, true)),
		{
			name: "memory", n: 200_000, show: []metric{queuedBytes}, targets: []target{atMost(32, queuedBytes)},
			contenders: versus(backlog, oursDefault, pondGo, goPool, workerPool),
		},
	}
}

// backlog queues every task behind a blocked worker and weighs the heap. It times submission alone.
func backlog(t *trial, open opener) {
	release := make(chan struct{})
	t.work = func(int) { <-release }
	submit, finish := open(size{workers: 1})
	before := liveHeap()
	t.timed(func() { spread(t.n, 1, submit) })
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
