package executor_test

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

// pollCounter counts the looks that workers take at a queue.
type pollCounter struct {
	queue.BlockingQueue[executor.Task]
	polls atomic.Int64
}

func (q *pollCounter) Poll() (executor.Task, bool) {
	q.polls.Add(1)
	return q.BlockingQueue.Poll()
}

func TestWorkers(t *testing.T) {
	simulate(t, "start lazily, are the only goroutines, and end with the pool", func(t *testing.T) {
		before := bubbleGoroutines()
		p := newPool(t, 3, 3, 8)
		assert.Equal(t, before, bubbleGoroutines())
		g := occupy(t, p, 3)
		submitted(t, t.Context(), p, answer, executor.Timeout(time.Hour)).Done()
		assert.Equal(t, before+3, bubbleGoroutines())
		g.open()
		require.NoError(t, p.Close())
		assert.Equal(t, before, bubbleGoroutines())
	})
	simulate(t, "do not poll while idle", func(t *testing.T) {
		q := &pollCounter{BlockingQueue: queue.NewArray[executor.Task](1)}
		p := closing(t)(executor.New(2, 2, q, executor.WithKeepAlive(time.Second)))
		occupy(t, p, 2).open()
		synctest.Wait()
		polls := q.polls.Load()
		require.Positive(t, polls)
		elapse(time.Hour)
		assert.Equal(t, polls, q.polls.Load())
	})
	simulate(t, "prestart never passes core", func(t *testing.T) {
		p := newPool(t, 3, 8, 1)
		assert.True(t, p.PrestartCoreWorker())
		assert.Equal(t, 2, p.PrestartAllCoreWorkers())
		assert.False(t, p.PrestartCoreWorker())
		assert.Zero(t, p.PrestartAllCoreWorkers())
		assert.Equal(t, 3, atRest(p).PoolSize)
		assert.False(t, newPool(t, 0, 1, 1).PrestartCoreWorker())
	})
	simulate(t, "prestart does nothing after Shutdown", func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		occupy(t, p, 1)
		p.Shutdown()
		assert.False(t, p.PrestartCoreWorker())
	})
	simulate(t, "expire together down to core, and no further", func(t *testing.T) {
		var exits atomic.Int32
		p := newPool(t, 3, 24, 0, executor.WithKeepAlive(time.Second), onCleanup(func() { exits.Add(1) }))
		occupy(t, p, 24).open()
		elapse(time.Second - 1)
		assert.Equal(t, 24, p.Stats().PoolSize)
		elapse(1)
		assert.Equal(t, 3, p.Stats().PoolSize)
		elapse(time.Hour)
		assert.EqualValues(t, 21, exits.Load())
	})
	simulate(t, "the first may expire like any other", func(t *testing.T) {
		p := newPool(t, 1, 2, 0)
		first := occupy(t, p, 1)
		occupy(t, p, 1)
		first.open()
		elapse(time.Minute)
		s := p.Stats()
		assert.Equal(t, 1, s.PoolSize)
		assert.Equal(t, 1, s.ActiveCount)
	})
	simulate(t, "keep-alive 0 retires the surplus once the queue is empty", func(t *testing.T) {
		p := newPool(t, 1, 2, 1, executor.WithKeepAlive(0))
		occupy(t, p, 1)
		handOff(t, p, noop)
		handOff(t, p, noop)
		s := atRest(p)
		assert.EqualValues(t, 2, s.CompletedTaskCount)
		assert.Equal(t, 1, s.PoolSize)
	})
	simulate(t, "core time-out empties the pool, which then starts again", func(t *testing.T) {
		p := newPool(t, 2, 2, 1, executor.WithCoreTimeout())
		p.PrestartAllCoreWorkers()
		elapse(time.Minute)
		assert.Zero(t, p.Stats().PoolSize)
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
	})
	simulate(t, "a task that arrives as the last worker expires is run", func(t *testing.T) {
		p := newPool(t, 0, 1, 4, executor.WithKeepAlive(time.Second))
		for range 100 {
			assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
			time.Sleep(time.Second)
		}
	})
	simulate(t, "a trickle of work lets the rest expire", func(t *testing.T) {
		for _, q := range []queue.BlockingQueue[executor.Task]{
			queue.NewSynchronous[executor.Task](), queue.NewArray[executor.Task](8), queue.NewLinked[executor.Task](8),
		} {
			p := closing(t)(executor.New(8, 8, q))
			p.PrestartAllCoreWorkers()
			require.NoError(t, p.SetCorePoolSize(0))
			for range 70 {
				elapse(time.Second)
				handOff(t, p, noop)
			}
			assert.Equal(t, 1, atRest(p).PoolSize, "%T", q)
		}
	})
	eachAbruptEnd(t, "survive a panic and are replaced after Goexit", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		var ids recorder[int]
		p := newPool(t, 1, 1, 1, handler, onPrepare(func(w factory.Worker) error { ids.add(w.ID); return nil }))
		handOff(t, p, func(context.Context) { end() })
		assertRecorded(t, failures, want)
		assert.Equal(t, 1, p.Stats().PoolSize)
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
		assert.Equal(t, map[error][]int{errPlanted: {1}, executor.ErrGoexit: {1, 2}}[want], ids.all())
	})
	eachAbruptEnd(t, "finish the queue after Shutdown", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 3, handler)
		g := occupy(t, p, 1)
		for range 3 {
			handOff(t, p, func(context.Context) { end() })
		}
		p.Shutdown()
		g.open()
		require.NoError(t, p.AwaitTermination(bg))
		assertRecorded(t, failures, want, want, want)
	})
}

