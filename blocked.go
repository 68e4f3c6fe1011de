package executor

import (
	"context"
	"sync"
	"time"

	"github.com/executor/executor/internal/park"
)

// waitLine holds the submitters that wait for room, oldest first.
//
// Whoever makes room in the queue admits the first one's task on its behalf, so a newcomer cannot
// take the room while it wakes. Whatever else may let it in, or keep it out for good, nudges it to
// try for itself, because that may run a factory. A submitter that leaves by itself nudges the next.
//
// No wake-up is lost: the first submitter raises Pool.blocked and then tries, and the other side
// makes its change and then reads Pool.blocked.
type waitLine struct {
	mu   sync.Mutex
	line park.Line[blockedTask] // guarded by mu
}

type blockedSleeper = park.Sleeper[blockedTask]

type blockedTask struct {
	task   Task
	status blockedStatus
}

type blockedStatus uint8

const (
	waiting blockedStatus = iota // others may admit the task
	nudged                       // the submitter must try, or try again
	trying
	aside  // out of line while the factory of its new worker runs
	served // the task has been admitted, and the submitter is out of line
)

// mustLineUp lets the blocked submitters in first, and reports whether a newcomer must go behind those
// that are left instead of trying for room.
func (p *Pool) mustLineUp(ctx context.Context, t Task) bool {
	p.admitBlocked()
	c := p.ctl.load()
	switch {
	case p.blocked.Load() == 0 || c.state() != Running:
		return false
	case len(p.factories) > 0 && c.workers() < p.settings.Load().maximum:
		return false // a factory failed them, and may have recovered
	case p.preset == scheduled && p.isDue(t):
		return false // it needs a free worker, not the room that they wait for
	}
	// One that would not wait may try, or it would be refused while there is room.
	policy, ok := p.policyFor(t).(waitingPolicy)
	return (t.isMember() || ok && policy.Waits()) && ctx.Err() == nil
}

// waitingPolicy is the optional method of a reject.Policy.
type waitingPolicy interface{ Waits() bool }

// awaitRoom admits t once there is room. If that coincides with the end of ctx, admission wins.
func (p *Pool) awaitRoom(ctx context.Context, t Task) (err error) {
	if !p.isDue(t) { // once it is, a free worker is room enough
		defer time.AfterFunc(p.untilDue(t), p.nudgeBlocked).Stop()
	}
	if t.info == nil && len(p.factories) > 0 {
		t.info = new(taskInfo) // an identity, for stepAside
	}
	s, status := p.joinLine(t)
	defer func() {
		if p.leaveLine(s) == served {
			err = nil
			p.ensureWorker()
		}
	}()

	for factoryFailed := false; status != served; status = p.nextTurn(s) {
		if status == waiting {
			if s.Sleep(ctx, park.Forever) != nil {
				return contextError(ctx)
			}
			continue
		}
		// One failure of the factory is enough while there are workers to wait for.
		factoryFailed = factoryFailed || status == aside
		var admitted bool
		if factoryFailed && p.ctl.load().workers() > 0 {
			admitted, err = p.admitFull(t, false)
		} else {
			admitted, err = p.admit(t)
		}
		if admitted || err != nil {
			return err
		}
	}
	return nil
}

func (p *Pool) joinLine(t Task) (*blockedSleeper, blockedStatus) {
	l := &p.waitLine
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.line.New()
	s.Value.task = t
	l.line.Push(s, false)
	p.blocked.Add(1)
	if l.line.Front() == s {
		s.Value.status = trying
	}
	return s, s.Value.status
}

// nextTurn follows a sleep or a failed try. Any answer but waiting or served means: try now.
func (p *Pool) nextTurn(s *blockedSleeper) blockedStatus {
	l := &p.waitLine
	l.mu.Lock()
	defer l.mu.Unlock()
	switch s.Value.status {
	case trying:
		s.Value.status = waiting
	case nudged:
		s.Value.status = trying
	case aside:
		l.line.Push(s, true)
		p.blocked.Add(1)
		s.Value.status = trying
		return aside
	}
	return s.Value.status
}

func (p *Pool) leaveLine(s *blockedSleeper) blockedStatus {
	l := &p.waitLine
	l.mu.Lock()
	defer l.mu.Unlock()
	status := s.Value.status
	if status != served && status != aside {
		p.passTurn(s)
	}
	l.line.Release(s)
	return status
}

// stepAside takes t's submitter, if it is blocked, out of line while it waits for a factory.
func (p *Pool) stepAside(t Task) {
	if p.blocked.Load() == 0 || t.info == nil {
		return
	}
	p.waitLine.mu.Lock()
	defer p.waitLine.mu.Unlock()
	if s := p.waitLine.line.Front(); s != nil && s.Value.task.info == t.info {
		s.Value.status = aside
		p.passTurn(s)
	}
}

// passTurn takes s out of line, and nudges the next if s had the turn. The caller holds the lock.
func (p *Pool) passTurn(s *blockedSleeper) {
	hadTurn := p.waitLine.line.Front() == s
	p.dismissBlocked(s)
	if hadTurn {
		p.waitLine.nudge()
	}
}

func (p *Pool) dismissBlocked(s *blockedSleeper) {
	p.waitLine.line.Remove(s)
	p.blocked.Add(-1)
}

// serveFirst lets admit try the first submitter's task, and reports whether that succeeded. A
// submitter that is trying for itself is nudged instead. The caller holds the line's lock.
func (p *Pool) serveFirst(admit func(Task) bool) bool {
	s := p.waitLine.line.Front()
	switch {
	case s == nil:
		return false
	case s.Value.status != waiting:
		s.Value.status = nudged
		return false
	case !admit(s.Value.task):
		return false
	}
	s.Value.status = served
	p.dismissBlocked(s)
	s.Wake()
	if p.preset == scheduled {
		p.waitLine.nudge() // the next may have become due behind it
	}
	return true
}

// admitBlocked moves blocked submitters' tasks to the queue while there is room.
func (p *Pool) admitBlocked() {
	if !p.enter(ShuttingDown) {
		return
	}
	p.waitLine.mu.Lock()
	for p.serveFirst(func(t Task) bool { return p.queue.offer(t, p.queue.buried()) }) {
		continue
	}
	p.waitLine.mu.Unlock()
	p.leave()
}

// takeBlocked takes the first blocked submitter's task for a worker that found the queue empty. It looks
// at the queue again, because that submitter may have filled it since.
func (p *Pool) takeBlocked() (taken Task, ok bool) {
	p.waitLine.mu.Lock()
	defer p.waitLine.mu.Unlock()
	ok = p.serveFirst(func(t Task) bool {
		taken = t
		t.placeIn(inTransit)
		return p.State() == Running && p.isDue(t) && (p.queue.Len() == 0 || p.queue.isHoldingBack())
	})
	return taken, ok
}

// nudgeBlocked makes the first blocked submitter, if there is one, try again.
func (p *Pool) nudgeBlocked() {
	if p.blocked.Load() > 0 {
		p.waitLine.mu.Lock()
		p.waitLine.nudge()
		p.waitLine.mu.Unlock()
	}
}

func (l *waitLine) nudge() {
	if s := l.line.Front(); s != nil {
		s.Value.status = nudged
		s.Wake()
	}
}
