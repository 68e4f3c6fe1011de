package migration

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

// likePondWith is the page's match for pond.NewPool(n), over q.
func likePondWith(n int, q queue.BlockingQueue[executor.Task], opts ...executor.Option) (*executor.Pool, error) {
	return executor.New(0, n, q, append([]executor.Option{
		executor.WithGrowFirst(), executor.WithKeepAlive(time.Second), executor.WithPolicy(reject.Block()), quiet,
	}, opts...)...)
}

func likePond(t *testing.T, n int) *executor.Pool {
	return closing(likePondWith(n, queue.NewLinked[executor.Task](queue.Unbounded)))(t)
}

func TestPondPools(t *testing.T) {
	type tasks = queue.BlockingQueue[executor.Task]
	linked := func(n int) func() tasks { return func() tasks { return queue.NewLinked[executor.Task](n) } }
	for name, c := range map[string]struct {
		opts   []pond.Option
		queue  func() tasks
		policy reject.Policy
		want   fates
	}{
		"NewPool":          {nil, linked(queue.Unbounded), reject.Block(), fates{started: 2, queued: 4}},
		"WithQueueSize":    {[]pond.Option{pond.WithQueueSize(3)}, linked(3), reject.Block(), fates{started: 2, queued: 3, blocked: 1}},
		"WithQueueSize(0)": {[]pond.Option{pond.WithQueueSize(0)}, func() tasks { return queue.NewSynchronous[executor.Task]() }, reject.Block(), fates{started: 2, blocked: 4}},
		"WithNonBlocking":  {[]pond.Option{pond.WithQueueSize(3), pond.WithNonBlocking(true)}, linked(3), reject.Abort(), fates{started: 2, queued: 3, refused: 1}},
	} {
		row(t, name, func(t *testing.T) {
			theirs, ours := pond.NewPool(2, c.opts...), closing(likePondWith(2, c.queue(), executor.WithPolicy(c.policy)))(t)
			assert.Equal(t, c.want, newGate(t).offer(t, 6, pond.ErrQueueFull, theirs.Go), "pond")
			assert.Equal(t, c.want, newGate(t).offerTo(t, 6, ours))
			s := ours.Stats()
			assert.Equal(t,
				[]int{theirs.MaxConcurrency(), theirs.QueueSize(), int(theirs.RunningWorkers()), int(theirs.WaitingTasks()), int(theirs.DroppedTasks())},
				[]int{s.MaximumPoolSize, s.QueueCap, s.ActiveCount, s.QueueLen, int(s.RejectedTaskCount)})
		})
	}
	row(t, "a pool that is never closed leaves no goroutine", func(t *testing.T) { // or the bubble would not end
		require.NoError(t, pond.NewPool(2).Submit(func() {}).Wait())
		for _, ours := range []*executor.Pool{
			must(likePondWith(2, queue.NewLinked[executor.Task](queue.Unbounded)))(t),
			must(executor.NewCached(executor.WithKeepAlive(time.Second)))(t),
		} {
			require.NoError(t, outcome(executor.Submit(bg, ours, answer)))
			elapse(time.Second)
			assert.Zero(t, ours.Stats().PoolSize)
		}
	})
	row(t, "NewPool(0)", func(t *testing.T) {
		ours := closing(executor.NewCached())(t)
		assert.Equal(t, newGate(t).offer(t, 100, pond.ErrQueueFull, pond.NewPool(0).Go), newGate(t).offerTo(t, 100, ours))
	})
	row(t, "Resize", func(t *testing.T) {
		theirs, ours := pond.NewPool(2), likePond(t, 2)
		there, here := newGate(t), newGate(t)
		assert.Equal(t, there.offer(t, 50, pond.ErrQueueFull, theirs.Go), here.offerTo(t, 50, ours))
		theirs.Resize(5)
		require.NoError(t, ours.SetMaximumPoolSize(5))
		assert.Equal(t, []int{5, 5}, []int{there.started(), here.started()})
		theirs.Resize(0)
		assert.Error(t, ours.SetMaximumPoolSize(0))
		require.NoError(t, ours.SetMaximumPoolSize(1<<20))
		assert.Equal(t, []int{50, 50}, []int{there.started(), here.started()})
	})
	row(t, "Submit, TrySubmit, Wait, Done, errors and counters", func(t *testing.T) {
		theirs, ours := pond.NewPool(1, pond.WithQueueSize(1)), closing(likePondWith(1, queue.NewLinked[executor.Task](1)))(t)
		assert.ErrorIs(t, theirs.SubmitErr(func() error { return errPlanted }).Wait(), errPlanted)
		assert.ErrorIs(t, outcome(executor.Submit(bg, ours, failing)), errPlanted)
		assert.ErrorIs(t, theirs.Submit(func() { panic(errPlanted) }).Wait(), pond.ErrPanic)
		assert.ErrorAs(t, outcome(executor.Submit(bg, ours, panicking)), new(*executor.PanicError))

		g := newGate(t)
		for range 2 {
			synctest.Wait()
			defer func(there, here <-chan struct{}) { <-there; <-here }(theirs.Submit(g.run).Done(), must(executor.Submit(bg, ours, g.result))(t).Done())
		}
		synctest.Wait()
		refused, ok := theirs.TrySubmit(g.run)
		assert.False(t, ok)
		assert.ErrorIs(t, refused.Wait(), pond.ErrQueueFull)
		assert.ErrorIs(t, errorOf(executor.Submit(bg, ours, g.result, executor.OnFull(reject.Abort()))), executor.ErrSaturated)
		g.open()
		synctest.Wait()
		s, want := ours.Stats(), []uint64{5, 4, 2, 2, 1}
		assert.Equal(t, want, []uint64{theirs.SubmittedTasks(), theirs.CompletedTasks(), theirs.FailedTasks(), theirs.SuccessfulTasks(), theirs.DroppedTasks()})
		assert.Equal(t, want, []uint64{
			s.TaskCount + s.RejectedTaskCount + s.DroppedTaskCount, s.CompletedTaskCount, s.FailedTaskCount, s.CompletedTaskCount - s.FailedTaskCount, s.RejectedTaskCount,
		})
	})
	row(t, "a task that returns the error of its cancelled context", func(t *testing.T) {
		ctx, cancel := context.WithCancel(bg)
		theirs, ours := pond.NewPool(1, pond.WithContext(ctx)), likePond(t, 1)
		theirs.SubmitErr(func() error { <-ctx.Done(); return ctx.Err() })
		must(executor.Submit(ctx, ours, func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, ctx.Err() }))(t)
		synctest.Wait()
		cancel()
		synctest.Wait()
		assert.Equal(t, []uint64{1, 0}, []uint64{theirs.FailedTasks(), ours.Stats().FailedTaskCount})
	})
	row(t, "WithContext", func(t *testing.T) {
		ctx, cancel := context.WithCancel(bg)
		theirs, ours := pond.NewPool(1, pond.WithContext(ctx)), likePond(t, 1)
		context.AfterFunc(ctx, ours.Shutdown)
		there, here := newGate(t), newGate(t)
		running, future := theirs.Submit(there.run), must(executor.Submit(ctx, ours, here.result))(t)
		synctest.Wait()
		for range 1000 {
			theirs.Submit(there.run)
			must(executor.Submit(ctx, ours, here.result))(t)
		}
		require.NoError(t, theirs.Go(there.run))
		require.NoError(t, ours.Execute(ctx, here.task))
		cancel()
		assert.ErrorIs(t, running.Wait(), context.Canceled)
		assert.ErrorIs(t, errorOf(future.Get(ctx)), context.Canceled)
		there.open()
		here.open()
		assert.Equal(t, []int{2, 2}, []int{there.started(), here.started()}, "the one that was running, and the one from Go")
		assert.Equal(t, []uint64{1000, 1000}, []uint64{theirs.CanceledTasks(), ours.Stats().DroppedTaskCount})
		assert.ErrorIs(t, theirs.Go(there.run), pond.ErrPoolStopped)
		assert.ErrorIs(t, ours.Execute(ctx, here.task), executor.ErrShutdown)
	})
	row(t, "NewSubpool", func(t *testing.T) {
		theirs, ours := pond.NewPool(4), likePond(t, 4)
		want := fates{started: 2, queued: 8}
		assert.Equal(t, want, newGate(t).offer(t, 10, pond.ErrQueueFull, theirs.NewSubpool(2).Go))
		assert.Equal(t, want, newGate(t).offerTo(t, 10, must(executor.NewSubpool(ours, 2))(t)))
		assert.Equal(t, newGate(t).offer(t, 3, pond.ErrQueueFull, theirs.Go), newGate(t).offerTo(t, 3, ours), "the pool's other workers are free")
		assert.Equal(t, 4, theirs.NewSubpool(0).MaxConcurrency())
		assert.Error(t, errorOf(executor.NewSubpool(ours, 0)))
	})
	row(t, "a subpool of a pool with a bounded queue", func(t *testing.T) {
		theirs, ours := pond.NewPool(4, pond.WithQueueSize(3)), closing(likePondWith(4, queue.NewLinked[executor.Task](3)))(t)
		assert.Equal(t, fates{started: 2, queued: 3, blocked: 5}, newGate(t).offer(t, 10, pond.ErrQueueFull, theirs.NewSubpool(2).Go))
		assert.Equal(t, fates{started: 2, queued: 8}, newGate(t).offerTo(t, 10, must(executor.NewSubpool(ours, 2))(t)))
		keyed := must(executor.NewKeyed[int](ours, 3, executor.PerKey(2)))(t)
		assert.Equal(t, fates{started: 2, queued: 3, blocked: 5}, newGate(t).offerTo(t, 10, keyed.For(0)))
	})
}

