package executor

import "github.com/executor/executor/queue"

// queued returns the number of tasks that wait for a worker.
func (p *Pool) queued() int { return p.queue.live() + p.ready.Load().live() }

func (p *Pool) isEmpty() bool { return p.queue.isEmpty() && p.ready.Load().isEmpty() }

// storeOf returns the store that j was put in, or nil if it went straight to a worker.
func (p *Pool) storeOf(j *job) *store {
	switch j.place() {
	case inQueue:
		return &p.queue
	case inReady:
		return p.ready.Load()
	default:
		return nil
	}
}

// withdraw removes, claims and returns the waiting tasks that match accepts, in the order in which
// they would have run. The caller must drop them.
func (p *Pool) withdraw(match func(Task) bool) []Task {
	queued := p.queue.withdraw(match)
	return inTurn(p.ready.Load().withdraw(match), queued)
}

func inTurn(ready, queued []Task) []Task {
	if len(ready) == 0 {
		return queued
	}
	tasks := make([]Task, 0, len(queued)+len(ready))
	for ; len(queued) > 0 && len(ready) > 0; queued, ready = queued[1:], ready[1:] {
		tasks = append(tasks, ready[0], queued[0])
	}
	return append(append(tasks, ready...), queued...)
}

// resume admits a task that may be neither refused nor kept waiting, such as the next of a key. If
// the queue is full it goes to the ready list, which workers serve in turn with the queue. resume
// fails only if the pool is stopping.
func (p *Pool) resume(t Task) bool {
	if !p.enter(t.refusedFrom()) {
		return false
	}
	p.resumeEntered(t)
	return true
}

// resumeEntered is resume for a caller that has passed the gate.
func (p *Pool) resumeEntered(t Task) {
	if !p.queue.offer(t, p.queue.buried()) {
		p.readyList().offer(t, 0)
		p.interruptIdleWorkers() // they wait in the queue, which does not know
	}
	p.leave()
	p.ensureWorker()
}

func (p *Pool) readyList() *store {
	if p.ready.Load() == nil {
		ready := new(store)
		ready.init(queue.NewLinked[Task](queue.Unbounded), inReady)
		p.ready.CompareAndSwap(nil, ready)
	}
	return p.ready.Load()
}
