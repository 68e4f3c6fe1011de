package queue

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

// heap orders entries by key, then by cmp if it has one, then by arrival.
type heap[T any] struct {
	entries []entry[T] // a part of storage
	storage []entry[T]
	// mixed is false for as long as the entries have come in order, as with equal priorities or
	// equal delays. They are then sorted, which is a heap too, and stays one without its first entry.
	mixed  bool
	pushes uint64
	newest int // where the last push landed; another entry may be there by now
	cmp    func(a, b T) int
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

func (h *heap[T]) stamp(e *entry[T]) {
	e.arrival = h.pushes
	h.pushes++
}

func (h *heap[T]) push(e entry[T]) {
	h.stamp(&e)
	n := len(h.entries)
	if n == cap(h.entries) {
		h.relocate()
	}
	h.entries = h.entries[:n+1]
	if h.mixed = h.mixed || n > 0 && h.before(&e, &h.entries[n-1]); h.mixed {
		h.newest = h.up(n, e)
	} else {
		h.entries[n], h.newest = e, n
	}
}

// pushAll pushes the entries of the chunks, and then those of last. If they are many, a good part
// of the whole, and due, it sorts the whole: that costs less than to take them from a mixed heap.
func (h *heap[T]) pushAll(chunks [][]entry[T], last []entry[T], due func(key int64) bool) {
	many := len(chunks) > 0 && 3*len(chunks)*len(chunks[0]) >= len(h.entries) && due(chunks[len(chunks)/2][0].key)
	chunks = append(chunks, last)
	for _, part := range chunks {
		for i := range part {
			if many {
				h.stamp(&part[i])
			} else {
				h.push(part[i])
			}
		}
	}
	if many {
		h.storage = h.inOrder(append(chunks, h.entries)...)
		h.entries, h.mixed = h.storage, false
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
	h.truncate(last)
	if i < last {
		h.mixed = true
		h.up(h.sink(i), e)
	}
	return item
}

// up fills the hole at i with e, or with an ancestor that belongs below e, and returns where e went.
func (h *heap[T]) up(i int, e entry[T]) int {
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
	h.mixed = h.mixed && n > 0
	if h.isSparse() {
		h.relocate()
	}
}

// deleteFunc takes out the entries whose items match accepts, and passes each to deleted.
func (h *heap[T]) deleteFunc(match func(T) bool, deleted func(entry[T])) {
	doomed, n := mark(len(h.entries), func(i int) bool { return match(h.entries[i].item) })
	if n == 0 {
		return
	}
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

// last returns the position of the last entry in order that comes after a newcomer e and that may accepts,
// or -1.
func (h *heap[T]) last(e *entry[T], may func(T) bool) int {
	e.arrival = h.pushes
	found := -1
	for i := len(h.entries) - 1; i >= 0 && (h.mixed || found < 0); i-- {
		if other := &h.entries[i]; h.before(e, other) && may(other.item) {
			found, e = i, other
		}
	}
	return found
}
