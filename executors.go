package executor

import (
	"errors"

	"github.com/executor/executor/factory"
	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/internal/shed"
	"github.com/executor/executor/internal/task"
	"github.com/executor/executor/queue"
)

// The presets' limits stop a runaway submitter before it exhausts memory.
const (
	presetCapacity = 1 << 24
	cachedWorkers  = 1 << 20
)

// NewFixed returns a pool of up to n workers that never expire, over a queue of 16,777,216 tasks.
func NewFixed(n int, opts ...Option) (*Pool, error) {
	if n < 1 {
		return nil, badArgument("the number of workers", n, "at least 1")
	}
	return newFIFOPool(n, n, presetCapacity, fixed{}, opts)
}

// NewCached returns a pool without a queue. It starts a worker whenever none is free, up to
// 1,048,576, and retires each after the keep-alive. If it is given a queue, it uses that only at its maximum.
func NewCached(opts ...Option) (*Pool, error) {
	return newFIFOPool(0, cachedWorkers, 0, fixed{growFirst: true}, opts)
}

// NewSingle returns a pool that runs one task at a time, in the order of submission, over a queue
// of 16,777,216 tasks. Only a task that the running one waits for overtakes. It refuses resizing and the
// caller-runs policy.
func NewSingle(opts ...Option) (*Pool, error) {
	return newFIFOPool(1, 1, presetCapacity, fixed{keepsOrder: true, serial: true}, opts)
}

func newFIFOPool(core, maximum, capacity int, preset fixed, opts []Option) (*Pool, error) {
	c, err := newConfig(core, maximum, preset, opts)
	if err != nil {
		return nil, err
	}
	if capacity = c.capacityOr(capacity); capacity == 0 {
		return newPool(c, queue.NewSynchronous[Task]()), nil
	}
	return newPool(c, queue.NewLinked[Task](capacity)), nil
}

// NewScheduled returns a pool of core workers over a queue of 16,777,216 tasks in order of their
// due times. With core 0 it has one worker while it has tasks.
func NewScheduled(core int, opts ...Option) (*ScheduledPool, error) {
	c, err := newConfig(core, max(core, 1), fixed{keepsOrder: true, dueOrder: true}, opts)
	if err != nil {
		return nil, err
	}
	capacity := c.capacityOr(presetCapacity)
	if capacity == 0 {
		return nil, badArgument("queue capacity", 0, "at least 1 in a scheduled pool")
	}
	q := extras.NewDelay(queue.NewDelay[Task], capacity, c.shared.Origin, func(t Task) extras.Due {
		if j := t.job(); j.Is(task.Delayed) {
			return extras.Due{At: j.Due, Wall: j.Is(task.WallClock)}
		}
		return extras.Due{At: c.shared.Now()}
	})
	return &ScheduledPool{newPool(c, q)}, nil
}

// fixed is the part of a pool's configuration that never changes.
type fixed struct {
	// A preset promises these.
	keepsOrder bool // no task skips the queue on its way to a new worker
	serial     bool // no two tasks ever run at once
	dueOrder   bool // the queue yields tasks by their due times

	growFirst    bool
	dropDelayed  bool
	keepPeriodic bool
	factories    []factory.Factory // those given, which follow factory.Labels
	hooks        []Hooks
	onFailure    func(Task, error)
	interceptors []interceptor
	watchdog     *watchdog     // nil without one
	shedder      *shed.Shedder // nil without WithShedding
	describesAll bool          // every task has a context of its own, for the three above
}

// checkOptions finds the options that can have no effect on this kind of pool.
func (f *fixed) checkOptions() error {
	switch {
	case !f.dueOrder && (f.dropDelayed || f.keepPeriodic):
		return errors.New("executor: WithDropDelayedOnShutdown and WithKeepPeriodicOnShutdown are for NewScheduled")
	case f.keepsOrder && f.growFirst:
		return errors.New("executor: WithGrowFirst has no effect on NewSingle or NewScheduled, which never grow past core")
	}
	return nil
}
