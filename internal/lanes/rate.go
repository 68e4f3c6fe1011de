package lanes

import (
	"math"
	"time"
)

// rate describes the token bucket of each lane. A token is spent as a job starts, and a lane has only one
// job on its way to a worker, so a busy pool cannot bunch the starts.
type rate struct {
	every int64 // nanoseconds for each token, or 0 for no limit
	burst int64
}

// bucket is a lane's tokens. It lacks owed of them, which come back one by one, counting from since.
type bucket struct{ owed, since int64 }

func (r rate) spend(b *bucket, now int64) {
	if repaid := (now - b.since) / r.every; repaid >= b.owed {
		*b = bucket{since: now}
	} else {
		*b = bucket{b.owed - repaid, b.since + repaid*r.every}
	}
	b.owed++
}

// when returns the time at which b will have the given number of tokens, or 0 if it had them already.
func (r rate) when(b bucket, tokens int64) int64 {
	switch lacks := b.owed - (r.burst - tokens); {
	case lacks <= 0:
		return 0
	case lacks > (math.MaxInt64-b.since)/r.every:
		return math.MaxInt64
	default:
		return b.since + lacks*r.every
	}
}

// mayStart reports whether l's rate lets it send another job.
func (t *turns) mayStart(l *lane) bool {
	return t.rate.every == 0 || l.starting == nil && t.rate.when(l.bucket, 1) <= t.set.Now()
}

// spend takes a token for e, which is starting. It takes the lock.
func (t *turns) spend(e *entry) {
	t.set.mu.Lock()
	defer t.set.mu.Unlock()
	if l := e.lane; e.stage == active {
		l.starting = nil
		t.rate.spend(&l.bucket, t.set.Now())
		t.set.touch(l)
		t.set.advance(l)
		t.set.Changed()
	}
}

// pacedUntil returns when l will have the token that it lacks or, if it is empty, when it can be
// forgotten. It returns 0 if l need not wait.
func (t *turns) pacedUntil(l *lane) int64 {
	var due int64
	switch {
	case l.bucket.owed == 0:
		return 0
	case l.held.Len()+l.blocked.Len() > 0:
		due = t.rate.when(l.bucket, 1)
	case l.active.Len() == 0:
		due = t.rate.when(l.bucket, t.rate.burst)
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
		l := t.paced[0]
		l.leaveHeap()
		s.touch(l)
		s.advance(l)
		s.Changed()
		s.unlock()
	}
	t.alarm = 0
	t.setAlarm()
	s.mu.Unlock()
}
