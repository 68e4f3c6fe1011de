package executor_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/queue/queuetest"
	"github.com/executor/executor/reject"
)

// sliceQueue is a queue as a user might write one. Unlike the built-in queues it is not Elastic,
// serves its oldest taker first, and gives a waiting taker its item directly.
type sliceQueue[T any] struct {
	capacity int

	mu              sync.Mutex
	items           []T               // guarded by mu
	takers, putters []*sliceWaiter[T] // guarded by mu
}

type sliceWaiter[T any] struct {
	item   T
	served chan struct{}
}

func shiftSlice[T any](s *[]T) T {
	first := (*s)[0]
	*s = slices.Delete(*s, 0, 1)
	return first
}

func (q *sliceQueue[T]) offer(v T) bool {
	switch {
	case len(q.takers) > 0:
		taker := shiftSlice(&q.takers)
		taker.item = v
		close(taker.served)
	case len(q.items) < q.capacity:
		q.items = append(q.items, v)
	default:
		return false
	}
	return true
}

func (q *sliceQueue[T]) admitPutters(n int) {
	for range min(n, len(q.putters)) {
		putter := shiftSlice(&q.putters)
		q.items = append(q.items, putter.item)
		close(putter.served)
	}
}

func (q *sliceQueue[T]) poll() (v T, ok bool) {
	if q.admitPutters(1); len(q.items) == 0 {
		return v, false
	}
	return shiftSlice(&q.items), true
}

// wait joins line with v. The caller holds mu, which wait releases while it sleeps.
func (q *sliceQueue[T]) wait(ctx context.Context, line *[]*sliceWaiter[T], v T, expired <-chan time.Time) (T, error) {
	w := &sliceWaiter[T]{v, make(chan struct{})}
	*line = append(*line, w)
	q.mu.Unlock()
	var err error
	select {
	case <-w.served:
	case <-ctx.Done():
		err = ctx.Err()
	case <-expired:
		err = queue.ErrTimeout
	}
	q.mu.Lock()
	if i := slices.Index(*line, w); i >= 0 {
		*line = slices.Delete(*line, i, i+1)
		return v, err
	}
	return w.item, nil
}

func (q *sliceQueue[T]) Offer(v T) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.offer(v)
}

func (q *sliceQueue[T]) Put(ctx context.Context, v T) (err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.offer(v) {
		_, err = q.wait(ctx, &q.putters, v, nil)
	}
	return err
}

func (q *sliceQueue[T]) Poll() (T, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.poll()
}

func (q *sliceQueue[T]) Take(ctx context.Context) (T, error) { return q.take(ctx, nil) }

func (q *sliceQueue[T]) TakeTimeout(ctx context.Context, timeout time.Duration) (T, error) {
	return q.take(ctx, time.After(timeout))
}

func (q *sliceQueue[T]) take(ctx context.Context, expired <-chan time.Time) (T, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	v, ok := q.poll()
	if ok {
		return v, nil
	}
	return q.wait(ctx, &q.takers, v, expired)
}

func (q *sliceQueue[T]) RemoveFunc(match func(T) bool) (removed []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var kept []T
	for _, v := range q.items {
		if match(v) {
			removed = append(removed, v)
		} else {
			kept = append(kept, v)
		}
	}
	q.items = kept
	q.admitPutters(len(removed))
	return removed
}

func (q *sliceQueue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}

func (q *sliceQueue[T]) Cap() int { return q.capacity }

func TestUserQueuePassesQueuetest(t *testing.T) {
	for _, capacity := range []int{0, 1, 5, queue.Unbounded} {
		t.Run(fmt.Sprint(capacity), func(t *testing.T) {
			queuetest.Run(t, queuetest.FIFO, func() queue.BlockingQueue[int] { return &sliceQueue[int]{capacity: capacity} })
		})
	}
}

func TestJDKTracesOnUserQueue(t *testing.T) {
	replayJDKTraces(t, func(tr jdkTrace) queue.BlockingQueue[executor.Task] {
		return &sliceQueue[executor.Task]{capacity: tr.queueCap()}
	})
}

func newUserQueuePool(t *testing.T, core, maximum, capacity int, opts ...executor.Option) *executor.Pool {
	return closing(t)(executor.New(core, maximum, &sliceQueue[executor.Task]{capacity: capacity}, opts...))
}

// userQueueScene is a pool whose one worker is held, with room for two tasks in a sliceQueue.
type userQueueScene struct {
	*executor.Pool
	recorder[int]
	worker *gate
}

func withUserQueueScene(t *testing.T, policy reject.Policy, test func(*testing.T, *userQueueScene)) {
	synctest.Test(t, func(t *testing.T) {
		p := newUserQueuePool(t, 1, 1, 2, executor.WithPolicy(policy))
		test(t, &userQueueScene{Pool: p, worker: occupy(t, p, 1)})
	})
}

func (s *userQueueScene) accept(t *testing.T, numbers ...int) {
	for _, n := range numbers {
		assert.NoError(t, s.Execute(context.Background(), s.task(n)))
	}
}

// ran releases the worker and returns the numbers of the tasks that then run.
func (s *userQueueScene) ran() []int {
	s.worker.open()
	synctest.Wait()
	return s.all()
}

