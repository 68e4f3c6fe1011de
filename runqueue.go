package executor

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/internal/park"
	"github.com/executor/executor/internal/task"
	"github.com/executor/executor/internal/watch"
	"github.com/executor/executor/queue"
)

// runQueue is where tasks wait for a worker and workers for a task. It is the only code that knows what
// kind of queue the pool was given.
//
// The pool's tickets decide whether there is room, so runQueue takes tasks beyond the queue's capacity.
// A built-in queue stretches. From any other, the first tasks move on to the overflow list, which workers
// serve first. A job that is claimed while it is queued stays behind as a tombstone, which counts for
// neither length nor room, until a worker or a sweep removes it.
type runQueue struct {
	// These are fixed by init.
	tasks     queue.BlockingQueue[Task]
	elastic   queue.Elastic[Task] // the same queue, or nil
	builtIn   extras.Stored       // nil for a user's queue
	sorted    extras.Sorted[Task] // nil unless it is a priority or delay queue
	takers    *park.Lot           // nil if the queue may hold tasks back, as a delay queue or a user's may
	room      *atomic.Int64       // the capacity; nil for a user's queue
	handsOff  bool                // the pool has no queue; tasks holds those on their way to a free worker
	dueOrder  bool                // the pool knows which tasks are due, so none has to be moved to find out
	ctl       *ctlWord
	overflow  *queue.Linked[Task]
	overflown atomic.Bool // overflow has been used

	interrupt atomic.Pointer[interrupt]

	_         park.Pad
	idle      atomic.Int32 // the workers in take
	unwatched atomic.Bool  // see watchQueued
	_         park.Pad

	// gate closes the race between an offer and a shutdown. A function has no identity, so a task that
	// slipped in behind a shutdown could not be taken out again. An offer reads the state under gate, and
	// a shutdown raises the state and then empties the queue under gate. A built-in queue refuses Offer once
	// it is closed, so a submitter that finds room in one skips the gate.
	gate sync.Mutex
	// tombstones is raised by whoever claims a queued job, and lowered by whoever removes a claimed one.
	// These may come in either order, so it may be negative for a moment.
	tombstones atomic.Int64
	watched    watch.Set
}

func (q *runQueue) init(tasks queue.BlockingQueue[Task], dueOrder bool, ctl *ctlWord, ended func([]*task.Job)) {
	if _, q.handsOff = tasks.(*queue.Synchronous[Task]); q.handsOff {
		tasks = queue.NewLinked[Task](queue.Unbounded)
	}
	q.tasks, q.ctl, q.watched.Ended, q.overflow = tasks, ctl, ended, queue.NewLinked[Task](queue.Unbounded)
	q.dueOrder = dueOrder
	q.elastic, _ = tasks.(queue.Elastic[Task])
	switch tasks.(type) { // and not a type that embeds one, whose Offer may differ from its OfferOver
	case *queue.Array[Task], *queue.Linked[Task], *queue.Priority[Task], *queue.Delay[Task]:
		q.builtIn = extras.Of(tasks.(extras.Provider))
		q.takers = q.builtIn.Takers()
		if q.room = q.builtIn.Capacity(); q.handsOff {
			q.room = new(atomic.Int64)
		}
		if q.sorted, _ = q.builtIn.(extras.Sorted[Task]); q.sorted != nil {
			q.sorted.Exempt(func(t Task) bool { return !t.isEvictable() })
		}
	}
}

func (q *runQueue) cap() int {
	if q.room != nil {
		return int(q.room.Load())
	}
	return q.tasks.Cap()
}

// capacity is cap, but small enough to be added to.
func (q *runQueue) capacity() int64 { return min(int64(q.cap()), hugeCapacity) }

// builtInCapacity is capacity for a queue that is known to be a built-in one.
func (q *runQueue) builtInCapacity() int64 { return min(q.room.Load(), hugeCapacity) }

const hugeCapacity = 1 << 50

