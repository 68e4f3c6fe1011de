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
	"github.com/executor/executor/reject"
)

func TestTaskAdmittedFromTheLineGivesUpItsRoomWhenItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1, executor.WithPolicy(reject.Block()))
		running := occupy(t, p, 1)
		handOff(t, p, newGate(t).wait)
		ctx, abandon := context.WithCancel(bg)
		defer abandon()
		first := callAside(func() error { return errorOf(executor.Submit(ctx, p, thenAnswer(forbidden(t)))) })
		second := executeAside(bg, p, noop)
		running.open()
		assertRecorded(t, first, nil)
		assertRecorded(t, second)

		abandon()
		assertRecorded(t, second, nil)
	})
}

// polledQueue records its length at each Poll.
type polledQueue struct {
	queue.Elastic[executor.Task]
	lengths recorder[int]
}

func (q *polledQueue) Poll() (executor.Task, bool) {
	q.lengths.add(q.Len())
	return q.Elastic.Poll()
}

func TestPassingOverACancelledTaskMakesNoMoreRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &polledQueue{Elastic: queue.NewLinked[executor.Task](1)}
		p := closing(t)(executor.New(1, 1, q, executor.WithPolicy(reject.Block())))
		running := occupy(t, p, 1)
		require.True(t, submitted(t, bg, p, answer).Cancel())
		handOff(t, p, newGate(t).wait)
		first, second := executeAside(bg, p, noop), executeAside(bg, p, noop)

		running.open()
		assertRecorded(t, first, nil)
		assertRecorded(t, second)
		assert.Equal(t, []int{2, 1}, q.lengths.all(), "the cancelled task and the live one, then the live one alone")
	})
}

func TestFullDelayQueueGrowsThePoolAndThenSaturatesDespiteIdleWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		due := time.Now().Add(time.Hour)
		p := closing(t)(executor.New(1, 2, queue.NewDelay(1, func(executor.Task) time.Time { return due })))
		require.True(t, p.PrestartCoreWorker())
		handOff(t, p, noop)

		handOff(t, p, noop)
		assert.Equal(t, 2, atRest(p).PoolSize)
		assert.ErrorIs(t, p.Execute(bg, noop), executor.ErrSaturated)
		assert.Equal(t, 1, atRest(p).QueueLen)
	})
}

func TestBlockedScheduledTaskStartsWhenDueAheadOfALaterOneThatFillsTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.Block()))
		later := scheduleClock(t, s, time.Hour)
		assertStartsAfter(t, time.Second, scheduleClock(t, s, time.Second))
		assertStartsAfter(t, time.Hour, later)
	})
}

func TestQueueOverfilledByASeriesRefusesNoDueTaskWhileAWorkerIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1))
		firstRun := newGate(t)
		accepted(s.ScheduleAtFixedRate(bg, 0, time.Hour, func(ctx context.Context) error {
			firstRun.wait(ctx)
			return nil
		}))(t)
		synctest.Wait()
		scheduleClock(t, s, time.Hour)
		firstRun.open()
		synctest.Wait()
		require.Equal(t, 2, s.Stats().QueueLen)

		assertStartsAfter(t, 0, scheduleClock(t, s, 0))
	})
}
