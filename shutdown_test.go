package executor_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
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
			assert.Equal(t, executor.Stats{CorePoolSize: 2, MaximumPoolSize: 4, LargestPoolSize: 4, TaskCount: 4, CompletedTaskCount: 4, KeepAlive: time.Minute}, atRest(p))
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

func TestClosingAPoolCancelsNothingThatItsTasksGaveToAnother(t *testing.T) {
	const n = 100
	for name, submit := range tiedSubmissions {
		t.Run(name, func(t *testing.T) {
			bubbleFor(t, map[string]func(*executor.Pool) error{
				"Close":          (*executor.Pool).Close,
				"Drain":          func(p *executor.Pool) error { return p.Drain(bg) },
				"workers expire": func(*executor.Pool) error { time.Sleep(time.Hour); return nil },
			}, func(t *testing.T, end func(*executor.Pool) error) {
				first, second := closing(t)(executor.NewFixed(4, executor.WithCoreTimeout())), newScheduledPool(t, 1)
				busy := occupy(t, second, 1)
				k := newIntKeyed(t, first, n)
				var ran atomic.Int32
				stage := func(ctx context.Context) {
					assert.NoError(t, submit(ctx, second, func(ctx context.Context) error {
						ran.Add(1)
						assert.NoError(t, ctx.Err())
						return nil
					}))
				}
				for i := range n / 2 {
					handOff(t, first, stage)
					require.NoError(t, k.Execute(bg, i%3, stage))
				}
				require.NoError(t, end(first))
				synctest.Wait()
				busy.open()
				synctest.Wait()
				require.NoError(t, second.Close())
				assert.EqualValues(t, n, ran.Load())
			})
		})
	}
}

func TestHandedOffContextStaysOpenAfterClose(t *testing.T) {
	bubbleFor(t, map[string]bool{"Done asked for in the task": true, "Done asked for afterwards": false}, func(t *testing.T, early bool) {
		p := newPool(t, 1, 1, 1)
		var kept context.Context
		handOff(t, p, func(ctx context.Context) {
			if kept = ctx; early {
				ctx.Done()
			}
		})
		require.NoError(t, p.Close())
		assert.NoError(t, kept.Err())
		assert.False(t, hasFired(kept.Done()))
		assert.NoError(t, kept.Err(), "after Done")
		assert.NoError(t, context.Cause(kept))
	})
}

// terminationWait is a call that waits for a pool to terminate.
type terminationWait struct {
	call      func(context.Context, *executor.Pool) error
	shutsDown bool
}

var terminationWaits = map[string]terminationWait{
	"Close":            {func(_ context.Context, p *executor.Pool) error { return p.Close() }, true},
	"Drain":            {func(ctx context.Context, p *executor.Pool) error { return p.Drain(ctx) }, true},
	"AwaitTermination": {func(ctx context.Context, p *executor.Pool) error { return p.AwaitTermination(ctx) }, false},
}

// callback makes a pool of size workers with newPool, and has it call fn from some code of the user's.
type callback func(t *testing.T, size int, newPool func(...executor.Option) *executor.Pool, fn func())

// fromHooks calls back from the given hooks.
func fromHooks(hooks func(fn func()) executor.Hooks) callback {
	return func(t *testing.T, _ int, newPool func(...executor.Option) *executor.Pool, fn func()) {
		handOff(t, newPool(executor.WithHooks(hooks(fn))), noop)
	}
}

// fromOnDrop calls back from the OnDrop of a queued task that drop gets rid of, on no worker.
func fromOnDrop(drop func(*executor.Pool, *executor.Future[int], context.CancelFunc)) callback {
	return func(t *testing.T, size int, newPool func(...executor.Option) *executor.Pool, fn func()) {
		p := newPool()
		defer occupy(t, p, size).open()
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		go drop(p, submitted(t, ctx, p, answer, executor.OnDrop(func(error) { fn() })), cancel)
		synctest.Wait()
	}
}

