package executor

import (
	"context"
	"slices"

	"github.com/executor/executor/internal/lanes"
	"github.com/executor/executor/internal/task"
)

// subpool is a lane as an Executor. It comes from NewSubpool or Keyed.For.
type subpool struct {
	parent  Executor
	lane    lanes.Lane
	invalid error // a bad argument to For; the other fields are then nil
}

// NewSubpool returns an Executor that runs at most limit tasks at once on e's workers. Further tasks
// queue in order, up to 16,777,216, and occupy no worker. The pool's policy decides beyond that, and when
// a task within the limit finds the pool full. limit must be at least 1.
//
// A subpool reserves no workers, and shuts down with its pool. Its Stats, Running and Observe cover
// only its own tasks.
func NewSubpool(e Executor, limit int) (Executor, error) {
	inner, err := engineOf(e)
	if err != nil {
		return nil, err
	}
	if limit < 1 {
		return nil, badArgument("limit", limit, "at least 1")
	}
	return &subpool{parent: e, lane: lanes.NewSubpool(inner, limit, presetCapacity, e.root().rejectFromLane)}, nil
}

func (s *subpool) engine() (task.Engine, error) { return s.lane, s.invalid }

func (s *subpool) root() *Pool { return s.parent.root() }

func (s *subpool) Execute(ctx context.Context, fn func(context.Context), opts ...TaskOption) error {
	if s.invalid != nil {
		return s.invalid
	}
	j := new(lanes.Job)
	if err := initHandOff(ctx, &j.Job, fn, opts); err != nil {
		return err
	}
	return s.lane.Execute(ctx, j)
}

// initHandOff readies the job of an Execute task that goes through a lane.
func initHandOff(ctx context.Context, j *task.Job, fn func(context.Context), opts []TaskOption) error {
	if err := checkSubmission(ctx, fn == nil); err != nil {
		return err
	}
	j.Init(task.Values(ctx), task.Func(fn), task.Rerunnable)
	return describe(&j.Context, opts)
}

func (s *subpool) Name() string {
	if s.invalid != nil {
		return ""
	}
	return s.parent.Name() + "/" + s.lane.String()
}

func (s *subpool) Stats() Stats {
	if s.invalid != nil {
		return Stats{}
	}
	f, limit := s.lane.Figures(), s.lane.Maximum()
	active := min(f.Running, limit) // a task that runs another in its place is one worker
	return Stats{
		CorePoolSize:        limit,
		MaximumPoolSize:     limit,
		PoolSize:            limit,
		LargestPoolSize:     limit,
		ActiveCount:         active,
		QueueLen:            f.Waiting,
		QueueCap:            f.Backlog,
		BlockedSubmitters:   f.Blocked,
		TaskCount:           f.Completed + uint64(active) + uint64(f.Waiting),
		CompletedTaskCount:  f.Completed,
		FailedTaskCount:     f.Failed,
		RejectedTaskCount:   f.Rejected,
		DroppedTaskCount:    f.Dropped,
		ShedTaskCount:       f.Shed,
		ExpiredTaskCount:    f.Expired,
		MissedDeadlineCount: f.Missed,
	}
}

func (s *subpool) Running() []RunningTask {
	if s.invalid != nil {
		return nil
	}
	return describeAll(slices.DeleteFunc(s.root().look(), func(seen sighting) bool { return !s.lane.Contains(seen.ctx.Job()) }))
}

func (s *subpool) Observe(fn func(Timing)) (stop func(), err error) {
	if s.invalid != nil {
		return nil, s.invalid
	}
	return s.root().observe(&observer{fn: fn, only: s.lane.Contains})
}
