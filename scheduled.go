package executor

import "context"

// ScheduledPool is a pool whose tasks can wait for a time, or repeat. Nothing starts early, and
// tasks with the same due time start in the order of submission. It is safe for concurrent use.
type ScheduledPool struct{ pool *Pool }

func (s *ScheduledPool) engine() *Pool {
	if s == nil {
		return nil
	}
	return s.pool
}

// Execute is [Pool.Execute]. The task is due at once.
func (s *ScheduledPool) Execute(ctx context.Context, fn func(context.Context), opts ...TaskOption) error {
	return s.pool.Execute(ctx, fn, opts...)
}

// Shutdown is [Pool.Shutdown]. Delayed one-shot tasks still run, so termination waits for them, and
// periodic ones end with [ErrShutdown]. [WithDropDelayedOnShutdown] and [WithKeepPeriodicOnShutdown]
// reverse each.
func (s *ScheduledPool) Shutdown() { s.pool.Shutdown() }

// ShutdownNow is [Pool.ShutdownNow]. It hands back every waiting task, due or not.
func (s *ScheduledPool) ShutdownNow() []Task { return s.pool.ShutdownNow() }

// AwaitTermination is [Pool.AwaitTermination].
func (s *ScheduledPool) AwaitTermination(ctx context.Context) error {
	return s.pool.AwaitTermination(ctx)
}

// Close calls [ScheduledPool.Shutdown] and waits for termination, and so by default for the last
// delayed task. It returns nil.
func (s *ScheduledPool) Close() error { return s.pool.Close() }

// Drain is [Pool.Drain].
func (s *ScheduledPool) Drain(ctx context.Context) error { return s.pool.Drain(ctx) }

// State is [Pool.State].
func (s *ScheduledPool) State() State { return s.pool.State() }

// Remove is [Pool.Remove]. Removing a periodic task ends its series.
func (s *ScheduledPool) Remove(match func(Task) bool) []Task { return s.pool.Remove(match) }

// Name is [Pool.Name].
func (s *ScheduledPool) Name() string { return s.pool.Name() }

// Stats is [Pool.Stats].
func (s *ScheduledPool) Stats() Stats { return s.pool.Stats() }

// Observe is [Pool.Observe].
func (s *ScheduledPool) Observe(fn func(Timing)) (stop func(), err error) {
	return s.pool.Observe(fn)
}

// PrestartCoreWorker is [Pool.PrestartCoreWorker].
func (s *ScheduledPool) PrestartCoreWorker() bool { return s.pool.PrestartCoreWorker() }

// PrestartAllCoreWorkers is [Pool.PrestartAllCoreWorkers].
func (s *ScheduledPool) PrestartAllCoreWorkers() int { return s.pool.PrestartAllCoreWorkers() }

// SetCorePoolSize sets the number of workers. Idle surplus retires at once, and busy surplus as each
// task ends.
func (s *ScheduledPool) SetCorePoolSize(core int) error { return s.pool.Resize(core, max(core, 1)) }
