package executor_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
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

// fullPool returns a pool whose one worker is busy until the gate opens, and whose queue is full.
func fullPool(t *testing.T, capacity int, opts ...executor.Option) (*executor.Pool, *gate) {
	p := newPool(t, 1, 1, capacity, opts...)
	g := occupy(t, p, 1)
	for range capacity {
		handOff(t, p, noop)
	}
	return p, g
}

func assertRejectedAndDropped(t *testing.T, p *executor.Pool, rejected, dropped int) {
	t.Helper()
	s := atRest(p)
	assert.EqualValues(t, rejected, s.RejectedTaskCount, "rejected")
	assert.EqualValues(t, dropped, s.DroppedTaskCount, "dropped")
}

// onFullDo is a task option for a policy that is written in place.
func onFullDo(policy func(reject.Submission) error) executor.TaskOption {
	return executor.OnFull(reject.Func(func(_ context.Context, s reject.Submission) error { return policy(s) }))
}

func TestBuiltInPolicies(t *testing.T) {
	simulate(t, "Abort is the default, and describes the pool", func(t *testing.T) {
		p, _ := fullPool(t, 3, executor.WithName("a\n\"b"))
		var drops recorder[error]
		err := p.Execute(bg, forbidden(t), executor.OnDrop(drops.add))
		assert.ErrorIs(t, err, executor.ErrSaturated)
		assert.EqualError(t, err, `executor: pool "a\n\"b" is saturated: 1 of 1 workers, 3 of 3 queued`)
		f, err := executor.Submit(bg, p, thenAnswer(forbidden(t)))
		assert.ErrorIs(t, err, executor.ErrSaturated)
		assert.Nil(t, f)
		assertRecorded(t, &drops)
		assertRejectedAndDropped(t, p, 2, 0)
	})
	simulate(t, "Discard accepts and drops", func(t *testing.T) {
		failures, handler := recordFailures()
		p, _ := fullPool(t, 1, handler, executor.WithPolicy(reject.Discard()))
		var drops recorder[error]
		handOff(t, p, forbidden(t), executor.OnDrop(drops.add))
		assert.ErrorIs(t, failureOf(submitted(t, bg, p, thenAnswer(forbidden(t)))), executor.ErrDiscarded)
		assertRecorded(t, &drops, executor.ErrDiscarded)
		assertRecorded(t, failures)
		assertRejectedAndDropped(t, p, 2, 2)
		assert.ErrorIs(t, p.Execute(bg, forbidden(t), executor.OnFull(reject.Abort())), executor.ErrSaturated)
	})
	simulate(t, "DiscardOldest keeps the newest", func(t *testing.T) {
		p, g := fullPool(t, 2, executor.WithPolicy(reject.DiscardOldest()))
		var ran recorder[int]
		for i := range 5 {
			handOff(t, p, ran.task(i))
		}
		assertRejectedAndDropped(t, p, 0, 5)
		g.open()
		assert.Equal(t, []int{3, 4}, ran.settled())
	})
	simulate(t, "DiscardOldest evicts until the task fits a queue that has shrunk", func(t *testing.T) {
		p, _ := fullPool(t, 50, executor.WithPolicy(reject.DiscardOldest()))
		require.NoError(t, p.SetQueueCapacity(2))
		handOff(t, p, noop)
		assertRejectedAndDropped(t, p, 0, 49)
	})
	simulate(t, "DiscardOldest discards the new task if there is no other", func(t *testing.T) {
		p, _ := fullPool(t, 0, executor.WithPolicy(reject.DiscardOldest()))
		assert.ErrorIs(t, failureOf(submitted(t, bg, p, thenAnswer(forbidden(t)))), executor.ErrDiscarded)
		assertRejectedAndDropped(t, p, 1, 1)
	})
}

