package executor_test

import (
	"context"
	"math"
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

const largestDelay = time.Duration(math.MaxInt64)

// newScheduledPool returns a scheduled pool that stops at cleanup.
func newScheduledPool(t *testing.T, core int, opts ...executor.Option) *executor.ScheduledPool {
	t.Helper()
	s, err := executor.NewScheduled(core, opts...)
	require.NoError(t, err)
	t.Cleanup(func() {
		s.ShutdownNow()
		require.NoError(t, s.AwaitTermination(context.Background()))
	})
	return s
}

// scheduleClock schedules a task that returns how long after this call it started.
func scheduleClock(t *testing.T, s *executor.ScheduledPool, delay time.Duration, opts ...executor.TaskOption) *executor.ScheduledFuture[time.Duration] {
	t.Helper()
	start := time.Now()
	return accepted(executor.Schedule(context.Background(), s, delay, func(context.Context) (time.Duration, error) {
		return time.Since(start), nil
	}, opts...))(t)
}

func assertStartsAfter(t *testing.T, want time.Duration, f *executor.ScheduledFuture[time.Duration]) {
	t.Helper()
	got, err := f.Get(context.Background())
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestScheduleStartsEachTaskWhenItIsDue(t *testing.T) {
	bubbleFor(t, map[string]int{"core 0": 0, "core 1": 1, "core 3": 3}, func(t *testing.T, core int) {
		s := newScheduledPool(t, core)
		futures := map[time.Duration]*executor.ScheduledFuture[time.Duration]{}
		for _, delay := range []time.Duration{time.Hour, time.Second, 1, time.Minute, 0, -time.Hour, math.MinInt64} {
			futures[delay] = scheduleClock(t, s, delay)
			synctest.Wait() // so that each new earliest task finds the workers asleep
		}
		for delay, f := range futures {
			assertStartsAfter(t, max(delay, 0), f)
		}
		assert.Equal(t, max(core, 1), s.Stats().LargestPoolSize)
	})
}

func TestScheduleRunsEqualDueTimesInSubmissionOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1)
		var order recorder[int]
		for i := range 100 {
			accepted(executor.Schedule(t.Context(), s, time.Duration(100-i)*time.Second, func(context.Context) (int, error) {
				order.add(i)
				return i, nil
			}))(t)
			time.Sleep(time.Second)
		}
		require.NoError(t, s.Close())
		assert.Equal(t, upTo(100), order.all())
	})
}

func TestScheduleTreatsNegativeDelayExecuteAndSubmitAsDueNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1)
		busy := occupy(t, s, 1)
		var order recorder[int]
		record := func(i int) func(context.Context) (int, error) {
			return func(context.Context) (int, error) { order.add(i); return i, nil }
		}
		accepted(executor.Schedule(t.Context(), s, time.Second, record(0)))(t)
		time.Sleep(time.Minute)
		require.NoError(t, s.Execute(context.Background(), order.task(1)))
		accepted(executor.Schedule(t.Context(), s, -time.Hour, record(2)))(t)
		accepted(executor.Submit(t.Context(), s, record(3)))(t)
		accepted(executor.Schedule(t.Context(), s, 0, record(4)))(t)
		busy.open()
		require.NoError(t, s.Close())
		assert.Equal(t, upTo(5), order.all())
	})
}

func TestScheduledTasksThatFallDueTogetherUseEveryWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 4)
		for range 5 {
			accepted(executor.Schedule(t.Context(), s, time.Second, untilDone))(t)
		}
		time.Sleep(time.Second)
		synctest.Wait()
		assert.Equal(t, 4, s.Stats().ActiveCount)
		assert.Equal(t, 1, s.Stats().QueueLen)
	})
}

func TestScheduledTaskIsNotHeldUpByABlockedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 2)
		accepted(executor.Schedule(t.Context(), s, time.Second, untilDone))(t)
		assertStartsAfter(t, time.Minute, scheduleClock(t, s, time.Minute))
	})
}

func TestScheduledFutureDelayCountsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := scheduleClock(t, newScheduledPool(t, 1), time.Minute)
		assert.Equal(t, time.Minute, f.Delay())
		time.Sleep(45 * time.Second)
		assert.Equal(t, 15*time.Second, f.Delay())
		time.Sleep(45 * time.Second)
		assert.Equal(t, -30*time.Second, f.Delay())
	})
}

