package executor_test

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/reject"
)

func joinedFibonacci(ctx context.Context, e executor.Executor, n int) (int, error) {
	if n < 2 {
		return n, nil
	}
	f, err := executor.Submit(ctx, e, func(ctx context.Context) (int, error) { return joinedFibonacci(ctx, e, n-1) })
	if err != nil {
		return 0, err
	}
	b, err := joinedFibonacci(ctx, e, n-2)
	if err != nil {
		return 0, err
	}
	a, err := f.Join(ctx)
	return a + b, err
}

func TestJoinEndsRecursiveFibonacci(t *testing.T) {
	bubbleFor(t, map[string]int{"one worker": 1, "two workers": 2}, func(t *testing.T, workers int) {
		p := closing(t)(executor.NewFixed(workers))
		insideTask(t, p, func(ctx context.Context) {
			assert.Equal(t, 6765, accepted(joinedFibonacci(ctx, p, 20))(t))
		})
		require.NoError(t, p.Close())
		stats := p.Stats()
		assert.EqualValues(t, 10946, stats.CompletedTaskCount)
		assert.EqualValues(t, 10946, stats.TaskCount)
		assert.Equal(t, workers, stats.LargestPoolSize)
	})
}

func TestJoinEndsRecursionThatSpillsOntoTheCaller(t *testing.T) {
	bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
		p := makePool(t, 2, executor.WithPolicy(reject.CallerRuns()))
		insideTask(t, p, func(ctx context.Context) {
			assert.Equal(t, 144, accepted(joinedFibonacci(ctx, p, 12))(t))
		})
	})
}

func TestJoinRunsTheTaskOutOfOrderInTheWaitersPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events recorder[string]
		p := closing(t)(executor.NewSingle(executor.WithHooks(executor.Hooks{
			BeforeExecute: func(_ context.Context, task executor.Task) { events.add("before " + task.Name()) },
			AfterExecute:  func(_ context.Context, task executor.Task, _ error) { events.add("after " + task.Name()) },
		})))
		insideTask(t, p, func(ctx context.Context) {
			require.NoError(t, p.Execute(ctx, noop, executor.TaskName("earlier")))
			f := accepted(executor.Submit(ctx, p, func(context.Context) (executor.Stats, error) {
				return p.Stats(), nil
			}, executor.TaskName("joined")))(t)
			derived, cancel := context.WithCancel(lendingValue(ctx, "derived"))
			defer cancel()
			stats := accepted(f.Join(derived))(t)
			assert.Equal(t, 1, stats.ActiveCount)
			assert.Equal(t, 1, stats.QueueLen)
			assert.Equal(t, stats, accepted(f.Join(ctx))(t), "a second Join runs nothing")
		}, executor.TaskName("waiter"))
		require.NoError(t, p.Close())
		assert.Equal(t, []string{"before waiter", "before joined", "after joined", "after waiter", "before earlier", "after earlier"}, events.all())
		assert.EqualValues(t, 3, p.Stats().CompletedTaskCount)
	})
}

func TestJoinFreesTheRoomThatItsTaskTook(t *testing.T) {
	bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
		p := makePool(t, 1)
		if p.Stats().QueueCap == 0 {
			t.Skip("a hand-off has no room to free")
		}
		insideTask(t, p, func(ctx context.Context) {
			for i := range 200 {
				assert.Equal(t, i, accepted(accepted(executor.Submit(ctx, p, giving(i, nil)))(t).Join(ctx))(t))
			}
		})
	})
}

func TestJoinIsGetWithoutALiveContextOfThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, other := newPool(t, 2, 2, 1), newPool(t, 1, 1, 1)
		occupy(t, p, 1)
		var f *executor.Future[int]
		timesOut := func(ctx context.Context, wait func(context.Context) (int, error), after time.Duration) {
			ctx, cancel := context.WithTimeout(ctx, after)
			defer cancel()
			assert.ErrorIs(t, errorOf(wait(ctx)), context.DeadlineExceeded)
		}
		insideTask(t, p, func(ctx context.Context) {
			f = accepted(executor.Submit(context.Background(), p, giving(7, nil)))(t)
			timesOut(ctx, f.Get, time.Second)
			timesOut(ctx, f.Join, 0)
			timesOut(context.Background(), f.Join, time.Second)
			lent := accepted(executor.Submit(ctx, other, func(ctx context.Context) (int, error) {
				timesOut(ctx, f.Join, time.Second)
				return 0, nil
			}))(t)
			accepted(lent.Get(ctx))(t)
			assert.ErrorContains(t, errorOf(f.Join(nil)), "context is nil") //nolint:staticcheck // the argument under test
		})
		assert.Equal(t, 7, accepted(f.Join(t.Context()))(t))
	})
}

func TestJoinWaitsForATaskThatHasStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		f := accepted(executor.Submit(t.Context(), p, givingAfter(time.Hour, 7, nil)))(t)
		time.Sleep(time.Minute)
		insideTask(t, p, func(ctx context.Context) { assert.Equal(t, 7, accepted(f.Join(ctx))(t)) })
		assert.EqualValues(t, 2, p.Stats().CompletedTaskCount)
	})
}

func TestJoinedTaskSharesOnlyTheWorkerWithItsWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		local := factory.NewLocal(giving("the worker's", nil), func(string) {})
		p := newPool(t, 1, 1, 1, executor.WithFactory(local))
		insideTask(t, p, func(waiter context.Context) {
			f := accepted(executor.Submit(context.Background(), p, func(ctx context.Context) (int, error) {
				assert.Nil(t, ctx.Value(lentKey{}))
				label, _ := pprof.Label(ctx, "task")
				assert.Empty(t, label)
				v, _ := local.Get(ctx)
				assert.Equal(t, "the worker's", v)
				return untilDone(ctx)
			}, executor.Timeout(time.Second)))(t)
			assert.ErrorIs(t, errorOf(f.Join(lendingValue(waiter, "the waiter's"))), context.DeadlineExceeded)
			assert.NoError(t, waiter.Err())
		}, executor.TaskName("waiter"))
	})
}

func TestJoinReturnsAPanicToTheWaiter(t *testing.T) {
	failures, handler := recordFailures()
	p := newPool(t, 1, 1, 1, handler)
	insideTask(t, p, func(ctx context.Context) {
		f := accepted(executor.Submit(ctx, p, func(context.Context) (int, error) { panic(errFirst) }))(t)
		assert.ErrorAs(t, errorOf(f.Join(ctx)), new(*executor.PanicError))
	})
	assert.Len(t, failures.all(), 1)
	assert.EqualValues(t, 1, p.Stats().FailedTaskCount)
}

func TestGoexitInAJoinedTaskSettlesBothFutures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, handler := recordFailures()
		p := newPool(t, 1, 1, 1, handler)
		busy := occupy(t, p, 1)
		require.NoError(t, p.SetQueueCapacity(2))
		var joined *executor.Future[int]
		waiter := accepted(executor.Submit(t.Context(), p, func(ctx context.Context) (int, error) { return joined.Join(ctx) }))(t)
		joined = accepted(executor.Submit(t.Context(), p, func(ctx context.Context) (int, error) { return 0, goexitRun(ctx) }))(t)
		busy.open()
		assert.ErrorIs(t, errorOf(waiter.Get(t.Context())), executor.ErrGoexit)
		assert.ErrorIs(t, errorOf(joined.Get(t.Context())), executor.ErrGoexit)
		insideTask(t, p, noop)
	})
}

func TestJoinRunsNoTaskThatWasCancelled(t *testing.T) {
	p := newPool(t, 1, 1, 2)
	insideTask(t, p, func(ctx context.Context) {
		tied, cancel := context.WithCancel(ctx)
		abandoned := accepted(executor.Submit(tied, p, giving(1, nil)))(t)
		cancelled := accepted(executor.Submit(ctx, p, giving(2, nil)))(t)
		cancel()
		cancelled.Cancel()
		assert.ErrorIs(t, errorOf(abandoned.Join(ctx)), context.Canceled)
		assert.ErrorIs(t, errorOf(cancelled.Join(ctx)), context.Canceled)
	})
	assert.EqualValues(t, 1, p.Stats().CompletedTaskCount)
}

