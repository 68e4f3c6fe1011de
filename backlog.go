package executor

import (
	"context"
	"math"

	"github.com/executor/executor/internal/countlock"
	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/park"
)

// backlog stands in front of a pool and lets only so many tasks of each lane into it at once. A
// group is one lane as wide as its limit, and a key is a lane of width one. The rest wait here, where
// they occupy no worker, and each task that ends sends in the next of its lane.
//
// A backlog of unbounded width holds nothing back, so its tasks are only counted.
type backlog struct {
	pool  *Pool
	lanes lanes
	width int
	node  list.Node[dependent]

	room    park.Lot // submitters wait here until lanes is not full
	idle    park.Lot // waiters wait here until nothing is unfinished
	joiners park.Lot // and here until that, or until there is a task to help with
	tracks  bool     // whether sent is kept

	unfinished unfinished

	mu      countlock.Lock // its count rises with each use, and is odd while lanes is full
	waiting int            // guarded by mu: the unfinished tasks that are in no pool yet
	sent    []*member      // guarded by mu: tasks sent to the pool, among them all that have not started
	sweepAt int            // guarded by mu: the length at which sent is next rid of the others
}

// lanes is what a backlog serves. Every method but stop is called under the backlog's lock.
type lanes interface {
	// full reports whether a submitter must wait.
	full() bool
	// all yields the lanes that have tasks.
	all(yield func(*lane) bool)
	// stop is told that the pool is stopping.
	stop()
}

// lane is a line of tasks. It is guarded by its backlog's lock.
type lane struct {
	active      int // its tasks in the pool, queued or running
	first, last *member
}

// member is a task of a backlog.
type member struct {
	job
	lane *lane
	next *member
}

const unboundedWidth = math.MaxInt

// seating finds a member's lane and gives it up. Both methods are called under the backlog's lock.
type seating interface {
	findLane() *lane
	laneEmptied()
}

func (b *backlog) init(p *Pool, l lanes, width int) {
	b.pool, b.lanes, b.width, b.node.Value, b.room.Fair = p, l, width, b, true
}

func (b *backlog) unlock() {
	count := b.mu.Count()&^1 + 2
	if b.lanes.full() {
		count++
	}
	b.mu.Unlock(count)
}

// hasRoom is true after a shutdown too, so that a waiting submitter goes on to be refused.
func (b *backlog) hasRoom() bool { return b.mu.Count()&1 == 0 || b.pool.State() != Running }

// patience is what a submitter waits for.
type patience uint8

const (
	waitForBacklog patience = 1 << iota
	waitForPool

	waitForNothing patience = 0 // for one of the pool's tasks, whose wait could starve the pool
	waitForAll              = waitForBacklog | waitForPool
)

// add accepts m, whose owner is a seating, or returns why not. Either way, the caller sees to it
// that m is passed to retire.
func (b *backlog) add(ctx context.Context, m *member, patience patience) (err error) {
	b.countIn(m)
	send := b.width == unboundedWidth
	mayEnter := func() bool { return patience&waitForBacklog == 0 || b.hasRoom() }
	try := func() (decided bool) {
		if !mayEnter() {
			return false
		}
		b.mu.Lock()
		if decided = mayEnter(); decided {
			send, err = b.seat(m)
		}
		b.unlock()
		return decided
	}
	if !send && b.room.Await(ctx, park.Forever, try, b.hasRoom) != nil {
		return contextError(ctx)
	}
	if send {
		return b.send(ctx, m, patience)
	}
	return err
}

// seat puts m in its lane, and reports whether it is for the pool at once. The caller holds mu.
func (b *backlog) seat(m *member) (send bool, err error) {
	if b.pool.State() >= m.task().refusedFrom() {
		return false, ErrShutdown
	}
	l := m.owner.(seating).findLane()
	m.lane = l
	if l.active < b.width {
		l.active++
		return true, nil
	}
	if l.first == nil {
		l.first = m
	} else {
		l.last.next = m
	}
	l.last = m
	b.waiting++
	return false, nil
}

// send admits a new member to the pool, past its policy.
func (b *backlog) send(ctx context.Context, m *member, patience patience) (err error) {
	p, t := b.pool, m.task()
	var admitted bool
	if patience&waitForPool == 0 || p.blocked.Load() == 0 || !p.mustLineUp(ctx, t) {
		admitted, err = p.admit(t)
	}
	switch {
	case admitted || err != nil:
	case patience&waitForPool != 0:
		err = p.awaitRoom(ctx, t)
	case !p.resume(t):
		err = ErrShutdown
	}
	if err == nil {
		b.track(m)
	}
	return err
}

// pop takes the first waiting task of l, and counts it as active. The caller holds mu.
func (b *backlog) pop(l *lane) *member {
	m := l.first
	if l.first, m.next = m.next, nil; l.first == nil {
		l.last = nil
	}
	l.active++
	b.waiting--
	return m
}

// retire counts out a member that has ended or been refused, and sends the next of its lane to the
// pool. It passes the gate before that one leaves its lane, so ShutdownNow finds it in the lane or
// in the queue.
func (b *backlog) retire(m *member) {
	if l := m.lane; l != nil {
		var next *member
		b.mu.Lock()
		if l.active--; l.first != nil && l.active < b.width && b.pool.enter(Stopping) {
			next = b.pop(l)
		} else if l.active == 0 && l.first == nil {
			m.owner.(seating).laneEmptied()
		}
		b.unlock()
		b.room.Wake()
		if next != nil {
			b.pool.resumeEntered(next.task())
			b.track(next)
		}
	}
	b.countOut()
}

func (b *backlog) shutDown(s State) (tasks []Task) {
	if s == Stopping && !b.isIdle() {
		b.lanes.stop()
		tasks = b.claimWaiting()
	}
	b.room.Wake()
	b.resignIfIdle()
	return tasks
}

// dropWaiting drops the tasks that are in no pool yet.
func (b *backlog) dropWaiting(cause error) {
	b.pool.hold()
	defer b.pool.release()
	b.pool.dropAll(b.claimWaiting(), cause, asked)
}

func (b *backlog) claimWaiting() (tasks []Task) {
	b.mu.Lock()
	defer b.unlock()
	for l := range b.lanes.all {
		for l.first != nil {
			if t := b.pop(l).task(); t.claim() {
				tasks = append(tasks, t)
			}
		}
	}
	return tasks
}
