package queue

import "github.com/executor/executor/internal/clock"

// arity is the number of children of a heap node. Four halve the depth of a binary heap, and lie
// in two cache lines.
const arity = 4

// minHeap is the size at which a heap starts.
const minHeap = 16

// entry is an item with what orders it.
type entry[T any] struct {
	key     int64
	arrival uint64
	item    T
}

// shifted returns e with d added to its key.
func (e entry[T]) shifted(d int64) entry[T] {
	e.key = clock.Add(e.key, d)
	return e
}

// heap orders entries by key, then by cmp if it has one, then by arrival.
type heap[T any] struct {
	entries []entry[T] // a part of storage
	storage []entry[T]
	// mixed is false for as long as the entries have come in order, as with equal priorities or
	// equal delays. They are then sorted, which is a heap too, and stays one without its first entry.
	mixed  bool
	cmp    func(a, b T) int
	exempt func(T) bool      // from eviction; may be nil
	index  *evictionIndex[T] // nil unless mixed
}

func parent(i int) int { return (i - 1) / arity }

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
	n := len(h.entries)
	if n == cap(h.entries) {
		h.relocate()
	}
	h.entries = h.entries[:n+1]
	if h.mixed = h.mixed || n > 0 && h.before(&e, &h.entries[n-1]); !h.mixed {
		h.entries[n] = e
	} else if i := h.up(n, e); h.index != nil {
		h.index.pushed(i)
	}
}

// relocate moves the entries to the start of a storage that has room for as many again.
func (h *heap[T]) relocate() {
	old, size := h.entries, max(2*len(h.entries), minHeap)
	if size > len(h.storage) || h.isSparse() {
		h.storage = make([]entry[T], size)
	}
	h.entries = h.storage[:copy(h.storage, old)]
	clear(old)
	h.index = nil
}

func (h *heap[T]) isSparse() bool { return len(h.storage) > 8*max(len(h.entries), minHeap) }

// remove takes out the entry at i, where 0 is the first in order.
func (h *heap[T]) remove(i int) T {
	last := len(h.entries) - 1
	item, e := h.entries[i].item, h.entries[last]
	if i == 0 && !h.mixed {
		h.entries[0] = entry[T]{}
		h.entries = h.entries[1:]
		h.truncate(last)
		return item
	}
	if h.index != nil {
		h.index.remove(i)
	}
	h.truncate(last)
	if i < last {
		h.mixed = true
		if to := h.up(h.sink(i), e); h.index != nil {
			h.index.follow(i, to)
		}
	}
	return item
}

// up fills the hole at i with e, or with an ancestor that belongs below e, and returns where e went.
func (h *heap[T]) up(i int, e entry[T]) int {
	entries := h.entries
	for ; i > 0 && h.before(&e, &entries[parent(i)]); i = parent(i) {
		entries[i] = entries[parent(i)]
	}
	entries[i] = e
	return i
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
	if n == 0 {
		h.mixed, h.index = false, nil
	}
	if h.isSparse() {
		h.relocate()
	}
}

// deleteMarked takes out the entries at the positions that are doomed, and passes each to deleted.
func (h *heap[T]) deleteMarked(doomed []bool, deleted func(entry[T])) {
	h.index = nil
	kept := 0
	for i, e := range h.entries {
		if doomed[i] {
			deleted(e)
		} else {
			h.up(kept, e)
			kept++
		}
	}
	h.truncate(kept)
}

// last returns the position of the last entry in order that comes after bound and that may accepts, or none.
func (h *heap[T]) last(bound entry[T], may func(T) bool) int {
	if n := len(h.entries); n == 0 || !h.mixed && !h.before(&bound, &h.entries[n-1]) {
		return none
	}
	if h.index == nil {
		h.mixed, h.index = true, newEvictionIndex(h)
	}
	return h.index.last(0, &bound, may)
}