func (q *runQueue) setCap(capacity int) error {
	switch {
	case q.handsOff:
		return fmt.Errorf("executor: the capacity of a %T cannot change", new(queue.Synchronous[Task]))
	case q.elastic == nil:
		return fmt.Errorf("executor: the capacity of a %T cannot change", q.tasks)
	}
	return q.elastic.SetCap(capacity)
}

// stored counts tombstones too.
func (q *runQueue) stored() int {
	n := q.tasks.Len()
	if q.overflown.Load() {
		n += q.overflow.Len()
	}
	return n
}

func (q *runQueue) dead() int { return int(max(q.tombstones.Load(), 0)) }

// len returns the number of tasks. It is exact at rest.
func (q *runQueue) len() int { return max(q.stored()-q.dead(), 0) }

// isEmpty goes by what the queue holds and not by the count of tombstones, so it never misses a task.
func (q *runQueue) isEmpty() bool {
	n := q.stored()
	if n > 0 && q.dead() >= n {
		q.sweep()
		n = q.stored()
	}
	return n == 0
}

// holdsBack reports whether a task may stay queued while a worker is idle.
func (q *runQueue) holdsBack() bool { return q.takers == nil }

// hasDue reports whether a worker could take something from a delay queue now.
func (q *runQueue) hasDue() bool { return q.sorted.Ready() || q.overflow.Len() > 0 }

// offer queues a task that has a ticket. It reports false if the queue is full and holds its tasks back,
// unless t is known to be due.
func (q *runQueue) offer(t Task, isDue bool) (bool, error) {
	if q.tryOffer(t) {
		return true, nil
	}
	q.gate.Lock()
	defer q.gate.Unlock()
	var err error
	if q.ctl.load().state() >= t.refusedFrom() {
		err = ErrShutdown
	} else if q.insert(t, isDue) {
		return true, nil
	}
	if !t.move(task.New) { // a waiter has claimed it, and given back its ticket
		q.tombstones.Add(-1)
		return true, nil
	}
	return false, err
}

// tryOffer is the first step of offer, which needs no gate. If it fails, the caller must go on to offer.
func (q *runQueue) tryOffer(t Task) bool {
	if j := t.job(); j != nil {
		j.Move(task.Queued)
	}
	return q.builtIn != nil && q.tasks.Offer(t)
}

// force is offer for a task that must be queued. It reports false, and no error, if t has been claimed.
func (q *runQueue) force(t Task, refusedFrom State) (bool, error) {
	q.gate.Lock()
	defer q.gate.Unlock()
	if q.ctl.load().state() >= refusedFrom {
		return false, ErrShutdown
	}
	return t.move(task.Queued) && q.insert(t, true), nil
}

// replace queues next in place of j, if claim claims j for that, and reports whether it did. It is one step
// to whoever counts the room or empties the queue.
func (q *runQueue) replace(j, next *task.Job, claim func() bool) bool {
	q.gate.Lock()
	defer q.gate.Unlock()
	if next.Move(task.Queued); !claim() {
		return false
	}
	if q.insert(taskOf(next), true); j.Location() == task.Queued && q.countTombstone(j) {
		q.removeTombstones()
	}
	return true
}

// insert reports false only if must is not set. The caller holds gate.
func (q *runQueue) insert(t Task, must bool) bool {
	if q.builtIn != nil && (must || !q.holdsBack()) {
		return q.elastic.OfferOver(t, math.MaxInt)
	}
	if q.dueOrder {
		return q.offerInCapacity(t)
	}
	for !q.offerInCapacity(t) {
		if must && q.elastic != nil && q.elastic.OfferOver(t, math.MaxInt) {
			break
		}
		if !must && q.overflow.Len() >= q.ctl.workers()+q.dead() && q.cap() > 0 {
			return false
		}
		if first, ok := q.tasks.Poll(); ok && first.isTombstone() {
			q.tombstones.Add(-1)
			continue
		} else if ok {
			q.addOverflow(first)
			continue
		}
		// Nobody else adds, so if this fails the queue is full of tasks that it holds back, or holds none.
		switch {
		case q.offerInCapacity(t):
		case must || q.cap() == 0:
			q.addOverflow(t)
		default:
			return false
		}
		break
	}
	return true
}

