package executor_test

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/reject"
)

// heldTask is a running task that gives its context away and ends when told.
type heldTask struct {
	ctx    context.Context
	finish func()
	future *executor.Future[int] // nil for Execute
}

func holdExecuted(t *testing.T, ctx context.Context, p *executor.Pool, opts ...executor.TaskOption) heldTask {
	g, got := newGate(t), make(chan context.Context)
	require.NoError(t, p.Execute(ctx, func(ctx context.Context) { got <- ctx; g.wait(ctx) }, opts...))
	return heldTask{ctx: <-got, finish: g.open}
}

func holdSubmitted(t *testing.T, ctx context.Context, p *executor.Pool, opts ...executor.TaskOption) heldTask {
	g, got := newGate(t), make(chan context.Context)
	f := submitted(t, ctx, p, thenAnswer(func(ctx context.Context) { got <- ctx; g.wait(ctx) }), opts...)
	return heldTask{ctx: <-got, finish: g.open, future: f}
}

func assertEndedWith(t *testing.T, ctx context.Context, err, cause error) {
	t.Helper()
	synctest.Wait()
	assert.Equal(t, err, ctx.Err())
	assert.ErrorIs(t, context.Cause(ctx), cause)
	assert.Equal(t, err != nil, hasFired(ctx.Done()))
}

func TestExecuteContext(t *testing.T) {
	simulate(t, "has the caller's values, but not its deadline or its end", func(t *testing.T) {
		p := newPool(t, 1, 1, 1, executor.WithName("mail"))
		request, cancel := context.WithTimeout(context.WithValue(bg, valueKey("user"), "ann"), time.Second)
		defer cancel()
		task := holdExecuted(t, request, p)
		child, cancelChild := context.WithCancel(task.ctx)
		defer cancelChild()
		elapse(time.Hour)
		assertEndedWith(t, task.ctx, nil, nil)
		assertEndedWith(t, child, nil, nil)
		_, hasDeadline := task.ctx.Deadline()
		assert.False(t, hasDeadline)
		assert.Equal(t, "ann", task.ctx.Value(valueKey("user")))
		assert.Contains(t, fmt.Sprint(task.ctx), "mail")
	})
	simulate(t, "stays open for work that the task leaves behind", func(t *testing.T) {
		task := holdExecuted(t, endedContext(), newPool(t, 1, 1, 1))
		task.finish()
		assertEndedWith(t, task.ctx, nil, nil)
	})
	simulate(t, "ends with ShutdownNow, whatever ended the caller's", func(t *testing.T) {
		p := newPool(t, 2, 2, 1)
		plain, lent := holdExecuted(t, bg, p), holdExecuted(t, endedContext(), p)
		done := plain.ctx.Done()
		p.Shutdown()
		assert.False(t, hasFired(done))
		p.ShutdownNow()
		assert.True(t, hasFired(done))
		assertEndedWith(t, plain.ctx, context.Canceled, executor.ErrShutdown)
		assertEndedWith(t, lent.ctx, context.Canceled, executor.ErrShutdown)
	})
}

func TestSubmitContext(t *testing.T) {
	type subject struct {
		heldTask
		pool    *executor.Pool
		abandon context.CancelCauseFunc
	}
	for name, c := range map[string]struct {
		end                 func(subject)
		err, cause, outcome error
	}{
		"the caller's": {func(s subject) { s.abandon(errPlanted) }, context.Canceled, errPlanted, nil},
		"its deadline": {func(subject) { time.Sleep(time.Hour) }, context.DeadlineExceeded, context.DeadlineExceeded, nil},
		"Cancel":       {func(s subject) { s.future.Cancel() }, context.Canceled, context.Canceled, context.Canceled},
		"ShutdownNow":  {func(s subject) { s.pool.ShutdownNow() }, context.Canceled, executor.ErrShutdown, nil},
		"the future":   {func(s subject) { s.finish() }, context.Canceled, context.Canceled, nil},
	} {
		for _, derived := range []bool{false, true} {
			simulate(t, fmt.Sprintf("ends with %s/derived from %t", name, derived), func(t *testing.T) {
				p := newPool(t, 1, 1, 1)
				timed, cancel := context.WithTimeout(context.WithValue(bg, valueKey("user"), "ann"), time.Hour)
				defer cancel()
				request, abandon := context.WithCancelCause(timed)
				defer abandon(nil)
				task := holdSubmitted(t, request, p)
				deadline, _ := task.ctx.Deadline()
				assert.Equal(t, time.Hour, time.Until(deadline))
				assert.Equal(t, "ann", task.ctx.Value(valueKey("user")))
				require.NoError(t, task.ctx.Err())
				ctx := task.ctx
				if derived {
					ctx, cancel = context.WithCancel(ctx)
					defer cancel()
				}

				c.end(subject{task, p, abandon})
				assertEndedWith(t, ctx, c.err, c.cause)
				task.finish()
				assert.ErrorIs(t, failureOf(task.future), c.outcome, "only Cancel takes the outcome from the body")
				assertEndedWith(t, ctx, c.err, c.cause)
			})
		}
	}
}

