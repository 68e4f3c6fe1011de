package executor_test

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

// together runs fn on n goroutines and waits for them.
func together(n int, fn func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { fn(i) })
	}
	wg.Wait()
}

// taskFate counts what became of one submission.
type taskFate struct {
	runs, drops atomic.Int32
	err         error
	future      *executor.Future[int]
}

// fateTotals counts the submissions that met each fate.
type fateTotals struct{ ran, dropped, saturated, shutOut, factoryFailed int }

// add checks that f is exactly one fate, and counts it.
func (n *fateTotals) add(t *testing.T, f *taskFate) {
	runs, drops, want := int(f.runs.Load()), int(f.drops.Load()), 0
	switch {
	case f.err == nil:
		want = 1
	case errors.Is(f.err, executor.ErrSaturated):
		n.saturated++
	case errors.Is(f.err, executor.ErrShutdown):
		n.shutOut++
	case errors.Is(f.err, errPlanted):
		n.factoryFailed++
	default:
		t.Errorf("unexpected refusal: %v", f.err)
	}
	if runs+drops != want {
		t.Errorf("a submission that returned %v ran %d times and was dropped %d times", f.err, runs, drops)
	}
	if f.future != nil {
		if err := failureOf(f.future); drops > 0 && err == nil {
			t.Error("a dropped task's future succeeded")
		}
	}
	n.ran += runs
	n.dropped += drops
}

// submitAtRandom makes one submission of a random kind, under a random policy, and may cancel it.
func (f *taskFate) submitAtRandom(p *executor.Pool, random *rand.Rand) {
	policies := []reject.Policy{reject.Abort(), reject.Discard(), reject.DiscardOldest(), reject.Block(), reject.BlockFor(0)}
	opts := []executor.TaskOption{
		executor.OnFull(policies[random.IntN(len(policies))]),
		executor.OnDrop(func(error) { f.drops.Add(1) }),
	}
	ending := []func(){runtime.Goexit, func() {}, runtime.Gosched, runtime.Gosched, runtime.Gosched}[random.IntN(5)]
	task := func(context.Context) { f.runs.Add(1); ending() }
	switch random.IntN(4) {
	case 0:
		if f.future, f.err = executor.Submit(bg, p, thenAnswer(task), opts...); f.err == nil {
			f.future.Cancel()
		}
	case 1:
		ctx, cancel := context.WithCancel(bg)
		f.future, f.err = executor.Submit(ctx, p, thenAnswer(task), opts...)
		cancel()
	default:
		f.err = p.Execute(bg, task, opts...)
	}
}

func TestStressEverySubmissionHasOneFate(t *testing.T) {
	const rounds, submitters, each = 24, 4, 40
	var all fateTotals
	for round := range rounds {
		simulate(t, fmt.Sprint("seed ", round), func(t *testing.T) {
			_, quiet := recordFailures()
			p := newPool(t, round%2, 2, round%3, quiet, executor.WithKeepAlive(0), onPrepare(func(w factory.Worker) error {
				if round%4 == 3 && w.ID%3 == 1 {
					return errPlanted
				}
				return nil
			}))
			shutDown := shutdownCalls[[]string{"Shutdown", "ShutdownNow"}[round/12]]
			fates := make([]taskFate, submitters*each)
			var made atomic.Int32
			together(submitters, func(s int) {
				random := rand.New(rand.NewPCG(uint64(round), uint64(s)))
				for i := range each {
					switch n := made.Add(1); {
					case n == submitters*each*3/4:
						shutDown(p)
					case n%32 == 0:
						p.Remove(everyTask)
					case n%8 == 0:
						assert.NoError(t, p.Resize(random.IntN(2), 1+random.IntN(3)))
					}
					fates[s*each+i].submitAtRandom(p, random)
				}
			})
			require.NoError(t, p.AwaitTermination(bg))

			before := all
			for i := range fates {
				all.add(t, &fates[i])
			}
			s := p.Stats()
			assert.EqualValues(t, all.ran-before.ran, s.CompletedTaskCount)
			assert.EqualValues(t, all.dropped-before.dropped, s.DroppedTaskCount)
			assert.Equal(t, s.CompletedTaskCount, s.TaskCount)
			assert.Zero(t, s.PoolSize+s.QueueLen+s.BlockedSubmitters)
			assert.LessOrEqual(t, s.LargestPoolSize, 3)
		})
	}
	assert.Positive(t, min(all.ran, all.dropped, all.saturated, all.shutOut), "every fate came up: %+v", all)
}

