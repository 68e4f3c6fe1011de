package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/executor/executor/internal/counts"
	"github.com/executor/executor/internal/stackmark"
	"github.com/executor/executor/internal/stacks"
	"github.com/executor/executor/internal/stall"
	"github.com/executor/executor/internal/task"
)

// runner is a goroutine that runs user code for a pool, and so keeps it from terminating. It is a worker,
// or for a while a submitter or whoever drops a task. Only that goroutine writes its fields, apart from
// the atomic ones of its activities.
type runner struct {
	pool   *Pool
	worker *worker   // nil on any other goroutine
	env    *task.Env // nil if it runs no task
	shard  *counts.Shard
	mark   stackmark.Mark

	// Running and the watchdog read these.
	outermost activity
	goroutine stacks.Goroutine // under a watchdog, written before the first task is published

	activity *activity     // of the task that it is running
	job      *task.Job     // of the task that it is running, or nil
	outer    []*task.Job   // of the tasks that are waiting beneath that one
	left     bool          // it is a worker that is off the count, and so waits as an outsider does
	waiting  bool          // it is in awaitOnWorker, or in a task that that runs
	helping  bool          // it is running a task because the pool stalled
	nextDue  time.Duration // until the next look at the jobs that Run found not to be due, or 0
}

// marks tells a goroutine which runner it is.
var marks stackmark.Table[runner]

// asRunner marks the calling goroutine as running user code for p, with env if that is a task.
func (p *Pool) asRunner(env *task.Env, fn func(*runner)) {
	r := &runner{pool: p, env: env, shard: p.counts.Shard(0)}
	r.mark, r.activity = marks.Add(r), &r.outermost
	defer marks.Remove(r.mark)
	r.mark.Do(func() { fn(r) })
}

// caller returns the calling goroutine if it is one of p's workers or is running one of p's tasks as its
// submitter, and otherwise nil. Of several runners on one stack it is the outermost, which knows all their jobs.
func (p *Pool) caller() (found *runner) {
	for r := range marks.Marked {
		if r.left {
			break
		}
		if r.pool == p && r.worker != nil {
			return r
		}
		if r.pool == p && r.env != nil {
			found = r
		}
		if r.worker != nil {
			break // another pool's, and a goroutine is only ever one worker
		}
	}
	return found
}

// callerIsInside reports whether p cannot terminate before the calling goroutine goes on.
func (p *Pool) callerIsInside() bool {
	for r := range marks.Marked {
		if r.pool == p {
			return true
		}
	}
	return false
}

// await is the one place where anybody sleeps for a task, a group or room. If every worker comes to sleep
// here, none is left to end those waits, so each then does for itself what it is waiting for.
func (p *Pool) await(ctx context.Context, w task.Wait) error {
	if received(w.Ready) {
		return nil
	}
	if g := w.For.Guard(); g != nil {
		return g.Await(ctx, w)
	}
	if err := task.ContextError(ctx); err != nil {
		return err
	}
	if p.allWorkersIdle() { // so the caller is none of them, and may sleep without a select
		return sleep(ctx, &w, nil)
	}
	if identify := p.stalls.Suspect(&p.queue.idle); identify != nil && !w.Eager {
		if err := sleep(ctx, &w, identify); !errors.Is(err, errInterrupted) {
			p.stalls.Clear()
			return err
		}
	}
	r := p.caller()
	if r == nil || r.worker == nil {
		p.stalls.Acquit()
		return sleep(ctx, &w, nil)
	}
	defer p.stalls.Clear()
	return r.awaitOnWorker(ctx, w)
}

// allWorkersIdle is false if it cannot tell, because a worker was added as it counted.
func (p *Pool) allWorkersIdle() bool {
	added, workers := p.workers.added.Load(), p.ctl.workers()
	return int(p.queue.idle.Load()) >= workers && p.workers.added.Load() == added
}

