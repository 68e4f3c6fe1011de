package shed

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// maxDebt caps the debt, in multiples of the slack of the task that is lost. An overload is seen
	// above 1. The rest rides out the lulls of a mild overload, and at 70% load is paid off in about
	// three deadlines.
	maxDebt = 2
	// maxLevels bounds the priorities that are told apart among the waiting tasks.
	maxLevels = 32
)

// station is some workers and the tasks that wait for them: a pool, or a lane under its limit.
type station struct {
	width, running, waiting int
	capacity                float64  // the workers that it can keep busy: its width, or fewer under a rate
	work                    work     // of the waiting tasks
	levels                  []*level // the waiting tasks by priority, lowest first; none is empty
	spare                   *level   // saves an allocation each time that the queue empties

	// In a pool, these are the tasks that wait in its lanes, and their expected work.
	inLanes  int
	laneWork float64

	debt   float64 // worker time that lost tasks asked for, less the time that workers have idled since
	repaid int64   // when idle time was last taken off the debt
	demand *demand // nil while there is no debt
}

// work is some tasks and their worker time, as expected and on a hopeful estimate.
type work struct{ tasks, mean, least float64 }

func (w *work) add(other work, times float64) {
	w.tasks += other.tasks * times
	w.mean += other.mean * times
	w.least += other.least * times
}

// level is the waiting tasks of one priority.
type level struct {
	priority, waiting int
	work              work
	doomed            float64 // how much of the work is to be dropped for tasks of higher priority
}

func (st *station) resize(now int64, width int) {
	st.repay(now)
	st.width = max(width, 1)
	st.capacity = float64(st.width)
}

// repay takes the workers' idle time off the debt. Callers read the clock before they take the lock,
// so now may be a little in the past.
func (st *station) repay(now int64) {
	if now <= st.repaid {
		return
	}
	if idle := st.capacity - float64(st.running+st.waiting); idle > 0 && st.demand != nil {
		if st.debt -= idle * float64(now-st.repaid); st.debt <= 0 {
			st.debt, st.demand = 0, nil
		}
	}
	st.repaid = now
}

func (st *station) lose(t *Record, n float64) {
	room := maxDebt*t.slack*st.capacity - st.debt
	if room <= 0 || t.cost.mean == 0 || !t.hasDeadline() {
		return
	}
	st.debt += min(n*t.cost.mean, room)
	if st.demand == nil {
		st.demand = newDemand(st.repaid)
	}
}

func (st *station) offer(now int64, t *Record, id flowID, n, weight float64) *flow {
	if st.demand == nil {
		return nil
	}
	return st.demand.add(now, t, id, n, weight, st.capacity)
}

func (st *station) add(t *Record) {
	i, found := slices.BinarySearchFunc(st.levels, t.Priority, func(l *level, p int) int { return cmp.Compare(l.priority, p) })
	switch {
	case found:
	case len(st.levels) == maxLevels:
		i = max(i-1, 0)
	default:
		l := st.spare
		if st.spare = nil; l == nil {
			l = new(level)
		}
		*l = level{priority: t.Priority}
		st.levels = slices.Insert(st.levels, i, l)
	}
	t.level = st.levels[i]
	t.level.waiting++
	t.level.work.add(t.cost.work, 1)
	st.waiting++
	st.work.add(t.cost.work, 1)
}

func (st *station) remove(t *Record) {
	l := t.level
	l.work.add(t.cost.work, -1)
	if l.waiting--; l.waiting == 0 {
		i := slices.Index(st.levels, l)
		st.levels, st.spare = slices.Delete(st.levels, i, i+1), l
	}
	st.work.add(t.cost.work, -1)
	if st.waiting--; st.waiting == 0 {
		st.work = work{} // rounding errors end here
	}
}

// ahead is the waiting work of the given priority or higher, less what the free workers are about to take.
func (st *station) ahead(priority, free int) (ahead work) {
	for _, l := range slices.Backward(st.levels) {
		if l.priority < priority {
			break
		}
		ahead.add(l.work, st.staying(free))
	}
	return ahead
}

// staying is the part of the waiting tasks for which no worker is free.
func (st *station) staying(free int) float64 {
	if free <= 0 {
		return 1
	}
	return float64(max(st.waiting-free, 0)) / float64(max(st.waiting, 1))
}

// backlog is how long the queue would be had nothing been lost, as a wait.
func (st *station) backlog() float64 {
	return (st.work.mean + st.laneWork + st.debt) / st.capacity
}

func (st *station) overloaded(t *Record) bool {
	return st.demand != nil && st.backlog() > t.slack
}

// ration refuses a task that has much work ahead of it, in an overload to which its flow contributes.
func (st *station) ration(t *Record, f *flow, ahead, short float64) *Refusal {
	if t.isStep || !st.overloaded(t) {
		return nil
	}
	wait := ahead / st.capacity * st.demand.stretch.value()
	switch st.demand.standing(f) {
	case withinShare:
		return nil
	case outranked:
		return st.refusal(t, wait, 0)
	}
	// The heavier the overload, the sooner the next task comes, and the shorter a queue will do.
	if short /= math.Sqrt(st.demand.pressure); wait > short {
		return st.refusal(t, wait, short)
	}
	t.rationer, t.forecast = st, (ahead+t.cost.mean)/st.capacity
	return nil
}

func (st *station) learnWait(waited, forecast float64) {
	if st.demand != nil {
		st.demand.stretch.add(waited, forecast, 2*st.width)
	}
}

// makeWay dooms waiting work of lower priority, lowest first, if t could not afford to wait for it.
func (st *station) makeWay(now int64, t *Record, free int, short float64) {
	if len(st.levels) == 0 || st.levels[0].priority >= t.Priority {
		return
	}
	width, staying := st.capacity, st.staying(free)
	late := st.work.least*staying > t.Request.slack(now, t.cost.shortest)*width
	if !late && (!st.overloaded(t) || st.work.mean*staying <= 2*short*width) {
		return
	}
	excess := st.work.mean*staying - short*width
	for _, l := range st.levels {
		if l.priority >= t.Priority || excess <= 0 {
			break
		}
		l.doomed = max(l.doomed, min(excess, l.work.mean))
		excess -= l.work.mean
	}
}

// inTheWay reports whether a task that a worker has reached is doomed. If nothing of higher priority
// still waits, as in a priority queue, there is nobody to make way for.
func (st *station) inTheWay(t *Record) bool {
	l := t.level
	if l == st.levels[len(st.levels)-1] {
		l.doomed = 0
	}
	if l.doomed <= 0 || !t.isSheddable() || t.Group != nil && t.Group.started {
		return false
	}
	l.doomed -= t.cost.mean
	return true
}

func (st *station) refusal(t *Record, wait, allowed float64) *Refusal {
	return &Refusal{
		Wait: duration(wait), Allowed: duration(allowed), Run: duration(t.cost.mean),
		RetryAfter: duration(max(st.backlog(), wait, t.cost.mean)),
		Queued:     st.waiting + st.inLanes, Workers: st.width,
	}
}

func duration(ns float64) time.Duration { return time.Duration(min(max(ns, 0), 1<<62)) }
