package model

import (
	"slices"

	"github.com/executor/executor"
)

// This file and those on admission, lanes and waits have what the pool does by itself. calls_test.go has
// what the user does to it.

// settle returns every resting state that the given ones can reach.
func settle(from []state) (resting []state) {
	seen := map[state]bool{}
	for len(from) > 0 {
		s := from[len(from)-1]
		from = from[:len(from)-1]
		if seen[s] {
			continue
		}
		seen[s] = true
		m := moves{from: &s, next: from}
		m.ofWorkers()
		m.ofSubmitters()
		m.ofTasks()
		m.ofShutdown()
		m.ofLanes()
		m.ofWaiters()
		if from = m.next; !m.restless {
			resting = append(resting, s)
		}
	}
	return resting
}

// moves collects the steps that are possible from one state.
type moves struct {
	from     *state
	next     []state
	restless bool // the pool must not stay as it is
}

func (m *moves) may(step func(*state)) bool {
	s := *m.from
	step(&s)
	if s == *m.from {
		return false
	}
	m.next = append(m.next, s)
	return true
}

func (m *moves) must(step func(*state)) { m.restless = m.may(step) || m.restless }

// inTurn is must for the first of the tasks that is ready. It is for steps whose order among
// themselves makes no difference, and of which n would otherwise pass through 2^n states.
func (m *moves) inTurn(tasks []id, ready func(id) bool, step func(*state, id)) {
	if i := slices.IndexFunc(tasks, ready); i >= 0 {
		m.must(func(s *state) { step(s, tasks[i]) })
	}
}

func (m *moves) ofWorkers() {
	s := m.from
	switch t := s.next(); {
	case s.idle == 0:
	case s.workers > s.max || s.run >= executor.Stopping:
		m.must(func(s *state) { s.retire(s.idle - 1) })
	case t != 0:
		m.handOver(t, s.idle-1, m.must)
		if s.now >= s.expiry[0] { // a worker whose time is up looks once more
			m.handOver(t, 0, func(step func(*state)) { m.may(step) })
		}
	default:
		m.ofIdleWorkers()
	}

	if s.coming > 0 && !s.mustPush() { // a worker sends in the next of a lane before it looks for more
		m.must(func(s *state) {
			s.coming--
			s.expiry[s.idle] = s.now + s.keepAlive
			s.idle++
		})
	}
	if s.telling > 0 {
		m.must(func(s *state) { s.telling, s.coming = s.telling-1, s.coming+1 })
	}
	if s.dying > 0 {
		m.must(func(s *state) { s.dying, s.workers, s.owed = s.dying-1, s.workers-1, s.owed+1 })
	}
	if s.owed > 0 {
		m.must(func(s *state) {
			s.owed--
			s.spawn(s.max)
		})
	}
	if s.prestarts > 0 {
		m.must(func(s *state) {
			s.prestarts--
			s.spawn(s.core)
		})
	}
	if s.queue != "" {
		m.must(func(s *state) { s.spawn(max(s.workersNeeded(), 1)) })
	}
	if s.run != executor.Running && s.workers+s.owed == 0 &&
		s.count(func(t *task, r *request) bool { return t.phase != over && r.Lane != sidePool }) == 0 {
		m.must(func(s *state) { s.run = executor.Terminated })
	}
}

// handOver lets an idle worker take t. In a scheduled pool, the last one to stop being idle replaces a core
// worker that has expired. It may count as the last if the others have only just come to rest.
func (m *moves) handOver(t id, worker int, move func(func(*state))) {
	s := m.from
	regrows := s.scheduled() && s.workers < s.core && len(s.queue) > 1
	take := func(fate func(*state)) {
		for prestarts := range 2 {
			if prestarts == 0 && (!regrows || s.idle > 1) || prestarts == 1 && regrows {
				move(func(s *state) {
					s.wake(worker)
					s.prestarts += prestarts
					fate(s)
				})
			}
		}
	}
	if err := s.calledOff(t); err != 0 {
		take(func(s *state) { s.dropOnWorker(t, err) })
		return
	}
	take(func(s *state) { s.start(t, onWorker) })
	if s.tasks[t].sheddable {
		take(func(s *state) {
			s.shed++
			s.dropOnWorker(t, saturated|overloaded)
		})
	}
}

