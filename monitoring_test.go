package executor_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"expvar"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

func TestCountersAreExactAtRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, quiet := recordFailures()
		p := newPool(t, 2, 3, 5, quiet, executor.WithKeepAlive(0))
		g := occupy(t, p, 2)
		handOff(t, p, noop)
		handOff(t, p, explode)
		handOff(t, p, func(context.Context) { runtime.Goexit() })
		submitted(t, bg, p, func(context.Context) (int, error) { return 0, errPlanted })
		cancelled := submitted(t, bg, p, answer)
		handOff(t, p, g.wait)
		require.ErrorIs(t, p.Execute(bg, noop), executor.ErrSaturated)
		handOff(t, p, noop, executor.OnFull(reject.Discard()))
		handOff(t, p, explode, executor.OnFull(reject.CallerRuns()))
		cancelled.Cancel()

		want := executor.Stats{
			CorePoolSize: 2, MaximumPoolSize: 3, PoolSize: 3, LargestPoolSize: 3, ActiveCount: 3, QueueLen: 4, QueueCap: 5,
			TaskCount: 7, RejectedTaskCount: 3, DroppedTaskCount: 2,
		}
		assert.Equal(t, want, atRest(p))

		p.Shutdown()
		g.open()
		want.PoolSize, want.ActiveCount, want.QueueLen, want.CompletedTaskCount, want.FailedTaskCount = 0, 0, 0, 7, 3
		assert.Equal(t, want, atRest(p))
	})
}

// distinctStats has a different value in each field.
var distinctStats = executor.Stats{
	CorePoolSize: 2, MaximumPoolSize: 9, PoolSize: 5, LargestPoolSize: 7, ActiveCount: 4, QueueLen: 6, QueueCap: 8,
	BlockedSubmitters: 1, TaskCount: 22, CompletedTaskCount: 12, FailedTaskCount: 10, RejectedTaskCount: 3, DroppedTaskCount: 11,
	ShedTaskCount: 31, ExpiredTaskCount: 32, MissedDeadlineCount: 33,
	KeepAlive: 13 * time.Second, CoreTimeout: true, HeldCount: 40,
}

const distinctStatsJSON = `{
	"core_pool_size": 2, "maximum_pool_size": 9, "pool_size": 5, "largest_pool_size": 7, "active_count": 4,
	"queue_len": 6, "queue_cap": 8, "blocked_submitters": 1, "task_count": 22, "completed_task_count": 12,
	"failed_task_count": 10, "rejected_task_count": 3, "dropped_task_count": 11,
	"shed_task_count": 31, "expired_task_count": 32, "missed_deadline_count": 33,
	"keep_alive": 13000000000, "core_timeout": true, "held_count": 40
}`

func TestStatsPrintOnOneLine(t *testing.T) {
	require.Equal(t, "workers 5 (active 4, core 2, maximum 9, largest 7), queue 6 of 8, held 40, blocked 1, "+
		"tasks 22 (completed 12, failed 10), rejected 3, dropped 11, shed 31, expired 32, missed deadlines 33", fmt.Sprint(distinctStats))
}

func TestStatsMarshalToJSON(t *testing.T) {
	text, err := json.Marshal(distinctStats)
	require.NoError(t, err)
	require.JSONEq(t, distinctStatsJSON, string(text))
}

func TestStatsLogAsAGroupUnderTheirJSONNames(t *testing.T) {
	require.Equal(t, slog.KindGroup, slog.AnyValue(distinctStats).Resolve().Kind())
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, nil)).Info("figures", "pool", distinctStats)
	var record struct{ Pool json.RawMessage }
	require.NoError(t, json.Unmarshal(out.Bytes(), &record))
	require.JSONEq(t, distinctStatsJSON, string(record.Pool))
}

func TestStatsThroughExpvarFollowBlockedSubmitters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1, executor.WithPolicy(reject.Block()))
		variable := expvar.Func(func() any { return p.Stats() })
		published := func() (s executor.Stats) {
			synctest.Wait()
			require.NoError(t, json.Unmarshal([]byte(variable.String()), &s))
			return s
		}
		g := occupy(t, p, 1)
		require.NoError(t, p.Execute(context.Background(), noop))
		impatient, giveUp := context.WithCancel(context.Background())
		go func() { assert.ErrorIs(t, p.Execute(impatient, noop), context.Canceled) }()
		go func() { assert.NoError(t, p.Execute(context.Background(), noop)) }()
		want := executor.Stats{
			CorePoolSize: 1, MaximumPoolSize: 1, PoolSize: 1, LargestPoolSize: 1, ActiveCount: 1, QueueLen: 1, QueueCap: 1,
			KeepAlive: time.Minute, BlockedSubmitters: 2, TaskCount: 2,
		}
		require.Equal(t, want, published())

		giveUp()
		want.BlockedSubmitters, want.RejectedTaskCount = 1, 1
		require.Equal(t, want, published())

		g.open()
		want.BlockedSubmitters, want.ActiveCount, want.QueueLen, want.TaskCount, want.CompletedTaskCount = 0, 0, 0, 3, 3
		require.Equal(t, want, published())
	})
}