func TestStressSubmissionAgainstShutdown(t *testing.T) {
	for name, shutDown := range map[string]func(*executor.Pool) []executor.Task{
		"Shutdown":    func(p *executor.Pool) []executor.Task { p.Shutdown(); return nil },
		"ShutdownNow": (*executor.Pool).ShutdownNow,
	} {
		simulate(t, name, func(t *testing.T) {
			for round := range 100 {
				p := closing(t)(executor.NewFixed(2))
				var accepted, ran, handedBack atomic.Int64
				together(3, func(int) {
					for p.Execute(bg, func(context.Context) { ran.Add(1) }) == nil {
						if accepted.Add(1) == int64(1+round%20) {
							handedBack.Store(int64(len(shutDown(p))))
						}
						runtime.Gosched()
					}
				})
				require.NoError(t, p.AwaitTermination(bg))
				require.Equal(t, accepted.Load(), ran.Load()+handedBack.Load())
			}
		})
	}
}

func TestStressNoFalseRefusal(t *testing.T) {
	roundTrips := func(t *testing.T, p *executor.Pool, n int) {
		for range n {
			f, err := executor.Submit(bg, p, answer)
			if err == nil {
				err = failureOf(f)
			}
			if err != nil {
				t.Error(err)
				return
			}
		}
	}
	for _, size := range [][3]int{{1, 1, 0}, {0, 1, 0}, {2, 2, 1}, {0, 3, 0}, {1, 3, 2}} {
		for _, keepAlive := range []time.Duration{0, time.Minute} {
			simulate(t, fmt.Sprint(size, keepAlive), func(t *testing.T) {
				p := newPool(t, size[0], size[1], size[2], executor.WithKeepAlive(keepAlive))
				room := size[1] + size[2]
				together(room, func(int) { roundTrips(t, p, 200) })
				assert.EqualValues(t, room*200, p.Stats().CompletedTaskCount)
			})
		}
	}
	simulate(t, "a serial loop keeps a cached pool at one worker", func(t *testing.T) {
		p := closing(t)(executor.NewCached())
		roundTrips(t, p, 2000)
		assert.Equal(t, 1, p.Stats().LargestPoolSize)
	})
}

func TestStressTheBoundHoldsAndTheFiguresStaySane(t *testing.T) {
	for _, capacity := range []int{0, 2} {
		simulate(t, fmt.Sprint("capacity ", capacity), func(t *testing.T) {
			const maximum, submitters, each = 3, 8, 60
			_, quiet := recordFailures()
			p := newPool(t, 1, maximum, capacity, quiet, executor.WithKeepAlive(0), executor.WithPolicy(reject.Block()))
			var running, full atomic.Int32
			together(submitters, func(int) {
				var last executor.Stats
				for i := range each {
					assert.NoError(t, p.Execute(bg, func(context.Context) {
						defer running.Add(-1)
						if n := running.Add(1); n > maximum {
							t.Errorf("%d tasks run at once", n)
						} else if n == maximum {
							full.Add(1)
						}
						if time.Sleep(time.Second); i%5 == 0 {
							runtime.Goexit()
						}
					}))
					s := p.Stats()
					if s.CompletedTaskCount < max(last.CompletedTaskCount, s.FailedTaskCount) ||
						min(s.ActiveCount, s.QueueLen, s.BlockedSubmitters) < 0 || s.PoolSize > maximum {
						t.Errorf("%v follows %v", s, last)
					}
					last = s
				}
			})
			require.NoError(t, p.Close())
			assert.Positive(t, full.Load())
			assert.EqualValues(t, submitters*each, p.Stats().CompletedTaskCount)
		})
	}
}

