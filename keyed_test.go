package executor_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

func sleepASecond(context.Context) { time.Sleep(time.Second) }

func TestKeysKeepTheirOrderThroughSaturationAPanicAndShutdown(t *testing.T) {
	bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
		failures, handler := recordFailures()
		p := makePool(t, 3, handler)
		k := newIntKeyed(t, p, 16)
		var seen [8][]int // unguarded: a key's tasks happen one before another
		for i := range 30 {
			for key := range seen {
				require.NoError(t, k.Execute(t.Context(), key, func(ctx context.Context) {
					sleepASecond(ctx)
					seen[key] = append(seen[key], i)
					switch i {
					case 10:
						panic(errFirst)
					case 29 - key:
						runtime.Goexit()
					}
				}))
			}
		}
		p.Shutdown()
		assert.Less(t, p.Stats().CompletedTaskCount, uint64(30*len(seen)))
		assert.ErrorIs(t, k.Execute(t.Context(), 0, noop), executor.ErrShutdown)
		require.NoError(t, p.AwaitTermination(t.Context()))
		for key := range seen {
			assert.Equal(t, upTo(30), seen[key], "key %d", key)
		}
		assert.Len(t, failures.all(), 2*len(seen))
	})
}

func TestKeyWithWaitingTasksOccupiesOneWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, 4, 4)
		k := newIntKeyed(t, p, 100)
		start := time.Now()
		for i := range 20 {
			require.NoError(t, k.Execute(t.Context(), i%2, sleepASecond))
		}
		synctest.Wait()
		assert.Equal(t, 2, p.Stats().ActiveCount)
		occupy(t, p, 2)
		require.NoError(t, k.Wait(t.Context()))
		assert.Equal(t, 10*time.Second, time.Since(start))
	})
}

func TestKeysTakeTurns(t *testing.T) { synctest.Test(t, keysTakeTurns) }

func keysTakeTurns(t *testing.T) {
	p := newPool(t, 1, 1, 8)
	busy := occupy(t, p, 1)
	k := newIntKeyed(t, p, 100)
	var order recorder[int]
	for _, key := range []int{1, 1, 1, 1, 2, 2, 3, 3, 3} {
		require.NoError(t, k.Execute(t.Context(), key, func(ctx context.Context) { order.add(key); sleepASecond(ctx) }))
	}
	busy.open()
	require.NoError(t, k.Wait(t.Context()))
	assert.Equal(t, []int{1, 2, 3, 1, 2, 3, 1, 3, 1}, order.all())
}

func TestBusyKeyStarvesNoOther(t *testing.T) {
	check := func(t *testing.T, p *executor.Pool) {
		k := newIntKeyed(t, p, 1000)
		for range 100 {
			require.NoError(t, k.Execute(t.Context(), 0, sleepASecond))
		}
		start := time.Now()
		for key := 1; key <= 5; key++ {
			require.NoError(t, k.Execute(t.Context(), key, func(context.Context) {
				assert.LessOrEqual(t, time.Since(start), 10*time.Second, "key %d", key)
			}))
		}
		require.NoError(t, k.Wait(t.Context()))
	}
	bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) { check(t, makePool(t, 1)) })
	bubbleFor(t, map[string]int{"single": 1, "single with hand-off": 0}, func(t *testing.T, capacity int) {
		check(t, closing(t)(executor.NewSingle(executor.WithQueueCapacity(capacity))))
	})
}

func TestKeysUsedOnceLeaveTheHeapWhereItBegan(t *testing.T) {
	p := closing(t)(executor.NewFixed(2))
	busy := occupy(t, p, 2) // so that every key is live at once
	k := newIntKeyed(t, p, 1)
	keys := fullSizeOr(1_000_000, 10_000)
	before := reachableBytes()
	for key := range keys {
		if err := k.Execute(context.Background(), key, noop); err != nil {
			t.Fatal(err)
		}
	}
	busy.open()
	require.NoError(t, k.Wait(t.Context()))
	assert.Less(t, reachableBytes()-before, int64(heapSlack))
	assert.GreaterOrEqual(t, p.Stats().CompletedTaskCount, uint64(keys))
	runtime.KeepAlive(k)
}

