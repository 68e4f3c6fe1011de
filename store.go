package executor

import (
	"sync/atomic"

	"github.com/executor/executor/internal/park"
	"github.com/executor/executor/queue"
)

// store is a queue of tasks in which a cancelled or joined task stays behind as a tombstone, until
// a worker draws it or a sweep removes it. Tombstones count for neither length nor room.
type store struct {
	queue.BlockingQueue[Task]
	elastic queue.Elastic[Task] // the same queue, or nil
	place   place
	sealer  sealer      // the same queue, if it is a built-in one that stores tasks
	sorted  sortedQueue // the same queue, if it is a Priority or a Delay
	// linked is the same queue, if it is the default one. Through an interface its Take gains two
	// wrapper frames, which add about 7% to a round trip; see park.Take.
	linked *queue.Linked[Task]

	_ park.Pad
	// tombstones is raised by whoever claims a task in the queue, and lowered by whoever removes a
	// claimed one. These may come in either order, so it may be negative for a moment.
	tombstones atomic.Int64
}

type sealer interface{ Seal() }

type sortedQueue interface {
	DeleteFunc(match func(Task) bool) int
	DeleteRecent(match func(Task) bool) bool
}

// sweepEvery is how many tombstones gather between looks at whether they are half the queue.
const sweepEvery = 64

func (s *store) init(q queue.BlockingQueue[Task], place place) {
	s.BlockingQueue, s.place = q, place
	s.elastic, _ = q.(queue.Elastic[Task])
	s.linked, _ = q.(*queue.Linked[Task])
	switch q.(type) { // and not a type that embeds one, whose Offer may differ from its OfferOver
	case *queue.Array[Task], *queue.Linked[Task]:
		s.sealer = q.(sealer)
	case *queue.Priority[Task], *queue.Delay[Task]:
		s.sealer, s.sorted = q.(sealer), q.(sortedQueue)
	}
}

func (s *store) buried() int { return int(max(s.tombstones.Load(), 0)) }

// live returns the number of tasks that are not tombstones. It is exact at rest.
func (s *store) live() int {
	if s == nil {
		return 0
	}
	return max(s.Len()-s.buried(), 0)
}

// isEmpty goes by what the queue holds and not by the count, so it never misses a live task.
func (s *store) isEmpty() bool {
	if s == nil {
		return true
	}
	n := s.Len()
	if n > 0 && s.buried() >= n {
		s.sweep()
		n = s.Len()
	}
	return n == 0
}

// isHoldingBack reports whether this is a delay queue in which nothing is due.
func (s *store) isHoldingBack() bool {
	d, ok := s.BlockingQueue.(*queue.Delay[Task])
	return ok && !d.Due()
}

// offer adds t as if the capacity were larger by extra. A queue that cannot stretch is swept instead.
func (s *store) offer(t Task, extra int) bool {
	t.placeIn(s.place)
	switch {
	case s.sealer != nil || extra > 0 && s.elastic != nil:
		return s.elastic.OfferOver(t, extra)
	case extra > 0 && s.buried() > 0:
		s.sweep()
	}
	return s.Offer(t)
}

// bury counts a new tombstone. Sweeping only when they are half the queue keeps the cost of each
// constant.
func (s *store) bury() {
	if s.sorted != nil && s.sorted.DeleteRecent(Task.isTombstone) {
		return // one more and one fewer
	}
	if n := s.tombstones.Add(1); n > 0 && n%sweepEvery == 0 && 2*n > int64(s.Len()) {
		s.sweep()
	}
}

// sweep removes the tombstones. It counts each out before its room is free, so that no submitter can
// use that room twice.
func (s *store) sweep() {
	dead := func(t Task) bool {
		dead := t.isTombstone()
		if dead {
			t.job().exhume()
		}
		return dead
	}
	if s.sorted != nil {
		s.sorted.DeleteFunc(dead)
	} else {
		s.RemoveFunc(dead)
	}
}

// withdraw removes the tombstones, and claims and returns the tasks that match accepts.
func (s *store) withdraw(match func(Task) bool) []Task {
	if s == nil {
		return nil
	}
	removed := s.RemoveFunc(func(t Task) bool { return t.isTombstone() || match(t) })
	claimed := removed[:0]
	for _, t := range removed {
		if t.claim() {
			claimed = append(claimed, t)
		} else {
			t.job().exhume()
		}
	}
	clear(removed[len(claimed):])
	return claimed
}

// evict removes and claims the task that should give way to newcomer.
func (s *store) evict(newcomer Task) (Task, bool) {
	for {
		t, ok := s.evictOne(newcomer)
		if !ok || t.claim() {
			return t, ok
		}
		t.job().exhume()
	}
}

func (s *store) evictOne(newcomer Task) (Task, bool) {
	if s.elastic != nil {
		return s.elastic.Evict(newcomer, Task.isEvictable)
	}
	found := false
	first := s.RemoveFunc(func(t Task) bool {
		take := !found && t.isEvictable()
		found = found || take
		return take
	})
	if !found {
		return Task{}, false
	}
	return first[0], true
}
