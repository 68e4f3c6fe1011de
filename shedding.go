package executor

import (
	"fmt"
	"time"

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
	tag   task.Guard // a *groupTag
}

type groupTag struct {
	task.Guard // nil
	group      *shed.Group
}

func newTogether(e task.Engine, size int) *together {
	t := &together{Engine: e, group: shed.Group{Size: size}}
	t.tag = &groupTag{group: &t.group}
	return t
}

func (e *together) Bind(j *task.Job) error {
	j.SetGuard(&e.tag)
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
