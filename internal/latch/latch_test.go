package latch_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/executor/executor/internal/latch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestCountIsVisibleOnlyOncePublished(t *testing.T) {
	var l latch.Latch
	assert.Zero(t, l.Lock())
	l.Unlock(7)
	assert.EqualValues(t, 7, l.LockLong())
	assert.EqualValues(t, 7, l.Count())
	l.Publish(3)
	assert.EqualValues(t, 3, l.Count())
	l.UnlockLong(4)
	assert.EqualValues(t, 4, l.Lock())
}

func TestHoldersExcludeEachOtherEvenWhenTheyYield(t *testing.T) {
	const goroutines, rounds = 8, 300
	var l latch.Latch
	var guarded int64
	var wg sync.WaitGroup
	for g := range goroutines {
		lock, unlock := l.Lock, l.Unlock
		if g%2 == 0 {
			lock, unlock = l.LockLong, l.UnlockLong
		}
		wg.Go(func() {
			for range rounds {
				n := lock()
				runtime.Gosched()
				guarded++
				unlock(n + 1)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, goroutines*rounds, l.Count())
	assert.EqualValues(t, goroutines*rounds, guarded)
}
