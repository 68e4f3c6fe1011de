package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/clock"
	"github.com/executor/executor/internal/counts"
	"github.com/executor/executor/internal/lanes"
	"github.com/executor/executor/internal/shed"
	"github.com/executor/executor/internal/task"
)

// WithShedding makes the pool give up work that would miss its deadline, so that in an overload it goes
// on serving as much as it can. The deadline is that of the context that a future or group is tied to,
// or a [MaxWait]. A task with neither is never shed, nor is one that finds a free worker.
//
// A task is refused at submission where that can be foreseen, and otherwise dropped when a worker reaches
// it. Either way the error is an [*OverloadError]. A group, a Map or an InvokeAll is admitted or refused
// whole. Lower [Priority] is shed first, and then the keys and names that ask for more than their share.
// The pool learns run times by [TaskName], so name the kinds of task that differ.
//
// It implies [WithGrowFirst], so that nothing is shed while a worker could be added.
func WithShedding() Option {
	return option(func(c *config) {
		c.shedder, c.describesAll = new(shed.Shedder), true
		c.growFirst = c.growFirst || !c.keepsOrder
	})
}

// MaxWait drops the task with an [*OverloadError] if it has not started d after its submission, or after
// its due time. A submission that is still waiting for room then fails with that error. It works on any
// pool, but not for a periodic task. d must be positive.
func MaxWait(d time.Duration) TaskOption {
	return func(o *taskOptions) error {
		if d <= 0 {
			return badArgument("maximum wait", d, "more than 0")
		}
		o.MaxWait = d
		return nil
	}
}

// ErrOverloaded means that [WithShedding] or [MaxWait] gave the task up. It matches [ErrSaturated] too.
var ErrOverloaded = fmt.Errorf("%w: the task could not start in time", ErrSaturated)

// OverloadError holds the figures behind an [ErrOverloaded], which it matches.
type OverloadError struct {
	// Pool is the pool's name.
	Pool string
	// Wait is how long the task was expected to wait, or had waited when it was dropped. Allowed is the
	// longest wait that the pool would have accepted, which in an overload is well short of the deadline.
	// Run is how long the task was expected to run, or 0 if that is unknown.
	Wait, Allowed, Run time.Duration
	// RetryAfter is about how long the pool needs to catch up with what it has been asked to do. Round it
	// up to whole seconds for the HTTP header.
	RetryAfter time.Duration
	// Queued is how many tasks were waiting, and Workers how many could run at once. They are those of a
	// key or subpool if that was what held the task up.
	Queued, Workers int
}

// Error returns the figures on one line.
func (e *OverloadError) Error() string {
	round := func(d time.Duration) time.Duration { return d.Round(time.Microsecond) }
	return fmt.Sprintf("executor: pool %q is overloaded: a wait of %v where %v is allowed, with %d queued for %d workers",
		e.Pool, round(e.Wait), round(e.Allowed), e.Queued, e.Workers)
}

// Unwrap returns [ErrOverloaded].
func (*OverloadError) Unwrap() error { return ErrOverloaded }

// together is the engine of jobs that a pool that sheds admits or refuses as one. For the time of Bind
// it poses as each job's Guard, which is how the pool finds it behind any keys and subpools.
type together struct {
	task.Engine
	group shed.Group
	mark  task.Guard // a *groupMark
}

type groupMark struct {
	task.Guard // nil
	group      *shed.Group
}

func newTogether(e task.Engine, size int) *together {
	t := &together{Engine: e, group: shed.Group{Size: size}}
	t.mark = &groupMark{group: &t.group}
	return t
}

func (e *together) Bind(j *task.Job) error {
	j.SetGuard(&e.mark)
	err := e.Engine.Bind(j)
	if err != nil {
		j.SetGuard(nil)
	}
	return err
}

// asOne returns an Executor for n tasks that belong together. engine is e's.
func asOne(e Executor, engine task.Engine, n int) Executor {
	if !engine.Sheds() {
		return e
	}
	return togetherExecutor{e, newTogether(engine, n)}
}

type togetherExecutor struct {
	Executor
	together *together
}

func (e togetherExecutor) engine() (task.Engine, error) { return e.together, nil }

// guards reports whether a task with these options needs a guard, and so has to be a job.
func (f *fixed) guards(o *task.Options) bool { return f.shedder != nil || o.MaxWait > 0 }

