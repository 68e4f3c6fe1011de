package executor_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
)

// yieldingQueue lets every other goroutine of the bubble come to rest before it removes tasks.
type yieldingQueue struct{ queue.Elastic[executor.Task] }

func (q yieldingQueue) RemoveFunc(match func(executor.Task) bool) []executor.Task {
	synctest.Wait()
	return q.Elastic.RemoveFunc(match)
}

func TestSubtasksTiedToARunningTask(t *testing.T) {
	names := []string{"a", "b", "c"}
	withSubtasks := func(t *testing.T, opts ...executor.Option) *executor.Pool {
		p := closing(t)(executor.New(1, 1, yieldingQueue{queue.NewLinked[executor.Task](len(names))}, opts...))
		g := newGate(t)
		handOff(t, p, func(ctx context.Context) {
			for _, name := range names {
				assert.NoError(t, errorOf(executor.Submit(ctx, p, thenAnswer(forbidden(t)), executor.TaskName(name))))
			}
			g.wait(ctx)
		})
		require.Equal(t, len(names), atRest(p).QueueLen)
		return p
	}
	simulate(t, "are handed back by ShutdownNow", func(t *testing.T) {
		var handedBack []string
		for _, task := range withSubtasks(t).ShutdownNow() {
			handedBack = append(handedBack, task.Name())
		}
		assert.Equal(t, names, handedBack)
	})
	simulate(t, "are reported by Drain", func(t *testing.T) {
		failures, handler := recordFailures()
		p := withSubtasks(t, handler)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		assert.ErrorIs(t, p.Drain(ctx), context.DeadlineExceeded)
		assertRecorded(t, failures, executor.ErrShutdown, executor.ErrShutdown, executor.ErrShutdown)
	})
}

func TestRemoveDropsWhatItMatchedBeforePanickingOnATaskBeyondTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		g := newGate(t)
		var matched *executor.Future[int]
		var ran recorder[string]
		handOff(t, p, func(ctx context.Context) {
			matched = submitted(t, bg, p, thenAnswer(forbidden(t)), executor.TaskName("matched"))
			executor.NewGroup(bg, p).Go(ctx, func(context.Context) error { ran.add("beyond"); return nil })
			g.wait(ctx)
		})
		require.Equal(t, 2, atRest(p).QueueLen)

		assert.PanicsWithValue(t, errPlanted, func() {
			p.Remove(func(task executor.Task) bool {
				if task.Name() != "matched" {
					panic(errPlanted)
				}
				return true
			})
		})
		g.open()
		assert.ErrorIs(t, failureOf(matched), executor.ErrDiscarded)
		assert.Equal(t, []string{"beyond"}, ran.settled())
	})
}
