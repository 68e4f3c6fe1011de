package lanes

import (
	"context"
	"errors"

	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/task"
)

// submitter is a goroutine that waits for room. Whoever makes the room admits its job, so that the job
// does not wait for the goroutine to be scheduled. It is guarded by the set's lock.
type submitter struct {
	entry         *entry // nil once it has been released
	err           error
	released      chan struct{} // holds one value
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
	v.mu.Unlock()

	err := v.Await(ctx, task.Wait{Ready: b.released, Abort: e.job.Abandoned(), For: e.job})

	v.mu.Lock()
	defer v.unlock()
	if b.entry != nil {
		if errors.Is(err, task.ErrStalled) {
			v.letIn(b)
		} else {
			v.release(b, err)
		}
		v.advance(l)
	}
	if err != nil {
		<-b.released
	}
	v.spare = b
	return b.err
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
	s.Hold(e.job)
	s.place(e)
	s.release(b, nil)
}

// release ends b's wait with err.
func (s *set) release(b *submitter, err error) {
	s.blocked.Remove(&b.inSet)
	b.entry.lane.blocked.Remove(&b.inLane)
	b.entry, b.err = nil, err
	b.released <- struct{}{}
}
