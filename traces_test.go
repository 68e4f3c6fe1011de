package executor_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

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
