package clock_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/executor/executor/internal/clock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestStepMovesTheWallClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock.Step(time.Hour)
		assert.Equal(t, time.Now().Add(time.Hour).UnixNano(), clock.Wall())
		clock.Step(-time.Hour)
		assert.Equal(t, time.Now().UnixNano(), clock.Wall())
	})
}

func TestArithmeticSaturates(t *testing.T) {
	now := time.Now()
	assert.Equal(t, now.UnixNano(), clock.Unix(now))
	assert.Equal(t, int64(math.MinInt64), clock.Unix(time.Time{}))
	assert.Equal(t, int64(math.MaxInt64), clock.Unix(now.AddDate(5000, 0, 0)))
	for _, c := range [][3]int64{
		{2, -5, -3}, {math.MaxInt64, math.MinInt64, -1},
		{math.MaxInt64 - 1, 2, math.MaxInt64}, {math.MinInt64 + 1, -2, math.MinInt64},
	} {
		assert.Equal(t, c[2], clock.Add(c[0], c[1]))
		assert.Equal(t, c[2], clock.Add(c[1], c[0]))
	}
}
