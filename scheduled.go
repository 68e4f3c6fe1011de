package executor

import (
	"context"

	"github.com/executor/executor/internal/task"
)

// ScheduledPool is a pool whose tasks can wait for a time, or repeat. Nothing starts early, and
// tasks with the same due time start in the order of submission. It is safe for concurrent use.
type ScheduledPool struct{ pool *Pool }

// inner returns the pool, or for a ScheduledPool that NewScheduled did not make one whose methods say so.
func (s *ScheduledPool) inner() *Pool {
	if s == nil {
		return nil
	}
	if s.pool == nil {
		return &Pool{fixed: fixed{dueOrder: true}}
	}
	return s.pool
}

func (s *ScheduledPool) engine() (task.Engine, error) { return s.inner().engine() }

func (s *ScheduledPool) root() *Pool { return s.inner() }

// Execute is [Pool.Execute]. The task is due at once.
func (s *ScheduledPool) Execute(ctx context.Context, fn func(context.Context), opts ...TaskOption) error {
	return s.inner().Execute(ctx, fn, opts...)
}

// Shutdown is [Pool.Shutdown]. Delayed one-shot tasks still run, so termination waits for them, and
// periodic ones end with [ErrShutdown]. [WithDropDelayedOnShutdown] and [WithKeepPeriodicOnShutdown]
// reverse each.
func (s *ScheduledPool) Shutdown() { s.inner().Shutdown() }

// ShutdownNow is [Pool.ShutdownNow]. It hands back every waiting task, due or not.
func (s *ScheduledPool) ShutdownNow() []Task { return s.inner().ShutdownNow() }

// AwaitTermination is [Pool.AwaitTermination].
func (s *ScheduledPool) AwaitTermination(ctx context.Context) error {
	return s.inner().AwaitTermination(ctx)
}

// Close calls [ScheduledPool.Shutdown] and waits for termination, and so by default for the last
// delayed task.
func (s *ScheduledPool) Close() error { return s.inner().Close() }

// Drain is [Pool.Drain].
func (s *ScheduledPool) Drain(ctx context.Context) error { return s.inner().Drain(ctx) }

// State is [Pool.State].
func (s *ScheduledPool) State() State { return s.inner().State() }

// Remove is [Pool.Remove]. Removing a periodic task ends its series.
func (s *ScheduledPool) Remove(match func(Task) bool) []Task { return s.inner().Remove(match) }

// Name is [Pool.Name].
func (s *ScheduledPool) Name() string { return s.inner().Name() }

// Stats is [Pool.Stats].
func (s *ScheduledPool) Stats() Stats { return s.inner().Stats() }

// Running is [Pool.Running].
func (s *ScheduledPool) Running() []RunningTask { return s.inner().Running() }

// Observe is [Pool.Observe].
func (s *ScheduledPool) Observe(fn func(Timing)) (stop func(), err error) {
	return s.inner().Observe(fn)
}

// PrestartCoreWorker is [Pool.PrestartCoreWorker].
func (s *ScheduledPool) PrestartCoreWorker() bool { return s.inner().PrestartCoreWorker() }

// PrestartAllCoreWorkers is [Pool.PrestartAllCoreWorkers].
func (s *ScheduledPool) PrestartAllCoreWorkers() int { return s.inner().PrestartAllCoreWorkers() }

// SetCorePoolSize sets the number of workers. Idle surplus retires at once, and busy surplus as each
// task ends.
func (s *ScheduledPool) SetCorePoolSize(core int) error { return s.inner().Resize(core, max(core, 1)) }
