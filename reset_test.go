package executor_test

import (
	"context"
	"slices"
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

func TestResetMovesAWaitingTask(t *testing.T) {
	atEachSizeFor(t, map[string]time.Duration{"later": time.Hour, "earlier": time.Second, "now": 0, "negative": -time.Hour},
		func(t *testing.T, size int, delay time.Duration) {
			s := newScheduledPool(t, size)
			timings, _ := observeTimings(t, s)
			var drops recorder[error]
			f := scheduleClock(t, s, time.Minute, executor.TaskName("moved"), executor.OnDrop(drops.add))
			elapse(10 * time.Second)
			require.True(t, f.Reset(delay))
			assert.Equal(t, max(delay, 0), f.Delay())
			assertStartsAfter(t, 10*time.Second+max(delay, 0), f)
			assert.False(t, f.Reset(time.Second))

			elapse(2 * time.Hour)
			assert.Equal(t, -2*time.Hour, f.Delay())
			assert.Equal(t, []executor.Timing{lasting("moved", 0, 0)}, timings.all())
			assert.Empty(t, drops.all())
			stats := s.Stats()
			assert.EqualValues(t, []int64{1, 1, 0}, []int64{int64(stats.TaskCount), int64(stats.CompletedTaskCount), int64(stats.DroppedTaskCount)})
		})
}

func TestResetTakesATaskOffTheWallClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := scheduleClockAt(t, newScheduledPool(t, 1), time.Minute)
		require.True(t, f.Reset(time.Hour))
		stepWallClock(t, 24*time.Hour)
		assertStartsAfter(t, time.Hour, f)
	})
}

func TestResetHoldsBackATaskThatIsDueButHasNotStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1)
		busy := occupy(t, s, 1)
		f := scheduleClock(t, s, 0)
		require.True(t, f.Reset(time.Minute))
		busy.open()
		assertStartsAfter(t, time.Minute, f)
	})
}

func TestResetMovesMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithShedding())
		f := scheduleClock(t, s, time.Minute, executor.MaxWait(time.Second))
		require.True(t, f.Reset(time.Hour))
		occupy(t, s, 1)
		elapse(time.Hour)
		assert.False(t, hasFired(f.Done()))
		elapse(time.Second)
		assert.False(t, f.Reset(0))
		assert.ErrorIs(t, failureOf(&f.Future), executor.ErrOverloaded)
	})
}

func TestResetIsTooLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 2)
		running := accepted(executor.Schedule(bg, s, 0, givingAfter(time.Second, 42, nil)))(t)
		synctest.Wait()
		assert.False(t, running.Reset(time.Hour))
		assert.Equal(t, 42, resultOf(t, &running.Future))

		cancelled := scheduleClock(t, s, time.Hour)
		cancelled.Cancel()
		assert.False(t, cancelled.Reset(0))

		ctx, cancel := context.WithCancel(bg)
		abandoned := accepted(executor.Schedule(ctx, s, time.Hour, answer))(t)
		cancel()
		assert.False(t, abandoned.Reset(0))
		assert.False(t, new(executor.ScheduledFuture[int]).Reset(0))
	})
}

func TestResetKeepsTheTasksPlaceInAFullPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.Block()))
		f := scheduleClock(t, s, time.Minute)
		blocked := callAside(func() error { return errorOf(executor.Schedule(bg, s, 24*time.Hour, answer)) })
		for range 3 {
			require.True(t, f.Reset(time.Hour))
			assert.Empty(t, blocked.settled())
			assert.Equal(t, 1, s.Stats().QueueLen)
		}
		assertStartsAfter(t, time.Hour, f)
		assertRecorded(t, blocked, nil)
	})
}

func TestResetReachesAWorkerThatWaitsForTheTask(t *testing.T) {
	for name, delay := range map[string]time.Duration{"earlier": time.Second, "later": time.Hour} {
		whileAWorkerWaits(t, name, func(t *testing.T, s *executor.ScheduledPool, await awaiter) {
			f := scheduleClock(t, s, time.Minute)
			waiter := await(f)
			require.True(t, f.Reset(delay))
			assert.Equal(t, delay, resultOf(t, waiter))
		})
	}
}

