package task

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/list"
)

// Scope is the cancellation of a run, a series or a group. It ends in one of two ways. Cancel ends its
// own context and the work that was submitted under it. Finish ends only its own context, and that
// work passes to the scope above. Standard contexts cannot change their parent, so scopes form a tree
// of their own, and a chain of tasks that each submit the next keeps no finished link.
type Scope struct {
	root context.Context // the nearest context above that is no scope; the whole tree ends with it
	tree *sync.Mutex     // the lock of the tree's first scope
	lock sync.Mutex

	state  atomic.Uint32         // written under tree
	parent atomic.Pointer[Scope] // written under tree
	cause  error                 // published by state

	// The standard context is made on demand, and published by hasContext.
	hasContext atomic.Bool
	ctx        context.Context
	cancel     context.CancelCauseFunc
	stopTimer  context.CancelFunc // nil without a deadline

	// These are guarded by tree.
	onCancel func()
	unwatch  func() bool // stops passing the deadline on to the children
	node     list.Node[*Scope]
	children list.List[*Scope]
}

// The states of a scope.
const (
	open = iota
	finished
	cancelled
)

// These stand for every run that ended before anybody had looked at its context.
var (
	finishedScope  = endedScope(finished, errFinished)
	cancelledScope = endedScope(cancelled, context.Canceled)
)

func endedScope(state uint32, cause error) *Scope {
	s := new(Scope)
	s.Init(context.Background())
	s.makeContext(s.root)
	s.end(state, cause)
	return s
}

// Child is the parent of a task that was submitted under a Scope. It has the values of its Context,
// and ends as the Scope's ChildError says.
type Child struct {
	context.Context
	Scope *Scope
}

// NewChild returns a Child of s with the values that ctx lends.
func NewChild(ctx context.Context, s *Scope) *Child {
	c := new(Child)
	c.Init(ctx, s)
	return c
}

// Init is NewChild in place.
func (c *Child) Init(ctx context.Context, s *Scope) {
	c.Context, c.Scope = orBackground(Values(ctx)), s
}

// Init makes s end with parent, which is from [Tie]. Cancel or Finish releases it.
func (s *Scope) Init(parent context.Context) {
	child, nested := parent.(*Child)
	if !nested {
		s.root, s.tree = orBackground(parent), &s.lock
		return
	}
	s.root, s.tree, s.node.Value = child.Scope.root, child.Scope.tree, s
	s.tree.Lock()
	defer s.tree.Unlock()
	s.attach(child.Scope.unfinished())
}

// Root returns the context that the whole tree of scopes ends with.
func (s *Scope) Root() context.Context { return s.root }

// OnCancel calls fn if the work under s is cancelled, but not if Root ends. fn runs under the tree's
// lock, perhaps before OnCancel returns.
func (s *Scope) OnCancel(fn func()) (stop func()) {
	listener := &Scope{onCancel: fn}
	listener.Init(&Child{Scope: s})
	return listener.Finish
}

// unfinished returns s or the nearest scope above it that has not finished, or nil.
func (s *Scope) unfinished() *Scope {
	for s != nil && s.state.Load() == finished {
		s = s.parent.Load()
	}
	return s
}

// attach puts s under parent, which may be nil. The caller holds tree.
func (s *Scope) attach(parent *Scope) {
	if parent != nil && parent.state.Load() == cancelled {
		s.end(cancelled, parent.cause)
		return
	}
	if s.parent.Store(parent); parent != nil {
		parent.children.PushBack(&s.node)
	}
}

// Cancel ends s and everything under it with cause, unless s has ended.
func (s *Scope) Cancel(cause error) { s.lockAndEnd(cancelled, cause) }

// Finish ends s, unless it has ended. What is under it goes on.
func (s *Scope) Finish() { s.lockAndEnd(finished, errFinished) }

func (s *Scope) lockAndEnd(state uint32, cause error) {
	if s.state.Load() == open {
		s.tree.Lock()
		defer s.tree.Unlock()
		s.end(state, cause)
	}
}

