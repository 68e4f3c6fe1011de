package executor_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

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

// noContext is the bad argument in tests of a nil context.
var noContext context.Context

// onlyFirstWorker is a factory that fails with errFirst for every worker but a pool's first.
var onlyFirstWorker = factory.Func(func(ctx context.Context, w factory.Worker) (context.Context, func(), error) {
	if w.ID > 1 {
		return nil, nil, errFirst
	}
	return ctx, nil, nil
})

// failAfterFirst is a factory option under which only the first worker starts.
func failAfterFirst() executor.Option {
	return onPrepare(func(w factory.Worker) error {
		if w.ID > 1 {
			return errPlanted
		}
		return nil
	})
}

// sliceQueue is a queue as a user might write one. Unlike the built-in queues it is not Elastic,
// serves its oldest taker first, and gives a waiting taker its item directly.
type sliceQueue[T any] struct {
	capacity int

	mu              sync.Mutex
	items           []T               // guarded by mu
	takers, putters []*sliceWaiter[T] // guarded by mu
}

type sliceWaiter[T any] struct {
	item   T
	served chan struct{}
}

func shiftSlice[T any](s *[]T) T {
	first := (*s)[0]
	*s = slices.Delete(*s, 0, 1)
	return first
}

func (q *sliceQueue[T]) offer(v T) bool {
	switch {
	case len(q.takers) > 0:
		taker := shiftSlice(&q.takers)
		taker.item = v
		close(taker.served)
	case len(q.items) < q.capacity:
		q.items = append(q.items, v)
	default:
		return false
	}
	return true
}

func (q *sliceQueue[T]) admitPutters(n int) {
	for range min(n, len(q.putters)) {
		putter := shiftSlice(&q.putters)
		q.items = append(q.items, putter.item)
		close(putter.served)
	}
}

func (q *sliceQueue[T]) poll() (v T, ok bool) {
	if q.admitPutters(1); len(q.items) == 0 {
		return v, false
	}
	return shiftSlice(&q.items), true
}

// wait joins line with v. The caller holds mu, which wait releases while it sleeps.
func (q *sliceQueue[T]) wait(ctx context.Context, line *[]*sliceWaiter[T], v T, expired <-chan time.Time) (T, error) {
	w := &sliceWaiter[T]{v, make(chan struct{})}
	*line = append(*line, w)
	q.mu.Unlock()
	var err error
	select {
	case <-w.served:
	case <-ctx.Done():
		err = ctx.Err()
	case <-expired:
		err = queue.ErrTimeout
	}
	q.mu.Lock()
	if i := slices.Index(*line, w); i >= 0 {
		*line = slices.Delete(*line, i, i+1)
		return v, err
	}
	return w.item, nil
}

func (q *sliceQueue[T]) Offer(v T) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.offer(v)
}

func (q *sliceQueue[T]) Put(ctx context.Context, v T) (err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.offer(v) {
		_, err = q.wait(ctx, &q.putters, v, nil)
	}
	return err
}

func (q *sliceQueue[T]) Poll() (T, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.poll()
}

func (q *sliceQueue[T]) Take(ctx context.Context) (T, error) { return q.take(ctx, nil) }

func (q *sliceQueue[T]) TakeTimeout(ctx context.Context, timeout time.Duration) (T, error) {
	return q.take(ctx, time.After(timeout))
}

func (q *sliceQueue[T]) take(ctx context.Context, expired <-chan time.Time) (T, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	v, ok := q.poll()
	if ok {
		return v, nil
	}
	return q.wait(ctx, &q.takers, v, expired)
}

func (q *sliceQueue[T]) RemoveFunc(match func(T) bool) (removed []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var kept []T
	for _, v := range q.items {
		if match(v) {
			removed = append(removed, v)
		} else {
			kept = append(kept, v)
		}
	}
	q.items = kept
	q.admitPutters(len(removed))
	return removed
}

func (q *sliceQueue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}

func (q *sliceQueue[T]) Cap() int { return q.capacity }

func explode(context.Context) { panic("kaboom") }

