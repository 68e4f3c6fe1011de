package lanes

import (
	"math"
	"time"
)

// rate is a token bucket, kept for each lane as the time at which it is full again. A token is spent as
// a job starts, and a lane has only one job on its way to a worker, so a busy pool cannot bunch the starts.
type rate struct {
	every int64 // nanoseconds for each token, or 0 for no limit
	slack int64 // for all of a burst but one
}

// never is further off than any process lives, and leaves room to add two of it.
const never = math.MaxInt64 / 4

func newRate(every time.Duration, burst int) rate {
	if every == 0 {
		return rate{}
	}
	n := min(int64(every), never)
	return rate{every: n, slack: min(int64(burst-1), never/n) * n}
}

// mayStart reports whether l's rate lets it send another job.
func (t *turns) mayStart(l *lane) bool {
	return t.rate.every == 0 || l.starting == nil && l.refilled-t.rate.slack <= t.set.Now()
}

// spend takes a token for e, which is starting. It takes the lock.
func (t *turns) spend(e *entry) {
	t.set.mu.Lock()
	defer t.set.mu.Unlock()
	if l := e.lane; e.stage == active {
		l.starting, l.refilled = nil, max(l.refilled, e.started)+t.rate.every
		t.set.touch(l)
		t.set.advance(l)
	}
}

// pacedUntil returns when l will have the token that it lacks or, if it is empty, when it can be
// forgotten. It returns 0 if l need not wait.
func (t *turns) pacedUntil(l *lane) int64 {
	due := l.refilled
	switch {
	case due == 0:
		return 0
	case l.held.Len()+l.blocked.Len() > 0:
		due -= t.rate.slack
	case l.active.Len() > 0:
		return 0
	}
	if due <= t.set.Now() {
		return 0
	}
	return due
}

// setAlarm sees to it that the timer fires in time for the first paced lane.
func (t *turns) setAlarm() {
	if len(t.paced) == 0 {
		return
	}
	due := t.pacedUntil(t.paced[0])
	if t.alarm != 0 && t.alarm <= due {
		return
	}
	t.alarm = max(due, 1)
	if wait := time.Duration(due - t.set.Now()); t.timer == nil {
		t.timer = time.AfterFunc(wait, t.ring)
	} else {
		t.timer.Reset(wait)
	}
}

// ring serves the paced lanes that are due. It takes the lock for one at a time.
func (t *turns) ring() {
	s := t.set
	for s.mu.Lock(); len(t.paced) > 0 && t.pacedUntil(t.paced[0]) == 0; s.mu.Lock() {
		s.touch(t.paced[0])
		s.advance(t.paced[0])
		s.unlock()
	}
	t.alarm = 0
	t.setAlarm()
	s.mu.Unlock()
}
