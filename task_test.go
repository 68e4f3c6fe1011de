package executor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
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

func TestHooks(t *testing.T) {
	simulate(t, "surround each task in the order given, with its context and error", func(t *testing.T) {
		var events recorder[string]
		hooks := func(id string) executor.Option {
			return executor.WithHooks(executor.Hooks{
				BeforeExecute: func(ctx context.Context, task executor.Task) {
					events.add(fmt.Sprint(id, " before ", task.Name(), " ", ctx.Value(valueKey("user"))))
				},
				AfterExecute: func(ctx context.Context, task executor.Task, err error) {
					events.add(fmt.Sprint(id, " after ", task.Name(), " ", ctx.Err(), err))
				},
				Terminated: func() { events.add(id + " terminated") },
			})
		}
		p := newPool(t, 1, 1, 1, hooks("a"), hooks("b"))
		submitted(t, context.WithValue(bg, valueKey("user"), "ann"), p, func(context.Context) (int, error) {
			events.add("body")
			return 0, errPlanted
		}, executor.TaskName("mail"))
		require.NoError(t, p.Close())
		require.NoError(t, p.Close())
		assert.Equal(t, []string{
			"a before mail ann", "b before mail ann", "body",
			"a after mail <nil> planted failure", "b after mail <nil> planted failure", "a terminated", "b terminated",
		}, events.all())
	})
	simulate(t, "AfterExecute keeps the worker busy and the future open", func(t *testing.T) {
		slow := newGate(t)
		p := newPool(t, 1, 1, 0, executor.WithHooks(executor.Hooks{
			AfterExecute: func(ctx context.Context, _ executor.Task, _ error) { slow.wait(ctx) },
		}))
		f := submitted(t, bg, p, answer)
		assert.False(t, hasFired(f.Done()))
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
		slow.open()
		assert.Equal(t, 42, resultOf(t, f))
	})
	eachAbruptEnd(t, "AfterExecute sees a body that did not return", func(t *testing.T, end func(), want error) {
		_, quiet := recordFailures()
		var seen recorder[error]
		p := newPool(t, 1, 1, 1, quiet, executor.WithHooks(executor.Hooks{
			AfterExecute: func(_ context.Context, _ executor.Task, err error) { seen.add(err) },
		}))
		handOff(t, p, func(context.Context) { end() })
		assertRecorded(t, &seen, want)
	})
	eachAbruptEnd(t, "a failed BeforeExecute drops the task", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 1, handler, executor.WithHooks(executor.Hooks{
			BeforeExecute: func(context.Context, executor.Task) { end() },
			AfterExecute:  func(context.Context, executor.Task, error) { t.Error("AfterExecute ran") },
		}))
		var drops recorder[error]
		handOff(t, p, forbidden(t), executor.OnDrop(drops.add))
		assert.ErrorIs(t, failureOf(submitted(t, bg, p, thenAnswer(forbidden(t)))), want)
		assertRecorded(t, &drops, want)
		assertRecorded(t, failures, want, want)
		assert.Equal(t, executor.Stats{
			CorePoolSize: 1, MaximumPoolSize: 1, PoolSize: 1, LargestPoolSize: 1, QueueCap: 1, DroppedTaskCount: 2, KeepAlive: time.Minute,
		}, p.Stats())
	})
	eachAbruptEnd(t, "a failed AfterExecute is reported, and the result stands", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 1, handler, executor.WithHooks(executor.Hooks{
			AfterExecute: func(context.Context, executor.Task, error) { end() },
		}))
		for range 2 {
			assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
		}
		assertRecorded(t, failures, want, want)
		assert.Equal(t, 1, p.Stats().PoolSize)
	})
	eachAbruptEnd(t, "a failed OnDrop does not cost the worker that ran it", func(t *testing.T, end func(), want error) {
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 1, handler, executor.WithHooks(executor.Hooks{BeforeExecute: func(_ context.Context, task executor.Task) {
			if task.Name() == "vetoed" {
				panic(context.Canceled)
			}
		}}))
		handOff(t, p, forbidden(t), executor.TaskName("vetoed"), executor.OnDrop(func(error) { end() }))
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
		assertRecorded(t, failures, context.Canceled, want)
		assert.Zero(t, p.Stats().ActiveCount)
	})
}

