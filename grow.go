package executor

import (
	"context"
	"errors"
	"fmt"

	"github.com/executor/executor/factory"
	"github.com/executor/executor/internal/task"
)

// bound is the size up to which addWorker may grow the pool: a number, or one of the settings.
type bound int

const (
	toCore bound = -1 - iota
	toCoreOrOne
	toMaximum
)

func (b bound) of(s *settings) int {
	switch b {
	case toCore:
		return s.core
	case toCoreOrOne:
		return max(s.core, 1)
	case toMaximum:
		return s.maximum
	}
	return min(int(b), s.maximum)
}

// reserveWorker raises the worker count, if the state and the bound allow, and returns it.
func (p *Pool) reserveWorker(first Task, bound bound) (count int, ok bool) {
	for !ok {
		c := p.ctl.load()
		hasWork := c.state() < first.refusedFrom() || first.isZero() && c.state() == ShuttingDown && p.queue.hasStored()
		if c.workers() >= bound.of(p.settings.Load()) || !hasWork {
			return 0, false
		}
		count, ok = c.workers()+1, p.ctl.addWorker(c)
	}
	// Maximum may have been lowered meanwhile. Either resize sees the count, or this sees the setting.
	for c := p.ctl.load(); c.workers() > p.settings.Load().maximum; c = p.ctl.load() {
		if p.ctl.removeWorker(c) {
			p.stalls.WorkerLeft()
			return 0, false
		}
	}
	return count, true
}

// newWorker makes the worker that raised the count to count, and puts it in the set.
func (p *Pool) newWorker(count int) *worker {
	w := new(worker)
	w.pool, w.worker, w.env, w.node.Value = p, w, task.NewEnv(&p.shared), w
	w.mark, w.activity = marks.Add(&w.runner), &w.outermost

	p.mainLock.Lock()
	p.workers.PushBack(&w.node)
	w.id = int(p.workers.added.Add(1))
	w.shard = p.counts.Shard(w.id)
	if len(p.factories) == 0 { // otherwise it counts only once they have succeeded
		p.workers.largest = max(p.workers.largest, count)
	}
	p.mainLock.Unlock()

	if p.State() >= Stopping {
		w.env.Stop() // ShutdownNow may have missed it
	}
	if waiting := &p.workers.lastIsWaiting; waiting.Load() && waiting.Swap(false) {
		p.queue.interruptIdleWorkers() // the last worker is the last no more, and may expire
	}
	return w
}

// spawnWorker adds a worker for the queue, on behalf of nobody who could be told of a failure.
func (p *Pool) spawnWorker(bound bound) bool {
	started, _ := p.addWorker(Task{}, bound, detached)
	return started
}

// workersNeeded returns how many workers the unfinished tasks call for, if that is more than there are,
// and otherwise 0. Each task beyond the queue's capacity calls for one, and under grow-first each task.
// Used as a bound, it keeps two callers from both adding a worker for one task.
func (p *Pool) workersNeeded() int {
	workers, maximum := p.ctl.workers(), p.settings.Load().maximum
	if workers >= maximum {
		return 0
	}
	var capacity int64
	if !p.growFirst {
		capacity = p.queue.capacity()
	}
	if !p.counts.Exceeds(int64(workers) + capacity) {
		return 0
	}
	return int(max(min(p.counts.Unfinished()-capacity, int64(maximum)), 0))
}

// ensureWorker adds a worker if the queued tasks need one, and reports whether it did. It closes the race
// between a task's arrival and a worker's exit: each side makes its change and then calls it.
func (p *Pool) ensureWorker() bool {
	for p.State() < Stopping {
		needed := p.workersNeeded()
		if needed == 0 && p.ctl.workers() == 0 {
			needed = 1
		}
		if needed == 0 || p.queue.len() == 0 {
			break
		}
		if p.spawnWorker(bound(needed)) {
			return true
		}
		// Somebody else has added a worker, but perhaps for a task that came after the count.
	}
	return false
}

// growForQueue follows a change of the sizes, after which the queued tasks may call for several workers.
func (p *Pool) growForQueue() {
	for n := p.queue.len(); n > 0 && p.ensureWorker(); {
		n--
	}
}

// afterDelayedTask is for a worker that has taken a task from a queue that holds tasks back. That makes
// room although no task has ended. And since no submission need come when the next task falls due, it
// is also the moment to replace core workers that have expired.
func (p *Pool) afterDelayedTask(willRun bool) {
	p.capacityChanged()
	if willRun && p.dueOrder && p.queue.idle.Load() == 0 && p.ctl.workers() < p.settings.Load().core && p.queue.len() > 0 {
		p.spawnWorker(toCore)
	}
}

