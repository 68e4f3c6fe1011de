package overload

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/executor/executor"
	"github.com/executor/executor/internal/load"
)

// contender makes a server that runs at most `workers` calls at once. Every one of them gives up a
// call whose context has ended.
type contender struct {
	name, setting string
	open          func(*testing.T) load.Server
}

func newPool(t *testing.T, opts ...executor.Option) *executor.Pool {
	pool, err := executor.NewFixed(workers, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { pool.Close() })
	return pool
}

func groupOn(pool *executor.Pool) load.Server {
	return func(ctx context.Context, calls []load.Call) error {
		group := executor.NewGroup(ctx, pool)
		for _, c := range calls {
			group.Go(ctx, c.Do)
		}
		return group.Wait()
	}
}

var shedding = contender{name: "WithShedding", open: func(t *testing.T) load.Server {
	return groupOn(newPool(t, executor.WithShedding()))
}}

var plainPool = contender{name: "plain pool", open: func(t *testing.T) load.Server { return groupOn(newPool(t)) }}

var pondPool = contender{name: "pond", open: func(*testing.T) load.Server {
	pool := pond.NewPool(workers) // its idle workers exit, and Stop would use a global pool outside fake time
	return func(ctx context.Context, calls []load.Call) error {
		group := pool.NewGroupContext(ctx)
		for _, c := range calls {
			group.SubmitErr(func() error { return c.Do(ctx) })
		}
		return group.Wait()
	}
}}

// errgroupLimit shares one errgroup among the requests, since a limit for each would bound nothing.
var errgroupLimit = contender{name: "errgroup with a limit", open: func(t *testing.T) load.Server {
	var shared errgroup.Group
	shared.SetLimit(workers)
	t.Cleanup(func() { require.NoError(t, shared.Wait()) })
	return func(ctx context.Context, calls []load.Call) error {
		var done sync.WaitGroup
		for _, c := range calls {
			done.Add(1)
			shared.Go(func() error {
				defer done.Done()
				_ = c.Do(ctx) // fails only with ctx
				return nil
			})
		}
		done.Wait()
		return ctx.Err()
	}
}}

// boundedQueue refuses a request that finds the queue full, and cancels its other calls.
func boundedQueue(capacity int) contender {
	return contender{"bounded queue, tuned", fmt.Sprint("capacity ", capacity), func(t *testing.T) load.Server {
		pool := newPool(t, executor.WithQueueCapacity(capacity))
		return func(ctx context.Context, calls []load.Call) error {
			fns := make([]func(context.Context) (struct{}, error), len(calls))
			for i, c := range calls {
				fns[i] = func(ctx context.Context) (struct{}, error) { return struct{}{}, c.Do(ctx) }
			}
			_, err := executor.InvokeAll(ctx, pool, fns...)
			return err
		}
	}}
}

// limited puts failsafe-go's adaptive limiter in front of a plain pool, with one permit to a request.
func limited(name, setting string, build func() adaptivelimiter.AdaptiveLimiter[struct{}]) contender {
	return contender{name, setting, func(t *testing.T) load.Server {
		limiter, serve := build(), groupOn(newPool(t))
		return func(ctx context.Context, calls []load.Call) error {
			permit, ok := limiter.TryAcquirePermit()
			if !ok {
				return adaptivelimiter.ErrExceeded
			}
			defer permit.Record()
			return serve(ctx, calls)
		}
	}}
}

var failsafeDefaults = limited("failsafe-go, defaults", "", adaptivelimiter.NewWithDefaults[struct{}])

func failsafeTuned(least, most uint) contender {
	return limited("failsafe-go, tuned", fmt.Sprintf("limits %d to %d", least, most), func() adaptivelimiter.AdaptiveLimiter[struct{}] {
		return adaptivelimiter.NewBuilder[struct{}]().WithLimits(least, most, least).WithRecentWindow(time.Second, 2*time.Second, 50).Build()
	})
}
