package executor_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

func newSubpool(t *testing.T, e executor.Executor, limit int) executor.Executor {
	t.Helper()
	return accepted(executor.NewSubpool(e, limit))(t)
}

// limiter returns an Executor that lets so many tasks into e at once.
type limiter func(t *testing.T, e executor.Executor, limit int) executor.Executor

func newKeyView(t *testing.T, e executor.Executor, limit int) executor.Executor {
	t.Helper()
	return accepted(executor.NewKeyed[string](e, 1000, executor.PerKey(limit)))(t).For("key")
}

var limiters = map[string]limiter{
	"subpool": newSubpool,
	"key":     newKeyView,
	"key on a subpool": func(t *testing.T, e executor.Executor, limit int) executor.Executor {
		return newKeyView(t, newSubpool(t, e, limit+1), limit)
	},
	"wide subpool on a key": func(t *testing.T, e executor.Executor, limit int) executor.Executor {
		return newSubpool(t, newKeyView(t, e, limit), limit+1)
	},
}

func TestSubpoolAndKeyBoundEveryInterface(t *testing.T) {
	bubbleFor(t, limiters, func(t *testing.T, limited limiter) {
		p := closing(t)(executor.NewFixed(8))
		e, start := limited(t, p, 2), time.Now()
		var running overlap
		work := func(ctx context.Context) { defer running.enter()(); sleepASecond(ctx) }
		var wg sync.WaitGroup
		wg.Go(func() {
			assert.NoError(t, errorOf(executor.InvokeAll(bg, e, thenAnswer(work), thenAnswer(work), thenAnswer(work))))
		})
		wg.Go(func() {
			g := executor.NewGroup(bg, e, executor.Limit(3))
			for range 6 {
				g.Go(bg, func(ctx context.Context) error { work(ctx); return nil })
			}
			assert.NoError(t, g.Wait())
		})
		wg.Go(func() {
			var got []int
			for v, err := range executor.Map(bg, e, slices.Values(upTo(6)), func(ctx context.Context, i int) (int, error) { work(ctx); return i, nil }) {
				got = append(got, v)
				assert.NoError(t, err)
			}
			assert.Equal(t, upTo(6), got)
		})
		for range 5 {
			require.NoError(t, e.Execute(bg, work))
		}
		assert.Equal(t, 2, atRest(p).ActiveCount, "a task that waits occupies no worker")
		assert.Equal(t, 3+3+6+5-2, p.Stats().HeldCount)
		wg.Wait()
		require.NoError(t, p.Close())
		assert.EqualValues(t, 2, running.most.Load())
		assert.Equal(t, 10*time.Second, time.Since(start))
		assert.EqualValues(t, 20, e.Stats().CompletedTaskCount)
	})
}

func TestSubpoolAndKeyReportOnlyTheirOwnTasks(t *testing.T) {
	bubbleFor(t, limiters, func(t *testing.T, limited limiter) {
		p := closing(t)(executor.NewFixed(8))
		e, other := limited(t, p, 1), limited(t, p, 1)
		var timings recorder[executor.Timing]
		stop := accepted(e.Observe(timings.add))(t)
		require.NoError(t, p.Execute(bg, sleepASecond))
		require.NoError(t, other.Execute(bg, sleepASecond))
		require.NoError(t, e.Execute(bg, sleepASecond, executor.TaskName("first")))
		failing := accepted(executor.Submit(bg, e, givingAfter(time.Second, 0, errFirst)))(t)
		cancelled := accepted(executor.Submit(bg, e, answer))(t)
		synctest.Wait()
		assert.Equal(t, executor.Stats{
			CorePoolSize: 1, MaximumPoolSize: 1, PoolSize: 1, LargestPoolSize: 1, ActiveCount: 1, QueueLen: 2, TaskCount: 3,
			QueueCap: e.Stats().QueueCap,
		}, e.Stats())

		cancelled.Cancel()
		require.ErrorIs(t, failureOf(failing), errFirst)
		s := e.Stats()
		assert.Equal(t, []uint64{2, 2, 1, 1}, []uint64{s.TaskCount, s.CompletedTaskCount, s.FailedTaskCount, s.DroppedTaskCount})
		stop()
		insideTask(t, e, noop)
		assert.Equal(t, []executor.Timing{
			{Outcome: executor.Dropped, Err: context.Canceled},
			lasting("first", 0, 1),
			{Wait: time.Second, Run: time.Second, Outcome: executor.Failed, Err: errFirst},
		}, timings.settled())
	})
}

