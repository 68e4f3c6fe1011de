package queue_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/queue"
)

func closeQueue(q queue.Elastic[int]) { extras.Of(q.(extras.Provider)).Close() }

func TestCloseStopsOnlyOffer(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, k kind[int]) {
		q := k.new(3)
		offerAll(t, q, 1)
		closeQueue(q)
		assert.False(t, q.Offer(9), "with room")
		require.NoError(t, q.Put(t.Context(), 2))
		assert.True(t, q.OfferOver(3, 0))
		assert.False(t, q.OfferOver(9, 0), "the capacity still holds")
		assert.True(t, q.OfferOver(4, 1))
		assert.Equal(t, []int{1, 2, 3, 4}, pollAll(q))

		closeQueue(q)
		require.NoError(t, q.SetCap(8))
		assert.False(t, q.Offer(9), "emptied, closed again and enlarged")
		assert.Zero(t, q.Len())
	})
}

func TestCloseLeavesWaitersWaiting(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, k kind[int]) {
		synctest.Test(t, func(t *testing.T) {
			empty, full := k.new(1), k.new(1)
			offerAll(t, full, 1)
			taken, put := make(chan int, 1), make(chan error, 1)
			go func() {
				v, _ := empty.Take(context.Background())
				taken <- v
			}()
			go func() { put <- full.Put(context.Background(), 2) }()
			synctest.Wait()
			closeQueue(empty)
			closeQueue(full)
			synctest.Wait()
			assert.Empty(t, taken)
			assert.Empty(t, put)

			assert.True(t, empty.OfferOver(7, 0))
			assert.Equal(t, 7, <-taken)
			first, _ := full.Poll()
			assert.Equal(t, 1, first)
			require.NoError(t, <-put)
			assert.Equal(t, []int{2}, pollAll(full))
		})
	})
}

func TestNoOfferLandsAfterClose(t *testing.T) {
	eachKind(t, kinds, func(t *testing.T, k kind[int]) {
		const capacity = 4096
		for range 20 {
			q := k.new(capacity)
			begun, accepted := make(chan struct{}), make(chan int)
			go func() {
				close(begun)
				n := 0
				for q.Offer(n) {
					n++
				}
				accepted <- n
			}()
			<-begun
			closeQueue(q)
			atClose := q.Len()
			require.Equal(t, atClose, <-accepted)
		}
	})
}
