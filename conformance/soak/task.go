package main

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

// act is what a task's body does.
type act uint8

const (
	succeed act = iota
	yield
	fail
	panics
	goexit
	joinFuture // submits the next task in the ledger and joins it
	joinGroup  // the same, through a group
)

var (
	errTask  = errors.New("soak: the task failed")
	errPanic = errors.New("soak: the task panicked")
)

type handedBackKey struct{}

// sequence is a line of tasks that must run one at a time, in the order of their numbers.
type sequence struct {
	busy atomic.Bool
	next int // deliberately unguarded: the race detector checks the pool's ordering
}

// task is one unit of work.
type task struct {
	*round
	id        int
	act       act
	repeats   bool
	since     *ceiling
	sequence  *sequence
	notBefore time.Time
}

func (t *task) execute(ctx context.Context) { _ = t.run(ctx, nil) }

func (t *task) call(ctx context.Context) error { return t.run(ctx, errTask) }

func (t *task) compute(ctx context.Context) (int, error) { return t.id, t.call(ctx) }

func (t *task) onDrop(error) { t.note(t.id, oneNotice) }

// run is the body. failure is the error that it may return.
func (t *task) run(ctx context.Context, failure error) error {
	_, onWorker := pprof.Label(ctx, "worker")
	switch {
	case onWorker:
		if running := t.running.Add(1); !t.since.allows(running) {
			t.require(false, "task %d made %d running, with a maximum of %d", t.id, running, t.since.maximum)
		}
		defer t.running.Add(-1)
		t.completed.Add(1)
	case ctx.Value(handedBackKey{}) != nil:
		t.note(t.id, oneHandBack)
		return nil
	default:
		t.counts[ranOnCaller].Add(1)
	}
	if t.repeats {
		t.counts[periodic].Add(1)
	} else {
		t.note(t.id, oneRun)
	}
	if !t.notBefore.IsZero() {
		t.require(!time.Now().Before(t.notBefore), "task %d started early", t.id)
	}
	if s := t.sequence; s != nil {
		if s.busy.Swap(true) || t.id < s.next {
			t.require(false, "task %d ran out of turn", t.id)
		}
		defer s.busy.Store(false)
		s.next = t.id
	}
	return t.perform(ctx, onWorker, failure)
}

func (t *task) perform(ctx context.Context, onWorker bool, failure error) error {
	switch {
	case t.act == yield:
		runtime.Gosched()
	case t.act == panics:
		if onWorker {
			t.failed.Add(1)
		}
		t.counts[panicked].Add(1)
		panic(errPanic)
	case !onWorker:
	case t.act == fail && failure != nil:
		t.failed.Add(1)
		return failure
	case t.act == goexit:
		t.failed.Add(1)
		t.counts[exited].Add(1)
		runtime.Goexit()
	case t.act >= joinFuture:
		t.join(ctx)
	}
	return nil
}

// join waits for a child, which may run in the task's place.
func (t *task) join(ctx context.Context) {
	t.counts[joined].Add(1)
	t.running.Add(-1)
	defer t.running.Add(1)
	child := &task{round: t.round, id: t.id + 1, since: t.since}
	if t.act == joinGroup {
		g := executor.NewGroup(ctx, t.pool)
		g.Go(ctx, child.call)
		t.auditGroup([]*task{child}, g.Join(), false)
		return
	}
	// A task must not wait for room that only its own end could make.
	f, err := executor.Submit(ctx, t.pool, child.compute, executor.OnDrop(child.onDrop), executor.OnFull(counted{reject.Abort(), t.round}))
	child.submitted(err, wantsNotice, false)
	if err == nil {
		if v, err := f.Join(ctx); err == nil {
			child.settled(v, nil)
		}
	}
}

// submitted records the result of the task's submission. late means that it came after a shutdown.
func (t *task) submitted(err error, flags entry, late bool) {
	if late {
		t.require(errors.Is(err, executor.ErrShutdown), "task %d came after a shutdown and got: %v", t.id, err)
	}
	if err == nil {
		t.note(t.id, flags|isAccepted)
	} else {
		t.note(t.id, isRefused)
	}
}

// settled records what the task's future gave.
func (t *task) settled(value int, err error) {
	switch {
	case err == nil || errors.Is(err, errTask):
		if value != t.id {
			t.require(false, "task %d got the result of task %d", t.id, value)
		}
		t.note(t.id, gaveResult)
	case errors.Is(err, errPanic):
		t.note(t.id, gaveResult)
	case errors.Is(err, executor.ErrGoexit): // of the body, or of the factory
	case errors.Is(err, context.Canceled) && !errors.Is(err, errAbandoned):
		t.counts[cancelled].Add(1) // before or after the start
	default:
		t.note(t.id, gaveDrop)
	}
}

// auditGroup compares what a group's Wait returned with what its functions had done by then.
func (r *round) auditGroup(tasks []*task, err error, collects bool) {
	r.counts[grouped].Add(int64(len(tasks)))
	var failures, unrun int
	for _, t := range tasks {
		if r.read(t.id).count(oneRun) == 0 {
			r.note(t.id, isGrouped|missedWait)
			unrun++
		} else if t.act == fail || t.act == panics || t.act == goexit {
			failures++
		}
	}
	most, least := failures+unrun, failures+unrun
	if errors.Is(err, executor.ErrShutdown) {
		least = failures + min(unrun, 1) // ShutdownNow ends the group's context, which it reports once
	}
	r.require((err == nil) == (most == 0), "%d functions of a group failed and %d never ran, and Wait returned: %v", failures, unrun, err)
	if collected := countJoined(err); collects {
		r.require(least <= collected && collected <= most || most == 1,
			"%d functions of a group failed and %d never ran, and it collected: %v", failures, unrun, err)
	}
}

func countJoined(err error) int {
	if joined, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // only the outermost counts
		return len(joined.Unwrap())
	}
	if err != nil {
		return 1
	}
	return 0
}