func TestKeyThatHasItsShareWaitsWhileTheBacklogIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newIntKeyed(t, newPool(t, 4, 4, 4), 2)
		start := time.Now()
		for _, key := range []int{1, 2, 1, 2} {
			require.NoError(t, k.Execute(t.Context(), key, sleepASecond))
		}
		assert.Zero(t, time.Since(start))
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, k.Execute(ctx, 1, func(context.Context) { t.Error("a refused task ran") }), context.DeadlineExceeded)
		assert.ErrorIs(t, k.Wait(ctx), context.DeadlineExceeded)
		require.NoError(t, k.Execute(t.Context(), 1, noop))
		assert.Equal(t, time.Second, time.Since(start))
		require.NoError(t, k.Wait(t.Context()))
		assert.NoError(t, k.Wait(ctx), "nothing is unfinished")
	})
}

func TestKeyedExecuteWaitsForAFullPoolWhateverThePoolsPolicy(t *testing.T) {
	bubbleFor(t, builtInPolicies, func(t *testing.T, policy reject.Policy) {
		p := newPool(t, 1, 1, 0, executor.WithPolicy(policy))
		busy := occupy(t, p, 1)
		k := newIntKeyed(t, p, 8)
		var ran recorder[string]
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		first := inBackground(func() error { return k.Execute(ctx, 1, ran.task("gave up")) })
		synctest.Wait()
		require.NoError(t, k.Execute(t.Context(), 1, ran.task("behind it")))
		assert.ErrorIs(t, <-first, context.DeadlineExceeded)

		time.AfterFunc(time.Second, busy.open)
		require.NoError(t, k.Execute(t.Context(), 2, ran.task("patient")))
		require.NoError(t, k.Wait(t.Context()))
		assert.ElementsMatch(t, []string{"behind it", "patient"}, ran.all())
	})
}

func TestKeyedWaitWakesEveryWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newIntKeyed(t, newPool(t, 1, 1, 1), 1)
		start := time.Now()
		require.NoError(t, k.Execute(t.Context(), 0, sleepASecond))
		var wg sync.WaitGroup
		for range 5 {
			wg.Go(func() {
				assert.NoError(t, k.Wait(t.Context()))
				assert.Equal(t, time.Second, time.Since(start))
			})
		}
		wg.Wait()
	})
}

func TestKeyedTaskThatResubmitsItselfGrowsNoMemory(t *testing.T) {
	k := newIntKeyed(t, newPool(t, 1, 1, 1), 1)
	left, before := 5000, reachableBytes()
	var again func(context.Context)
	again = func(ctx context.Context) {
		if left--; left > 0 {
			assert.NoError(t, k.Execute(ctx, 0, again))
			return
		}
		assert.Less(t, reachableBytes()-before, int64(heapSlack))
		assert.Equal(t, "lent", ctx.Value(lentKey{}))
	}
	require.NoError(t, k.Execute(lendingValue(t.Context(), "lent"), 0, again))
	require.NoError(t, k.Wait(t.Context()))
	assert.Zero(t, left)
}

func TestKeyedSubmittersWakeAtShutdown(t *testing.T) {
	bubbleFor(t, bothShutdowns, func(t *testing.T, shutdown shutdownKind) {
		p := newPool(t, 1, 1, 0)
		busy := newGate(t)
		full, roomy := newIntKeyed(t, p, 1), newIntKeyed(t, p, 8)
		require.NoError(t, full.Execute(t.Context(), 0, busy.wait))
		require.NoError(t, full.Execute(t.Context(), 0, noop))
		var results []<-chan error
		for key, k := range []*executor.Keyed[int]{full, full, full, roomy, roomy} {
			results = append(results, inBackground(func() error { return k.Execute(t.Context(), key, noop) }))
		}
		synctest.Wait()
		shutdown.apply(p)
		for _, result := range results {
			assert.ErrorIs(t, <-result, executor.ErrShutdown)
		}
	})
}

