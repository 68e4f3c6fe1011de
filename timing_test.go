package executor_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

// observeTimings records e's timings until stop is called.
func observeTimings(t *testing.T, e executor.Executor) (_ *recorder[executor.Timing], stop func()) {
	t.Helper()
	r := new(recorder[executor.Timing])
	stop, err := e.Observe(r.add)
	require.NoError(t, err)
	return r, stop
}

// executeLasting hands off a named task that takes d.
func executeLasting(t *testing.T, e executor.Executor, name string, d time.Duration, opts ...executor.TaskOption) {
	t.Helper()
	assert.NoError(t, e.Execute(context.Background(), func(context.Context) { time.Sleep(d) }, append(opts, executor.TaskName(name))...))
}

// lasting is the timing of a task that succeeded, in seconds.
func lasting(name string, wait, run time.Duration) executor.Timing {
	return executor.Timing{Name: name, Wait: wait * time.Second, Run: run * time.Second}
}

func TestTimingIsExact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 2)
		timings, _ := observeTimings(t, p)
		executeLasting(t, p, "first", 5*time.Second)
		time.Sleep(time.Second)
		executeLasting(t, p, "queued", 3*time.Second)
		require.NoError(t, p.Execute(context.Background(), noop))
		executeLasting(t, p, "blocked", 2*time.Second, executor.OnFull(reject.Block()))
		require.NoError(t, p.Close())
		require.Equal(t, []executor.Timing{
			lasting("first", 0, 5), lasting("queued", 4, 3), lasting("", 7, 0), lasting("blocked", 7, 2),
		}, timings.all())
	})
}

func TestTimingOfTheRunLeavesOutTheHooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1, executor.WithHooks(executor.Hooks{
			BeforeExecute: func(context.Context, executor.Task) { time.Sleep(time.Second) },
			AfterExecute:  func(context.Context, executor.Task, error) { time.Sleep(time.Minute) },
		}))
		timings, _ := observeTimings(t, p)
		executeLasting(t, p, "a", 5*time.Second)
		require.NoError(t, p.Close())
		require.Equal(t, []executor.Timing{lasting("a", 1, 5)}, timings.all())
	})
}

func TestTimingOfScheduledTasksCountsFromTheDueTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := executor.NewScheduled(1)
		require.NoError(t, err)
		timings, _ := observeTimings(t, s)
		schedule := func(name string, delay, run time.Duration) *executor.ScheduledFuture[int] {
			f, err := executor.Schedule(context.Background(), s, delay, func(context.Context) (int, error) {
				time.Sleep(run)
				return 0, nil
			}, executor.TaskName(name))
			require.NoError(t, err)
			return f
		}
		schedule("cancelled early", time.Hour, 0).Cancel()
		schedule("on time", time.Hour, 5*time.Second)
		schedule("late", time.Hour+2*time.Second, time.Second)
		require.NoError(t, s.Close())
		all := timings.all()
		require.Len(t, all, 3)
		require.Equal(t, executor.Timing{Name: "cancelled early", Outcome: executor.Dropped, Err: all[0].Err}, all[0])
		require.Equal(t, []executor.Timing{lasting("on time", 0, 5), lasting("late", 3, 1)}, all[1:])
	})
}

func TestTimingOfEachPeriodicRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := executor.NewScheduled(1)
		require.NoError(t, err)
		timings, stop := observeTimings(t, s)
		run := 12 * time.Second // overruns the period, once
		_, err = s.ScheduleAtFixedRate(context.Background(), 10*time.Second, 10*time.Second, func(context.Context) error {
			time.Sleep(run)
			run = time.Second
			return nil
		}, executor.TaskName("tick"))
		require.NoError(t, err)
		time.Sleep(35 * time.Second)
		stop()
		time.Sleep(time.Minute)
		require.NoError(t, s.Close())
		require.Equal(t, []executor.Timing{lasting("tick", 0, 12), lasting("tick", 2, 1), lasting("tick", 0, 1)}, timings.all())
	})
}

func TestTimingIncludesTheWaitBehindAKeyOrALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, 4, 4)
		timings, _ := observeTimings(t, p)
		k, err := executor.NewKeyed[string](p, 4)
		require.NoError(t, err)
		for range 2 {
			require.NoError(t, k.Execute(context.Background(), "key", func(context.Context) { time.Sleep(time.Second) }, executor.TaskName("keyed")))
		}
		require.NoError(t, k.Wait(context.Background()))
		g := executor.NewGroup(context.Background(), p, executor.Limit(1))
		g.Go(context.Background(), func(ctx context.Context) error {
			g.Go(ctx, func(context.Context) error { return nil })
			time.Sleep(2 * time.Second)
			return nil
		})
		require.NoError(t, g.Wait())
		require.Equal(t, []executor.Timing{
			lasting("keyed", 0, 1), lasting("keyed", 1, 1), lasting("", 0, 2), lasting("", 2, 0),
		}, timings.all())
	})
}

func TestTimingOfAJoinedTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		timings, _ := observeTimings(t, p)
		require.NoError(t, p.Execute(context.Background(), func(ctx context.Context) {
			f, err := executor.Submit(ctx, p, func(context.Context) (int, error) {
				time.Sleep(2 * time.Second)
				return 0, nil
			}, executor.TaskName("inner"))
			if assert.NoError(t, err) {
				time.Sleep(time.Second)
				_, err = f.Join(ctx)
				assert.NoError(t, err)
			}
		}, executor.TaskName("outer")))
		time.Sleep(time.Minute)
		require.Equal(t, []executor.Timing{lasting("inner", 1, 2), lasting("outer", 0, 3)}, timings.all())
	})
}

func TestTimingOutcomes(t *testing.T) {
	boom := errors.New("boom")
	untilDone := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	for name, c := range map[string]struct {
		end     func(context.Context) error // after a second
		cancel  bool                        // after two
		outcome executor.Outcome
		err     error
		run     time.Duration
	}{
		"return":  {func(context.Context) error { return nil }, false, executor.Succeeded, nil, time.Second},
		"error":   {func(context.Context) error { return boom }, false, executor.Failed, boom, time.Second},
		"panic":   {func(context.Context) error { panic(boom) }, false, executor.Failed, boom, time.Second},
		"Goexit":  {func(context.Context) error { runtime.Goexit(); return nil }, false, executor.Failed, executor.ErrGoexit, time.Second},
		"Cancel":  {untilDone, true, executor.Cancelled, context.Canceled, 2 * time.Second},
		"Timeout": {untilDone, false, executor.Failed, context.DeadlineExceeded, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, quiet := recordFailures()
				p := newPool(t, 1, 1, 1, quiet)
				timings, _ := observeTimings(t, p)
				f, err := executor.Submit(context.Background(), p, func(ctx context.Context) (int, error) {
					time.Sleep(time.Second)
					return 0, c.end(ctx)
				}, executor.Timeout(3*time.Second))
				require.NoError(t, err)
				if c.cancel {
					time.Sleep(2 * time.Second)
					f.Cancel()
				}
				require.NoError(t, p.Close())
				all := timings.all()
				require.Len(t, all, 1)
				require.ErrorIs(t, all[0].Err, c.err)
				require.Equal(t, executor.Timing{Run: c.run, Outcome: c.outcome, Err: all[0].Err}, all[0])
			})
		})
	}
}

func TestTimingOfDrops(t *testing.T) {
	for name, c := range map[string]struct {
		drop  func(*testing.T, *executor.Pool, *executor.Future[int])
		cause error
	}{
		"Cancel":      {func(_ *testing.T, _ *executor.Pool, f *executor.Future[int]) { f.Cancel() }, context.Canceled},
		"ShutdownNow": {func(_ *testing.T, p *executor.Pool, _ *executor.Future[int]) { p.ShutdownNow() }, executor.ErrShutdown},
		"Remove": {func(_ *testing.T, p *executor.Pool, _ *executor.Future[int]) {
			p.Remove(func(executor.Task) bool { return true })
		}, executor.ErrDiscarded},
		"eviction": {func(t *testing.T, p *executor.Pool, _ *executor.Future[int]) {
			executeLasting(t, p, "newer", 0, executor.OnFull(reject.DiscardOldest()))
		}, executor.ErrDiscarded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPool(t, 1, 1, 1)
				occupy(t, p, 1)
				timings, _ := observeTimings(t, p)
				f, err := executor.Submit(context.Background(), p, func(context.Context) (int, error) { return 0, nil }, executor.TaskName("victim"))
				require.NoError(t, err)
				time.Sleep(time.Second)
				c.drop(t, p, f)
				all := timings.all()
				require.Len(t, all, 1)
				require.ErrorIs(t, all[0].Err, c.cause)
				require.Equal(t, executor.Timing{Name: "victim", Wait: time.Second, Outcome: executor.Dropped, Err: all[0].Err}, all[0])
			})
		})
	}
}

