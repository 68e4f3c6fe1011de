package executor_test

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

var bothMapOrders = map[string][]executor.GroupOption{"ordered": nil, "unordered": {executor.Unordered()}}

// naturals is an input of 0, 1, … n-1 that knows how far it has been read.
type naturals struct{ n, read int }

func endlessInput() *naturals { return &naturals{n: math.MaxInt} }

func (in *naturals) all(yield func(int) bool) {
	for in.read < in.n {
		if in.read++; !yield(in.read - 1) {
			return
		}
	}
}

// gatherMap ranges over all of a Map, and checks that it ends with its only error, if it has one.
func gatherMap(t *testing.T, results iter.Seq2[int, error]) (values []int, last error) {
	t.Helper()
	for v, err := range results {
		require.NoError(t, last, "a result follows the error")
		if last = err; err == nil {
			values = append(values, v)
		}
	}
	return values, last
}

func TestMapKeepsOrderInConstantMemory(t *testing.T) {
	p := closing(t)(executor.NewFixed(4))
	in := &naturals{n: fullSizeOr(10_000_000, 12_000)}
	before, next := reachableBytes(), 0
	for v, err := range executor.Map(t.Context(), p, in.all, sameItem) {
		if err != nil || v != next {
			t.Fatalf("result %d is %d, %v", next, v, err)
		}
		if next++; next%(in.n/2) == 0 {
			assert.Less(t, reachableBytes()-before, int64(heapSlack))
		}
	}
	assert.Equal(t, in.n, next)
}

func TestMapYieldsInInputOrderOrAsCallsFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 4, 4, 0)
		sleep := func(ctx context.Context, i int) (int, error) { return i, runLasting(time.Duration(i))(ctx) }
		in, start := slices.Values([]int{4, 1, 3, 2}), time.Now()
		ordered := executor.Map(t.Context(), p, in, sleep)
		assert.Equal(t, []int{4, 1, 3, 2}, accepted(gatherMap(t, ordered))(t))
		assert.Equal(t, 4*time.Second, time.Since(start))
		assert.Equal(t, []int{4, 1, 3, 2}, accepted(gatherMap(t, ordered))(t), "a second pass")

		start = time.Now()
		for v, err := range executor.Map(t.Context(), p, in, sleep, executor.Unordered()) {
			require.NoError(t, err)
			assert.Equal(t, time.Duration(v)*time.Second, time.Since(start))
		}
		assert.Equal(t, 4*time.Second, time.Since(start))
		assert.Empty(t, accepted(gatherMap(t, executor.Map(t.Context(), p, new(naturals).all, sleep)))(t))
	})
}

func TestMapReadsLazilyAndHoldsABoundedWindow(t *testing.T) {
	type sizes struct {
		opts            []executor.GroupOption
		running, window int
	}
	bubbleFor(t, map[string]sizes{
		"no limit":    {nil, 20, 128},
		"limit":       {[]executor.GroupOption{executor.Limit(10)}, 10, 20},
		"small limit": {[]executor.GroupOption{executor.Limit(2), executor.Unordered()}, 2, 16},
	}, func(t *testing.T, c sizes) {
		in := &naturals{n: 300}
		var inside overlap
		results := executor.Map(t.Context(), closing(t)(executor.NewFixed(20)), in.all, func(ctx context.Context, i int) (int, error) {
			defer inside.enter()()
			return i, runLasting(1)(ctx)
		}, c.opts...)
		assert.Zero(t, in.read)
		yielded, held := 0, 0
		for _, err := range results {
			require.NoError(t, err)
			held = max(held, in.read-yielded)
			yielded++
		}
		assert.Equal(t, 300, yielded)
		assert.Equal(t, c.window, held)
		assert.EqualValues(t, c.running, inside.most.Load())
	})
}

func TestMapIsNeverFailedBySaturation(t *testing.T) {
	bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
		p := makePool(t, 2, executor.WithPolicy(reject.Discard()))
		for _, opts := range [][]executor.GroupOption{nil, {executor.Limit(3)}, {executor.Limit(math.MaxInt)}} {
			assert.Equal(t, upTo(100), accepted(gatherMap(t, executor.Map(t.Context(), p, slices.Values(upTo(100)), sameItem, opts...)))(t))
		}
		assert.ElementsMatch(t, upTo(100), accepted(gatherMap(t, executor.Map(t.Context(), p, slices.Values(upTo(100)), sameItem, executor.Unordered())))(t))
	})
}

// stubborn is a Map's function that returns the first few items. For the rest it waits until it is
// cancelled, and then takes a second to return.
type stubborn struct {
	calls  atomic.Int32
	inside overlap
}

const promptItems = 5

func (s *stubborn) call(ctx context.Context, i int) (int, error) {
	if s.calls.Add(1); i < promptItems {
		return i, nil
	}
	defer s.inside.enter()()
	<-ctx.Done()
	time.Sleep(time.Second)
	return 0, ctx.Err()
}

