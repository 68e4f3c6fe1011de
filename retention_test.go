package executor_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
)

func TestSettledFutureLetsGoOfItsOnDropClosure(t *testing.T) {
	type ending struct {
		queued bool
		end    func(*executor.Pool, *executor.Future[int])
		want   error
	}
	cancel := func(_ *executor.Pool, f *executor.Future[int]) { f.Cancel() }
	bubbleFor(t, map[string]ending{
		"completed":               {false, func(*executor.Pool, *executor.Future[int]) {}, nil},
		"cancelled while running": {false, cancel, context.Canceled},
		"cancelled while queued":  {true, cancel, context.Canceled},
		"removed":                 {true, func(p *executor.Pool, _ *executor.Future[int]) { p.Remove(everyTask) }, executor.ErrDiscarded},
	}, func(t *testing.T, e ending) {
		p := newPool(t, 1, 1, 1)
		g := newGate(t)
		if e.queued {
			handOff(t, p, g.wait)
		}
		captured := new([64]byte)
		closure := weak.Make(captured)
		f := submitted(t, bg, p, thenAnswer(g.wait), executor.OnDrop(func(error) { captured[0]++ }))
		synctest.Wait()
		runtime.GC()
		require.NotNil(t, closure.Value(), "before the future settles")

		e.end(p, f)
		g.open()
		synctest.Wait()
		runtime.GC()
		assert.Nil(t, closure.Value())
		assert.ErrorIs(t, failureOf(f), e.want)
	})
}

func TestMapLetsGoOfWhatItHasYielded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type page = [64]byte
		p := closing(t)(executor.NewFixed(2))
		pages := func(yield func(*page) bool) {
			for yield(new(page)) {
				continue
			}
		}
		same := func(_ context.Context, v *page) (*page, error) { return v, nil }
		var yielded []weak.Pointer[page]
		for v, err := range executor.Map(bg, p, pages, same, executor.Limit(2)) {
			require.NoError(t, err)
			if len(yielded) < 40 {
				yielded = append(yielded, weak.Make(v))
				continue
			}
			synctest.Wait()
			runtime.GC()
			kept := 0
			for _, w := range yielded {
				if w.Value() != nil {
					kept++
				}
			}
			assert.Zero(t, kept)
			break
		}
	})
}

func TestWhatIsTiedToAWorkersContextGoesWithTheWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tied recorder[weak.Pointer[[64]byte]]
		tie := func(ctx context.Context) {
			resource := new([64]byte)
			tied.add(weak.Make(resource))
			context.AfterFunc(ctx, func() { resource[0]++ })
		}
		p := closing(t)(executor.NewCached(executor.WithFactory(factory.Func(
			func(ctx context.Context, _ factory.Worker) (context.Context, func(), error) {
				tie(ctx)
				return ctx, nil, nil
			}))))
		handOff(t, p, tie)
		elapse(time.Hour)
		runtime.GC()
		require.Len(t, tied.all(), 2)
		for _, resource := range tied.all() {
			assert.Nil(t, resource.Value())
		}
	})
}
