package executor

import (
	"time"

	"github.com/executor/executor/reject"
)

// TaskOption configures one task.
type TaskOption func(*taskOptions) error

type taskOptions struct {
	name          string
	priority      int
	timeout       time.Duration
	policy        reject.Policy
	onDrop        func(error)
	catchUp       bool
	stopOnFailure bool
}

// TaskName names the task for hooks, the failure handler and observers. While a worker runs it, the
// name is the profiler label "task" and a region in an execution trace.
func TaskName(name string) TaskOption {
	return func(o *taskOptions) error {
		o.name = name
		return nil
	}
}

// Priority sets the task's priority, which is 0 by default. Under [ByPriority], higher runs first.
func Priority(priority int) TaskOption {
	return func(o *taskOptions) error {
		o.priority = priority
		return nil
	}
}

// Timeout ends the task's context d after the start of each run, which follows BeforeExecute.
// d must be positive.
func Timeout(d time.Duration) TaskOption {
	return func(o *taskOptions) error {
		if d <= 0 {
			return badArgument("timeout", d, "more than 0")
		}
		o.timeout = d
		return nil
	}
}

// OnFull uses policy for this task in place of the pool's.
func OnFull(policy reject.Policy) TaskOption {
	return func(o *taskOptions) error {
		if o.policy = policy; policy == nil {
			return nilArgument("policy")
		}
		return nil
	}
}

// OnDrop calls fn, once and with the reason, if the task was accepted and this pool will never run
// it, or for a periodic task never again. fn runs on the goroutine that drops the task, after its
// future has settled, and returns before the pool terminates.
func OnDrop(fn func(error)) TaskOption {
	return func(o *taskOptions) error {
		if o.onDrop = fn; fn == nil {
			return nilArgument("OnDrop's function")
		}
		return nil
	}
}

// CatchUp makes a fixed-rate task make up every run that it missed, instead of merging them into one.
func CatchUp() TaskOption {
	return func(o *taskOptions) error {
		o.catchUp = true
		return nil
	}
}

// StopOnFailure ends a periodic task at its first error or panic, which its future then returns.
func StopOnFailure() TaskOption {
	return func(o *taskOptions) error {
		o.stopOnFailure = true
		return nil
	}
}
