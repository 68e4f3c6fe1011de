package executor

import (
	"cmp"
	"context"
	"math"
	"reflect"
	"time"

	"github.com/executor/executor/factory"
	"github.com/executor/executor/internal/task"
	"github.com/executor/executor/reject"
)

// Option configures a pool as it is made.
type Option func(*config) error

// Hooks are called around each task that a worker runs, and at the pool's end. Any may be nil.
type Hooks struct {
	// BeforeExecute runs before the task, on its goroutine and with its context. A panic in it
	// drops the task with that error. A future that is cancelled meanwhile is dropped too, and
	// AfterExecute hears of that.
	BeforeExecute func(context.Context, Task)
	// AfterExecute runs after the task and before its future settles. It gets the task's error,
	// which for a panic is a [*PanicError]. A panic in it goes to the failure handler.
	AfterExecute func(context.Context, Task, error)
	// Terminated runs once, after the last worker's cleanup and before AwaitTermination returns.
	Terminated func()
}

type config struct {
	fixed
	settings
	shared   task.Pool
	capacity *int
}

func newConfig(core, maximum int, preset fixed, opts []Option) (*config, error) {
	c := &config{
		fixed:    preset,
		settings: settings{core: core, maximum: maximum, keepAlive: time.Minute, policy: reject.Abort(), lastDue: math.MaxInt64},
		shared:   task.Pool{Name: "pool", Origin: time.Now().Add(-1)}, // so that the clock never reads 0
	}
	for _, opt := range opts {
		if opt == nil {
			return nil, nilArgument("option")
		}
		if err := opt(c); err != nil {
			return nil, err
		}
	}
	return c, cmp.Or(c.checkOptions(), c.checkSettings(&c.settings))
}

func (c *config) capacityOr(fallback int) int {
	if c.capacity == nil {
		return fallback
	}
	return *c.capacity
}

func option(set func(*config)) Option {
	return func(c *config) error {
		set(c)
		return nil
	}
}

// WithName names the pool in errors, logs, profiles and metrics. The default is "pool".
func WithName(name string) Option { return option(func(c *config) { c.shared.Name = name }) }

// WithKeepAlive sets how long a worker beyond core stays idle before it exits. The default is a
// minute.
func WithKeepAlive(d time.Duration) Option { return option(func(c *config) { c.keepAlive = d }) }

// WithCoreTimeout lets core workers expire too. It needs a keep-alive above zero.
func WithCoreTimeout() Option { return option(func(c *config) { c.coreTimeout = true }) }

// WithPolicy sets what becomes of a task when the pool is saturated. The default is [reject.Abort].
func WithPolicy(policy reject.Policy) Option { return option(func(c *config) { c.policy = policy }) }

// WithHooks adds hooks. Hooks given more than once are called in the order given.
func WithHooks(h Hooks) Option { return option(func(c *config) { c.hooks = append(c.hooks, h) }) }

// WithGrowFirst makes the pool grow to its maximum before it queues: beyond core, a task goes to an
// idle worker, then to a new worker, and only then to the queue.
func WithGrowFirst() Option { return option(func(c *config) { c.growFirst = true }) }

// WithDropDelayedOnShutdown makes a scheduled pool's Shutdown drop the one-shot tasks that are not
// yet due, with [ErrShutdown], instead of waiting for them.
func WithDropDelayedOnShutdown() Option { return option(func(c *config) { c.dropDelayed = true }) }

// WithKeepPeriodicOnShutdown makes a scheduled pool's periodic tasks go on after Shutdown, until
// they are cancelled or ShutdownNow is called.
func WithKeepPeriodicOnShutdown() Option { return option(func(c *config) { c.keepPeriodic = true }) }

// WithQueueCapacity bounds the queue of a preset. With 0 there is no queue, and a task goes straight
// to a worker or to the policy.
func WithQueueCapacity(capacity int) Option {
	return func(c *config) error {
		if capacity < 0 {
			return badArgument("queue capacity", capacity, "at least 0")
		}
		c.capacity = &capacity
		return nil
	}
}

// WithFactory adds a factory, to run after [factory.Labels] and those added before it. Their
// cleanups run in the reverse order.
func WithFactory(f factory.Factory) Option {
	return func(c *config) error {
		if isNil(f) {
			return nilArgument("factory")
		}
		c.factories = append(c.factories, f)
		return nil
	}
}

// WithFailureHandler sets the function that hears of every panic and Goexit, every error of a
// periodic task or a factory that no caller is given, every drop that nobody asked for, and each
// [StuckError]. The
// Task is the zero Task where none is involved. The handler may be called concurrently. The default
// logs to [log/slog] at the error level, with the stack of a panic.
func WithFailureHandler(handler func(Task, error)) Option {
	return func(c *config) error {
		if handler == nil {
			return nilArgument("failure handler")
		}
		c.onFailure = handler
		return nil
	}
}

// isNil also catches a nil pointer or function inside an interface.
func isNil[T any](v T) bool {
	r := reflect.ValueOf(v)
	return !r.IsValid() || (r.Kind() == reflect.Pointer || r.Kind() == reflect.Func) && r.IsNil()
}
