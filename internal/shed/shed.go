// Package shed decides which tasks an overloaded pool gives up, so that the rest meet their
// deadlines. It runs nothing and reads no clock: times are the caller's, in nanoseconds.
//
// A task that finds a free worker, or has no deadline, is admitted. Four rules judge the others.
//
//  1. A task is refused if it would be late even on a hopeful estimate of the work ahead of it and of
//     its own run (runtimes.go). It is dropped if it is in that state when a worker reaches it.
//  2. Work that was lost is a debt, which idle workers pay off. The queue plus the debt is the queue
//     that there would be had nothing been lost. While that is too long for a task's deadline, the
//     task sees an overload (station.go). So a burst that fits is no overload.
//  3. In an overload, the flows of work that ask for more than their share (demand.go) are rationed:
//     admitted only while their wait is short. The queue then stays short without running empty.
//  4. A task never counts work of lower priority as ahead of it. If the queue does put that work
//     first, enough of it is dropped to let the task through.
//
// What is rationed is requests. A group has one verdict, and a task that has the very deadline of one
// that has just ended is taken for the next step of the same request, and is not rationed.
package shed

import (
	"math"
	"sync"
	"time"
)

// Never is the deadline of a task that has none.
const Never = math.MaxInt64

// Request describes a task that is being submitted.
type Request struct {
	Name     string
	Priority int
	// EndBy and StartBy are when the task must have ended and started, or Never.
	EndBy, StartBy int64
	// Exempt keeps the task from being shed, whatever its deadline. It still counts as load.
	Exempt bool
	// Workers is how many tasks the pool runs at once.
	Workers int
	// Group is what the task is admitted or refused with, or nil.
	Group *Group
	// Lane is where the task waits, or nil for the pool's queue. Limit is how many of the lane's
	// tasks may run at once, and Weight is its claim on the workers beside other lanes.
	Lane          *Lane
	Limit, Weight int
	Rate          Rate
}

// Rate says that a lane may start a task each Every nanoseconds, or Burst at once after a rest, and its
// next not before NextStart. The zero Rate is no limit.
type Rate struct{ Every, Burst, NextStart int64 }

// delay is the least time for which the rate holds up a task that has others ahead of it.
func (r Rate) delay(now int64, ahead float64) float64 {
	if r.NextStart > now {
		return float64(r.NextStart-now) + ahead*float64(r.Every)
	}
	return max(ahead+1-float64(r.Burst), 0) * float64(r.Every)
}

func (r *Request) hasDeadline() bool { return r.EndBy != Never || r.StartBy != Never }
func (r *Request) isSheddable() bool { return r.hasDeadline() && !r.Exempt }

// slack is how long the task can still wait, if its run takes the given time.
func (r *Request) slack(now int64, run float64) float64 {
	return min(float64(r.EndBy)-run, float64(r.StartBy)) - float64(now)
}

// Group makes the verdict on its first task that of all its tasks. The zero value is ready.
type Group struct {
	// Size is the number of tasks, if that is known before the first is submitted.
	Size int

	// These are guarded by the Shedder's lock.
	admitted, started bool
	name              string  // of its first task, whose flow all its tasks count in
	slack             float64 // of its first task
	refusal           *Refusal
	// last is the newest task of a group that was rationed, until one starts. It takes over the first
	// one's forecast: the group waits for it, and in a lane it can wait much longer than the first.
	last *Record
}

// join follows a task of the group as it begins to wait.
func (g *Group) join(t *Record) {
	if g.started && t.EndBy != Never {
		t.isStep, t.slack = true, max(t.slack, g.slack)
	} else if last := g.last; last != nil && last != t {
		t.rationer, t.forecast, last.rationer = last.rationer, last.forecast+t.cost.mean/last.rationer.capacity, nil
	}
	if !g.started && t.rationer != nil {
		g.last = t
	}
}

// Lane is the state of one key or subpool. The zero value is ready. Its fields are guarded by the
// Shedder's lock.
type Lane struct {
	station
	id     uint64  // names the lane in the pool's demand, which must not keep it alive
	weight float64 // its part of Shedder.laneWeight
	speed  ratio   // of its tasks' run times to those of their names in the whole pool
}

// Record stands for a task. It goes to Judge, Enter, Start and End, in that order. Enter and Start may
// be left out.
type Record struct {
	Request
	cost     cost
	level    *level   // where it is counted while it waits
	since    int64    // when it began to wait, and then when it started
	slack    float64  // how long its request could afford to wait, at first
	rationer *station // where it was rationed, or nil
	forecast float64  // the wait that was expected of it there
	isStep   bool     // an earlier task of its request has already started or ended
	state    state
}

type state uint8

const (
	judged state = iota
	waiting
	running
	gone
)

// Refusal holds the figures behind a decision to shed a task. Package executor converts it to its
// OverloadError, which has the same fields and documents them.
type Refusal struct {
	Pool               string
	Wait, Allowed, Run time.Duration
	RetryAfter         time.Duration
	Queued, Workers    int
}

