// Package lanes limits how many jobs of one kind are in a pool at once. A lane is a line of jobs with
// a number of slots: a key, a subpool or a group's limit. A job with a slot is in the pool, queued or
// running. The others are held in their lane, where they occupy no worker, and each job that ends
// sends in the next. A set is the lanes that share a lock and a backlog.
//
// Each lane is offered as a [task.Engine] in front of another, so any feature works on it and lanes
// nest. Locks are taken from the outermost set inwards.
package lanes

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/shed"
	"github.com/executor/executor/internal/task"
)

// set is some lanes in front of an engine. Its unexported methods need mu, unless they say otherwise.
//
// A set is attached to the pool from the first job that it holds or blocks until it is idle:
//
//	hold a job:   attach, then ask whether the pool accepts it, all under mu
//	shut down:    raise the state, then call OnShutdown, which takes mu
//
// So either the job is refused or the shutdown finds it.
type set struct {
	task.Engine // the one behind

	width   int    // the slots of each lane
	backlog int    // how many held jobs make the set full
	turns   *turns // nil in a set of one lane
	lanes   laneTable
	reject  Rejecter // nil in a group's limit, which asks no policy

	sleepers atomic.Int32 // written under mu: those that are asleep

	nested atomic.Bool // one of its jobs may have run on the goroutine of another

	mu      sync.Mutex
	active  int                   // guarded by mu: the jobs that have a slot
	held    int                   // guarded by mu
	blocked list.List[*submitter] // guarded by mu: in order of arrival
	spare   *submitter            // guarded by mu: saves the next one its allocations
	ending  *task.Job             // guarded by mu: the job whose Finish has mu and has pushed nothing yet
	changes uint64                // guarded by mu: the source of lane.version
	detach  func()                // guarded by mu: nil unless attached
	idle    chan struct{}         // guarded by mu: nil unless somebody waits for the set to be idle
}

// Rejecter lets a policy decide about a job for which lane is full.
type Rejecter func(ctx context.Context, lane task.Full, j *task.Job) error

// laneTable lists the lanes of a set, under its lock.
type laneTable interface {
	all(yield func(*lane) bool)
}

// lane is guarded by its set's lock.
type lane struct {
	active   list.List[*entry] // the jobs that have a slot, which exceed the width only while one runs inline
	held     list.List[*entry]
	blocked  list.List[*submitter]
	sleepers list.List[*sleeper] // one for each slot whose job sleeps on the set
	version  uint64              // changes whenever a sleeper might have something new to run
	state    *shed.Lane          // see entry.Describe
	*account                     // nil in a set of one lane
}

func (l *lane) isEmpty() bool { return l.active.Len()+l.held.Len()+l.blocked.Len() == 0 }

// isGroupLimit needs no lock.
func (s *set) isGroupLimit() bool { return s.reject == nil }

func (s *set) isIdle() bool { return s.active+s.held+s.blocked.Len() == 0 }

func (s *set) attach() {
	if s.detach == nil {
		s.detach = s.Attach(s)
	}
}

// unlock releases mu, and the pool too if the set is idle. It may run user code.
func (s *set) unlock() {
	if !s.isIdle() {
		s.mu.Unlock()
		return
	}
	detach, idle := s.detach, s.idle
	s.detach, s.idle = nil, nil
	s.mu.Unlock()
	if idle != nil {
		close(idle)
	}
	if detach != nil {
		detach()
	}
}

// canStart reports whether a newcomer to l may go straight to the pool.
func (s *set) canStart(l *lane) bool {
	return l.held.Len() == 0 && l.active.Len() < s.width && (s.turns == nil || s.turns.admits(l))
}

// hasRoom reports whether l can take another job, into a slot or into the backlog.
func (s *set) hasRoom(l *lane) bool {
	return s.held < s.backlog || s.canStart(l) || s.turns != nil && s.turns.isUnderShare(l)
}

// activate gives e a slot.
func (s *set) activate(e *entry, by route) {
	if e.stage == held {
		s.unlink(e)
	}
	e.stage, e.route = active, by
	e.lane.active.PushBack(&e.node)
	if s.active++; s.turns != nil {
		s.turns.charge(e)
	}
}

// unlink takes e out of its slot or out of the backlog.
func (s *set) unlink(e *entry) {
	switch l := e.lane; e.stage {
	case held:
		l.held.Remove(&e.node)
		s.held--
	case active:
		l.active.Remove(&e.node)
		if s.active--; s.turns != nil {
			s.turns.correct(e)
		}
	}
	e.stage = outside
}

// place puts an accepted job in a slot, or else in the backlog.
func (s *set) place(e *entry) {
	if s.touch(e.lane); s.canStart(e.lane) {
		s.push(e, direct)
		return
	}
	s.holdIfNew(e.job)
	e.stage = held
	e.lane.held.PushBack(&e.node)
	s.held++
}

// push gives e a slot and sends it to the pool. If the pool is stopping, OnShutdown finds it in the slot.
func (s *set) push(e *entry, by route) {
	s.activate(e, by)
	if ended := s.ending; ended != nil {
		s.ending = nil
		s.PushAfter(e.job, ended)
	} else {
		s.holdIfNew(e.job)
		s.Push(e.job)
	}
}

func (s *set) holdIfNew(j *task.Job) {
	if j.Location() == task.New {
		s.Hold(j)
	}
}

// advance follows every change to l. It sends the pool what may start, and lets blocked submitters in.
func (s *set) advance(l *lane) {
	for ; l != nil; l = s.pushNext(l) {
		if s.blocked.Len() > 0 {
			s.unblock(l)
		}
		s.review(l)
	}
}

// review files l where it now belongs, and looks whether it has stalled.
func (s *set) review(l *lane) {
	if s.turns != nil {
		s.turns.file(l)
	}
	if l.sleepers.Len() > 0 {
		s.wakeIfStalled(l)
	}
}

// pushNext sends one held job to the pool and returns its lane, or nil if none may go.
func (s *set) pushNext(l *lane) *lane {
	switch {
	case s.held == 0:
		return nil
	case s.turns != nil:
		return s.turns.pushNext()
	case l.active.Len() >= s.width:
		return nil
	}
	s.push(l.held.Front().Value, inTurn)
	return l
}

// OnShutdown is part of task.Dependent.
func (s *set) OnShutdown(now bool) (jobs []*task.Job) {
	s.mu.Lock()
	defer s.unlock()
	for _, b := range slices.Collect(s.blocked.All()) {
		if l := b.entry.lane; !s.Accepts(b.entry.job) {
			s.release(b, task.ErrShutdown)
			s.review(l)
		}
	}
	if !now {
		return nil
	}
	for l := range s.lanes.all {
		for e := range l.active.All() {
			if e.job.Location() == task.Held {
				jobs = append(jobs, e.job)
			}
		}
		for e := range l.held.All() {
			jobs = append(jobs, e.job)
		}
	}
	return jobs
}

// Held is part of task.Dependent.
func (s *set) Held() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held
}

// OnResize is part of task.Dependent.
func (s *set) OnResize() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turns != nil {
		s.advance(s.turns.pushNext())
	}
}
