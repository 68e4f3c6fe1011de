package queue

import "slices"

// arity is the number of children of a heap node. Four halve the depth of a binary heap, and lie
// in two cache lines.
const arity = 4

// minHeap is the size below which a heap is not worth shrinking.
const minHeap = 64

// entry is an item with what orders it.
type entry[T any] struct {
	key     int64
	arrival uint64
	item    T
}

// heap orders entries by key, then by cmp if it has one, then by arrival.
type heap[T any] struct {
	entries []entry[T]
	cmp     func(a, b T) int
}

func (h *heap[T]) before(a, b *entry[T]) bool {
	if a.key != b.key {
		return a.key < b.key
	}
	return h.breakTie(a, b)
}

func (h *heap[T]) breakTie(a, b *entry[T]) bool {
	if h.cmp != nil {
		if c := h.cmp(a.item, b.item); c != 0 {
			return c < 0
		}
	}
	return a.arrival < b.arrival
}

func (h *heap[T]) push(e entry[T]) {
	if n := len(h.entries); n == cap(h.entries) {
		h.entries = slices.Grow(h.entries, n+1) // doubling; append alone grows a large slice by a quarter
	}
	h.entries = h.entries[:len(h.entries)+1]
	h.up(len(h.entries)-1, e)
}

// remove takes out the entry at i, where 0 is the first in order.
func (h *heap[T]) remove(i int) T {
	last := len(h.entries) - 1
	item, e := h.entries[i].item, h.entries[last]
	h.truncate(last)
	if i < last {
		h.up(h.sink(i), e)
	}
	return item
}

// up fills the hole at i with e, or with an ancestor that belongs below e.
func (h *heap[T]) up(i int, e entry[T]) {
	entries := h.entries
	for i > 0 {
		parent := (i - 1) / arity
		if !h.before(&e, &entries[parent]) {
			break
		}
		entries[i] = entries[parent]
		i = parent
	}
	entries[i] = e
}

// sink moves the hole at i down to a leaf, and returns where it ends. The entry that fills a hole
// comes from the bottom and mostly belongs there, so this compares less than stopping early would.
func (h *heap[T]) sink(i int) int {
	entries := h.entries
	for {
		first := arity*i + 1
		if first >= len(entries) {
			return i
		}
		best := first
		for child := first + 1; child < min(first+arity, len(entries)); child++ {
			if h.before(&entries[child], &entries[best]) {
				best = child
			}
		}
		entries[i] = entries[best]
		i = best
	}
}

func (h *heap[T]) truncate(n int) {
	clear(h.entries[n:])
	h.entries = h.entries[:n]
	if cap(h.entries) > max(8*n, minHeap) {
		h.entries = append(make([]entry[T], 0, 2*n), h.entries...)
	}
}

// removeFunc takes out the items that match accepts, and returns them in order.
func (h *heap[T]) removeFunc(match func(T) bool) []T {
	doomed, n := mark(len(h.entries), func(i int) bool { return match(h.entries[i].item) })
	if n == 0 {
		return nil
	}
	removed, kept := make([]entry[T], 0, n), 0
	for i, e := range h.entries {
		if doomed[i] {
			removed = append(removed, e)
		} else {
			h.up(kept, e)
			kept++
		}
	}
	h.truncate(kept)

	slices.SortFunc(removed, func(a, b entry[T]) int {
		if h.before(&a, &b) {
			return -1
		}
		return 1
	})
	items := make([]T, n)
	for i, e := range removed {
		items[i] = e.item
	}
	return items
}

// last returns the position of the last entry in order that comes after e and that may accepts,
// or -1.
func (h *heap[T]) last(e *entry[T], may func(T) bool) int {
	found := -1
	for i := range h.entries {
		if other := &h.entries[i]; h.before(e, other) && may(other.item) {
			found, e = i, other
		}
	}
	return found
}
