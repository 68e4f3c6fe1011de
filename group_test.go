package executor_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

var withAndWithoutLimit = map[string][]executor.GroupOption{"no limit": nil, "limit 1": {executor.Limit(1)}}

// walkTree visits a binary tree of the given height, with one function of g for each node.
func walkTree(ctx context.Context, g *executor.Group, height int, visit func()) {
	g.Go(ctx, func(ctx context.Context) error {
		visit()
		if height > 1 {
			walkTree(ctx, g, height-1, visit)
			walkTree(ctx, g, height-1, visit)
		}
		return nil
	})
}

func TestGroupWalksATreeOnTwoWorkersWithAQueueOfOne(t *testing.T) {
	bubbleFor(t, withAndWithoutLimit, func(t *testing.T, opts []executor.GroupOption) {
		p := newPool(t, 2, 2, 1)
		g := executor.NewGroup(t.Context(), p, opts...)
		var nodes atomic.Int32
		walkTree(t.Context(), g, 13, func() { nodes.Add(1) })
		require.NoError(t, g.Wait())
		assert.EqualValues(t, 8191, nodes.Load())
		assert.EqualValues(t, 8191, p.Stats().CompletedTaskCount)
		assert.Zero(t, p.Stats().RejectedTaskCount)
	})
}

func TestAJobThatResubmitsItselfFromAFanOutKeepsNoEarlierRun(t *testing.T) {
	type function = func(context.Context) error
	for name, fanOut := range map[string]func(context.Context, *executor.Pool, function) error{
		"group": func(ctx context.Context, p *executor.Pool, fn function) error {
			g := executor.NewGroup(ctx, p)
			g.Go(ctx, fn)
			return g.Wait()
		},
		"Map": func(ctx context.Context, p *executor.Pool, fn function) (err error) {
			for _, err = range executor.Map(ctx, p, slices.Values(upTo(1)), func(ctx context.Context, i int) (int, error) { return i, fn(ctx) }) {
				continue
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := closing(t)(executor.NewFixed(1))
			before, after := reachableBytes(), make(chan int64)
			var job func(ctx context.Context, left int) error
			job = func(ctx context.Context, left int) error {
				if left == 0 {
					after <- reachableBytes()
					return nil
				}
				return errorOf(executor.Submit(ctx, p, withoutResult(func(ctx context.Context) error {
					return fanOut(ctx, p, func(ctx context.Context) error { return job(ctx, left-1) })
				})))
			}
			require.NoError(t, job(t.Context(), 2000))
			assert.Less(t, <-after-before, int64(heapSlack))
		})
	}
}

func TestAGroupKeepsNoFinishedGroupThatItWasMadeIn(t *testing.T) {
	const pages = 2000
	p := closing(t)(executor.NewFixed(1))
	before, after, groups := reachableBytes(), make(chan int64, 1), make(chan *executor.Group, 1)
	var page func(ctx context.Context, left int)
	page = func(ctx context.Context, left int) {
		if left == 0 {
			after <- reachableBytes()
			return
		}
		g := executor.NewGroup(ctx, p)
		g.Go(ctx, func(ctx context.Context) error {
			page(ctx, left-1)
			return nil
		})
		groups <- g
	}
	handOff(t, p, func(ctx context.Context) { page(ctx, pages) })
	for range pages {
		require.NoError(t, (<-groups).Wait())
	}
	assert.Less(t, <-after-before, int64(heapSlack))
}

func TestAFunctionCannotWaitForItsOwnGroup(t *testing.T) {
	atEachSizeFor(t, withAndWithoutLimit, func(t *testing.T, size int, opts []executor.GroupOption) {
		g := executor.NewGroup(bg, closing(t)(executor.NewFixed(size)), opts...)
		var waits recorder[error]
		g.Go(bg, func(ctx context.Context) error {
			waits.add(g.Wait())
			waits.add(g.Join())
			return ctx.Err()
		})
		assertRecorded(t, &waits, executor.ErrSelfWait, executor.ErrSelfWait)
		assert.NoError(t, g.Wait(), "the group has gone on")
	})
}

