package main

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSoak(t *testing.T) {
	sum, err := soak(t.Output(), 300_000, 1)
	require.NoError(t, err)
	for what, n := range sum {
		assert.Positive(t, n, "no %s", totalNames[what])
	}
}

func TestAuditFindsEachBrokenFate(t *testing.T) {
	for _, c := range []struct {
		entry entry
		drops uint64
		want  string
	}{
		{isAccepted | 2*oneRun, 0, "ran more than once"},
		{isAccepted | 2*oneNotice, 1, "dropped more than once"},
		{isRefused | oneRun, 0, "was refused"},
		{isAccepted | oneRun | oneHandBack, 1, "both ran and was dropped"},
		{isGrouped | missedWait | oneRun, 0, "after its group's Wait"},
		{isAccepted | gaveResult, 1, "never ran"},
		{isAccepted | wantsNotice, 1, "was lost"},
		{isAccepted, 0, "the pool counts 0 drops"},
		{isAccepted | oneRun, 1, "the pool counts 1 drops"},
	} {
		l := ledger{entries: make([]atomic.Uint32, 1)}
		l.note(0, c.entry)
		assert.ErrorContains(t, l.audit(new(totals), c.drops), c.want)
	}
}

func TestCeilingIsTheHighestSinceSubmission(t *testing.T) {
	first, second := &ceiling{maximum: 4}, &ceiling{maximum: 2}
	first.next.Store(second)
	assert.True(t, first.allows(4))
	assert.False(t, first.allows(5))
	assert.False(t, second.allows(3))
}

func TestWatchdogDumpsStacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		stuck := make(chan error)
		defer close(stuck)
		assert.ErrorContains(t, watch(&out, time.Minute, func() error { return <-stuck }), "hung")
		assert.Contains(t, out.String(), "TestWatchdogDumpsStacks")
	})
}
