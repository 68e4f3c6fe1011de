package executor_test

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/queue/queuetest"
	"github.com/executor/executor/reject"
)

// rankedPool is a pool over a priority queue whose one worker is busy until finish.
type rankedPool struct {
	*executor.Pool
	busy         *gate
	ran, dropped recorder[string]
}

func newRankedPool(t *testing.T, capacity int, opts ...executor.Option) *rankedPool {
	p := closing(t)(executor.New(1, 1, queue.NewPriority(capacity, executor.ByPriority), opts...))
	return &rankedPool{Pool: p, busy: occupy(t, p, 1)}
}

func (p *rankedPool) execute(t *testing.T, name string, priority int) {
	t.Helper()
	require.NoError(t, p.Execute(context.Background(), p.ran.task(name), executor.TaskName(name), executor.Priority(priority),
		executor.OnDrop(func(err error) { p.dropped.add(name + ": " + err.Error()) })))
}

func (p *rankedPool) submit(t *testing.T, name string, priority int) *executor.Future[int] {
	t.Helper()
	return accepted(executor.Submit(t.Context(), p.Pool, func(context.Context) (int, error) {
		p.ran.add(name)
		return priority, nil
	}, executor.Priority(priority)))(t)
}

// finish runs what is queued, and returns the names in the order in which they ran.
func (p *rankedPool) finish(t *testing.T) []string {
	p.busy.open()
	require.NoError(t, p.Close())
	return p.ran.all()
}

func TestPriorityOrdersExecuteAndSubmitAlike(t *testing.T) {
	p := newRankedPool(t, queue.Unbounded)
	p.execute(t, "least", math.MinInt)
	p.submit(t, "low", -1)
	p.execute(t, "zero", 0)
	require.NoError(t, p.Execute(context.Background(), p.ran.task("default")))
	p.submit(t, "high 1", 5)
	p.execute(t, "high 2", 5)
	p.submit(t, "high 3", 5)
	p.submit(t, "most", math.MaxInt)
	assert.Equal(t, []string{"most", "high 1", "high 2", "high 3", "zero", "default", "low", "least"}, p.finish(t))
}

func TestPriorityMeansNothingToAFIFOQueue(t *testing.T) {
	fifo := newPool(t, 1, 1, 2)
	p := &rankedPool{Pool: fifo, busy: occupy(t, fifo, 1)}
	p.execute(t, "low", 1)
	p.execute(t, "high", 2)
	assert.Equal(t, []string{"low", "high"}, p.finish(t))
}

func TestPriorityTasksAreHandedBackInTheOrderTheyWouldHaveRun(t *testing.T) {
	p := newRankedPool(t, 8)
	for i, priority := range []int{1, 4, 3, 2, 4, 3} {
		p.execute(t, string(rune('a'+i)), priority)
	}
	assert.Equal(t, []string{"b", "e", "d"}, namesOfTasks(p.Remove(func(t executor.Task) bool { return t.Priority()%2 == 0 })))
	assert.Equal(t, []string{"c", "f", "a"}, namesOfTasks(p.ShutdownNow()))
}

func TestPriorityDiscardOldestDropsTheTaskThatWouldRunLast(t *testing.T) {
	p := newRankedPool(t, 3, executor.WithPolicy(reject.DiscardOldest()))
	p.execute(t, "oldest", 9)
	p.execute(t, "low 1", 1)
	p.execute(t, "low 2", 1)
	p.execute(t, "tied newcomer", 1)
	p.execute(t, "middle", 5)
	p.execute(t, "lowest newcomer", 0)
	discarded := ": " + executor.ErrDiscarded.Error()
	assert.Equal(t, []string{"tied newcomer" + discarded, "low 2" + discarded, "lowest newcomer" + discarded}, p.dropped.all())
	assert.Equal(t, []string{"oldest", "middle", "low 1"}, p.finish(t))
	assert.EqualValues(t, 3, p.Stats().DroppedTaskCount)
	assert.EqualValues(t, 2, p.Stats().RejectedTaskCount)
}

func TestPriorityCancelledTaskTakesNoRoom(t *testing.T) {
	p := newRankedPool(t, 2, executor.WithPolicy(reject.DiscardOldest()))
	p.execute(t, "low", 1)
	require.True(t, p.submit(t, "cancelled", 9).Cancel())
	p.execute(t, "middle", 5)
	assert.Equal(t, []string{"middle", "low"}, p.finish(t))
}