func hasFired(done <-chan struct{}) bool {
	synctest.Wait()
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// givingAfter returns a task that returns v and err after d, unless its context ends first.
func givingAfter(d time.Duration, v int, err error) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		select {
		case <-time.After(d):
			return v, err
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

// insideTask runs fn as a task of e, and waits for it.
func insideTask(t *testing.T, e executor.Executor, fn func(context.Context), opts ...executor.TaskOption) {
	t.Helper()
	f := accepted(executor.Submit(context.Background(), e, func(ctx context.Context) (int, error) {
		fn(ctx)
		return 0, nil
	}, opts...))(t)
	require.NoError(t, errorOf(f.Get(context.Background())))
}

func newIntKeyed(t *testing.T, e executor.Executor, backlog int) *executor.Keyed[int] {
	t.Helper()
	return accepted(executor.NewKeyed[int](e, backlog))(t)
}

const largestDelay = time.Duration(math.MaxInt64)

// newScheduledPool returns a scheduled pool that stops at cleanup.
func newScheduledPool(t *testing.T, core int, opts ...executor.Option) *executor.ScheduledPool {
	t.Helper()
	s, err := executor.NewScheduled(core, opts...)
	require.NoError(t, err)
	t.Cleanup(func() {
		s.ShutdownNow()
		require.NoError(t, s.AwaitTermination(context.Background()))
	})
	return s
}

// scheduleClock schedules a task that returns how long after this call it started.
func scheduleClock(t *testing.T, s *executor.ScheduledPool, delay time.Duration, opts ...executor.TaskOption) *executor.ScheduledFuture[time.Duration] {
	t.Helper()
	start := time.Now()
	return accepted(executor.Schedule(context.Background(), s, delay, func(context.Context) (time.Duration, error) {
		return time.Since(start), nil
	}, opts...))(t)
}

func assertStartsAfter(t *testing.T, want time.Duration, f *executor.ScheduledFuture[time.Duration]) {
	t.Helper()
	got, err := f.Get(context.Background())
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func namesOfTasks(tasks []executor.Task) (names []string) {
	for _, task := range tasks {
		names = append(names, task.Name())
	}
	return names
}

func succeedRun(context.Context) error { return nil }

// scripted returns the body of a series whose first runs are the given ones, and the seconds at which
// its runs start.
func scripted(runs ...func(context.Context) error) (func(context.Context) error, *recorder[int]) {
	start, starts, n := time.Now(), new(recorder[int]), 0
	return func(ctx context.Context) error {
		starts.add(int(time.Since(start) / time.Second))
		if n++; n <= len(runs) {
			return runs[n-1](ctx)
		}
		return nil
	}, starts
}

func runLasting(seconds time.Duration) func(context.Context) error {
	return func(context.Context) error {
		time.Sleep(seconds * time.Second)
		return nil
	}
}

func failRun(context.Context) error   { return errFirst }
func panicRun(context.Context) error  { panic(errSecond) }
func goexitRun(context.Context) error { runtime.Goexit(); return nil }
func awaitRun(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// abruptRuns are the ways in which a function fails, and the error that each gives.
var abruptRuns = map[string]failingRun{
	"error":  {failRun, errFirst},
	"panic":  {panicRun, errSecond},
	"Goexit": {goexitRun, executor.ErrGoexit},
}

type failingRun struct {
	run func(context.Context) error
	err error
}

var shutdownCalls = map[string]func(*executor.Pool){
	"Shutdown":    (*executor.Pool).Shutdown,
	"ShutdownNow": func(p *executor.Pool) { p.ShutdownNow() },
}

// lasting is the timing of a task that succeeded, in seconds.
func lasting(name string, wait, run time.Duration) executor.Timing {
	return executor.Timing{Name: name, Wait: wait * time.Second, Run: run * time.Second}
}

func sameItem(_ context.Context, i int) (int, error) { return i, nil }

// outcomesOf counts timings by outcome.
func outcomesOf(timings []executor.Timing) map[executor.Outcome]int {
	counts := map[executor.Outcome]int{}
	for _, timing := range timings {
		counts[timing.Outcome]++
	}
	return counts
}

// observeTimings records e's timings until stop is called.
func observeTimings(t *testing.T, e executor.Executor) (_ *recorder[executor.Timing], stop func()) {
	t.Helper()
	r := new(recorder[executor.Timing])
	stop, err := e.Observe(r.add)
	require.NoError(t, err)
	return r, stop
}

// countingContext counts the calls of its methods.
type countingContext struct {
	context.Context
	calls *atomic.Int64
}

func (c countingContext) Deadline() (time.Time, bool) { c.calls.Add(1); return c.Context.Deadline() }
func (c countingContext) Done() <-chan struct{}       { c.calls.Add(1); return c.Context.Done() }
func (c countingContext) Err() error                  { c.calls.Add(1); return c.Context.Err() }
func (c countingContext) Value(key any) any           { c.calls.Add(1); return c.Context.Value(key) }

// scanCounter counts the tasks that RemoveFunc looks at.
type scanCounter struct {
	queue.Elastic[executor.Task]
	scanned atomic.Int64
}

func (q *scanCounter) RemoveFunc(match func(executor.Task) bool) []executor.Task {
	q.scanned.Add(int64(q.Len()))
	return q.Elastic.RemoveFunc(match)
}

// withoutResult makes a future's body of a function that returns only an error.
func withoutResult(fn func(context.Context) error) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) { return 0, fn(ctx) }
}

// tiedSubmission gives s a function that is due at once and tied to ctx, and does not wait for it.
// The function of a series runs once in any test.
type tiedSubmission func(ctx context.Context, s *executor.ScheduledPool, fn func(context.Context) error) error

var tiedSubmissions = map[string]tiedSubmission{
	"Submit": func(ctx context.Context, s *executor.ScheduledPool, fn func(context.Context) error) error {
		return errorOf(executor.Submit(ctx, s, withoutResult(fn)))
	},
	"Schedule": func(ctx context.Context, s *executor.ScheduledPool, fn func(context.Context) error) error {
		return errorOf(executor.Schedule(ctx, s, 0, withoutResult(fn)))
	},
	"series": func(ctx context.Context, s *executor.ScheduledPool, fn func(context.Context) error) error {
		return errorOf(s.ScheduleWithFixedDelay(ctx, 0, largestDelay, fn))
	},
	"group": func(ctx context.Context, s *executor.ScheduledPool, fn func(context.Context) error) error {
		executor.NewGroup(ctx, s).Go(ctx, fn)
		return nil
	},
}

// countingRun returns a function that adds one to n.
func countingRun(n *atomic.Int32) func(context.Context) error {
	return func(context.Context) error {
		n.Add(1)
		return nil
	}
}

// atEachSize runs test in fake time for pools of 1, 2 and 8 workers.
func atEachSize(t *testing.T, test func(t *testing.T, size int)) {
	for _, size := range poolSizes {
		simulate(t, fmt.Sprint("size ", size), func(t *testing.T) { test(t, size) })
	}
}

var poolSizes = []int{1, 2, 8}

// atEachSizeFor is atEachSize for each case.
func atEachSizeFor[T any](t *testing.T, cases map[string]T, test func(t *testing.T, size int, c T)) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			atEachSize(t, func(t *testing.T, size int) { test(t, size, c) })
		})
	}
}

