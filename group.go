package executor

import (
	"cmp"
	"context"
	"errors"
)

// Group runs functions on a shared pool and waits for them, as errgroup does on goroutines of its
// own. Saturation never fails a group, whatever the pool's policy. It is safe for concurrent use.
type Group struct {
	groupOptions
	backlog backlog
	lane    lane
	parent  context.Context
	ctx     context.Context
	cancel  context.CancelCauseFunc
	invalid error   // a bad argument to NewGroup
	errs    []error // guarded by backlog.mu
}

// GroupOption configures a [Group] or a [Map].
type GroupOption func(*groupOptions) error

type groupOptions struct {
	limit     int // 0 for none
	collect   bool
	unordered bool
}

// Limit lets at most n of the functions be in the pool at once. n must be at least 1.
func Limit(n int) GroupOption {
	return func(o *groupOptions) error {
		if n < 1 {
			return badArgument("limit", n, "at least 1")
		}
		o.limit = n
		return nil
	}
}

// CollectErrors keeps an error from cancelling the other functions. A group's Wait joins all the
// errors, and a Map yields each in its place.
func CollectErrors() GroupOption {
	return func(o *groupOptions) error {
		o.collect = true
		return nil
	}
}

// Unordered makes a [Map] yield results as they finish. It means nothing to a group.
func Unordered() GroupOption {
	return func(o *groupOptions) error {
		o.unordered = true
		return nil
	}
}

// NewGroup returns a group on e. The context that its functions get ends with ctx, with the first
// error, with [Pool.ShutdownNow], and when Wait returns. If an argument is bad, the group runs
// nothing and Wait says why.
func NewGroup(ctx context.Context, e Executor, opts ...GroupOption) *Group {
	g := new(Group)
	g.invalid = g.init(ctx, e, opts)
	return g
}

func (g *Group) init(ctx context.Context, e Executor, opts []GroupOption) error {
	p, err := engineOf(e)
	if err != nil {
		return err
	}
	if ctx == nil {
		return nilArgument("context")
	}
	for _, opt := range opts {
		if opt == nil {
			return nilArgument("group option")
		}
		if err := opt(&g.groupOptions); err != nil {
			return err
		}
	}
	g.backlog.init(p, (*groupLanes)(g), cmp.Or(g.limit, unboundedWidth))
	g.backlog.tracks = p.taskIn(ctx) != nil
	g.parent = ctx
	g.ctx, g.cancel = context.WithCancelCause(ctx)
	return nil
}

// Go runs fn on the pool. ctx lends its values, or with context.Background() the group's context
// does. A function that Go accepts runs even after an error or Shutdown; one that it cannot accept
// becomes the group's error.
//
// From outside the pool, Go waits for room, under the limit and in the pool, until ctx ends. With the
// context of one of the pool's tasks it never waits, so a function may add to its own group, even
// after Shutdown. In a group that one of the pool's tasks made, it waits only under the limit.
func (g *Group) Go(ctx context.Context, fn func(context.Context) error) {
	switch {
	case g.invalid != nil:
	case ctx == nil:
		g.fail(nilArgument("context"))
	case fn == nil:
		g.fail(nilArgument("function"))
	default:
		t := &groupFunc{fn: fn}
		patience := waitForAll
		if g.backlog.tracks {
			patience = waitForBacklog // Join cannot help a function that is not in the pool, and holds a worker
		}
		_ = g.add(ctx, ctx, &t.groupTask, t, patience) // Wait returns the error
	}
}

// add submits a task that ctx lends values to, waiting for room until wait ends.
func (g *Group) add(ctx, wait context.Context, t *groupTask, o owner, patience patience) error {
	p := g.backlog.pool
	t.group = g
	t.init(p, o, groupJob)
	if isBackground(ctx) {
		ctx = g.parent
	} else if adder := p.taskIn(ctx); adder != nil {
		patience = waitForNothing
		t.late = adder.job != nil && adder.job.kind == groupJob && adder.job.owner.scope() == g.ctx
	}
	p.lend(lendValues(ctx), &t.info)
	err := g.backlog.add(wait, &t.member, patience)
	if err != nil {
		t.end(err)
	}
	return err
}

func (g *Group) fail(err error) {
	g.backlog.mu.Lock()
	first := len(g.errs) == 0
	if first || g.collect {
		g.errs = append(g.errs, err)
	}
	g.backlog.unlock()
	if first && !g.collect {
		g.cancel(err)
	}
}

func (g *Group) err() error {
	g.backlog.mu.Lock()
	defer g.backlog.unlock()
	if len(g.errs) == 1 {
		return g.errs[0]
	}
	return errors.Join(g.errs...)
}

// Wait waits until every function has ended, including those that the functions added, and never
// runs one. It returns the first error, panic, refusal or drop, or with [CollectErrors] all of them.
// What the functions did happens before Wait returns.
func (g *Group) Wait() error {
	if g.invalid != nil {
		return g.invalid
	}
	_ = g.backlog.wait(context.Background()) // cannot fail
	g.cancel(errFinished)
	return g.err()
}

// Join is to Wait as [Future.Join] is to Get. If the group was made with the context of one of the
// pool's tasks, that task calls Join on its own goroutine, and runs the functions that have not
// started.
func (g *Group) Join() error {
	if g.backlog.tracks {
		waiter := g.backlog.pool.taskIn(g.parent)
		g.backlog.help(func(m *member) { m.runFor(g.parent, waiter) })
	}
	return g.Wait()
}

// groupLanes is a Group as its backlog sees it.
type groupLanes Group

func (g *groupLanes) full() bool                 { return g.lane.active >= g.backlog.width }
func (g *groupLanes) all(yield func(*lane) bool) { yield(&g.lane) }
func (g *groupLanes) stop()                      { g.cancel(ErrShutdown) }

// groupTask is what the tasks of a Group and a Map have in common.
type groupTask struct {
	member
	group *Group
}

func (t *groupTask) findLane() *lane { return &t.group.lane }
func (t *groupTask) laneEmptied()    {}
func (t *groupTask) alive() bool     { return false }

func (t *groupTask) scope() context.Context {
	if t.pool.State() >= Stopping {
		t.group.cancel(ErrShutdown) // ShutdownNow may not have reached it
	}
	return t.group.ctx
}

func (t *groupTask) end(err error) {
	if err != nil {
		t.group.fail(err)
	}
	t.group.backlog.retire(&t.member)
}

// groupFunc is a function given to Go.
type groupFunc struct {
	groupTask
	fn func(context.Context) error
}

func (t *groupFunc) call(ctx context.Context) error { return t.fn(ctx) }

func (t *groupFunc) finish(_ Outcome, err error) {
	t.fn = nil
	t.end(err)
}
