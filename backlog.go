package executor

import (
	"context"
	"slices"

	"github.com/executor/executor/internal/latch"
	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/park"
)

// backlog stands in front of a pool and lets only so many tasks of each lane into it at once. A
// group is one lane as wide as its limit, and a key is a lane of width one. The rest wait here, where
// they occupy no worker, and each task that ends sends in the next of its lane.
//
// While it has unfinished tasks, the backlog is one of the pool's dependents, and keeps its workers
// from leaving after Shutdown.
type backlog struct {
	pool  *Pool
	lanes lanes
	width int
	node  list.Node[dependent]

	room    park.Lot // submitters wait here until lanes is not full
	idle    park.Lot // waiters wait here until nothing is unfinished
	joiners park.Lot // and here until that, or until there is a task to help with
	tracks  bool     // whether sent is kept

	_          park.Pad
	mu         latch.Latch // counts unfinished
	unfinished int         // guarded by mu
	waiting    int         // guarded by mu: the unfinished tasks that are in no pool yet
	sent       []*member   // guarded by mu: tasks sent to the pool, among them all that have not started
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

// seating finds a member's lane and gives it up. Both methods are called under the backlog's lock.
type seating interface {
	findLane() *lane
	laneEmptied()
}

func (b *backlog) init(p *Pool, l lanes, width int) {
	b.pool, b.lanes, b.width, b.node.Value, b.room.Fair = p, l, width, b, true
}

func (b *backlog) unlock() { b.mu.Unlock(int64(b.unfinished)) }

// patience is what a submitter waits for.
type patience uint8

const (
	waitForBacklog patience = 1 << iota
	waitForPool

	waitForNothing patience = 0 // for one of the pool's tasks, whose wait could starve the pool
	waitForAll              = waitForBacklog | waitForPool
)

// add accepts m, whose owner is a seating, or returns why not. The caller must then pass a refused
// member to retire.
func (b *backlog) add(ctx context.Context, m *member, patience patience) (err error) {
	var send bool
	try := func() (decided bool) {
		b.mu.Lock()
		if decided = patience&waitForBacklog == 0 || b.hasRoomLocked(); decided {
			send, err = b.accept(m)
		}
		b.unlock()
		return decided
	}
	if !try() && b.room.Await(ctx, park.Forever, try, b.hasRoom) != nil {
		return contextError(ctx)
	}
	if send {
		return b.send(ctx, m, patience)
	}
	if err != nil {
		b.pool.tryTerminate() // accept may have counted the backlog for a moment
	}
	return err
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

func (b *backlog) hasRoom() bool {
	b.mu.Lock()
	defer b.unlock()
	return b.hasRoomLocked()
}

// hasRoomLocked is true after a shutdown too, so that the submitter goes on to be refused.
func (b *backlog) hasRoomLocked() bool { return !b.lanes.full() || b.pool.State() != Running }

// accept counts m in, and reports whether it is for the pool at once. The caller holds mu.
func (b *backlog) accept(m *member) (send bool, err error) {
	if b.unfinished++; b.unfinished == 1 {
		m.late = false // whichever task added it has ended
		b.pool.dependents.backlogs.Add(1)
		b.pool.dependents.add(&b.node)
	}
	if !m.task().welcomeIn(b.pool.State()) {
		b.countOut()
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

// countOut reports whether the last unfinished task has gone. The caller holds mu.
func (b *backlog) countOut() bool {
	if b.unfinished--; b.unfinished > 0 {
		return false
	}
	b.pool.dependents.remove(&b.node)
	b.pool.dependents.backlogs.Add(-1)
	return true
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

// retire counts out a member that has ended, and sends the next of its lane to the pool. Once the
// pool is stopping, those that wait are left for shutDown.
func (b *backlog) retire(m *member) {
	p, l := b.pool, m.lane
	if l == nil {
		return // it was never counted in
	}
	var next *member
	b.mu.Lock()
	if l.active--; l.first != nil && l.active < b.width && p.enterLate(l.first) {
		next = b.pop(l)
	} else if l.active == 0 && l.first == nil {
		m.owner.(seating).laneEmptied()
	}
	idle := b.countOut()
	b.unlock()

	b.room.Wake()
	switch {
	case idle:
		b.idle.Wake()
		b.joiners.Wake()
		p.tryTerminate()
	case next != nil:
		p.resumeEntered(next.task())
		b.track(next)
	}
}

// enterLate passes the gate for a member that was accepted before any shutdown. Doing so before it
// leaves its lane means that ShutdownNow finds it in the one or in the queue.
func (p *Pool) enterLate(m *member) bool {
	m.late = true
	return p.enter(m.task())
}

func (b *backlog) shutDown(s State) (tasks []Task) {
	defer b.room.Wake()
	if s != Stopping {
		return nil
	}
	b.lanes.stop()
	return b.claimWaiting()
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

// track lets help find a member that has been sent to the pool.
func (b *backlog) track(m *member) {
	if !b.tracks {
		return
	}
	b.mu.Lock()
	if len(b.sent) > 2*b.unfinished+sweepEvery {
		b.sent = slices.DeleteFunc(b.sent, func(m *member) bool { return m.phase() != pending })
	}
	b.sent = append(b.sent, m)
	b.unlock()
	b.joiners.Wake()
}

func (b *backlog) isIdle() bool { return b.mu.Count() == 0 }

// wait waits until nothing is unfinished.
func (b *backlog) wait(ctx context.Context) error {
	if b.isIdle() || b.idle.Await(ctx, park.Forever, b.isIdle, b.isIdle) == nil {
		return nil
	}
	return contextError(ctx)
}

// help is wait, but passes each member that may not have started to take, the newest first. That
// keeps a recursive walk depth-first, and its queue short.
func (b *backlog) help(take func(*member)) {
	for {
		var m *member
		try := func() bool {
			b.mu.Lock()
			defer b.unlock()
			if n := len(b.sent) - 1; n >= 0 {
				m, b.sent[n], b.sent = b.sent[n], nil, b.sent[:n]
			}
			return m != nil || b.unfinished == 0
		}
		if !try() {
			_ = b.joiners.Await(context.Background(), park.Forever, try, b.canHelp) // cannot fail
		}
		if m == nil {
			return
		}
		take(m)
	}
}

func (b *backlog) canHelp() bool {
	b.mu.Lock()
	defer b.unlock()
	return len(b.sent) > 0 || b.unfinished == 0
}
