package executor

import (
	"context"
	"errors"

	"github.com/executor/executor/internal/countlock"
	"github.com/executor/executor/internal/park"
	"github.com/executor/executor/internal/task"
)

// waitLine holds the submitters that wait for room, oldest first. Whoever makes room admits the first
// one's task on its behalf, so a newcomer cannot take the room while it wakes.
//
// No wake-up is lost: the first submitter joins the line and then calls capacityChanged, and the other
// side makes its change and then does the same.
type waitLine struct {
	_    park.Pad
	mu   countlock.Lock         // counts the submitters in line
	line park.Line[blockedTask] // guarded by mu
	_    park.Pad
}

type blockedTask struct {
	task    Task
	mayGrow bool // false once a factory has failed it
	answer  answer
}

// answer is what a blocked submitter is told.
type answer uint8

const (
	keepWaiting  answer = iota
	queued              // the task has been admitted
	mustPlace           // the task has a ticket and needs a new worker, whose factory the submitter must wait for
	mustOverflow        // a stalled worker is waiting for the task, so no room will come
	shutDown
)

func (l *waitLine) len() int      { return int(l.mu.Count()) }
func (l *waitLine) isEmpty() bool { return l.mu.Count() == 0 }

// join puts a submitter in line, and reports whether it is the first.
func (l *waitLine) join(b blockedTask, atFront bool) (s *park.Sleeper[blockedTask], isFirst bool) {
	n := l.mu.Lock()
	defer l.mu.Unlock(n + 1)
	s = l.line.New()
	s.Value = b
	l.line.Push(s, atFront)
	return s, n == 0 || atFront
}

// leave ends a submitter's wait, however that ended, and returns its answer.
func (l *waitLine) leave(s *park.Sleeper[blockedTask], woken bool) answer {
	n := l.mu.Lock()
	if l.line.Remove(s) {
		n--
	} else if !woken { // the wake-up is on its way
		l.mu.Unlock(n)
		<-s.C()
		n = l.mu.Lock()
	}
	defer l.mu.Unlock(n)
	a := s.Value.answer
	l.line.Release(s)
	return a
}

// serve asks about the submitter of j, or if j is nil the first, and returns the answer. If that ends the
// wait it wakes the submitter, but only after unlocking, because that takes longer than all the rest.
func (l *waitLine) serve(j *task.Job, ask func(blockedTask) answer) (a answer) {
	var s *park.Sleeper[blockedTask]
	n := l.mu.Lock()
	defer func() {
		if a == keepWaiting {
			l.mu.Unlock(n)
			return
		}
		s.Value.answer = a
		l.line.Remove(s)
		l.mu.Unlock(n - 1)
		s.Wake()
	}()
	for s = range l.line.All() {
		if j == nil || s.Value.task.job() == j {
			return ask(s.Value)
		}
	}
	return keepWaiting
}

// capacityChanged follows anything that may let a blocked submitter in, or keep it out for good.
func (p *Pool) capacityChanged() {
	if p.blocked.mu.Count() != 0 { // isEmpty would keep this from being inlined
		p.serveBlocked()
	}
}

// serveBlocked answers the submitters in order. One that has to start a worker serves the next itself.
func (p *Pool) serveBlocked() {
	for a := queued; (a == queued || a == shutDown) && !p.blocked.isEmpty(); {
		a = p.blocked.serve(nil, p.answerBlocked)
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

// mustLineUp reports whether a newcomer must go behind the blocked submitters instead of trying for room.
// One that would not wait may try, once they have had their turn, or it would be refused while there is room.
func (p *Pool) mustLineUp(ctx context.Context, t Task, whenFull task.WhenFull) bool {
	waits := whenFull == task.WaitForRoom
	if policy, ok := p.policyFor(t).(interface{ Waits() bool }); ok && whenFull == task.AskPolicy {
		waits = policy.Waits()
	}
	switch c := p.ctl.load(); {
	case !waits || ctx.Err() != nil || !c.isRunning():
	case len(p.factories) > 0 && c.workers() < p.settings.Load().maximum: // a factory failed them, and may have recovered
	case p.dueOrder && p.isDue(t): // it needs a free worker, not the room that they wait for
	default:
		return true
	}
	p.capacityChanged()
	return false
}

// awaitRoom admits t once there is room, or beyond the capacity if only the caller's own return could
// make any. If that coincides with the end of ctx, admission wins.
func (p *Pool) awaitRoom(ctx context.Context, t Task) error {
	if j := t.job(); j.Is(task.Delayed) { // once it is due, a free worker is room enough
		defer j.AtEachLook(&p.shared, p.capacityChanged)()
	}
	defer p.tryTerminate()
	for again := false; ; again = true {
		s, isFirst := p.blocked.join(blockedTask{task: t, mayGrow: !again || len(p.factories) == 0}, again)
		if isFirst {
			p.capacityChanged()
		}
		p.stalls.Changed()
		err := p.await(ctx, task.Wait{Ready: s.C(), Abort: t.job().Abandoned(), For: t.job()})
		switch p.blocked.leave(s, err == nil) {
		case queued:
			return nil
		case shutDown:
			return ErrShutdown
		case mustOverflow:
			p.capacityChanged()
			return p.overflow(t)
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
			return t.job().WaitError(err)
		}
	}
}
