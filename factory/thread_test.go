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

func TestLockOSThreadHoldsUntilCleanup(t *testing.T) {
	if runtime.GOARCH == "wasm" {
		t.Skip("wasm has no threads")
	}
	require.False(t, lockedToThread())
	ctx, cleanup, err := factory.LockOSThread().Prepare(t.Context(), factory.Worker{})
	require.NoError(t, err)
	assert.Same(t, t.Context(), ctx)
	assert.True(t, lockedToThread())
	cleanup()
	assert.False(t, lockedToThread())
}
