package executor_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
)

// forgottenBacklogs each give a pool one task through something that nobody waits for.
var forgottenBacklogs = map[string]func(*testing.T, *executor.Pool){
	"groups": func(_ *testing.T, p *executor.Pool) {
		executor.NewGroup(bg, p).Go(bg, func(context.Context) error { return nil })
	},
	"limited groups": func(_ *testing.T, p *executor.Pool) {
		executor.NewGroup(bg, p, executor.Limit(1)).Go(bg, func(context.Context) error { return nil })
	},
	"Keyeds": func(t *testing.T, p *executor.Pool) {
		k, err := executor.NewKeyed[int](p, 1)
		require.NoError(t, err)
		require.NoError(t, k.Execute(bg, 0, noop))
	},
}

const (
	forgottenCount = 4000
	forgottenBytes = 100 * forgottenCount // a backlog that is kept takes over 700
)

func TestBacklogsThatNobodyWaitsForAreCollected(t *testing.T) {
	bubbleFor(t, forgottenBacklogs, func(t *testing.T, forget func(*testing.T, *executor.Pool)) {
		p := closing(t)(executor.NewFixed(1))
		runtime.GC() // a second collection empties the sync.Pools
		before := liveHeapBytes()
		for range forgottenCount {
			forget(t, p)
			synctest.Wait()
		}
		assert.Less(t, liveHeapBytes()-before, int64(forgottenBytes))
		p.Shutdown()
		assert.EqualValues(t, forgottenCount, atRest(p).CompletedTaskCount)
		assert.Equal(t, executor.Terminated, p.State())
	})
}

func TestBacklogsThatEndAfterShutdownDoNotDelayTermination(t *testing.T) {
	bubbleFor(t, forgottenBacklogs, func(t *testing.T, forget func(*testing.T, *executor.Pool)) {
		p := closing(t)(executor.NewFixed(2))
		busy := occupy(t, p, 2)
		for range forgottenCount {
			forget(t, p)
		}
		p.Shutdown()
		busy.open()
		assert.EqualValues(t, 2+forgottenCount, atRest(p).CompletedTaskCount)
		assert.Equal(t, executor.Terminated, p.State())
	})
}

func TestABurstOfBacklogsThatNobodyWaitsForIsCollected(t *testing.T) {
	bubbleFor(t, forgottenBacklogs, func(t *testing.T, forget func(*testing.T, *executor.Pool)) {
		p := closing(t)(executor.NewFixed(1))
		busy := occupy(t, p, 1)
		runtime.GC() // a second collection empties the sync.Pools
		before := liveHeapBytes()
		for range forgottenCount {
			forget(t, p)
		}
		busy.open()
		synctest.Wait()
		assert.Less(t, liveHeapBytes()-before, int64(forgottenBytes))
	})
}
