package queue

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/internal/latch"
	"github.com/executor/executor/internal/park"
)

// Priority is a queue that yields its least item first, and equal items in the order they came.
type Priority[T any] struct{ sorted[T] }

// NewPriority returns an empty Priority. cmp returns a negative number when a is to be taken
// before b, as for [slices.SortFunc], and must not panic. NewPriority panics if capacity is below 1
// or cmp is nil.
func NewPriority[T any](capacity int, cmp func(a, b T) int) *Priority[T] {
	if cmp == nil {
		panic("queue: cmp is nil")
	}
	q := new(Priority[T])
	q.init(capacity)
	q.heap.cmp = cmp
	return q
}

// sorted is a heap under one lock. With an alarm, it holds each item back until it is due,
// and has an intake in front of the heap.
type sorted[T any] struct {
	holder
	takers   park.Lot
	putters  park.Lot
	capacity atomic.Int64 // written under mu
	alarm    *alarm[T]    // its state is guarded by mu; nil in a Priority
	intake   *intake[T]   // nil in a Priority

	_      park.Pad
	mu     latch.Latch // counts the items in the heap
	heap   heap[T]     // guarded by mu
	sealed bool        // guarded by mu
}

func (q *sorted[T]) init(capacity int) {
	q.holder, q.putters.Fair = extras.Hold(sortedExtras[T]{q}), true
	q.capacity.Store(int64(mustCapacity(capacity)))
}

func (q *sorted[T]) entry(v T) entry[T] {
	e := entry[T]{item: v}
	if q.alarm != nil {
		e.key = q.alarm.key(v)
	}
	return e
}

// available reports whether an item can be taken now. The caller holds mu.
func (q *sorted[T]) available() bool {
	return len(q.heap.entries) > 0 && (q.alarm == nil || q.alarm.due(q.heap.entries[0].key))
}

// lock takes mu and brings every item into the heap.
func (q *sorted[T]) lock() {
	q.mu.Lock()
	q.closeIntake()
}

func (q *sorted[T]) closeIntake() {
	if q.intake.isOpen() {
		q.intake.close(&q.heap, q.alarm.due)
	}
}

// unlock releases mu after a change, and sees to it that a waiting taker gets the first item, now
// or when it is due.
func (q *sorted[T]) unlock() {
	if q.intake.isOpen() && (len(q.heap.entries) == 0 || q.heap.entries[0].key > q.intake.floor) {
		q.closeIntake()
	}
	n := len(q.heap.entries)
	wake := n > 0
	switch {
	case q.alarm == nil:
	case n > 0 && q.takers.Occupied():
		wake = !q.alarm.set(q.heap.entries[0].key)
	default:
		q.alarm.stop()
		wake = false // a taker that comes now looks under the lock before it sleeps
	}
	q.mu.Unlock(int64(n))
	if wake {
		q.takers.Wake()
	}
}

// Offer adds v if there is room now.
func (q *sorted[T]) Offer(v T) bool { return q.offer(v, 0, false) }

// OfferOver is Offer as if the capacity were larger by extra.
func (q *sorted[T]) OfferOver(v T, extra int) bool { return q.offer(v, extra, true) }

func (q *sorted[T]) offer(v T, extra int, evenIfSealed bool) bool {
	e := q.entry(v)
	if q.intake.add(e) {
		return true
	}
	q.lock()
	defer q.unlock()
	if q.sealed && !evenIfSealed || len(q.heap.entries)-extra >= q.Cap() {
		return false
	}
	q.heap.push(e)
	if q.intake != nil && !q.sealed && q.heap.newest > 0 { // one that comes first would soon close it
		q.openIntake(e.key)
	}
	return true
}

