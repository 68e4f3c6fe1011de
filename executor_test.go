package executor_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

func TestAdmission(t *testing.T) {
	simulate(t, "core, then the queue, then maximum, then the policy", func(t *testing.T) {
		p := newPool(t, 2, 4, 2)
		g := newGate(t)
		var started recorder[int]
		for i, want := range [][2]int{{1, 0}, {2, 0}, {2, 1}, {2, 2}, {3, 2}, {4, 2}} {
			handOff(t, p, func(ctx context.Context) { started.add(i); g.wait(ctx) })
			s := atRest(p)
			assert.Equal(t, want, [2]int{s.PoolSize, s.QueueLen}, "workers and queue after task %d", i)
		}
		assert.Equal(t, []int{0, 1, 4, 5}, started.all(), "a task that starts a worker skips the queue")
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
		g.open()
		require.NoError(t, p.Close())
		assert.ElementsMatch(t, []int{0, 1, 2, 3, 4, 5}, started.all())
	})
	simulate(t, "below core a worker starts though others are idle", func(t *testing.T) {
		p := newPool(t, 3, 5, 5)
		for _, want := range []int{1, 2, 3, 3} {
			handOff(t, p, noop)
			assert.Equal(t, want, atRest(p).PoolSize)
		}
	})
	simulate(t, "an unbounded queue makes maximum moot", func(t *testing.T) {
		p := closing(t)(executor.New(1, 8, queue.NewLinked[executor.Task](queue.Unbounded)))
		occupy(t, p, 1)
		for range 300 {
			handOff(t, p, noop)
		}
		s := atRest(p)
		assert.Equal(t, 1, s.LargestPoolSize)
		assert.Equal(t, 300, s.QueueLen)
	})
	simulate(t, "core 0 starts one worker for the queue", func(t *testing.T) {
		p := newPool(t, 0, 4, 8)
		occupy(t, p, 1)
		handOff(t, p, noop)
		s := atRest(p)
		assert.Equal(t, 1, s.PoolSize)
		assert.Equal(t, 1, s.QueueLen)
	})
	simulate(t, "a burst fills every idle worker and the queue before a refusal", func(t *testing.T) {
		for _, capacity := range []int{0, 1, 3} {
			p := newPool(t, 6, 6, capacity)
			p.PrestartAllCoreWorkers()
			synctest.Wait()
			g := newGate(t)
			for range 6 + capacity {
				handOff(t, p, g.wait)
			}
			assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
			assert.Equal(t, 6, atRest(p).ActiveCount)
		}
	})
	simulate(t, "no task waits while a worker sleeps", func(t *testing.T) {
		p := closing(t)(executor.NewFixed(32))
		p.PrestartAllCoreWorkers()
		for range 5 {
			synctest.Wait()
			g := newGate(t)
			for range 32 {
				handOff(t, p, g.wait)
			}
			assert.Equal(t, 32, atRest(p).ActiveCount)
			g.open()
		}
	})
	simulate(t, "a worker that blocks holds no other task back", func(t *testing.T) {
		p := closing(t)(executor.NewFixed(2))
		busy := occupy(t, p, 2)
		handOff(t, p, newGate(t).wait)
		for range 100 {
			handOff(t, p, noop)
		}
		busy.open()
		assert.EqualValues(t, 102, atRest(p).CompletedTaskCount)
	})
	simulate(t, "a worker in a slow factory still counts towards the room", func(t *testing.T) {
		for _, capacity := range []int{0, 1} {
			slow := newGate(t)
			p := newPool(t, 1, 1, capacity, onPrepare(func(factory.Worker) error { slow.wait(bg); return nil }))
			go p.PrestartCoreWorker()
			synctest.Wait()
			for range 1 + capacity {
				assert.NoError(t, p.Execute(bg, noop))
			}
			assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
			slow.open()
			assert.EqualValues(t, 1+capacity, atRest(p).CompletedTaskCount)
		}
	})
}