func TestCallerRunsPolicy(t *testing.T) {
	callerRuns := executor.WithPolicy(reject.CallerRuns())
	simulate(t, "is outside the bound, the hooks and the completed count", func(t *testing.T) {
		var hooked recorder[string]
		p, _ := fullPool(t, 1, callerRuns, executor.WithHooks(executor.Hooks{
			BeforeExecute: func(context.Context, executor.Task) { hooked.add("before") },
			AfterExecute:  func(context.Context, executor.Task, error) { hooked.add("after") },
		}))
		ran := false
		require.NoError(t, p.Execute(endedContext(), func(ctx context.Context) { ran = ctx.Err() == nil }))
		assert.True(t, ran)
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer, executor.TaskName("named"))))
		assert.Equal(t, []string{"before"}, hooked.settled(), "only the task on the worker")
		assert.Zero(t, p.Stats().CompletedTaskCount)
		assertRejectedAndDropped(t, p, 2, 0)
	})
	eachAbruptEnd(t, "reports a failed task once", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		p, _ := fullPool(t, 0, callerRuns, handler)
		result := executeAside(bg, p, func(context.Context) { end() })
		for _, err := range result.all() {
			assert.NoError(t, err, "the task has run")
		}
		assertRecorded(t, failures, want)
	})
	simulate(t, "gives the task a context that ShutdownNow ends, and delays termination", func(t *testing.T) {
		p, busy := fullPool(t, 0, callerRuns)
		slow := newGate(t)
		var causes recorder[error]
		executeAside(bg, p, func(ctx context.Context) { <-ctx.Done(); causes.add(context.Cause(ctx)); slow.wait(ctx) })
		busy.open()
		p.ShutdownNow()
		assertRecorded(t, &causes, executor.ErrShutdown)
		assert.Equal(t, executor.Stopping, p.State())
	})
}

func TestUserPolicy(t *testing.T) {
	simulate(t, "sees the submitter's context and the task, and its error is the submission's", func(t *testing.T) {
		p, _ := fullPool(t, 1, executor.WithPolicy(reject.Func(func(ctx context.Context, s reject.Submission) error {
			assert.ErrorContains(t, s.Wait(noContext), "context is nil")
			return fmt.Errorf("%s %d: %w", s.Name(), s.Priority(), context.Cause(ctx))
		})))
		assert.EqualError(t, p.Execute(endedContext(), forbidden(t), executor.TaskName("mail"), executor.Priority(4)), "mail 4: planted failure")
		assertRejectedAndDropped(t, p, 1, 0)
	})
	simulate(t, "may retry, and admission outranks its error", func(t *testing.T) {
		p, g := fullPool(t, 1)
		time.AfterFunc(2500*time.Millisecond, g.open)
		tries := 0
		f := submitted(t, bg, p, answer, onFullDo(func(s reject.Submission) error {
			for admitted := false; !admitted; tries++ {
				time.Sleep(time.Second)
				admitted, _ = s.Retry()
			}
			return errPlanted
		}))
		assert.Equal(t, 3, tries)
		assert.Equal(t, 42, resultOf(t, f))
		assertRejectedAndDropped(t, p, 0, 0)
	})
	eachAbruptEnd(t, "fails the submission if it does not return", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		p, _ := fullPool(t, 1, handler)
		result := executeAside(bg, p, forbidden(t), onFullDo(func(reject.Submission) error { end(); return nil }))
		for _, err := range result.all() {
			assert.ErrorIs(t, err, want)
		}
		assertRecorded(t, failures, want)
		assertRejectedAndDropped(t, p, 1, 0)
	})
	simulate(t, "cannot fail a submission by a panic once the task is admitted", func(t *testing.T) {
		failures, handler := recordFailures()
		p, g := fullPool(t, 1, handler)
		time.AfterFunc(time.Second, g.open)
		f := submitted(t, bg, p, answer, onFullDo(func(s reject.Submission) error {
			assert.NoError(t, s.Wait(bg))
			panic(errPlanted)
		}))
		assert.Equal(t, 42, resultOf(t, f))
		assertRecorded(t, failures, errPlanted)
	})

	assertSpent := func(t *testing.T, s reject.Submission) {
		admitted, err := s.Retry()
		assert.False(t, admitted)
		assert.Error(t, err)
		assert.Error(t, s.Wait(bg))
		assert.Error(t, s.Run())
		assert.False(t, s.Evict())
	}
	for name, decide := range map[string]func(reject.Submission) error{
		"Run":   reject.Submission.Run,
		"Retry": func(s reject.Submission) error { s.Evict(); _, err := s.Retry(); return err },
		"Wait":  func(s reject.Submission) error { s.Evict(); return s.Wait(bg) },
	} {
		simulate(t, "cannot act again after "+name, func(t *testing.T) {
			p, g := fullPool(t, 2)
			var ran recorder[int]
			handOff(t, p, ran.task(1), onFullDo(func(s reject.Submission) error {
				assert.NoError(t, decide(s))
				assertSpent(t, s)
				return nil
			}))
			g.open()
			assert.Len(t, ran.settled(), 1)
		})
	}
	simulate(t, "cannot act after it has returned", func(t *testing.T) {
		for _, verdict := range []error{nil, errPlanted} {
			p, _ := fullPool(t, 1)
			var kept reject.Submission
			assert.Equal(t, verdict, p.Execute(bg, forbidden(t), onFullDo(func(s reject.Submission) error { kept = s; return verdict })))
			require.NoError(t, p.SetQueueCapacity(2))
			assertSpent(t, kept)
		}
	})
	simulate(t, "runs the task once, however many goroutines it uses", func(t *testing.T) {
		p, _ := fullPool(t, 1)
		var ran recorder[int]
		handOff(t, p, ran.task(1), onFullDo(func(s reject.Submission) error {
			var wg sync.WaitGroup
			for range 8 {
				wg.Go(func() { _ = s.Run() })
			}
			wg.Wait()
			return nil
		}))
		assert.Len(t, ran.all(), 1)
	})
	simulate(t, "that a shutdown overtakes gives ErrShutdown", func(t *testing.T) {
		for _, policy := range []reject.Policy{reject.CallerRuns(), reject.Discard(), reject.DiscardOldest(), reject.Block()} {
			p, _ := fullPool(t, 1)
			assert.ErrorIs(t, p.Execute(bg, forbidden(t), onFullDo(func(s reject.Submission) error {
				p.Shutdown()
				synctest.Wait()
				return policy.Reject(bg, s)
			})), executor.ErrShutdown)
			assert.Zero(t, p.Stats().DroppedTaskCount)
		}
	})
}

