package model

import (
	"cmp"
	"slices"

	"github.com/executor/executor"
)

// This file has what the pool does by itself. calls_test.go has what the user does to it.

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
	next := s.next()
	switch {
	case s.idle == 0:
	case s.workers > s.max || s.run >= executor.Stopping:
		m.must(func(s *state) { s.retire(s.idle - 1) })
	case len(next) > 0:
		for _, t := range next {
			m.must(func(s *state) { s.handOver(t) })
			if s.now >= s.expiry[0] { // a worker whose time is up looks once more
				m.may(func(s *state) { s.handTo(0, t) })
			}
		}
		// With nothing to take from the queue, its turn goes to the first blocked submitter.
		if s.run == executor.Running && s.dueHead(s.queue) == nil {
			for _, t := range s.dueHead(s.blocked) {
				m.must(func(s *state) {
					s.handOver(t)
					s.answer(t, 0)
				})
			}
		}
	default:
		m.ofIdleWorkers()
	}

	if s.preparing > 0 {
		m.must(func(s *state) {
			s.preparing--
			s.stale = true
			s.rest()
		})
	}
	if s.stale {
		m.must(func(s *state) { s.stale = false })
	}
	if s.prestarts > 0 {
		m.must(func(s *state) {
			s.prestarts--
			s.spawn(s.core)
		})
	}
	if s.owed > 0 {
		m.must(func(s *state) {
			s.owed--
			s.spawn(s.max)
		})
	}
	if s.workers == 0 && s.queued() > 0 {
		m.must(func(s *state) { s.spawn(1) })
	}
	if s.GrowFirst && s.queued() > s.idle+s.preparing {
		// Goroutines that see the same task waiting may each start a worker for it.
		for n := 1; n <= 3; n++ {
			m.must(func(s *state) {
				for range n {
					s.spawn(s.max)
				}
			})
		}
	}
	if s.run != executor.Running && s.workers+s.owed == 0 &&
		s.where(func(t *task, _ *request) bool { return t.phase != over }) == nil {
		m.must(func(s *state) { s.run = executor.Terminated })
	}
}

func (m *moves) ofIdleWorkers() {
	s := m.from
	dry := s.run == executor.ShuttingDown && s.queued() == 0 && s.lanesAreIdle(0, lanes)
	surplus := (s.coreTimeout || s.workers > s.core) && (s.workers > 1 || s.queued() == 0)
	for i, expiry := range s.expiry[:s.idle] {
		switch retire := func(s *state) { s.retire(i) }; {
		case dry && s.idle == s.workers, surplus && s.now >= max(expiry, s.stirred):
			m.must(retire)
		case dry, surplus && s.now >= expiry:
			m.may(retire)
		}
	}
}

func (m *moves) ofSubmitters() {
	s := m.from
	for _, t := range s.inPhase(arriving) {
		m.must(func(s *state) { s.arrive(t) })
		m.squeezeIn(t)
	}
	for _, t := range s.inPhase(aside) {
		m.must(func(s *state) { s.tasks[t].phase, s.blocked = blocked, line("").with(t)+s.blocked })
	}
	for _, t := range s.inPhase(resuming) {
		m.must(func(s *state) { s.resume(t) })
	}
	for _, l := range []line{s.blocked, s.gated} {
		m.inTurn(l.ids(), func(id) bool { return s.run != executor.Running }, func(s *state, t id) { s.refuse(t, shutdown) })
		m.inTurn(l.ids(), func(t id) bool { return s.tasks[t].abandoned }, func(s *state, t id) { s.refuse(t, contextEnded) })
		m.inTurn(l.ids(), func(t id) bool { return s.now >= s.tasks[t].givesUp }, func(s *state, t id) { s.refuse(t, saturated) })
	}
	if s.run != executor.Running {
		return
	}
	if s.blocked != "" {
		first := id(s.blocked[0])
		if s.Factory && s.workers > 0 && !s.isDue(first) {
			m.may(func(s *state) { s.admit(first) }) // once it has waited for a factory, it starts no more workers
		} else {
			m.must(func(s *state) { s.admit(first) })
		}
		m.must(func(s *state) { s.offer(first) }) // whoever made room may admit it
		m.squeezeIn(first)
		if s.Factory && s.keepsOrder() && s.workers < s.max {
			m.may(func(s *state) { // it starts a worker that is not its own, and lets others by meanwhile
				s.unlist(first)
				s.tasks[first].phase = aside
				s.spawn(s.max)
			})
		}
	}
	var served [groups + 1]bool // each backlog serves its own line in order
	for _, t := range s.gated.ids() {
		lane := s.requests[t].Lane
		if backlog := min(lane, groups); !served[backlog] && !s.backlogIsFull(lane) {
			served[backlog] = true
			m.must(func(s *state) { s.enterLane(t) })
		}
	}
}

