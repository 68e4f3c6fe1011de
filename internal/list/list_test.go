package list_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/list"
)

func TestAgainstSlice(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	nodes := make([]list.Node[int], 5)
	var l list.List[int]
	want := []int{}
	for range 2000 {
		v := rng.IntN(len(nodes))
		n, at := &nodes[v], slices.Index(want, v)
		n.Value = v
		require.Equal(t, at >= 0, l.Remove(n))
		switch {
		case at >= 0:
			want = slices.Delete(want, at, at+1)
		case rng.IntN(2) == 0:
			l.PushFront(n)
			want = slices.Insert(want, 0, v)
		default:
			l.PushBack(n)
			want = append(want, v)
		}

		require.Equal(t, want, slices.AppendSeq([]int{}, l.All()))
		require.Equal(t, len(want), l.Len())
		if len(want) == 0 {
			require.Nil(t, l.Front())
		} else {
			require.Same(t, &nodes[want[0]], l.Front())
		}
	}
}

func TestAllStopsWhenTold(t *testing.T) {
	var l list.List[string]
	l.PushBack(&list.Node[string]{Value: "first"})
	l.PushBack(&list.Node[string]{Value: "second"})
	var seen []string
	l.All()(func(v string) bool {
		seen = append(seen, v)
		return false
	})
	assert.Equal(t, []string{"first"}, seen)
}

func TestLinkingAllocatesNothing(t *testing.T) {
	var l list.List[int]
	var a, b list.Node[int]
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		l.PushBack(&a)
		l.PushFront(&b)
		l.Remove(&a)
		l.Remove(&b)
	}))
}