// openIntake lends the intake some of the queue's room, for items like the latest in the heap. The
// caller holds mu.
func (q *sorted[T]) openIntake(latest int64) {
	floor, size := q.heap.entries[0].key, smallIntake
	if floor <= q.alarm.now {
		floor, size = min(latest, q.alarm.now), largeIntake
	}
	if room := q.Cap() - len(q.heap.entries); room > 0 {
		q.intake.open(floor, min(size, room))
	}
}

// Poll removes the first item if it can be taken now.
func (q *sorted[T]) Poll() (v T, ok bool) {
	if q.mu.Count() == 0 { // and so the intake is closed
		return v, false
	}
	q.mu.Lock()
	if ok = q.available(); ok {
		v = q.heap.remove(0)
	}
	q.unlock()
	if ok {
		q.putters.Wake()
	}
	return v, ok
}

// Put adds v, waiting for room. It fails with ctx's error.
func (q *sorted[T]) Put(ctx context.Context, v T) error {
	return put(ctx, &q.putters, v, q.OfferOver, func() bool { return q.Len() < q.Cap() })
}

// Take removes the first item, waiting until one can be taken. It fails with ctx's error.
func (q *sorted[T]) Take(ctx context.Context) (T, error) { return q.take(ctx, park.Forever) }

// TakeTimeout is Take, but fails with [ErrTimeout] after timeout.
func (q *sorted[T]) TakeTimeout(ctx context.Context, timeout time.Duration) (T, error) {
	return q.take(ctx, max(timeout, 0))
}

func (q *sorted[T]) take(ctx context.Context, timeout time.Duration) (T, error) {
	v, err := park.Take(ctx, &q.takers, timeout, q.Poll, q.ready)
	if q.alarm != nil && !q.takers.Occupied() {
		q.ready() // stops the alarm, which would keep an abandoned queue alive
	}
	return v, err
}

// ready is available for a taker that may be about to sleep, for whom it sets the alarm.
func (q *sorted[T]) ready() bool {
	if q.alarm == nil {
		return q.Len() > 0
	}
	q.mu.Lock()
	defer q.unlock()
	return q.available()
}

// Len returns the number of items, whether or not they can be taken now.
func (q *sorted[T]) Len() int {
	if q.intake == nil {
		return int(q.mu.Count())
	}
	n := q.mu.Lock()
	defer q.mu.Unlock(n)
	return int(n) + q.intake.len()
}

// Cap returns the number of items at which the queue is full.
func (q *sorted[T]) Cap() int { return int(q.capacity.Load()) }

// SetCap changes the capacity, which must be at least 1. Shrinking drops nothing.
func (q *sorted[T]) SetCap(capacity int) error {
	if err := checkCapacity(capacity); err != nil {
		return err
	}
	q.lock()
	q.capacity.Store(int64(capacity))
	q.unlock()
	q.putters.Wake()
	return nil
}

// RemoveFunc removes the items that match accepts and returns them in the order in which they
// would have been taken. If match panics, the queue is unchanged.
func (q *sorted[T]) RemoveFunc(match func(T) bool) []T {
	var removed []entry[T]
	q.visit(func() { q.heap.deleteFunc(match, func(e entry[T]) { removed = append(removed, e) }) })
	items := slices.Grow([]T(nil), len(removed))
	for _, e := range q.heap.inOrder(removed) {
		items = append(items, e.item)
	}
	return items
}

// visit calls fn under the lock, for as long as it takes to look at every item and remove some.
func (q *sorted[T]) visit(fn func()) {
	defer q.putters.Wake()
	q.mu.LockLong()
	defer q.mu.EndLong()
	defer q.unlock()
	q.closeIntake()
	fn()
}

// Evict removes the item that would be taken last among those that may accepts, unless newcomer
// would be taken later still. It looks at every item.
func (q *sorted[T]) Evict(newcomer T, may func(T) bool) (v T, ok bool) {
	e := q.entry(newcomer)
	q.visit(func() {
		if i := q.heap.last(&e, may); i >= 0 {
			v, ok = q.heap.remove(i), true
		}
	})
	return v, ok
}
