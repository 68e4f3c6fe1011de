package executor_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

// Related contexts do not end together. A cancellation reaches derived contexts one by one, and a task's
// context ends as it returns while the work that it submitted goes on. A call must end with its context's
// error whichever of them it hears from first.

// slowToSpread is a context whose end reaches those derived from it at a test's pace.
type slowToSpread struct {
	context.Context
	cancel   context.CancelCauseFunc
	done     chan struct{} // not that of Context, so that package context goes by AfterFunc
	children recorder[func()]
}

func newSlowToSpread() *slowToSpread {
	c := &slowToSpread{done: make(chan struct{})}
	c.Context, c.cancel = context.WithCancelCause(bg)
	return c
}

func (c *slowToSpread) Done() <-chan struct{} { return c.done }

func (c *slowToSpread) AfterFunc(endChild func()) (stop func() bool) {
	var spent atomic.Bool
	stop = func() bool { return !spent.Swap(true) }
	c.children.add(func() {
		if stop() {
			endChild()
		}
	})
	return stop
}

// end cancels c, and then each of its children once everything else has come to rest.
func (c *slowToSpread) end(cause error, newestFirst bool) {
	c.cancel(cause)
	close(c.done)
	children := c.children.settled()
	if newestFirst {
		slices.Reverse(children)
	}
	for _, endChild := range children {
		endChild()
		synctest.Wait()
	}
}

// endlessCall is a call that only the end of ctx can end. p's only worker is held, and its policy is Block.
type endlessCall func(t *testing.T, ctx context.Context, p *executor.Pool) error

var endlessCalls = map[string]endlessCall{
	"Get": func(t *testing.T, ctx context.Context, p *executor.Pool) error {
		return errorOf(submitted(t, ctx, p, answer).Get(ctx))
	},
	"InvokeAll": func(t *testing.T, ctx context.Context, p *executor.Pool) error {
		futures, err := executor.InvokeAll(ctx, p, answer, answer, answer)
		assert.Len(t, futures, 3)
		return err
	},
	"InvokeAll that has started": func(t *testing.T, ctx context.Context, _ *executor.Pool) error {
		p := newPool(t, 2, 2, 1)
		return errors.Join(errorOf(executor.InvokeAll(ctx, p, untilDone, untilDone)), p.Close())
	},
	"InvokeAny": func(_ *testing.T, ctx context.Context, p *executor.Pool) error {
		return errorOf(executor.InvokeAny(ctx, p, answer, answer, answer))
	},
	"InvokeAny that has started": func(t *testing.T, ctx context.Context, _ *executor.Pool) error {
		p := newPool(t, 2, 2, 1)
		return errors.Join(errorOf(executor.InvokeAny(ctx, p, untilDone, untilDone)), p.Close())
	},
	"Map": func(t *testing.T, ctx context.Context, p *executor.Pool) error {
		return onlyError(t, executor.Map(ctx, p, slices.Values(upTo(3)), sameItem))
	},
	"Map that has started": func(t *testing.T, ctx context.Context, _ *executor.Pool) error {
		return onlyError(t, executor.Map(ctx, newPool(t, 1, 1, 1), slices.Values(upTo(1)),
			func(ctx context.Context, _ int) (int, error) { return untilDone(ctx) }))
	},
	"Map with MaxWait": func(t *testing.T, ctx context.Context, p *executor.Pool) error {
		return onlyError(t, executor.Map(ctx, p, slices.Values(upTo(3)), sameItem, executor.Each(executor.MaxWait(time.Hour))))
	},
	"Map with a limit": func(t *testing.T, ctx context.Context, p *executor.Pool) error {
		return onlyError(t, executor.Map(ctx, p, endlessInput().all, sameItem, executor.Limit(1), executor.Unordered(), executor.CollectErrors()))
	},
	"Map that waits only for its input": func(t *testing.T, ctx context.Context, _ *executor.Pool) error {
		late := func(yield func(int) bool) {
			<-ctx.Done()
			assert.False(t, yield(0), "it reads on")
		}
		return onlyError(t, executor.Map(ctx, newPool(t, 1, 1, 1), late, sameItem))
	},
	"MapChan with a full window": func(t *testing.T, ctx context.Context, p *executor.Pool) error {
		in := make(chan int, 100)
		for i := range cap(in) {
			in <- i
		}
		return onlyError(t, executor.MapChan(ctx, p, in, sameItem, executor.Limit(1)))
	},
	"MapChan with a quiet input": func(t *testing.T, ctx context.Context, p *executor.Pool) error {
		return onlyError(t, executor.MapChan(ctx, p, make(chan int), sameItem))
	},
	"series under Block":    blockedSeries(reject.Block()),
	"series under BlockFor": blockedSeries(reject.BlockFor(time.Minute)),
}

