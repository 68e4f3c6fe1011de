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

// spins is the number of tries, each after twice the backoff of the one before, after which the holder
// has probably been preempted or is doing something long.
const spins = 4

// Backoff spins for about half a microsecond without touching memory, so that another processor keeps
// its cache lines. It reads no clock, which would stand still under testing/synctest.
func Backoff() {
	for range 2000 {
		continue
	}
}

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
			for range 1 << try {
				Backoff()
			}
		} else {
			l.sleep()
		}
		if n, ok := l.tryLock(); ok {
			return n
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
