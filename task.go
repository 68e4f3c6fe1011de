package executor

import (
	"cmp"
	"context"
	"errors"
)

// Task is what waits in a pool's queue. Only a pool makes one.
type Task struct {
	// A task is two words; at five, a pool runs half as fast.
	fn   func(context.Context) // nil if info.job has the body
	info *taskInfo             // nil for context.Background() without options
}

// taskInfo is what a task has beyond its function. While the task runs, it is also its context.
type taskInfo struct {
	lent context.Context // the submitter's context; nil for context.Background()
	host *host           // where the task runs; set as it starts
	opts *taskOptions    // nil without options
	job  *job            // nil for Execute
	at   int64           // on the pool's clock: when it is due, or else was submitted; 0 if not read
}

// Name returns the name given by [TaskName].
func (t Task) Name() string { return t.options().name }

// Priority returns the priority given by [Priority].
func (t Task) Priority() int { return t.options().priority }

// Context returns the context whose values the task was lent.
func (t Task) Context() context.Context {
	if t.info == nil || t.info.lent == nil {
		return context.Background()
	}
	return t.info.lent
}

// Run runs an Execute task that [Pool.ShutdownNow] or [Pool.Remove] handed back, on the calling
// goroutine. The task gets ctx, with the values that it was lent beneath ctx's own, and its Timeout.
// Run does nothing for the task of a future or a group, which has been told of the drop.
func (t Task) Run(ctx context.Context) {
	if t.fn == nil && !t.is(keyedJob) {
		return
	}
	if t.info != nil && t.info.lent != nil {
		ctx = &borrowedContext{Context: ctx, lent: context.WithoutCancel(t.info.lent)}
	}
	if timeout := t.options().timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	_ = t.call(ctx) // these have no error
}

func (t Task) call(ctx context.Context) error {
	if t.fn == nil {
		return t.info.job.owner.call(ctx)
	}
	t.fn(ctx)
	return nil
}

// ByPriority orders tasks for [queue.NewPriority]: a higher [Priority] comes first.
func ByPriority(a, b Task) int { return cmp.Compare(b.Priority(), a.Priority()) }

func (t Task) isZero() bool { return t.fn == nil && t.info == nil }

func (t Task) job() *job {
	if t.info == nil {
		return nil
	}
	return t.info.job
}

var noOptions taskOptions

func (t Task) options() *taskOptions {
	if t.info == nil || t.info.opts == nil {
		return &noOptions
	}
	return t.info.opts
}

// newTask makes the task for an Execute call that needs more than the function.
func (p *Pool) newTask(ctx context.Context, fn func(context.Context), opts []TaskOption) (Task, error) {
	if fn == nil {
		return Task{}, nilArgument("function")
	}
	var info *taskInfo
	if len(opts) == 0 {
		info = new(taskInfo)
	} else {
		both := new(struct {
			info taskInfo
			opts taskOptions
		})
		info, both.info.opts = &both.info, &both.opts
	}
	return Task{fn, info}, p.describe(lendValues(ctx), info, opts)
}

// describe fills in a new task's info.
func (p *Pool) describe(lent context.Context, info *taskInfo, opts []TaskOption) error {
	if lent == nil {
		return nilArgument("context")
	}
	if p.lend(lent, info); len(opts) == 0 {
		return nil
	}
	if info.opts == nil {
		info.opts = new(taskOptions)
	}
	for _, opt := range opts {
		if opt == nil {
			return nilArgument("task option")
		}
		if err := opt(info.opts); err != nil {
			return err
		}
	}
	o := info.opts
	if (o.catchUp || o.stopOnFailure) && (info.job == nil || info.job.kind != seriesJob) {
		return errors.New("executor: CatchUp and StopOnFailure are for periodic tasks")
	}
	if o.policy != nil {
		return checkPolicy(p.preset, o.policy)
	}
	return nil
}

// lend gives a new task its context and, if anybody is timing, its time.
func (p *Pool) lend(lent context.Context, info *taskInfo) {
	if !isBackground(lent) {
		info.lent = lent
	}
	if p.settings.Load().observers != nil {
		info.at = p.now()
	}
}