func TestSubpoolAndKeyEndWithThePool(t *testing.T) {
	for name, now := range bothShutdowns {
		t.Run(name, func(t *testing.T) {
			bubbleFor(t, limiters, func(t *testing.T, limited limiter) {
				p := closing(t)(executor.NewFixed(4))
				e := limited(t, p, 1)
				busy := occupy(t, e, 1)
				var ran recorder[int]
				for i := range 5 {
					require.NoError(t, e.Execute(bg, ran.task(i)))
				}
				handedBack := now.apply(p)
				assert.ErrorIs(t, e.Execute(bg, forbidden(t)), executor.ErrShutdown)
				busy.open()
				require.NoError(t, p.AwaitTermination(bg))
				assert.Equal(t, bool(now), len(ran.all()) == 0)
				for _, task := range handedBack {
					task.Run(bg)
				}
				assert.Equal(t, upTo(5), ran.all())
				assert.ErrorIs(t, e.Execute(bg, forbidden(t)), executor.ErrShutdown)
			})
		})
	}
}

func TestHeldTaskIsDroppedAsItsContextEnds(t *testing.T) {
	bubbleFor(t, limiters, func(t *testing.T, limited limiter) {
		e := limited(t, closing(t)(executor.NewFixed(4)), 1)
		occupy(t, e, 1)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		for range 3 {
			defer func(f *executor.Future[int]) {
				assert.ErrorIs(t, failureOf(f), context.DeadlineExceeded)
			}(accepted(executor.Submit(ctx, e, thenAnswer(forbidden(t))))(t))
		}
		elapse(time.Second)
		assert.Zero(t, e.Stats().QueueLen)
	})
}

// nestedWaits each run the function twice on e, and wait for it without the task's context.
var nestedWaits = map[string]func(e executor.Executor, fn func(context.Context) (int, error)) error{
	"Get": func(e executor.Executor, fn func(context.Context) (int, error)) error {
		first, _ := executor.Submit(bg, e, fn)
		second, _ := executor.Submit(bg, e, fn)
		if err := failureOf(second); err != nil {
			return err
		}
		return failureOf(first)
	},
	"InvokeAll": func(e executor.Executor, fn func(context.Context) (int, error)) error {
		return errorOf(executor.InvokeAll(bg, e, fn, fn))
	},
	"Group": func(e executor.Executor, fn func(context.Context) (int, error)) error {
		g := executor.NewGroup(bg, e, executor.Limit(1))
		for range 2 {
			g.Go(bg, func(ctx context.Context) error { return errorOf(fn(ctx)) })
		}
		return g.Wait()
	},
	"MapChan": func(e executor.Executor, fn func(context.Context) (int, error)) (err error) {
		in := make(chan int, 2)
		in <- 0
		in <- 1
		close(in)
		for _, err = range executor.MapChan(bg, e, in, func(ctx context.Context, _ int) (int, error) { return fn(ctx) }, executor.Limit(1)) {
		}
		return err
	},
	"Map": func(e executor.Executor, fn func(context.Context) (int, error)) (err error) {
		for _, err = range executor.Map(bg, e, slices.Values(upTo(2)), func(ctx context.Context, _ int) (int, error) { return fn(ctx) }) {
		}
		return err
	},
}