// executeLasting hands off a named task that takes d.
func executeLasting(t *testing.T, e executor.Executor, name string, d time.Duration, opts ...executor.TaskOption) {
	t.Helper()
	assert.NoError(t, e.Execute(context.Background(), func(context.Context) { time.Sleep(d) }, append(opts, executor.TaskName(name))...))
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

type profileLabels = map[string]string

// labelsOfStack returns the labels that the goroutine profile gives the one stack that matches pattern.
func labelsOfStack(t *testing.T, pattern string) profileLabels {
	wanted := regexp.MustCompile(pattern)
	var profile strings.Builder
	assert.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	labels, stacks := profileLabels{}, 0
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if !wanted.MatchString(stack) {
			continue
		}
		stacks++
		if _, rest, ok := strings.Cut(stack, "# labels: "); ok {
			assert.NoError(t, json.NewDecoder(strings.NewReader(rest)).Decode(&labels))
		}
	}
	assert.Equal(t, 1, stacks, profile.String())
	return labels
}

// ownProfileLabels returns the calling goroutine's labels.
func ownProfileLabels(t *testing.T) profileLabels {
	return labelsOfStack(t, "runtime/pprof.writeGoroutine")
}

// firstWorkerLabels returns the labels of the first worker of the pool "profiled" while it runs a task.
func firstWorkerLabels(task string) profileLabels {
	labels := profileLabels{"pool": "profiled", "worker": "1"}
	if task != "" {
		labels["task"] = task
	}
	return labels
}

func TestGoroutineProfileNamesEachTaskAndNotTheNext(t *testing.T) {
	p := newPool(t, 1, 1, 16, executor.WithName("profiled"))
	var got recorder[profileLabels]
	var want []profileLabels
	for _, name := range []string{"a", "", "a", "a", "say \"b\"\n", ""} {
		want = append(want, firstWorkerLabels(name))
		require.NoError(t, p.Execute(context.Background(), func(context.Context) { got.add(ownProfileLabels(t)) }, executor.TaskName(name)))
	}
	require.NoError(t, p.Close())
	require.Equal(t, want, got.all())
}

func TestProfileLabelsNeverReachTheNextTask(t *testing.T) {
	own := pprof.Labels("leak", "yes")
	for name, first := range map[string]func(context.Context){
		"returns":            noop,
		"panics":             func(context.Context) { panic("boom") },
		"uses pprof.Do":      func(context.Context) { pprof.Do(context.Background(), own, noop) },
		"leaves labels":      func(ctx context.Context) { pprof.SetGoroutineLabels(pprof.WithLabels(ctx, own)) },
		"panics with labels": func(ctx context.Context) { pprof.Do(ctx, own, func(context.Context) { panic("boom") }) },
	} {
		t.Run(name, func(t *testing.T) {
			for _, opts := range [][]executor.TaskOption{nil, {executor.TaskName("first")}} {
				_, quiet := recordFailures()
				p := newPool(t, 1, 1, 1, executor.WithName("profiled"), quiet)
				// A new goroutine starts with its creator's labels, so the submitter has some too.
				pprof.Do(context.Background(), pprof.Labels("request", "1"), func(ctx context.Context) {
					require.NoError(t, p.Execute(ctx, first, opts...))
				})
				var got profileLabels
				require.NoError(t, p.Execute(context.Background(), func(context.Context) { got = ownProfileLabels(t) }))
				require.NoError(t, p.Close())
				require.Equal(t, firstWorkerLabels(""), got)
			}
		})
	}
}

func TestIdleWorkerHasNoTaskLabel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1, executor.WithName("profiled"))
		require.NoError(t, p.Execute(context.Background(), noop, executor.TaskName("over")))
		synctest.Wait()
		// The last worker of an earlier pool may still be on its way out, but not in getTask.
		require.Equal(t, firstWorkerLabels(""), labelsOfStack(t, `(?s)"pool":"profiled".*getTask`))
	})
}