func TestWorkerFactories(t *testing.T) {
	simulate(t, "chain after the default, and clean up in reverse before termination", func(t *testing.T) {
		var events recorder[string]
		step := func(name string) executor.Option {
			return executor.WithFactory(factory.Func(func(ctx context.Context, w factory.Worker) (context.Context, func(), error) {
				assert.Equal(t, factory.Worker{Pool: "mail", ID: 1}, w)
				trail, _ := ctx.Value(valueKey("trail")).(string)
				return context.WithValue(ctx, valueKey("trail"), trail+name), func() { events.add("close " + name) }, nil
			}))
		}
		p := newPool(t, 1, 1, 1, executor.WithName("mail"), step("a"), step("b"),
			executor.WithHooks(executor.Hooks{Terminated: func() { events.add("terminated") }}))
		require.NoError(t, p.Execute(context.WithValue(bg, valueKey("trail"), "lent"), func(ctx context.Context) {
			label, _ := pprof.Label(ctx, "pool")
			events.add(label + " " + ctx.Value(valueKey("trail")).(string))
		}))
		require.NoError(t, p.Close())
		assert.Equal(t, []string{"mail ab", "close b", "close a", "terminated"}, events.all())
	})
	simulate(t, "lend tasks their values but not their cancellation", func(t *testing.T) {
		p := newPool(t, 1, 1, 1, executor.WithFactory(factory.Func(func(context.Context, factory.Worker) (context.Context, func(), error) {
			return endedContext(), nil, nil
		})))
		var causes recorder[error]
		handOff(t, p, func(ctx context.Context) { causes.add(context.Cause(ctx)) })
		assertRecorded(t, &causes, nil)
	})
	simulate(t, "a slow cleanup delays termination", func(t *testing.T) {
		slow := newGate(t)
		p := newPool(t, 1, 1, 1, onCleanup(func() { slow.wait(bg) }))
		handOff(t, p, noop)
		closed := callAside(p.Close)
		p.Shutdown()
		assert.Zero(t, atRest(p).PoolSize)
		assert.Equal(t, executor.ShuttingDown, p.State())
		slow.open()
		assertRecorded(t, closed, nil)
	})
	simulate(t, "a slow one holds up only its submitter, until ShutdownNow ends its context", func(t *testing.T) {
		p := newPool(t, 1, 1, 1, executor.WithFactory(factory.NewLocal(func(ctx context.Context) (int, error) {
			<-ctx.Done()
			return 0, context.Cause(ctx)
		}, nil)))
		first := executeAside(bg, p, forbidden(t))
		handOff(t, p, forbidden(t))
		assertRecorded(t, first)
		assert.Len(t, p.ShutdownNow(), 1)
		assertRecorded(t, first, executor.ErrShutdown)
	})
	eachAbruptEnd(t, "a failed cleanup is reported and skips no other", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		cleaned := false
		p := newPool(t, 1, 1, 1, handler, onCleanup(func() { cleaned = true }), onCleanup(end))
		handOff(t, p, noop)
		require.NoError(t, p.Close())
		assert.True(t, cleaned)
		assertRecorded(t, failures, want)
	})
}

