package queuetest

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/executor/executor/queue"
)

// manyItems stands in for the capacity of an unbounded queue.
const manyItems = 2 * maxCapacity

// subject is the queue under test. Its methods belong to the test's own goroutine.
type subject struct {
	queue.BlockingQueue[int]
	t        *testing.T
	order    Order
	newQueue func() queue.BlockingQueue[int]
	capacity int // as it was at first
	made     int // counts the items from next
}

func newSubject(t *testing.T, order Order, newQueue func() queue.BlockingQueue[int]) *subject {
	s := &subject{BlockingQueue: newQueue(), t: t, order: order, newQueue: newQueue}
	s.require(s.BlockingQueue != nil, "newQueue returned nil")
	s.capacity = s.Cap()
	s.require(s.capacity == queue.Unbounded || 0 <= s.capacity && s.capacity <= maxCapacity,
		"Cap is %d, want 0 to %d or queue.Unbounded", s.capacity, maxCapacity)
	s.requireLen(0)
	return s
}

func (s *subject) require(ok bool, format string, args ...any) {
	if !ok {
		s.t.Helper()
		s.t.Fatalf(format, args...)
	}
}

func (s *subject) requireLen(want int) {
	s.t.Helper()
	got := s.Len()
	s.require(got == want, "Len is %d, want %d", got, want)
}

// requireItems compares items that came out with those that went in, in order if that is promised.
func (s *subject) requireItems(what string, got, want []int) {
	s.t.Helper()
	if s.order != FIFO {
		got, want = sorted(got), sorted(want)
	}
	s.require(slices.Equal(got, want), "%s %v, want %v", what, got, want)
}

// requireSet is requireItems for items whose order a race decided.
func (s *subject) requireSet(what string, got, want []int) {
	s.t.Helper()
	s.requireItems(what, sorted(got), sorted(want))
}

func sorted(items []int) []int { return slices.Sorted(slices.Values(items)) }

func (s *subject) skipIfUnbounded() {
	if s.capacity == queue.Unbounded {
		s.t.Skip("the queue is never full")
	}
}

// next returns a new item. Items neither rise nor fall, so that sorting is not mistaken for FIFO.
func (s *subject) next() int {
	s.made++
	return s.made%7<<24 | s.made
}

// add offers n new items, for which there is room, and returns them.
func (s *subject) add(n int) []int {
	s.t.Helper()
	items := make([]int, n)
	for i := range items {
		items[i] = s.next()
		s.require(s.Offer(items[i]), "Offer failed with Len %d and Cap %d", s.Len(), s.Cap())
	}
	return items
}

// fill fills an empty queue.
func (s *subject) fill() []int {
	s.t.Helper()
	return s.add(min(s.capacity, manyItems))
}

// drain polls until no item is left, not even with a waiting putter.
func (s *subject) drain() (items []int) {
	s.t.Helper()
	for {
		synctest.Wait()
		v, ok := s.Poll()
		if !ok {
			s.requireLen(0)
			return items
		}
		items = append(items, v)
		s.require(len(items) <= s.made, "Poll yields more items than were added")
	}
}

// call is a blocking call on a goroutine of its own.
type call struct {
	name   string
	cancel context.CancelFunc
	done   chan struct{}
	item   int // this and err are set before done is closed
	err    error
}

// start returns once the call has blocked or returned.
func (s *subject) start(ctx context.Context, name string, fn func(context.Context) (int, error)) *call {
	ctx, cancel := context.WithCancel(ctx)
	c := &call{name: name, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		defer cancel()
		c.item, c.err = fn(ctx)
	}()
	synctest.Wait()
	return c
}

func (s *subject) startPut(ctx context.Context) *call {
	v := s.next()
	return s.start(ctx, "Put", func(ctx context.Context) (int, error) { return v, s.Put(ctx, v) })
}

func (s *subject) startTake(ctx context.Context) *call { return s.start(ctx, "Take", s.Take) }

func (s *subject) startTimedTake(ctx context.Context, timeout time.Duration) *call {
	return s.start(ctx, "TakeTimeout", func(ctx context.Context) (int, error) { return s.TakeTimeout(ctx, timeout) })
}

// startTakers starts Take and TakeTimeout by turns, n in all, on an empty queue.
func (s *subject) startTakers(ctx context.Context, n int) []*call {
	s.t.Helper()
	calls := make([]*call, n)
	for i := range calls {
		if i%2 == 0 {
			calls[i] = s.startTake(ctx)
		} else {
			calls[i] = s.startTimedTake(ctx, time.Hour)
		}
		s.requireWaiting(calls[i])
	}
	return calls
}

// startPutters starts n calls of Put on a full queue.
func (s *subject) startPutters(ctx context.Context, n int) []*call {
	s.t.Helper()
	calls := make([]*call, n)
	for i := range calls {
		calls[i] = s.startPut(ctx)
		s.requireWaiting(calls[i])
	}
	return calls
}

// returned reports whether the call has returned by the time everything is at rest.
func (c *call) returned() bool {
	synctest.Wait()
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (s *subject) requireWaiting(c *call) {
	s.t.Helper()
	if c.returned() {
		s.t.Fatalf("%s returned (item %d, error %v), want it to wait", c.name, c.item, c.err)
	}
}

// requireOutcome requires the calls to have returned want, which may be nil, and gives their items.
func (s *subject) requireOutcome(want error, calls ...*call) (items []int) {
	s.t.Helper()
	for _, c := range calls {
		s.require(c.returned(), "%s still waits with Len %d and Cap %d, want it to return error %v", c.name, s.Len(), s.Cap(), want)
		s.require(errors.Is(c.err, want), "%s returned error %v, want %v", c.name, c.err, want)
		items = append(items, c.item)
	}
	return items
}

// finish cancels the calls that still wait, and returns the items of those that succeeded.
func (s *subject) finish(calls ...*call) (items []int) {
	s.t.Helper()
	for _, c := range calls {
		if !c.returned() {
			c.cancel()
			s.requireOutcome(context.Canceled, c)
		} else if c.err == nil {
			items = append(items, c.item)
		}
	}
	return items
}
