package sched

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// Values is [maps.Values] in the order of the printed keys, so that a schedule replays.
func Values[K comparable, V any](m map[K]V) iter.Seq[V] {
	return func(yield func(V) bool) {
		for _, k := range slices.SortedFunc(maps.Keys(m), func(a, b K) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
			if v, ok := m[k]; ok && !yield(v) {
				return
			}
		}
	}
}
