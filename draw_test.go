package executor_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
)

// tardyQueue keeps a worker in Take, deaf to interrupts, until its gate opens.
type tardyQueue struct {
	queue.BlockingQueue[executor.Task]
	gate *gate
}

func (q *tardyQueue) Take(ctx context.Context) (executor.Task, error) {
	q.gate.wait(ctx)
	return q.BlockingQueue.Take(ctx)
}

// withSurplusTaker returns a pool whose maximum has just fallen to one. One worker runs a task until
// busy opens. The other has not heard of the change, and draws a task when draw is called.
func withSurplusTaker(t *testing.T, opts ...executor.Option) (p *executor.Pool, busy *gate, draw func()) {
	q := &tardyQueue{BlockingQueue: queue.NewLinked[executor.Task](4)}
	p = closing(t)(executor.New(2, 2, q, opts...))
	q.gate = newGate(t)
	busy = occupy(t, p, 1)
	require.True(t, p.PrestartCoreWorker())
	synctest.Wait()
	require.NoError(t, p.Resize(1, 1))
	return p, busy, func() {
		q.gate.open()
		require.Equal(t, 1, atRest(p).PoolSize)
		require.Zero(t, q.Len(), "the surplus worker drew the task")
	}
}

func TestASurplusWorkerPutsBack(t *testing.T) {
	simulate(t, "a plain task", func(t *testing.T) {
		p, busy, draw := withSurplusTaker(t)
		var ran recorder[string]
		handOff(t, p, ran.task("late"))
		draw()
		assert.Empty(t, ran.settled())
		assert.Equal(t, 1, p.Stats().QueueLen)

		p.Shutdown()
		busy.open()
		require.NoError(t, p.Close())
		assert.Equal(t, []string{"late"}, ran.all())
		assert.EqualValues(t, 2, p.Stats().CompletedTaskCount)
	})
	simulate(t, "a future", func(t *testing.T) {
		p, busy, draw := withSurplusTaker(t)
		var ran recorder[string]
		f := submitted(t, bg, p, thenAnswer(ran.task("late")))
		draw()
		assert.Empty(t, ran.settled())

		busy.open()
		assert.Equal(t, 42, resultOf(t, f))
		assert.Equal(t, []string{"late"}, ran.settled())
	})
	simulate(t, "a task that ShutdownNow then hands back", func(t *testing.T) {
		p, _, draw := withSurplusTaker(t)
		f := submitted(t, bg, p, thenAnswer(forbidden(t)))
		draw()
		assert.Len(t, p.ShutdownNow(), 1)
		assert.ErrorIs(t, failureOf(f), executor.ErrShutdown)
	})
	for name, cancelFirst := range map[string]bool{"a cancelled future": true, "a future that is then cancelled": false} {
		simulate(t, name, func(t *testing.T) {
			p, busy, draw := withSurplusTaker(t)
			var drops recorder[error]
			f := submitted(t, bg, p, thenAnswer(forbidden(t)), executor.OnDrop(drops.add))
			if cancelFirst {
				require.True(t, f.Cancel())
				draw()
			} else {
				draw()
				require.True(t, f.Cancel())
			}
			busy.open()
			assertRecorded(t, &drops, context.Canceled)

			// A tombstone that was miscounted would change the queue's room.
			occupy(t, p, 1)
			for range 4 {
				handOff(t, p, noop)
			}
			assert.ErrorIs(t, p.Execute(bg, noop), executor.ErrSaturated)
			assert.Equal(t, 4, p.Stats().QueueLen)
		})
	}
}

func TestACancelledFutureThatWasPutBackIsNotCountedAsQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _, draw := withSurplusTaker(t)
		f := submitted(t, bg, p, thenAnswer(forbidden(t)))
		draw()
		require.True(t, f.Cancel())
		assert.Zero(t, atRest(p).QueueLen)
	})
}
