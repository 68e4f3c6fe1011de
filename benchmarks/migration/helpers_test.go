package migration

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/executor/executor"
)

// TestMain ignores the goroutines of the pool that ants starts on import.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

var (
	bg         = context.Background()
	errPlanted = errors.New("planted failure")
	quiet      = executor.WithFailureHandler(func(executor.Task, error) {})
)

// row checks a row of a table, in fake time.
func row(t *testing.T, name string, check func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, check) })
}

func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// must takes a result and an error that must be nil: must(f())(t).
func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return v
	}
}

func errorOf[T any](_ T, err error) error { return err }

type closable interface {
	ShutdownNow() []executor.Task
	Close() error
}

// closing is must for a pool, which it stops at cleanup.
func closing[P closable](p P, err error) func(*testing.T) P {
	return func(t *testing.T) P {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(func() {
			p.ShutdownNow()
			require.NoError(t, p.Close())
		})
		return p
	}
}

// gate is a task that counts its starts, and ends when the gate opens.
type gate struct {
	starts atomic.Int32
	opened chan struct{}
	open   func()
}

// newGate comes after the pool whose tasks it holds, so that at cleanup it opens first.
func newGate(t *testing.T) *gate {
	g := &gate{opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	t.Cleanup(g.open)
	return g
}

func (g *gate) run() {
	g.starts.Add(1)
	<-g.opened
}

func (g *gate) runErr() error                       { g.run(); return nil }
func (g *gate) task(context.Context)                { g.run() }
func (g *gate) function(context.Context) error      { return g.runErr() }
func (g *gate) result(context.Context) (int, error) { return 42, g.runErr() }

// started returns the number of starts once everything is at rest.
func (g *gate) started() int {
	synctest.Wait()
	return int(g.starts.Load())
}

// fates counts what became of some submissions.
type fates struct{ started, queued, blocked, refused int }

// offer submits the gate n times, each on its own goroutine. A refusal must match full.
func (g *gate) offer(t *testing.T, n int, full error, submit func(func()) error) fates {
	var accepted, refused atomic.Int32
	for range n {
		go func() {
			if err := submit(g.run); err == nil {
				accepted.Add(1)
			} else if errors.Is(err, full) {
				refused.Add(1)
			}
		}()
		synctest.Wait()
	}
	t.Cleanup(func() {
		g.open()
		synctest.Wait()
	})
	a, r := int(accepted.Load()), int(refused.Load())
	return fates{g.started(), a - g.started(), n - a - r, r}
}

// offerTo is offer for this library.
func (g *gate) offerTo(t *testing.T, n int, e executor.Executor, opts ...executor.TaskOption) fates {
	return g.offer(t, n, executor.ErrSaturated, func(fn func()) error {
		return e.Execute(bg, func(context.Context) { fn() }, opts...)
	})
}

func failing(context.Context) (int, error)   { return 0, errPlanted }
func panicking(context.Context) (int, error) { panic(errPlanted) }
func answer(context.Context) (int, error)    { return 42, nil }

// outcome waits for the error of a submission or of its future.
func outcome[T any](f *executor.Future[T], err error) error {
	if err == nil {
		_, err = f.Get(bg)
	}
	return err
}
