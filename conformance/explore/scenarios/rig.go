package main

import (
	"context"
	"errors"
	"time"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
)

// tick is every keep-alive, delay and period.
const tick = time.Second

var background = context.Background()

// engine is what a Pool and a ScheduledPool share.
type engine interface {
	executor.Executor
	Shutdown()
	State() executor.State
}

// rig is one pool and a record of what was asked of it. Only one goroutine runs at a time, so the
// record needs no lock.
type rig struct {
	kind      queueKind
	engine    engine
	pool      *executor.Pool
	scheduled *executor.ScheduledPool

	maximum   int // the most that it may be now
	room      int // the least that maximum + capacity has been
	growFirst bool
	watchdog  bool
	expected  error // what the failure handler may be told

	gate    chan struct{}
	opened  bool
	events  sched.Int64
	tasks   []*task
	bodies  map[int]int // how many each goroutine is in the middle of
	running int         // goroutines that are in a body, other than as its submitter
	racers  int         // functions given to race that have not returned
	reports int
	bulk    bool // a group or a bulk call does not say which functions it accepted
}

func newRig(kind queueKind) *rig {
	return &rig{kind: kind, gate: make(chan struct{}), bodies: map[int]int{}}
}

func check(ok bool, format string, args ...any) {
	if !ok {
		sched.Failf(format, args...)
	}
}

func must(err error) { check(err == nil, "unexpected error: %v", err) }

// oneOf checks that err matches one of the allowed errors, among which nil stands for success.
func oneOf(err error, allowed ...error) {
	for _, target := range allowed {
		if errors.Is(err, target) {
			return
		}
	}
	sched.Failf("got error %v, want one of %v", err, allowed)
}

// event comes before each use of the record during a race. It lets the scheduler order those uses,
// and returns this one's place in the order.
func (r *rig) event() int64 { return r.events.Add(1) }

func (r *rig) options(opts []executor.Option) []executor.Option {
	return append(opts, executor.WithName("toy"), executor.WithFailureHandler(func(_ executor.Task, err error) {
		r.reports++
		check(errors.Is(err, r.expected) || r.watchdog && errors.As(err, new(*executor.StuckError)), "the failure handler was told of %v", err)
	}))
}

// start makes the pool. A synchronous queue ignores capacity.
func (r *rig) start(core, maximum, capacity int, opts ...executor.Option) {
	q := r.kind.make(capacity)
	p, err := executor.New(core, maximum, q, r.options(append([]executor.Option{executor.WithKeepAlive(tick)}, opts...))...)
	must(err)
	r.engine, r.pool, r.maximum, r.room = p, p, maximum, maximum+q.Cap()
}

func (r *rig) startGrowFirst(core, maximum, capacity int) {
	r.start(core, maximum, capacity, executor.WithGrowFirst())
	r.growFirst = true
}

func (r *rig) startScheduled(core int, opts ...executor.Option) {
	p, err := executor.NewScheduled(core, r.options(append(opts, executor.WithKeepAlive(tick)))...)
	must(err)
	r.engine, r.scheduled, r.maximum = p, p, max(core, 1)
	r.room = r.maximum + p.Stats().QueueCap
}

// idle leaves n workers asleep in the queue, whatever core is.
func (r *rig) idle(n int) {
	core := r.pool.Stats().CorePoolSize
	must(r.pool.SetCorePoolSize(n))
	r.pool.PrestartAllCoreWorkers()
	must(r.pool.SetCorePoolSize(core))
	sched.Settle()
}

// occupy gives n workers a task that lasts until the gate opens.
func (r *rig) occupy(n int) {
	for range n {
		must(r.execute(r.held))
		sched.Settle()
	}
}

// saturate occupies every worker and fills the queue.
func (r *rig) saturate() {
	r.occupy(r.maximum)
	for range r.room - r.maximum {
		must(r.execute(nothing))
	}
}

func (r *rig) resize(core, maximum int) {
	r.event()
	r.room += min(maximum-r.maximum, 0)
	r.maximum = max(r.maximum, maximum)
	must(r.pool.Resize(core, maximum))
	r.event()
	r.maximum = maximum
}

// open lets the held tasks return.
func (r *rig) open() {
	if !r.opened {
		r.opened = true
		close(r.gate)
	}
}

func (r *rig) shutdownNow() { r.pool.ShutdownNow() }

func (r *rig) removeAll() { r.pool.Remove(func(executor.Task) bool { return true }) }

func advance() { sched.Advance(tick) }

// race runs the functions against each other and the workers until all have blocked or ended.
func (r *rig) race(fns ...func()) {
	for i, fn := range fns {
		fns[i] = r.racer(fn)
	}
	sched.Race(fns...)
	r.checkAtRest()
}

// racer counts fn among the calls that must return.
func (r *rig) racer(fn func()) func() {
	r.racers++
	return func() {
		fn()
		r.racers--
	}
}

// checkAtRest checks that nothing waits which could go on, and that the figures are exact.
func (r *rig) checkAtRest() {
	s := r.engine.Stats()
	check(s.ActiveCount == r.running, "%d tasks are running, but the figures say %v", r.running, s)
	check(s.PoolSize <= max(s.MaximumPoolSize, s.ActiveCount), "an idle worker is beyond maximum: %v", s)
	if s.QueueLen > 0 {
		check(s.PoolSize > 0, "a task is queued with no worker: %v", s)
		check(r.kind == delay || s.ActiveCount == s.PoolSize, "a task waits while a worker sleeps: %v", s)
		check(!r.growFirst || s.PoolSize >= s.MaximumPoolSize, "a task waits while a grow-first pool could grow: %v", s)
	}
	if s.BlockedSubmitters > 0 {
		check(r.engine.State() == executor.Running, "a submitter is still blocked after shutdown: %v", s)
		check(s.ActiveCount >= s.MaximumPoolSize && s.QueueLen >= s.QueueCap, "a submitter is blocked while there is room: %v", s)
	}
}

// finish lets everything end, checks every task's fate, and then checks that the pool terminates.
func (r *rig) finish() {
	r.open()
	sched.Settle()
	r.checkAtRest()
	check(r.racers == 0, "a call hangs")
	r.checkFates()

	r.engine.Shutdown()
	sched.Settle()
	s := r.engine.Stats()
	check(r.engine.State() == executor.Terminated, "the pool is stuck in %v: %v", r.engine.State(), s)
	check(s.PoolSize == 0 && s.TaskCount == s.CompletedTaskCount, "after termination the figures say %v", s)
}