func TestBlockedSubmitters(t *testing.T) {
	block := executor.WithPolicy(reject.Block())
	for _, capacity := range []int{0, 1, 3} {
		simulate(t, fmt.Sprint("get room in order of arrival/capacity ", capacity), func(t *testing.T) {
			p, g := fullPool(t, capacity, block)
			var ran recorder[int]
			for i := range 6 {
				assertRecorded(t, executeAside(bg, p, ran.task(i)))
			}
			assert.Equal(t, 6, p.Stats().BlockedSubmitters)
			g.open()
			handOff(t, p, ran.task(6))
			assert.Equal(t, []int{0, 1, 2, 3, 4, 5, 6}, ran.settled())
			assert.Zero(t, p.Stats().BlockedSubmitters)
			assertRejectedAndDropped(t, p, 0, 0)
		})
	}
	for leaver := range 3 {
		simulate(t, fmt.Sprint("leave when their context ends/place ", leaver), func(t *testing.T) {
			p, g := fullPool(t, 1, block)
			ended, cancel := context.WithCancelCause(bg)
			var ran recorder[int]
			var results []*recorder[error]
			for i := range 3 {
				ctx := bg
				if i == leaver {
					ctx = ended
				}
				results = append(results, executeAside(ctx, p, ran.task(i)))
			}
			cancel(errPlanted)
			assertRecorded(t, results[leaver], errPlanted)
			assertRejectedAndDropped(t, p, 1, 0)
			g.open()
			assert.Len(t, ran.settled(), 2)
			assert.NotContains(t, ran.all(), leaver)
		})
	}
	simulate(t, "give up after BlockFor's limit, or their own if that is sooner", func(t *testing.T) {
		p, g := fullPool(t, 1, executor.WithPolicy(reject.BlockFor(time.Minute)))
		start := time.Now()
		assert.ErrorIs(t, p.Execute(bg, forbidden(t), executor.OnFull(reject.BlockFor(0))), executor.ErrSaturated)
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
		assert.Equal(t, time.Minute, time.Since(start))

		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		assert.ErrorIs(t, p.Execute(ctx, forbidden(t)), context.DeadlineExceeded)

		time.AfterFunc(time.Second, g.open)
		assert.NoError(t, failureOf(submitted(t, bg, p, func(ctx context.Context) (int, error) {
			time.Sleep(time.Hour)
			return 0, ctx.Err()
		})), "the limit is not the task's")
	})

	type full struct {
		pool    *executor.Pool
		queued  *executor.Future[int]
		abandon func()
	}
	for name, makeRoom := range map[string]func(full) error{
		"a larger queue":   func(f full) error { return f.pool.SetQueueCapacity(2) },
		"a larger maximum": func(f full) error { return f.pool.SetMaximumPoolSize(2) },
		"Remove":           func(f full) error { f.pool.Remove(everyTask); return nil },
		"Cancel":           func(f full) error { f.queued.Cancel(); return nil },
		"a context's end":  func(f full) error { f.abandon(); return nil },
	} {
		simulate(t, "take the one place made by "+name, func(t *testing.T) {
			p := newPool(t, 1, 1, 1, block)
			g := occupy(t, p, 1)
			ctx, cancel := context.WithCancel(bg)
			defer cancel()
			queued := submitted(t, ctx, p, answer)
			first, second := executeAside(bg, p, g.wait), executeAside(bg, p, g.wait)
			require.NoError(t, makeRoom(full{p, queued, cancel}))
			assertRecorded(t, first, nil)
			assertRecorded(t, second)
		})
	}
	simulate(t, "all get workers when maximum rises", func(t *testing.T) {
		p, g := fullPool(t, 0, block)
		for range 5 {
			executeAside(bg, p, g.wait)
		}
		require.NoError(t, p.SetMaximumPoolSize(6))
		assert.Equal(t, 6, atRest(p).ActiveCount)
	})
	simulate(t, "are served after Goexit takes the only worker", func(t *testing.T) {
		_, quiet := recordFailures()
		p := newPool(t, 1, 1, 0, block, quiet)
		for range 20 {
			handOff(t, p, func(context.Context) { time.Sleep(time.Second); runtime.Goexit() })
		}
		require.NoError(t, p.Close())
		assert.EqualValues(t, 20, p.Stats().CompletedTaskCount)
	})
	simulate(t, "are not held up by one whose new worker is in a slow factory", func(t *testing.T) {
		slow := newGate(t)
		p, g := fullPool(t, 0, block, onPrepare(func(w factory.Worker) error {
			if w.ID == 2 {
				slow.wait(bg)
			}
			return nil
		}))
		first, second := executeAside(bg, p, noop), executeAside(bg, p, noop)
		require.NoError(t, p.SetMaximumPoolSize(2))
		synctest.Wait()
		g.open()
		assertRecorded(t, second, nil)
		slow.open()
		assertRecorded(t, first, nil)
	})
	simulate(t, "are not held up by one whose failure handler calls Goexit", func(t *testing.T) {
		p, g := fullPool(t, 0, block, failAfterFirst(), executor.WithFailureHandler(func(executor.Task, error) { runtime.Goexit() }))
		executeAside(bg, p, forbidden(t))
		require.NoError(t, p.SetMaximumPoolSize(2))
		assert.Zero(t, atRest(p).BlockedSubmitters)

		require.NoError(t, p.SetMaximumPoolSize(1))
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		next := executeAside(ctx, p, noop)
		g.open()
		assertRecorded(t, next, nil)
	})
}