func TestJoinRunsAnAcceptedTaskAfterShutdownButNotAfterShutdownNow(t *testing.T) {
	bubbleFor(t, bothShutdowns, func(t *testing.T, now shutdownKind) {
		p := newPool(t, 1, 1, 1)
		insideTask(t, p, func(ctx context.Context) {
			f := accepted(executor.Submit(context.Background(), p, giving(7, nil)))(t)
			now.apply(p)
			if now {
				assert.ErrorIs(t, errorOf(f.Join(ctx)), executor.ErrShutdown)
			} else {
				assert.Equal(t, 7, accepted(f.Join(ctx))(t))
			}
		})
		require.NoError(t, p.AwaitTermination(t.Context()))
	})
}

func TestJoinRunsADelayedTaskOnlyOnceItIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1)
		insideTask(t, s, func(ctx context.Context) {
			f := scheduleClock(t, s, time.Hour)
			impatient, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			assert.ErrorIs(t, errorOf(f.Join(impatient)), context.DeadlineExceeded)
			assert.Equal(t, time.Hour, accepted(f.Join(ctx))(t))

			never := scheduleClock(t, s, largestDelay)
			time.AfterFunc(time.Second, func() { never.Cancel() })
			assert.ErrorIs(t, errorOf(never.Join(ctx)), context.Canceled)
		})
	})
}

func TestJoinRunsNoSeriesOnABusyPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 2)
		occupy(t, s, 1)
		insideTask(t, s, func(ctx context.Context) {
			fn, starts := scripted()
			f := accepted(s.ScheduleAtFixedRate(context.Background(), 0, time.Second, fn))(t)
			assert.ErrorIs(t, errorOf(f.Join(ctx)), context.DeadlineExceeded)
			assert.Empty(t, starts.all())
		}, executor.Timeout(time.Minute))
	})
}

func TestJoinCancelAndAWorkerGiveATaskOneFate(t *testing.T) {
	bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
		p := makePool(t, 2)
		var runs, drops [200]atomic.Int32
		insideTask(t, p, func(ctx context.Context) {
			for i := range runs {
				f := accepted(executor.Submit(ctx, p, func(context.Context) (int, error) {
					runs[i].Add(1)
					runtime.Gosched()
					return i, nil
				}, executor.OnDrop(func(error) { drops[i].Add(1) }), executor.OnFull(reject.Block())))(t)
				var cancelled bool
				var wg sync.WaitGroup
				wg.Go(func() { yieldTimes(i % 3); cancelled = f.Cancel() })
				yieldTimes(i % 4)
				got, err := f.Join(ctx)
				if wg.Wait(); cancelled {
					assert.ErrorIs(t, err, context.Canceled)
				} else if assert.NoError(t, err) {
					assert.Equal(t, i, got)
				}
			}
		})
		require.NoError(t, p.Close())
		var dropped uint64
		for i := range runs {
			require.EqualValues(t, 1, runs[i].Load()+drops[i].Load(), "task %d", i)
			dropped += uint64(drops[i].Load())
		}
		stats := p.Stats()
		assert.Equal(t, dropped, stats.DroppedTaskCount)
		assert.Equal(t, uint64(len(runs)+1)-dropped, stats.TaskCount)
	})
}

func TestGroupJoinRunsAFunctionAddedFromOutsideWhileThePoolIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		added := newGate(t)
		groups := make(chan *executor.Group, 1)
		var joined recorder[error]
		handOff(t, p, func(ctx context.Context) {
			g := executor.NewGroup(ctx, p)
			groups <- g
			added.wait(ctx)
			joined.add(g.Join())
		})
		g := <-groups
		handOff(t, p, noop)
		go g.Go(bg, func(context.Context) error { return errPlanted })
		synctest.Wait()

		added.open()
		assertRecorded(t, &joined, errPlanted)
	})
}