// Shedder judges the tasks of one pool. The zero value is ready, and it is safe for concurrent use.
type Shedder struct {
	// Pool is the name that refusals carry. Set it before the first call.
	Pool string

	mu         sync.Mutex // guards the rest, and every Group, Lane and Record
	pool       station    // counts every running task, and the waiting ones that are in no lane
	runTimes   runTimes
	ended      [1 << endedBits]ending // some tasks that have just ended, by hash
	lanes      uint64                 // the last Lane.id
	laneWeight float64                // the weights of the lanes in which something waits
}

// ending is what the next step of a request needs to know of the one before.
type ending struct {
	endBy int64
	slack float64
}

// endedBits sizes Shedder.ended. A request's next step follows well within a thousand other tasks' ends.
const endedBits = 10

func (s *Shedder) lastEnding(t *Record) *ending {
	return &s.ended[uint64(t.EndBy)*0x9e3779b97f4a7c15>>(64-endedBits)] // Fibonacci hashing
}

// Judge returns why a task that is being submitted is refused, or nil. The caller has filled in the
// record's Request.
func (s *Shedder) Judge(now int64, t *Record) *Refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.cost, t.since = s.runTimes.cost(now, &t.Request), now
	s.pool.resize(now, t.Workers)
	if l := t.Lane; l != nil {
		if l.resize(now, min(t.Limit, t.Workers)); t.Rate.Every > 0 && t.cost.mean > 0 {
			l.capacity = min(l.capacity, t.cost.mean/float64(t.Rate.Every))
		}
		if l.id == 0 {
			s.lanes++
			l.id = s.lanes
		}
	}
	t.slack = t.Request.slack(now, t.cost.mean)
	if before := s.lastEnding(t); before.endBy == t.EndBy && t.EndBy != Never && t.StartBy == Never {
		t.isStep, t.slack = true, max(t.slack, before.slack)
	}
	g, others := t.Group, 0.0
	if g != nil && !g.admitted && g.refusal == nil {
		g.name, g.slack, others = t.Name, t.slack, float64(max(g.Size-1, 0))
	}
	inHome, inPool := s.offer(now, t, 1)

	var refusal *Refusal
	if g != nil && (g.admitted || g.refusal != nil) {
		refusal = g.refusal
	} else if t.isSheddable() {
		if refusal = s.judge(now, t, others, inHome, inPool); refusal != nil {
			refusal.Pool = s.Pool
		}
	}
	if refusal != nil {
		if others > 0 {
			s.offer(now, t, others)
		}
		s.lose(t, 1+others)
		t.state = gone
	}
	if g != nil {
		g.admitted, g.refusal = refusal == nil, refusal
	}
	return refusal
}

// home is the station in which the task waits.
func (s *Shedder) home(t *Record) *station {
	if t.Lane != nil {
		return &t.Lane.station
	}
	return &s.pool
}

// judge applies the rules to a task of the given flows, which brings others with it.
func (s *Shedder) judge(now int64, t *Record, others float64, inHome, inPool *flow) *Refusal {
	home := s.home(t)
	free := home.width - home.running
	if t.Lane != nil {
		free = min(free, s.pool.width-s.pool.running-s.pool.waiting)
	}
	if home.waiting < free && t.Rate.delay(now, float64(home.waiting)) == 0 {
		return nil
	}
	ahead := home.ahead(t.Priority, free)
	width := float64(home.width)
	paced := t.Rate.delay(now, home.ahead(t.Priority, 0).tasks+others)
	least := max((ahead.least+others*t.cost.least)/width, paced)
	if allowed := t.Request.slack(now, t.cost.shortest); least > allowed {
		return home.refusal(t, max((ahead.mean+others*t.cost.mean)/width, paced), allowed)
	}
	short := shortWait(now, t)
	if refusal := home.ration(t, inHome, max(ahead.mean, paced*home.capacity), short); refusal != nil {
		return refusal
	}
	if t.Lane != nil {
		// While the lane gets through its work, each other lane gets through its share.
		turns := max(s.laneWeight+float64(t.Weight)-t.Lane.weight, 1) / float64(t.Weight)
		before := min(s.pool.laneWork, (ahead.mean+t.cost.mean)*turns-t.cost.mean)
		if home.running > 0 && float64(home.running+home.waiting+1)*turns <= s.pool.capacity {
			before = 0 // a lane that lacks its share of the workers gets the next free one, however long its tasks are
		}
		if refusal := s.pool.ration(t, inPool, before, short); refusal != nil {
			return refusal
		}
	}
	home.makeWay(now, t, free, short)
	return nil
}

// shortWait is the wait to which a rationed task is held. It aims to end the task within half of its
// time. A longer wait would serve no more tasks, and one near zero would let workers run idle.
func shortWait(now int64, t *Record) float64 {
	toEnd, toStart := float64(t.EndBy)-float64(now), float64(t.StartBy)-float64(now)
	spare := toEnd/2 - t.cost.mean - t.cost.deviation/2
	return min(max(spare*2/3, toEnd/10), toStart/2)
}

