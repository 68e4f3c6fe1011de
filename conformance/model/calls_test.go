package model

import (
	"slices"

	"github.com/executor/executor"
)

// This file has the model's side of each call that a user makes.

func (s *state) submit(t id) {
	r := &s.requests[t]
	s.born = t
	s.tasks[t] = task{phase: arriving, cut: onlyIf(r.Ended, abandoned), due: s.now + max(r.Delay, 0), givesUp: never, startBy: never}
	task := &s.tasks[t]
	if r.Delay == never {
		task.due = never
	} else if r.MaxWait {
		task.startBy = task.due + maxWait
	}
	if r.Adder != 0 {
		s.wait(r.Adder, wait{awaits: t, forRoom: true})
	}
	if r.Lends {
		task.cut = s.tasks[r.Adder].cause
	}
	switch err := s.calledOff(t); {
	case err != 0:
		s.refuse(t, (err | onlyIf(r.hasFuture() && !s.welcomes(t), shutdown)).plain())
	case !s.welcomes(t):
		s.refuse(t, shutdown)
	case r.Lane == sidePool:
		task.phase = sideQueued
		s.answer(t, 0)
	case s.Sheds && r.MaxWait && !r.delayed() && (s.unfinished() >= s.max || s.Slots[r.Lane] > 0 && !s.canStart(r.Lane)):
		task.phase, task.sheddable = judged, true
	default:
		s.enter(t)
	}
}

// finish ends t's body. how is 0, failed, panicked, exited, or canceled to return the context's Err.
func (s *state) finish(t id, how why) {
	task, r := &s.tasks[t], &s.requests[t]
	err, outcome := how, executor.Failed
	switch {
	case how == 0:
		outcome = executor.Succeeded
	case how == canceled && !task.overran:
		outcome = executor.Cancelled
	}
	if how == canceled && task.cause == timedOut {
		err = timedOut
	}
	if err&(panicked|exited) != 0 || outcome == executor.Failed && r.periodic() {
		s.reports++
	}
	if task.phase == onWorker || task.phase == inline {
		s.outcomes[outcome]++
	}
	if r.periodic() && outcome == executor.Cancelled {
		err = 0 // it is no failure
	}
	task.Running, task.cause, task.overran = false, 0, false
	task.phase, task.seat, task.outcome = ending, task.phase, err
}

func (s *state) cancel(t id) bool {
	task := &s.tasks[t]
	if task.Settled {
		return false
	}
	if !task.Running {
		s.drop(t, canceled)
	}
	s.resolve(t, canceled)
	s.interrupt(t, canceled)
	return true
}

// wait makes the body of t wait.
func (s *state) wait(t id, w wait) {
	if w.deadline == 0 {
		w.deadline = never
	} else {
		w.deadline += s.now
	}
	s.lanes[w.group].awaited = w.group != direct
	task := &s.tasks[t]
	task.Busy, task.wait = true, w
	task.urged = w.eager && task.cause == 0
}

func (s *state) resize(core, maximum int) bool {
	if s.single() || core < 0 || maximum < max(core, 1) {
		return false
	}
	s.prestarts = max(min(core-s.core, len(s.queue)), 0)
	s.core, s.max = core, maximum
	s.stir()
	return true
}

func (s *state) setCapacity(capacity int) bool {
	if capacity < 1 || !s.isElastic() {
		return false
	}
	s.capacity = capacity
	return true
}

func (s *state) setExpiry(keepAlive ticks, coreTimeout bool) bool {
	if keepAlive < 0 || keepAlive == 0 && coreTimeout {
		return false
	}
	if keepAlive < s.keepAlive {
		s.stirred = 0
		for i := range s.idle {
			s.expiry[i] = min(s.expiry[i], s.now+keepAlive)
		}
	}
	s.keepAlive, s.coreTimeout = keepAlive, coreTimeout
	s.stir()
	return true
}

func (s *state) setPolicy(p policy) bool {
	if p == callerRuns && s.single() {
		return false
	}
	s.policy = p
	return true
}

func (s *state) prestartAll() (n int) {
	for s.spawn(s.core) {
		n++
	}
	return n
}

