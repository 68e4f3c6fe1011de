package model

import (
	"slices"

	"github.com/executor/executor"
)

// This file has the rules for a task that waits for a future, a group or room.

// wait is what a task's body is waiting for, while it is Busy.
type wait struct {
	awaits    id   // the task of a future, or of a submission that has not returned
	group     lane // or else a group
	forRoom   bool // it is a submission
	eager     bool // it is Join, with the task's own context
	heedsTask bool // it ends with the task's context
	deadline  ticks
	urged     bool // it is about to do for itself what it waits for
}

func (m *moves) ofWaiters() {
	s := m.from
	for _, l := range []lane{group0, group1} {
		if s.lanes[l].awaited && s.isEmpty(l) {
			m.must(func(s *state) { s.lanes[l].Settled = true })
		}
	}

	var sleepers []id // on the pool, and on its workers
	for _, t := range s.where(func(t *task, _ *request) bool { return t.Busy && t.guest == 0 }) {
		if m.endWait(t); s.waitsOnPool(t) {
			sleepers = append(sleepers, t)
		}
	}
	if s.run >= executor.Stopping {
		return
	}
	// A worker that runs a task for its wait may count as waiting still.
	stalled := len(sleepers) == s.workers
	nearly := s.count(func(t *task, _ *request) bool { return t.phase == onWorker && t.Busy }) == s.workers
	for _, t := range sleepers {
		steps := s.help(t)
		urge := func(s *state) { s.tasks[t].urged = true }
		switch task := &s.tasks[t]; {
		case task.urged && steps == nil:
			m.must(func(s *state) { s.tasks[t].urged = false })
		case task.urged:
			for _, step := range steps {
				m.must(step)
			}
			if task.group != direct && s.mayHavePassedAll(t) {
				m.may(func(s *state) { s.tasks[t].urged = false })
			}
		case steps == nil:
		case stalled || s.laneHasStalled(t, sleepers) || task.eager && s.requests[task.awaits].delayed():
			m.must(urge)
		case nearly || task.host != 0 && !task.forRoom:
			m.may(urge)
		}
	}
}

// endWait ends t's wait for a future or a group, if it is over. The result wins over the context.
func (m *moves) endWait(t id) {
	s := m.from
	task, waited := &s.tasks[t], why(0)
	switch {
	case task.forRoom:
		return
	case task.group != direct && s.lanes[task.group].Settled:
		waited = s.lanes[task.group].Err
	case task.group == direct && s.tasks[task.awaits].Settled:
		waited = s.tasks[task.awaits].Err
		// A call that drops several tasks does so one by one, and an earlier drop may end t's context.
		if s.tasks[task.awaits].Runs == 0 && task.heedsTask && task.cause != 0 {
			m.may(func(s *state) {
				s.resume(t)
				s.tasks[t].Waited = task.cause.asError()
			})
		}
	case task.heedsTask && task.cause != 0:
		waited = task.cause.asError()
	case s.now >= task.deadline:
		waited = timedOut
	default:
		return
	}
	m.must(func(s *state) {
		s.resume(t)
		s.tasks[t].Waited = waited
	})
}

// resume lets the body of t go on.
func (s *state) resume(t id) { s.tasks[t].Busy, s.tasks[t].wait = false, wait{} }

// startAbove runs t on the goroutine of host, which may be 0.
func (s *state) startAbove(host, t id, seat phase) {
	if s.start(t, seat); host != 0 {
		s.tasks[host].guest, s.tasks[t].host = t, host
	}
}

// stack returns t and the tasks beneath it on its goroutine.
func (s *state) stack(t id) (ids []id) {
	for ; t != 0; t = s.tasks[t].host {
		ids = append(ids, t)
	}
	return ids
}

func (s *state) isOnWorker(t id) bool {
	stack := s.stack(t)
	return s.tasks[stack[len(stack)-1]].phase == onWorker
}

// awaitedLane returns the lane through which t waits.
func (s *state) awaitedLane(t id) lane {
	task := &s.tasks[t]
	switch {
	case task.group != direct:
		return task.group
	case task.forRoom && s.tasks[task.awaits].phase == blocked:
		return direct
	}
	return s.requests[task.awaits].Lane
}

func (s *state) waitsOnPool(t id) bool {
	task := &s.tasks[t]
	room := s.tasks[task.awaits].phase
	return s.isOnWorker(t) && s.awaitedLane(t) != sidePool && (!task.forRoom || room == blocked || room == gated)
}

// slotsOf counts the slots of l that t and the tasks beneath it have.
func (s *state) slotsOf(t id, l lane) (n int) {
	for _, t := range s.stack(t) {
		if s.tasks[t].hasSlot && s.requests[t].Lane == l {
			n++
		}
	}
	return n
}