func TestKeyGoesOnAfterADrop(t *testing.T) {
	_, handler := recordFailures()
	p := newPool(t, 1, 1, 1, handler, executor.WithHooks(executor.Hooks{
		BeforeExecute: func(_ context.Context, task executor.Task) {
			if task.Name() == "2" {
				panic(errFirst)
			}
		},
	}))
	busy := occupy(t, p, 1)
	k := newIntKeyed(t, p, 8)
	var ran recorder[int]
	var drops recorder[error]
	for i := range 4 {
		require.NoError(t, k.Execute(t.Context(), 0, ran.task(i), executor.TaskName(strconv.Itoa(i)), executor.OnDrop(drops.add)))
	}
	assert.Len(t, p.Remove(func(task executor.Task) bool { return task.Name() == "0" }), 1)
	busy.open()
	require.NoError(t, p.Close())
	assert.Equal(t, []int{1, 3}, ran.all())
	require.Len(t, drops.all(), 2)
	assert.ErrorIs(t, drops.all()[0], executor.ErrDiscarded)
	assert.ErrorIs(t, drops.all()[1], errFirst)
}

func TestKeyIsDroppedAndNotStrandedWhenNoWorkerCanStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, handler := recordFailures()
		p := newPool(t, 1, 1, 1, handler, executor.WithFactory(onlyFirstWorker))
		k := newIntKeyed(t, p, 8)
		require.NoError(t, k.Execute(t.Context(), 0, func(ctx context.Context) { sleepASecond(ctx); runtime.Goexit() }))
		var drops recorder[error]
		for range 5 {
			require.NoError(t, k.Execute(t.Context(), 0, noop, executor.OnDrop(drops.add)))
		}
		require.NoError(t, k.Wait(t.Context()))
		synctest.Wait()
		assert.ErrorIs(t, k.Execute(t.Context(), 0, noop), errFirst)
		require.NoError(t, p.Close())
		require.Len(t, drops.all(), 5)
		assert.ErrorIs(t, drops.all()[4], errFirst)
	})
}

func TestKeyedTaskIsHandedOffWithItsOptionsAndHooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hooked recorder[string]
		p := newPool(t, 1, 1, 1, executor.WithHooks(executor.Hooks{
			AfterExecute: func(_ context.Context, task executor.Task, _ error) { hooked.add(task.Name()) },
		}))
		k := newIntKeyed(t, p, 8)
		start := time.Now()
		for _, name := range []string{"a", "b"} {
			ended, cancel := context.WithCancel(lendingValue(t.Context(), name))
			cancel()
			require.NoError(t, k.Execute(ended, 0, func(ctx context.Context) {
				assert.Equal(t, name, ctx.Value(lentKey{}))
				assert.ErrorIs(t, errorOf(untilDone(ctx)), context.DeadlineExceeded)
			}, executor.TaskName(name), executor.Timeout(time.Second)))
		}
		require.NoError(t, k.Wait(t.Context()))
		assert.Equal(t, 2*time.Second, time.Since(start))
		assert.Equal(t, []string{"a", "b"}, hooked.all())
		assert.EqualValues(t, 2, p.Stats().CompletedTaskCount)
	})
}

func TestKeyedShutdownNowHandsBackEachKeyInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		k := newIntKeyed(t, p, 8)
		require.NoError(t, k.Execute(t.Context(), 0, func(ctx context.Context) {
			assert.ErrorIs(t, errorOf(untilDone(ctx)), executor.ErrShutdown)
			assert.ErrorIs(t, ctx.Err(), context.Canceled)
		}))
		var ran [2]recorder[int]
		var drops recorder[error]
		for i := range 6 {
			require.NoError(t, k.Execute(t.Context(), i%2, ran[i%2].task(i/2), executor.OnDrop(drops.add)))
		}
		synctest.Wait()
		tasks := p.ShutdownNow()
		require.NoError(t, k.Wait(t.Context()))
		assert.Equal(t, slices.Repeat([]error{executor.ErrShutdown}, 6), drops.all())
		assert.Empty(t, append(ran[0].all(), ran[1].all()...))
		for _, task := range tasks {
			task.Run(t.Context())
		}
		assert.Equal(t, upTo(3), ran[0].all())
		assert.Equal(t, upTo(3), ran[1].all())
	})
}

