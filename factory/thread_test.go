package factory_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/factory"
)

// lockedToThread reads the answer from the first line of the goroutine's stack trace.
func lockedToThread() bool {
	buf := make([]byte, 1024)
	header, _, _ := strings.Cut(string(buf[:runtime.Stack(buf, false)]), "\n")
	return strings.Contains(header, "locked to thread")
}

func TestLockOSThreadNeverHandsTheThreadBack(t *testing.T) {
	if runtime.GOARCH == "wasm" {
		t.Skip("wasm has no threads")
	}
	require.False(t, lockedToThread())
	ctx, cleanup, err := factory.LockOSThread().Prepare(t.Context(), factory.Worker{})
	require.NoError(t, err)
	assert.Same(t, t.Context(), ctx)
	assert.True(t, lockedToThread())
	cleanup()
	assert.True(t, lockedToThread())
}

func TestLockOSThreadRefusesPastItsLimit(t *testing.T) {
	prepare := func() (func(), error) { // all on this goroutine, so that it costs one thread
		_, cleanup, err := factory.LockOSThread().Prepare(t.Context(), factory.Worker{})
		return cleanup, err
	}
	for range 4999 {
		cleanup, err := prepare()
		require.NoError(t, err)
		t.Cleanup(cleanup)
	}
	for range 2 { // a worker that exits makes room
		cleanup, err := prepare()
		require.NoError(t, err)
		_, err = prepare()
		require.ErrorContains(t, err, "limit of 5000 threads")
		cleanup()
	}
}
