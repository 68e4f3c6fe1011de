package task

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/local"
)

// Context is what a task has beyond its function. While the task runs, it is also the task's
// context.Context. It makes no channel, timer or Scope until somebody needs one.
type Context struct {
	parent  context.Context // the submitter's context, a *Child, or nil for an empty one
	options *Options        // nil without options
	job     *Job            // the job that this is part of, or nil
	env     *Env            // set as the task starts
	scope   atomic.Pointer[Scope]

	// These are on the pool's clock, and 0 if nobody needed them.
	Submitted, started int64
}

var noOptions Options

// SetParent sets the parent, from [Values], of a new task that is no job.
func (c *Context) SetParent(parent context.Context) { c.parent = parent }

// SetOptions sets the options of a new task.
func (c *Context) SetOptions(o *Options) { c.options = o }

// Options returns the options of c, which may be nil.
func (c *Context) Options() *Options {
	if c == nil || c.options == nil {
		return &noOptions
	}
	return c.options
}

// Job returns the job that c, which may be nil, is part of, or nil.
func (c *Context) Job() *Job {
	if c == nil {
		return nil
	}
	return c.job
}

// Parent returns what the task was submitted under: a context, a *Child, or nil.
func (c *Context) Parent() context.Context { return c.parent }

// HoldsValues reports whether c keeps a context or options alive.
func (c *Context) HoldsValues() bool { return c.parent != nil || c.options != nil }

// Lent returns the context whose values the task has. c may be nil.
func (c *Context) Lent() context.Context {
	if c == nil {
		return context.Background()
	}
	if child, ok := c.parent.(*Child); ok {
		return child.Context
	}
	return orBackground(c.parent)
}

// IsEmpty reports whether ctx is context.Background() or context.TODO().
func IsEmpty(ctx context.Context) bool { return ctx == context.Background() || ctx == context.TODO() }

func orBackground(ctx context.Context) context.Context {
	if ctx == nil {
		return context.Background()
	}
	return ctx
}

// Values returns the parent for a task that takes only ctx's values. A task's context passes on just
// what it was lent, so a task that resubmits itself builds no chain.
func Values(ctx context.Context) context.Context {
	if c, ok := ctx.(*Context); ok {
		ctx = c.Lent()
	}
	if IsEmpty(ctx) {
		return nil
	}
	return ctx
}

// Tie returns the parent for work that ends with ctx. If ctx ends only when a running task's context
// does, that is a *Child, so that the work outlives the task's return.
func Tie(ctx context.Context) context.Context {
	if IsEmpty(ctx) {
		return nil
	}
	c := In(ctx)
	if c == nil || context.Context(c) != ctx && c.Done() != ctx.Done() || c.Err() != nil {
		return ctx
	}
	if !c.hasScope() {
		return NewChild(ctx, c.env.childScope())
	}
	s := c.openScope()
	if s == finishedScope || s == cancelledScope {
		return ctx // it has ended since
	}
	s.adopt()
	return NewChild(ctx, s)
}

// TieError is ContextError for a caller that has tied work to ctx. That work may end a moment before a task's
// context does, because a cancellation reaches the contexts under it one by one.
func TieError(ctx context.Context) error {
	if c, ok := Tie(ctx).(*Child); ok {
		if err := c.Scope.ChildError(); err != nil {
			return err
		}
	}
	return ContextError(ctx)
}

// contextKey is the key under which a task's context yields itself.
type contextKey struct{}

// In returns the task's context that ctx is or derives from, or nil.
func In(ctx context.Context) *Context {
	c, _ := ctx.Value(contextKey{}).(*Context)
	return c
}

// RunsIn reports whether the task, which has started, belongs to pool.
func (c *Context) RunsIn(pool *Pool) bool { return c.env.pool == pool }

// hasScope reports whether anything but ShutdownNow can end the context.
func (c *Context) hasScope() bool { return c.job.Is(Tied|SharesScope) || c.limit() > 0 }

// sharedScope returns the Scope that the task has in common with its group or series, or nil.
func (c *Context) sharedScope() *Scope {
	if c.job.Is(SharesScope) && c.limit() == 0 {
		return c.parent.(*Child).Scope
	}
	return nil
}

// tie returns the parent if the context ends with it, and otherwise nil.
func (c *Context) tie() context.Context {
	if c.job.Is(Tied | SharesScope) {
		return c.parent
	}
	return nil
}

// Start notes the time at which the body starts, and starts its Timeout. The timer is put off until
// somebody looks, if it will then still be known which cause came first.
func (c *Context) Start(now int64) {
	if c.started = now; c.limit() > 0 && c.job.Is(Tied|SharesScope) {
		c.openScope()
	}
}

// Started returns the time given to Start, or 0.
func (c *Context) Started() int64 { return c.started }

// limit returns the Timeout, once it has started.
func (c *Context) limit() time.Duration {
	if c.options == nil || c.started == 0 {
		return 0
	}
	return c.options.Timeout
}

