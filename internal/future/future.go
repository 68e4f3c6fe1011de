// Package future is the part of a future that does not depend on its type: it settles once, and can be
// waited for and cancelled.
package future

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/executor/executor/internal/task"
)

// Core is a future without its value. Once settled, it no longer refers to its job, and so keeps neither
// the submitter's context nor the task's options alive.
type Core struct {
	Engine task.Engine

	job     atomic.Pointer[task.Job] // or, once settled: nil for success, failed or aborted
	awaited atomic.Bool              // done has been made

	mu   sync.Mutex
	err  error         // guarded by mu
	done chan struct{} // guarded by mu; nil once closed
}

// These stand in for the job of a future that has settled with an error.
var (
	failed  = new(task.Job) // by the job's own end
	aborted = new(task.Job) // while the job was still running, and may be writing the value
)

func isSettled(j *task.Job) bool { return j == nil || j == failed || j == aborted }

// Submit makes j the future's job and hands it to e.
func (c *Core) Submit(ctx context.Context, e task.Engine, j *task.Job) error {
	if err := e.Bind(j); err != nil {
		return err
	}
	if err := j.ParentError(); err != nil {
		if !e.Accepts(j) && !errors.Is(err, task.ErrShutdown) {
			return errors.Join(task.ErrShutdown, err)
		}
		return err
	}
	c.Engine = e
	c.job.Store(j)
	return e.Admit(ctx, j, task.AskPolicy)
}

// Fail settles a future that was never accepted.
func (c *Core) Fail(e task.Engine, err error) {
	c.Engine, c.err = e, err
	c.job.Store(failed)
}

// Job returns the job, or nil once the future has settled.
func (c *Core) Job() *task.Job {
	if j := c.job.Load(); !isSettled(j) {
		return j
	}
	return nil
}

// Replace makes next the future's job in place of j. It reports false if the future has settled.
func (c *Core) Replace(j, next *task.Job) bool { return c.job.CompareAndSwap(j, next) }

// Settle is for the job's Owner, at the job's end. It does nothing if the future has settled.
func (c *Core) Settle(err error) {
	for j := c.Job(); j != nil; j = c.Job() {
		if err != nil {
			c.settleWithError(j, failed, err, false)
		} else if c.job.CompareAndSwap(j, nil) && c.awaited.Load() {
			c.mu.Lock()
			c.closeDone()
			c.mu.Unlock()
		}
	}
}

// settleWithError reports whether it settled the future, which it does if j is still the job.
func (c *Core) settleWithError(j, settled *task.Job, err error, cancel bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.job.CompareAndSwap(j, settled) {
		return false
	}
	if c.err = err; cancel {
		j.Cancel(err)
	}
	c.closeDone()
	return true
}

func (c *Core) closeDone() {
	if c.done != nil {
		close(c.done)
		c.done = nil
	}
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the future settles. It sets awaited and then looks at the
// job; Settle does so the other way round.
func (c *Core) Done() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.awaited.Store(true); c.Job() == nil {
		c.closeDone()
		return closedChannel
	}
	if c.done == nil {
		c.done = make(chan struct{})
	}
	return c.done
}

// Result returns the error of a future that has settled, and whether the task's value may be read.
func (c *Core) Result() (hasValue bool, err error) {
	j := c.job.Load()
	if j == nil {
		return true, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return j == failed, c.err
}

// Get waits until the future has settled, which wins over the end of ctx.
func (c *Core) Get(ctx context.Context) error { return c.Await(ctx, c, false) }

// Await is Get with the Helper and Eager of a task.Wait.
func (c *Core) Await(ctx context.Context, helper task.Helper, eager bool) error {
	if c.Job() == nil {
		return nil
	}
	err := c.Engine.Await(ctx, task.Wait{Ready: c.Done(), Helper: helper, Eager: eager})
	if err != nil {
		if c.dropIfParentEnded(); c.Job() == nil {
			return nil
		}
	}
	return err
}

// Join is Get, but if ctx is that of the calling goroutine's task it runs the job at once.
func (c *Core) Join(ctx context.Context) error {
	j := c.Job()
	if j == nil || j.Claimed() && !j.Is(task.Delayed) || j.Is(task.Repeats) || ctx.Err() != nil || c.Engine.TaskIn(ctx) == nil {
		return c.Get(ctx)
	}
	r := c.Engine.Caller()
	if r != nil {
		c.Help(ctx, r)
	}
	return c.Await(ctx, c, r != nil)
}

// Help is part of task.Helper. A series need never end, so a wait that will end by itself runs none,
// unless a failure ends the series.
func (c *Core) Help(ctx context.Context, r task.Runner) {
	for j := c.Job(); j != nil && ctx.Err() == nil; j = c.Job() {
		if j.Is(task.Repeats) && !j.Options().StopOnFailure {
			if _, ends := ctx.Deadline(); ends {
				return
			}
		}
		if !c.Engine.RunInline(r, j) {
			return
		}
	}
}

// dropIfParentEnded does at once what the engine is about to do.
func (c *Core) dropIfParentEnded() {
	j := c.Job()
	if cause := j.ParentError(); cause != nil {
		c.Engine.Drop(j, cause)
	}
}

// Cancel settles the future with context.Canceled, and reports whether this call settled it. The end of
// a waiting job's parent wins, because it came first.
func (c *Core) Cancel() bool {
	c.dropIfParentEnded()
	return c.abort(context.Canceled, true)
}

// Reset makes a job that is still waiting due at a time on the pool's clock. It returns the job that takes
// its place, or nil.
func (c *Core) Reset(due int64) *task.Job {
	c.dropIfParentEnded()
	var tried *task.Job
	for j := c.Job(); j != nil && j != tried; j = c.Job() { // another call may have replaced it
		if next := j.Next(due, false); c.Engine.Reschedule(j, next, c) {
			return next
		}
		tried = j
	}
	return nil
}

// Abandon settles a future whose submitter's context has ended with err, without waiting for a running job.
// It cancels the job, which would outlive a submitting task that has only returned. A deadline is left to
// reach the job by itself, and so as a deadline.
func (c *Core) Abandon(err error) { c.abort(err, !errors.Is(err, context.DeadlineExceeded)) }

func (c *Core) abort(err error, cancel bool) bool {
	for j := c.Job(); j != nil; j = c.Job() {
		if c.Engine.Drop(j, err) {
			return c.job.Load() == failed // or another call found the job claimed, and settled first
		}
		if c.settleWithError(j, aborted, err, cancel) {
			return true
		}
	}
	return false
}
