package executor

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/clock"
	"github.com/executor/executor/internal/periodic"
	"github.com/executor/executor/internal/task"
)

// ScheduledFuture is the future of a delayed or periodic task. That of a periodic task settles only
// when the series ends, and always with an error.
type ScheduledFuture[T any] struct {
	Future[T]
	due atomic.Int64 // on the pool's clock
}

// Delay returns the time until the task, or its next run, is due. It is negative once that has
// passed.
func (f *ScheduledFuture[T]) Delay() time.Duration {
	if f.core.Engine == nil {
		return 0
	}
	return time.Duration(f.due.Load() - f.core.Engine.Now())
}

// newScheduled returns a future and its job, which is due after delay.
func newScheduled[T any](ctx context.Context, s *ScheduledPool, delay time.Duration, fnIsNil bool, opts []TaskOption) (*ScheduledFuture[T], *task.Job, task.Engine, error) {
	e, err := s.engine()
	if err != nil {
		return nil, nil, nil, err
	}
	f, j, err := newJob[ScheduledFuture[T]](ctx, fnIsNil, opts)
	if err != nil {
		return nil, nil, nil, err
	}
	j.Flags, j.Due = task.Delayed, clock.Add(e.Now(), int64(max(delay, 0)))
	f.due.Store(j.Due)
	return f, j, e, nil
}

// Schedule is [Submit] for a task that becomes due after delay. A negative delay is zero.
func Schedule[T any](ctx context.Context, s *ScheduledPool, delay time.Duration, fn func(context.Context) (T, error), opts ...TaskOption) (*ScheduledFuture[T], error) {
	f, j, _, err := newScheduled[T](ctx, s, delay, fn == nil, opts)
	if err == nil {
		err = f.submit(ctx, s, j, (*futureOwner[T])(&f.Future), fn)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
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
	return s.startSeries(ctx, initialDelay, periodic.FixedRate(int64(period)), true, fn, opts)
}

// ScheduleWithFixedDelay is [ScheduledPool.ScheduleAtFixedRate], but each run is due delay after the
// last one ended.
func (s *ScheduledPool) ScheduleWithFixedDelay(ctx context.Context, initialDelay, delay time.Duration, fn func(context.Context) error, opts ...TaskOption) (*ScheduledFuture[struct{}], error) {
	if delay <= 0 {
		return nil, badArgument("delay", delay, "more than 0")
	}
	return s.startSeries(ctx, initialDelay, periodic.FixedDelay(int64(delay)), false, fn, opts)
}

func (s *ScheduledPool) startSeries(ctx context.Context, delay time.Duration, rule periodic.Rule, canMissRuns bool, fn func(context.Context) error, opts []TaskOption) (*ScheduledFuture[struct{}], error) {
	f, j, e, err := newScheduled[struct{}](ctx, s, delay, fn == nil, opts)
	if err != nil {
		return nil, err
	}
	if j.Options().CatchUp && !canMissRuns {
		return nil, errors.New("executor: CatchUp has no effect on a series with a fixed delay, which misses no runs")
	}
	j = j.Next(j.Due) // the job refers to the series, so it must not share the future's allocation
	series := &periodic.Series{Future: &f.core, Due: &f.due, Rule: rule, Func: fn}
	if err := series.Start(ctx, e, j); err != nil {
		return nil, err
	}
	return f, nil
}