var callbacks = map[string]callback{
	"a task": func(t *testing.T, _ int, newPool func(...executor.Option) *executor.Pool, fn func()) {
		handOff(t, newPool(), func(context.Context) { fn() })
	},
	"a group's function": func(_ *testing.T, _ int, newPool func(...executor.Option) *executor.Pool, fn func()) {
		executor.NewGroup(bg, newPool()).Go(bg, func(context.Context) error { fn(); return nil })
	},
	"BeforeExecute": fromHooks(func(fn func()) executor.Hooks {
		return executor.Hooks{BeforeExecute: func(context.Context, executor.Task) { fn() }}
	}),
	"AfterExecute": fromHooks(func(fn func()) executor.Hooks {
		return executor.Hooks{AfterExecute: func(context.Context, executor.Task, error) { fn() }}
	}),
	"Terminated, on a worker": func(t *testing.T, size int, newPool func(...executor.Option) *executor.Pool, fn func()) {
		p := newPool(executor.WithHooks(executor.Hooks{Terminated: fn}))
		defer occupy(t, p, size).open()
		p.Shutdown()
	},
	"Terminated, on the caller of Shutdown": func(_ *testing.T, _ int, newPool func(...executor.Option) *executor.Pool, fn func()) {
		go newPool(executor.WithHooks(executor.Hooks{Terminated: fn})).Shutdown()
	},
	"the failure handler, on a worker": func(t *testing.T, _ int, newPool func(...executor.Option) *executor.Pool, fn func()) {
		handOff(t, newPool(executor.WithFailureHandler(func(executor.Task, error) { fn() })), explode)
	},
	"the failure handler, on the caller of Drain": func(t *testing.T, size int, newPool func(...executor.Option) *executor.Pool, fn func()) {
		p := newPool(executor.WithFailureHandler(func(executor.Task, error) { fn() }))
		defer occupy(t, p, size).open()
		handOff(t, p, noop)
		callAside(func() error { return p.Drain(endedContext()) })
	},
	"an observer of a run": func(t *testing.T, _ int, newPool func(...executor.Option) *executor.Pool, fn func()) {
		p := newPool()
		accepted(p.Observe(func(executor.Timing) { fn() }))(t)
		handOff(t, p, noop)
	},
	"an observer of a drop": func(t *testing.T, size int, newPool func(...executor.Option) *executor.Pool, fn func()) {
		p := newPool()
		defer occupy(t, p, size).open()
		accepted(p.Observe(func(executor.Timing) { fn() }))(t)
		go submitted(t, bg, p, answer).Cancel()
		synctest.Wait()
	},
	"a factory's cleanup": func(t *testing.T, _ int, newPool func(...executor.Option) *executor.Pool, fn func()) {
		handOff(t, newPool(onCleanup(fn), executor.WithCoreTimeout()), noop)
	},
	"OnDrop after Cancel":      fromOnDrop(func(_ *executor.Pool, f *executor.Future[int], _ context.CancelFunc) { f.Cancel() }),
	"OnDrop after its context": fromOnDrop(func(_ *executor.Pool, _ *executor.Future[int], cancel context.CancelFunc) { cancel() }),
	"OnDrop after Remove":      fromOnDrop(func(p *executor.Pool, _ *executor.Future[int], _ context.CancelFunc) { p.Remove(everyTask) }),
	"OnDrop after ShutdownNow": fromOnDrop(func(p *executor.Pool, _ *executor.Future[int], _ context.CancelFunc) { p.ShutdownNow() }),
	"OnDrop after an eviction": fromOnDrop(func(p *executor.Pool, _ *executor.Future[int], _ context.CancelFunc) {
		_ = p.Execute(bg, noop, executor.OnFull(reject.DiscardOldest()))
	}),
}

// callingBack has a pool call fn once, from where the callback says, and returns the pool an hour later.
func callingBack(t *testing.T, size int, from callback, fn func(*executor.Pool)) (p *executor.Pool) {
	var called atomic.Bool
	from(t, size, func(opts ...executor.Option) *executor.Pool {
		p = newPool(t, size, size, 1, opts...)
		return p
	}, func() {
		if !called.Swap(true) {
			fn(p)
		}
	})
	elapse(time.Hour)
	return p
}

