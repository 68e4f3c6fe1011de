package park

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/countlock"
)

// Lot is where goroutines wait for something that others supply, such as an item or room for one.
// The zero value is ready to use, and wakes the most recent sleeper first.
//
// Every Wake wakes a sleeper, as every send on a channel does. It never counts on a waiter that is
// awake already, because that one may be in a run queue behind goroutines that compute for 10 ms each.
// Nor does a waiter spin: a supplier that is ahead has woken every sleeper, and pays one load per item.
//
// Two rules keep an item from being stranded while somebody sleeps:
//
//	supplier:  publish the item, then count the sleepers  (the caller, then Wake)
//	waiter:    join the sleepers, then look for items     (push, then ready)
//
// Atomics are sequentially consistent, so one side sees the other.
type Lot struct {
	// Fair makes the Lot wake the longest sleeper first. Set it before use.
	Fair bool

	mu    countlock.Lock // counts the sleepers in line
	line  Line[struct{}] // guarded by mu
	woken atomic.Int32   // the waiters that have been taken out of line and have yet to run
}

// Occupied reports whether anybody is asleep. A waiter that is not will look again before it sleeps.
func (l *Lot) Occupied() bool { return l.mu.Count() != 0 }

// crowd is the length of a processor's run queue. A goroutine that is woken beyond that pushes others out.
const crowd = 256

// Crowded reports whether so many waiters have been woken, and have yet to run, that one more would only add
// to the scheduler's work. A supplier may then leave an item that is behind others to them.
func (l *Lot) Crowded() bool { return l.woken.Load() >= crowd }

// Wake wakes one sleeper, if there is one. Call it after supplying. One call is enough for several
// items, because a waiter that leaves any behind wakes the next sleeper.
func (l *Lot) Wake() {
	if l.Occupied() {
		l.wake(true)
	}
}

// wake wakes the sleeper at the front of the line, or at the back. It does so only after unlocking,
// because that takes longer than all the rest.
func (l *Lot) wake(front bool) {
	n := l.mu.Lock()
	if n == 0 {
		l.mu.Unlock(0)
		return
	}
	s := l.line.Back()
	if front {
		s = l.line.Front()
	}
	l.line.Remove(s)
	l.woken.Add(1)
	l.mu.Unlock(n - 1)
	s.Wake()
}

// Unwatched is a context that sleepers look at only when they are awake, which spares them a select.
// Whoever ends it calls [Lot.WakeAll].
type Unwatched struct{ context.Context }

// Done returns nil.
func (*Unwatched) Done() <-chan struct{} { return nil }

// WakeAll wakes everybody who sleeps in a Lot that is not fair, and perhaps some who come meanwhile.
func (l *Lot) WakeAll() {
	for range l.mu.Count() {
		l.wake(false)
	}
}

// Take calls try until it yields something, sleeping in l in between. A try that fails should be
// cheap. ready reports, without taking anything, whether a try could succeed. Take fails as
// [Sleeper.Sleep] does; it has then taken nothing, and has passed on any wake-up that it was given.
func Take[T any](ctx context.Context, l *Lot, timeout time.Duration, try func() (T, bool), ready func() bool) (T, error) {
	v, found := try()
	if found {
		return v, nil
	}
	var s *Sleeper[struct{}]
	var err error
	for !found && err == nil {
		s = l.push(s)
		if ready() {
			l.Wake()
		}
		if err = s.Sleep(ctx, timeout); err != nil {
			l.remove(s)
			break
		}
		l.woken.Add(-1)
		if v, found = try(); !found {
			err = ctx.Err()
		}
	}
	l.leave(s, ready)
	return v, err
}

// Await is [Take] for a try that yields nothing but success.
func (l *Lot) Await(ctx context.Context, timeout time.Duration, try, ready func() bool) error {
	_, err := Take(ctx, l, timeout, func() (struct{}, bool) { return struct{}{}, try() }, ready)
	return err
}

// push puts the caller in line, as s if it has slept before. It then keeps its place at the front.
func (l *Lot) push(s *Sleeper[struct{}]) *Sleeper[struct{}] {
	n := l.mu.Lock()
	front := s != nil || !l.Fair
	if s == nil {
		s = l.line.New()
	}
	l.line.Push(s, front)
	l.mu.Unlock(n + 1)
	return s
}

// remove takes a sleeper whose Sleep has failed out of line.
func (l *Lot) remove(s *Sleeper[struct{}]) {
	n := l.mu.Lock()
	if l.line.Remove(s) {
		l.mu.Unlock(n - 1)
		return
	}
	l.mu.Unlock(n)
	<-s.wake // a supplier has taken s out of line, and is about to wake it
	l.woken.Add(-1)
}

// leave ends the wait of a sleeper that is out of line. Its wake-up may have stood for more than it
// took, so it wakes the next if anything is left.
func (l *Lot) leave(s *Sleeper[struct{}], ready func() bool) {
	n := l.mu.Lock()
	l.line.Release(s)
	l.mu.Unlock(n)
	if n > 0 && !l.Crowded() && ready() {
		l.wake(true)
	}
}