func TestGroupsNestedThreeDeepEndOnOneWorkerWithJoin(t *testing.T) {
	for name, opts := range withAndWithoutLimit {
		t.Run(name, func(t *testing.T) {
			bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
				p := makePool(t, 1)
				leaves := 0
				var nest func(ctx context.Context, depth int) error
				nest = func(ctx context.Context, depth int) error {
					if depth == 0 {
						leaves++
						return nil
					}
					g := executor.NewGroup(ctx, p, opts...)
					for range 4 {
						g.Go(ctx, func(ctx context.Context) error { return nest(ctx, depth-1) })
					}
					return g.Join()
				}
				insideTask(t, p, func(ctx context.Context) { assert.NoError(t, nest(ctx, 3)) })
				assert.Equal(t, 64, leaves)
				require.NoError(t, p.Close())
				assert.EqualValues(t, 1+4+16+64, p.Stats().TaskCount)
			})
		})
	}
}

func TestGroupJoinAndTheWorkersRunEachFunctionOnce(t *testing.T) {
	bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
		p := makePool(t, 3)
		for _, limit := range []int{2, 1000} {
			insideTask(t, p, func(ctx context.Context) {
				g := executor.NewGroup(ctx, p, executor.Limit(limit))
				var nodes atomic.Int32
				var inside overlap
				walkTree(ctx, g, 8, func() {
					defer inside.enter()()
					nodes.Add(1)
					runtime.Gosched()
				})
				assert.NoError(t, g.Join())
				assert.EqualValues(t, 255, nodes.Load())
				assert.LessOrEqual(t, int(inside.most.Load()), min(limit, 3))
			})
		}
	})
}

func TestGroupWaitRunsNoFunctionOnABusyPool(t *testing.T) {
	bubbleFor(t, map[string]func(context.Context, executor.Executor) (*executor.Group, func() error){
		"Wait": func(task context.Context, e executor.Executor) (*executor.Group, func() error) {
			g := executor.NewGroup(task, e)
			return g, g.Wait
		},
		"Join without a task's context": func(_ context.Context, e executor.Executor) (*executor.Group, func() error) {
			g := executor.NewGroup(context.Background(), e)
			return g, g.Join
		},
	}, func(t *testing.T, newGroup func(context.Context, executor.Executor) (*executor.Group, func() error)) {
		p := newPool(t, 2, 2, 1)
		time.AfterFunc(time.Hour, occupy(t, p, 1).open)
		insideTask(t, p, func(ctx context.Context) {
			g, wait := newGroup(ctx, p)
			start := time.Now()
			g.Go(ctx, succeedRun)
			assert.NoError(t, wait())
			assert.Equal(t, time.Hour, time.Since(start))
		})
	})
}

func TestGroupFirstFailureCancelsTheOthersWhichStillRunUnderAlwaysRun(t *testing.T) {
	bubbleFor(t, abruptRuns, func(t *testing.T, c failingRun) {
		_, handler := recordFailures()
		p := newPool(t, 2, 2, 4, handler)
		g := executor.NewGroup(t.Context(), p, executor.AlwaysRun())
		var causes recorder[error]
		other := func(ctx context.Context) error {
			causes.add(errorOf(untilDone(ctx)))
			return ctx.Err()
		}
		g.Go(t.Context(), other)
		g.Go(t.Context(), func(ctx context.Context) error { time.Sleep(time.Second); return c.run(ctx) })
		g.Go(t.Context(), other)
		err := g.Wait()
		assert.ErrorIs(t, err, c.err)
		assert.NotErrorIs(t, err, context.Canceled)
		assert.Equal(t, []error{err, err}, causes.all())
		assert.Equal(t, err, g.Wait())
	})
}

func TestGroupCollectsErrorsWithoutCancelling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 4, handler)
		g := executor.NewGroup(t.Context(), p, executor.CollectErrors())
		g.Go(t.Context(), failRun)
		g.Go(t.Context(), panicRun)
		g.Go(t.Context(), context.Context.Err)
		err := g.Wait()
		assert.ErrorIs(t, err, errFirst)
		assert.ErrorIs(t, err, errSecond)
		assert.EqualValues(t, 2, p.Stats().FailedTaskCount)
		assert.Len(t, failures.all(), 1, "the panic")
	})
}

