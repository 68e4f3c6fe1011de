package executor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/task"
)

// WithInterceptor wraps every run of every task in fn, however it was submitted and wherever it runs. fn
// calls next to run the task, with ctx or a context derived from it, and what fn returns is the task's
// error. An error of an Execute task goes to the failure handler. The first interceptor given is the
// outermost. They all come between the hooks, and count towards the task's Timeout.
//
// The task runs at most once. A second call of next, or one after fn has returned, only returns an
// error. If fn never calls next, the task is dropped with fn's error or else [ErrDiscarded]; a periodic
// task skips that run. If next is still running on another goroutine as fn returns, the worker waits for it.
//
// next returns a panic as a [*PanicError], and the failure handler hears of it whatever fn returns.
//
// Work that a task submits keeps the context that fn derived alive, so a task that resubmits itself for
// ever should not pass its own context on.
func WithInterceptor(fn func(ctx context.Context, t Task, next func(context.Context) error) error) Option {
	return func(c *config) error {
		if fn == nil {
			return nilArgument("interceptor")
		}
		c.interceptors, c.describesAll = append(c.interceptors, fn), true
		return nil
	}
}

type interceptor = func(context.Context, Task, func(context.Context) error) error

// Periodic reports whether t is one run of a periodic task.
func (t Task) Periodic() bool { return t.job().Is(task.Repeats) }

// Waited returns, for the task that an interceptor is given, the time from its submission or due time to
// its start.
func (t Task) Waited() time.Duration { return t.ctx.Waited() }

var errNextSpent = errors.New("executor: an interceptor may call next only once, and only before it returns")

// interception is one run's way through the interceptors. Each layer waits for the one inside it, which
// orders the writes to these fields.
type interception struct {
	task         Task
	interceptors []interceptor
	ran          bool    // the task's function was called
	abrupt       []error // the panics and Goexits inside the outermost interceptor
}

// intercept runs the task inside the pool's interceptors.
func (r *run) intercept() {
	p := r.runner.pool
	in := &interception{task: Task{r.task.fn, r.ctx}, interceptors: p.interceptors}
	returned := false
	defer func() {
		if !in.ran && !r.task.Periodic() {
			r.outcome, r.timed = Dropped, false // the observers hear of the drop
			if r.err == nil {
				r.err = ErrDiscarded
			}
		}
		for _, err := range in.abrupt {
			switch {
			case errors.Is(r.err, err):
				if r.mustReport = true; r.outcome != Dropped {
					r.outcome = Failed
				}
			case returned || !errors.Is(err, ErrGoexit): // a Goexit that is still unwinding is reported as the task's
				defer p.report(r.task, err)
			}
		}
	}()
	r.err = in.call(r.ctx, 0)
	returned = true
	if r.err == nil && slices.Contains(in.abrupt, ErrGoexit) { // next never returned, so nobody chose that nil
		r.err = ErrGoexit
	}
	r.mustReport = r.err != nil && r.task.isHandOff() && !r.ctx.Interrupted(r.err)
}

// call runs interceptor i and everything inside it.
func (in *interception) call(ctx context.Context, i int) error {
	if i == len(in.interceptors) {
		in.ran = true
		return in.task.call(ctx)
	}
	var layer struct {
		spent atomic.Bool // by the first call of next, or by the interceptor's end
		inner sync.WaitGroup
	}
	layer.inner.Add(1)
	defer func() {
		if layer.spent.Swap(true) {
			layer.inner.Wait()
		}
	}()
	return in.interceptors[i](ctx, in.task, func(ctx context.Context) (err error) {
		if ctx == nil {
			return nilArgument("context")
		}
		if layer.spent.Swap(true) {
			return errNextSpent
		}
		returned := false
		defer func() {
			if !returned {
				err = abruptEnd(recover())
				if !slices.Contains(in.abrupt, err) { // one Goexit passes several layers
					in.abrupt = append(in.abrupt, err)
				}
			}
			layer.inner.Done()
		}()
		err = in.call(ctx, i+1)
		returned = true
		return err
	})
}
