package queue

import (
	"time"

	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/internal/park"
)

// holder makes the embedded field unexported.
type holder = extras.Holder

// fifoExtras is an extras.Stored.
type fifoExtras[T any] struct{ *fifo[T] }

func (q fifoExtras[T]) Takers() *park.Lot { return &q.takers }

func (q fifoExtras[T]) Seal() {
	defer q.tail.count.UnlockLong(q.tail.count.LockLong())
	q.sealed = true
}

// sortedExtras is an extras.Sorted.
type sortedExtras[T any] struct{ *sorted[T] }

func (q sortedExtras[T]) Takers() *park.Lot {
	if q.alarm != nil {
		return nil
	}
	return &q.takers
}

func (q sortedExtras[T]) Seal() {
	q.lock()
	defer q.unlock()
	q.sealed = true
}

func (q sortedExtras[T]) Ready() bool { return q.ready() }

func (q sortedExtras[T]) CountFrom(origin time.Time, due func(T) int64) {
	q.alarm.origin, q.alarm.key = origin, due
}

func (q sortedExtras[T]) DeleteFunc(match func(T) bool) {
	q.visit(func() { q.heap.deleteFunc(match, func(entry[T]) {}) })
}

func (q sortedExtras[T]) DeleteRecent(match func(T) bool) (deleted bool) {
	defer q.putters.Wake()
	if tried, deleted := q.intake.deleteLast(match); tried {
		return deleted
	}
	q.mu.Lock()
	defer q.unlock()
	i := q.heap.newest
	if deleted = i < len(q.heap.entries) && match(q.heap.entries[i].item); deleted {
		q.heap.remove(i)
	}
	return deleted
}