func TestSubpoolAndKeyNeverDeadlockOnThemselves(t *testing.T) {
	for name, wait := range nestedWaits {
		for _, size := range [][2]int{{1, 1}, {2, 1}, {2, 2}, {2, 8}, {8, 2}, {8, 8}} {
			t.Run(fmt.Sprintf("%s/%d workers, limit %d", name, size[0], size[1]), func(t *testing.T) {
				bubbleFor(t, limiters, func(t *testing.T, limited limiter) {
					e := limited(t, closing(t)(executor.NewFixed(size[0])), size[1])
					var running overlap
					var leaves atomic.Int32
					var tree func(depth int) func(context.Context) (int, error)
					tree = func(depth int) func(context.Context) (int, error) {
						return func(ctx context.Context) (int, error) {
							if depth > 0 {
								return 0, wait(e, tree(depth-1))
							}
							defer running.enter()()
							sleepASecond(ctx)
							return int(leaves.Add(1)), nil
						}
					}
					require.NoError(t, wait(e, tree(3)))
					assert.EqualValues(t, 16, leaves.Load())
					assert.LessOrEqual(t, int(running.most.Load()), min(size[0], size[1]))
				})
			})
		}
	}
}

func TestMapChanOverAQuietSourceGoesOnInsideItsOwnSubpoolOrKey(t *testing.T) {
	bubbleFor(t, limiters, func(t *testing.T, limited limiter) {
		e := limited(t, closing(t)(executor.NewFixed(4)), 1)
		var got []int
		insideTask(t, e, func(context.Context) {
			in := make(chan int, 1) // each item comes only after the last result
			in <- 0
			for v, err := range executor.MapChan(bg, e, in, func(_ context.Context, i int) (int, error) { return i, nil }) {
				assert.NoError(t, err)
				if got = append(got, v); v == 2 {
					break
				}
				in <- v + 1
			}
		})
		assert.Equal(t, upTo(3), got)
	})
}

func TestOnlyWorkerWaitsForAGroupWhoseSubmitterIsBlockedOnAKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := closing(t)(executor.NewFixed(1))
		key := newIntKeyed(t, p, 1).For(0)
		var ran recorder[int]
		insideTask(t, p, func(ctx context.Context) {
			for i := range 2 {
				assert.NoError(t, key.Execute(bg, ran.task(i)))
			}
			g := executor.NewGroup(bg, key)
			go g.Go(bg, func(context.Context) error { ran.add(2); return nil })
			sleepASecond(ctx)
			assert.NoError(t, g.Wait())
		})
		assert.Equal(t, upTo(3), ran.all())
	})
}

func TestGroupsFunctionsThatAllWaitUnderItsLimitGoOn(t *testing.T) {
	atEachSize(t, func(t *testing.T, limit int) {
		g := executor.NewGroup(bg, closing(t)(executor.NewFixed(16)), executor.Limit(limit))
		var running overlap
		var leaves atomic.Int32
		for i := range limit {
			g.Go(bg, func(context.Context) error {
				time.Sleep(time.Duration(1+i) * time.Second)
				for range 3 {
					g.Go(bg, func(ctx context.Context) error {
						defer running.enter()()
						sleepASecond(ctx)
						leaves.Add(1)
						return nil
					})
				}
				return nil
			})
		}
		require.NoError(t, g.Wait())
		assert.EqualValues(t, 3*limit, leaves.Load())
		assert.LessOrEqual(t, int(running.most.Load()), limit)
	})
}

func TestHeldTasksLetQueuedOnesHaveTheirTurn(t *testing.T) {
	bubbleFor(t, limiters, func(t *testing.T, limited limiter) {
		p := closing(t)(executor.NewFixed(1))
		e := limited(t, p, 1)
		for range 10 {
			require.NoError(t, e.Execute(bg, sleepASecond))
		}
		start := time.Now()
		elapse(2500 * time.Millisecond)
		insideTask(t, p, noop)
		assert.Equal(t, 3*time.Second, time.Since(start))
		require.NoError(t, p.Close())
	})
}

