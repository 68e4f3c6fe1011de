// Package counts keeps a pool's count of unfinished tasks, which decides admission, growth and
// termination, and the counters behind its Stats.
//
// A task takes a ticket as it is admitted, and gives it back when it has run or is taken out of the
// pool. Submitters write one word and workers write their shards, so the two share no cache line until
// the pool is nearly full.
package counts

import (
	"runtime"
	"sync/atomic"

	"github.com/executor/executor/internal/park"
)

// closed is added to the number of tickets taken, which puts it past every limit.
const closed = 1 << 62

// Counts is a pool's counters. Init comes first.
type Counts struct {
	shards []Shard

	_        park.Pad
	taken    atomic.Int64 // tickets
	returned atomic.Int64 // a past sum over the shards, and so never too high
	_        park.Pad

	// These are the figures of those names in Stats.
	Rejected, Dropped atomic.Uint64
	Losses            Losses
}

// Loss is a way in which a task runs out of time.
type Loss uint8

// The losses, as Stats documents them.
const (
	Shed Loss = iota
	Expired
	Missed
)

// Losses counts the tasks of each Loss.
type Losses [Missed + 1]atomic.Uint64

// Shard counts for a few workers.
type Shard struct {
	completed atomic.Int64 // runs that gave a ticket back
	released  atomic.Int64 // tickets given back without a run
	inline    atomic.Int64 // runs without a ticket, in the place of a waiting task
	failed    atomic.Int64
	_         [len(park.Pad{}) - 4*8]byte
}

// Init makes four shards for each processor. Two workers that run at once then seldom write to the same
// one, and a sum costs the same however many workers there are.
func (c *Counts) Init() { c.shards = make([]Shard, 4*runtime.GOMAXPROCS(0)) }

// Shard returns the shard for the worker with the given id.
func (c *Counts) Shard(id int) *Shard { return &c.shards[uint(id)%uint(len(c.shards))] }

// Take takes a ticket. It fails only if, at some moment during the call, limit tasks were unfinished,
// or after Close.
func (c *Counts) Take(limit int64) bool {
	for {
		n := c.taken.Load()
		if n-c.returned.Load() >= limit && n-c.Returned() >= limit {
			return false
		}
		if c.taken.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

// TryTake is Take, but may fail although there is room. It is small enough to be inlined.
func (c *Counts) TryTake(limit int64) bool {
	n := c.taken.Load()
	return n-c.returned.Load() < limit && c.taken.CompareAndSwap(n, n+1)
}

// Force takes a ticket whatever the limit. It fails only after Close.
func (c *Counts) Force() bool { return c.Take(closed / 2) }

// Exceeds reports whether more than limit tasks are unfinished.
func (c *Counts) Exceeds(limit int64) bool {
	return c.taken.Load()-c.returned.Load() > limit && c.Unfinished() > limit
}

// Unfinished returns the number of tickets that are out. While work flows it errs on the low side.
func (c *Counts) Unfinished() int64 {
	n := c.taken.Load() &^ closed
	return max(n-c.Returned(), 0)
}

// Idle reports whether, at some moment during the call, no ticket was out.
func (c *Counts) Idle() bool {
	returned := c.Returned()
	return c.taken.Load()&^closed == returned
}

// Returned returns the number of tickets that have been given back.
func (c *Counts) Returned() (n int64) {
	for i := range c.shards {
		n += c.shards[i].completed.Load() + c.shards[i].released.Load()
	}
	if n > c.returned.Load() {
		c.returned.Store(n)
	}
	return n
}

// Close makes every later Take fail, if no ticket is out. It reports whether the counts are closed.
func (c *Counts) Close() bool {
	n := c.Returned()
	return c.taken.CompareAndSwap(n, n|closed) || c.Closed()
}

// Closed reports whether Close has succeeded.
func (c *Counts) Closed() bool { return c.taken.Load() >= closed }

// Release gives back the ticket of a task that has not run.
func (c *Counts) Release() { c.shards[0].released.Add(1) }

// Complete counts a run and gives back its ticket.
func (s *Shard) Complete() { s.completed.Add(1) }

// CompleteInline counts a run that had no ticket.
func (s *Shard) CompleteInline() { s.inline.Add(1) }

// Fail marks a run that has been counted as a failure.
func (s *Shard) Fail() { s.failed.Add(1) }

// Completed returns the first result of Runs.
func (c *Counts) Completed() uint64 {
	completed, _ := c.Runs()
	return completed
}

// Runs returns the completed runs and the failed ones. Failures are counted last and read first, so
// they never outnumber the completions.
func (c *Counts) Runs() (completed, failed uint64) {
	for i := range c.shards {
		s := &c.shards[i]
		failed += uint64(s.failed.Load())
		completed += uint64(s.completed.Load() + s.inline.Load())
	}
	return completed, failed
}
