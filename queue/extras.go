package queue

import (
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/internal/park"
)

// holder makes the embedded field unexported.
type holder = extras.Holder

// fifoExtras is an extras.Stored.
type fifoExtras[T any] struct{ *fifo[T] }

func (q fifoExtras[T]) Takers() *park.Lot { return &q.takers }

func (q fifoExtras[T]) Capacity() *atomic.Int64 { return &q.capacity }

func (q fifoExtras[T]) Close() {
	defer q.tail.count.Unlock(q.tail.count.Lock())
	q.closed = true
}

// sortedExtras is an extras.Sorted.
type sortedExtras[T any] struct{ *sorted[T] }

func (q sortedExtras[T]) Takers() *park.Lot {
	if q.alarm != nil {
		return nil
	}
	return &q.takers
}

func (q sortedExtras[T]) Capacity() *atomic.Int64 { return &q.capacity }

func (q sortedExtras[T]) Close() {
	q.mu.Lock()
	defer q.unlock()
	q.closed = true
}

func (q sortedExtras[T]) Ready() bool { return q.ready() }

func (q sortedExtras[T]) SetDue(origin time.Time, due func(T) extras.Due) {
	q.alarm.origin, q.due = origin, due
}

func (q sortedExtras[T]) Exempt(exempt func(T) bool) {
	q.mu.Lock()
	defer q.unlock()
	for c := range q.heaps {
		q.heaps[c].exempt, q.heaps[c].index = exempt, nil
	}
}

func (q sortedExtras[T]) DeleteFunc(match func(T) bool) { q.deleteFunc(match, func(entry[T]) {}) }
