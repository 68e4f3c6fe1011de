package queue

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/countlock"
	"github.com/executor/executor/internal/extras"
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
	q.heaps[byMonotonic].cmp = cmp
	return q
}

// A sorted queue has a heap for each clock, because setting the wall clock changes the order between
// the two kinds of item but not within either. A Priority uses only the first.
const (
	byMonotonic = iota
	byWall
	clocks
)

// sorted is the heaps under one lock. With an alarm, it holds each item back until it is due.
type sorted[T any] struct {
	holder
	takers   park.Lot
	putters  park.Lot
	capacity atomic.Int64       // written under mu
	due      func(T) extras.Due // nil in a Priority
	alarm    *alarm             // its state is guarded by mu; nil in a Priority

	_        park.Pad
	mu       countlock.Lock // counts the items, and guards the rest
	closed   bool
	arrivals uint64
	heaps    [clocks]heap[T]
}

func (q *sorted[T]) init(capacity int) {
	q.holder, q.putters.Fair = extras.Hold(sortedExtras[T]{q}), true
	q.capacity.Store(int64(mustCapacity(capacity)))
}

// entry returns v's entry, without its arrival, and the heap that it belongs in.
func (q *sorted[T]) entry(v T) (e entry[T], heap int) {
	if q.due == nil {
		return entry[T]{item: v}, byMonotonic
	}
	due := q.due(v)
	if due.Wall {
		heap = byWall
	}
	return entry[T]{key: due.At, item: v}, heap
}

// size is Len for the holder of mu.
func (q *sorted[T]) size() int {
	return len(q.heaps[byMonotonic].entries) + len(q.heaps[byWall].entries)
}

// offsets returns what to add to each heap's keys to compare them now. The caller holds mu.
func (q *sorted[T]) offsets() (offsets [clocks]int64) {
	if q.alarm != nil {
		offsets[byWall] = q.alarm.wallOffset()
	}
	return offsets
}

// first returns the heap that has the first item, and that item's time on the alarm's clock. The caller
// holds mu, and the queue is not empty.
func (q *sorted[T]) first() (*heap[T], int64) {
	h, wall := &q.heaps[byMonotonic], &q.heaps[byWall]
	if len(wall.entries) > 0 {
		if e := wall.entries[0].shifted(q.alarm.wallOffset()); len(h.entries) == 0 || h.before(&e, &h.entries[0]) {
			return wall, e.key
		}
	}
	return h, h.entries[0].key
}

// available returns the heap whose first item can be taken now, or nil. The caller holds mu.
func (q *sorted[T]) available() *heap[T] {
	if q.size() > 0 {
		if h, at := q.first(); q.alarm == nil || q.alarm.reached(at) {
			return h
		}
	}
	return nil
}

// unlock releases mu. In a Delay it sees to it that a waiting taker gets the first item, now or when it is due.
func (q *sorted[T]) unlock() {
	wake := q.alarm != nil && q.rearm()
	q.mu.Unlock(int64(q.size()))
	if wake {
		q.takers.Wake()
	}
}

// Offer adds v if there is room now.
func (q *sorted[T]) Offer(v T) bool { return q.offer(v, 0, false) }

// OfferOver is Offer as if the capacity were larger by extra.
func (q *sorted[T]) OfferOver(v T, extra int) bool { return q.offer(v, extra, true) }

func (q *sorted[T]) offer(v T, extra int, evenIfClosed bool) bool {
	e, heap := q.entry(v)
	added := q.add(e, heap, extra, evenIfClosed)
	if added && q.alarm == nil {
		q.takers.Wake()
	}
	return added
}

func (q *sorted[T]) add(e entry[T], heap, extra int, evenIfClosed bool) bool {
	n := q.mu.Lock()
	defer q.unlock()
	if q.closed && !evenIfClosed || int(n)-extra >= q.Cap() {
		return false
	}
	e.arrival = q.arrivals
	q.arrivals++
	q.heaps[heap].push(e)
	return true
}

// Poll removes the first item if it can be taken now.
func (q *sorted[T]) Poll() (v T, ok bool) {
	if q.Len() == 0 {
		return v, false
	}
	q.mu.Lock()
	if h := q.available(); h != nil {
		v, ok = h.remove(0), true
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
	if err != nil && q.alarm != nil {
		q.ready() // the last taker to go stops the alarm, which would keep an abandoned queue alive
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
	return q.available() != nil
}

// Len returns the number of items, whether or not they can be taken now.
func (q *sorted[T]) Len() int { return int(q.mu.Count()) }

// Cap returns the number of items at which the queue is full.
func (q *sorted[T]) Cap() int { return int(q.capacity.Load()) }

// SetCap changes the capacity, which must be at least 1. Shrinking drops nothing.
func (q *sorted[T]) SetCap(capacity int) error {
	if err := checkCapacity(capacity); err != nil {
		return err
	}
	q.mu.Lock()
	q.capacity.Store(int64(capacity))
	q.unlock()
	q.putters.Wake()
	return nil
}

// RemoveFunc removes the items that match accepts and returns them in the order in which they
// would have been taken. If match panics, the queue is unchanged.
func (q *sorted[T]) RemoveFunc(match func(T) bool) []T {
	var removed []entry[T]
	q.deleteFunc(match, func(e entry[T]) { removed = append(removed, e) })
	slices.SortFunc(removed, func(a, b entry[T]) int { // without the lock
		if q.heaps[byMonotonic].before(&a, &b) {
			return -1
		}
		return 1
	})
	items := slices.Grow([]T(nil), len(removed))
	for _, e := range removed {
		items = append(items, e.item)
	}
	return items
}

// deleteFunc removes the items that match accepts, and passes their entries to deleted, all on one clock.
func (q *sorted[T]) deleteFunc(match func(T) bool, deleted func(entry[T])) {
	defer q.putters.Wake()
	q.mu.Lock()
	defer q.unlock()
	var doomed [clocks][]bool
	var counts [clocks]int
	for c := range q.heaps {
		entries := q.heaps[c].entries
		doomed[c], counts[c] = mark(len(entries), func(i int) bool { return match(entries[i].item) })
	}
	for c, offset := range q.offsets() {
		if counts[c] > 0 {
			q.heaps[c].deleteMarked(doomed[c], func(e entry[T]) { deleted(e.shifted(offset)) })
		}
	}
}

// Evict removes the item that would be taken last among those that may accepts, unless newcomer
// would be taken later still. It takes logarithmic time, amortized, and a step for each later item that
// may refuses.
func (q *sorted[T]) Evict(newcomer T, may func(T) bool) (v T, ok bool) {
	last, heap := q.entry(newcomer) // and then the last candidate so far
	defer q.putters.Wake()
	q.mu.Lock()
	defer q.unlock()
	last.arrival = q.arrivals
	position, offsets := none, q.offsets()
	for c := range q.heaps {
		if i := q.heaps[c].last(last.shifted(offsets[heap]-offsets[c]), may); i != none {
			last, heap, position = q.heaps[c].entries[i], c, i
		}
	}
	if position == none {
		return v, false
	}
	return q.heaps[heap].remove(position), true
}
