package main

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/executor/executor/queue"
)

// queueCases use each queue without a pool, beside a channel of the same capacity.
func queueCases() []benchCase {
	const capacity = 1024
	past := time.Now()
	var cases []benchCase
	for _, q := range []struct {
		name     string
		capacity int
		build    func() queue.BlockingQueue[int]
	}{
		{"array", capacity, func() queue.BlockingQueue[int] { return queue.NewArray[int](capacity) }},
		{"linked", capacity, func() queue.BlockingQueue[int] { return queue.NewLinked[int](capacity) }},
		{"synchronous", 0, func() queue.BlockingQueue[int] { return queue.NewSynchronous[int]() }},
		{"priority", capacity, func() queue.BlockingQueue[int] { return queue.NewPriority(capacity, cmp.Compare[int]) }},
		{"delay", capacity, func() queue.BlockingQueue[int] { return queue.NewDelay(capacity, func(int) time.Time { return past }) }},
	} {
		for _, pairs := range []int{1, 8} {
			cases = append(cases, benchCase{name: fmt.Sprintf("queue/%s/%dx%[2]d", q.name, pairs), n: 200_000, contenders: []contender{
				ours(func(t *trial) {
					items := q.build()
					transfer(t, pairs, func(i int) { t.check(items.Put(background, i)) }, func(int) { t.do(must(items.Take(background))) })
				}),
				{channelName, baseline, func(t *trial) {
					items := make(chan int, q.capacity)
					transfer(t, pairs, func(i int) { items <- i }, func(int) { t.do(<-items) })
				}},
			}})
		}
	}
	return cases
}

// transfer times t.n puts and takes, by equal numbers of producers and consumers.
func transfer(t *trial, pairs int, put, take func(int)) {
	t.timed(func() {
		var producers sync.WaitGroup
		producers.Go(func() { spread(t.n, pairs, put) })
		spread(t.n, pairs, take)
		producers.Wait()
	})
}