func TestGroupLendsValuesAndTakesCancellationFromItsOwnContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		deadline := time.Now().Add(time.Hour)
		parent, cancel := context.WithDeadline(lendingValue(t.Context(), "group"), deadline)
		defer cancel()
		ended, end := context.WithCancel(lendingValue(t.Context(), "call"))
		end()
		g := executor.NewGroup(parent, newPool(t, 2, 2, 0), executor.CollectErrors())
		for want, ctx := range map[string]context.Context{"group": context.Background(), "call": ended} {
			g.Go(ctx, func(ctx context.Context) error {
				assert.Equal(t, want, ctx.Value(lentKey{}))
				got, _ := ctx.Deadline()
				assert.Equal(t, deadline, got)
				<-ctx.Done()
				assert.Equal(t, deadline, time.Now())
				return ctx.Err()
			})
		}
		assert.ErrorIs(t, g.Wait(), context.DeadlineExceeded)
	})
}

func TestDerivingFromAGroupKeyOrSeriesContextStartsNoGoroutine(t *testing.T) {
	const children = 100
	s := newScheduledPool(t, 1)
	started := make(chan int, 1)
	derive := func(ctx context.Context) error {
		before := runtime.NumGoroutine()
		for range children {
			_, cancel := context.WithCancel(lendingValue(ctx, "wrapped"))
			defer cancel()
		}
		started <- runtime.NumGoroutine() - before
		return nil
	}
	g := executor.NewGroup(t.Context(), s)
	g.Go(t.Context(), derive)
	assert.Less(t, <-started, children/2, "group")
	require.NoError(t, g.Wait())
	require.NoError(t, newIntKeyed(t, s, 1).Execute(t.Context(), 0, func(ctx context.Context) { _ = derive(ctx) }))
	assert.Less(t, <-started, children/2, "key")
	accepted(s.ScheduleAtFixedRate(t.Context(), 0, largestDelay, derive))(t)
	assert.Less(t, <-started, children/2, "series")
}

func TestGroupContextEndsWhenWaitReturns(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	g := executor.NewGroup(t.Context(), p)
	var kept context.Context
	g.Go(t.Context(), func(ctx context.Context) error { kept = ctx; return ctx.Err() })
	require.NoError(t, g.Wait())
	assert.ErrorIs(t, kept.Err(), context.Canceled)
	assert.NoError(t, executor.NewGroup(t.Context(), p).Wait(), "an empty group")
}

func TestGroupIsNeverFailedBySaturation(t *testing.T) {
	bubbleFor(t, builtInPolicies, func(t *testing.T, policy reject.Policy) {
		p := newPool(t, 1, 1, 1, executor.WithPolicy(policy))
		g := executor.NewGroup(t.Context(), p)
		start := time.Now()
		for range 10 {
			g.Go(t.Context(), runLasting(1))
		}
		assert.Equal(t, 8*time.Second, time.Since(start), "Go waits for room")
		require.NoError(t, g.Wait())
		assert.EqualValues(t, 10, p.Stats().CompletedTaskCount)
		assert.Zero(t, p.Stats().RejectedTaskCount)
	})
}

func TestGroupGoWaitsUnderTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := executor.NewGroup(t.Context(), newPool(t, 8, 8, 8), executor.Limit(3))
		start := time.Now()
		for i := range 9 {
			g.Go(t.Context(), runLasting(1))
			assert.Equal(t, time.Duration(i/3)*time.Second, time.Since(start))
		}
		require.NoError(t, g.Wait())
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestGroupGoStopsWaiting(t *testing.T) {
	type interruption struct {
		do   func(*executor.Pool, context.CancelFunc)
		want error
	}
	for name, opts := range withAndWithoutLimit { // it waits for the pool without a limit, and for the limit with one
		t.Run(name, func(t *testing.T) {
			bubbleFor(t, map[string]interruption{
				"context":     {func(_ *executor.Pool, cancel context.CancelFunc) { cancel() }, context.Canceled},
				"Shutdown":    {func(p *executor.Pool, _ context.CancelFunc) { p.Shutdown() }, executor.ErrShutdown},
				"ShutdownNow": {func(p *executor.Pool, _ context.CancelFunc) { p.ShutdownNow() }, executor.ErrShutdown},
			}, func(t *testing.T, c interruption) {
				p := newPool(t, 1, 1, 0)
				g := executor.NewGroup(t.Context(), p, opts...)
				g.Go(t.Context(), runLasting(60))
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				time.AfterFunc(time.Second, func() { c.do(p, cancel) })
				start := time.Now()
				var ran atomic.Int32
				g.Go(ctx, countingRun(&ran))
				assert.Equal(t, time.Second, time.Since(start))
				assert.ErrorIs(t, g.Wait(), c.want)
				assert.Equal(t, time.Minute, time.Since(start))
				assert.Zero(t, ran.Load())
			})
		})
	}
}

func TestGroupOverItsLimitOccupiesNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, 4, 4)
		g := executor.NewGroup(t.Context(), p, executor.Limit(1))
		start := time.Now()
		insideTask(t, p, func(ctx context.Context) {
			for range 20 {
				g.Go(ctx, runLasting(1))
			}
		})
		synctest.Wait()
		assert.Zero(t, time.Since(start), "a task's Go never waits")
		assert.Equal(t, 1, p.Stats().ActiveCount)
		occupy(t, p, 3)
		require.NoError(t, g.Wait())
		assert.Equal(t, 20*time.Second, time.Since(start))
	})
}

func TestGroupsOwnTasksMayAddToItAfterShutdown(t *testing.T) {
	bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
		for _, opts := range withAndWithoutLimit {
			p := makePool(t, 2)
			g, other := executor.NewGroup(t.Context(), p, opts...), executor.NewGroup(t.Context(), p)
			var nodes atomic.Int32
			g.Go(t.Context(), func(ctx context.Context) error {
				p.Shutdown()
				assert.ErrorIs(t, p.Execute(ctx, noop), executor.ErrShutdown)
				other.Go(ctx, succeedRun)
				walkTree(ctx, g, 5, func() { nodes.Add(1) })
				return nil
			})
			require.NoError(t, p.AwaitTermination(t.Context()))
			assert.EqualValues(t, 31, nodes.Load())
			assert.NoError(t, g.Wait())
			assert.ErrorIs(t, other.Wait(), executor.ErrShutdown)
		}
	})
}

func TestGroupIsCancelledAndDroppedByShutdownNow(t *testing.T) {
	bubbleFor(t, withAndWithoutLimit, func(t *testing.T, opts []executor.GroupOption) {
		p := newPool(t, 1, 1, 1)
		g := executor.NewGroup(t.Context(), p, append(opts, executor.CollectErrors())...)
		var ran atomic.Int32
		g.Go(t.Context(), func(ctx context.Context) error {
			for range 5 {
				g.Go(ctx, countingRun(&ran))
			}
			assert.ErrorIs(t, errorOf(untilDone(ctx)), executor.ErrShutdown)
			g.Go(ctx, countingRun(&ran))
			return nil
		})
		synctest.Wait()
		tasks := p.ShutdownNow()
		assert.Len(t, tasks, 5)
		assert.ErrorIs(t, g.Wait(), executor.ErrShutdown)
		for _, task := range tasks {
			task.Run(t.Context())
		}
		assert.Zero(t, ran.Load())
		assert.EqualValues(t, 5, p.Stats().DroppedTaskCount)
	})
}

func TestGroupFailsWhenAFunctionIsRemoved(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	occupy(t, p, 1)
	g := executor.NewGroup(t.Context(), p)
	g.Go(t.Context(), succeedRun)
	assert.Len(t, p.Remove(func(executor.Task) bool { return true }), 1)
	assert.ErrorIs(t, g.Wait(), executor.ErrDiscarded)
}

