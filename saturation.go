package executor

import "runtime"

// maxStalls bounds the yields to a free worker that takes nothing from a full queue, which only a
// queue that holds tasks back can cause. It comes to a second or more, which outlasts any wait for a
// processor.
const maxStalls = 1 << 23

// admitFull goes on from a failed Offer. A full queue is not saturation while a worker is free or a
// cancelled task takes up room, so it grows or refuses only on proof: every worker was busy, then
// Offer failed, and no task ended in between.
func (p *Pool) admitFull(t Task, mayGrow bool) (bool, error) {
	p.watchQueued()
	for stalls := 0; ; {
		before := p.census()
		extra, awaited := before.tombstones, before.free-before.preparing
		if p.queue.elastic == nil && before.tombstones > 0 {
			awaited += before.tombstones // another submitter may take the room that a sweep makes
		}
		if p.queue.isHoldingBack() {
			// No worker is about to make room, but a free one would run a due task at once.
			if awaited = 0; p.preset == scheduled && p.isDue(t) && before.free > 0 {
				extra += before.free + max(p.queue.live()-p.queue.Cap(), 0) // a series may have overfilled it
			}
		}
		if queued, err := p.enqueue(t, extra); queued || err != nil {
			return queued, err
		}
		switch {
		case awaited > 0 && stalls < maxStalls:
			stalls++
			runtime.Gosched()
		case p.census() != before:
			stalls = 0
		case !mayGrow || before.workers >= p.settings.Load().maximum:
			return p.enqueueForPreparing(t, before)
		default:
			started, err := p.startWorker(t, toMaximum)
			if started {
				return true, nil
			}
			if err != nil {
				return false, p.factoryFailed(t, err)
			}
		}
	}
}

// enqueueForPreparing makes room for one task for each free worker that is still in a factory, and
// so is not worth waiting for.
func (p *Pool) enqueueForPreparing(t Task, c census) (bool, error) {
	if c.preparing == 0 || !p.isDue(t) {
		return false, nil
	}
	if p.queue.elastic != nil {
		return p.enqueue(t, c.tombstones+c.preparing)
	}
	if p.ready.Load().live() >= c.preparing {
		return false, nil
	}
	if !p.resume(t) {
		return false, ErrShutdown
	}
	p.growForQueue() // that worker may have expired meanwhile; processWorkerExit is the other side
	return true, nil
}

// census is a look at the workers. Two equal ones prove that none became free between them.
type census struct {
	ended      uint64
	workers    int
	free       int
	preparing  int // free, but inside a factory
	tombstones int
}

func (p *Pool) census() census {
	var ended, started uint64
	for i := range p.tallies {
		t := &p.tallies[i]
		ended += t.completed.Load() + t.aborted.Load()
		started += t.started.Load()
	}
	c := census{
		ended:      ended,
		workers:    p.ctl.load().workers(),
		preparing:  int(p.preparing.Load()),
		tombstones: p.queue.buried(),
	}
	c.free = max(c.workers-int(started-ended), 0)
	return c
}