func TestFactoryFailure(t *testing.T) {
	simulate(t, "fails the submission if no worker is left, and rolls back", func(t *testing.T) {
		for core := range 2 {
			failures, handler := recordFailures()
			var cleanups, drops recorder[error]
			p := newPool(t, core, 1, 1, handler, onCleanup(func() { cleanups.add(nil) }), onPrepare(func(w factory.Worker) error {
				if w.ID <= 2 {
					return errPlanted
				}
				return nil
			}))
			assert.ErrorIs(t, p.Execute(bg, forbidden(t), executor.OnDrop(drops.add)), errPlanted)
			_, err := executor.Submit(bg, p, thenAnswer(forbidden(t)))
			assert.ErrorIs(t, err, errPlanted)
			assert.Equal(t, executor.Stats{CorePoolSize: core, MaximumPoolSize: 1, QueueCap: 1, KeepAlive: time.Minute}, atRest(p))
			assert.Len(t, cleanups.all(), 2, "the factory that had succeeded is undone")
			assertRecorded(t, failures)
			assertRecorded(t, &drops)
			assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
		}
	})
	eachAbruptEnd(t, "is returned and reported", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 1, handler, onPrepare(func(factory.Worker) error { end(); return nil }))
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), want)
		assert.Zero(t, atRest(p).PoolSize)
		assertRecorded(t, failures, want)
	})
	simulate(t, "includes a nil context", func(t *testing.T) {
		p := newPool(t, 1, 1, 1, executor.WithFactory(factory.Func(func(context.Context, factory.Worker) (context.Context, func(), error) {
			return nil, nil, nil
		})))
		assert.ErrorContains(t, p.Execute(bg, forbidden(t)), "context that Prepare returned is nil")
	})
	simulate(t, "is reported while another worker can run the task", func(t *testing.T) {
		failures, handler := recordFailures()
		p := newPool(t, 2, 2, 1, handler, failAfterFirst())
		g := occupy(t, p, 1)
		f := submitted(t, bg, p, answer)
		assertRecorded(t, failures, errPlanted)
		g.open()
		assert.Equal(t, 42, resultOf(t, f))
		assert.Equal(t, 1, p.Stats().LargestPoolSize)
	})
	simulate(t, "leaves a task that finds the queue full to the policy", func(t *testing.T) {
		for core := 1; core <= 2; core++ {
			failures, handler := recordFailures()
			p := newPool(t, core, 2, 0, handler, failAfterFirst())
			occupy(t, p, 1)
			assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
			assertRecorded(t, failures, errPlanted)
		}
	})
	simulate(t, "ends a prestart and is reported", func(t *testing.T) {
		failures, handler := recordFailures()
		p := newPool(t, 3, 3, 1, handler, failAfterFirst())
		assert.Equal(t, 1, p.PrestartAllCoreWorkers())
		assertRecorded(t, failures, errPlanted)
	})
	simulate(t, "of a replacement is reported", func(t *testing.T) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 1, handler, failAfterFirst())
		handOff(t, p, func(context.Context) { runtime.Goexit() })
		assertRecorded(t, failures, executor.ErrGoexit, errPlanted)
	})
	simulate(t, "of the last worker drops the queue", func(t *testing.T) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 2, handler, failAfterFirst())
		g := newGate(t)
		handOff(t, p, func(ctx context.Context) { g.wait(ctx); runtime.Goexit() })
		var drops recorder[error]
		handOff(t, p, forbidden(t), executor.OnDrop(drops.add))
		f := submitted(t, bg, p, thenAnswer(forbidden(t)))
		g.open()
		assert.ErrorIs(t, failureOf(f), errPlanted)
		assertRecorded(t, &drops, errPlanted)
		assertRecorded(t, failures, executor.ErrGoexit, errPlanted, errPlanted)
		assert.EqualValues(t, 2, p.Stats().DroppedTaskCount)
	})
	simulate(t, "of the first worker strands neither the queued nor the blocked", func(t *testing.T) {
		_, quiet := recordFailures()
		slow := newGate(t)
		p := newPool(t, 1, 1, 1, quiet, onPrepare(func(factory.Worker) error { slow.wait(bg); return errPlanted }))
		var waiters []*recorder[error]
		for range 3 {
			waiters = append(waiters, callAside(func() error {
				f, err := executor.Submit(bg, p, thenAnswer(forbidden(t)), executor.OnFull(reject.Block()))
				if err != nil {
					return err
				}
				return failureOf(f)
			}))
		}
		slow.open()
		for _, waiter := range waiters {
			assertRecorded(t, waiter, errPlanted)
		}
	})
}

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