func TestGroupFailsWhenAHookDropsAFunction(t *testing.T) {
	_, handler := recordFailures()
	g := executor.NewGroup(t.Context(), newPool(t, 1, 1, 1, handler, executor.WithHooks(executor.Hooks{
		BeforeExecute: func(context.Context, executor.Task) { panic(errFirst) },
	})))
	g.Go(t.Context(), succeedRun)
	assert.ErrorIs(t, g.Wait(), errFirst)
}

func TestGroupRunsOnAScheduledPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 2, executor.WithQueueCapacity(1))
		scheduleClock(t, s, time.Hour)
		start := time.Now()
		g := executor.NewGroup(t.Context(), s)
		var nodes atomic.Int32
		for range 10 {
			walkTree(t.Context(), g, 4, func() { nodes.Add(1) })
		}
		require.NoError(t, g.Wait())
		assert.EqualValues(t, 150, nodes.Load())
		assert.Zero(t, time.Since(start), "the delayed task holds nothing up")
	})
}

func TestGroupNamesABadArgument(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	ctx := t.Context()
	var noContext context.Context
	for names, g := range map[string]*executor.Group{
		"context is nil":  executor.NewGroup(noContext, p),
		"executor is nil": executor.NewGroup(ctx, nil),
		"option is nil":   executor.NewGroup(ctx, p, nil),
		"limit is 0":      executor.NewGroup(ctx, p, executor.Limit(0)),
	} {
		g.Go(ctx, succeedRun)
		assert.ErrorContains(t, g.Wait(), names)
		assert.ErrorContains(t, g.Join(), names)
	}
	g := executor.NewGroup(ctx, p, executor.CollectErrors())
	g.Go(noContext, succeedRun)
	g.Go(ctx, nil)
	assert.ErrorContains(t, g.Wait(), "context is nil")
	assert.ErrorContains(t, g.Wait(), "function is nil")
	assert.Zero(t, p.Stats().LargestPoolSize)
}

func TestGroupRacingShutdownNeverLooksCompleteWhenItIsNot(t *testing.T) {
	for name, now := range bothShutdowns {
		t.Run(name, func(t *testing.T) {
			bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
				_, handler := recordFailures()
				for round := range 10 {
					p := makePool(t, 2, handler)
					g := executor.NewGroup(t.Context(), p, executor.Limit(1+round%4))
					var nodes atomic.Int32
					reached := make(chan struct{})
					walkTree(t.Context(), g, 5, func() {
						if nodes.Add(1) == int32(1+3*round) {
							close(reached)
						}
						runtime.Gosched()
					})
					<-reached
					now.apply(p)
					err := g.Wait()
					if now && nodes.Load() < 31 {
						require.ErrorIs(t, err, executor.ErrShutdown)
					} else {
						require.NoError(t, err)
						require.EqualValues(t, 31, nodes.Load())
					}
					require.NoError(t, p.AwaitTermination(t.Context()))
					require.EqualValues(t, nodes.Load(), p.Stats().TaskCount)
				}
			})
		})
	}
}

func TestGroupFunctionsKeepTheirOrderBeyondTheQueueOfASinglePool(t *testing.T) {
	for _, capacity := range []int{0, 1, 2} {
		for _, total := range []int{6, 30} { // beyond six, each function adds one more as it runs
			simulate(t, fmt.Sprintf("capacity %d/%d functions", capacity, total), func(t *testing.T) {
				g := executor.NewGroup(bg, closing(t)(executor.NewSingle(executor.WithQueueCapacity(capacity))))
				var order recorder[int]
				var add func(context.Context, int)
				add = func(ctx context.Context, i int) {
					g.Go(ctx, func(ctx context.Context) error {
						if order.add(i); i+6 < total {
							add(ctx, i+6)
						}
						return nil
					})
				}
				g.Go(bg, func(ctx context.Context) error {
					for i := range 6 {
						add(ctx, i)
					}
					return nil
				})
				require.NoError(t, g.Wait())
				assert.Equal(t, upTo(total), order.all())
			})
		}
	}
}

