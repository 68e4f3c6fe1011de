package model

import (
	"slices"

	"github.com/executor/executor"
)

// This file has the rules of groups, keys and subpools.

func (m *moves) ofLanes() {
	s := m.from
	if s.run < executor.Stopping {
		for l := range lanes {
			switch push := func(s *state) { s.giveSlot(s.firstOf(s.held, l)) }; {
			case !s.isReady(l):
			case s.mayFill(l):
				m.must(push)
			default: // the next of a key may go ahead of its turn
				m.may(push)
			}
		}
	}
	for _, t := range s.gated.ids() {
		l := s.requests[t].Lane
		first := s.gated.ids()[slices.IndexFunc(s.gated.ids(), func(t id) bool { return s.requests[t].Lane.sharesSetWith(l) })]
		if s.welcomes(t) && (t == first && !s.backlogIsFull(l) || t == s.firstOf(s.gated, l) && s.backlogIsFull(l) && s.laneHasRoom(l)) {
			m.must(func(s *state) { s.hold(t) })
		}
	}
}

// firstOf returns the first task of a lane in a line, or 0.
func (s *state) firstOf(line line, l lane) id {
	for _, t := range line.ids() {
		if s.requests[t].Lane == l {
			return t
		}
	}
	return 0
}

func (s *state) slotsTaken(l lane) int {
	return s.count(func(t *task, r *request) bool { return t.hasSlot && r.Lane == l })
}

func (s *state) heldIn(l lane) int {
	return s.count(func(t *task, r *request) bool { return t.phase == held && r.Lane == l })
}

func (s *state) isEmpty(l lane) bool {
	return s.count(func(t *task, r *request) bool { return t.phase != over && r.Lane == l }) == 0
}

// rateAllows reports whether l has a token, and no task on its way to spend it.
func (s *state) rateAllows(l lane) bool {
	return !l.isKey() || s.Every == 0 || s.lanes[l].refilled-ticks(s.Burst-1)*s.Every <= s.now &&
		s.count(func(t *task, r *request) bool { return t.hasSlot && t.Runs == 0 && r.Lane == l }) == 0
}

// isReady reports whether l holds a task and has a slot for it.
func (s *state) isReady(l lane) bool {
	return s.firstOf(s.held, l) != 0 && s.slotsTaken(l) < s.Slots[l] && s.rateAllows(l)
}

// mayFill reports whether l need not wait for its turn. The keys keep the pool's maximum in the pool.
func (s *state) mayFill(l lane) bool {
	return !l.isKey() || s.slotsTaken(key0)+s.slotsTaken(key1) < s.max
}

func (s *state) mustPush() bool {
	for l := range lanes {
		if s.run < executor.Stopping && s.isReady(l) && s.mayFill(l) {
			return true
		}
	}
	return false
}

// canStart reports whether a newcomer to l goes straight to the pool.
func (s *state) canStart(l lane) bool {
	taken := s.slotsTaken(l)
	return s.heldIn(l) == 0 && taken < s.Slots[l] && s.rateAllows(l) &&
		(!l.isKey() || taken == 0 || s.mayFill(l) && !s.isReady(key0) && !s.isReady(key1))
}

func (s *state) backlogIsFull(l lane) bool {
	return l.isGroup() || l.isKey() && s.heldIn(key0)+s.heldIn(key1) >= s.Backlog
}

// laneHasRoom goes by a key's share of a full backlog. With these backlogs, that is one task.
func (s *state) laneHasRoom(l lane) bool {
	return !s.backlogIsFull(l) || s.canStart(l) ||
		l.isKey() && s.heldIn(l) == 0 && s.heldIn(key0)+s.heldIn(key1) < 2*s.Backlog+s.max
}

// enterLane is the start of a submission to a lane that has a limit.
func (s *state) enterLane(t id) {
	task, r := &s.tasks[t], &s.requests[t]
	switch first := s.firstOf(s.gated, r.Lane) == 0; {
	case first && s.canStart(r.Lane):
		task.hasSlot = true
	case s.overflows(t) || first && s.laneHasRoom(r.Lane):
		s.hold(t)
	case r.Entry == groupTryGo:
		s.refuse(t, saturated)
	case r.OnFull == abort || r.OnFull == callerRuns:
		task.inPolicy = true
		s.refuse(t, saturated)
	case r.OnFull == discard || r.OnFull == discardOldest:
		s.discard(t)
	default:
		task.phase, task.inPolicy, s.gated = gated, r.OnFull != inherit, s.gated.with(t)
		if r.OnFull == blockFor {
			task.givesUp = s.now + blockLimit
		}
	}
}

// hold accepts t into a slot, or else into the backlog.
func (s *state) hold(t id) {
	if s.unlist(t); s.canStart(s.requests[t].Lane) {
		s.giveSlot(t)
	} else {
		s.tasks[t].phase, s.held = held, s.held.with(t)
	}
	s.answer(t, 0)
}

func (s *state) giveSlot(t id) {
	s.tasks[t].hasSlot = true
	s.push(t)
}

func (s *state) failGroup(l lane, err why) {
	if g := &s.lanes[l]; !g.Settled && (g.Err == 0 || s.Collects[l]) {
		g.Err = (g.Err | err).plain()
	}
	if !s.Collects[l] {
		s.cancelGroup(l, err)
	}
}

// cancelGroup ends a group's context, and the work that its functions have submitted.
func (s *state) cancelGroup(l lane, cause why) {
	if g := &s.lanes[l]; g.cause == 0 && !g.Settled {
		g.cause = cause
		for _, t := range s.where(func(_ *task, r *request) bool { return r.Lane == l }) {
			s.interrupt(t, cause)
			s.cutChildren(t, cause)
		}
	}
}
