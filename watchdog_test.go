package executor_test

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

// watchdogOf returns the options for a watchdog whose reports go to the recorder.
func watchdogOf(t *testing.T, limit time.Duration, more ...executor.Option) (*recorder[*executor.StuckError], []executor.Option) {
	reports := new(recorder[*executor.StuckError])
	return reports, append(more, executor.WithWatchdog(limit), executor.WithFailureHandler(func(task executor.Task, err error) {
		var stuck *executor.StuckError
		if assert.ErrorAs(t, err, &stuck) {
			assert.Equal(t, stuck.Name, task.Name())
			reports.add(stuck)
		}
	}))
}

func thisLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprint(file, ":", line)
}

func hangOnPurpose(g *gate) { g.wait(bg) }

func TestWatchdogFindsOneHungTaskAmongHealthyOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports, opts := watchdogOf(t, 8*time.Second, executor.WithName("mail"))
		p := newPool(t, 4, 4, 1000, opts...)
		g := newGate(t)
		handOff(t, p, takes(8*time.Second))
		elapse(3 * time.Second)
		hung := submitted(t, bg, p, func(ctx context.Context) (int, error) {
			hangOnPurpose(g)
			return 1, ctx.Err()
		}, executor.TaskName("hung"))
		for range 100 {
			handOff(t, p, takes(time.Second))
		}

		elapse(8 * time.Second)
		assert.Empty(t, reports.all())
		elapse(time.Second + time.Millisecond)
		require.Len(t, reports.all(), 1)
		stuck := reports.all()[0]
		assert.Regexp(t, `^executor: pool "mail" has been running task "hung" on worker 2 for 9\S*s; it was submitted at .*helpers_test.go:\d+$`, stuck.Error())
		assert.Contains(t, string(stuck.Stack), "hangOnPurpose")
		assert.NotContains(t, string(stuck.Stack), "\ngoroutine ", "it holds one stack")
		assert.Same(t, stuck, p.Running()[0].Stuck)

		elapse(time.Hour)
		assert.Len(t, reports.all(), 1)
		g.open()
		assert.Equal(t, 1, resultOf(t, hung), "nothing was cancelled")
		occupy(t, p, 4)
		for _, task := range p.Running() {
			assert.Nil(t, task.Stuck)
		}
	})
}

func TestWatchdogNamesTheSubmittersLine(t *testing.T) {
	slow := runLasting(2)
	bubbleFor(t, map[string]func(s *executor.ScheduledPool) (string, error){
		"Execute": func(s *executor.ScheduledPool) (string, error) {
			return thisLine(), s.Execute(bg, takes(2*time.Second))
		},
		"Submit": func(s *executor.ScheduledPool) (string, error) {
			return thisLine(), errorOf(executor.Submit(bg, s, withoutResult(slow)))
		},
		"InvokeAll": func(s *executor.ScheduledPool) (string, error) {
			return thisLine(), errorOf(executor.InvokeAll(bg, s, withoutResult(slow)))
		},
		"a series": func(s *executor.ScheduledPool) (string, error) {
			second, _ := scripted(succeedRun, slow)
			return thisLine(), errorOf(s.ScheduleAtFixedRate(bg, 0, time.Second, second))
		},
		"a key": func(s *executor.ScheduledPool) (string, error) {
			keyed, _ := executor.NewKeyed[int](s, 1)
			return thisLine(), keyed.Execute(bg, 1, takes(2*time.Second))
		},
		"a group": func(s *executor.ScheduledPool) (string, error) {
			g := executor.NewGroup(bg, s, executor.Limit(1), executor.Each(executor.TaskName("shared")))
			g.Go(bg, succeedRun)
			line := func() string { g.Go(bg, slow); return thisLine() }()
			g.Go(bg, succeedRun)
			return line, g.Wait()
		},
		"Map": func(s *executor.ScheduledPool) (string, error) {
			results := executor.Map(bg, s, slices.Values([]int{1}), func(ctx context.Context, _ int) (int, error) { return 0, slow(ctx) })
			return func() string { results(func(int, error) bool { return true }); return thisLine() }(), nil
		},
	}, func(t *testing.T, submit func(*executor.ScheduledPool) (string, error)) {
		reports, opts := watchdogOf(t, time.Second)
		line, err := submit(newScheduledPool(t, 1, opts...))
		require.NoError(t, err)
		elapse(10 * time.Second)
		require.Len(t, reports.all(), 1)
		assert.Equal(t, line, reports.all()[0].SubmittedAt)
	})
}