func TestScheduledCoreZeroHasOneWorkerWhileItHasTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		s := newScheduledPool(t, 0, executor.WithKeepAlive(time.Second), executor.WithFactory(
			factory.Func(func(ctx context.Context, _ factory.Worker) (context.Context, func(), error) {
				started.Add(1)
				return ctx, nil, nil
			})))
		// A worker that woke after each keep-alive would take a billion turns to get there.
		const decades = 1e9 * time.Second
		assertStartsAfter(t, decades, scheduleClock(t, s, decades))
		assert.EqualValues(t, 1, started.Load())
		time.Sleep(2 * time.Second)
		assert.Zero(t, s.Stats().PoolSize)

		f := scheduleClock(t, s, time.Hour)
		time.Sleep(time.Minute)
		assert.Equal(t, 1, s.Stats().PoolSize)
		require.True(t, f.Cancel())
		time.Sleep(2 * time.Second)
		assert.Zero(t, s.Stats().PoolSize, "a cancelled task keeps no worker")
	})
}

func TestLargestDelayBlocksNothingAndCanBeCancelledAfterShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1)
		busy := occupy(t, s, 1)
		overdue := scheduleClock(t, s, 0)
		time.Sleep(time.Hour)
		never := scheduleClock(t, s, largestDelay)
		busy.open()
		assertStartsAfter(t, time.Hour, overdue)
		assertStartsAfter(t, time.Second, scheduleClock(t, s, time.Second))
		assert.Greater(t, never.Delay(), largestDelay-2*time.Hour)

		s.Shutdown()
		time.Sleep(24 * time.Hour)
		require.Equal(t, executor.ShuttingDown, s.State())
		require.True(t, never.Cancel())
		synctest.Wait()
		assert.Equal(t, executor.Terminated, s.State())
	})
}

func TestScheduledTaskStopsCountingOnceCancelled(t *testing.T) {
	bubbleFor(t, map[string]bool{"by Cancel": true, "by its context": false}, func(t *testing.T, byCancel bool) {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var drops recorder[error]
		f := accepted(executor.Schedule(ctx, s, time.Hour, giving(1, nil), executor.OnDrop(drops.add)))(t)
		require.Equal(t, 1, s.Stats().QueueLen)
		if byCancel {
			require.True(t, f.Cancel())
		} else {
			cancel()
			synctest.Wait()
		}
		require.Len(t, drops.all(), 1)
		assert.ErrorIs(t, drops.all()[0], context.Canceled)
		assert.ErrorIs(t, errorOf(f.Get(t.Context())), context.Canceled)
		stats := s.Stats()
		assert.Zero(t, stats.QueueLen)
		assert.Zero(t, stats.TaskCount)
		assert.EqualValues(t, 1, stats.DroppedTaskCount)

		assertStartsAfter(t, 2*time.Hour, scheduleClock(t, s, 2*time.Hour))
		assert.EqualValues(t, 1, s.Stats().CompletedTaskCount)
	})
}

func TestScheduleThenCancelLeavesTheHeapWhereItBegan(t *testing.T) {
	s := newScheduledPool(t, 1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	pairs, fn := fullSizeOr(1_000_000, 10_000), giving(0, nil)
	before := reachableBytes()
	for range pairs {
		if f, err := executor.Schedule(ctx, s, time.Hour, fn); err != nil || !f.Cancel() {
			t.Fatal("no task to cancel:", err)
		}
	}
	assert.Less(t, reachableBytes()-before, int64(heapSlack))
	assert.EqualValues(t, pairs, s.Stats().DroppedTaskCount)
}

func TestScheduleTimeoutCountsFromTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		f := accepted(executor.Schedule(t.Context(), newScheduledPool(t, 1), time.Hour, untilDone, executor.Timeout(time.Second)))(t)
		assert.ErrorIs(t, errorOf(f.Get(t.Context())), context.DeadlineExceeded)
		assert.Equal(t, time.Hour+time.Second, time.Since(start))
	})
}

func TestScheduledShutdownKeepsDelayedTasks(t *testing.T) {
	bubbleFor(t, map[string]int{"core 0": 0, "core 1": 1, "core 3": 3}, func(t *testing.T, core int) {
		s := newScheduledPool(t, core)
		s.PrestartAllCoreWorkers()
		start := time.Now()
		soon, late := scheduleClock(t, s, time.Second), scheduleClock(t, s, time.Hour)
		s.Shutdown()
		assert.ErrorIs(t, errorOf(executor.Schedule(t.Context(), s, 0, giving(1, nil))), executor.ErrShutdown)
		assert.ErrorIs(t, s.Execute(t.Context(), noop), executor.ErrShutdown)
		require.NoError(t, s.AwaitTermination(t.Context()))
		assert.Equal(t, time.Hour, time.Since(start))
		assertStartsAfter(t, time.Second, soon)
		assertStartsAfter(t, time.Hour, late)
	})
}

func TestDropDelayedOnShutdownStillRunsWhatIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithDropDelayedOnShutdown())
		busy := occupy(t, s, 1)
		due, early := scheduleClock(t, s, time.Second), scheduleClock(t, s, time.Second+1)
		time.Sleep(time.Second)
		var ran recorder[string]
		require.NoError(t, s.Execute(context.Background(), ran.task("executed")))
		s.Shutdown()
		assert.ErrorIs(t, errorOf(early.Get(t.Context())), executor.ErrShutdown)
		busy.open()
		synctest.Wait()
		assert.Equal(t, executor.Terminated, s.State())
		assertStartsAfter(t, time.Second, due)
		assert.Equal(t, []string{"executed"}, ran.all())
	})
}