func TestStressCancelAgainstTheRun(t *testing.T) {
	simulate(t, "one call wins, and the future agrees", func(t *testing.T) {
		const n = 400
		p := newPool(t, 2, 2, n)
		cancelled := 0
		for i := range n {
			body := answer
			if i%10 == 0 { // Cancel is sure to win this round, and to lose the next
				body = thenAnswer(func(ctx context.Context) { <-ctx.Done() })
			}
			f := submitted(t, bg, p, body)
			if i%10 == 1 {
				<-f.Done()
			}
			var wins atomic.Int32
			together(2, func(int) {
				if f.Cancel() {
					wins.Add(1)
				}
			})
			if err := failureOf(f); err == nil {
				require.Zero(t, wins.Load())
			} else {
				require.ErrorIs(t, err, context.Canceled)
				require.EqualValues(t, 1, wins.Load())
				cancelled++
			}
		}
		require.NoError(t, p.Close())
		s := p.Stats()
		assert.EqualValues(t, n, s.CompletedTaskCount+s.DroppedTaskCount)
		assert.GreaterOrEqual(t, cancelled, n/10)
		assert.LessOrEqual(t, cancelled, n-n/10)
	})
}

// The race detector fails this test if a hand-off lacks a happens-before edge.
func TestStressWritesAreVisibleAcrossEachHandOff(t *testing.T) {
	for _, capacity := range []int{0, 4} {
		p := newPool(t, 3, 3, capacity)
		shared := 0
		for range 200 {
			shared++
			resultOf(t, submitted(t, bg, p, thenAnswer(func(context.Context) { shared++ })))
		}
		handOff(t, p, func(context.Context) { shared++ })
		require.NoError(t, p.Close())
		assert.Equal(t, 401, shared)
	}
}

// stallingQueue holds a submitter up between its look at the pool and its Offer.
type stallingQueue struct {
	queue.BlockingQueue[executor.Task]
	stall func()
}

func (q *stallingQueue) Offer(task executor.Task) bool {
	q.stall()
	return q.BlockingQueue.Offer(task)
}

// poolWithStalledOffers returns a pool with one idle worker, in which stall runs before each Offer.
func poolWithStalledOffers(t *testing.T, stall func(*executor.Pool), opts ...executor.Option) *executor.Pool {
	q := &stallingQueue{BlockingQueue: queue.NewArray[executor.Task](4)}
	p := closing(t)(executor.New(1, 1, q, opts...))
	q.stall = func() { stall(p) }
	require.True(t, p.PrestartCoreWorker())
	synctest.Wait()
	return p
}

func TestASubmitterThatIsAboutToOffer(t *testing.T) {
	simulate(t, "keeps Shutdown from terminating the pool without its task", func(t *testing.T) {
		slow := newGate(t)
		p := poolWithStalledOffers(t, func(*executor.Pool) { slow.wait(bg) })
		var ran recorder[int]
		result := executeAside(bg, p, ran.task(1))
		closed := callAside(p.Close)
		assertRecorded(t, closed)
		slow.open()
		assertRecorded(t, result, nil)
		assertRecorded(t, closed, nil)
		assert.Len(t, ran.all(), 1)
	})
	simulate(t, "has its task handed back by ShutdownNow", func(t *testing.T) {
		handedBack := make(chan []executor.Task, 1)
		p := poolWithStalledOffers(t, func(p *executor.Pool) {
			go func() { handedBack <- p.ShutdownNow() }()
			for p.Stats().PoolSize > 0 {
				runtime.Gosched()
			}
		})
		handOff(t, p, forbidden(t))
		assert.Len(t, <-handedBack, 1)
	})
	simulate(t, "starts a worker if the last one expires meanwhile", func(t *testing.T) {
		p := poolWithStalledOffers(t, func(p *executor.Pool) {
			elapse(time.Minute)
			assert.Zero(t, p.Stats().PoolSize)
		}, executor.WithCoreTimeout())
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
	})
}

func TestAWakeUpIsNotLost(t *testing.T) {
	for name, waste := range map[string]func(*testing.T, *executor.Pool){
		"on a cancelled task":    func(t *testing.T, p *executor.Pool) { submitted(t, bg, p, answer).Cancel() },
		"on a worker that exits": func(t *testing.T, p *executor.Pool) { require.NoError(t, p.Resize(2, 2)) },
	} {
		simulate(t, name, func(t *testing.T) {
			for range 20 {
				p := newPool(t, 4, 4, 4)
				p.PrestartAllCoreWorkers()
				synctest.Wait()
				g := newGate(t)
				handOff(t, p, g.wait)
				waste(t, p)
				handOff(t, p, g.wait)
				require.Equal(t, 2, atRest(p).ActiveCount)
			}
		})
	}
}