func (s *stubborn) assertLeftNothing(t *testing.T, p *executor.Pool) {
	t.Helper()
	assert.Positive(t, s.inside.most.Load())
	assert.Zero(t, s.inside.now.Load(), "calls in flight")
	assert.Zero(t, p.Stats().QueueLen)
	require.NoError(t, p.Close())
}

func TestMapCancelsAndWaitsWhenTheLoopIsLeft(t *testing.T) {
	for name, opts := range map[string][]executor.GroupOption{"ordered": nil, "unordered": {executor.Unordered()}, "limited": {executor.Limit(2)}} {
		t.Run(name, func(t *testing.T) {
			bubbleFor(t, map[string]bool{"break": false, "panic": true}, func(t *testing.T, panics bool) {
				p := newPool(t, 3, 3, 32)
				var s stubborn
				busy := occupy(t, p, 3)
				time.AfterFunc(time.Second, busy.open) // once the window is full
				var started int32
				defer func() {
					assert.Equal(t, panics, recover() != nil)
					s.assertLeftNothing(t, p)
					assert.Equal(t, started, s.calls.Load(), "no call starts after the loop")
				}()
				for _, err := range executor.Map(t.Context(), p, endlessInput().all, s.call, opts...) {
					require.NoError(t, err)
					synctest.Wait()
					if started = s.calls.Load(); panics {
						panic(errFirst)
					}
					break
				}
			})
		})
	}
}

func TestMapEndsWithTheFirstFailure(t *testing.T) {
	for name, opts := range bothMapOrders {
		t.Run(name, func(t *testing.T) {
			bubbleFor(t, abruptRuns, func(t *testing.T, c failingRun) {
				_, handler := recordFailures()
				p := newPool(t, 3, 3, 2, handler)
				var s stubborn
				values, err := gatherMap(t, executor.Map(t.Context(), p, endlessInput().all, func(ctx context.Context, i int) (int, error) {
					if i == promptItems+1 { // behind one that will only say that it was cancelled
						time.Sleep(time.Second)
						return 0, c.run(ctx)
					}
					return s.call(ctx, i)
				}, opts...))
				assert.ErrorIs(t, err, c.err)
				assert.ElementsMatch(t, upTo(promptItems), values)
				s.assertLeftNothing(t, p)
			})
		})
	}
}

func TestMapYieldsCollectedErrorsInTheirPlaces(t *testing.T) {
	_, handler := recordFailures()
	runs := []func(context.Context) error{failRun, context.Context.Err, panicRun, goexitRun, context.Context.Err}
	want := []error{errFirst, nil, errSecond, executor.ErrGoexit, nil}
	n := 0
	for _, err := range executor.Map(t.Context(), newPool(t, 2, 2, 1, handler), slices.Values(upTo(50)), func(ctx context.Context, i int) (int, error) {
		return i, runs[i%len(runs)](ctx)
	}, executor.CollectErrors()) {
		assert.ErrorIs(t, err, want[n%len(want)], "result %d", n)
		n++
	}
	assert.Equal(t, 50, n)
}

func TestMapThatIsCutShortEndsWithAnError(t *testing.T) {
	type cut struct {
		do   func(*executor.Pool, context.CancelCauseFunc)
		want error
	}
	type mode struct {
		capacity int
		opts     []executor.GroupOption
	}
	for name, m := range map[string]mode{
		"waiting for a result": {32, nil},
		"waiting for room":     {0, nil},
		"unordered":            {32, []executor.GroupOption{executor.Unordered()}},
		"collecting errors":    {32, []executor.GroupOption{executor.CollectErrors(), executor.Limit(2)}},
	} {
		t.Run(name, func(t *testing.T) {
			bubbleFor(t, map[string]cut{
				"context":     {func(_ *executor.Pool, cancel context.CancelCauseFunc) { cancel(errFirst) }, errFirst},
				"ShutdownNow": {func(p *executor.Pool, _ context.CancelCauseFunc) { p.ShutdownNow() }, executor.ErrShutdown},
			}, func(t *testing.T, c cut) {
				p := newPool(t, 3, 3, m.capacity)
				ctx, cancel := context.WithCancelCause(t.Context())
				defer cancel(nil)
				time.AfterFunc(time.Minute, func() { c.do(p, cancel) })
				var s stubborn
				values, err := gatherMap(t, executor.Map(ctx, p, endlessInput().all, s.call, m.opts...))
				assert.ErrorIs(t, err, c.want)
				assert.ElementsMatch(t, upTo(promptItems), values)
				s.assertLeftNothing(t, p)
			})
		})
	}
}