func TestSettings(t *testing.T) {
	simulate(t, "a refused change names its cause and changes nothing", func(t *testing.T) {
		p := newPool(t, 2, 4, 1, executor.WithCoreTimeout())
		before := p.Stats()
		assert.ErrorContains(t, p.SetCorePoolSize(-1), "core is -1")
		assert.ErrorContains(t, p.SetCorePoolSize(5), "core is 5")
		assert.ErrorContains(t, p.SetMaximumPoolSize(1), "maximum is 1")
		assert.ErrorContains(t, p.SetMaximumPoolSize(1<<29), "maximum")
		assert.ErrorContains(t, p.Resize(0, 0), "maximum is 0")
		assert.ErrorContains(t, p.Resize(4, 3), "core is 4")
		assert.ErrorContains(t, p.SetQueueCapacity(0), "capacity")
		assert.ErrorContains(t, p.SetKeepAlive(-1), "keep-alive")
		assert.ErrorContains(t, p.SetKeepAlive(0), "core time-out")
		assert.ErrorContains(t, p.SetPolicy(nil), "policy is nil")
		assert.Equal(t, before, p.Stats())
		handOff(t, p, noop)
		elapse(time.Minute - 1)
		assert.Equal(t, 1, p.Stats().PoolSize)

		p = newPool(t, 1, 1, 0, executor.WithKeepAlive(0))
		assert.ErrorContains(t, p.AllowCoreTimeout(true), "keep-alive")
		assert.ErrorContains(t, p.SetQueueCapacity(1), "capacity")
		handOff(t, p, noop)
		assert.Equal(t, 1, atRest(p).PoolSize)
	})
	simulate(t, "Resize moves both bounds past each other", func(t *testing.T) {
		p := newPool(t, 1, 2, 1)
		for _, size := range [][2]int{{5, 8}, {0, 1}} {
			require.NoError(t, p.Resize(size[0], size[1]))
			assert.Equal(t, executor.Stats{CorePoolSize: size[0], MaximumPoolSize: size[1], QueueCap: 1, KeepAlive: time.Minute}, p.Stats())
		}
	})
	simulate(t, "raising core starts workers for queued tasks, and raising maximum none", func(t *testing.T) {
		p := newPool(t, 1, 1, 8)
		g := occupy(t, p, 1)
		for range 5 {
			handOff(t, p, g.wait)
		}
		require.NoError(t, p.SetMaximumPoolSize(20))
		assert.Equal(t, 1, atRest(p).PoolSize)
		require.NoError(t, p.SetCorePoolSize(3))
		assert.Equal(t, 3, atRest(p).ActiveCount)
		require.NoError(t, p.SetCorePoolSize(20))
		s := atRest(p)
		assert.Equal(t, 6, s.ActiveCount)
		assert.Equal(t, 6, s.PoolSize)
	})
	simulate(t, "lowering core retires the surplus after a keep-alive", func(t *testing.T) {
		p := newPool(t, 4, 4, 1)
		p.PrestartAllCoreWorkers()
		elapse(time.Hour)
		require.NoError(t, p.SetCorePoolSize(1))
		elapse(time.Minute - 1)
		assert.Equal(t, 4, p.Stats().PoolSize)
		elapse(1)
		assert.Equal(t, 1, p.Stats().PoolSize)
	})
	simulate(t, "lowering maximum retires the idle at once and the busy as they end", func(t *testing.T) {
		p := newPool(t, 5, 5, 4)
		first, second := occupy(t, p, 2), occupy(t, p, 1)
		p.PrestartAllCoreWorkers()
		synctest.Wait()
		require.NoError(t, p.Resize(1, 1))
		var ran recorder[int]
		handOff(t, p, ran.task(1))
		assert.Equal(t, 3, atRest(p).PoolSize)
		first.open()
		assert.Equal(t, 1, atRest(p).PoolSize)
		assert.Empty(t, ran.all(), "no task starts while maximum are running")
		second.open()
		assert.Len(t, ran.settled(), 1)
	})
	simulate(t, "resizing and Shutdown cancel no task, not even their caller", func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		occupy(t, p, 1)
		assert.NoError(t, failureOf(submitted(t, bg, p, func(ctx context.Context) (int, error) {
			assert.NoError(t, p.Resize(0, 1))
			assert.NoError(t, p.SetKeepAlive(1))
			p.Shutdown()
			time.Sleep(time.Hour)
			return 0, ctx.Err()
		})))
	})
	simulate(t, "a shorter keep-alive reaches idle workers", func(t *testing.T) {
		p := newPool(t, 1, 3, 0)
		occupy(t, p, 3).open()
		synctest.Wait()
		require.NoError(t, p.SetKeepAlive(time.Second))
		elapse(time.Second)
		assert.Equal(t, 1, p.Stats().PoolSize)
	})
	simulate(t, "core time-out reaches idle workers, and can be withdrawn", func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		p.PrestartAllCoreWorkers()
		synctest.Wait()
		require.NoError(t, p.AllowCoreTimeout(true))
		elapse(time.Minute)
		assert.Equal(t, 2, p.PrestartAllCoreWorkers())
		synctest.Wait()
		require.NoError(t, p.AllowCoreTimeout(false))
		elapse(time.Hour)
		assert.Equal(t, 2, p.Stats().PoolSize)
	})
	simulate(t, "the queue grows, and shrinks without dropping", func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		g := occupy(t, p, 1)
		require.NoError(t, p.SetQueueCapacity(3))
		var ran recorder[int]
		for i := range 3 {
			handOff(t, p, ran.task(i))
		}
		require.NoError(t, p.SetQueueCapacity(1))
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
		assert.Equal(t, 1, p.Stats().QueueCap)
		g.open()
		assert.Equal(t, []int{0, 1, 2}, ran.settled())
	})
	simulate(t, "SetPolicy applies to later submissions", func(t *testing.T) {
		p := newPool(t, 1, 1, 0)
		occupy(t, p, 1)
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
		require.NoError(t, p.SetPolicy(reject.Discard()))
		assert.NoError(t, p.Execute(bg, forbidden(t)))
	})
}

