package park

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Yields is how often a goroutine gives up its turn and looks again before it sleeps. Two keep a
// submit-and-wait loop from sleeping at all. A spin bounded by time is slower, and would never end
// under testing/synctest.
const Yields = 2

// maxSearchers bounds the volunteers. With one, a pair of tasks would wake a worker and put another
// to sleep; more than two gain nothing on two cores.
const maxSearchers = 2

// A Lot's state counts sleepers in its low half and searchers in its high half.
const (
	sleeper  = 1
	searcher = 1 << 32
)

// Lot is where goroutines wait for something that others supply, such as an item or room for one.
// The zero value is ready to use, and wakes the most recent sleeper first.
//
// A waiter is either asleep or searching: awake, and bound to look again. Wake rouses a sleeper
// only when nobody is searching, so a burst costs one wake-up at a time instead of one per item.
// Two rules keep that from stranding an item while somebody sleeps:
//
//	supplier:  publish the item, then read the state  (the caller, then Wake)
//	waiter:    change the state, then look for items  (enlist and leave, then ready)
//
// Atomics are sequentially consistent, so one side sees the other: either the supplier finds that
// nobody is searching and wakes a sleeper, or the waiter finds the item and does so itself.
type Lot struct {
	// Fair makes the Lot wake the longest sleeper first. Set it before use.
	Fair bool

	state atomic.Uint64 // the sleeper count changes only under mu
	mu    sync.Mutex
	line  Line[struct{}] // guarded by mu
}

// Occupied reports whether anybody is waiting.
func (l *Lot) Occupied() bool { return l.state.Load() != 0 }

// Wake makes sure that some waiter, if there is one, looks again. Call it after supplying.
func (l *Lot) Wake() {
	if unattended(l.state.Load()) {
		l.wakeSlow()
	}
}

func unattended(state uint64) bool { return state != 0 && state < searcher }

func (l *Lot) wakeSlow() {
	var s *Sleeper[struct{}]
	l.mu.Lock()
	if unattended(l.state.Load()) {
		s = l.line.Front()
	}
	l.rouseAndUnlock(s)
}

// rouseAndUnlock turns s, unless it is nil, into a searcher. It wakes s only after unlocking, because
// that takes longer than all the rest.
func (l *Lot) rouseAndUnlock(s *Sleeper[struct{}]) {
	if s == nil {
		l.mu.Unlock()
		return
	}
	l.state.Add(searcher - sleeper)
	l.line.Remove(s)
	l.mu.Unlock()
	s.Wake()
}

// Unwatched is a context that sleepers look at only when they are awake, which spares them a select.
// Whoever ends it calls [Lot.WakeAll].
type Unwatched struct{ context.Context }

// Done returns nil.
func (*Unwatched) Done() <-chan struct{} { return nil }

// WakeAll wakes everybody who sleeps in a Lot that is not fair, and perhaps some who come meanwhile.
func (l *Lot) WakeAll() {
	for n := l.state.Load() % searcher; n > 0; n-- {
		l.mu.Lock()
		l.rouseAndUnlock(l.line.Back())
	}
}

// Take calls try until it yields something, sleeping in l in between. A try that fails should be
// cheap. ready reports, without taking anything, whether a try could succeed. Take fails as
// [Sleeper.Sleep] does; it has then taken nothing, and has passed on any wake-up that it was given.
//
// Every frame that a goroutine returns through after a yield costs a mispredicted branch, about a
// fortieth of a round trip. So the search is written out here, and queues call Take directly.
func Take[T any](ctx context.Context, l *Lot, timeout time.Duration, try func() (T, bool), ready func() bool) (T, error) {
	v, found := try()
	if found {
		return v, nil
	}
	var s *Sleeper[struct{}]
	for searching := l.Volunteer(); ; searching = true {
		for i := 0; searching && !found && i < Yields; i++ {
			runtime.Gosched()
			v, found = try()
		}
		if found {
			l.leave(s, ready)
			return v, nil
		}
		s = l.enlist(s, searching)
		if ready() {
			l.Wake()
		}
		if err := s.Sleep(ctx, timeout); err != nil {
			l.giveUp(s, ready)
			return v, err
		}
		if v, found = try(); !found && ctx.Err() != nil {
			l.leave(s, ready)
			return v, ctx.Err()
		}
	}
}

// Await is [Take] for a try that yields nothing but success.
func (l *Lot) Await(ctx context.Context, timeout time.Duration, try, ready func() bool) error {
	_, err := Take(ctx, l, timeout, func() (struct{}, bool) { return struct{}{}, try() }, ready)
	return err
}

// Volunteer makes the caller a searcher, unless there are enough or it would jump a fair line. Outside
// Take, the search ends with Resign.
func (l *Lot) Volunteer() bool {
	state := l.state.Load()
	return state < maxSearchers*searcher && (state == 0 || !l.Fair) && l.state.CompareAndSwap(state, state+searcher)
}

// enlist turns the caller into a sleeper. One that has slept before keeps its place at the front.
func (l *Lot) enlist(s *Sleeper[struct{}], searching bool) *Sleeper[struct{}] {
	l.mu.Lock()
	front := s != nil || !l.Fair
	if s == nil {
		s = l.line.New()
	}
	l.line.Push(s, front)
	if searching {
		l.state.Add(minus(searcher - sleeper))
	} else {
		l.state.Add(sleeper)
	}
	l.mu.Unlock()
	return s
}

// giveUp ends a wait whose sleep has failed.
func (l *Lot) giveUp(s *Sleeper[struct{}], ready func() bool) {
	l.mu.Lock()
	asleep := l.line.Remove(s)
	if asleep {
		l.state.Add(minus(sleeper))
		l.line.Release(s)
	}
	l.mu.Unlock()
	if !asleep {
		<-s.wake // which is on its way
		l.leave(s, ready)
	}
}

// leave ends a searcher's wait.
func (l *Lot) leave(s *Sleeper[struct{}], ready func() bool) {
	if s != nil {
		l.mu.Lock()
		l.line.Release(s)
		l.mu.Unlock()
	}
	l.Resign(ready)
}

// Resign ends a search. Suppliers may have counted on the searcher for more than it took, so it hands
// the search on if anything is left.
func (l *Lot) Resign(ready func() bool) {
	if unattended(l.state.Add(minus(searcher))) && ready() {
		l.wakeSlow()
	}
}

func minus(n uint64) uint64 { return -n }