func TestMapEndsWithAnErrorEvenIfItsCallsIgnoreTheContext(t *testing.T) {
	bubbleFor(t, bothMapOrders, func(t *testing.T, opts []executor.GroupOption) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var last error
		for _, last = range executor.Map(ctx, newPool(t, 2, 2, 1), endlessInput().all, sameItem, opts...) {
			cancel()
		}
		assert.ErrorIs(t, last, context.Canceled)
	})
}

func TestMapYieldsWhatWasAcceptedBeforeShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2, 2, 32)
		values, err := gatherMap(t, executor.Map(t.Context(), p, func(yield func(int) bool) {
			for i := 0; yield(i); i++ {
				if i == 9 {
					p.Shutdown()
				}
			}
		}, func(ctx context.Context, i int) (int, error) { return i, runLasting(1)(ctx) }, executor.Limit(1)))
		assert.Equal(t, upTo(10), values)
		assert.ErrorIs(t, err, executor.ErrShutdown)
	})
}

func TestMapInATaskLendsValuesAndRunsNoCallItselfOnABusyPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		start := time.Now()
		time.AfterFunc(time.Hour, occupy(t, p, 1).open)
		insideTask(t, p, func(ctx context.Context) {
			values, err := gatherMap(t, executor.Map(lendingValue(ctx, "lent"), p, slices.Values(upTo(3)), func(ctx context.Context, i int) (int, error) {
				assert.Equal(t, "lent", ctx.Value(lentKey{}))
				assert.Equal(t, time.Hour, time.Since(start))
				return i, nil
			}))
			assert.NoError(t, err)
			assert.Equal(t, upTo(3), values)
		})
	})
}

func TestMapNamesABadArgument(t *testing.T) {
	p, ctx, in := newPool(t, 1, 1, 1), t.Context(), slices.Values(upTo(3))
	var noContext context.Context
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for names, results := range map[string]iter.Seq2[int, error]{
		"context is nil":  executor.Map(noContext, p, in, sameItem),
		"canceled":        executor.Map(ended, p, in, sameItem),
		"executor is nil": executor.Map(ctx, nil, in, sameItem),
		"input is nil":    executor.Map(ctx, p, nil, sameItem),
		"function is nil": executor.Map[int, int](ctx, p, in, nil),
		"limit is -1":     executor.Map(ctx, p, in, sameItem, executor.Limit(-1)),
	} {
		assert.ErrorContains(t, errorOf(gatherMap(t, results)), names)
	}
	assert.Zero(t, p.Stats().LargestPoolSize)
}

func TestMapRacingShutdownYieldsAPrefixAndThenAnError(t *testing.T) {
	bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
		_, handler := recordFailures()
		for round := range 16 {
			p := makePool(t, 2, handler)
			var calls atomic.Uint64
			values, err := gatherMap(t, executor.Map(t.Context(), p, endlessInput().all, func(_ context.Context, i int) (int, error) {
				if calls.Add(1); i == round {
					shutdownKind(round%2 == 0).apply(p)
				}
				return i, nil
			}, executor.Limit(1+round%3)))
			require.ErrorIs(t, err, executor.ErrShutdown)
			require.True(t, slices.Equal(upTo(len(values)), values), values)
			ended := calls.Load()
			require.NoError(t, p.AwaitTermination(t.Context()))
			require.Equal(t, ended, p.Stats().TaskCount)
		}
	})
}

func TestMapNestedThreeDeepKeepsTheWorkersBusy(t *testing.T) {
	for _, width := range []int{8, 10} {
		t.Run(fmt.Sprint("width ", width), func(t *testing.T) {
			atEachSizeFor(t, contextChoices, func(t *testing.T, size int, choose contextChoice) {
				p := closing(t)(executor.NewFixed(size))
				defer time.AfterFunc(time.Hour, func() { p.ShutdownNow() }).Stop() // turns a hang into an error
				var leaves leafCounter
				var count func(ctx context.Context, depth int) (int, error)
				count = func(ctx context.Context, depth int) (sum int, _ error) {
					if depth == 0 {
						return 1, leaves.run(ctx)
					}
					below := func(ctx context.Context, _ int) (int, error) { return count(choose(ctx, t.Context()), depth-1) }
					for n, err := range executor.Map(ctx, p, slices.Values(upTo(width)), below) {
						if err != nil {
							return 0, err
						}
						sum += n
					}
					return sum, nil
				}
				start, want := time.Now(), width*width*width
				require.Equal(t, want, accepted(count(bg, 3))(t))
				busy := float64(want) * time.Millisecond.Seconds() / (float64(size) * time.Since(start).Seconds())
				assert.GreaterOrEqual(t, busy, 0.7)
				assert.LessOrEqual(t, int(leaves.inside.most.Load()), size)
			})
		})
	}
}

