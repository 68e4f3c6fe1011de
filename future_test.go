package executor_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/reject"
)

func TestFuture(t *testing.T) {
	simulate(t, "gives every waiter the value and the error", func(t *testing.T) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 1, handler)
		g := newGate(t)
		f := submitted(t, bg, p, func(ctx context.Context) (int, error) { g.wait(ctx); return 7, errPlanted })
		waiters := []*recorder[error]{
			callAside(func() error { return failureOf(f) }),
			callAside(func() error { _, err := f.Get(t.Context()); return err }),
		}
		done := f.Done()
		assert.False(t, hasFired(done))
		g.open()
		assert.True(t, hasFired(done))
		for _, waiter := range waiters {
			assertRecorded(t, waiter, errPlanted)
		}
		assert.False(t, f.Cancel())
		v, err := f.Get(endedContext())
		assert.Equal(t, 7, v)
		assert.Same(t, errPlanted, err)
		assertRecorded(t, failures)
	})
	simulate(t, "has a closed Done if first asked after it settled", func(t *testing.T) {
		f := submitted(t, bg, newPool(t, 1, 1, 1), answer)
		synctest.Wait()
		assert.True(t, hasFired(f.Done()))
	})
	simulate(t, "is neither run nor cancelled by a Get that gives up", func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		g := occupy(t, p, 1)
		f := submitted(t, bg, p, answer)
		ctx, cancel := context.WithTimeoutCause(bg, time.Second, errPlanted)
		defer cancel()
		_, err := f.Get(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, errPlanted)
		assert.Equal(t, 1, p.Stats().QueueLen)
		g.open()
		assert.Equal(t, 42, resultOf(t, f))
	})
	simulate(t, "is not run by a task's Get either, while a worker is not waiting", func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		occupy(t, p, 1)
		outer := submitted(t, bg, p, func(ctx context.Context) (int, error) {
			inner, err := executor.Submit(bg, p, answer)
			if err != nil {
				return 0, err
			}
			return inner.Get(ctx)
		}, executor.Timeout(time.Second))
		assert.ErrorIs(t, failureOf(outer), context.DeadlineExceeded)
	})
	eachAbruptEnd(t, "settles when its body does not return", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 1, handler)
		assert.ErrorIs(t, failureOf(submitted(t, bg, p, thenAnswer(func(context.Context) { end() }))), want)
		assert.Len(t, failures.all(), 1, "the handler hears before the future settles")
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
	})
}

func TestFutureCancel(t *testing.T) {
	simulate(t, "keeps a queued task from running", func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		occupy(t, p, 1)
		f := submitted(t, bg, p, thenAnswer(forbidden(t)))
		waiter := callAside(func() error { return failureOf(f) })
		assert.True(t, f.Cancel())
		assert.False(t, f.Cancel())
		assertRecorded(t, waiter, context.Canceled)
	})
	simulate(t, "wakes waiters at once while the body goes on and completes", func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		g := newGate(t)
		var drops recorder[error]
		f := submitted(t, bg, p, thenAnswer(g.wait), executor.OnDrop(drops.add))
		waiter := callAside(func() error { return failureOf(f) })
		assert.True(t, f.Cancel())
		assert.False(t, f.Cancel())
		assertRecorded(t, waiter, context.Canceled)
		assert.Equal(t, 1, p.Stats().ActiveCount)

		g.open()
		s := atRest(p)
		assert.EqualValues(t, 1, s.CompletedTaskCount)
		assert.Zero(t, s.DroppedTaskCount)
		assertRecorded(t, &drops)
		v, err := f.Get(bg)
		assert.Zero(t, v)
		assert.ErrorIs(t, err, context.Canceled)
	})
	simulate(t, "is no failure, but a body's own error after it is", func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		obedient := submitted(t, bg, p, func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, ctx.Err() })
		faulty := submitted(t, bg, p, func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, errPlanted })
		synctest.Wait()
		obedient.Cancel()
		assert.Zero(t, atRest(p).FailedTaskCount)
		faulty.Cancel()
		assert.EqualValues(t, 1, atRest(p).FailedTaskCount)
	})
}