// latePoller is a queue in which a worker, once past its look at the settings, lingers for a task.
type latePoller struct {
	queue.BlockingQueue[executor.Task]
	linger func()
}

func (q *latePoller) Poll() (executor.Task, bool) {
	q.linger()
	return q.BlockingQueue.Poll()
}

func TestASurplusWorkerTakesNoTaskSubmittedAfterTheResize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &latePoller{BlockingQueue: queue.NewArray[executor.Task](1)}
		p := closing(t)(executor.New(2, 2, q))
		polling := newGate(t)
		q.linger = sync.OnceFunc(func() {
			polling.open()
			for p.Stats().MaximumPoolSize > 1 {
				runtime.Gosched()
			}
			for i := 0; i < 1000 && q.Len() == 0; i++ {
				runtime.Gosched()
			}
		})
		occupy(t, p, 1)
		require.True(t, p.PrestartCoreWorker())
		polling.wait(bg)
		require.NoError(t, p.Resize(1, 1))
		handOff(t, p, noop)
		assert.Equal(t, 1, atRest(p).QueueLen)
	})
}

func TestNoTaskOvertakesWhileASinglePoolReplacesItsWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tasks, replacements = 30_000, 500
		failures, handler := recordFailures()
		p := closing(t)(executor.NewSingle(handler))
		ran, misplaced := 0, 0
		for i := range tasks {
			if err := p.Execute(bg, func(context.Context) {
				if ran != i {
					misplaced++
				}
				if ran++; ran <= replacements {
					runtime.Goexit()
				}
			}); err != nil {
				t.Fatal(err)
			}
		}
		require.NoError(t, p.Close())
		assert.Zero(t, misplaced)
		assert.Equal(t, tasks, ran)
		assert.Len(t, failures.all(), replacements)
	})
}

func liveHeapBytes() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestAllocationsPerTask(t *testing.T) {
	const batch = 500
	p := closing(t)(executor.NewFixed(2))
	var ran atomic.Int64
	task := func(context.Context) { ran.Add(1) }
	body := thenAnswer(task)
	execute := func(ctx context.Context) error { return p.Execute(ctx, task) }
	submit := func(ctx context.Context) error { _, err := executor.Submit(ctx, p, body); return err }
	roundTrip := func(ctx context.Context) error {
		f, err := executor.Submit(ctx, p, body)
		if err == nil {
			_, err = f.Get(ctx)
		}
		return err
	}
	request := context.WithValue(t.Context(), valueKey("user"), "ann")
	for name, c := range map[string]struct {
		call  func(context.Context) error
		limit float64
	}{"Execute": {execute, 0}, "Submit": {submit, 2}, "Submit and Get": {roundTrip, 2}} {
		for extra, ctx := range []context.Context{bg, request} {
			perBatch := testing.AllocsPerRun(3, func() {
				ran.Store(0)
				for range batch {
					if err := c.call(ctx); err != nil {
						t.Fatal(err)
					}
				}
				for ran.Load() < batch {
					runtime.Gosched()
				}
			})
			const amortised = 0.05 // the queue's segments
			assert.LessOrEqual(t, perBatch/batch, c.limit+float64(extra)+amortised, "%s with %v", name, ctx)
		}
	}
}

func TestAQueuedTaskTakesAtMost32BytesAndGivesThemBack(t *testing.T) {
	const n = 30_000
	synctest.Test(t, func(t *testing.T) {
		p := closing(t)(executor.NewFixed(1))
		g := occupy(t, p, 1)
		runtime.GC() // a second collection empties the sync.Pools
		before := liveHeapBytes()
		for range n {
			if err := p.Execute(bg, noop); err != nil {
				t.Fatal(err)
			}
		}
		assert.LessOrEqual(t, liveHeapBytes()-before, int64(32*n))
		g.open()
		synctest.Wait()
		assert.Less(t, liveHeapBytes()-before, int64(2*n))
	})
}

