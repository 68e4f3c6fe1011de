package executor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/executor/executor/internal/park"
	"github.com/executor/executor/internal/task"
)

// waitLine holds the submitters that wait for room, oldest first. Whoever makes room admits the first
// one's task on its behalf, so a newcomer cannot take the room while it wakes.
//
// No wake-up is lost: a submitter joins the line and then calls capacityChanged, and the other side
// makes its change and then does the same.
type waitLine struct {
	len atomic.Int32 // written under mu
	_   park.Pad

	mu   sync.Mutex
	line park.Line[blockedTask] // guarded by mu
}

type blockedTask struct {
	task    Task
	mayGrow bool // false once a factory has failed it
	answer  answer
}

// answer is what a blocked submitter is told.
type answer uint8

const (
	keepWaiting answer = iota
	queued             // the task has been admitted
	mustPlace          // the task has a ticket and needs a new worker, whose factory the submitter must wait for
	shutDown
)

func (l *waitLine) isEmpty() bool { return l.len.Load() == 0 }

func (l *waitLine) join(b blockedTask, atFront bool) *park.Sleeper[blockedTask] {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.line.New()
	s.Value = b
	l.line.Push(s, atFront)
	l.len.Add(1)
	return s
}

func (l *waitLine) leave(s *park.Sleeper[blockedTask]) answer {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := s.Value.answer
	if l.line.Remove(s) {
		l.len.Add(-1)
	}
	l.line.Release(s)
	return a
}

// serve answers the submitters in order, for as long as ask has an answer that lets the next go on.
func (l *waitLine) serve(ask func(blockedTask) answer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s := l.line.Front(); s != nil; s = l.line.Front() {
		if !l.tell(s, ask(s.Value)) || s.Value.answer == mustPlace {
			return
		}
	}
}

// serveJob is serve for the submitter of j alone, wherever it is in line.
func (l *waitLine) serveJob(j *task.Job, ask func(blockedTask) answer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for s := range l.line.All() {
		if s.Value.task.job() == j {
			l.tell(s, ask(s.Value))
			return
		}
	}
}

// tell reports whether the answer ended the wait. The caller holds mu.
func (l *waitLine) tell(s *park.Sleeper[blockedTask], a answer) bool {
	if a == keepWaiting {
		return false
	}
	s.Value.answer = a
	l.line.Remove(s)
	l.len.Add(-1)
	s.Wake()
	return true
}

// capacityChanged follows anything that may let a blocked submitter in, or keep it out for good.
func (p *Pool) capacityChanged() {
	if !p.blocked.isEmpty() {
		p.blocked.serve(p.answerBlocked)
	}
}

// answerBlocked is admit on behalf of a blocked submitter. It runs under the line's lock, so it waits
// for no factory and leaves tryTerminate to the submitter.
func (p *Pool) answerBlocked(b blockedTask) answer {
	t, workers, s := b.task, p.ctl.workers(), p.settings.Load()
	mayGrow := workers < s.maximum && (b.mayGrow || workers == 0)
	switch {
	case !p.accepts(t):
		return shutDown
	case !mayGrow && workers < s.maximum && p.counts.Exceeds(int64(workers)+p.queue.capacity()-1), !p.takeTicket(t):
		return keepWaiting
	case mayGrow && (workers < max(s.core, 1) || p.workersNeeded() > 0):
		return mustPlace
	}
	switch ok, err := p.enqueue(t); {
	case ok:
		return queued
	case mayGrow || err != nil:
		return mustPlace
	}
	p.counts.Release()
	return keepWaiting
}

// mustLineUp lets the blocked submitters in first, and reports whether a newcomer must go behind those
// that are left instead of trying for room.
func (p *Pool) mustLineUp(ctx context.Context, t Task, whenFull task.WhenFull) bool {
	// One that would not wait may try, or it would be refused while there is room.
	if policy, ok := p.policyFor(t).(interface{ Waits() bool }); ctx.Err() != nil ||
		whenFull != task.WaitForRoom && (whenFull != task.AskPolicy || !ok || !policy.Waits()) {
		p.capacityChanged()
		return false
	}
	p.capacityChanged()
	switch c := p.ctl.load(); {
	case p.blocked.isEmpty() || c.state() != Running:
		return false
	case len(p.factories) > 0 && c.workers() < p.settings.Load().maximum:
		return false // a factory failed them, and may have recovered
	}
	return !p.dueOrder || !p.isDue(t) // one that is due needs a free worker, not the room that they wait for
}

// awaitRoom admits t once there is room, or beyond the capacity if only the caller's own return could
// make any. If that coincides with the end of ctx, admission wins.
func (p *Pool) awaitRoom(ctx context.Context, t Task) error {
	if j := t.job(); j.Is(task.Delayed) { // once it is due, a free worker is room enough
		defer j.AtEachLook(&p.shared, p.capacityChanged)()
	}
	defer p.tryTerminate()
	for again := false; ; again = true {
		s := p.blocked.join(blockedTask{task: t, mayGrow: !again || len(p.factories) == 0}, again)
		p.capacityChanged()
		p.stalls.Changed()
		err := p.await(ctx, task.Wait{Ready: s.C(), Abort: t.job().Abandoned(), For: t.job()})
		switch p.blocked.leave(s) {
		case queued:
			return nil
		case shutDown:
			return ErrShutdown
		case mustPlace:
			placed, err := p.place(t)
			if placed || err != nil {
				p.capacityChanged()
				return err
			}
		default:
			if p.capacityChanged(); errors.Is(err, task.ErrStalled) {
				return p.overflow(t)
			}
			return err
		}
	}
}
