package executor

import (
	"context"
	"runtime"
)

// Shutdown stops the pool accepting tasks and lets it finish those that it has. It does not wait.
// Later submissions fail with [ErrShutdown] under every policy, and blocked ones wake with it.
func (p *Pool) Shutdown() {
	p.hold()
	defer p.release()
	p.advanceRunState(ShuttingDown)
	p.seal()
	p.nudgeBlocked()
	p.dependents.tell(ShuttingDown)
	if p.preset == scheduled {
		p.awaitGate()
		p.remove(p.endsAtShutdown, ErrShutdown)
	}
}

// ShutdownNow is Shutdown, but it also cancels the running tasks' contexts and drops the waiting
// tasks, both with [ErrShutdown]. It returns the dropped tasks in the order in which they would have
// run, and does not wait. See [Task.Run].
func (p *Pool) ShutdownNow() []Task { return p.stop(asked) }

func (p *Pool) stop(asked bool) []Task {
	p.hold()
	defer p.release()
	p.watchQueued()
	p.advanceRunState(Stopping)
	p.seal()
	p.interruptIdleWorkers()
	tasks := p.drainQueue()

	p.mainLock.Lock()
	hosts := append(make([]*host, 0, p.workers.Len()+1), &p.outside)
	for w := range p.workers.All() {
		hosts = append(hosts, &w.host)
	}
	p.mainLock.Unlock()
	for _, h := range hosts {
		h.cancel()
	}
	tasks = append(tasks, p.dependents.tell(Stopping)...)

	p.nudgeBlocked()
	p.dropAll(tasks, ErrShutdown, asked)
	return tasks
}

// drainQueue claims every waiting task of a pool that admits no more.
func (p *Pool) drainQueue() []Task {
	p.awaitGate()
	return p.withdraw(func(Task) bool { return true })
}

// AwaitTermination waits until the pool has terminated, or returns ctx's error. It starts no
// shutdown. Everything that the pool's tasks did happens before it returns nil.
func (p *Pool) AwaitTermination(ctx context.Context) error {
	if ctx == nil {
		return nilArgument("context")
	}
	select {
	case <-p.done:
	case <-ctx.Done():
		if p.State() != Terminated {
			return contextError(ctx)
		}
	}
	return nil
}

// Close calls Shutdown and waits for termination. It returns nil.
func (p *Pool) Close() error { return p.Drain(context.Background()) }

// Drain is Close with a deadline. If ctx ends first, it calls ShutdownNow, reports each dropped task
// to the failure handler, and returns ctx's error without waiting for the running tasks.
func (p *Pool) Drain(ctx context.Context) error {
	if ctx == nil {
		return nilArgument("context")
	}
	p.Shutdown()
	err := p.AwaitTermination(ctx)
	if err != nil {
		p.stop(unasked)
	}
	return err
}

// enter lets a submitter offer a task to the queue, unless the state forbids it. A function has no
// identity, so a task that slipped in behind a shutdown could not be taken out again. Instead:
//
//	submitter:  raise the gate count, read the state, Offer, lower the count  (enter, leave)
//	shutdown:   raise the state, wait for a gate count of zero, then trust the queue
//
// Either the submitter sees the new state, or the shutdown sees the submitter.
func (p *Pool) enter(refusedFrom State) bool {
	if p.State() >= refusedFrom {
		return false // without touching the count, so that it drains
	}
	p.gate.Add(1)
	if p.State() < refusedFrom {
		return true
	}
	p.leave()
	return false
}

func (p *Pool) leave() {
	if p.gate.Add(-1) == 0 && p.State() != Running {
		p.tryTerminate()
	}
}

// seal follows the end of Running. A queue that can be sealed spares submitters the gate's two atomic
// operations: a count of one stands for all of them from the start, until their Offers can only fail.
func (p *Pool) seal() {
	if q := p.queue.builtIn; q != nil && !p.sealed.Swap(true) {
		q.Close()
		p.leave()
	}
}

func (p *Pool) awaitGate() {
	for p.gate.Load() > 0 {
		runtime.Gosched()
	}
}

// hold keeps the pool from terminating while a goroutine that is not a worker runs or drops a task.
// Take it before the claim.
func (p *Pool) hold() { p.holds.Add(1) }

func (p *Pool) release() {
	p.holds.Add(-1)
	p.tryTerminate()
}

// isDry reports whether a pool that has shut down has no task waiting and none to come. A backlog
// queues a task before it ends, and a submitter before it leaves the gate; hence the order.
func (p *Pool) isDry() bool {
	return p.dependents.backlogs.Load() == 0 && p.gate.Load() == 0 && p.isEmpty()
}

// tryTerminate is the one way to Terminated. Whoever may have removed the last obstacle calls it,
// under no lock: an exiting worker, a submitter leaving the gate, a backlog that has emptied, and
// whoever releases a hold.
func (p *Pool) tryTerminate() {
	if s := p.State(); s == Running || s >= Tidying || !p.isDry() {
		return
	}
	if p.interruptIdleWorkers(); p.ctl.load().workers() > 0 {
		return
	}

	// A worker that requeued a series is still in the set, or has been replaced; and a claim on a
	// task that isDry did not see came after its hold.
	p.mainLock.Lock()
	c := p.ctl.load()
	last := c.state() < Tidying && c.workers() == 0 && p.workers.Len() == 0 &&
		p.holds.Load() == 0 && p.ctl.replace(c, ctlOf(Tidying, 0))
	p.mainLock.Unlock()
	if !last {
		return
	}

	defer close(p.done)
	defer p.advanceRunState(Terminated)
	p.protectEach(Task{}, 0, len(p.hooks), func(i int) {
		if hook := p.hooks[i].Terminated; hook != nil {
			hook()
		}
	})
}
