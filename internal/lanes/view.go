package lanes

import (
	"context"

	"github.com/executor/executor/internal/task"
)

// view is one lane as a task.Engine. What it does not define goes to the engine behind the set.
type view struct {
	*set
	home home
}

// home finds a view's lane, which may exist only while it has jobs. Its methods need the set's lock.
type home interface {
	// find returns the lane, or nil.
	find() *lane
	// open returns the lane, and makes it if need be.
	open() *lane
}

// Bind is part of task.Engine.
func (v *view) Bind(j *task.Job) error { return v.bind(new(entry), j) }

func (v *view) bind(e *entry, j *task.Job) error {
	e.owner, e.job, e.view, e.node.Value = j.Owner, j, v, e
	j.Owner = e
	return v.Engine.Bind(j)
}

// Maximum is part of task.Engine.
func (v *view) Maximum() int { return min(v.width, v.Engine.Maximum()) }

// Admit is part of task.Engine.
func (v *view) Admit(ctx context.Context, j *task.Job, whenFull task.WhenFull) (err error) {
	e := v.entryOf(j)
	v.mu.Lock()
	l := v.home.open()
	first := l.blocked.Len() == 0
	if e.lane = l; first && v.canStart(l) {
		v.activate(e, direct)
		v.review(l)
		v.mu.Unlock()
		return v.send(ctx, e, whenFull)
	}
	switch v.attach(); {
	case !v.Accepts(j):
		err = task.ErrShutdown
	case whenFull == task.Overflow || first && v.hasRoom(l):
		v.Hold(j)
		v.place(e)
	case whenFull == task.Refuse:
		err = task.ErrSaturated
	default:
		return v.block(ctx, e)
	}
	v.advance(l)
	v.unlock()
	return err
}

// send admits a new job that has a slot to the engine behind, and frees the slot if that fails.
func (v *view) send(ctx context.Context, e *entry, whenFull task.WhenFull) (err error) {
	returned := false // a policy may call runtime.Goexit
	defer func() {
		if err != nil || !returned && e.job.Location() == task.New {
			e.leave()
		}
	}()
	err = v.Engine.Admit(ctx, e.job, whenFull)
	returned = true
	return err
}

// lateJob is accepted until the pool is stopping, as a held job is.
var lateJob = task.Job{Flags: task.AfterShutdown}

// Push is part of task.Engine. If it fails, the job's drop detaches the set.
func (v *view) Push(j *task.Job) bool {
	e := v.entryOf(j)
	v.mu.Lock()
	defer v.mu.Unlock()
	if e.stage == ended {
		return true
	}
	if v.attach(); !v.Accepts(&lateJob) {
		return false
	}
	e.lane = v.home.open()
	v.place(e)
	v.advance(e.lane)
	return true
}