func TestUserQueueGrowsSaturatesAndShrinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newUserQueuePool(t, 1, 3, 2, executor.WithKeepAlive(time.Minute))
		g := newGate(t)
		for _, workers := range []int{1, 1, 1, 2, 3} {
			require.NoError(t, p.Execute(t.Context(), g.wait))
			require.Equal(t, workers, p.Stats().PoolSize)
		}
		require.ErrorIs(t, p.Execute(t.Context(), noop), executor.ErrSaturated)

		g.open()
		time.Sleep(time.Minute - 1)
		assert.Equal(t, 3, p.Stats().PoolSize)
		time.Sleep(2 * time.Nanosecond)
		assert.Equal(t, 1, p.Stats().PoolSize)
		assert.EqualValues(t, 5, p.Stats().CompletedTaskCount)
	})
}

func TestUserQueueAdmitsBlockedSubmittersInOrder(t *testing.T) {
	withUserQueueScene(t, reject.Block(), func(t *testing.T, s *userQueueScene) {
		for n := range 5 {
			go s.accept(t, n)
			synctest.Wait()
		}
		assert.Equal(t, 2, s.Stats().QueueLen)
		assert.Equal(t, []int{0, 1, 2, 3, 4}, s.ran())
	})
}

func TestUserQueueDiscardsTheOldest(t *testing.T) {
	withUserQueueScene(t, reject.DiscardOldest(), func(t *testing.T, s *userQueueScene) {
		s.accept(t, 1, 2, 3, 4, 5)
		assert.Equal(t, []int{4, 5}, s.ran())
		assert.EqualValues(t, 3, s.Stats().DroppedTaskCount)
	})
}

func TestUserQueueReusesTheRoomOfACancelledTask(t *testing.T) {
	submit := func(ctx context.Context, t *testing.T, s *userQueueScene) *executor.Future[int] {
		f, err := executor.Submit(ctx, s.Pool, func(context.Context) (int, error) {
			s.add(-1)
			return 0, nil
		})
		require.NoError(t, err)
		return f
	}
	t.Run("for a new submitter", func(t *testing.T) {
		withUserQueueScene(t, reject.Abort(), func(t *testing.T, s *userQueueScene) {
			s.accept(t, 1)
			for range 100 {
				require.True(t, submit(t.Context(), t, s).Cancel())
			}
			s.accept(t, 2)
			require.ErrorIs(t, s.Execute(t.Context(), noop), executor.ErrSaturated)
			assert.Equal(t, []int{1, 2}, s.ran())
		})
	})
	t.Run("for a blocked submitter", func(t *testing.T) {
		withUserQueueScene(t, reject.BlockFor(time.Hour), func(t *testing.T, s *userQueueScene) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			submit(ctx, t, s)
			s.accept(t, 1, 2)
			assert.Equal(t, []int{1, 2}, s.ran())
		})
	})
}

func TestUserQueueKeepsItsCapacity(t *testing.T) {
	p := newUserQueuePool(t, 1, 1, 2)
	require.ErrorContains(t, p.SetQueueCapacity(3), "cannot change")
	assert.Equal(t, 2, p.Stats().QueueCap)
}

func TestUserQueueRunsDryAfterShutdown(t *testing.T) {
	withUserQueueScene(t, reject.Abort(), func(t *testing.T, s *userQueueScene) {
		s.accept(t, 1, 2)
		s.Shutdown()
		require.ErrorIs(t, s.Execute(t.Context(), noop), executor.ErrShutdown)
		assert.Equal(t, []int{1, 2}, s.ran())
		assert.Equal(t, executor.Terminated, s.State())
	})
}

func TestUserQueueIsHandedBackByShutdownNow(t *testing.T) {
	withUserQueueScene(t, reject.Abort(), func(t *testing.T, s *userQueueScene) {
		s.accept(t, 1, 2)
		tasks := s.ShutdownNow()
		assert.Empty(t, s.ran())
		assert.Equal(t, executor.Terminated, s.State())
		for _, task := range tasks {
			task.Run(t.Context())
		}
		assert.Equal(t, []int{1, 2}, s.all())
	})
}

func eachUserQueueCapacity(t *testing.T, test func(t *testing.T, capacity int)) {
	for _, capacity := range []int{0, 1, 8} {
		t.Run(fmt.Sprint(capacity), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, capacity) })
		})
	}
}

func TestUserQueueServesARecursiveGroup(t *testing.T) {
	eachUserQueueCapacity(t, func(t *testing.T, capacity int) {
		g := executor.NewGroup(t.Context(), newUserQueuePool(t, 2, 2, capacity))
		var nodes atomic.Int32
		var walk func(ctx context.Context, depth int)
		walk = func(ctx context.Context, depth int) {
			g.Go(ctx, func(ctx context.Context) error {
				if nodes.Add(1); depth > 1 {
					walk(ctx, depth-1)
					walk(ctx, depth-1)
				}
				return nil
			})
		}
		walk(t.Context(), 10)
		require.NoError(t, g.Wait())
		assert.EqualValues(t, 1<<10-1, nodes.Load())
	})
}

// Each client has one task unfinished at a time, and there is a worker or a slot for each client.
func TestUserQueueNeverRefusesFalsely(t *testing.T) {
	eachUserQueueCapacity(t, func(t *testing.T, capacity int) {
		const maximum = 3
		p := newUserQueuePool(t, 1, maximum, capacity)
		var clients sync.WaitGroup
		for range maximum + capacity {
			clients.Go(func() {
				for n := range 300 {
					f, err := executor.Submit(t.Context(), p, func(context.Context) (int, error) { return n, nil })
					if !assert.NoError(t, err) {
						return
					}
					got, err := f.Get(t.Context())
					assert.NoError(t, err)
					assert.Equal(t, n, got)
				}
			})
		}
		clients.Wait()
	})
}
