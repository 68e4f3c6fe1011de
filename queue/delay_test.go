package queue_test

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/park"
	"github.com/executor/executor/queue"
)

// delays is a Delay whose items say how long after start they are due.
type delays struct {
	*queue.Delay[time.Duration]
	start time.Time
	taken chan taking
}

type taking struct{ item, at time.Duration }

func withDelays(t *testing.T, test func(*testing.T, delays)) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		test(t, delays{queue.NewDelay(queue.Unbounded, start.Add), start, make(chan taking, 1000)})
	})
}

// startTaker starts a goroutine that takes one item, and returns once it has it or waits.
func (q delays) startTaker(ctx context.Context) {
	go func() {
		if v, err := q.Take(ctx); err == nil {
			q.taken <- taking{v, time.Since(q.start)}
		}
	}()
	synctest.Wait()
}

func onTime(item time.Duration) taking { return taking{item, item} }

func TestDelayYieldsOnlyWhatIsDue(t *testing.T) {
	withDelays(t, func(t *testing.T, q delays) {
		offerAll(t, q, time.Hour, time.Second, time.Minute)
		_, err := q.TakeTimeout(t.Context(), time.Second-1)
		require.ErrorIs(t, err, queue.ErrTimeout)
		assert.False(t, sortedExtras(q).Ready())
		assert.Empty(t, pollAll(q))
		assert.Equal(t, 3, q.Len())

		time.Sleep(time.Nanosecond)
		assert.True(t, sortedExtras(q).Ready())
		assert.Equal(t, []time.Duration{time.Second}, pollAll(q))
		assert.Equal(t, []time.Duration{time.Minute, time.Hour}, q.RemoveFunc(all))
	})
}

func TestDelayNewEarliestItemShortensTheWait(t *testing.T) {
	withDelays(t, func(t *testing.T, q delays) {
		offerAll(t, q, time.Hour)
		for _, sooner := range []time.Duration{time.Second, time.Minute} {
			q.startTaker(t.Context())
			offerAll(t, q, sooner)
			assert.Equal(t, onTime(sooner), <-q.taken)
		}
		q.startTaker(t.Context())
		offerAll(t, q, 0)
		assert.Equal(t, taking{0, time.Minute}, <-q.taken, "an overdue item is taken at once")
	})
}

func TestDelayWakesForAnItemThatCameBehindTheFirst(t *testing.T) {
	withDelays(t, func(t *testing.T, q delays) {
		offerAll(t, q, time.Second, time.Hour, time.Minute)
		for range 2 {
			q.startTaker(t.Context())
		}
		assert.Equal(t, onTime(time.Second), <-q.taken)
		assert.Equal(t, onTime(time.Minute), <-q.taken)
	})
}

func TestDelayTakerOutlastsARemovedItem(t *testing.T) {
	withDelays(t, func(t *testing.T, q delays) {
		offerAll(t, q, time.Second, time.Minute)
		q.startTaker(t.Context())
		require.Len(t, q.RemoveFunc(func(d time.Duration) bool { return d == time.Second }), 1)
		assert.Equal(t, onTime(time.Minute), <-q.taken)
	})
}

func TestDelayTakerOutlastsOneThatLeaves(t *testing.T) {
	for leaver := range 2 {
		withDelays(t, func(t *testing.T, q delays) {
			offerAll(t, q, time.Minute)
			brief, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			contexts := []context.Context{t.Context(), brief}
			q.startTaker(contexts[leaver])
			q.startTaker(contexts[1-leaver])
			assert.Equal(t, onTime(time.Minute), <-q.taken)
		})
	}
}

func TestDelayWakesAnotherTakerIfTheFirstDoesNotCome(t *testing.T) {
	withDelays(t, func(t *testing.T, q delays) {
		offerAll(t, q, time.Second)
		q.startTaker(t.Context())
		sorted, stuck := sortedExtras(q), make(chan struct{})
		defer close(stuck)
		go func() { // is woken first, and then gets no processor
			try := func() bool {
				if time.Since(q.start) == 0 {
					return false
				}
				<-stuck
				return true
			}
			assert.NoError(t, queue.TakersOf(q.Delay).Await(context.Background(), park.Forever, try, sorted.Ready))
		}()
		assert.Equal(t, taking{time.Second, time.Second + time.Millisecond}, <-q.taken)
	})
}

func TestDelayServesEveryTakerOnTime(t *testing.T) {
	for seed := range uint64(10) {
		withDelays(t, func(t *testing.T, q delays) {
			rng := rand.New(rand.NewPCG(seed, 0))
			items := make([]time.Duration, 100)
			for i := range items {
				items[i] = time.Duration(1+rng.IntN(30)) * time.Second // with many ties
				q.startTaker(t.Context())
				offerAll(t, q, items[i])
			}
			slices.Sort(items)
			for _, item := range items {
				require.Equal(t, onTime(item), <-q.taken, "seed %d", seed)
			}
		})
	}
}

func TestDelayExtremeTimesDoNotWrapRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.NewDelay(queue.Unbounded, func(due time.Time) time.Time { return due })
		time.Sleep(time.Hour)
		soon := time.Now().Add(time.Second)
		never := []time.Time{time.Now().Add(math.MaxInt64), time.Now().AddDate(5000, 0, 0)}
		offerAll(t, q, never[0], never[1], soon, time.Time{})

		for _, want := range []time.Time{{}, soon} {
			got, err := q.Take(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
		assert.Equal(t, soon, time.Now())
		_, err := q.TakeTimeout(t.Context(), 100*365*24*time.Hour)
		require.ErrorIs(t, err, queue.ErrTimeout)
		assert.Equal(t, never, q.RemoveFunc(all))
	})
}

func TestDelayIsCollectedOnceNobodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.NewDelay(1, time.Now().Add)
		offerAll(t, q, time.Hour)
		_, err := q.TakeTimeout(t.Context(), time.Second)
		require.ErrorIs(t, err, queue.ErrTimeout)
		abandoned := weak.Make(q)

		time.Sleep(time.Minute) // the runtime discards a stopped timer only when it next looks at timers
		runtime.GC()
		assert.True(t, abandoned.Value() == nil, "a running timer holds the queue")
	})
}