func TestPresets(t *testing.T) {
	simulate(t, "NewFixed keeps its workers", func(t *testing.T) {
		p := closing(t)(executor.NewFixed(3))
		assert.Equal(t, executor.Stats{CorePoolSize: 3, MaximumPoolSize: 3, QueueCap: 16_777_216, KeepAlive: time.Minute}, p.Stats())
		occupy(t, p, 3).open()
		elapse(24 * time.Hour)
		assert.Equal(t, 3, p.Stats().PoolSize)
	})
	simulate(t, "NewCached grows on demand and shrinks after a minute", func(t *testing.T) {
		p := closing(t)(executor.NewCached())
		assert.Equal(t, executor.Stats{MaximumPoolSize: 1_048_576, KeepAlive: time.Minute}, p.Stats())
		for range 2 {
			occupy(t, p, 20).open()
			assert.Equal(t, 20, atRest(p).PoolSize)
		}
		elapse(time.Minute - 1)
		assert.Equal(t, 20, p.Stats().PoolSize)
		elapse(1)
		assert.Zero(t, p.Stats().PoolSize)
	})
	eachAbruptEnd(t, "NewSingle keeps its order", func(t *testing.T, end func(), _ error) {
		_, quiet := recordFailures()
		p := closing(t)(executor.NewSingle(quiet))
		assert.Equal(t, executor.Stats{CorePoolSize: 1, MaximumPoolSize: 1, QueueCap: 16_777_216, KeepAlive: time.Minute}, p.Stats())
		var got, want []int // unguarded: one task happens before the next
		for i := range 200 {
			want = append(want, i)
			handOff(t, p, func(context.Context) {
				if got = append(got, i); i%3 == 0 {
					end()
				}
			})
		}
		require.NoError(t, p.Close())
		assert.Equal(t, want, got)
		assert.Equal(t, 1, p.Stats().LargestPoolSize)
	})
	simulate(t, "NewSingle refuses resizing and caller-runs", func(t *testing.T) {
		_, err := executor.NewSingle(executor.WithPolicy(reject.CallerRuns()))
		assert.ErrorContains(t, err, "caller-runs")

		p := closing(t)(executor.NewSingle(executor.WithQueueCapacity(0)))
		assert.ErrorContains(t, p.SetCorePoolSize(0), "NewSingle")
		assert.ErrorContains(t, p.SetMaximumPoolSize(2), "NewSingle")
		assert.ErrorContains(t, p.Resize(2, 2), "NewSingle")
		assert.ErrorContains(t, p.SetPolicy(reject.CallerRuns()), "caller-runs")
		assert.ErrorContains(t, p.Execute(bg, forbidden(t), executor.OnFull(reject.CallerRuns())), "caller-runs")
		occupy(t, p, 1)
		disguised := reject.Func(reject.CallerRuns().Reject)
		assert.ErrorContains(t, p.Execute(bg, forbidden(t), executor.OnFull(disguised)), "caller-runs")
	})
	simulate(t, "WithQueueCapacity bounds each", func(t *testing.T) {
		for _, capacity := range []int{0, 2} {
			bounded := executor.WithQueueCapacity(capacity)
			cached := closing(t)(executor.NewCached(bounded))
			require.NoError(t, cached.SetMaximumPoolSize(1))
			for _, p := range []*executor.Pool{cached, closing(t)(executor.NewFixed(1, bounded)), closing(t)(executor.NewSingle(bounded))} {
				occupy(t, p, 1)
				for range capacity {
					handOff(t, p, noop)
				}
				assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
				assert.Equal(t, capacity, p.Stats().QueueCap)
			}
		}
	})
}