// laneHasStalled reports whether t has a slot in a lane whose slots all wait, on that lane or on another of
// its set that has stalled too.
func (s *state) laneHasStalled(t id, sleepers []id) bool {
	var stalled func(l lane, seen []lane) bool
	stalled = func(l lane, seen []lane) bool {
		asleep := 0
		for _, z := range sleepers {
			if awaited := s.awaitedLane(z); awaited.sharesSetWith(l) && s.slotsOf(z, l) > 0 {
				if awaited != l && !slices.Contains(seen, awaited) && !stalled(awaited, append(seen, l)) {
					return false
				}
				asleep += s.slotsOf(z, l)
			}
		}
		return asleep >= max(s.Slots[l], s.slotsTaken(l))
	}
	for l := range lanes {
		if l.sharesSetWith(s.awaitedLane(t)) && s.slotsOf(t, l) > 0 && stalled(l, nil) {
			return true
		}
	}
	return false
}

// help returns the steps, any one of which t could take to end its own wait.
func (s *state) help(t id) (steps []func(*state)) {
	w := s.tasks[t].wait
	switch other := w.awaits; {
	case w.forRoom && s.tasks[other].phase == blocked:
		return append(steps, func(s *state) { s.overflow(other) })
	case w.forRoom && s.welcomes(other):
		return append(steps, func(s *state) { s.hold(other) })
	case w.forRoom:
		return nil
	case w.group == direct:
		return s.helpWith(t, other)
	}
	for _, other := range s.where(func(_ *task, r *request) bool { return r.Lane == w.group }) {
		steps = append(steps, s.helpWith(t, other)...)
		if f := &s.tasks[other]; f.phase == waiting && !f.summoned && s.Slots[w.group] == 0 {
			break // the oldest first
		}
	}
	return steps
}

// mayHavePassedAll reports whether t, which looks once at each function of its group, may have looked at all
// those that it could run now before it could.
func (s *state) mayHavePassedAll(t id) bool {
	l := s.tasks[t].group
	return s.count(func(t *task, r *request) bool { return r.Lane == l && t.summoned }) > 0 &&
		(s.Slots[l] > 0 || s.count(func(t *task, r *request) bool { return r.Lane == l && t.phase == waiting && !t.summoned }) == 0)
}

// helpWith is help for one task that t waits for.
func (s *state) helpWith(t, other id) (steps []func(*state)) {
	run := func(other id) []func(*state) {
		if s.calledOff(other) != 0 {
			return append(steps, func(s *state) { s.drop(other, s.calledOff(other)) })
		}
		if s.tasks[other].sheddable {
			steps = append(steps, func(s *state) {
				s.shed++
				s.drop(other, saturated|overloaded)
			})
		}
		return append(steps, func(s *state) {
			s.tasks[other].hasSlot = s.Slots[s.requests[other].Lane] > 0
			s.startAbove(t, other, inline)
			s.stir()
		})
	}
	switch l, phase := s.requests[other].Lane, s.tasks[other].phase; {
	case phase == blocked:
		return append(steps, func(s *state) {
			s.unlist(other)
			s.tasks[other].phase, s.tasks[other].summoned = overflowing, true
		})
	case phase == gated && s.welcomes(other):
		return append(steps, func(s *state) { s.hold(other) })
	case phase == waiting && s.isDue(other):
		return run(other)
	case phase != held:
		return nil
	case (s.slotsTaken(l) < s.Slots[l] || s.slotsOf(t, l) > 0) && s.rateAllows(l):
		if l.isKey() && s.Slots[l] == 1 {
			return run(s.firstOf(s.held, l)) // a key keeps its order
		}
		return run(other)
	default:
		for _, ahead := range s.where(func(t *task, r *request) bool { return t.hasSlot && r.Lane == l }) {
			steps = append(steps, s.helpWith(t, ahead)...)
		}
		return steps
	}
}

// needs reports whether from cannot end before the running task to has.
func (s *state) needs(from, to id) bool {
	task := &s.tasks[from]
	switch {
	case from == 0 || from == to:
		return from == to
	case task.group != direct:
		return s.needs(task.guest, to) || s.groupNeeds(task.group, to)
	}
	return s.needs(task.guest, to) || s.needs(task.awaits, to)
}

func (s *state) groupNeeds(l lane, to id) bool {
	functions := s.where(func(t *task, r *request) bool { return t.Running && r.Lane == l })
	return slices.ContainsFunc(functions, func(t id) bool { return s.needs(t, to) })
}
