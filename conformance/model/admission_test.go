package model

import (
	"cmp"
	"slices"

	"github.com/executor/executor"
)

func (m *moves) ofSubmitters() {
	s := m.from
	for _, t := range s.where(inPhase(judged)) { // whether it sheds wisely is for the simulation of overloads to say
		m.must(func(s *state) { s.enter(t) })
		m.must(func(s *state) {
			s.shed++
			s.refuse(t, saturated|overloaded)
		})
	}
	for _, t := range s.where(inPhase(arriving)) {
		m.must(func(s *state) { s.arrive(t) })
	}
	for _, t := range s.where(inPhase(placing)) {
		m.must(func(s *state) { s.place(t) })
	}
	for _, t := range s.where(inPhase(overflowing)) {
		m.must(func(s *state) { s.overflow(t) })
	}
	for _, t := range s.where(inPhase(rejoining)) {
		m.must(func(s *state) { s.tasks[t].phase, s.blocked = blocked, line("").with(t)+s.blocked })
	}
	for _, l := range []line{s.blocked, s.gated} {
		for _, reason := range []func(id) why{
			func(t id) why { return onlyIf(!s.welcomes(t), shutdown) },
			func(t id) why { return onlyIf(s.tasks[t].cut != 0, s.tasks[t].cut.asError()) },
			func(t id) why { return onlyIf(s.now >= s.tasks[t].givesUp, saturated) },
			s.calledOff,
		} {
			m.inTurn(l.ids(), func(t id) bool { return reason(t) != 0 }, func(s *state, t id) { s.refuse(t, reason(t)) })
		}
		for _, t := range l.ids() {
			if s.now >= s.tasks[t].startBy {
				m.must(func(s *state) {
					s.expired++
					s.refuse(t, saturated|overloaded)
				})
			}
		}
	}
	if s.blocked == "" {
		return
	}
	if first := id(s.blocked[0]); s.welcomes(first) && s.hasRoom(first) {
		m.must(func(s *state) {
			s.unlist(first)
			if s.tasks[first].phase = placing; s.workers >= max(s.core, 1, s.workersNeeded()) {
				s.place(first)
			}
		})
		for l := range lanes {
			if s.isReady(l) && s.run < executor.Stopping && s.workers >= max(s.core, 1, s.workersNeeded()) {
				m.may(func(s *state) { // a lane may push its next task between first's ticket and its place in the queue
					s.unlist(first)
					s.tasks[first].phase = placing
					s.giveSlot(s.firstOf(s.held, l))
					s.place(first)
				})
			}
		}
	}
}

func onlyIf(holds bool, err why) why {
	if holds {
		return err
	}
	return 0
}

// welcomes reports whether the pool's state lets t in.
func (s *state) welcomes(t id) bool {
	r := &s.requests[t]
	if r.Lane == sidePool {
		return s.side == executor.Running
	}
	return s.run == executor.Running ||
		s.run == executor.ShuttingDown && r.Lends && r.Lane.isGroup() && s.requests[r.Adder].Lane == r.Lane
}

// overflows reports whether t is accepted however full the pool is.
func (s *state) overflows(t id) bool {
	r := &s.requests[t]
	return r.Entry == groupGo && r.Lends && s.requests[r.Adder].Lane != sidePool
}

// unfinished counts the tasks that take room in the pool.
func (s *state) unfinished() int {
	return s.telling + s.count(func(t *task, _ *request) bool { return t.phase == placing || t.phase == waiting || t.phase == onWorker })
}

func (s *state) hasRoom(t id) bool {
	beyondQueue := s.unfinished() - s.capacity
	switch {
	case !s.isDue(t) && len(s.queue) >= s.capacity:
		return false
	case beyondQueue < s.max:
		return true
	case s.workers > s.max:
		return len(s.queue) < s.capacity && beyondQueue < s.workers
	}
	// Tasks that are not due keep none that is from a free worker.
	return s.scheduled() && s.isDue(t) && s.next() == 0 && s.unfinished() < s.workers+len(s.queue)
}

// workersNeeded returns a worker for each task that the queue has no room for, or under grow-first for each.
func (s *state) workersNeeded() int {
	if s.GrowFirst || s.Kind == "cached" || s.Sheds && !s.keepsOrder() {
		return min(s.unfinished(), s.max)
	}
	return min(s.unfinished()-s.capacity, s.max)
}

func (s *state) enter(t id) {
	if s.tasks[t].phase = arriving; s.Slots[s.requests[t].Lane] > 0 {
		s.enterLane(t)
	}
}

