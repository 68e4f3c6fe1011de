package executor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/executor/executor/internal/task"
	"github.com/executor/executor/reject"
)

// Task is what waits in a pool's queue. Only a pool makes one.
type Task struct {
	// A task is two words; at five, a pool runs half as fast.
	fn  func(context.Context) // nil for a job
	ctx *task.Context         // nil for an empty context without options
}

// Name returns the name given by [TaskName].
func (t Task) Name() string { return t.options().Name }

// Priority returns the priority given by [Priority].
func (t Task) Priority() int { return t.options().Priority }

// Context returns the context whose values the task was lent.
func (t Task) Context() context.Context { return t.ctx.Lent() }

// Run runs an Execute task that [Pool.ShutdownNow] or [Pool.Remove] handed back, on the calling
// goroutine. The task gets ctx, with the values that it was lent beneath ctx's own, and its Timeout.
// Run does nothing for the task of a future or a group, which has been told of the drop.
func (t Task) Run(ctx context.Context) {
	if !t.isHandOff() {
		return
	}
	if lent := t.Context(); !task.IsEmpty(lent) {
		ctx = &borrowedContext{Context: ctx, lent: context.WithoutCancel(lent)}
	}
	if timeout := t.options().Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	_ = t.call(ctx) // these have no error
}

// borrowedContext is the context of a task that is run outside its pool.
type borrowedContext struct {
	context.Context
	lent context.Context
}

func (c *borrowedContext) Value(key any) any {
	if v := c.Context.Value(key); v != nil {
		return v
	}
	return task.LentValue(c.lent, key)
}

// ByPriority orders tasks for [queue.NewPriority]: a higher [Priority] comes first.
func ByPriority(a, b Task) int { return cmp.Compare(b.Priority(), a.Priority()) }

func taskOf(j *task.Job) Task { return Task{ctx: &j.Context} }

func (t Task) isZero() bool           { return t.fn == nil && t.ctx == nil }
func (t Task) job() *task.Job         { return t.ctx.Job() }
func (t Task) options() *task.Options { return t.ctx.Options() }
func (t Task) isEvictable() bool      { return !t.job().Is(task.NoEvict) }
func (t Task) isHandOff() bool        { return t.fn != nil || t.job().Is(task.Rerunnable) }
func (t Task) isTombstone() bool      { return t.job() != nil && t.job().Claimed() }

// move is [task.Job.Move]. A task that is no job cannot be reached while it waits, and has no location.
func (t Task) move(to task.Location) bool { return t.job() == nil || t.job().Move(to) }

// claimNew claims a task that its submitter is about to run or drop without having admitted it.
func (t Task) claimNew() {
	if j := t.job(); j != nil {
		j.ClaimNew()
		if g := j.Guard(); g != nil {
			g.End() // it waits no longer, and will occupy no worker
		}
	}
}

// refusedFrom returns the first state in which a pool does not admit t.
func (t Task) refusedFrom() State {
	if t.job().Is(task.AfterShutdown) {
		return Stopping
	}
	return ShuttingDown
}

func (t Task) call(ctx context.Context) error {
	if t.fn == nil {
		return t.job().Owner.Run(ctx)
	}
	t.fn(ctx)
	return nil
}

// newTask makes the task for an Execute call that needs more than the function.
func (p *Pool) newTask(ctx context.Context, fn func(context.Context), opts []TaskOption) (Task, error) {
	if err := checkSubmission(ctx, fn == nil); err != nil {
		return Task{}, err
	}
	var c *task.Context
	if len(opts) == 0 {
		c = new(task.Context)
	} else {
		both := new(struct {
			ctx     task.Context
			options task.Options
		})
		c = &both.ctx
		if err := applyOptions(&both.options, opts); err != nil {
			return Task{}, err
		}
		c.SetOptions(&both.options)
	}
	c.SetParent(task.Values(ctx))
	return Task{fn, c}, p.bind(c)
}

func checkSubmission(ctx context.Context, fnIsNil bool) error {
	if fnIsNil {
		return errNilFunction
	}
	if ctx == nil {
		return errNilContext
	}
	return nil
}

var errNilFunction, errNilContext = nilArgument("function"), nilArgument("context")

// describe gives a new task its options.
func describe(c *task.Context, opts []TaskOption) error {
	if len(opts) == 0 {
		return nil
	}
	c.SetOptions(new(task.Options))
	return applyOptions(c.Options(), opts)
}

func applyOptions(o *task.Options, opts []TaskOption) error {
	for _, opt := range opts {
		if opt == nil {
			return nilArgument("task option")
		}
		if err := opt((*taskOptions)(o)); err != nil {
			return err
		}
	}
	return nil
}

// bind checks a new task's options against the pool and, if anybody is timing, notes the time.
func (p *Pool) bind(c *task.Context) error {
	if p.settings.Load().observers != nil || p.interceptors != nil {
		c.Submitted = p.shared.Now()
	}
	if p.watchdog != nil {
		noteSubmitter(c)
	}
	o := c.Options()
	if (o.CatchUp || o.StopOnFailure) && !c.Job().Is(task.Repeats) {
		return errors.New("executor: CatchUp and StopOnFailure are for periodic tasks")
	}
	if o.Jitter > 0 && !c.Job().Is(task.Delayed) {
		return errors.New("executor: Jitter is for delayed and periodic tasks")
	}
	if o.Policy != nil {
		return p.checkPolicy(o.Policy)
	}
	return nil
}

// TaskOption configures one task.
type TaskOption func(*taskOptions) error

type taskOptions task.Options

// TaskName names the task for hooks, the failure handler and observers. While a worker runs it, the
// name is the profiler label "task" and a region in an execution trace.
func TaskName(name string) TaskOption {
	return func(o *taskOptions) error {
		o.Name = name
		return nil
	}
}

// Priority sets the task's priority, which is 0 by default. Under [ByPriority], higher runs first.
func Priority(priority int) TaskOption {
	return func(o *taskOptions) error {
		o.Priority = priority
		return nil
	}
}

// Timeout ends the task's context d after the start of each run, which follows BeforeExecute.
// d must be positive.
func Timeout(d time.Duration) TaskOption {
	return func(o *taskOptions) error {
		if d <= 0 {
			return badArgument("timeout", d, "more than 0")
		}
		o.Timeout = d
		return nil
	}
}

// OnFull uses policy for this task in place of the pool's.
func OnFull(policy reject.Policy) TaskOption {
	return func(o *taskOptions) error {
		if o.Policy = policy; policy == nil {
			return nilArgument("policy")
		}
		return nil
	}
}

// OnDrop calls fn, once and with the reason, if the task was accepted and this pool will never run
// it, or for a periodic task never again. fn runs on the goroutine that drops the task, after its
// future has settled, and returns before the pool terminates.
func OnDrop(fn func(error)) TaskOption {
	return func(o *taskOptions) error {
		if o.OnDrop = fn; fn == nil {
			return nilArgument("OnDrop's function")
		}
		return nil
	}
}

// CatchUp makes a task with a fixed rate or a calendar make up every run that it missed, instead of
// merging them into one.
func CatchUp() TaskOption {
	return func(o *taskOptions) error {
		o.CatchUp = true
		return nil
	}
}

// StopOnFailure ends a periodic task at its first error or panic, which its future then returns.
func StopOnFailure() TaskOption {
	return func(o *taskOptions) error {
		o.StopOnFailure = true
		return nil
	}
}
