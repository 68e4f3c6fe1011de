// Package watch finds the waiting jobs whose parent has ended. The jobs of one context share one
// context.AfterFunc, so its end starts one goroutine however many they are.
package watch

import (
	"context"
	"maps"
	"sync"

	"github.com/executor/executor/internal/task"
)

// Set holds tied jobs until they are claimed or their parent ends.
type Set struct {
	// Ended is given the jobs of a parent that has ended, oldest first, on a goroutine of its own.
	Ended func([]*task.Job)

	mu    sync.Mutex
	rings map[source]*task.Watch // guarded by mu, as are the rings: the head of each
	peak  int                    // guarded by mu: the most that rings has held

	endedMu sync.Mutex    // is taken under a Scope's lock, which is taken under mu
	ended   []*task.Watch // guarded by endedMu: the heads that a new goroutine is about to fire
}

// source is what ends a parent. Contexts that differ only in their values have the same one.
type source struct {
	done  <-chan struct{}
	scope *task.Scope
}

// minRings is the size below which the map is not worth shrinking.
const minRings = 1024

// Add watches j, if it is tied to something that can end. Add links j and then looks for a claim, and a
// claimer claims it and then calls Remove, so no claimed job stays in the set.
func (s *Set) Add(j *task.Job) {
	if !j.Is(task.Tied) || j.Parent() == nil || j.Watch.Load() != nil || j.Claimed() {
		return
	}
	var from source
	root := j.Parent()
	if child, ok := root.(*task.Child); ok {
		from.scope, root = child.Scope, child.Scope.Root()
	}
	if from.done = root.Done(); from == (source{}) {
		return
	}

	s.mu.Lock()
	if j.Watch.Load() == nil {
		j.Watch.Store(link(s.ring(root, from), &task.Watch{Job: j}))
	}
	s.mu.Unlock()
	if j.Claimed() {
		s.Remove(j)
	}
}

// ring returns the head of a source's ring, which it makes if need be. The caller holds mu.
func (s *Set) ring(root context.Context, from source) *task.Watch {
	if head := s.rings[from]; head != nil {
		return head
	}
	head := new(task.Watch)
	head.Prev, head.Next = head, head
	var stop func()
	var inRoot *task.Watch
	if from.scope == nil {
		unregister := context.AfterFunc(root, func() { s.fire(head) })
		stop = func() { unregister() }
	} else if stop = from.scope.OnCancel(func() { s.fireSoon(head) }); from.done != nil {
		inRoot = link(s.ring(root, source{done: from.done}), &task.Watch{Ring: head})
	}
	head.Stop = func() {
		stop()
		unlink(inRoot)
		delete(s.rings, from)
		if s.peak > minRings && len(s.rings) < s.peak/8 { // a Go map never shrinks
			s.rings, s.peak = maps.Collect(maps.All(s.rings)), len(s.rings)
		}
	}
	if s.rings == nil {
		s.rings = map[source]*task.Watch{}
	}
	s.rings[from] = head
	s.peak = max(s.peak, len(s.rings))
	return head
}

// Remove stops watching a job that the caller has claimed.
func (s *Set) Remove(j *task.Job) {
	if j.Watch.Load() != nil {
		s.mu.Lock()
		unlink(j.Watch.Swap(nil))
		s.mu.Unlock()
	}
}

func link(head, w *task.Watch) *task.Watch {
	w.Prev, w.Next = head.Prev, head
	head.Prev.Next, head.Prev = w, w
	return w
}

// unlink takes w, unless it is nil, out of its ring, and ends the ring with its last link. The caller holds mu.
func unlink(w *task.Watch) {
	if w != nil {
		if w.Prev.Next, w.Next.Prev = w.Next, w.Prev; w.Prev == w.Next {
			w.Next.Stop()
		}
	}
}

// fireSoon fires head on another goroutine, which it shares with the rings that end at the same time.
func (s *Set) fireSoon(head *task.Watch) {
	s.endedMu.Lock()
	defer s.endedMu.Unlock()
	if s.ended = append(s.ended, head); len(s.ended) == 1 {
		go s.fireEnded()
	}
}

func (s *Set) fireEnded() {
	s.endedMu.Lock()
	heads := s.ended
	s.ended = nil
	s.endedMu.Unlock()
	s.fire(heads...)
}

func (s *Set) fire(heads ...*task.Watch) {
	var jobs []*task.Job
	s.mu.Lock()
	for _, head := range heads {
		jobs = empty(head, jobs)
	}
	s.mu.Unlock()
	s.Ended(jobs)
}

// empty unlinks the jobs of a ring and appends them. The caller holds mu.
func empty(head *task.Watch, jobs []*task.Job) []*task.Job {
	for w := head.Next; w != head; w = head.Next {
		if w.Ring != nil {
			jobs = empty(w.Ring, jobs)
		} else {
			jobs = append(jobs, w.Job)
			unlink(w.Job.Watch.Swap(nil))
		}
	}
	return jobs
}
