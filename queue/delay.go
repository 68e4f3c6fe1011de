package queue

import "time"

// Delay is a queue that yields each item once it is due: the earliest first, and items with the
// same due time in the order they came. Len and RemoveFunc see items that are not yet due as well.
type Delay[T any] struct{ sorted[T] }

// NewDelay returns an empty Delay. It asks due for an item's time as the item is offered. NewDelay
// panics if capacity is below 1 or due is nil.
func NewDelay[T any](capacity int, due func(T) time.Time) *Delay[T] {
	if due == nil {
		panic("queue: due is nil")
	}
	q := new(Delay[T])
	q.init(capacity)
	q.intake = new(intake[T])
	origin := time.Now()
	key := func(v T) int64 { return int64(due(v).Sub(origin)) }
	q.alarm = &alarm[T]{origin: origin, key: key, ring: func() {
		q.mu.Lock()
		q.alarm.armed = false
		q.unlock()
	}}
	return q
}

// alarm is a delay queue's clock and its one timer, which runs only while a taker waits for an
// item. Times are nanoseconds since origin, and saturate instead of wrapping round.
type alarm[T any] struct {
	origin time.Time
	key    func(T) int64
	ring   func()

	now   int64 // the last reading of the clock
	timer *time.Timer
	armed bool
	at    int64 // when the timer rings, if armed
}

// due reads the clock only if the last reading does not settle the matter, so a run of due items
// costs one reading.
func (a *alarm[T]) due(key int64) bool {
	if key > a.now {
		a.now = int64(time.Since(a.origin))
	}
	return key <= a.now
}

// set makes the timer ring no later than key, or reports false if that time has come.
func (a *alarm[T]) set(key int64) bool {
	if a.armed && a.at <= key && key > a.now {
		return true
	}
	if a.due(key) {
		return false
	}
	if wait := time.Duration(key - a.now); a.timer == nil {
		a.timer = time.AfterFunc(wait, a.ring)
	} else {
		a.timer.Reset(wait)
	}
	a.armed, a.at = true, key
	return !a.due(key) // the timer is late by any pause since the clock was read
}

func (a *alarm[T]) stop() {
	if a.armed {
		a.timer.Stop()
		a.armed = false
	}
}
