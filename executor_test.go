package executor_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

func TestAdmission(t *testing.T) {
	simulate(t, "core, then the queue, then maximum, then the policy", func(t *testing.T) {
		p := newPool(t, 2, 4, 2)
		g := newGate(t)
		var started recorder[int]
		for i, want := range [][2]int{{1, 0}, {2, 0}, {2, 1}, {2, 2}, {3, 2}, {4, 2}} {
			handOff(t, p, func(ctx context.Context) { started.add(i); g.wait(ctx) })
			s := atRest(p)
			assert.Equal(t, want, [2]int{s.PoolSize, s.QueueLen}, "workers and queue after task %d", i)
		}
		assert.Equal(t, []int{0, 1, 4, 5}, started.all(), "a task that starts a worker skips the queue")
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
		g.open()
		require.NoError(t, p.Close())
		assert.ElementsMatch(t, []int{0, 1, 2, 3, 4, 5}, started.all())
	})
	simulate(t, "below core a worker starts though others are idle", func(t *testing.T) {
		p := newPool(t, 3, 5, 5)
		for _, want := range []int{1, 2, 3, 3} {
			handOff(t, p, noop)
			assert.Equal(t, want, atRest(p).PoolSize)
		}
	})
	simulate(t, "an unbounded queue makes maximum moot", func(t *testing.T) {
		p := closing(t)(executor.New(1, 8, queue.NewLinked[executor.Task](queue.Unbounded)))
		occupy(t, p, 1)
		for range 300 {
			handOff(t, p, noop)
		}
		s := atRest(p)
		assert.Equal(t, 1, s.LargestPoolSize)
		assert.Equal(t, 300, s.QueueLen)
	})
	simulate(t, "core 0 starts one worker for the queue", func(t *testing.T) {
		p := newPool(t, 0, 4, 8)
		occupy(t, p, 1)
		handOff(t, p, noop)
		s := atRest(p)
		assert.Equal(t, 1, s.PoolSize)
		assert.Equal(t, 1, s.QueueLen)
	})
	simulate(t, "a burst fills every idle worker and the queue before a refusal", func(t *testing.T) {
		for _, capacity := range []int{0, 1, 3} {
			p := newPool(t, 6, 6, capacity)
			p.PrestartAllCoreWorkers()
			synctest.Wait()
			g := newGate(t)
			for range 6 + capacity {
				handOff(t, p, g.wait)
			}
			assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
			assert.Equal(t, 6, atRest(p).ActiveCount)
		}
	})
	simulate(t, "no task waits while a worker sleeps", func(t *testing.T) {
		p := closing(t)(executor.NewFixed(32))
		p.PrestartAllCoreWorkers()
		for range 5 {
			synctest.Wait()
			g := newGate(t)
			for range 32 {
				handOff(t, p, g.wait)
			}
			assert.Equal(t, 32, atRest(p).ActiveCount)
			g.open()
		}
	})
	simulate(t, "a worker that blocks holds no other task back", func(t *testing.T) {
		p := closing(t)(executor.NewFixed(2))
		busy := occupy(t, p, 2)
		handOff(t, p, newGate(t).wait)
		for range 100 {
			handOff(t, p, noop)
		}
		busy.open()
		assert.EqualValues(t, 102, atRest(p).CompletedTaskCount)
	})
	simulate(t, "a worker in a slow factory still counts towards the room", func(t *testing.T) {
		for _, capacity := range []int{0, 1} {
			slow := newGate(t)
			p := newPool(t, 1, 1, capacity, onPrepare(func(factory.Worker) error { slow.wait(bg); return nil }))
			go p.PrestartCoreWorker()
			synctest.Wait()
			for range 1 + capacity {
				assert.NoError(t, p.Execute(bg, noop))
			}
			assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
			slow.open()
			assert.EqualValues(t, 1+capacity, atRest(p).CompletedTaskCount)
		}
	})
}

func TestPresets(t *testing.T) {
	simulate(t, "NewFixed keeps its workers", func(t *testing.T) {
		p := closing(t)(executor.NewFixed(3))
		assert.Equal(t, executor.Stats{CorePoolSize: 3, MaximumPoolSize: 3, QueueCap: 16_777_216}, p.Stats())
		occupy(t, p, 3).open()
		elapse(24 * time.Hour)
		assert.Equal(t, 3, p.Stats().PoolSize)
	})
	simulate(t, "NewCached grows on demand and shrinks after a minute", func(t *testing.T) {
		p := closing(t)(executor.NewCached())
		assert.Equal(t, executor.Stats{MaximumPoolSize: 1_048_576}, p.Stats())
		for range 2 {
			occupy(t, p, 20).open()
			assert.Equal(t, 20, atRest(p).PoolSize)
		}
		elapse(time.Minute - 1)
		assert.Equal(t, 20, p.Stats().PoolSize)
		elapse(1)
		assert.Zero(t, p.Stats().PoolSize)
	})
	eachAbruptEnd(t, "NewSingle keeps its order", func(t *testing.T, end func(), _ error) {
		_, quiet := recordFailures()
		p := closing(t)(executor.NewSingle(quiet))
		assert.Equal(t, executor.Stats{CorePoolSize: 1, MaximumPoolSize: 1, QueueCap: 16_777_216}, p.Stats())
		var got, want []int // unguarded: one task happens before the next
		for i := range 200 {
			want = append(want, i)
			handOff(t, p, func(context.Context) {
				if got = append(got, i); i%3 == 0 {
					end()
				}
			})
		}
		require.NoError(t, p.Close())
		assert.Equal(t, want, got)
		assert.Equal(t, 1, p.Stats().LargestPoolSize)
	})
	simulate(t, "NewSingle refuses resizing and caller-runs", func(t *testing.T) {
		_, err := executor.NewSingle(executor.WithPolicy(reject.CallerRuns()))
		assert.ErrorContains(t, err, "caller-runs")

		p := closing(t)(executor.NewSingle(executor.WithQueueCapacity(0)))
		assert.ErrorContains(t, p.SetCorePoolSize(0), "NewSingle")
		assert.ErrorContains(t, p.SetMaximumPoolSize(2), "NewSingle")
		assert.ErrorContains(t, p.Resize(2, 2), "NewSingle")
		assert.ErrorContains(t, p.SetPolicy(reject.CallerRuns()), "caller-runs")
		assert.ErrorContains(t, p.Execute(bg, forbidden(t), executor.OnFull(reject.CallerRuns())), "caller-runs")
		occupy(t, p, 1)
		disguised := reject.Func(reject.CallerRuns().Reject)
		assert.ErrorContains(t, p.Execute(bg, forbidden(t), executor.OnFull(disguised)), "caller-runs")
	})
	simulate(t, "WithQueueCapacity bounds each", func(t *testing.T) {
		for _, capacity := range []int{0, 2} {
			bounded := executor.WithQueueCapacity(capacity)
			cached := closing(t)(executor.NewCached(bounded))
			require.NoError(t, cached.SetMaximumPoolSize(1))
			for _, p := range []*executor.Pool{cached, closing(t)(executor.NewFixed(1, bounded)), closing(t)(executor.NewSingle(bounded))} {
				occupy(t, p, 1)
				for range capacity {
					handOff(t, p, noop)
				}
				assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
				assert.Equal(t, capacity, p.Stats().QueueCap)
			}
		}
	})
}
