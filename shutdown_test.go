package executor_test

import (
	"context"
	"fmt"
	"runtime"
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

func TestEveryDropIsToldOnceAndBeforeTermination(t *testing.T) {
	type victim struct {
		pool    *executor.Pool
		future  *executor.Future[int]
		abandon context.CancelCauseFunc
	}
	for name, c := range map[string]struct {
		drop func(victim)
		want error
	}{
		"Cancel":      {func(v victim) { v.future.Cancel() }, context.Canceled},
		"context":     {func(v victim) { v.abandon(errPlanted) }, errPlanted},
		"Remove":      {func(v victim) { v.pool.Remove(everyTask) }, executor.ErrDiscarded},
		"ShutdownNow": {func(v victim) { v.pool.ShutdownNow() }, executor.ErrShutdown},
		"eviction":    {func(v victim) { _ = v.pool.Execute(bg, noop) }, executor.ErrDiscarded},
	} {
		simulate(t, name, func(t *testing.T) {
			failures, handler := recordFailures()
			p := newPool(t, 1, 1, 1, handler, executor.WithPolicy(reject.DiscardOldest()))
			busy, slow := occupy(t, p, 1), newGate(t)
			ctx, abandon := context.WithCancelCause(bg)
			defer abandon(nil)
			var drops recorder[error]
			f := submitted(t, ctx, p, thenAnswer(forbidden(t)), executor.OnDrop(func(err error) {
				drops.add(err)
				slow.wait(bg)
			}))
			go c.drop(victim{p, f, abandon})
			assertRecorded(t, &drops, c.want)
			assert.ErrorIs(t, failureOf(f), c.want, "the future settles before OnDrop returns")

			busy.open()
			closed := callAside(p.Close)
			assertRecorded(t, closed)
			slow.open()
			assertRecorded(t, closed, nil)
			assertRecorded(t, &drops, c.want)
			assertRecorded(t, failures)
			assert.EqualValues(t, 1, p.Stats().DroppedTaskCount)
		})
	}
}

func TestRemove(t *testing.T) {
	simulate(t, "returns the matches in order and leaves the rest", func(t *testing.T) {
		p := newPool(t, 1, 1, 8)
		g := occupy(t, p, 1)
		var ran recorder[string]
		for i, name := range []string{"a", "b", "c", "d"} {
			handOff(t, p, ran.task(name), executor.TaskName(name), executor.Priority(i%2))
		}
		submitted(t, bg, p, answer, executor.Priority(1)).Cancel()
		assert.Empty(t, p.Remove(nil))
		assert.Equal(t, []string{"b", "d"}, namesOfTasks(p.Remove(func(task executor.Task) bool { return task.Priority() == 1 })))
		assert.Equal(t, 2, p.Stats().QueueLen)
		g.open()
		assert.Equal(t, []string{"a", "c"}, ran.settled())
	})
	simulate(t, "loses nothing if match panics", func(t *testing.T) {
		p := newPool(t, 1, 1, 8)
		g := occupy(t, p, 1)
		f := submitted(t, bg, p, answer)
		assert.Panics(t, func() { p.Remove(func(executor.Task) bool { panic(errPlanted) }) })
		g.open()
		assert.Equal(t, 42, resultOf(t, f))
	})
}

// scanCounter counts the items that RemoveFunc looks at.
type scanCounter struct {
	queue.Elastic[executor.Task]
	scanned atomic.Int64
}

func (q *scanCounter) RemoveFunc(match func(executor.Task) bool) []executor.Task {
	q.scanned.Add(int64(q.Len()))
	return q.Elastic.RemoveFunc(match)
}

func TestCancelledTasks(t *testing.T) {
	const n = 1000
	fill := func(t *testing.T) (*executor.Pool, *scanCounter, []*executor.Future[int]) {
		q := &scanCounter{Elastic: queue.NewLinked[executor.Task](n)}
		p := closing(t)(executor.New(1, 1, q))
		occupy(t, p, 1)
		futures := make([]*executor.Future[int], n)
		for i := range futures {
			futures[i] = submitted(t, bg, p, answer)
		}
		return p, q, futures
	}
	simulate(t, "cost a bounded amount each, and leave the queue", func(t *testing.T) {
		p, q, futures := fill(t)
		for _, f := range futures {
			require.True(t, f.Cancel())
		}
		assert.Less(t, q.scanned.Load(), int64(10*n))
		assert.Less(t, q.Len(), n/10)
		assert.Zero(t, p.Stats().QueueLen)
	})
	simulate(t, "give their room to a full queue without a sweep each", func(t *testing.T) {
		p, q, futures := fill(t)
		for i := range 2 * n {
			require.True(t, futures[i%n].Cancel())
			futures[i%n] = submitted(t, bg, p, answer)
		}
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
		assert.Less(t, q.scanned.Load(), int64(20*n))
		assert.LessOrEqual(t, q.Len(), 3*n)
	})
	simulate(t, "take no room when it is their context that ended", func(t *testing.T) {
		p := newPool(t, 1, 1, 2)
		occupy(t, p, 1)
		for range 3 {
			ctx, cancel := context.WithCancel(bg)
			submitted(t, ctx, p, thenAnswer(forbidden(t)))
			submitted(t, ctx, p, thenAnswer(forbidden(t)))
			cancel()
			synctest.Wait()
		}
		s := p.Stats()
		assert.Zero(t, s.QueueLen)
		assert.EqualValues(t, 6, s.DroppedTaskCount)
	})
	simulate(t, "are passed over by workers, hooks and eviction", func(t *testing.T) {
		var seen recorder[string]
		p := newPool(t, 1, 1, 2, executor.WithPolicy(reject.DiscardOldest()), executor.WithHooks(executor.Hooks{
			BeforeExecute: func(_ context.Context, task executor.Task) { seen.add(task.Name()) },
		}))
		g := occupy(t, p, 1)
		submitted(t, bg, p, answer).Cancel()
		handOff(t, p, forbidden(t), executor.TaskName("evicted"))
		handOff(t, p, noop, executor.TaskName("a"))
		submitted(t, bg, p, answer).Cancel()
		handOff(t, p, noop, executor.TaskName("b"))
		g.open()
		require.NoError(t, p.Close())
		assert.Equal(t, []string{"", "a", "b"}, seen.all())
		assert.EqualValues(t, 3, p.Stats().DroppedTaskCount)
	})
}

// yieldingQueue lets every other goroutine of the bubble come to rest before it removes tasks.
type yieldingQueue struct{ queue.Elastic[executor.Task] }

func (q yieldingQueue) RemoveFunc(match func(executor.Task) bool) []executor.Task {
	synctest.Wait()
	return q.Elastic.RemoveFunc(match)
}

func TestSubtasksTiedToARunningTask(t *testing.T) {
	names := []string{"a", "b", "c"}
	withSubtasks := func(t *testing.T, opts ...executor.Option) *executor.Pool {
		p := closing(t)(executor.New(1, 1, yieldingQueue{queue.NewLinked[executor.Task](len(names))}, opts...))
		g := newGate(t)
		handOff(t, p, func(ctx context.Context) {
			for _, name := range names {
				assert.NoError(t, errorOf(executor.Submit(ctx, p, thenAnswer(forbidden(t)), executor.TaskName(name))))
			}
			g.wait(ctx)
		})
		require.Equal(t, len(names), atRest(p).QueueLen)
		return p
	}
	simulate(t, "are handed back by ShutdownNow", func(t *testing.T) {
		var handedBack []string
		for _, task := range withSubtasks(t).ShutdownNow() {
			handedBack = append(handedBack, task.Name())
		}
		assert.Equal(t, names, handedBack)
	})
	simulate(t, "are reported by Drain", func(t *testing.T) {
		failures, handler := recordFailures()
		p := withSubtasks(t, handler)
		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		assert.ErrorIs(t, p.Drain(ctx), context.DeadlineExceeded)
		assertRecorded(t, failures, executor.ErrShutdown, executor.ErrShutdown, executor.ErrShutdown)
	})
}

func TestRemoveDropsWhatItMatchedBeforePanickingOnATaskBeyondTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1)
		g := newGate(t)
		var matched *executor.Future[int]
		var ran recorder[string]
		handOff(t, p, func(ctx context.Context) {
			matched = submitted(t, bg, p, thenAnswer(forbidden(t)), executor.TaskName("matched"))
			executor.NewGroup(bg, p).Go(ctx, func(context.Context) error { ran.add("beyond"); return nil })
			g.wait(ctx)
		})
		require.Equal(t, 2, atRest(p).QueueLen)

		assert.PanicsWithValue(t, errPlanted, func() {
			p.Remove(func(task executor.Task) bool {
				if task.Name() != "matched" {
					panic(errPlanted)
				}
				return true
			})
		})
		g.open()
		assert.ErrorIs(t, failureOf(matched), executor.ErrDiscarded)
		assert.Equal(t, []string{"beyond"}, ran.settled())
	})
}

