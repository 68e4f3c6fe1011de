package executor

import "context"

// A task that is tied to a context is dropped if that context ends before the task starts. To
// watch a context costs three allocations and a lock that all its tasks share, more than the rest of
// a Submit, so a task is watched only once somebody could tell the difference: it has a due time or
// an OnDrop, its Done channel is asked for, or the queue is found full, counted or emptied. Until
// then Get, Cancel and the worker that draws it look for themselves.
//
// Pool.watching says what the queue may hold.
const (
	noneUnwatched int32 = iota
	someUnwatched
	watchingAll // until the queue is next empty, so that no task is scanned twice
)

// deferWatch reports whether a task that has just been admitted may go unwatched.
func (p *Pool) deferWatch() bool {
	for {
		switch p.watching.Load() {
		case someUnwatched:
			return true
		case watchingAll:
			return false
		default:
			p.watching.CompareAndSwap(noneUnwatched, someUnwatched)
		}
	}
}

// watchQueued watches every tied task in the queue.
func (p *Pool) watchQueued() {
	if p.watching.Load() != someUnwatched || !p.watching.CompareAndSwap(someUnwatched, watchingAll) {
		return
	}
	var tied []*job
	p.queue.RemoveFunc(func(t Task) bool {
		if t.is(futureJob) && t.info.lent != nil {
			tied = append(tied, t.info.job)
		}
		return false
	})
	for _, j := range tied {
		j.owner.(interface{ watch() }).watch()
	}
}

// relaxWatch is for a worker that has found the queue empty.
func (p *Pool) relaxWatch() {
	if p.watching.Load() == watchingAll && p.preset != scheduled {
		p.watching.CompareAndSwap(watchingAll, noneUnwatched)
	}
}

// watch arranges for the task to be dropped as soon as the submitter's context ends.
func (f *promise) watch() {
	lent := f.info.lent
	if lent == nil || f.kind == futureJob && f.phase() != pending || lent.Done() == nil {
		return
	}
	f.dropIfAbandoned()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.observe() && f.tie().unwatch == nil {
		f.ties.unwatch = context.AfterFunc(lent, f.dropIfAbandoned)
	}
}

// abandoned returns the error of the context that the job is tied to, if that has ended.
func (j *job) abandoned() error {
	if !j.isTied() {
		return nil
	}
	return contextError(j.info.lent)
}

// dropIfAbandoned leaves the job to ShutdownNow, which may be why its context has ended.
func (j *job) dropIfAbandoned() {
	if cause := j.abandoned(); cause != nil && j.pool.State() < Stopping {
		j.dropIfPending(cause)
	}
}