// captureLog sends the default logger's records, as JSON, to the buffer until the test ends.
func captureLog(t *testing.T) *bytes.Buffer {
	logger, writer, flags := slog.Default(), log.Writer(), log.Flags()
	t.Cleanup(func() {
		slog.SetDefault(logger)
		log.SetOutput(writer)
		log.SetFlags(flags)
	})
	logged := new(bytes.Buffer)
	slog.SetDefault(slog.New(slog.NewJSONHandler(logged, nil)))
	return logged
}

func TestFailureHandler(t *testing.T) {
	simulate(t, "gets the task, and the panic's value and stack", func(t *testing.T) {
		var name string
		var failure error
		p := newPool(t, 1, 1, 1, executor.WithFailureHandler(func(task executor.Task, err error) { name, failure = task.Name(), err }))
		handOff(t, p, explode, executor.TaskName("mail"))
		synctest.Wait()
		var panicked *executor.PanicError
		require.ErrorAs(t, failure, &panicked)
		assert.Equal(t, "mail", name)
		assert.Equal(t, "kaboom", panicked.Value)
		assert.Contains(t, string(panicked.Stack), "executor_test.explode")
		assert.EqualError(t, panicked, "executor: panic: kaboom")
		assert.NoError(t, errors.Unwrap(panicked))

		handOff(t, p, func(context.Context) { panic(nil) })
		synctest.Wait()
		assert.ErrorAs(t, failure, new(*runtime.PanicNilError))
	})
	simulate(t, "is by default one log record with the stack", func(t *testing.T) {
		logged := captureLog(t)
		p := newPool(t, 1, 1, 1, executor.WithName("a\nb"))
		handOff(t, p, explode, executor.TaskName(`"mail"`))
		require.NoError(t, p.Close())
		var record struct{ Level, Pool, Task, Error, Stack string }
		require.NoError(t, json.Unmarshal(logged.Bytes(), &record))
		assert.Equal(t, []string{"ERROR", "a\nb", `"mail"`, "executor: panic: kaboom"}, []string{record.Level, record.Pool, record.Task, record.Error})
		assert.Contains(t, record.Stack, "executor_test.explode")
	})
	eachAbruptEnd(t, "may fail without harm to the future or the pool", func(t *testing.T, end func(), want error) {
		logged := captureLog(t)
		p := newPool(t, 1, 1, 1, executor.WithFailureHandler(func(executor.Task, error) { end() }))
		assert.ErrorContains(t, failureOf(submitted(t, bg, p, thenAnswer(explode))), "kaboom")
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
		if errors.Is(want, errPlanted) {
			assert.Contains(t, logged.String(), "kaboom")
			assert.Contains(t, logged.String(), errPlanted.Error())
		}
	})
}

func TestUserCodeMayCallBackIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p *executor.Pool
		var callers recorder[string]
		callBack := func(caller string) {
			callers.add(caller)
			s := p.Stats()
			assert.NoError(t, p.Resize(s.CorePoolSize, s.MaximumPoolSize))
			assert.NoError(t, p.SetQueueCapacity(s.QueueCap))
			p.Remove(func(executor.Task) bool { return false })
			if p.State() != executor.Running {
				p.ShutdownNow()
				assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrShutdown)
			}
		}
		p = newPool(t, 1, 1, 1,
			onPrepare(func(factory.Worker) error { callBack("factory"); return p.Execute(bg, explode) }),
			onCleanup(func() { callBack("cleanup") }),
			executor.WithFailureHandler(func(executor.Task, error) { callBack("handler") }),
			executor.WithPolicy(reject.Func(func(context.Context, reject.Submission) error { callBack("policy"); return nil })),
			executor.WithHooks(executor.Hooks{
				BeforeExecute: func(context.Context, executor.Task) { callBack("before") },
				AfterExecute:  func(context.Context, executor.Task, error) { callBack("after") },
				Terminated:    func() { callBack("terminated") },
			}))
		handOff(t, p, func(ctx context.Context) {
			callBack("task")
			assert.NoError(t, p.Execute(ctx, forbidden(t), executor.OnDrop(func(error) { callBack("OnDrop") })))
		})
		synctest.Wait()
		require.NoError(t, p.Close())
		assert.Equal(t, []string{
			"factory", "before", "task", "policy", "OnDrop", "after", "before", "after", "handler", "cleanup", "terminated",
		}, callers.all())
	})
}

func TestGoexitInOneListenerSkipsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var heard recorder[string]
		exiting := func(name string) {
			heard.add(name)
			runtime.Goexit()
		}
		hook := func(name string) executor.Option {
			return executor.WithHooks(executor.Hooks{AfterExecute: func(context.Context, executor.Task, error) { exiting(name) }})
		}
		failures, handler := recordFailures()
		p := newPool(t, 1, 1, 1, handler, hook("hook 1"), hook("hook 2"))
		for _, name := range []string{"observer 1", "observer 2"} {
			_, err := p.Observe(func(executor.Timing) { exiting(name) })
			require.NoError(t, err)
		}
		assert.Equal(t, 42, resultOf(t, submitted(t, bg, p, answer)))
		assert.Equal(t, []string{"observer 1", "observer 2", "hook 1", "hook 2"}, heard.settled())
		assertRecorded(t, failures, executor.ErrGoexit, executor.ErrGoexit, executor.ErrGoexit, executor.ErrGoexit)
	})
}

// parentKinds run fn once on s, tied to ctx. The function that they return cancels the task.
var parentKinds = map[string]parentKind{
	"Submit": func(t *testing.T, ctx context.Context, s *executor.ScheduledPool, fn func(context.Context) error, opts ...executor.TaskOption) func() bool {
		return accepted(executor.Submit(ctx, s, withoutResult(fn), opts...))(t).Cancel
	},
	"Schedule": func(t *testing.T, ctx context.Context, s *executor.ScheduledPool, fn func(context.Context) error, opts ...executor.TaskOption) func() bool {
		return accepted(executor.Schedule(ctx, s, 0, withoutResult(fn), opts...))(t).Cancel
	},
	"series": func(t *testing.T, ctx context.Context, s *executor.ScheduledPool, fn func(context.Context) error, opts ...executor.TaskOption) func() bool {
		return accepted(s.ScheduleWithFixedDelay(ctx, 0, largestDelay, fn, opts...))(t).Cancel
	},
}

type parentKind func(*testing.T, context.Context, *executor.ScheduledPool, func(context.Context) error, ...executor.TaskOption) func() bool

// passings are the ways in which a task passes its own context on.
var passings = map[string]func(context.Context) context.Context{
	"as it is":  func(ctx context.Context) context.Context { return ctx },
	"WithValue": func(ctx context.Context) context.Context { return lendingValue(ctx, "wrapped") },
}

// family is a parent task's children. Each takes an hour unless its context ends, and there are more
// than workers, so that some are running and some are queued.
type family struct {
	t       *testing.T
	pool    *executor.ScheduledPool
	size    int
	pass    func(context.Context) context.Context
	futures recorder[*executor.Future[int]]
}

// forEachFamily runs test for each pool size and each way to pass a context on.
func forEachFamily(t *testing.T, test func(*testing.T, *family)) {
	atEachSizeFor(t, passings, func(t *testing.T, size int, pass func(context.Context) context.Context) {
		_, quiet := recordFailures()
		test(t, &family{t: t, pool: newScheduledPool(t, size, quiet), size: size, pass: pass})
	})
}

// parent returns a task that submits the children, lets them start, and then calls rest.
func (f *family) parent(rest func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for range f.size + 1 {
			if child, err := executor.Submit(f.pass(ctx), f.pool, givingAfter(time.Hour, 42, nil)); assert.NoError(f.t, err) {
				f.futures.add(child)
			}
		}
		if child, err := executor.Schedule(f.pass(ctx), f.pool, 3*time.Hour, answer); assert.NoError(f.t, err) {
			f.futures.add(&child.Future)
		}
		time.Sleep(time.Second)
		return rest(ctx)
	}
}

// assertEnded checks that every child has settled with want.
func (f *family) assertEnded(want error) {
	f.t.Helper()
	synctest.Wait()
	assertSettledWith(f.t, f.futures.all(), slices.Repeat([]error{want}, f.size+2)...)
}

func TestChildrenOutliveTheirParentsReturn(t *testing.T) {
	for kind, start := range parentKinds {
		for ending, c := range map[string]struct {
			rest func(context.Context) error
			opts []executor.TaskOption
		}{
			"nil":                   {succeedRun, nil},
			"an error":              {failRun, nil},
			"within its Timeout":    {succeedRun, []executor.TaskOption{executor.Timeout(time.Minute)}},
			"after asking for Done": {func(ctx context.Context) error { ctx.Done(); return nil }, nil},
		} {
			t.Run(kind+"/"+ending, func(t *testing.T) {
				forEachFamily(t, func(t *testing.T, f *family) {
					start(t, t.Context(), f.pool, f.parent(c.rest), c.opts...)
					elapse(24 * time.Hour)
					f.assertEnded(nil)
				})
			})
		}
	}
}