func TestKeyedNamesABadArgument(t *testing.T) {
	p, ctx := newPool(t, 1, 1, 1), t.Context()
	var noContext context.Context
	k := accepted(executor.NewKeyed[float64](p, 1))(t)
	assert.ErrorContains(t, errorOf(executor.NewKeyed[int](nil, 1)), "executor is nil")
	assert.ErrorContains(t, errorOf(executor.NewKeyed[int](p, 0)), "backlog is 0")
	assert.ErrorContains(t, k.Execute(noContext, 0, noop), "context is nil")
	assert.ErrorContains(t, k.Execute(ctx, 0, nil), "function is nil")
	assert.ErrorContains(t, k.Execute(ctx, math.NaN(), noop), "key is NaN")
	assert.ErrorContains(t, k.Execute(ctx, 0, noop, executor.Timeout(0)), "timeout")
	for want, opt := range map[string]executor.KeyedOption{
		"keyed option is nil": nil, "tasks per key is 0": executor.PerKey(0),
		"interval is 0s": executor.RatePerKey(0, 1), "burst is 0": executor.RatePerKey(1, 0),
	} {
		assert.ErrorContains(t, errorOf(executor.NewKeyed[int](p, 1, opt)), want)
	}
	assert.ErrorContains(t, k.SetWeight(0, 0), "weight is 0")
	assert.ErrorContains(t, k.SetWeight(math.NaN(), 1), "key is NaN")
	for want, bad := range map[string]executor.Executor{"key is NaN": k.For(math.NaN()), "NewKeyed": new(executor.Keyed[int]).For(0)} {
		assert.ErrorContains(t, bad.Execute(ctx, noop), want)
		assert.ErrorContains(t, errorOf(executor.Submit(ctx, bad, answer)), want)
		assert.ErrorContains(t, errorOf(executor.NewSubpool(bad, 1)), want)
		assert.ErrorContains(t, errorOf(bad.Observe(func(executor.Timing) {})), want)
		assert.Zero(t, bad.Stats())
		assert.Empty(t, bad.Name())
	}
	assert.ErrorContains(t, k.Wait(noContext), "context is nil")
	assert.NoError(t, k.Wait(ctx))
	assert.Zero(t, p.Stats().LargestPoolSize)
}

func TestKeySuccessorsRacingShutdownEachHaveOneFate(t *testing.T) {
	for name, now := range bothShutdowns {
		t.Run(name, func(t *testing.T) {
			bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
				_, handler := recordFailures()
				for round := range 10 {
					raceKeysWithShutdown(t, makePool(t, 2, handler), now, int32(1+4*round))
				}
			})
		})
	}
}

// raceKeysWithShutdown feeds four keys until the pool refuses, and shuts it down after so many runs.
func raceKeysWithShutdown(t *testing.T, p *executor.Pool, now shutdownKind, after int32) {
	k := newIntKeyed(t, p, 8)
	var keys [4]struct {
		accepted     int
		ran, dropped recorder[int]
	}
	var runs atomic.Int32
	reached := make(chan struct{})
	var wg sync.WaitGroup
	for id := range keys {
		key := &keys[id]
		wg.Go(func() {
			for ; ; key.accepted++ {
				i := key.accepted
				err := k.Execute(t.Context(), id, func(context.Context) {
					if key.ran.add(i); runs.Add(1) == after {
						close(reached)
					}
					runtime.Gosched()
				}, executor.OnDrop(func(error) { key.dropped.add(i) }))
				if err != nil {
					assert.ErrorIs(t, err, executor.ErrShutdown)
					return
				}
			}
		})
	}
	<-reached
	handedBack := now.apply(p)
	require.NoError(t, p.AwaitTermination(t.Context()))
	wg.Wait()
	require.Len(t, handedBack, int(p.Stats().DroppedTaskCount), "whoever runs them elsewhere must find no gap in a key")
	for id := range keys {
		key := &keys[id]
		dropped := slices.Sorted(slices.Values(key.dropped.all()))
		require.Equal(t, upTo(key.accepted), append([]int{}, slices.Concat(key.ran.all(), dropped)...), "key %d", id)
		if !now {
			require.Empty(t, dropped)
		}
	}
}