func TestNewNamesItsBadArgument(t *testing.T) {
	refused := func(want string) func(*executor.Pool, error) {
		return func(p *executor.Pool, err error) {
			t.Helper()
			assert.ErrorContains(t, err, want)
			assert.Nil(t, p)
		}
	}
	q := queue.NewArray[executor.Task](1)
	refused("core is -1")(executor.New(-1, 1, q))
	refused("maximum is 0")(executor.New(0, 0, q))
	refused("maximum is 536870912")(executor.New(0, 1<<29, q))
	refused("core is 3 and maximum is 2")(executor.New(3, 2, q))
	refused("queue is nil")(executor.New(1, 1, nil))
	refused("queue is nil")(executor.New(1, 1, (*queue.Array[executor.Task])(nil)))
	refused("WithQueueCapacity")(executor.New(1, 1, q, executor.WithQueueCapacity(1)))
	refused("number of workers")(executor.NewFixed(0))
	refused("keep-alive")(executor.NewCached(executor.WithCoreTimeout(), executor.WithKeepAlive(0)))
	require.True(t, q.Offer(executor.Task{}))
	refused("queue length")(executor.New(1, 1, q))

	for _, c := range []struct {
		want string
		opt  executor.Option
	}{
		{"option is nil", nil},
		{"keep-alive", executor.WithKeepAlive(-1)},
		{"queue capacity", executor.WithQueueCapacity(-1)},
		{"policy is nil", executor.WithPolicy(nil)},
		{"policy is nil", executor.WithPolicy(reject.Func(nil))},
		{"factory is nil", executor.WithFactory(nil)},
		{"factory is nil", executor.WithFactory((*factory.Local[int])(nil))},
		{"failure handler is nil", executor.WithFailureHandler(nil)},
		{"WithDropDelayedOnShutdown", executor.WithDropDelayedOnShutdown()},
		{"WithKeepPeriodicOnShutdown", executor.WithKeepPeriodicOnShutdown()},
	} {
		refused(c.want)(executor.NewFixed(1, c.opt))
		refused(c.want)(executor.NewCached(c.opt))
		refused(c.want)(executor.NewSingle(c.opt))
	}
}

func TestNewAcceptsTheEdgesOfItsRanges(t *testing.T) {
	p := newPool(t, 0, 1<<29-1, 0, executor.WithKeepAlive(0), executor.WithHooks(executor.Hooks{}))
	assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
	assert.Equal(t, 1<<29-1, p.Stats().MaximumPoolSize)
}

func TestWithNameNamesThePool(t *testing.T) {
	assert.Equal(t, "pool", newPool(t, 1, 1, 1).Name())
	assert.Equal(t, "mail", newPool(t, 1, 1, 1, executor.WithName("mail")).Name())
}

func TestSubmissionNamesItsBadArgument(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	refused := func(want string) func(*executor.Future[int], error) {
		return func(f *executor.Future[int], err error) {
			t.Helper()
			assert.ErrorContains(t, err, want)
			assert.Nil(t, f)
		}
	}
	assert.ErrorContains(t, p.Execute(bg, nil), "function is nil")
	assert.ErrorContains(t, p.Execute(noContext, noop), "context is nil")
	refused("function is nil")(executor.Submit[int](bg, p, nil))
	refused("context is nil")(executor.Submit(noContext, p, answer))
	refused("executor is nil")(executor.Submit(bg, nil, answer))
	refused("executor is nil")(executor.Submit(bg, (*executor.Pool)(nil), answer))
	refused("executor is nil")(executor.Submit(bg, (*executor.ScheduledPool)(nil), answer))

	for _, c := range []struct {
		want string
		opt  executor.TaskOption
	}{
		{"task option is nil", nil},
		{"timeout", executor.Timeout(0)},
		{"timeout", executor.Timeout(-1)},
		{"policy is nil", executor.OnFull(nil)},
		{"policy is nil", executor.OnFull(reject.Func(nil))},
		{"OnDrop", executor.OnDrop(nil)},
		{"CatchUp", executor.CatchUp()},
		{"StopOnFailure", executor.StopOnFailure()},
	} {
		assert.ErrorContains(t, p.Execute(bg, noop, c.opt), c.want)
		refused(c.want)(executor.Submit(bg, p, answer, c.opt))
	}
	assert.Equal(t, executor.Stats{CorePoolSize: 1, MaximumPoolSize: 1, QueueCap: 1, KeepAlive: time.Minute}, p.Stats())
}

func TestWaitsRefuseANilContext(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	_, err := submitted(t, bg, p, thenAnswer(newGate(t).wait)).Get(noContext)
	assert.ErrorContains(t, err, "context is nil")
	assert.ErrorContains(t, p.AwaitTermination(noContext), "context is nil")
	assert.ErrorContains(t, p.Drain(noContext), "context is nil")
	assert.Equal(t, executor.Running, p.State())
}

// meeting returns a task that ends only when n have started, and a function that waits for that.
func meeting(n int32) (task func(context.Context), wait func()) {
	var arrived atomic.Int32
	met := make(chan struct{})
	return func(context.Context) {
		if arrived.Add(1) == n {
			close(met)
		}
		<-met
	}, func() { <-met }
}

