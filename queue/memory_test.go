package queue_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/queue"
)

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// eachExit runs test with each way of emptying a queue, and with each mask. Ranks that count up
// stay in order under a mask of 0, for which a heap has a path of its own, and not under 1.
func eachExit[T any](t *testing.T, test func(t *testing.T, mask int, empty func(queue.Elastic[T]))) {
	for name, empty := range map[string]func(queue.Elastic[T]){
		"Poll":       func(q queue.Elastic[T]) { pollAll(q) },
		"RemoveFunc": func(q queue.Elastic[T]) { q.RemoveFunc(all) },
	} {
		for mask := range 2 {
			t.Run(fmt.Sprint(name, mask), func(t *testing.T) { test(t, mask, empty) })
		}
	}
}

func TestDrainedQueueGivesItsMemoryBack(t *testing.T) {
	const items, slack = 50_000, 40_000 // the items take 200 kB or more
	eachKind(t, kinds[1:], func(t *testing.T, k kind[int]) {
		eachExit(t, func(t *testing.T, mask int, empty func(queue.Elastic[int])) {
			q := k.new(queue.Unbounded)
			before := liveHeap()
			for v := range items {
				q.Offer(v ^ mask)
			}
			require.Greater(t, liveHeap()-before, int64(4*slack))
			empty(q)
			assert.Less(t, liveHeap()-before, int64(slack))
			assert.Zero(t, q.Len()) // and q is still alive
		})
	})
}

// payload is too large for the allocator to pack with other objects.
type payload [64]byte

func TestItemsThatLeaveAreReleased(t *testing.T) {
	// A nil newcomer comes before every item, so that Evict finds one in a sorted queue.
	rank := func(p *payload) int {
		if p == nil {
			return 0
		}
		return 1 + int(p[0])
	}
	eachKind(t, kindsBy(rank), func(t *testing.T, k kind[*payload]) {
		eachExit(t, func(t *testing.T, mask int, empty func(queue.Elastic[*payload])) {
			q := k.new(50)
			var items []weak.Pointer[payload]
			for i := range q.Cap() {
				p := &payload{byte(i ^ mask)}
				items = append(items, weak.Make(p))
				q.Offer(p)
			}
			_, evicted := q.Evict(nil, all)
			require.True(t, evicted)
			empty(q)
			runtime.GC()
			for i, item := range items {
				assert.True(t, item.Value() == nil, "item %d is still held", i)
			}
			assert.Zero(t, q.Len())
		})
	})
}

func TestSynchronousReleasesItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.NewSynchronous[*payload]()
		go func() {
			_, err := q.Take(t.Context())
			assert.NoError(t, err)
		}()
		synctest.Wait()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		taken, refused := new(payload), new(payload)
		items := []weak.Pointer[payload]{weak.Make(taken), weak.Make(refused)}
		require.NoError(t, q.Put(ended, taken))
		require.ErrorIs(t, q.Put(ended, refused), context.Canceled)
		synctest.Wait()
		runtime.GC()
		for i, item := range items {
			assert.True(t, item.Value() == nil, "item %d is still held", i)
		}
		runtime.KeepAlive(q)
	})
}

func TestTimedTakeAllocatesNothing(t *testing.T) {
	eachQueue(t, func(t *testing.T, q queue.BlockingQueue[int]) {
		ctx := t.Context()
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			if _, err := q.TakeTimeout(ctx, time.Second); !errors.Is(err, queue.ErrTimeout) {
				t.Errorf("TakeTimeout returned error %v", err)
			}
		}), "when it times out")

		go func() {
			for range 1 + 100 { // AllocsPerRun warms up with one more
				time.Sleep(time.Second)
				q.Offer(1)
			}
		}()
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			if _, err := q.TakeTimeout(ctx, time.Minute); err != nil {
				t.Errorf("TakeTimeout returned error %v", err)
			}
		}), "when it is woken")
	})
}

func TestSteadyFlowAllocatesNothing(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, k kind[int]) {
		q := k.new(8)
		assert.Zero(t, testing.AllocsPerRun(5, func() {
			for v := range 5000 {
				q.Offer(v)
				q.Poll()
			}
		}))
	})
}