func TestWaitForTerminationFromThePoolsOwnCodeIsRefused(t *testing.T) {
	for name, wait := range terminationWaits {
		t.Run(name, func(t *testing.T) {
			atEachSizeFor(t, callbacks, func(t *testing.T, size int, from callback) {
				var results recorder[error]
				p := callingBack(t, size, from, func(p *executor.Pool) {
					start, wasRunning := time.Now(), p.State() == executor.Running
					ctx, cancel := context.WithTimeout(bg, time.Minute)
					defer cancel()
					results.add(wait.call(ctx, p))
					assert.Zero(t, time.Since(start))
					assert.Equal(t, wasRunning && !wait.shutsDown, p.State() == executor.Running)
				})
				assertRecorded(t, &results, executor.ErrSelfWait)
				if wait.shutsDown {
					assert.Equal(t, executor.Terminated, p.State())
				}
				assert.NoError(t, p.Close(), "from outside")
			})
		})
	}
}

func TestPoolsOwnCodeMayWaitForAnotherPoolToTerminate(t *testing.T) {
	atEachSizeFor(t, callbacks, func(t *testing.T, size int, from callback) {
		other := newPool(t, 1, 1, 1)
		handOff(t, other, func(context.Context) { time.Sleep(10 * time.Minute) })
		var results recorder[error]
		callingBack(t, size, from, func(*executor.Pool) {
			results.add(other.Close())
			assert.Equal(t, executor.Terminated, other.State())
		})
		assertRecorded(t, &results, nil)
	})
}

func TestGoroutineThatThePoolsOwnCodeStartsMayWaitForTermination(t *testing.T) {
	atEachSizeFor(t, callbacks, func(t *testing.T, size int, from callback) {
		var results recorder[error]
		callingBack(t, size, from, func(p *executor.Pool) {
			start := time.Now()
			go func() {
				results.add(p.Close())
				assert.Equal(t, time.Minute, time.Since(start))
			}()
			time.Sleep(time.Minute)
		})
		assertRecorded(t, &results, nil)
	})
}

func TestClosingFromATaskStillRunsWhatIsQueued(t *testing.T) {
	atEachSizeFor(t, terminationWaits, func(t *testing.T, size int, wait terminationWait) {
		p := closing(t)(executor.NewFixed(size))
		queued := newGate(t)
		results := onWorkers(t, p, size, func(ctx context.Context) error {
			queued.wait(ctx)
			return errors.Join(wait.call(ctx, p), ctx.Err())
		})
		f := submitted(t, bg, p, answer)
		queued.open()
		assertRecorded(t, results, slices.Repeat([]error{executor.ErrSelfWait}, size)...)
		assert.NotErrorIs(t, errors.Join(results.all()...), context.Canceled)
		assert.Equal(t, 42, resultOf(t, f))
	})
}

func TestShutdownNowEndsTheContextOfAGroupThatHasAFunctionRunning(t *testing.T) {
	for name, opts := range map[string][]executor.TaskOption{"plain": nil, "with a Timeout": {executor.Timeout(time.Hour)}} {
		simulate(t, name, func(t *testing.T) {
			p, other, g := newPool(t, 1, 1, 1), newPool(t, 1, 1, 1), newGate(t)
			group := executor.NewGroup(bg, p)
			var child *executor.Future[int]
			group.Go(bg, func(ctx context.Context) error {
				child = submitted(t, ctx, other, untilDone)
				return nil
			})
			group.Go(bg, func(ctx context.Context) error {
				g.wait(ctx) // without a look at ctx
				return nil
			}, opts...)
			synctest.Wait()

			p.ShutdownNow()
			assert.ErrorIs(t, failureOf(child), executor.ErrShutdown)
		})
	}
}