func TestTimingLeavesOutRefusedCallerRunAndEarlierTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		executeLasting(t, p, "running before", time.Minute)
		executeLasting(t, p, "queued before", time.Second)
		timings, _ := observeTimings(t, p)
		require.ErrorIs(t, p.Execute(context.Background(), noop), executor.ErrSaturated)
		executeLasting(t, p, "on the caller", time.Second, executor.OnFull(reject.CallerRuns()))
		time.Sleep(time.Hour)
		executeLasting(t, p, "after", time.Second)
		require.NoError(t, p.Close())
		require.Equal(t, []executor.Timing{lasting("after", 0, 1)}, timings.all())
	})
}

func TestObserverHearsOfARunBeforeItsFutureSettles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		_, err := p.Observe(func(executor.Timing) { time.Sleep(time.Second) })
		require.NoError(t, err)
		start := time.Now()
		f, err := executor.Submit(context.Background(), p, func(context.Context) (int, error) { return 0, nil })
		require.NoError(t, err)
		<-f.Done()
		require.Equal(t, time.Second, time.Since(start))
	})
}

func TestObserversStopOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 4)
		first, stopFirst := observeTimings(t, p)
		second, stopSecond := observeTimings(t, p)
		for _, name := range []string{"a", "b", "c"} {
			executeLasting(t, p, name, 2*time.Second)
		}
		time.Sleep(3 * time.Second)
		stopFirst()
		stopFirst()
		time.Sleep(2 * time.Second)
		stopSecond()
		require.NoError(t, p.Close())
		require.Equal(t, []executor.Timing{lasting("a", 0, 2)}, first.all())
		require.Equal(t, []executor.Timing{lasting("a", 0, 2), lasting("b", 2, 2)}, second.all())
	})
}

func TestObserverMayCallThePoolAndStopItself(t *testing.T) {
	p := newPool(t, 1, 1, 4)
	var active recorder[int]
	var stop func()
	stop, err := p.Observe(func(executor.Timing) {
		active.add(p.Stats().ActiveCount)
		stop()
	})
	require.NoError(t, err)
	executeLasting(t, p, "a", 0)
	executeLasting(t, p, "b", 0)
	require.NoError(t, p.Close())
	require.Equal(t, []int{1}, active.all())
}

func TestObserverThatEndsAbruptlyIsReported(t *testing.T) {
	boom := errors.New("boom")
	for want, observer := range map[error]func(executor.Timing){
		boom:               func(executor.Timing) { panic(boom) },
		executor.ErrGoexit: func(executor.Timing) { runtime.Goexit() },
	} {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 4, handler)
		_, err := p.Observe(observer)
		require.NoError(t, err)
		for i := range 2 {
			f, err := executor.Submit(context.Background(), p, func(context.Context) (int, error) { return i, nil })
			require.NoError(t, err)
			got, err := f.Get(context.Background())
			require.NoError(t, err)
			require.Equal(t, i, got)
		}
		require.NoError(t, p.Close())
		require.Len(t, failures.all(), 2)
		require.ErrorIs(t, failures.all()[0], want)
		require.Zero(t, p.Stats().FailedTaskCount)
	}
}

func TestObserverAfterAPanickingOneStillHears(t *testing.T) {
	_, quiet := recordFailures()
	p := newPool(t, 1, 1, 1, quiet)
	_, err := p.Observe(func(executor.Timing) { panic("boom") })
	require.NoError(t, err)
	timings, _ := observeTimings(t, p)
	executeLasting(t, p, "a", 0)
	require.NoError(t, p.Close())
	require.Len(t, timings.all(), 1)
}

func TestObserveRefusesNil(t *testing.T) {
	_, err := newPool(t, 1, 1, 1).Observe(nil)
	require.ErrorContains(t, err, "observer")
}

func TestExecuteAllocatesNothingOnceObserversHaveStopped(t *testing.T) {
	p := newPool(t, 1, 1, 256)
	occupy(t, p, 1)
	_, stop := observeTimings(t, p)
	stop()
	require.Zero(t, testing.AllocsPerRun(100, func() { _ = p.Execute(context.Background(), noop) }))
	require.Equal(t, 101, p.Stats().QueueLen)
}

func TestOutcomeString(t *testing.T) {
	for outcome, want := range map[executor.Outcome]string{
		executor.Succeeded: "succeeded", executor.Failed: "failed", executor.Cancelled: "cancelled",
		executor.Dropped: "dropped", 4: "Outcome(4)",
	} {
		require.Equal(t, want, outcome.String())
	}
}
