package executor

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/executor/executor/internal/lanes"
	"github.com/executor/executor/internal/task"
)

// Group runs functions on a shared pool and waits for them, as errgroup does on goroutines of its
// own. Saturation never fails a group, whatever the pool's policy. It is safe for concurrent use.
type Group struct {
	// A Group fills three cache lines. Workers write the first, and what shares it is not read by Go.
	ended      atomic.Int64
	awaited    atomic.Int64  // written under mu: the value of ended at which the group may be idle, or 0
	droppedAny atomic.Bool   // a task has been dropped because the context ended
	errs       []error       // guarded by mu
	idle       chan struct{} // guarded by mu: closed, and set to nil, when nothing is unfinished
	_          [8]byte

	mu      sync.Mutex
	added   int64       // guarded by mu
	tracked []*task.Job // guarded by mu: some jobs, oldest first, among them all that have not started
	sweepAt int         // guarded by mu: the length at which tracked is next rid of the others

	groupOptions
	engine  task.Engine
	parent  context.Context
	invalid error // a bad argument to NewGroup
	scope   *groupScope
}

// groupScope is what a task's context refers to. It is apart from the Group, so that work which outlives the
// group keeps neither that nor the task that made it alive.
type groupScope struct {
	task.Scope
	child task.Child // the parent of the tasks that take their values from the group's context
}

const (
	fewTasks = 8  // what a group has room to track from the start
	minSweep = 64 // the least number of tasks that it adds between two sweeps of those that it tracks
)

// GroupOption configures a [Group] or a [Map].
type GroupOption func(*groupOptions) error

