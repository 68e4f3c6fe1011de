package queue

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/executor/executor/internal/park"
)

// Synchronous is a queue without storage: each item passes straight from a putter to a taker, and
// whichever comes first waits for the other.
type Synchronous[T any] struct {
	mu      sync.Mutex
	takers  park.Line[T] // guarded by mu; most recent first
	putters park.Line[T] // guarded by mu; oldest first; empty unless takers is
}

// NewSynchronous returns a Synchronous.
func NewSynchronous[T any]() *Synchronous[T] { return new(Synchronous[T]) }

// Offer hands v to a waiting taker, if there is one.
func (q *Synchronous[T]) Offer(v T) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	_, ok := swapWith(&q.takers, v)
	return ok
}

// Poll takes the item of a waiting putter, if there is one.
func (q *Synchronous[T]) Poll() (v T, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return swapWith(&q.putters, v)
}

// Put hands v to a taker, waiting for one. It fails with ctx's error.
func (q *Synchronous[T]) Put(ctx context.Context, v T) error {
	_, err := q.meet(ctx, park.Forever, v, &q.putters, &q.takers)
	return err
}

// Take receives an item from a putter, waiting for one. It fails with ctx's error.
func (q *Synchronous[T]) Take(ctx context.Context) (v T, err error) {
	return q.meet(ctx, park.Forever, v, &q.takers, &q.putters)
}

// TakeTimeout is Take, but fails with [ErrTimeout] after timeout.
func (q *Synchronous[T]) TakeTimeout(ctx context.Context, timeout time.Duration) (v T, err error) {
	return q.meet(ctx, max(timeout, 0), v, &q.takers, &q.putters)
}

// meet trades v for a partner's value, waiting in its own line for a partner if need be. A partner
// that comes as the wait fails wins, because it has already been told of its success.
func (q *Synchronous[T]) meet(ctx context.Context, timeout time.Duration, v T, own, partners *park.Line[T]) (T, error) {
	q.mu.Lock()
	if got, ok := swapWith(partners, v); ok {
		q.mu.Unlock()
		return got, nil
	}
	s, first := own.New(), own.Front() == nil
	s.Value = v
	own.Push(s, own == &q.takers)
	q.mu.Unlock()

	for i := 0; first && i < park.Yields && !s.Woken(); i++ {
		runtime.Gosched()
	}
	var err error
	if !s.Woken() {
		err = s.Sleep(ctx, timeout)
	}

	q.mu.Lock()
	if !own.Remove(s) {
		v, err = s.Value, nil
	}
	own.Release(s)
	q.mu.Unlock()
	return v, err
}

// swapWith trades v for the value of the first sleeper in line, and wakes it.
func swapWith[T any](line *park.Line[T], v T) (T, bool) {
	s := line.Front()
	if s == nil {
		return v, false
	}
	line.Remove(s)
	v, s.Value = s.Value, v
	s.Wake()
	return v, true
}

// RemoveFunc returns nil: the item of a waiting putter is not in the queue.
func (*Synchronous[T]) RemoveFunc(func(T) bool) []T { return nil }

// Len returns 0.
func (*Synchronous[T]) Len() int { return 0 }

// Cap returns 0.
func (*Synchronous[T]) Cap() int { return 0 }
