package executor_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

func TestCountersAreExactAtRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, quiet := recordFailures()
		p := newPool(t, 2, 3, 5, quiet, executor.WithKeepAlive(0))
		g := occupy(t, p, 2)
		handOff(t, p, noop)
		handOff(t, p, explode)
		handOff(t, p, func(context.Context) { runtime.Goexit() })
		submitted(t, bg, p, func(context.Context) (int, error) { return 0, errPlanted })
		cancelled := submitted(t, bg, p, answer)
		handOff(t, p, g.wait)
		require.ErrorIs(t, p.Execute(bg, noop), executor.ErrSaturated)
		handOff(t, p, noop, executor.OnFull(reject.Discard()))
		handOff(t, p, explode, executor.OnFull(reject.CallerRuns()))
		cancelled.Cancel()

		want := executor.Stats{
			CorePoolSize: 2, MaximumPoolSize: 3, PoolSize: 3, LargestPoolSize: 3, ActiveCount: 3, QueueLen: 4, QueueCap: 5,
			TaskCount: 7, RejectedTaskCount: 3, DroppedTaskCount: 2,
		}
		assert.Equal(t, want, atRest(p))

		p.Shutdown()
		g.open()
		want.PoolSize, want.ActiveCount, want.QueueLen, want.CompletedTaskCount, want.FailedTaskCount = 0, 0, 0, 7, 3
		assert.Equal(t, want, atRest(p))
	})
}