type groupOptions struct {
	limit     int           // 0 for none
	each      *task.Options // nil for none
	collect   bool
	unordered bool
	alwaysRun bool
	inTask    bool // the group's context is that of one of the pool's tasks, or derives from one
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

// Unordered makes a [Map] yield results as they finish. It is an error in a group.
func Unordered() GroupOption {
	return func(o *groupOptions) error {
		o.unordered = true
		return nil
	}
}

// AlwaysRun makes a group start the functions that it has accepted even after its context has ended, as
// errgroup does. It is for functions whose deferred calls must run, and is an error in a [Map].
func AlwaysRun() GroupOption {
	return func(o *groupOptions) error {
		o.alwaysRun = true
		return nil
	}
}

// Each gives every task of a group or [Map] these options. Those given to [Group.Go] come after them.
func Each(opts ...TaskOption) GroupOption {
	return func(o *groupOptions) (err error) {
		o.each, err = o.taskOptions(opts)
		return err
	}
}

// taskOptions returns the options for one task, or nil for none.
func (o *groupOptions) taskOptions(opts []TaskOption) (*task.Options, error) {
	if len(opts) == 0 {
		return o.each, nil
	}
	merged := new(task.Options)
	if o.each != nil {
		*merged = *o.each
	}
	if err := applyOptions(merged, opts); err != nil {
		return nil, err
	}
	if merged.Policy != nil {
		return nil, errors.New("executor: OnFull has no effect in a group or Map, which asks no policy; TryGo does not wait")
	}
	return merged, nil
}

// NewGroup returns a group on e. The context that its functions get ends with ctx, with the first
// error, with [Pool.ShutdownNow], and when Wait returns. From then on the group starts no function, unless
// it has [AlwaysRun]. If an argument is bad, the group runs nothing and Wait says why.
func NewGroup(ctx context.Context, e Executor, opts ...GroupOption) *Group {
	g := new(Group)
	if g.invalid = g.configure(ctx, e, opts); g.invalid == nil && g.unordered {
		g.invalid = errors.New("executor: Unordered is for Map; a group has no order")
	}
	if g.invalid == nil {
		if g.inTask {
			g.engine = overflowing{g.engine}
		}
		g.open(ctx, 0)
	}
	return g
}

func (g *Group) configure(ctx context.Context, e Executor, opts []GroupOption) (err error) {
	if g.engine, err = engineOf(e); err != nil {
		return err
	}
	if ctx == nil {
		return nilArgument("context")
	}
	g.inTask = g.engine.TaskIn(ctx) != nil
	for _, opt := range opts {
		if opt == nil {
			return nilArgument("group option")
		}
		if err := opt(&g.groupOptions); err != nil {
			return err
		}
	}
	return nil
}

// open readies a group that has been configured. Up to backlog tasks may wait under its limit without
// keeping their submitters waiting.
func (g *Group) open(ctx context.Context, backlog int) {
	if g.limit > 0 {
		g.engine = lanes.NewLimit(g.engine, g.limit, backlog)
	}
	if g.engine.Sheds() {
		g.engine = newTogether(g.engine, 0)
	}
	g.parent, g.scope = ctx, new(groupScope)
	g.scope.Init(task.Tie(ctx))
	g.scope.child.Init(ctx, &g.scope.Scope)
}

// overflowing is the engine of a group that one of the pool's tasks made. It never waits for room, since
// that task holds a worker.
type overflowing struct{ task.Engine }

func (e overflowing) Admit(ctx context.Context, j *task.Job, whenFull task.WhenFull) error {
	if whenFull == task.WaitForRoom {
		whenFull = task.Overflow
	}
	return e.Engine.Admit(ctx, j, whenFull)
}

func (g *Group) check() error {
	if g.engine == nil && g.invalid == nil {
		return notMade("Group", "NewGroup")
	}
	return g.invalid
}

// Go runs fn on the pool. ctx lends its values, or if it is empty the group's context does. A function
// that Go accepts runs even after Shutdown; one that it cannot accept becomes the group's error.
//
// From outside the pool, Go waits for room, under the limit and in the pool, until ctx or the group's
// context ends. With the context of one of the pool's tasks it never waits, so a function may add to its own
// group, even after Shutdown. In a group that one of the pool's tasks made, it waits only under the limit.
// Since Go returns nothing, a function's [OnDrop] is called if it is refused, too.
func (g *Group) Go(ctx context.Context, fn func(context.Context) error, opts ...TaskOption) {
	t, err := g.start(ctx, fn, opts, task.WaitForRoom)
	switch {
	case err == nil:
	case t.Options().OnDrop != nil:
		g.engine.Hold(&t.Job)
		g.engine.Drop(&t.Job, err)
	default:
		t.refuse(err)
	}
}

// TryGo is [Group.Go] if there is room now, under the limit and in the pool, and reports whether it
// accepted fn. Finding no room is not an error of the group. Any other refusal is.
func (g *Group) TryGo(ctx context.Context, fn func(context.Context) error, opts ...TaskOption) bool {
	t, err := g.start(ctx, fn, opts, task.Refuse)
	switch {
	case errors.Is(err, ErrSaturated) && !errors.Is(err, ErrOverloaded) && g.scope.Err() == nil:
		t.refuse(nil)
	case err != nil:
		t.refuse(err)
	}
	return t != nil && err == nil
}

// start returns fn's task, and the error of add. For a bad argument it fails the group and returns no task.
func (g *Group) start(ctx context.Context, fn func(context.Context) error, opts []TaskOption, whenFull task.WhenFull) (*groupFunc, error) {
	if g.check() != nil {
		return nil, nil
	}
	options, err := g.taskOptions(opts)
	if err == nil {
		err = checkSubmission(ctx, fn == nil)
	}
	if err != nil {
		g.fail(err)
		return nil, nil
	}
	t := &groupFunc{fn: fn}
	t.SetOptions(options)
	return t, g.add(ctx, ctx, &t.groupTask, t, whenFull)
}

// add submits a task that ctx lends values to, and waits for room until wait ends. If it fails, the caller
// passes the error to t.refuse.
func (g *Group) add(ctx, wait context.Context, t *groupTask, owner task.Owner, whenFull task.WhenFull) error {
	flags, parent, inTask := task.SharesScope|task.NoEvict, &g.scope.child, g.inTask && !task.IsEmpty(ctx)
	if !g.alwaysRun {
		flags |= task.Tied
	}
	if !task.IsEmpty(ctx) && !isSame(ctx, g.parent) {
		adder := g.engine.TaskIn(ctx)
		if inTask = adder != nil; inTask && adder.Job().Shares(&g.scope.Scope) && g.unfinished() > 0 {
			flags |= task.AfterShutdown
		}
		if adder == nil || ctx != context.Context(adder) || adder.Parent() != context.Context(parent) {
			parent = task.NewChild(ctx, &g.scope.Scope)
		}
	}
	if inTask && whenFull == task.WaitForRoom {
		whenFull = task.Overflow
	}
	t.group = g
	t.Init(parent, owner, flags)
	err := g.engine.Bind(&t.Job)
	if g.track(&t.Job); err != nil {
		return err
	}
	if err := g.scope.Failure(); err != nil && !g.alwaysRun {
		return err
	}
	return g.engine.Admit(wait, &t.Job, whenFull)
}

// isSame is a == b, but false for contexts of a type that might not be comparable.
func isSame(a, b context.Context) bool { return reflect.TypeOf(a).Kind() == reflect.Pointer && a == b }

// track counts j in, and lets Help find it.
func (g *Group) track(j *task.Job) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.tracked) >= g.sweepAt {
		g.tracked = slices.DeleteFunc(g.tracked, (*task.Job).Claimed)
		g.sweepAt = 2*len(g.tracked) + minSweep
		g.tracked = slices.Grow(g.tracked, fewTasks)
	}
	g.tracked = append(g.tracked, j)
	g.added++
}

func (g *Group) unfinished() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.added - g.ended.Load()
}

// fail records an error.
func (g *Group) fail(err error) {
	g.mu.Lock()
	first := len(g.errs) == 0
	if first || g.collect {
		g.errs = append(g.errs, err)
	}
	g.mu.Unlock()
	if first && !g.collect {
		g.scope.Cancel(err)
	}
}

// countOut follows the end of each task that track counted in. It counts and then reads awaited;
// whenIdle does so the other way round.
func (g *Group) countOut() {
	if n, awaited := g.ended.Add(1), g.awaited.Load(); awaited != 0 && n >= awaited {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.closeIfIdle()
	}
}

