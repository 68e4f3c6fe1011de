package executor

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
	return s < first.refusedFrom()
}

// enlist makes the worker that raised the count to count, and puts it in the set.
func (p *Pool) enlist(count int) *worker {
	w := new(worker)
	w.node.Value = w

	p.mainLock.Lock()
	p.workers.PushBack(&w.node)
	p.workers.added++
	w.id = p.workers.added
	w.host.init(p, w, p.tallies.of(w.id))
	if len(p.factories) == 0 { // otherwise it counts only once they have succeeded
		p.workers.largest = max(p.workers.largest, count)
	}
	p.mainLock.Unlock()

	if p.lingering.Load() && p.lingering.Swap(false) {
		p.interruptIdleWorkers() // the last worker is the last no more, and may expire
	}
	return w
}

// spawnWorker adds a worker for the queue, on behalf of nobody who could be told of a failure.
func (p *Pool) spawnWorker(bound bound) bool {
	started, _ := p.addWorker(Task{}, bound, nil)
	return started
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
	if p.ctl.load().workers() == 0 && !p.isEmpty() {
		p.spawnWorker(toCoreOrOne)
	} else if p.growFirst {
		p.growForQueue()
	}
}

// growForQueue adds a worker if the queued tasks outnumber the free ones, and reports whether it did.
// Its bound is the count that it went by, so two callers cannot both add one for the same task.
func (p *Pool) growForQueue() bool {
	for c := p.ctl.load(); c.state() < Stopping && c.workers() < p.settings.Load().maximum; c = p.ctl.load() {
		if p.spareWorkers() >= 0 {
			break
		}
		if p.spawnWorker(bound(c.workers() + 1)) {
			return true
		}
		if p.ctl.load() == c {
			break // the pool has run dry
		}
	}
	return false
}

// spareWorkers returns how many free workers the queued tasks leave over. It looks at the workers
// first, so that a task on its way from the queue to a worker is never counted twice.
func (p *Pool) spareWorkers() int {
	free := p.census().free
	return free - p.queued()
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

// retire takes w off the count, unless the settings or the word that it went by have changed.
func (p *Pool) retire(w *worker, s *settings, c ctl) bool {
	w.markFree()
	return p.settings.Load() == s && p.ctl.retireWorker(c)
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
