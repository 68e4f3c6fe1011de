package queue

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/countlock"
	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/internal/park"
)

// Array is a first-in, first-out queue on a ring that is allocated up front.
type Array[T any] struct{ fifo[T] }

// NewArray returns an empty Array. It panics if capacity is below 1.
func NewArray[T any](capacity int) *Array[T] {
	q := new(Array[T])
	q.init(capacity, newRing[T](mustCapacity(capacity)))
	return q
}

// Linked is a first-in, first-out queue that takes memory as it fills and returns it as it drains.
type Linked[T any] struct{ fifo[T] }

// NewLinked returns an empty Linked, whose capacity may be [Unbounded]. It panics if capacity is
// below 1.
func NewLinked[T any](capacity int) *Linked[T] {
	q := new(Linked[T])
	q.init(mustCapacity(capacity), &segment[T]{items: make([]T, firstSegment)})
	return q
}

// fifo is a chain of segments with a lock at each end, so putters and takers do not contend. The
// ends share no counter: each publishes how many items have passed it, and reads the other's count
// only when its last look is used up.
type fifo[T any] struct {
	holder
	takers   park.Lot
	putters  park.Lot
	capacity atomic.Int64 // written under the tail's lock
	closed   bool         // guarded by the tail's lock
	spare    atomic.Pointer[segment[T]]
	_        park.Pad
	tail     end[T]
	_        park.Pad
	head     end[T]
	// plenty says that the head's last look found several items. If not, the queue is likely to be
	// empty, and to check that is cheaper than to lock.
	plenty atomic.Bool
	_      park.Pad
}

// end is one end of a fifo. Whoever needs both locks takes the tail's first.
type end[T any] struct {
	count countlock.Lock // of the items that have passed; its lock guards the rest
	at    cursor[T]
	until int64 // count may rise to this without a look at the other end
}

func (q *fifo[T]) init(capacity int, first *segment[T]) {
	q.holder, q.putters.Fair = extras.Hold(fifoExtras[T]{q}), true
	q.capacity.Store(int64(capacity))
	q.head.at.seg, q.tail.at.seg = first, first
}

// Offer adds v if there is room now.
func (q *fifo[T]) Offer(v T) bool { return q.offer(v, 0, false) }

// OfferOver is Offer as if the capacity were larger by extra.
func (q *fifo[T]) OfferOver(v T, extra int) bool { return q.offer(v, extra, true) }

func (q *fifo[T]) offer(v T, extra int, evenIfClosed bool) bool {
	tail := &q.tail
	n := tail.count.Lock()
	if q.closed && !evenIfClosed || n >= tail.until && !q.findRoom(extra) {
		tail.count.Unlock(n)
		return false
	}
	if tail.at.spent() {
		q.extend()
	}
	tail.at.seg.items[tail.at.i] = v
	tail.at.i++
	tail.count.Unlock(n + 1)
	if q.takers.Occupied() && (!q.takers.Crowded() || q.head.count.Count() >= n) {
		q.takers.Wake()
	}
	return true
}

// findRoom looks at the head for room for one more item. The caller holds the tail's lock.
func (q *fifo[T]) findRoom(extra int) bool {
	const farEnough = 1 << 40 // keeps until from overflowing

	head := q.head.count.Count()
	length, capacity := q.tail.count.Count()-head, q.capacity.Load()
	if length-int64(extra) >= capacity {
		return false
	}
	if seg := q.tail.at.seg; seg.isRing() {
		if length >= int64(len(seg.items)) {
			q.growRing()
		}
		capacity = min(capacity, int64(len(seg.items)))
	}
	q.tail.until = head + min(capacity, farEnough)
	return true
}

// growRing moves the items to a ring of twice the size. The caller holds the tail's lock.
func (q *fifo[T]) growRing() {
	defer q.head.count.Unlock(q.head.count.Lock())
	ring := newRing[T](2 * len(q.head.at.seg.items))
	to := cursor[T]{seg: ring}
	for range q.Len() {
		*to.next() = *q.head.at.next()
	}
	q.head.at, q.tail.at = cursor[T]{seg: ring}, to
}

// extend moves the tail on from a spent segment. The caller holds the tail's lock.
func (q *fifo[T]) extend() {
	seg := q.tail.at.seg
	if seg.next == nil {
		if seg.next = q.spare.Swap(nil); seg.next == nil {
			seg.next = &segment[T]{items: make([]T, min(2*len(seg.items), largestSegment))}
		}
	}
	q.tail.at = cursor[T]{seg: seg.next}
}

