package executor_test

import (
	"context"
	"math"
	"runtime"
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

func TestSubmissionRefusedAfterShutdownStartsNoWorkerForDelayedTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 2)
		delayed := scheduleClock(t, s, time.Hour)
		s.Shutdown()
		assert.ErrorIs(t, s.Execute(bg, forbidden(t)), executor.ErrShutdown)
		assert.Equal(t, 1, s.Stats().LargestPoolSize)
		assertStartsAfter(t, time.Hour, delayed)
	})
}

func TestWorkerThatStayedForADelayedTaskExpiresOnceThereIsAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow *gate
		var exits recorder[struct{}]
		s := newScheduledPool(t, 2, executor.WithKeepAlive(time.Second), executor.WithCoreTimeout(),
			onCleanup(func() { exits.add(struct{}{}) }),
			onPrepare(func(w factory.Worker) error {
				if w.ID == 2 { // so that only the first can expire
					slow.wait(bg)
				}
				return nil
			}))
		slow = newGate(t)
		delayed := scheduleClock(t, s, time.Hour)
		elapse(time.Minute)
		require.Empty(t, exits.all())

		go s.PrestartCoreWorker()
		elapse(time.Second)
		assert.Len(t, exits.all(), 1)
		slow.open()
		assertStartsAfter(t, time.Hour, delayed)
	})
}

// seriesStarter is either way to start a series.
type seriesStarter func(*executor.ScheduledPool, context.Context, time.Duration, time.Duration, func(context.Context) error, ...executor.TaskOption) (*executor.ScheduledFuture[struct{}], error)

var bothSeries = map[string]seriesStarter{
	"fixed rate":  (*executor.ScheduledPool).ScheduleAtFixedRate,
	"fixed delay": (*executor.ScheduledPool).ScheduleWithFixedDelay,
}

func TestSeriesKeepsItsTimes(t *testing.T) {
	type timetable struct {
		start seriesStarter
		opts  []executor.TaskOption
		want  []int
	}
	bubbleFor(t, map[string]timetable{
		"fixed rate":  {bothSeries["fixed rate"], nil, []int{5, 15, 50, 55, 65, 75}},
		"catching up": {bothSeries["fixed rate"], []executor.TaskOption{executor.CatchUp()}, []int{5, 15, 50, 51, 51, 55, 65, 75}},
		"fixed delay": {bothSeries["fixed delay"], nil, []int{5, 18, 63, 74}},
	}, func(t *testing.T, c timetable) {
		s := newScheduledPool(t, 4)
		s.PrestartAllCoreWorkers() // so that an overlapping run would find a worker
		fn, starts := scripted(runLasting(3), runLasting(35), runLasting(1))
		accepted(c.start(s, t.Context(), 5*time.Second, 10*time.Second, fn, c.opts...))(t)
		time.Sleep(80 * time.Second)
		assert.Equal(t, c.want, starts.all())
		assert.EqualValues(t, len(c.want), s.Stats().CompletedTaskCount)
	})
}

func TestSeriesGoesOnAfterAnErrorAPanicAndAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, handler := recordFailures()
		s := newScheduledPool(t, 1, handler)
		fn, starts := scripted(failRun, panicRun, runLasting(35))
		f := accepted(s.ScheduleAtFixedRate(t.Context(), 0, 10*time.Second, fn))(t)
		synctest.Wait()
		assert.Equal(t, []error{errFirst}, failures.all(), "reported at once")

		time.Sleep(74 * time.Second)
		assert.Equal(t, []int{0, 10, 20, 55, 60, 70}, starts.all())
		assert.Equal(t, 6*time.Second, f.Delay())
		require.Len(t, failures.all(), 2)
		assert.ErrorAs(t, failures.all()[1], new(*executor.PanicError))
		assert.EqualValues(t, 2, s.Stats().FailedTaskCount)
		assert.True(t, f.Cancel(), "the series had not ended")
	})
}