func TestGroupLendsItsValuesUnderEitherEmptyContext(t *testing.T) {
	bubbleFor(t, map[string]context.Context{"Background": bg, "TODO": context.TODO()}, func(t *testing.T, empty context.Context) {
		g := executor.NewGroup(lendingValue(bg, "group"), newPool(t, 1, 1, 1))
		var got any
		g.Go(empty, func(ctx context.Context) error { got = ctx.Value(lentKey{}); return nil })
		require.NoError(t, g.Wait())
		assert.Equal(t, "group", got)
	})
}

// groupShapes make a group that runs size functions at a time, each holding the rest back differently.
var groupShapes = map[string]groupShape{
	"queued": func(t *testing.T, size int) (*executor.Pool, []executor.GroupOption) {
		return closing(t)(executor.NewFixed(size)), nil
	},
	"waiting for room": func(t *testing.T, size int) (*executor.Pool, []executor.GroupOption) {
		return newPool(t, size, size, 1), nil
	},
	"over the limit": func(t *testing.T, size int) (*executor.Pool, []executor.GroupOption) {
		return closing(t)(executor.NewFixed(100)), []executor.GroupOption{executor.Limit(size)}
	},
}

type groupShape func(t *testing.T, size int) (*executor.Pool, []executor.GroupOption)

// failingThird gives g a hundred functions of a second each, of which the third fails after half of
// that. It returns how many have started.
func failingThird(g *executor.Group) *atomic.Int32 {
	calls := new(atomic.Int32)
	for range 100 {
		g.Go(bg, func(ctx context.Context) error {
			if calls.Add(1) == 3 {
				time.Sleep(time.Second / 2)
				return errFirst
			}
			return runLasting(1)(ctx)
		})
	}
	return calls
}

func TestGroupStartsNothingAfterItsFirstError(t *testing.T) {
	atEachSizeFor(t, groupShapes, func(t *testing.T, size int, shape groupShape) {
		p, opts := shape(t, size)
		g, start := executor.NewGroup(bg, p, opts...), time.Now()
		calls := failingThird(g)
		assert.Equal(t, errFirst, g.Wait())
		want := map[int]struct {
			calls int
			after time.Duration
		}{1: {3, 2500 * time.Millisecond}, 2: {4, 2 * time.Second}, 8: {8, time.Second}}[size]
		assert.Equal(t, want.after, time.Since(start), "Wait returns with the last function that was running")
		require.NoError(t, p.Close())
		assert.EqualValues(t, want.calls, calls.Load())
		assert.EqualValues(t, want.calls, p.Stats().CompletedTaskCount)
	})
}

func TestGroupRunsEverythingAfterAnErrorWhenAsked(t *testing.T) {
	for name, opt := range map[string]executor.GroupOption{"AlwaysRun": executor.AlwaysRun(), "CollectErrors": executor.CollectErrors()} {
		t.Run(name, func(t *testing.T) {
			atEachSizeFor(t, groupShapes, func(t *testing.T, size int, shape groupShape) {
				p, opts := shape(t, size)
				g := executor.NewGroup(bg, p, append(opts, opt)...)
				calls := failingThird(g)
				assert.ErrorIs(t, g.Wait(), errFirst)
				assert.EqualValues(t, 100, calls.Load())
				assert.Zero(t, p.Stats().DroppedTaskCount)
			})
		})
	}
}

