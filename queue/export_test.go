package queue

import "github.com/executor/executor/internal/park"

// TakersOf returns the lot in which q's takers sleep.
func TakersOf[T any](q *Delay[T]) *park.Lot { return &q.takers }

// OnAlarm makes q, which is not yet in use, call fn whenever its timer rings.
func OnAlarm[T any](q *Delay[T], fn func()) {
	ring := q.alarm.ring
	q.alarm.ring = func() {
		fn()
		ring()
	}
}
