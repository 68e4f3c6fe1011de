package lanes

import (
	"context"
	"errors"
	"fmt"

	"github.com/executor/executor/internal/task"
)

// view is one lane as a task.Engine. What it does not define goes to the engine behind the set.
type view struct {
	*set
	home  home
	tally *tally // nil if nobody can ask for its figures
}

// home finds a view's lane, which may exist only while it has jobs.
type home interface {
	// String names the lane. It may run user code.
	fmt.Stringer
	// is reports whether other, of the same set, finds the same lane.
	is(other home) bool
	// find returns the lane, or nil. It needs the set's lock.
	find() *lane
	// open returns the lane, and makes it if need be. It needs the set's lock.
	open() *lane
	// weight returns the lane's weight. It needs the set's lock.
	weight() int
}

// enter opens the lane for e.
func (v *view) enter(e *entry) *lane {
	l := v.home.open()
	if e.lane = l; l.state == nil {
		l.state = e.state
	}
	return l
}

// Bind is part of task.Engine.
func (v *view) Bind(j *task.Job) error { return v.bind(new(entry), j) }

func (v *view) bind(e *entry, j *task.Job) error {
	e.owner, e.job, e.view, e.node.Value = j.Owner, j, v, e
	j.Owner = e
	j.Flags |= task.NoEvict // the next of the lane would take its room, and it would leave a gap in a key's order
	return v.Engine.Bind(j)
}

// Job is a job with all that a Lane needs to take it, in one allocation.
type Job struct {
	task.Job
	entry entry
}

// Execute is part of Lane.
func (v *view) Execute(ctx context.Context, j *Job) error { return v.execute(ctx, &j.entry, &j.Job) }

func (v *view) execute(ctx context.Context, e *entry, j *task.Job) error {
	if err := v.bind(e, j); err != nil {
		return err
	}
	return v.Admit(ctx, j, task.AskPolicy)
}

// Maximum is part of task.Engine.
func (v *view) Maximum() int { return min(v.width, v.Engine.Maximum()) }

// Admit is part of task.Engine. A key asks only a job's own policy, and otherwise waits for room.
func (v *view) Admit(ctx context.Context, j *task.Job, whenFull task.WhenFull) error {
	if whenFull == task.AskPolicy && v.turns != nil && j.Options().Policy == nil {
		whenFull = task.WaitForRoom
	}
	err := v.admit(ctx, j, whenFull)
	if whenFull == task.AskPolicy && v.tally != nil && j.Location() == task.New && !errors.Is(err, task.ErrShutdown) {
		v.tally.rejected.Add(1)
	}
	return err
}

func (v *view) admit(ctx context.Context, j *task.Job, whenFull task.WhenFull) (err error) {
	e := v.entryOf(j)
	v.mu.Lock()
	l := v.enter(e)
	first := l.blocked.Len() == 0
	if first && v.canStart(l) {
		v.activate(e, direct)
		v.review(l)
		v.mu.Unlock()
		return v.send(ctx, e, whenFull)
	}
	switch v.attach(); {
	case !v.Accepts(j):
		err = task.ErrShutdown
	case whenFull == task.Overflow || first && v.hasRoom(l):
		v.place(e)
	case whenFull == task.Refuse:
		err = task.ErrSaturated
	case whenFull == task.AskPolicy && !v.isGroupLimit():
		v.advance(l)
		v.unlock()
		return v.reject(ctx, v, j)
	default:
		return v.block(ctx, e)
	}
	v.advance(l)
	v.unlock()
	return err
}

// Saturated is part of task.Full.
func (v *view) Saturated(pool string) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	err := &saturatedError{pool: pool, lane: v.home, held: v.held, backlog: v.backlog}
	if l := v.home.find(); l != nil {
		err.own = l.held.Len()
	}
	return err
}

// saturatedError keeps the figures and formats them on demand, which makes a refusal cheap.
type saturatedError struct {
	pool               string
	lane               fmt.Stringer
	own, held, backlog int
}

func (e *saturatedError) Error() string {
	return fmt.Sprintf("executor: %q in pool %q is saturated: it holds %d tasks of a backlog that has %d of %d",
		e.lane.String(), e.pool, e.own, e.held, e.backlog)
}

func (e *saturatedError) Unwrap() error { return task.ErrSaturated }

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
var lateJob = func() *task.Job {
	j := new(task.Job)
	j.Init(context.Background(), nil, task.AfterShutdown)
	return j
}()

// Push is part of task.Engine. If it fails, the job's drop detaches the set.
func (v *view) Push(j *task.Job) bool {
	e := v.entryOf(j)
	v.mu.Lock()
	defer v.mu.Unlock()
	if e.stage == ended {
		return true
	}
	if v.attach(); !v.Accepts(lateJob) {
		return false
	}
	l := v.enter(e)
	v.place(e)
	v.advance(l)
	return true
}

// PushAfter is part of task.Engine. The slot of ended is not free yet; the next job is handed over once it is.
func (v *view) PushAfter(j, _ *task.Job) {
	v.holdIfNew(j)
	v.Push(j)
}
