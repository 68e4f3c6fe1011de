package shrink_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/executor/executor/internal/shrink"
)

func liveBytes() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestAMapThatEmptiesGivesItsMemoryBackAndKeepsTheRest(t *testing.T) {
	const n = 200_000
	var m shrink.Map[int, int]
	assert.Zero(t, m.Get(1))
	before := liveBytes()
	for i := range n {
		m.Set(i, -i)
	}
	full := liveBytes() - before
	for i := range n - 2 {
		m.Delete(i)
	}
	assert.Less(t, liveBytes()-before, full/20)
	assert.Equal(t, []int{1 - n, 2 - n}, slices.Sorted(m.Values()))
	assert.Equal(t, 1-n, m.Get(n-1))
}
