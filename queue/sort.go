package queue

import (
	"math"
	"math/bits"
	"slices"
)

// fewEntries is the number below which dealing entries into buckets does not pay.
const fewEntries = 48

// inOrder returns a new slice with the entries of all the parts, sorted. It deals them into buckets
// by key, a few to each, which for a large number is several times faster than comparing them.
func (h *heap[T]) inOrder(parts ...[]entry[T]) []entry[T] {
	n, least, most := 0, int64(math.MaxInt64), int64(math.MinInt64)
	for _, part := range parts {
		n += len(part)
		for i := range part {
			least, most = min(least, part[i].key), max(most, part[i].key)
		}
	}
	if n < fewEntries || least == most {
		return h.sortByComparing(slices.Concat(parts...))
	}

	shift := max(bits.Len64(uint64(most-least))-bits.Len(uint(n/4)), 0)
	bucket := func(key int64) uint64 { return uint64(key-least) >> shift }
	next := make([]int, bucket(most)+1) // each bucket's size, then where its next entry goes
	for _, part := range parts {
		for i := range part {
			next[bucket(part[i].key)]++
		}
	}
	start := 0
	for b, size := range next {
		next[b], start = start, start+size
	}
	all := make([]entry[T], n)
	for _, part := range parts {
		for _, e := range part {
			b := bucket(e.key)
			all[next[b]] = e
			next[b]++
		}
	}

	start = 0
	for _, end := range next {
		if end-start < fewEntries {
			h.sortByComparing(all[start:end])
		} else {
			copy(all[start:end], h.inOrder(all[start:end]))
		}
		start = end
	}
	return all
}

func (h *heap[T]) sortByComparing(entries []entry[T]) []entry[T] {
	slices.SortFunc(entries, func(a, b entry[T]) int {
		if h.before(&a, &b) {
			return -1
		}
		return 1
	})
	return entries
}
