package executor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

type nextFunc = func(context.Context) error

// around is WithInterceptor for a test that has no use for the Task.
func around(fn func(context.Context, nextFunc) error) executor.Option {
	return executor.WithInterceptor(func(ctx context.Context, _ executor.Task, next nextFunc) error { return fn(ctx, next) })
}

// onAnotherGoroutine is an interceptor that waits for a goroutine that calls next.
var onAnotherGoroutine = around(func(ctx context.Context, next nextFunc) (err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = next(ctx)
	}()
	<-done
	return err
})

func TestEveryInterfacePassesThroughInterceptors(t *testing.T) {
	type body = func(context.Context) error
	asTask := func(fn body) func(context.Context) { return func(ctx context.Context) { _ = fn(ctx) } }
	bubbleFor(t, map[string]func(*testing.T, *executor.ScheduledPool, body){
		"Execute": func(t *testing.T, s *executor.ScheduledPool, fn body) { require.NoError(t, s.Execute(bg, asTask(fn))) },
		"Submit": func(t *testing.T, s *executor.ScheduledPool, fn body) {
			accepted(executor.Submit(bg, s, withoutResult(fn)))(t)
		},
		"InvokeAny": func(t *testing.T, s *executor.ScheduledPool, fn body) {
			accepted(executor.InvokeAny(bg, s, withoutResult(fn)))(t)
		},
		"Schedule": func(t *testing.T, s *executor.ScheduledPool, fn body) {
			accepted(executor.Schedule(bg, s, time.Second, withoutResult(fn)))(t)
		},
		"a series": func(t *testing.T, s *executor.ScheduledPool, fn body) {
			accepted(s.ScheduleAtFixedRate(bg, 0, time.Hour, fn))(t)
		},
		"a group": func(t *testing.T, s *executor.ScheduledPool, fn body) {
			g := executor.NewGroup(bg, s, executor.Limit(1))
			g.Go(bg, fn)
			require.NoError(t, g.Wait())
		},
		"Map": func(t *testing.T, s *executor.ScheduledPool, fn body) {
			for _, err := range executor.Map(bg, s, slices.Values([]int{1}), func(ctx context.Context, _ int) (int, error) { return 0, fn(ctx) }) {
				require.NoError(t, err)
			}
		},
		"a key": func(t *testing.T, s *executor.ScheduledPool, fn body) {
			require.NoError(t, newIntKeyed(t, s, 1).Execute(bg, 1, asTask(fn)))
		},
		"Join": func(t *testing.T, s *executor.ScheduledPool, fn body) {
			insideTask(t, s, func(ctx context.Context) { _, _ = accepted(executor.Submit(ctx, s, withoutResult(fn)))(t).Join(ctx) })
		},
		"the submitter": func(t *testing.T, s *executor.ScheduledPool, fn body) {
			g := occupy(t, s, 1)
			defer g.open()
			require.NoError(t, s.Execute(bg, noop))
			require.NoError(t, s.Execute(bg, asTask(fn), executor.OnFull(reject.CallerRuns())))
			require.Equal(t, uint64(1), s.Stats().RejectedTaskCount)
		},
	}, func(t *testing.T, submit func(*testing.T, *executor.ScheduledPool, body)) {
		runs := 0
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1), around(func(ctx context.Context, next nextFunc) error {
			runs++
			return next(context.WithValue(ctx, valueKey("run"), runs))
		}))
		inOwnRun := new(recorder[bool])
		submit(t, s, func(ctx context.Context) error {
			inOwnRun.add(ctx.Value(valueKey("run")) == runs)
			return nil
		})
		elapse(time.Minute)
		assert.Equal(t, []bool{true}, inOwnRun.all())
	})
}

func TestInterceptorsNestBetweenTheHooks(t *testing.T) {
	events := new(recorder[string])
	layer := func(name string) executor.Option {
		return around(func(ctx context.Context, next nextFunc) error {
			events.add(name)
			return fmt.Errorf("%s: %w", name, next(ctx))
		})
	}
	p := newPool(t, 1, 1, 0, layer("outer"), layer("inner"), executor.WithHooks(executor.Hooks{
		BeforeExecute: func(context.Context, executor.Task) { events.add("before") },
		AfterExecute:  func(_ context.Context, _ executor.Task, err error) { events.add("after " + err.Error()) },
	}))
	assert.EqualError(t, failureOf(submitted(t, bg, p, giving(0, errPlanted))), "outer: inner: planted failure")
	assert.Equal(t, []string{"before", "outer", "inner", "after outer: inner: planted failure"}, events.all())
}

