package queue_test

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/queue/queuetest"
)

// kind is a queue that stores items, set up so that every item can be taken at once.
type kind[T any] struct {
	name  string
	order queuetest.Order
	new   func(capacity int) queue.Elastic[T]
}

// kindsBy returns every kind. The sorted ones yield the item of the lowest rank first.
func kindsBy[T any](rank func(T) int) []kind[T] {
	return []kind[T]{
		{"Array", queuetest.FIFO, func(n int) queue.Elastic[T] { return queue.NewArray[T](n) }},
		{"Linked", queuetest.FIFO, func(n int) queue.Elastic[T] { return queue.NewLinked[T](n) }},
		{"Priority", queuetest.OtherOrder, func(n int) queue.Elastic[T] {
			return queue.NewPriority(n, func(a, b T) int { return cmp.Compare(rank(a), rank(b)) })
		}},
		{"Delay", queuetest.OtherOrder, func(n int) queue.Elastic[T] {
			longAgo := time.Now().Add(-time.Hour)
			return queue.NewDelay(n, func(v T) time.Time { return longAgo.Add(time.Duration(rank(v))) })
		}},
	}
}

var kinds = kindsBy(func(v int) int { return v })

func eachKind[T any](t *testing.T, kinds []kind[T], test func(*testing.T, kind[T])) {
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) { test(t, k) })
	}
}

// eachQueue runs test on a Synchronous, and on a queue of each kind with room for one item.
func eachQueue(t *testing.T, test func(*testing.T, queue.BlockingQueue[int])) {
	eachKind(t, kinds, func(t *testing.T, k kind[int]) {
		synctest.Test(t, func(t *testing.T) { test(t, k.new(1)) })
	})
	t.Run("Synchronous", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, queue.NewSynchronous[int]()) })
	})
}

func sortedExtras[T any](q queue.BlockingQueue[T]) extras.Sorted[T] {
	return extras.Of(q.(extras.Provider)).(extras.Sorted[T])
}

func offerAll[T any](t *testing.T, q queue.BlockingQueue[T], items ...T) {
	t.Helper()
	for _, v := range items {
		if !q.Offer(v) {
			t.Fatalf("Offer(%v) failed with Len %d and Cap %d", v, q.Len(), q.Cap())
		}
	}
}

func pollAll[T any](q queue.BlockingQueue[T]) (items []T) {
	for v, ok := q.Poll(); ok; v, ok = q.Poll() {
		items = append(items, v)
	}
	return items
}

func all[T any](T) bool { return true }

func TestContract(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, k kind[int]) {
		capacities := []int{1, 3, 40}
		if k.name != "Array" {
			capacities = append(capacities, queue.Unbounded)
		}
		for _, capacity := range capacities {
			t.Run(fmt.Sprint(capacity), func(t *testing.T) {
				queuetest.Run(t, k.order, func() queue.BlockingQueue[int] { return k.new(capacity) })
			})
		}
	})
	t.Run("Synchronous", func(t *testing.T) {
		queuetest.Run(t, queuetest.FIFO, func() queue.BlockingQueue[int] { return queue.NewSynchronous[int]() })
	})
}

func TestBadArguments(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, k kind[int]) {
		for _, capacity := range []int{0, -1} {
			want := fmt.Sprintf("queue: capacity is %d, want at least 1", capacity)
			assert.PanicsWithError(t, want, func() { k.new(capacity) })
			assert.EqualError(t, k.new(1).SetCap(capacity), want)
		}
	})
	assert.PanicsWithValue(t, "queue: cmp is nil", func() { queue.NewPriority[int](1, nil) })
	assert.PanicsWithValue(t, "queue: due is nil", func() { queue.NewDelay[int](1, nil) })
}

func TestWhatIsAtHandBeatsAnEndedContext(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, k kind[int]) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		q := k.new(2)
		require.NoError(t, q.Put(ctx, 1))
		require.NoError(t, q.Put(ctx, 2))
		first, err := q.Take(ctx)
		require.NoError(t, err)
		second, err := q.TakeTimeout(ctx, 0)
		require.NoError(t, err)
		assert.Equal(t, []int{1, 2}, []int{first, second})
	})
}

func TestMostRecentTakerIsServedFirst(t *testing.T) {
	eachQueue(t, func(t *testing.T, q queue.BlockingQueue[int]) {
		got := make([]int, 4)
		for i := range got {
			go func() { got[i], _ = q.Take(context.Background()) }()
			synctest.Wait()
		}
		for v := range len(got) {
			offerAll(t, q, v+1)
			synctest.Wait()
		}
		assert.Equal(t, []int{4, 3, 2, 1}, got)
	})
}

