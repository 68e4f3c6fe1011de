package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"runtime/pprof"
	"slices"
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
	stick // until the watchdog, if there is one, has made a report
	feed  // gives a child to the peer's pool, and returns
	// These make the next task in the ledger a child, and wait for it.
	joinFuture
	getFuture
	joinGroup
	waitForGroup
	mapChild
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

// The limits of a tenant.
const (
	perKey    = 2
	rateBurst = 3
)

// limit is a subpool or a tenant.
type limit struct {
	executor executor.Executor
	slots    int64
	every    time.Duration // its rate, or 0
	made     time.Time

	running, started atomic.Int64
}

// task is one unit of work.
type task struct {
	*round
	id        int
	act       act
	repeats   bool
	since     *ceiling
	sequence  *sequence
	limit     *limit
	depth     int    // the generations beneath it, for which the ledger has entries
	sheddable bool   // it has a deadline or a MaxWait
	handedOff bool   // only ShutdownNow can end its context
	feeder    *round // whose handed-off task fed it to this pool
	timed     bool
	notBefore time.Time                 // the submitter's, if it is timed
	began     atomic.Pointer[time.Time] // if it is timed
}

func (t *task) execute(ctx context.Context) { _ = t.run(ctx, false) }

func (t *task) call(ctx context.Context) error { return t.run(ctx, true) }

func (t *task) compute(ctx context.Context) (int, error) { return t.id, t.call(ctx) }

func (t *task) onDrop(reason error) {
	t.note(t.id, oneNotice)
	t.checkReason(reason)
}

// checkReason looks at why t was refused or dropped.
func (t *task) checkReason(err error) {
	if errors.Is(err, executor.ErrOverloaded) && !errors.Is(err, context.Canceled) { // or it is another's, through a group
		t.require(t.sheddable, "task %d has no deadline, and got: %v", t.id, err)
	}
	if t.feeder != nil && errors.Is(err, context.Canceled) {
		t.require(t.feeder.stopping.Load(), "task %d did not outlive the task that submitted it: %v", t.id, err)
	}
}

// run is the body.
func (t *task) run(ctx context.Context, mayFail bool) error {
	if ctx.Value(handedBackKey{}) != nil {
		t.note(t.id, oneHandBack)
		return nil
	}
	t.require(!t.intercepts || ctx.Value(interceptedKey{}) == t.round, "task %d lacks its interceptor's context", t.id)
	_, onWorker := pprof.Label(ctx, "worker")
	if onWorker {
		t.completed.Add(1)
	} else {
		t.counts[ranOnCaller].Add(1)
	}
	t.occupy(onWorker, 1)
	defer t.occupy(onWorker, -1)
	if l := t.limit; l != nil && l.every > 0 {
		t.require(l.started.Add(1) <= rateBurst+int64(time.Since(l.made)/l.every), "task %d started ahead of its key's rate", t.id)
	}
	if t.repeats {
		t.counts[periodic].Add(1)
	} else {
		t.note(t.id, oneRun)
	}
	if t.timed {
		now := time.Now()
		t.began.Store(&now)
	}
	if s := t.sequence; s != nil {
		if s.busy.Swap(true) || t.id < s.next {
			t.require(false, "task %d ran out of turn", t.id)
		}
		defer s.busy.Store(false)
		s.next = t.id
	}
	return t.perform(ctx, onWorker, mayFail)
}

// occupy counts t in or out of those that are running, and checks the bounds on them.
func (t *task) occupy(onWorker bool, n int64) {
	if onWorker {
		if running := t.running.Add(n); n > 0 && !t.since.allows(running) {
			t.require(false, "task %d made %d running, with a maximum of %d", t.id, running, t.since.maximum)
		}
	}
	if l := t.limit; l != nil && l.running.Add(n) > l.slots {
		t.require(false, "task %d passed its lane's limit of %d", t.id, l.slots)
	}
}

func (t *task) perform(ctx context.Context, onWorker, mayFail bool) error {
	switch {
	case t.act == yield:
		t.yield()
	case t.act == stick && t.watched != nil:
		<-t.watched
	case t.act == panics:
		if onWorker {
			t.failed.Add(1)
		}
		t.counts[panicked].Add(1)
		panic(errPanic)
	case !onWorker:
	case t.act == fail && mayFail:
		t.failed.Add(1)
		return fmt.Errorf("task %d: %w", t.id, errTask) // its own, or it could be the cause of its group's end
	case t.act == goexit:
		t.failed.Add(1)
		t.counts[exited].Add(1)
		runtime.Goexit()
	case t.act == feed:
		t.feedPeer(ctx)
	case t.act >= joinFuture:
		t.awaitChild(ctx)
	}
	return nil
}