func TestFuturesNestedAHundredDeepSeeCancellationAndItsCause(t *testing.T) {
	const depth = 100
	type chain struct {
		pool    *executor.Pool
		root    *executor.Future[int]
		abandon context.CancelCauseFunc
	}
	type ending struct {
		end   func(chain)
		cause error
	}
	bubbleFor(t, map[string]ending{
		"the root's context": {func(c chain) { c.abandon(errPlanted) }, errPlanted},
		"the root's Cancel":  {func(c chain) { c.root.Cancel() }, context.Canceled},
		"ShutdownNow":        {func(c chain) { c.pool.ShutdownNow() }, executor.ErrShutdown},
	}, func(t *testing.T, e ending) {
		p := newPool(t, 1, 1, 1)
		bottom := newGate(t)
		var levels recorder[context.Context]
		var descend func(context.Context) (int, error)
		descend = func(ctx context.Context) (int, error) {
			if levels.add(ctx); len(levels.all()) == depth {
				return thenAnswer(bottom.wait)(ctx)
			}
			f, err := executor.Submit(ctx, p, descend)
			if err != nil {
				return 0, err
			}
			return f.Join(ctx)
		}
		ctx, abandon := context.WithCancelCause(bg)
		defer abandon(nil)
		root := submitted(t, ctx, p, descend)
		contexts := levels.settled()
		require.Len(t, contexts, depth)
		require.NoError(t, contexts[depth-1].Err())

		e.end(chain{p, root, abandon})
		for level := depth - 1; level >= 0; level-- {
			require.ErrorIs(t, contexts[level].Err(), context.Canceled, "level %d", level)
			require.ErrorIs(t, context.Cause(contexts[level]), e.cause, "level %d", level)
			<-contexts[level].Done()
		}
	})
}

func TestJoinUnderWrappedContextsTakesLinearTime(t *testing.T) {
	const callsPerLevel = 50
	depth := fullSizeOr(8000, 1000)
	bubbleFor(t, map[string]bool{"under Background": false, "under a context that can end": true}, func(t *testing.T, canEnd bool) {
		p := newPool(t, 1, 1, 1)
		var calls atomic.Int64
		var descend func(ctx context.Context, left int) (int, error)
		descend = func(ctx context.Context, left int) (int, error) {
			if left == 0 {
				return 0, nil
			}
			ctx = countingContext{lendingValue(ctx, "level"), &calls}
			f, err := executor.Submit(ctx, p, func(ctx context.Context) (int, error) { return descend(ctx, left-1) })
			if err != nil {
				return 0, err
			}
			below, err := f.Join(ctx)
			return below + 1, err
		}
		root := bg
		if canEnd {
			root = t.Context()
		}
		assert.Equal(t, depth, resultOf(t, submitted(t, root, p, func(ctx context.Context) (int, error) { return descend(ctx, depth) })))
		assert.Less(t, calls.Load(), int64(callsPerLevel*depth))
	})
}

// poolWait gives p fanOut calls of leaf, in a way that has to wait for p if its queue is short.
type poolWait func(ctx context.Context, p *executor.Pool, leaf func(context.Context) error) error

const fanOut = 6

