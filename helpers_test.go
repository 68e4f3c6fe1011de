package executor_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
)

// gate holds tasks until the test opens it.
type gate struct {
	opened chan struct{}
	open   func()
}

// newGate returns a shut gate that opens at cleanup at the latest. Make it after the pool whose
// tasks it holds, so that it opens before the pool is closed.
func newGate(t *testing.T) *gate {
	opened := make(chan struct{})
	g := &gate{opened: opened, open: sync.OnceFunc(func() { close(opened) })}
	t.Cleanup(g.open)
	return g
}

// wait is a task that ends when the gate opens, whatever happens to its context.
func (g *gate) wait(context.Context) { <-g.opened }

// occupy keeps n workers of p busy until the returned gate opens. It returns once all n tasks have started.
func occupy(t *testing.T, p executor.Executor, n int) *gate {
	t.Helper()
	g := newGate(t)
	started := make(chan struct{}, n)
	for range n {
		require.NoError(t, p.Execute(context.Background(), func(ctx context.Context) {
			started <- struct{}{}
			g.wait(ctx)
		}))
		<-started
	}
	return g
}

// closing takes a constructor's results and stops the pool at cleanup: closing(t)(executor.NewFixed(2)).
func closing(t *testing.T) func(*executor.Pool, error) *executor.Pool {
	return func(p *executor.Pool, err error) *executor.Pool {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(func() {
			p.ShutdownNow()
			require.NoError(t, p.AwaitTermination(context.Background()))
		})
		return p
	}
}

// newPool returns a pool that stops at cleanup, over an array queue or, for capacity 0, a synchronous one.
func newPool(t *testing.T, core, maximum, capacity int, opts ...executor.Option) *executor.Pool {
	t.Helper()
	var q queue.BlockingQueue[executor.Task] = queue.NewSynchronous[executor.Task]()
	if capacity > 0 {
		q = queue.NewArray[executor.Task](capacity)
	}
	return closing(t)(executor.New(core, maximum, q, opts...))
}

// recorder collects values from any goroutine.
type recorder[T any] struct {
	mu     sync.Mutex
	values []T
}

func (r *recorder[T]) add(v T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.values = append(r.values, v)
}

func (r *recorder[T]) all() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.values)
}

// task returns a task that records v.
func (r *recorder[T]) task(v T) func(context.Context) {
	return func(context.Context) { r.add(v) }
}

// recordFailures returns an option that sends the errors given to the failure handler to the recorder.
func recordFailures() (*recorder[error], executor.Option) {
	r := new(recorder[error])
	return r, executor.WithFailureHandler(func(_ executor.Task, err error) { r.add(err) })
}

// noop is a task that does nothing.
func noop(context.Context) {}