func TestHandedBackTask(t *testing.T) {
	handBack := func(t *testing.T, submit func(*executor.Pool)) executor.Task {
		p := newPool(t, 1, 1, 1)
		occupy(t, p, 1)
		submit(p)
		tasks := p.ShutdownNow()
		require.Len(t, tasks, 1)
		return tasks[0]
	}
	simulate(t, "has defaults, and runs with the context given", func(t *testing.T) {
		var got context.Context
		task := handBack(t, func(p *executor.Pool) { handOff(t, p, func(ctx context.Context) { got = ctx }) })
		assert.Empty(t, task.Name())
		assert.Zero(t, task.Priority())
		assert.Equal(t, bg, task.Context())
		task.Run(t.Context())
		assert.Same(t, t.Context(), got)
	})
	simulate(t, "keeps its options, and its values beneath those of the context given", func(t *testing.T) {
		lent := context.WithValue(context.WithValue(endedContext(), valueKey("user"), "ann"), valueKey("host"), "old")
		task := handBack(t, func(p *executor.Pool) {
			require.NoError(t, p.Execute(lent, func(ctx context.Context) {
				assert.Equal(t, "ann", ctx.Value(valueKey("user")))
				assert.Equal(t, "new", ctx.Value(valueKey("host")))
				assert.NoError(t, context.Cause(ctx))
				<-ctx.Done()
			}, executor.TaskName("mail"), executor.Priority(-3), executor.Timeout(time.Second)))
		})
		assert.Equal(t, "mail", task.Name())
		assert.Equal(t, -3, task.Priority())
		assert.Equal(t, "old", task.Context().Value(valueKey("host")))
		start := time.Now()
		task.Run(context.WithValue(bg, valueKey("host"), "new"))
		assert.Equal(t, time.Second, time.Since(start))
	})
	simulate(t, "can run on another pool", func(t *testing.T) {
		var causes recorder[error]
		task := handBack(t, func(p *executor.Pool) {
			require.NoError(t, p.Execute(endedContext(), func(ctx context.Context) { <-ctx.Done(); causes.add(context.Cause(ctx)) }))
		})
		other := newPool(t, 1, 1, 1)
		handOff(t, other, task.Run)
		assertRecorded(t, &causes)
		other.ShutdownNow()
		assertRecorded(t, &causes, executor.ErrShutdown)
	})
	simulate(t, "does not run if it is a future's, or the zero Task", func(t *testing.T) {
		handBack(t, func(p *executor.Pool) { submitted(t, bg, p, thenAnswer(forbidden(t))) }).Run(bg)
		executor.Task{}.Run(bg)
	})
}