func TestSubmitIsTiedToItsContext(t *testing.T) {
	simulate(t, "an ended one is refused", func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		_, err := executor.Submit(endedContext(), p, thenAnswer(forbidden(t)))
		assert.ErrorIs(t, err, context.Canceled)
		assert.ErrorIs(t, err, errPlanted)
		assert.Equal(t, executor.Stats{CorePoolSize: 1, MaximumPoolSize: 1, QueueCap: 1, KeepAlive: time.Minute}, atRest(p))
	})
	for name, wait := range map[string]func(context.Context, *executor.Future[int]) error{
		"Get":          func(_ context.Context, f *executor.Future[int]) error { return failureOf(f) },
		"Get under it": func(ctx context.Context, f *executor.Future[int]) error { _, err := f.Get(ctx); return err },
		"Done":         func(_ context.Context, f *executor.Future[int]) error { <-f.Done(); return failureOf(f) },
	} {
		simulate(t, "its end drops a queued task and wakes "+name, func(t *testing.T) {
			p := newPool(t, 1, 1, 1)
			occupy(t, p, 1)
			ctx, cancel := context.WithCancelCause(bg)
			f := submitted(t, ctx, p, thenAnswer(forbidden(t)))
			waiter := callAside(func() error { return wait(ctx, f) })
			cancel(errPlanted)
			assertRecorded(t, waiter, errPlanted)
			assert.False(t, f.Cancel())
		})
	}
	simulate(t, "its end drops a queued task that nobody waits for", func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		g := occupy(t, p, 1)
		ctx, cancel := context.WithCancel(bg)
		f := submitted(t, ctx, p, thenAnswer(forbidden(t)))
		cancel()
		g.open()
		assert.EqualValues(t, 1, atRest(p).DroppedTaskCount)
		assert.ErrorIs(t, failureOf(f), context.Canceled)
	})
	simulate(t, "its end drops a task whose worker is still starting", func(t *testing.T) {
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		p := newPool(t, 1, 1, 0, onPrepare(func(factory.Worker) error { cancel(); return nil }))
		var drops recorder[error]
		f := submitted(t, ctx, p, thenAnswer(forbidden(t)), executor.OnDrop(drops.add))
		assert.ErrorIs(t, failureOf(f), context.Canceled)
		assertRecorded(t, &drops, context.Canceled)
		require.Zero(t, p.Stats().ActiveCount)
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
	})
}

func TestCancelComesTooLateForATaskWhoseContextHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 4)
		occupy(t, p, 1)
		ctx, cancel := context.WithCancelCause(bg)
		f := submitted(t, ctx, p, thenAnswer(forbidden(t)))
		cause := errors.New("the request has ended")
		cancel(cause)
		assert.False(t, f.Cancel())
		assert.ErrorIs(t, failureOf(f), cause)
	})
}

// pausedPool returns a pool of one worker whose BeforeExecute waits for the gate, and what its
// AfterExecute hears.
func pausedPool(t *testing.T, opts ...executor.Option) (*executor.Pool, *gate, *recorder[error]) {
	t.Helper()
	var pause *gate
	heard := new(recorder[error])
	p := newPool(t, 1, 1, 1, append(opts, executor.WithHooks(executor.Hooks{
		BeforeExecute: func(ctx context.Context, _ executor.Task) { pause.wait(ctx) },
		AfterExecute:  func(_ context.Context, _ executor.Task, err error) { heard.add(err) },
	}))...)
	pause = newGate(t)
	return p, pause, heard
}

func TestFutureCalledOffDuringBeforeExecuteIsDropped(t *testing.T) {
	for name, want := range map[string]error{"by Cancel": context.Canceled, "by its context": errPlanted} {
		simulate(t, name, func(t *testing.T) {
			failures, handler := recordFailures()
			p, pause, heard := pausedPool(t, handler)
			ctx, abandon := context.WithCancelCause(bg)
			defer abandon(nil)
			var drops recorder[error]
			f := submitted(t, ctx, p, thenAnswer(forbidden(t)), executor.OnDrop(drops.add))
			require.Equal(t, 1, atRest(p).ActiveCount)

			if name == "by Cancel" {
				assert.True(t, f.Cancel())
			} else {
				abandon(want)
			}
			pause.open()
			assert.ErrorIs(t, failureOf(f), want)
			assertRecorded(t, heard, want)
			assertRecorded(t, &drops, want)
			assertRecorded(t, failures)
			stats := p.Stats()
			assert.EqualValues(t, 1, stats.DroppedTaskCount)
			assert.Zero(t, stats.TaskCount)
		})
	}
}

