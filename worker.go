package executor

import (
	"context"
	"fmt"

	"github.com/executor/executor/factory"
	"github.com/executor/executor/internal/list"
)

// worker is one goroutine of a pool. Once it runs, only that goroutine writes its fields, apart
// from node.
type worker struct {
	node     list.Node[*worker] // guarded by Pool.mainLock
	id       int
	host     host
	named    *host // host with the labels of the last named task
	cleanups []func()
	turn     bool // the ready list comes before the queue
}

// workerSet holds each worker from before its factory runs until after its cleanup.
type workerSet struct {
	list.List[*worker]
	added, largest int
}

// bound is the size up to which addWorker may grow the pool.
type bound uint8

const (
	toCore bound = iota
	toCoreOrOne
	toMaximum
)

func (b bound) of(s *settings) int {
	return [...]int{toCore: s.core, toCoreOrOne: max(s.core, 1), toMaximum: s.maximum}[b]
}

// addWorker starts a worker, if the state and the bound allow, to run first unless that is the zero
// Task. It waits for the factories' answer, and returns their error, on behalf of requester. If that
// is nil it does not wait, and the worker reports a failure itself.
func (p *Pool) addWorker(first Task, bound bound, requester *Task) (bool, error) {
	count, ok := p.reserveWorker(first, bound)
	if !ok {
		return false, nil
	}
	if p.lingering.Load() && p.lingering.Swap(false) {
		p.interruptIdleWorkers() // the last worker is the last no more, and may expire
	}

	w := new(worker)
	w.node.Value = w
	w.host.init(p, w)
	p.mainLock.Lock()
	p.workers.PushBack(&w.node)
	p.workers.added++
	w.id = p.workers.added
	if len(p.factories) == 0 {
		p.workers.largest = max(p.workers.largest, count)
	}
	p.mainLock.Unlock()
	if p.State() >= Stopping {
		w.host.cancel(ErrShutdown) // ShutdownNow may have missed w
	}

	w.host.tally = p.tallies.of(w.id)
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

// reserveWorker raises the worker count, if the state and the bound allow, and returns it.
func (p *Pool) reserveWorker(first Task, bound bound) (count int, ok bool) {
	for !ok {
		c := p.ctl.load()
		if c.workers() >= bound.of(p.settings.Load()) || !p.needsWorkers(c.state(), first) {
			return 0, false
		}
		count, ok = c.workers()+1, p.ctl.addWorker(c)
	}
	// Maximum may have been lowered meanwhile. Either resize sees the count, or this sees the setting.
	for c := p.ctl.load(); c.workers() > p.settings.Load().maximum; c = p.ctl.load() {
		if p.ctl.retireWorker(c) {
			return 0, false
		}
	}
	return count, true
}

// needsWorkers reports whether a pool in state s has work for a new worker.
func (p *Pool) needsWorkers(s State, first Task) bool {
	if first.isZero() && s == ShuttingDown {
		return !p.isEmpty()
	}
	return first.welcomeIn(s)
}

// spawnWorker adds a worker for the queue, on behalf of nobody who could be told of a failure.
func (p *Pool) spawnWorker(bound bound) bool {
	started, _ := p.addWorker(Task{}, bound, nil)
	return started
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

// prepareWorker runs the factories and gives their answer to addWorker, if it waits for one.
func (p *Pool) prepareWorker(w *worker, first Task, answer chan<- error) (prepared bool) {
	var err error
	defer func() {
		if !prepared {
			if err == nil {
				err = abruptEnd(recover())
			}
			p.addWorkerFailed(w, first, fmt.Errorf("executor: factory failed: %w", err), answer)
		}
	}()

	id := factory.Worker{Pool: p.name, ID: w.id}
	err = w.prepare(w.host.stop, factory.Labels(), id)
	for i := 0; err == nil && i < len(p.factories); i++ {
		err = w.prepare(w.host.values, p.factories[i], id)
	}
	if err != nil || len(p.factories) == 0 {
		return err == nil
	}

	p.mainLock.Lock()
	p.workers.largest = max(p.workers.largest, p.ctl.load().workers())
	p.mainLock.Unlock()
	if first.isZero() {
		p.preparing.Add(-1)
	}
	if answer != nil {
		answer <- nil
	}
	return true
}

func (w *worker) prepare(ctx context.Context, f factory.Factory, id factory.Worker) error {
	values, cleanup, err := f.Prepare(ctx, id)
	if err != nil {
		return err
	}
	if cleanup != nil {
		w.cleanups = append(w.cleanups, cleanup)
	}
	if values == nil {
		return nilArgument("the context that Prepare returned")
	}
	w.host.setValues(values)
	return nil
}

// addWorkerFailed undoes addWorker. If that leaves no worker, the queued tasks are dropped: their
// submitters counted on this one.
func (p *Pool) addWorkerFailed(w *worker, first Task, err error, answer chan<- error) {
	defer p.dismiss(w)
	p.ctl.loseWorker()
	if first.isZero() {
		p.preparing.Add(-1)
	} else {
		w.host.tally.aborted.Add(1)
	}

	var stranded []Task
	if p.isOrphaned() {
		stranded = p.withdraw(func(Task) bool { return p.isOrphaned() })
	}
	defer p.nudgeBlocked()
	defer p.dropAll(stranded, err, unasked)
	if answer != nil {
		answer <- err
	} else if len(stranded) == 0 {
		p.report(Task{}, err)
	}
}

// isOrphaned reports whether neither a worker nor ShutdownNow will come for the queued tasks.
func (p *Pool) isOrphaned() bool {
	c := p.ctl.load()
	return c.workers() == 0 && c.state() < Stopping
}

// getTask returns the next task, already counted as w's. Or it takes w off the count and reports
// false, because the pool is stopping, has shut down and run dry, or has more workers than it needs.
func (p *Pool) getTask(w *worker) (Task, bool) {
	for timedOut := false; ; {
		// Whoever changes what the checks below read then interrupts. Loading the interrupt first
		// means that either the checks see the change or the wait is cut short.
		interrupt := p.interrupt.Load()
		c, s := p.ctl.load(), p.settings.Load()
		if c.state() >= Stopping || c.workers() > s.maximum {
			if p.ctl.retireWorker(c) {
				return Task{}, false
			}
			continue
		}

		t, ok := p.poll(w)
		if !ok {
			timed := s.coreTimeout || c.workers() > s.core
			expired := timed && (timedOut || s.keepAlive == 0)
			if p.mayExit(c, expired) {
				if p.ctl.retireWorker(c) {
					return Task{}, false
				}
				continue
			}
			// An expired worker that may not exit is the last one, and stays for what is queued.
			t, ok, timedOut = p.awaitTask(interrupt, timed && !expired, s.keepAlive)
			if !ok {
				continue
			}
		}
		if p.blocked.Load() > 0 && !t.isTombstone() { // which took no room
			p.admitBlocked()
		}
		if p.acquire(t, w) {
			return t, true
		}
	}
}

// processWorkerExit ends a worker, and replaces it if it died or the pool still needs it.
func (p *Pool) processWorkerExit(w *worker, abrupt bool) {
	if abrupt {
		p.ctl.loseWorker()
		p.spawnWorker(toMaximum)
	}
	p.ensureWorker()
	p.releaseLastWorker()
	p.nudgeBlocked()
	p.dismiss(w)
}

// dismiss runs w's cleanups, last first, and takes it out of the set.
func (p *Pool) dismiss(w *worker) {
	defer func() {
		p.mainLock.Lock()
		p.workers.Remove(&w.node)
		p.mainLock.Unlock()
		p.tryTerminate()
	}()
	for _, cleanup := range w.cleanups {
		defer p.protect(Task{}, cleanup)
	}
}

// PrestartCoreWorker starts a worker if there are fewer than core, and reports whether it did.
func (p *Pool) PrestartCoreWorker() bool {
	started, err := p.addWorker(Task{}, toCore, new(Task))
	if err != nil {
		p.report(Task{}, err)
	}
	return started
}

// PrestartAllCoreWorkers starts workers until there are core, and returns how many it started.
func (p *Pool) PrestartAllCoreWorkers() int {
	n := 0
	for core := p.settings.Load().core; n < core && p.PrestartCoreWorker(); {
		n++
	}
	return n
}
