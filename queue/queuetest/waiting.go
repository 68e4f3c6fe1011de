package queuetest

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/executor/executor/queue"
)

// crowd is how many calls wait at once.
const crowd = 4

func takersWake(s *subject) {
	ctx := s.t.Context()
	takers := s.startTakers(ctx, crowd)
	var items []int
	for range crowd {
		items = append(items, s.requireOutcome(nil, s.startPut(ctx))...)
	}
	s.requireSet("waiting takers got", s.requireOutcome(nil, takers...), items)

	// In a burst, the later items arrive before the first taker has woken.
	burst := crowd
	if s.capacity > 0 {
		burst = min(crowd, s.capacity)
	}
	takers = s.startTakers(ctx, burst)
	items = s.add(burst)
	s.requireSet("waiting takers got", s.requireOutcome(nil, takers...), items)
	s.requireItems("the takers left", s.drain(), nil)
}

func puttersWake(s *subject) {
	s.skipIfUnbounded()
	ctx := s.t.Context()
	ways := []func() []int{
		func() []int { return s.requireOutcome(nil, s.startTake(ctx)) },
		func() []int { return s.requireOutcome(nil, s.startTimedTake(ctx, time.Hour)) },
		func() (items []int) {
			for range max(s.capacity, 1) {
				v, ok := s.Poll()
				s.require(ok, "Poll failed although an item was at hand")
				items = append(items, v)
			}
			return items
		},
	}
	if s.capacity > 0 {
		ways = append(ways, func() []int { return s.RemoveFunc(everything) })
	}
	for _, makeRoom := range ways {
		items := s.fill()
		putters := s.startPutters(ctx, crowd)
		s.requireLen(s.capacity)
		out := makeRoom()
		put := s.finish(putters...)
		want := min(len(out), crowd)
		s.require(len(put) == want, "room for %d items let %d waiting putters in, want %d", len(out), len(put), want)
		s.requireSet("the queue yielded", append(out, s.drain()...), append(items, put...))
	}
}

// cancelledTake ends one context under all the takers, which is how a pool calls its idle workers.
func cancelledTake(s *subject) {
	ctx, cancel := context.WithCancel(s.t.Context())
	takers := s.startTakers(ctx, crowd)
	cancel()
	s.requireOutcome(context.Canceled, takers...)
	s.requireOutcome(context.Canceled, s.startTake(ctx), s.startTimedTake(ctx, time.Hour))

	expired, stop := context.WithTimeout(s.t.Context(), 0)
	defer stop()
	s.requireOutcome(context.DeadlineExceeded, s.startTake(expired), s.startTimedTake(expired, time.Hour))
	s.requireNoTaker()

	// With an item at hand either outcome will do, as long as a failure takes nothing.
	for range min(s.capacity, rounds) {
		items := s.add(1)
		got := s.finish(s.startTake(ctx), s.startTimedTake(ctx, time.Hour))
		s.requireItems("under an ended context the queue yielded", append(got, s.drain()...), items)
	}
}

// requireNoTaker requires that no departed taker is still in line for an item.
func (s *subject) requireNoTaker() {
	s.t.Helper()
	if s.capacity == 0 {
		s.require(!s.Offer(s.next()), "Offer succeeded with no taker waiting")
		return
	}
	items := s.add(1)
	s.requireItems("with no taker waiting, Poll yielded", s.drain(), items)
}

func cancelledPut(s *subject) {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	if s.capacity != queue.Unbounded {
		items := s.fill()
		putters := s.startPutters(ctx, crowd)
		cancel()
		s.requireOutcome(context.Canceled, append(putters, s.startPut(ctx))...)
		s.requireItems("after failed calls of Put, Poll yielded", s.drain(), items)
	}

	// With room at hand either outcome will do, as long as a failure adds nothing.
	cancel()
	for range min(s.capacity, rounds) {
		put := s.finish(s.startPut(ctx))
		s.requireItems("after a Put under an ended context, Poll yielded", s.drain(), put)
	}
}

func timeout(s *subject) {
	ctx := s.t.Context()
	s.requireOutcome(queue.ErrTimeout, s.startTimedTake(ctx, 0), s.startTimedTake(ctx, -1))

	patient := s.startTimedTake(ctx, math.MaxInt64)
	for _, d := range []time.Duration{time.Minute, time.Second, time.Hour} {
		s.requireTimeoutIn(d, s.startTimedTake(ctx, d))
	}
	s.requireWaiting(patient)
	items := s.add(1)
	s.requireItems("TakeTimeout yielded", s.requireOutcome(nil, patient), items)
	s.requireNoTaker()
}

func (s *subject) requireTimeoutIn(d time.Duration, taker *call) {
	s.t.Helper()
	time.Sleep(d - 1)
	s.requireWaiting(taker)
	time.Sleep(time.Nanosecond)
	s.requireOutcome(queue.ErrTimeout, taker)
}

// timeoutAfterLostItem wakes a taker for an item that is gone when it looks. It must go on waiting,
// until the time that it was first given.
func timeoutAfterLostItem(s *subject) {
	for range rounds {
		taker := s.startTimedTake(s.t.Context(), 2*time.Second)
		time.Sleep(time.Second)
		items := s.add(1)
		if _, stolen := s.Poll(); stolen {
			s.requireTimeoutIn(time.Second, taker)
		} else {
			s.requireItems("TakeTimeout yielded", s.requireOutcome(nil, taker), items)
		}
	}
}

// coincide makes one of two waiters give up just as supply serves one of them. The round decides
// which waiter, and which event is first.
func coincide(round int, waiters []*call, supply func()) {
	giveUp := waiters[round%2].cancel
	if round/2%2 == 0 {
		giveUp()
		supply()
	} else {
		supply()
		giveUp()
	}
}

func takerPassesWakeUpOn(s *subject) {
	ctx := s.t.Context()
	requireServed := func(takers []*call, items []int) {
		s.t.Helper()
		s.requireItems("as one of two takers gave up, they got", s.finish(takers...), items)
		s.requireLen(0)
	}
	for round := range rounds {
		var items []int
		takers := s.startTakers(ctx, 2)
		coincide(round, takers, func() { items = s.add(1) })
		requireServed(takers, items)

		timeouts := []time.Duration{time.Second, time.Hour}
		if round%2 == 1 {
			slices.Reverse(timeouts)
		}
		takers = []*call{s.startTimedTake(ctx, timeouts[0]), s.startTimedTake(ctx, timeouts[1])}
		time.Sleep(time.Second)
		requireServed(takers, s.add(1))
	}
}

func putterPassesWakeUpOn(s *subject) {
	s.skipIfUnbounded()
	in, out := s.fill(), []int(nil)
	for round := range rounds {
		putters := s.startPutters(s.t.Context(), 2)
		coincide(round, putters, func() {
			v, ok := s.Poll()
			s.require(ok, "Poll failed although an item was at hand")
			out = append(out, v)
		})
		put := s.finish(putters...)
		s.require(len(put) == 1, "as one of two putters gave up, room for one item let %d in", len(put))
		in = append(in, put...)
	}
	s.requireItems("the queue yielded", append(out, s.drain()...), in)
}
