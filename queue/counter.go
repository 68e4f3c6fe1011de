package queue

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// counter is a count and a lock in one word, so that a single store both publishes an item and
// unlocks. With a mutex beside a count, each end of a queue would pay for three atomic operations
// instead of two.
type counter struct {
	word atomic.Int64 // the count, doubled, plus one while locked

	// contended lets one goroutine at a time poll for the lock, and puts the rest to sleep. Whoever
	// keeps the lock for long holds it too, so that nobody polls meanwhile.
	contended sync.Mutex
}

// backoff is how many empty turns a goroutine waits, about a microsecond, before it looks at a taken
// lock again. Meanwhile the holder keeps the cache line and runs at full speed.
const backoff = 2000

// load returns the count as last published.
func (c *counter) load() int64 { return c.word.Load() >> 1 }

// tryLock returns the count if it gets the lock.
func (c *counter) tryLock() (int64, bool) {
	w := c.word.Load() &^ 1
	return w >> 1, c.word.CompareAndSwap(w, w|1)
}

// lockSlow follows a failed tryLock.
func (c *counter) lockSlow() int64 {
	for range backoff {
		continue
	}
	defer c.contended.Unlock()
	return c.lockLong()
}

// lockLong locks for a caller that runs user code or visits every item. It ends with unlockLong.
func (c *counter) lockLong() int64 {
	c.contended.Lock()
	for {
		if n, ok := c.tryLock(); ok {
			return n
		}
		runtime.Gosched() // the holder may have been preempted
	}
}

// publish changes the count and keeps the lock.
func (c *counter) publish(count int64) { c.word.Store(count<<1 | 1) }

func (c *counter) unlock(count int64) { c.word.Store(count << 1) }

func (c *counter) unlockLong(count int64) {
	c.unlock(count)
	c.contended.Unlock()
}