func TestResetAfterShutdown(t *testing.T) {
	simulate(t, "Close waits for the new time", func(t *testing.T) {
		s := newScheduledPool(t, 0)
		f := scheduleClock(t, s, time.Minute)
		s.Shutdown()
		require.True(t, f.Reset(time.Hour))
		require.NoError(t, s.Close())
		assertStartsAfter(t, time.Hour, f)
	})
	simulate(t, "not beyond Drain's deadline", func(t *testing.T) {
		s := newScheduledPool(t, 1)
		f, ctx := scheduleClock(t, s, time.Second), expiring(t, bg, time.Minute)
		drained := callAside(func() error { return s.Drain(ctx) })
		assert.True(t, f.Reset(2*time.Second))
		assert.False(t, f.Reset(time.Hour))
		assertStartsAfter(t, 2*time.Second, f)
		assertRecorded(t, drained, nil)
	})
	simulate(t, "not into the future if delayed tasks are dropped", func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithDropDelayedOnShutdown())
		busy := occupy(t, s, 1)
		f := scheduleClock(t, s, 0)
		s.Shutdown()
		assert.False(t, f.Reset(time.Hour))
		busy.open()
		assertStartsAfter(t, 0, f)
	})
}

func TestResetMovesTheNextRunOfASeries(t *testing.T) {
	type body = func(context.Context) error
	type future = *executor.ScheduledFuture[struct{}]
	type series struct {
		start func(*executor.ScheduledPool, body) (future, error)
		delay time.Duration
		want  []int
	}
	onCalendar := func(s *executor.ScheduledPool, fn body) (future, error) { return s.ScheduleOn(bg, everyMinute, fn) }
	bubbleFor(t, map[string]series{
		"fixed rate": {func(s *executor.ScheduledPool, fn body) (future, error) {
			return s.ScheduleAtFixedRate(bg, time.Minute, time.Minute, fn)
		}, 5 * time.Second, []int{60, 75, 135, 195}},
		"fixed delay": {func(s *executor.ScheduledPool, fn body) (future, error) {
			return s.ScheduleWithFixedDelay(bg, time.Minute, time.Minute, fn)
		}, 5 * time.Second, []int{60, 75, 137, 197}},
		"calendar, sooner": {onCalendar, 5 * time.Second, []int{60, 75, 120, 180}},
		"calendar, later":  {onCalendar, 80 * time.Second, []int{60, 150, 180}},
	}, func(t *testing.T, c series) {
		fn, starts := scripted(runLasting(2), runLasting(2))
		f := accepted(c.start(newScheduledPool(t, 1), fn))(t)
		elapse(61 * time.Second)
		assert.False(t, f.Reset(0), "during a run")
		elapse(9 * time.Second)
		assert.True(t, f.Reset(c.delay))
		elapse(130 * time.Second)
		assert.Equal(t, c.want, starts.all())
	})
}

func TestResetRepeatsNoCalendarTimeAfterTheClockIsSetBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn, starts := scripted()
		f := accepted(newScheduledPool(t, 1).ScheduleOn(bg, everyMinute, fn))(t)
		elapse(2 * time.Minute)
		stepWallClock(t, -2*time.Minute)
		require.True(t, f.Reset(0))
		elapse(3 * time.Minute)
		assert.Equal(t, []int{60, 120, 120, 300}, starts.all())
	})
}

func TestResetKeepsConstantMemory(t *testing.T) {
	s := newScheduledPool(t, 1)
	for range 100 { // so that the tombstones are not swept one by one
		scheduleClock(t, s, 50*time.Minute)
	}
	f := accepted(executor.Schedule(t.Context(), s, time.Hour, answer, executor.TaskName("debounced")))(t)
	before := reachableBytes()
	for range fullSizeOr(1_000_000, 10_000) {
		if !f.Reset(time.Hour) {
			t.Fatal("the task is not waiting")
		}
	}
	assert.Less(t, reachableBytes()-before, int64(heapSlack))
	assert.LessOrEqual(t, testing.AllocsPerRun(1000, func() { f.Reset(time.Hour) }), 2.0, "the job, and its watch on the context")
	assert.Equal(t, 101, s.Stats().QueueLen)
}

func TestConcurrentResetsAllSucceed(t *testing.T) {
	s := newScheduledPool(t, 1)
	f := accepted(executor.Schedule(t.Context(), s, time.Hour, answer))(t)
	var refused atomic.Int32
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range fullSizeOr(20_000, 2_000) {
				if !f.Reset(time.Hour) {
					refused.Add(1)
				}
			}
		})
	}
	wg.Wait()
	assert.Zero(t, refused.Load())
	assert.Equal(t, 1, s.Stats().QueueLen)
	require.True(t, f.Reset(0))
	assert.Equal(t, 42, resultOf(t, &f.Future))
}

