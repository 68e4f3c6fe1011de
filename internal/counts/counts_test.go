package counts_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/counts"
)

func newCounts() *counts.Counts {
	c := new(counts.Counts)
	c.Init()
	return c
}

func TestATicketComesBackByARunOnAnyShardOrByARelease(t *testing.T) {
	c := newCounts()
	giveBack := []func(){c.Release, c.Shard(0).Complete, c.Shard(1).Complete, c.Shard(1 << 30).Complete}
	for _, give := range giveBack {
		require.True(t, c.Idle())
		require.True(t, c.Take(1))
		assert.False(t, c.Take(1))
		assert.False(t, c.TryTake(1))
		assert.False(t, c.Idle())
		assert.True(t, c.Exceeds(0))
		assert.False(t, c.Exceeds(1))
		give()
		assert.False(t, c.Exceeds(0))
		assert.Zero(t, c.Unfinished())
	}
	assert.EqualValues(t, len(giveBack), c.Returned())
}

func TestAnInlineRunCountsButGivesNoTicketBack(t *testing.T) {
	c := newCounts()
	require.True(t, c.Take(2))
	require.True(t, c.Take(2))
	c.Shard(1).CompleteInline()
	c.Shard(1).Fail()
	c.Shard(2).Complete()

	completed, failed := c.Runs()
	assert.EqualValues(t, 2, completed)
	assert.EqualValues(t, 1, failed)
	assert.EqualValues(t, 1, c.Unfinished())
}

func TestCloseWaitsForTheLastTicketAndThenStopsEvenForce(t *testing.T) {
	c := newCounts()
	require.True(t, c.Take(1))
	require.True(t, c.Force(), "beyond the limit")
	for range 2 {
		assert.False(t, c.Close() || c.Closed())
		c.Release()
	}
	assert.True(t, c.Close())
	assert.True(t, c.Close() && c.Closed() && c.Idle())
	assert.False(t, c.Force() || c.Take(1<<50) || c.TryTake(1<<50))
	assert.Zero(t, c.Unfinished())
}

func TestRacingTakersNeverPassTheLimit(t *testing.T) {
	const takers, limit = 8, 3
	c := newCounts()
	var out atomic.Int64
	var wg sync.WaitGroup
	for id := range takers {
		wg.Go(func() {
			for range 5000 {
				if c.TryTake(limit) || c.Take(limit) {
					if n := out.Add(1); n > limit {
						t.Errorf("%d tickets are out", n)
					}
					out.Add(-1)
					c.Shard(id).Complete()
				}
			}
		})
	}
	wg.Wait()
	assert.True(t, c.Idle())
}

func TestRacingTakersAreNeverRefusedBelowTheLimit(t *testing.T) {
	const takers, each = 8, 5000
	c := newCounts()
	var wg sync.WaitGroup
	for id := range takers {
		wg.Go(func() {
			for i := 0; i < each && c.Take(takers); i++ {
				c.Shard(id).Complete()
			}
		})
	}
	wg.Wait()
	completed, _ := c.Runs()
	assert.EqualValues(t, takers*each, completed)
}

func TestEitherTakeOrCloseWins(t *testing.T) {
	for range 2000 {
		c, taken := newCounts(), make(chan bool)
		go func() { taken <- c.Force() }()
		require.NotEqual(t, c.Close(), <-taken)
	}
}
