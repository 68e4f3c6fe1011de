package executor

// poll finds a task without waiting: from the queue and the ready list in turn, or else from a
// blocked submitter.
func (p *Pool) poll(w *worker) (Task, bool) {
	ready := p.ready.Load()
	if ready != nil {
		if w.turn = !w.turn; w.turn && ready.Len() > 0 {
			if t, ok := ready.Poll(); ok {
				return t, true
			}
		}
	}
	t, ok := p.queue.Poll()
	if !ok && p.blocked.Load() > 0 {
		t, ok = p.takeBlocked()
	}
	if !ok && ready != nil {
		t, ok = ready.Poll()
	}
	return t, ok
}

// acquire makes w busy with t, which it has drawn. It reports false if t is a tombstone, or is tied
// to a context that has ended, in which case it drops t.
func (p *Pool) acquire(t Task, w *worker) bool {
	if j := t.job(); j != nil {
		w.markFree()
		return p.acquireJob(j, w)
	}
	p.markBusy(w)
	return true
}

// acquireFirst is acquire for the task, if any, with which w has been busy from its start.
func (p *Pool) acquireFirst(t Task, w *worker) bool {
	if j := t.job(); j != nil {
		return p.acquireJob(j, w)
	}
	return !t.isZero()
}

func (p *Pool) acquireJob(j *job, w *worker) bool {
	if !j.claim() {
		j.exhume()
		return false
	}
	if cause := j.abandoned(); cause != nil {
		if j.place() == inHand {
			w.host.tally.aborted.Add(1)
		}
		p.drop(j.task(), cause, w.host.tally)
		return false
	}
	if j.place() != inHand {
		p.markBusy(w)
	}
	return true
}

// markBusy counts w as busy with a new task. If it has yet to count the last one, it stays busy and
// counts that instead: a run of Execute tasks costs one atomic operation each, not two.
func (p *Pool) markBusy(w *worker) {
	if w.uncounted {
		w.uncounted = false
		w.host.tally.within.Add(1)
		return
	}
	w.host.tally.started.Add(1)
	if p.growFirst {
		p.ensureWorkerSlow()
	}
}

// markFree counts w's last task, if it has yet to, and reports whether that freed it.
func (w *worker) markFree() bool {
	if !w.uncounted {
		return false
	}
	w.uncounted = false
	w.host.tally.completed.Add(1)
	return true
}

// putBack moves a task to the ready list if the worker that drew it has become surplus. The task may
// have come after maximum was lowered, and to start it would pass the bound.
func (p *Pool) putBack(t Task) bool {
	if p.ctl.load().workers() <= p.settings.Load().maximum {
		return false
	}
	if !p.enter(Stopping) { // too late for ShutdownNow to hand it back
		if t.claim() {
			p.dropUnasked(t, ErrShutdown)
		} else {
			t.job().exhume()
		}
		return true
	}
	if ready := p.readyList(); t.placeIn(inReady) {
		ready.Offer(t)
		p.interruptIdleWorkers()
	} else {
		t.job().exhume()
	}
	p.leave()
	return true
}
