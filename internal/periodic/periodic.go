// Package periodic runs a function again and again. Each run is a job of its own, which is made only
// when the run before it has ended, so runs never overlap.
package periodic

import (
	"context"
	"sync/atomic"

	"github.com/executor/executor/internal/clock"
	"github.com/executor/executor/internal/future"
	"github.com/executor/executor/internal/task"
)

// Rule returns when the next run is due, given the last run's job, its start and the time now.
type Rule func(last *task.Job, began, now int64) int64

// FixedRate is due at each multiple of period. The runs that a stall missed merge into one, unless the
// task catches up.
func FixedRate(period int64) Rule {
	return func(last *task.Job, began, _ int64) int64 {
		due := last.Due
		if !last.Options().CatchUp {
			due += (began - due) / period * period
		}
		return clock.Add(due, period)
	}
}

// FixedDelay is due delay after the last run ended.
func FixedDelay(delay int64) Rule {
	return func(_ *task.Job, _, now int64) int64 { return clock.Add(now, delay) }
}

// Series is the task.Owner of a periodic task's jobs.
type Series struct {
	Future *future.Core
	Due    *atomic.Int64 // is kept at the next run's due time
	Rule   Rule
	Func   func(context.Context) error

	scope task.Scope
	// These belong to whoever has claimed the job.
	job   *task.Job
	began int64
}

// Start submits the first run as j, tied to ctx.
func (s *Series) Start(ctx context.Context, e task.Engine, j *task.Job) error {
	s.scope.Init(task.Tie(ctx))
	s.job = j
	j.Init(s, task.Tied|task.SharesScope|task.Delayed|task.Repeats, task.NewChild(ctx, &s.scope))
	err := s.Future.Submit(ctx, e, j)
	if err != nil {
		s.scope.Finish()
	}
	return err
}

// Run is part of task.Owner.
func (s *Series) Run(ctx context.Context) error {
	s.began = s.Future.Engine.Now()
	return s.Func(ctx)
}

// Finish is part of task.Owner. A series that ends for any reason but a failure does so by dropping its
// next run, which is then counted and told like any other drop.
func (s *Series) Finish(outcome task.Outcome, err error) {
	e, last := s.Future.Engine, s.job
	if outcome == task.Dropped || outcome == task.Failed && last.Options().StopOnFailure {
		s.Func = nil
		s.scope.Finish()
		s.Future.Settle(err)
		return
	}
	began := max(s.began, last.Due) // an interceptor may have skipped Run
	next := last.Next(s.Rule(last, began, e.Now()))
	s.job = next
	e.Hold(next)
	if !s.Future.Replace(last, next) {
		e.Drop(next, context.Canceled)
	} else if err := next.ParentError(); err != nil {
		e.Drop(next, err)
	} else if s.Due.Store(next.Due); !e.Push(next) {
		e.Drop(next, task.ErrShutdown)
	}
}
