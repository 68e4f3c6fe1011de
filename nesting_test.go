package executor_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
)

func TestGroupJoinRunsAFunctionAddedFromOutsideWhileThePoolIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		added := newGate(t)
		groups := make(chan *executor.Group, 1)
		var joined recorder[error]
		handOff(t, p, func(ctx context.Context) {
			g := executor.NewGroup(ctx, p)
			groups <- g
			added.wait(ctx)
			joined.add(g.Join())
		})
		g := <-groups
		handOff(t, p, noop)
		go g.Go(bg, func(context.Context) error { return errPlanted })
		synctest.Wait()

		added.open()
		assertRecorded(t, &joined, errPlanted)
	})
}

func TestFuturesNestedAHundredDeepSeeCancellationAndItsCause(t *testing.T) {
	const depth = 100
	type chain struct {
		pool    *executor.Pool
		root    *executor.Future[int]
		abandon context.CancelCauseFunc
	}
	type ending struct {
		end   func(chain)
		cause error
	}
	bubbleFor(t, map[string]ending{
		"the root's context": {func(c chain) { c.abandon(errPlanted) }, errPlanted},
		"the root's Cancel":  {func(c chain) { c.root.Cancel() }, context.Canceled},
		"ShutdownNow":        {func(c chain) { c.pool.ShutdownNow() }, executor.ErrShutdown},
	}, func(t *testing.T, e ending) {
		p := newPool(t, 1, 1, 1)
		bottom := newGate(t)
		var levels recorder[context.Context]
		var descend func(context.Context) (int, error)
		descend = func(ctx context.Context) (int, error) {
			if levels.add(ctx); len(levels.all()) == depth {
				return thenAnswer(bottom.wait)(ctx)
			}
			f, err := executor.Submit(ctx, p, descend)
			if err != nil {
				return 0, err
			}
			return f.Join(ctx)
		}
		ctx, abandon := context.WithCancelCause(bg)
		defer abandon(nil)
		root := submitted(t, ctx, p, descend)
		contexts := levels.settled()
		require.Len(t, contexts, depth)
		require.NoError(t, contexts[depth-1].Err())

		e.end(chain{p, root, abandon})
		for level := depth - 1; level >= 0; level-- {
			require.ErrorIs(t, contexts[level].Err(), context.Canceled, "level %d", level)
			require.ErrorIs(t, context.Cause(contexts[level]), e.cause, "level %d", level)
			<-contexts[level].Done()
		}
	})
}
