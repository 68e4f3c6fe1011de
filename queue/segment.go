package queue

// A linked queue's segments double in size from one that costs a short-lived pool little to one
// whose allocation is lost among its items.
const (
	firstSegment   = 16
	largestSegment = 511 // with the allocator's header, 8 KiB of tasks; one more takes a larger size class
)

// segment is a run of slots. A ring is a single segment that follows itself.
type segment[T any] struct {
	items []T
	next  *segment[T]
}

func newRing[T any](size int) *segment[T] {
	seg := &segment[T]{items: make([]T, size)}
	seg.next = seg
	return seg
}

func (s *segment[T]) isRing() bool { return s.next == s }

// cursor is a position in a chain of segments. It leaves a spent segment only when it needs
// another slot, by which time the next segment exists.
type cursor[T any] struct {
	seg *segment[T]
	i   int
}

func (c *cursor[T]) spent() bool { return c.i == len(c.seg.items) }

// next returns the slot at the cursor and steps past it.
func (c *cursor[T]) next() *T {
	if c.spent() {
		*c = cursor[T]{seg: c.seg.next}
	}
	c.i++
	return &c.seg.items[c.i-1]
}
