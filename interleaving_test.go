package executor_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
)

// stallingQueue holds a submitter up between its look at the pool and its Offer.
type stallingQueue struct {
	queue.BlockingQueue[executor.Task]
	stall func()
}

func (q *stallingQueue) Offer(task executor.Task) bool {
	q.stall()
	return q.BlockingQueue.Offer(task)
}

// poolWithStalledOffers returns a pool with one idle worker, in which stall runs before each Offer.
func poolWithStalledOffers(t *testing.T, stall func(*executor.Pool), opts ...executor.Option) *executor.Pool {
	q := &stallingQueue{BlockingQueue: queue.NewArray[executor.Task](4)}
	p := closing(t)(executor.New(1, 1, q, opts...))
	q.stall = func() { stall(p) }
	require.True(t, p.PrestartCoreWorker())
	synctest.Wait()
	return p
}

func TestASubmitterThatIsAboutToOffer(t *testing.T) {
	simulate(t, "keeps Shutdown from terminating the pool without its task", func(t *testing.T) {
		slow := newGate(t)
		p := poolWithStalledOffers(t, func(*executor.Pool) { slow.wait(bg) })
		var ran recorder[int]
		result := executeAside(bg, p, ran.task(1))
		closed := callAside(p.Close)
		assertRecorded(t, closed)
		slow.open()
		assertRecorded(t, result, nil)
		assertRecorded(t, closed, nil)
		assert.Len(t, ran.all(), 1)
	})
	simulate(t, "has its task handed back by ShutdownNow", func(t *testing.T) {
		handedBack := make(chan []executor.Task, 1)
		p := poolWithStalledOffers(t, func(p *executor.Pool) {
			go func() { handedBack <- p.ShutdownNow() }()
			for p.Stats().PoolSize > 0 {
				runtime.Gosched()
			}
		})
		handOff(t, p, forbidden(t))
		assert.Len(t, <-handedBack, 1)
	})
	simulate(t, "starts a worker if the last one expires meanwhile", func(t *testing.T) {
		p := poolWithStalledOffers(t, func(p *executor.Pool) {
			elapse(time.Minute)
			assert.Zero(t, p.Stats().PoolSize)
		}, executor.WithCoreTimeout())
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
	})
}

func TestAWakeUpIsNotLost(t *testing.T) {
	for name, waste := range map[string]func(*testing.T, *executor.Pool){
		"on a cancelled task":    func(t *testing.T, p *executor.Pool) { submitted(t, bg, p, answer).Cancel() },
		"on a worker that exits": func(t *testing.T, p *executor.Pool) { require.NoError(t, p.Resize(2, 2)) },
	} {
		simulate(t, name, func(t *testing.T) {
			for range 20 {
				p := newPool(t, 4, 4, 4)
				p.PrestartAllCoreWorkers()
				synctest.Wait()
				g := newGate(t)
				handOff(t, p, g.wait)
				waste(t, p)
				handOff(t, p, g.wait)
				require.Equal(t, 2, atRest(p).ActiveCount)
			}
		})
	}
}

// latePoller is a queue in which a worker, once past its look at the settings, lingers for a task.
type latePoller struct {
	queue.BlockingQueue[executor.Task]
	linger func()
}

func (q *latePoller) Poll() (executor.Task, bool) {
	q.linger()
	return q.BlockingQueue.Poll()
}

func TestASurplusWorkerTakesNoTaskSubmittedAfterTheResize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &latePoller{BlockingQueue: queue.NewArray[executor.Task](1)}
		p := closing(t)(executor.New(2, 2, q))
		polling := newGate(t)
		q.linger = sync.OnceFunc(func() {
			polling.open()
			for p.Stats().MaximumPoolSize > 1 {
				runtime.Gosched()
			}
			for i := 0; i < 1000 && q.Len() == 0; i++ {
				runtime.Gosched()
			}
		})
		occupy(t, p, 1)
		require.True(t, p.PrestartCoreWorker())
		polling.wait(bg)
		require.NoError(t, p.Resize(1, 1))
		handOff(t, p, noop)
		assert.Equal(t, 1, atRest(p).QueueLen)
	})
}

func TestNoTaskOvertakesWhileASinglePoolReplacesItsWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tasks, replacements = 30_000, 500
		failures, handler := recordFailures()
		p := closing(t)(executor.NewSingle(handler))
		ran, misplaced := 0, 0
		for i := range tasks {
			if err := p.Execute(bg, func(context.Context) {
				if ran != i {
					misplaced++
				}
				if ran++; ran <= replacements {
					runtime.Goexit()
				}
			}); err != nil {
				t.Fatal(err)
			}
		}
		require.NoError(t, p.Close())
		assert.Zero(t, misplaced)
		assert.Equal(t, tasks, ran)
		assert.Len(t, failures.all(), replacements)
	})
}
