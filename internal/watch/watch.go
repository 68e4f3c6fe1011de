// Package watch finds the waiting jobs whose parent has ended. The jobs of one context share one
// context.AfterFunc, so its end starts one goroutine however many they are.
package watch

import (
	"context"
	"slices"
	"sync"

	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/shrink"
	"github.com/executor/executor/internal/task"
)

// Set holds tied jobs until they are claimed or their parent ends.
type Set struct {
	// Ended is given the jobs of a parent that has ended, on a goroutine of its own. Those of one source
	// come oldest first.
	Ended func([]*task.Job)

	mu      sync.Mutex
	batches shrink.Map[task.Source, *batch] // guarded by mu
	last    *batch                          // guarded by mu: the one that was used last, or nil

	endedMu sync.Mutex // is taken under a Scope's lock, which is taken under mu
	ended   []*batch   // guarded by endedMu: those that a new goroutine is about to fire
}

// batch is the jobs of one source. Whoever claims one empties its place and counts it, which needs no lock.
// The places are freed once half of them are empty.
type batch struct {
	tally task.WatchTally

	// These are guarded by the Set's mu.
	places []*task.Watch
	unused []task.Watch
	added  int64
	scopes list.List[*batch] // in a context's batch, those of the scopes under it
	root   *batch            // the one in whose scopes this is, or nil
	node   list.Node[*batch]
	stop   func() // nil once the batch has been closed
}

// Add watches j, if it is tied to something that can end. Add lists j and then looks for a claim, and a
// claimer claims it and then calls Remove, so no claimed job keeps its source watched.
func (s *Set) Add(j *task.Job) {
	if !j.Is(task.Tied) || j.Parent() == nil || j.Watch.Load() != nil || j.Claimed() {
		return
	}
	var from task.Source
	root := j.Parent()
	if child, ok := root.(*task.Child); ok {
		from.Scope, root = child.Scope, child.Scope.Root()
	}
	if from.Done = root.Done(); from == (task.Source{}) {
		return
	}

	s.mu.Lock()
	if j.Watch.Load() == nil {
		if s.last == nil || s.last.tally.Source != from {
			s.last = s.open(root, from)
		}
		s.last.add(j)
	}
	s.mu.Unlock()
	if j.Claimed() {
		s.Remove(j)
	}
}

// placesPerAllocation spreads the cost of an allocation in a large batch.
const placesPerAllocation = 32

func (b *batch) add(j *task.Job) {
	if len(b.unused) == 0 {
		b.unused = make([]task.Watch, min(b.added+1, placesPerAllocation))
	}
	w := &b.unused[0]
	w.Tally, b.unused, b.places = &b.tally, b.unused[1:], append(b.places, w)
	b.added++
	w.Job.Store(j)
	j.Watch.Store(w)
}

// open returns the batch of a source, which it makes if need be. The caller holds mu.
func (s *Set) open(root context.Context, from task.Source) *batch {
	if b := s.batches.Get(from); b != nil {
		return b
	}
	b := new(batch)
	b.tally.Source, b.node.Value = from, b
	if from.Scope == nil {
		unregister := context.AfterFunc(root, func() { s.fire(b) })
		b.stop = func() { unregister() }
	} else if b.stop = from.Scope.OnCancel(func() { s.fireSoon(b) }); from.Done != nil {
		b.root = s.open(root, task.Source{Done: from.Done})
		b.root.scopes.PushBack(&b.node)
	}
	s.batches.Set(from, b)
	return b
}

// Remove stops watching a job that the caller has claimed.
func (s *Set) Remove(j *task.Job) {
	if j.Watch.Load() != nil {
		s.remove(j)
	}
}

func (s *Set) remove(j *task.Job) {
	w := j.Watch.Swap(nil)
	if w == nil {
		return
	}
	w.Job.Store(nil)
	if t := w.Tally; t.Claimed.Add(1) >= t.SweepAt.Load() {
		s.sweep(t)
	}
}

// sweep frees the empty places, and says when to do so next. SweepAt only rises, so a claimer that reads an
// old value misses no sweep.
func (s *Set) sweep(t *task.WatchTally) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, claimed := s.batches.Get(t.Source), t.Claimed.Load()
	if b == nil || &b.tally != t || claimed < t.SweepAt.Load() {
		return
	}
	b.places = slices.DeleteFunc(b.places, func(w *task.Watch) bool { return w.Job.Load() == nil })
	if shrink.IsSparse(len(b.places), cap(b.places)) {
		b.places = slices.Clone(b.places)
	}
	t.SweepAt.Store((claimed + b.added + 1) / 2)
	s.closeIfEmpty(b)
}

// closeIfEmpty stops watching a source that has no job left, itself or in a scope. The caller holds mu.
func (s *Set) closeIfEmpty(b *batch) {
	if b.stop == nil || len(b.places)+b.scopes.Len() > 0 {
		return
	}
	b.stop()
	b.stop, s.last = nil, nil
	if s.batches.Delete(b.tally.Source); b.root != nil {
		b.root.scopes.Remove(&b.node)
		s.closeIfEmpty(b.root)
	}
}

// fireSoon fires b on another goroutine, which it shares with the batches that end at the same time.
func (s *Set) fireSoon(b *batch) {
	s.endedMu.Lock()
	defer s.endedMu.Unlock()
	if s.ended = append(s.ended, b); len(s.ended) == 1 {
		go s.fireEnded()
	}
}

func (s *Set) fireEnded() {
	s.endedMu.Lock()
	batches := s.ended
	s.ended = nil
	s.endedMu.Unlock()
	s.fire(batches...)
}

func (s *Set) fire(batches ...*batch) {
	var jobs []*task.Job
	s.mu.Lock()
	for _, b := range batches {
		jobs = s.empty(b, jobs)
	}
	s.mu.Unlock()
	s.Ended(jobs)
}

// empty closes b and appends its waiting jobs, and those of its scopes. The caller holds mu.
func (s *Set) empty(b *batch, jobs []*task.Job) []*task.Job {
	for n := b.scopes.Front(); n != nil; n = b.scopes.Front() {
		jobs = s.empty(n.Value, jobs)
	}
	for _, w := range b.places {
		if j := w.Job.Swap(nil); j != nil && j.Watch.CompareAndSwap(w, nil) {
			jobs = append(jobs, j)
		}
	}
	b.places = nil
	s.closeIfEmpty(b)
	return jobs
}
