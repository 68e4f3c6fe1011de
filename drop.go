package executor

import (
	"cmp"

	"github.com/executor/executor/internal/task"
)

// drop is the one place where an accepted task ends without running. The caller has claimed t, and is a
// worker or has pinned the pool, so the pool cannot terminate before OnDrop has returned.
func (p *Pool) drop(t Task, cause error) {
	p.settleDropped(t, cause)
	p.tellDropped(t, cause)
}

// settleDropped is the half of a drop that runs none of the user's code.
func (p *Pool) settleDropped(t Task, cause error) {
	p.counts.Dropped.Add(1)
	if j := t.job(); j != nil {
		p.noteEnd(j)
		j.Owner.Finish(task.Dropped, cause)
	}
}

func (p *Pool) tellDropped(t Task, cause error) {
	if !p.hasDropListeners(t) {
		return
	}
	p.asRunner(nil, func(*runner) {
		if onDrop := t.options().OnDrop; onDrop != nil {
			defer p.protect(t, func() { onDrop(cause) })
		}
		if p.isTimed(t) {
			now := p.shared.Now()
			p.notifyObservers(t, now, now, Dropped, cause)
		}
	})
}

func (p *Pool) hasDropListeners(t Task) bool { return t.options().OnDrop != nil || p.isTimed(t) }

// dropOnWorker drops a task that a worker has taken. The worker is free as the future settles, but not
// while it runs the user's code.
func (p *Pool) dropOnWorker(t Task, cause error) {
	p.releaseTicket()
	p.settleDropped(t, cause)
	if p.hasDropListeners(t) {
		p.caller().activity.clear() // or Running would list the worker's last task
		if p.counts.Force() {
			defer p.releaseTicket()
		}
		p.ensureWorker()
		p.tellDropped(t, cause)
	}
}

// Whether the user asked for a drop or is handed the task. If not, the failure handler hears of it.
const (
	asked   = true
	unasked = false
)

// dropAll drops the tasks in order.
func (p *Pool) dropAll(tasks []Task, cause error, asked bool) {
	forEach(tasks, func(t Task) {
		defer p.drop(t, cause)
		if !asked {
			p.report(t, cause)
		}
	})
}

// forEach calls fn for all the tasks, even if it calls Goexit.
func forEach(tasks []Task, fn func(Task)) {
	defer func() {
		if len(tasks) > 0 {
			forEach(tasks, fn)
		}
	}()
	for len(tasks) > 0 {
		t := tasks[0]
		tasks = tasks[1:]
		fn(t)
	}
}

// claimWaiting claims a job wherever it waits, and frees the room that it takes there.
func (p *Pool) claimWaiting(j *task.Job) bool {
	if !p.queue.claimJob(j) {
		return false
	}
	if j.Location() != task.Held {
		p.vacate(j)
	}
	return true
}

// vacate frees the place and the ticket of a job that the caller has claimed.
func (p *Pool) vacate(j *task.Job) {
	if j.Location() == task.Queued {
		p.queue.addTombstone(j)
	}
	p.releaseTicket()
	p.releaseLastWorker()
}

// dropJob drops j, unless it has been claimed.
func (p *Pool) dropJob(j *task.Job, cause error) bool {
	if j.Claimed() {
		return false
	}
	defer p.pin().unpin()
	if !p.claimWaiting(j) {
		return false
	}
	t := taskOf(j)
	defer p.drop(t, cause)
	if cause == ErrShutdown && p.isDueAfterDrain(t) && !p.endsAtShutdown(t) { //nolint:errorlint // not a context's cause
		p.tooLate.Add(1) // the next run of a series, which Push has refused
		p.report(t, cause)
	}
	return true
}

// dropEnded drops the waiting jobs of a context that has ended. It settles them all before it calls any
// OnDrop, so that a slow one holds up no future. A pool that is stopping hands them back instead.
func (p *Pool) dropEnded(jobs []*task.Job) {
	defer p.pin().unpin()
	var dropped []Task
	for _, j := range jobs {
		if cause := j.ParentError(); cause != nil && p.State() < Stopping && p.claimWaiting(j) {
			p.settleDropped(taskOf(j), cause)
			dropped = append(dropped, taskOf(j))
		}
	}
	forEach(dropped, func(t Task) { p.tellDropped(t, t.job().ParentError()) })
}

// withdraw takes the queued tasks that match accepts out of the pool. The caller must drop them.
func (p *Pool) withdraw(match func(Task) bool) []Task {
	tasks := p.queue.withdraw(match)
	for range tasks {
		p.counts.Release()
	}
	p.capacityChanged()
	p.releaseLastWorker()
	return tasks
}

// Remove drops the queued tasks that match accepts, with [ErrDiscarded], and returns them in the
// order in which they would have run. match runs under the queue's lock and must not call the pool.
// A nil match removes nothing.
func (p *Pool) Remove(match func(Task) bool) []Task {
	if match == nil || p.check() != nil {
		return nil
	}
	var panicked any // goes on only when what has been matched has been dropped
	tasks := p.remove(func(t Task) bool {
		defer func() { panicked = cmp.Or(panicked, recover()) }()
		return panicked == nil && match(t)
	}, ErrDiscarded, asked)
	if panicked != nil {
		panic(panicked)
	}
	return tasks
}

// remove leaves a task whose context has ended to be dropped for that reason.
func (p *Pool) remove(match func(Task) bool, cause error, asked bool) []Task {
	defer p.pin().unpin()
	tasks := p.withdraw(func(t Task) bool { return t.job().ParentError() == nil && match(t) })
	p.dropAll(tasks, cause, asked)
	return tasks
}