func TestSeriesMergesTicksMissedForWantOfAWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1)
		busy := occupy(t, s, 1)
		fn, starts := scripted()
		accepted(s.ScheduleAtFixedRate(t.Context(), -time.Hour, 10*time.Second, fn))(t)
		time.Sleep(35 * time.Second)
		busy.open()
		time.Sleep(20 * time.Second)
		assert.Equal(t, []int{35, 40, 50}, starts.all())
	})
}

func TestSeriesStopsOnFailureOnlyWhenAsked(t *testing.T) {
	bubbleFor(t, abruptRuns, func(t *testing.T, c failingRun) {
		failures, handler := recordFailures()
		s := newScheduledPool(t, 1, handler)
		stopping, stoppingStarts := scripted(succeedRun, c.run)
		lasting, lastingStarts := scripted(succeedRun, c.run)
		f := accepted(s.ScheduleAtFixedRate(t.Context(), 0, 10*time.Second, stopping, executor.StopOnFailure()))(t)
		accepted(s.ScheduleAtFixedRate(t.Context(), 0, 10*time.Second, lasting))(t)
		time.Sleep(35 * time.Second)

		assert.ErrorIs(t, errorOf(f.Get(t.Context())), c.err)
		assert.Equal(t, []int{0, 10}, stoppingStarts.all())
		assert.Equal(t, []int{0, 10, 20, 30}, lastingStarts.all())
		assert.Len(t, failures.all(), 2)
		assert.Zero(t, s.Stats().DroppedTaskCount)
	})
}

func TestSeriesEndsWithoutFailure(t *testing.T) {
	type running struct {
		pool   *executor.ScheduledPool
		future *executor.ScheduledFuture[struct{}]
		cancel context.CancelCauseFunc
	}
	type ending struct {
		end  func(running)
		want error
	}
	endings := map[string]ending{
		"Cancel":      {func(r running) { r.future.Cancel() }, context.Canceled},
		"context":     {func(r running) { r.cancel(errSecond) }, errSecond},
		"ShutdownNow": {func(r running) { r.pool.ShutdownNow() }, executor.ErrShutdown},
	}
	for when, run := range map[string]func(context.Context) error{"between runs": succeedRun, "during a run": awaitRun} {
		t.Run(when, func(t *testing.T) {
			bubbleFor(t, endings, func(t *testing.T, c ending) {
				failures, handler := recordFailures()
				s := newScheduledPool(t, 1, handler)
				ctx, cancel := context.WithCancelCause(t.Context())
				defer cancel(nil)
				var drops recorder[error]
				fn, starts := scripted(succeedRun, run)
				f := accepted(s.ScheduleAtFixedRate(ctx, 0, 10*time.Second, fn, executor.OnDrop(drops.add), executor.StopOnFailure()))(t)
				time.Sleep(15 * time.Second)
				c.end(running{s, f, cancel})
				synctest.Wait()
				require.Len(t, drops.all(), 1)
				assert.ErrorIs(t, drops.all()[0], c.want)
				assert.ErrorIs(t, errorOf(f.Get(t.Context())), c.want)

				time.Sleep(time.Minute)
				assert.Equal(t, []int{0, 10}, starts.all())
				assert.Empty(t, failures.all())
				stats := s.Stats()
				assert.Zero(t, stats.FailedTaskCount)
				assert.EqualValues(t, 2, stats.TaskCount)
				assert.EqualValues(t, 1, stats.DroppedTaskCount)
			})
		})
	}
}

func TestSeriesEndsWhenRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1)
		fn, starts := scripted()
		f := accepted(s.ScheduleAtFixedRate(t.Context(), 0, 10*time.Second, fn))(t)
		time.Sleep(15 * time.Second)
		assert.Len(t, s.Remove(func(executor.Task) bool { return true }), 1)
		assert.ErrorIs(t, errorOf(f.Get(t.Context())), executor.ErrDiscarded)
		time.Sleep(time.Minute)
		assert.Equal(t, []int{0, 10}, starts.all())
	})
}

