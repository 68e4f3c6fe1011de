package model

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

var (
	errAbandoned = errors.New("the submitter gave up")
	errFailed    = errors.New("the task failed")
	errPanicked  = errors.New("the task panicked")
)

// sentinels is in the order of the bits of a why.
var sentinels = []error{
	executor.ErrSaturated, executor.ErrShutdown, executor.ErrDiscarded, context.Canceled, errAbandoned,
	context.DeadlineExceeded, errFailed, errPanicked, executor.ErrGoexit, executor.ErrOverloaded,
}

func classify(err error) (w why) {
	for bit, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			w |= 1 << bit
		}
	}
	if err != nil && w == 0 {
		return unknown
	}
	return w.plain()
}

func (w why) String() string {
	var matched []error
	for bit, sentinel := range append(sentinels, errors.New("unknown")) {
		if w&(1<<bit) != 0 {
			matched = append(matched, sentinel)
		}
	}
	return fmt.Sprintf("%q", matched)
}

func (d ticks) duration() time.Duration {
	if d == never {
		return math.MaxInt64
	}
	return time.Duration(d) * time.Second
}

func (p policy) real() reject.Policy {
	return [...]reject.Policy{
		abort: reject.Abort(), callerRuns: reject.CallerRuns(), discard: reject.Discard(),
		discardOldest: reject.DiscardOldest(), block: reject.Block(), blockFor: reject.BlockFor(blockLimit.duration()),
	}[p]
}

// pool is what a Pool and a ScheduledPool have in common.
type pool interface {
	executor.Executor
	Shutdown()
	ShutdownNow() []executor.Task
	Close() error
	Drain(context.Context) error
	AwaitTermination(context.Context) error
	State() executor.State
	Remove(func(executor.Task) bool) []executor.Task
	SetCorePoolSize(int) error
	PrestartCoreWorker() bool
	PrestartAllCoreWorkers() int
}

// plainQueue hides the Elastic methods, as a user's queue would lack them.
type plainQueue struct {
	queue.BlockingQueue[executor.Task]
}

// wrappedQueue has all the methods of a built-in queue, but the pool cannot tell that it is one.
type wrappedQueue struct {
	*queue.Linked[executor.Task]
}

// rig is a real pool with tasks that do as they are told.
type rig struct {
	pool      pool
	side      *executor.Pool
	executors [lanes]executor.Executor
	groups    [lanes]*executor.Group
	keys      *executor.Keyed[lane]
	unobserve func() // stops the observer that comes and goes
	ended     context.Context
	closed    chan struct{} // ends every body

	open, before, after, terminated atomic.Int64 // what the factory and the hooks have seen

	mu       sync.Mutex
	puppets  [maxTasks]puppet             // guarded by mu
	waits    [lanes]result                // guarded by mu
	outcomes [executor.Dropped + 1]uint64 // guarded by mu
	reports  uint64                       // guarded by mu
	strange  []string                     // guarded by mu: wrong values, which the model does not track
}

// puppet is a real task.
type puppet struct {
	sight
	orders  chan order
	ctx     context.Context // of its current run
	abandon context.CancelCauseFunc
	future  *future
}

// order is something for a running task to do, or else how it is to end.
type order struct {
	do  func(context.Context)
	end why
}

// future is a Future or a ScheduledFuture of any type.
type future struct {
	done   func() <-chan struct{}
	cancel func() bool
	get    func(context.Context) error
	join   func(context.Context) error
}

type idKey struct{}

func idOf(t executor.Task) id {
	n, _ := t.Context().Value(idKey{}).(id)
	return n
}

func newRig(c setup) (r *rig, err error) {
	r = &rig{closed: make(chan struct{})}
	if r.pool, err = newPool(c, r.options(c)); err != nil {
		return nil, err
	}
	if r.side, err = executor.NewFixed(1, r.countReports()); err != nil {
		return nil, err
	}
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	r.ended = ended
	if c.Observed {
		if _, err = r.pool.Observe(func(t executor.Timing) { r.locked(func() { r.outcomes[t.Outcome]++ }) }); err != nil {
			return nil, err
		}
	}
	return r, r.makeLanes(c)
}