func TestAnInterceptorsErrorIsTheTasks(t *testing.T) {
	simulate(t, "removed", func(t *testing.T) {
		p := newPool(t, 1, 1, 0, around(func(ctx context.Context, next nextFunc) error { _ = next(ctx); return nil }))
		assert.Equal(t, 7, resultOf(t, submitted(t, bg, p, giving(7, errPlanted))))
		assert.Zero(t, p.Stats().FailedTaskCount)
	})
	simulate(t, "added", func(t *testing.T) {
		failures, record := recordFailures()
		p := newPool(t, 1, 1, 0, record, around(func(ctx context.Context, next nextFunc) error { return errors.Join(next(ctx), errPlanted) }))
		assert.ErrorIs(t, failureOf(submitted(t, bg, p, answer)), errPlanted)
		assertRecorded(t, failures)
		handOff(t, p, noop)
		assertRecorded(t, failures, errPlanted)
		assert.Equal(t, uint64(2), p.Stats().FailedTaskCount)
	})
}

func TestATaskRunsAtMostOnceWhenNextIsCalled(t *testing.T) {
	simulate(t, "twice", func(t *testing.T) {
		results, runs := new(recorder[error]), new(recorder[int])
		p := newPool(t, 1, 1, 0, around(func(ctx context.Context, next nextFunc) error {
			results.add(next(nil))
			results.add(next(ctx))
			results.add(next(ctx))
			return nil
		}))
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, thenAnswer(runs.task(1)))))
		assert.Len(t, runs.all(), 1)
		assert.ErrorContains(t, results.all()[0], "context is nil")
		assert.NoError(t, results.all()[1])
		assert.ErrorContains(t, results.all()[2], "only once")
	})
	for name, c := range map[string]struct{ returned, want error }{"an error": {errPlanted, errPlanted}, "nil": {nil, executor.ErrDiscarded}} {
		simulate(t, "too late, after "+name, func(t *testing.T) {
			var late nextFunc
			drops := new(recorder[error])
			p := newPool(t, 1, 1, 0, around(func(_ context.Context, next nextFunc) error { late = next; return c.returned }))
			timings, _ := observeTimings(t, p)
			assert.ErrorIs(t, failureOf(submitted(t, bg, p, thenAnswer(forbidden(t)), executor.OnDrop(drops.add))), c.want)
			assert.ErrorContains(t, late(bg), "before it returns")
			assertRecorded(t, drops, c.want)
			assert.Equal(t, map[executor.Outcome]int{executor.Dropped: 1}, outcomesOf(timings.all()))
			assert.Equal(t, uint64(1), p.Stats().DroppedTaskCount)
			assert.Zero(t, p.Stats().CompletedTaskCount)
		})
	}
	simulate(t, "for only some runs of a series", func(t *testing.T) {
		failures, record := recordFailures()
		turn := 0
		s := newScheduledPool(t, 1, record, around(func(ctx context.Context, next nextFunc) error {
			if turn++; turn == 1 {
				return errPlanted
			} else if turn%3 != 0 {
				return nil
			}
			return next(ctx)
		}))
		body, starts := scripted()
		accepted(s.ScheduleAtFixedRate(bg, 10*time.Second, time.Second, body))(t)
		elapse(19 * time.Second)
		assert.Equal(t, []int{12, 15, 18}, starts.all())
		assertRecorded(t, failures, errPlanted)
	})
	simulate(t, "on a goroutine that outlasts the interceptor", func(t *testing.T) {
		p := newPool(t, 2, 2, 10, around(func(ctx context.Context, next nextFunc) error {
			select {
			case err := <-inBackground(func() error { return next(ctx) }):
				return err
			case <-time.After(time.Second):
				return errPlanted
			}
		}))
		var running overlap
		var futures []*executor.Future[int]
		for range 6 {
			futures = append(futures, submitted(t, bg, p, thenAnswer(func(context.Context) {
				defer running.enter()()
				time.Sleep(time.Minute)
			})))
		}
		for _, f := range futures {
			assert.ErrorIs(t, failureOf(f), errPlanted)
		}
		assert.Zero(t, running.now.Load())
		assert.Equal(t, int32(2), running.most.Load())
	})
}

