package executor

import (
	"context"
	"errors"
	"sync"

	"github.com/executor/executor/internal/list"
)

// promise is a future without its type: a job that settles once. Its channel, its scope and its
// watch on the submitter's context are each made on demand, and an error is kept with them, so most
// futures are one allocation of two cache lines.
type promise struct {
	job

	mu   sync.Mutex    // once the state is observed, it also guards settling
	done chan struct{} // guarded by mu
	ties *ties         // guarded by mu
}

// ties are a promise's links to contexts, and its error.
type ties struct {
	err     error
	unwatch func() bool
	scope   context.Context
	cancel  context.CancelCauseFunc
	node    list.Node[dependent]
}

// submit describes the promise's task and hands it to the pool. due is on the pool's clock, or 0.
func (f *promise) submit(ctx context.Context, opts []TaskOption, due int64) error {
	p := f.pool
	if err := p.describe(ctx, &f.info, opts); err != nil {
		return err
	}
	if parent, ok := ctx.(*taskInfo); ok && parent.job != nil {
		f.depth = min(parent.job.depth+1, maxDepth)
	}
	if err := f.abandoned(); err != nil {
		if p.State() != Running && !errors.Is(err, ErrShutdown) {
			return errors.Join(ErrShutdown, err)
		}
		return err
	}
	if due != 0 {
		f.info.at = due
	}
	watchNow := due != 0 || f.task().options().onDrop != nil
	if err := p.execute(ctx, f.task()); err != nil {
		return err
	}
	if f.info.lent != nil && (watchNow || !p.deferWatch() || p.blocked.Load() > 0) {
		f.watch()
	}
	return nil
}

func (f *promise) isSettled() bool { return f.phase() >= settled }

// finish settles a one-shot promise, unless Cancel has.
func (f *promise) finish(outcome Outcome, err error) {
	if o := f.info.opts; o != nil {
		o.onDrop, o.policy = nil, nil // the future may outlive what they refer to
	}
	if outcome == Dropped {
		f.settle(settled, err, err)
	} else {
		f.settle(settled, err, errFinished)
	}
}

// settle moves a claimed promise to a final phase, with err, and ends its scope with cause. It
// reports whether this call did so.
func (f *promise) settle(phase uint32, err, cause error) bool {
	if s := f.state.Load(); err == nil && s&^placeMask == claimed && f.state.CompareAndSwap(s, s&placeMask|phase) {
		return true
	}
	if f.isSettled() {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && f.observe() {
		f.tie().err = err
	}
	if !f.advance(claimed, phase) {
		return false
	}
	if t := f.ties; t != nil {
		if t.unwatch != nil {
			t.unwatch()
		}
		if t.scope != nil {
			t.cancel(cause)
			f.pool.dependents.remove(&t.node)
		}
	}
	if f.done != nil {
		close(f.done)
	}
	return true
}

// observe makes settle see what the caller is about to attach, or reports false if it is too late
// for that. The caller holds mu.
func (f *promise) observe() bool { return f.state.Or(observed)&phaseMask < settled }

func (f *promise) tie() *ties {
	if f.ties == nil {
		f.ties = new(ties)
	}
	return f.ties
}

// outcome returns the error of a settled promise, and whether the task's value may be read.
func (f *promise) outcome() (hasValue bool, err error) {
	if f.state.Load()&observed != 0 {
		f.mu.Lock() // also waits until settle has ended the scope
		if f.ties != nil {
			err = f.ties.err
		}
		f.mu.Unlock()
	}
	if f.phase() == cancelled {
		return false, context.Canceled
	}
	return true, err
}

func (f *promise) cancel() bool {
	f.dropIfAbandoned() // which came first, even if nobody was watching
	for {
		switch f.phase() {
		case pending:
			if stolen, won := f.cancelPending(); stolen {
				return won
			}
		case claimed:
			if f.settle(cancelled, nil, context.Canceled) {
				return true
			}
		default:
			return false
		}
	}
}

func (f *promise) cancelPending() (stolen, won bool) {
	f.pool.hold()
	defer f.pool.release()
	if !f.steal() {
		return false, false
	}
	won = f.settle(cancelled, nil, context.Canceled)
	f.pool.drop(f.task(), context.Canceled, nil)
	return true, won
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (f *promise) channel() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done == nil {
		if !f.observe() {
			return closedChannel
		}
		f.done = make(chan struct{})
	}
	return f.done
}

// await waits until the promise has settled, which wins over the end of ctx.
func (f *promise) await(ctx context.Context) error {
	done, ended, abandoned := f.channel(), ctx.Done(), f.task().Context().Done()
	if ended == nil && abandoned == nil {
		<-done
		return nil
	}
	for {
		select {
		case <-done:
			return nil
		case <-abandoned:
			abandoned = nil
			f.dropIfAbandoned()
		case <-ended:
			if f.dropIfAbandoned(); f.isSettled() {
				return nil
			}
			return contextError(ctx)
		}
	}
}

// maxDepth bounds the chain of contexts that alive walks. Deeper futures make their scopes.
const maxDepth = 32

func (f *promise) alive() bool {
	return f.depth < maxDepth && !f.isSettled() && f.pool.State() < Stopping && (f.info.lent == nil || f.info.lent.Err() == nil)
}

func (f *promise) scope() context.Context {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := f.tie()
	if t.scope == nil {
		f.openScope(t)
	}
	if f.pool.State() >= Stopping {
		t.cancel(ErrShutdown) // ShutdownNow may have missed it, or not have reached it
	}
	return t.scope
}

func (f *promise) openScope(t *ties) {
	if f.observe() {
		t.scope, t.cancel = context.WithCancelCause(f.task().Context())
		t.node.Value = f
		f.pool.dependents.add(&t.node)
		return
	}
	t.scope, t.cancel = context.WithCancelCause(context.Background())
	if f.phase() == cancelled {
		t.cancel(context.Canceled)
	}
	t.cancel(errFinished)
}

func (f *promise) shutDown(s State) []Task {
	if s == Stopping {
		f.scope()
	}
	return nil
}