func TestWatchdogReports(t *testing.T) {
	simulate(t, "each run of a series", func(t *testing.T) {
		reports, opts := watchdogOf(t, time.Second)
		body, _ := scripted(runLasting(5), succeedRun, runLasting(5))
		accepted(newScheduledPool(t, 1, opts...).ScheduleWithFixedDelay(bg, 0, time.Minute, body))(t)
		elapse(time.Hour)
		assert.Len(t, reports.all(), 2)
	})
	simulate(t, "tasks that run inline or on their submitters", func(t *testing.T) {
		reports, opts := watchdogOf(t, time.Second, executor.WithPolicy(reject.CallerRuns()))
		p := newPool(t, 1, 1, 1, opts...)
		g := newGate(t)
		hang := func(context.Context) { hangOnPurpose(g) }
		handOff(t, p, func(ctx context.Context) {
			_, _ = submitted(t, ctx, p, thenAnswer(hang), executor.TaskName("inline")).Join(ctx)
		}, executor.TaskName("beneath"))
		synctest.Wait()
		handOff(t, p, noop)
		executeAside(bg, p, hang, executor.TaskName("spilled"))
		elapse(time.Minute)
		var names []string
		for _, stuck := range reports.all() {
			names = append(names, stuck.Name)
			assert.Contains(t, string(stuck.Stack), "hangOnPurpose")
		}
		assert.ElementsMatch(t, []string{"beneath", "inline", "spilled"}, names)
	})
	simulate(t, "after Shutdown, and before termination", func(t *testing.T) {
		handled := new(recorder[executor.State])
		var p *executor.Pool
		p = newPool(t, 1, 1, 0, executor.WithWatchdog(time.Second), executor.WithFailureHandler(func(executor.Task, error) {
			time.Sleep(time.Minute)
			handled.add(p.State())
		}))
		handOff(t, p, takes(2*time.Second))
		p.Close()
		assert.Equal(t, []executor.State{executor.ShuttingDown}, handled.all())
	})
	for name, end := range map[string]func(){"blocks": func() { time.Sleep(time.Hour) }, "calls Goexit": runtime.Goexit} {
		simulate(t, "although the handler "+name, func(t *testing.T) {
			told := new(recorder[string])
			p := newPool(t, 3, 3, 0, executor.WithWatchdog(time.Second), executor.WithFailureHandler(func(task executor.Task, _ error) {
				told.add(task.Name())
				end()
			}))
			g := newGate(t)
			handOff(t, p, g.wait, executor.TaskName("first"))
			handOff(t, p, g.wait, executor.TaskName("second"))
			elapse(time.Minute)
			handOff(t, p, g.wait, executor.TaskName("later"))
			elapse(time.Minute)
			assert.Contains(t, told.all(), "later")
			elapse(2 * time.Hour)
			assert.ElementsMatch(t, []string{"first", "second", "later"}, told.all())
		})
	}
}

// worldStops counts the times that every goroutine was stopped, for any reason but garbage collection.
func worldStops() (n uint64) {
	sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
	metrics.Read(sample)
	for _, count := range sample[0].Value.Float64Histogram().Counts {
		n += count
	}
	return n
}

func TestAThousandStuckTasksCostOneDump(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports, opts := watchdogOf(t, 10*time.Second)
		p := newPool(t, 1000, 1000, 0, opts...)
		g := newGate(t)
		before := worldStops()
		for range 1000 {
			handOff(t, p, func(context.Context) { hangOnPurpose(g) })
			time.Sleep(time.Millisecond)
		}
		elapse(time.Hour)
		assert.Equal(t, uint64(1), worldStops()-before)
		stacks := map[string]bool{}
		for _, stuck := range reports.all() {
			stacks[string(stuck.Stack)] = true
		}
		assert.Len(t, reports.all(), 1000)
		assert.Len(t, stacks, 1000)
	})
}

// A watchdog that kept ticking would have to do so 10^12 times here.
func TestWatchdogRestsWhenThereIsNothingToReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports, opts := watchdogOf(t, time.Microsecond)
		p := newPool(t, 1, 1, 1, opts...)
		handOff(t, p, noop)
		elapse(1e6 * time.Second)
		occupy(t, p, 1)
		elapse(1e6 * time.Second)
		assert.Len(t, reports.all(), 1)
	})
}

func TestWatchdogLimits(t *testing.T) {
	for _, limit := range []time.Duration{0, -1} {
		assert.ErrorContains(t, errorOf(executor.NewFixed(1, executor.WithWatchdog(limit))), "the watchdog's limit is")
	}
	synctest.Test(t, func(t *testing.T) {
		reports, opts := watchdogOf(t, largestDelay)
		occupy(t, newPool(t, 1, 1, 0, opts...), 1)
		elapse(time.Hour)
		assert.Empty(t, reports.all())
	})
}
