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
		if s := p.storeOf(j); s != nil {
			s.tombstones.Add(-1)
		}
		return false
	}
	if cause := j.abandoned(); cause != nil {
		if j.place == inHand {
			w.host.tally.aborted.Add(1)
		}
		p.drop(j.task(), cause, w.host.tally)
		return false
	}
	if j.place != inHand {
		p.markBusy(w)
	}
	return true
}

func (p *Pool) markBusy(w *worker) {
	w.host.tally.started.Add(1)
	if p.growFirst {
		p.ensureWorkerSlow()
	}
}
