package park_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/park"
)

func TestLineKeepsOrder(t *testing.T) {
	var l park.Line[int]
	a, b, c := l.New(), l.New(), l.New()
	l.Push(b, false)
	l.Push(a, true)
	l.Push(c, false)
	for _, s := range []*park.Sleeper[int]{a, b, c} {
		require.Same(t, s, l.Front())
		assert.True(t, l.Remove(s))
		assert.False(t, l.Remove(s))
	}
	assert.Nil(t, l.Front())
}

func TestSleeperHoldsOneWakeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(park.Line[int]).New()
		s.Wake()
		s.Wake()
		assert.True(t, s.Woken())
		require.NoError(t, s.Sleep(context.Background(), park.Forever))
		assert.False(t, s.Woken())
		assert.ErrorIs(t, s.Sleep(context.Background(), time.Second), park.ErrTimeout)
	})
}

func TestSleepEndsWithItsContext(t *testing.T) {
	for _, timeout := range []time.Duration{park.Forever, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			assert.ErrorIs(t, new(park.Line[int]).New().Sleep(ctx, timeout), context.DeadlineExceeded)
		})
	}
}

func TestTimeoutCountsFromTheFirstSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l park.Line[int]
		for range 2 { // the second time with a used timer
			s, start := l.New(), time.Now()
			time.AfterFunc(time.Second, s.Wake)
			require.NoError(t, s.Sleep(t.Context(), time.Minute))
			require.ErrorIs(t, s.Sleep(t.Context(), time.Minute), park.ErrTimeout)
			assert.Equal(t, time.Minute, time.Since(start))
			l.Release(s)
		}
	})
}

func TestReleasedSleeperComesBackClean(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l park.Line[int]
		s := l.New()
		s.Value = 7
		s.Wake()
		require.NoError(t, s.Sleep(t.Context(), time.Second))
		time.Sleep(time.Minute) // its timer expires unheard
		s.Wake()
		l.Release(s)

		require.Same(t, s, l.New())
		assert.Zero(t, s.Value)
		start := time.Now()
		require.ErrorIs(t, s.Sleep(t.Context(), time.Hour), park.ErrTimeout)
		assert.Equal(t, time.Hour, time.Since(start))
	})
}

func TestSleepWhoseTimeRanOutWhileAwake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := new(park.Line[int]).New()
		time.AfterFunc(time.Second, s.Wake)
		require.NoError(t, s.Sleep(t.Context(), time.Minute))
		time.Sleep(time.Hour)
		start := time.Now()
		require.ErrorIs(t, s.Sleep(t.Context(), time.Minute), park.ErrTimeout)
		assert.Zero(t, time.Since(start))
	})
}

func TestLineKeepsFewSleepersAfterACrowd(t *testing.T) {
	const crowd = 10_000
	var l park.Line[int]
	used := map[*park.Sleeper[int]]bool{}
	for range crowd {
		used[l.New()] = true
	}
	for s := range used {
		l.Release(s)
	}
	kept := 0
	for used[l.New()] {
		kept++
	}
	assert.Positive(t, kept)
	assert.Less(t, kept, crowd/10)
}

// Under the race detector, Go 1.26 crashes when two goroutines of a bubble each run a timer that was
// due before they waited for it: the bubble's timers share one race context.
func TestExpiredSleepsInOneBubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() {
				var l park.Line[int]
				for range 50_000 {
					s := l.New()
					assert.ErrorIs(t, s.Sleep(t.Context(), 0), park.ErrTimeout)
					l.Release(s)
				}
			})
		}
		all.Wait()
	})
}
