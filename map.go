package executor

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/executor/executor/internal/park"
	"github.com/executor/executor/internal/task"
	"github.com/executor/executor/queue"
)

// A Map reads ahead by twice its concurrency, so that workers have items while the consumer catches
// up. The floors keep a small pool from waiting on the consumer after every other item; the cap is
// there because a cached pool's maximum is no guide.
const (
	minLimitedWindow = 16
	minWindow        = 128
	maxWindow        = 2048
)

// itemsPerAllocation spreads the cost of an allocation. Up to that many items outlive their use.
const itemsPerAllocation = 8

// Map applies fn to each item of in, on e, and yields the results in the order of the input, or with
// [Unordered] as they finish.
//
// It reads in lazily, on the goroutine that ranges over the result, and holds a window of items
// that it has read and not yielded: twice the [Limit] and at least 16, or without one twice the pool's
// maximum and from 128 to 2,048. While in blocks, nothing is yielded; see [MapChan].
//
// The first error cancels the other calls and is the last thing yielded, unless errors are
// collected. So is the reason when ctx ends or the pool refuses an item, so a Map that is cut short
// never looks complete. However the loop ends, Map drops the calls that have not started, and cancels
// and waits for the rest. Inside a task, it waits as [Future.Get] does.
func Map[In, Out any](ctx context.Context, e Executor, in iter.Seq[In], fn func(context.Context, In) (Out, error), opts ...GroupOption) iter.Seq2[Out, error] {
	return func(yield func(Out, error) bool) {
		m := &mapper[In, Out]{fn: fn, yield: yield}
		if err := m.configure(ctx, e, in == nil, opts); err != nil {
			m.abort(err)
			return
		}
		m.run(ctx, in)
	}
}

// MapChan is [Map] over a channel, until that is closed. It does not block on a quiet input: a result, an
// error or the end of ctx is yielded as soon as it is ready. It receives nothing that it does not pass to fn
// or drop, and nothing after the loop has ended.
func MapChan[In, Out any](ctx context.Context, e Executor, in <-chan In, fn func(context.Context, In) (Out, error), opts ...GroupOption) iter.Seq2[Out, error] {
	return func(yield func(Out, error) bool) {
		m := &mapper[In, Out]{fn: fn, yield: yield}
		if err := m.configure(ctx, e, in == nil, opts); err != nil {
			m.abort(err)
			return
		}
		m.run(ctx, m.receive(in))
	}
}

// mapper is one pass of a Map.
type mapper[In, Out any] struct {
	group   Group
	fn      func(context.Context, In) (Out, error)
	results *queue.Linked[*mapItem[In, Out]] // under Unordered, the items as they finish
	asleep  atomic.Bool                      // the consumer wants a signal on wake
	wake    chan struct{}
	room    roomWait

	// The rest belongs to the consumer.
	yield   func(Out, error) bool
	line    []*mapItem[In, Out] // the items to yield next, as far as their order is known
	unused  []mapItem[In, Out]
	refusal error // why the input was cut short
	over    bool  // nothing more is to be yielded
	pending int   // items read and not yet yielded
}

func (m *mapper[In, Out]) configure(ctx context.Context, e Executor, inIsNil bool, opts []GroupOption) error {
	switch err := m.group.configure(ctx, e, opts); {
	case err != nil:
		return err
	case inIsNil:
		return nilArgument("input")
	case m.fn == nil:
		return nilArgument("function")
	case m.group.alwaysRun:
		return errors.New("executor: AlwaysRun is for a group; a Map drops the calls whose results nobody will read")
	}
	return nil
}

func (m *mapper[In, Out]) run(ctx context.Context, in iter.Seq[In]) {
	g := &m.group
	if m.wake = make(chan struct{}, 1); g.unordered {
		m.results = queue.NewLinked[*mapItem[In, Out]](queue.Unbounded)
	}
	window := min(max(2*g.engine.Maximum(), minWindow), maxWindow)
	if g.limit > 0 {
		window = max(2*min(g.limit, maxWorkers), minLimitedWindow)
	}

	g.open(ctx, window)
	m.room.wantWake = m.wantWake
	defer m.stop()

	for v := range in {
		for m.refusal = m.submit(v); m.refusal == errResultReady; m.refusal = m.submit(v) { //nolint:errorlint // never wrapped
			if !m.deliver(m.pending) {
				return
			}
		}
		if m.refusal != nil {
			break
		}
		if !m.deliver(window - 1) {
			return
		}
	}
	if !m.over && m.deliver(0) && m.refusal != nil {
		m.abort(m.refusal)
	}
}

// receive returns the items of in. While it waits for one, it yields the results that become ready.
func (m *mapper[In, Out]) receive(in <-chan In) iter.Seq[In] {
	return func(submit func(In) bool) {
		var v In
		var open, received bool
		wait := task.Wait{Helper: (*groupHelper)(&m.group), Select: func(interrupt <-chan struct{}) bool {
			select {
			case v, open = <-in:
				received = true
			case <-m.wake:
			case <-m.group.parent.Done():
			case <-m.group.scope.Context().Done():
			case <-interrupt:
				return false
			}
			return true
		}}
		for m.refusal = m.failure(); m.refusal == nil; m.refusal = m.failure() {
			select {
			case v, open = <-in:
				received = true
			default:
				if received = false; !m.wantWake() {
					_ = m.group.engine.Await(m.group.parent, wait) // failure has its error
				}
			}
			if received && (!open || !submit(v)) || !received && !m.deliver(m.pending) {
				return
			}
			v = *new(In)
		}
	}
}