func (r *rig) makeLanes(c setup) (err error) {
	for _, l := range []lane{group0, group1} {
		r.groups[l] = executor.NewGroup(context.Background(), r.pool, given(
			when(c.Slots[l] > 0, executor.Limit(c.Slots[l])),
			when(c.Collects[l], executor.CollectErrors()),
			when(c.AlwaysRuns[l], executor.AlwaysRun()),
		)...)
	}
	r.keys, err = executor.NewKeyed[lane](r.pool, c.Backlog, given(
		when(c.Slots[key0] > 1, executor.PerKey(c.Slots[key0])),
		when(c.Every > 0, executor.RatePerKey(c.Every.duration(), c.Burst)),
	)...)
	if err != nil {
		return err
	}
	r.executors = [lanes]executor.Executor{direct: r.pool, key0: r.keys.For(key0), key1: r.keys.For(key1), sidePool: r.side}
	r.executors[subpool], err = executor.NewSubpool(r.pool, c.Slots[subpool])
	return err
}

func (r *rig) countReports() executor.Option {
	return executor.WithFailureHandler(func(executor.Task, error) { r.locked(func() { r.reports++ }) })
}

// given returns the values whose conditions hold.
func given[T any](choices ...conditional[T]) (values []T) {
	for _, c := range choices {
		if c.holds {
			values = append(values, c.value)
		}
	}
	return values
}

type conditional[T any] struct {
	holds bool
	value T
}

func when[T any](holds bool, value T) conditional[T] { return conditional[T]{holds, value} }

func (r *rig) options(c setup) []executor.Option {
	return given(
		when(true, executor.WithKeepAlive(c.KeepAlive.duration())),
		when(true, executor.WithPolicy(c.Policy.real())),
		when(true, r.countReports()),
		when(c.CoreTimeout, executor.WithCoreTimeout()),
		when(c.Sheds, executor.WithShedding()),
		when(c.GrowFirst, executor.WithGrowFirst()),
		when(c.DropDelayed, executor.WithDropDelayedOnShutdown()),
		when(c.KeepPeriodic, executor.WithKeepPeriodicOnShutdown()),
		when(c.Factory, executor.WithFactory(factory.NewLocal(
			func(context.Context) (int64, error) { return r.open.Add(1), nil },
			func(int64) { r.open.Add(-1) },
		))),
		when(c.Hooks, executor.WithHooks(executor.Hooks{
			BeforeExecute: func(context.Context, executor.Task) { r.before.Add(1) },
			AfterExecute:  func(context.Context, executor.Task, error) { r.after.Add(1) },
			Terminated:    func() { r.terminated.Add(1) },
		})),
	)
}

func newPool(c setup, opts []executor.Option) (pool, error) {
	var q queue.BlockingQueue[executor.Task]
	bounded := append([]executor.Option{executor.WithQueueCapacity(c.Capacity)}, opts...)
	switch c.Kind {
	case "fixed":
		return executor.NewFixed(c.Core, bounded...)
	case "cached":
		return executor.NewCached(opts...)
	case "single":
		return executor.NewSingle(bounded...)
	case "scheduled":
		return executor.NewScheduled(c.Core, bounded...)
	case "array":
		q = queue.NewArray[executor.Task](c.Capacity)
	case "linked":
		q = queue.NewLinked[executor.Task](c.Capacity)
	case "priority":
		q = queue.NewPriority(c.Capacity, executor.ByPriority)
	case "plain":
		q = plainQueue{queue.NewLinked[executor.Task](c.Capacity)}
	case "wrapped":
		q = wrappedQueue{queue.NewLinked[executor.Task](c.Capacity)}
	default:
		q = queue.NewSynchronous[executor.Task]()
	}
	return executor.New(c.Core, c.Max, q, opts...)
}

func (r *rig) locked(fn func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fn()
}

func (r *rig) puppet(t id) (p puppet) {
	r.locked(func() { p = r.puppets[t] })
	return p
}