func TestKeyThatCannotBeComparedIsRefused(t *testing.T) {
	p, err := executor.NewFixed(1)
	require.NoError(t, err)
	defer p.Close()
	k, err := executor.NewKeyed[any](p, 1)
	require.NoError(t, err)
	assert.ErrorContains(t, k.Execute(context.Background(), []int{1}, noop), "key is [1]")
}

// withStuckKey returns a Keyed whose key 0 holds a worker until the gate opens, and fills the backlog.
func withStuckKey(t *testing.T, p *executor.Pool, backlog int) (*executor.Keyed[int], *gate) {
	t.Helper()
	k, stuck := newIntKeyed(t, p, backlog), newGate(t)
	for range 1 + backlog {
		require.NoError(t, k.Execute(bg, 0, stuck.wait))
	}
	synctest.Wait()
	return k, stuck
}

func TestStuckKeyWithAFullBacklogStopsNoOther(t *testing.T) {
	atEachSize(t, func(t *testing.T, size int) {
		k, stuck := withStuckKey(t, closing(t)(executor.NewFixed(size)), 32)
		var ran [4]recorder[int]
		blocked := callAside(func() error { return k.Execute(bg, 0, ran[0].task(0)) })
		start, ctx := time.Now(), expiring(t, bg, time.Minute)
		for key := 1; key < len(ran); key++ {
			for i := range 3 { // well within a share
				require.NoError(t, k.Execute(ctx, key, func(ctx context.Context) { sleepASecond(ctx); ran[key].add(i) }))
			}
		}
		assert.Zero(t, time.Since(start))
		elapse(time.Minute)
		assert.Empty(t, blocked.all(), "the key that holds more than its share waits")
		if size == 1 { // the stuck key has the only worker
			stuck.open()
			elapse(time.Minute)
		}
		for key := 1; key < len(ran); key++ {
			assert.Equal(t, upTo(3), ran[key].all(), "key %d", key)
		}
		stuck.open()
		require.NoError(t, k.Wait(bg))
		assertRecorded(t, blocked, nil)
		assert.Len(t, ran[0].all(), 1)
	})
}

func TestKeyedHoldsABoundedNumberOfTasksHoweverManyKeysAreStuck(t *testing.T) {
	const backlog, capacity = 64, 100
	atEachSize(t, func(t *testing.T, size int) {
		k, stuck := withStuckKey(t, newPool(t, size, size, capacity), backlog)
		held := 1 + backlog
		for key := 1; key <= 2*capacity; key++ {
			for range 2 * backlog {
				if k.Execute(expiring(t, bg, time.Second), key, stuck.wait) != nil {
					break
				}
				held++
			}
		}
		assert.GreaterOrEqual(t, held, size+capacity+backlog, "every key may use the pool's room")
		assert.LessOrEqual(t, held, size+capacity+8*backlog)
	})
}