func TestProfileLabelsSurvivePprofDoInANamedTask(t *testing.T) {
	p := newPool(t, 1, 1, 1, executor.WithName("profiled"))
	require.NoError(t, p.Execute(context.Background(), func(ctx context.Context) {
		want := firstWorkerLabels("named")
		want["step"] = "1"
		pprof.Do(ctx, pprof.Labels("step", "1"), func(context.Context) { assert.Equal(t, want, ownProfileLabels(t)) })
		assert.Equal(t, firstWorkerLabels("named"), ownProfileLabels(t))
	}, executor.TaskName("named")))
	require.NoError(t, p.Close())
}

func TestProfileLabelsAcrossJoin(t *testing.T) {
	for _, names := range [][2]string{{"outer", "inner"}, {"outer", ""}, {"", "inner"}} {
		outer, inner := names[0], names[1]
		p := newPool(t, 1, 1, 1, executor.WithName("profiled"))
		f, err := executor.Submit(context.Background(), p, func(ctx context.Context) ([]profileLabels, error) {
			f, err := executor.Submit(ctx, p, func(context.Context) (profileLabels, error) { return ownProfileLabels(t), nil }, executor.TaskName(inner))
			if err != nil {
				return nil, err
			}
			within, err := f.Join(ctx)
			return []profileLabels{within, ownProfileLabels(t)}, err
		}, executor.TaskName(outer))
		require.NoError(t, err)
		got, err := f.Get(context.Background())
		require.NoError(t, err)
		assert.Equal(t, []profileLabels{firstWorkerLabels(inner), firstWorkerLabels(outer)}, got, names)
	}
}

func TestCallerRunTaskLeavesTheSubmittersProfileLabels(t *testing.T) {
	p := newPool(t, 1, 1, 0, executor.WithPolicy(reject.CallerRuns()))
	occupy(t, p, 1)
	pprof.Do(context.Background(), pprof.Labels("request", "1"), func(ctx context.Context) {
		ran := false
		require.NoError(t, p.Execute(ctx, func(context.Context) { ran = true }, executor.TaskName("named")))
		require.True(t, ran)
		require.Equal(t, profileLabels{"request": "1"}, ownProfileLabels(t))
	})
}

func TestCPUProfileNamesTheTask(t *testing.T) {
	if runtime.GOARCH == "wasm" {
		t.Skip("no CPU profiler")
	}
	const name = "task-in-the-CPU-profile"
	p := newPool(t, 1, 1, 1)
	// The profiler samples, so the task computes until it has been seen.
	for spin := 20 * time.Millisecond; spin < time.Minute; spin *= 2 {
		var compressed bytes.Buffer
		if err := pprof.StartCPUProfile(&compressed); err != nil {
			t.Skip(err) // go test -cpuprofile has it
		}
		f, err := executor.Submit(context.Background(), p, func(context.Context) (turns int, _ error) {
			for start := time.Now(); time.Since(start) < spin; {
				turns++
			}
			return turns, nil
		}, executor.TaskName(name))
		if err == nil {
			<-f.Done()
		}
		pprof.StopCPUProfile()
		require.NoError(t, err)
		reader, err := gzip.NewReader(&compressed)
		require.NoError(t, err)
		profile, err := io.ReadAll(reader)
		require.NoError(t, err)
		if bytes.Contains(profile, []byte(name)) { // its strings include only the labels of samples
			return
		}
	}
	t.Fatal("no sample has the task's name")
}

func TestNamedTasksAreRegionsInATrace(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil || trace.IsEnabled() {
		t.Skip("needs the go command, and the tracer to itself")
	}
	var recorded bytes.Buffer
	require.NoError(t, trace.Start(&recorded))
	defer trace.Stop()
	_, quiet := recordFailures()
	p := newPool(t, 1, 1, 4, quiet)
	within := func(ctx context.Context) { trace.WithRegion(ctx, "step", func() {}) }
	require.NoError(t, p.Execute(context.Background(), within, executor.TaskName("returns")))
	require.NoError(t, p.Execute(context.Background(), within))
	require.NoError(t, p.Execute(context.Background(), func(context.Context) { panic("boom") }, executor.TaskName("panics")))
	require.NoError(t, p.Execute(context.Background(), func(context.Context) { runtime.Goexit() }, executor.TaskName("exits")))
	require.NoError(t, p.Close())
	trace.Stop()

	file := filepath.Join(t.TempDir(), "trace.out")
	require.NoError(t, os.WriteFile(file, recorded.Bytes(), 0o600))
	parse := exec.CommandContext(t.Context(), "go", "tool", "trace", "-d=parsed", file)
	parse.Stderr = t.Output()
	events, err := parse.Output()
	require.NoError(t, err)
	var regions []string
	for _, m := range regexp.MustCompile(`Region(Begin|End) .*Type="(.*)"`).FindAllStringSubmatch(string(events), -1) {
		regions = append(regions, m[1]+" "+m[2])
	}
	require.Equal(t, []string{
		"Begin returns", "Begin step", "End step", "End returns", "Begin step", "End step",
		"Begin panics", "End panics", "Begin exits", "End exits",
	}, regions)
}

