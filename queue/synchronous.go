package queue

import (
	"context"
	"time"

	"github.com/executor/executor/internal/countlock"
	"github.com/executor/executor/internal/park"
)

// Synchronous is a queue without storage: each item passes straight from a putter to a taker, and
// whichever comes first waits for the other.
type Synchronous[T any] struct {
	mu      countlock.Lock // its count is the side that waits, or 0
	takers  park.Line[T]   // guarded by mu; most recent first
	putters park.Line[T]   // guarded by mu; oldest first; empty unless takers is
}

// side is a party to a hand-off. Its negation is the other party.
type side int64

const (
	taker  side = -1
	putter side = 1
)

// NewSynchronous returns a Synchronous.
func NewSynchronous[T any]() *Synchronous[T] { return new(Synchronous[T]) }

// Offer hands v to a waiting taker, if there is one.
func (q *Synchronous[T]) Offer(v T) bool {
	_, ok := q.tryMeet(v, putter)
	return ok
}

// Poll takes the item of a waiting putter, if there is one.
func (q *Synchronous[T]) Poll() (v T, ok bool) { return q.tryMeet(v, taker) }

// Put hands v to a taker, waiting for one. It fails with ctx's error.
func (q *Synchronous[T]) Put(ctx context.Context, v T) error {
	_, err := q.meet(ctx, park.Forever, v, putter)
	return err
}

// Take receives an item from a putter, waiting for one. It fails with ctx's error.
func (q *Synchronous[T]) Take(ctx context.Context) (v T, err error) {
	return q.meet(ctx, park.Forever, v, taker)
}

// TakeTimeout is Take, but fails with [ErrTimeout] after timeout.
func (q *Synchronous[T]) TakeTimeout(ctx context.Context, timeout time.Duration) (v T, err error) {
	return q.meet(ctx, max(timeout, 0), v, taker)
}

// tryMeet trades v for the value of a waiting partner, if there is one.
func (q *Synchronous[T]) tryMeet(v T, own side) (T, bool) {
	if side(q.mu.Count()) != -own {
		return v, false
	}
	if side(q.mu.Lock()) != -own {
		q.unlock()
		return v, false
	}
	return q.swapAndUnlock(v, -own), true
}

// meet trades v for a partner's value, waiting for a partner if need be. A partner that comes as the
// wait fails wins, because it has already been told of its success.
func (q *Synchronous[T]) meet(ctx context.Context, timeout time.Duration, v T, own side) (T, error) {
	if side(q.mu.Lock()) == -own {
		return q.swapAndUnlock(v, -own), nil
	}
	line := q.line(own)
	s := line.New()
	s.Value = v
	line.Push(s, own == taker)
	q.unlock()

	err := s.Sleep(ctx, timeout)

	q.mu.Lock()
	if err != nil && !line.Remove(s) {
		q.unlock()
		err = s.Sleep(context.Background(), park.Forever) // for the partner's wake-up, which is on its way
		q.mu.Lock()
	}
	v = s.Value
	line.Release(s)
	q.unlock()
	return v, err
}

// swapAndUnlock trades v for the value of the first sleeper on a side. It wakes the sleeper only
// after unlocking, because that takes longer than all the rest.
func (q *Synchronous[T]) swapAndUnlock(v T, waiting side) T {
	line := q.line(waiting)
	s := line.Front()
	line.Remove(s)
	v, s.Value = s.Value, v
	q.unlock()
	s.Wake()
	return v
}

func (q *Synchronous[T]) line(s side) *park.Line[T] {
	if s == taker {
		return &q.takers
	}
	return &q.putters
}

func (q *Synchronous[T]) unlock() {
	var waiting side
	if q.takers.Front() != nil {
		waiting = taker
	} else if q.putters.Front() != nil {
		waiting = putter
	}
	q.mu.Unlock(int64(waiting))
}

// RemoveFunc returns nil: the item of a waiting putter is not in the queue.
func (*Synchronous[T]) RemoveFunc(func(T) bool) []T { return nil }

// Len returns 0.
func (*Synchronous[T]) Len() int { return 0 }

// Cap returns 0.
func (*Synchronous[T]) Cap() int { return 0 }
