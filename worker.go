package executor

import (
	"sync/atomic"

	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/park"
	"github.com/executor/executor/internal/task"
)

// worker is one goroutine of a pool. Once it runs, only that goroutine writes its fields, apart
// from node.
type worker struct {
	runner
	node     list.Node[*worker] // guarded by Pool.mainLock
	id       int
	cleanups []func()
}

// workerSet holds each worker from before its factory runs until after its cleanup.
type workerSet struct {
	list.List[*worker]
	largest int
	added   atomic.Int64 // may be read without the lock

	// lastIsWaiting says that the last worker has expired, and stays for tasks that are not due. It needs
	// no lock.
	lastIsWaiting atomic.Bool
}

// Whether addWorker returns the factories' error. If not, the worker reports a failure itself.
const (
	awaitFactories = true
	detached       = false
)

// addWorker starts a worker, if the state and the bound allow, to run first unless that is the zero Task.
func (p *Pool) addWorker(first Task, bound bound, await bool) (bool, error) {
	count, ok := p.reserveWorker(first, bound)
	if !ok {
		return false, nil
	}
	w := p.newWorker(count)

	var prepared chan error
	if len(p.factories) == 0 { // the default factory cannot fail
		first.move(task.FirstTask)
	} else if await {
		prepared = make(chan error, 1)
	}
	go p.runWorker(w, first, prepared)
	if prepared == nil {
		return true, nil
	}
	p.capacityChanged() // the caller may have had the first place in the wait line
	err := <-prepared
	return err == nil, err
}

// runWorker is a worker's life.
func (p *Pool) runWorker(w *worker, first Task, prepared chan<- error) {
	defer marks.Remove(w.mark)
	w.mark.Do(func() {
		if !p.prepareWorker(w, first, prepared) {
			return
		}
		abrupt := true // until the loop ends: a task may call Goexit
		defer func() { p.processWorkerExit(w, abrupt) }()

		t, ok := first, !first.isZero() && p.acquire(first)
		if first = (Task{}); !ok { // an idle worker keeps no closure alive
			t, ok = p.getTask(w)
		}
		for ; ok; t, ok = p.getTask(w) {
			w.runTask(t, onWorker)
		}
		abrupt = false
	})
}

// getTask returns the next task, claimed. Or it takes the worker off the count and reports false,
// because the pool is stopping, has shut down and is drained, or has more workers than it needs.
func (p *Pool) getTask(w *worker) (Task, bool) {
	if j := w.env.TakeSuccessor(); j != nil && p.acquireSuccessor(j) {
		return taskOf(j), true
	}
	for timedOut := false; ; {
		// Whoever changes what the checks below read then interrupts. Loading the interrupt first
		// means that either the checks see the change or the wait is cut short. The settings come
		// before the count, so that a lowered maximum meets either a fresh count or putBack.
		interrupt, s, c := p.queue.interrupt.Load(), p.settings.Load(), p.ctl.load()
		exit := c.state() >= Stopping || c.workers() > s.maximum

		var t Task
		var ok bool
		if !exit {
			t, ok = p.queue.poll()
		}
		if !ok {
			w.activity.clear()
			timed := s.coreTimeout || c.workers() > s.core
			expired := timed && (timedOut || s.keepAlive == 0)
			switch {
			case exit || p.mayExit(c, expired):
				if p.settings.Load() == s && p.ctl.removeWorker(c) {
					return Task{}, false
				}
			case interrupt == nil:
				p.queue.renewInterrupt()
			case timed && !expired:
				t, ok, timedOut = p.queue.take(interrupt, s.keepAlive)
			default: // a core worker, or the last one, which stays for what is queued
				t, ok, timedOut = p.queue.take(interrupt, park.Forever)
			}
		}
		if ok && (p.settings.Load() == s || !p.putBack(t)) && (t.ctx == nil && !p.queue.holdsBack() || p.acquire(t)) {
			return t, true
		}
	}
}

// processWorkerExit ends a worker, and replaces it if it died or the pool still needs it.
func (p *Pool) processWorkerExit(w *worker, abrupt bool) {
	if abrupt {
		w.activity.clear()
		if j := w.env.TakeSuccessor(); j != nil {
			(*engine)(p).Push(j)
		}
		p.ctl.loseWorker()
		p.spawnWorker(toMaximum)
	}
	p.ensureWorker()
	p.releaseLastWorker()
	p.dismiss(w)
}

// mayExit reports whether a worker that found no task may leave a pool whose word is c.
func (p *Pool) mayExit(c ctl, expired bool) bool {
	if expired && c.workers() > 1 {
		return true
	}
	if expired {
		p.workers.lastIsWaiting.Store(true) // before the look at the queue; see releaseLastWorker
	}
	return (expired || c.state() == ShuttingDown) && p.queue.isEmpty()
}

// releaseLastWorker interrupts a worker that has expired but waits, without a time-out, for tasks
// that have since gone. Call it after taking tasks away by any means but that worker.
func (p *Pool) releaseLastWorker() {
	if waiting := &p.workers.lastIsWaiting; waiting.Load() && p.queue.isEmpty() && waiting.Swap(false) {
		p.queue.interruptIdleWorkers()
	}
}

// putBack returns a task to the queue if the worker that took it has become surplus. The task may have
// come after maximum was lowered, and to start it would pass the bound.
func (p *Pool) putBack(t Task) bool {
	if p.ctl.workers() <= p.settings.Load().maximum {
		return false
	}
	if p.queue.putBack(t) {
		p.afterEnqueue(t)
	} else if p.queue.claim(t) { // too late for ShutdownNow to hand it back
		p.releaseTicket()
		p.dropAll([]Task{t}, ErrShutdown, unasked)
	}
	return true
}

// acquireSuccessor is acquire for a job that was handed to the worker as its last one ended. The job is
// still held, so ShutdownNow finds it in its lane.
func (p *Pool) acquireSuccessor(j *task.Job) bool {
	if c := p.ctl.load(); c.state() >= Stopping || c.workers() > p.settings.Load().maximum {
		(*engine)(p).Push(j)
		return false
	}
	if !p.queue.claimJob(j) {
		return false
	}
	p.counts.Force()
	p.ensureWorker() // for a task that was queued while this worker seemed free
	return p.startsOrDrops(j)
}

// acquire claims a task that a worker has taken. It reports false if t is a tombstone, or is tied to a
// context that has ended, in which case it drops t.
func (p *Pool) acquire(t Task) bool {
	j := t.job()
	claimed := j == nil || p.queue.claim(t)
	if p.queue.holdsBack() { // after the claim, which corrects the queue's length for a tombstone
		p.afterDelayedTask(claimed)
	}
	return claimed && (j == nil || p.startsOrDrops(j))
}

// startsOrDrops reports whether a job that a worker has claimed is still to run, and otherwise drops it.
func (p *Pool) startsOrDrops(j *task.Job) bool {
	cause := j.ParentError()
	if cause == nil {
		cause = mayStart(j)
	}
	if cause != nil {
		p.dropOnWorker(taskOf(j), cause)
		return false
	}
	return true
}
