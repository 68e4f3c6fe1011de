package reject_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

// fullPool is a pool whose one worker is held, and whose queue is full of tasks named "a", "b" and so on.
type fullPool struct {
	*executor.Pool
	t       *testing.T
	release context.CancelFunc
	fates   chan string
}

func withFullPool(t *testing.T, policy reject.Policy, capacity int, test func(*testing.T, fullPool)) {
	synctest.Test(t, func(t *testing.T) {
		pool, err := executor.NewFixed(1, executor.WithName("full"), executor.WithQueueCapacity(capacity), executor.WithPolicy(policy))
		require.NoError(t, err)
		defer pool.Shutdown()
		held, release := context.WithCancel(t.Context())
		defer release()
		require.NoError(t, pool.Execute(t.Context(), func(context.Context) { <-held.Done() }))
		p := fullPool{pool, t, release, make(chan string, 10)}
		for i := range capacity {
			require.NoError(t, p.submit(t.Context(), string(rune('a'+i))))
		}
		test(t, p)
	})
}

func (p fullPool) submit(ctx context.Context, name string) error {
	return p.Execute(ctx, func(context.Context) { p.fates <- name + " ran" }, executor.OnDrop(func(err error) {
		assert.ErrorIs(p.t, err, executor.ErrDiscarded)
		p.fates <- name + " dropped"
	}))
}

// finish lets the pool run dry, and returns what became of the tasks, in order.
func (p fullPool) finish() (fates []string) {
	p.release()
	synctest.Wait()
	for len(p.fates) > 0 {
		fates = append(fates, <-p.fates)
	}
	return fates
}

func TestPoliciesThatDoNotWait(t *testing.T) {
	for name, c := range map[string]struct {
		policy   reject.Policy
		capacity int
		err      error
		fates    []string
	}{
		"Abort":                       {reject.Abort(), 2, executor.ErrSaturated, []string{"a ran", "b ran"}},
		"CallerRuns":                  {reject.CallerRuns(), 2, nil, []string{"new ran", "a ran", "b ran"}},
		"Discard":                     {reject.Discard(), 2, nil, []string{"new dropped", "a ran", "b ran"}},
		"DiscardOldest":               {reject.DiscardOldest(), 2, nil, []string{"a dropped", "b ran", "new ran"}},
		"DiscardOldest with no queue": {reject.DiscardOldest(), 0, nil, []string{"new dropped"}},
		"BlockFor zero":               {reject.BlockFor(0), 1, executor.ErrSaturated, []string{"a ran"}},
		"BlockFor a negative time":    {reject.BlockFor(-1), 1, executor.ErrSaturated, []string{"a ran"}},
	} {
		t.Run(name, func(t *testing.T) {
			withFullPool(t, c.policy, c.capacity, func(t *testing.T, p fullPool) {
				start := time.Now()
				assert.ErrorIs(t, p.submit(t.Context(), "new"), c.err)
				assert.Zero(t, time.Since(start))
				assert.Equal(t, c.fates, p.finish())
			})
		})
	}
}

func TestAbortDescribesThePool(t *testing.T) {
	withFullPool(t, reject.Abort(), 2, func(t *testing.T, p fullPool) {
		assert.ErrorContains(t, p.submit(t.Context(), "new"), `pool "full" is saturated: 1 of 1 workers, 2 of 2 queued`)
	})
}

func TestDiscardOldestEvictsUntilTheTaskFits(t *testing.T) {
	withFullPool(t, reject.DiscardOldest(), 4, func(t *testing.T, p fullPool) {
		require.NoError(t, p.SetQueueCapacity(2))
		require.NoError(t, p.submit(t.Context(), "new"))
		assert.Equal(t, []string{"a dropped", "b dropped", "c dropped", "d ran", "new ran"}, p.finish())
	})
}

func TestDiscardOldestOnAPriorityQueueDropsWhatWouldRunLast(t *testing.T) {
	pool, err := executor.New(1, 1, queue.NewPriority(2, executor.ByPriority), executor.WithPolicy(reject.DiscardOldest()))
	require.NoError(t, err)
	require.NoError(t, pool.Execute(t.Context(), func(ctx context.Context) { <-ctx.Done() }))
	var dropped []int
	for _, priority := range []int{5, 3, 1, 9} {
		require.NoError(t, pool.Execute(t.Context(), func(context.Context) {},
			executor.Priority(priority), executor.OnDrop(func(error) { dropped = append(dropped, priority) })))
	}
	assert.Equal(t, []int{1, 3}, dropped)
	pool.ShutdownNow()
	require.NoError(t, pool.Close())
}

func eachBlockingPolicy(t *testing.T, test func(*testing.T, fullPool)) {
	t.Run("Block", func(t *testing.T) { withFullPool(t, reject.Block(), 1, test) })
	t.Run("BlockFor", func(t *testing.T) { withFullPool(t, reject.BlockFor(time.Hour), 1, test) })
}

func TestBlockedSubmittersGetInByArrival(t *testing.T) {
	eachBlockingPolicy(t, func(t *testing.T, p fullPool) {
		for _, name := range []string{"x", "y", "z"} {
			go func() { assert.NoError(t, p.submit(t.Context(), name)) }()
			time.Sleep(time.Minute)
		}
		assert.Equal(t, []string{"a ran", "x ran", "y ran", "z ran"}, p.finish())
	})
}

func TestBlockingEndsWithTheContext(t *testing.T) {
	eachBlockingPolicy(t, func(t *testing.T, p fullPool) {
		errLate := errors.New("the client has gone")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Minute, errLate)
		defer cancel()
		err := p.submit(ctx, "new")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, errLate)
		assert.NotErrorIs(t, err, executor.ErrSaturated)
		assert.Equal(t, []string{"a ran"}, p.finish())
	})
}

func TestBlockingEndsWithShutdown(t *testing.T) {
	eachBlockingPolicy(t, func(t *testing.T, p fullPool) {
		time.AfterFunc(time.Minute, p.Shutdown)
		assert.ErrorIs(t, p.submit(t.Context(), "new"), executor.ErrShutdown)
		assert.Equal(t, []string{"a ran"}, p.finish())
	})
}

func TestBlockForGivesUpAtItsLimit(t *testing.T) {
	withFullPool(t, reject.BlockFor(time.Minute), 1, func(t *testing.T, p fullPool) {
		start := time.Now()
		err := p.submit(t.Context(), "new")
		assert.ErrorIs(t, err, executor.ErrSaturated)
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Minute, time.Since(start))
		assert.Equal(t, []string{"a ran"}, p.finish())
	})
}
