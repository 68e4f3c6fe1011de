package executor

import (
	"context"

	"github.com/executor/executor/internal/task"
)

// engine is a Pool as a task.Engine. A type of its own keeps these methods out of the public API.
type engine Pool

func (p *Pool) engine() (task.Engine, error) { return (*engine)(p), p.check() }

func (p *Pool) root() *Pool { return p }

func engineOf(e Executor) (task.Engine, error) {
	if e == nil {
		return nil, nilArgument("executor")
	}
	return e.engine()
}

func (e *engine) Bind(j *task.Job) error {
	err := (*Pool)(e).bind(&j.Context)
	if err == nil && e.needsGuard(j.Options()) {
		return e.addGuard(j)
	}
	return err
}

func (e *engine) Admit(ctx context.Context, j *task.Job, whenFull task.WhenFull) error {
	if g := j.Guard(); g != nil {
		return g.Admit(ctx, whenFull)
	}
	return (*Pool)(e).execute(ctx, taskOf(j), whenFull)
}

func (e *engine) Hold(j *task.Job) {
	j.Move(task.Held)
	e.queue.watched.Add(j)
	if g := j.Guard(); g != nil {
		g.Held()
	}
	e.stalls.Changed()
}

func (e *engine) Push(j *task.Job) bool {
	p, t, refusedFrom := (*Pool)(e), taskOf(j), Stopping
	if j.Is(task.Repeats) && (p.endsAtShutdown(t) || p.isDueAfterDrain(t)) {
		refusedFrom = ShuttingDown
	}
	if g := j.Guard(); g != nil {
		g.Pushed()
	}
	if !p.forceEnqueue(t, refusedFrom) {
		return false
	}
	// Like a new task, it must not wait for a busy worker while there are fewer than core.
	if workers := p.ctl.workers(); workers < p.settings.Load().core && p.counts.Exceeds(int64(workers)) {
		p.spawnWorker(toCore)
	}
	return true
}

func (e *engine) PushAfter(j, ended *task.Job) {
	g := j.Guard()
	if j.Location() == task.New {
		if j.Move(task.Held); g != nil { // as Hold does, but it is Push that watches the context if need be
			g.Held()
		}
	}
	if e.queue.hasStored() || !ended.HandOver(j) {
		e.Push(j)
	} else if g != nil {
		g.Pushed()
	}
}

// Reschedule passes j's ticket on to next, so no blocked submitter takes the room and no worker leaves.
func (e *engine) Reschedule(j, next *task.Job, h task.Handle) bool {
	p, t := (*Pool)(e), taskOf(next)
	defer p.pin().unpin()
	claimed := false
	queued := p.queue.replace(j, next, func() bool {
		if s := p.State(); s >= Stopping || s == ShuttingDown && (p.endsAtShutdown(t) || p.isDueAfterDrain(t)) {
			return false
		}
		if claimed = j.Claim(); claimed && j.Location() == task.Held {
			p.counts.Force() // which succeeds: the pool was pinned while j kept it alive
		}
		return claimed && h.Replace(j, next)
	})
	if !claimed {
		return false
	}
	if queued {
		if g := j.Guard(); g != nil {
			g.End()
			next.Guard().Held()
		}
		p.afterEnqueue(t)
		p.stalls.Rescheduled()
		p.queue.watched.Remove(j) // last, so that the watch on their context goes on
		return true
	}
	p.queue.watched.Remove(j)
	p.vacate(j)
	p.drop(taskOf(j), context.Canceled)
	return false
}

func (e *engine) Changed() { e.stalls.Changed() }

func (e *engine) Drop(j *task.Job, cause error) bool { return (*Pool)(e).dropJob(j, cause) }

func (e *engine) Await(ctx context.Context, w task.Wait) error { return (*Pool)(e).await(ctx, w) }

func (e *engine) Caller() task.Runner {
	if r := (*Pool)(e).caller(); r != nil {
		return r
	}
	return nil
}

func (*engine) RunInline(r task.Runner, j *task.Job) bool { return r.Run(j) }

func (e *engine) TaskIn(ctx context.Context) *task.Context {
	if c := task.In(ctx); c != nil && c.RunsIn(&e.shared) {
		return c
	}
	return nil
}

func (e *engine) Attach(d task.Dependent) (detach func()) {
	n := e.pins.attach(d)
	if !e.ctl.load().isRunning() {
		e.mainLock.Lock() // waits for a tryTerminate that has not seen the pin, whose verdict Accepts then gives
		defer e.mainLock.Unlock()
	}
	return func() {
		e.pins.detach(n)
		(*Pool)(e).tryTerminate()
	}
}

func (e *engine) Accepts(j *task.Job) bool { return (*Pool)(e).accepts(taskOf(j)) }
func (e *engine) Maximum() int             { return e.settings.Load().maximum }
func (e *engine) Sheds() bool              { return e.shedder != nil }
func (e *engine) Now() int64               { return e.shared.Now() }