func TestTrickleLetsOtherTakersTimeOut(t *testing.T) {
	eachQueue(t, func(t *testing.T, q queue.BlockingQueue[int]) {
		const takers = 8
		timedOut := make(chan error, takers)
		for range takers {
			go func() {
				var err error
				for err == nil {
					_, err = q.TakeTimeout(t.Context(), time.Minute)
				}
				timedOut <- err
			}()
		}
		for v := range 90 {
			time.Sleep(time.Second)
			synctest.Wait()
			offerAll(t, q, v)
		}
		require.Len(t, timedOut, takers-1)
		assert.ErrorIs(t, <-timedOut, queue.ErrTimeout)
	})
}

func TestOldestPutterIsServedFirst(t *testing.T) {
	eachQueue(t, func(t *testing.T, q queue.BlockingQueue[int]) {
		want := []int{5, 3, 4, 1, 2}
		for _, v := range want {
			go func() { assert.NoError(t, q.Put(context.Background(), v)) }()
			synctest.Wait()
		}
		var got []int
		for range want {
			v, _ := q.Poll()
			got = append(got, v)
			synctest.Wait()
		}
		assert.Equal(t, want, got)
	})
}

func TestPanickingMatchLeavesTheQueueUnchanged(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, k kind[int]) {
		items := []int{1, 2, 3, 4, 5}
		q := k.new(len(items))
		offerAll(t, q, items...)
		assert.PanicsWithValue(t, "boom", func() {
			q.RemoveFunc(func(v int) bool {
				if v == 4 {
					panic("boom")
				}
				return true
			})
		})
		assert.PanicsWithValue(t, "boom", func() { q.Evict(0, func(int) bool { panic("boom") }) })
		assert.Equal(t, items, pollAll(q))
		offerAll(t, q, items...)
	})
}

func TestArrayGrowsFromEveryPositionOfItsRing(t *testing.T) {
	const capacity = 4
	for offset := range 2 * capacity {
		q := queue.NewArray[int](capacity)
		for range offset {
			offerAll(t, q, 0)
			q.Poll()
		}
		offerAll(t, q, 1, 2, 3, 4)
		require.True(t, q.OfferOver(5, 1))
		require.NoError(t, q.SetCap(10))
		offerAll(t, q, 6, 7, 8, 9, 10)
		assert.False(t, q.Offer(11))
		assert.Equal(t, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, pollAll(q), "offset %d", offset)
	}
}

func TestArrayGrowsUnderATaker(t *testing.T) {
	const n = 5000
	q := queue.NewArray[int](1)
	require.NoError(t, q.SetCap(n))
	go func() {
		for v := range n {
			assert.True(t, q.Offer(v))
		}
	}()
	for want := range n {
		v, err := q.Take(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, v)
	}
}

func TestPriorityOrderAndEviction(t *testing.T) {
	q := queue.NewPriority(5, func(a, b string) int { return cmp.Compare(a[0], b[0]) })
	offerAll(t, q, "c1", "a1", "c2", "b1", "a2")

	_, ok := q.Evict("c3", all)
	assert.False(t, ok, "a newcomer that ties with the last item comes later still")
	victim, _ := q.Evict("a3", all)
	assert.Equal(t, "c2", victim)
	victim, _ = q.Evict("a3", func(v string) bool { return v != "c1" })
	assert.Equal(t, "b1", victim)
	assert.Equal(t, []string{"a1", "a2", "c1"}, pollAll(q))
}

func TestSynchronousNeedsAWaitingPartner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.NewSynchronous[int]()
		assert.False(t, q.Offer(1))
		assert.Empty(t, pollAll(q))

		go func() { assert.NoError(t, q.Put(t.Context(), 2)) }()
		synctest.Wait()
		assert.Zero(t, q.Len())
		assert.False(t, q.Offer(3), "a putter is no partner for Offer")
		assert.Equal(t, []int{2}, pollAll(q))

		var got int
		go func() { got, _ = q.Take(t.Context()) }()
		synctest.Wait()
		assert.Empty(t, pollAll(q), "a taker is no partner for Poll")
		assert.True(t, q.Offer(4))
		assert.Zero(t, q.Len())
		synctest.Wait()
		assert.Equal(t, 4, got)
	})
}
