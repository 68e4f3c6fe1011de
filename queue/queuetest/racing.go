package queuetest

import (
	"context"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"
)

// rounds is how often a check repeats a race, which gives each of its four arrangements 64 tries.
const rounds = 256

// together runs fn(0) to fn(n-1) at once, and requires that none of them is left waiting.
func (s *subject) together(n int, fn func(i int)) {
	s.t.Helper()
	var ended atomic.Int32
	for i := range n {
		go func() {
			defer ended.Add(1)
			fn(i)
		}()
	}
	synctest.Wait()
	stuck := n - int(ended.Load())
	s.require(stuck == 0, "%d calls still wait with Len %d and Cap %d", stuck, s.Len(), s.Cap())
}

// whileBusy starts fn while the queue, which must not be empty, is in the middle of a RemoveFunc.
// Left to the scheduler, two short calls might never overlap.
func (s *subject) whileBusy(fn func(int)) {
	s.t.Helper()
	inside, calling := make(chan struct{}), make(chan struct{})
	var once sync.Once
	s.together(2, func(i int) {
		if i == 0 {
			<-inside
			close(calling) // and fn is under way before the other goroutine has woken
			fn(i)
			return
		}
		s.RemoveFunc(func(int) bool {
			once.Do(func() {
				close(inside)
				<-calling
			})
			return false
		})
	})
}

// noFailureFromContention arranges that every Offer has room or a partner, and every Poll an item.
func noFailureFromContention(s *subject) {
	var offers, polls atomic.Int32 // that failed
	offer := func(i int) {
		if !s.Offer(i) {
			offers.Add(1)
		}
	}
	poll := func(int) {
		if _, ok := s.Poll(); !ok {
			polls.Add(1)
		}
	}
	if s.capacity == 0 {
		for range rounds {
			takers := s.startTakers(s.t.Context(), crowd)
			s.together(crowd, offer)
			s.finish(takers...)
			putters := s.startPutters(s.t.Context(), crowd)
			s.together(crowd, poll)
			s.finish(putters...)
		}
	} else {
		for range rounds {
			s.add(1)
			if s.capacity > 1 {
				s.whileBusy(offer)
			}
			s.whileBusy(poll)
			s.drain()
		}
		s.together(min(s.capacity, crowd), func(i int) {
			for range rounds {
				offer(i)
				poll(i)
			}
		})
	}
	s.require(offers.Load() == 0, "Offer failed %d times although there was room", offers.Load())
	s.require(polls.Load() == 0, "Poll failed %d times although there was an item", polls.Load())
}

// eachItemOnce sends items through every method at once, under contexts that end at any moment.
func eachItemOnce(s *subject) {
	items := make([]int, crowd*rounds)
	for i := range items {
		items[i] = s.next()
	}
	ctx, allOut := context.WithCancel(s.t.Context())
	defer allOut()
	var (
		mu     sync.Mutex
		out    []int // guarded by mu
		badLen atomic.Bool
	)
	s.together(2*crowd, func(i int) {
		if i < crowd {
			for round, v := range items[i*rounds:][:rounds] {
				s.send(ctx, round, v)
			}
			return
		}
		for round := i; ctx.Err() == nil; round++ {
			got := s.receive(ctx, round)
			if n := s.Len(); n < 0 || n > s.capacity {
				badLen.Store(true)
			}
			mu.Lock()
			if out = append(out, got...); len(out) >= len(items) {
				allOut()
			}
			mu.Unlock()
		}
	})
	s.require(!badLen.Load(), "Len was negative or above Cap")
	s.requireSet("the queue yielded", append(out, s.drain()...), items)
}

// send adds v in the way that round picks, and by Put if that fails. Unlike the subject's other
// methods, it and receive may run on any goroutine.
func (s *subject) send(ctx context.Context, round, v int) {
	switch {
	case round%3 == 0 && s.Offer(v):
	case round%3 == 1 && s.Put(endingSoon(ctx), v) == nil:
	default:
		_ = s.Put(ctx, v) // if it fails, v is missed at the end
	}
}

// receive makes one attempt to get items, in the way that round picks.
func (s *subject) receive(ctx context.Context, round int) []int {
	var v int
	var err error
	switch round % 5 {
	case 0:
		return s.RemoveFunc(odd)
	case 1:
		if v, ok := s.Poll(); ok {
			return []int{v}
		}
		return nil
	case 2:
		v, err = s.Take(endingSoon(ctx))
	case 3:
		v, err = s.TakeTimeout(ctx, time.Hour)
	default:
		v, err = s.Take(ctx)
	}
	if err != nil {
		return nil
	}
	return []int{v}
}

func endingSoon(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go cancel()
	return ctx
}
