package migration

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/errgroup"

	"github.com/executor/executor"
)

func newGroup(t *testing.T, ctx context.Context, opts ...executor.GroupOption) *executor.Group {
	return executor.NewGroup(ctx, closing(executor.NewFixed(8, quiet))(t), opts...)
}

func TestErrgroup(t *testing.T) {
	row(t, "WithContext", func(t *testing.T) {
		theirs, ctx := errgroup.WithContext(bg)
		ours := newGroup(t, bg)
		watch := func(ctx context.Context) error {
			<-ctx.Done()
			assert.ErrorIs(t, context.Cause(ctx), errPlanted)
			return ctx.Err()
		}
		theirs.Go(func() error { return watch(ctx) })
		ours.Go(bg, watch)
		synctest.Wait()
		theirs.Go(func() error { return errPlanted })
		ours.Go(bg, func(context.Context) error { return errPlanted })
		assert.Equal(t, []error{errPlanted, errPlanted}, []error{theirs.Wait(), ours.Wait()})
	})
	// Each function fails, and there are more of them than the limit and the workers.
	for name, c := range map[string]struct {
		opts []executor.GroupOption
		want int32
	}{
		"after an error":            {nil, 8},
		"after an error, AlwaysRun": {[]executor.GroupOption{executor.AlwaysRun()}, 20},
		"under a limit":             {[]executor.GroupOption{executor.Limit(2)}, 2},
		"under a limit, AlwaysRun":  {[]executor.GroupOption{executor.Limit(2), executor.AlwaysRun()}, 20},
	} {
		row(t, name, func(t *testing.T) {
			var there, here atomic.Int32
			fail := func(starts *atomic.Int32) error {
				starts.Add(1)
				time.Sleep(time.Second)
				return errPlanted
			}
			theirs, _ := errgroup.WithContext(bg)
			theirs.SetLimit(2)
			ours := newGroup(t, bg, c.opts...)
			for range 20 {
				ours.Go(bg, func(context.Context) error { return fail(&here) })
			}
			for range 20 {
				theirs.Go(func() error { return fail(&there) })
			}
			assert.Equal(t, []error{errPlanted, errPlanted}, []error{theirs.Wait(), ours.Wait()})
			assert.Equal(t, []int32{20, c.want}, []int32{there.Load(), here.Load()})
		})
	}
	row(t, "a context that has ended", func(t *testing.T) {
		ctx, cancel := context.WithCancel(bg)
		cancel()
		g := newGate(t)
		g.open()
		theirs, _ := errgroup.WithContext(ctx)
		theirs.Go(g.runErr)
		assert.NoError(t, theirs.Wait())
		ours := newGroup(t, ctx)
		ours.Go(ctx, g.function)
		assert.ErrorIs(t, ours.Wait(), context.Canceled)
		assert.Equal(t, 1, g.started())
		ours = newGroup(t, ctx, executor.AlwaysRun())
		ours.Go(ctx, g.function)
		assert.NoError(t, ours.Wait())
		assert.Equal(t, 2, g.started())
	})
	row(t, "the zero Group", func(t *testing.T) {
		var theirs errgroup.Group
		ours, errLater := newGroup(t, bg, executor.CollectErrors()), errors.New("later")
		for i, err := range []error{errPlanted, errLater} {
			fail := func(ctx context.Context) error {
				time.Sleep(time.Duration(i) * time.Second)
				assert.NoError(t, ctx.Err())
				return err
			}
			theirs.Go(func() error { return fail(bg) })
			ours.Go(bg, fail)
		}
		assert.Equal(t, errPlanted, theirs.Wait())
		assert.ErrorIs(t, ours.Wait(), errPlanted)
		assert.ErrorIs(t, ours.Wait(), errLater)
	})
	row(t, "SetLimit, Go, TryGo", func(t *testing.T) {
		var theirs errgroup.Group
		theirs.SetLimit(2)
		ours := newGroup(t, bg, executor.Limit(2))
		there, here := newGate(t), newGate(t)
		want := fates{started: 2, blocked: 2}
		assert.Equal(t, want, there.offer(t, 4, nil, func(func()) error { theirs.Go(there.runErr); return nil }))
		assert.Equal(t, want, here.offer(t, 4, nil, func(func()) error { ours.Go(bg, here.function); return nil }))
		assert.False(t, theirs.TryGo(there.runErr) || ours.TryGo(bg, here.function))
		there.open()
		here.open()
		synctest.Wait()
		assert.True(t, theirs.TryGo(there.runErr) && ours.TryGo(bg, here.function))
		assert.Equal(t, []int{5, 5}, []int{there.started(), here.started()})
		assert.NoError(t, errors.Join(theirs.Wait(), ours.Wait()))
	})
	row(t, "TryGo on a full pool", func(t *testing.T) {
		ours := executor.NewGroup(bg, closing(executor.NewFixed(1, executor.WithQueueCapacity(0)))(t))
		g := newGate(t)
		assert.Equal(t, []bool{true, false}, []bool{ours.TryGo(bg, g.function), ours.TryGo(bg, g.function)})
	})
	row(t, "SetLimit(-1)", func(t *testing.T) {
		var theirs errgroup.Group
		theirs.SetLimit(-1)
		unlimited, negative := executor.NewGroup(bg, closing(executor.NewCached())(t)), newGroup(t, bg, executor.Limit(-1))
		there, here := newGate(t), newGate(t)
		for range 50 {
			theirs.Go(there.runErr)
			unlimited.Go(bg, here.function)
			negative.Go(bg, here.function)
		}
		assert.Equal(t, []int{50, 50}, []int{there.started(), here.started()})
		assert.ErrorContains(t, negative.Wait(), "limit")
	})
	row(t, "Go from a function at the limit", func(t *testing.T) {
		var theirs errgroup.Group
		theirs.SetLimit(1)
		theirs.Go(func() error {
			assert.False(t, theirs.TryGo(func() error { return nil }), "Go would wait for ever")
			return nil
		})
		assert.NoError(t, theirs.Wait())
		for _, withOwnContext := range []bool{true, false} {
			ours := newGroup(t, bg, executor.Limit(1))
			ours.Go(bg, func(ctx context.Context) error {
				if !withOwnContext {
					ctx = bg
				}
				ours.Go(ctx, func(context.Context) error { return errPlanted })
				return nil
			})
			assert.Equal(t, errPlanted, ours.Wait())
		}
	})
	row(t, "a loop that watches the context, as a function of the group", func(t *testing.T) {
		ours := newGroup(t, bg, executor.Limit(2))
		ours.Go(bg, func(ctx context.Context) error {
			for ; ctx.Err() == nil; time.Sleep(time.Second) {
				ours.Go(ctx, func(context.Context) error { return errPlanted })
			}
			return nil
		})
		assert.Equal(t, errPlanted, ours.Wait())
	})
	row(t, "a panic", func(t *testing.T) {
		ours := newGroup(t, bg)
		ours.Go(bg, func(context.Context) error { panic("value") })
		assert.ErrorAs(t, ours.Wait(), new(*executor.PanicError))
	})
}
