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
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/reject"
)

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
			CorePoolSize: 1, MaximumPoolSize: 1, PoolSize: 1, LargestPoolSize: 1, QueueCap: 1, DroppedTaskCount: 2,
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

func explode(context.Context) { panic("kaboom") }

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