func namesOfTasks(tasks []executor.Task) (names []string) {
	for _, task := range tasks {
		names = append(names, task.Name())
	}
	return names
}

func TestScheduledShutdownNowHandsBackEverythingInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithKeepPeriodicOnShutdown())
		occupy(t, s, 1)
		never := scheduleClock(t, s, largestDelay, executor.TaskName("never"))
		series := accepted(s.ScheduleAtFixedRate(t.Context(), time.Minute, time.Minute, succeedRun, executor.TaskName("series")))(t)
		due := scheduleClock(t, s, 0, executor.TaskName("due"))
		require.NoError(t, s.Execute(t.Context(), noop, executor.TaskName("executed")))

		assert.Equal(t, []string{"due", "executed", "series", "never"}, namesOfTasks(s.ShutdownNow()))
		assert.ErrorIs(t, errorOf(never.Get(t.Context())), executor.ErrShutdown)
		assert.ErrorIs(t, errorOf(series.Get(t.Context())), executor.ErrShutdown)
		assert.ErrorIs(t, errorOf(due.Get(t.Context())), executor.ErrShutdown)
	})
}

func TestScheduledDrainReportsWhatItGivesUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, handler := recordFailures()
		s := newScheduledPool(t, 1, handler)
		soon, late := scheduleClock(t, s, time.Second), scheduleClock(t, s, time.Hour)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		assert.ErrorIs(t, s.Drain(ctx), context.DeadlineExceeded)
		assertStartsAfter(t, time.Second, soon)
		assert.ErrorIs(t, errorOf(late.Get(t.Context())), executor.ErrShutdown)
		require.Len(t, failures.all(), 1)
		assert.ErrorIs(t, failures.all()[0], executor.ErrShutdown)
	})
}

func TestBoundedScheduledPoolRunsOnlyDueOneShotTasksOnTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.CallerRuns()))
		occupy(t, s, 1)
		scheduleClock(t, s, time.Hour)

		assert.ErrorIs(t, errorOf(executor.Schedule(t.Context(), s, 1, giving(1, nil))), executor.ErrSaturated)
		assert.ErrorIs(t, errorOf(s.ScheduleAtFixedRate(t.Context(), 0, time.Second, succeedRun)), executor.ErrSaturated)
		assert.ErrorIs(t, errorOf(s.ScheduleWithFixedDelay(t.Context(), 0, time.Second, succeedRun)), executor.ErrSaturated)
		assertStartsAfter(t, 0, scheduleClock(t, s, 0))
		assert.EqualValues(t, 4, s.Stats().RejectedTaskCount)
	})
}

func TestBoundedScheduledPoolRefusesNoDueTaskWhileAWorkerIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 2, executor.WithQueueCapacity(1))
		scheduleClock(t, s, time.Hour)
		require.ErrorIs(t, errorOf(executor.Schedule(t.Context(), s, time.Hour, giving(1, nil))), executor.ErrSaturated)
		for range 100 {
			assertStartsAfter(t, 0, scheduleClock(t, s, 0))
		}
		occupy(t, s, 2)
		assert.ErrorIs(t, s.Execute(t.Context(), noop), executor.ErrSaturated)
	})
}

func TestBoundedScheduledPoolBlocksWithoutMovingTheDueTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.Block()))
		start := time.Now()
		scheduleClock(t, s, time.Minute)
		f := scheduleClock(t, s, time.Hour)
		assert.Equal(t, time.Minute, time.Since(start))
		assertStartsAfter(t, time.Hour, f)
	})
}

func TestBoundedScheduledPoolDiscardsTheTaskThatWouldRunLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(2), executor.WithPolicy(reject.DiscardOldest()))
		second, hour := scheduleClock(t, s, time.Second), scheduleClock(t, s, time.Hour)
		minute, day := scheduleClock(t, s, time.Minute), scheduleClock(t, s, 24*time.Hour)
		assert.ErrorIs(t, errorOf(hour.Get(t.Context())), executor.ErrDiscarded)
		assert.ErrorIs(t, errorOf(day.Get(t.Context())), executor.ErrDiscarded)
		assertStartsAfter(t, time.Second, second)
		assertStartsAfter(t, time.Minute, minute)
	})
}

