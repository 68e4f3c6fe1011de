package lanes

import (
	"context"
	"iter"
	"sync/atomic"

	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/shed"
	"github.com/executor/executor/internal/task"
)

// entry is a job's place in a set. It stands in for the job's Owner, to hear of its start and end.
type entry struct {
	owner task.Owner
	job   *task.Job
	view  *view

	// These are guarded by the set's lock.
	lane      *lane
	node      list.Node[*entry]
	state     *shed.Lane // see Describe
	stage     stage
	route     route
	contested bool  // RunInline has turned somebody away while it was tried inline
	timed     bool  // other lanes had jobs when it got its slot, so its run is worth two clock readings
	estimate  int64 // the run time that the lane was charged in advance

	// Only the goroutine that runs the job writes these.
	started, ran int64
	dropped      bool // whoever is handed it back may still call Run
	helping      bool // it is running other jobs because its lane stalled
	finishing    atomic.Bool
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
	for e := range entriesOf(j) {
		if e.view.set == s {
			return e
		}
	}
	return nil
}

// entriesOf yields the entries of j, which may be nil, starting with the set that is nearest the pool.
func entriesOf(j *task.Job) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		if j == nil {
			return
		}
		for e, _ := j.Owner.(*entry); e != nil && yield(e); {
			e, _ = e.owner.(*entry)
		}
	}
}

// Run is part of task.Owner.
func (e *entry) Run(ctx context.Context) error {
	if t := e.view.turns; t != nil && !e.dropped {
		t.begin(e)
	}
	return e.owner.Run(ctx)
}

// Finish is part of task.Owner. The owner hears first, so that a group's failure is known before the
// next of its functions can start.
func (e *entry) Finish(outcome task.Outcome, err error) {
	if e.dropped = outcome == task.Dropped; e.started != 0 {
		e.ran = max(e.view.Now()-e.started, leastRun)
	}
	if t := e.view.tally; t != nil {
		e.finishing.Store(true)
		if ranOnCaller := !e.dropped && e.job.Location() == task.New; !ranOnCaller {
			t.ended[outcome].Add(1)
		}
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
		s.ending = e.job
		s.advance(l)
		if s.ending = nil; s.held > 0 && s.turns != nil {
			s.Changed() // the lane's next job may be waiting only for its turn
		}
	}
	e.stage, e.lane = ended, nil
	s.unlock()
}