// PrestartCoreWorker starts a worker if there are fewer than core, and reports whether it did.
func (p *Pool) PrestartCoreWorker() bool {
	if p.check() != nil {
		return false
	}
	started, err := p.addWorker(Task{}, toCore, awaitFactories)
	if err != nil {
		p.report(Task{}, err)
	}
	return started
}

// PrestartAllCoreWorkers starts workers until there are core, and returns how many it started.
func (p *Pool) PrestartAllCoreWorkers() int {
	n := 0
	for core := p.Stats().CorePoolSize; n < core && p.PrestartCoreWorker(); {
		n++
	}
	return n
}

// factoryError is why a worker did not start.
type factoryError struct{ cause error }

func (e factoryError) Error() string { return fmt.Sprintf("executor: factory failed: %v", e.cause) }
func (e factoryError) Unwrap() error { return e.cause }

// prepareWorker runs the factories and gives their answer to addWorker, if it waits for one.
func (p *Pool) prepareWorker(w *worker, first Task, answer chan<- error) (prepared bool) {
	var err error
	defer func() {
		if !prepared {
			if err == nil {
				err = abruptEnd(recover())
			}
			p.addWorkerFailed(w, factoryError{err}, answer)
		}
	}()

	id, ctx := factory.Worker{Pool: p.Name(), ID: w.id}, context.Background()
	if len(p.factories) > 0 {
		ctx = w.env.StopContext()
	}
	ctx, err = w.prepare(ctx, factory.Labels(), id)
	for i := 0; err == nil && i < len(p.factories); i++ {
		ctx, err = w.prepare(ctx, p.factories[i], id)
	}
	if err != nil {
		return false
	}
	w.env.SetValues(ctx)
	if len(p.factories) > 0 {
		p.mainLock.Lock()
		p.workers.largest = max(p.workers.largest, p.ctl.workers())
		p.mainLock.Unlock()
	}
	if answer != nil {
		first.move(task.FirstTask)
		answer <- nil
	}
	return true
}

func (w *worker) prepare(ctx context.Context, f factory.Factory, id factory.Worker) (context.Context, error) {
	ctx, cleanup, err := f.Prepare(ctx, id)
	if err != nil {
		return nil, err
	}
	if cleanup != nil {
		w.cleanups = append(w.cleanups, cleanup)
	}
	if ctx == nil {
		return nil, nilArgument("the context that Prepare returned")
	}
	return ctx, nil
}

// addWorkerFailed undoes addWorker. If that leaves no worker, the queued tasks are dropped: their
// submitters counted on this one.
func (p *Pool) addWorkerFailed(w *worker, err error, answer chan<- error) {
	defer p.dismiss(w)
	w.left = true
	p.ctl.loseWorker()

	orphaned := func(Task) bool { // neither a worker nor ShutdownNow will come for it
		c := p.ctl.load()
		return c.workers() == 0 && c.state() < Stopping
	}
	var stranded []Task
	if orphaned(Task{}) {
		stranded = p.withdraw(orphaned)
	}
	defer p.dropAll(stranded, err, unasked)
	if answer != nil {
		answer <- err
	} else if len(stranded) == 0 {
		p.report(Task{}, err)
	}
}

// placeWithoutGrowing goes on with the admission of a task whose new worker has failed. That fails the
// submission if it leaves no worker. Otherwise it is reported, and the task is queued if there is room.
func (p *Pool) placeWithoutGrowing(t Task, failure error) (placed bool, err error) {
	if p.State() >= Stopping && errors.Is(failure, context.Canceled) {
		return false, ErrShutdown
	}
	fatal := p.ctl.workers() == 0
	if !fatal || errors.As(failure, new(*PanicError)) || errors.Is(failure, ErrGoexit) {
		p.report(t, failure)
	}
	if fatal {
		return false, failure
	}
	if !p.counts.Take(int64(p.ctl.workers()) + p.queue.capacity()) {
		if !p.accepts(t) {
			return false, ErrShutdown
		}
		return false, nil
	}
	return p.enqueueOrRelease(t)
}

// dismiss follows the fall in the count by which w left. It runs w's cleanups, last first, and takes it
// out of the set.
func (p *Pool) dismiss(w *worker) {
	defer func() {
		p.mainLock.Lock()
		p.workers.Remove(&w.node)
		p.mainLock.Unlock()
		p.tryTerminate()
	}()
	w.left = true
	p.capacityChanged()
	p.stalls.WorkerLeft()
	for _, cleanup := range w.cleanups {
		defer p.protect(Task{}, cleanup)
	}
}
