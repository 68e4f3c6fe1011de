package factory_test

import (
	"context"
	"errors"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/factory"
)

func TestFuncPassesEverythingThrough(t *testing.T) {
	errOpen, worker, cleaned := errors.New("no connection"), factory.Worker{Pool: "db", ID: 3}, false
	f := factory.Func(func(ctx context.Context, w factory.Worker) (context.Context, func(), error) {
		assert.Equal(t, worker, w)
		return ctx, func() { cleaned = true }, errOpen
	})
	ctx, cleanup, err := f.Prepare(t.Context(), worker)
	assert.Same(t, t.Context(), ctx)
	assert.Same(t, errOpen, err)
	cleanup()
	assert.True(t, cleaned)
}

func TestLabelsNameThePoolAndTheWorker(t *testing.T) {
	defer pprof.SetGoroutineLabels(context.Background())
	outer := pprof.WithLabels(t.Context(), pprof.Labels("app", "shop"))
	ctx, _, err := factory.Labels().Prepare(outer, factory.Worker{Pool: "a \"b\"\n", ID: 12})
	require.NoError(t, err)

	labels := map[string]string{}
	pprof.ForLabels(ctx, func(key, value string) bool {
		labels[key] = value
		return true
	})
	assert.Equal(t, map[string]string{"app": "shop", "pool": "a \"b\"\n", "worker": "12"}, labels)

	var profile strings.Builder
	require.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	assert.Contains(t, profile.String(), `"pool":"a \"b\"\n", "worker":"12"`)
}

func TestLocalOpensAndClosesAValueForEachWorker(t *testing.T) {
	var opened int
	var closed []int
	l := factory.NewLocal(func(ctx context.Context) (int, error) {
		assert.Same(t, t.Context(), ctx)
		opened++
		return opened, nil
	}, func(v int) { closed = append(closed, v) })

	first, closeFirst, err := l.Prepare(t.Context(), factory.Worker{ID: 1})
	require.NoError(t, err)
	second, closeSecond, err := l.Prepare(t.Context(), factory.Worker{ID: 2})
	require.NoError(t, err)
	for i, ctx := range []context.Context{first, second} {
		v, ok := l.Get(ctx)
		assert.True(t, ok)
		assert.Equal(t, i+1, v)
	}
	assert.Empty(t, closed)
	closeSecond()
	closeFirst()
	assert.Equal(t, []int{2, 1}, closed)
}

func localOf[T any](v T) *factory.Local[T] {
	return factory.NewLocal(func(context.Context) (T, error) { return v, nil }, nil)
}

func TestLocalsOfOneTypeStayApart(t *testing.T) {
	a, b := localOf("a"), localOf("b")
	ctx, _, err := a.Prepare(t.Context(), factory.Worker{})
	require.NoError(t, err)
	v, ok := b.Get(ctx)
	assert.False(t, ok)
	assert.Empty(t, v)

	ctx, _, err = b.Prepare(ctx, factory.Worker{})
	require.NoError(t, err)
	v, _ = a.Get(ctx)
	assert.Equal(t, "a", v)
	v, _ = b.Get(ctx)
	assert.Equal(t, "b", v)
}

func TestLocalMayHoldNilAndNeedsNoClose(t *testing.T) {
	l := localOf[error](nil)
	ctx, cleanup, err := l.Prepare(t.Context(), factory.Worker{})
	require.NoError(t, err)
	_, ok := l.Get(ctx)
	assert.True(t, ok)
	assert.NotPanics(t, cleanup)
}

func TestLocalThatCannotOpenFails(t *testing.T) {
	errOpen := errors.New("no connection")
	l := factory.NewLocal(func(context.Context) (int, error) { return 0, errOpen }, func(int) {})
	_, cleanup, err := l.Prepare(t.Context(), factory.Worker{})
	require.ErrorIs(t, err, errOpen)
	assert.Nil(t, cleanup)

	_, _, err = factory.NewLocal[int](nil, nil).Prepare(t.Context(), factory.Worker{})
	assert.EqualError(t, err, "factory: the open function of a Local is nil")
}