func TestATaskThatResubmitsItselfBuildsNoChain(t *testing.T) {
	const n = 5000
	for _, opts := range [][]executor.TaskOption{nil, {executor.Timeout(time.Hour)}} {
		p := newPool(t, 1, 1, 1)
		last := make(chan context.Context)
		left := n
		var again func(context.Context)
		again = func(ctx context.Context) {
			if left--; left == 0 {
				last <- ctx
			} else if err := p.Execute(ctx, again, opts...); err != nil {
				t.Error(err)
				last <- ctx
			}
		}
		before := liveHeapBytes()
		require.NoError(t, p.Execute(context.WithValue(bg, valueKey("user"), "ann"), again, opts...))
		ctx := <-last
		assert.Less(t, liveHeapBytes()-before, int64(10*n))
		assert.Equal(t, "ann", ctx.Value(valueKey("user")))
	}
}

func TestThePoolLetsGo(t *testing.T) {
	// traced returns a task, and a pointer that turns nil once its closure has been collected.
	traced := func() (func(context.Context), weak.Pointer[[64]byte]) {
		captured := new([64]byte)
		return func(ctx context.Context) { ctx.Done(); captured[0]++ }, weak.Make(captured)
	}
	collect := func() {
		synctest.Wait()
		runtime.GC()
	}
	for _, capacity := range []int{0, 4} {
		simulate(t, "of the closures of finished tasks", func(t *testing.T) {
			p := newPool(t, 1, 1, capacity)
			first, firstClosure := traced()
			second, secondClosure := traced()
			third, thirdClosure := traced()
			handOff(t, p, first)
			synctest.Wait()
			f := submitted(t, t.Context(), p, thenAnswer(second))
			synctest.Wait()
			handOff(t, p, third)
			collect()
			assert.Nil(t, firstClosure.Value(), "the worker's first")
			assert.Nil(t, secondClosure.Value(), "a future's")
			assert.Nil(t, thirdClosure.Value(), "the worker's last")
			assert.Equal(t, 42, resultOf(t, f))
		})
	}
	simulate(t, "of the closures of a cancelled task that is still queued", func(t *testing.T) {
		p := newPool(t, 1, 1, 4)
		occupy(t, p, 1)
		handOff(t, p, noop)
		body, bodyClosure := traced()
		f := submitted(t, bg, p, thenAnswer(body))
		f.Cancel()
		collect()
		assert.Nil(t, bodyClosure.Value())
		assert.ErrorIs(t, failureOf(f), context.Canceled)
	})
	simulate(t, "of a settled future whose context lives on", func(t *testing.T) {
		p := newPool(t, 1, 1, 4)
		g := occupy(t, p, 1)
		body, _ := traced()
		f := submitted(t, t.Context(), p, thenAnswer(body))
		f.Done()
		future := weak.Make(f)
		g.open()
		collect()
		assert.Nil(t, future.Value())
	})
}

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

// forgottenOwners each give a pool one task through something that nobody waits for.
var forgottenOwners = map[string]func(*testing.T, *executor.Pool){
	"groups": func(_ *testing.T, p *executor.Pool) {
		executor.NewGroup(bg, p).Go(bg, func(context.Context) error { return nil })
	},
	"limited groups": func(_ *testing.T, p *executor.Pool) {
		executor.NewGroup(bg, p, executor.Limit(1)).Go(bg, func(context.Context) error { return nil })
	},
	"Keyeds": func(t *testing.T, p *executor.Pool) {
		k, err := executor.NewKeyed[int](p, 1)
		require.NoError(t, err)
		require.NoError(t, k.Execute(bg, 0, noop))
	},
}

const (
	forgottenCount = 4000
	forgottenBytes = 100 * forgottenCount // a group or Keyed that is kept takes over 700
)

func TestGroupsAndKeyedsThatNobodyWaitsForAreCollected(t *testing.T) {
	bubbleFor(t, forgottenOwners, func(t *testing.T, forget func(*testing.T, *executor.Pool)) {
		p := closing(t)(executor.NewFixed(1))
		runtime.GC() // a second collection empties the sync.Pools
		before := liveHeapBytes()
		for range forgottenCount {
			forget(t, p)
			synctest.Wait()
		}
		assert.Less(t, liveHeapBytes()-before, int64(forgottenBytes))
		p.Shutdown()
		assert.EqualValues(t, forgottenCount, atRest(p).CompletedTaskCount)
		assert.Equal(t, executor.Terminated, p.State())
	})
}

