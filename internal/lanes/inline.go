package lanes

import "github.com/executor/executor/internal/task"

// RunInline is part of task.Engine. A job without a slot may run in a free one, or in that of a job
// which is waiting on r's goroutine. Failing that, r runs a job that has a slot and has not started.
func (v *view) RunInline(r task.Runner, j *task.Job) bool {
	e := v.entryOf(j)
	if e == nil || j.Claimed() {
		return false
	}
	v.mu.Lock()
	v.letInBlocked(e)
	switch {
	case e.stage == active && e.route != inline:
		v.mu.Unlock()
		return v.runBehind(r, j)
	case e.stage == active, e.stage == ended, j.Location() == task.New:
		e.contested = e.stage == active
		v.mu.Unlock()
		return false
	}
	l := v.enter(e)
	next := e
	if v.turns != nil && v.width == 1 && l.held.Len() > 0 {
		next = l.held.Front().Value // a key keeps its order
	}
	if (l.active.Len() < v.width || v.holdsSlot(r, l)) && (v.turns == nil || v.turns.mayStart(l)) {
		return v.runInSlot(r, next)
	}
	var ahead []*task.Job
	for other := range l.active.All() {
		if other.route == inline {
			other.contested = true
		} else if !other.job.Claimed() {
			ahead = append(ahead, other.job)
		}
	}
	v.review(l)
	v.mu.Unlock()
	for _, job := range ahead {
		if v.runBehind(r, job) {
			return true
		}
	}
	return false
}

// letInBlocked admits e if its submitter is waiting for room, which may not come while a worker waits for e.
func (s *set) letInBlocked(e *entry) {
	if l := e.lane; l != nil && e.job.Location() == task.New {
		for b := range l.blocked.All() {
			if b.entry == e {
				s.letIn(b)
				s.advance(l)
				return
			}
		}
	}
}

func (s *set) holdsSlot(r task.Runner, l *lane) bool {
	for j := range r.Jobs {
		if e := s.entryOf(j); e != nil && e.stage == active && e.lane == l {
			return true
		}
	}
	return false
}

// runInSlot gives e a slot for as long as r tries to run it. It is called with the lock, and releases
// it. The job is not pushed, since a worker could then run it beside the job whose slot it has borrowed.
func (s *set) runInSlot(r task.Runner, e *entry) bool {
	l, was := e.lane, e.stage
	s.activate(e, inline)
	s.advance(l)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.unlock()
		if e.stage != active || e.job.Claimed() {
			return
		}
		if s.unlink(e); was == held {
			e.stage = held
			l.held.PushFront(&e.node)
			s.held++
		}
		if e.contested {
			e.contested = false
			s.touch(l)
			s.Changed()
		}
		s.advance(l)
	}()
	return s.runBehind(r, e.job)
}

// runBehind passes j on to the engine behind. It needs no lock.
func (s *set) runBehind(r task.Runner, j *task.Job) bool {
	for e := range entriesOf(j) {
		e.view.nested.Store(true)
	}
	return s.RunInline(r, j)
}