func TestKeyedHonoursOnFull(t *testing.T) {
	type fate struct {
		policy       reject.Policy
		err, dropped error
		after        time.Duration
	}
	for name, fill := range map[string]func(*testing.T, int) (*executor.Keyed[int], *gate){
		"backlog full": func(t *testing.T, size int) (*executor.Keyed[int], *gate) {
			return withStuckKey(t, closing(t)(executor.NewFixed(size)), 4)
		},
		"pool full": func(t *testing.T, size int) (*executor.Keyed[int], *gate) {
			p := newPool(t, size, size, 0)
			return newIntKeyed(t, p, 4), occupy(t, p, size)
		},
	} {
		t.Run(name, func(t *testing.T) {
			atEachSizeFor(t, map[string]fate{
				"Abort":         {reject.Abort(), executor.ErrSaturated, nil, 0},
				"BlockFor":      {reject.BlockFor(time.Second), executor.ErrSaturated, nil, time.Second},
				"Block":         {reject.Block(), context.DeadlineExceeded, nil, time.Minute},
				"Discard":       {reject.Discard(), nil, executor.ErrDiscarded, 0},
				"DiscardOldest": {reject.DiscardOldest(), nil, executor.ErrDiscarded, 0}, // it evicts no task of a key
				"the user's":    {reject.Func(func(context.Context, reject.Submission) error { return errPlanted }), errPlanted, nil, 0},
			}, func(t *testing.T, size int, c fate) {
				k, stuck := fill(t, size)
				var drops recorder[error]
				start := time.Now()
				assert.ErrorIs(t, k.Execute(expiring(t, bg, time.Minute), 0, forbidden(t), executor.OnFull(c.policy), executor.OnDrop(drops.add)), c.err)
				assert.Equal(t, c.after, time.Since(start))
				assert.ErrorIs(t, errors.Join(drops.settled()...), c.dropped)

				time.AfterFunc(time.Second, stuck.open)
				var ran recorder[int]
				require.NoError(t, k.Execute(bg, 0, ran.task(1), executor.OnFull(reject.Block())))
				require.NoError(t, k.Wait(bg))
				assert.Len(t, ran.all(), 1, "the key goes on")
			})
		})
	}
}

func TestCallerRunsNeverBreaksAKeysOrder(t *testing.T) {
	atEachSize(t, func(t *testing.T, size int) {
		k, _ := withStuckKey(t, closing(t)(executor.NewFixed(size)), 4)
		start := time.Now()
		assert.Error(t, k.Execute(expiring(t, bg, time.Minute), 0, forbidden(t), executor.OnFull(reject.CallerRuns())))
		assert.Zero(t, time.Since(start))
	})
}

func TestStuckKeyStopsNoOther(t *testing.T) {
	for _, workers := range []int{2, 8} {
		simulate(t, strconv.Itoa(workers), func(t *testing.T) {
			k := newIntKeyed(t, closing(t)(executor.NewFixed(workers)), 12)
			stuck := newGate(t)
			for range 13 {
				require.NoError(t, k.Execute(t.Context(), 0, stuck.wait))
			}
			blocked := callAside(func() error { return k.Execute(t.Context(), 0, noop) })
			start := time.Now()
			for range 1 + 6 {
				require.NoError(t, k.Execute(t.Context(), 1, sleepASecond))
			}
			assert.Zero(t, time.Since(start), "half of the backlog is its share")
			require.NoError(t, k.Execute(t.Context(), 1, noop))
			assert.Equal(t, time.Second, time.Since(start))
			assertRecorded(t, blocked)
			stuck.open()
			assertRecorded(t, blocked, nil)
			require.NoError(t, k.Wait(t.Context()))
		})
	}
}

func TestKeyedBacklogIsBoundedHoweverManyKeysAreStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const backlog, workers, keys = 50, 4, 1000
		p := closing(t)(executor.NewFixed(workers))
		k, stuck := newIntKeyed(t, p, backlog), newGate(t)
		taken := 0
		for key := range keys {
			require.NoError(t, k.SetWeight(key, 1+key*key))
			for k.Execute(t.Context(), key, stuck.wait, executor.OnFull(reject.Abort())) == nil {
				taken++
			}
		}
		assert.Equal(t, keys+2*backlog+workers, taken, "the first of each key is in the pool")
	})
}

