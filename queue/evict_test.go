package queue_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/queue"
)

func TestEvictIsLogarithmic(t *testing.T) {
	const size, rounds = 20_000, 500
	for name, exempt := range map[string]func(int) bool{
		"all evictable":        func(int) bool { return false },
		"the last half exempt": func(v int) bool { return v >= size/2 },
		"most exempt":          func(v int) bool { return v%8 != 0 },
	} {
		t.Run(name, func(t *testing.T) {
			steps, rng := 0, rand.New(rand.NewPCG(1, 2))
			q := queue.NewPriority(size, func(a, b int) int { steps++; return cmp.Compare(a, b) })
			sortedExtras(q).Exempt(exempt)
			may := func(v int) bool { steps++; return !exempt(v) }
			offerAll(t, q, rng.Perm(size)...)
			victims := slices.DeleteFunc(slices.Sorted(slices.Values(rng.Perm(size))), exempt)

			for round := range rounds {
				if round == 1 {
					steps = 0 // the first Evict may look at every item
				}
				victim, _ := q.Evict(-1, may)
				require.Equal(t, victims[len(victims)-1-round], victim)
				offerAll(t, q, rng.IntN(size/4))
				q.Poll()
				offerAll(t, q, rng.IntN(size/4))
			}
			assert.Less(t, steps/rounds, 200, "comparisons and calls of may in a round")
			assert.True(t, slices.IsSorted(pollAll(q)))
		})
	}
}

func TestRemoveFuncSortsWithoutTheLock(t *testing.T) {
	var q *queue.Priority[int]
	removing, offered := false, false
	q = queue.NewPriority(10, func(a, b int) int {
		if removing && !offered {
			offered = q.Offer(7) // would wait for ever under the lock
		}
		return cmp.Compare(a, b)
	})
	offerAll(t, q, 3, 1, 2)
	removing = true
	assert.Equal(t, []int{1, 2, 3}, q.RemoveFunc(all))
	assert.Equal(t, []int{7}, pollAll(q))
}