func TestTaskThatReturnsItsEndedContextsErrorIsCancelled(t *testing.T) {
	type ending func(*executor.ScheduledPool, context.CancelCauseFunc)
	for kind, submit := range tiedSubmissions {
		for returned, result := range map[string]func(context.Context) error{
			"Err":         context.Context.Err,
			"wrapped Err": func(ctx context.Context) error { return fmt.Errorf("query: %w", ctx.Err()) },
			"Cause":       context.Cause,
		} {
			t.Run(kind+"/"+returned, func(t *testing.T) {
				bubbleFor(t, map[string]ending{
					"the submitter cancels":    func(_ *executor.ScheduledPool, cancel context.CancelCauseFunc) { cancel(errPlanted) },
					"the submitter's deadline": func(*executor.ScheduledPool, context.CancelCauseFunc) { time.Sleep(time.Minute) },
					"ShutdownNow":              func(s *executor.ScheduledPool, _ context.CancelCauseFunc) { s.ShutdownNow() },
				}, func(t *testing.T, end ending) {
					failures, handler := recordFailures()
					s := newScheduledPool(t, 1, handler)
					timings, _ := observeTimings(t, s)
					timed, stop := context.WithTimeout(bg, time.Minute)
					defer stop()
					ctx, cancel := context.WithCancelCause(timed)
					defer cancel(nil)
					require.NoError(t, submit(ctx, s, func(ctx context.Context) error { <-ctx.Done(); return result(ctx) }))
					synctest.Wait()
					end(s, cancel)
					outcomes := outcomesOf(timings.settled())
					assert.Equal(t, 1, outcomes[executor.Cancelled])
					assert.Zero(t, outcomes[executor.Failed])
					assert.Zero(t, s.Stats().FailedTaskCount)
					assert.Empty(t, failures.all())
				})
			})
		}
	}
}

func TestTaskThatReturnsAnyOtherErrorHasFailed(t *testing.T) {
	type failure struct {
		fn   func(context.Context) error
		opts []executor.TaskOption
	}
	bubbleFor(t, map[string]failure{
		"its own Timeout":                  {awaitRun, []executor.TaskOption{executor.Timeout(time.Second)}},
		"another context's error":          {func(context.Context) error { return context.Canceled }, nil},
		"its own error, once called off":   {func(ctx context.Context) error { <-ctx.Done(); return errFirst }, nil},
		"a panic with its context's error": {func(ctx context.Context) error { panic(awaitRun(ctx)) }, nil},
	}, func(t *testing.T, c failure) {
		_, quiet := recordFailures()
		p := newPool(t, 1, 1, 1, quiet)
		timings, _ := observeTimings(t, p)
		ctx, cancel := context.WithTimeout(bg, time.Minute)
		defer cancel()
		submitted(t, ctx, p, withoutResult(c.fn), c.opts...)
		require.NoError(t, p.Close())
		assert.Equal(t, map[executor.Outcome]int{executor.Failed: 1}, outcomesOf(timings.all()))
		assert.EqualValues(t, 1, p.Stats().FailedTaskCount)
	})
}

func TestStatsOnlyReads(t *testing.T) {
	const n = 100
	synctest.Test(t, func(t *testing.T) {
		q := &scanCounter{Elastic: queue.NewLinked[executor.Task](2 * n)}
		p := closing(t)(executor.New(1, 1, q))
		occupy(t, p, 1)
		timings, _ := observeTimings(t, p)
		var calls atomic.Int64
		ctx, cancel := context.WithCancel(bg)
		for range n {
			submitted(t, countingContext{ctx, &calls}, p, answer)
		}
		synctest.Wait()
		calls.Store(0)
		q.scanned.Store(0)
		assert.Equal(t, n, p.Stats().QueueLen)
		synctest.Wait()
		assert.Zero(t, calls.Load(), "calls of the tasks' contexts")
		assert.Zero(t, q.scanned.Load(), "tasks looked at")
		assert.Zero(t, testing.AllocsPerRun(10, func() { p.Stats() }))

		cancel()
		assert.Len(t, timings.settled(), n)
		stats := p.Stats()
		assert.Zero(t, stats.QueueLen)
		assert.EqualValues(t, n, stats.DroppedTaskCount)
	})
}

