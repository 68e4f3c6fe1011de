// Package countlock has the lock for the short critical sections that every task passes through.
package countlock

import "sync/atomic"

// Lock is a lock and a count in one word. The holder sets the count as it unlocks, and anybody may
// read it without locking. A mutex beside an atomic count would take three atomic operations for the
// same, instead of two. The zero value is unlocked, with a count of 0.
type Lock struct {
	word atomic.Int64 // the count, above the flags
	// freed is closed to wake the goroutines that sleep on the lock. It wakes them all, so that one
	// that has to wait for a processor holds up no other.
	freed atomic.Pointer[chan struct{}]
}

// The flags in a Lock's word.
const (
	locked   = 1
	sleepers = 2 // set only while locked
	flagBits = 2
)

// A goroutine that finds the lock taken stays off its cache line for a while, so that the holder runs
// at full speed. With GOMAXPROCS 1 that is wasted, but the lock is then taken only if its holder was preempted.
const (
	// backoff is that while in empty turns of a loop, about half a microsecond; an eighth of it makes
	// a busy queue up to half as fast. It is not a time, which would stand still under testing/synctest.
	backoff = 2000
	// spins is the number of tries, each after twice the backoff of the one before, after which the
	// holder has probably been preempted or is doing something long.
	spins = 4
	// brisk is the change of the count in one backoff at which the holder does better alone: taking turns
	// would cost more in cache misses than its work does. The backoff then doubles, up to maxBackoff.
	// That gains 10 to 20% when many goroutines share one end of a queue.
	brisk      = 3
	maxBackoff = 32 * backoff
)

// Count returns the count that was last published.
func (l *Lock) Count() int64 { return l.word.Load() >> flagBits }

// Lock takes the lock and returns its count.
func (l *Lock) Lock() int64 {
	if n, ok := l.tryLock(); ok {
		return n
	}
	return l.lockSlow()
}

func (l *Lock) tryLock() (int64, bool) {
	w := l.word.Load() &^ locked &^ sleepers
	return w >> flagBits, l.word.CompareAndSwap(w, w|locked)
}

func (l *Lock) lockSlow() int64 {
	for try := 0; ; try++ {
		if try < spins {
			l.spin(backoff << try)
		} else {
			l.sleep()
		}
		if n, ok := l.tryLock(); ok {
			return n
		}
	}
}

// spin waits for the given number of turns, and for longer while the count moves briskly.
func (l *Lock) spin(turns int64) {
	for ; turns <= maxBackoff; turns *= 2 {
		before := l.Count()
		for range turns {
			continue
		}
		if change := l.Count() - before; max(change, -change) < turns/backoff*brisk {
			return
		}
	}
}

// sleep waits for the holder, if there is one, to unlock. It may return early. It has the channel
// before it sets the flag, so the Unlock that sees the flag closes that channel, unless an earlier one does.
func (l *Lock) sleep() {
	freed := l.freed.Load()
	if freed == nil {
		c := make(chan struct{})
		if freed = &c; !l.freed.CompareAndSwap(nil, freed) {
			return
		}
	}
	if w := l.word.Load(); w&locked != 0 && l.word.CompareAndSwap(w, w|sleepers) {
		<-*freed
	}
}

// Unlock publishes count and releases the lock.
func (l *Lock) Unlock(count int64) {
	if l.word.Swap(count<<flagBits)&sleepers != 0 {
		l.wake()
	}
}

//go:noinline
func (l *Lock) wake() { // out of line, so that Unlock is small enough to be inlined
	if freed := l.freed.Swap(nil); freed != nil {
		close(*freed)
	}
}