func TestTaskAdmittedAfterBlockingGivesUpItsRoomWhenItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1, executor.WithPolicy(reject.Block()))
		running := occupy(t, p, 1)
		handOff(t, p, newGate(t).wait)
		ctx, abandon := context.WithCancel(bg)
		defer abandon()
		first := callAside(func() error { return errorOf(executor.Submit(ctx, p, thenAnswer(forbidden(t)))) })
		second := executeAside(bg, p, noop)
		running.open()
		assertRecorded(t, first, nil)
		assertRecorded(t, second)

		abandon()
		assertRecorded(t, second, nil)
	})
}

// polledQueue records its length at each Poll.
type polledQueue struct {
	queue.Elastic[executor.Task]
	lengths recorder[int]
}

func (q *polledQueue) Poll() (executor.Task, bool) {
	q.lengths.add(q.Len())
	return q.Elastic.Poll()
}

func TestPassingOverACancelledTaskMakesNoMoreRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &polledQueue{Elastic: queue.NewLinked[executor.Task](1)}
		p := closing(t)(executor.New(1, 1, q, executor.WithPolicy(reject.Block())))
		running := occupy(t, p, 1)
		require.True(t, submitted(t, bg, p, answer).Cancel())
		handOff(t, p, newGate(t).wait)
		first, second := executeAside(bg, p, noop), executeAside(bg, p, noop)

		running.open()
		assertRecorded(t, first, nil)
		assertRecorded(t, second)
		assert.Equal(t, []int{2, 1}, q.lengths.all(), "the cancelled task and the live one, then the live one alone")
	})
}

