package queue

import (
	"time"

	"github.com/executor/executor/internal/clock"
	"github.com/executor/executor/internal/extras"
)

// Delay is a queue that yields each item once it is due: the earliest first, and items with the
// same due time in the order they came. Len and RemoveFunc see items that are not yet due as well.
//
// A due time with a monotonic reading, such as time.Now().Add(d), ignores changes to the wall clock.
// One without, such as a result of [time.Date], [time.Parse] or [time.Time.UTC], goes by the wall clock.
// Its item never comes out early after that clock is set back. If it falls due because the clock is
// set forward, or while the machine is suspended, a waiting taker has it within 30 seconds.
type Delay[T any] struct{ sorted[T] }

// NewDelay returns an empty Delay. It asks due for an item's time as the item is offered. NewDelay
// panics if capacity is below 1 or due is nil.
func NewDelay[T any](capacity int, due func(T) time.Time) *Delay[T] {
	if due == nil {
		panic("queue: due is nil")
	}
	q := new(Delay[T])
	q.init(capacity)
	origin := time.Now()
	twoClocks := isMonotonic(origin) // a testing/synctest bubble has only one
	q.due = func(v T) extras.Due {
		t := due(v)
		if twoClocks && !isMonotonic(t) {
			return extras.Due{At: clock.Unix(t), Wall: true}
		}
		return extras.Due{At: int64(t.Sub(origin))}
	}
	q.alarm = &alarm{origin: origin, ring: func() {
		q.mu.Lock()
		q.alarm.armed = false
		q.unlock()
	}}
	return q
}

// isMonotonic reports whether t has a monotonic reading, which is all that Round(0) takes away.
func isMonotonic(t time.Time) bool { return t != t.Round(0) }

// wakeAgain is how long a due item waits for the taker that was woken for it, before another is.
const wakeAgain = int64(time.Millisecond)

// rearm sets the alarm for the takers that sleep, and reports whether one should be woken now. The
// caller holds mu.
func (q *sorted[T]) rearm() (wake bool) {
	a := q.alarm
	if q.size() == 0 || !q.takers.Occupied() { // a taker that comes now calls ready before it sleeps
		a.stop()
		return false
	}
	_, at := q.first()
	if len(q.heaps[byWall].entries) > 0 {
		at = min(at, a.now+int64(clock.WallCheck))
	}
	if a.overdue && !a.reached(at) {
		a.stop()
	}
	a.overdue = !a.set(at)
	for a.overdue && !a.set(a.now+wakeAgain) {
		continue // a.now was an old reading, and is fresh now
	}
	return a.overdue
}

// alarm is a delay queue's clock and its one timer, which runs only while a taker waits for an
// item. Times are nanoseconds since origin on the monotonic clock.
type alarm struct {
	origin time.Time
	ring   func()

	now     int64 // the last reading of the clock
	timer   *time.Timer
	armed   bool
	at      int64 // when the timer rings, if armed
	overdue bool  // the timer was last set for an item that was due already
}

// reached reads the clock only if the last reading does not settle the matter, so a run of due items
// costs one reading.
func (a *alarm) reached(at int64) bool {
	if at > a.now {
		a.now = int64(time.Since(a.origin))
	}
	return at <= a.now
}

// wallOffset reads both clocks, and returns what turns a time on the wall clock into one of the alarm's.
func (a *alarm) wallOffset() int64 {
	now := time.Now()
	a.now = int64(now.Sub(a.origin))
	return a.now - clock.WallAt(now)
}

// set makes the timer ring no later than at, or reports false if that time has come.
func (a *alarm) set(at int64) bool {
	if a.armed && a.at <= at && at > a.now {
		return true
	}
	if a.reached(at) {
		return false
	}
	if wait := time.Duration(at - a.now); a.timer == nil {
		a.timer = time.AfterFunc(wait, a.ring)
	} else {
		a.timer.Reset(wait)
	}
	a.armed, a.at = true, at
	return !a.reached(at) // the timer is late by any pause since the clock was read
}

func (a *alarm) stop() {
	if a.armed {
		a.timer.Stop()
		a.armed = false
	}
}