func (s *state) arrive(t id) {
	switch r := &s.requests[t]; {
	case !s.welcomes(t):
		s.refuse(t, shutdown)
	case s.hasRoom(t):
		s.place(t)
	case s.overflows(t):
		s.overflow(t)
	case r.Entry == groupTryGo:
		s.refuse(t, saturated)
	case r.Lane.isGroup() || r.Lane.isKey() && r.OnFull == inherit:
		s.block(t)
	default:
		s.reject(t)
	}
}

// place gives a task that has room to a new worker below core, or to one that is needed, or else to the queue.
func (s *state) place(t id) {
	s.tasks[t].phase = placing
	switch {
	case !s.welcomes(t):
		s.refuse(t, shutdown)
		return
	case s.grow(t, max(s.core, 1)) || s.grow(t, s.workersNeeded()):
	case !s.isDue(t) && len(s.queue) >= s.capacity: // another was quicker
		s.tasks[t].phase = rejoining
		return
	default:
		s.enqueue(t)
	}
	s.answer(t, 0)
}

// grow starts a worker if there are fewer than bound, and reports whether it took t. In a pool that keeps an
// order, t cannot overtake the queue.
func (s *state) grow(t id, bound int) bool {
	if s.workers >= bound {
		return false
	}
	s.hire()
	if s.keepsOrder() && (!s.isDue(t) || s.queue != "") {
		s.coming++
		return false
	}
	if err := s.calledOff(t); err != 0 {
		s.dropOnWorker(t, err)
	} else {
		s.start(t, onWorker)
	}
	return true
}

// push queues a task whatever the capacity. If that leaves a task without a worker, the pool grows to core.
func (s *state) push(t id) {
	if s.enqueue(t); s.unfinished() > s.workers && s.workers < s.core {
		s.prestarts++
	}
}

func (s *state) overflow(t id) {
	if !s.welcomes(t) {
		s.refuse(t, shutdown)
		return
	}
	s.enqueue(t)
	s.answer(t, 0)
}

func (s *state) block(t id) {
	s.tasks[t].phase = blocked
	s.blocked = s.blocked.with(t)
}

func (s *state) reject(t id) {
	r := &s.requests[t]
	s.tasks[t].inPolicy = true
	switch cmp.Or(r.OnFull, s.policy) {
	case callerRuns:
		if r.periodic() || !s.isDue(t) {
			s.refuse(t, saturated)
		} else {
			s.startAbove(r.Adder, t, onCaller)
		}
	case discardOldest:
		for s.stamp(t); s.evictFor(t); {
			if s.hasRoom(t) {
				s.place(t)
				return
			}
		}
		fallthrough
	case discard:
		s.discard(t)
	case blockFor:
		s.tasks[t].givesUp = s.now + blockLimit
		fallthrough
	case block:
		s.block(t)
	default:
		s.refuse(t, saturated)
	}
}

func (s *state) discard(t id) {
	s.rejected++
	s.answer(t, 0)
	s.drop(t, discarded)
}

// evictFor drops the oldest queued task, or from a sorted queue the last that comes after t.
func (s *state) evictFor(t id) bool {
	sorted := s.Kind == "priority" || s.scheduled()
	victims := slices.DeleteFunc(s.queue.ids(), func(v id) bool { return s.requests[v].Lane != direct || sorted && !s.before(t, v) })
	if len(victims) == 0 || s.capacity == 0 {
		return false
	}
	if sorted {
		slices.Reverse(victims)
	}
	s.drop(victims[0], discarded)
	return true
}

// answer makes t's submission return.
func (s *state) answer(t id, refusal why) {
	task, r := &s.tasks[t], &s.requests[t]
	task.Returned, task.inPolicy, task.givesUp = true, false, never
	switch {
	case r.Entry == groupTryGo && refusal != 0:
		task.Refusal = unknown // it returns only false
	case r.Entry != groupGo:
		task.Refusal = refusal
	}
	if r.Adder != 0 {
		s.resume(r.Adder)
	}
}

func (s *state) refuse(t id, err why) {
	if s.tasks[t].inPolicy {
		s.rejected++
	}
	s.answer(t, err)
	switch r := &s.requests[t]; {
	case r.Entry == groupGo && r.OnDrop: // Go has no other way to tell
		s.drop(t, err)
	case r.Entry == groupTryGo && err&saturated != 0 && s.lanes[r.Lane].cause == 0:
		s.end(t, 0)
	default:
		s.end(t, err)
	}
}