func TestHeldTasksKeepToALoweredMaximum(t *testing.T) {
	bubbleFor(t, limiters, func(t *testing.T, limited limiter) {
		p := closing(t)(executor.NewFixed(4))
		e := limited(t, p, 4)
		for range 4 + 6 {
			require.NoError(t, e.Execute(bg, sleepASecond))
		}
		start := time.Now()
		synctest.Wait()
		require.NoError(t, p.Resize(1, 1))
		require.NoError(t, p.Close())
		assert.Equal(t, (1+6)*time.Second, time.Since(start))
	})
}

func TestWaitOnABusySubpoolOrKeyRunsNothing(t *testing.T) {
	bubbleFor(t, limiters, func(t *testing.T, limited limiter) {
		e := limited(t, closing(t)(executor.NewFixed(8)), 2)
		occupy(t, e, 1)
		insideTask(t, e, func(context.Context) {
			ctx, cancel := context.WithTimeout(bg, time.Second)
			defer cancel()
			f := accepted(executor.Submit(bg, e, thenAnswer(forbidden(t))))(t)
			assert.ErrorIs(t, errorOf(f.Get(ctx)), context.DeadlineExceeded)
			f.Cancel()
		})
	})
}

func TestJoinFromOutsideASubpoolOrKeyKeepsItsBound(t *testing.T) {
	bubbleFor(t, limiters, func(t *testing.T, limited limiter) {
		p := closing(t)(executor.NewFixed(8))
		e, start := limited(t, p, 1), time.Now()
		time.AfterFunc(time.Minute, occupy(t, e, 1).open)
		insideTask(t, p, func(ctx context.Context) {
			assert.NoError(t, errorOf(accepted(executor.Submit(ctx, e, answer))(t).Join(ctx)))
		})
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestOnlyWorkerWaitsForTheEndOfALane(t *testing.T) {
	bubbleFor(t, limiters, func(t *testing.T, limited limiter) {
		p := closing(t)(executor.NewSingle())
		e := limited(t, p, 1)
		var ran recorder[int]
		insideTask(t, p, func(context.Context) {
			for i := range 5 {
				assert.NoError(t, e.Execute(bg, ran.task(i)))
			}
			insideTask(t, e, noop)
		})
		assert.Equal(t, upTo(5), ran.settled())
	})
}

func TestSubpoolQueuesAndLeavesAFullPoolToItsPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 0)
		full, roomy := newSubpool(t, p, 1), newSubpool(t, p, 1)
		busy := occupy(t, full, 1)
		var ran recorder[int]
		for i := range 100 {
			require.NoError(t, full.Execute(bg, ran.task(i)))
		}
		assert.ErrorIs(t, roomy.Execute(bg, forbidden(t)), executor.ErrSaturated)
		assert.EqualValues(t, 1, roomy.Stats().RejectedTaskCount)
		require.NoError(t, roomy.Execute(bg, ran.task(-1), executor.OnFull(reject.CallerRuns())))
		busy.open()
		assert.Equal(t, append([]int{-1}, upTo(100)...), ran.settled())
		insideTask(t, roomy, noop) // its slot is free again
	})
}

func TestIdleSubpoolOrKeyIsCollected(t *testing.T) {
	bubbleFor(t, limiters, func(t *testing.T, limited limiter) {
		p := closing(t)(executor.NewFixed(2))
		before := reachableBytes()
		var last weak.Pointer[[64]byte]
		for range 2000 {
			e, held := limited(t, p, 1), new([64]byte)
			require.NoError(t, e.Execute(bg, sleepASecond))
			require.NoError(t, e.Execute(bg, func(context.Context) { held[0]++ }))
			last = weak.Make(held)
			elapse(time.Second)
		}
		assert.Less(t, reachableBytes()-before, int64(heapSlack))
		assert.Nil(t, last.Value())
		runtime.KeepAlive(p)
	})
}

