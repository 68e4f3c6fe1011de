package main

// fault is a mistake that somebody could make in the library.
type fault struct {
	name string
	file string
	// fn is the function that holds old, once. Spaces and line breaks in old match any.
	fn, old, new string
	// scenario matches the scenarios that are tried first. It only saves time.
	scenario string
}

var faults = []fault{
	// A look that closes a race is left out.
	{"sleep-without-recheck", "internal/park/lot.go", "Await", "if ready() {", "if false {", "submit-vs-park"},
	{"gate-without-recheck", "shutdown.go", "enter", "if t.welcomeIn(p.State()) {", "if true {", "submit-vs-shutdown"},
	{"queue-without-worker-check", "executor.go", "enqueue", "p.ensureWorker()", "", "submit-vs-last-expiry"},
	{"exit-without-queue-check", "worker.go", "processWorkerExit", "p.ensureWorker()", "", "submit-vs-last-expiry"},
	{"grow-first-without-recheck", "job.go", "markBusy", "p.ensureWorkerSlow()", "", "grow-first"},
	{"refuse-without-second-census", "executor.go", "admitFull", "p.census() != before", "false", "round-trips|cancel-makes-room"},
	{"block-without-retry", "blocked.go", "awaitRoom", "l.line.Front() == s {", "false {", "block-vs"},
	{"requeue-without-context-check", "schedule.go", "requeue", "s.dropIfAbandoned()", "", "requeue-vs-context"},
	{"scope-without-state-check", "promise.go", "scope", "f.pool.State() >= Stopping", "false", "context-vs-shutdown-now"},

	// A wake-up is lost, or not passed on.
	{"searcher-keeps-wake-up", "internal/park/lot.go", "leave", "l.wakeSlow()", "", "two-sleepers"},
	{"blocked-submitter-keeps-wake-up", "blocked.go", "awaitRoom", "l.nudge()", "_ = first", "block-cancel|block-vs-shutdown"},
	{"nudge-lost-while-trying", "blocked.go", "admitFirstInLine", "b.status == trying", "true", "block-vs"},
	{"ready-list-wakes-nobody", "store.go", "resume", "p.interruptIdleWorkers()", "", "ready-list"},
	{"alarm-ignores-earlier-task", "queue/delay.go", "set", "a.at <= key &&", "", "alarm"},
	{"last-submitter-forgets-termination", "shutdown.go", "leave", "p.tryTerminate()", "", "submit-vs-shutdown"},
	{"settle-ignores-waiters", "promise.go", "settle", "f.state.CompareAndSwap(claimed, phase)",
		"f.state.Load() == claimed && f.state.Swap(phase) > 0", "get-vs-settle"},

	// Two steps change places.
	{"settle-before-worker-is-free", "run.go", "conclude", "tally.count(", "defer tally.count(", "round-trips"},
	{"interrupt-loaded-after-checks", "worker.go", "getTask", "t, ok, timedOut =", "interrupt = p.interrupt.Load(); t, ok, timedOut =", "park-vs"},
	{"queue-read-before-gate", "shutdown.go", "isDry", "p.gate.Load() == 0 && p.isEmpty()", "p.isEmpty() && p.gate.Load() == 0", "submit-vs-shutdown"},
	{"done-closed-before-hook", "shutdown.go", "tryTerminate", "defer close(p.done)", "close(p.done)", "shutdown-vs-shutdown-now"},

	// One atomic step becomes two.
	{"claim-by-load-and-store", "job.go", "advance", "if j.state.CompareAndSwap(s, s&^phaseMask|to) {", "if j.state.Store(s&^phaseMask | to); true {", "cancel-vs"},
	{"add-worker-without-compare", "ctl.go", "addWorker", "w.replace(old, old+1)", "w.word.Add(1) != 0", "submit-vs-submit"},
	{"retire-without-compare", "ctl.go", "retireWorker", "w.replace(old, old-1)", "w.word.Add(-1) != -1", "expiry-vs-expiry"},
	{"state-raised-without-compare", "ctl.go", "advanceRunState", "p.ctl.replace(c, ctlOf(target, c.workers()))",
		"p.ctl.word.Swap(int32(ctlOf(target, c.workers()))) != -1", "first-submit-vs-shutdown"},

	// Somebody is not waited for.
	{"drain-ignores-gate", "shutdown.go", "drainQueue", "p.awaitGate()", "", "submit-vs-shutdown-now"},
	{"shutdown-ignores-requeue", "shutdown.go", "Shutdown", "p.awaitGate()", "", "requeue-vs-shutdown"},
	{"termination-ignores-drops", "shutdown.go", "tryTerminate", "p.holds.Load() == 0", "true", "cancel-vs-shutdown"},
	{"termination-ignores-cleanup", "shutdown.go", "tryTerminate", "p.workers.Len() == 0", "true", "cleanup"},
	{"shrink-ignores-idle-surplus", "settings.go", "resize", "p.awaitIdleSurplus()", "", "bound-after-shrink"},
	{"successor-refused-after-shutdown", "backlog.go", "retire", "next.late = true", "", "successor-vs-shutdown"},

	// A step that only a race reaches is wrong.
	{"timeout-beats-hand-off", "queue/synchronous.go", "meet", "if !own.Remove(s) {", "if !own.Remove(s) && err == nil {", "last-expiry/synchronous"},
	{"cancellation-beats-admission", "blocked.go", "awaitRoom", "if wasServed {", "if wasServed && err == nil {", "block-cancel-vs-room"},
	{"failed-factory-strands-queue", "worker.go", "addWorkerFailed", "if p.ctl.load().workers() == 0 {", "if false {", "factory-failure"},
}
