package queue_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/queue"
)

type undoable struct {
	queue.Elastic[int]
	extras.Sorted[int]
}

// eachUndoable runs test, in a bubble, on a Priority and a Delay.
func eachUndoable(t *testing.T, capacity int, test func(*testing.T, undoable)) {
	sorted := slices.DeleteFunc(slices.Clone(kinds), func(k kind[int]) bool { return k.name != "Priority" && k.name != "Delay" })
	require.Len(t, sorted, 2)
	eachKind(t, sorted, func(t *testing.T, k kind[int]) {
		synctest.Test(t, func(t *testing.T) {
			q := k.new(capacity)
			test(t, undoable{q, sortedExtras(q)})
		})
	})
}

func exactly(want int) func(int) bool { return func(v int) bool { return v == want } }

func TestDeleteRecentTriesOnlyTheLatestItem(t *testing.T) {
	eachUndoable(t, 8, func(t *testing.T, q undoable) {
		always := func(int) bool { return true }
		assert.False(t, q.DeleteRecent(always), "never used")
		offerAll(t, q, 1, 5, 3)
		assert.False(t, q.DeleteRecent(exactly(5)))
		assert.True(t, q.DeleteRecent(always))
		assert.Equal(t, []int{1, 5}, pollAll(q))
		assert.False(t, q.DeleteRecent(always), "emptied")
	})
}

func TestDeleteRecentUndoesAnOfferWhereverItLanded(t *testing.T) {
	const n = 500
	eachUndoable(t, n, func(t *testing.T, q undoable) {
		random := rand.New(rand.NewPCG(1, 2))
		var want []int
		for _, v := range random.Perm(n) {
			offerAll(t, q, v)
			if random.IntN(2) == 0 {
				require.True(t, q.DeleteRecent(exactly(v)), "item %d", v)
			} else {
				want = append(want, v)
			}
			require.Equal(t, len(want), q.Len())
		}
		slices.Sort(want)
		assert.Equal(t, want, pollAll(q))
	})
}

func TestDeleteRecentWakesAPutter(t *testing.T) {
	eachUndoable(t, 1, func(t *testing.T, q undoable) {
		offerAll(t, q, 1)
		put := make(chan error)
		go func() { put <- q.Put(context.Background(), 2) }()
		synctest.Wait()
		require.True(t, q.DeleteRecent(exactly(1)))
		require.NoError(t, <-put)
		assert.Equal(t, []int{2}, pollAll(q))
	})
}
