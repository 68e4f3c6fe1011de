package model

import (
	"slices"

	"github.com/executor/executor"
)

// This file has the model's side of each call that a user makes.

func (s *state) submit(t id) {
	r := &s.requests[t]
	s.born = t
	s.tasks[t] = task{phase: arriving, abandoned: r.Ended, due: s.now + max(r.Delay, 0), givesUp: never}
	if r.Delay == never {
		s.tasks[t].due = never
	}
	switch {
	case r.Ended && r.hasFuture() && !s.welcomes(t):
		s.refuse(t, contextEnded|shutdown)
	case r.Ended && r.hasFuture():
		s.refuse(t, contextEnded)
	case !s.welcomes(t):
		s.refuse(t, shutdown)
	case r.backlogged():
		if s.tasks[t].phase = gated; r.Adder == 0 && s.backlogIsFull(r.Lane) {
			s.gated = s.gated.with(t)
		} else {
			s.enterLane(t)
		}
	}
}

// finish ends t's body, with err being nil, failed, panicked or exited.
func (s *state) finish(t id, err why) {
	task, r := &s.tasks[t], &s.requests[t]
	task.Running, task.Cause = false, 0
	if err&(panicked|exited) != 0 || err != 0 && r.periodic() {
		s.reports++
	}
	if task.phase == onCaller {
		s.rejected++
		s.answer(t, 0)
	} else if s.completed++; err != 0 {
		s.failed++
	}
	switch {
	case task.phase == onJoiner:
		for i := range s.tasks {
			if s.tasks[i].hosts == t {
				s.tasks[i].hosts = 0
			}
		}
	case task.phase == onCaller:
	case err == exited:
		s.workers--
		s.owed++
	default:
		s.rest()
	}
	if r.periodic() && (err == 0 || !r.Fragile) {
		s.repeat(t)
		return
	}
	s.resolve(t, err)
	s.end(t, err)
	for _, next := range s.inPhase(resuming) { // before the worker looks for more
		s.resume(next)
	}
}

// repeat queues the next run of a series, whatever the capacity, or ends it.
func (s *state) repeat(t id) {
	task, r := &s.tasks[t], &s.requests[t]
	switch {
	case task.Settled:
		s.drop(t, canceled)
	case task.abandoned:
		s.drop(t, contextEnded)
	case s.run >= executor.Stopping || s.run == executor.ShuttingDown && !s.KeepPeriodic:
		s.drop(t, shutdown)
	case r.Entry == fixedDelay:
		task.due = s.now + r.Period
		s.enqueue(t)
	default:
		for task.due += r.Period; !r.CatchUp && task.due <= task.began; {
			task.due += r.Period
		}
		s.enqueue(t)
	}
}

func (s *state) cancel(t id) bool {
	if s.tasks[t].Settled {
		return false
	}
	if s.tasks[t].phase == waiting {
		s.drop(t, canceled)
	}
	s.resolve(t, canceled)
	s.interruptTask(t, canceled)
	return true
}

func (s *state) abandon(t id) {
	s.tasks[t].abandoned = true
	if s.requests[t].hasFuture() {
		s.interruptTask(t, abandoned)
	}
}

func (s *state) join(t, other id) { s.tasks[t].Joining, s.tasks[t].awaits = true, other }

func (s *state) resize(core, maximum int) bool {
	if s.single() || core < 0 || maximum < max(core, 1) {
		return false
	}
	s.prestarts = max(min(core-s.core, s.queued()), 0)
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

// remove drops the waiting tasks that match accepts, and returns them.
func (s *state) remove(err why, match func(id) bool) []id {
	removed := slices.DeleteFunc((s.queue + s.ready).ids(), func(t id) bool { return !match(t) })
	for _, t := range removed {
		s.unlist(t)
	}
	for _, t := range removed {
		s.drop(t, err)
	}
	return removed
}

func (s *state) shutdown() {
	s.run = max(s.run, executor.ShuttingDown)
	s.stir()
	s.remove(shutdown, func(t id) bool {
		if s.requests[t].periodic() {
			return !s.KeepPeriodic
		}
		return s.DropDelayed && !s.isDue(t)
	})
}

func (s *state) shutdownNow() []id {
	s.run = max(s.run, executor.Stopping)
	s.interrupt(shutdown, func(*task, *request) bool { return true })
	heldBack := s.held.ids()
	for _, t := range heldBack {
		s.drop(t, shutdown)
	}
	return append(s.remove(shutdown, func(id) bool { return true }), heldBack...)
}

// tick lets one tick pass. A Drain runs out of time halfway through it.
func (s *state) tick() {
	if s.draining {
		s.draining = false
		s.reports += len(s.shutdownNow())
	}
	s.now++
	// A task that was dropped or joined ahead of its time may still wake a worker when that comes.
	if s.scheduled() && s.where(func(t *task, _ *request) bool { return t.phase == over && t.due == s.now }) != nil {
		s.stir()
	}
}

// view is all that the test can see. The fields below Tasks need calls to the pool, which can
// prompt it to catch up on work that it had put off, so the test leaves them out at times.
type view struct {
	State   executor.State
	Reports int
	Groups  [groups]ending
	Tasks   [maxTasks]sight

	Stats    executor.Stats
	KeysIdle bool
	Endings  [maxTasks]ending
}

func (s *state) view(deep bool) view {
	v := view{State: s.run, Reports: s.reports}
	for lane, g := range s.groups {
		if g.returned {
			v.Groups[lane] = ending{Settled: true, Err: g.errs}
		}
	}
	for t := range s.born + 1 {
		v.Tasks[t] = s.tasks[t].sight
	}
	if !deep {
		return v
	}
	for t := range s.born + 1 {
		v.Endings[t] = s.tasks[t].ending
	}
	v.KeysIdle = s.lanesAreIdle(groups, lanes)
	v.Stats = executor.Stats{
		CorePoolSize: s.core, MaximumPoolSize: s.max, PoolSize: s.workers, LargestPoolSize: s.largest,
		ActiveCount: s.workers - s.idle, QueueLen: s.queued(), QueueCap: s.capacity, BlockedSubmitters: len(s.blocked),
		TaskCount:          s.completed + uint64(s.workers-s.idle+s.queued()),
		CompletedTaskCount: s.completed, FailedTaskCount: s.failed, RejectedTaskCount: s.rejected, DroppedTaskCount: s.dropped,
	}
	return v
}
