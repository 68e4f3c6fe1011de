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

type blockedTask struct {
	task   Task
	status blockedStatus
}

type blockedStatus uint8

const (
	waiting blockedStatus = iota // others may admit the task
	nudged                       // the submitter must try, or try again
	trying
	served // the task has been admitted, and the submitter is out of line
)

// mustLineUp lets the blocked submitters in first, and reports whether a newcomer must go behind those
// that are left instead of trying for room. One that would not wait may try, because the alternative
// is to refuse it while there is room. So may a due task, which needs no room in a delay queue.
func (p *Pool) mustLineUp(ctx context.Context, t Task) bool {
	p.admitBlocked()
	if p.blocked.Load() == 0 || p.State() != Running || ctx.Err() != nil || p.preset == scheduled && p.isDue(t) {
		return false
	}
	policy, ok := p.policyFor(t).(interface{ Waits() bool })
	return t.isMember() || ok && policy.Waits()
}

// awaitRoom admits t once there is room. If that coincides with the end of ctx, admission wins.
func (p *Pool) awaitRoom(ctx context.Context, t Task) (err error) {
	if !p.isDue(t) { // once it is, a free worker is room enough
		defer time.AfterFunc(p.untilDue(t), p.nudgeBlocked).Stop()
	}
	l := &p.waitLine
	l.mu.Lock()
	s := l.line.New()
	b := &s.Value
	b.task = t
	l.line.Push(s, false)
	p.blocked.Add(1)
	if l.line.Front() == s {
		b.status = nudged
	}

	for ok := false; !ok && err == nil && b.status != served; l.mu.Lock() {
		if b.status == nudged {
			b.status = trying
			l.mu.Unlock()
			ok, err = p.admitFirstInLine(t, b)
			continue
		}
		l.mu.Unlock()
		if s.Sleep(ctx, park.Forever) != nil {
			err = contextError(ctx)
		}
	}

	wasServed := b.status == served
	if !wasServed {
		first := l.line.Front() == s
		p.dismissBlocked(s)
		if first {
			l.nudge()
		}
	}
	l.line.Release(s)
	l.mu.Unlock()
	if wasServed {
		p.ensureWorker()
		return nil
	}
	return err
}

// admitFirstInLine is admit for a submitter that is trying, and goes back to waiting if it fails.
func (p *Pool) admitFirstInLine(t Task, b *blockedTask) (bool, error) {
	ok, err := p.admit(t)
	if !ok && err == nil {
		p.waitLine.mu.Lock()
		if b.status == trying {
			b.status = waiting
		}
		p.waitLine.mu.Unlock()
	}
	return ok, err
}

func (p *Pool) dismissBlocked(s *park.Sleeper[blockedTask]) {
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
	if !p.enter(Task{}) {
		return
	}
	p.waitLine.mu.Lock()
	for p.serveFirst(func(t Task) bool { return p.queue.offer(t, p.queue.buried()) }) {
		continue
	}
	p.waitLine.mu.Unlock()
	p.leave()
}

// takeBlocked takes the first blocked submitter's task for a worker that found the queue empty.
func (p *Pool) takeBlocked() (taken Task, ok bool) {
	p.waitLine.mu.Lock()
	defer p.waitLine.mu.Unlock()
	ok = p.serveFirst(func(t Task) bool {
		taken = t
		t.placeIn(inTransit)
		return p.State() == Running && p.isDue(t)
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
