package executor_test

import (
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
)

// slowOfferQueue inherits the seal, but its Offer waits for a gate where no seal could see it.
type slowOfferQueue struct {
	*queue.Linked[executor.Task]
	gate *gate
}

func (q *slowOfferQueue) Offer(task executor.Task) bool {
	q.gate.wait(bg)
	return q.Linked.Offer(task)
}

func TestShutdownWaitsForTheOfferOfAQueueThatEmbedsABuiltInOne(t *testing.T) {
	midOffer := func(t *testing.T) (*executor.Pool, *gate, *recorder[error], *recorder[string]) {
		q := &slowOfferQueue{Linked: queue.NewLinked[executor.Task](4)}
		p := closing(t)(executor.New(1, 1, q))
		q.gate = newGate(t)
		require.True(t, p.PrestartCoreWorker())
		fates := new(recorder[string])
		result := executeAside(bg, p, fates.task("ran"), executor.OnDrop(func(error) { fates.add("dropped") }))
		require.Empty(t, result.all(), "the pool calls the outer Offer")
		return p, q.gate, result, fates
	}
	simulate(t, "Shutdown", func(t *testing.T) {
		p, offer, result, fates := midOffer(t)
		p.Shutdown()
		synctest.Wait()
		assert.Equal(t, executor.ShuttingDown, p.State())
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrShutdown)

		offer.open()
		assertRecorded(t, result, nil)
		assert.Equal(t, []string{"ran"}, fates.all())
		assert.Equal(t, executor.Terminated, p.State())
	})
	simulate(t, "ShutdownNow", func(t *testing.T) {
		p, offer, result, fates := midOffer(t)
		handedBack := make(chan []executor.Task)
		go func() { handedBack <- p.ShutdownNow() }()
		for p.Stats().PoolSize > 0 { // ShutdownNow yields and never blocks, so the bubble does not come to rest
			runtime.Gosched()
		}
		assert.Equal(t, executor.Stopping, p.State())

		offer.open()
		assert.Len(t, <-handedBack, 1)
		assertRecorded(t, result, nil)
		assert.Equal(t, []string{"dropped"}, fates.all())
		assert.Equal(t, executor.Terminated, p.State())
	})
}

func TestTheQueueOfAClosedPoolServesANewOne(t *testing.T) {
	q := queue.NewArray[executor.Task](4)
	for range 2 {
		p := closing(t)(executor.New(1, 1, q))
		require.True(t, p.PrestartCoreWorker())
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
		require.NoError(t, p.Close())
	}
}