// offer counts n tasks like t as demand, and returns their flows in their home and in the pool. In the
// pool, the tasks of a lane are one flow whatever their names. A flow is nil where there is no debt.
func (s *Shedder) offer(now int64, t *Record, n float64) (home, pool *flow) {
	id := flowID{priority: t.Priority, name: t.Name}
	if t.Group != nil {
		id.name = t.Group.name
	}
	home = s.home(t).offer(now, t, id, n, 1)
	if t.Lane == nil {
		return home, home
	}
	return home, s.pool.offer(now, t, flowID{priority: t.Priority, lane: t.Lane.id}, n, float64(t.Weight))
}

// lose counts n tasks like t as debt. What a lane loses to its own limit or rate is no debt of the pool's.
func (s *Shedder) lose(t *Record, n float64) {
	if l := t.Lane; l != nil {
		l.lose(t, n)
		if float64(l.running+1) > l.capacity && l.capacity < s.pool.capacity {
			return
		}
	}
	s.pool.lose(t, n)
}

// Enter counts a task that was not refused as waiting for a worker, unless it has got further.
func (s *Shedder) Enter(now int64, t *Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueue(now, t)
}

// Withdraw undoes Enter, for a task that the pool did not accept. It may be offered again.
func (s *Shedder) Withdraw(now int64, t *Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.state == waiting {
		s.abandon(now, t)
		t.state = judged
	}
}

// abandon takes a task out of line without a run. If its time has run out, it is lost work.
func (s *Shedder) abandon(now int64, t *Record) {
	s.dequeue(now, t)
	if t.Request.slack(now, 0) <= 0 {
		s.learnWait(now, t)
		s.lose(t, 1)
	}
}

func (s *Shedder) enqueue(now int64, t *Record) {
	if t.state != judged {
		return
	}
	s.settle(now, t)
	t.state, t.since = waiting, now
	if t.Group != nil {
		t.Group.join(t)
	}
	s.home(t).add(t)
	if l := t.Lane; l != nil {
		s.pool.inLanes++
		s.pool.laneWork += t.cost.mean
		s.laneWeight += float64(t.Weight) - l.weight
		l.weight = float64(t.Weight)
	}
}

func (s *Shedder) dequeue(now int64, t *Record) {
	s.settle(now, t)
	s.home(t).remove(t)
	t.state = gone
	if l := t.Lane; l != nil {
		s.pool.laneWork -= t.cost.mean
		if l.waiting == 0 {
			s.laneWeight -= l.weight
			l.weight = 0
		}
		if s.pool.inLanes--; s.pool.inLanes == 0 {
			s.pool.laneWork = 0 // rounding errors end here
		}
	}
}

// settle brings the debts up to date, before the number of running or waiting tasks changes.
func (s *Shedder) settle(now int64, t *Record) {
	s.pool.repay(now)
	if t.Lane != nil {
		t.Lane.repay(now)
	}
}

// Start is called when a worker reaches the task. If it returns a refusal, the task must be dropped,
// and its record is finished. Once one task of a group has started, none is dropped.
func (s *Shedder) Start(now int64, t *Record) *Refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enqueue(now, t)
	home, waited := s.home(t), float64(now-t.since)
	inTheWay := home.inTheWay(t)
	s.dequeue(now, t)
	s.learnWait(now, t)
	if g := t.Group; t.isSheddable() && (g == nil || !g.started) {
		var refusal *Refusal
		if g != nil {
			refusal = g.refusal
		}
		// A task that could never have met its deadline was admitted for a free worker: it runs.
		allowed := t.Request.slack(t.since, t.cost.shortest)
		if refusal == nil && (inTheWay || allowed >= 0 && waited > allowed) {
			refusal = home.refusal(t, waited, min(waited, allowed))
			refusal.Pool = s.Pool
		}
		if refusal != nil {
			s.lose(t, 1)
			if g != nil {
				g.refusal = refusal
			}
			return refusal
		}
	}
	if t.Group != nil {
		t.Group.started, t.Group.last = true, nil
	}
	t.state, t.since = running, now
	s.pool.running++
	if t.Lane != nil {
		t.Lane.running++
	}
	return nil
}

// End is called when the task has ended or has been given up, whether or not it started. Further
// calls do nothing.
func (s *Shedder) End(now int64, t *Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch t.state {
	case judged:
		t.state = gone
	case waiting:
		s.abandon(now, t)
	case running:
		s.settle(now, t)
		late := now >= t.EndBy
		if late {
			s.lose(t, 1)
		}
		s.runTimes.learn(now, t, late)
		*s.lastEnding(t) = ending{t.EndBy, t.slack}
		t.state = gone
		s.pool.running--
		if t.Lane != nil {
			t.Lane.running--
		}
	}
}

// learnWait compares the wait of a rationed request with its forecast. The waits of its later steps
// were not forecast at all, so they leave less for the first.
func (s *Shedder) learnWait(now int64, t *Record) {
	waited := float64(now - t.since)
	switch {
	case t.isStep:
		if s.pool.learnWait(waited, 0); t.Lane != nil {
			t.Lane.learnWait(waited, 0)
		}
	case t.rationer != nil:
		t.rationer.learnWait(waited, t.forecast)
	}
}
