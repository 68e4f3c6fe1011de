package main

// fault is a mistake that somebody could make in the library.
type fault struct {
	name string
	// fn is the function or Type.method, in any package, that holds old once. Spaces and line breaks in old
	// match any.
	fn, old, new string
	// scenario matches the scenarios that are tried first. It only saves time.
	scenario string
}

var faults = []fault{
	// A look that closes a race is left out.
	{"sleep-without-recheck", "Take", "if ready() {", "if false {", "^submit-vs-park"},
	{"sleep-without-interrupt-check", "Sleeper.Sleep", "if err := ctx.Err(); err != nil {", "if err := ctx.Err(); false {", "core-timeout"},
	{"gate-without-recheck", "runQueue.offer", "q.ctl.load().state() >= t.refusedFrom()", "false", "^submit-vs-shutdown-now"},
	{"queue-without-worker-check", "Pool.afterEnqueue", "if p.ensureWorker() &&", "if false &&", "submit-vs-last-expiry"},
	{"exit-without-queue-check", "Pool.processWorkerExit", "p.ensureWorker()", "", "submit-vs-last-expiry"},
	{"grow-first-without-recheck", "Pool.afterEnqueue", "p.ctl.workers() < p.settings.Load().maximum", "p.ctl.workers() == 0", "grow-first-vs-expiry"},
	{"task-in-transit-gets-no-worker", "Pool.afterEnqueue", "p.queue.overflown.Load()", "false", "grow-first-overflow"},
	{"only-last-exit-checks-queue", "Pool.processWorkerExit", "p.ensureWorker()", "if p.ctl.workers() == 0 { p.ensureWorker() }", "grow-first-vs-expiry"},
	{"watchdog-stays-armed", "watchdog.stop", "w.armed.Store(false)", "", "^watchdog"},
	{"hand-over-without-queue-check", "Pool.acquireSuccessor", "p.ensureWorker()", "", "hand-over-vs-submit"},
	{"hand-over-without-maximum-check", "Pool.acquireSuccessor", "|| c.workers() > p.settings.Load().maximum", "", "hand-over-vs-shrink"},
	{"block-without-retry", "Pool.awaitRoom", "if isFirst {", "if isFirst && false {", "^block-vs"},
	{"scope-without-state-check", "envState.add", "if e.stopped() {", "if false {", "^context-vs-shutdown-now"},
	{"new-worker-without-state-check", "Pool.newWorker", "p.State() >= Stopping", "false", "first-submit-vs-shutdown-now"},
	{"caller-without-state-check", "Pool.runOnCaller", "p.State() >= Stopping", "false", "caller-runs-vs"},
	{"growth-without-maximum-recheck", "Pool.reserveWorker", "c.workers() > p.settings.Load().maximum", "false", "new-worker"},
	{"free-without-line-check", "run.finish", "p.capacityChanged()", "", "^block-vs"},
	{"first-task-overtakes-queue", "Pool.startWorker", "!p.queue.isEmpty()", "false", "single-keeps-order"},
	{"held-job-without-state-check", "view.admit", "case !v.Accepts(j):", "case false:", "key-vs-key"},
	{"map-asks-only-its-group", "mapper.failure", "g.parent.Err() == nil &&", "", "^map-vs-return"},
	{"map-chan-ignores-its-context", "mapper.receive", "case <-m.group.parent.Done():", "", "^map-chan-vs-return"},
	{"map-sleeps-without-recheck", "mapper.wantWake", "return m.ready()", "return false", "^map-"},

	// A wake-up is lost, or not passed on.
	{"waiter-keeps-wake-up", "Lot.leave", "l.wake(true)", "", "offer-vs-cancelled-take"},
	{"unlock-wakes-nobody", "Lock.Unlock", "l.wake()", "", "^submit-vs-submit"},
	{"blocked-submitter-keeps-turn", "Pool.awaitRoom", "p.capacityChanged() return err", "return err", "two-new-workers"},
	{"line-served-once", "Pool.serveBlocked", "a = p.blocked.serve(nil, p.answerBlocked)", "p.blocked.serve(nil, p.answerBlocked); return", "^block-vs-raise"},
	{"overflow-wakes-nobody", "runQueue.addOverflow", "q.interruptIdleWorkers()", "", "full-queue-vs-free-worker/custom"},
	{"alarm-ignores-earlier-task", "alarm.set", "a.at <= at &&", "", "alarm"},
	{"interrupt-wakes-nobody", "runQueue.interruptIdleWorkers", "q.takers.WakeAll()", "", "core-timeout"},
	{"last-submitter-forgets-termination", "Pool.releaseTicket", "p.tryTerminate()", "", "^submit-vs-shutdown"},

	// Two steps change places.
	{"settle-ignores-waiters", "Core.Settle", "c.job.CompareAndSwap(j, nil) && c.awaited.Load()",
		"awaited := c.awaited.Load(); c.job.CompareAndSwap(j, nil) && awaited", "get-vs-settle"},
	{"settle-before-worker-is-free", "run.finish", "rn.shard.Complete()", "defer p.capacityChanged(); defer rn.shard.Complete()", "round-trips"},
	{"interrupt-loaded-after-checks", "Pool.getTask", "timed :=", "interrupt = p.queue.interrupt.Load(); timed :=", "core-timeout"},
	{"pin-after-claim", "Pool.dropJob", "defer p.pin().unpin() if !p.claimWaiting(j) { return false }",
		"if !p.claimWaiting(j) { return false }; defer p.pin().unpin()", "^cancel-.*shutdown"},
	{"done-closed-before-hook", "Pool.tryTerminate", "defer close(p.done)", "close(p.done)", "shutdown-vs-shutdown-now"},
	{"group-counts-after-looking", "Group.countOut", "n, awaited := g.ended.Add(1), g.awaited.Load()",
		"awaited, n := g.awaited.Load(), g.ended.Add(1)", "^group-"},

	// One atomic step becomes two.
	{"claim-by-load-and-store", "Job.Claim", "if j.state.CompareAndSwap(s, s|claimed) {", "if j.state.Store(s | claimed); true {", "^cancel-vs"},
	{"add-worker-without-compare", "ctlWord.addWorker", "w.replace(old, old+1)", "w.word.Add(1) != 0", "submit-at-core"},
	{"remove-worker-without-compare", "ctlWord.removeWorker", "w.replace(old, old-1)", "w.word.Add(-1) != -1", "expiry-vs-expiry"},
	{"state-raised-without-compare", "Pool.advanceRunState", "p.ctl.replace(c, ctlOf(target, c.workers()))",
		"(p.ctl.word.Swap(int32(ctlOf(target, c.workers()))) != -1)", "first-submit-vs-shutdown"},
	{"next-run-without-compare", "Core.Replace", "c.job.CompareAndSwap(j, next)", "c.job.Swap(next) != next", "requeue-vs-cancel"},

	// Somebody is not waited for.
	{"withdraw-ignores-gate", "runQueue.withdraw", "q.gate.Lock() defer q.gate.Unlock()", "", "nested-block-vs-shutdown-now"},
	{"shutdown-ignores-offer", "runQueue.close", "q.builtIn.Close()", "", "^submit-vs-shutdown"},
	{"shutdown-ignores-requeue", "runQueue.force", "q.ctl.load().state() >= refusedFrom", "false", "requeue-vs-shutdown"},
	{"termination-ignores-drops", "Pool.tryTerminate", "p.pins.count.Load() == 0 && p.counts.Close() && p.pins.count.Load() == 0",
		"p.counts.Close()", "^cancel-vs-shutdown"},
	{"termination-ignores-cleanup", "Pool.tryTerminate", "p.workers.Len() == 0", "true", "cleanup-vs"},
	{"shrink-ignores-idle-surplus", "Pool.getTask", "p.putBack(t)", "false", "bound-after-shrink"},
	{"shutdown-ignores-held-jobs", "set.attach", "s.detach == nil", "false", "successor-vs-shutdown"},
	{"successor-refused-after-shutdown", "engine.Push", "j.Is(task.Repeats) &&", "true ||", "queued-successor"},

	// A step that only a race reaches is wrong.
	{"timeout-beats-wake-up", "Lot.remove", "l.mu.Unlock(n) <-s.wake", "l.mu.Unlock(n - 1)", "submit-vs-last-expiry"},
	{"cancellation-beats-admission", "Pool.awaitRoom", "case queued: return nil", "case queued: return err", "block-cancel-vs-room"},
	{"taken-tombstone-still-counts", "runQueue.claim", "q.tombstones.Add(-1)", "", "^ticket-vs-cancel"},
	{"newcomer-overtakes-blocked", "Pool.mustLineUp", "return true", "return false", "block-in-order"},
	{"failed-factory-strands-queue", "Pool.addWorkerFailed", "if orphaned(Task{}) {", "if false {", "^factory-failure"},
	{"closed-count-reads-as-full", "Pool.placeWithoutGrowing", "if !p.accepts(t) {", "if false {", "^factory-failure-vs-shutdown"},
	{"expiry-counted-twice", "guard.countExpiry", "!g.expired.Swap(true)", "g.expired.Store(true); true", "max-wait-vs-room"},
	{"due-key-leaves-alarm", "turns.file", "case l.heap == &t.paced &&", "case false &&", "^rate-"},

	// Tickets.
	{"ticket-without-compare", "Counts.Take", "c.taken.CompareAndSwap(n, n+1)", "c.taken.Add(1) > 0", "last-ticket"},
	{"quick-ticket-without-compare", "Counts.TryTake", "c.taken.CompareAndSwap(n, n+1)", "c.taken.Add(1) > 0", "last-ticket"},
	{"refusal-by-old-sum", "Counts.Take", "&& n-c.Returned() >= limit", "", "round-trips"},
	{"termination-ignores-tickets", "Pool.tryTerminate", "p.counts.Close() &&", "", "first-submit-vs-shutdown"},
	{"cancelled-job-keeps-ticket", "Pool.vacate", "p.releaseTicket()", "p.tryTerminate()", "^ticket-vs-cancel"},
	{"held-job-gives-ticket-back", "Pool.claimWaiting", "j.Location() != task.Held", "true", "subpool-cancel"},
	{"failed-admission-keeps-ticket", "Pool.place", "p.releaseTicket()", "", "ticket-vs-factory"},
	{"push-of-claimed-job-keeps-ticket", "Pool.forceEnqueue", "p.releaseTicket()", "if err != nil { p.releaseTicket() }", "requeue-vs-cancel"},
	{"claimed-offer-gives-ticket-back-twice", "runQueue.offer", "if !t.move(task.New) {", "if t.move(task.New); false {", "outside-go-and-shutdown"},
	{"handed-job-takes-no-ticket", "Pool.acquireSuccessor", "p.counts.Force()", "", "subpool-cancel"},
	{"evicted-room-goes-unused", "submission.close", "p.capacityChanged()", "", "evicted-room"},

	// Nested waits.
	{"last-waiter-stays-suspect", "Detector.Suspect", "suspects < d.Workers()", "suspects <= d.Workers()", "nested-get"},
	{"suspect-ignores-known-waiter", "Detector.Suspect", "d.waiters.Load() != 0", "false", "nested-get-vs-wait"},
	{"earlier-waiters-stay-suspects", "Detector.Enter", "d.identifyAll()", "", "nested-get-vs-wait"},
	{"stall-ignores-exit", "Pool.dismiss", "p.stalls.WorkerLeft()", "", "nested-get-vs-shrink"},
	{"stall-ignores-new-job", "Pool.afterEnqueue", "p.stalls.Changed()", "", "outside-go"},
	{"stall-ignores-blocked-submitter", "Pool.awaitRoom", "p.stalls.Changed()", "", "outside-go"},
	{"stall-ignores-timer", "runner.sleepAsWaiter", "time.AfterFunc(due, stalls.Changed)", "time.AfterFunc(due, func() {})", "stall-vs-timer"},
	{"join-ignores-reset", "engine.Reschedule", "p.stalls.Rescheduled()", "", "reset-vs-join"},
	{"busy-pool-counts-as-stalled", "Detector.check", "int(d.waiters.Load()) < workers", "false", "busy-pool"},
	{"ended-wait-still-counts", "Detector.Leave", "d.waiters.Add(-1)", "", "busy-pool"},
	{"awaited-submitter-stays-blocked", "runner.Run", "return mustOverflow", "return keepWaiting", "outside-go"},
	{"stalled-submitter-fails", "Pool.awaitRoom", "errors.Is(err, task.ErrStalled)", "errors.Is(err, task.ErrAborted)", "nested-block"},
	{"worker-that-left-helps", "Pool.caller", "if r.left {", "if false {", "cleanup-waits"},
	{"earlier-submitters-stay-anonymous", "sleeper.setAsleep", "s.identifyBlocked()", "", "limited-group-feeds"},
	{"lane-stall-goes-unseen", "sleeper.setAsleep", "s.wakeIfStalled(l)", "", "subpool-stall"},

	// Watching contexts.
	{"unwatched-without-recheck", "runQueue.watchQueued", "if q.idle.Load() > 0 { return }", "return", "^watch-"},
	{"last-idle-worker-watches-nothing", "runQueue.take", "q.watchAll()", "", "^watch-"},
	{"put-back-job-unwatched", "Pool.putBack", "p.afterEnqueue(t)", "", "watch-vs-put-back"},
	{"held-job-unwatched", "engine.Hold", "e.queue.watched.Add(j)", "", "subpool-context-vs-hold"},
	{"watch-without-claim-check", "Set.Add", "if j.Claimed() { s.Remove(j) }", "", "watch-vs-claim"},
	{"claimed-job-stays-watched", "runQueue.claimJob", "q.watched.Remove(j)", "", "watch-vs-claim"},
	{"last-claimer-does-not-sweep", "Set.sweep", "(claimed + b.added + 1) / 2", "claimed + b.added", "watch-vs-claims"},
	{"scope-watched-without-root", "Set.open", "from.Done != nil", "false", "group-context"},
	{"timeout-reaches-child-as-cancel", "Core.Abandon", "!errors.Is(err, context.DeadlineExceeded)", "true", "^invoke-all-vs-timeout"},
	{"watcher-without-pin", "Pool.dropEnded", "defer p.pin().unpin()", "", "^watcher"},

	// A task's children.
	{"return-cancels-children", "Scope.Finish", "finished, errFinished", "cancelled, errFinished", "child-vs-return"},
	{"child-misses-earlier-cancel", "Scope.attach", "parent.state.Load() == cancelled", "false", "^child-vs-cancel"},
	{"orphans-lose-grandparent", "Scope.end", "n.Value.attach(parent)", "n.Value.attach(nil)", "grandchild"},
	{"child-misses-timeout", "Tie", "s.adopt()", "", "child-vs-timeout"},
	{"return-hides-end-of-context", "Scope.end", "s.stopTimer != nil && s.ctx.Err() != nil", "false", "timed-child"},
	{"returned-task-keeps-children", "Env.EndTask", "e.releaseChildren()", "", "child-outlives"},
}
