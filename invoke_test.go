package executor_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

// givingAfter returns a task that returns v and err after d, unless its context ends first.
func givingAfter(d time.Duration, v int, err error) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		select {
		case <-time.After(d):
			return v, err
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

// assertSettledWith checks that the futures have already settled, with the given errors.
func assertSettledWith(t *testing.T, futures []*executor.Future[int], want ...error) {
	t.Helper()
	require.Len(t, futures, len(want))
	for i, f := range futures {
		select {
		case <-f.Done():
			assert.ErrorIs(t, errorOf(f.Get(t.Context())), want[i], "future %d", i)
		default:
			t.Errorf("future %d has not settled", i)
		}
	}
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
		assertSettledWith(t, futures[:2], nil, context.Canceled)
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

func TestBulkCallsWaitWithoutRunningTheirTasks(t *testing.T) {
	bubbleFor(t, bulkCalls, func(t *testing.T, call bulkCall) {
		p := newPool(t, 1, 1, 4)
		f := accepted(executor.Submit(t.Context(), p, func(ctx context.Context) (int, error) {
			return 0, call(ctx, p)
		}, executor.Timeout(time.Second)))(t)
		assert.ErrorIs(t, errorOf(f.Get(t.Context())), context.DeadlineExceeded)
		require.NoError(t, p.Close())
		assert.EqualValues(t, 1, p.Stats().CompletedTaskCount)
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