func TestChildrenOutliveAHandedOffParentWithATimeout(t *testing.T) {
	for _, keyed := range []bool{false, true} {
		t.Run(fmt.Sprint("keyed ", keyed), func(t *testing.T) {
			forEachFamily(t, func(t *testing.T, f *family) {
				parent := func(ctx context.Context) { _ = f.parent(succeedRun)(ctx) }
				if timeout := executor.Timeout(time.Minute); keyed {
					require.NoError(t, newIntKeyed(t, f.pool, 1).Execute(endedContext(), 0, parent, timeout))
				} else {
					require.NoError(t, f.pool.Execute(endedContext(), parent, timeout))
				}
				elapse(24 * time.Hour)
				f.assertEnded(nil)
			})
		})
	}
}

func TestChildOfEveryKindOutlivesItsParentWhoseOwnContextEnds(t *testing.T) {
	for name, submit := range tiedSubmissions {
		t.Run(name, func(t *testing.T) {
			atEachSizeFor(t, passings, func(t *testing.T, size int, pass func(context.Context) context.Context) {
				first, second := closing(t)(executor.NewFixed(size)), newScheduledPool(t, size)
				busy := occupy(t, second, size)
				var own context.Context
				var results recorder[error]
				parent := submitted(t, t.Context(), first, withoutResult(func(ctx context.Context) error {
					own = ctx
					return submit(pass(ctx), second, func(ctx context.Context) error { results.add(ctx.Err()); return nil })
				}))
				require.NoError(t, failureOf(parent))
				assertEndedWith(t, own, context.Canceled, context.Canceled)
				assert.False(t, parent.Cancel())
				require.NoError(t, first.Close())
				busy.open()
				assertRecorded(t, &results, nil)
			})
		})
	}
}

func TestChildrenEndWithWhatTheirParentWasTiedTo(t *testing.T) {
	for kind, start := range parentKinds {
		t.Run(kind+"/cancelled", func(t *testing.T) {
			forEachFamily(t, func(t *testing.T, f *family) {
				ctx, cancel := context.WithCancelCause(bg)
				start(t, ctx, f.pool, f.parent(succeedRun))
				elapse(time.Minute)
				cancel(errPlanted)
				f.assertEnded(errPlanted)
			})
		})
		t.Run(kind+"/past its deadline", func(t *testing.T) {
			forEachFamily(t, func(t *testing.T, f *family) {
				start(t, expiring(t, bg, time.Minute), f.pool, f.parent(succeedRun))
				elapse(time.Minute)
				f.assertEnded(context.DeadlineExceeded)
			})
		})
	}
}

func TestChildrenEndWithAParentThatIsStoppedAsItRuns(t *testing.T) {
	for kind, start := range parentKinds {
		t.Run(kind+"/Cancel", func(t *testing.T) {
			forEachFamily(t, func(t *testing.T, f *family) {
				cancel := start(t, t.Context(), f.pool, f.parent(awaitRun))
				elapse(time.Minute)
				require.True(t, cancel())
				f.assertEnded(context.Canceled)
			})
		})
		t.Run(kind+"/Timeout", func(t *testing.T) {
			forEachFamily(t, func(t *testing.T, f *family) {
				start(t, t.Context(), f.pool, f.parent(awaitRun), executor.Timeout(time.Minute))
				elapse(time.Minute)
				f.assertEnded(context.DeadlineExceeded)
			})
		})
	}
}

func TestChildrenEndWithAContextThatTheirParentMadeForThem(t *testing.T) {
	forEachFamily(t, func(t *testing.T, f *family) {
		accepted(executor.Submit(t.Context(), f.pool, withoutResult(func(ctx context.Context) error {
			ctx, cancel := context.WithCancelCause(ctx)
			defer cancel(errPlanted)
			return f.parent(succeedRun)(ctx)
		})))(t)
		elapse(time.Minute)
		f.assertEnded(errPlanted)
	})
}