func TestRaisingCoreStartsNoWorkerForATaskWhoseContextHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 4)
		occupy(t, p, 1)
		ctx, cancel := context.WithCancel(bg)
		submitted(t, ctx, p, thenAnswer(forbidden(t)))
		cancel()
		require.NoError(t, p.Resize(2, 2))
		assert.Equal(t, 1, atRest(p).LargestPoolSize)
	})
}

// tardyQueue keeps a worker in Take, deaf to interrupts, until its gate opens.
type tardyQueue struct {
	queue.BlockingQueue[executor.Task]
	gate *gate
}

func (q *tardyQueue) Take(ctx context.Context) (executor.Task, error) {
	q.gate.wait(ctx)
	return q.BlockingQueue.Take(ctx)
}

// withSurplusTaker returns a pool whose maximum has just fallen to one. One worker runs a task until
// busy opens. The other has not heard of the change, and draws a task when draw is called.
func withSurplusTaker(t *testing.T, opts ...executor.Option) (p *executor.Pool, busy *gate, draw func()) {
	q := &tardyQueue{BlockingQueue: queue.NewLinked[executor.Task](4)}
	p = closing(t)(executor.New(2, 2, q, opts...))
	q.gate = newGate(t)
	busy = occupy(t, p, 1)
	require.True(t, p.PrestartCoreWorker())
	synctest.Wait()
	require.NoError(t, p.Resize(1, 1))
	return p, busy, func() {
		q.gate.open()
		require.Equal(t, 1, atRest(p).PoolSize)
		require.Zero(t, q.Len(), "the surplus worker drew the task")
	}
}