// executeGuarded submits an Execute task as a job.
func (e *engine) executeGuarded(ctx context.Context, t Task) error {
	j := new(task.Job)
	j.Init(task.Func(t.fn), task.Rerunnable, t.ctx.Parent())
	j.SetOptions(t.options())
	j.Submitted = t.ctx.Submitted
	if err := e.guard(j); err != nil {
		return err
	}
	return e.Admit(ctx, j, task.AskPolicy)
}

// guard is the task.Guard of every job in a pool that sheds, and of a job with MaxWait in any pool.
type guard struct {
	self   task.Guard
	pool   *Pool
	job    *task.Job
	ticket shed.Ticket // its StartBy is the end of MaxWait, with or without shedding
	byWall bool        // MaxWait counts from a time on the wall clock, and StartBy is only a forecast

	expired atomic.Bool // it has been counted as such, and so must not start

	mu    sync.Mutex
	timer *time.Timer // guarded by mu: for MaxWait
	over  bool        // guarded by mu: the job has started or ended
}

// guard gives a job that is being bound its guard, or returns an error if the job is shed.
func (e *engine) guard(j *task.Job) error {
	if j.Is(task.Repeats) && j.Options().MaxWait > 0 {
		return errors.New("executor: MaxWait is not for a periodic task, since dropping a run would end the series")
	}
	var ticket shed.Ticket // on the stack, which keeps a refusal cheap
	ticket.EndBy, ticket.StartBy = shed.Never, shed.Never
	now, byWall := e.Now(), false
	if d := j.Options().MaxWait; d > 0 {
		due := j.DueOn(&e.shared)
		ticket.StartBy, byWall = clock.Add(max(now, due), int64(d)), j.Is(task.WallClock) && due > now
	}
	if e.shedder != nil {
		if err := e.judge(now, j, &ticket); err != nil {
			return err
		}
	}
	g := &guard{pool: (*Pool)(e), job: j, ticket: ticket, byWall: byWall}
	g.self = g
	j.SetGuard(&g.self)
	return nil
}

// judge describes j in its ticket, and asks the shedder.
func (e *engine) judge(now int64, j *task.Job, t *shed.Ticket) error {
	p, size := (*Pool)(e), 1
	if mark, ok := j.Guard().(*groupMark); ok {
		t.Group, size = mark.group, max(mark.group.Size, 1)
	}
	t.Name, t.Priority, t.Workers = j.Options().Name, j.Options().Priority, e.Maximum()
	place := lanes.PlaceOf(j)
	t.Lane, t.Limit, t.Weight = place.State, place.Limit, place.Weight
	t.Rate = shed.Rate{Every: place.Every, Burst: place.Burst, NextStart: place.NextStart}
	if deadline, ok := j.Deadline(); ok && j.Is(task.Tied) {
		t.EndBy = int64(deadline.Sub(e.shared.Origin))
	}
	// A shutdown and an ended context have errors of their own. A delayed task is not in line yet.
	// To shed what a running task has submitted under its own deadline would waste that task.
	t.Exempt = j.Is(task.Delayed) || !e.Accepts(j) || j.ParentError() != nil ||
		t.EndBy != shed.Never && j.IsSubtask() && p.caller() != nil
	refusal := e.shedder.Judge(now, t)
	if refusal == nil {
		return nil
	}
	p.countLoss(j, counts.Shed, uint64(size)) // the rest of an InvokeAll will not be submitted
	return (*OverloadError)(refusal)
}

func (g *guard) Renew(next *task.Job) { _ = (*engine)(g.pool).guard(next) } // a delayed job is not refused

func (g *guard) Admit(ctx context.Context, whenFull task.WhenFull) error {
	accepted := false // a policy may call runtime.Goexit
	defer func() {
		if p := g.pool; accepted || g.job.Location() != task.New {
			g.startTimer()
		} else if p.shedder != nil {
			p.shedder.Withdraw(p.shared.Now(), &g.ticket)
		}
	}()
	g.Pushed()
	err := g.pool.execute(ctx, taskOf(g.job), whenFull)
	accepted = err == nil
	return err
}

