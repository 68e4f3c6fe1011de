package main

import (
	"context"
	"runtime"
	"sync"
	"time"

	pond1 "github.com/alitto/pond"
	"github.com/alitto/pond/v2"
	"github.com/bytedance/gopkg/util/gopool"
	"github.com/gammazero/workerpool"
	"github.com/panjf2000/ants/v2"
	concpool "github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/errgroup"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

// roomy is the buffer of a pool that must have one: enough that its submitter seldom parks.
const roomy = 4096

// A size describes a pool. With queue 0, each library queues as it does best.
type size struct{ workers, queue int }

func (s size) buffer(t *trial) int {
	if s.queue > 0 {
		return s.queue
	}
	return min(t.n, roomy)
}

// An opener starts a pool. Its submit hands over task i; finish waits for all tasks and stops the pool.
type opener func(size) (submit func(i int), finish func())

// A poolKind is a pool that runs tasks without results. prepare builds the tasks.
type poolKind struct {
	name    string
	role    role
	prepare func(*trial) opener
}

// kind adapts a pool whose tasks have type F.
func kind[F any](name string, r role, task func(*trial, int) F, open func(*trial, size) (func(F), func())) poolKind {
	return poolKind{name, r, func(t *trial) opener {
		tasks := prebuild(t, func(i int) F { return task(t, i) })
		return func(s size) (func(int), func()) {
			submit, finish := open(t, s)
			return func(i int) { submit(tasks[i]) }, finish
		}
	}}
}

// doing gives k's tasks a body.
func (k poolKind) doing(work func(int)) poolKind {
	return poolKind{k.name, k.role, func(t *trial) opener {
		t.work = work
		return k.prepare(t)
	}}
}

// A setup is a way to use Execute. The zero value is NewFixed, context.Background and no options.
type setup struct {
	pool    func(size) (*executor.Pool, error)
	request bool // submit with a request-like context
	options []executor.TaskOption
}

func fixed(s size) (*executor.Pool, error) { return executor.NewFixed(s.workers) }

// blocking is a fixed pool whose submitters wait for room in a queue of the size's length.
func blocking(s size) (*executor.Pool, error) {
	return executor.NewFixed(s.workers, executor.WithQueueCapacity(s.queue), executor.WithPolicy(reject.Block()))
}

func (u setup) kind() poolKind {
	if u.pool == nil {
		u.pool = fixed
	}
	return kind(oursName, subject, (*trial).withCtx, func(t *trial, s size) (func(func(context.Context)), func()) {
		p := must(u.pool(s))
		ctx, cancel := submitContext(u.request)
		return func(f func(context.Context)) { t.check(p.Execute(ctx, f, u.options...)) },
			func() { t.check(p.Close()); cancel() }
	})
}

type contextKey int

// submitContext returns context.Background or, for a request, a cancellable context with values.
func submitContext(request bool) (context.Context, func()) {
	if !request {
		return background, func() {}
	}
	ctx, cancel := context.WithCancel(context.WithValue(background, contextKey(0), "server"))
	return context.WithValue(ctx, contextKey(1), "trace"), cancel
}

// tasksPerRequest is how many tasks share a context in the cases that stand for a server.
const tasksPerRequest = 5

// requests makes a context for every tasksPerRequest tasks, and returns task i's.
func (t *trial) requests() func(i int) context.Context {
	contexts := make([]context.Context, t.n/tasksPerRequest+1)
	for i := range contexts {
		contexts[i], _ = submitContext(true) // no parent holds it, so it needs no cancelling
	}
	return func(i int) context.Context { return contexts[i/tasksPerRequest] }
}

// Every library keeps its panic recovery, since executor has it too.
var (
	oursDefault = setup{}.kind()

	antsPool = kind("ants", library, (*trial).plain, func(t *trial, s size) (func(func()), func()) {
		p, finish := newAnts(t, s.workers)
		return func(f func()) { t.check(p.Submit(f)) }, finish
	})
	pondGo = kind("pond-go", library, (*trial).plain, func(t *trial, s size) (func(func()), func()) {
		p := newPond(s)
		return func(f func()) { t.check(p.Go(f)) }, p.StopAndWait
	})
	pondV1 = kind("pond-v1", library, (*trial).plain, func(t *trial, s size) (func(func()), func()) {
		p := pond1.New(s.workers, s.buffer(t))
		return p.Submit, p.StopAndWait
	})
	goPool = kind("gopool", library, (*trial).plain, func(_ *trial, s size) (func(func()), func()) {
		p := gopool.NewPool("bench", int32(s.workers), gopool.NewConfig())
		// It has no way to wait, but its workers exit when the queue is empty.
		return p.Go, func() { poll(func() bool { return p.WorkerCount() == 0 }) }
	})
	workerPool = kind("workerpool", library, (*trial).plain, func(_ *trial, s size) (func(func()), func()) {
		p := workerpool.New(s.workers)
		return p.Submit, p.StopWait
	})
	concPool = kind("conc", library, (*trial).plain, func(_ *trial, s size) (func(func()), func()) {
		p := concpool.New().WithMaxGoroutines(s.workers)
		return p.Go, p.Wait
	})
	errGroup = kind("errgroup", library, (*trial).withErr, func(t *trial, s size) (func(func() error), func()) {
		g := new(errgroup.Group)
		g.SetLimit(s.workers)
		return g.Go, func() { t.check(g.Wait()) }
	})
	plainGo = kind("go", baseline, (*trial).plain, func(*trial, size) (func(func()), func()) {
		wg := new(sync.WaitGroup)
		return wg.Go, wg.Wait
	})
	channelPool = kind(channelName, baseline, (*trial).plain, func(t *trial, s size) (func(func()), func()) {
		tasks, finish := newChannelPool(s.workers, s.buffer(t))
		return func(f func()) { tasks <- f }, finish
	})

	allPeers = []poolKind{antsPool, pondGo, pondV1, goPool, workerPool, concPool, errGroup, plainGo, channelPool}
	// nearPeers are the pools with a queue that lead on near-empty tasks. Variations on Execute use
	// them alone, to keep the run short.
	nearPeers = []poolKind{pondGo, pondV1, goPool, channelPool}
)

// newAnts turns off the purge of idle workers, which only costs time here.
func newAnts(t *trial, workers int, opts ...ants.Option) (p *ants.Pool, finish func()) {
	p = must(ants.NewPool(workers, append(opts, ants.WithDisablePurge(true))...))
	return p, func() { t.check(p.ReleaseTimeout(time.Minute)) }
}

func newPond(s size, opts ...pond.Option) pond.Pool {
	if s.queue > 0 {
		opts = append(opts, pond.WithQueueSize(s.queue))
	}
	return pond.NewPool(s.workers, opts...)
}

func newChannelPool(workers, buffer int) (_ chan<- func(), finish func()) {
	tasks := make(chan func(), buffer)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for task := range tasks {
				task()
			}
		})
	}
	return tasks, func() { close(tasks); wg.Wait() }
}

// poll waits for done. It yields at first, so that a short wait is not rounded up to a timer tick,
// and then sleeps, so that a long one takes no core.
func poll(done func() bool) {
	for tries := 0; !done(); tries++ {
		if tries < 1000 {
			runtime.Gosched()
		} else {
			time.Sleep(50 * time.Microsecond)
		}
	}
}

// A driver puts one pattern of load on a pool.
type driver func(*trial, opener)

// versus makes contenders of our pool and its peers under one driver.
func versus(drive driver, us poolKind, peers ...poolKind) []contender {
	var out []contender
	for _, k := range append([]poolKind{us}, peers...) {
		out = append(out, contender{k.name, k.role, func(t *trial) { drive(t, k.prepare(t)) }})
	}
	return out
}
