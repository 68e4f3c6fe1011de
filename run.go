package executor

import (
	"context"
	"errors"
	"runtime/trace"
)

// seat is the capacity in which a goroutine runs a task.
type seat uint8

const (
	onWorker seat = iota // the worker is busy with it
	onJoiner             // a task runs it while waiting for it
	onCaller             // the policy runs it; no hooks and no counts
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
	task    Task
	host    *host
	ctx     context.Context
	err     error
	seat    seat
	stage   stage
	outcome Outcome
	began   int64 // on the pool's clock, if the run is timed
	cancel  context.CancelFunc
	region  *trace.Region
}

// runTask is the one place where a task runs. The caller has claimed t. What follows the body is
// deferred, in two parts, so that it happens however the body and the hooks end.
func (p *Pool) runTask(h *host, t Task, seat seat) {
	var r run // a composite literal is built aside and copied, which costs a fifth of an empty task
	r.task, r.host, r.ctx, r.seat = t, h, &h.plain, seat
	defer r.conclude()
	defer r.announce()
	if (t.info != nil || p.hooks != nil) && !r.begin() {
		return
	}
	r.stage = inBody
	r.err = t.call(r.ctx)
	r.stage = returned
}

// begin gives the run its context and calls the hooks that come before it. It reports whether the
// body is to start.
func (r *run) begin() bool {
	p, t := r.host.pool, r.task
	if t.info != nil {
		r.enterContext()
	}
	if r.seat != onCaller {
		for _, h := range p.hooks {
			if h.BeforeExecute != nil {
				h.BeforeExecute(r.ctx, t)
			}
		}
		if p.hooks != nil && r.calledOff() {
			return false
		}
		if p.isTimed(t) {
			r.began = p.now()
		}
	}
	if timeout := t.options().timeout; timeout > 0 {
		timed := &timedContext{info: r.ctx.(*taskInfo)}
		timed.Context, r.cancel = context.WithTimeout(r.ctx, timeout)
		r.ctx = timed
	}
	return true
}

// calledOff reports whether the task was cancelled while the hooks held it, which drops it.
func (r *run) calledOff() bool {
	j := r.task.job()
	if j == nil {
		return false
	}
	if j.phase() == cancelled {
		r.err = context.Canceled
	} else if r.err = j.abandoned(); r.err == nil {
		return false
	}
	r.stage, r.outcome = returned, Dropped
	return true
}

func (r *run) enterContext() {
	info := r.task.info
	if r.task.is(seriesJob) {
		copied := *info // an earlier run's context may still be in use
		info = &copied
	}
	info.host, r.ctx = r.host, info
	if o := info.opts; o != nil && o.name != "" {
		if w := r.host.worker; w != nil {
			info.host = w.hostNamed(o.name)
			info.host.applyLabels()
		}
		if trace.IsEnabled() {
			r.region = trace.StartRegion(r.ctx, o.name)
		}
	}
}

// announce works out how the run ended, and tells the user's code while the worker is still busy.
func (r *run) announce() {
	if r.stage != returned {
		r.err = abruptEnd(recover())
	}
	if r.err != nil || r.began != 0 || r.host.pool.hooks != nil {
		r.announceSlow()
	}
}

func (r *run) announceSlow() {
	p, t := r.host.pool, r.task
	switch {
	case r.stage == inHooks || r.outcome == Dropped:
		r.outcome = Dropped
	case r.stage == inBody || r.err != nil && !r.wasCancelled():
		r.outcome = Failed
	case r.err != nil:
		r.outcome = Cancelled
	}
	if r.stage != returned || r.outcome == Failed && t.is(seriesJob) {
		defer p.report(t, r.err)
	}
	if r.seat == onCaller || r.stage == inHooks {
		return
	}
	if r.began == 0 {
		r.afterExecute()
		return
	}
	defer r.afterExecute() // even if an observer calls Goexit
	p.observe(t, r.began, p.now(), r.outcome, r.err)
}

func (r *run) afterExecute() {
	if p := r.host.pool; p.hooks != nil {
		p.protectEach(r.task, 0, len(p.hooks), func(i int) {
			if hook := p.hooks[i].AfterExecute; hook != nil {
				hook(r.ctx, r.task, r.err)
			}
		})
	}
}

// wasCancelled reports whether the body's error only says that it was told to stop: by Cancel, or
// for a series by anything that ends the series.
func (r *run) wasCancelled() bool {
	j := r.task.job()
	if j.phase() != cancelled && (j.kind != seriesJob || j.owner.alive()) {
		return false
	}
	scope := j.owner.scope()
	return errors.Is(r.err, scope.Err()) || errors.Is(r.err, context.Cause(scope))
}

// conclude counts the run, which frees the worker, and only then tells the task's owner. So whoever
// sees a future settle finds its worker free.
func (r *run) conclude() {
	if r.cancel != nil {
		r.cancel()
	}
	if r.region != nil {
		r.region.End()
	}
	tally := r.host.tally
	if r.host.worker != nil {
		r.host.applyLabels() // the task may have left its own
	}
	if r.outcome == Dropped {
		r.abort(tally)
		return
	}
	j := r.task.job()
	if j == nil && r.seat == onWorker && r.outcome == Succeeded {
		r.host.worker.uncounted = true // nobody waits for it; see markBusy
	} else if r.seat != onCaller {
		tally.count(r.seat, r.outcome)
	}
	if j != nil {
		j.owner.finish(r.outcome, r.err)
	}
}

// abort drops a task whose body never started.
func (r *run) abort(tally *tally) {
	if r.seat == onWorker {
		tally.aborted.Add(1)
	}
	r.host.pool.drop(r.task, r.err, tally)
}
