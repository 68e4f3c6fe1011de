package executor_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/queue"
)

// pollCounter counts the looks that workers take at a queue.
type pollCounter struct {
	queue.BlockingQueue[executor.Task]
	polls atomic.Int64
}

func (q *pollCounter) Poll() (executor.Task, bool) {
	q.polls.Add(1)
	return q.BlockingQueue.Poll()
}

func TestWorkers(t *testing.T) {
	simulate(t, "start lazily, are the only goroutines, and end with the pool", func(t *testing.T) {
		before := bubbleGoroutines()
		p := newPool(t, 3, 3, 8)
		assert.Equal(t, before, bubbleGoroutines())
		g := occupy(t, p, 3)
		submitted(t, t.Context(), p, answer, executor.Timeout(time.Hour)).Done()
		assert.Equal(t, before+3, bubbleGoroutines())
		g.open()
		require.NoError(t, p.Close())
		assert.Equal(t, before, bubbleGoroutines())
	})
	simulate(t, "do not poll while idle", func(t *testing.T) {
		q := &pollCounter{BlockingQueue: queue.NewArray[executor.Task](1)}
		p := closing(t)(executor.New(2, 2, q, executor.WithKeepAlive(time.Second)))
		occupy(t, p, 2).open()
		synctest.Wait()
		polls := q.polls.Load()
		require.Positive(t, polls)
		elapse(time.Hour)
		assert.Equal(t, polls, q.polls.Load())
	})
	simulate(t, "prestart never passes core", func(t *testing.T) {
		p := newPool(t, 3, 8, 1)
		assert.True(t, p.PrestartCoreWorker())
		assert.Equal(t, 2, p.PrestartAllCoreWorkers())
		assert.False(t, p.PrestartCoreWorker())
		assert.Zero(t, p.PrestartAllCoreWorkers())
		assert.Equal(t, 3, atRest(p).PoolSize)
		assert.False(t, newPool(t, 0, 1, 1).PrestartCoreWorker())
	})
	simulate(t, "prestart does nothing after Shutdown", func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		occupy(t, p, 1)
		p.Shutdown()
		assert.False(t, p.PrestartCoreWorker())
	})
	simulate(t, "expire together down to core, and no further", func(t *testing.T) {
		var exits atomic.Int32
		p := newPool(t, 3, 24, 0, executor.WithKeepAlive(time.Second), onCleanup(func() { exits.Add(1) }))
		occupy(t, p, 24).open()
		elapse(time.Second - 1)
		assert.Equal(t, 24, p.Stats().PoolSize)
		elapse(1)
		assert.Equal(t, 3, p.Stats().PoolSize)
		elapse(time.Hour)
		assert.EqualValues(t, 21, exits.Load())
	})
	simulate(t, "the first may expire like any other", func(t *testing.T) {
		p := newPool(t, 1, 2, 0)
		first := occupy(t, p, 1)
		occupy(t, p, 1)
		first.open()
		elapse(time.Minute)
		s := p.Stats()
		assert.Equal(t, 1, s.PoolSize)
		assert.Equal(t, 1, s.ActiveCount)
	})
	simulate(t, "keep-alive 0 retires the surplus once the queue is empty", func(t *testing.T) {
		p := newPool(t, 1, 2, 1, executor.WithKeepAlive(0))
		occupy(t, p, 1)
		handOff(t, p, noop)
		handOff(t, p, noop)
		s := atRest(p)
		assert.EqualValues(t, 2, s.CompletedTaskCount)
		assert.Equal(t, 1, s.PoolSize)
	})
	simulate(t, "core time-out empties the pool, which then starts again", func(t *testing.T) {
		p := newPool(t, 2, 2, 1, executor.WithCoreTimeout())
		p.PrestartAllCoreWorkers()
		elapse(time.Minute)
		assert.Zero(t, p.Stats().PoolSize)
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
	})
	simulate(t, "a task that arrives as the last worker expires is run", func(t *testing.T) {
		p := newPool(t, 0, 1, 4, executor.WithKeepAlive(time.Second))
		for range 100 {
			assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
			time.Sleep(time.Second)
		}
	})
	simulate(t, "a trickle of work lets the rest expire", func(t *testing.T) {
		for _, q := range []queue.BlockingQueue[executor.Task]{
			queue.NewSynchronous[executor.Task](), queue.NewArray[executor.Task](8), queue.NewLinked[executor.Task](8),
		} {
			p := closing(t)(executor.New(8, 8, q))
			p.PrestartAllCoreWorkers()
			require.NoError(t, p.SetCorePoolSize(0))
			for range 70 {
				elapse(time.Second)
				handOff(t, p, noop)
			}
			assert.Equal(t, 1, atRest(p).PoolSize, "%T", q)
		}
	})
	eachAbruptEnd(t, "survive a panic and are replaced after Goexit", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		var ids recorder[int]
		p := newPool(t, 1, 1, 1, handler, onPrepare(func(w factory.Worker) error { ids.add(w.ID); return nil }))
		handOff(t, p, func(context.Context) { end() })
		assertRecorded(t, failures, want)
		assert.Equal(t, 1, p.Stats().PoolSize)
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
		assert.Equal(t, map[error][]int{errPlanted: {1}, executor.ErrGoexit: {1, 2}}[want], ids.all())
	})
	eachAbruptEnd(t, "finish the queue after Shutdown", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 3, handler)
		g := occupy(t, p, 1)
		for range 3 {
			handOff(t, p, func(context.Context) { end() })
		}
		p.Shutdown()
		g.open()
		require.NoError(t, p.AwaitTermination(bg))
		assertRecorded(t, failures, want, want, want)
	})
}
