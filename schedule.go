package executor

import (
	"context"
	"errors"
	"time"

	"github.com/executor/executor/internal/clock"
	"github.com/executor/executor/internal/periodic"
	"github.com/executor/executor/internal/task"
)

// ScheduledFuture is the future of a delayed or periodic task. That of a periodic task settles only
// when the series ends, and with an error unless its calendar has run out.
type ScheduledFuture[T any] struct {
	Future[T]
	due periodic.Due
}

// Delay returns the time until the task, or its next run, is due. It is negative once that has
// passed.
func (f *ScheduledFuture[T]) Delay() time.Duration {
	if f.core.Engine == nil {
		return 0
	}
	if j := f.core.Job(); j != nil {
		return j.UntilDue(f.core.Engine.Now())
	}
	return f.due.Until(f.core.Engine.Now())
}

// Reset makes a task that is still waiting due after delay, plus its [Jitter], and reports whether it did.
// A negative delay is zero. It reports false, and changes nothing, once the task has started or its future
// has settled, and if the pool has shut down and would not wait until the new time.
//
// For a periodic task it moves the next run, and reports false during a run. A fixed rate then counts
// from the new time, and a calendar goes on with its first time after that run.
func (f *ScheduledFuture[T]) Reset(delay time.Duration) bool {
	if f.core.Engine == nil {
		return false
	}
	next := f.core.Reset(after(f.core.Engine, delay))
	if next != nil {
		f.due.Store(next)
	}
	return next != nil
}

// Jitter makes each run of a scheduled task due later by a random time of less than d, so that tasks with
// the same times do not all start together. It does not add up over the runs of a fixed rate or a calendar,
// and under a fixed rate it stays below the period. d must not be negative.
func Jitter(d time.Duration) TaskOption {
	return func(o *taskOptions) error {
		if d < 0 {
			return badArgument("jitter", d, "at least 0")
		}
		o.Jitter = d
		return nil
	}
}

// after returns the time on e's clock when delay has passed.
func after(e task.Engine, delay time.Duration) int64 { return clock.Add(e.Now(), int64(max(delay, 0))) }

// scheduling is a scheduled task that has not been submitted yet.
type scheduling[T any] struct {
	engine  task.Engine
	future  *ScheduledFuture[T]
	job     *task.Job
	planned int64 // the job's due time without jitter
}

func newScheduling[T any](ctx context.Context, s *ScheduledPool, fnIsNil bool, opts []TaskOption) (n scheduling[T], err error) {
	if n.engine, err = s.engine(); err == nil {
		n.future, n.job, err = newJob[ScheduledFuture[T]](ctx, fnIsNil, opts)
	}
	return n, err
}

func (n *scheduling[T]) dueAfter(delay time.Duration) { n.setDue(after(n.engine, delay), false) }

func (n *scheduling[T]) dueAt(at time.Time) {
	n.job.Submitted = n.engine.Now() // the wait for a time long past counts from here
	n.setDue(clock.Unix(at), true)
}

func (n *scheduling[T]) setDue(planned int64, wall bool) {
	n.planned = planned
	n.job.SetDue(planned, wall)
	n.future.due.Store(n.job)
}

func (n *scheduling[T]) once(ctx context.Context, s *ScheduledPool, fn func(context.Context) (T, error)) (*ScheduledFuture[T], error) {
	f := n.future
	if err := f.submit(ctx, s, n.job, (*futureOwner[T])(&f.Future), fn); err != nil {
		return nil, err
	}
	return f, nil
}

// newSeries is newScheduling for a periodic task.
func newSeries(ctx context.Context, s *ScheduledPool, fnIsNil bool, opts []TaskOption) (scheduling[struct{}], error) {
	n, err := newScheduling[struct{}](ctx, s, fnIsNil, opts)
	if err == nil {
		n.job = n.job.Next(0, false) // the job refers to the series, so it must not share the future's allocation
	}
	return n, err
}

func (n *scheduling[T]) repeat(ctx context.Context, rule periodic.Rule, fn func(context.Context) error) (*ScheduledFuture[T], error) {
	series := &periodic.Series{Future: &n.future.core, Due: &n.future.due, Rule: rule, Func: fn}
	if err := series.Start(ctx, n.engine, n.job, n.planned); err != nil {
		return nil, err
	}
	return n.future, nil
}

// Schedule is [Submit] for a task that becomes due after delay. A negative delay is zero. Setting the
// wall clock does not affect it.
func Schedule[T any](ctx context.Context, s *ScheduledPool, delay time.Duration, fn func(context.Context) (T, error), opts ...TaskOption) (*ScheduledFuture[T], error) {
	n, err := newScheduling[T](ctx, s, fn == nil, opts)
	if err != nil {
		return nil, err
	}
	n.dueAfter(delay)
	return n.once(ctx, s, fn)
}

// ScheduleAt is [Submit] for a task that becomes due when the wall clock reaches at, which may have passed.
// The task does not start early if the clock is set back. If it falls due because the clock is set forward,
// or while the machine is suspended, a free worker starts it within 30 seconds.
func ScheduleAt[T any](ctx context.Context, s *ScheduledPool, at time.Time, fn func(context.Context) (T, error), opts ...TaskOption) (*ScheduledFuture[T], error) {
	n, err := newScheduling[T](ctx, s, fn == nil, opts)
	if err != nil {
		return nil, err
	}
	if at.IsZero() { // an unset field, or the end of a Calendar: neither means "now"
		return nil, badArgument("at", "the zero time", "a time that has been set")
	}
	n.dueAt(at)
	return n.once(ctx, s, fn)
}

// ScheduleAtFixedRate runs fn after initialDelay, and then at each multiple of period from there.
// Runs never overlap. Those missed in a stall merge into one, unless the task has [CatchUp].
//
// An error or a panic goes to the failure handler and the series goes on, unless the task has
// [StopOnFailure]. The series is tied to ctx as in [Submit].
func (s *ScheduledPool) ScheduleAtFixedRate(ctx context.Context, initialDelay, period time.Duration, fn func(context.Context) error, opts ...TaskOption) (*ScheduledFuture[struct{}], error) {
	if period <= 0 {
		return nil, badArgument("period", period, "more than 0")
	}
	n, err := newSeries(ctx, s, fn == nil, opts)
	if err != nil {
		return nil, err
	}
	if o := n.job.Options(); o.Jitter > period { // more would cost runs
		o.Jitter = period
	}
	n.dueAfter(initialDelay)
	return n.repeat(ctx, periodic.FixedRate(int64(period)), fn)
}

// ScheduleWithFixedDelay is [ScheduledPool.ScheduleAtFixedRate], but each run is due delay after the
// last one ended.
func (s *ScheduledPool) ScheduleWithFixedDelay(ctx context.Context, initialDelay, delay time.Duration, fn func(context.Context) error, opts ...TaskOption) (*ScheduledFuture[struct{}], error) {
	if delay <= 0 {
		return nil, badArgument("delay", delay, "more than 0")
	}
	n, err := newSeries(ctx, s, fn == nil, opts)
	if err != nil {
		return nil, err
	}
	if n.job.Options().CatchUp {
		return nil, errors.New("executor: CatchUp has no effect on a series with a fixed delay, which misses no runs")
	}
	n.dueAfter(initialDelay)
	return n.repeat(ctx, periodic.FixedDelay(int64(delay)), fn)
}