func waitingForFutures(wait func(*executor.Future[int], context.Context) (int, error)) poolWait {
	return func(ctx context.Context, p *executor.Pool, leaf func(context.Context) error) error {
		for range fanOut {
			f, err := executor.Submit(ctx, p, withoutResult(leaf))
			if err == nil {
				_, err = wait(f, ctx)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func waitingForGroup(wait func(*executor.Group) error, opts ...executor.GroupOption) poolWait {
	return func(ctx context.Context, p *executor.Pool, leaf func(context.Context) error) error {
		g := executor.NewGroup(ctx, p, opts...)
		for range fanOut {
			g.Go(ctx, leaf)
		}
		return wait(g)
	}
}

func waitingForMap(opts ...executor.GroupOption) poolWait {
	return func(ctx context.Context, p *executor.Pool, leaf func(context.Context) error) error {
		call := func(ctx context.Context, i int) (int, error) { return i, leaf(ctx) }
		for _, err := range executor.Map(ctx, p, slices.Values(upTo(fanOut)), call, opts...) {
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func waitingForKeys(keys, backlog int) poolWait {
	return func(ctx context.Context, p *executor.Pool, leaf func(context.Context) error) error {
		k, err := executor.NewKeyed[int](p, backlog)
		for i := 0; i < fanOut && err == nil; i++ {
			err = k.Execute(ctx, i%keys, func(ctx context.Context) { _ = leaf(ctx) })
		}
		if err != nil {
			return err
		}
		return k.Wait(ctx)
	}
}

// poolWaits are for a pool whose policy is Block.
var poolWaits = map[string]poolWait{
	"Get":                   waitingForFutures((*executor.Future[int]).Get),
	"Join":                  waitingForFutures((*executor.Future[int]).Join),
	"Group.Wait":            waitingForGroup((*executor.Group).Wait),
	"Group.Join":            waitingForGroup((*executor.Group).Join),
	"Group.Go over a limit": waitingForGroup((*executor.Group).Wait, executor.Limit(2)),
	"Map":                   waitingForMap(),
	"Map with a limit":      waitingForMap(executor.Limit(2), executor.Unordered()),
	"Keyed.Wait":            waitingForKeys(2, fanOut),
	"Keyed.Execute":         waitingForKeys(1, 1),
	"InvokeAll": func(ctx context.Context, p *executor.Pool, leaf func(context.Context) error) error {
		return errorOf(executor.InvokeAll(ctx, p, slices.Repeat([]func(context.Context) (int, error){withoutResult(leaf)}, fanOut)...))
	},
	"InvokeAny": func(ctx context.Context, p *executor.Pool, leaf func(context.Context) error) error {
		var ended atomic.Int32
		onlyTheLastSucceeds := func(ctx context.Context) (int, error) {
			if err := leaf(ctx); err != nil || ended.Add(1) == fanOut {
				return 0, err
			}
			return 0, errFirst
		}
		return errorOf(executor.InvokeAny(ctx, p, slices.Repeat([]func(context.Context) (int, error){onlyTheLastSucceeds}, fanOut)...))
	},
	"Execute": func(ctx context.Context, p *executor.Pool, leaf func(context.Context) error) (err error) {
		for i := 0; i < fanOut && err == nil; i++ {
			err = p.Execute(ctx, func(ctx context.Context) { _ = leaf(ctx) })
		}
		return err
	},
}

// requireSuccesses checks that r comes to hold n nils within a day.
func requireSuccesses(t *testing.T, r *recorder[error], n int) {
	t.Helper()
	elapse(24 * time.Hour)
	require.Equal(t, make([]error, n), r.all(), "a missing result is a wait that hangs")
}

func TestEveryWorkerMayWaitOnItsOwnPool(t *testing.T) {
	for name, wait := range poolWaits {
		t.Run(name, func(t *testing.T) {
			overEachQueue(t, func(t *testing.T, makePool poolMaker) {
				atEachSizeFor(t, contextChoices, func(t *testing.T, size int, choose contextChoice) {
					p := makePool(t, size, executor.WithPolicy(reject.Block()))
					var leaves leafCounter
					requireSuccesses(t, onWorkers(t, p, size, func(ctx context.Context) error {
						return wait(choose(ctx, t.Context()), p, leaves.run)
					}), size)
					require.NoError(t, p.Close())
					assert.EqualValues(t, size*fanOut, leaves.started.Load())
					assert.LessOrEqual(t, int(leaves.inside.most.Load()), size)
					assert.EqualValues(t, size+size*fanOut, p.Stats().CompletedTaskCount)
					assert.Equal(t, size, p.Stats().LargestPoolSize)
				})
			})
		})
	}
}

func TestWaitsOfEveryKindNestInEachOther(t *testing.T) {
	for name, outer := range poolWaits {
		t.Run(name, func(t *testing.T) {
			atEachSizeFor(t, poolWaits, func(t *testing.T, size int, inner poolWait) {
				p := newPool(t, size, size, 2, executor.WithPolicy(reject.Block()))
				var leaves leafCounter
				var middles recorder[error]
				requireSuccesses(t, onWorkers(t, p, size, func(context.Context) error {
					return outer(bg, p, func(context.Context) error {
						middles.add(inner(bg, p, leaves.run))
						return nil
					})
				}), size)
				requireSuccesses(t, &middles, size*fanOut)
				assert.EqualValues(t, size*fanOut*fanOut, leaves.started.Load())
				assert.LessOrEqual(t, int(leaves.inside.most.Load()), size)
			})
		})
	}
}

func TestRecursionThroughGetEnds(t *testing.T) {
	atEachSizeFor(t, contextChoices, func(t *testing.T, size int, choose contextChoice) {
		p := closing(t)(executor.NewFixed(size))
		var fibonacci func(n int) func(context.Context) (int, error)
		fibonacci = func(n int) func(context.Context) (int, error) {
			return func(ctx context.Context) (sum int, _ error) {
				if n < 2 {
					return n, nil
				}
				ctx = choose(ctx, t.Context())
				a, errA := executor.Submit(ctx, p, fibonacci(n-1))
				b, errB := executor.Submit(ctx, p, fibonacci(n-2))
				if err := errors.Join(errA, errB); err != nil {
					return 0, err
				}
				x, errA := a.Get(ctx)
				y, errB := b.Get(ctx)
				return x + y, errors.Join(errA, errB)
			}
		}
		assert.Equal(t, 377, accepted(submitted(t, bg, p, fibonacci(14)).Get(expiring(t, bg, time.Hour)))(t))
	})
}

func TestWorkersThatWaitForTheSameTaskRunItOnce(t *testing.T) {
	atEachSizeFor(t, map[string]bool{"running": false, "after Shutdown": true}, func(t *testing.T, size int, shutdown bool) {
		p := closing(t)(executor.NewFixed(size))
		queued := newGate(t)
		var shared *executor.Future[int]
		results := onWorkers(t, p, size, func(ctx context.Context) error {
			queued.wait(ctx)
			return failureOf(shared)
		})
		var leaves leafCounter
		shared = submitted(t, bg, p, withoutResult(leaves.run))
		if shutdown {
			p.Shutdown()
		}
		queued.open()
		requireSuccesses(t, results, size)
		assert.EqualValues(t, 1, leaves.started.Load())
	})
}

func TestWaitsFinishWhenTheLastWorkerThatWasNotWaitingRetires(t *testing.T) {
	atEachSizeFor(t, poolWaits, func(t *testing.T, size int, wait poolWait) {
		p := newPool(t, size+1, size+1, 2, executor.WithPolicy(reject.Block()))
		busy := occupy(t, p, 1)
		var leaves leafCounter
		results := onWorkers(t, p, size, func(context.Context) error { return wait(bg, p, leaves.run) })
		elapse(time.Hour)
		require.NoError(t, p.Resize(size, size))
		busy.open()
		requireSuccesses(t, results, size)
		assert.EqualValues(t, size*fanOut, leaves.started.Load())
	})
}

func TestWorkersThatWaitForDelayedTasksRunThemWhenDue(t *testing.T) {
	atEachSizeFor(t, contextChoices, func(t *testing.T, size int, choose contextChoice) {
		s := newScheduledPool(t, size)
		start := time.Now()
		requireSuccesses(t, onWorkers(t, s, size, func(ctx context.Context) error {
			ctx = choose(ctx, t.Context())
			f, err := executor.Schedule(ctx, s, time.Hour, thenAnswer(func(context.Context) {
				assert.Equal(t, time.Hour, time.Since(start))
			}))
			if err != nil {
				return err
			}
			return errorOf(f.Get(ctx))
		}), size)
	})
}

func TestTasksMayFillTheirOwnPoolOrKeyed(t *testing.T) {
	const pages, hosts = 1000, 7
	type adder func(ctx context.Context, host int, fn func(context.Context)) error
	for name, newAdder := range map[string]func(*testing.T, *executor.Pool) adder{
		"Keyed": func(t *testing.T, p *executor.Pool) adder {
			k := newIntKeyed(t, p, 8)
			var visiting [hosts]overlap
			return func(ctx context.Context, host int, fn func(context.Context)) error {
				return k.Execute(ctx, host, func(ctx context.Context) {
					defer visiting[host].enter()()
					assert.EqualValues(t, 1, visiting[host].now.Load(), "tasks of one key at once")
					fn(ctx)
				})
			}
		},
		"Block": func(_ *testing.T, p *executor.Pool) adder {
			return func(ctx context.Context, _ int, fn func(context.Context)) error {
				return p.Execute(ctx, fn, executor.OnFull(reject.Block()))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			atEachSizeFor(t, contextChoices, func(t *testing.T, size int, choose contextChoice) {
				add := newAdder(t, newPool(t, size, size, 4))
				var fetches leafCounter
				var added recorder[error]
				var crawl func(context.Context, int)
				crawl = func(ctx context.Context, page int) {
					added.add(add(ctx, page%hosts, func(ctx context.Context) {
						_ = fetches.run(ctx)
						for link := 3*page + 1; link <= 3*page+3 && link < pages; link++ {
							crawl(choose(ctx, t.Context()), link)
						}
					}))
				}
				crawl(bg, 0)
				requireSuccesses(t, &added, pages)
				assert.EqualValues(t, pages, fetches.started.Load())
				assert.LessOrEqual(t, int(fetches.inside.most.Load()), size)
			})
		})
	}
}

func TestBoundHoldsWhenAnotherGoroutineWaitsWithATasksContext(t *testing.T) {
	atEachSizeFor(t, poolWaits, func(t *testing.T, size int, wait poolWait) {
		opts := []executor.Option{executor.WithQueueCapacity(2), executor.WithPolicy(reject.Block())}
		var p *executor.Pool
		if size == 1 {
			p = closing(t)(executor.NewSingle(opts...))
		} else {
			p = closing(t)(executor.NewFixed(size, opts...))
		}
		var leaves leafCounter
		var results recorder[error]
		onWorkers(t, p, size, func(ctx context.Context) error {
			defer leaves.inside.enter()()
			go func() { results.add(wait(ctx, p, leaves.run)) }()
			return runLasting(60)(ctx)
		})
		requireSuccesses(t, &results, size)
		assert.EqualValues(t, size*fanOut, leaves.started.Load())
		assert.EqualValues(t, size, leaves.inside.most.Load())
	})
}

func TestWaitOnAPoolThatIsMerelyBusyRunsNothing(t *testing.T) {
	// Each keeps the workers of p busy, but for one if the waiter needs it, and calls wait.
	type waiter func(t *testing.T, p *executor.Pool, size int, wait func(context.Context))
	for name, start := range map[string]waiter{
		"from outside": func(t *testing.T, p *executor.Pool, size int, wait func(context.Context)) {
			occupy(t, p, size)
			go wait(bg)
		},
		"from another pool": func(t *testing.T, p *executor.Pool, size int, wait func(context.Context)) {
			other := newPool(t, 1, 1, 1)
			occupy(t, p, size)
			handOff(t, other, wait)
		},
		"from all but one of its workers": func(t *testing.T, p *executor.Pool, size int, wait func(context.Context)) {
			require.NoError(t, p.Resize(size+1, size+1))
			occupy(t, p, 1)
			onWorkers(t, p, size, func(ctx context.Context) error {
				wait(bg)
				return runLasting(1)(ctx) // a worker that came free would serve the other waiters
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			atEachSizeFor(t, poolWaits, func(t *testing.T, size int, wait poolWait) {
				p := newPool(t, size, size, 2, executor.WithPolicy(reject.Block()))
				var leaves leafCounter
				var results recorder[error]
				deadline := time.Now().Add(time.Second)
				start(t, p, size, func(ctx context.Context) {
					ctx, cancel := context.WithDeadline(ctx, deadline)
					defer cancel()
					results.add(wait(ctx, p, leaves.run))
				})
				elapse(time.Second - 1)
				assert.Empty(t, results.all())
				elapse(1)
				assert.Zero(t, leaves.started.Load())
				assert.NotEmpty(t, results.all())
				returned := results.all()
				elapse(time.Minute)
				assert.Len(t, results.all(), len(returned), "every wait returned at its deadline")
				for _, err := range returned {
					assert.ErrorIs(t, err, context.DeadlineExceeded)
				}
			})
		})
	}
}

func TestANestedWaitFinishesOnAPoolThatHasLongServedOnlyOutsiders(t *testing.T) {
	atEachSize(t, func(t *testing.T, size int) {
		p := closing(t)(executor.NewFixed(size))
		busy := occupy(t, p, size)
		var outsiders sync.WaitGroup
		for range 2000 {
			outsiders.Go(func() { assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer))) })
		}
		synctest.Wait()
		busy.open()
		outsiders.Wait()

		done := onWorkers(t, p, size, func(context.Context) error { return failureOf(submitted(t, bg, p, answer)) })
		for range 4 { // requests that give up are no sign that the workers are getting on
			submitted(t, bg, p, answer).Cancel()
			elapse(time.Millisecond / 2)
		}
		assertRecorded(t, done, make([]error, size)...)
	})
}
