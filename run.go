package executor

import (
	"runtime/trace"

	"github.com/executor/executor/internal/task"
)

// runMode is the capacity in which a goroutine runs a task.
type runMode uint8

const (
	onWorker runMode = iota // the task has a ticket
	inline                  // in the place of a task that waits for it
	onCaller                // the policy runs it; no hooks and no counts
)

// stage is how far a run has got. A body can return, panic or call Goexit, and so can a hook.
type stage uint8

const (
	inHooks stage = iota
	inBody
	returned
)

// run is one run of a task. It lives on the stack.
type run struct {
	task       Task
	runner     *runner
	ctx        *task.Context
	err        error
	mode       runMode
	stage      stage
	outcome    Outcome
	timed      bool  // the observers hear of it
	mustReport bool  // the failure handler hears of err
	ended      int64 // on the pool's clock, if the start was read
	region     *trace.Region
}

// runTask is the one place where a task runs. The caller has claimed t. What follows the body is
// deferred, in two parts, so that it happens however the body and the hooks end.
func (rn *runner) runTask(t Task, mode runMode) {
	var r run // a composite literal is built aside and copied, which costs a fifth of an empty task
	r.task, r.runner, r.ctx, r.mode = t, rn, rn.env.Plain(), mode
	defer r.finish()
	defer r.afterBody()
	switch {
	case t.ctx == nil && rn.pool.hooks == nil:
		if !rn.activity.has(r.ctx) { // publish is too large to be inlined
			rn.activity.replace(r.ctx)
		}
	case !r.begin():
		return
	case rn.pool.interceptors != nil:
		r.stage = inBody
		r.intercept()
		r.stage = returned
		return
	}
	r.stage = inBody
	r.err = t.call(r.ctx)
	r.stage = returned
}

// begin gives the run its context and calls the hooks that come before it. It reports whether the
// body is to start.
func (r *run) begin() bool {
	p, t := r.runner.pool, r.task
	if t.ctx != nil {
		r.enterContext()
	}
	if p.hooks != nil {
		r.publish() // a hook can hang too
	}
	if p.hooks != nil && r.mode != onCaller {
		for _, h := range p.hooks {
			if h.BeforeExecute != nil {
				h.BeforeExecute(r.ctx, t)
			}
		}
		if j := t.job(); j != nil {
			if r.err = j.CalledOff(); r.err != nil {
				r.stage, r.outcome = returned, Dropped
				return false
			}
		}
		r.ctx = r.ctx.AfterHooks()
	}
	r.timed = r.mode != onCaller && p.isTimed(t)
	if hasTimeout := t.options().Timeout > 0; r.timed || hasTimeout || p.interceptors != nil {
		r.ctx.Start(p.shared.Now())
	}
	if p.hooks == nil {
		r.publish()
	} else if started := r.ctx.Started(); started != 0 {
		r.runner.activity.since.CompareAndSwap(0, started)
	}
	return true
}

func (r *run) enterContext() {
	r.ctx, r.runner.job = r.task.ctx, r.task.job()
	if r.runner.worker != nil {
		r.runner.env.EnterLabelled(r.ctx)
	} else {
		r.runner.env.Enter(r.ctx)
	}
	if name := r.task.Name(); name != "" && trace.IsEnabled() {
		r.region = trace.StartRegion(r.ctx, name)
	}
}

// afterBody works out how the run ended, and tells the user's code while the worker is still busy.
func (r *run) afterBody() {
	if r.stage != returned {
		r.err = abruptEnd(recover())
	}
	if r.err != nil || r.ctx.Started() != 0 || r.runner.pool.hooks != nil {
		r.afterBodySlow()
	}
}

func (r *run) afterBodySlow() {
	p, t := r.runner.pool, r.task
	if r.ctx.Started() != 0 {
		r.ended = p.shared.Now()
	}
	switch {
	case r.stage == inHooks || r.outcome == Dropped:
		r.outcome = Dropped
	case r.stage == inBody || r.outcome == Failed || r.err != nil && !r.ctx.Interrupted(r.err):
		r.outcome = Failed
	case r.err != nil:
		r.outcome = Cancelled
	}
	if r.stage != returned || r.mustReport || r.outcome == Failed && t.job().Is(task.Repeats) {
		defer p.report(t, r.err)
	}
	if p.hooks != nil && r.mode != onCaller && r.stage != inHooks {
		defer r.afterExecute() // even if an observer calls Goexit
	}
	if r.timed {
		p.notifyObservers(t, r.ctx.Started(), r.ended, r.outcome, r.err)
	}
}

func (r *run) afterExecute() {
	p := r.runner.pool
	p.protectEach(r.task, 0, len(p.hooks), func(i int) {
		if hook := p.hooks[i].AfterExecute; hook != nil {
			hook(r.ctx, r.task, r.err)
		}
	})
}

// finish counts the run, which frees the worker, and only then tells the task's owner. So whoever
// sees a future settle finds its worker free.
func (r *run) finish() {
	rn, p := r.runner, r.runner.pool
	if r.task.ctx != nil {
		r.leaveContext()
	}
	if rn.worker != nil {
		rn.env.ApplyLabels() // the task may have left its own
	}
	switch {
	case r.outcome == Dropped && r.mode == onWorker:
		p.dropOnWorker(r.task, r.err)
		return
	case r.outcome == Dropped:
		p.drop(r.task, r.err)
		return
	case r.mode == onWorker:
		rn.env.EndTask()
		rn.shard.Complete()
		p.capacityChanged()
	case r.mode == inline:
		rn.shard.CompleteInline()
	}
	if r.outcome == Failed && r.mode != onCaller {
		rn.shard.Fail()
	}
	j := r.task.job()
	if j == nil {
		return
	}
	if p.noteEnd(j); r.mode == onWorker {
		rn.env.Finish(j, task.Outcome(r.outcome), r.err)
	} else {
		j.Owner.Finish(task.Outcome(r.outcome), r.err)
	}
}

func (r *run) leaveContext() {
	if r.ctx.End(r.ended); r.ctx != r.task.ctx {
		r.task.ctx.End(r.ended)
	}
	if r.region != nil {
		r.region.End()
	}
	r.runner.activity.end()
	r.runner.job = nil
}