func TestKeyedHonoursOnFullWhenItsBacklogIsFull(t *testing.T) {
	type fate struct {
		policy       reject.Policy
		err, dropped error
		hasRun       bool
	}
	bubbleFor(t, map[string]fate{
		"Abort":         {policy: reject.Abort(), err: executor.ErrSaturated},
		"CallerRuns":    {policy: reject.CallerRuns(), err: executor.ErrSaturated},
		"Discard":       {policy: reject.Discard(), dropped: executor.ErrDiscarded},
		"DiscardOldest": {policy: reject.DiscardOldest(), dropped: executor.ErrDiscarded},
		"BlockFor":      {policy: reject.BlockFor(time.Millisecond), err: executor.ErrSaturated},
		"Block":         {policy: reject.Block(), hasRun: true},
		"panic":         {policy: reject.Func(func(context.Context, reject.Submission) error { panic(errFirst) }), err: errFirst},
		"retry": {hasRun: true, policy: reject.Func(func(ctx context.Context, s reject.Submission) error {
			for ; ; sleepASecond(ctx) {
				if admitted, err := s.Retry(); admitted || err != nil {
					return err
				}
			}
		})},
	}, func(t *testing.T, want fate) {
		_, handler := recordFailures()
		p := newPool(t, 2, 2, 2, handler)
		k := newIntKeyed(t, p, 1)
		var ran recorder[int]
		var drops recorder[error]
		require.NoError(t, k.Execute(t.Context(), 0, sleepASecond))
		require.NoError(t, k.Execute(t.Context(), 0, ran.task(0)))
		assert.ErrorIs(t, k.Execute(t.Context(), 0, ran.task(1), executor.OnFull(want.policy), executor.OnDrop(drops.add)), want.err)
		require.NoError(t, k.Wait(t.Context()))
		assert.ErrorIs(t, errors.Join(drops.all()...), want.dropped)
		if want.hasRun {
			assert.Equal(t, upTo(2), ran.all())
		} else {
			assert.Equal(t, upTo(1), ran.all())
			assert.EqualValues(t, 1, p.Stats().RejectedTaskCount)
		}
	})
}

func TestCrawlerThatAddsToItsOwnFullKeyedFinishes(t *testing.T) {
	for _, workers := range []int{1, 2, 8} {
		for _, hosts := range []int{1, 3, 20} {
			t.Run(fmt.Sprintf("%d workers, %d hosts", workers, hosts), func(t *testing.T) {
				bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
					const pages = 300
					k := newIntKeyed(t, makePool(t, workers), 4)
					running := make([]overlap, hosts)
					var fetched atomic.Int32
					var visit func(page int)
					visit = func(page int) {
						assert.NoError(t, k.Execute(bg, page%hosts, func(ctx context.Context) {
							defer running[page%hosts].enter()()
							sleepASecond(ctx)
							fetched.Add(1)
							for link := 5*page + 1; link <= min(5*page+5, pages-1); link++ {
								visit(link)
							}
						}))
					}
					visit(0)
					require.NoError(t, k.Wait(t.Context()))
					assert.EqualValues(t, pages, fetched.Load())
					for host := range running {
						assert.EqualValues(t, 1, running[host].most.Load())
					}
				})
			})
		}
	}
}

func TestFullKeysErrorNamesTheKeyAndItsBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, _ := withStuckKey(t, newPool(t, 1, 1, 1, executor.WithName("api")), 3)
		key := k.For(0)
		assert.EqualError(t, key.Execute(bg, noop, executor.OnFull(reject.Abort())),
			`executor: "0" in pool "api" is saturated: it holds 3 tasks of a backlog that has 3 of 3`)
		callAside(func() error { return k.Execute(t.Context(), 0, noop) })
		assert.Equal(t, 1, key.Stats().BlockedSubmitters)
		assert.EqualValues(t, 1, key.Stats().RejectedTaskCount)
	})
}

