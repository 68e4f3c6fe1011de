package queuetest_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/executor/executor/queue"
)

// These queues each break one rule, mostly by replacing one method of a sound queue.

const smallCap = 4

type sound = *queue.Array[int]

func newSound() sound { return queue.NewArray[int](smallCap) }

type overfull struct{ sound }

func (q overfull) Offer(v int) bool { return q.OfferOver(v, 1) }

type tryLocker struct {
	sound
	mu *sync.Mutex
}

func (q tryLocker) Offer(v int) bool {
	if !q.mu.TryLock() {
		return false
	}
	defer q.mu.Unlock()
	return q.sound.Offer(v)
}

func (q tryLocker) RemoveFunc(match func(int) bool) []int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.sound.RemoveFunc(match)
}

type takesAndFails struct{ sound }

func (q takesAndFails) Take(ctx context.Context) (int, error) {
	v, err := q.sound.Take(ctx)
	return v, errors.Join(err, ctx.Err())
}

type putsAndFails struct{ sound }

func (q putsAndFails) Put(ctx context.Context, v int) error {
	return errors.Join(q.sound.Put(ctx, v), ctx.Err())
}

type swallows struct{ sound }

func (q swallows) Offer(int) bool { return true }

type deaf struct{ sound }

func (q deaf) Take(context.Context) (int, error) { return q.sound.Take(context.Background()) }

type wrongTimeoutError struct{ sound }

func (q wrongTimeoutError) TakeTimeout(ctx context.Context, d time.Duration) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	return q.Take(ctx)
}

type impatient struct{ sound }

func (q impatient) TakeTimeout(ctx context.Context, d time.Duration) (int, error) {
	return q.sound.TakeTimeout(ctx, d/2)
}

type asksTwice struct{ sound }

func (q asksTwice) RemoveFunc(match func(int) bool) []int {
	return q.sound.RemoveFunc(func(v int) bool {
		match(v)
		return match(v)
	})
}

type removesBackwards struct{ sound }

func (q removesBackwards) RemoveFunc(match func(int) bool) []int {
	removed := q.sound.RemoveFunc(match)
	slices.Reverse(removed)
	return removed
}

type dropsOnShrink struct{ sound }

func (q dropsOnShrink) SetCap(n int) error {
	for n > 0 && q.Len() > n {
		q.Poll()
	}
	return q.sound.SetCap(n)
}

type overflowsExtra struct{ sound }

func (q overflowsExtra) OfferOver(v, extra int) bool {
	return q.Len() < q.Cap()+extra && q.sound.OfferOver(v, math.MaxInt)
}

type evictsAnything struct{ sound }

func (q evictsAnything) Evict(int, func(int) bool) (int, bool) { return q.Poll() }

type buffersHandOff struct{ queue.BlockingQueue[int] }

func (buffersHandOff) Cap() int { return 0 }
func (buffersHandOff) Len() int { return 0 }

// waker is a queue that does its own waking, one waiter for each change. With no flaw it is sound.
type waker struct {
	queue.BlockingQueue[int]
	flaw       flaw
	item, room chan struct{}
}

type flaw int

const (
	noFlaw flaw = iota
	takerKeepsWakeUp
	putterKeepsWakeUp
	offerWakesNobody
	removalWakesNobody
	timeoutRestarts
)

func newWaker(f flaw) queue.BlockingQueue[int] {
	return &waker{newSound(), f, make(chan struct{}, 64), make(chan struct{}, 64)}
}

func signal(c chan struct{}, really bool) {
	if really {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}

func (q *waker) Offer(v int) bool {
	ok := q.BlockingQueue.Offer(v)
	signal(q.item, ok && q.flaw != offerWakesNobody)
	return ok
}

func (q *waker) Poll() (int, bool) {
	v, ok := q.BlockingQueue.Poll()
	signal(q.room, ok)
	return v, ok
}

func (q *waker) RemoveFunc(match func(int) bool) []int {
	removed := q.BlockingQueue.RemoveFunc(match)
	for range removed {
		signal(q.room, q.flaw != removalWakesNobody)
	}
	return removed
}

func (q *waker) Put(ctx context.Context, v int) error {
	for !q.Offer(v) {
		select {
		case <-q.room:
			if q.flaw == putterKeepsWakeUp && ctx.Err() != nil {
				return ctx.Err()
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (q *waker) Take(ctx context.Context) (int, error) { return q.TakeTimeout(ctx, math.MaxInt64) }

func (q *waker) TakeTimeout(ctx context.Context, d time.Duration) (int, error) {
	expired := time.After(d)
	for {
		if v, ok := q.Poll(); ok {
			return v, nil
		}
		select {
		case <-q.item:
			if q.flaw == takerKeepsWakeUp && ctx.Err() != nil {
				return 0, ctx.Err()
			}
			if q.flaw == timeoutRestarts {
				expired = time.After(d)
			}
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-expired:
			return 0, queue.ErrTimeout
		}
	}
}
