package executor

import (
	"context"
	"errors"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/executor/executor/factory"
	"github.com/executor/executor/internal/park"
	"github.com/executor/executor/queue"
)

// Executor is a [*Pool] or a [*ScheduledPool].
type Executor interface {
	// Execute is [Pool.Execute].
	Execute(ctx context.Context, fn func(context.Context), opts ...TaskOption) error
	// Name is [Pool.Name].
	Name() string
	// Stats is [Pool.Stats].
	Stats() Stats
	// Observe is [Pool.Observe].
	Observe(fn func(Timing)) (stop func(), err error)

	engine() *Pool
}

// Pool runs tasks on a bounded set of worker goroutines. It is safe for concurrent use.
//
// A task goes to a new worker while there are fewer than core, then to the queue, then to a new
// worker while there are fewer than maximum, and failing all that to the rejection policy.
type Pool struct {
	// These are fixed by the constructor.
	name      string
	preset    preset
	growFirst bool
	factories []factory.Factory // those given, which follow factory.Labels
	hooks     []Hooks
	onFailure func(Task, error)
	origin    time.Time
	tallies   tallies
	outside   host // hosts the tasks that run on a submitter
	done      chan struct{}

	// These are read for every task and seldom written.
	ctl       ctlWord
	settings  atomic.Pointer[settings] // written under mainLock
	interrupt atomic.Pointer[interrupt]
	ready     atomic.Pointer[store] // see resume; nil until needed
	blocked   atomic.Int32          // the length of waitLine; written under its lock
	watching  atomic.Int32          // see watchQueued
	queue     store

	_    park.Pad
	gate atomic.Int32 // submitters between their look at the state and their Offer; see enter
	_    park.Pad

	holds      atomic.Int32 // see hold
	preparing  atomic.Int32 // workers without a task that are still inside a user's factory
	lingering  atomic.Bool  // the last worker has expired, and stays for tasks that are not due
	rejected   atomic.Uint64
	dropped    atomic.Uint64
	waitLine   waitLine
	dependents dependents

	mainLock sync.Mutex
	workers  workerSet // guarded by mainLock
}

// New returns a pool that keeps up to core workers, grows to maximum when q is full, and owns q
// from here on. Workers start as tasks arrive.
//
// It needs 0 <= core <= maximum, 1 <= maximum < 1<<29, and an empty queue.
func New(core, maximum int, q queue.BlockingQueue[Task], opts ...Option) (*Pool, error) {
	if isNil(q) {
		return nil, nilArgument("queue")
	}
	if n := q.Len(); n != 0 {
		return nil, badArgument("queue length", n, "0")
	}
	return newPool(general, core, maximum, opts, func(_ *Pool, c *config) (queue.BlockingQueue[Task], error) {
		if c.capacity != nil {
			return nil, errors.New("executor: WithQueueCapacity is for the presets; New takes the capacity from its queue")
		}
		return q, nil
	})
}

func newPool(kind preset, core, maximum int, opts []Option, newQueue func(*Pool, *config) (queue.BlockingQueue[Task], error)) (*Pool, error) {
	c, err := newConfig(kind, core, maximum, opts)
	if err != nil {
		return nil, err
	}
	p := &Pool{
		name:      c.name,
		preset:    kind,
		growFirst: c.growFirst,
		factories: c.factories,
		hooks:     c.hooks,
		onFailure: c.onFailure,
		origin:    time.Now().Add(-1), // so that now is never 0
		tallies:   newTallies(),
		done:      make(chan struct{}),
	}
	q, err := newQueue(p, c)
	if err != nil {
		return nil, err
	}
	p.queue.init(q, inQueue)
	p.outside.init(p, nil)
	p.settings.Store(&c.settings)
	p.ctl.store(ctlOf(Running, 0))
	return p, nil
}

// isNil also catches a nil pointer or function inside an interface.
func isNil[T any](v T) bool {
	r := reflect.ValueOf(v)
	return !r.IsValid() || (r.Kind() == reflect.Pointer || r.Kind() == reflect.Func) && r.IsNil()
}

func (p *Pool) engine() *Pool { return p }

func engineOf(e Executor) (*Pool, error) {
	if e != nil {
		if p := e.engine(); p != nil {
			return p, nil
		}
	}
	return nil, nilArgument("executor")
}

// Name returns the name given by [WithName].
func (p *Pool) Name() string { return p.name }

// now is the pool's clock, in nanoseconds.
func (p *Pool) now() int64 { return int64(time.Since(p.origin)) }

// Execute hands fn off to the pool. If it returns an error, fn never runs. Otherwise fn runs once
// or is dropped once, and what the caller did before the call happens before fn starts.
//
// ctx lends its values to the task and bounds a wait for room, nothing more. An ended ctx is
// accepted, and only [Pool.ShutdownNow] or [Timeout] cancels the context that fn gets, so work that
// a request hands off outlives the request.
func (p *Pool) Execute(ctx context.Context, fn func(context.Context), opts ...TaskOption) error {
	t := Task{fn: fn}
	if fn == nil || !isBackground(ctx) || len(opts) > 0 || p.settings.Load().observers != nil {
		var err error
		if t, err = p.newTask(ctx, fn, opts); err != nil {
			return err
		}
	}
	return p.execute(ctx, t)
}

// execute admits t, or lets the policy decide.
func (p *Pool) execute(ctx context.Context, t Task) error {
	if p.blocked.Load() == 0 || !p.mustLineUp(ctx, t) {
		if admitted, err := p.admit(t); admitted || err != nil {
			return err
		}
	}
	return p.reject(ctx, t)
}