func TestSetWeightChangesTheShareOfABusyKeysBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k, stuck := withStuckKey(t, newPool(t, 2, 2, 2), 8)
		for range 1 + 4 {
			require.NoError(t, k.Execute(bg, 1, stuck.wait))
		}
		blocked := callAside(func() error { return k.Execute(bg, 1, noop) })
		assertRecorded(t, blocked)
		require.NoError(t, k.SetWeight(1, math.MaxInt))
		assertRecorded(t, blocked, nil)
	})
}

func TestTaskThatFeedsASlowKeyWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newIntKeyed(t, newPool(t, 4, 4, 4), 1)
		start := time.Now()
		insideTask(t, k.For(0), func(context.Context) {
			for range 5 {
				assert.NoError(t, k.Execute(bg, 1, sleepASecond))
			}
		})
		assert.Equal(t, 3*time.Second, time.Since(start))
		require.NoError(t, k.Wait(t.Context()))
	})
}

func TestTaskThatWaitsForItsOwnKeyRunsItInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newIntKeyed(t, newPool(t, 4, 4, 4), 10)
		var ran recorder[int]
		insideTask(t, k.For(0), func(ctx context.Context) {
			for i := range 3 {
				assert.NoError(t, k.Execute(ctx, 0, ran.task(i)))
			}
			insideTask(t, k.For(0), ran.task(3))
			assert.ErrorIs(t, k.Wait(bg), executor.ErrSelfWait)
		})
		assert.Equal(t, upTo(4), ran.all())
	})
}

func TestKeyedWaitInsideAnotherTaskFinishes(t *testing.T) {
	for _, workers := range []int{1, 2, 8} {
		simulate(t, strconv.Itoa(workers), func(t *testing.T) {
			p := newPool(t, workers, workers, 1)
			g := executor.NewGroup(bg, p)
			for range workers {
				g.Go(bg, func(ctx context.Context) error {
					sleepASecond(ctx)
					k := newIntKeyed(t, p, 2)
					var ran [2]recorder[int]
					for i := range 10 {
						assert.NoError(t, k.Execute(bg, i%2, ran[i%2].task(i/2)))
					}
					assert.NoError(t, k.Wait(bg))
					assert.Equal(t, [][]int{upTo(5), upTo(5)}, [][]int{ran[0].all(), ran[1].all()})
					return nil
				})
			}
			require.NoError(t, g.Wait())
		})
	}
}

func TestOnlyWorkerWaitsBehindAKeysBlockedSubmitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 0)
		k := newIntKeyed(t, p, 8)
		var ran recorder[int]
		insideTask(t, p, func(ctx context.Context) {
			go func() { assert.NoError(t, k.Execute(bg, 0, ran.task(0))) }()
			sleepASecond(ctx)
			insideTask(t, k.For(0), ran.task(1))
		})
		assert.ElementsMatch(t, upTo(2), ran.settled())
	})
}

func TestATaskThatAWaiterRunsMakesRoomInTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newIntKeyed(t, newPool(t, 1, 1, 1), 1)
		var blocked *recorder[error]
		insideTask(t, k.For(1), func(ctx context.Context) {
			f := accepted(executor.Submit(ctx, k.For(1), thenAnswer(func(context.Context) {
				assertRecorded(t, blocked, nil)
			})))(t)
			blocked = callAside(func() error { return k.Execute(bg, 1, noop) })
			assertRecorded(t, blocked)
			resultOf(t, f)
		})
	})
}

func TestAKeyIsNamedWithoutReadingWhatItPointsTo(t *testing.T) {
	type account struct{ secret string }
	pointer := &account{"which its tasks may be writing"}
	for key, want := range map[any]string{pointer: fmt.Sprintf("%p", pointer), time.UTC: "UTC", 7: "7"} {
		synctest.Test(t, func(t *testing.T) {
			p := newPool(t, 1, 1, 1)
			lane := accepted(executor.NewKeyed[any](p, 1))(t).For(key)
			occupy(t, lane, 1)
			assert.Equal(t, "pool/"+want, lane.Name())
			assert.Equal(t, want, p.Running()[0].Key)
			assert.Equal(t, want, executor.BusiestKeys(p, 1)[0].Key)
		})
	}
}