func TestAbruptEndsUnderAnInterceptor(t *testing.T) {
	plain := around(func(ctx context.Context, next nextFunc) error { return next(ctx) })
	for name, outer := range map[string]executor.Option{"on the worker": plain, "on another goroutine": onAnotherGoroutine} {
		check := func(t *testing.T, inner executor.Option, body func(context.Context), want error, failed, dropped uint64) {
			failures, record := recordFailures()
			p := newPool(t, 1, 1, 1, record, outer, inner)
			assert.ErrorIs(t, failureOf(submitted(t, bg, p, thenAnswer(body))), want)
			assertRecorded(t, failures, want)
			s := atRest(p)
			assert.Equal(t, []uint64{failed, dropped, 1}, []uint64{s.FailedTaskCount, s.DroppedTaskCount, uint64(s.PoolSize)})
		}
		eachAbruptEnd(t, name+"/in the task", func(t *testing.T, end func(), want error) {
			check(t, plain, func(context.Context) { end() }, want, 1, 0)
		})
		eachAbruptEnd(t, name+"/before next", func(t *testing.T, end func(), want error) {
			check(t, around(func(context.Context, nextFunc) error { end(); return nil }), forbidden(t), want, 0, 1)
		})
		eachAbruptEnd(t, name+"/after next", func(t *testing.T, end func(), want error) {
			check(t, around(func(ctx context.Context, next nextFunc) error { _ = next(ctx); end(); return nil }), noop, want, 1, 0)
		})
	}
	eachAbruptEnd(t, "in the outermost", func(t *testing.T, end func(), want error) {
		failures, record := recordFailures()
		drops := new(recorder[error])
		p := newPool(t, 1, 1, 0, record, around(func(context.Context, nextFunc) error { end(); return nil }))
		handOff(t, p, forbidden(t), executor.OnDrop(drops.add))
		assertRecorded(t, failures, want)
		assertRecorded(t, drops, want)
	})
	simulate(t, "a panic whose error is replaced is still reported", func(t *testing.T) {
		failures, record := recordFailures()
		p := newPool(t, 1, 1, 0, record, around(func(ctx context.Context, next nextFunc) error {
			var panicked *executor.PanicError
			if assert.ErrorAs(t, next(ctx), &panicked) {
				assert.Contains(t, string(panicked.Stack), "panicRun")
			}
			return errFirst
		}))
		assert.ErrorIs(t, failureOf(submitted(t, bg, p, withoutResult(panicRun))), errFirst)
		assertRecorded(t, failures, errSecond)
	})
}

func TestAnInterceptorLearnsOfItsTask(t *testing.T) {
	bubbleFor(t, map[string][]executor.Option{"bare": nil, "hooks": {executor.WithHooks(executor.Hooks{})}}, func(t *testing.T, opts []executor.Option) {
		seen := new(recorder[string])
		s := newScheduledPool(t, 1, append(opts, executor.WithInterceptor(func(ctx context.Context, task executor.Task, next nextFunc) error {
			_, limited := ctx.Deadline()
			seen.add(fmt.Sprint(task.Name(), " ", task.Waited(), " ", task.Periodic(), " ", limited))
			return next(ctx)
		}))...)
		require.NoError(t, s.Execute(bg, takes(5*time.Second)))
		require.NoError(t, s.Execute(bg, noop, executor.TaskName("behind"), executor.Timeout(time.Second)))
		accepted(s.ScheduleAtFixedRate(bg, 3*time.Second, 5*time.Second, succeedRun, executor.TaskName("tick")))(t)
		elapse(9 * time.Second)
		assert.Equal(t, []string{" 0s false false", "behind 5s false true", "tick 2s true false", "tick 0s true false"}, seen.all())
	})
	assert.Zero(t, executor.Task{}.Waited())
}

func TestWorkThatAnInterceptedTaskSubmitsOutlivesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1, around(func(ctx context.Context, next nextFunc) error { return next(lendingValue(ctx, "span")) }))
		child := resultOf(t, submitted(t, bg, p, func(ctx context.Context) (*executor.Future[int], error) { return executor.Submit(ctx, p, answer) }))
		assert.Equal(t, 42, resultOf(t, child))
	})
}

func TestANilInterceptorIsRefused(t *testing.T) {
	assert.ErrorContains(t, errorOf(executor.NewFixed(1, executor.WithInterceptor(nil))), "interceptor is nil")
}

func TestInterceptorsAndTheWatchdogWorkInAPoolThatSheds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waits := new(recorder[time.Duration])
		reports, opts := watchdogOf(t, time.Second, executor.WithShedding(),
			executor.WithInterceptor(func(ctx context.Context, task executor.Task, next nextFunc) error {
				if waits.add(task.Waited()); task.Name() == "skipped" {
					return nil
				}
				return next(ctx)
			}))
		p := closing(t)(executor.NewFixed(1, opts...))
		keyed, drops := newIntKeyed(t, p, 10), new(recorder[error])
		line, err := thisLine(), p.Execute(bg, takes(5*time.Second), executor.MaxWait(time.Hour))
		require.NoError(t, err)
		require.NoError(t, keyed.Execute(bg, 1, forbidden(t), executor.TaskName("skipped"), executor.OnDrop(drops.add)))
		handOff(t, p, forbidden(t), executor.MaxWait(time.Second), executor.OnDrop(drops.add))
		assert.Equal(t, 42, resultOf(t, accepted(executor.Submit(bg, keyed.For(1), answer))(t)), "the key goes on")

		assertRecorded(t, drops, executor.ErrOverloaded, executor.ErrDiscarded)
		assert.Equal(t, []time.Duration{0, 5 * time.Second, 5 * time.Second}, waits.all())
		require.Len(t, reports.all(), 1)
		assert.Equal(t, line, reports.all()[0].SubmittedAt)
	})
}
