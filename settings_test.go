package executor_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

func TestSettings(t *testing.T) {
	simulate(t, "a refused change names its cause and changes nothing", func(t *testing.T) {
		p := newPool(t, 2, 4, 1, executor.WithCoreTimeout())
		before := p.Stats()
		assert.ErrorContains(t, p.SetCorePoolSize(-1), "core is -1")
		assert.ErrorContains(t, p.SetCorePoolSize(5), "core is 5")
		assert.ErrorContains(t, p.SetMaximumPoolSize(1), "maximum is 1")
		assert.ErrorContains(t, p.SetMaximumPoolSize(1<<29), "maximum")
		assert.ErrorContains(t, p.Resize(0, 0), "maximum is 0")
		assert.ErrorContains(t, p.Resize(4, 3), "core is 4")
		assert.ErrorContains(t, p.SetQueueCapacity(0), "capacity")
		assert.ErrorContains(t, p.SetKeepAlive(-1), "keep-alive")
		assert.ErrorContains(t, p.SetKeepAlive(0), "core time-out")
		assert.ErrorContains(t, p.SetPolicy(nil), "policy is nil")
		assert.Equal(t, before, p.Stats())
		handOff(t, p, noop)
		elapse(time.Minute - 1)
		assert.Equal(t, 1, p.Stats().PoolSize)

		p = newPool(t, 1, 1, 0, executor.WithKeepAlive(0))
		assert.ErrorContains(t, p.AllowCoreTimeout(true), "keep-alive")
		assert.ErrorContains(t, p.SetQueueCapacity(1), "capacity")
		handOff(t, p, noop)
		assert.Equal(t, 1, atRest(p).PoolSize)
	})
	simulate(t, "Resize moves both bounds past each other", func(t *testing.T) {
		p := newPool(t, 1, 2, 1)
		for _, size := range [][2]int{{5, 8}, {0, 1}} {
			require.NoError(t, p.Resize(size[0], size[1]))
			assert.Equal(t, executor.Stats{CorePoolSize: size[0], MaximumPoolSize: size[1], QueueCap: 1}, p.Stats())
		}
	})
	simulate(t, "raising core starts workers for queued tasks, and raising maximum none", func(t *testing.T) {
		p := newPool(t, 1, 1, 8)
		g := occupy(t, p, 1)
		for range 5 {
			handOff(t, p, g.wait)
		}
		require.NoError(t, p.SetMaximumPoolSize(20))
		assert.Equal(t, 1, atRest(p).PoolSize)
		require.NoError(t, p.SetCorePoolSize(3))
		assert.Equal(t, 3, atRest(p).ActiveCount)
		require.NoError(t, p.SetCorePoolSize(20))
		s := atRest(p)
		assert.Equal(t, 6, s.ActiveCount)
		assert.Equal(t, 6, s.PoolSize)
	})
	simulate(t, "lowering core retires the surplus after a keep-alive", func(t *testing.T) {
		p := newPool(t, 4, 4, 1)
		p.PrestartAllCoreWorkers()
		elapse(time.Hour)
		require.NoError(t, p.SetCorePoolSize(1))
		elapse(time.Minute - 1)
		assert.Equal(t, 4, p.Stats().PoolSize)
		elapse(1)
		assert.Equal(t, 1, p.Stats().PoolSize)
	})
	simulate(t, "lowering maximum retires the idle at once and the busy as they end", func(t *testing.T) {
		p := newPool(t, 5, 5, 4)
		first, second := occupy(t, p, 2), occupy(t, p, 1)
		p.PrestartAllCoreWorkers()
		synctest.Wait()
		require.NoError(t, p.Resize(1, 1))
		var ran recorder[int]
		handOff(t, p, ran.task(1))
		assert.Equal(t, 3, atRest(p).PoolSize)
		first.open()
		assert.Equal(t, 1, atRest(p).PoolSize)
		assert.Empty(t, ran.all(), "no task starts while maximum are running")
		second.open()
		assert.Len(t, ran.settled(), 1)
	})
	simulate(t, "resizing and Shutdown cancel no task, not even their caller", func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		occupy(t, p, 1)
		assert.NoError(t, failureOf(submitted(t, bg, p, func(ctx context.Context) (int, error) {
			assert.NoError(t, p.Resize(0, 1))
			assert.NoError(t, p.SetKeepAlive(1))
			p.Shutdown()
			time.Sleep(time.Hour)
			return 0, ctx.Err()
		})))
	})
	simulate(t, "a shorter keep-alive reaches idle workers", func(t *testing.T) {
		p := newPool(t, 1, 3, 0)
		occupy(t, p, 3).open()
		synctest.Wait()
		require.NoError(t, p.SetKeepAlive(time.Second))
		elapse(time.Second)
		assert.Equal(t, 1, p.Stats().PoolSize)
	})
	simulate(t, "core time-out reaches idle workers, and can be withdrawn", func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		p.PrestartAllCoreWorkers()
		synctest.Wait()
		require.NoError(t, p.AllowCoreTimeout(true))
		elapse(time.Minute)
		assert.Equal(t, 2, p.PrestartAllCoreWorkers())
		synctest.Wait()
		require.NoError(t, p.AllowCoreTimeout(false))
		elapse(time.Hour)
		assert.Equal(t, 2, p.Stats().PoolSize)
	})
	simulate(t, "the queue grows, and shrinks without dropping", func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		g := occupy(t, p, 1)
		require.NoError(t, p.SetQueueCapacity(3))
		var ran recorder[int]
		for i := range 3 {
			handOff(t, p, ran.task(i))
		}
		require.NoError(t, p.SetQueueCapacity(1))
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
		assert.Equal(t, 1, p.Stats().QueueCap)
		g.open()
		assert.Equal(t, []int{0, 1, 2}, ran.settled())
	})
	simulate(t, "SetPolicy applies to later submissions", func(t *testing.T) {
		p := newPool(t, 1, 1, 0)
		occupy(t, p, 1)
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
		require.NoError(t, p.SetPolicy(reject.Discard()))
		assert.NoError(t, p.Execute(bg, forbidden(t)))
	})
}

func TestRaisingCoreStartsNoWorkerForATaskWhoseContextHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 4)
		occupy(t, p, 1)
		ctx, cancel := context.WithCancel(bg)
		submitted(t, ctx, p, thenAnswer(forbidden(t)))
		cancel()
		require.NoError(t, p.Resize(2, 2))
		assert.Equal(t, 1, atRest(p).LargestPoolSize)
	})
}
