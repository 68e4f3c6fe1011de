package executor_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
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