// closeIfIdle ends the waits if nothing is unfinished, and otherwise says when to look again. The caller holds mu.
func (g *Group) closeIfIdle() bool {
	if g.awaited.Store(g.added); g.ended.Load() != g.added {
		return false
	}
	g.awaited.Store(0)
	g.tracked, g.sweepAt = nil, 0
	if g.idle != nil {
		close(g.idle)
		g.idle = nil
	}
	return true
}

// awaitIdle waits until nothing is unfinished, or returns ErrSelfWait.
func (g *Group) awaitIdle() error {
	g.mu.Lock()
	if !g.closeIfIdle() && g.idle == nil {
		g.idle = make(chan struct{})
	}
	idle, mayBeInside := g.idle, g.idle != nil && g.mayBeRunning()
	g.mu.Unlock()
	switch {
	case idle == nil:
		return nil
	case mayBeInside && g.callerIsInside():
		return ErrSelfWait
	}
	return g.engine.Await(context.Background(), task.Wait{Ready: idle, Helper: (*groupHelper)(g)})
}

// mayBeRunning is false only if no function is running. That spares the shortest waits a look at the stack,
// which the others make while a function works. The caller holds mu.
func (g *Group) mayBeRunning() bool {
	running := g.added - g.ended.Load()
	for _, j := range g.tracked[:min(len(g.tracked), minSweep)] {
		if !j.Claimed() {
			running--
		}
	}
	return running > 0
}

// callerIsInside reports whether the calling goroutine is in the middle of one of the group's functions.
func (g *Group) callerIsInside() bool {
	if r := g.engine.Caller(); r != nil {
		for j := range r.Jobs {
			if j.Shares(&g.scope.Scope) {
				return true
			}
		}
	}
	return false
}

// Wait waits until every function has ended or been dropped, including those that the functions added.
// It returns the first error, panic, refusal or drop, or with [CollectErrors] all of them. What the
// functions did happens before Wait returns. It runs a function only as [Future.Get] would.
//
// From one of the group's own functions it returns [ErrSelfWait] at once, and the group goes on.
func (g *Group) Wait() error {
	if err := g.check(); err != nil {
		return err
	}
	if err := g.awaitIdle(); err != nil {
		return err
	}
	g.scope.Finish()
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.errs) == 1 {
		return g.errs[0]
	}
	return errors.Join(g.errs...)
}

// Join is to Wait as [Future.Join] is to Get. If the group was made with the context of one of the
// pool's tasks and Join is called on a task's goroutine, it first runs the functions that have not started.
// It takes the newest first, which keeps a recursive walk depth-first and its queue short.
func (g *Group) Join() error {
	if g.check() == nil && g.inTask {
		if r := g.engine.Caller(); r != nil {
			g.eachUnstarted(newestFirst, func(j *task.Job) bool { return g.engine.RunInline(r, j) })
		}
	}
	return g.Wait()
}

// groupHelper is a Group as the task.Helper of those who wait for it.
type groupHelper Group

func (h *groupHelper) Help(_ context.Context, r task.Runner) {
	(*Group)(h).eachUnstarted(oldestFirst, func(j *task.Job) bool { return h.engine.RunInline(r, j) })
}

// The orders of eachUnstarted.
const (
	newestFirst = true
	oldestFirst = false
)

// eachUnstarted passes each job that has not started to take, again for as long as that makes progress on
// it. That includes the jobs that are added meanwhile.
func (g *Group) eachUnstarted(newestFirst bool, take func(*task.Job) bool) {
	var left []*task.Job
	g.mu.Lock()
	for n := len(g.tracked); n > 0; n = len(g.tracked) {
		var j *task.Job
		if newestFirst {
			j, g.tracked[n-1], g.tracked = g.tracked[n-1], nil, g.tracked[:n-1]
		} else {
			j, g.tracked[0], g.tracked = g.tracked[0], nil, g.tracked[1:]
		}
		g.mu.Unlock()
		for !j.Claimed() && take(j) {
			continue
		}
		if !j.Claimed() {
			left = append(left, j)
		}
		g.mu.Lock()
	}
	g.tracked = append(g.tracked, left...)
	g.mu.Unlock()
}

// groupTask is what the tasks of a Group and a Map have in common.
type groupTask struct {
	task.Job
	group *Group
}

// end records how the task ended. The error of a dropped one is recorded only if it is news.
func (t *groupTask) end(outcome task.Outcome, err error) {
	g := t.group
	t.group = nil // the task's context may outlive the group
	if err != nil && (outcome != task.Dropped || g.scope.Failure() == nil || !g.droppedAny.Swap(true)) {
		g.fail(err)
	}
	g.countOut()
}

// refuse ends a task that was not accepted.
func (t *groupTask) refuse(err error) {
	t.ClaimNew()
	t.end(task.Dropped, err)
}

// groupFunc is a function given to Go.
type groupFunc struct {
	groupTask
	fn func(context.Context) error
}

func (t *groupFunc) Run(ctx context.Context) error { return t.fn(ctx) }

func (t *groupFunc) Finish(outcome task.Outcome, err error) {
	t.fn = nil
	t.end(outcome, err)
}