func TestGrowFirstLetsAHundredTasksMeetAtABarrier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 100, 1000, executor.WithGrowFirst())
		task, wait := meeting(100)
		for range 100 {
			require.NoError(t, p.Execute(context.Background(), task))
		}
		wait()
		assert.Equal(t, 100, p.Stats().LargestPoolSize)
	})
}

func TestGrowFirstTriesAnIdleWorkerANewWorkerTheQueueAndThePolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 3, 1, executor.WithGrowFirst())
		p.PrestartCoreWorker()
		busy := newGate(t)
		for _, want := range [][2]int{{1, 0}, {2, 0}, {3, 0}, {3, 1}} {
			require.NoError(t, p.Execute(context.Background(), busy.wait))
			synctest.Wait()
			assert.Equal(t, want, [2]int{p.Stats().PoolSize, p.Stats().QueueLen})
		}
		assert.ErrorIs(t, p.Execute(context.Background(), noop), executor.ErrSaturated)

		busy.open()
		time.Sleep(2 * time.Minute)
		assert.Equal(t, 1, p.Stats().PoolSize)
	})
}

func TestGrowFirstNeverGrowsForASerialCaller(t *testing.T) {
	p := newPool(t, 1, 100, 1000, executor.WithGrowFirst())
	for i := range 1000 {
		accepted(accepted(executor.Submit(context.Background(), p, giving(i, nil)))(t).Get(t.Context()))(t)
	}
	assert.Equal(t, 1, p.Stats().LargestPoolSize)
}

func TestGrowFirstStartsWorkersWhenMaximumIsRaised(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 8, executor.WithGrowFirst())
		busy := occupy(t, p, 1)
		for range 4 {
			require.NoError(t, p.Execute(context.Background(), busy.wait))
		}
		for _, c := range []struct{ maximum, workers int }{{3, 3}, {100, 5}} {
			require.NoError(t, p.SetMaximumPoolSize(c.maximum))
			synctest.Wait()
			assert.Equal(t, c.workers, p.Stats().PoolSize)
			assert.Equal(t, c.workers, p.Stats().ActiveCount)
		}
	})
}

func TestGrowFirstQueuesWhenTheFactoryFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 4, 4, executor.WithGrowFirst(), handler, executor.WithFactory(onlyFirstWorker))
		busy := occupy(t, p, 1)
		f := accepted(executor.Submit(t.Context(), p, giving(7, nil)))(t)
		synctest.Wait()
		busy.open()
		assert.Equal(t, 7, accepted(f.Get(t.Context()))(t))
		require.NotEmpty(t, failures.all())
		assert.ErrorIs(t, failures.all()[0], errFirst)
	})
}

func TestGrowFirstStrandsNoTaskThatArrivesAsWorkersExpire(t *testing.T) {
	const workers = 4
	for name, keepAlive := range map[string]time.Duration{"at once": 0, "on a timer": time.Second} {
		t.Run(name, func(t *testing.T) {
			bubbleOverEachQueue(t, func(t *testing.T, makePool poolMaker) {
				p := makePool(t, workers, executor.WithGrowFirst(), executor.WithKeepAlive(keepAlive))
				for round := range 40 {
					require.NoError(t, p.SetCorePoolSize(round%2))
					task, _ := meeting(workers)
					var wg sync.WaitGroup
					for range workers {
						wg.Go(func() {
							time.Sleep(keepAlive)
							f, err := executor.Submit(context.Background(), p, func(ctx context.Context) (int, error) {
								task(ctx)
								return 0, nil
							})
							if assert.NoError(t, err) {
								assert.NoError(t, errorOf(f.Get(t.Context())))
							}
						})
					}
					wg.Wait()
				}
				assert.EqualValues(t, 40*workers, p.Stats().CompletedTaskCount)
			})
		})
	}
}

const recordedTraces = "testdata/jdk-traces/traces.jsonl"

var tracesFile = flag.String("traces", recordedTraces, "a `file` of scenarios from RecordTraces.java to replay")

const traceKeepAlive = time.Hour

// jdkTrace is one scenario. testdata/jdk-traces/README.md describes the format.
type jdkTrace struct {
	Seed, Core, Max, Capacity int
	Queue, Policy             string
	Steps                     []jdkStep
}

type jdkStep struct {
	Op  string
	Arg int
	jdkState
}