func TestPriorityAppliesAcrossKeysButNotWithinOne(t *testing.T) {
	p := newRankedPool(t, 8)
	k := accepted(executor.NewKeyed[string](p.Pool, 8))(t)
	require.NoError(t, k.Execute(t.Context(), "a", p.ran.task("a1"), executor.Priority(2)))
	require.NoError(t, k.Execute(t.Context(), "a", p.ran.task("a2"), executor.Priority(9)))
	require.NoError(t, k.Execute(t.Context(), "b", p.ran.task("b1"), executor.Priority(1)))
	require.NoError(t, k.Execute(t.Context(), "c", p.ran.task("c1"), executor.Priority(3)))
	assert.Equal(t, []string{"c1", "a1", "a2", "b1"}, p.finish(t))
}

func TestDiscardOldestNeverEvictsATaskOfAGroupOrKey(t *testing.T) {
	type tasks = queue.BlockingQueue[executor.Task]
	bubbleFor(t, map[string]func() tasks{
		"array":        func() tasks { return queue.NewArray[executor.Task](2) },
		"priority":     func() tasks { return queue.NewPriority(2, executor.ByPriority) },
		"user-written": func() tasks { return inelastic{queue.NewArray[executor.Task](2)} },
	}, func(t *testing.T, newQueue func() tasks) {
		pool := closing(t)(executor.New(1, 1, newQueue(), executor.WithPolicy(reject.DiscardOldest())))
		p := &rankedPool{Pool: pool, busy: occupy(t, pool, 1)}
		g := executor.NewGroup(t.Context(), pool)
		g.Go(t.Context(), func(context.Context) error { p.ran.add("group"); return nil })
		require.NoError(t, accepted(executor.NewKeyed[int](pool, 1))(t).Execute(t.Context(), 0, p.ran.task("key")))
		p.execute(t, "urgent", 9)
		synctest.Wait()
		assert.Len(t, p.dropped.all(), 1)
		assert.Equal(t, []string{"group", "key"}, p.finish(t))
		assert.NoError(t, g.Wait())
	})
}

func TestUserQueuePassesQueuetest(t *testing.T) {
	for _, capacity := range []int{0, 1, 5, queue.Unbounded} {
		t.Run(fmt.Sprint(capacity), func(t *testing.T) {
			queuetest.Run(t, queuetest.FIFO, func() queue.BlockingQueue[int] { return &sliceQueue[int]{capacity: capacity} })
		})
	}
}

func newUserQueuePool(t *testing.T, core, maximum, capacity int, opts ...executor.Option) *executor.Pool {
	return closing(t)(executor.New(core, maximum, &sliceQueue[executor.Task]{capacity: capacity}, opts...))
}

// userQueueScene is a pool whose one worker is held, with room for two tasks in a sliceQueue.
type userQueueScene struct {
	*executor.Pool
	recorder[int]
	worker *gate
}

func withUserQueueScene(t *testing.T, policy reject.Policy, test func(*testing.T, *userQueueScene)) {
	synctest.Test(t, func(t *testing.T) {
		p := newUserQueuePool(t, 1, 1, 2, executor.WithPolicy(policy))
		test(t, &userQueueScene{Pool: p, worker: occupy(t, p, 1)})
	})
}

func (s *userQueueScene) accept(t *testing.T, numbers ...int) {
	for _, n := range numbers {
		assert.NoError(t, s.Execute(context.Background(), s.task(n)))
	}
}

// ran releases the worker and returns the numbers of the tasks that then run.
func (s *userQueueScene) ran() []int {
	s.worker.open()
	synctest.Wait()
	return s.all()
}

func TestUserQueueGrowsSaturatesAndShrinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newUserQueuePool(t, 1, 3, 2, executor.WithKeepAlive(time.Minute))
		g := newGate(t)
		for _, workers := range []int{1, 1, 1, 2, 3} {
			require.NoError(t, p.Execute(t.Context(), g.wait))
			require.Equal(t, workers, p.Stats().PoolSize)
		}
		require.ErrorIs(t, p.Execute(t.Context(), noop), executor.ErrSaturated)

		g.open()
		time.Sleep(time.Minute - 1)
		assert.Equal(t, 3, p.Stats().PoolSize)
		time.Sleep(2 * time.Nanosecond)
		assert.Equal(t, 1, p.Stats().PoolSize)
		assert.EqualValues(t, 5, p.Stats().CompletedTaskCount)
	})
}

