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
	context.DeadlineExceeded, errFailed, errPanicked, executor.ErrGoexit,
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
	return w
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

// rig is a real pool with tasks that do as they are told.
type rig struct {
	pool   pool
	groups [groups]*executor.Group
	keys   *executor.Keyed[uint8]
	ended  context.Context
	closed chan struct{} // ends every body

	open, before, after, terminated atomic.Int64 // what the factory and the hooks have seen

	mu      sync.Mutex
	puppets [maxTasks]puppet // guarded by mu
	waits   [groups]ending   // guarded by mu
	reports int              // guarded by mu
	strange []string         // guarded by mu: wrong values, which the model does not track
}

// puppet is a real task.
type puppet struct {
	sight
	notices ending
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
	join   func(context.Context)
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
	for lane := range r.groups {
		var opts []executor.GroupOption
		if c.Limits[lane] > 0 {
			opts = append(opts, executor.Limit(c.Limits[lane]))
		}
		if c.Collects[lane] {
			opts = append(opts, executor.CollectErrors())
		}
		r.groups[lane] = executor.NewGroup(context.Background(), r.pool, opts...)
	}
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	r.ended = ended
	r.keys, err = executor.NewKeyed[uint8](r.pool, c.Backlog)
	return r, err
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
		when(true, executor.WithFailureHandler(func(executor.Task, error) { r.locked(func() { r.reports++ }) })),
		when(c.CoreTimeout, executor.WithCoreTimeout()),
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
			o.do(ctx)
			continue
		case o.end == failed:
			return errFailed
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
	switch {
	case req.Adder != 0:
		r.puppets[req.Adder].orders <- order{do: call}
	case req.Bare:
		go call(context.Background())
	default:
		ctx, cancel := context.WithCancelCause(context.Background())
		if p.abandon = cancel; req.Ended {
			cancel(errAbandoned)
		}
		go call(ctx)
	}
}

func (r *rig) enter(ctx context.Context, t id, req request) (*future, error) {
	opts := given(
		when(req.Priority != 0, executor.Priority(int(req.Priority))),
		when(req.OnFull != inherit, executor.OnFull(req.OnFull.real())),
		when(req.Timeout, executor.Timeout(runLimit.duration())),
		when(req.CatchUp, executor.CatchUp()),
		when(req.Fragile, executor.StopOnFailure()),
		when(req.OnDrop, executor.OnDrop(func(err error) {
			r.expect(r.pool.State() < executor.Tidying, "task %d was told of its drop after termination", t)
			n := &r.puppets[t].notices
			r.locked(func() { n.Notices, n.Notice = n.Notices+1, classify(err) })
		})),
	)
	call := func(ctx context.Context) error { return r.body(ctx, t, req) }
	run := func(ctx context.Context) { _ = call(ctx) }
	compute := func(ctx context.Context) (id, error) { return t, call(ctx) }
	scheduled, _ := r.pool.(*executor.ScheduledPool)

	switch req.Entry {
	case execute:
		return nil, r.pool.Execute(ctx, run, opts...)
	case keyedExecute:
		return nil, r.keys.Execute(ctx, req.Lane, run, opts...)
	case groupGo:
		r.groups[req.Lane].Go(ctx, call)
		return nil, nil
	case submit:
		f, err := executor.Submit(ctx, r.pool, compute, opts...)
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
		join:   func(ctx context.Context) { _ = check(f.Join(ctx)) },
	}, nil
}

func (r *rig) join(t, other id) {
	p, f := &r.puppets[t], r.puppet(other).future
	p.orders <- order{do: func(ctx context.Context) {
		r.locked(func() { p.Joining = true })
		defer r.locked(func() { p.Joining = false })
		f.join(ctx)
	}}
}

func (r *rig) wait(lane uint8) {
	go func() {
		err := r.groups[lane].Wait()
		r.locked(func() { r.waits[lane] = ending{Settled: true, Err: classify(err)} })
	}()
}

// view lets the pool come to rest and looks at it.
func (r *rig) view(deep bool) view {
	synctest.Wait()
	if deep {
		r.pool.Stats()
		synctest.Wait()
	}
	v := view{State: r.pool.State()}
	var puppets [maxTasks]puppet
	r.locked(func() { v.Reports, v.Groups, puppets = r.reports, r.waits, r.puppets })
	for t, p := range puppets {
		if v.Tasks[t] = p.sight; p.Running {
			v.Tasks[t].Cause = classify(context.Cause(p.ctx))
			r.expect((p.ctx.Err() == nil) == (v.Tasks[t].Cause == 0), "the Err and the Cause of task %d disagree", t)
		}
		if deep {
			v.Endings[t] = r.endingOf(&p)
		}
	}
	if deep {
		v.Stats, v.KeysIdle = r.pool.Stats(), r.keys.Wait(r.ended) == nil
		r.expect((r.pool.AwaitTermination(r.ended) == nil) == (v.State == executor.Terminated), "AwaitTermination and State disagree")
	}
	return v
}

func (r *rig) endingOf(p *puppet) ending {
	e := p.notices
	if p.future != nil {
		select {
		case <-p.future.done():
			e.Settled, e.Err = true, classify(p.future.get(r.ended))
		default:
		}
	}
	return e
}