// jdkState is a step's result, and the pool at rest after it.
type jdkState struct {
	Result                      string
	Workers, Largest, Completed int
	Running, Cancelled, Queued  []int
	Terminated                  bool
}

func TestJDKTraces(t *testing.T) {
	replayJDKTraces(t, func(tr jdkTrace) queue.BlockingQueue[executor.Task] {
		switch tr.Queue {
		case "array":
			return queue.NewArray[executor.Task](tr.Capacity)
		case "synchronous":
			return queue.NewSynchronous[executor.Task]()
		default:
			return queue.NewLinked[executor.Task](tr.queueCap())
		}
	})
}

func (tr jdkTrace) queueCap() int {
	if tr.Queue == "unbounded" {
		return queue.Unbounded
	}
	return tr.Capacity
}

func replayJDKTraces(t *testing.T, newQueue func(jdkTrace) queue.BlockingQueue[executor.Task]) {
	for _, tr := range loadJDKTraces(t) {
		t.Run(fmt.Sprint("seed", tr.Seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { replayJDKTrace(t, tr, newQueue(tr)) })
		})
	}
}

func loadJDKTraces(t *testing.T) (traces []jdkTrace) {
	f, err := os.Open(*tracesFile)
	require.NoError(t, err)
	defer func() { require.NoError(t, f.Close()) }()
	dec := json.NewDecoder(f)
	dec.DisallowUnknownFields()
	for dec.More() {
		var tr jdkTrace
		require.NoError(t, dec.Decode(&tr))
		require.NotEmpty(t, tr.Steps)
		traces = append(traces, tr)
	}
	require.NotEmpty(t, traces)
	if *tracesFile == recordedTraces {
		require.Len(t, traces, 200)
	}
	return traces
}

func replayJDKTrace(t *testing.T, tr jdkTrace, q queue.BlockingQueue[executor.Task]) {
	policies := map[string]reject.Policy{
		"abort":          reject.Abort(),
		"discard":        reject.Discard(),
		"caller-runs":    reject.CallerRuns(),
		"discard-oldest": reject.DiscardOldest(),
	}
	r := &traceReplay{t: t, queue: q, running: map[int]tracedTask{}, abandoned: make(chan struct{})}
	var err error
	r.pool, err = executor.New(tr.Core, tr.Max, q,
		executor.WithKeepAlive(traceKeepAlive),
		executor.WithPolicy(policies[tr.Policy]),
		executor.WithFailureHandler(func(executor.Task, error) {}),
		executor.WithHooks(executor.Hooks{BeforeExecute: r.noteWorkerRun}))
	require.NoError(t, err)
	defer r.pool.ShutdownNow()
	defer close(r.abandoned)

	for i, step := range tr.Steps {
		want := step.jdkState
		if step.Op == "execute" && r.shutDown {
			want.Result = "error" // Java's other policies drop the task in silence
		}
		result := r.apply(step.Op, step.Arg)
		synctest.Wait()
		require.Equal(t, want, r.observe(result), "step %d, %s %d (core %d, maximum %d, %s queue of %d, %s)",
			i, step.Op, step.Arg, tr.Core, tr.Max, tr.Queue, tr.Capacity, tr.Policy)
	}
}

// traceReplay drives one pool through one scenario. A task's name is its number.
type traceReplay struct {
	t         *testing.T
	pool      *executor.Pool
	queue     queue.BlockingQueue[executor.Task]
	shutDown  bool
	abandoned chan struct{} // releases the tasks of a replay that fails

	mu      sync.Mutex
	running map[int]tracedTask // guarded by mu
}

type tracedTask struct {
	ctx    context.Context
	panics chan bool
}

// noteWorkerRun is a hook, so a task that runs on its submitter never gets an entry.
func (r *traceReplay) noteWorkerRun(ctx context.Context, task executor.Task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[tracedNumber(task)] = tracedTask{ctx, make(chan bool)}
}

func tracedNumber(task executor.Task) int {
	n, _ := strconv.Atoi(task.Name()) // 0, which no trace has, if the name is lost
	return n
}