func (s *state) dropOnWorker(t id, err why) {
	if s.drop(t, err); s.requests[t].OnDrop || s.observed {
		s.telling++
	} else {
		s.coming++
	}
}

func (m *moves) ofIdleWorkers() {
	s := m.from
	dry := s.run == executor.ShuttingDown && s.queue == ""
	surplus := (s.coreTimeout || s.workers > s.core) && (s.workers > 1 || s.queue == "")
	for i, expiry := range s.expiry[:s.idle] {
		switch retire := func(s *state) { s.retire(i) }; {
		case dry && s.idle == s.workers, surplus && s.now >= max(expiry, s.stirred):
			m.must(retire)
		case dry, surplus && s.now >= expiry:
			m.may(retire)
		}
	}
}

func (m *moves) ofTasks() {
	s := m.from
	overruns := func(t id) bool { return s.now >= s.tasks[t].began+runLimit }
	timeOut := func(s *state, t id) {
		s.tasks[t].overran = true
		s.interrupt(t, timedOut)
	}
	limited := s.where(func(t *task, r *request) bool { return t.Running && t.cause == 0 && r.Timeout })
	m.inTurn(limited, overruns, timeOut)
	for _, t := range limited {
		if r := &s.requests[t]; (r.Lends || r.Lane.isGroup()) && overruns(t) { // before something else ends its context
			m.must(func(s *state) { timeOut(s, t) })
		}
	}

	doomed := s.where(func(t *task, _ *request) bool { return t.phase == waiting || t.phase == held || t.phase == sideQueued })
	m.inTurn(doomed, func(t id) bool { return s.calledOff(t) != 0 }, func(s *state, t id) { s.drop(t, s.calledOff(t)) })
	for _, t := range doomed {
		if s.now >= s.tasks[t].startBy {
			m.must(func(s *state) {
				s.expired++
				s.drop(t, saturated|overloaded)
			})
		}
	}
	for _, t := range s.where(inPhase(ending)) {
		m.must(func(s *state) { s.conclude(t) })
	}
	if queued := s.where(inPhase(sideQueued)); queued != nil && s.count(inPhase(onSide)) == 0 && s.calledOff(queued[0]) == 0 {
		m.must(func(s *state) { s.start(queued[0], onSide) })
	}
}

func (m *moves) ofShutdown() {
	switch s := m.from; {
	case s.purging:
		m.must(func(s *state) {
			s.purging = false
			s.remove(shutdown, func(t id) bool {
				if s.requests[t].periodic() {
					return !s.KeepPeriodic
				}
				return s.DropDelayed && !s.isDue(t)
			})
		})
	case s.purgingLate:
		m.must(func(s *state) {
			late := s.remove(shutdown, func(t id) bool { return !s.isDue(t) })
			s.purgingLate, s.droppedLate, s.reports = false, len(late) > 0, s.reports+uint64(len(late))
		})
	}
}

// spawn starts a worker without a task, if there are fewer than bound and it could have work.
func (s *state) spawn(bound int) bool {
	if s.workers >= bound || s.run >= executor.Stopping || s.run == executor.ShuttingDown && s.queue == "" {
		return false
	}
	s.hire()
	s.coming++
	return true
}

func (s *state) hire() {
	if s.scheduled() {
		// Another may have stayed past its time only because it was the last, or may take a task
		// before this one has reached the queue.
		s.stir()
	}
	s.workers++
	s.largest = max(s.largest, s.workers)
}

func (s *state) wake(i int) {
	s.idle = len(slices.Delete(s.expiry[:s.idle], i, i+1))
}

func (s *state) retire(i int) {
	s.wake(i)
	s.workers--
}

// stir records an event that may wake the idle workers, whose keep-alive then starts again.
func (s *state) stir() { s.stirred = max(s.stirred, s.now+s.keepAlive) }