// stop drops the calls that have not started, and cancels and waits for the rest.
func (m *mapper[In, Out]) stop() {
	g := &m.group
	if m.pending > 0 {
		g.scope.Cancel(context.Canceled)
		g.eachUnstarted(newestFirst, func(j *task.Job) bool { return g.engine.Drop(j, context.Canceled) })
	}
	_ = g.Wait() // its errors have been yielded, or came too late
}

func (m *mapper[In, Out]) submit(v In) error {
	g := &m.group
	if g.parent.Err() != nil {
		return m.failure()
	}
	if len(m.unused) == 0 {
		m.unused = make([]mapItem[In, Out], itemsPerAllocation)
	}
	item := &m.unused[0]
	item.SetOptions(g.each)
	item.mapper, item.in, m.unused = m, v, m.unused[1:]
	m.room.Context = g.parent
	err := g.add(g.parent, &m.room, &item.groupTask, item, task.WaitForRoom)
	if interrupted := m.room.release(); err != nil {
		item.refuse(nil) // the calls before it go on
		if interrupted && errors.Is(err, context.Canceled) {
			return errResultReady
		}
		return cmp.Or(m.failure(), err)
	}
	if m.pending++; !g.unordered {
		m.lineUp(item)
	}
	return nil
}

// failure returns why the caller's context or the group's has ended, or nil. It asks both: either may end a
// moment before the other, and the group's goes on if the caller's belongs to a task that has returned.
func (m *mapper[In, Out]) failure() error {
	g := &m.group
	if g.parent.Err() == nil && g.scope.Err() == nil {
		return nil
	}
	return cmp.Or(task.TieError(g.parent), context.Cause(g.scope.Context()))
}

// deliver yields the results that are ready, and waits for more until at most keep items are pending.
// It reports whether the Map goes on.
func (m *mapper[In, Out]) deliver(keep int) bool {
	for m.pending > 0 {
		if !m.ready() {
			if m.pending <= keep {
				break
			}
			if m.await() != nil {
				return m.abort(m.failure())
			}
		}
		item := m.line[0]
		m.line[0], m.line = nil, m.line[1:]
		m.pending--
		if item.err != nil && (!m.group.collect || m.failure() != nil) {
			return m.abort(cmp.Or(m.failure(), item.err))
		}
		if m.over = !m.yield(item.surrender()); m.over {
			return false
		}
	}
	return true
}

// await waits until an item is ready.
func (m *mapper[In, Out]) await() (err error) {
	for err == nil && !m.ready() && !m.wantWake() {
		err = m.group.engine.Await(m.group.parent, task.Wait{Ready: m.wake, Helper: (*groupHelper)(&m.group)})
	}
	return err
}

// wantWake asks for a signal when the next item finishes, and reports whether one is ready already. It sets
// asleep and then looks; Finish does so the other way round.
func (m *mapper[In, Out]) wantWake() (ready bool) {
	m.asleep.Store(true)
	return m.ready()
}

func (m *mapper[In, Out]) ready() bool {
	if len(m.line) == 0 && m.group.unordered {
		if item, ok := m.results.Poll(); ok {
			m.lineUp(item)
		}
	}
	return len(m.line) > 0 && m.line[0].finished.Load()
}

func (m *mapper[In, Out]) lineUp(item *mapItem[In, Out]) {
	if len(m.line) == cap(m.line) { // append would leave a short line no room to move in
		m.line = slices.Grow(m.line, len(m.line)+minLimitedWindow)
	}
	m.line = append(m.line, item)
}

// abort yields the last error, and reports that the Map does not go on.
func (m *mapper[In, Out]) abort(err error) bool {
	var none Out
	m.over = true
	m.yield(none, err)
	return false
}

var errResultReady = errors.New("executor: a result became ready during a wait for room")

// roomWait is the context under which a Map waits for room in the pool. It ends when an item finishes, so
// that a full pool holds back no result. That is set up in Done, which only a submitter that sleeps calls.
type roomWait struct {
	context.Context
	wantWake func() (ready bool)
	cancel   atomic.Pointer[context.CancelFunc]
}

func (w *roomWait) Done() <-chan struct{} {
	if w.cancel.Load() == nil {
		ctx, cancel := context.WithCancel(w.Context)
		w.Context = ctx
		if w.cancel.Store(&cancel); w.wantWake() {
			cancel()
		}
	}
	return w.Context.Done()
}

func (w *roomWait) interrupt() {
	if cancel := w.cancel.Load(); cancel != nil {
		(*cancel)()
	}
}

// release follows each submission, and reports whether its wait was interrupted.
func (w *roomWait) release() bool {
	if w.cancel.Load() == nil {
		return false
	}
	defer (*w.cancel.Swap(nil))()
	return w.Err() != nil
}

// mapItem is one call of a Map's function.
type mapItem[In, Out any] struct {
	groupTask
	mapper   *mapper[In, Out]
	in       In
	out      Out   // published by finished
	err      error // published by finished
	finished atomic.Bool
}

func (t *mapItem[In, Out]) Run(ctx context.Context) (err error) {
	t.out, err = t.mapper.fn(ctx, t.in)
	return err
}

// surrender returns a finished item's result and lets go of it and of the input, since the item may
// stay reachable through its allocation or the group.
func (t *mapItem[In, Out]) surrender() (out Out, err error) {
	var none In
	t.in = none
	out, t.out = t.out, out
	return out, t.err
}

func (t *mapItem[In, Out]) Finish(outcome task.Outcome, err error) {
	m := t.mapper
	if t.err = err; m.group.collect {
		err = nil // it is yielded; to keep it as well would grow without bound
	}
	t.end(outcome, err)
	t.finished.Store(true)
	if m.group.unordered {
		m.results.Offer(t)
	}
	if m.asleep.Load() && m.asleep.Swap(false) {
		park.Signal(m.wake)
		m.room.interrupt()
	}
}