func TestTimeoutCountsFromAfterBeforeExecute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, pause, _ := pausedPool(t)
		f := submitted(t, bg, p, func(ctx context.Context) (time.Duration, error) {
			start := time.Now()
			<-ctx.Done()
			return time.Since(start), nil
		}, executor.Timeout(time.Second))
		elapse(time.Minute)
		pause.open()
		assert.Equal(t, time.Second, resultOf(t, f))
	})
}

func TestInvokeAllReturnsSettledFuturesInInputOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, handler := recordFailures()
		start := time.Now()
		futures, err := executor.InvokeAll(t.Context(), newPool(t, 4, 4, 0, handler),
			givingAfter(time.Hour, 10, nil),
			giving(0, errFirst),
			func(context.Context) (int, error) { panic(errSecond) },
			givingAfter(time.Minute, 13, nil))
		require.NoError(t, err)
		assert.Equal(t, time.Hour, time.Since(start))
		assertSettledWith(t, futures, nil, errFirst, errSecond, nil)
		assert.Equal(t, 10, accepted(futures[0].Get(t.Context()))(t))
		assert.Equal(t, 13, accepted(futures[3].Get(t.Context()))(t))
	})
}

func TestInvokeAllOfNothingSucceeds(t *testing.T) {
	assert.Empty(t, accepted(executor.InvokeAll[int](t.Context(), newPool(t, 1, 1, 1)))(t))
}

func TestInvokeAllCancelsWhatItSubmittedOnARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		futures, err := executor.InvokeAll(t.Context(), p, untilDone, untilDone, untilDone, untilDone)
		assert.ErrorIs(t, err, executor.ErrSaturated)
		assertSettledWith(t, futures, context.Canceled, context.Canceled)
		require.NoError(t, p.Close())
	})
}

func TestInvokeAllCancelsTheRestWhenItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 4)
		stuck := newGate(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		futures, err := executor.InvokeAll(ctx, p, giving(1, nil), func(ctx context.Context) (int, error) {
			stuck.wait(ctx)
			return 2, nil
		}, giving(3, nil))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		require.Len(t, futures, 3)
		assertSettledWith(t, futures, nil, context.DeadlineExceeded, context.DeadlineExceeded)
		stuck.open()
		require.NoError(t, p.Close())
		assert.Error(t, errorOf(futures[2].Get(t.Context())))
		assert.EqualValues(t, 2, p.Stats().CompletedTaskCount)
	})
}

func TestInvokeAnyReturnsTheFirstSuccessAndCancelsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2, 2, 4)
		start := time.Now()
		got, err := executor.InvokeAny(t.Context(), p,
			givingAfter(time.Hour, 1, nil), giving(2, errFirst), givingAfter(time.Second, 3, nil), untilDone, untilDone)
		require.NoError(t, err)
		assert.Equal(t, 3, got)
		require.NoError(t, p.Close())
		assert.Equal(t, time.Second, time.Since(start))
		assert.Positive(t, p.Stats().DroppedTaskCount)
	})
}

func TestInvokeAnyJoinsAllTheErrors(t *testing.T) {
	_, handler := recordFailures()
	got, err := executor.InvokeAny(t.Context(), newPool(t, 2, 2, 2, handler),
		giving(1, errFirst), func(context.Context) (int, error) { panic(errSecond) })
	assert.Zero(t, got)
	assert.ErrorIs(t, err, errFirst)
	assert.ErrorIs(t, err, errSecond)
	assert.ErrorAs(t, err, new(*executor.PanicError))
}

func TestInvokeAnyCancelsWhatItSubmittedOnARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		assert.ErrorIs(t, errorOf(executor.InvokeAny(t.Context(), p, untilDone, untilDone, untilDone)), executor.ErrSaturated)
		require.NoError(t, p.Close())
	})
}

