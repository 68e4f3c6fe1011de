package model

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/executor/executor"
)

// The calls that submit many functions and wait for them follow a simpler model: the functions start
// in order, each on the worker that is free first.

// chore is a function that takes some time, unless it is cancelled, and then succeeds or fails.
type chore struct {
	index int
	takes time.Duration
	fails bool
	ends  time.Duration // by the model, if nothing is cancelled
}

func (c chore) run(ctx context.Context) (int, error) {
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-time.After(c.takes):
	}
	if c.fails {
		return 0, errFailed
	}
	return c.index, nil
}

// bulk is a pool and chores for it.
type bulk struct {
	pool   *executor.Pool
	chores []chore
	byEnd  []chore
	began  time.Time
}

// checkBulk runs prop on random chores. There are fewer than a Map reads ahead.
func checkBulk(t *testing.T, prop func(*rapid.T, *bulk)) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			free := make([]time.Duration, rapid.IntRange(1, 4).Draw(t, "workers"))
			pool, err := executor.NewFixed(len(free))
			require.NoError(t, err)
			defer func() { require.NoError(t, pool.Close()) }()

			b := &bulk{pool: pool, began: time.Now()}
			for i := range rapid.IntRange(1, 12).Draw(t, "chores") {
				// The nanoseconds keep any two from ending at the same time.
				c := chore{index: i, takes: pick[ticks](t, "ticks", 1, 2, 5).duration() + 1<<i, fails: seldom(t, "fails")}
				slices.Sort(free)
				free[0] += c.takes
				c.ends = free[0]
				b.chores = append(b.chores, c)
			}
			b.byEnd = slices.SortedFunc(slices.Values(b.chores), func(x, y chore) int { return cmp.Compare(x.ends, y.ends) })
			prop(t, b)
		})
	})
}

func (b *bulk) functions() (fns []func(context.Context) (int, error)) {
	for _, c := range b.chores {
		fns = append(fns, c.run)
	}
	return fns
}

// decisive returns the first chore to end that fails or succeeds as given, or else the last to end.
func (b *bulk) decisive(fails bool) chore {
	if i := slices.IndexFunc(b.byEnd, func(c chore) bool { return c.fails == fails }); i >= 0 {
		return b.byEnd[i]
	}
	return b.byEnd[len(b.byEnd)-1]
}

func requireResult(t *rapid.T, c chore, value int, err error) {
	if c.fails {
		require.ErrorIs(t, err, errFailed)
	} else {
		require.NoError(t, err)
		require.Equal(t, c.index, value)
	}
}

func TestInvokeAllFollowsTheModel(t *testing.T) {
	checkBulk(t, func(t *rapid.T, b *bulk) {
		futures, err := executor.InvokeAll(context.Background(), b.pool, b.functions()...)
		require.NoError(t, err)
		require.Equal(t, b.byEnd[len(b.byEnd)-1].ends, time.Since(b.began))
		require.Len(t, futures, len(b.chores))
		for i, f := range futures {
			value, err := f.Get(context.Background())
			requireResult(t, b.chores[i], value, err)
		}
	})
}

func TestInvokeAnyFollowsTheModel(t *testing.T) {
	checkBulk(t, func(t *rapid.T, b *bulk) {
		value, err := executor.InvokeAny(context.Background(), b.pool, b.functions()...)
		winner := b.decisive(false)
		requireResult(t, winner, value, err)
		require.NoError(t, b.pool.Close())
		require.Equal(t, winner.ends, time.Since(b.began), "the others are cancelled")
	})
}

func TestMapFollowsTheModel(t *testing.T) {
	checkBulk(t, func(t *rapid.T, b *bulk) {
		unordered, collects := rapid.Bool().Draw(t, "unordered"), rapid.Bool().Draw(t, "collect")
		opts := given(when(unordered, executor.Unordered()), when(collects, executor.CollectErrors()))
		want, last := b.chores, b.byEnd[len(b.byEnd)-1]
		if unordered {
			want = b.byEnd
		}
		if first := b.decisive(true); first.fails && !collects {
			last = first
			cut := slices.IndexFunc(want, func(c chore) bool { return c.ends >= first.ends })
			want = append(want[:cut:cut], first)
		}

		var running atomic.Int32
		fn := func(ctx context.Context, c chore) (int, error) {
			running.Add(1)
			defer running.Add(-1)
			return c.run(ctx)
		}
		for value, err := range executor.Map(context.Background(), b.pool, slices.Values(b.chores), fn, opts...) {
			require.NotEmpty(t, want, "one result too many")
			requireResult(t, want[0], value, err)
			want = want[1:]
		}
		require.Empty(t, want)
		require.Zero(t, running.Load())
		require.Equal(t, last.ends, time.Since(b.began))
	})
}