// squeezeIn queues a due task beyond the capacity, for a worker that may yet turn out to have found
// another: a free one of a scheduled pool, or one that was in its factory a moment ago.
func (m *moves) squeezeIn(t id) {
	switch s := m.from; {
	case !s.welcomes(t) || !s.isDue(t):
	case s.scheduled() && (s.idle+s.preparing > 0 || s.stale):
		m.may(func(s *state) { s.accept(t) })
	case s.stale && s.workers >= s.max:
		m.may(func(s *state) { s.queueForPreparing(t, s.preparing+1) })
	}
}

func (m *moves) ofWaiters() {
	s := m.from
	m.inTurn(s.where(func(t *task, r *request) bool { return t.Running && t.Cause == 0 && r.Timeout }),
		func(t id) bool { return s.now >= s.tasks[t].began+runLimit },
		func(s *state, t id) { s.tasks[t].Cause = timedOut })
	for t := id(1); t <= s.born; t++ {
		task := &s.tasks[t]
		if task.phase == waiting && task.abandoned && s.requests[t].hasFuture() {
			m.must(func(s *state) { s.drop(t, contextEnded) })
		}
		switch other := task.awaits; {
		case !task.Joining || task.hosts != 0:
		case task.Cause != 0 || s.tasks[other].Settled:
			m.must(func(s *state) { s.tasks[t].Joining, s.tasks[t].awaits = false, 0 })
		case s.tasks[other].phase == waiting && s.isDue(other):
			m.must(func(s *state) {
				s.tasks[t].hosts = other
				s.start(other, onJoiner)
				s.stir()
			})
		}
	}
	for lane := range uint8(groups) {
		if g := s.groups[lane]; g.waiting && !g.returned && s.inLane(lane) == 0 {
			m.must(func(s *state) {
				s.groups[lane].returned = true
				s.cancelGroup(lane, canceled)
			})
		}
	}
}

// spawn starts a worker without a task, if there are fewer than bound and it could have work.
func (s *state) spawn(bound int) bool {
	if s.workers >= bound || s.run >= executor.Stopping || s.run == executor.ShuttingDown && s.queued() == 0 {
		return false
	}
	if s.hire(); s.Factory {
		s.preparing++
	} else {
		s.rest()
	}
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

// rest makes a worker idle.
func (s *state) rest() {
	s.expiry[s.idle] = s.now + s.keepAlive
	s.idle++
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

// handOver gives t to the worker that has been idle for the shortest time.
func (s *state) handOver(t id) { s.handTo(s.idle-1, t) }

func (s *state) handTo(worker int, t id) {
	s.wake(worker)
	s.start(t, onWorker)
	if s.scheduled() {
		s.stale = true
	}
}

func (s *state) start(t id, seat phase) {
	s.unlist(t)
	s.stamp(t) // so that states do not differ by how t got here
	task, r := &s.tasks[t], &s.requests[t]
	task.phase, task.began, task.Running = seat, s.now, true
	task.Runs++
	switch {
	case r.Entry == groupGo:
		task.Cause = s.groups[r.Lane].cause
	case r.hasFuture() && task.abandoned:
		task.Cause = abandoned
	}
}

// answer makes t's submission return.
func (s *state) answer(t id, refusal why) {
	task := &s.tasks[t]
	if task.Returned = true; s.requests[t].Entry != groupGo {
		task.Refusal = refusal
	}
	task.inPolicy, task.grown, task.givesUp = false, false, never
}

// admission is what comes of showing a task to the pool.
type admission uint8

const (
	admitted  admission = iota
	undecided           // a free worker is about to make room
	full
)

// admit tries a new worker below core, the queue, and a new worker below maximum.
func (s *state) admit(t id) admission {
	eager := s.workers < max(s.core, 1) || s.GrowFirst && s.workers < s.max && s.idle+s.preparing <= s.queued()
	grown := s.tasks[t].grown
	s.tasks[t].grown = false
	if eager && !grown && s.grow(t) || s.offer(t) {
		return admitted
	}
	for s.idle == 0 || s.workers <= s.max && len(s.next()) == 0 {
		if s.workers >= s.max {
			return s.queueForPreparing(t, s.preparing)
		}
		if s.grow(t) || s.offer(t) {
			return admitted
		}
	}
	s.tasks[t].grown = grown || eager
	return undecided
}

// queueForPreparing makes room for one task for each free worker that is still in its factory.
func (s *state) queueForPreparing(t id, preparing int) admission {
	switch {
	case preparing == 0 || !s.isDue(t):
		return full
	case s.isElastic() && len(s.queue) < s.capacity+preparing:
		s.accept(t)
	case !s.isElastic() && len(s.ready) < preparing:
		s.resume(t)
		s.answer(t, 0)
	default:
		return full
	}
	return admitted
}

// grow starts a worker, and reports whether it took t. In a pool that keeps an order, t cannot
// overtake the queue.
func (s *state) grow(t id) bool {
	s.hire()
	if s.keepsOrder() && (!s.isDue(t) || s.queued() > 0) {
		s.rest()
		return false
	}
	s.start(t, onWorker)
	s.answer(t, 0)
	return true
}

// offer queues t, or failing that gives it to an idle worker that has nothing else to do.
func (s *state) offer(t id) bool {
	switch {
	case len(s.queue) < s.capacity:
		s.accept(t)
	case s.idle > 0 && s.workers <= s.max && s.isDue(t) && len(s.next()) == 0:
		s.handOver(t)
		s.answer(t, 0)
	default:
		return false
	}
	return true
}

func (s *state) accept(t id) {
	s.unlist(t)
	s.stamp(t)
	s.enqueue(t)
	s.answer(t, 0)
}

// stamp makes a task without a delay due as of now.
func (s *state) stamp(t id) {
	if r := &s.requests[t]; r.Entry != schedule && !r.periodic() {
		s.tasks[t].due = s.now
	}
}

// welcomes reports whether the pool's state lets t in.
func (s *state) welcomes(t id) bool {
	r := &s.requests[t]
	adder := &s.requests[r.Adder]
	return s.run == executor.Running ||
		s.run == executor.ShuttingDown && r.Adder != 0 && adder.Entry == groupGo && adder.Lane == r.Lane
}

func (s *state) arrive(t id) {
	r := &s.requests[t]
	switch {
	case !s.welcomes(t):
		s.refuse(t, shutdown)
	case s.admit(t) != full:
	case r.Adder != 0:
		s.resume(t)
		s.answer(t, 0)
	case r.backlogged():
		s.block(t)
	default:
		s.reject(t)
	}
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
			s.start(t, onCaller)
		}
	case discardOldest:
		for s.stamp(t); s.evictFor(t); {
			if s.offer(t) {
				return
			}
		}
		fallthrough
	case discard:
		s.rejected++
		s.answer(t, 0)
		s.drop(t, discarded)
	case blockFor:
		s.tasks[t].givesUp = s.now + blockLimit
		fallthrough
	case block:
		s.block(t)
	default:
		s.refuse(t, saturated)
	}
}