func TestSeriesGetsAFreshTimeoutForEachRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, handler := recordFailures()
		fn, starts := scripted(awaitRun, awaitRun)
		accepted(newScheduledPool(t, 1, handler).ScheduleWithFixedDelay(t.Context(), 0, 10*time.Second, fn, executor.Timeout(2*time.Second)))(t)
		time.Sleep(30 * time.Second)
		assert.Equal(t, []int{0, 12, 24}, starts.all())
		assert.Equal(t, []error{context.DeadlineExceeded, context.DeadlineExceeded}, failures.all())
	})
}

func TestSeriesWithTheLargestPeriodDoesNotWrapRound(t *testing.T) {
	bubbleFor(t, bothSeries, func(t *testing.T, start seriesStarter) {
		s := newScheduledPool(t, 1)
		fn, starts := scripted()
		f := accepted(start(s, t.Context(), time.Second, largestDelay, fn))(t)
		assertStartsAfter(t, time.Hour, scheduleClock(t, s, time.Hour))
		assert.Equal(t, []int{1}, starts.all())
		assert.Greater(t, f.Delay(), largestDelay-2*time.Hour)
	})
}

func TestSeriesAlwaysFindsRoomForItsNextRun(t *testing.T) {
	bubbleFor(t, bothSeries, func(t *testing.T, start seriesStarter) {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1))
		fn, starts := scripted(func(ctx context.Context) error {
			return errorOf(executor.Schedule(ctx, s, time.Hour, giving(1, nil)))
		})
		accepted(start(s, t.Context(), 0, 10*time.Second, fn, executor.StopOnFailure()))(t)
		time.Sleep(25 * time.Second)
		assert.Equal(t, []int{0, 10, 20}, starts.all())
		assert.Equal(t, 2, s.Stats().QueueLen)
		assert.Zero(t, s.Stats().RejectedTaskCount)
	})
}

func TestShutdownEndsASeries(t *testing.T) {
	bubbleFor(t, bothSeries, func(t *testing.T, start seriesStarter) {
		s := newScheduledPool(t, 1)
		var cancelled error
		running := accepted(start(s, t.Context(), 0, time.Second, func(ctx context.Context) error {
			time.Sleep(time.Minute)
			cancelled = ctx.Err()
			return nil
		}))(t)
		overdue := accepted(start(s, t.Context(), 1, time.Second, succeedRun))(t)
		waiting := accepted(start(s, t.Context(), time.Hour, time.Second, succeedRun))(t)
		time.Sleep(time.Second)
		require.NoError(t, s.Close())
		for _, f := range []*executor.ScheduledFuture[struct{}]{running, overdue, waiting} {
			assert.ErrorIs(t, errorOf(f.Get(t.Context())), executor.ErrShutdown)
		}
		assert.NoError(t, cancelled, "Shutdown cancels no run")
		assert.EqualValues(t, 1, s.Stats().CompletedTaskCount)
	})
}

func TestKeepPeriodicOnShutdownGoesOnUntilCancelled(t *testing.T) {
	bubbleFor(t, map[string]int{"core 0": 0, "core 3": 3}, func(t *testing.T, core int) {
		_, handler := recordFailures()
		s := newScheduledPool(t, core, handler, executor.WithKeepPeriodicOnShutdown(), executor.WithDropDelayedOnShutdown())
		s.PrestartAllCoreWorkers()
		fn, starts := scripted(runLasting(2), goexitRun)
		f := accepted(s.ScheduleAtFixedRate(t.Context(), 0, 10*time.Second, fn))(t)
		time.Sleep(time.Second)
		s.Shutdown()
		assert.ErrorIs(t, errorOf(s.ScheduleAtFixedRate(t.Context(), 0, time.Second, succeedRun)), executor.ErrShutdown)
		time.Sleep(34 * time.Second)
		s.Shutdown()
		assert.Equal(t, []int{0, 10, 20, 30}, starts.all())
		assert.Equal(t, executor.ShuttingDown, s.State())
		require.True(t, f.Cancel())
		synctest.Wait()
		assert.Equal(t, executor.Terminated, s.State())
	})
}