// timeout returns when the Timeout passes, if there is one and it has started.
func (c *Context) timeout() (deadline time.Time, ok bool) {
	if d := c.limit(); d > 0 {
		return c.env.pool.Origin.Add(time.Duration(c.started)).Add(d), true
	}
	return deadline, false
}

func (c *Context) openScope() *Scope {
	if s := c.scope.Load(); s != nil {
		return s
	}
	s := c.sharedScope()
	if s == nil {
		s = new(Scope)
		s.Init(c.tie())
	}
	if deadline, ok := c.timeout(); ok {
		var stop context.Context
		if c.tie() == nil {
			stop = c.env.stopContextBefore(deadline)
		}
		s.setDeadline(stop, deadline)
	}
	if c.env.add(s); !c.scope.CompareAndSwap(nil, s) {
		c.closeScope(s)
	}
	return c.scope.Load()
}

func (c *Context) closeScope(s *Scope) {
	if c.env.remove(s); s != c.sharedScope() {
		s.Finish()
	}
}

// End follows the run. now is the pool's time if the task has a Timeout.
func (c *Context) End(now int64) {
	if !c.hasScope() {
		return
	}
	if d := c.limit(); d > 0 && (now-c.started >= int64(d) || c.env.stopped()) {
		c.openScope() // which fixes the cause
	}
	ended := c.sharedScope()
	if ended == nil {
		ended = finishedScope
	}
	if !c.scope.CompareAndSwap(nil, ended) {
		c.closeScope(c.scope.Load())
	}
}

// Interrupted reports whether err, which the task returned, only says that it was told to stop.
// Running past its own Timeout is a failure.
func (c *Context) Interrupted(err error) bool {
	ended := c.Err()
	if ended == nil || !errors.Is(err, ended) && !errors.Is(err, context.Cause(c)) {
		return false
	}
	own, ok := c.timeout()
	first, _ := c.Deadline()
	return !ok || first.Before(own) || errors.Is(ended, context.Canceled) ||
		context.Cause(c) != context.DeadlineExceeded //nolint:errorlint // errParentTimeout wraps it
}

func (c *Context) source() *Scope {
	if c.hasScope() {
		return c.openScope()
	}
	return &c.env.stop
}

// Done is part of context.Context.
func (c *Context) Done() <-chan struct{} { return c.source().Context().Done() }

// Err is part of context.Context.
func (c *Context) Err() error {
	if c.scope.Load() == nil && !c.env.stopped() && c.tieIsAlive() {
		if d := c.limit(); d == 0 || c.env.pool.Now()-c.started < int64(d) {
			return nil
		}
	}
	return c.source().Err()
}

func (c *Context) tieIsAlive() bool {
	switch tie := c.tie().(type) {
	case nil:
		return true
	case *Child:
		return tie.Scope.ChildError() == nil && (!c.job.Is(SharesScope) || tie.Scope.state.Load() == open)
	default:
		return tie.Err() == nil
	}
}

// Deadline is part of context.Context. It leaves out the Timeout of the task that submitted this one,
// which stops counting when that task returns.
func (c *Context) Deadline() (deadline time.Time, ok bool) {
	switch tie := c.tie().(type) {
	case nil:
	case *Child:
		deadline, ok = tie.Scope.root.Deadline()
	default:
		deadline, ok = tie.Deadline()
	}
	if own, has := c.timeout(); has && (!ok || own.Before(deadline)) {
		return own, true
	}
	return deadline, ok
}

// Value is part of context.Context.
func (c *Context) Value(key any) any {
	switch {
	case key == contextKey{}:
		return c
	case key == labelKey && c.env.labels.set != nil:
		return c.env.labels.set
	case finishedScope.ctx.Value(key) != nil:
		// That context has no values, so this is the private key by which package context looks for the
		// source of cancellation.
		return c.source().Context().Value(key)
	}
	if v := c.env.values.Value(key); v != nil || c.parent == nil {
		return v
	}
	return LentValue(c.parent, key)
}

// LentValue looks key up in a submitter's context, unless it belongs to the submitter's worker or task.
func LentValue(lent context.Context, key any) any {
	switch key.(type) {
	case *local.Key, contextKey:
		return nil
	}
	return lent.Value(key)
}

// String keeps fmt from reading fields that the pool may be writing.
func (c *Context) String() string { return "executor task in " + c.env.pool.Name }

// AfterHooks returns the context for the body of a task whose hooks have had c. A context's deadline may
// not change, so a task with a Timeout gets a second context, which ends with c. The caller ends both.
func (c *Context) AfterHooks() *Context {
	if c.Options().Timeout == 0 {
		return c
	}
	body := &Context{parent: c.parent, options: c.options, job: c.job, env: c.env, Submitted: c.Submitted}
	if c.hasScope() {
		body.parent = &Child{c.Lent(), c.openScope()}
	}
	return body
}
