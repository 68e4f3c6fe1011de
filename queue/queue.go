// Package queue has the blocking queues in which a pool's tasks, and its idle workers, wait. They
// are safe for concurrent use and work without a pool as well.
//
// What a goroutine did before it put an item in happens before that item is taken out. All the
// queues here wake the taker that has waited least, so that under a trickle of work the others time
// out. When an item or room is at hand, a blocking call succeeds even if its context has ended.
package queue

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/executor/executor/internal/park"
)

// Unbounded is the capacity of a queue that is never full.
const Unbounded = math.MaxInt

// ErrTimeout is the error of a TakeTimeout whose time ran out.
var ErrTimeout = park.ErrTimeout

// BlockingQueue is what a pool needs of a queue. Package queuetest checks an implementation.
//
// Every method must be safe for concurrent use. A call that fails transfers nothing. No method,
// and no function given to one, may call back into the queue or its pool.
type BlockingQueue[T any] interface {
	// Offer adds v if there is room now. It reports false only when the queue is full, never
	// because it lost a race.
	Offer(v T) bool
	// Put adds v, waiting for room. It fails with ctx's error.
	Put(ctx context.Context, v T) error
	// Poll removes the next item if one can be taken now.
	Poll() (T, bool)
	// Take removes the next item, waiting for one. It fails with ctx's error.
	Take(ctx context.Context) (T, error)
	// TakeTimeout is Take, but fails with ErrTimeout after timeout.
	TakeTimeout(ctx context.Context, timeout time.Duration) (T, error)
	// RemoveFunc calls match once for each item, removes those that it accepts, and returns them
	// in the order in which they would have been taken. A first-in, first-out queue asks about the
	// oldest item first.
	RemoveFunc(match func(T) bool) []T
	// Len returns the number of items.
	Len() int
	// Cap returns the number of items at which the queue is full.
	Cap() int
}

// Elastic is a queue whose bound can give. Every queue here that stores items is one. With any
// other queue a pool cannot change the capacity, and it pays for a RemoveFunc to evict a task or to
// reuse the room of a cancelled one.
type Elastic[T any] interface {
	BlockingQueue[T]
	// SetCap changes the capacity, which must be at least 1. Shrinking drops nothing.
	SetCap(capacity int) error
	// OfferOver is Offer as if the capacity were larger by extra, which is not negative.
	OfferOver(v T, extra int) bool
	// Evict removes the item that should give way to newcomer, among those that may accepts:
	// the oldest in a first-in, first-out queue, and in a sorted queue the one that would be taken
	// last. It reports false if there is none, or if newcomer would be taken later still.
	Evict(newcomer T, may func(T) bool) (T, bool)
}

func checkCapacity(capacity int) error {
	if capacity < 1 {
		return fmt.Errorf("queue: capacity is %d, want at least 1", capacity)
	}
	return nil
}

func mustCapacity(capacity int) int {
	if err := checkCapacity(capacity); err != nil {
		panic(err)
	}
	return capacity
}

// put is Put for a queue that wakes putters whenever it makes room.
func put[T any](ctx context.Context, putters *park.Lot, v T, offer func(T, int) bool, hasRoom func() bool) error {
	return putters.Await(ctx, park.Forever, func() bool { return offer(v, 0) }, hasRoom)
}
