package queue

// evictionIndex is a binary heap of the positions of a heap's entries, with the one that would be taken
// last on top. The first Evict builds it, so a queue that never evicts does not keep it up. The heap
// drops it whenever it does something that takes as long as building it again.
type evictionIndex[T any] struct {
	of    *heap[T]
	nodes []int // positions in of.entries, less those of exempt items
	node  []int // for each position, the node that holds it, or none
}

// none stands for no position and for no node.
const none = -1

func newEvictionIndex[T any](h *heap[T]) *evictionIndex[T] {
	x := &evictionIndex[T]{of: h, nodes: make([]int, 0, len(h.entries)), node: make([]int, 0, len(h.entries))}
	for i := range h.entries {
		x.extend(h.entries[i].item)
	}
	for n := len(x.nodes)/2 - 1; n >= 0; n-- {
		x.down(n)
	}
	return x
}

// extend adds the position after the last, for item, and leaves the nodes unordered.
func (x *evictionIndex[T]) extend(item T) {
	if x.of.exempt != nil && x.of.exempt(item) {
		x.node = append(x.node, none)
		return
	}
	x.nodes, x.node = append(x.nodes, len(x.node)), append(x.node, len(x.nodes))
}

// pushed follows a push whose entry came to rest at position i.
func (x *evictionIndex[T]) pushed(i int) {
	x.extend(x.of.entries[i].item)
	x.follow(len(x.node)-1, i)
	x.up(x.node[i])
}

// remove comes before the removal of the entry at position i, whose place the last entry takes.
func (x *evictionIndex[T]) remove(i int) {
	if n, last := x.node[i], len(x.nodes)-1; n != none {
		x.swap(i, x.nodes[last])
		x.nodes, x.node[i] = x.nodes[:last], none
		if n < last {
			x.down(x.up(n))
		}
	}
	last := len(x.node) - 1
	x.swap(i, last)
	x.node = x.node[:last]
}

// follow records that an entry has moved up or down the heap from one position to another, and that each
// entry on the way has moved one step in the other direction.
func (x *evictionIndex[T]) follow(from, to int) {
	switch {
	case from > to:
		x.swap(from, parent(from))
		x.follow(parent(from), to)
	case from < to:
		x.follow(from, parent(to))
		x.swap(parent(to), to)
	}
}

// swap gives each of two positions the other's node.
func (x *evictionIndex[T]) swap(i, j int) {
	x.node[i], x.node[j] = x.node[j], x.node[i]
	for _, position := range [...]int{i, j} {
		if n := x.node[position]; n != none {
			x.nodes[n] = position
		}
	}
}

func (x *evictionIndex[T]) entry(n int) *entry[T] { return &x.of.entries[x.nodes[n]] }

// promote swaps node n with its parent if it belongs above it, and reports whether it did.
func (x *evictionIndex[T]) promote(n int) bool {
	above := (n - 1) / 2
	if !x.of.before(x.entry(above), x.entry(n)) {
		return false
	}
	x.swap(x.nodes[above], x.nodes[n])
	return true
}

// up returns the node at which it stops.
func (x *evictionIndex[T]) up(n int) int {
	for n > 0 && x.promote(n) {
		n = (n - 1) / 2
	}
	return n
}

func (x *evictionIndex[T]) down(n int) {
	for n = 2*n + 1; n < len(x.nodes); n = 2*n + 1 {
		if n+1 < len(x.nodes) && x.of.before(x.entry(n), x.entry(n+1)) {
			n++
		}
		if !x.promote(n) {
			return
		}
	}
}

// last returns the position of the last entry, at or below node n, that comes after bound and that may
// accepts, or none. It looks below a node only if may refuses it.
func (x *evictionIndex[T]) last(n int, bound *entry[T], may func(T) bool) int {
	if n >= len(x.nodes) || !x.of.before(bound, x.entry(n)) {
		return none
	}
	if may(x.entry(n).item) {
		return x.nodes[n]
	}
	found := none
	for child := 2*n + 1; child <= 2*n+2; child++ {
		if i := x.last(child, bound, may); i != none {
			found, bound = i, &x.of.entries[i]
		}
	}
	return found
}