// admit gives t to a worker or the queue. It reports false, and no error, if the pool is saturated.
func (p *Pool) admit(t Task) (bool, error) {
	mayGrow := true
	if bound, ok := p.wantsWorker(); ok {
		started, err := p.startWorker(t, bound)
		if started {
			return true, nil
		}
		if err != nil {
			if err = p.factoryFailed(t, err); err != nil {
				return false, err
			}
			mayGrow = false
		}
	}
	if queued, err := p.enqueue(t, 0); queued || err != nil {
		return queued, err
	}
	return p.admitFull(t, mayGrow)
}

// wantsWorker reports whether a new task should start a worker before it tries the queue.
func (p *Pool) wantsWorker() (bound, bool) {
	workers, s := p.ctl.load().workers(), p.settings.Load()
	if workers < max(s.core, 1) {
		return toCoreOrOne, true
	}
	return toMaximum, p.growFirst && workers < s.maximum && p.spareWorkers() <= 0
}

// startWorker adds a worker for t, and reports whether the worker took t. Where t may not skip the
// queue, the worker starts without it.
func (p *Pool) startWorker(t Task, bound bound) (bool, error) {
	if p.preset.keepsOrder() && t.welcomeIn(p.State()) && (!p.isDue(t) || !p.isEmpty()) {
		_, err := p.addWorker(Task{}, bound, &t)
		return false, err
	}
	return p.addWorker(t, bound, &t)
}

// factoryFailed returns err if it leaves no worker to run t, and otherwise reports it.
func (p *Pool) factoryFailed(t Task, err error) error {
	if p.State() >= Stopping && errors.Is(err, context.Canceled) {
		return ErrShutdown
	}
	fatal := p.ctl.load().workers() == 0
	if !fatal || errors.As(err, new(*PanicError)) || errors.Is(err, ErrGoexit) {
		p.report(t, err)
	}
	if fatal {
		return err
	}
	return nil
}

// enqueue offers t to the queue, as if its capacity were larger by extra.
func (p *Pool) enqueue(t Task, extra int) (bool, error) {
	if !p.enter(t) {
		return false, ErrShutdown
	}
	queued := p.queue.offer(t, extra)
	p.leave()
	if queued {
		p.ensureWorker()
	}
	return queued, nil
}

// maxStalls bounds the yields to a free worker that takes nothing from a full queue, which only a
// queue that holds tasks back can cause. It comes to about a second, which outlasts any wait for a
// processor.
const maxStalls = 1 << 23

// admitFull goes on from a failed Offer. A full queue is not saturation while a worker is free or a
// cancelled task takes up room, so it grows or refuses only on proof: every worker was busy, then
// Offer failed, and no task ended in between.
func (p *Pool) admitFull(t Task, mayGrow bool) (bool, error) {
	p.watchQueued()
	for stalls := 0; ; {
		before := p.census()
		extra, awaited := before.tombstones, before.free-before.preparing
		if p.queue.elastic == nil {
			awaited += before.tombstones // another submitter may take the room that a sweep makes
		}
		if p.queue.isHoldingBack() {
			// No worker is about to make room, but a free one would run a due task at once.
			if awaited = 0; p.isDue(t) && before.free > 0 {
				extra += before.free + max(p.queue.live()-p.queue.Cap(), 0) // a series may have overfilled it
			}
		}
		if queued, err := p.enqueue(t, extra); queued || err != nil {
			return queued, err
		}
		switch {
		case awaited > 0 && stalls < maxStalls:
			stalls++
			runtime.Gosched()
		case p.census() != before:
			stalls = 0
		case !mayGrow || before.workers >= p.settings.Load().maximum:
			return p.enqueueForPreparing(t, before)
		default:
			started, err := p.startWorker(t, toMaximum)
			if started {
				return true, nil
			}
			if err != nil {
				return false, p.factoryFailed(t, err)
			}
		}
	}
}

// enqueueForPreparing makes room for one task for each free worker that is still in a factory, and
// so is not worth waiting for.
func (p *Pool) enqueueForPreparing(t Task, c census) (bool, error) {
	if c.preparing == 0 || !p.isDue(t) {
		return false, nil
	}
	if p.queue.elastic != nil {
		return p.enqueue(t, c.tombstones+c.preparing)
	}
	if p.ready.Load().live() >= c.preparing {
		return false, nil
	}
	if !p.resume(t) {
		return false, ErrShutdown
	}
	return true, nil
}

// ensureWorker sees to it that queued tasks have a worker. It closes the race between a task's
// arrival and a worker's exit, and under grow-first between its arrival and a free worker turning
// busy. One side queues and then calls it; the other changes its count and then calls it.
func (p *Pool) ensureWorker() {
	if p.ctl.load().workers() == 0 || p.growFirst {
		p.ensureWorkerSlow()
	}
}

func (p *Pool) ensureWorkerSlow() {
	switch workers := p.ctl.load().workers(); {
	case workers == 0 && !p.isEmpty():
		p.spawnWorker(toCoreOrOne)
	case p.growFirst && workers < p.settings.Load().maximum && p.spareWorkers() < 0:
		p.spawnWorker(toMaximum)
	}
}

// spareWorkers returns how many free workers the queued tasks leave over. It looks at the workers
// first, so that a task on its way from the queue to a worker is never counted twice.
func (p *Pool) spareWorkers() int {
	free := p.census().free
	return free - p.queued()
}
