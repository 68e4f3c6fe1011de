package factory_test

import (
	"context"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
)

func TestOtherGoroutinesNeverRunAtAWorkersPriority(t *testing.T) {
	const workers, others, lowest = 8, 200, 19
	nice := func() int {
		priority, err := syscall.Getpriority(syscall.PRIO_PROCESS, syscall.Gettid())
		assert.NoError(t, err)
		return 20 - priority
	}
	if nice() == lowest {
		t.Skip("the process has the lowest priority already")
	}
	p, err := executor.NewFixed(workers, executor.WithFactory(factory.LockOSThread()))
	require.NoError(t, err)
	for range workers {
		require.NoError(t, p.Execute(t.Context(), func(context.Context) {
			assert.NoError(t, syscall.Setpriority(syscall.PRIO_PROCESS, syscall.Gettid(), lowest))
			assert.Equal(t, lowest, nice())
		}))
	}
	require.NoError(t, p.Close())

	var looked, ended sync.WaitGroup
	looked.Add(others)
	for range others {
		ended.Go(func() { // each keeps its thread until all have one, so every idle thread is looked at
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			assert.NotEqual(t, lowest, nice())
			looked.Done()
			looked.Wait()
		})
	}
	ended.Wait()
}