func (r *rig) expect(ok bool, format string, args ...any) {
	if !ok {
		r.locked(func() { r.strange = append(r.strange, fmt.Sprintf(format, args...)) })
	}
}

// body is every task's function.
func (r *rig) body(ctx context.Context, t id, req request) error {
	p := &r.puppets[t]
	lent, _ := ctx.Value(idKey{}).(id)
	r.expect(req.Bare && lent == 0 || !req.Bare && lent == t, "task %d sees the values of task %d", t, lent)
	r.locked(func() { p.Runs, p.Running, p.ctx = p.Runs+1, true, ctx })
	defer r.locked(func() { p.Running = false })
	for {
		var o order
		select {
		case o = <-p.orders:
		case <-r.closed:
		}
		switch {
		case o.do != nil:
			r.locked(func() { p.Busy = true })
			o.do(ctx)
			r.locked(func() { p.Busy = false })
			continue
		case o.end == canceled && classify(context.Cause(ctx)) == timedOut:
			return context.Cause(ctx)
		case o.end == canceled:
			return ctx.Err()
		case o.end == failed:
			return fmt.Errorf("task %d: %w", t, errFailed) // or it could be taken for the cause of its context
		case o.end == panicked:
			panic(errPanicked)
		case o.end == exited:
			runtime.Goexit()
		}
		return nil
	}
}

// submit makes the call that req describes, from a new goroutine or from the task that req names.
func (r *rig) submit(t id, req request) {
	p := &r.puppets[t]
	p.orders = make(chan order)
	call := func(ctx context.Context) {
		if !req.Bare {
			ctx = context.WithValue(ctx, idKey{}, t)
		}
		f, err := r.enter(ctx, t, req)
		r.locked(func() { p.Returned, p.Refusal, p.future = true, classify(err), f })
	}
	ctx := context.Background()
	if !req.Bare && !req.Lends {
		if ctx, p.abandon = context.WithCancelCause(ctx); req.Ended {
			p.abandon(errAbandoned)
		}
	}
	switch {
	case req.Lends:
		r.tell(req.Adder, call)
	case req.Adder != 0:
		r.tell(req.Adder, func(context.Context) { call(ctx) })
	default:
		go call(ctx)
	}
}

// tell makes the running task t call fn with its context.
func (r *rig) tell(t id, fn func(context.Context)) { r.puppets[t].orders <- order{do: fn} }

func (r *rig) enter(ctx context.Context, t id, req request) (*future, error) {
	opts := given(
		when(req.Priority != 0, executor.Priority(int(req.Priority))),
		when(req.OnFull != inherit, executor.OnFull(req.OnFull.real())),
		when(req.Timeout, executor.Timeout(runLimit.duration())),
		when(req.MaxWait, executor.MaxWait(maxWait.duration())),
		when(req.CatchUp, executor.CatchUp()),
		when(req.Fragile, executor.StopOnFailure()),
		when(req.OnDrop, executor.OnDrop(func(err error) {
			r.expect(r.pool.State() < executor.Tidying || req.Lane == sidePool || req.Entry == groupGo && !r.puppet(t).Returned,
				"task %d was told of its drop after termination", t)
			p := &r.puppets[t]
			r.locked(func() { p.Notices, p.Notice = p.Notices+1, classify(err) })
		})),
	)
	call := func(ctx context.Context) error { return r.body(ctx, t, req) }
	run := func(ctx context.Context) { _ = call(ctx) }
	compute := func(ctx context.Context) (id, error) { return t, call(ctx) }
	scheduled, _ := r.pool.(*executor.ScheduledPool)

	switch req.Entry {
	case execute:
		if req.Lane == key0 {
			return nil, r.keys.Execute(ctx, key0, run, opts...)
		}
		return nil, r.executors[req.Lane].Execute(ctx, run, opts...)
	case groupGo:
		r.groups[req.Lane].Go(ctx, call, opts...)
		return nil, nil
	case groupTryGo:
		if !r.groups[req.Lane].TryGo(ctx, call, opts...) {
			return nil, errors.New("TryGo returned false")
		}
		return nil, nil
	case submit:
		f, err := executor.Submit(ctx, r.executors[req.Lane], compute, opts...)
		return erase(r, t, f, err)
	case schedule:
		f, err := executor.Schedule(ctx, scheduled, req.Delay.duration(), compute, opts...)
		return erase(r, t, f, err)
	}
	start := scheduled.ScheduleWithFixedDelay
	if req.Entry == fixedRate {
		start = scheduled.ScheduleAtFixedRate
	}
	f, err := start(ctx, req.Delay.duration(), req.Period.duration(), call, opts...)
	return erase(r, struct{}{}, f, err)
}

