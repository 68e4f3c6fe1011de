package executor_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
)

// tenant is a key that floods a Keyed with tasks of a given mean length.
type tenant struct {
	weight int
	run    time.Duration
	from   time.Duration // when it begins
}

// runLengths draw the length of a task from its mean.
var runLengths = map[string]func(*rand.Rand, time.Duration) time.Duration{
	"fixed": func(_ *rand.Rand, mean time.Duration) time.Duration { return mean },
	"exponential": func(r *rand.Rand, mean time.Duration) time.Duration {
		return time.Duration(r.ExpFloat64() * float64(mean))
	},
	"mixed": func(r *rand.Rand, mean time.Duration) time.Duration { // quick tasks take 1 ms or 100 ms
		switch {
		case mean >= 100*time.Millisecond:
			return mean
		case r.IntN(10) == 0:
			return 100 * time.Millisecond
		}
		return time.Millisecond
	},
}

// floodKeys keeps each tenant's key busy until the end, and returns the worker time that each had
// after the last one began.
func floodKeys(t *testing.T, k *executor.Keyed[int], tenants []tenant, length string, end time.Duration) []time.Duration {
	start := time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), end)
	defer cancel()
	since := slices.MaxFunc(tenants, func(a, b tenant) int { return int(a.from/time.Second - b.from/time.Second) }).from
	used := make([]atomic.Int64, len(tenants))
	var wg sync.WaitGroup
	for key, tenant := range tenants {
		require.NoError(t, k.SetWeight(key, tenant.weight))
		wg.Go(func() {
			time.Sleep(tenant.from)
			for r := rand.New(rand.NewPCG(1, uint64(key))); ctx.Err() == nil; {
				d := runLengths[length](r, tenant.run)
				_ = k.Execute(ctx, key, func(context.Context) { // fails only at the end
					began := time.Since(start)
					time.Sleep(d)
					used[key].Add(int64(max(min(began+d, end)-max(began, since), 0)))
				})
			}
		})
	}
	wg.Wait()
	require.NoError(t, k.Wait(t.Context()))
	times := make([]time.Duration, len(used))
	for key := range used {
		times[key] = time.Duration(used[key].Load())
	}
	return times
}

func TestKeysShareWorkerTimeByWeight(t *testing.T) {
	const quick, slow = 10 * time.Millisecond, 500 * time.Millisecond
	for name, c := range map[string]struct {
		workers, perKey int
		tenants         []tenant
		shares          []float64
	}{
		"the heavy key is quick": {8, 8, []tenant{{1, quick, 0}, {1, slow, 0}, {3, quick, 0}}, []float64{.2, .2, .6}},
		"the heavy key is slow":  {8, 8, []tenant{{1, quick, 0}, {1, slow, 0}, {3, slow, 0}}, []float64{.2, .2, .6}},
		"one worker":             {1, 1, []tenant{{1, quick, 0}, {1, slow, 0}, {3, quick, 0}}, []float64{.2, .2, .6}},
		"a key at its limit":     {4, 2, []tenant{{1, quick, 0}, {1, slow, 0}, {9, slow, 0}}, []float64{.25, .25, .5}},
		"a late key":             {2, 2, []tenant{{1, slow, 0}, {1, slow / 5, 5 * time.Minute}}, []float64{.5, .5}},
	} {
		for _, length := range []string{"fixed", "exponential", "mixed"}[:fullSizeOr(3, 1)] {
			simulate(t, name+"/"+length, func(t *testing.T) {
				window := max(4*time.Minute/time.Duration(c.workers), time.Minute)
				p := closing(t)(executor.NewFixed(c.workers))
				k := accepted(executor.NewKeyed[int](p, 100, executor.PerKey(c.perKey)))(t)
				used := floodKeys(t, k, c.tenants, length, c.tenants[len(c.tenants)-1].from+window)
				supply, total := window*time.Duration(c.workers), time.Duration(0)
				for key, share := range c.shares {
					total += used[key]
					assert.InEpsilon(t, share, float64(used[key])/float64(supply), 0.1, "key %d", key)
				}
				assert.Equal(t, supply, total, "no worker idles")
			})
		}
	}
}

