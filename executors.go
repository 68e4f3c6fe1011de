package executor

import (
	"github.com/executor/executor/queue"
)

// The presets' limits stop a runaway submitter before it exhausts memory.
const (
	presetCapacity = 1 << 24
	cachedWorkers  = 1 << 20
)

// preset is what a pool promises beyond the general rules.
type preset uint8

const (
	general preset = iota
	single
	scheduled
)

// keepsOrder reports whether no task may overtake the queue on its way to a new worker.
func (k preset) keepsOrder() bool { return k != general }

// NewFixed returns a pool of up to n workers that never expire, over a queue of 16,777,216 tasks.
func NewFixed(n int, opts ...Option) (*Pool, error) {
	if n < 1 {
		return nil, badArgument("the number of workers", n, "at least 1")
	}
	return newPool(general, n, n, opts, fifoQueue(presetCapacity))
}

// NewCached returns a pool without a queue. It starts a worker whenever none is free, up to
// 1,048,576, and retires each after the keep-alive.
func NewCached(opts ...Option) (*Pool, error) {
	return newPool(general, 0, cachedWorkers, opts, fifoQueue(0))
}

// NewSingle returns a pool that runs one task at a time, in the order of submission, over a queue
// of 16,777,216 tasks. Only Join overtakes. It refuses resizing and the caller-runs policy.
func NewSingle(opts ...Option) (*Pool, error) {
	return newPool(single, 1, 1, opts, fifoQueue(presetCapacity))
}

// NewScheduled returns a pool of core workers over a queue of 16,777,216 tasks in order of their
// due times. With core 0 it has one worker while it has tasks.
func NewScheduled(core int, opts ...Option) (*ScheduledPool, error) {
	s := new(ScheduledPool)
	p, err := newPool(scheduled, core, max(core, 1), opts, func(p *Pool, c *config) (queue.BlockingQueue[Task], error) {
		capacity := c.capacityOr(presetCapacity)
		if capacity == 0 {
			return nil, badArgument("queue capacity", 0, "at least 1 in a scheduled pool")
		}
		return p.delayQueue(capacity), nil
	})
	if err != nil {
		return nil, err
	}
	s.pool = p
	return s, nil
}

func fifoQueue(capacity int) func(*Pool, *config) (queue.BlockingQueue[Task], error) {
	return func(_ *Pool, c *config) (queue.BlockingQueue[Task], error) {
		if n := c.capacityOr(capacity); n > 0 {
			return queue.NewLinked[Task](n), nil
		}
		return queue.NewSynchronous[Task](), nil
	}
}