func TestUserQueueAdmitsBlockedSubmittersInOrder(t *testing.T) {
	withUserQueueScene(t, reject.Block(), func(t *testing.T, s *userQueueScene) {
		for n := range 5 {
			go s.accept(t, n)
			synctest.Wait()
		}
		assert.Equal(t, 2, s.Stats().QueueLen)
		assert.Equal(t, []int{0, 1, 2, 3, 4}, s.ran())
	})
}

func TestUserQueueDiscardsTheOldest(t *testing.T) {
	withUserQueueScene(t, reject.DiscardOldest(), func(t *testing.T, s *userQueueScene) {
		s.accept(t, 1, 2, 3, 4, 5)
		assert.Equal(t, []int{4, 5}, s.ran())
		assert.EqualValues(t, 3, s.Stats().DroppedTaskCount)
	})
}

func TestUserQueueReusesTheRoomOfACancelledTask(t *testing.T) {
	submit := func(ctx context.Context, t *testing.T, s *userQueueScene) *executor.Future[int] {
		f, err := executor.Submit(ctx, s.Pool, func(context.Context) (int, error) {
			s.add(-1)
			return 0, nil
		})
		require.NoError(t, err)
		return f
	}
	t.Run("for a new submitter", func(t *testing.T) {
		withUserQueueScene(t, reject.Abort(), func(t *testing.T, s *userQueueScene) {
			s.accept(t, 1)
			for range 100 {
				require.True(t, submit(t.Context(), t, s).Cancel())
			}
			s.accept(t, 2)
			require.ErrorIs(t, s.Execute(t.Context(), noop), executor.ErrSaturated)
			assert.Equal(t, []int{1, 2}, s.ran())
		})
	})
	t.Run("for a blocked submitter", func(t *testing.T) {
		withUserQueueScene(t, reject.BlockFor(time.Hour), func(t *testing.T, s *userQueueScene) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			submit(ctx, t, s)
			s.accept(t, 1, 2)
			assert.Equal(t, []int{1, 2}, s.ran())
		})
	})
}

func TestUserQueueKeepsItsCapacity(t *testing.T) {
	p := newUserQueuePool(t, 1, 1, 2)
	require.ErrorContains(t, p.SetQueueCapacity(3), "cannot change")
	assert.Equal(t, 2, p.Stats().QueueCap)
}

func TestUserQueueIsEmptiedAfterShutdown(t *testing.T) {
	withUserQueueScene(t, reject.Abort(), func(t *testing.T, s *userQueueScene) {
		s.accept(t, 1, 2)
		s.Shutdown()
		require.ErrorIs(t, s.Execute(t.Context(), noop), executor.ErrShutdown)
		assert.Equal(t, []int{1, 2}, s.ran())
		assert.Equal(t, executor.Terminated, s.State())
	})
}

func TestUserQueueIsHandedBackByShutdownNow(t *testing.T) {
	withUserQueueScene(t, reject.Abort(), func(t *testing.T, s *userQueueScene) {
		s.accept(t, 1, 2)
		tasks := s.ShutdownNow()
		assert.Empty(t, s.ran())
		assert.Equal(t, executor.Terminated, s.State())
		for _, task := range tasks {
			task.Run(t.Context())
		}
		assert.Equal(t, []int{1, 2}, s.all())
	})
}

func eachUserQueueCapacity(t *testing.T, test func(t *testing.T, capacity int)) {
	for _, capacity := range []int{0, 1, 8} {
		t.Run(fmt.Sprint(capacity), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, capacity) })
		})
	}
}