func TestInvokeAnySubmitsNoMoreAfterASuccess(t *testing.T) {
	p := newPool(t, 1, 1, 0, executor.WithPolicy(reject.CallerRuns()))
	occupy(t, p, 1)
	assert.Equal(t, 2, accepted(executor.InvokeAny(t.Context(), p, giving(1, errFirst), giving(2, nil), giving(3, nil)))(t))
	assert.EqualValues(t, 2, p.Stats().RejectedTaskCount)
}

// bulkCall makes a bulk call of three tasks that end with their contexts, and returns its first error.
type bulkCall func(context.Context, executor.Executor) error

var bulkCalls = map[string]bulkCall{
	"InvokeAll": func(ctx context.Context, e executor.Executor) error {
		futures, err := executor.InvokeAll(ctx, e, untilDone, untilDone, untilDone)
		for i := 0; err == nil && i < len(futures); i++ {
			_, err = futures[i].Get(ctx)
		}
		return err
	},
	"InvokeAny": func(ctx context.Context, e executor.Executor) error {
		return errorOf(executor.InvokeAny(ctx, e, untilDone, untilDone, untilDone))
	},
}

func TestBulkCallsReturnWhenTheirTasksAreDiscarded(t *testing.T) {
	bubbleFor(t, bulkCalls, func(t *testing.T, call bulkCall) {
		p := newPool(t, 1, 1, 0, executor.WithPolicy(reject.Discard()))
		occupy(t, p, 1)
		assert.ErrorIs(t, call(t.Context(), p), executor.ErrDiscarded)
		assert.EqualValues(t, 3, p.Stats().DroppedTaskCount)
	})
}

func TestBulkCallsReturnWhenTheirTasksAreEvicted(t *testing.T) {
	bubbleFor(t, bulkCalls, func(t *testing.T, call bulkCall) {
		p := newPool(t, 1, 1, 1, executor.WithPolicy(reject.DiscardOldest()))
		occupy(t, p, 1)
		result := inBackground(func() error { return call(t.Context(), p) })
		synctest.Wait()
		require.Empty(t, result, "one task is still queued")
		require.NoError(t, p.Execute(t.Context(), noop))
		assert.ErrorIs(t, <-result, executor.ErrDiscarded)
	})
}

func TestBulkCallsReturnWhenThePoolIsStopped(t *testing.T) {
	bubbleFor(t, bulkCalls, func(t *testing.T, call bulkCall) {
		p := newPool(t, 1, 1, 4)
		result := inBackground(func() error { return call(t.Context(), p) })
		synctest.Wait()
		assert.Len(t, p.ShutdownNow(), 2)
		assert.ErrorIs(t, <-result, executor.ErrShutdown)
		assert.ErrorIs(t, call(t.Context(), p), executor.ErrShutdown)
	})
}

func TestBulkCallsWaitOnABusyPoolWithoutRunningTheirTasks(t *testing.T) {
	bubbleFor(t, bulkCalls, func(t *testing.T, call bulkCall) {
		p := newPool(t, 2, 2, 4)
		busy := occupy(t, p, 1)
		f := accepted(executor.Submit(t.Context(), p, func(ctx context.Context) (int, error) {
			return 0, call(ctx, p)
		}, executor.Timeout(time.Second)))(t)
		assert.ErrorIs(t, errorOf(f.Get(t.Context())), context.DeadlineExceeded)
		busy.open()
		require.NoError(t, p.Close())
		assert.EqualValues(t, 2, p.Stats().CompletedTaskCount)
		assert.EqualValues(t, 3, p.Stats().DroppedTaskCount)
	})
}

func TestBulkCallsNameABadArgument(t *testing.T) {
	p := newPool(t, 1, 1, 4)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, call := range bulkCalls {
		assert.ErrorContains(t, call(nil, p), "context is nil", name)
		assert.ErrorContains(t, call(t.Context(), nil), "executor is nil", name)
		assert.ErrorIs(t, call(ended, p), context.Canceled, name)
	}
	assert.ErrorContains(t, errorOf(executor.InvokeAll(t.Context(), p, untilDone, nil)), "function 1")
	assert.ErrorContains(t, errorOf(executor.InvokeAny(t.Context(), p, untilDone, nil)), "function 1")
	assert.ErrorContains(t, errorOf(executor.InvokeAny[int](t.Context(), p)), "at least one function")
	assert.Zero(t, p.Stats().LargestPoolSize)
}