func TestGroupBehindOtherWorkEndsAtItsDeadline(t *testing.T) {
	type shape struct {
		capacity int
		opts     []executor.GroupOption
	}
	atEachSizeFor(t, map[string]shape{
		"queued":            {8, nil},
		"collecting errors": {8, []executor.GroupOption{executor.CollectErrors()}},
		"waiting for room":  {1, nil},
		"over the limit":    {8, []executor.GroupOption{executor.Limit(1)}},
	}, func(t *testing.T, size int, c shape) {
		failures, handler := recordFailures()
		p := newPool(t, size, size, c.capacity, handler)
		defer time.AfterFunc(time.Minute, occupy(t, p, size).open).Stop()
		start := time.Now()
		g := executor.NewGroup(expiring(t, bg, 100*time.Millisecond), p, c.opts...)
		var ran atomic.Int32
		for range 3 {
			g.Go(bg, countingRun(&ran))
		}
		assert.ErrorIs(t, g.Wait(), context.DeadlineExceeded)
		assert.Equal(t, 100*time.Millisecond, time.Since(start))
		assert.Zero(t, atRest(p).QueueLen)
		assert.Positive(t, p.Stats().DroppedTaskCount)
		require.NoError(t, p.Close())
		assert.Zero(t, ran.Load())
		assert.Empty(t, failures.all())
	})
}

func TestGroupWaitIsNilOnlyIfEveryFunctionRan(t *testing.T) {
	atEachSizeFor(t, map[string]int{"all had started": 0, "one had not": 1}, func(t *testing.T, size, extra int) {
		p := closing(t)(executor.NewFixed(size))
		ctx, cancel := context.WithCancelCause(bg)
		g, start := executor.NewGroup(ctx, p), time.Now()
		for range size + extra {
			g.Go(bg, runLasting(60))
		}
		elapse(time.Second)
		cancel(errPlanted)
		assert.EqualValues(t, extra, atRest(p).DroppedTaskCount, "before anybody calls Wait")
		assert.ErrorIs(t, g.Wait(), []error{nil, errPlanted}[extra])
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestGroupWhoseContextHasEndedRunsNothingUnlessAsked(t *testing.T) {
	atEachSizeFor(t, withAndWithoutLimit, func(t *testing.T, size int, opts []executor.GroupOption) {
		p := closing(t)(executor.NewFixed(size))
		var ran atomic.Int32
		g := executor.NewGroup(endedContext(), p, opts...)
		g.Go(bg, countingRun(&ran))
		assert.ErrorIs(t, g.Wait(), errPlanted)

		g = executor.NewGroup(bg, p, opts...)
		require.NoError(t, g.Wait())
		g.Go(bg, countingRun(&ran))
		assert.Error(t, g.Wait(), "the first Wait ended the context")
		assert.Zero(t, ran.Load())

		g = executor.NewGroup(endedContext(), p, append(opts, executor.AlwaysRun())...)
		for range 10 {
			g.Go(bg, func(ctx context.Context) error {
				assert.ErrorIs(t, context.Cause(ctx), errPlanted)
				return countingRun(&ran)(ctx)
			})
		}
		assert.NoError(t, g.Wait())
		assert.EqualValues(t, 10, ran.Load())
	})
}

func TestAlwaysRunWaitsPastTheDeadlineButNotPastShutdownNow(t *testing.T) {
	atEachSizeFor(t, bothShutdowns, func(t *testing.T, size int, now shutdownKind) {
		p := closing(t)(executor.NewFixed(size))
		busy := occupy(t, p, size)
		g := executor.NewGroup(expiring(t, bg, time.Second), p, executor.AlwaysRun())
		var ran atomic.Int32
		g.Go(bg, countingRun(&ran))
		result := callAside(g.Wait)
		elapse(time.Minute)
		require.Empty(t, result.all())
		now.apply(p)
		busy.open()
		if now {
			assertRecorded(t, result, executor.ErrShutdown)
			assert.Zero(t, ran.Load())
		} else {
			assertRecorded(t, result, nil)
			assert.EqualValues(t, 1, ran.Load())
		}
	})
}

func TestGroupGoTakesOptionsAfterThoseOfEach(t *testing.T) {
	bubbleFor(t, withAndWithoutLimit, func(t *testing.T, opts []executor.GroupOption) {
		p := newPool(t, 1, 1, 4)
		timings, _ := observeTimings(t, p)
		g := executor.NewGroup(bg, p, append(opts, executor.CollectErrors(), executor.Each(executor.TaskName("each"), executor.Timeout(time.Second)))...)
		g.Go(bg, awaitRun, executor.TaskName("own"))
		g.Go(bg, awaitRun, executor.Timeout(time.Minute))
		g.Go(bg, awaitRun)
		assert.ErrorIs(t, g.Wait(), context.DeadlineExceeded)
		var got []string
		for _, timing := range timings.settled() {
			got = append(got, fmt.Sprint(timing.Name, " ", timing.Run))
		}
		assert.Equal(t, []string{"own 1s", "each 1m0s", "each 1s"}, got)
	})
}

func TestGroupFunctionWithATimeoutEndsWithTheGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := executor.NewGroup(bg, newPool(t, 2, 2, 1)), time.Now()
		g.Go(bg, awaitRun, executor.Timeout(time.Hour))
		synctest.Wait()
		g.Go(bg, failRun)
		assert.ErrorIs(t, g.Wait(), errFirst)
		assert.Zero(t, time.Since(start))
	})
}

