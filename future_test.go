package executor_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
)

func hasFired(done <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-done:
		return true
	default:
		return false
	}
}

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
	simulate(t, "is not run by a task's Get either", func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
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
		assert.Equal(t, executor.Stats{CorePoolSize: 1, MaximumPoolSize: 1, QueueCap: 1}, atRest(p))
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
