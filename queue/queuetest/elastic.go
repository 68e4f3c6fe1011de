package queuetest

import (
	"math"
	"slices"

	"github.com/executor/executor/queue"
)

// elastic makes a check that skips a queue that is not Elastic, and starts from a capacity of crowd.
func elastic(check func(*subject, queue.Elastic[int])) func(*subject) {
	return func(s *subject) {
		q, ok := s.BlockingQueue.(queue.Elastic[int])
		if !ok {
			s.t.Skip("the queue is not a queue.Elastic")
		}
		s.resize(q, crowd)
		check(s, q)
	}
}

func (s *subject) resize(q queue.Elastic[int], capacity int) {
	s.t.Helper()
	err := q.SetCap(capacity)
	s.require(err == nil && q.Cap() == capacity, "SetCap(%d) returned error %v and left Cap at %d", capacity, err, q.Cap())
}

func (s *subject) requireFull() {
	s.t.Helper()
	s.require(!s.Offer(s.next()), "Offer succeeded, which brings Len to %d with Cap %d", s.Len(), s.Cap())
}

func setCap(s *subject, q queue.Elastic[int]) {
	for _, bad := range []int{0, -1} {
		s.require(q.SetCap(bad) != nil && q.Cap() == crowd, "SetCap(%d) must fail and change nothing", bad)
	}
	items := s.add(crowd)
	putters := s.startPutters(s.t.Context(), crowd)
	s.resize(q, 2*crowd)
	items = append(items, s.requireOutcome(nil, putters...)...)
	s.requireFull()

	s.resize(q, 1)
	s.requireLen(len(items))
	var out []int
	for range items {
		s.requireFull()
		out = append(out, s.requireOutcome(nil, s.startTake(s.t.Context()))...)
	}
	s.requireSet("after shrinking, Take yielded", out, items)

	s.resize(q, queue.Unbounded)
	items = s.add(manyItems)
	s.requireItems("after growing, Poll yielded", s.drain(), items)
}

func offerOver(s *subject, q queue.Elastic[int]) {
	items := s.add(crowd)
	for _, step := range []struct {
		extra int
		fits  bool
	}{{0, false}, {2, true}, {2, true}, {2, false}, {1, false}, {math.MaxInt, true}} {
		v := s.next()
		s.require(q.OfferOver(v, step.extra) == step.fits,
			"OfferOver with extra %d, Len %d and Cap %d reported %t", step.extra, len(items), crowd, !step.fits)
		if step.fits {
			items = append(items, v)
		}
		s.requireFull()
	}
	s.requireItems("after OfferOver, Poll yielded", s.drain(), items)

	taker, v := s.startTake(s.t.Context()), s.next()
	s.require(q.OfferOver(v, 1), "OfferOver failed on an empty queue")
	s.requireItems("a waiting taker got", s.requireOutcome(nil, taker), []int{v})
}

func evict(s *subject, q queue.Elastic[int]) {
	_, ok := q.Evict(s.next(), everything)
	s.require(!ok, "Evict succeeded on an empty queue")

	for round := range rounds {
		may := []func(int) bool{nothing, everything, odd}[round%3]
		items := s.add(crowd)
		putter := s.startPut(s.t.Context())
		victim, ok := q.Evict(s.next(), may)
		i := slices.Index(items, victim)
		if s.order == FIFO {
			oldest := slices.IndexFunc(items, may)
			s.require(ok == (oldest >= 0) && (!ok || i == oldest),
				"Evict from %v returned %d, %t; want the oldest item that may accepts", items, victim, ok)
		}
		if ok {
			s.require(i >= 0 && may(victim), "Evict from %v returned %d, which may did not accept", items, victim)
			items = append(slices.Delete(items, i, i+1), s.requireOutcome(nil, putter)...)
		}
		s.finish(putter)
		s.requireItems("after Evict, Poll yielded", s.drain(), items)
	}
}