func TestInvokeAnyFindsTheOneSuccessUnderSaturation(t *testing.T) {
	bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
		p := makePool(t, 2, executor.WithPolicy(reject.Block()))
		for round := range 40 {
			fns := make([]func(context.Context) (int, error), 8)
			for i := range fns {
				fns[i] = giving(-1, errFirst)
			}
			fns[round%len(fns)] = giving(round, nil)
			require.Equal(t, round, accepted(executor.InvokeAny(t.Context(), p, fns...))(t))
		}
	})
}

func TestBulkCallPastItsDeadlineIsCountedAsUnderSubmit(t *testing.T) {
	const running, queued = 150, 50
	fns := slices.Repeat([]func(context.Context) (int, error){withoutResult(awaitRun)}, running+queued)
	bubbleFor(t, map[string]func(*testing.T, context.Context, *executor.Pool) []*executor.Future[int]{
		"Submit": func(t *testing.T, ctx context.Context, p *executor.Pool) (futures []*executor.Future[int]) {
			for _, fn := range fns {
				futures = append(futures, submitted(t, ctx, p, fn))
			}
			<-ctx.Done()
			return futures
		},
		"InvokeAll": func(t *testing.T, ctx context.Context, p *executor.Pool) []*executor.Future[int] {
			futures, err := executor.InvokeAll(ctx, p, fns...)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Len(t, futures, len(fns))
			return futures
		},
		"InvokeAny": func(t *testing.T, ctx context.Context, p *executor.Pool) []*executor.Future[int] {
			assert.ErrorIs(t, errorOf(executor.InvokeAny(ctx, p, fns...)), context.DeadlineExceeded)
			return nil
		},
	}, func(t *testing.T, call func(*testing.T, context.Context, *executor.Pool) []*executor.Future[int]) {
		p := closing(t)(executor.NewFixed(running))
		timings, _ := observeTimings(t, p)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		futures := call(t, ctx, p)
		require.NoError(t, p.Close())
		assert.Equal(t, map[executor.Outcome]int{executor.Cancelled: running, executor.Dropped: queued}, outcomesOf(timings.all()))
		stats := p.Stats()
		assert.EqualValues(t, running, stats.CompletedTaskCount)
		assert.EqualValues(t, queued, stats.DroppedTaskCount)
		assert.Zero(t, stats.FailedTaskCount)
		for i, f := range futures {
			require.ErrorIs(t, failureOf(f), context.DeadlineExceeded, "future %d", i)
			require.NotErrorIs(t, failureOf(f), context.Canceled, "future %d", i)
		}
		for _, timing := range timings.all() {
			require.ErrorIs(t, timing.Err, context.DeadlineExceeded)
		}
	})
}

func TestInvokeAllThatTimesOutReturnsASettledFutureForEachFunction(t *testing.T) {
	const n = 20
	type timeout struct {
		after    time.Duration
		finished int // for each worker
	}
	atEachSizeFor(t, map[string]timeout{
		"while it waits for room": {3 * time.Second / 2, 1},
		"before it begins":        {0, 0},
	}, func(t *testing.T, size int, c timeout) {
		p := newPool(t, size, size, 1, executor.WithPolicy(reject.Block()))
		fns := slices.Repeat([]func(context.Context) (int, error){givingAfter(time.Second, 42, nil)}, n)
		futures, err := executor.InvokeAll(expiring(t, bg, c.after), p, fns...)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		want := slices.Repeat([]error{context.DeadlineExceeded}, n)
		clear(want[:c.finished*size])
		assertSettledWith(t, futures, want...)
		assert.False(t, futures[n-1].Cancel())
	})
}

func TestCancelDoesNotReplaceTheCauseOfAContextThatHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, g := newPool(t, 1, 1, 1), newGate(t)
		ctx, cancel := context.WithCancelCause(t.Context())
		var causes recorder[error]
		f := submitted(t, ctx, p, thenAnswer(func(ctx context.Context) {
			g.wait(ctx)
			causes.add(context.Cause(ctx))
		}))
		synctest.Wait()
		cancel(errFirst)
		f.Cancel()
		g.open()
		assertRecorded(t, &causes, errFirst)
	})
}
