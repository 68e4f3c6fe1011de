package queue_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/clock"
	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/queue"
)

// stepWall moves the wall clock until the end of the test.
func stepWall(t *testing.T, d time.Duration) {
	clock.Step(d)
	t.Cleanup(func() { clock.Step(-d) })
}

// newDelayOf returns a Delay that is told which items go by the wall clock. In a bubble no time has a
// monotonic reading, so NewDelay could not tell.
func newDelayOf[T any](capacity int, due func(T) time.Time, byWall func(T) bool) *queue.Delay[T] {
	origin := time.Now()
	return extras.NewDelay(queue.NewDelay[T], capacity, origin, func(v T) extras.Due {
		if byWall(v) {
			return extras.Due{At: clock.Unix(due(v)), Wall: true}
		}
		return extras.Due{At: int64(due(v).Sub(origin))}
	})
}

// withWallHours is withDelays for a queue in which whole hours go by the wall clock.
func withWallHours(t *testing.T, test func(*testing.T, delays)) {
	withDelays(t, func(t *testing.T, q delays) {
		q.Delay = newDelayOf(queue.Unbounded, q.start.Add, func(d time.Duration) bool { return d%time.Hour == 0 })
		test(t, q)
	})
}

func TestDelayGoesByTheClockThatATimeHas(t *testing.T) {
	now := time.Now()
	parsed, err := time.Parse(time.RFC3339Nano, now.Add(2*time.Hour).Format(time.RFC3339Nano))
	require.NoError(t, err)
	times := map[string]time.Time{
		"past": now.Add(-time.Minute), "future": now.Add(time.Hour), "zero": {},
		"wall past": now.Add(-2 * time.Minute).UTC(), "parsed": parsed, "never": now.AddDate(5000, 0, 0),
	}
	for step, want := range map[time.Duration]struct{ due, rest []string }{
		0:              {[]string{"zero", "wall past", "past"}, []string{"future", "parsed", "never"}},
		3 * time.Hour:  {[]string{"zero", "wall past", "parsed", "past"}, []string{"future", "never"}},
		-3 * time.Hour: {[]string{"zero", "past"}, []string{"future", "wall past", "parsed", "never"}},
	} {
		t.Run(step.String(), func(t *testing.T) {
			q := queue.NewDelay(len(times), func(name string) time.Time { return times[name] })
			for name := range times {
				offerAll(t, q, name)
			}
			require.True(t, sortedExtras(q).Ready(), "and the queue has seen the clocks before the step")
			stepWall(t, step)
			assert.Equal(t, want.due, pollAll(q))
			assert.Equal(t, want.rest, q.RemoveFunc(all))
		})
	}
}

func TestDelayIsNotEarlyAfterTheWallClockStepsBack(t *testing.T) {
	withWallHours(t, func(t *testing.T, q delays) {
		offerAll(t, q, time.Hour, 61*time.Minute)
		q.startTaker(t.Context())
		q.startTaker(t.Context())
		time.Sleep(time.Hour - time.Second)
		stepWall(t, -10*time.Minute)
		assert.Equal(t, onTime(61*time.Minute), <-q.taken)
		assert.Equal(t, taking{time.Hour, 70 * time.Minute}, <-q.taken)
	})
}

// To a process, a suspend is a step forward.
func TestDelayNoticesThatTheWallClockStepsForward(t *testing.T) {
	for before := range 40 {
		withWallHours(t, func(t *testing.T, q delays) {
			offerAll(t, q, 30*time.Minute, 2*time.Hour)
			q.startTaker(t.Context())
			q.startTaker(t.Context())
			time.Sleep(time.Duration(before) * time.Second)
			synctest.Wait()
			stepped := time.Since(q.start)
			stepWall(t, 5*time.Hour)
			first := <-q.taken
			assert.Equal(t, 2*time.Hour, first.item)
			assert.Less(t, first.at-stepped, 30*time.Second)
			assert.Equal(t, onTime(30*time.Minute), <-q.taken)
		})
	}
}

func TestDelayEvictsByTheWallClockAsItIsNow(t *testing.T) {
	withWallHours(t, func(t *testing.T, q delays) {
		offerAll(t, q, 90*time.Minute, 2*time.Hour)
		stepWall(t, time.Hour)
		_, ok := q.Evict(3*time.Hour, all)
		assert.False(t, ok)
		victim, _ := q.Evict(time.Minute, all)
		assert.Equal(t, 90*time.Minute, victim)
	})
}

func TestDelayPollsOnlyWhileAnItemGoesByTheWallClock(t *testing.T) {
	withWallHours(t, func(t *testing.T, q delays) {
		var rings atomic.Int32
		queue.OnAlarm(q.Delay, func() { rings.Add(1) })
		offerAll(t, q, time.Hour, 100*time.Hour+time.Second)
		q.startTaker(t.Context())
		q.startTaker(t.Context())
		assert.Equal(t, onTime(time.Hour), <-q.taken)
		assert.Greater(t, rings.Swap(0), int32(100))
		assert.Equal(t, onTime(100*time.Hour+time.Second), <-q.taken)
		assert.EqualValues(t, 1, rings.Load())
	})
}