func TestKeyWhoseTasksBeginToHangTakesOnlyItsShareOfTheWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := closing(t)(executor.NewFixed(8))
		k := accepted(executor.NewKeyed[int](p, 10_000, executor.PerKey(8)))(t)
		start, hung := time.Now(), newGate(t)
		for i := range 2000 {
			require.NoError(t, k.Execute(bg, i%2, func(ctx context.Context) {
				if time.Sleep(10 * time.Millisecond); i%2 == 0 && time.Since(start) > time.Second/4 {
					hung.wait(ctx)
				}
			}))
		}
		elapse(time.Second)
		assert.Equal(t, 4, k.For(1).Stats().ActiveCount)
		hung.open()
		require.NoError(t, k.Wait(bg))
	})
}

func TestQuietKeyWaitsForOneRunningTaskAtMost(t *testing.T) {
	const run = 500 * time.Millisecond
	for _, workers := range []int{1, 2, 8} {
		for _, floods := range []int{1, 50} {
			simulate(t, fmt.Sprintf("%d workers, %d floods", workers, floods), func(t *testing.T) {
				p := closing(t)(executor.NewFixed(workers))
				k := accepted(executor.NewKeyed[int](p, 10_000, executor.PerKey(workers)))(t)
				for i := range 5000 {
					require.NoError(t, k.Execute(t.Context(), i%floods, func(ctx context.Context) { _, _ = givingAfter(run, 0, nil)(ctx) }))
				}
				time.Sleep(2 * time.Duration(floods) * run) // the floods began as quiet keys
				r := rand.New(rand.NewPCG(2, 2))
				for range 50 {
					time.Sleep(time.Duration(r.ExpFloat64() * float64(time.Second)))
					submitted := time.Now()
					insideTask(t, k.For(-1), func(context.Context) {
						assert.LessOrEqual(t, time.Since(submitted), run)
						time.Sleep(10 * time.Millisecond)
					})
				}
				assert.Positive(t, k.For(0).Stats().QueueLen, "the flood lasted")
			})
		}
	}
}

func TestStreamOfNewKeysStarvesNoOldOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newIntKeyed(t, newPool(t, 1, 1, 2), 100)
		var ran recorder[int]
		for i := range 10 {
			require.NoError(t, k.Execute(t.Context(), 0, func(ctx context.Context) { sleepASecond(ctx); ran.add(i) }))
		}
		for key := 1; key <= 40; key++ {
			require.NoError(t, k.Execute(t.Context(), key, sleepASecond))
		}
		assert.Equal(t, upTo(10), ran.all())
		require.NoError(t, k.Wait(t.Context()))
	})
}

func TestPriorityGoesBeforeAKeysTurn(t *testing.T) {
	for _, after := range []time.Duration{0, 5, 9, 20} {
		simulate(t, fmt.Sprint("after ", int(after)), func(t *testing.T) {
			p := closing(t)(executor.New(1, 1, queue.NewPriority(100, executor.ByPriority)))
			k := newIntKeyed(t, p, 100)
			for i := range 40 {
				require.NoError(t, k.Execute(bg, i%10, sleepASecond))
			}
			elapse(after * time.Second)
			start := time.Now()
			var starts recorder[time.Duration]
			for range 3 {
				require.NoError(t, k.Execute(bg, 10, func(ctx context.Context) {
					starts.add(time.Since(start) / time.Second)
					sleepASecond(ctx)
				}, executor.Priority(1)))
			}
			require.NoError(t, k.Wait(bg))
			assert.Equal(t, []time.Duration{1, 2, 3}, starts.all())
		})
	}
}

func TestKeysUseTheWorkersThatAResizeAdds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := closing(t)(executor.NewFixed(1))
		k := accepted(executor.NewKeyed[int](p, 100, executor.PerKey(3)))(t)
		busy := newGate(t)
		for range 10 {
			require.NoError(t, k.Execute(t.Context(), 0, busy.wait))
		}
		require.NoError(t, p.Resize(4, 4))
		assert.Equal(t, 3, atRest(p).ActiveCount)
	})
}

// startTimes submits n tasks of the given length to a key, and records when they start.
func startTimes(t *testing.T, k *executor.Keyed[int], key, n int, run time.Duration) *recorder[time.Duration] {
	t.Helper()
	start, starts := time.Now(), new(recorder[time.Duration])
	for range n {
		require.NoError(t, k.Execute(t.Context(), key, func(context.Context) {
			starts.add(time.Since(start) / time.Second)
			time.Sleep(run)
		}))
	}
	return starts
}

