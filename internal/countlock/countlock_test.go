package countlock_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/executor/executor/internal/countlock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestCountIsVisibleOnlyOncePublished(t *testing.T) {
	var l countlock.Lock
	assert.Zero(t, l.Lock())
	for _, count := range []int64{7, -1, 1<<61 - 1} {
		l.Unlock(count)
		assert.Equal(t, count, l.Count())
		assert.Equal(t, count, l.Lock())
		assert.Equal(t, count, l.Count(), "while locked")
	}
}

// Fake time passes only once every contender sleeps, and a lost wake-up ends in a deadlock.
func TestContendersSleepUntilTheHolderUnlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		n := contend(t, 20, func() { time.Sleep(time.Second) })
		assert.Equal(t, time.Duration(n)*time.Second, time.Since(start))
	})
}

func TestHoldersExcludeEachOther(t *testing.T) { contend(t, 3000, func() {}) }

// contend has several goroutines each call hold under one lock, and returns the number of calls.
func contend(t *testing.T, rounds int, hold func()) int {
	const goroutines = 8
	var l countlock.Lock
	var guarded int
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() {
			for range rounds {
				n := l.Lock()
				hold()
				guarded++
				l.Unlock(n + 1)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, goroutines*rounds, l.Count())
	assert.Equal(t, goroutines*rounds, guarded)
	return guarded
}