func TestNestedLanesRacingCancellationAndShutdownGiveEachTaskOneFate(t *testing.T) {
	for seed := range uint64(fullSizeOr(200, 40)) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 3))
			p := newPool(t, 1+r.IntN(3), 3, r.IntN(3), executor.WithPolicy(reject.Block()))
			k := accepted(executor.NewKeyed[int](newSubpool(t, p, 1+r.IntN(3)), 1+r.IntN(4), executor.RatePerKey(time.Millisecond, 20)))(t)
			var open, runs atomic.Int32
			var running [3]overlap
			after, now := 1+r.Int32N(60), shutdownKind(seed%2 == 0)
			var wg sync.WaitGroup
			for id := range uint64(4) {
				wg.Go(func() {
					for r := rand.New(rand.NewPCG(seed, id)); ; {
						key := r.IntN(len(running))
						ctx, cancel := context.WithCancel(bg)
						defer cancel()
						f, err := executor.Submit(ctx, newSubpool(t, k.For(key), 2), thenAnswer(func(context.Context) {
							defer running[key].enter()()
							if open.Add(-1); runs.Add(1) == after {
								now.apply(p)
							}
							runtime.Gosched()
						}), executor.OnDrop(func(error) { open.Add(-1) }))
						if err != nil {
							assert.ErrorIs(t, err, executor.ErrShutdown)
							return
						}
						switch open.Add(1); r.IntN(5) {
						case 0:
							f.Cancel()
						case 1:
							cancel()
						}
					}
				})
			}
			wg.Wait()
			require.NoError(t, p.AwaitTermination(bg))
			require.NoError(t, k.Wait(bg))
			require.Zero(t, open.Load(), "seed %d", seed)
			for key := range running {
				require.LessOrEqual(t, running[key].most.Load(), int32(1), "seed %d", seed)
			}
		})
	}
}

func TestSubpoolNamesABadArgument(t *testing.T) {
	p := newPool(t, 1, 1, 1, executor.WithName("api"))
	assert.ErrorContains(t, errorOf(executor.NewSubpool(nil, 1)), "executor is nil")
	assert.ErrorContains(t, errorOf(executor.NewSubpool(p, 0)), "limit is 0")
	e := newSubpool(t, p, 1)
	assert.ErrorContains(t, e.Execute(noContext, noop), "context is nil")
	assert.ErrorContains(t, e.Execute(bg, nil), "function is nil")
	assert.ErrorContains(t, e.Execute(bg, noop, executor.Timeout(0)), "timeout")
	assert.ErrorContains(t, errorOf(e.Observe(nil)), "observer is nil")
	assert.Equal(t, "api/subpool", e.Name())
	assert.Equal(t, "api/key", newKeyView(t, p, 1).Name())
}

func TestATaskThatRunsOnItsSubmitterMayWaitOnItsSubpool(t *testing.T) {
	for name, onWorker := range map[string]bool{"on a worker": true, "between two other such tasks": false} {
		simulate(t, name, func(t *testing.T) {
			p := newPool(t, 2, 2, 0, executor.WithPolicy(reject.CallerRuns()))
			sub := accepted(executor.NewSubpool(p, 1))(t)
			if occupy(t, p, 1); !onWorker {
				occupy(t, p, 1)
			}
			var waits recorder[error]
			wait := func(ctx context.Context) {
				f := accepted(executor.Submit(ctx, sub, answer))(t)
				waits.add(errorOf(f.Get(expiring(t, ctx, time.Minute))))
			}
			handOff(t, p, func(ctx context.Context) {
				assert.NoError(t, sub.Execute(ctx, func(context.Context) { handOff(t, p, wait) }))
			})
			assertRecorded(t, &waits, nil)
		})
	}
}