func TestUserQueueServesARecursiveGroup(t *testing.T) {
	eachUserQueueCapacity(t, func(t *testing.T, capacity int) {
		g := executor.NewGroup(t.Context(), newUserQueuePool(t, 2, 2, capacity))
		var nodes atomic.Int32
		var walk func(ctx context.Context, depth int)
		walk = func(ctx context.Context, depth int) {
			g.Go(ctx, func(ctx context.Context) error {
				if nodes.Add(1); depth > 1 {
					walk(ctx, depth-1)
					walk(ctx, depth-1)
				}
				return nil
			})
		}
		walk(t.Context(), 10)
		require.NoError(t, g.Wait())
		assert.EqualValues(t, 1<<10-1, nodes.Load())
	})
}

// Each client has one task unfinished at a time, and there is a worker or a slot for each client.
func TestUserQueueNeverRefusesFalsely(t *testing.T) {
	eachUserQueueCapacity(t, func(t *testing.T, capacity int) {
		const maximum = 3
		p := newUserQueuePool(t, 1, maximum, capacity)
		var clients sync.WaitGroup
		for range maximum + capacity {
			clients.Go(func() {
				for n := range 300 {
					f, err := executor.Submit(t.Context(), p, func(context.Context) (int, error) { return n, nil })
					if !assert.NoError(t, err) {
						return
					}
					got, err := f.Get(t.Context())
					assert.NoError(t, err)
					assert.Equal(t, n, got)
				}
			})
		}
		clients.Wait()
	})
}

// slowOfferQueue embeds a built-in queue, but its own Offer first waits for a gate.
type slowOfferQueue struct {
	*queue.Linked[executor.Task]
	gate *gate
}

func (q *slowOfferQueue) Offer(task executor.Task) bool {
	q.gate.wait(bg)
	return q.Linked.Offer(task)
}

func TestShutdownWaitsForTheOfferOfAQueueThatEmbedsABuiltInOne(t *testing.T) {
	midOffer := func(t *testing.T) (*executor.Pool, *gate, *recorder[error], *recorder[string]) {
		q := &slowOfferQueue{Linked: queue.NewLinked[executor.Task](4)}
		p := closing(t)(executor.New(1, 1, q))
		q.gate = newGate(t)
		require.True(t, p.PrestartCoreWorker())
		fates := new(recorder[string])
		result := executeAside(bg, p, fates.task("ran"), executor.OnDrop(func(error) { fates.add("dropped") }))
		require.Empty(t, result.all(), "the pool calls the outer Offer")
		return p, q.gate, result, fates
	}
	simulate(t, "Shutdown", func(t *testing.T) {
		p, offer, result, fates := midOffer(t)
		p.Shutdown()
		synctest.Wait()
		assert.Equal(t, executor.ShuttingDown, p.State())
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrShutdown)

		offer.open()
		assertRecorded(t, result, nil)
		assert.Equal(t, []string{"ran"}, fates.all())
		assert.Equal(t, executor.Terminated, p.State())
	})
	simulate(t, "ShutdownNow", func(t *testing.T) {
		p, offer, result, fates := midOffer(t)
		handedBack := make(chan []executor.Task)
		go func() { handedBack <- p.ShutdownNow() }()
		for p.Stats().PoolSize > 0 { // ShutdownNow yields and never blocks, so the bubble does not come to rest
			runtime.Gosched()
		}
		assert.Equal(t, executor.Stopping, p.State())

		offer.open()
		assert.Len(t, <-handedBack, 1)
		assertRecorded(t, result, nil)
		assert.Equal(t, []string{"dropped"}, fates.all())
		assert.Equal(t, executor.Terminated, p.State())
	})
}

func TestTheQueueOfAClosedPoolServesANewOne(t *testing.T) {
	q := queue.NewArray[executor.Task](4)
	for range 2 {
		p := closing(t)(executor.New(1, 1, q))
		require.True(t, p.PrestartCoreWorker())
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
		require.NoError(t, p.Close())
	}
}

// dueByPriority returns a delay queue in which a task is due as many hours from now as its priority.
func dueByPriority(capacity int) *queue.Delay[executor.Task] {
	start := time.Now()
	return queue.NewDelay(capacity, func(task executor.Task) time.Time {
		return start.Add(time.Duration(task.Priority()) * time.Hour)
	})
}

