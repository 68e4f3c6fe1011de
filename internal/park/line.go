// Package park puts goroutines to sleep and wakes them. A [Line] is the mechanism: sleepers in
// order, each with a value. A [Lot] is the policy on top of it that decides whom to wake, and when.
//
// Channels and timers belong to a Line, never to the package, so a Line that is made inside a
// testing/synctest bubble stays inside it.
package park

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/executor/executor/internal/list"
)

// Forever is the timeout of a wait that has none.
const Forever time.Duration = -1

// ErrTimeout ends a wait whose time ran out.
var ErrTimeout = errors.New("queue: timed out")

// maxSpare bounds the sleepers that a Line keeps for reuse: enough that a steady flow allocates
// nothing, and about 50 kB when all of them have timers.
const maxSpare = 128

// Pad keeps the fields on either side of it apart by a cache line.
type Pad [64]byte

// Sleeper is one goroutine's place in a Line.
type Sleeper[T any] struct {
	// Value is guarded by the lock that guards the Line.
	Value T

	node  list.Node[*Sleeper[T]]
	wake  chan struct{} // holds one wake-up, so Wake may come before Sleep
	timer *time.Timer
	began time.Time // when this wait started the timer; zero if it has not
}

// Wake ends the current Sleep, or else the next.
func (s *Sleeper[T]) Wake() { Signal(s.wake) }

// Signal leaves a value in a channel that holds one, unless it has one already.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// C returns the channel that holds the wake-up, for a caller that sleeps in a select of its own.
func (s *Sleeper[T]) C() <-chan struct{} { return s.wake }

// Woken reports whether Sleep would find a wake-up.
func (s *Sleeper[T]) Woken() bool { return len(s.wake) > 0 }

// Sleep waits for Wake. It fails with ctx's error, or with ErrTimeout once timeout has passed
// since the sleeper first slept. A wake-up may coincide with a failure, so the caller must then
// ask its Line which came first.
func (s *Sleeper[T]) Sleep(ctx context.Context, timeout time.Duration) error {
	if !s.Woken() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if timeout != Forever || ctx.Done() != nil {
			return s.sleepUntil(ctx, timeout)
		}
	}
	<-s.wake
	return nil
}

// sleepUntil is apart from Sleep because a select takes enough stack to outgrow a new goroutine's.
func (s *Sleeper[T]) sleepUntil(ctx context.Context, timeout time.Duration) error {
	var expired <-chan time.Time
	if timeout != Forever {
		if expired = s.deadline(timeout); expired == nil {
			return ErrTimeout
		}
	}
	select {
	case <-s.wake:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-expired:
		return ErrTimeout
	}
}

// deadline returns the timer's channel, or nil if the time is up. A timer that is due already would
// run on this goroutine, and two of those at once in a synctest bubble crash the race detector.
func (s *Sleeper[T]) deadline(timeout time.Duration) <-chan time.Time {
	switch started := !s.began.IsZero(); {
	case timeout == 0 || started && time.Since(s.began) >= timeout:
		return nil
	case started:
		return s.timer.C
	}
	if s.began = time.Now(); s.timer == nil {
		s.timer = time.NewTimer(timeout)
	} else {
		s.timer.Reset(timeout)
	}
	return s.timer.C
}

// Line holds sleepers in order. The zero value is empty. Its owner guards it with a lock, and
// sees to it that no [Sleeper.Wake] comes after the sleeper's Release.
type Line[T any] struct {
	waiting, spare list.List[*Sleeper[T]]
}

// New returns a sleeper that is not yet in line. The caller ends with Release.
func (l *Line[T]) New() *Sleeper[T] {
	if n := l.spare.Front(); n != nil {
		l.spare.Remove(n)
		return n.Value
	}
	s := &Sleeper[T]{wake: make(chan struct{}, 1)}
	s.node.Value = s
	return s
}

// Push puts s at the front of the line, or at the back.
func (l *Line[T]) Push(s *Sleeper[T], front bool) {
	if front {
		l.waiting.PushFront(&s.node)
	} else {
		l.waiting.PushBack(&s.node)
	}
}

// Front returns the first sleeper, or nil.
func (l *Line[T]) Front() *Sleeper[T] { return sleeperAt(l.waiting.Front()) }

// All yields the sleepers from front to back.
func (l *Line[T]) All() iter.Seq[*Sleeper[T]] { return l.waiting.All() }

// Back returns the last sleeper, or nil.
func (l *Line[T]) Back() *Sleeper[T] { return sleeperAt(l.waiting.Back()) }

func sleeperAt[T any](n *list.Node[*Sleeper[T]]) *Sleeper[T] {
	if n == nil {
		return nil
	}
	return n.Value
}

// Remove takes s out of line, and reports whether it was still there.
func (l *Line[T]) Remove(s *Sleeper[T]) bool { return l.waiting.Remove(&s.node) }

// Release takes back a sleeper that is out of line.
func (l *Line[T]) Release(s *Sleeper[T]) {
	if !s.began.IsZero() {
		s.timer.Stop()
		s.began = time.Time{}
	}
	if s.Woken() {
		<-s.wake
	}
	if l.spare.Len() < maxSpare {
		var zero T
		s.Value = zero
		l.spare.PushFront(&s.node)
	}
}
