package executor

import (
	"context"
	"sync/atomic"

	"github.com/executor/executor/internal/park"
)

// unfinished counts a backlog's tasks. Submitters and workers each write a cache line of their own,
// and the two are compared only when somebody waits for the backlog or the pool is shutting down.
//
// From its first task on, the backlog is enrolled among the pool's dependents, and keeps the workers
// from leaving after Shutdown. It resigns when it is found idle:
//
//	countIn:       count the task, then read enrolled
//	resignIfIdle:  clear enrolled, then compare the counts
//
// Either the submitter enrols it again, or it sees the task and stays.
type unfinished struct {
	enrolled atomic.Bool // written under backlog.mu
	_        park.Pad
	added    atomic.Int64
	_        park.Pad
	ended    atomic.Int64
	_        park.Pad
}

// manyBacklogs is the number of enrolled backlogs beyond which each resigns as soon as it is idle.
// It bounds what the pool keeps of groups and keys that nobody waits for.
const manyBacklogs = 128

func (b *backlog) isIdle() bool { return b.unfinished.ended.Load() == b.unfinished.added.Load() }

func (b *backlog) countIn(m *member) {
	u, d := &b.unfinished, &b.pool.dependents
	if u.added.Add(1); u.enrolled.Load() {
		return
	}
	b.mu.Lock()
	if !u.enrolled.Load() {
		m.late = false // whichever task added it has ended
		d.backlogs.Add(1)
		d.add(&b.node)
		u.enrolled.Store(true)
	}
	b.unlock()
}

func (b *backlog) countOut() {
	b.unfinished.ended.Add(1)
	awaited := b.idle.Occupied() || b.joiners.Occupied() || b.pool.State() != Running
	if (awaited || b.pool.dependents.backlogs.Load() > manyBacklogs) && b.isIdle() {
		b.idle.Wake()
		b.joiners.Wake()
		b.resignIfIdle()
	}
}

func (b *backlog) resignIfIdle() {
	u, d := &b.unfinished, &b.pool.dependents
	if !b.isIdle() {
		return
	}
	b.mu.Lock()
	resigned := u.enrolled.Swap(false)
	if resigned && !b.isIdle() {
		resigned = false
		u.enrolled.Store(true)
	}
	if resigned {
		d.remove(&b.node)
		d.backlogs.Add(-1)
	}
	b.unlock()
	if resigned {
		b.pool.tryTerminate()
	}
}

// wait waits until nothing is unfinished.
func (b *backlog) wait(ctx context.Context) error {
	if b.idle.Await(ctx, park.Forever, b.isIdle, b.isIdle) == nil {
		b.resignIfIdle()
		return nil
	}
	return contextError(ctx)
}
