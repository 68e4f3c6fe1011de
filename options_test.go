package executor_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

// noContext is the bad argument in tests of a nil context.
var noContext context.Context

func TestNewNamesItsBadArgument(t *testing.T) {
	refused := func(want string) func(*executor.Pool, error) {
		return func(p *executor.Pool, err error) {
			t.Helper()
			assert.ErrorContains(t, err, want)
			assert.Nil(t, p)
		}
	}
	q := queue.NewArray[executor.Task](1)
	refused("core is -1")(executor.New(-1, 1, q))
	refused("maximum is 0")(executor.New(0, 0, q))
	refused("maximum is 536870912")(executor.New(0, 1<<29, q))
	refused("core is 3 and maximum is 2")(executor.New(3, 2, q))
	refused("queue is nil")(executor.New(1, 1, nil))
	refused("queue is nil")(executor.New(1, 1, (*queue.Array[executor.Task])(nil)))
	refused("WithQueueCapacity")(executor.New(1, 1, q, executor.WithQueueCapacity(1)))
	refused("number of workers")(executor.NewFixed(0))
	refused("keep-alive")(executor.NewCached(executor.WithCoreTimeout(), executor.WithKeepAlive(0)))
	require.True(t, q.Offer(executor.Task{}))
	refused("queue length")(executor.New(1, 1, q))

	for _, c := range []struct {
		want string
		opt  executor.Option
	}{
		{"option is nil", nil},
		{"keep-alive", executor.WithKeepAlive(-1)},
		{"queue capacity", executor.WithQueueCapacity(-1)},
		{"policy is nil", executor.WithPolicy(nil)},
		{"policy is nil", executor.WithPolicy(reject.Func(nil))},
		{"factory is nil", executor.WithFactory(nil)},
		{"factory is nil", executor.WithFactory((*factory.Local[int])(nil))},
		{"failure handler is nil", executor.WithFailureHandler(nil)},
		{"WithDropDelayedOnShutdown", executor.WithDropDelayedOnShutdown()},
		{"WithKeepPeriodicOnShutdown", executor.WithKeepPeriodicOnShutdown()},
	} {
		refused(c.want)(executor.NewFixed(1, c.opt))
		refused(c.want)(executor.NewCached(c.opt))
		refused(c.want)(executor.NewSingle(c.opt))
	}
}

func TestNewAcceptsTheEdgesOfItsRanges(t *testing.T) {
	p := newPool(t, 0, 1<<29-1, 0, executor.WithKeepAlive(0), executor.WithHooks(executor.Hooks{}))
	assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
	assert.Equal(t, 1<<29-1, p.Stats().MaximumPoolSize)
}

func TestWithNameNamesThePool(t *testing.T) {
	assert.Equal(t, "pool", newPool(t, 1, 1, 1).Name())
	assert.Equal(t, "mail", newPool(t, 1, 1, 1, executor.WithName("mail")).Name())
}

func TestSubmissionNamesItsBadArgument(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	refused := func(want string) func(*executor.Future[int], error) {
		return func(f *executor.Future[int], err error) {
			t.Helper()
			assert.ErrorContains(t, err, want)
			assert.Nil(t, f)
		}
	}
	assert.ErrorContains(t, p.Execute(bg, nil), "function is nil")
	assert.ErrorContains(t, p.Execute(noContext, noop), "context is nil")
	refused("function is nil")(executor.Submit[int](bg, p, nil))
	refused("context is nil")(executor.Submit(noContext, p, answer))
	refused("executor is nil")(executor.Submit(bg, nil, answer))
	refused("executor is nil")(executor.Submit(bg, (*executor.Pool)(nil), answer))
	refused("executor is nil")(executor.Submit(bg, (*executor.ScheduledPool)(nil), answer))

	for _, c := range []struct {
		want string
		opt  executor.TaskOption
	}{
		{"task option is nil", nil},
		{"timeout", executor.Timeout(0)},
		{"timeout", executor.Timeout(-1)},
		{"policy is nil", executor.OnFull(nil)},
		{"policy is nil", executor.OnFull(reject.Func(nil))},
		{"OnDrop", executor.OnDrop(nil)},
		{"CatchUp", executor.CatchUp()},
		{"StopOnFailure", executor.StopOnFailure()},
	} {
		assert.ErrorContains(t, p.Execute(bg, noop, c.opt), c.want)
		refused(c.want)(executor.Submit(bg, p, answer, c.opt))
	}
	assert.Equal(t, executor.Stats{CorePoolSize: 1, MaximumPoolSize: 1, QueueCap: 1}, p.Stats())
}

func TestWaitsRefuseANilContext(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	_, err := submitted(t, bg, p, thenAnswer(newGate(t).wait)).Get(noContext)
	assert.ErrorContains(t, err, "context is nil")
	assert.ErrorContains(t, p.AwaitTermination(noContext), "context is nil")
	assert.ErrorContains(t, p.Drain(noContext), "context is nil")
	assert.Equal(t, executor.Running, p.State())
}
