package executor_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
)

// meeting returns a task that ends only when n have started, and a function that waits for that.
func meeting(n int32) (task func(context.Context), wait func()) {
	var arrived atomic.Int32
	met := make(chan struct{})
	return func(context.Context) {
		if arrived.Add(1) == n {
			close(met)
		}
		<-met
	}, func() { <-met }
}

func TestGrowFirstLetsAHundredTasksMeetAtABarrier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 100, 1000, executor.WithGrowFirst())
		task, wait := meeting(100)
		for range 100 {
			require.NoError(t, p.Execute(context.Background(), task))
		}
		wait()
		assert.Equal(t, 100, p.Stats().LargestPoolSize)
	})
}

func TestGrowFirstTriesAnIdleWorkerANewWorkerTheQueueAndThePolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 3, 1, executor.WithGrowFirst())
		p.PrestartCoreWorker()
		busy := newGate(t)
		for _, want := range [][2]int{{1, 0}, {2, 0}, {3, 0}, {3, 1}} {
			require.NoError(t, p.Execute(context.Background(), busy.wait))
			synctest.Wait()
			assert.Equal(t, want, [2]int{p.Stats().PoolSize, p.Stats().QueueLen})
		}
		assert.ErrorIs(t, p.Execute(context.Background(), noop), executor.ErrSaturated)

		busy.open()
		time.Sleep(2 * time.Minute)
		assert.Equal(t, 1, p.Stats().PoolSize)
	})
}

func TestGrowFirstNeverGrowsForASerialCaller(t *testing.T) {
	p := newPool(t, 1, 100, 1000, executor.WithGrowFirst())
	for i := range 1000 {
		accepted(accepted(executor.Submit(context.Background(), p, giving(i, nil)))(t).Get(t.Context()))(t)
	}
	assert.Equal(t, 1, p.Stats().LargestPoolSize)
}

func TestGrowFirstStartsWorkersWhenMaximumIsRaised(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 8, executor.WithGrowFirst())
		busy := occupy(t, p, 1)
		for range 4 {
			require.NoError(t, p.Execute(context.Background(), busy.wait))
		}
		for _, c := range []struct{ maximum, workers int }{{3, 3}, {100, 5}} {
			require.NoError(t, p.SetMaximumPoolSize(c.maximum))
			synctest.Wait()
			assert.Equal(t, c.workers, p.Stats().PoolSize)
			assert.Equal(t, c.workers, p.Stats().ActiveCount)
		}
	})
}

func TestGrowFirstQueuesWhenTheFactoryFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 4, 4, executor.WithGrowFirst(), handler, executor.WithFactory(onlyFirstWorker))
		busy := occupy(t, p, 1)
		f := accepted(executor.Submit(t.Context(), p, giving(7, nil)))(t)
		synctest.Wait()
		busy.open()
		assert.Equal(t, 7, accepted(f.Get(t.Context()))(t))
		require.NotEmpty(t, failures.all())
		assert.ErrorIs(t, failures.all()[0], errFirst)
	})
}

// onlyFirstWorker is a factory that fails with errFirst for every worker but a pool's first.
var onlyFirstWorker = factory.Func(func(ctx context.Context, w factory.Worker) (context.Context, func(), error) {
	if w.ID > 1 {
		return nil, nil, errFirst
	}
	return ctx, nil, nil
})

func TestGrowFirstStrandsNoTaskThatArrivesAsWorkersExpire(t *testing.T) {
	const workers = 4
	for name, keepAlive := range map[string]time.Duration{"at once": 0, "on a timer": time.Second} {
		t.Run(name, func(t *testing.T) {
			bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
				p := makePool(t, workers, executor.WithGrowFirst(), executor.WithKeepAlive(keepAlive))
				for round := range 40 {
					require.NoError(t, p.SetCorePoolSize(round%2))
					task, _ := meeting(workers)
					var wg sync.WaitGroup
					for range workers {
						wg.Go(func() {
							time.Sleep(keepAlive)
							f, err := executor.Submit(context.Background(), p, func(ctx context.Context) (int, error) {
								task(ctx)
								return 0, nil
							})
							if assert.NoError(t, err) {
								assert.NoError(t, errorOf(f.Get(t.Context())))
							}
						})
					}
					wg.Wait()
				}
				assert.EqualValues(t, 40*workers, p.Stats().CompletedTaskCount)
			})
		})
	}
}