func TestScheduledPoolResizes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 2, executor.WithName("timers"))
		assert.Equal(t, "timers", s.Name())
		assert.True(t, s.PrestartCoreWorker())
		assert.Equal(t, 1, s.PrestartAllCoreWorkers())
		assert.False(t, s.PrestartCoreWorker())

		busy := occupy(t, s, 2)
		queued := scheduleClock(t, s, 0)
		require.NoError(t, s.SetCorePoolSize(3))
		assertStartsAfter(t, 0, queued)
		busy.open()

		delayed := scheduleClock(t, s, time.Hour)
		require.NoError(t, s.SetCorePoolSize(0))
		synctest.Wait()
		assert.Equal(t, 1, s.Stats().PoolSize)
		assertStartsAfter(t, time.Hour, delayed)

		assert.ErrorContains(t, s.SetCorePoolSize(-1), "core")
		assert.Zero(t, s.Stats().CorePoolSize)
	})
}

func TestScheduledWaitIsObservedFromTheDueTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1)
		busy := occupy(t, s, 1)
		var timings recorder[executor.Timing]
		defer accepted(s.Observe(timings.add))(t)()
		f := scheduleClock(t, s, time.Hour)
		time.Sleep(time.Hour + time.Second)
		busy.open()
		assertStartsAfter(t, time.Hour+time.Second, f)
		require.Len(t, timings.all(), 1)
		assert.Equal(t, time.Second, timings.all()[0].Wait)
	})
}

func TestSchedulingNamesABadArgument(t *testing.T) {
	s := newScheduledPool(t, 1)
	ctx, fn := t.Context(), giving(1, nil)
	var noContext context.Context
	var noPool *executor.ScheduledPool
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for i, c := range []struct {
		names string
		err   error
	}{
		{"core", errorOf(executor.NewScheduled(-1))},
		{"capacity", errorOf(executor.NewScheduled(1, executor.WithQueueCapacity(0)))},
		{"WithDropDelayedOnShutdown", errorOf(executor.NewFixed(1, executor.WithDropDelayedOnShutdown()))},
		{"WithKeepPeriodicOnShutdown", errorOf(executor.NewFixed(1, executor.WithKeepPeriodicOnShutdown()))},
		{"context is nil", errorOf(executor.Schedule(noContext, s, 0, fn))},
		{"executor is nil", errorOf(executor.Schedule(ctx, noPool, 0, fn))},
		{"function", errorOf(executor.Schedule[int](ctx, s, 0, nil))},
		{"canceled", errorOf(executor.Schedule(ended, s, 0, fn))},
		{"CatchUp", errorOf(executor.Schedule(ctx, s, 0, fn, executor.CatchUp()))},
		{"StopOnFailure", s.Execute(ctx, noop, executor.StopOnFailure())},
		{"period", errorOf(s.ScheduleAtFixedRate(ctx, 0, 0, succeedRun))},
		{"period", errorOf(s.ScheduleAtFixedRate(ctx, 0, -1, succeedRun))},
		{"delay", errorOf(s.ScheduleWithFixedDelay(ctx, 0, 0, succeedRun))},
		{"delay", errorOf(s.ScheduleWithFixedDelay(ctx, 0, -1, succeedRun))},
		{"function", errorOf(s.ScheduleAtFixedRate(ctx, 0, 1, nil))},
		{"context is nil", errorOf(s.ScheduleAtFixedRate(noContext, 0, 1, succeedRun))},
		{"executor is nil", errorOf(noPool.ScheduleAtFixedRate(ctx, 0, 1, succeedRun))},
		{"canceled", errorOf(s.ScheduleWithFixedDelay(ended, 0, 1, succeedRun))},
	} {
		assert.ErrorContains(t, c.err, c.names, "case %d", i)
	}
	assert.Zero(t, s.Stats().LargestPoolSize)
}

func TestScheduledTasksRacingCancelAndShutdownEachHaveOneFate(t *testing.T) {
	bubbleFor(t, bothShutdowns, func(t *testing.T, shutdown shutdownKind) {
		for round := range 20 {
			s := newScheduledPool(t, round%3, executor.WithDropDelayedOnShutdown())
			var fates [30]atomic.Int32
			var wg sync.WaitGroup
			for i := range fates {
				f := accepted(executor.Schedule(t.Context(), s, time.Duration(i%3), func(context.Context) (int32, error) {
					return fates[i].Add(1), nil
				}, executor.OnDrop(func(error) { fates[i].Add(1) })))(t)
				if i%2 == 0 {
					wg.Go(func() { time.Sleep(time.Nanosecond); f.Cancel() })
				}
			}
			time.Sleep(time.Nanosecond)
			yieldTimes(round)
			shutdown.apply(s)
			require.NoError(t, s.AwaitTermination(t.Context()))
			for i := range fates {
				require.EqualValues(t, 1, fates[i].Load(), "task %d", i)
			}
			stats := s.Stats()
			require.EqualValues(t, len(fates), stats.CompletedTaskCount+stats.DroppedTaskCount)
			wg.Wait()
		}
	})
}
