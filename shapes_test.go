package executor_test

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

var (
	errFirst  = errors.New("first failure")
	errSecond = errors.New("second failure")
)

// poolMaker makes a pool of at most the given number of workers, which stops at cleanup.
type poolMaker func(t *testing.T, workers int, opts ...executor.Option) *executor.Pool

// inelastic hides all of a queue but what a user must write.
type inelastic struct {
	queue.BlockingQueue[executor.Task]
}

// overEachQueue runs test for a pool over each kind of queue, at a capacity that is soon reached.
func overEachQueue(t *testing.T, test func(*testing.T, poolMaker)) {
	type tasks = queue.BlockingQueue[executor.Task]
	for name, newQueue := range map[string]func() tasks{
		"array":        func() tasks { return queue.NewArray[executor.Task](1) },
		"linked":       func() tasks { return queue.NewLinked[executor.Task](4) },
		"priority":     func() tasks { return queue.NewPriority(2, executor.ByPriority) },
		"hand-off":     func() tasks { return queue.NewSynchronous[executor.Task]() },
		"user-written": func() tasks { return inelastic{queue.NewArray[executor.Task](2)} },
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(t *testing.T, workers int, opts ...executor.Option) *executor.Pool {
				return closing(t)(executor.New(workers, workers, newQueue(), opts...))
			})
		})
	}
}

// bubbleOverEachQueue is overEachQueue in fake time, where a hang fails at once.
func bubbleOverEachQueue(t *testing.T, test func(*testing.T, poolMaker)) {
	overEachQueue(t, func(t *testing.T, makePool poolMaker) {
		synctest.Test(t, func(t *testing.T) { test(t, makePool) })
	})
}

// bubbleFor runs test on each case, in fake time.
func bubbleFor[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, c) })
		})
	}
}

// bothShutdowns are the two ways to shut a pool down, and whether each drops what it has accepted.
var bothShutdowns = map[string]shutdownKind{"Shutdown": false, "ShutdownNow": true}

type shutdownKind bool

type stoppable interface {
	Shutdown()
	ShutdownNow() []executor.Task
}

// apply shuts p down, and returns the tasks that it hands back.
func (now shutdownKind) apply(p stoppable) []executor.Task {
	if now {
		return p.ShutdownNow()
	}
	p.Shutdown()
	return nil
}

var builtInPolicies = map[string]reject.Policy{
	"Abort":         reject.Abort(),
	"CallerRuns":    reject.CallerRuns(),
	"Discard":       reject.Discard(),
	"DiscardOldest": reject.DiscardOldest(),
	"Block":         reject.Block(),
	"BlockFor":      reject.BlockFor(1),
}

// fullSizeOr returns full, or reduced under -short or the race detector.
func fullSizeOr(full, reduced int) int {
	info, ok := debug.ReadBuildInfo()
	if testing.Short() || ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return reduced
	}
	return full
}

// reachableBytes returns the size of the live heap.
func reachableBytes() int64 {
	runtime.GC()
	runtime.GC() // the first only moves what a sync.Pool holds aside
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// heapSlack is what a heap may gain and still be where it began. It is below 16 bytes for each item
// at the reduced sizes, and a fraction of a byte at the full ones.
const heapSlack = 128 << 10

// giving returns a task that returns v and err.
func giving[T any](v T, err error) func(context.Context) (T, error) {
	return func(context.Context) (T, error) { return v, err }
}

// untilDone is a task that waits for its context to end, and returns the cause.
func untilDone(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 0, context.Cause(ctx)
}

// accepted takes a submission's results and returns its future: accepted(executor.Submit(…))(t).
func accepted[F any](f F, err error) func(*testing.T) F {
	return func(t *testing.T) F {
		t.Helper()
		require.NoError(t, err)
		return f
	}
}

// errorOf drops a result's value.
func errorOf[T any](_ T, err error) error { return err }

// inBackground starts fn. The channel has a length of 1 once fn has returned.
func inBackground(fn func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- fn() }()
	return result
}

// yieldTimes lets other goroutines run n times, so that rounds of a race meet at different points.
func yieldTimes(n int) {
	for range n {
		runtime.Gosched()
	}
}

// overlap measures how many goroutines are in a section at once.
type overlap struct{ now, most atomic.Int32 }

func (o *overlap) enter() (leave func()) {
	n := o.now.Add(1)
	for most := o.most.Load(); n > most && !o.most.CompareAndSwap(most, n); {
		most = o.most.Load()
	}
	return func() { o.now.Add(-1) }
}

// lentKey is the key of a value that a test lends to a task.
type lentKey struct{}

func lendingValue(ctx context.Context, v string) context.Context {
	return context.WithValue(ctx, lentKey{}, v)
}

// upTo returns 0, 1, … n-1.
func upTo(n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = i
	}
	return s
}