func TestFullDelayQueueGrowsThePoolAndThenSaturatesDespiteIdleWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		due := time.Now().Add(time.Hour)
		p := closing(t)(executor.New(1, 2, queue.NewDelay(1, func(executor.Task) time.Time { return due })))
		require.True(t, p.PrestartCoreWorker())
		handOff(t, p, noop)

		handOff(t, p, noop)
		assert.Equal(t, 2, atRest(p).PoolSize)
		assert.ErrorIs(t, p.Execute(bg, noop), executor.ErrSaturated)
		assert.Equal(t, 1, atRest(p).QueueLen)
	})
}

func TestBlockedScheduledTaskStartsWhenDueAheadOfALaterOneThatFillsTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.Block()))
		later := scheduleClock(t, s, time.Hour)
		assertStartsAfter(t, time.Second, scheduleClock(t, s, time.Second))
		assertStartsAfter(t, time.Hour, later)
	})
}

func TestQueueOverfilledByASeriesRefusesNoDueTaskWhileAWorkerIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1))
		firstRun := newGate(t)
		accepted(s.ScheduleAtFixedRate(bg, 0, time.Hour, func(ctx context.Context) error {
			firstRun.wait(ctx)
			return nil
		}))(t)
		synctest.Wait()
		scheduleClock(t, s, time.Hour)
		firstRun.open()
		synctest.Wait()
		require.Equal(t, 2, s.Stats().QueueLen)

		assertStartsAfter(t, 0, scheduleClock(t, s, 0))
	})
}

func TestRoomThatAPolicyMakesAndLeavesGoesToABlockedSubmitter(t *testing.T) {
	bubbleFor(t, map[string]func(reject.Submission) error{
		"it refuses":  reject.Submission.Saturated,
		"it discards": func(reject.Submission) error { return nil },
		"it runs":     reject.Submission.Run,
		"it panics":   func(reject.Submission) error { panic(errPlanted) },
	}, func(t *testing.T, then func(reject.Submission) error) {
		_, quiet := recordFailures()
		p := newPool(t, 1, 1, 1, quiet)
		occupy(t, p, 1)
		handOff(t, p, forbidden(t))
		blocked := executeAside(bg, p, noop, executor.OnFull(reject.Block()))
		require.Empty(t, blocked.all())
		_ = p.Execute(bg, noop, executor.OnFull(reject.Func(func(_ context.Context, s reject.Submission) error {
			assert.True(t, s.Evict())
			return then(s)
		})))
		assertRecorded(t, blocked, nil)
		assert.Equal(t, 1, p.Stats().QueueLen)
	})
}

func TestRacingSubmitAndCancelNeverOverfillTheQueue(t *testing.T) {
	const capacity, submitters = 200, 16
	type tasks = queue.BlockingQueue[executor.Task]
	for name, newQueue := range map[string]func() tasks{
		"array":    func() tasks { return queue.NewArray[executor.Task](capacity) },
		"linked":   func() tasks { return queue.NewLinked[executor.Task](capacity) },
		"priority": func() tasks { return queue.NewPriority(capacity, executor.ByPriority) },
	} {
		t.Run(name, func(t *testing.T) {
			p := closing(t)(executor.New(1, 1, newQueue()))
			occupy(t, p, 1)
			var queued, most atomic.Int32 // queued never counts a task that is not in the queue
			var wg sync.WaitGroup
			for range submitters {
				wg.Go(func() {
					var mine []*executor.Future[int]
					for range fullSizeOr(10_000, 1000) {
						f, err := executor.Submit(bg, p, answer)
						switch {
						case err == nil:
							if mine = append(mine, f); queued.Add(1) > capacity {
								most.Store(queued.Load())
							}
						case len(mine) > 0:
							queued.Add(-1)
							shiftSlice(&mine).Cancel()
						}
					}
				})
			}
			wg.Wait()
			assert.Zero(t, most.Load(), "queued at once, beyond the capacity")
			for p.Execute(bg, noop) == nil {
				queued.Add(1)
			}
			assert.EqualValues(t, capacity, queued.Load())
			assert.Equal(t, capacity, p.Stats().QueueLen)
		})
	}
}

