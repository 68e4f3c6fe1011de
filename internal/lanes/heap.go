package lanes

import (
	"container/heap"

	"github.com/executor/executor/internal/shrink"
)

// laneHeap holds lanes in the order of their positions. A lane is in one heap at most.
type laneHeap []*lane

// position is compared field by field.
type position struct {
	priority int  // higher first
	served   bool // false first
	rank     float64
	arrival  uint64
}

// put adds l, or moves it.
func (h *laneHeap) put(l *lane, p position) {
	if l.heap != h {
		l.leaveHeap()
		l.position = p
		heap.Push(h, l)
	} else if l.position != p {
		l.position = p
		heap.Fix(h, l.index)
	}
}

func (l *lane) leaveHeap() {
	if l.heap != nil {
		heap.Remove(l.heap, l.index)
	}
}

func (h *laneHeap) Len() int { return len(*h) }

func (h *laneHeap) Less(i, j int) bool {
	a, b := &(*h)[i].position, &(*h)[j].position
	switch {
	case a.priority != b.priority:
		return a.priority > b.priority
	case a.served != b.served:
		return b.served
	case a.rank != b.rank:
		return a.rank < b.rank
	}
	return a.arrival < b.arrival
}

func (h *laneHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (h *laneHeap) Push(x any) {
	l := x.(*lane)
	l.heap, l.index = h, len(*h)
	*h = append(*h, l)
}

func (h *laneHeap) Pop() any {
	s, last := *h, len(*h)-1
	s[last].heap = nil
	if s[last], *h = nil, s[:last]; shrink.IsSparse(last, cap(s)) {
		*h = append(laneHeap(nil), *h...)
	}
	return nil
}
