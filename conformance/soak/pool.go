package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

// pool is what a Pool and a ScheduledPool have in common.
type pool interface {
	executor.Executor
	Shutdown()
	ShutdownNow() []executor.Task
	Drain(context.Context) error
	Close() error
	Running() []executor.RunningTask
	Remove(func(executor.Task) bool) []executor.Task
	SetCorePoolSize(int) error
	PrestartAllCoreWorkers() int
}

// plainQueue hides the Elastic methods, as a user's queue would lack them.
type plainQueue struct {
	queue.BlockingQueue[executor.Task]
}

// wrappedQueue has all the methods of a built-in queue, but the pool cannot tell that it is one.
type wrappedQueue struct {
	*queue.Array[executor.Task]
}

var (
	errFactory = errors.New("soak: the factory failed")
	errHook    = errors.New("soak: the hook panicked")
)

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func oneIn(rng *rand.Rand, n int) bool { return rng.IntN(n) == 0 }

func randomSizes(rng *rand.Rand) (core, maximum int) {
	maximum = oneOf(rng, 1, 2, 2, 3, 4, 8, 64)
	return rng.IntN(maximum + 1), maximum
}

func randomCapacity(rng *rand.Rand) int { return oneOf(rng, 1, 2, 16, 256, 1024, 4096) }

func randomKeepAlive(rng *rand.Rand) time.Duration {
	return oneOf(rng, 0, time.Microsecond, 100*time.Microsecond, time.Hour)
}

// makePool gives the round a random pool and a title that describes it.
func (r *round) makePool() (err error) {
	rng := r.rng
	kind := oneOf(rng, "array", "linked", "unbounded", "priority", "synchronous", "plain", "wrapped", "fixed", "cached", "single", "scheduled")
	core, maximum := randomSizes(rng)
	capacity, keepAlive := randomCapacity(rng), randomKeepAlive(rng)
	r.single = kind == "single"
	r.title = fmt.Sprintf("%s, core %d, maximum %d, capacity %d, keep-alive %v", kind, core, maximum, capacity, keepAlive)

	opts := []executor.Option{
		executor.WithKeepAlive(keepAlive),
		executor.WithPolicy(r.randomPolicy(rng)),
		executor.WithFailureHandler(r.onFailure),
	}
	maybe := func(name string, possible bool, opt executor.Option) bool {
		chosen := oneIn(rng, 4) && possible
		if chosen {
			opts = append(opts, opt)
			r.title += ", " + name
		}
		return chosen
	}
	maybe("core time-out", keepAlive > 0, executor.WithCoreTimeout())
	maybe("grow-first", !r.single && kind != "scheduled", executor.WithGrowFirst())
	maybe("failing factory", true, executor.WithFactory(factory.Func(r.prepare)))
	maybe("panicking hook", true, executor.WithHooks(executor.Hooks{BeforeExecute: r.beforeExecute}))
	maybe("shedding", true, executor.WithShedding())
	if maybe("watchdog", !r.busy, executor.WithWatchdog(time.Millisecond)) {
		r.watched = make(chan struct{})
	}
	r.intercepts = maybe("interceptor", true, executor.WithInterceptor(r.intercept))
	maybe("drop delayed", kind == "scheduled", executor.WithDropDelayedOnShutdown())
	maybe("keep periodic", kind == "scheduled", executor.WithKeepPeriodicOnShutdown())

	bounded := executor.WithQueueCapacity(capacity)
	switch kind {
	case "fixed":
		r.pool, err = executor.NewFixed(maximum, opts...)
	case "cached":
		r.pool, err = executor.NewCached(opts...)
	case "single":
		r.pool, err = executor.NewSingle(append(opts, bounded)...)
	case "scheduled":
		r.pool, err = executor.NewScheduled(core, append(opts, bounded)...)
	default:
		r.pool, err = executor.New(core, maximum, newQueue(kind, capacity), opts...)
	}
	return err
}

func newQueue(kind string, capacity int) queue.BlockingQueue[executor.Task] {
	switch kind {
	case "array":
		return queue.NewArray[executor.Task](capacity)
	case "linked":
		return queue.NewLinked[executor.Task](capacity)
	case "priority":
		return queue.NewPriority(capacity, executor.ByPriority)
	case "synchronous":
		return queue.NewSynchronous[executor.Task]()
	case "plain":
		return plainQueue{queue.NewLinked[executor.Task](min(capacity, 16))} // an eviction scans it
	case "wrapped":
		return wrappedQueue{queue.NewArray[executor.Task](min(capacity, 16))}
	default:
		return queue.NewLinked[executor.Task](queue.Unbounded)
	}
}

func (r *round) randomPolicy(rng *rand.Rand) reject.Policy {
	policy := oneOf(rng, reject.Abort(), reject.CallerRuns(), reject.Discard(), reject.DiscardOldest(),
		reject.Block(), reject.Block(), reject.BlockFor(20*time.Microsecond))
	if r.single && policy == reject.CallerRuns() {
		policy = reject.Block()
	}
	return counted{policy, r}
}

// counted is a policy that counts the rejections that the pool should.
type counted struct {
	policy reject.Policy
	round  *round
}

func (c counted) Waits() bool {
	w, ok := c.policy.(interface{ Waits() bool })
	return ok && w.Waits()
}

func (c counted) Reject(ctx context.Context, s reject.Submission) error {
	watched := &watchedSubmission{Submission: s}
	err := c.policy.Reject(ctx, watched)
	if !watched.admitted {
		c.round.rejected.Add(1)
		c.round.yield() // or most tasks would never reach a worker
	}
	return err
}

type watchedSubmission struct {
	reject.Submission
	admitted bool
}

func (s *watchedSubmission) Retry() (_ bool, err error) {
	s.admitted, err = s.Submission.Retry()
	return s.admitted, err
}

func (s *watchedSubmission) Wait(ctx context.Context) error {
	err := s.Submission.Wait(ctx)
	s.admitted = err == nil
	return err
}

// prepare is a factory that fails for three workers in sixteen, once in each way that it can.
func (r *round) prepare(ctx context.Context, w factory.Worker) (context.Context, func(), error) {
	way := w.ID % 16
	if way != 3 && way != 4 && way != 9 {
		r.uncleaned.Add(1)
		return ctx, func() { r.uncleaned.Add(-1) }, nil
	}
	r.counts[factoryFailures].Add(1)
	switch way {
	case 4:
		panic(errFactory)
	case 9:
		runtime.Goexit()
	}
	return nil, nil, errFactory
}

func (r *round) beforeExecute(context.Context, executor.Task) {
	if r.hooked.Add(1)%5000 == 0 {
		panic(errHook)
	}
}

func (r *round) onFailure(_ executor.Task, err error) {
	if errors.Is(err, errPanic) {
		r.panicsReported.Add(1)
	}
	if errors.As(err, new(*executor.StuckError)) && r.counts[stuck].Add(1) == 1 {
		close(r.watched)
	}
}

type interceptedKey struct{}

func (r *round) intercept(ctx context.Context, _ executor.Task, next func(context.Context) error) error {
	r.counts[intercepted].Add(1)
	return next(context.WithValue(ctx, interceptedKey{}, r))
}

// ceiling is a pool's maximum during one stretch of time. A task is held to the highest ceiling
// from its submission to its start.
type ceiling struct {
	maximum int64
	next    atomic.Pointer[ceiling]
}

func (c *ceiling) allows(running int64) bool {
	for ; c != nil; c = c.next.Load() {
		if running <= c.maximum {
			return true
		}
	}
	return false
}
