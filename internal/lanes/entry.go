package lanes

import (
	"context"

	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/task"
)

// entry is a job's place in a set. It stands in for the job's Owner, to hear of its start and end.
type entry struct {
	owner task.Owner
	job   *task.Job
	view  *view

	// These are guarded by the set's lock.
	lane     *lane
	node     list.Node[*entry]
	stage    stage
	route    route
	estimate int64 // the run time that the lane was charged in advance

	// Only the goroutine that runs the job writes these.
	started, ran int64
}

// stage is where an entry is.
type stage uint8

const (
	outside stage = iota // in none of the lane's lists, or blocked
	held                 // in the backlog
	active               // in a slot
	ended
)

// entryOf returns j's entry in s, or nil. It needs no lock.
func (s *set) entryOf(j *task.Job) *entry {
	e, _ := j.Owner.(*entry)
	for e != nil && e.view.set != s {
		e, _ = e.owner.(*entry)
	}
	return e
}

// Run is part of task.Owner.
func (e *entry) Run(ctx context.Context) error {
	if t := e.view.turns; t != nil {
		t.begin(e)
	}
	return e.owner.Run(ctx)
}

// Finish is part of task.Owner. The owner hears first, so that a group's failure is known before the
// next of its functions can start.
func (e *entry) Finish(outcome task.Outcome, err error) {
	if e.started != 0 {
		e.ran = e.view.Now() - e.started
	}
	e.owner.Finish(outcome, err)
	e.leave()
}

// leave takes a job that has ended or been refused out of its lane. It may be repeated.
func (e *entry) leave() {
	s := e.view.set
	s.mu.Lock()
	if l := e.lane; e.stage == held || e.stage == active {
		s.unlink(e)
		s.touch(l)
		s.advance(l)
	}
	e.stage, e.lane = ended, nil
	s.unlock()
}