// end does the work of Cancel and Finish. The caller holds tree.
func (s *Scope) end(state uint32, cause error) {
	if s.state.Load() != open {
		return
	}
	if s.stopTimer != nil && s.ctx.Err() != nil { // by its deadline or what is above it, ahead of Cancel
		if state, cause = cancelled, context.Cause(s.ctx); s.ctx.Err() == context.DeadlineExceeded {
			cause = errParentTimeout
		}
	} else if s.ctx == nil && s.onCancel == nil && s.root.Err() != nil {
		s.makeContext(s.root) // so that it names the cause that came first
	}
	s.cause = cause
	s.state.Store(state)
	if s.unwatch != nil {
		s.unwatch()
	}
	if s.cancel != nil {
		s.cancel(cause)
	}
	if s.stopTimer != nil {
		s.stopTimer()
	}

	if s.onCancel != nil && state == cancelled {
		s.onCancel()
	}

	parent := s.parent.Load()
	if parent != nil {
		parent.children.Remove(&s.node)
	}
	for n := s.children.Front(); n != nil; n = s.children.Front() {
		if s.children.Remove(n); state == cancelled {
			n.Value.end(cancelled, cause)
		} else {
			n.Value.attach(parent)
		}
	}
}

// ChildError returns why the work that was submitted under s has to end, or nil.
func (s *Scope) ChildError() error {
	if s.root.Err() != nil {
		return ContextError(s.root)
	}
	switch s = s.unfinished(); {
	case s == nil || s.state.Load() != cancelled:
		return nil
	case s.cause == errParentTimeout: //nolint:errorlint // a user's error that wraps it is no time-out
		return s.cause
	}
	return withCause(context.Canceled, s.cause)
}

// Failure returns an error that matches both the Err and the cause of s's Context, or nil.
func (s *Scope) Failure() error {
	if err := s.Err(); err != nil {
		return withCause(err, context.Cause(s.Context()))
	}
	return nil
}

// Err is the Err of s's Context, which it does not make while that is nil.
func (s *Scope) Err() error {
	if !s.hasContext.Load() && s.state.Load() == open && s.root.Err() == nil {
		return nil
	}
	ctx := s.Context()
	err := ctx.Err()
	if err != nil && context.Cause(ctx) == errParentTimeout { //nolint:errorlint // as in ChildError
		return context.DeadlineExceeded
	}
	return err
}

// Context returns a standard context that ends with s, so that deriving from it starts no goroutine.
func (s *Scope) Context() context.Context {
	if !s.hasContext.Load() {
		s.tree.Lock()
		defer s.tree.Unlock()
		s.ensureContext()
	}
	return s.ctx
}

func (s *Scope) ensureContext() {
	switch {
	case s.ctx != nil:
	case s.state.Load() == open:
		s.makeContext(s.root)
	default:
		s.ctx, s.cancel = context.WithCancelCause(context.Background())
		s.cancel(s.cause)
		s.hasContext.Store(true)
	}
}

func (s *Scope) makeContext(base context.Context) {
	s.ctx, s.cancel = context.WithCancelCause(base)
	s.hasContext.Store(true)
}

// setDeadline gives a scope that nobody else has yet a deadline. If stop is not nil, s has nothing above
// it, and stop is the only cause beside the deadline and plain cancellation. That saves a context.
func (s *Scope) setDeadline(stop context.Context, deadline time.Time) {
	s.tree.Lock()
	defer s.tree.Unlock()
	if stop == nil {
		s.ensureContext()
		stop = s.ctx
	}
	if s.state.Load() == open {
		s.ctx, s.stopTimer = context.WithDeadline(stop, deadline)
		s.hasContext.Store(true)
	}
}

// adopt readies s for work that is submitted under it, which must end when s's deadline passes.
func (s *Scope) adopt() {
	if s.stopTimer == nil {
		return
	}
	s.tree.Lock()
	defer s.tree.Unlock()
	if s.unwatch == nil && s.state.Load() == open {
		s.unwatch = context.AfterFunc(s.ctx, func() { s.Cancel(context.Cause(s.ctx)) })
	}
}