func TestAPoolWithAnOverfullQueueGrowsToItsMaximum(t *testing.T) {
	for name, overfill := range map[string]func(*executor.Pool) error{
		"the capacity falls": func(p *executor.Pool) error { return errors.Join(p.SetMaximumPoolSize(2), p.SetQueueCapacity(1)) },
		"the maximum rises":  func(p *executor.Pool) error { return errors.Join(p.SetQueueCapacity(1), p.SetMaximumPoolSize(2)) },
	} {
		simulate(t, name, func(t *testing.T) {
			p := newPool(t, 1, 1, 2)
			g := occupy(t, p, 1)
			handOff(t, p, g.wait)
			handOff(t, p, g.wait)
			require.NoError(t, overfill(p))

			require.ErrorIs(t, p.Execute(t.Context(), noop), executor.ErrSaturated)
			assert.Equal(t, 2, atRest(p).ActiveCount, "a pool is saturated only at its maximum")
		})
	}
}

func TestATaskThatWaitsForRoomInTheDelayQueueStartsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 4, executor.WithQueueCapacity(1), executor.WithPolicy(reject.BlockFor(time.Minute)))
		scheduleClock(t, s, time.Hour)
		_, err := executor.Schedule(t.Context(), s, time.Hour, answer)
		require.ErrorIs(t, err, executor.ErrSaturated)
		assert.Equal(t, 1, s.Stats().LargestPoolSize)
	})
}

// embedding has a built-in queue's methods, but is a queue of the user's.
type embedding struct{ *queue.Array[executor.Task] }

func TestDiscardOldestEvictsTheOldestOfAUsersQueueThatHasOverflowed(t *testing.T) {
	bubbleFor(t, map[string]queue.BlockingQueue[executor.Task]{
		"inelastic": inelastic{queue.NewArray[executor.Task](2)},
		"elastic":   embedding{queue.NewArray[executor.Task](2)},
	}, func(t *testing.T, q queue.BlockingQueue[executor.Task]) {
		p := closing(t)(executor.New(1, 1, q, executor.WithPolicy(reject.DiscardOldest())))
		var dropped recorder[int]
		insideTask(t, p, func(ctx context.Context) {
			add := func(i int) { handOff(t, p, noop, executor.OnDrop(func(error) { dropped.add(i) })) }
			add(1)
			add(2)
			executor.NewGroup(ctx, p).Go(ctx, succeedRun)
			add(3)
		})
		assert.Equal(t, []int{1, 2}, dropped.settled())
	})
}

func TestDiscardOldestLeavesASubpoolItsBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1, executor.WithPolicy(reject.DiscardOldest()))
		occupy(t, p, 1)
		sub := accepted(executor.NewSubpool(p, 1))(t)
		for range 100 {
			require.NoError(t, sub.Execute(t.Context(), noop))
		}
		handOff(t, p, noop)
		assert.EqualValues(t, 1, atRest(p).DroppedTaskCount, "one submission costs one task")
	})
}

// scheduleAside is Schedule on a goroutine of its own, which may have to wait for room.
func scheduleAside(t *testing.T, s *executor.ScheduledPool, delay time.Duration, fn func(context.Context)) *recorder[error] {
	return callAside(func() error { return errorOf(executor.Schedule(t.Context(), s, delay, thenAnswer(fn))) })
}

func TestABlockedTaskKeepsItsDueTimeInAFullScheduledPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.Block()))
		g := occupy(t, s, 1)
		var order recorder[int]
		assertRecorded(t, scheduleAside(t, s, 2*time.Second, order.task(2)), nil)
		scheduleAside(t, s, time.Second, order.task(1))
		elapse(time.Minute)
		g.open()
		assert.Equal(t, []int{1, 2}, order.settled())
	})
}

func TestACancelledTimerKeepsNoBlockedTaskFromAFreeWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.Block()))
		g := newGate(t)
		var cancelled *executor.ScheduledFuture[struct{}]
		for _, period := range []time.Duration{time.Hour, time.Hour, time.Second} { // series overfill the queue
			cancelled = accepted(s.ScheduleWithFixedDelay(bg, 0, period, succeedRun))(t)
			synctest.Wait()
		}
		require.NoError(t, s.Execute(bg, g.wait))
		blocked := scheduleAside(t, s, 0, noop)
		elapse(time.Minute)
		cancelled.Cancel()
		g.open()
		assertRecorded(t, blocked, nil)
	})
}
