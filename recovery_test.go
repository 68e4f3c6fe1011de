package executor_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/reject"
)

func TestBlockedSubmitterDoesNotKeepRetryingAFailedFactory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tries = 2 // on arrival, and as the first in line
		failures, handler := recordFailures()
		p := newPool(t, 0, 2, 0, handler, executor.WithPolicy(reject.Block()), onPrepare(func(w factory.Worker) error {
			if w.ID == 1 || w.ID > 100 { // so that a submitter that spins comes to rest
				return nil
			}
			return errPlanted
		}))
		g := occupy(t, p, 1)
		blocked := executeAside(bg, p, noop)
		assertRecorded(t, blocked)
		assert.NotEmpty(t, failures.all())
		assert.LessOrEqual(t, len(failures.all()), tries)

		g.open()
		assertRecorded(t, blocked, nil)
	})
}

func TestFailureHandlerMaySubmitWhileItsSubmitterIsFirstInLine(t *testing.T) {
	// nest leaves two submitters blocked, the second inside the failure handler of the first.
	nest := func(t *testing.T) (p *executor.Pool, g *gate, outer, inner *recorder[error]) {
		var nested atomic.Bool
		inner = new(recorder[error])
		p = newPool(t, 1, 1, 0, failAfterFirst(), executor.WithPolicy(reject.Block()),
			executor.WithFailureHandler(func(executor.Task, error) {
				if !nested.Swap(true) {
					inner.add(p.Execute(t.Context(), noop))
				}
			}))
		g = occupy(t, p, 1)
		outer = executeAside(t.Context(), p, noop)
		require.NoError(t, p.SetMaximumPoolSize(2))
		assertRecorded(t, inner)
		require.True(t, nested.Load())
		return p, g, outer, inner
	}
	simulate(t, "and a free worker serves both", func(t *testing.T) {
		_, g, outer, inner := nest(t)
		g.open()
		assertRecorded(t, inner, nil)
		assertRecorded(t, outer, nil)
	})
	simulate(t, "and Shutdown wakes both", func(t *testing.T) {
		p, _, outer, inner := nest(t)
		p.Shutdown()
		assertRecorded(t, inner, executor.ErrShutdown)
		assertRecorded(t, outer, executor.ErrShutdown)
	})
}

func TestBlockingPoolGrowsAgainOnceItsFactoryRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		_, quiet := recordFailures()
		p := newPool(t, 0, 2, 0, quiet, executor.WithPolicy(reject.Block()), onPrepare(func(factory.Worker) error {
			if down.Load() {
				return errPlanted
			}
			return nil
		}))
		occupy(t, p, 1)
		down.Store(true)
		during := executeAside(bg, p, noop)
		assertRecorded(t, during)

		down.Store(false)
		assertRecorded(t, executeAside(bg, p, noop), nil)
		assertRecorded(t, during, nil)
		assert.Equal(t, 2, p.Stats().PoolSize)
	})
}

func TestSubmitterWhoseFactoryIsCancelledByShutdownNowGetsErrShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 1, handler, executor.WithFactory(factory.Func(func(ctx context.Context, _ factory.Worker) (context.Context, func(), error) {
			<-ctx.Done()
			return nil, nil, ctx.Err()
		})))
		waiting := executeAside(bg, p, forbidden(t))
		assert.Empty(t, p.ShutdownNow())
		assertRecorded(t, waiting, executor.ErrShutdown)
		assertRecorded(t, failures)
	})
}
