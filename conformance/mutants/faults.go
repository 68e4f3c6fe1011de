package main

// fault is a mistake that somebody could make in the library.
type fault struct {
	name string
	dir  string // of the package, within the library
	// fn is the function that holds old, once. Spaces and line breaks in old match any.
	fn, old, new string
	// scenario matches the scenarios that are tried first. It only saves time.
	scenario string
}

var faults = []fault{
	// A look that closes a race is left out.
	{"sleep-without-recheck", "internal/park", "Take", "if ready() {", "if false {", "submit-vs-park"},
	{"sleep-without-interrupt-check", "internal/park", "Sleep", "if err := ctx.Err(); err != nil {", "if err := ctx.Err(); false {", "core-timeout"},
	{"gate-without-recheck", ".", "enter", "if p.State() < refusedFrom {", "if true {", "submit-vs-shutdown"},
	{"queue-without-worker-check", ".", "enqueue", "p.ensureWorker()", "", "submit-vs-last-expiry"},
	{"exit-without-queue-check", ".", "processWorkerExit", "p.ensureWorker()", "", "submit-vs-last-expiry"},
	{"grow-first-without-recheck", ".", "markBusy", "p.ensureWorkerSlow()", "", "grow-first"},
	{"refuse-without-second-census", ".", "admitFull", "p.census() != before", "false", "round-trips|cancel-makes-room"},
	{"block-without-retry", ".", "joinLine", "l.line.Front() == s", "false", "block-vs"},
	{"requeue-without-context-check", ".", "requeue", "s.dropIfAbandoned()", "", "requeue-vs-context"},
	{"scope-without-state-check", ".", "scope", "f.pool.State() >= Stopping", "false", "context-vs-shutdown-now"},
	{"stopper-without-state-check", ".", "scope", "h.pool.State() >= Stopping", "false", "shutdown-now"},
	{"growth-without-maximum-recheck", ".", "reserveWorker", "c.workers() > p.settings.Load().maximum", "false", "new-worker"},
	{"free-without-line-check", ".", "getTask", "w.markFree() && p.blocked.Load() > 0", "w.markFree() && false", "block-vs"},
	{"blocked-task-overtakes-queue", ".", "takeBlocked", "p.queue.Len() == 0", "true", "own-order"},
	{"expiry-without-ready-check", ".", "processWorkerExit", "p.growForQueue()", "", "replacement-expiring"},
	{"resign-without-recheck", ".", "resignIfIdle", "resigned && !b.isIdle()", "false", "key-reuse"},

	// A wake-up is lost, or not passed on.
	{"waiter-keeps-wake-up", "internal/park", "leave", "l.wake(true)", "", "expiry|alarm"},
	{"unlock-wakes-nobody", "internal/countlock", "Unlock", "l.wake()", "", "submit-vs-submit"},
	{"blocked-submitter-keeps-wake-up", ".", "passTurn", "p.waitLine.nudge()", "", "block-cancel|block-vs-shutdown"},
	{"nudge-lost-while-trying", ".", "serveFirst", "s.Value.status = nudged", "", "block-vs"},
	{"ready-list-wakes-nobody", ".", "resumeEntered", "p.interruptIdleWorkers()", "", "ready-list"},
	{"alarm-ignores-earlier-task", "queue", "set", "a.at <= at &&", "", "alarm"},
	{"interrupt-wakes-nobody", ".", "interruptIdleWorkers", "lot.WakeAll()", "", "core-timeout"},
	{"last-submitter-forgets-termination", ".", "leave", "p.tryTerminate()", "", "submit-vs-shutdown"},
	{"settle-ignores-waiters", ".", "settle", "f.state.CompareAndSwap(s, s&placeMask|phase)",
		"f.state.Swap(s&placeMask|phase) > 0", "get-vs-settle"},

	// Two steps change places.
	{"settle-before-worker-is-free", ".", "conclude", "tally.count(", "defer tally.count(", "round-trips"},
	{"interrupt-loaded-after-checks", ".", "getTask", "if !p.goIdle(interrupt) {", "if interrupt = p.interrupt.Load(); !p.goIdle(interrupt) {", "core-timeout"},
	{"queue-read-before-gate", ".", "isDry", "p.gate.Load() == 0 && p.isEmpty()", "p.isEmpty() && p.gate.Load() == 0", "expiry-and-shutdown|failure-vs-shutdown"},
	{"done-closed-before-hook", ".", "tryTerminate", "defer close(p.done)", "close(p.done)", "shutdown-vs-shutdown-now"},

	// One atomic step becomes two.
	{"claim-by-load-and-store", ".", "change", "if j.state.CompareAndSwap(s, s&^mask|to) {", "if j.state.Store(s&^mask | to); true {", "cancel-vs"},
	{"add-worker-without-compare", ".", "addWorker", "w.replace(old, old+1)", "w.word.Add(1) != 0", "submit-vs-submit"},
	{"retire-without-compare", ".", "retireWorker", "w.replace(old, old-1)", "w.word.Add(-1) != -1", "expiry-vs-expiry"},
	{"state-raised-without-compare", ".", "advanceRunState", "p.ctl.replace(c, ctlOf(target, c.workers()))",
		"p.ctl.word.Swap(int32(ctlOf(target, c.workers()))) != -1", "first-submit-vs-shutdown"},

	// Somebody is not waited for.
	{"drain-ignores-gate", ".", "drainQueue", "p.awaitGate()", "", "submit-vs-shutdown-now"},
	{"shutdown-ignores-offer", ".", "seal", "q.Close()", "", "submit-vs-shutdown"},
	{"shutdown-ignores-requeue", ".", "Shutdown", "p.awaitGate()", "", "requeue-vs-shutdown"},
	{"termination-ignores-drops", ".", "tryTerminate", "p.holds.Load() == 0", "true", "cancel-vs-shutdown"},
	{"termination-ignores-cleanup", ".", "tryTerminate", "p.workers.Len() == 0", "true", "cleanup"},
	{"shrink-ignores-idle-surplus", ".", "getTask", "p.putBack(t)", "false", "bound-after-shrink"},
	{"successor-refused-after-shutdown", ".", "retire", "enter(Stopping)", "enter(ShuttingDown)", "successor-vs-shutdown"},

	// A step that only a race reaches is wrong.
	{"timeout-beats-hand-off", "queue", "meet", "err = s.Sleep(context.Background()", "_ = s.Sleep(context.Background()", "last-expiry/synchronous"},
	{"cancellation-beats-admission", ".", "awaitRoom", "== served {", "== served && err == nil {", "block-cancel-vs-room"},
	{"cancelled-task-put-back", ".", "putBack", "t.placeIn(inReady) {", "t.placeIn(inReady) || true {", "put-back-vs-cancel"},
	{"newcomer-overtakes-blocked", ".", "mustLineUp", "ctx.Err() == nil", "false", "block-in-order"},
	{"failed-factory-strands-queue", ".", "addWorkerFailed", "if p.isOrphaned() {", "if false {", "factory-failure"},
}
