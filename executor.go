package executor

import (
	"context"
	"errors"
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
	sealed     atomic.Bool  // see seal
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
	if p.queue.builtIn != nil {
		p.gate.Store(1)
	}
	p.outside.init(p, nil, p.tallies.of(0))
	p.settings.Store(&c.settings)
	p.ctl.store(ctlOf(Running, 0))
	return p, nil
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
// a request hands off outlives the request. To wait for room even after the request has ended, pass
// [context.WithoutCancel] of its context.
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
func (p *Pool) admit(t Task) (admitted bool, err error) {
	// 1. A new worker while below core, or under grow-first while none is spare.
	workers, s := p.ctl.load().workers(), p.settings.Load()
	switch {
	case workers < max(s.core, 1):
		admitted, err = p.startWorker(t, toCoreOrOne)
	case p.growFirst && workers < s.maximum && p.spareWorkers() <= 0:
		admitted, err = p.startWorker(t, toMaximum)
	}
	mayGrow := err == nil
	if err != nil {
		err = p.factoryFailed(t, err)
	}

	// 2. The queue.
	if !admitted && err == nil {
		admitted, err = p.enqueue(t, 0)
	}

	// 3. A new worker while below maximum.
	if !admitted && err == nil {
		admitted, err = p.admitFull(t, mayGrow)
	}
	return admitted, err
}

// startWorker adds a worker for t, and reports whether the worker took t. Where t may not skip the
// queue, the worker starts without it.
func (p *Pool) startWorker(t Task, bound bound) (bool, error) {
	if p.preset.keepsOrder() && p.State() < t.refusedFrom() && (!p.isDue(t) || !p.isEmpty()) {
		_, err := p.addWorker(Task{}, bound, &t)
		return false, err
	}
	return p.addWorker(t, bound, &t)
}

// enqueue offers t to the queue, as if its capacity were larger by extra.
func (p *Pool) enqueue(t Task, extra int) (queued bool, _ error) {
	if p.queue.builtIn != nil && extra == 0 && p.State() == Running {
		t.placeIn(inQueue)
		queued = p.queue.Offer(t) // inside the gate until the queue is sealed
		// With room in the queue, it may be an earlier pool that sealed it.
		if !queued && p.State() == Running && p.queue.Len() >= p.queue.Cap() {
			return false, nil
		}
	}
	if !queued {
		if !p.enter(t.refusedFrom()) {
			return false, ErrShutdown
		}
		queued = p.queue.offer(t, extra)
		p.leave()
	}
	if queued {
		p.ensureWorker()
	}
	return queued, nil
}
