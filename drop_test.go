package executor_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

func TestEveryDropIsToldOnceAndBeforeTermination(t *testing.T) {
	type victim struct {
		pool    *executor.Pool
		future  *executor.Future[int]
		abandon context.CancelCauseFunc
	}
	for name, c := range map[string]struct {
		drop func(victim)
		want error
	}{
		"Cancel":      {func(v victim) { v.future.Cancel() }, context.Canceled},
		"context":     {func(v victim) { v.abandon(errPlanted) }, errPlanted},
		"Remove":      {func(v victim) { v.pool.Remove(everyTask) }, executor.ErrDiscarded},
		"ShutdownNow": {func(v victim) { v.pool.ShutdownNow() }, executor.ErrShutdown},
		"eviction":    {func(v victim) { _ = v.pool.Execute(bg, noop) }, executor.ErrDiscarded},
	} {
		simulate(t, name, func(t *testing.T) {
			failures, handler := recordFailures()
			p := newPool(t, 1, 1, 1, handler, executor.WithPolicy(reject.DiscardOldest()))
			busy, slow := occupy(t, p, 1), newGate(t)
			ctx, abandon := context.WithCancelCause(bg)
			defer abandon(nil)
			var drops recorder[error]
			f := submitted(t, ctx, p, thenAnswer(forbidden(t)), executor.OnDrop(func(err error) {
				drops.add(err)
				slow.wait(bg)
			}))
			go c.drop(victim{p, f, abandon})
			assertRecorded(t, &drops, c.want)
			assert.ErrorIs(t, failureOf(f), c.want, "the future settles before OnDrop returns")

			busy.open()
			closed := callAside(p.Close)
			assertRecorded(t, closed)
			slow.open()
			assertRecorded(t, closed, nil)
			assertRecorded(t, &drops, c.want)
			assertRecorded(t, failures)
			assert.EqualValues(t, 1, p.Stats().DroppedTaskCount)
		})
	}
}

func TestRemove(t *testing.T) {
	simulate(t, "returns the matches in order and leaves the rest", func(t *testing.T) {
		p := newPool(t, 1, 1, 8)
		g := occupy(t, p, 1)
		var ran recorder[string]
		for i, name := range []string{"a", "b", "c", "d"} {
			handOff(t, p, ran.task(name), executor.TaskName(name), executor.Priority(i%2))
		}
		submitted(t, bg, p, answer, executor.Priority(1)).Cancel()
		assert.Empty(t, p.Remove(nil))
		assert.Equal(t, []string{"b", "d"}, namesOfTasks(p.Remove(func(task executor.Task) bool { return task.Priority() == 1 })))
		assert.Equal(t, 2, p.Stats().QueueLen)
		g.open()
		assert.Equal(t, []string{"a", "c"}, ran.settled())
	})
	simulate(t, "loses nothing if match panics", func(t *testing.T) {
		p := newPool(t, 1, 1, 8)
		g := occupy(t, p, 1)
		f := submitted(t, bg, p, answer)
		assert.Panics(t, func() { p.Remove(func(executor.Task) bool { panic(errPlanted) }) })
		g.open()
		assert.Equal(t, 42, resultOf(t, f))
	})
}

// scanCounter counts the items that RemoveFunc looks at.
type scanCounter struct {
	queue.Elastic[executor.Task]
	scanned atomic.Int64
}

func (q *scanCounter) RemoveFunc(match func(executor.Task) bool) []executor.Task {
	q.scanned.Add(int64(q.Len()))
	return q.Elastic.RemoveFunc(match)
}

func TestCancelledTasks(t *testing.T) {
	const n = 1000
	fill := func(t *testing.T) (*executor.Pool, *scanCounter, []*executor.Future[int]) {
		q := &scanCounter{Elastic: queue.NewLinked[executor.Task](n)}
		p := closing(t)(executor.New(1, 1, q))
		occupy(t, p, 1)
		futures := make([]*executor.Future[int], n)
		for i := range futures {
			futures[i] = submitted(t, bg, p, answer)
		}
		return p, q, futures
	}
	simulate(t, "cost a bounded amount each, and leave the queue", func(t *testing.T) {
		p, q, futures := fill(t)
		for _, f := range futures {
			require.True(t, f.Cancel())
		}
		assert.Less(t, q.scanned.Load(), int64(10*n))
		assert.Less(t, q.Len(), n/10)
		assert.Zero(t, p.Stats().QueueLen)
	})
	simulate(t, "give their room to a full queue without a sweep each", func(t *testing.T) {
		p, q, futures := fill(t)
		for i := range 2 * n {
			require.True(t, futures[i%n].Cancel())
			futures[i%n] = submitted(t, bg, p, answer)
		}
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
		assert.Less(t, q.scanned.Load(), int64(20*n))
		assert.LessOrEqual(t, q.Len(), 3*n)
	})
	simulate(t, "take no room when it is their context that ended", func(t *testing.T) {
		p := newPool(t, 1, 1, 2)
		occupy(t, p, 1)
		for range 3 {
			ctx, cancel := context.WithCancel(bg)
			submitted(t, ctx, p, thenAnswer(forbidden(t)))
			submitted(t, ctx, p, thenAnswer(forbidden(t)))
			cancel()
			synctest.Wait()
		}
		s := p.Stats()
		assert.Zero(t, s.QueueLen)
		assert.EqualValues(t, 6, s.DroppedTaskCount)
	})
	simulate(t, "are passed over by workers, hooks and eviction", func(t *testing.T) {
		var seen recorder[string]
		p := newPool(t, 1, 1, 2, executor.WithPolicy(reject.DiscardOldest()), executor.WithHooks(executor.Hooks{
			BeforeExecute: func(_ context.Context, task executor.Task) { seen.add(task.Name()) },
		}))
		g := occupy(t, p, 1)
		submitted(t, bg, p, answer).Cancel()
		handOff(t, p, forbidden(t), executor.TaskName("evicted"))
		handOff(t, p, noop, executor.TaskName("a"))
		submitted(t, bg, p, answer).Cancel()
		handOff(t, p, noop, executor.TaskName("b"))
		g.open()
		require.NoError(t, p.Close())
		assert.Equal(t, []string{"", "a", "b"}, seen.all())
		assert.EqualValues(t, 3, p.Stats().DroppedTaskCount)
	})
}