func TestEitherTaskContext(t *testing.T) {
	for name, hold := range map[string]func(*testing.T, context.Context, *executor.Pool, ...executor.TaskOption) heldTask{
		"Execute": holdExecuted, "Submit": holdSubmitted,
	} {
		simulate(t, name+" counts Timeout from the start of the run", func(t *testing.T) {
			p := newPool(t, 1, 1, 1)
			handOff(t, p, func(context.Context) { time.Sleep(time.Hour) })
			task := hold(t, bg, p, executor.Timeout(time.Second))
			deadline, _ := task.ctx.Deadline()
			assert.Equal(t, time.Second, time.Until(deadline))
			elapse(time.Second - 1)
			assertEndedWith(t, task.ctx, nil, nil)
			elapse(1)
			assertEndedWith(t, task.ctx, context.DeadlineExceeded, context.DeadlineExceeded)
		})
		simulate(t, name+" is derived from without a goroutine", func(t *testing.T) {
			for _, opts := range [][]executor.TaskOption{nil, {executor.Timeout(time.Hour)}, {executor.TaskName("n")}} {
				p := newPool(t, 1, 1, 1)
				task := hold(t, t.Context(), p, opts...)
				before := bubbleGoroutines()
				child, cancel := context.WithCancel(context.WithValue(task.ctx, valueKey("k"), 1))
				context.AfterFunc(task.ctx, func() {})
				assert.Equal(t, before, bubbleGoroutines())
				p.ShutdownNow()
				assertEndedWith(t, child, context.Canceled, executor.ErrShutdown)
				cancel()
			}
		})
		simulate(t, name+" leaves nothing to the next task", func(t *testing.T) {
			p := newPool(t, 1, 1, 1)
			request, cancel := context.WithCancel(context.WithValue(bg, valueKey("user"), "ann"))
			first := hold(t, request, p, executor.Timeout(time.Second), executor.TaskName("first"))
			cancel()
			elapse(time.Second)
			first.finish()
			next := hold(t, bg, p)
			assertEndedWith(t, next.ctx, nil, nil)
			assert.Nil(t, next.ctx.Value(valueKey("user")))
			_, named := pprof.Label(next.ctx, "task")
			assert.False(t, named)
			assert.Equal(t, "ann", first.ctx.Value(valueKey("user")))
		})
		simulate(t, name+" never lends a worker's Local", func(t *testing.T) {
			opened := 0
			local := factory.NewLocal(func(context.Context) (int, error) { opened++; return opened, nil }, nil)
			p := newPool(t, 2, 2, 0, executor.WithFactory(local), executor.WithPolicy(reject.CallerRuns()))
			lender := hold(t, context.WithValue(bg, valueKey("user"), "ann"), p)
			wrapped := context.WithValue(lender.ctx, valueKey("k"), 1)
			localOf := func(ctx context.Context) int {
				assert.Equal(t, "ann", ctx.Value(valueKey("user")))
				v, _ := local.Get(ctx)
				return v
			}
			assert.Equal(t, 1, localOf(lender.ctx))
			assert.Equal(t, 2, localOf(hold(t, wrapped, p).ctx))
			for _, lent := range []context.Context{lender.ctx, wrapped} {
				assert.Zero(t, localOf(hold(t, lent, newPool(t, 1, 1, 1)).ctx), "in another pool")
				onCaller := submitted(t, lent, p, func(ctx context.Context) (int, error) { return localOf(ctx), nil })
				assert.Zero(t, resultOf(t, onCaller), "on the caller")
			}
		})
	}
}

func TestATasksProfilerLabelsDoNotReachTheNext(t *testing.T) {
	p := newPool(t, 1, 1, 2, executor.WithName("labelled"))
	profile := func(context.Context) (string, error) {
		var text strings.Builder
		err := pprof.Lookup("goroutine").WriteTo(&text, 1)
		return text.String(), err
	}
	assert.Contains(t, resultOf(t, submitted(t, bg, p, func(ctx context.Context) (string, error) {
		pprof.SetGoroutineLabels(pprof.WithLabels(bg, pprof.Labels("left", "behind")))
		return profile(ctx)
	})), `"left":"behind"`)
	next := resultOf(t, submitted(t, bg, p, profile))
	assert.NotContains(t, next, `"left":"behind"`)
	assert.Contains(t, next, `"pool":"labelled"`)
}
