package executor

import (
	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/park"
)

// worker is one goroutine of a pool. Once it runs, only that goroutine writes its fields, apart
// from node.
type worker struct {
	// What every task touches comes first, in one cache line.
	uncounted bool // it is still counted as busy with a task that has ended
	turn      bool // the ready list comes before the queue
	host      host

	node     list.Node[*worker] // guarded by Pool.mainLock
	id       int
	named    *namedHost // for the last named task
	cleanups []func()
}

// workerSet holds each worker from before its factory runs until after its cleanup.
type workerSet struct {
	list.List[*worker]
	added, largest int
}

// addWorker starts a worker, if the state and the bound allow, to run first unless that is the zero
// Task. It waits for the factories' answer, and returns their error, on behalf of requester. If that
// is nil it does not wait, and the worker reports a failure itself.
func (p *Pool) addWorker(first Task, bound bound, requester *Task) (bool, error) {
	count, ok := p.reserveWorker(first, bound)
	if !ok {
		return false, nil
	}
	w := p.enlist(count)
	if !first.isZero() {
		first.placeIn(inHand)
		w.host.tally.started.Add(1)
	} else if len(p.factories) > 0 {
		p.preparing.Add(1)
	}

	var answer chan error
	if requester != nil && len(p.factories) > 0 { // the default factory cannot fail
		answer = make(chan error, 1)
	}
	go p.runWorker(w, first, answer)
	if answer == nil {
		return true, nil
	}
	p.stepAside(*requester)
	err := <-answer
	return err == nil, err
}

// runWorker is a worker's life.
func (p *Pool) runWorker(w *worker, first Task, answer chan<- error) {
	if !p.prepareWorker(w, first, answer) {
		return
	}
	abrupt := true // until the loop ends: a task may call Goexit
	defer func() { p.processWorkerExit(w, abrupt) }()

	if p.acquireFirst(first, w) {
		p.ensureWorker() // until addWorker counted it as busy, w looked free
		p.runTask(&w.host, first, onWorker)
	}
	for {
		t, ok := p.getTask(w)
		if !ok {
			break
		}
		p.runTask(&w.host, t, onWorker)
	}
	abrupt = false
}

// getTask returns the next task, already counted as w's. Or it takes w off the count and reports
// false, because the pool is stopping, has shut down and run dry, or has more workers than it needs.
func (p *Pool) getTask(w *worker) (Task, bool) {
	for timedOut := false; ; {
		// Whoever changes what the checks below read then interrupts. Loading the interrupt first
		// means that either the checks see the change or the wait is cut short. The settings come
		// before the count, so that a lowered maximum meets either a fresh count or putBack.
		interrupt, s, c := p.interrupt.Load(), p.settings.Load(), p.ctl.load()
		if c.state() >= Stopping || c.workers() > s.maximum {
			if p.retire(w, s, c) {
				return Task{}, false
			}
			continue
		}

		t, ok := p.poll(w)
		if !ok {
			if w.markFree() && p.blocked.Load() > 0 {
				continue // a submitter may have blocked because w looked busy
			}
			timed := s.coreTimeout || c.workers() > s.core
			expired := timed && (timedOut || s.keepAlive == 0)
			if p.mayExit(c, expired) {
				if p.retire(w, s, c) {
					return Task{}, false
				}
				continue
			}
			if !p.goIdle(interrupt) {
				continue
			}
			timeout := park.Forever
			if timed && !expired { // one that has expired is the last, and stays for what is queued
				timeout = s.keepAlive
			}
			if t, ok, timedOut = p.awaitTask(interrupt, timeout); !ok {
				continue
			}
		}
		if p.blocked.Load() > 0 && !t.isTombstone() { // which took no room
			p.admitBlocked()
		}
		if p.settings.Load() != s && p.putBack(t) {
			continue
		}
		if p.acquire(t, w) {
			return t, true
		}
	}
}

// processWorkerExit ends a worker, and replaces it if it died or the pool still needs it.
func (p *Pool) processWorkerExit(w *worker, abrupt bool) {
	if abrupt {
		w.markFree()
		p.ctl.loseWorker()
		p.spawnWorker(toMaximum)
	} else if p.ready.Load().live() > 0 {
		p.growForQueue() // a task may have been let past a full queue on w's account
	}
	p.ensureWorker()
	p.releaseLastWorker()
	p.nudgeBlocked()
	p.dismiss(w)
}