func (r *runner) awaitOnWorker(ctx context.Context, w task.Wait) error {
	stalls := &r.pool.stalls
	waiter := stalls.Enter(!r.waiting, w.Eager)
	if !r.waiting {
		r.waiting = true
		defer func() {
			r.waiting = false
			stalls.Leave()
		}()
	}
	// A task that runs because of a stall does not wait for another stall before it helps. Otherwise all the
	// workers would go through nested work in lockstep.
	for stalled := w.Helper != nil && (w.Eager || r.helping); ; stalled = true {
		var due time.Duration
		if stalled && w.Helper == nil {
			return task.ErrStalled
		} else if stalled {
			due = r.help(ctx, &w)
		}
		if err := r.sleepAsWaiter(ctx, &w, waiter, due); !errors.Is(err, errInterrupted) {
			return err
		}
	}
}

// help calls w's Helper, and returns the time until a job that it could not run may be due, or 0.
func (r *runner) help(ctx context.Context, w *task.Wait) time.Duration {
	defer func(was bool) { r.helping = was }(r.helping)
	r.helping, r.nextDue = r.helping || !w.Eager, 0
	w.Helper.Help(ctx, r)
	return r.nextDue
}

func (r *runner) sleepAsWaiter(ctx context.Context, w *task.Wait, waiter *stall.Waiter, due time.Duration) error {
	if received(w.Ready) {
		return nil
	}
	stalls := &r.pool.stalls
	if due > 0 && w.Eager {
		defer time.AfterFunc(due, waiter.Nudge).Stop()
	} else if due > 0 {
		defer time.AfterFunc(due, stalls.Changed).Stop()
	}
	stalls.Sleep(waiter)
	defer stalls.Wake(waiter)
	return sleep(ctx, w, waiter.Stalled)
}

var errInterrupted = errors.New("executor: wait was interrupted")

// sleep waits for w, ctx or interrupt. If several come at once, w.Ready wins, and then ctx.
func sleep(ctx context.Context, w *task.Wait, interrupt <-chan struct{}) error {
	err := errInterrupted
	switch done := ctx.Done(); {
	case w.Select != nil:
		if w.Select(interrupt) {
			return nil
		}
	case done == nil && w.Abort == nil && interrupt == nil:
		<-w.Ready
		return nil
	case done == nil && w.Abort == nil:
		select {
		case <-w.Ready:
			return nil
		case <-interrupt:
		}
	default:
		select {
		case <-w.Ready:
			return nil
		case <-w.Abort:
			err = task.ErrAborted
		case <-done:
		case <-interrupt:
		}
	}
	if received(w.Ready) {
		return nil
	}
	if ended := task.ContextError(ctx); ended != nil {
		return ended
	}
	return err
}

func received(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Run is part of task.Runner.
func (r *runner) Run(j *task.Job) bool {
	p, t := r.pool, taskOf(j)
	if j.Location() == task.New && !p.blocked.isEmpty() { // its submitter waits for room that will not come
		p.blocked.serve(j, func(blockedTask) answer { return mustOverflow })
	}
	if cause := j.ParentError(); cause != nil {
		return p.dropJob(j, cause)
	}
	if j.Is(task.Delayed) {
		if d := j.NextLook(p.shared.Now()); d > 0 {
			r.nextDue = min(cmp.Or(r.nextDue, d), d)
			return false
		}
	}
	if p.State() >= Stopping || !p.claimWaiting(j) {
		return false
	}
	if cause := mayStart(j); cause != nil {
		p.drop(t, cause)
		return true
	}

	nextDue, activity := r.nextDue, r.activity
	r.pushJob(j)
	r.activity = activity.next()
	defer func() {
		r.popJob()
		r.activity.clear()
		r.nextDue, r.activity = nextDue, activity
	}()
	if r.worker != nil {
		defer r.env.Applied().ApplyLabels()
		r.env.ApplyLabels()
	}
	r.mark.Do(func() { r.runTask(t, inline) }) // a new mark keeps the next search of the stack short
	return true
}

// pushJob notes that j runs on top of r's task, until popJob.
func (r *runner) pushJob(j *task.Job) { r.outer, r.job = append(r.outer, r.job), j }

func (r *runner) popJob() {
	last := len(r.outer) - 1
	r.job, r.outer[last], r.outer = r.outer[last], nil, r.outer[:last]
}

// Jobs is part of task.Runner.
func (r *runner) Jobs(yield func(*task.Job) bool) {
	if r.job != nil && !yield(r.job) {
		return
	}
	for _, j := range slices.Backward(r.outer) {
		if j != nil && !yield(j) {
			return
		}
	}
}