func TestASurplusWorkerLeavesToTheOthers(t *testing.T) {
	simulate(t, "a plain task", func(t *testing.T) {
		p, busy, draw := withSurplusTaker(t)
		var ran recorder[string]
		handOff(t, p, ran.task("late"))
		draw()
		assert.Empty(t, ran.settled())
		assert.Equal(t, 1, p.Stats().QueueLen)

		p.Shutdown()
		busy.open()
		require.NoError(t, p.Close())
		assert.Equal(t, []string{"late"}, ran.all())
		assert.EqualValues(t, 2, p.Stats().CompletedTaskCount)
	})
	simulate(t, "a future", func(t *testing.T) {
		p, busy, draw := withSurplusTaker(t)
		var ran recorder[string]
		f := submitted(t, bg, p, thenAnswer(ran.task("late")))
		draw()
		assert.Empty(t, ran.settled())

		busy.open()
		assert.Equal(t, 42, resultOf(t, f))
		assert.Equal(t, []string{"late"}, ran.settled())
	})
	simulate(t, "a task that ShutdownNow then hands back", func(t *testing.T) {
		p, _, draw := withSurplusTaker(t)
		f := submitted(t, bg, p, thenAnswer(forbidden(t)))
		draw()
		assert.Len(t, p.ShutdownNow(), 1)
		assert.ErrorIs(t, failureOf(f), executor.ErrShutdown)
	})
	for name, cancelFirst := range map[string]bool{"a cancelled future": true, "a future that is then cancelled": false} {
		simulate(t, name, func(t *testing.T) {
			p, busy, draw := withSurplusTaker(t)
			var drops recorder[error]
			f := submitted(t, bg, p, thenAnswer(forbidden(t)), executor.OnDrop(drops.add))
			if cancelFirst {
				require.True(t, f.Cancel())
				draw()
			} else {
				draw()
				require.True(t, f.Cancel())
			}
			busy.open()
			assertRecorded(t, &drops, context.Canceled)

			// A tombstone that was miscounted would change the queue's room.
			occupy(t, p, 1)
			for range 4 {
				handOff(t, p, noop)
			}
			assert.ErrorIs(t, p.Execute(bg, noop), executor.ErrSaturated)
			assert.Equal(t, 4, p.Stats().QueueLen)
		})
	}
}

func TestACancelledFutureThatASurplusWorkerLeftIsNotCountedAsQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _, draw := withSurplusTaker(t)
		f := submitted(t, bg, p, thenAnswer(forbidden(t)))
		draw()
		require.True(t, f.Cancel())
		assert.Zero(t, atRest(p).QueueLen)
	})
}

// lateReturnQueue holds a worker that has drawn a task until its gate opens.
type lateReturnQueue struct {
	queue.BlockingQueue[executor.Task]
	gate *gate
}

func (q *lateReturnQueue) Take(ctx context.Context) (executor.Task, error) {
	task, err := q.BlockingQueue.Take(context.WithoutCancel(ctx))
	q.gate.wait(ctx)
	return task, err
}

func TestASurplusWorkerKeepsTheBoundAfterShutdownNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &lateReturnQueue{BlockingQueue: queue.NewLinked[executor.Task](4)}
		failures, handler := recordFailures()
		p := closing(t)(executor.New(2, 2, q, handler))
		q.gate = newGate(t)
		occupy(t, p, 1)
		require.True(t, p.PrestartCoreWorker())
		synctest.Wait()
		require.NoError(t, p.Resize(1, 1))
		var drops recorder[error]
		handOff(t, p, forbidden(t), executor.OnDrop(drops.add))
		synctest.Wait()
		require.Empty(t, p.ShutdownNow())
		q.gate.open()
		assertRecorded(t, &drops, executor.ErrShutdown)
		assertRecorded(t, failures, executor.ErrShutdown)
	})
}

func TestABurstReachesEveryOneOfAThousandIdleWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 1000
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that the woken workers crowd the run queue
		p := closing(t)(executor.NewFixed(n))
		p.PrestartAllCoreWorkers()
		synctest.Wait()
		g := newGate(t)
		for range n {
			handOff(t, p, g.wait)
		}
		assert.Equal(t, n, atRest(p).ActiveCount)
	})
}
