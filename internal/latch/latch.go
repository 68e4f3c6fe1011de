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

// A goroutine that finds the latch taken waits for backoff empty turns, some hundreds of nanoseconds,
// while the holder keeps the cache line and runs at full speed. After a few such waits the holder
// has probably been preempted.
const (
	backoff = 2500
	retries = 3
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
		for range backoff {
			continue
		}
		if n, ok := l.tryLock(); ok {
			return n
		}
	}
	defer l.contended.Unlock()
	return l.LockLong()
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
