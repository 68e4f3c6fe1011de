package task_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/task"
)

var (
	errFirst  = errors.New("first cause")
	errSecond = errors.New("second cause")
)

func newScope(parent context.Context) *task.Scope {
	s := new(task.Scope)
	s.Init(parent)
	return s
}

func under(parent *task.Scope) *task.Scope {
	return newScope(task.NewChild(context.Background(), parent))
}

// eagerAndLazy runs test once with scopes whose contexts are made at once, and once with ones that put it off.
func eagerAndLazy(t *testing.T, test func(t *testing.T, look func(*task.Scope) *task.Scope)) {
	t.Run("eager", func(t *testing.T) {
		test(t, func(s *task.Scope) *task.Scope {
			s.Context()
			return s
		})
	})
	t.Run("lazy", func(t *testing.T) { test(t, func(s *task.Scope) *task.Scope { return s }) })
}

func assertOpen(t *testing.T, s *task.Scope) {
	t.Helper()
	assert.NoError(t, errors.Join(s.Err(), s.Failure(), s.ChildError()))
}

func assertCancelled(t *testing.T, s *task.Scope, cause error) {
	t.Helper()
	assert.Equal(t, context.Canceled, s.Err())
	assert.Equal(t, cause, context.Cause(s.Context()))
	for _, err := range []error{s.Failure(), s.ChildError()} {
		assert.ErrorIs(t, err, context.Canceled)
		assert.ErrorIs(t, err, cause)
	}
}

func TestCancelEndsWhatIsUnderAScopeWithTheFirstCause(t *testing.T) {
	eagerAndLazy(t, func(t *testing.T, look func(*task.Scope) *task.Scope) {
		top := look(newScope(context.Background()))
		middle, sibling := look(under(top)), look(under(top))
		bottom := look(under(middle))

		middle.Cancel(errFirst)
		middle.Cancel(errSecond)
		middle.Finish()
		for _, s := range []*task.Scope{middle, bottom, under(bottom)} {
			assertCancelled(t, s, errFirst)
		}
		assertOpen(t, top)
		assertOpen(t, sibling)
	})
}

func TestFinishEndsOnlyItsOwnContextAndPassesTheRestUp(t *testing.T) {
	eagerAndLazy(t, func(t *testing.T, look func(*task.Scope) *task.Scope) {
		top := look(newScope(context.Background()))
		middle := look(under(top))
		before := look(under(middle))

		middle.Finish()
		middle.Cancel(errSecond)
		after := look(under(middle))
		require.Equal(t, context.Canceled, middle.Err())
		require.NoError(t, middle.ChildError())
		assertOpen(t, before)
		assertOpen(t, after)

		top.Cancel(errFirst)
		assert.ErrorIs(t, middle.ChildError(), errFirst)
		assertCancelled(t, before, errFirst)
		assertCancelled(t, after, errFirst)
	})
}

func TestTheRootEndsATreeWhoseTopHasFinished(t *testing.T) {
	eagerAndLazy(t, func(t *testing.T, look func(*task.Scope) *task.Scope) {
		root, cancel := context.WithCancelCause(t.Context())
		top := look(newScope(root))
		bottom := look(under(top))
		top.Finish()
		assert.Equal(t, root, bottom.Root())

		cancel(errFirst)
		bottom.Cancel(errSecond)
		assertCancelled(t, bottom, errFirst)
	})
}

func TestOnCancelHearsOfCancellationAloneAndOnce(t *testing.T) {
	root, cancel := context.WithCancel(t.Context())
	top := newScope(root)
	middle := under(top)
	var heard, stopped int
	middle.OnCancel(func() { heard++ })
	middle.OnCancel(func() { stopped++ })()

	middle.Finish()
	cancel()
	assert.Zero(t, heard)
	top.Cancel(errFirst)
	top.Cancel(errSecond)
	assert.Equal(t, 1, heard)
	middle.OnCancel(func() { heard++ })
	assert.Equal(t, 2, heard, "at once, if it is too late")
	assert.Zero(t, stopped)
}

func TestAChainKeepsNoFinishedLink(t *testing.T) {
	top := newScope(context.Background())
	last := under(top)
	var links []weak.Pointer[task.Scope]
	for range 100 {
		next := under(last)
		last.Finish()
		links, last = append(links, weak.Make(last)), next
	}
	runtime.GC()
	for i, link := range links {
		require.Nil(t, link.Value(), "link %d", i)
	}
	top.Cancel(errFirst)
	assertCancelled(t, last, errFirst)
}

func TestCancelReachesAChainThatIsGrowing(t *testing.T) {
	for range 500 {
		top := newScope(context.Background())
		last := under(top)
		var wg sync.WaitGroup
		wg.Go(func() { top.Cancel(errFirst) })
		wg.Go(func() {
			for range 20 {
				next := under(last)
				next.Context()
				last.Finish()
				last = next
			}
		})
		wg.Wait()
		assertCancelled(t, last, errFirst)
	}
}