// TestPondStop is in real time, because Stop uses pond's global pool.
func TestPondStop(t *testing.T) {
	theirs, ours := pond.NewPool(1), likePond(t, 1)
	there, here := newGate(t), newGate(t)
	for range 3 {
		require.NoError(t, theirs.Go(there.run))
		require.NoError(t, ours.Execute(bg, here.task))
	}
	stopped := theirs.Stop()
	ours.Shutdown()
	there.open()
	here.open()
	require.NoError(t, stopped.Wait())
	require.NoError(t, ours.AwaitTermination(bg))
	assert.Equal(t, []int32{3, 3}, []int32{there.starts.Load(), here.starts.Load()})
	assert.True(t, theirs.Stopped() && ours.State() != executor.Running)
	assert.ErrorIs(t, theirs.Submit(there.run).Wait(), pond.ErrPoolStopped)
	assert.ErrorIs(t, errorOf(executor.Submit(bg, ours, answer)), executor.ErrShutdown)
}

func TestPondGroups(t *testing.T) {
	row(t, "an error skips the rest", func(t *testing.T) {
		thirdFails := func(calls *atomic.Int32) error {
			if time.Sleep(time.Second); calls.Add(1) == 3 {
				return errPlanted
			}
			return nil
		}
		var there, here atomic.Int32
		theirs, ours := pond.NewPool(1).NewGroup(), executor.NewGroup(bg, likePond(t, 1))
		for range 100 {
			theirs.SubmitErr(func() error { return thirdFails(&there) })
			ours.Go(bg, func(context.Context) error { return thirdFails(&here) })
		}
		assert.ErrorIs(t, theirs.Wait(), errPlanted)
		assert.ErrorIs(t, ours.Wait(), errPlanted)
		assert.Equal(t, []int32{3, 3}, []int32{there.Load(), here.Load()})
	})
	for name, functions := range map[string]int{"the context ends with functions waiting": 5, "the context ends with all running": 2} {
		row(t, name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(bg)
			theirs, ours := pond.NewPool(2).NewGroupContext(ctx), executor.NewGroup(ctx, likePond(t, 2))
			there, here := newGate(t), newGate(t)
			for range functions {
				theirs.Submit(there.run)
				ours.Go(ctx, here.function)
			}
			synctest.Wait()
			cancel()
			time.AfterFunc(time.Second, func() { there.open(); here.open() })
			assert.ErrorIs(t, theirs.Wait(), context.Canceled)
			if err := ours.Wait(); functions > 2 {
				assert.ErrorIs(t, err, context.Canceled)
			} else {
				assert.NoError(t, err)
			}
			assert.Equal(t, []int{2, 2}, []int{there.started(), here.started()})
		})
	}
	row(t, "Stop", func(t *testing.T) {
		ctx, stop := context.WithCancelCause(bg)
		theirs, ours := pond.NewPool(1).NewGroup(), executor.NewGroup(ctx, likePond(t, 1))
		there, here := newGate(t), newGate(t)
		for range 5 {
			theirs.Submit(there.run)
			ours.Go(ctx, here.function)
		}
		synctest.Wait()
		theirs.Stop()
		stop(errPlanted)
		there.open()
		here.open()
		assert.ErrorIs(t, theirs.Wait(), pond.ErrGroupStopped)
		assert.ErrorIs(t, ours.Wait(), errPlanted)
		assert.Equal(t, []int{1, 1}, []int{there.started(), here.started()})
	})
	row(t, "a full pool that does not block", func(t *testing.T) {
		theirs := pond.NewPool(1, pond.WithQueueSize(1), pond.WithNonBlocking(true)).NewGroup()
		ours := executor.NewGroup(bg, closing(likePondWith(1, queue.NewLinked[executor.Task](1), executor.WithPolicy(reject.Abort())))(t))
		for range 3 {
			theirs.Submit(func() { time.Sleep(time.Second) })
		}
		assert.ErrorIs(t, theirs.Wait(), pond.ErrQueueFull)
		for range 3 {
			ours.Go(bg, func(context.Context) error { time.Sleep(time.Second); return nil })
		}
		assert.NoError(t, ours.Wait())
	})
	row(t, "more functions after Wait", func(t *testing.T) {
		theirs, ours := pond.NewPool(1).NewGroup(), executor.NewGroup(bg, likePond(t, 1))
		there, here := newGate(t), newGate(t)
		there.open()
		here.open()
		var errThere, errHere error
		for range 2 {
			ours.Go(bg, here.function)
			errThere, errHere = theirs.Submit(there.run).Wait(), ours.Wait()
		}
		assert.NoError(t, errThere)
		assert.Error(t, errHere)
		assert.Equal(t, []int{2, 1}, []int{there.started(), here.started()})
	})
	row(t, "a result group", func(t *testing.T) {
		inputs := []int{3, 1, 2}
		slowly := func(_ context.Context, n int) (int, error) {
			time.Sleep(time.Duration(n) * time.Second)
			return n * n, nil
		}
		theirs := pond.NewResultPool[int](3).NewGroup()
		for _, n := range inputs {
			theirs.SubmitErr(func() (int, error) { return slowly(bg, n) })
		}
		var ours []int
		for square, err := range executor.Map(bg, likePond(t, 3), slices.Values(inputs), slowly) {
			ours = append(ours, must(square, err)(t))
		}
		assert.Equal(t, []int{9, 1, 4}, must(theirs.Wait())(t))
		assert.Equal(t, []int{9, 1, 4}, ours)
	})
}