func TestTaskThatSchedulesItselfRunsDailyUntilItsFirstContextEnds(t *testing.T) {
	const day = 24 * time.Hour
	atEachSizeFor(t, passings, func(t *testing.T, size int, pass func(context.Context) context.Context) {
		s := newScheduledPool(t, size)
		var runs atomic.Int32
		var daily func(context.Context) (int, error)
		daily = func(ctx context.Context) (int, error) {
			assert.NoError(t, errorOf(executor.Schedule(pass(ctx), s, day, daily, executor.Timeout(time.Minute))))
			if runs.Add(1)%2 == 0 {
				return 0, errPlanted
			}
			return 0, nil
		}
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		accepted(executor.Schedule(ctx, s, day, daily))(t)
		elapse(30 * day)
		assert.EqualValues(t, 30, runs.Load())
		cancel()
		synctest.Wait()
		assert.Zero(t, s.Stats().QueueLen)
		elapse(30 * day)
		assert.EqualValues(t, 30, runs.Load())
	})
}

func TestChainOfTasksThatEachSubmitTheNextKeepsConstantMemory(t *testing.T) {
	type chain struct {
		links int
		opts  []executor.TaskOption
	}
	atEachSizeFor(t, map[string]chain{
		"plain":        {fullSizeOr(1_000_000, 10_000), nil},
		"with Timeout": {fullSizeOr(50_000, 10_000), []executor.TaskOption{executor.Timeout(time.Hour), executor.TaskName("link")}},
	}, func(t *testing.T, size int, c chain) {
		p := closing(t)(executor.NewFixed(size))
		var ran atomic.Int32
		var last recorder[context.Context]
		var link func(context.Context) (int, error)
		link = func(ctx context.Context) (int, error) {
			if int(ran.Add(1)) == c.links {
				last.add(ctx)
				return untilDone(ctx)
			}
			return 0, errorOf(executor.Submit(ctx, p, link, c.opts...))
		}
		root, cancel := context.WithCancelCause(lendingValue(bg, "root"))
		defer cancel(nil)
		before := reachableBytes()
		submitted(t, root, p, link)
		synctest.Wait()
		require.EqualValues(t, c.links, ran.Load())
		assert.Less(t, reachableBytes()-before, int64(heapSlack))
		ctx := last.all()[0]
		assert.Equal(t, "root", ctx.Value(lentKey{}))
		require.NoError(t, ctx.Err())
		cancel(errPlanted)
		assertEndedWith(t, ctx, context.Canceled, errPlanted)
	})
}

// foreignContext hides the standard context behind it, so package context needs a goroutine to follow it.
type foreignContext struct{ context.Context }

func (foreignContext) Value(any) any { return nil }

// notifyingContext is a foreignContext that package context can follow without a goroutine.
type notifyingContext struct{ foreignContext }

func (c notifyingContext) AfterFunc(fn func()) func() bool { return context.AfterFunc(c.Context, fn) }

func TestDerivingFromATasksContextStartsNoMoreGoroutinesThanFromTheSubmitters(t *testing.T) {
	for kind, submit := range tiedSubmissions {
		t.Run(kind, func(t *testing.T) {
			bubbleFor(t, map[string]func(context.Context) context.Context{
				"standard":                func(ctx context.Context) context.Context { return ctx },
				"with its own Done":       func(ctx context.Context) context.Context { return foreignContext{ctx} },
				"with Done and AfterFunc": func(ctx context.Context) context.Context { return notifyingContext{foreignContext{ctx}} },
			}, func(t *testing.T, wrap func(context.Context) context.Context) {
				base, cancel := context.WithCancel(bg)
				defer cancel()
				ctx, s, got := wrap(base), newScheduledPool(t, 1), make(chan context.Context)
				release := newGate(t)
				require.NoError(t, submit(ctx, s, func(ctx context.Context) error { got <- ctx; release.wait(ctx); return nil }))
				task := <-got
				var children []context.Context
				goroutinesToDerive := func(parent context.Context) int {
					before := bubbleGoroutines()
					children = append(children, expiring(t, parent, time.Hour))
					return bubbleGoroutines() - before
				}
				assert.LessOrEqual(t, goroutinesToDerive(task), goroutinesToDerive(ctx))
				assert.Zero(t, goroutinesToDerive(lendingValue(task, "wrapped")), "only the first may need one")
				cancel()
				for _, child := range children {
					assertEndedWith(t, child, context.Canceled, context.Canceled)
				}
			})
		})
	}
}