// evictFor drops the oldest queued task, or from a sorted queue the last that comes after t.
func (s *state) evictFor(t id) bool {
	sorted := s.Kind == "priority" || s.scheduled()
	victims := slices.DeleteFunc(s.queue.ids(), func(v id) bool { return s.requests[v].backlogged() || sorted && !s.before(t, v) })
	if len(victims) == 0 {
		return false
	}
	if sorted {
		slices.Reverse(victims)
	}
	s.drop(victims[0], discarded)
	return true
}

// enterLane moves t into its backlog.
func (s *state) enterLane(t id) {
	s.unlist(t)
	if s.laneIsFull(s.requests[t].Lane) {
		s.tasks[t].phase = held
		s.held = s.held.with(t)
		s.answer(t, 0)
	} else {
		s.tasks[t].phase = arriving
	}
}

// resume admits a task that may be neither refused nor kept waiting.
func (s *state) resume(t id) {
	s.unlist(t)
	s.stamp(t)
	if len(s.queue) < s.capacity {
		s.enqueue(t)
		return
	}
	s.tasks[t].phase = waiting
	s.ready = s.ready.with(t)
	s.stir()
}

func (s *state) refuse(t id, err why) {
	if s.tasks[t].inPolicy {
		s.rejected++
	}
	s.answer(t, err)
	s.end(t, err)
}

func (s *state) drop(t id, err why) {
	if s.dropped++; s.scheduled() {
		s.stir() // the last worker may have been waiting for t
	}
	task, r := &s.tasks[t], &s.requests[t]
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

// end takes t out of the pool for good, and lets the next of its lane in.
func (s *state) end(t id, err why) {
	s.unlist(t)
	r := &s.requests[t]
	s.tasks[t].phase = over
	if r.Entry == groupGo && err != 0 {
		s.failGroup(r.Lane, err)
	}
	if !r.backlogged() || s.run >= executor.Stopping || s.laneIsFull(r.Lane) {
		return
	}
	if i := slices.IndexFunc(s.held.ids(), func(next id) bool { return s.requests[next].Lane == r.Lane }); i >= 0 {
		next := id(s.held[i])
		s.unlist(next)
		s.tasks[next].phase = resuming
	}
}

func (s *state) failGroup(lane uint8, err why) {
	g := &s.groups[lane]
	if !g.returned && (g.errs == 0 || s.Collects[lane]) {
		g.errs |= err
	}
	if !s.Collects[lane] {
		s.cancelGroup(lane, err)
	}
}

func (s *state) cancelGroup(lane uint8, cause why) {
	if g := &s.groups[lane]; g.cause == 0 {
		g.cause = cause
		s.interrupt(cause, func(_ *task, r *request) bool { return r.Entry == groupGo && r.Lane == lane })
	}
}

// interrupt ends the contexts of the running tasks that match accepts.
func (s *state) interrupt(cause why, match func(*task, *request) bool) {
	for _, t := range s.where(match) {
		s.interruptTask(t, cause)
	}
}

func (s *state) interruptTask(t id, cause why) {
	if task := &s.tasks[t]; task.Running && task.Cause == 0 {
		task.Cause = cause
	}
}
