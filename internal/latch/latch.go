// Package latch has the lock for the short critical sections that every task passes through.
package latch

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Latch is a lock and a count in one word. The holder sets the count as it unlocks, with a single
// store, and anybody may read it without locking. A mutex beside an atomic count would take three
// atomic operations for the same, instead of two. The zero value is unlocked, with a count of 0.
type Latch struct {
	word atomic.Int64 // the count, doubled, plus one while locked

	// contended lets one goroutine at a time poll for the lock, and puts the rest to sleep. Whoever
	// keeps the lock for long holds it too, so that nobody polls meanwhile.
	contended sync.Mutex
}

// A goroutine that finds the latch taken stays off its cache line for a while, so that the holder
// runs at full speed.
const (
	// backoff is that while in empty turns of a loop, some hundreds of nanoseconds. It is not a time,
	// which would never pass under testing/synctest.
	backoff = 2500
	// retries is the number of backoffs after which the holder has probably been preempted.
	retries = 3
	// brisk is the change of the count in one backoff at which the holder does better alone: taking turns
	// would cost more in cache misses than its work does. The other then waits on, in up to patience
	// pauses of longPause backoffs each.
	brisk     = 3
	longPause = 4
	patience  = 8
)

// Count returns the count that was last published.
func (l *Latch) Count() int64 { return l.word.Load() >> 1 }

// Lock takes the latch and returns its count.
func (l *Latch) Lock() int64 {
	if n, ok := l.tryLock(); ok {
		return n
	}
	return l.lockSlow()
}

func (l *Latch) tryLock() (int64, bool) {
	w := l.word.Load() &^ 1
	return w >> 1, l.word.CompareAndSwap(w, w|1)
}

func (l *Latch) lockSlow() int64 {
	for range retries {
		for i, length := 0, 1; i <= patience && l.pause(length); i++ {
			length = longPause
		}
		if n, ok := l.tryLock(); ok {
			return n
		}
	}
	defer l.contended.Unlock()
	return l.LockLong()
}

// pause waits for n backoffs, and reports whether the count moved briskly meanwhile.
func (l *Latch) pause(n int) bool {
	before := l.Count()
	for range n * backoff {
		continue
	}
	change := l.Count() - before
	return max(change, -change) >= int64(n*brisk)
}

// LockLong is Lock for a caller that may keep the latch for long. It ends with UnlockLong.
func (l *Latch) LockLong() int64 {
	l.contended.Lock()
	for {
		if n, ok := l.tryLock(); ok {
			return n
		}
		runtime.Gosched()
	}
}

// Publish changes the count and keeps the latch.
func (l *Latch) Publish(count int64) { l.word.Store(count<<1 | 1) }

// Unlock publishes count and releases the latch.
func (l *Latch) Unlock(count int64) { l.word.Store(count << 1) }

// UnlockLong is Unlock followed by EndLong.
func (l *Latch) UnlockLong(count int64) {
	l.Unlock(count)
	l.EndLong()
}

// EndLong lets those that slept through a LockLong poll again.
func (l *Latch) EndLong() { l.contended.Unlock() }
