package main

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var timeline = []string{
	" 2 min  wash a bowl",
	"10 min  look through the glass",
	"14 min  wash a bowl",
	"20 min  looking failed: the glass has steamed up",
	"26 min  wash a bowl",
	"30 min  look through the glass",
	"35 min  take out a golden loaf",
}

// bakeWithin bakes in fake time, and returns what was said and how long it took.
func bakeWithin(t *testing.T, limit time.Duration) (lines []string, took time.Duration, err error) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		said, start := make(chan string, 100), time.Now()
		err = bake(ctx, func(line string) { said <- line })
		took = time.Since(start)
		close(said)
		for line := range said {
			lines = append(lines, line)
		}
	})
	return lines, took, err
}

func TestTheLoafIsBakedOnTime(t *testing.T) {
	lines, took, err := bakeWithin(t, time.Hour)
	require.NoError(t, err)
	assert.Equal(t, timeline, lines)
	assert.Equal(t, 35*minute, took, "the cancelled alarm must not delay Close")
}

func TestEverythingEndsWithTheContext(t *testing.T) {
	lines, took, err := bakeWithin(t, 12*minute)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, timeline[:2], lines)
	assert.Equal(t, 12*minute, took)
}
