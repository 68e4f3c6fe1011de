package watch_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/task"
	"github.com/executor/executor/internal/watch"
)

// set records the calls of Ended.
type set struct {
	watch.Set
	mu    sync.Mutex
	calls [][]*task.Job
}

func inBubble(t *testing.T, test func(*testing.T, *set)) {
	synctest.Test(t, func(t *testing.T) {
		s := new(set)
		s.Ended = func(jobs []*task.Job) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.calls = append(s.calls, jobs)
		}
		test(t, s)
	})
}

func (s *set) add(parent context.Context, flags task.Flags) *task.Job {
	j := new(task.Job)
	j.Init(parent, nil, flags)
	j.Move(task.Queued)
	s.Add(j)
	return j
}

// assertEnded checks that exactly these jobs have been reported since the last call, in this order.
func (s *set) assertEnded(t *testing.T, want ...*task.Job) {
	t.Helper()
	synctest.Wait()
	var got []*task.Job
	for _, jobs := range s.calls {
		got = append(got, jobs...)
	}
	s.calls = nil
	require.Len(t, got, len(want))
	for i := range want {
		assert.Same(t, want[i], got[i])
	}
}

// counting is a context that never ends, and counts the functions that are registered with it.
type counting struct {
	context.Context
	done       chan struct{}
	registered atomic.Int32
}

func newCounting() *counting {
	return &counting{Context: context.Background(), done: make(chan struct{})}
}

func (c *counting) Done() <-chan struct{} { return c.done }

func (c *counting) AfterFunc(func()) func() bool {
	c.registered.Add(1)
	return func() bool { return c.registered.Add(-1) >= 0 }
}

func childOf(root context.Context) *task.Child {
	s := new(task.Scope)
	s.Init(root)
	return task.NewChild(context.Background(), s)
}

type key struct{}

func TestTheJobsOfOneContextAreReportedTogetherAndOldestFirst(t *testing.T) {
	inBubble(t, func(t *testing.T, s *set) {
		ctx, cancel := context.WithCancel(t.Context())
		var want []*task.Job
		for i := range 100 {
			want = append(want, s.add(context.WithValue(ctx, key{}, i), task.Tied))
			s.Add(want[0]) // again
		}
		s.add(newCounting(), task.Tied)
		s.assertEnded(t)

		cancel()
		synctest.Wait()
		assert.Len(t, s.calls, 1)
		s.assertEnded(t, want...)
	})
}

func TestAJobThatIsUntiedOrClaimedIsNotReported(t *testing.T) {
	inBubble(t, func(t *testing.T, s *set) {
		ctx, cancel := context.WithCancel(t.Context())
		s.add(ctx, 0)
		s.add(task.Tie(context.Background()), task.Tied)
		claimed, kept := s.add(ctx, task.Tied), s.add(ctx, task.Tied)
		require.True(t, claimed.Claim())
		s.Remove(claimed)
		s.Add(claimed)
		cancel()
		s.assertEnded(t, kept)
	})
}

func TestAParentThatHasEndedIsReportedAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, s *set) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		child := childOf(context.Background())
		child.Scope.Cancel(context.Canceled)
		for _, parent := range []context.Context{ctx, ctx, child, child, childOf(ctx)} {
			s.assertEnded(t, s.add(parent, task.Tied))
		}
	})
}

func TestAChildEndsWithItsScopesCancellationOrRootButNotItsFinish(t *testing.T) {
	inBubble(t, func(t *testing.T, s *set) {
		root, cancel := context.WithCancel(t.Context())
		cancelled, finished := childOf(root), childOf(root)
		first, second, third := s.add(cancelled, task.Tied), s.add(finished, task.Tied), s.add(root, task.Tied)

		finished.Scope.Finish()
		s.assertEnded(t)
		cancelled.Scope.Cancel(errors.New("a failure"))
		s.assertEnded(t, first)
		cancel()
		s.assertEnded(t, second, third)
	})
}

func TestAContextHasOneRegistrationWhichGoesWithItsLastJob(t *testing.T) {
	inBubble(t, func(t *testing.T, s *set) {
		root := newCounting()
		var jobs []*task.Job
		for range 3000 { // enough scopes that the set shrinks its map
			jobs = append(jobs, s.add(root, task.Tied), s.add(childOf(root), task.Tied))
		}
		for _, j := range jobs {
			require.EqualValues(t, 1, root.registered.Load())
			require.True(t, j.Claim())
			s.Remove(j)
		}
		assert.Zero(t, root.registered.Load())
	})
}

func TestNoJobStaysWhenAddRacesAClaim(t *testing.T) {
	inBubble(t, func(t *testing.T, s *set) {
		root := newCounting()
		for range 2000 {
			j := new(task.Job)
			j.Init(root, nil, task.Tied)
			j.Move(task.Queued)
			var wg sync.WaitGroup
			wg.Go(func() { s.Add(j) })
			wg.Go(func() {
				j.Claim()
				s.Remove(j)
			})
			wg.Wait()
			require.Zero(t, root.registered.Load())
		}
	})
}

func TestClaimedJobsAreLetGoOfWhileOthersOfTheirContextWait(t *testing.T) {
	inBubble(t, func(t *testing.T, s *set) {
		const waiting = 300
		ctx, cancel := context.WithCancel(t.Context())
		var want []*task.Job
		for range waiting {
			want = append(want, s.add(ctx, task.Tied))
		}
		var claimed []weak.Pointer[task.Job]
		for range 1000 {
			j := s.add(ctx, task.Tied)
			require.True(t, j.Claim())
			s.Remove(j)
			claimed = append(claimed, weak.Make(j))
		}
		runtime.GC()
		assert.Empty(t, slices.DeleteFunc(claimed, func(j weak.Pointer[task.Job]) bool { return j.Value() == nil }))
		cancel()
		s.assertEnded(t, want...)
	})
}
