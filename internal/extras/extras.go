// Package extras lets a pool reach what the built-in queues can do beyond their public methods.
package extras

import (
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/park"
)

// Stored is the extras of every built-in queue that stores items.
type Stored interface {
	// Close makes every later Offer fail, and returns once none is in progress. Put and OfferOver go on
	// working.
	Close()
	// Capacity returns the word that Cap reads, which spares a pool a call for each task.
	Capacity() *atomic.Int64
	// Takers returns the lot in which takers wait for a Len above 0, or nil if they wait for more.
	Takers() *park.Lot
}

// Sorted is the extras of a priority or delay queue.
type Sorted[T any] interface {
	Stored
	// Ready reports whether an item can be taken now.
	Ready() bool
	// Exempt makes Evict pass over the items that exempt accepts at no cost, however many they are.
	// The answer for an item must never change.
	Exempt(exempt func(T) bool)
	// DeleteFunc is RemoveFunc without the result, which spares sorting it.
	DeleteFunc(match func(T) bool)
}

// Due is when an item of a delay queue can be taken.
type Due struct {
	// At is in nanoseconds since the queue's origin on the monotonic clock, or in Unix nanoseconds if Wall.
	At int64
	// Wall makes the item go by the wall clock, as package clock reads it.
	Wall bool
}

// NewDelay returns a delay queue that asks due for an item's time. Package queue imports this one,
// so the caller passes in queue.NewDelay.
func NewDelay[T any, Q Provider](newDelay func(int, func(T) time.Time) Q, capacity int, origin time.Time, due func(T) Due) Q {
	q := newDelay(capacity, func(T) time.Time { return origin }) // which SetDue replaces
	Of(q).(interface{ SetDue(time.Time, func(T) Due) }).SetDue(origin, due)
	return q
}

// Holder is embedded in a queue, and adds no exported name to it.
type Holder struct{ stored Stored }

// Hold returns a Holder of s.
func Hold(s Stored) Holder { return Holder{s} }

// Provider is whatever embeds a Holder.
type Provider interface{ extras() Stored }

func (h *Holder) extras() Stored { return h.stored }

// Of returns a queue's extras.
func Of(q Provider) Stored { return q.extras() }