func TestGroupsAndKeyedsThatEndAfterShutdownDoNotDelayTermination(t *testing.T) {
	bubbleFor(t, forgottenOwners, func(t *testing.T, forget func(*testing.T, *executor.Pool)) {
		p := closing(t)(executor.NewFixed(2))
		busy := occupy(t, p, 2)
		for range forgottenCount {
			forget(t, p)
		}
		p.Shutdown()
		busy.open()
		assert.EqualValues(t, 2+forgottenCount, atRest(p).CompletedTaskCount)
		assert.Equal(t, executor.Terminated, p.State())
	})
}

func TestABurstOfGroupsOrKeyedsThatNobodyWaitsForIsCollected(t *testing.T) {
	bubbleFor(t, forgottenOwners, func(t *testing.T, forget func(*testing.T, *executor.Pool)) {
		p := closing(t)(executor.NewFixed(1))
		busy := occupy(t, p, 1)
		runtime.GC() // a second collection empties the sync.Pools
		before := liveHeapBytes()
		for range forgottenCount {
			forget(t, p)
		}
		busy.open()
		synctest.Wait()
		assert.Less(t, liveHeapBytes()-before, int64(forgottenBytes))
	})
}

func TestEitherEmptyContextCostsTheSame(t *testing.T) {
	p := closing(t)(executor.NewFixed(1))
	occupy(t, p, 1)
	k := newIntKeyed(t, p, 1000)
	for name, call := range map[string]func(context.Context) error{
		"Execute": func(ctx context.Context) error { return p.Execute(ctx, noop) },
		"Submit":  func(ctx context.Context) error { return errorOf(executor.Submit(ctx, p, answer)) },
		"Keyed":   func(ctx context.Context) error { return k.Execute(ctx, 0, noop) },
	} {
		allocations := func(ctx context.Context) float64 {
			return testing.AllocsPerRun(100, func() { require.NoError(t, call(ctx)) })
		}
		assert.Equal(t, allocations(bg), allocations(context.TODO()), name)
	}
}

func TestEndingAContextThatManyTasksShareStartsAHandfulOfGoroutines(t *testing.T) {
	const handful = 16
	n := fullSizeOr(20_000, 2000)
	type submission func(context.Context, *executor.ScheduledPool) error
	bubbleFor(t, map[string]submission{
		"delayed": func(ctx context.Context, s *executor.ScheduledPool) error {
			return errorOf(executor.Schedule(ctx, s, time.Hour, answer))
		},
		"delayed, each with a value": func(ctx context.Context, s *executor.ScheduledPool) error {
			return errorOf(executor.Schedule(lendingValue(ctx, "own"), s, time.Hour, answer))
		},
		"periodic": func(ctx context.Context, s *executor.ScheduledPool) error {
			return errorOf(s.ScheduleAtFixedRate(ctx, time.Hour, time.Hour, succeedRun))
		},
		"with OnDrop": func(ctx context.Context, s *executor.ScheduledPool) error {
			return errorOf(executor.Submit(ctx, s, answer, executor.OnDrop(func(error) {})))
		},
		"with Done": func(ctx context.Context, s *executor.ScheduledPool) error {
			f, err := executor.Submit(ctx, s, answer)
			if err == nil {
				f.Done()
			}
			return err
		},
	}, func(t *testing.T, submit submission) {
		withoutPool := bubbleGoroutines()
		s := newScheduledPool(t, 1)
		busy := occupy(t, s, 1)
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		before := runtime.NumGoroutine()
		for range n {
			require.NoError(t, submit(ctx, s))
		}
		synctest.Wait()
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that what cancel starts is still there to be counted
		cancel()
		assert.Less(t, runtime.NumGoroutine()-before, handful)
		synctest.Wait()
		assert.EqualValues(t, n, s.Stats().DroppedTaskCount)
		busy.open()
		require.NoError(t, s.Close())
		assert.Equal(t, withoutPool, bubbleGoroutines())
	})
}

// payload is something that a task's closure or context holds.
type payload = [1 << 10]byte

// countKept returns how many of the payloads survive a collection once the bubble has come to rest.
func countKept(payloads []weak.Pointer[payload]) (kept int) {
	synctest.Wait()
	runtime.GC()
	runtime.GC() // the first only moves what a sync.Pool holds aside
	for _, p := range payloads {
		if p.Value() != nil {
			kept++
		}
	}
	return kept
}

