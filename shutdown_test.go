package executor_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/reject"
)

var shutdownCalls = map[string]func(*executor.Pool){
	"Shutdown":    (*executor.Pool).Shutdown,
	"ShutdownNow": func(p *executor.Pool) { p.ShutdownNow() },
}

func TestStatePrintsItsName(t *testing.T) {
	assert.Equal(t, "[Running ShuttingDown Stopping Tidying Terminated State(5) State(-1)]", fmt.Sprint([]executor.State{
		executor.Running, executor.ShuttingDown, executor.Stopping, executor.Tidying, executor.Terminated, 5, -1,
	}))
}

func TestEitherShutdown(t *testing.T) {
	for name, shutDown := range shutdownCalls {
		simulate(t, name+" terminates an unused pool inside the call", func(t *testing.T) {
			p := newPool(t, 2, 2, 1)
			shutDown(p)
			assert.Equal(t, executor.Terminated, p.State())
			assert.NoError(t, p.AwaitTermination(endedContext()))
			assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrShutdown)
		})
		simulate(t, name+" wakes idle workers", func(t *testing.T) {
			p := newPool(t, 2, 4, 0)
			occupy(t, p, 4).open()
			elapse(time.Second)
			shutDown(p)
			assert.Equal(t, executor.Stats{CorePoolSize: 2, MaximumPoolSize: 4, LargestPoolSize: 4, TaskCount: 4, CompletedTaskCount: 4}, atRest(p))
			assert.Equal(t, executor.Terminated, p.State())
		})
		simulate(t, name+" is not saturation under any policy", func(t *testing.T) {
			p := newPool(t, 1, 1, 1)
			occupy(t, p, 1)
			handOff(t, p, noop)
			shutDown(p)
			for _, policy := range []reject.Policy{
				reject.Abort(), reject.CallerRuns(), reject.Discard(), reject.DiscardOldest(), reject.Block(), reject.BlockFor(time.Hour),
			} {
				err := p.Execute(bg, forbidden(t), executor.OnFull(policy))
				assert.ErrorIs(t, err, executor.ErrShutdown)
				assert.NotErrorIs(t, err, executor.ErrSaturated)
				_, err = executor.Submit(bg, p, thenAnswer(forbidden(t)), executor.OnFull(policy))
				assert.ErrorIs(t, err, executor.ErrShutdown)
			}
			_, err := executor.Submit(endedContext(), p, thenAnswer(forbidden(t)))
			assert.ErrorIs(t, err, executor.ErrShutdown)
			assert.Zero(t, p.Stats().RejectedTaskCount)
		})
		simulate(t, name+" may come from a task, and refuses what that submits", func(t *testing.T) {
			p := newPool(t, 2, 2, 1)
			var results recorder[error]
			handOff(t, p, func(ctx context.Context) {
				shutDown(p)
				results.add(p.Execute(ctx, forbidden(t)))
			})
			require.NoError(t, p.AwaitTermination(bg))
			assertRecorded(t, &results, executor.ErrShutdown)
		})
		simulate(t, name+" wakes blocked submitters", func(t *testing.T) {
			p := newPool(t, 1, 1, 1, executor.WithPolicy(reject.Block()))
			occupy(t, p, 1)
			handOff(t, p, noop)
			blocked := []*recorder[error]{
				executeAside(bg, p, forbidden(t)),
				executeAside(bg, p, forbidden(t), executor.OnFull(reject.BlockFor(time.Hour))),
				executeAside(bg, p, forbidden(t)),
			}
			shutDown(p)
			for _, result := range blocked {
				assertRecorded(t, result, executor.ErrShutdown)
			}
		})
	}
}

func TestShutdown(t *testing.T) {
	simulate(t, "only moves the state forward", func(t *testing.T) {
		var p *executor.Pool
		var states recorder[executor.State]
		look := func() { states.add(p.State()) }
		p = newPool(t, 1, 1, 1, executor.WithHooks(executor.Hooks{Terminated: look}))
		g := occupy(t, p, 1)
		look()
		for _, call := range []string{"Shutdown", "Shutdown", "ShutdownNow", "Shutdown", "ShutdownNow"} {
			shutdownCalls[call](p)
			look()
		}
		g.open()
		require.NoError(t, p.Close())
		assert.Empty(t, p.ShutdownNow())
		look()
		assert.Equal(t, "[Running ShuttingDown ShuttingDown Stopping Stopping Stopping Tidying Terminated]", fmt.Sprint(states.all()))
	})
	simulate(t, "runs what is queued, uncancelled", func(t *testing.T) {
		p := newPool(t, 1, 1, 4)
		g := occupy(t, p, 1)
		var errs []error // unguarded: termination makes it visible
		for range 3 {
			handOff(t, p, func(ctx context.Context) { errs = append(errs, ctx.Err()) })
		}
		closed := callAside(p.Close)
		assertRecorded(t, closed)
		g.open()
		require.NoError(t, p.AwaitTermination(bg))
		assert.Equal(t, []error{nil, nil, nil}, errs)
		assertRecorded(t, closed, nil)
	})
	simulate(t, "is not started by AwaitTermination", func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		ctx, cancel := context.WithTimeout(bg, time.Hour)
		defer cancel()
		assert.ErrorIs(t, p.AwaitTermination(ctx), context.DeadlineExceeded)
		assert.Equal(t, executor.Running, p.State())
	})
	simulate(t, "runs the terminated hook before waiters wake", func(t *testing.T) {
		slow := newGate(t)
		p := newPool(t, 1, 1, 1, executor.WithHooks(executor.Hooks{Terminated: func() { slow.wait(bg) }}))
		g := occupy(t, p, 1)
		closed := callAside(p.Close)
		g.open()
		assertRecorded(t, closed)
		slow.open()
		assertRecorded(t, closed, nil)
	})
	eachAbruptEnd(t, "ends despite a failed terminated hook", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		later := false
		p := newPool(t, 1, 1, 1, handler, executor.WithHooks(executor.Hooks{Terminated: end}),
			executor.WithHooks(executor.Hooks{Terminated: func() { later = true }}))
		go p.Shutdown()
		require.NoError(t, p.AwaitTermination(bg))
		assert.True(t, later)
		assertRecorded(t, failures, want)
	})
}