func TestRatePerKey(t *testing.T) {
	paced := func(t *testing.T, workers, burst int, opts ...executor.KeyedOption) (*executor.Pool, *executor.Keyed[int]) {
		p := closing(t)(executor.NewFixed(workers))
		return p, accepted(executor.NewKeyed[int](p, 100, append(opts, executor.RatePerKey(10*time.Second, burst))...))(t)
	}
	simulate(t, "spaces each key's starts and occupies no worker", func(t *testing.T) {
		p, k := paced(t, 1, 2)
		first, second := startTimes(t, k, 1, 4, 0), startTimes(t, k, 2, 3, 0)
		assert.Zero(t, atRest(p).ActiveCount)
		require.NoError(t, p.Close(), "accepted tasks run after Shutdown")
		assert.Equal(t, []time.Duration{0, 0, 10, 20}, first.all())
		assert.Equal(t, []time.Duration{0, 0, 10}, second.all())
	})
	simulate(t, "remembers an idle key, which saves up one burst at most", func(t *testing.T) {
		_, k := paced(t, 1, 2)
		for _, step := range []struct {
			rest time.Duration
			want []time.Duration
		}{{0, []time.Duration{0, 0}}, {4, []time.Duration{6, 16}}, {1000, []time.Duration{0, 0, 10}}} {
			time.Sleep(step.rest * time.Second)
			starts := startTimes(t, k, 1, len(step.want), 0)
			require.NoError(t, k.Wait(t.Context()))
			assert.Equal(t, step.want, starts.all())
		}
	})
	simulate(t, "holds although the pool was busy", func(t *testing.T) {
		p, k := paced(t, 4, 1, executor.PerKey(4))
		time.AfterFunc(time.Minute, occupy(t, p, 4).open)
		starts := startTimes(t, k, 1, 3, time.Minute)
		require.NoError(t, k.Wait(t.Context()))
		assert.Equal(t, []time.Duration{60, 70, 80}, starts.all())
	})
	simulate(t, "spends nothing on a cancelled task", func(t *testing.T) {
		_, k := paced(t, 1, 1)
		startTimes(t, k, 1, 1, 0)
		f := accepted(executor.Submit(t.Context(), k.For(1), answer))(t)
		starts := startTimes(t, k, 1, 1, 0)
		assert.True(t, f.Cancel())
		require.NoError(t, k.Wait(t.Context()))
		assert.Equal(t, []time.Duration{10}, starts.all())
	})
	simulate(t, "holds for a task that waits for its own key", func(t *testing.T) {
		_, k := paced(t, 1, 1)
		start := time.Now()
		insideTask(t, k.For(1), func(context.Context) { insideTask(t, k.For(1), noop) })
		assert.Equal(t, 10*time.Second, time.Since(start))
	})
	simulate(t, "lets ShutdownNow hand back what it holds", func(t *testing.T) {
		p, k := paced(t, 1, 1)
		startTimes(t, k, 1, 3, 0)
		start := time.Now()
		synctest.Wait()
		assert.Len(t, p.ShutdownNow(), 2)
		require.NoError(t, p.AwaitTermination(t.Context()))
		assert.Zero(t, time.Since(start))
	})
	simulate(t, "takes the largest values", func(t *testing.T) {
		p := closing(t)(executor.NewFixed(1))
		k := accepted(executor.NewKeyed[int](p, math.MaxInt, executor.PerKey(math.MaxInt), executor.RatePerKey(time.Hour, math.MaxInt)))(t)
		assert.Len(t, startTimes(t, k, 1, 5, 0).settled(), 5)
		k = accepted(executor.NewKeyed[int](p, 10, executor.RatePerKey(largestDelay, 3)))(t)
		starts := startTimes(t, k, 1, 5, 0)
		time.Sleep(1000 * time.Hour)
		assert.Len(t, starts.settled(), 3)
	})
	simulate(t, "forgets keys that have rested", func(t *testing.T) {
		_, k := paced(t, 2, 1)
		before := reachableBytes()
		for key := range 10_000 {
			require.NoError(t, k.Execute(bg, key, noop))
		}
		elapse(11 * time.Second)
		assert.Less(t, reachableBytes()-before, int64(heapSlack))
		runtime.KeepAlive(k)
	})
}