// offerInCapacity offers t as if the tombstones were not there. The caller holds gate.
func (q *runQueue) offerInCapacity(t Task) bool {
	switch {
	case q.builtIn == nil && q.tasks.Offer(t):
		return true
	case q.elastic != nil && (q.builtIn != nil || q.dead() > 0):
		return q.elastic.OfferOver(t, q.dead())
	case q.dead() > 0:
		q.removeTombstones()
		return q.tasks.Offer(t)
	}
	return false
}

func (q *runQueue) addOverflow(t Task) {
	q.overflown.Store(true)
	q.overflow.Offer(t)
	q.interruptIdleWorkers() // they wait in the queue, which does not know
}

// putBack makes a task that a worker has taken the next to run, unless the pool is stopping.
func (q *runQueue) putBack(t Task) bool {
	q.gate.Lock()
	defer q.gate.Unlock()
	if q.ctl.load().state() >= Stopping {
		return false
	}
	q.addOverflow(t)
	return true
}

// close follows the end of Running, and makes every later offer pass the gate.
func (q *runQueue) close() {
	if q.builtIn != nil {
		q.builtIn.Close()
	}
}

// poll takes the next task, which may be a tombstone.
func (q *runQueue) poll() (Task, bool) {
	if q.overflown.Load() {
		if t, ok := q.overflow.Poll(); ok {
			return t, true
		}
	}
	return q.tasks.Poll()
}

// take is poll, but waits until i is cancelled or timeout has passed.
func (q *runQueue) take(i *interrupt, timeout time.Duration) (t Task, ok, timedOut bool) {
	var err error
	q.idle.Add(1)
	switch {
	case q.takers != nil: // the queue's own Take, less the frames that would outgrow a new goroutine's stack
		t, err = park.Take(i.ctx, q.takers, timeout, q.poll, q.hasStored)
	case timeout == park.Forever:
		t, err = q.tasks.Take(i.ctx)
	default:
		t, err = q.tasks.TakeTimeout(i.ctx, timeout)
	}
	if q.idle.Add(-1) == 0 && q.unwatched.Load() {
		q.watchAll()
	}
	return t, err == nil, err != nil && i.ctx.Err() == nil
}

func (q *runQueue) hasStored() bool { return q.stored() > 0 }

// interrupt is the context under which idle workers wait. It serves until it is cancelled; the next
// worker to go idle makes another.
type interrupt struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// interruptIdleWorkers makes every idle worker look at the pool again. It never touches a task, and
// costs one load if no worker has gone idle since the last call.
func (q *runQueue) interruptIdleWorkers() {
	if q.interrupt.Load() == nil {
		return
	}
	if i := q.interrupt.Swap(nil); i != nil {
		if i.cancel(); q.takers != nil {
			q.takers.WakeAll()
		}
	}
}

// renewInterrupt is for a worker that wants to wait and found no interrupt. It must then look at the
// pool again.
func (q *runQueue) renewInterrupt() {
	ctx, cancel := context.WithCancel(context.Background())
	if q.takers != nil {
		ctx = &park.Unwatched{Context: ctx}
	}
	q.interrupt.CompareAndSwap(nil, &interrupt{ctx, cancel})
}

// watchQueued sees to it that a tied job which has just been queued is dropped if its parent ends. To watch a
// context costs more than the rest of a Submit, and is needless while an idle worker is about to take the
// job. So the job is left unwatched, and the last worker to stop being idle watches what is still queued:
//
//	submitter:  queue the job, set unwatched, then count the idle workers
//	worker:     stop being idle, clear unwatched, then look at the queue
func (q *runQueue) watchQueued(j *task.Job) {
	if j.Parent() == nil {
		return
	}
	if !q.holdsBack() && q.idle.Load() > 0 {
		if !q.unwatched.Load() {
			q.unwatched.Store(true)
		}
		if q.idle.Load() > 0 {
			return
		}
	}
	q.watched.Add(j)
}