type futureOf[T any] interface {
	Get(context.Context) (T, error)
	Join(context.Context) (T, error)
	Done() <-chan struct{}
	Cancel() bool
}

// erase hides f's type, and checks that a successful f gives want.
func erase[T comparable](r *rig, want T, f futureOf[T], err error) (*future, error) {
	if err != nil {
		return nil, err
	}
	check := func(got T, err error) error {
		r.expect(err != nil || got == want, "the future of task %v gave %v", want, got)
		return err
	}
	return &future{
		done:   f.Done,
		cancel: f.Cancel,
		get:    func(ctx context.Context) error { return check(f.Get(ctx)) },
		join:   func(ctx context.Context) error { return check(f.Join(ctx)) },
	}, nil
}

// wait makes the running task t wait as w says. It calls Join in place of Get if joins is set.
func (r *rig) wait(t id, w wait, joins bool) {
	f := r.puppet(w.awaits).future
	r.tell(t, func(ctx context.Context) {
		if !w.heedsTask {
			ctx = context.Background()
		}
		if w.deadline > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, w.deadline.duration())
			defer cancel()
		}
		var err error
		switch {
		case w.group != direct:
			err = r.awaitGroup(w.group)
		case joins:
			err = f.join(ctx)
		default:
			err = f.get(ctx)
		}
		r.locked(func() { r.puppets[t].Waited = classify(err) })
	})
}

func (r *rig) awaitGroup(l lane) error {
	err := r.groups[l].Wait()
	r.locked(func() { r.waits[l] = result{Settled: true, Err: classify(err)} })
	return err
}

// toggleObserver adds an observer that does nothing, or takes it away.
func (r *rig) toggleObserver() (err error) {
	if stop := r.unobserve; stop != nil {
		r.unobserve = nil
		stop()
		return nil
	}
	r.unobserve, err = r.pool.Observe(func(executor.Timing) {})
	return err
}

// view lets the pool come to rest and looks at it. To ask it questions must change nothing.
func (r *rig) view(deep bool) view {
	v := r.glance()
	if deep {
		answers := r.ask()
		r.expect(r.glance() == v && r.pool.Stats() == answers.Stats, "to look at the pool changed it")
		v.answers = answers
	}
	return v
}

func (r *rig) glance() view {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	v := view{State: r.pool.State(), Reports: r.reports, Outcomes: r.outcomes, Groups: r.waits}
	for t := range r.puppets {
		v.Tasks[t] = r.puppets[t].sight
	}
	return v
}

func (r *rig) ask() answers {
	a := answers{Stats: r.pool.Stats(), KeysIdle: r.keys.Wait(r.ended) == nil}
	r.expect((r.pool.AwaitTermination(r.ended) == nil) == (r.pool.State() == executor.Terminated), "AwaitTermination and State disagree")
	for t := range id(maxTasks) {
		p := r.puppet(t)
		if p.Running {
			a.Causes[t] = classify(context.Cause(p.ctx))
			r.expect((p.ctx.Err() == nil) == (a.Causes[t] == 0), "the Err and the Cause of task %d disagree", t)
		}
		if p.future == nil {
			continue
		}
		select {
		case <-p.future.done():
			a.Results[t] = result{Settled: true, Err: classify(p.future.get(r.ended))}
		default:
		}
	}
	return a
}