func (r *traceReplay) apply(op string, arg int) string {
	var err error
	switch p := r.pool; op {
	case "execute":
		return r.execute(arg)
	case "finish", "panic":
		r.mu.Lock()
		task := r.running[arg]
		delete(r.running, arg)
		r.mu.Unlock()
		task.panics <- op == "panic"
	case "remove":
		require.Len(r.t, p.Remove(func(task executor.Task) bool { return tracedNumber(task) == arg }), 1)
	case "set-core":
		err = p.SetCorePoolSize(arg)
	case "set-max":
		err = p.SetMaximumPoolSize(arg)
	case "core-timeout":
		err = p.AllowCoreTimeout(arg == 1)
	case "prestart-one":
		if p.PrestartCoreWorker() {
			return "1"
		}
		return "0"
	case "prestart-all":
		return strconv.Itoa(p.PrestartAllCoreWorkers())
	case "expire":
		time.Sleep(traceKeepAlive + time.Second)
	case "shutdown":
		r.shutDown = true
		p.Shutdown()
	case "shutdown-now":
		r.shutDown = true
		numbers := []int{}
		for _, task := range p.ShutdownNow() {
			numbers = append(numbers, tracedNumber(task))
		}
		text, err := json.Marshal(numbers)
		require.NoError(r.t, err)
		return string(text)
	default:
		r.t.Fatalf("unknown op %q", op)
	}
	if err != nil {
		return "error"
	}
	return "ok"
}

func (r *traceReplay) execute(number int) string {
	result := "ok"
	err := r.pool.Execute(context.Background(), func(ctx context.Context) {
		r.mu.Lock()
		task, onWorker := r.running[number]
		if onWorker {
			task.ctx = ctx
			r.running[number] = task
		}
		r.mu.Unlock()
		if !onWorker {
			result = "caller-ran"
			return
		}
		select {
		case panics := <-task.panics:
			if panics {
				panic("as the trace asks")
			}
		case <-r.abandoned:
		}
	}, executor.TaskName(strconv.Itoa(number)))

	switch {
	case r.shutDown:
		require.ErrorIs(r.t, err, executor.ErrShutdown)
	case err != nil:
		require.ErrorIs(r.t, err, executor.ErrSaturated)
	default:
		return result
	}
	return "error"
}

func (r *traceReplay) observe(result string) jdkState {
	stats := r.pool.Stats()
	s := jdkState{
		Result:     result,
		Workers:    stats.PoolSize,
		Largest:    stats.LargestPoolSize,
		Completed:  int(stats.CompletedTaskCount),
		Running:    []int{},
		Cancelled:  []int{},
		Queued:     []int{},
		Terminated: r.pool.State() == executor.Terminated,
	}
	// Pool.Remove would show the same tasks, but might wake a worker and so hide a lost wake-up.
	r.queue.RemoveFunc(func(task executor.Task) bool {
		s.Queued = append(s.Queued, tracedNumber(task))
		return false
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, number := range slices.Sorted(maps.Keys(r.running)) {
		s.Running = append(s.Running, number)
		if r.running[number].ctx.Err() != nil {
			s.Cancelled = append(s.Cancelled, number)
		}
	}
	require.Len(r.t, s.Running, stats.ActiveCount, "ActiveCount")
	require.Len(r.t, s.Queued, stats.QueueLen, "QueueLen")
	require.EqualValues(r.t, s.Completed+len(s.Running)+len(s.Queued), stats.TaskCount, "TaskCount")
	return s
}

func TestJDKTracesOnUserQueue(t *testing.T) {
	replayJDKTraces(t, func(tr jdkTrace) queue.BlockingQueue[executor.Task] {
		return &sliceQueue[executor.Task]{capacity: tr.queueCap()}
	})
}

func TestCachedPoolWithAQueueGrowsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := closing(t)(executor.NewCached(executor.WithQueueCapacity(100)))
		g := newGate(t)
		for range 50 {
			handOff(t, p, g.wait)
		}
		assert.Equal(t, 50, atRest(p).ActiveCount)

		require.NoError(t, p.SetMaximumPoolSize(60))
		for range 110 {
			handOff(t, p, g.wait)
		}
		stats := atRest(p)
		assert.Equal(t, 60, stats.ActiveCount)
		assert.Equal(t, 100, stats.QueueLen)
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
	})
}

func TestCachedPoolWithAQueueKeepsOneWorkerForASerialCaller(t *testing.T) {
	p := closing(t)(executor.NewCached(executor.WithQueueCapacity(100)))
	for range 1000 {
		require.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
	}
	assert.Equal(t, 1, p.Stats().LargestPoolSize)
}