func TestShutdownNow(t *testing.T) {
	simulate(t, "hands back the queue in order, and drops each task once", func(t *testing.T) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 4, handler)
		occupy(t, p, 1)
		var drops recorder[error]
		handOff(t, p, forbidden(t), executor.TaskName("a"), executor.OnDrop(drops.add))
		submitted(t, bg, p, answer, executor.TaskName("cancelled")).Cancel()
		f := submitted(t, bg, p, thenAnswer(forbidden(t)), executor.TaskName("b"), executor.OnDrop(drops.add))
		handOff(t, p, forbidden(t), executor.TaskName("c"))

		assert.Equal(t, []string{"a", "b", "c"}, namesOfTasks(p.ShutdownNow()))
		assert.Empty(t, p.ShutdownNow())
		assert.ErrorIs(t, failureOf(f), executor.ErrShutdown)
		assert.False(t, f.Cancel())
		assertRecorded(t, &drops, executor.ErrShutdown, executor.ErrShutdown)
		assertRecorded(t, failures)
		assert.EqualValues(t, 4, p.Stats().DroppedTaskCount)
	})
	simulate(t, "starts a task that it was too late for with a cancelled context", func(t *testing.T) {
		slow := newGate(t)
		p := newPool(t, 2, 2, 1, onPrepare(func(factory.Worker) error { slow.wait(bg); return nil }))
		var causes recorder[error]
		look := func(ctx context.Context) { causes.add(context.Cause(ctx)) }
		executed := executeAside(bg, p, look)
		callAside(func() error { _, err := executor.Submit(bg, p, thenAnswer(look)); return err })
		assert.Empty(t, p.ShutdownNow())
		slow.open()
		assertRecorded(t, executed, nil)
		assertRecorded(t, &causes, executor.ErrShutdown, executor.ErrShutdown)
	})
	eachAbruptEnd(t, "drops every task despite a failed OnDrop", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 4, handler)
		g := occupy(t, p, 1)
		for range 2 {
			handOff(t, p, forbidden(t), executor.OnDrop(func(error) { end() }))
		}
		last := submitted(t, bg, p, answer)
		go p.ShutdownNow()
		assert.ErrorIs(t, failureOf(last), executor.ErrShutdown)
		g.open()
		require.NoError(t, p.AwaitTermination(bg))
		assertRecorded(t, failures, want, want)
	})
}

func TestDrain(t *testing.T) {
	simulate(t, "is Close if the tasks end in time", func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		for range 2 {
			handOff(t, p, func(context.Context) { time.Sleep(time.Second) })
		}
		ctx, cancel := context.WithTimeout(bg, 3*time.Second)
		defer cancel()
		require.NoError(t, p.Drain(ctx))
		assert.EqualValues(t, 2, p.Stats().CompletedTaskCount)
		assert.Equal(t, executor.Terminated, p.State())
	})
	simulate(t, "stops the pool and reports the drops when time runs out", func(t *testing.T) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 2, handler)
		occupy(t, p, 1)
		handOff(t, p, forbidden(t))
		f := submitted(t, bg, p, answer)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		assert.ErrorIs(t, p.Drain(ctx), context.DeadlineExceeded)
		assert.Equal(t, executor.Stopping, p.State())
		assert.ErrorIs(t, failureOf(f), executor.ErrShutdown)
		assertRecorded(t, failures, executor.ErrShutdown, executor.ErrShutdown)
	})
	simulate(t, "drops every task despite Goexit in the handler", func(t *testing.T) {
		p := newPool(t, 1, 1, 2, executor.WithFailureHandler(func(executor.Task, error) { runtime.Goexit() }))
		occupy(t, p, 1)
		first, second := submitted(t, bg, p, answer), submitted(t, bg, p, answer)
		callAside(func() error { return p.Drain(endedContext()) })
		assert.ErrorIs(t, failureOf(first), executor.ErrShutdown)
		assert.ErrorIs(t, failureOf(second), executor.ErrShutdown)
	})
}
