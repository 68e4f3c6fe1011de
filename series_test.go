package executor_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
)

func succeedRun(context.Context) error { return nil }

// seriesStarter is either way to start a series.
type seriesStarter func(*executor.ScheduledPool, context.Context, time.Duration, time.Duration, func(context.Context) error, ...executor.TaskOption) (*executor.ScheduledFuture[struct{}], error)

var bothSeries = map[string]seriesStarter{
	"fixed rate":  (*executor.ScheduledPool).ScheduleAtFixedRate,
	"fixed delay": (*executor.ScheduledPool).ScheduleWithFixedDelay,
}

// scripted returns the body of a series whose first runs are the given ones, and the seconds at which
// its runs start.
func scripted(runs ...func(context.Context) error) (func(context.Context) error, *recorder[int]) {
	start, starts, n := time.Now(), new(recorder[int]), 0
	return func(ctx context.Context) error {
		starts.add(int(time.Since(start) / time.Second))
		if n++; n <= len(runs) {
			return runs[n-1](ctx)
		}
		return nil
	}, starts
}

func runLasting(seconds time.Duration) func(context.Context) error {
	return func(context.Context) error {
		time.Sleep(seconds * time.Second)
		return nil
	}
}

func failRun(context.Context) error   { return errFirst }
func panicRun(context.Context) error  { panic(errSecond) }
func goexitRun(context.Context) error { runtime.Goexit(); return nil }
func awaitRun(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// abruptRuns are the ways in which a function fails, and the error that each gives.
var abruptRuns = map[string]failingRun{
	"error":  {failRun, errFirst},
	"panic":  {panicRun, errSecond},
	"Goexit": {goexitRun, executor.ErrGoexit},
}

type failingRun struct {
	run func(context.Context) error
	err error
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
