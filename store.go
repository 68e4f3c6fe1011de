package executor

import (
	"sync/atomic"

	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/internal/park"
	"github.com/executor/executor/queue"
)

// store is a queue of tasks in which a cancelled or joined task stays behind as a tombstone, until
// a worker draws it or a sweep removes it. Tombstones count for neither length nor room.
type store struct {
	queue.BlockingQueue[Task]
	elastic queue.Elastic[Task] // the same queue, or nil
	place   place
	// These are nil unless the queue is a built-in one that has them.
	builtIn extras.Stored
	sorted  extras.Sorted[Task]
	takers  *park.Lot

	_ park.Pad
	// tombstones is raised by whoever claims a task in the queue, and lowered by whoever removes a
	// claimed one. These may come in either order, so it may be negative for a moment.
	tombstones atomic.Int64
}

// sweepEvery is how many tombstones gather between looks at whether they are half the queue.
const sweepEvery = 64

func (s *store) init(q queue.BlockingQueue[Task], place place) {
	s.BlockingQueue, s.place = q, place
	s.elastic, _ = q.(queue.Elastic[Task])
	switch q.(type) { // and not a type that embeds one, whose Offer may differ from its OfferOver
	case *queue.Array[Task], *queue.Linked[Task], *queue.Priority[Task], *queue.Delay[Task]:
		s.builtIn = extras.Of(q.(extras.Provider))
		s.sorted, _ = s.builtIn.(extras.Sorted[Task])
		s.takers = s.builtIn.Takers()
		if s.sorted != nil {
			s.sorted.Exempt(Task.isMember)
		}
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
	_, delays := s.BlockingQueue.(*queue.Delay[Task])
	return delays && !s.sorted.Ready()
}

// offer adds t as if the capacity were larger by extra. A queue that cannot stretch is swept instead.
func (s *store) offer(t Task, extra int) bool {
	t.placeIn(s.place)
	switch {
	case s.builtIn != nil || extra > 0 && s.elastic != nil:
		return s.elastic.OfferOver(t, extra)
	case extra > 0 && s.buried() > 0:
		s.sweep()
	}
	return s.Offer(t)
}

// bury counts a new tombstone. Sweeping only when they are half the queue keeps the cost of each
// constant.
func (s *store) bury() {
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

func (s *store) hasItems() bool { return s.Len() > 0 }