func (s *state) start(t id, seat phase) {
	s.unlist(t)
	s.stamp(t) // so that states do not differ by how t got here
	task, r := &s.tasks[t], &s.requests[t]
	task.phase, task.began, task.Running, task.cause = seat, s.now, true, s.lanes[r.Lane].cause
	task.Runs++
	if r.hasFuture() {
		task.cause = task.cut
	}
	if l := &s.lanes[r.Lane]; r.Lane.isKey() && s.Every > 0 {
		l.refilled = max(l.refilled, s.now) + s.Every
	}
}

// conclude tells the owner of a task that has run, and lets its goroutine go on.
func (s *state) conclude(t id) {
	task, r := &s.tasks[t], &s.requests[t]
	seat, err := task.seat, task.outcome
	s.tasks[task.host].guest = 0
	task.seat, task.outcome, task.host = 0, 0, 0
	switch {
	case seat == onCaller:
		s.rejected++
		s.answer(t, 0)
	case seat == onWorker && err == exited:
		s.dying++
	case seat == onWorker:
		s.coming++
	}
	if r.periodic() && (err == 0 || !r.Fragile) {
		s.repeat(t)
		return
	}
	s.resolve(t, err)
	s.end(t, err)
}

// repeat queues the next run of a series, whatever the capacity, or ends it.
func (s *state) repeat(t id) {
	task, r := &s.tasks[t], &s.requests[t]
	switch {
	case task.Settled:
		s.drop(t, canceled)
	case task.cut != 0:
		s.drop(t, task.cut.asError())
	case s.run >= executor.Stopping || s.run == executor.ShuttingDown && !s.KeepPeriodic:
		s.drop(t, shutdown)
	case r.Entry == fixedDelay:
		task.due = s.now + r.Period
		s.push(t)
	default:
		for task.due += r.Period; !r.CatchUp && task.due <= task.began; {
			task.due += r.Period
		}
		s.push(t)
	}
}

// calledOff returns why a task that has not started never will, or 0.
func (s *state) calledOff(t id) why {
	switch r := &s.requests[t]; {
	case r.hasFuture() && s.tasks[t].cut != 0:
		return s.tasks[t].cut.asError()
	case s.lanes[r.Lane].cause != 0 && !s.AlwaysRuns[r.Lane]:
		return s.lanes[r.Lane].cause.asError()
	}
	return 0
}

func (s *state) drop(t id, err why) {
	task, r := &s.tasks[t], &s.requests[t]
	if r.Lane != sidePool {
		s.outcomes[executor.Dropped]++
	}
	if s.scheduled() {
		s.stir() // the last worker may have been waiting for t
	}
	s.resolve(t, err)
	if r.OnDrop {
		task.Notices++
		task.Notice = err
	}
	s.end(t, err)
}

// resolve settles t's future, unless it has settled or there is none.
func (s *state) resolve(t id, err why) {
	if task := &s.tasks[t]; s.requests[t].hasFuture() && !task.Settled {
		task.Settled, task.Err = true, err
	}
}

// end takes t out of the pool and its lane for good.
func (s *state) end(t id, err why) {
	s.unlist(t)
	s.tasks[t].phase, s.tasks[t].hasSlot = over, false
	if l := s.requests[t].Lane; l.isGroup() && err != 0 {
		s.failGroup(l, err)
	}
}

// interrupt ends the context of t, if it is running, and the work that it has submitted.
func (s *state) interrupt(t id, cause why) {
	if task := &s.tasks[t]; task.Running && task.cause == 0 {
		task.cause = cause
		s.cutChildren(t, cause)
	}
}

// cutOff ends the context with which t was submitted. As the reason for a drop, the end of the user's
// context wins over that of a task in between.
func (s *state) cutOff(t id, cause why) {
	if task := &s.tasks[t]; task.cut == 0 || cause == abandoned {
		if task.cut = cause; s.requests[t].hasFuture() {
			s.interrupt(t, cause)
			s.cutChildren(t, cause) // even if t has returned
		}
	}
}

func (s *state) cutChildren(t id, cause why) {
	for _, child := range s.where(func(_ *task, r *request) bool { return r.Lends && r.Adder == t }) {
		s.cutOff(child, cause)
	}
}