// assertEachNames makes each call in a bubble of its own, and checks that its error matches pattern.
func assertEachNames(t *testing.T, pattern string, calls map[string]func() error) {
	bubbleFor(t, calls, func(t *testing.T, call func() error) {
		var err error
		require.NotPanics(t, func() { err = call() })
		require.Error(t, err)
		assert.Regexp(t, pattern, err.Error())
	})
}

// commonPool is what a Pool and a ScheduledPool both have.
type commonPool interface {
	executor.Executor
	stoppable
	AwaitTermination(context.Context) error
	Close() error
	Drain(context.Context) error
	PrestartAllCoreWorkers() int
	PrestartCoreWorker() bool
	Remove(func(executor.Task) bool) []executor.Task
	SetCorePoolSize(int) error
	State() executor.State
}

func TestZeroPoolNamesItsConstructor(t *testing.T) {
	for constructor, zero := range map[string]func() commonPool{
		"New":          func() commonPool { return new(executor.Pool) },
		"NewScheduled": func() commonPool { return new(executor.ScheduledPool) },
	} {
		t.Run(constructor, func(t *testing.T) {
			assertEachNames(t, constructor, map[string]func() error{
				"Execute":              func() error { return zero().Execute(bg, forbidden(t)) },
				"Execute with options": func() error { return zero().Execute(t.Context(), forbidden(t), executor.TaskName("a")) },
				"AwaitTermination":     func() error { return zero().AwaitTermination(bg) },
				"Close":                func() error { return zero().Close() },
				"Drain":                func() error { return zero().Drain(bg) },
				"Observe":              func() error { return errorOf(zero().Observe(func(executor.Timing) {})) },
				"SetCorePoolSize":      func() error { return zero().SetCorePoolSize(1) },
				"Submit":               func() error { return errorOf(executor.Submit(bg, zero(), answer)) },
				"InvokeAll":            func() error { return errorOf(executor.InvokeAll(bg, zero(), answer)) },
				"InvokeAny":            func() error { return errorOf(executor.InvokeAny(bg, zero(), answer)) },
				"NewKeyed":             func() error { return errorOf(executor.NewKeyed[int](zero(), 1)) },
				"NewGroup": func() error {
					g := executor.NewGroup(bg, zero())
					g.Go(bg, succeedRun)
					return g.Wait()
				},
				"Map": func() (last error) {
					for _, last = range executor.Map(bg, zero(), slices.Values(upTo(3)), sameItem) {
						continue
					}
					return last
				},
			})
			assert.NotPanics(t, func() {
				p := zero()
				assert.Empty(t, p.Name())
				assert.Zero(t, p.Stats())
				assert.False(t, p.PrestartCoreWorker())
				assert.Zero(t, p.PrestartAllCoreWorkers())
				assert.Empty(t, p.Remove(everyTask))
				before := p.State()
				p.Shutdown()
				assert.Empty(t, p.ShutdownNow())
				assert.Equal(t, before, p.State())
				assert.ErrorContains(t, p.Execute(bg, forbidden(t)), constructor)
			})
		})
	}
	assertEachNames(t, "New", map[string]func() error{
		"AllowCoreTimeout":   func() error { return new(executor.Pool).AllowCoreTimeout(true) },
		"Resize":             func() error { return new(executor.Pool).Resize(1, 1) },
		"SetKeepAlive":       func() error { return new(executor.Pool).SetKeepAlive(time.Second) },
		"SetMaximumPoolSize": func() error { return new(executor.Pool).SetMaximumPoolSize(1) },
		"SetPolicy":          func() error { return new(executor.Pool).SetPolicy(reject.Block()) },
		"SetQueueCapacity":   func() error { return new(executor.Pool).SetQueueCapacity(1) },
	})
	var s executor.ScheduledPool
	assertEachNames(t, "NewScheduled", map[string]func() error{
		"Schedule":               func() error { return errorOf(executor.Schedule(bg, &s, 0, answer)) },
		"ScheduleAtFixedRate":    func() error { return errorOf(s.ScheduleAtFixedRate(bg, 0, time.Second, succeedRun)) },
		"ScheduleWithFixedDelay": func() error { return errorOf(s.ScheduleWithFixedDelay(bg, 0, time.Second, succeedRun)) },
	})
}

