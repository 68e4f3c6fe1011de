package executor

import (
	"context"
	"time"

	"github.com/executor/executor/internal/park"
)

// interrupt is the context under which idle workers wait in the queue. It serves until it is
// cancelled; the next worker to go idle makes another.
type interrupt struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// interruptIdleWorkers makes every idle worker look at the pool again. It never touches a task, and
// costs one load if no worker has gone idle since the last call.
func (p *Pool) interruptIdleWorkers() {
	if p.interrupt.Load() == nil {
		return
	}
	if i := p.interrupt.Swap(nil); i != nil {
		i.cancel()
		if lot := p.queue.takers; lot != nil {
			lot.WakeAll()
		}
	}
}

// mayExit reports whether a worker that found no task may leave a pool whose word is c.
func (p *Pool) mayExit(c ctl, expired bool) bool {
	if expired && c.workers() > 1 {
		return true
	}
	if expired {
		p.lingering.Store(true) // before the look at the queue; see releaseLastWorker
		return p.isEmpty()
	}
	return c.state() == ShuttingDown && p.isDry()
}

// releaseLastWorker interrupts a worker that has expired but waits, without a time-out, for tasks
// that have since gone. Call it after taking tasks away by any means but that worker.
func (p *Pool) releaseLastWorker() {
	if p.lingering.Load() && p.isEmpty() && p.lingering.Swap(false) {
		p.interruptIdleWorkers()
	}
}

// goIdle reports whether a worker may wait under i. If there is no interrupt yet it makes one, and the
// worker must check the pool again.
func (p *Pool) goIdle(i *interrupt) bool {
	if i == nil {
		ctx, cancel := context.WithCancel(context.Background())
		if p.queue.takers != nil {
			ctx = &park.Unwatched{Context: ctx}
		}
		p.interrupt.CompareAndSwap(nil, &interrupt{ctx, cancel})
		return false
	}
	p.relaxWatch()
	return true
}

// awaitTask waits in the queue until there is a task, i is cancelled, or timeout has passed.
func (p *Pool) awaitTask(i *interrupt, timeout time.Duration) (t Task, ok, timedOut bool) {
	var err error
	switch q := &p.queue; {
	case q.takers != nil: // the queue's own Take, less the frames that would outgrow a new goroutine's stack
		t, err = park.Take(i.ctx, q.takers, timeout, q.Poll, q.hasItems)
	case timeout == park.Forever:
		t, err = q.Take(i.ctx)
	default:
		t, err = q.TakeTimeout(i.ctx, timeout)
	}
	return t, err == nil, err != nil && i.ctx.Err() == nil
}
