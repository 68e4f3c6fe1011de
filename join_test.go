package executor_test

import (
	"context"
	"runtime"
	"runtime/pprof"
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
		p, other := newPool(t, 1, 1, 1), newPool(t, 1, 1, 1)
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

func TestJoinNeverRunsASeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1)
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