// feedPeer does not wait for room: the tasks of two pools could all wait for each other.
func (t *task) feedPeer(ctx context.Context) {
	peer := t.peer
	id, ok := peer.reserve(1)
	if !ok {
		return
	}
	if peer != t.round {
		t.counts[fedAcross].Add(1)
	}
	child := &task{round: peer, id: id, since: peer.ceiling.Load(), sheddable: !t.handedOff, act: feed}
	if id%4 == 0 {
		child.act = succeed
	}
	if t.handedOff {
		child.feeder = t.round
	}
	_, err := executor.Submit(ctx, peer.pool, child.compute, executor.OnDrop(child.onDrop), executor.OnFull(counted{reject.Abort(), peer}))
	child.submitted(err, wantsNotice, false)
}

// awaitChild waits for a child in t's own lane. The child may run in t's place, and wait for one of its own.
func (t *task) awaitChild(ctx context.Context) {
	t.counts[joined].Add(1)
	t.occupy(true, -1)
	defer t.occupy(true, 1)
	child := &task{round: t.round, id: t.id + 1, since: t.since, limit: t.limit, depth: t.depth - 1, sheddable: !t.handedOff}
	if child.depth > 0 {
		child.act = joinFuture + act(child.id)%(mapChild-joinFuture+1)
	}
	var e executor.Executor = t.pool
	if t.limit != nil {
		e = t.limit.executor
	}
	if t.act != joinFuture && t.act != joinGroup && t.id%2 == 0 {
		ctx = context.Background()
	}

	switch t.act {
	case joinGroup, waitForGroup:
		g := executor.NewGroup(ctx, e)
		g.Go(ctx, child.call)
		wait := g.Wait
		if t.act == joinGroup {
			wait = g.Join
		}
		t.auditGroup([]*task{child}, wait(), false, true)
	case mapChild:
		t.auditMap([]*task{child}, executor.Map(ctx, e, slices.Values([]*task{child}), apply))
	default:
		f, err := executor.Submit(ctx, e, child.compute, executor.OnDrop(child.onDrop), executor.OnFull(counted{reject.Block(), t.round}))
		if child.submitted(err, wantsNotice, false); err != nil {
			return
		}
		get := f.Get
		if t.act == joinFuture {
			get = f.Join
		}
		if v, err := get(ctx); err == nil {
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
		t.checkReason(err)
		if errors.Is(err, executor.ErrOverloaded) && !errors.Is(err, context.Canceled) {
			t.counts[overloaded].Add(1)
		}
	}
}

// settled records what the task's future gave.
func (t *task) settled(value int, err error) {
	if began := t.began.Load(); began != nil {
		t.require(!began.Before(t.notBefore), "task %d started early", t.id)
	}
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

// auditGroup compares what a group's Wait returned with what its functions had done by then. mayEnd says
// that the context given to NewGroup may have ended.
func (r *round) auditGroup(tasks []*task, err error, collects, mayEnd bool) {
	r.counts[grouped].Add(int64(len(tasks)))
	var failures, unrun, declined int
	for _, t := range tasks {
		switch e := r.read(t.id); {
		case e.has(isRefused): // by TryGo, which is an error only if it was not for want of room
			r.note(t.id, missedWait)
			declined++
		case e.count(oneRun) == 0:
			r.note(t.id, isGrouped|missedWait)
			unrun++
		case t.act == fail || t.act == panics || t.act == goexit:
			failures++
		}
	}
	r.require(err == nil && failures+unrun == 0 || err != nil && failures+unrun+declined > 0,
		"%d functions of a group failed and %d never ran, and Wait returned: %v", failures, unrun, err)
	least := failures + unrun
	if mayEnd || r.stopping.Load() {
		least = failures + min(unrun, 1) // a group whose context has ended reports only the first drop
	}
	if collected := countJoined(err); collects && least > 1 {
		r.require(least <= collected && collected <= failures+unrun+declined,
			"%d functions of a group failed and %d never ran, and it collected: %v", failures, unrun, err)
	}
}

func countJoined(err error) int {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return len(joined.Unwrap())
	}
	if err != nil {
		return 1
	}
	return 0
}

func apply(ctx context.Context, t *task) (int, error) { return t.compute(ctx) }

// auditMap reads the results of a Map, which must be in order and either whole or ended by an error.
func (r *round) auditMap(tasks []*task, results iter.Seq2[int, error]) {
	r.counts[mapped].Add(int64(len(tasks)))
	var last error
	yielded := 0
	for id, err := range results {
		r.require(last == nil, "a Map went on after: %v", last)
		if last = err; err == nil {
			r.require(yielded < len(tasks) && id == tasks[yielded].id, "a Map yielded task %d in place %d", id, yielded)
			r.note(id, gaveResult)
			yielded++
		}
	}
	r.require(last != nil || yielded == len(tasks), "a Map looked complete after %d of %d", yielded, len(tasks))
	for _, t := range tasks {
		if r.read(t.id).count(oneRun) == 0 {
			r.note(t.id, isGrouped|missedWait)
		}
	}
}