// expiring returns a context that ends after d.
func expiring(t *testing.T, parent context.Context, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(parent, d)
	t.Cleanup(cancel)
	return ctx
}

// contextChoice picks the context that a task passes on.
type contextChoice func(task, outer context.Context) context.Context

var contextChoices = map[string]contextChoice{
	"the task's context": func(task, _ context.Context) context.Context { return task },
	"an outer context":   func(_, outer context.Context) context.Context { return outer },
	"no context":         func(_, _ context.Context) context.Context { return bg },
}

// leafCounter is a function that takes a millisecond, and counts its calls and how they overlap.
type leafCounter struct {
	started atomic.Int32
	inside  overlap
}

func (l *leafCounter) run(context.Context) error {
	l.started.Add(1)
	defer l.inside.enter()()
	time.Sleep(time.Millisecond)
	return nil
}

// onWorkers starts fn on n idle workers of e at the same moment, and records what it returns.
func onWorkers(t *testing.T, e executor.Executor, n int, fn func(context.Context) error) *recorder[error] {
	t.Helper()
	results, start := new(recorder[error]), newGate(t)
	for range n {
		require.NoError(t, e.Execute(bg, func(ctx context.Context) {
			start.wait(ctx)
			results.add(fn(ctx))
		}))
	}
	synctest.Wait()
	start.open()
	return results
}

// assertSettledWith checks that the futures have already settled, with the given errors.
func assertSettledWith(t *testing.T, futures []*executor.Future[int], want ...error) {
	t.Helper()
	require.Len(t, futures, len(want))
	for i, f := range futures {
		select {
		case <-f.Done():
			assert.ErrorIs(t, errorOf(f.Get(t.Context())), want[i], "future %d", i)
		default:
			t.Errorf("future %d has not settled", i)
		}
	}
}