func TestObserverHearsOfAnAbandonedTaskWithoutACallOfStats(t *testing.T) {
	bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
		p := makePool(t, 1)
		if p.Stats().QueueCap == 0 {
			t.Skip("a hand-off queues nothing")
		}
		occupy(t, p, 1)
		timings, _ := observeTimings(t, p)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		submitted(t, ctx, p, thenAnswer(forbidden(t)))
		elapse(time.Minute)
		require.Len(t, timings.all(), 1)
		assert.Equal(t, executor.Dropped, timings.all()[0].Outcome)
		assert.Equal(t, time.Second, timings.all()[0].Wait)
	})
}

func TestSubmittersProfileLabelsReachTheTaskAndNotTheNext(t *testing.T) {
	type submission func(*testing.T, context.Context, *executor.Pool, func(context.Context), ...executor.TaskOption)
	for name, submit := range map[string]submission{
		"Execute": func(t *testing.T, ctx context.Context, p *executor.Pool, fn func(context.Context), opts ...executor.TaskOption) {
			require.NoError(t, p.Execute(ctx, fn, opts...))
		},
		"Submit": func(t *testing.T, ctx context.Context, p *executor.Pool, fn func(context.Context), opts ...executor.TaskOption) {
			submitted(t, ctx, p, thenAnswer(fn), opts...)
		},
		"Keyed": func(t *testing.T, ctx context.Context, p *executor.Pool, fn func(context.Context), opts ...executor.TaskOption) {
			require.NoError(t, newIntKeyed(t, p, 1).Execute(ctx, 0, fn, opts...))
		},
	} {
		for _, task := range []string{"", "named"} {
			t.Run(name+"/task "+task, func(t *testing.T) {
				p := newPool(t, 1, 1, 4, executor.WithName("profiled"))
				var got recorder[profileLabels]
				note := func(ctx context.Context) {
					own := ownProfileLabels(t)
					got.add(own)
					assert.Equal(t, own, labelsOfContext(ctx), "pprof.Do in the task would lose what its context lacks")
				}
				for _, key := range []string{"tenant", "route"} {
					submit(t, pprof.WithLabels(bg, pprof.Labels(key, "a", "pool", "theirs", "worker", "theirs")), p, note, executor.TaskName(task))
				}
				handOff(t, p, note)
				require.NoError(t, p.Close())
				first, second := firstWorkerLabels(task), firstWorkerLabels(task)
				first["tenant"], second["route"] = "a", "a"
				assert.Equal(t, []profileLabels{first, second, firstWorkerLabels("")}, got.all())
			})
		}
	}
}

func labelsOfContext(ctx context.Context) profileLabels {
	labels := profileLabels{}
	pprof.ForLabels(ctx, func(key, value string) bool { labels[key] = value; return true })
	return labels
}

func TestSubmittersProfileLabelsReachTiedTasksThroughAnotherTask(t *testing.T) {
	for name, submit := range tiedSubmissions {
		t.Run(name, func(t *testing.T) {
			first, second := newPool(t, 1, 1, 1), newScheduledPool(t, 1, executor.WithName("profiled"))
			got := make(chan profileLabels, 1)
			require.NoError(t, first.Execute(pprof.WithLabels(bg, pprof.Labels("tenant", "a")), func(ctx context.Context) {
				assert.NoError(t, submit(ctx, second, func(context.Context) error { got <- ownProfileLabels(t); return nil }))
			}, executor.TaskName("first stage")))
			want := firstWorkerLabels("")
			want["tenant"] = "a"
			assert.Equal(t, want, <-got)
		})
	}
}

func TestStatsReadBackTheKeepAliveAndTheCoreTimeout(t *testing.T) {
	assertSettings := func(e executor.Executor, keepAlive time.Duration, coreTimeout bool) {
		t.Helper()
		assert.Equal(t, keepAlive, e.Stats().KeepAlive)
		assert.Equal(t, coreTimeout, e.Stats().CoreTimeout)
	}
	p := newPool(t, 1, 2, 1)
	assertSettings(p, time.Minute, false)
	require.NoError(t, p.SetKeepAlive(time.Second))
	require.NoError(t, p.AllowCoreTimeout(true))
	assertSettings(p, time.Second, true)
	require.Error(t, p.SetKeepAlive(0))
	assertSettings(p, time.Second, true)
	require.NoError(t, p.AllowCoreTimeout(false))
	assertSettings(p, time.Second, false)
	assertSettings(newScheduledPool(t, 1, executor.WithKeepAlive(time.Hour), executor.WithCoreTimeout()), time.Hour, true)
}
