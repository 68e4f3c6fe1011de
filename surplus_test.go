package executor_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
)

// lateReturnQueue holds a worker that has drawn a task until its gate opens.
type lateReturnQueue struct {
	queue.BlockingQueue[executor.Task]
	gate *gate
}

func (q *lateReturnQueue) Take(ctx context.Context) (executor.Task, error) {
	task, err := q.BlockingQueue.Take(context.WithoutCancel(ctx))
	q.gate.wait(ctx)
	return task, err
}

func TestASurplusWorkerKeepsTheBoundAfterShutdownNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &lateReturnQueue{BlockingQueue: queue.NewLinked[executor.Task](4)}
		failures, handler := recordFailures()
		p := closing(t)(executor.New(2, 2, q, handler))
		q.gate = newGate(t)
		occupy(t, p, 1)
		require.True(t, p.PrestartCoreWorker())
		synctest.Wait()
		require.NoError(t, p.Resize(1, 1))
		var drops recorder[error]
		handOff(t, p, forbidden(t), executor.OnDrop(drops.add))
		synctest.Wait()
		require.Empty(t, p.ShutdownNow())
		q.gate.open()
		assertRecorded(t, &drops, executor.ErrShutdown)
		assertRecorded(t, failures, executor.ErrShutdown)
	})
}