func TestSeriesRacingShutdownEndsOnce(t *testing.T) {
	bubbleFor(t, bothShutdowns, func(t *testing.T, shutdown shutdownKind) {
		for round := range 30 {
			s := newScheduledPool(t, 1+round%3)
			var runs atomic.Uint64
			var drops [6]atomic.Int32
			var wg sync.WaitGroup
			for i := range drops {
				ctx, cancel := context.WithCancel(t.Context())
				var inside overlap
				f := accepted(s.ScheduleAtFixedRate(ctx, 0, time.Millisecond, func(context.Context) error {
					defer inside.enter()()
					if runs.Add(1) <= uint64(len(drops)) {
						time.Sleep(20 * time.Millisecond) // to have runs to catch up on, back to back
					}
					runtime.Gosched()
					return nil
				}, executor.CatchUp(), executor.OnDrop(func(error) { drops[i].Add(1) })))(t)
				wg.Go(func() {
					defer cancel()
					time.Sleep(20 * time.Millisecond)
					yieldTimes(round)
					[]func(){func() {}, func() { f.Cancel() }, cancel}[i%3]()
					assert.Error(t, errorOf(f.Get(t.Context())))
					assert.LessOrEqual(t, inside.most.Load(), int32(1))
				})
			}
			time.Sleep(20 * time.Millisecond)
			yieldTimes(round)
			shutdown.apply(s)
			require.NoError(t, s.AwaitTermination(t.Context()))
			for i := range drops {
				require.EqualValues(t, 1, drops[i].Load(), "series %d", i)
			}
			require.Equal(t, runs.Load(), s.Stats().TaskCount)
			wg.Wait()
		}
	})
}

func TestSeriesRegrowAPoolWhoseCoreHasTimedOut(t *testing.T) {
	bubbleFor(t, bothSeries, func(t *testing.T, start seriesStarter) {
		s := newScheduledPool(t, 4, executor.WithCoreTimeout(), executor.WithKeepAlive(time.Second))
		var runs atomic.Int32
		for range 4 {
			accepted(start(s, bg, time.Hour, time.Nanosecond, func(ctx context.Context) error {
				runs.Add(1)
				return runLasting(1)(ctx)
			}))(t)
		}
		elapse(time.Hour - time.Second)
		require.Equal(t, 1, s.Stats().PoolSize, "after the idle spell")
		elapse(100*time.Second + time.Second/2)
		assert.EqualValues(t, 400, runs.Load())
	})
}

func TestDelayedTasksRegrowAPoolWhoseCoreHasTimedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 4, executor.WithCoreTimeout(), executor.WithKeepAlive(time.Second))
		var runs atomic.Int32
		for range 5 {
			accepted(executor.Schedule(bg, s, time.Hour, thenAnswer(func(context.Context) {
				runs.Add(1)
				time.Sleep(time.Minute)
			})))(t)
		}
		elapse(time.Hour)
		assert.EqualValues(t, 4, runs.Load())
	})
}

func TestObservingAScheduledPoolChangesNoOrder(t *testing.T) {
	bubbleFor(t, map[string]func(*testing.T, executor.Executor, func(context.Context)){
		"behind a key": func(t *testing.T, e executor.Executor, step func(context.Context)) {
			k := newIntKeyed(t, e, 10)
			for range 10 {
				require.NoError(t, k.Execute(bg, 0, step))
			}
		},
		"behind a limit": func(t *testing.T, e executor.Executor, step func(context.Context)) {
			g := executor.NewGroup(bg, e, executor.Limit(1))
			insideTask(t, e, func(ctx context.Context) {
				for range 10 {
					g.Go(ctx, func(ctx context.Context) error { step(ctx); return nil })
				}
			})
		},
	}, func(t *testing.T, addTen func(*testing.T, executor.Executor, func(context.Context))) {
		for _, observed := range []bool{false, true} {
			s := newScheduledPool(t, 1)
			if observed {
				observeTimings(t, s)
			}
			elapse(time.Second)
			addTen(t, s, func(context.Context) { time.Sleep(time.Second) })
			timer := scheduleClock(t, s, time.Second/2)
			assert.Equal(t, time.Second, accepted(timer.Get(bg))(t), "observed: %t", observed)
			require.NoError(t, s.Close())
		}
	})
}

