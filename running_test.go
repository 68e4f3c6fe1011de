package executor_test

import (
	"context"
	"fmt"
	"runtime"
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

// runningAtRest returns what is running once every other goroutine of the bubble is blocked.
func runningAtRest(p executor.Executor) []executor.RunningTask {
	synctest.Wait()
	return p.Running()
}

func takes(d time.Duration) func(context.Context) { return func(context.Context) { time.Sleep(d) } }

func TestRunningListsTheOldestFirst(t *testing.T) {
	passThrough := func(ctx context.Context, _ executor.Task, next func(context.Context) error) error { return next(ctx) }
	bubbleFor(t, map[string][]executor.Option{
		"observed":           nil,
		"observed and hooks": {executor.WithHooks(executor.Hooks{})},
		"watchdog":           {executor.WithWatchdog(time.Hour)},
		"interceptor":        {executor.WithInterceptor(passThrough)},
	}, func(t *testing.T, opts []executor.Option) {
		p := newPool(t, 3, 3, 5, opts...)
		observeTimings(t, p)
		g := newGate(t)
		handOff(t, p, takes(3*time.Second))
		elapse(time.Second)
		submitted(t, bg, p, thenAnswer(g.wait), executor.TaskName("old"))
		elapse(time.Second)
		handOff(t, p, g.wait)
		handOff(t, p, g.wait, executor.TaskName("queued for a while"), executor.Timeout(time.Hour))
		handOff(t, p, g.wait, executor.TaskName("still queued"))
		elapse(5 * time.Second)

		assert.Equal(t, []executor.RunningTask{
			{Name: "old", Worker: 2, Age: 6 * time.Second},
			{Worker: 3, Age: 5 * time.Second},
			{Name: "queued for a while", Worker: 1, Age: 4 * time.Second},
		}, p.Running())
		g.open()
		assert.Empty(t, runningAtRest(p))
	})
}

func TestAgeWithoutAClockCountsFromTheFirstLookAtEachTask(t *testing.T) {
	bubbleFor(t, map[string][]executor.Option{"bare": nil, "hooks": {executor.WithHooks(executor.Hooks{})}}, func(t *testing.T, opts []executor.Option) {
		p := newPool(t, 1, 1, 5, opts...)
		for range 2 {
			handOff(t, p, takes(10*time.Second))
		}
		var ages []time.Duration
		for range 6 {
			elapse(3 * time.Second)
			ages = append(ages, p.Running()[0].Age/time.Second)
		}
		assert.Equal(t, []time.Duration{0, 3, 6, 0, 3, 6}, ages)
		elapse(time.Minute)
		assert.Empty(t, p.Running())
	})
}

func TestNothingIsRunningOnceTheLastFutureHasSettled(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	for range 1000 {
		resultOf(t, submitted(t, bg, p, answer))
		require.Empty(t, p.Running())
	}
}

// unwatchable is a context whose end only Err shows, so that it is a worker that drops its task.
type unwatchable struct {
	context.Context
	ended atomic.Bool
}

func (c *unwatchable) Err() error {
	if c.ended.Load() {
		return context.Canceled
	}
	return nil
}

func TestRunningIncludes(t *testing.T) {
	names := func(p executor.Executor) (names []string) {
		for _, task := range runningAtRest(p) {
			names = append(names, fmt.Sprint(task.Name, "@", task.Worker))
		}
		return names
	}
	simulate(t, "the tasks beneath one that runs inline", func(t *testing.T) {
		p := newPool(t, 1, 1, 5)
		inner, outer := newGate(t), newGate(t)
		handOff(t, p, func(ctx context.Context) {
			_, _ = submitted(t, ctx, p, thenAnswer(func(ctx context.Context) {
				_, _ = submitted(t, ctx, p, thenAnswer(inner.wait), executor.TaskName("leaf")).Join(ctx)
			}), executor.TaskName("middle")).Get(ctx)
			outer.wait(ctx)
		})
		assert.Equal(t, []string{"@1", "middle@1", "leaf@1"}, names(p))
		elapse(time.Second)
		inner.open()
		assert.Equal(t, []executor.RunningTask{{Worker: 1, Age: time.Second}}, runningAtRest(p))
	})
	simulate(t, "a task on its submitter", func(t *testing.T) {
		p := newPool(t, 1, 1, 0, executor.WithPolicy(reject.CallerRuns()))
		occupy(t, p, 1)
		g := newGate(t)
		executeAside(bg, p, g.wait, executor.TaskName("spilled"))
		assert.ElementsMatch(t, []string{"@1", "spilled@0"}, names(p))
		g.open()
		assert.Equal(t, []string{"@1"}, names(p))
	})
	simulate(t, "a task that hangs in a hook", func(t *testing.T) {
		hang := make(chan struct{})
		defer close(hang)
		p := newPool(t, 1, 1, 0, executor.WithHooks(executor.Hooks{BeforeExecute: func(context.Context, executor.Task) { <-hang }}))
		handOff(t, p, noop, executor.TaskName("hooked"))
		assert.Equal(t, []string{"hooked@1"}, names(p))
	})
	simulate(t, "a periodic task only during a run", func(t *testing.T) {
		s := newScheduledPool(t, 1)
		accepted(s.ScheduleAtFixedRate(bg, 0, time.Minute, runLasting(1), executor.TaskName("tick")))(t)
		assert.Equal(t, []string{"tick@1"}, names(s))
		elapse(2 * time.Second)
		assert.Empty(t, names(s))
	})
	simulate(t, "no task that ended before a slow OnDrop", func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		first, drop := occupy(t, p, 1), newGate(t)
		ended := &unwatchable{Context: bg}
		submitted(t, ended, p, thenAnswer(forbidden(t)), executor.OnDrop(func(error) { drop.wait(bg) }))
		ended.ended.Store(true)
		first.open()
		assert.Empty(t, names(p))
	})
	simulate(t, "no task that called Goexit", func(t *testing.T) {
		hang := make(chan struct{})
		defer close(hang)
		_, quiet := recordFailures()
		p := newPool(t, 1, 1, 0, quiet, onCleanup(func() { <-hang }))
		handOff(t, p, func(context.Context) { runtime.Goexit() })
		assert.Empty(t, names(p))
	})
}

