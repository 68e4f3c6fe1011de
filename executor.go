package executor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/executor/executor/internal/counts"
	"github.com/executor/executor/internal/stall"
	"github.com/executor/executor/internal/task"
	"github.com/executor/executor/queue"
)

// Executor is a [*Pool], a [*ScheduledPool], or a part of one from [NewSubpool] or [Keyed.For].
type Executor interface {
	// Execute is [Pool.Execute].
	Execute(ctx context.Context, fn func(context.Context), opts ...TaskOption) error
	// Name is [Pool.Name].
	Name() string
	// Stats is [Pool.Stats].
	Stats() Stats
	// Running is [Pool.Running].
	Running() []RunningTask
	// Observe is [Pool.Observe].
	Observe(fn func(Timing)) (stop func(), err error)

	engine() (task.Engine, error)
	root() *Pool // the pool whose workers it uses; only after engine has succeeded
}

// Pool runs tasks on a bounded set of worker goroutines. It is safe for concurrent use.
//
// A task goes to a new worker while there are fewer than core, then to the queue, then to a new
// worker while there are fewer than maximum, and failing all that to the rejection policy.
type Pool struct {
	fixed            // what the constructor decided
	shared task.Pool // the name and the clock
	done   chan struct{}

	ctl      ctlWord
	settings atomic.Pointer[settings] // written under mainLock
	queue    runQueue
	counts   counts.Counts
	blocked  waitLine
	stalls   stall.Detector
	pins     pins

	lastRefusal atomic.Pointer[saturatedError]
	tooLate     atomic.Int64 // tasks dropped because they were due after the deadline of a Drain
	callers     callers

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
	c, err := newConfig(core, maximum, fixed{}, opts)
	if err != nil {
		return nil, err
	}
	if c.capacity != nil {
		return nil, errors.New("executor: WithQueueCapacity is for the presets; New takes the capacity from its queue")
	}
	return newPool(c, q), nil
}

func newPool(c *config, q queue.BlockingQueue[Task]) *Pool {
	p := &Pool{fixed: c.fixed, shared: c.shared, done: make(chan struct{})}
	if p.shedder != nil {
		p.shedder.Pool = p.Name()
	}
	p.ctl.store(ctlOf(Running, 0))
	p.settings.Store(&c.settings)
	p.counts.Init()
	p.queue.init(q, p.dueOrder, &p.ctl, p.dropEnded)
	p.stalls.Workers, p.stalls.Progress = p.ctl.workers, p.counts.Completed
	return p
}

// check returns an error if no constructor made p.
func (p *Pool) check() error {
	if p != nil && p.done != nil {
		return nil
	}
	return p.notMade()
}

func (p *Pool) notMade() error {
	switch {
	case p == nil:
		return nilArgument("executor")
	case p.dueOrder:
		return notMade("ScheduledPool", "NewScheduled")
	}
	return notMade("Pool", "New, NewFixed, NewCached or NewSingle")
}

// Name returns the name given by [WithName].
func (p *Pool) Name() string { return p.shared.Name }

// Execute hands fn off to the pool. If it returns an error, fn never runs. Otherwise fn runs once
// or is dropped once, and what the caller did before the call happens before fn starts.
//
// ctx lends its values to the task and bounds a wait for room, nothing more. An ended ctx is
// accepted, and only [Pool.ShutdownNow] or [Timeout] cancels the context that fn gets, so work that
// a request hands off outlives the request. To wait for room even after the request has ended, pass
// [context.WithoutCancel] of its context.
func (p *Pool) Execute(ctx context.Context, fn func(context.Context), opts ...TaskOption) error {
	err := p.check()
	if err != nil {
		return err
	}
	t := Task{fn: fn}
	if fn == nil || !task.IsEmpty(ctx) || len(opts) > 0 || p.describesAll || p.settings.Load().observers != nil {
		if t, err = p.newTask(ctx, fn, opts); err != nil {
			return err
		}
		if p.needsGuard(t.options()) {
			return (*engine)(p).executeGuarded(ctx, t)
		}
	}
	return p.execute(ctx, t, task.AskPolicy)
}

// execute admits t, or does as whenFull says.
func (p *Pool) execute(ctx context.Context, t Task, whenFull task.WhenFull) error {
	if p.blocked.isEmpty() || !p.mustLineUp(ctx, t, whenFull) {
		if admitted, err := p.admit(t); admitted || err != nil {
			return err
		}
	}
	switch whenFull {
	case task.WaitForRoom:
		return p.awaitRoom(ctx, t)
	case task.Overflow:
		return p.overflow(t)
	case task.Refuse:
		return p.saturated()
	default:
		return p.reject(ctx, t)
	}
}

// admit gives t to a worker or the queue. It reports false, and no error, if the pool is saturated.
//
// The pool holds maximum + capacity tasks, and each takes a ticket. Going by that count, and not by the
// queue, means that a task need not wait for a free worker to wake and make room, and that a cancelled
// task takes none.
func (p *Pool) admit(t Task) (bool, error) {
	c, maximum := p.ctl.load(), p.settings.Load().maximum
	switch { // the first case is the second without its calls, which would add a fifth to an empty task
	case c.isRunning() && !p.queue.holdsBack() && p.counts.TryTake(int64(maximum)+p.queue.builtInCapacity()):
		if c.workers() < maximum {
			return p.place(t)
		}
		if !p.queue.tryOffer(t) {
			return p.enqueueOrRelease(t)
		}
		p.afterEnqueue(t)
		return true, nil
	case p.accepts(t) && p.takeTicket(t):
		return p.place(t)
	case p.accepts(t):
		return false, nil
	}
	return false, ErrShutdown
}

