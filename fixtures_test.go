package executor_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
)

var (
	bg         = context.Background()
	errPlanted = errors.New("planted failure")
)

// valueKey is the type of the tests' context keys.
type valueKey string

// simulate runs a subtest in fake time. A test that would hang fails at once there.
func simulate(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// elapse advances fake time and lets the pool come to rest.
func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// atRest returns p's figures once every other goroutine of the bubble is blocked.
func atRest(p *executor.Pool) executor.Stats {
	synctest.Wait()
	return p.Stats()
}

// settled returns what r holds once every other goroutine of the bubble is blocked.
func (r *recorder[T]) settled() []T {
	synctest.Wait()
	return r.all()
}

// bubbleGoroutines counts the goroutines that are left in the bubble once it has come to rest.
func bubbleGoroutines() int {
	synctest.Wait()
	stacks := make([]byte, 1<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "synctest bubble")
}

// handOff is an Execute that must succeed.
func handOff(t *testing.T, p *executor.Pool, fn func(context.Context), opts ...executor.TaskOption) {
	t.Helper()
	require.NoError(t, p.Execute(context.Background(), fn, opts...))
}

// submitted is a Submit that must succeed.
func submitted[T any](t *testing.T, ctx context.Context, p *executor.Pool, fn func(context.Context) (T, error), opts ...executor.TaskOption) *executor.Future[T] {
	t.Helper()
	f, err := executor.Submit(ctx, p, fn, opts...)
	require.NoError(t, err)
	return f
}

// resultOf waits for a future that must succeed.
func resultOf[T any](t *testing.T, f *executor.Future[T]) T {
	t.Helper()
	v, err := f.Get(context.Background())
	require.NoError(t, err)
	return v
}

// failureOf waits for a future's error.
func failureOf[T any](f *executor.Future[T]) error {
	_, err := f.Get(context.Background())
	return err
}

// answer is a future's body that returns 42.
func answer(context.Context) (int, error) { return 42, nil }

// thenAnswer makes a future's body of a task.
func thenAnswer(fn func(context.Context)) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		fn(ctx)
		return answer(ctx)
	}
}

// forbidden returns a task that fails the test if it runs.
func forbidden(t *testing.T) func(context.Context) {
	return func(context.Context) { t.Error("a task ran that must not") }
}

// callAside calls fn on a goroutine of its own until it ends or blocks, and records its result.
func callAside(fn func() error) *recorder[error] {
	result := new(recorder[error])
	go func() { result.add(fn()) }()
	synctest.Wait()
	return result
}

// executeAside is callAside for an Execute that may block.
func executeAside(ctx context.Context, p *executor.Pool, fn func(context.Context), opts ...executor.TaskOption) *recorder[error] {
	return callAside(func() error { return p.Execute(ctx, fn, opts...) })
}

// assertRecorded checks that r comes to hold one match for each of want, in order.
func assertRecorded(t *testing.T, r *recorder[error], want ...error) {
	t.Helper()
	got := r.settled()
	if assert.Len(t, got, len(want)) {
		for i := range want {
			assert.ErrorIs(t, got[i], want[i])
		}
	}
}

// endedContext returns a context that was cancelled with errPlanted.
func endedContext() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(errPlanted)
	return ctx
}

// onPrepare returns a factory option that calls fn as each worker starts.
func onPrepare(fn func(factory.Worker) error) executor.Option {
	return executor.WithFactory(factory.Func(func(ctx context.Context, w factory.Worker) (context.Context, func(), error) {
		return ctx, nil, fn(w)
	}))
}

// onCleanup returns a factory option that calls fn as each worker exits.
func onCleanup(fn func()) executor.Option {
	return executor.WithFactory(factory.Func(func(ctx context.Context, _ factory.Worker) (context.Context, func(), error) {
		return ctx, fn, nil
	}))
}

// eachAbruptEnd runs test for both ways in which a function can fail to return. want is what the
// pool's error for it must match.
func eachAbruptEnd(t *testing.T, name string, test func(t *testing.T, end func(), want error)) {
	t.Helper()
	simulate(t, name+"/panic", func(t *testing.T) { test(t, func() { panic(errPlanted) }, errPlanted) })
	simulate(t, name+"/Goexit", func(t *testing.T) { test(t, runtime.Goexit, executor.ErrGoexit) })
}

func everyTask(executor.Task) bool { return true }