func (g *guard) Await(ctx context.Context, w task.Wait) error {
	if w.For = nil; g.ticket.StartBy == shed.Never {
		return g.pool.await(ctx, w)
	}
	for {
		limited, cancel := context.WithTimeoutCause(ctx, g.nextLook(), ErrOverloaded)
		err := g.pool.await(limited, w)
		if cancel(); !errors.Is(err, ErrOverloaded) || ctx.Err() != nil {
			return err
		}
		if g.timeLeft() <= 0 {
			g.mu.Lock()
			defer g.mu.Unlock()
			if !g.over { // room may have come as the time ran out
				g.countExpiry()
			}
			return g.expiry()
		}
	}
}

// Held counts a job that a key or subpool holds as waiting there. One that a group's Limit holds is in
// nobody's way until it is pushed.
func (g *guard) Held() {
	if g.ticket.Lane != nil {
		g.Pushed()
	}
	g.startTimer()
}

func (g *guard) Pushed() {
	if p := g.pool; p.shedder != nil && !g.job.Is(task.Delayed) {
		p.shedder.Enter(p.shared.Now(), &g.ticket)
	}
}

func (g *guard) Start() error {
	p := g.pool
	now := p.shared.Now()
	if g.stopTimer(); g.expired.Load() || g.timeLeftAt(now) < 0 {
		g.countExpiry()
		return g.expiry()
	}
	if p.shedder != nil {
		if refusal := p.shedder.Start(now, &g.ticket); refusal != nil {
			p.countLoss(g.job, counts.Shed, 1)
			return (*OverloadError)(refusal)
		}
	}
	return nil
}

func (g *guard) End() {
	if g.stopTimer(); g.pool.shedder != nil {
		g.pool.shedder.End(g.pool.shared.Now(), &g.ticket)
	}
}

func (g *guard) timeLeft() time.Duration { return g.timeLeftAt(g.pool.shared.Now()) }

func (g *guard) timeLeftAt(now int64) time.Duration {
	if g.byWall {
		return time.Duration(clock.Add(int64(g.job.UntilDue(now)), int64(g.job.Options().MaxWait)))
	}
	return time.Duration(g.ticket.StartBy - now)
}

// nextLook returns how long a timer for MaxWait may sleep.
func (g *guard) nextLook() time.Duration {
	if g.byWall {
		return min(g.timeLeft(), clock.WallCheck)
	}
	return g.timeLeft()
}

// startTimer follows the job's acceptance, so that the timer finds a job that it can claim.
func (g *guard) startTimer() {
	if g.ticket.StartBy == shed.Never {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.over && g.timer == nil {
		g.timer = time.AfterFunc(g.nextLook(), g.expire)
	} else if !g.over {
		g.timer.Reset(g.nextLook())
	}
}

func (g *guard) stopTimer() {
	if g.ticket.StartBy == shed.Never {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.over = true; g.timer != nil {
		g.timer.Stop()
	}
}

// expire drops the job, unless it has been claimed. A pool that is stopping hands it back instead.
func (g *guard) expire() {
	if g.timeLeft() > 0 { // by the wall clock
		g.startTimer()
		return
	}
	p, cause := g.pool, g.expiry()
	defer p.pin().unpin()
	if p.State() < Stopping && p.claimWaiting(g.job) {
		g.countExpiry()
		p.drop(taskOf(g.job), cause)
	}
}

func (g *guard) countExpiry() {
	if !g.expired.Swap(true) {
		g.pool.countLoss(g.job, counts.Expired, 1)
	}
}

func (g *guard) expiry() error {
	p, allowed := g.pool, g.job.Options().MaxWait
	return &OverloadError{
		Pool: p.Name(), Wait: allowed - g.timeLeft(), Allowed: allowed, RetryAfter: allowed,
		Queued: p.queue.len(), Workers: p.settings.Load().maximum,
	}
}

// mayStart returns why a job that has been claimed to be run must be dropped instead, or nil.
func mayStart(j *task.Job) error {
	if g := j.Guard(); g != nil {
		return g.Start()
	}
	return nil
}

// noteEnd follows a job's run or drop, before its Owner hears.
func (p *Pool) noteEnd(j *task.Job) {
	if g := j.Guard(); g != nil {
		g.End()
	}
	if j.IsLate() {
		p.countLoss(j, counts.Missed, 1)
	}
}

func (p *Pool) countLoss(j *task.Job, loss counts.Loss, n uint64) {
	p.counts.Losses[loss].Add(n)
	lanes.CountLoss(j, loss, n)
}
