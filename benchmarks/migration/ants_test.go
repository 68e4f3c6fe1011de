package migration

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/panjf2000/ants/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

func newAnts(t *testing.T, n int, opts ...ants.Option) *ants.Pool {
	p := must(ants.NewPool(n, opts...))(t)
	t.Cleanup(p.Release)
	return p
}

// likeAnts is the page's match for ants.NewPool(n).
func likeAnts(t *testing.T, n int, opts ...executor.Option) *executor.Pool {
	opts = append([]executor.Option{executor.WithKeepAlive(time.Second), executor.WithPolicy(reject.Block())}, opts...)
	return closing(executor.New(0, n, queue.NewSynchronous[executor.Task](), opts...))(t)
}

// fillBoth offers n tasks to each pool, checks that they fare the same, and returns what frees them.
func fillBoth(t *testing.T, n int, want fates, theirs *ants.Pool, ours *executor.Pool) (there, here *gate) {
	t.Helper()
	there, here = newGate(t), newGate(t)
	assert.Equal(t, want, there.offer(t, n, ants.ErrPoolOverload, theirs.Submit), "ants")
	assert.Equal(t, want, here.offerTo(t, n, ours))
	return there, here
}

func TestAnts(t *testing.T) {
	row(t, "NewPool, Submit, Cap, Running, Free, Waiting", func(t *testing.T) {
		theirs, ours := newAnts(t, 2), likeAnts(t, 2)
		figures := func(want ...int) {
			s := ours.Stats()
			assert.Equal(t, want, []int{theirs.Cap(), theirs.Running(), theirs.Free(), theirs.Waiting()}, "ants")
			assert.Equal(t, want, []int{s.MaximumPoolSize, s.PoolSize, s.MaximumPoolSize - s.PoolSize, s.BlockedSubmitters})
		}
		there, here := fillBoth(t, 5, fates{started: 2, blocked: 3}, theirs, ours)
		figures(2, 2, 0, 3)
		there.open()
		here.open()
		elapse(time.Second / 2)
		figures(2, 2, 0, 0)
		elapse(2 * time.Second)
		figures(2, 0, 2, 0)
	})
	row(t, "NewPool(0)", func(t *testing.T) {
		fillBoth(t, 100, fates{started: 100}, newAnts(t, 0), closing(executor.NewCached())(t))
		assert.Error(t, errorOf(executor.New(0, 0, queue.NewSynchronous[executor.Task]())))
	})
	row(t, "NewPoolWithFunc, NewMultiPool", func(t *testing.T) {
		withFunc := must(ants.NewPoolWithFuncGeneric(6, func(fn func()) { fn() }))(t)
		multi := must(ants.NewMultiPool(2, 3, ants.RoundRobin))(t)
		t.Cleanup(func() {
			withFunc.Release()
			assert.NoError(t, multi.ReleaseTimeout(time.Minute))
		})
		want := fates{started: 6, blocked: 2}
		assert.Equal(t, want, newGate(t).offer(t, 8, ants.ErrPoolOverload, withFunc.Invoke))
		assert.Equal(t, want, newGate(t).offer(t, 8, ants.ErrPoolOverload, multi.Submit))
		ours := likeAnts(t, 2*3)
		assert.Equal(t, want, newGate(t).offerTo(t, 8, ours))
	})
	row(t, "WithNonblocking", func(t *testing.T) {
		fillBoth(t, 5, fates{started: 2, refused: 3}, newAnts(t, 2, ants.WithNonblocking(true)), likeAnts(t, 2, executor.WithPolicy(reject.Abort())))
	})
	row(t, "WithMaxBlockingTasks", func(t *testing.T) {
		theirs, ours := newAnts(t, 2, ants.WithMaxBlockingTasks(2)), closing(executor.NewFixed(2, executor.WithQueueCapacity(2)))(t)
		there, here := newGate(t), newGate(t)
		assert.Equal(t, fates{started: 2, blocked: 2, refused: 1}, there.offer(t, 5, ants.ErrPoolOverload, theirs.Submit))
		assert.Equal(t, fates{started: 2, queued: 2, refused: 1}, here.offerTo(t, 5, ours))
		theirs.Release()
		ours.Shutdown()
		there.open()
		here.open()
		assert.Equal(t, []int{2, 4}, []int{there.started(), here.started()})
	})
	row(t, "WithExpiryDuration, WithDisablePurge", func(t *testing.T) {
		theirs := []*ants.Pool{newAnts(t, 2, ants.WithExpiryDuration(time.Minute)), newAnts(t, 2, ants.WithDisablePurge(true))}
		ours := []*executor.Pool{
			likeAnts(t, 2, executor.WithKeepAlive(time.Minute)),
			closing(executor.New(2, 2, queue.NewSynchronous[executor.Task](), executor.WithPolicy(reject.Block())))(t),
		}
		for i := range theirs {
			there, here := fillBoth(t, 3, fates{started: 2, blocked: 1}, theirs[i], ours[i])
			there.open()
			here.open()
		}
		for _, want := range [][]int{{2, 2}, {0, 2}} {
			elapse(time.Duration(50+(2-want[0])*50) * time.Second)
			assert.Equal(t, want, []int{theirs[0].Running(), theirs[1].Running()})
			assert.Equal(t, want, []int{ours[0].Stats().PoolSize, ours[1].Stats().PoolSize})
		}
	})
	row(t, "WithPreAlloc starts no worker", func(t *testing.T) {
		assert.Zero(t, newAnts(t, 2, ants.WithPreAlloc(true)).Running())
	})
	row(t, "WithPanicHandler", func(t *testing.T) {
		values := make(chan any, 2)
		require.NoError(t, newAnts(t, 1, ants.WithPanicHandler(func(v any) { values <- v })).Submit(func() { panic("value") }))
		require.NoError(t, likeAnts(t, 1, executor.WithFailureHandler(func(_ executor.Task, err error) {
			if p := new(executor.PanicError); assert.ErrorAs(t, err, &p) {
				values <- p.Value
			}
		})).Execute(bg, func(context.Context) { panic("value") }))
		assert.Equal(t, []any{"value", "value"}, []any{<-values, <-values})
	})
	row(t, "Tune", func(t *testing.T) {
		theirs, ours := newAnts(t, 2), likeAnts(t, 2)
		there, here := fillBoth(t, 6, fates{started: 2, blocked: 4}, theirs, ours)
		theirs.Tune(5)
		require.NoError(t, ours.SetMaximumPoolSize(5))
		assert.Equal(t, []int{5, 5}, []int{there.started(), here.started()})
		theirs.Tune(0)
		assert.Error(t, ours.SetMaximumPoolSize(0))
		assert.Equal(t, []int{5, 5}, []int{theirs.Cap(), ours.Stats().MaximumPoolSize})
	})
	row(t, "Release, ReleaseTimeout, IsClosed", func(t *testing.T) {
		theirs, ours := newAnts(t, 1), likeAnts(t, 1)
		there, here := fillBoth(t, 2, fates{started: 1, blocked: 1}, theirs, ours)
		assert.ErrorIs(t, theirs.ReleaseTimeout(time.Second), ants.ErrTimeout)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		ours.Shutdown()
		assert.ErrorIs(t, ours.AwaitTermination(ctx), context.DeadlineExceeded)
		assert.True(t, theirs.IsClosed() && ours.State() != executor.Running)
		assert.ErrorIs(t, theirs.Submit(there.run), ants.ErrPoolClosed)
		assert.ErrorIs(t, ours.Execute(bg, here.task), executor.ErrShutdown)
		there.open()
		here.open()
		assert.Equal(t, []int{1, 1}, []int{there.started(), here.started()}, "the blocked submitters have failed")
	})
	row(t, "a task that submits to its own full pool", func(t *testing.T) {
		theirs, ours := newAnts(t, 1), likeAnts(t, 1)
		var there, here atomic.Bool
		require.NoError(t, theirs.Submit(func() { _ = theirs.Submit(func() { there.Store(true) }) }))
		require.NoError(t, ours.Execute(bg, func(context.Context) {
			assert.NoError(t, ours.Execute(bg, func(context.Context) { here.Store(true) }))
		}))
		synctest.Wait()
		assert.Equal(t, []bool{false, true}, []bool{there.Load(), here.Load()})
	})
}
