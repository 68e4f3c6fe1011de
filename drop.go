package executor

// drop is the one place where an accepted task ends without running. The caller has claimed t, and
// keeps the pool from terminating. A worker passes its tally, to be busy while user code runs.
func (p *Pool) drop(t Task, cause error, tally *tally) {
	p.dropped.Add(1)
	onDrop := t.options().onDrop
	timed := p.isTimed(t)
	if j := t.job(); j != nil {
		j.owner.finish(Dropped, cause)
	}
	if onDrop == nil && !timed {
		return
	}
	if tally != nil {
		tally.started.Add(1)
		defer tally.aborted.Add(1)
		p.ensureWorker()
	}
	if onDrop != nil {
		defer p.protect(t, func() { onDrop(cause) })
	}
	if timed {
		now := p.now()
		p.observe(t, now, now, Dropped, cause)
	}
}

// Whether the user asked for a drop or is handed the task. If not, the failure handler hears of it.
const (
	asked   = true
	unasked = false
)

// dropAll drops the tasks in order, all of them even if a callback calls Goexit.
func (p *Pool) dropAll(tasks []Task, cause error, asked bool) {
	defer func() {
		if len(tasks) > 0 {
			p.dropAll(tasks, cause, asked)
		}
	}()
	for len(tasks) > 0 {
		t := tasks[0]
		tasks = tasks[1:]
		if asked {
			p.drop(t, cause, nil)
		} else {
			p.dropUnasked(t, cause)
		}
	}
}

func (p *Pool) dropUnasked(t Task, cause error) {
	defer p.drop(t, cause, nil)
	p.report(t, cause)
}

// roomMade follows the removal of waiting tasks by anyone but a worker.
func (p *Pool) roomMade() {
	if p.blocked.Load() > 0 {
		p.admitBlocked()
		p.nudgeBlocked()
	}
	p.releaseLastWorker()
}

// Remove drops the queued tasks that match accepts, with [ErrDiscarded], and returns them in the
// order in which they would have run. match runs under the queue's lock and must not call the pool.
// A nil match removes nothing.
func (p *Pool) Remove(match func(Task) bool) []Task {
	if match == nil {
		return nil
	}
	p.watchQueued()
	return p.remove(match, ErrDiscarded)
}

func (p *Pool) remove(match func(Task) bool, cause error) (tasks []Task) {
	p.hold()
	defer p.release()
	var queued []Task
	defer func() { // even if match panics on the ready list
		if tasks == nil {
			tasks = queued
		}
		p.roomMade()
		p.dropAll(tasks, cause, asked)
	}()
	queued = p.queue.withdraw(match)
	return inTurn(p.ready.Load().withdraw(match), queued)
}