func TestCancelInTheMiddleOfAResetDropsTheTaskOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1)
		var drops recorder[error]
		once := accepted(executor.Schedule(t.Context(), s, time.Hour, thenAnswer(forbidden(t)), executor.OnDrop(drops.add)))(t)
		series := accepted(s.ScheduleOn(t.Context(), everyMinute, succeedRun, executor.OnDrop(drops.add)))(t)
		assert.False(t, once.ResetAround(func() { assert.True(t, once.Cancel()) }))
		assert.False(t, series.ResetAround(func() { assert.True(t, series.Cancel()) }))
		assertRecorded(t, &drops, context.Canceled, context.Canceled)
		assert.Zero(t, s.Stats().QueueLen)
		require.NoError(t, s.Drain(expiring(t, bg, time.Second)))
	})
}

func TestResetRacingEveryEndLeavesOneFate(t *testing.T) {
	for round := range fullSizeOr(3000, 400) {
		s := accepted(executor.NewScheduled(round%3, []executor.Option{executor.WithDropDelayedOnShutdown(), executor.WithShedding()}[:1+round/2%2]...))(t)
		ctx, cancel := context.WithCancel(bg)
		var runs, drops atomic.Int32
		onDrop := executor.OnDrop(func(error) { drops.Add(1) })
		once := accepted(executor.Schedule(ctx, s, time.Duration(round%2)*time.Hour, withoutResult(countingRun(&runs)), onDrop))(t)
		series := accepted(s.ScheduleAtFixedRate(ctx, 0, 1, succeedRun, onDrop))(t)
		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() {
				for i := range 20 {
					once.Reset(time.Duration(i%2) * time.Hour)
					series.Reset(0)
				}
			})
		}
		wg.Go([]func(){
			cancel, s.Shutdown, func() { s.ShutdownNow() }, func() { s.Remove(everyTask) }, func() { once.Cancel(); series.Cancel() },
		}[round%5])
		wg.Wait()
		require.NoError(t, s.Close())
		cancel()
		<-once.Done()
		<-series.Done()
		require.EqualValues(t, 2, runs.Load()+drops.Load(), "round %d", round)
		require.EqualValues(t, drops.Load(), s.Stats().DroppedTaskCount)
	}
}

func TestJitterSpreadsTasksOut(t *testing.T) {
	type future = *executor.ScheduledFuture[time.Duration]
	jitter := executor.Jitter(10 * time.Second)
	bubbleFor(t, map[string]func(*testing.T, *executor.ScheduledPool) future{
		"Schedule": func(t *testing.T, s *executor.ScheduledPool) future { return scheduleClock(t, s, time.Minute, jitter) },
		"ScheduleAt": func(t *testing.T, s *executor.ScheduledPool) future {
			return scheduleClockAt(t, s, time.Minute, jitter)
		},
		"Reset": func(t *testing.T, s *executor.ScheduledPool) future {
			f := scheduleClock(t, s, time.Hour, jitter)
			f.Reset(time.Minute)
			return f
		},
	}, func(t *testing.T, schedule func(*testing.T, *executor.ScheduledPool) future) {
		s := newScheduledPool(t, 1)
		var delays []time.Duration
		for range 200 {
			f := schedule(t, s)
			delays = append(delays, f.Delay())
			defer assertStartsAfter(t, f.Delay(), f)
		}
		assertBetween(t, 60*time.Second, 62*time.Second, slices.Min(delays))
		assertBetween(t, 68*time.Second, 70*time.Second-1, slices.Max(delays))
	})
}

func TestJitterNeitherShiftsNorThinsASeries(t *testing.T) {
	type series struct {
		onCalendar bool
		jitter     time.Duration
	}
	bubbleFor(t, map[string]series{
		"fixed rate": {false, time.Minute}, "more than the period": {false, time.Hour}, "calendar": {true, time.Minute},
	}, func(t *testing.T, c series) {
		s := newScheduledPool(t, 1)
		fn, starts := scripted()
		if c.onCalendar {
			accepted(s.ScheduleOn(bg, everyMinute, fn, executor.Jitter(c.jitter)))(t)
		} else {
			accepted(s.ScheduleAtFixedRate(bg, time.Minute, time.Minute, fn, executor.Jitter(c.jitter)))(t)
		}
		elapse(201*time.Minute - 1)
		require.Len(t, starts.all(), 200)
		seconds := map[int]bool{}
		for i, start := range starts.all() {
			require.Equal(t, i+1, start/60)
			seconds[start%60] = true
		}
		assert.Greater(t, len(seconds), 30, "each run has a jitter of its own")
	})
}