func (q *runQueue) watchAll() {
	if !q.unwatched.Swap(false) || !q.hasStored() {
		return
	}
	for _, j := range q.tiedJobs() {
		q.watched.Add(j)
	}
}

func (q *runQueue) tiedJobs() (jobs []*task.Job) {
	note := func(t Task) bool {
		if j := t.job(); j.Is(task.Tied) && j.Parent() != nil {
			jobs = append(jobs, j)
		}
		return false
	}
	q.overflow.RemoveFunc(note)
	q.tasks.RemoveFunc(note)
	return jobs
}

// claim makes a task that the caller has taken out of the queue its to run or drop, unless it is a tombstone.
func (q *runQueue) claim(t Task) bool {
	j := t.job()
	if j == nil || q.claimJob(j) {
		return true
	}
	if j.Location() == task.Queued {
		q.tombstones.Add(-1)
	}
	return false
}

func (q *runQueue) claimJob(j *task.Job) bool {
	if !j.Claim() {
		return false
	}
	q.watched.Remove(j)
	return true
}

// addTombstone follows the claim of a job that is still queued.
func (q *runQueue) addTombstone(j *task.Job) {
	if q.countTombstone(j) {
		q.sweep()
	}
}

// countTombstone reports whether it is time for a sweep. Sweeping only when the tombstones are half the
// queue keeps the cost of each constant, and what they hold in proportion to the live tasks. They gather
// first if they hold nothing of the user's, or if even a short sweep may be dear.
func (q *runQueue) countTombstone(j *task.Job) bool {
	const gather = 64
	n := int(q.tombstones.Add(1))
	return (n%gather == 0 || q.builtIn != nil && j.HoldsValues()) && 2*n >= q.stored()
}

// sweep goes on while there are enough tombstones. Whoever adds one meanwhile may compare the count, which
// has fallen already, with a length that has not.
func (q *runQueue) sweep() {
	q.gate.Lock()
	defer q.gate.Unlock()
	for q.removeTombstones() && q.dead() > 0 && 2*q.dead() >= q.stored() {
		continue
	}
}

// removeTombstones is for the holder of gate, so that no offer uses the room of a tombstone twice. It
// reports whether it found any.
func (q *runQueue) removeTombstones() (found bool) {
	dead := func(t Task) bool {
		dead := t.isTombstone()
		if dead {
			found = true
			q.tombstones.Add(-1)
		}
		return dead
	}
	if q.overflow.RemoveFunc(dead); q.sorted != nil {
		q.sorted.DeleteFunc(dead)
	} else {
		q.tasks.RemoveFunc(dead)
	}
	return found
}

// withdraw removes the tombstones and the tasks that match accepts. It claims and returns the latter, in
// the order in which they would have run.
func (q *runQueue) withdraw(match func(Task) bool) []Task {
	q.gate.Lock()
	defer q.gate.Unlock()
	doomed := func(t Task) bool { return t.isTombstone() || match(t) }
	first := q.overflow.RemoveFunc(doomed)
	return slices.DeleteFunc(slices.Insert(q.tasks.RemoveFunc(doomed), 0, first...), func(t Task) bool { return !q.claim(t) })
}

// evict removes and claims the task that should give way to newcomer.
func (q *runQueue) evict(newcomer Task) (t Task, ok bool) {
	q.gate.Lock()
	defer q.gate.Unlock()
	for !q.handsOff {
		if t, ok = q.evictOne(newcomer); !ok || q.claim(t) {
			break
		}
	}
	return t, ok
}

func (q *runQueue) evictOne(newcomer Task) (Task, bool) {
	if q.elastic != nil {
		return q.elastic.Evict(newcomer, Task.isEvictable)
	}
	found := false
	oldest := func(t Task) bool {
		take := !found && t.isEvictable()
		found = found || take
		return take
	}
	first := append(q.overflow.RemoveFunc(oldest), q.tasks.RemoveFunc(oldest)...)
	if !found {
		return Task{}, false
	}
	return first[0], true
}
