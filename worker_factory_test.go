package executor_test

import (
	"context"
	"runtime"
	"runtime/pprof"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/reject"
)

// failAfterFirst is a factory option under which only the first worker starts.
func failAfterFirst() executor.Option {
	return onPrepare(func(w factory.Worker) error {
		if w.ID > 1 {
			return errPlanted
		}
		return nil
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
			assert.Equal(t, executor.Stats{CorePoolSize: core, MaximumPoolSize: 1, QueueCap: 1}, atRest(p))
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
