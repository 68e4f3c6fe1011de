// Package periodic runs a function again and again. Each run is a job of its own, which is made only
// when the run before it has ended, so runs never overlap.
package periodic

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/clock"
	"github.com/executor/executor/internal/future"
	"github.com/executor/executor/internal/task"
)

// Run describes the run that has just ended. Its times are on the series' clock, and leave out jitter.
type Run struct {
	Planned int64 // when it was due
	Covers  int64 // it stands for every run that was due until then; at least Planned
	Ended   int64
}

// Rule returns when the next run is due. An error ends the series.
type Rule func(last Run) (int64, error)

// ErrEnd is a Rule's answer when no run is left. The series then ends without an error.
var ErrEnd = errors.New("executor: the calendar has no time left")

// FixedRate is due at each multiple of period.
func FixedRate(period int64) Rule {
	return func(last Run) (int64, error) {
		return clock.Add(last.Covers-(last.Covers-last.Planned)%period, period), nil
	}
}

// FixedDelay is due delay after the last run ended.
func FixedDelay(delay int64) Rule {
	return func(last Run) (int64, error) { return clock.Add(last.Ended, delay), nil }
}

// Due is the due time of a future's latest job, for when the future has settled and let go of that job.
type Due struct {
	at   atomic.Int64
	wall atomic.Bool
}

// Store notes j's due time.
func (d *Due) Store(j *task.Job) {
	if d.at.Store(j.Due); d.wall.Load() != j.Is(task.WallClock) {
		d.wall.Store(j.Is(task.WallClock))
	}
}

// Until is [task.Job.UntilDue].
func (d *Due) Until(now int64) time.Duration { return task.Until(d.at.Load(), d.wall.Load(), now) }

// Series is the task.Owner of a periodic task's jobs.
type Series struct {
	Future *future.Core
	Due    *Due // is kept at the next run's due time
	Rule   Rule
	Func   func(context.Context) error

	scope task.Scope
	wall  bool // fixed by Start: the Rule goes by the wall clock
	// These belong to whoever has claimed the job.
	job     *task.Job // the last that the series made, which a Reset may have replaced
	planned int64     // its due time without jitter
	began   int64     // 0 until the function is called
}

// Start submits the first run as j, which is due at planned plus its jitter, tied to ctx.
func (s *Series) Start(ctx context.Context, e task.Engine, j *task.Job, planned int64) error {
	s.scope.Init(task.Tie(ctx))
	s.job, s.planned, s.wall = j, planned, j.Is(task.WallClock)
	j.Init(task.NewChild(ctx, &s.scope), s, j.Flags|task.Tied|task.SharesScope|task.Repeats)
	err := s.Future.Submit(ctx, e, j)
	if err != nil {
		s.scope.Finish()
	}
	return err
}

// Run is part of task.Owner.
func (s *Series) Run(ctx context.Context) error {
	if s.began == 0 {
		s.began = s.now()
	}
	return s.Func(ctx)
}

func (s *Series) now() int64 {
	if s.wall {
		return clock.Wall()
	}
	return s.Future.Engine.Now()
}

// Finish is part of task.Owner. A series that is stopped from outside ends by dropping its next run, which
// is then counted and told like any other drop.
func (s *Series) Finish(outcome task.Outcome, err error) {
	if outcome == task.Dropped || outcome == task.Failed && s.job.Options().StopOnFailure {
		s.end(err)
		return
	}
	e, last := s.Future.Engine, s.Future.Job() // nil if the future has settled
	if !s.plan(last) {
		return
	}
	next := s.job.Next(s.planned, s.wall)
	if s.wall {
		next.Submitted = s.job.Submitted // no run has waited for longer than that
	}
	s.job, s.began = next, 0
	s.Due.Store(next)
	e.Hold(next)
	if last == nil || !s.Future.Replace(last, next) {
		e.Drop(next, context.Canceled)
	} else if err := next.ParentError(); err != nil {
		e.Drop(next, err)
	} else if !e.Push(next) {
		e.Drop(next, task.ErrShutdown)
	}
}

// plan asks the Rule for the run after last, and ends the series if there is none.
func (s *Series) plan(last *task.Job) bool {
	run := Run{Planned: s.planned, Ended: s.now()}
	began, jitter := s.began, s.job.Due-s.planned
	if began == 0 { // an interceptor skipped Run
		began = run.Ended
	}
	if wasReset := last != nil && last != s.job; wasReset && s.wall {
		run.Planned, jitter = began, 0
	} else if wasReset {
		run.Planned, jitter = last.Due, 0
	}
	if run.Covers = run.Planned; !s.job.Options().CatchUp {
		run.Covers = max(run.Planned, began-jitter)
	}

	err := task.ErrGoexit // unless the Rule returns
	defer func() {
		if errors.Is(err, ErrEnd) {
			s.end(nil)
		} else if err != nil {
			s.end(err)
		}
	}()
	s.planned, err = s.Rule(run)
	return err == nil
}

func (s *Series) end(err error) {
	s.Func = nil
	s.scope.Finish()
	s.Future.Settle(err)
}
