package executor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/clock"
	"github.com/executor/executor/internal/counts"
	"github.com/executor/executor/internal/shed"
	"github.com/executor/executor/internal/task"
)

// needsGuard reports whether a task with these options needs a guard, and so has to be a job.
func (f *fixed) needsGuard(o *task.Options) bool { return f.shedder != nil || o.MaxWait > 0 }

// executeGuarded submits an Execute task as a job.
func (e *engine) executeGuarded(ctx context.Context, t Task) error {
	j := new(task.Job)
	j.Init(t.ctx.Parent(), task.Func(t.fn), task.Rerunnable)
	j.SetOptions(t.options())
	j.Submitted = t.ctx.Submitted
	if err := e.addGuard(j); err != nil {
		return err
	}
	return e.Admit(ctx, j, task.AskPolicy)
}

// guard is the task.Guard of every job in a pool that sheds, and of a job with MaxWait in any pool. It tells
// the shedder where its job is, and keeps the timer for MaxWait.
type guard struct {
	self   task.Guard // the guard itself, for the job to point to
	pool   *Pool
	job    *task.Job
	record shed.Record // its StartBy is the end of MaxWait, with or without shedding
	byWall bool        // MaxWait counts from a time on the wall clock, and StartBy is only a forecast

	expired atomic.Bool // it has been counted as such, and so must not start

	mu    sync.Mutex
	timer *time.Timer // guarded by mu: for MaxWait
	over  bool        // guarded by mu: the job has started or ended
}

// addGuard gives a job that is being bound its guard, or returns an error if the job is shed.
func (e *engine) addGuard(j *task.Job) error {
	if j.Is(task.Repeats) && j.Options().MaxWait > 0 {
		return errors.New("executor: MaxWait is not for a periodic task, since dropping a run would end the series")
	}
	var record shed.Record // on the stack, which keeps a refusal cheap
	record.EndBy, record.StartBy = shed.Never, shed.Never
	now, byWall := e.Now(), false
	if d := j.Options().MaxWait; d > 0 {
		due := j.DueOn(&e.shared)
		record.StartBy, byWall = clock.Add(max(now, due), int64(d)), j.Is(task.WallClock) && due > now
	}
	if e.shedder != nil {
		if err := e.judge(now, j, &record); err != nil {
			return err
		}
	}
	g := &guard{pool: (*Pool)(e), job: j, record: record, byWall: byWall}
	g.self = g
	j.SetGuard(&g.self)
	return nil
}

// judge describes j in its record, and asks the shedder.
func (e *engine) judge(now int64, j *task.Job, t *shed.Record) error {
	p, size := (*Pool)(e), 1
	if tag, ok := j.Guard().(*groupTag); ok {
		t.Group, size = tag.group, max(tag.group.Size, 1)
	}
	t.Name, t.Priority, t.Workers = j.Options().Name, j.Options().Priority, e.Maximum()
	if owner := j.Laned(); owner != nil {
		*t = owner.Describe(*t)
	}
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

func (g *guard) Renew(next *task.Job) { _ = (*engine)(g.pool).addGuard(next) } // a delayed job is not refused

func (g *guard) Admit(ctx context.Context, whenFull task.WhenFull) error {
	accepted := false // a policy may call runtime.Goexit
	defer func() {
		if p := g.pool; accepted || g.job.Location() != task.New {
			g.startTimer()
		} else if p.shedder != nil {
			p.shedder.Withdraw(p.shared.Now(), &g.record)
		}
	}()
	g.Pushed()
	err := g.pool.execute(ctx, taskOf(g.job), whenFull)
	accepted = err == nil
	return err
}

func (g *guard) Await(ctx context.Context, w task.Wait) error {
	if w.For = nil; g.record.StartBy == shed.Never {
		return g.pool.await(ctx, w)
	}
	for {
		limited, cancel := context.WithTimeoutCause(ctx, g.nextLook(), ErrOverloaded)
		err := g.pool.await(limited, w)
		if cancel(); !errors.Is(err, ErrOverloaded) {
			return err
		}
		if err := task.ContextError(ctx); err != nil {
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
	if g.record.Lane != nil {
		g.Pushed()
	}
	g.startTimer()
}

func (g *guard) Pushed() {
	if p := g.pool; p.shedder != nil && !g.job.Is(task.Delayed) {
		p.shedder.Enter(p.shared.Now(), &g.record)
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
		if refusal := p.shedder.Start(now, &g.record); refusal != nil {
			p.countLoss(g.job, counts.Shed, 1)
			return (*OverloadError)(refusal)
		}
	}
	return nil
}

func (g *guard) End() {
	if g.stopTimer(); g.pool.shedder != nil {
		g.pool.shedder.End(g.pool.shared.Now(), &g.record)
	}
}

func (g *guard) timeLeft() time.Duration { return g.timeLeftAt(g.pool.shared.Now()) }

func (g *guard) timeLeftAt(now int64) time.Duration {
	if g.byWall {
		return time.Duration(clock.Add(int64(g.job.UntilDue(now)), int64(g.job.Options().MaxWait)))
	}
	return time.Duration(g.record.StartBy - now)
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
	if g.record.StartBy == shed.Never {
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
	if g.record.StartBy == shed.Never {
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
	if owner := j.Laned(); owner != nil {
		owner.CountLoss(loss, n)
	}
}
