package park_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/park"
)

// tokens is the smallest user of a Lot: a counting semaphore.
type tokens struct {
	park.Lot
	n      atomic.Int32
	served chan int // the waiters that got a token
}

func withTokens(t *testing.T, fair bool, test func(*testing.T, *tokens)) {
	synctest.Test(t, func(t *testing.T) {
		k := &tokens{served: make(chan int, 100)}
		k.Fair = fair
		test(t, k)
		synctest.Wait()
		assert.False(t, k.Occupied(), "every waiter has left")
	})
}

func (k *tokens) supply(n int32) {
	k.n.Add(n)
	k.Wake()
}

func (k *tokens) ready() bool { return k.n.Load() > 0 }

func (k *tokens) try() bool {
	for n := k.n.Load(); n > 0; n = k.n.Load() {
		if k.n.CompareAndSwap(n, n-1) {
			return true
		}
	}
	return false
}

// startWaiter returns once the waiter is asleep.
func (k *tokens) startWaiter(ctx context.Context, id int) {
	go func() {
		if k.Await(ctx, park.Forever, k.try, k.ready) == nil {
			k.served <- id
		}
	}()
	synctest.Wait()
}

func TestLotOrderSurvivesAFalseAlarm(t *testing.T) {
	for fair, want := range map[bool][]int{false: {2, 1, 0}, true: {0, 1, 2}} {
		withTokens(t, fair, func(t *testing.T, k *tokens) {
			for id := range want {
				k.startWaiter(t.Context(), id)
			}
			assert.True(t, k.Occupied())
			for _, id := range want {
				k.Wake()
				synctest.Wait()
				k.supply(1)
				assert.Equal(t, id, <-k.served, "fair: %t", fair)
			}
		})
	}
}

func TestOneWakeServesABurst(t *testing.T) {
	withTokens(t, false, func(t *testing.T, k *tokens) {
		for id := range 10 {
			k.startWaiter(t.Context(), id)
		}
		k.supply(10)
		synctest.Wait()
		assert.Len(t, k.served, 10)
	})
}

func TestWokenWaiterThatIsNotRunningKeepsNobodyAsleep(t *testing.T) {
	withTokens(t, false, func(t *testing.T, k *tokens) {
		k.startWaiter(t.Context(), 1)
		processor := make(chan struct{})
		woken := false // the first try comes before the sleep
		slowTry := func() bool {
			if woken {
				<-processor
			}
			woken = true
			return k.try()
		}
		go func() { assert.NoError(t, k.Await(t.Context(), park.Forever, slowTry, k.ready)) }()
		for range 2 {
			synctest.Wait()
			assert.Empty(t, k.served)
			k.supply(1)
		}
		synctest.Wait()
		assert.Len(t, k.served, 1)
		close(processor)
	})
}

// The supplier comes just after each of the two looks that a waiter takes before it sleeps.
func TestSupplyAtAnyMomentIsFound(t *testing.T) {
	for n := 1; n <= 2; n++ {
		withTokens(t, false, func(t *testing.T, k *tokens) {
			looks := 0
			counted := func(look func() bool) func() bool {
				return func() bool {
					found := look()
					if looks++; looks == n {
						k.supply(1)
					}
					return found
				}
			}
			assert.NoError(t, k.Await(t.Context(), time.Hour, counted(k.try), counted(k.ready)), "look %d", n)
		})
	}
}

func TestWaiterThatGivesUpPassesItsWakeUpOn(t *testing.T) {
	withTokens(t, false, func(t *testing.T, k *tokens) {
		for range 200 {
			ctx, cancel := context.WithCancel(t.Context())
			k.startWaiter(t.Context(), 1)
			k.startWaiter(ctx, 2)
			cancel()
			k.supply(1)
			if <-k.served == 2 {
				k.supply(1)
				require.Equal(t, 1, <-k.served)
			}
			synctest.Wait()
		}
	})
}

func TestFailedAwaitLeavesTheLot(t *testing.T) {
	withTokens(t, false, func(t *testing.T, k *tokens) {
		assert.ErrorIs(t, k.Await(t.Context(), time.Second, k.try, k.ready), park.ErrTimeout)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		assert.ErrorIs(t, k.Await(ctx, park.Forever, k.try, k.ready), context.Canceled)
	})
}

// A lost wake-up leaves everybody asleep, so that time moves on to the time-out.
func TestNoWakeUpIsLostUnderContention(t *testing.T) {
	for _, fair := range []bool{false, true} {
		withTokens(t, fair, func(t *testing.T, k *tokens) {
			k.supply(2)
			var wg sync.WaitGroup
			for range 8 {
				wg.Go(func() {
					for range 1000 {
						if !assert.NoError(t, k.Await(t.Context(), time.Hour, k.try, k.ready)) {
							return
						}
						time.Sleep(time.Nanosecond)
						k.supply(1)
					}
				})
			}
			wg.Wait()
			assert.EqualValues(t, 2, k.n.Load())
		})
	}
}

func TestWakeAllEndsUnwatchedWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l park.Lot
		never := func() bool { return false }
		ended := make(chan error, 4)
		wait := func(ctx context.Context, timeout time.Duration) {
			go func() { ended <- l.Await(&park.Unwatched{Context: ctx}, timeout, never, never) }()
			synctest.Wait()
		}
		ctx, cancel := context.WithCancel(t.Context())
		wait(ctx, park.Forever)
		wait(t.Context(), time.Minute)
		wait(ctx, time.Hour)

		start := time.Now()
		cancel()
		l.WakeAll()
		assert.ErrorIs(t, <-ended, context.Canceled)
		assert.ErrorIs(t, <-ended, context.Canceled)
		wait(ctx, park.Forever)
		assert.ErrorIs(t, <-ended, context.Canceled, "a wait that begins later")
		assert.Zero(t, time.Since(start))

		assert.ErrorIs(t, <-ended, park.ErrTimeout, "a wait under another context goes on")
		assert.Equal(t, time.Minute, time.Since(start))
		assert.False(t, l.Occupied())
	})
}
