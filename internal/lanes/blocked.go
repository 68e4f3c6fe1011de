package lanes

import (
	"context"
	"errors"

	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/park"
	"github.com/executor/executor/internal/task"
)

// submitter is a goroutine that waits for room. Whoever makes the room admits its job, so that the job
// does not wait for the goroutine to be scheduled. It is guarded by the set's lock.
type submitter struct {
	entry         *entry // nil once it has been released
	err           error
	anonymous     bool          // see cannotStall
	released      chan struct{} // holds one value; it also ends being anonymous
	inSet, inLane list.Node[*submitter]
}

// block waits until e has been admitted. It is called with the lock, and releases it. If room and the
// end of ctx coincide, the room wins.
func (v *view) block(ctx context.Context, e *entry) error {
	b, l := v.spare, e.lane
	if v.spare = nil; b == nil {
		b = &submitter{released: make(chan struct{}, 1)}
		b.inSet.Value, b.inLane.Value = b, b
	}
	b.entry = e
	v.blocked.PushBack(&b.inSet)
	l.blocked.PushBack(&b.inLane)
	v.touch(l)
	v.review(l)
	v.set.Changed()

	var err error
	w := task.Wait{Ready: b.released, Abort: e.job.Abandoned(), For: e.job}
	for b.anonymous = v.cannotStall(); b.entry != nil && err == nil; v.mu.Lock() {
		var engine task.Engine = v
		if b.anonymous {
			engine = v.Engine
		}
		v.mu.Unlock()
		err = engine.Await(ctx, w)
	}
	defer v.unlock()
	if b.entry != nil {
		if errors.Is(err, task.ErrStalled) {
			v.letIn(b)
		} else {
			v.release(b, e.job.WaitError(err))
		}
		v.advance(l)
	}
	if len(b.released) > 0 {
		<-b.released
	}
	v.spare = b
	return b.err
}

// cannotStall reports whether too few goroutines sleep on a group's limit to have all its slots. A
// submitter then need not read its stack to find out whether it has one, until identifyBlocked.
func (s *set) cannotStall() bool {
	return s.isGroupLimit() && s.blocked.Len() < s.width && s.sleepers.Load() == 0 && !s.nested.Load()
}

// identifyBlocked follows the first sleep of a goroutine that has a slot.
func (s *set) identifyBlocked() {
	for b := range s.blocked.All() {
		if b.anonymous {
			b.anonymous = false
			park.Signal(b.released)
		}
	}
}

// unblock admits the blocked submitters for whom a change to l has made room.
func (s *set) unblock(l *lane) {
	for n := s.blocked.Front(); n != nil && s.held < s.backlog; n = s.blocked.Front() {
		other := n.Value.entry.lane
		if s.letIn(n.Value); other != l {
			s.review(other)
		}
	}
	for n := l.blocked.Front(); n != nil && s.hasRoom(l); n = l.blocked.Front() {
		s.letIn(n.Value)
	}
}

// letIn admits b's job, unless the pool has shut down.
func (s *set) letIn(b *submitter) {
	e := b.entry
	if !s.Accepts(e.job) {
		s.release(b, task.ErrShutdown)
		return
	}
	s.place(e)
	s.release(b, nil)
}

// release ends b's wait with err.
func (s *set) release(b *submitter, err error) {
	s.blocked.Remove(&b.inSet)
	b.entry.lane.blocked.Remove(&b.inLane)
	b.entry, b.err = nil, err
	park.Signal(b.released)
}
