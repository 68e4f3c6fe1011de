package queuetest

import (
	"slices"

	"github.com/executor/executor/queue"
)

func fillAndDrain(s *subject) {
	for range 3 {
		var items []int
		for n := range min(s.capacity, manyItems) {
			items = append(items, s.add(1)...)
			s.requireLen(n + 1)
		}
		if s.capacity != queue.Unbounded {
			s.require(!s.Offer(s.next()), "Offer succeeded on a full queue")
			s.requireLen(s.capacity)
		}
		s.require(s.Cap() == s.capacity, "Cap changed from %d to %d", s.capacity, s.Cap())
		s.requireItems("Poll yielded", s.drain(), items)

		// One more item, so that the next round starts from another slot of a ring.
		if s.capacity > 0 {
			put := s.requireOutcome(nil, s.startPut(s.t.Context()))
			s.requireItems("Take yielded", s.requireOutcome(nil, s.startTake(s.t.Context())), put)
		}
	}
}

func removeFunc(s *subject) {
	if s.capacity == 0 {
		putter := s.startPut(s.t.Context())
		s.requireItems("RemoveFunc on a hand-off queue returned", s.RemoveFunc(everything), nil)
		s.requireWaiting(putter)
		s.finish(putter)
		return
	}
	for _, match := range []func(int) bool{nothing, everything, odd} {
		items := s.fill()
		order := s.takeOrder(items)
		var asked []int
		removed := s.RemoveFunc(func(v int) bool {
			asked = append(asked, v)
			return match(v)
		})
		// A pool finds the oldest task in a queue that is not Elastic as the first it is asked about.
		s.requireItems("RemoveFunc asked about", asked, items)

		want := slices.DeleteFunc(slices.Clone(order), func(v int) bool { return !match(v) })
		s.require(slices.Equal(removed, want), "RemoveFunc returned %v, want %v", removed, want)
		kept := slices.DeleteFunc(items, match)
		s.requireLen(len(kept))

		// A pool keeps the slice and writes to it.
		added := s.add(len(removed))
		s.require(slices.Equal(removed, want), "the slice from RemoveFunc changed with the queue")
		clear(removed)
		s.requireItems("after RemoveFunc, Poll yielded", s.drain(), append(kept, added...))
	}
}

// takeOrder returns items in the order in which a queue that was offered them yields them.
func (s *subject) takeOrder(items []int) []int {
	s.t.Helper()
	twin := newSubject(s.t, s.order, s.newQueue)
	twin.made = s.made
	for _, v := range items {
		s.require(twin.Offer(v), "a second queue from newQueue has less room than the first")
	}
	return twin.drain()
}

func nothing(int) bool    { return false }
func everything(int) bool { return true }
func odd(v int) bool      { return v%2 == 1 }