func TestZeroGroupNamesItsConstructor(t *testing.T) {
	afterGo := func() *executor.Group {
		g := new(executor.Group)
		g.Go(bg, func(ctx context.Context) error { forbidden(t)(ctx); return nil })
		return g
	}
	assertEachNames(t, "NewGroup", map[string]func() error{
		"Wait":        func() error { return new(executor.Group).Wait() },
		"Join":        func() error { return new(executor.Group).Join() },
		"Go and Wait": func() error { return afterGo().Wait() },
		"Go and Join": func() error { return afterGo().Join() },
	})
}

func TestZeroKeyedNamesItsConstructor(t *testing.T) {
	assertEachNames(t, "NewKeyed", map[string]func() error{
		"Execute": func() error { return new(executor.Keyed[int]).Execute(bg, 0, forbidden(t)) },
		"Wait":    func() error { return new(executor.Keyed[int]).Wait(bg) },
	})
}

func TestZeroFutureNamesItsConstructor(t *testing.T) {
	assertEachNames(t, "Submit", map[string]func() error{
		"Get":  func() error { return errorOf(new(executor.Future[int]).Get(bg)) },
		"Join": func() error { return errorOf(new(executor.Future[int]).Join(bg)) },
	})
	assertEachNames(t, "Submit|Schedule", map[string]func() error{
		"scheduled Get":  func() error { return errorOf(new(executor.ScheduledFuture[int]).Get(bg)) },
		"scheduled Join": func() error { return errorOf(new(executor.ScheduledFuture[int]).Join(bg)) },
	})
	simulate(t, "the other methods", func(t *testing.T) {
		assert.NotPanics(t, func() {
			var f executor.ScheduledFuture[int]
			assert.False(t, f.Cancel())
			assert.Zero(t, f.Delay())
			assert.True(t, hasFired(f.Done()), "whoever waits for Done goes on to Get, which says why")
			assert.ErrorContains(t, errorOf(f.Get(bg)), "Submit")
		})
	})
}

func TestOptionThatCanHaveNoEffectIsAnError(t *testing.T) {
	assert.ErrorContains(t, errorOf(executor.NewSingle(executor.WithGrowFirst())), "WithGrowFirst")
	assert.ErrorContains(t, errorOf(executor.NewScheduled(2, executor.WithGrowFirst())), "WithGrowFirst")
	atEachSize(t, func(t *testing.T, size int) {
		s := newScheduledPool(t, size)
		g := executor.NewGroup(bg, s, executor.Unordered())
		g.Go(bg, succeedRun)
		assert.ErrorContains(t, g.Wait(), "Unordered")

		var results []error
		for _, err := range executor.Map(bg, s, slices.Values(upTo(3)), sameItem, executor.AlwaysRun()) {
			results = append(results, err)
		}
		assert.Len(t, results, 1)
		assert.ErrorContains(t, errors.Join(results...), "AlwaysRun")

		assert.ErrorContains(t, errorOf(s.ScheduleWithFixedDelay(bg, 0, time.Second, succeedRun, executor.CatchUp())), "CatchUp")
		k := newIntKeyed(t, s, 1)
		assert.ErrorContains(t, k.Execute(bg, 0, noop, executor.CatchUp()), "CatchUp")
		assert.ErrorContains(t, k.Execute(bg, 0, noop, executor.StopOnFailure()), "StopOnFailure")
		assert.Zero(t, s.Stats().LargestPoolSize)
	})
}

func TestOptionThatMayYetHaveAnEffectIsAccepted(t *testing.T) {
	atEachSize(t, func(t *testing.T, size int) {
		// Resize can give a fixed pool room to grow, and a policy reads priorities over any queue.
		p := closing(t)(executor.NewFixed(size, executor.WithGrowFirst(), executor.WithKeepAlive(time.Second), executor.WithQueueCapacity(0)))
		occupy(t, p, size)
		assert.NoError(t, p.Execute(bg, forbidden(t), executor.Priority(7), executor.OnFull(reject.Func(func(_ context.Context, s reject.Submission) error {
			assert.Equal(t, 7, s.Priority())
			return nil
		}))))
	})
}