// mapChanAside ranges over a MapChan on a goroutine of its own.
func mapChanAside(results iter.Seq2[int, error]) (values *recorder[int], errs *recorder[error]) {
	values, errs = new(recorder[int]), new(recorder[error])
	go func() {
		for v, err := range results {
			if err != nil {
				errs.add(err)
			} else {
				values.add(v)
			}
		}
	}()
	return values, errs
}

func TestMapChanYieldsAtOnceWhileItsInputIsQuiet(t *testing.T) {
	bubbleFor(t, bothMapOrders, func(t *testing.T, opts []executor.GroupOption) {
		in := make(chan int)
		values, errs := mapChanAside(executor.MapChan(bg, closing(t)(executor.NewFixed(2)), in, func(_ context.Context, i int) (int, error) {
			if time.Sleep(time.Second); i == 3 {
				return 0, errPlanted
			}
			return i, nil
		}, opts...))
		for i := range 3 {
			in <- i
			elapse(time.Second)
			assert.Equal(t, upTo(i+1), values.all())
		}
		in <- 3
		elapse(time.Second)
		assertRecorded(t, errs, errPlanted)
		select {
		case in <- 4:
			t.Error("it received after its error")
		default:
		}
	})
}

func TestMapChanEndsAtOnceWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(bg)
		_, errs := mapChanAside(executor.MapChan(ctx, newPool(t, 1, 1, 1), make(chan int), sameItem))
		assertRecorded(t, errs)
		cancel(errPlanted)
		assertRecorded(t, errs, errPlanted)
	})
}

func TestMapChanYieldsWhileItWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, in := newPool(t, 1, 1, 0, executor.WithPolicy(reject.Block())), make(chan int, 2)
		first, other := newGate(t), newGate(t)
		in <- 0
		values, errs := mapChanAside(executor.MapChan(bg, p, in, func(ctx context.Context, i int) (int, error) {
			first.wait(ctx)
			return i, nil
		}))
		synctest.Wait()
		executeAside(bg, p, other.wait)
		in <- 1
		close(in)
		require.Equal(t, 2, atRest(p).BlockedSubmitters)
		first.open()
		assert.Equal(t, []int{0}, values.settled())
		other.open()
		assert.Equal(t, []int{0, 1}, values.settled())
		assertRecorded(t, errs)
	})
}

func TestMapChanReadsNoFurtherAheadThanMap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const window, n = 16, 100
		in, g := make(chan int, n), newGate(t)
		for i := range n {
			in <- i
		}
		close(in)
		values, _ := mapChanAside(executor.MapChan(bg, newPool(t, 2, 2, 1), in, func(ctx context.Context, i int) (int, error) {
			g.wait(ctx)
			return i, nil
		}, executor.Limit(2)))
		synctest.Wait()
		assert.Len(t, in, n-window)
		g.open()
		assert.Equal(t, upTo(n), values.settled())
	})
}

func TestMapChanIsACompletionService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := make(chan int, 3)
		in <- 3
		in <- 2
		in <- 1
		values, errs := mapChanAside(executor.MapChan(bg, newPool(t, 3, 3, 1), in, func(_ context.Context, i int) (int, error) {
			if time.Sleep(time.Duration(i) * time.Second); i == 2 {
				return 0, errPlanted
			}
			return i, nil
		}, executor.Unordered(), executor.CollectErrors()))
		elapse(3 * time.Second)
		assert.Equal(t, []int{1, 3}, values.all())
		assertRecorded(t, errs, errPlanted)
		close(in)
	})
}

func TestMapChanInEveryWorkerFinishesThoughItsInputWaitsForItsResults(t *testing.T) {
	atEachSize(t, func(t *testing.T, size int) {
		p := closing(t)(executor.NewFixed(size))
		done := onWorkers(t, p, size, func(ctx context.Context) error {
			in := make(chan int, 1)
			in <- 0
			for v, err := range executor.MapChan(ctx, p, in, sameItem) {
				if err != nil || v == 5 {
					return err
				}
				in <- v + 1
			}
			return errPlanted
		})
		assertRecorded(t, done, make([]error, size)...)
	})
}

func TestMapChanNamesANilInput(t *testing.T) {
	_, err := gatherMap(t, executor.MapChan(bg, newPool(t, 1, 1, 1), nil, sameItem))
	assert.ErrorContains(t, err, "input is nil")
}

func TestMapGivesEachCallItsOptions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		timings, _ := observeTimings(t, p)
		wait := func(ctx context.Context, _ int) (int, error) { return untilDone(ctx) }
		for _, err := range executor.Map(bg, p, slices.Values(upTo(2)), wait, executor.CollectErrors(),
			executor.Each(executor.TaskName("call"), executor.Timeout(time.Second))) {
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}
		require.Len(t, timings.settled(), 2)
		for _, timing := range timings.all() {
			assert.Equal(t, "call", timing.Name)
			assert.Equal(t, time.Second, timing.Run)
		}
	})
}