func TestQueuedTaskIsFreedWhenItsContextEnds(t *testing.T) {
	const n = 20
	check := func(t *testing.T, e executor.Executor, submit func(context.Context, func(context.Context) error) error) {
		occupy(t, e, 1)
		require.NoError(t, e.Execute(bg, noop))
		var captured, lent []weak.Pointer[payload]
		for range n {
			inClosure, inContext := new(payload), new(payload)
			captured, lent = append(captured, weak.Make(inClosure)), append(lent, weak.Make(inContext))
			ctx, cancel := context.WithCancel(context.WithValue(bg, lentKey{}, inContext))
			require.NoError(t, submit(ctx, func(context.Context) error { inClosure[0]++; return nil }))
			cancel()
		}
		assert.Zero(t, countKept(captured), "closures")
		assert.Zero(t, countKept(lent), "contexts")
	}
	simulate(t, "fixed pool", func(t *testing.T) {
		p := closing(t)(executor.NewFixed(1))
		check(t, p, func(ctx context.Context, fn func(context.Context) error) error {
			return errorOf(executor.Submit(ctx, p, withoutResult(fn)))
		})
	})
	for _, name := range []string{"Submit", "Schedule", "series"} {
		simulate(t, "scheduled pool/"+name, func(t *testing.T) {
			s := newScheduledPool(t, 1)
			check(t, s, func(ctx context.Context, fn func(context.Context) error) error {
				return tiedSubmissions[name](ctx, s, fn)
			})
		})
	}
}

func TestSettledFutureLetsGoOfItsContext(t *testing.T) {
	type future interface {
		Cancel() bool
		Done() <-chan struct{}
	}
	type submission func(*testing.T, context.Context, *executor.ScheduledPool) future
	submitting := func(fn func(context.Context) (int, error), opts ...executor.TaskOption) submission {
		return func(t *testing.T, ctx context.Context, s *executor.ScheduledPool) future {
			return accepted(executor.Submit(ctx, s, fn, opts...))(t)
		}
	}
	bubbleFor(t, map[string]submission{
		"succeeded":               submitting(answer),
		"failed":                  submitting(giving(0, errPlanted)),
		"timed out":               submitting(untilDone, executor.Timeout(time.Second), executor.TaskName("named")),
		"cancelled while running": submitting(untilDone),
		"cancelled while delayed": func(t *testing.T, ctx context.Context, s *executor.ScheduledPool) future {
			return accepted(executor.Schedule(ctx, s, largestDelay, answer))(t)
		},
		"a cancelled series": func(t *testing.T, ctx context.Context, s *executor.ScheduledPool) future {
			return accepted(s.ScheduleAtFixedRate(ctx, 0, time.Second, succeedRun))(t)
		},
		"from InvokeAll": func(t *testing.T, ctx context.Context, s *executor.ScheduledPool) future {
			return accepted(executor.InvokeAll(ctx, s, answer))(t)[0]
		},
	}, func(t *testing.T, submit submission) {
		s := newScheduledPool(t, 1)
		var futures []future
		var lent []weak.Pointer[payload]
		for i := range 20 {
			held := new(payload)
			lent = append(lent, weak.Make(held))
			f := submit(t, context.WithValue([]context.Context{bg, t.Context()}[i%2], lentKey{}, held), s)
			elapse(2 * time.Second)
			f.Cancel()
			<-f.Done()
			futures = append(futures, f)
		}
		assert.Zero(t, countKept(lent))
		runtime.KeepAlive(futures)
	})
}

// A goroutine that yields goes behind every busy goroutine of the process, for 10 ms each.
func TestLibraryNeverYieldsTheProcessor(t *testing.T) {
	files := 0
	require.NoError(t, filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			// queuetest yields to vary the races that it tests.
			if _, err := os.Stat(filepath.Join(name, "go.mod")); err == nil || entry.Name() == "queuetest" || entry.Name()[0] == '.' {
				return fs.SkipDir
			}
			return nil
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		files++
		for node := range ast.Preorder(file) {
			if id, ok := node.(*ast.Ident); ok && id.Name == "Gosched" {
				t.Errorf("%s calls runtime.Gosched", positions.Position(id.Pos()))
			}
		}
		return nil
	}))
	assert.Positive(t, files)
}