func (p *Pool) accepts(t Task) bool { return p.ctl.load().isRunning() || p.acceptsAfterShutdown(t) }

func (p *Pool) acceptsAfterShutdown(t Task) bool {
	return p.State() < t.refusedFrom() && !p.counts.Closed()
}

func (p *Pool) takeTicket(t Task) bool {
	maximum, capacity := p.settings.Load().maximum, p.queue.capacity()
	if p.dueOrder && int64(p.queue.len()) >= capacity && !p.isDue(t) { // no worker can take it instead
		return false
	}
	if p.counts.Take(int64(maximum) + capacity) {
		return true
	}
	workers := p.ctl.workers()
	if workers > maximum { // the tasks of surplus workers take no room in the queue
		return int64(p.queue.len()) < capacity && p.counts.Take(int64(workers)+capacity)
	}
	// An overfull queue keeps no due task from a worker that has nothing due to run.
	return p.overtakesQueue(t) && p.counts.Take(int64(workers+p.queue.len()))
}

// place takes a task that has a ticket through the steps of admission. If it fails, it gives the ticket back.
func (p *Pool) place(t Task) (placed bool, err error) {
	if workers, s := p.ctl.workers(), p.settings.Load(); workers < s.maximum {
		// 1. A new worker while below core.
		if workers < max(s.core, 1) {
			placed, err = p.startWorker(t, toCoreOrOne)
		}
		// 2. A new worker while below maximum, if the queue has no room or the pool grows first.
		if !placed && err == nil {
			if needed := p.workersNeeded(); needed > 0 {
				placed, err = p.startWorker(t, bound(needed))
			}
		}
	}
	// 3. The queue. Only one that holds tasks back can be full now, and then a new worker is the last resort.
	if !placed && err == nil {
		if placed, err = p.enqueue(t); !placed && err == nil {
			placed, err = p.startWorker(t, toMaximum)
		}
	}
	if placed {
		return true, nil
	}
	p.releaseTicket()
	if failure, ok := err.(factoryError); ok { //nolint:errorlint // from addWorker, unwrapped
		return p.placeWithoutGrowing(t, failure)
	}
	return false, err
}

// startWorker adds a worker for t, and reports whether the worker took t. Where t may not skip the
// queue, the worker starts without it.
func (p *Pool) startWorker(t Task, bound bound) (bool, error) {
	if p.keepsOrder && p.accepts(t) && (!p.isDue(t) || !p.queue.isEmpty()) {
		_, err := p.addWorker(Task{}, bound, awaitFactories)
		return false, err
	}
	return p.addWorker(t, bound, awaitFactories)
}

// enqueue queues a task that has a ticket.
func (p *Pool) enqueue(t Task) (bool, error) {
	queued, err := p.queue.offer(t, false)
	if !queued && err == nil && p.dueOrder && p.isDue(t) { // its ticket says that a worker is free for it
		queued, err = p.queue.offer(t, true)
	}
	if queued {
		p.afterEnqueue(t)
	}
	return queued, err
}

// enqueueOrRelease is enqueue, but gives the ticket back if it fails.
func (p *Pool) enqueueOrRelease(t Task) (bool, error) {
	queued, err := p.enqueue(t)
	if !queued {
		p.releaseTicket()
	}
	return queued, err
}

func (p *Pool) afterEnqueue(t Task) {
	if j := t.job(); j.Is(task.Tied) {
		p.queue.watchQueued(j)
	}
	if p.ctl.workers() < p.settings.Load().maximum {
		if p.ensureWorker() && p.queue.overflown.Load() {
			p.ensureWorker() // a worker that left may have missed the task that was on its way to the overflow list
		}
	}
	p.stalls.Changed()
}

// overflow queues a new task that may be neither refused nor kept waiting.
func (p *Pool) overflow(t Task) error {
	if !p.forceEnqueue(t, t.refusedFrom()) {
		return ErrShutdown
	}
	return nil
}

// forceEnqueue queues t whatever the capacity, unless the pool has reached the given state.
func (p *Pool) forceEnqueue(t Task, refusedFrom State) bool {
	if p.State() >= refusedFrom || !p.counts.Force() {
		return false
	}
	queued, err := p.queue.force(t, refusedFrom)
	if queued {
		p.afterEnqueue(t)
	} else {
		p.releaseTicket()
	}
	return err == nil
}

// releaseTicket follows a task that leaves the pool without having run on a worker.
func (p *Pool) releaseTicket() {
	p.counts.Release()
	p.capacityChanged()
	p.tryTerminate()
}

// isDue reports whether t may start now.
func (p *Pool) isDue(t Task) bool {
	return !t.job().Is(task.Delayed) || t.job().UntilDue(p.shared.Now()) <= 0
}

// overtakesQueue reports whether t is due and nothing in the queue is.
func (p *Pool) overtakesQueue(t Task) bool { return p.dueOrder && p.isDue(t) && !p.queue.hasDue() }
