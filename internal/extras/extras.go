// Package extras lets a pool reach what the built-in queues can do beyond their public methods.
package extras

import (
	"time"

	"github.com/executor/executor/internal/park"
)

// Stored is the extras of every built-in queue that stores items.
type Stored interface {
	// Seal makes every later Offer fail, and returns once none is in progress. Put and OfferOver go on
	// working.
	Seal()
	// Takers returns the lot in which takers wait for a Len above 0, or nil if they wait for more.
	Takers() *park.Lot
}

// Sorted is the extras of a priority or delay queue.
type Sorted[T any] interface {
	Stored
	// Ready reports whether an item can be taken now.
	Ready() bool
	// CountFrom makes a delay queue that is not yet in use ask due for an item's time, in nanoseconds
	// since origin. That spares converting each to a time.Time and back.
	CountFrom(origin time.Time, due func(T) int64)
	// DeleteFunc is RemoveFunc without the result, which spares sorting it.
	DeleteFunc(match func(T) bool)
	// DeleteRecent removes at most one item that match accepts, and reports whether it did. It tries
	// only the place where the latest item went, which makes undoing an Offer cheap.
	DeleteRecent(match func(T) bool) bool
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
