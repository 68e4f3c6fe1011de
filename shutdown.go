package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/task"
)

// Shutdown stops the pool accepting tasks and lets it finish those that it has. It does not wait.
// Later submissions fail with [ErrShutdown] under every policy, and blocked ones wake with it.
func (p *Pool) Shutdown() {
	if p.check() != nil {
		return
	}
	defer p.pin().unpin()
	p.advanceRunState(ShuttingDown)
	for _, d := range p.pins.dependents() {
		d.OnShutdown(false)
	}
	if p.dueOrder {
		p.remove(p.endsAtShutdown, ErrShutdown, asked)
	}
}

// endsAtShutdown reports whether a scheduled pool's Shutdown drops t.
func (p *Pool) endsAtShutdown(t Task) bool {
	if t.job().Is(task.Repeats) {
		return !p.keepPeriodic
	}
	return p.dropDelayed && !p.isDue(t)
}

// ShutdownNow is Shutdown, but it also cancels the running tasks' contexts and drops the waiting
// tasks, both with [ErrShutdown]. It returns the dropped tasks in the order in which they would have
// run, and does not wait. See [Task.Run].
func (p *Pool) ShutdownNow() []Task {
	if p.check() != nil {
		return nil
	}
	return p.stop(asked)
}

func (p *Pool) stop(asked bool) []Task {
	defer p.pin().unpin()
	if p.advanceRunState(Stopping); p.State() > Stopping {
		return nil
	}
	p.queue.interruptIdleWorkers()

	var ended []Task
	tasks := p.withdraw(func(Task) bool { return true })
	for _, d := range p.pins.dependents() {
		for _, j := range d.OnShutdown(true) {
			if p.queue.claimJob(j) {
				tasks = append(tasks, taskOf(j))
			}
		}
	}
	tasks = slices.DeleteFunc(tasks, func(t Task) bool { // before the running tasks' children seem to have ended
		if err := t.job().ParentError(); err == nil || errors.Is(err, ErrShutdown) {
			return false
		}
		ended = append(ended, t)
		return true
	})

	for _, r := range p.runners(true) {
		r.env.Stop()
	}
	for _, running := range p.look() { // Stop reaches a group's context only through a function that has looked at it
		if j := running.ctx.Job(); j.Is(task.SharesScope) {
			j.Cancel(ErrShutdown)
		}
	}

	defer p.dropAll(tasks, ErrShutdown, asked)
	forEach(ended, func(t Task) { p.drop(t, t.job().ParentError()) })
	return tasks
}

// AwaitTermination waits until the pool has terminated, or returns ctx's error. It starts no
// shutdown. Everything that the pool's tasks did happens before it returns nil. Called from code that
// the pool is running, it returns [ErrSelfWait] at once.
func (p *Pool) AwaitTermination(ctx context.Context) error {
	if ctx == nil {
		return nilArgument("context")
	}
	if err := p.check(); err != nil || received(p.done) {
		return err
	}
	if p.callerIsInside() {
		return ErrSelfWait
	}
	select {
	case <-p.done:
	case <-ctx.Done():
		if p.State() != Terminated {
			return task.ContextError(ctx)
		}
	}
	return nil
}

// Close calls Shutdown and then AwaitTermination.
func (p *Pool) Close() error { return p.Drain(context.Background()) }

// Drain is Close with a deadline. If ctx ends first, it calls ShutdownNow, reports each dropped task
// to the failure handler, and returns without waiting for the running tasks. Its error names them, and
// matches ctx's.
//
// It drops and reports at once the tasks that are due after ctx's deadline, and a series as soon as its next
// run is. Its error then matches both [ErrShutdown] and [context.DeadlineExceeded].
func (p *Pool) Drain(ctx context.Context) error {
	if ctx == nil {
		return nilArgument("context")
	}
	if err := p.check(); err != nil {
		return err
	}
	p.Shutdown()
	if ctx.Done() != nil {
		p.look() // so that every running task's age counts from now at the latest
	}
	before := p.tooLate.Load()
	p.dropDueAfterDeadline(ctx)
	err := p.AwaitTermination(ctx)
	if err != nil && !errors.Is(err, ErrSelfWait) {
		running := p.look()
		p.stop(unasked)
		err = withRunning(err, describeAll(running))
	}
	if n := p.tooLate.Load() - before; n > 0 {
		return errors.Join(err, fmt.Errorf("%w: dropped %d tasks that were due after the deadline: %w", ErrShutdown, n, context.DeadlineExceeded))
	}
	return err
}

func (p *Pool) dropDueAfterDeadline(ctx context.Context) {
	deadline, ok := ctx.Deadline()
	if !ok || !p.dueOrder {
		return
	}
	lastDue := int64(deadline.Sub(p.shared.Origin))
	_, _ = p.update(func(s *settings) { s.lastDue = min(s.lastDue, lastDue) }) // which is valid
	p.tooLate.Add(int64(len(p.remove(p.isDueAfterDrain, ErrShutdown, unasked))))
}

// isDueAfterDrain reports whether t falls due only after the deadline of a Drain.
func (p *Pool) isDueAfterDrain(t Task) bool {
	j := t.job()
	return j.Is(task.Delayed) && j.DueOn(&p.shared) > p.settings.Load().lastDue && !p.isDue(t)
}

// tryTerminate is the one way to Terminated. That takes a shutdown, no unfinished task, no worker and no
// pin. Whoever may have removed the last of those calls it: an exiting worker, and whoever gives back a
// ticket or a pin.
func (p *Pool) tryTerminate() {
	if s := p.State(); s == Running || s >= Tidying || !p.queue.isEmpty() {
		return
	}
	if p.queue.interruptIdleWorkers(); p.ctl.workers() > 0 {
		return
	}

	// Whoever takes a task out of the pool pins it before it gives back the ticket, and whoever pushes one in
	// takes the ticket before it unpins. So the pins are read on both sides of the tickets.
	p.mainLock.Lock()
	c := p.ctl.load()
	last := c.state() < Tidying && c.workers() == 0 && p.workers.Len() == 0 &&
		p.pins.count.Load() == 0 && p.counts.Close() && p.pins.count.Load() == 0 && p.ctl.replace(c, ctlOf(Tidying, 0))
	p.mainLock.Unlock()
	if !last {
		return
	}

	p.watchdog.stop()
	defer close(p.done)
	defer p.ctl.store(ctlOf(Terminated, 0))
	p.asRunner(nil, func(*runner) {
		p.protectEach(Task{}, 0, len(p.hooks), func(i int) {
			if hook := p.hooks[i].Terminated; hook != nil {
				hook()
			}
		})
	})
}

// pins keep a pool from terminating. A goroutine that is not a worker holds one from before it claims a
// task until it has run or dropped it, and so does each dependent while it is attached.
type pins struct {
	count atomic.Int32

	mu       sync.Mutex
	attached list.List[task.Dependent] // guarded by mu
}

// pinned is a pool that the caller has pinned.
type pinned Pool

func (p *Pool) pin() *pinned {
	p.pins.count.Add(1)
	return (*pinned)(p)
}

func (p *pinned) unpin() {
	p.pins.count.Add(-1)
	(*Pool)(p).tryTerminate()
}

func (ps *pins) attach(d task.Dependent) *list.Node[task.Dependent] {
	n := &list.Node[task.Dependent]{Value: d}
	ps.count.Add(1)
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.attached.PushBack(n)
	return n
}

func (ps *pins) detach(n *list.Node[task.Dependent]) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.attached.Remove(n)
	ps.count.Add(-1)
}

func (ps *pins) dependents() []task.Dependent {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return slices.Collect(ps.attached.All())
}