// remove drops the queued tasks that match accepts, and returns them.
func (s *state) remove(err why, match func(id) bool) []id {
	return s.dropAll(slices.DeleteFunc(s.queue.ids(), func(t id) bool { return s.calledOff(t) != 0 || !match(t) }), err)
}

func (s *state) dropAll(tasks []id, err why) []id {
	for _, t := range tasks {
		s.drop(t, err)
	}
	return tasks
}

func (s *state) shutdown() {
	s.run = max(s.run, executor.ShuttingDown)
	s.purging = true
	s.stir()
}

// drain starts a Drain whose deadline comes before the next tick.
func (s *state) drain() {
	s.shutdown()
	s.draining, s.purgingLate, s.droppedLate = true, true, false
}

func (s *state) shutdownNow() []id {
	s.run = max(s.run, executor.Stopping)
	unstarted := (s.queue + s.held).ids()
	for _, t := range s.where(func(t *task, r *request) bool { return t.Running && r.Lane != sidePool }) {
		if s.interrupt(t, shutdown); s.requests[t].Lane.isGroup() {
			s.cancelGroup(s.requests[t].Lane, shutdown)
		}
	}
	return s.dropAll(unstarted, shutdown)
}

func (s *state) stopSide() []id {
	s.side = executor.Stopping
	for _, t := range s.where(inPhase(onSide)) {
		s.interrupt(t, shutdown)
	}
	return s.dropAll(s.where(inPhase(sideQueued)), shutdown)
}

// runOutOfTime ends a Drain.
func (s *state) runOutOfTime() {
	if s.draining {
		s.draining = false
		s.reports += uint64(len(s.shutdownNow()))
	}
}

func (s *state) tick() {
	s.now++
	// A task that was dropped or joined ahead of its time may still wake a worker when that comes.
	if s.scheduled() && s.count(func(t *task, _ *request) bool { return t.phase == over && t.due == s.now }) > 0 {
		s.stir()
	}
}

// view is all that the test can see.
type view struct {
	State    executor.State
	Reports  uint64
	Outcomes [executor.Dropped + 1]uint64 // that an observer has heard of
	Groups   [lanes]result
	Tasks    [maxTasks]sight

	answers
}

// answers is the part of a view that needs calls to the pool or to a task's context. Those could prompt the
// pool to catch up on work that it had put off, so the test leaves them out at times.
type answers struct {
	Stats    executor.Stats
	KeysIdle bool
	Results  [maxTasks]result
	Causes   [maxTasks]why
}

func (s *state) view(deep bool) view {
	v := view{State: s.run, Reports: s.reports}
	if s.Observed {
		v.Outcomes = s.outcomes
	}
	for l, g := range s.lanes {
		if g.Settled {
			v.Groups[l] = g.result
		}
	}
	for t := range s.born + 1 {
		v.Tasks[t] = s.tasks[t].sight
	}
	if !deep {
		return v
	}
	for t := range s.born + 1 {
		v.Results[t], v.Causes[t] = s.tasks[t].result, s.tasks[t].cause
	}
	v.KeysIdle = s.isEmpty(key0) && s.isEmpty(key1)
	completed := s.outcomes[executor.Succeeded] + s.outcomes[executor.Failed] + s.outcomes[executor.Cancelled]
	v.Stats = executor.Stats{
		CorePoolSize: s.core, MaximumPoolSize: s.max, KeepAlive: s.keepAlive.duration(), CoreTimeout: s.coreTimeout,
		PoolSize: s.workers, LargestPoolSize: s.largest, ActiveCount: s.workers - s.idle,
		QueueLen: len(s.queue), QueueCap: s.capacity, HeldCount: len(s.held), BlockedSubmitters: len(s.blocked),
		TaskCount: completed + uint64(s.workers-s.idle+len(s.queue)), CompletedTaskCount: completed,
		FailedTaskCount: s.outcomes[executor.Failed], RejectedTaskCount: s.rejected,
		ShedTaskCount: s.shed, ExpiredTaskCount: s.expired, DroppedTaskCount: s.outcomes[executor.Dropped],
	}
	return v
}