func TestRunningIsSafeWhileWorkFlows(t *testing.T) {
	failures, record := recordFailures()
	for name, opts := range map[string][]executor.Option{
		"bare":     nil,
		"hooks":    {executor.WithHooks(executor.Hooks{})},
		"watchdog": {executor.WithWatchdog(time.Microsecond), record},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, 2, 2, 4, append(opts, executor.WithPolicy(reject.CallerRuns()))...)
			keyed := newIntKeyed(t, p, 4)
			var submitters sync.WaitGroup
			ctx, done := context.WithCancel(bg)
			submitters.Go(func() {
				defer done()
				for i := range 300 {
					assert.NoError(t, p.Execute(bg, noop))
					assert.NoError(t, p.Execute(bg, noop, executor.Timeout(time.Hour)))
					assert.NoError(t, keyed.Execute(bg, i%3, noop))
					for _, err := range executor.Map(bg, p, func(yield func(int) bool) { _ = yield(1) && yield(2) }, sameItem) {
						assert.NoError(t, err)
					}
				}
			})
			for ctx.Err() == nil {
				for _, task := range p.Running() {
					require.GreaterOrEqual(t, task.Age, time.Duration(0))
				}
				runtime.Gosched()
			}
			submitters.Wait()
			p.Close()
			assert.Empty(t, p.Running())
		})
	}
	for _, err := range failures.all() {
		assert.ErrorAs(t, err, new(*executor.StuckError))
	}
}

func TestDrainNamesTheTasksThatOutlastIt(t *testing.T) {
	simulate(t, "a few", func(t *testing.T) {
		p := newPool(t, 3, 3, 0)
		g := newGate(t)
		handOff(t, p, takes(time.Second), executor.TaskName("in time"))
		handOff(t, p, g.wait, executor.TaskName("two\nlines"))
		handOff(t, p, func(ctx context.Context) { <-ctx.Done() })
		synctest.Wait()
		err := p.Drain(expiring(t, bg, 5*time.Second))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.EqualError(t, err, `executor: context deadline exceeded; still running: task "two\nlines" on worker 2 for 5s, an unnamed task on worker 3 for 5s`)
	})
	simulate(t, "many", func(t *testing.T) {
		p := newPool(t, 100, 100, 0)
		occupy(t, p, 100)
		assert.ErrorContains(t, p.Drain(expiring(t, bg, time.Second)), "on worker 10 for 1s, and 90 more")
	})
}

func TestRunningOfAPoolThatNoConstructorMade(t *testing.T) {
	assert.Empty(t, new(executor.Pool).Running())
	assert.Empty(t, (*executor.ScheduledPool)(nil).Running())
}

func TestRunningKnowsKeysAndSubpools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports, opts := watchdogOf(t, time.Minute)
		p := newPool(t, 4, 4, 10, opts...)
		sub := accepted(executor.NewSubpool(p, 2))(t)
		keyed := newIntKeyed(t, sub, 10)
		g := occupy(t, p, 1)
		for _, key := range []int{7, 8, 8, 8, 7, 9} {
			elapse(time.Second)
			require.NoError(t, keyed.Execute(bg, key, g.wait))
		}
		seven, eight := executor.RunningTask{Key: "7", Worker: 2, Age: 5 * time.Second}, executor.RunningTask{Key: "8", Worker: 3, Age: 4 * time.Second}
		assert.Equal(t, []executor.RunningTask{{Worker: 1, Age: 6 * time.Second}, seven, eight}, runningAtRest(p))
		assert.Equal(t, []executor.RunningTask{seven, eight}, sub.Running())
		assert.Equal(t, []executor.RunningTask{eight}, keyed.For(8).Running())
		assert.Empty(t, keyed.For(9).Running())
		assert.Equal(t, []executor.KeyLoad{{Key: "8", Running: 1, Waiting: 2}, {Key: "7", Running: 1, Waiting: 1}}, executor.BusiestKeys(p, 2))
		assert.Empty(t, executor.BusiestKeys(p, -1))
		assert.Empty(t, executor.BusiestKeys(nil, 1))

		elapse(time.Hour)
		require.Len(t, reports.all(), 3)
		assert.ErrorContains(t, reports.all()[1], `an unnamed task of key "7" on worker 2`)
	})
}