func TestPoolOverADelayQueueStartsNoBlockedTaskEarly(t *testing.T) {
	type submission func(*testing.T, *executor.Pool, int, func(context.Context)) error
	for name, submit := range map[string]submission{
		"Execute": func(_ *testing.T, p *executor.Pool, hours int, fn func(context.Context)) error {
			return p.Execute(bg, fn, executor.Priority(hours))
		},
		"Submit": func(_ *testing.T, p *executor.Pool, hours int, fn func(context.Context)) error {
			return errorOf(executor.Submit(bg, p, thenAnswer(fn), executor.Priority(hours)))
		},
		"Keyed": func(t *testing.T, p *executor.Pool, hours int, fn func(context.Context)) error {
			return newIntKeyed(t, p, 1).Execute(bg, 0, fn, executor.Priority(hours))
		},
	} {
		for _, dueHours := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 2, 3}, {3, 2, 1}} {
			simulate(t, fmt.Sprint(name, dueHours), func(t *testing.T) {
				start := time.Now()
				p := closing(t)(executor.New(1, 1, dueByPriority(1), executor.WithPolicy(reject.Block())))
				require.True(t, p.PrestartCoreWorker())
				var ran recorder[int]
				for _, hours := range dueHours {
					synctest.Wait()
					go func() {
						assert.NoError(t, submit(t, p, hours, func(context.Context) {
							assert.GreaterOrEqual(t, time.Since(start), time.Duration(hours)*time.Hour)
							ran.add(hours)
							time.Sleep(time.Second)
						}))
					}()
				}
				elapse(4 * time.Hour)
				assert.ElementsMatch(t, dueHours, ran.all())
			})
		}
	}
}

// offerCounter is a user's queue that counts the calls of Offer.
type offerCounter struct {
	queue.BlockingQueue[executor.Task]
	offers atomic.Int64
}

func (q *offerCounter) Offer(task executor.Task) bool {
	q.offers.Add(1)
	return q.BlockingQueue.Offer(task)
}

func TestFullUserQueueThatHoldsTasksBackIsSaturated(t *testing.T) {
	type refusal struct {
		policy reject.Policy
		want   error
		after  time.Duration
	}
	bubbleFor(t, map[string]refusal{
		"Abort":    {reject.Abort(), executor.ErrSaturated, 0},
		"BlockFor": {reject.BlockFor(time.Second), executor.ErrSaturated, time.Second},
		"Block":    {reject.Block(), context.DeadlineExceeded, time.Minute},
	}, func(t *testing.T, c refusal) {
		q := &offerCounter{BlockingQueue: dueByPriority(1)}
		p := closing(t)(executor.New(1, 1, q, executor.WithPolicy(c.policy)))
		require.True(t, p.PrestartCoreWorker())
		handOff(t, p, forbidden(t), executor.Priority(1))
		synctest.Wait()
		start := time.Now()
		ctx, cancel := context.WithTimeout(bg, time.Minute)
		defer cancel()
		assert.ErrorIs(t, p.Execute(ctx, forbidden(t), executor.Priority(1)), c.want)
		assert.Equal(t, c.after, time.Since(start))
		assert.Less(t, q.offers.Load(), int64(100))
	})
}

func TestPriorityDiscardOldestTakesLogarithmicTime(t *testing.T) {
	const evictions, comparisonsEach = 100, 200 // a dozen times the logarithm
	n := fullSizeOr(100_000, 10_000)
	for name, priority := range map[string]func(i int) int{
		"rising":    func(i int) int { return i },
		"equal":     func(int) int { return 0 },
		"scattered": func(i int) int { return i * 7919 % 1000 },
	} {
		t.Run(name, func(t *testing.T) {
			var comparisons atomic.Int64
			p := closing(t)(executor.New(1, 1, queue.NewPriority(n, func(a, b executor.Task) int {
				comparisons.Add(1)
				return executor.ByPriority(a, b)
			}), executor.WithPolicy(reject.DiscardOldest())))
			occupy(t, p, 1)
			for i := range n + 1 { // the first eviction may build an index
				handOff(t, p, noop, executor.Priority(priority(i)))
			}
			comparisons.Store(0)
			for i := range evictions {
				handOff(t, p, noop, executor.Priority(priority(n+1+i)))
			}
			assert.Less(t, comparisons.Load(), int64(evictions*comparisonsEach))
			assert.EqualValues(t, 1+evictions, p.Stats().DroppedTaskCount)
		})
	}
}
