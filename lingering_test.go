package executor_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
)

func TestSubmissionRefusedAfterShutdownStartsNoWorkerForDelayedTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 2)
		delayed := scheduleClock(t, s, time.Hour)
		s.Shutdown()
		assert.ErrorIs(t, s.Execute(bg, forbidden(t)), executor.ErrShutdown)
		assert.Equal(t, 1, s.Stats().LargestPoolSize)
		assertStartsAfter(t, time.Hour, delayed)
	})
}

func TestWorkerThatStayedForADelayedTaskExpiresOnceThereIsAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow *gate
		var exits recorder[struct{}]
		s := newScheduledPool(t, 2, executor.WithKeepAlive(time.Second), executor.WithCoreTimeout(),
			onCleanup(func() { exits.add(struct{}{}) }),
			onPrepare(func(w factory.Worker) error {
				if w.ID == 2 { // so that only the first can expire
					slow.wait(bg)
				}
				return nil
			}))
		slow = newGate(t)
		delayed := scheduleClock(t, s, time.Hour)
		elapse(time.Minute)
		require.Empty(t, exits.all())

		go s.PrestartCoreWorker()
		elapse(time.Second)
		assert.Len(t, exits.all(), 1)
		slow.open()
		assertStartsAfter(t, time.Hour, delayed)
	})
}
