package queue_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/queue"
)

// timed is an item that is due at a time since the start of its test.
type timed struct {
	due time.Duration
	id  int
}

// Takers fall behind while items pour in, so the items reach the heap in large batches, which are sorted.
func TestDelayKeepsOrderWhileLate(t *testing.T) {
	for name, delay := range map[string]func(*rand.Rand) time.Duration{
		"even":      func(r *rand.Rand) time.Duration { return time.Duration(r.Int64N(int64(time.Minute))) },
		"many ties": func(r *rand.Rand) time.Duration { return time.Duration(r.IntN(5)) * time.Second },
		"all equal": func(*rand.Rand) time.Duration { return time.Second },
		"skewed":    func(r *rand.Rand) time.Duration { return time.Duration(r.Int64N(1 << r.IntN(63))) },
		"some overdue": func(r *rand.Rand) time.Duration {
			if r.IntN(700) == 0 {
				return -time.Duration(r.Int64N(math.MaxInt64))
			}
			return time.Duration(r.Int64N(int64(time.Minute)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rng, start := rand.New(rand.NewPCG(1, 2)), time.Now()
				q := queue.NewDelay(queue.Unbounded, func(v timed) time.Time { return start.Add(v.due) })
				var want []timed
				for round, id := 0, 0; round < 12; round++ {
					for range rng.IntN(3000) {
						id++
						want = append(want, timed{time.Since(start) + delay(rng), id})
						offerAll(t, q, want[len(want)-1])
					}
					require.Equal(t, len(want), q.Len())
					slices.SortStableFunc(want, func(a, b timed) int { return cmp.Compare(a.due, b.due) })
					time.Sleep(20 * time.Second)

					due := 0
					for due < len(want) && want[due].due <= time.Since(start) {
						due++
					}
					for range max(due-rng.IntN(50), 0) { // leaves it late
						got, _ := q.Poll()
						same(t, round, "Poll", want[0], got)
						want = want[1:]
					}
				}
				assert.True(t, slices.Equal(want, q.RemoveFunc(all)), "RemoveFunc returns the rest in order")
			})
		})
	}
}

func TestDelayBoundsAndSealsItemsThatAreNotFirst(t *testing.T) {
	withDelays(t, func(t *testing.T, q delays) {
		offerAll(t, q, time.Second, time.Hour, time.Hour)
		require.NoError(t, q.SetCap(5))
		offerAll(t, q, time.Hour, time.Hour)
		assert.False(t, q.Offer(time.Hour), "full")

		require.NoError(t, q.SetCap(100))
		offerAll(t, q, time.Hour, time.Hour)
		extras.Of(q).Seal()
		assert.False(t, q.Offer(time.Hour), "sealed")
		assert.True(t, q.OfferOver(time.Hour, 0))
		assert.False(t, q.Offer(time.Hour), "still sealed")
		assert.Equal(t, 8, q.Len())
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