func TestGroupCallsOnDropForEachFunctionThatDoesNotRun(t *testing.T) {
	bubbleFor(t, withAndWithoutLimit, func(t *testing.T, opts []executor.GroupOption) {
		p := newPool(t, 1, 1, 4)
		occupy(t, p, 1)
		var drops recorder[error]
		ctx, cancel := context.WithCancelCause(bg)
		g := executor.NewGroup(ctx, p, append(opts, executor.Each(executor.OnDrop(drops.add)))...)
		g.Go(bg, failRun)
		cancel(errPlanted)
		g.Go(bg, failRun)
		assert.ErrorIs(t, g.Wait(), errPlanted)
		assertRecorded(t, &drops, errPlanted, errPlanted)
	})
}

func TestGroupTryGoNeitherWaitsNorFailsTheGroup(t *testing.T) {
	bubbleFor(t, withAndWithoutLimit, func(t *testing.T, opts []executor.GroupOption) {
		p := newPool(t, 1, 1, 0, executor.WithPolicy(reject.Block()))
		g, held := executor.NewGroup(bg, p, opts...), newGate(t)
		require.True(t, g.TryGo(bg, func(ctx context.Context) error {
			assert.False(t, g.TryGo(ctx, failRun), "from a function")
			held.wait(ctx)
			return nil
		}))
		assert.False(t, g.TryGo(bg, failRun, executor.OnDrop(func(error) { t.Error("OnDrop was called") })))
		synctest.Wait()
		held.open()
		synctest.Wait()
		assert.True(t, g.TryGo(bg, succeedRun))
		assert.NoError(t, g.Wait())
		assert.Zero(t, p.Stats().RejectedTaskCount)
	})
}

func TestGroupTryGoFailsTheGroupForAnyOtherRefusal(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	p.Shutdown()
	g := executor.NewGroup(bg, p)
	assert.False(t, g.TryGo(bg, succeedRun))
	assert.ErrorIs(t, g.Wait(), executor.ErrShutdown)
	assert.False(t, new(executor.Group).TryGo(bg, succeedRun))
}

func TestGroupNamesABadTaskOption(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	for want, opt := range map[string]executor.TaskOption{
		"task option is nil": nil, "timeout": executor.Timeout(0), "OnFull": executor.OnFull(reject.Abort()), "CatchUp": executor.CatchUp(),
	} {
		own, each := executor.NewGroup(bg, p), executor.NewGroup(bg, p, executor.Each(opt))
		own.Go(bg, failRun, opt)
		each.Go(bg, failRun)
		assert.ErrorContains(t, own.Wait(), want)
		assert.ErrorContains(t, each.Wait(), want)
	}
}

func TestAFunctionThatAnothersTimeoutStopsIsCancelledAndHasNotFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		group := executor.NewGroup(bg, p)
		for _, limit := range []time.Duration{time.Second, time.Hour} {
			group.Go(bg, func(ctx context.Context) error {
				<-ctx.Done()
				return context.Cause(ctx)
			}, executor.Timeout(limit))
		}
		require.ErrorIs(t, group.Wait(), context.DeadlineExceeded)
		assert.EqualValues(t, 1, atRest(p).FailedTaskCount)
	})
}