func onlyError(t *testing.T, results iter.Seq2[int, error]) error {
	values, err := gatherMap(t, results)
	assert.Empty(t, values, "no call has succeeded")
	return err
}

func blockedSeries(policy reject.Policy) endlessCall {
	return func(t *testing.T, ctx context.Context, _ *executor.Pool) error {
		s := newScheduledPool(t, 1, executor.WithQueueCapacity(1), executor.WithPolicy(policy))
		scheduleClock(t, s, time.Hour)
		return errorOf(s.ScheduleAtFixedRate(ctx, time.Hour, time.Hour, succeedRun))
	}
}

// eachEndlessCall runs test for each of endlessCalls, on a pool whose queue is long or short.
func eachEndlessCall(t *testing.T, test func(t *testing.T, call func(context.Context) error)) {
	for name, capacity := range map[string]int{"queued": 8, "blocked": 1} {
		t.Run(name, func(t *testing.T) {
			bubbleFor(t, endlessCalls, func(t *testing.T, call endlessCall) {
				p := newPool(t, 1, 1, capacity, executor.WithPolicy(reject.Block()))
				occupy(t, p, 1)
				test(t, func(ctx context.Context) error { return call(t, ctx, p) })
			})
		})
	}
}

func TestACallEndsWithTheErrorOfAContextThatIsSlowToSpread(t *testing.T) {
	for name, c := range map[string]struct{ inTask, newestFirst bool }{
		"oldest first":            {false, false},
		"newest first":            {false, true},
		"in a task, oldest first": {true, false},
		"in a task, newest first": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			eachEndlessCall(t, func(t *testing.T, call func(context.Context) error) {
				root, result := newSlowToSpread(), new(recorder[error])
				record := func(ctx context.Context) { result.add(call(ctx)) }
				if c.inTask {
					submitted(t, root, newPool(t, 1, 1, 1), thenAnswer(record))
				} else {
					go record(root)
				}
				assertRecorded(t, result)
				root.end(errPlanted, c.newestFirst)
				assertRecorded(t, result, context.Canceled)
				assertRecorded(t, result, errPlanted)
			})
		})
	}
}

func TestACallUnderATasksContextEndsWithAnErrorAsTheTaskReturns(t *testing.T) {
	eachEndlessCall(t, func(t *testing.T, call func(context.Context) error) {
		var result *recorder[error]
		insideTask(t, newPool(t, 1, 1, 1), func(ctx context.Context) {
			result = callAside(func() error { return call(ctx) })
			assertRecorded(t, result)
		})
		assertRecorded(t, result, context.Canceled)
	})
}

func TestInvokeAllReturnsEveryFutureBeforeItsTaskHearsOfTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, p := newSlowToSpread(), newPool(t, 1, 1, 8)
		submitted(t, root, newPool(t, 1, 1, 1), thenAnswer(func(ctx context.Context) {
			assert.False(t, hasFired(ctx.Done()))
			<-root.Done()
			futures, err := executor.InvokeAll(ctx, p, answer, answer, answer)
			assert.ErrorIs(t, err, errPlanted)
			assertSettledWith(t, futures, errPlanted, errPlanted, errPlanted)
		}))
		synctest.Wait()
		root.end(errPlanted, false)
	})
}