func TestDrainDropsAtOnceWhatIsDueAfterItsDeadline(t *testing.T) {
	atEachSize(t, func(t *testing.T, size int) {
		var reported recorder[string]
		s := newScheduledPool(t, size, executor.WithKeepPeriodicOnShutdown(), executor.WithFailureHandler(func(task executor.Task, err error) {
			assert.ErrorIs(t, err, executor.ErrShutdown)
			reported.add(task.Name())
		}))
		var drops recorder[error]
		running := accepted(executor.Submit(bg, s, givingAfter(2*time.Second, 42, nil)))(t)
		soon := scheduleClock(t, s, 5*time.Second)
		late := scheduleClock(t, s, time.Minute+1, executor.TaskName("late"), executor.OnDrop(drops.add))
		scheduleClock(t, s, largestDelay, executor.TaskName("never"), executor.OnDrop(drops.add))
		accepted(s.ScheduleAtFixedRate(bg, time.Hour, time.Hour, succeedRun, executor.TaskName("series"), executor.OnDrop(drops.add)))(t)

		ctx := expiring(t, bg, time.Minute)
		result := callAside(func() error { return s.Drain(ctx) })
		assert.ElementsMatch(t, []string{"late", "never", "series"}, reported.all())
		assertRecorded(t, &drops, executor.ErrShutdown, executor.ErrShutdown, executor.ErrShutdown)
		assert.Empty(t, result.all(), "it still waits for what is due in time")

		elapse(5 * time.Second)
		assertRecorded(t, result, executor.ErrShutdown)
		assertRecorded(t, result, context.DeadlineExceeded)
		assert.Equal(t, executor.Terminated, s.State())
		assert.Equal(t, 42, resultOf(t, running))
		assertStartsAfter(t, 5*time.Second, soon)
		assert.ErrorIs(t, errorOf(late.Get(bg)), executor.ErrShutdown)
		assert.EqualValues(t, 3, s.Stats().DroppedTaskCount)
		assert.Len(t, reported.all(), 3)
	})
}

func TestDrainReportsASeriesWhoseNextRunFallsAfterItsDeadline(t *testing.T) {
	atEachSize(t, func(t *testing.T, size int) {
		failures, handler := recordFailures()
		s := newScheduledPool(t, size, executor.WithKeepPeriodicOnShutdown(), handler)
		var runs atomic.Int32
		series := accepted(s.ScheduleAtFixedRate(bg, 20*time.Second, 30*time.Second, countingRun(&runs)))(t)

		err := s.Drain(expiring(t, bg, time.Minute))
		assert.ErrorIs(t, err, executor.ErrShutdown)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.EqualValues(t, 2, runs.Load())
		assertRecorded(t, failures, executor.ErrShutdown)
		assert.ErrorIs(t, errorOf(series.Get(bg)), executor.ErrShutdown)
		assert.NoError(t, s.Close(), "a later call has dropped nothing")
	})
}

func TestDrainWaitsForWhatIsDueInTime(t *testing.T) {
	atEachSizeFor(t, map[string]func(*testing.T, *executor.ScheduledPool) error{
		"a later deadline": func(t *testing.T, s *executor.ScheduledPool) error { return s.Drain(expiring(t, bg, time.Hour+1)) },
		"no deadline":      func(t *testing.T, s *executor.ScheduledPool) error { return s.Drain(t.Context()) },
		"Close":            func(_ *testing.T, s *executor.ScheduledPool) error { return s.Close() },
	}, func(t *testing.T, size int, drain func(*testing.T, *executor.ScheduledPool) error) {
		failures, handler := recordFailures()
		s := newScheduledPool(t, size, handler)
		timer := scheduleClock(t, s, time.Hour)
		scheduleClock(t, s, largestDelay).Cancel()
		accepted(s.ScheduleAtFixedRate(bg, 24*time.Hour, time.Hour, succeedRun))(t) // Shutdown ends it, as asked
		require.NoError(t, drain(t, s))
		assertStartsAfter(t, time.Hour, timer)
		assert.Empty(t, failures.all())
	})
}