// Poll removes the oldest item, if there is one.
func (q *fifo[T]) Poll() (v T, ok bool) {
	if !q.plenty.Load() && !q.ready() {
		return v, false
	}
	head := &q.head
	n := head.count.Lock()
	if n >= head.until {
		if !q.findItems(n) {
			head.count.Unlock(n)
			return v, false
		}
	}
	if head.at.spent() {
		q.advanceHead()
	}
	slot := &head.at.seg.items[head.at.i]
	v, *slot = *slot, v
	head.at.i++
	head.count.Unlock(n + 1)
	q.putters.Wake()
	return v, true
}

// findItems looks at the tail for the item after the first n. The caller holds the head's lock.
func (q *fifo[T]) findItems(n int64) bool {
	q.head.until = q.tail.count.Count()
	if plenty := q.head.until > n+1; plenty != q.plenty.Load() {
		q.plenty.Store(plenty)
	}
	return q.head.until > n
}

// advanceHead moves the head on from a spent segment, which the tail has left. The caller holds the head's lock.
func (q *fifo[T]) advanceHead() {
	seg := q.head.at.seg
	q.head.at = cursor[T]{seg: seg.next}
	if !seg.isRing() {
		seg.next = nil
		q.spare.Store(seg)
	}
}

// Put adds v, waiting for room. It fails with ctx's error.
func (q *fifo[T]) Put(ctx context.Context, v T) error {
	return put(ctx, &q.putters, v, q.OfferOver, func() bool { return q.Len() < q.Cap() })
}

// Take removes the oldest item, waiting for one. It fails with ctx's error.
func (q *fifo[T]) Take(ctx context.Context) (T, error) {
	return park.Take(ctx, &q.takers, park.Forever, q.Poll, q.ready)
}

// TakeTimeout is Take, but fails with [ErrTimeout] after timeout.
func (q *fifo[T]) TakeTimeout(ctx context.Context, timeout time.Duration) (T, error) {
	return park.Take(ctx, &q.takers, max(timeout, 0), q.Poll, q.ready)
}

func (q *fifo[T]) ready() bool { return q.head.count.Count() < q.tail.count.Count() }

// Len returns the number of items.
func (q *fifo[T]) Len() int {
	for {
		head := q.head.count.Count()
		if tail := q.tail.count.Count(); head == q.head.count.Count() {
			return int(tail - head)
		}
	}
}

// Cap returns the number of items at which the queue is full.
func (q *fifo[T]) Cap() int { return int(q.capacity.Load()) }

// SetCap changes the capacity, which must be at least 1. Shrinking drops nothing.
func (q *fifo[T]) SetCap(capacity int) error {
	if err := checkCapacity(capacity); err != nil {
		return err
	}
	n := q.tail.count.Lock()
	q.capacity.Store(int64(capacity))
	q.tail.until = 0
	q.tail.count.Unlock(n)
	q.putters.Wake()
	return nil
}

// RemoveFunc removes the items that match accepts and returns them, oldest first. If match panics,
// the queue is unchanged.
func (q *fifo[T]) RemoveFunc(match func(T) bool) []T {
	defer q.putters.Wake()
	tail := q.tail.count.Lock()
	defer q.head.count.Unlock(q.head.count.Lock())
	defer func() { q.tail.count.Unlock(tail) }() // first, so that no taker goes by the old count

	from := q.head.at
	doomed, n := mark(q.Len(), func(int) bool { return match(*from.next()) })
	if n == 0 {
		return nil
	}
	removed := make([]T, 0, n)
	from, to := q.head.at, q.head.at
	for _, remove := range doomed {
		var v T
		slot := from.next()
		if v, *slot = *slot, v; remove {
			removed = append(removed, v)
		} else {
			*to.next() = v
		}
	}
	if !to.seg.isRing() {
		to.seg.next = nil
	}
	q.tail.at, q.head.until = to, 0
	tail -= int64(n)
	return removed
}

// mark asks match about n positions, so that no item moves until user code has had its say.
func mark(n int, match func(i int) bool) (doomed []bool, count int) {
	doomed = make([]bool, n)
	for i := range doomed {
		if doomed[i] = match(i); doomed[i] {
			count++
		}
	}
	return doomed, count
}

// Evict removes the oldest item that may accepts.
func (q *fifo[T]) Evict(_ T, may func(T) bool) (v T, ok bool) {
	defer q.putters.Wake()
	head := q.head.count.Lock()
	defer func() { q.head.count.Unlock(head) }()

	length, older := q.Len(), 0
	for at := q.head.at; older < length && !may(*at.next()); {
		older++
	}
	if older == length {
		return v, false
	}
	if q.head.at.spent() {
		q.advanceHead()
	}
	// The older items each move back by one slot, which leaves the first slot empty.
	at := q.head.at
	for range older + 1 {
		slot := at.next()
		v, *slot = *slot, v
	}
	q.head.at.i++
	head++
	return v, true
}
