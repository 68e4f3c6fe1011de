package executor_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
)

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
