package migration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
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
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

// seen is what a case observed, to be printed as testdata/Rows.java prints it.
type seen = []any

// javaCases are the cases of testdata/Rows.java, translated by docs/java.md.
type javaCases = map[string]func(*testing.T) seen

// differences holds what this library does in the cases where docs/java.md says that it differs.
var differences = map[string]string{
	"a fixed pool's keep-alive":      "[60]",
	"lowering core":                  "[2]",
	"hooks":                          "[before after-error terminated]",
	"cancelled in beforeExecute":     "[cancelled 0]",
	"a task throws":                  "[1 2]",
	"the factory fails":              "[failed]",
	"discard":                        "[discarded refused]",
	"discard-oldest without a queue": "[discarded]",
	"a burst within maximum + capacity is refused": "[false]",
	"priorities":                                     "[[0 1 2 4] 42]",
	"a task waits for its own pool":                  "[42 self-wait]",
	"a task that throws a cancellation is cancelled": "[true]",
	"cancelled in the queue":                         "[0 1]",
	"remove and shutdownNow":                         "[true 1 discarded shutdown]",
	"timed invokeAll":                                "[42 timeout timeout]",
	"a stall":                                        "[0 5 6]",
	"a run fails":                                    "[0 2 4 6]",
	"scheduled tasks at shutdown":                    "[42 shutdown]",
	"the shutdown policies reversed":                 "[shutdown pending]",
	"a cancelled timer":                              "[0]",
	"remove(o) of a repeated item":                   "[0]",
	"priority queue":                                 "[true true false 1]",
}

// TestJava covers what the root module's traces of ThreadPoolExecutor do not.
func TestJava(t *testing.T) {
	cases := javaCases{}
	for _, more := range []javaCases{poolCases, futureCases, schedulingCases, queueCases} {
		maps.Copy(cases, more)
	}
	var names []string
	for line := range strings.Lines(string(must(os.ReadFile("testdata/rows.txt"))(t))) {
		name, java, _ := strings.Cut(strings.TrimSpace(line), ": ")
		names = append(names, name)
		row(t, name, func(t *testing.T) {
			assert.NotEqual(t, java, differences[name], "that is no difference")
			require.Contains(t, cases, name)
			assert.Equal(t, cmp.Or(differences[name], java), fmt.Sprint(cases[name](t)))
		})
	}
	assert.ElementsMatch(t, names, slices.Collect(maps.Keys(cases)))
}

// word returns v, or the word for err that Rows.java has for the matching exception.
func word[T any](v T, err error) any {
	if err == nil {
		return v
	}
	for name, kind := range map[string]error{
		"failed": errPlanted, "cancelled": context.Canceled, "timeout": context.DeadlineExceeded, "refused": executor.ErrSaturated,
		"discarded": executor.ErrDiscarded, "shutdown": executor.ErrShutdown, "self-wait": executor.ErrSelfWait,
	} {
		if errors.Is(err, kind) {
			return name
		}
	}
	return "invalid"
}

func isDone[T any](f *executor.Future[T]) bool {
	synctest.Wait()
	select {
	case <-f.Done():
		return true
	default:
		return false
	}
}

func fate[T any](f *executor.Future[T]) any {
	if !isDone(f) {
		return "pending"
	}
	return word(f.Get(bg))
}

func fatesOf(futures []*executor.Future[int], _ error) (all seen) {
	for _, f := range futures {
		all = append(all, fate(f))
	}
	return all
}

// tried is the fate of a submission.
func tried(f *executor.Future[int], err error) any {
	if errors.Is(err, executor.ErrShutdown) {
		return "refused"
	} else if err != nil {
		return word(0, err)
	}
	return fate(f)
}

type callable = func(context.Context) (int, error)

// after returns v after some seconds, unless its context ends.
func after(seconds, v int) callable {
	return func(ctx context.Context) (int, error) {
		select {
		case <-time.After(time.Duration(seconds) * time.Second):
			return v, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func within(t *testing.T, seconds time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(bg, seconds*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func fixed(t *testing.T, n int, opts ...executor.Option) *executor.Pool {
	return closing(executor.NewFixed(n, append([]executor.Option{quiet}, opts...)...))(t)
}

func busy(t *testing.T, p *executor.Pool) *executor.Pool {
	require.NoError(t, p.Execute(bg, func(ctx context.Context) { <-ctx.Done() }))
	synctest.Wait()
	return p
}

func submit(t *testing.T, e executor.Executor, fn callable, opts ...executor.TaskOption) *executor.Future[int] {
	return must(executor.Submit(bg, e, fn, opts...))(t)
}

var poolCases = javaCases{
	"presets": func(t *testing.T) (starts seen) {
		for _, e := range []executor.Executor{
			fixed(t, 2), closing(executor.NewCached())(t), closing(executor.NewSingle())(t),
			closing(executor.NewScheduled(2))(t), closing(executor.NewScheduled(1))(t),
		} {
			starts = append(starts, newGate(t).offerTo(t, 5, e).started)
		}
		return starts
	},
	"keep-alive": func(t *testing.T) seen {
		p := closing(executor.NewCached())(t)
		before := p.Stats()
		require.NoError(t, errors.Join(p.SetKeepAlive(5*time.Second), p.AllowCoreTimeout(true)))
		return seen{before.KeepAlive.Seconds(), before.CoreTimeout, p.Stats().KeepAlive.Seconds(), p.Stats().CoreTimeout, word("ok", p.SetKeepAlive(0))}
	},
	"a fixed pool's keep-alive": func(t *testing.T) seen { return seen{fixed(t, 1).Stats().KeepAlive.Seconds()} },
	"lowering core": func(t *testing.T) seen {
		p := fixed(t, 2)
		p.PrestartAllCoreWorkers()
		require.NoError(t, p.SetCorePoolSize(1))
		elapse(time.Second)
		return seen{p.Stats().PoolSize}
	},
	"unconfigurable": func(t *testing.T) seen {
		p := fixed(t, 1)
		e := struct {
			executor.Executor
			io.Closer
		}{p, p}
		result := fate(submit(t, e, answer))
		require.NoError(t, e.Close())
		_, isPool := executor.Executor(e).(*executor.Pool)
		return seen{result, isPool, tried(executor.Submit(bg, e, answer))}
	},
	"states": func(t *testing.T) (states seen) {
		p := busy(t, fixed(t, 1))
		for _, step := range []func(){func() {}, p.Shutdown, func() { p.ShutdownNow() }} {
			step()
			ended, s := p.AwaitTermination(within(t, 1)) == nil, p.State()
			states = append(states, seen{ended, s != executor.Running, s != executor.Running && s != executor.Terminated, s == executor.Terminated})
		}
		return states
	},
	"hooks": func(t *testing.T) (calls seen) {
		p := fixed(t, 1, executor.WithHooks(executor.Hooks{
			BeforeExecute: func(context.Context, executor.Task) { calls = append(calls, "before") },
			AfterExecute: func(_ context.Context, _ executor.Task, err error) {
				calls = append(calls, map[bool]string{true: "after", false: "after-error"}[err == nil])
			},
			Terminated: func() { calls = append(calls, "terminated") },
		}))
		submit(t, p, failing)
		require.NoError(t, p.Close())
		return calls
	},
	"cancelled in beforeExecute": func(t *testing.T) seen {
		futures := make(chan *executor.Future[int], 1)
		p := fixed(t, 1, executor.WithHooks(executor.Hooks{BeforeExecute: func(context.Context, executor.Task) { (<-futures).Cancel() }}))
		f := submit(t, p, answer)
		futures <- f
		return seen{fate(f), p.Stats().CompletedTaskCount}
	},
	"a task throws": func(t *testing.T) seen {
		var opened, reported atomic.Int32
		local := factory.NewLocal(func(context.Context) (int, error) { return int(opened.Add(1)), nil }, func(int) {})
		p := fixed(t, 1, executor.WithFactory(local), executor.WithFailureHandler(func(executor.Task, error) { reported.Add(1) }))
		submit(t, p, panicking)
		require.NoError(t, p.Execute(bg, func(context.Context) { panic(errPlanted) }))
		return seen{fate(submit(t, p, func(ctx context.Context) (int, error) {
			v, _ := local.Get(ctx)
			return v, nil
		})), reported.Load()}
	},
	"the factory fails": func(t *testing.T) seen {
		p := fixed(t, 1, executor.WithFactory(factory.Func(func(context.Context, factory.Worker) (context.Context, func(), error) {
			return nil, nil, errPlanted
		})))
		return seen{tried(executor.Submit(bg, p, answer))}
	},
	"discard": func(t *testing.T) seen {
		p := busy(t, fixed(t, 1, executor.WithQueueCapacity(0)))
		require.NoError(t, p.SetPolicy(reject.Discard()))
		full := tried(executor.Submit(bg, p, answer))
		p.Shutdown()
		return seen{full, tried(executor.Submit(bg, p, answer))}
	},
	"discard-oldest without a queue": func(t *testing.T) seen {
		p := busy(t, fixed(t, 1, executor.WithQueueCapacity(0), executor.WithPolicy(reject.DiscardOldest())))
		return seen{tried(executor.Submit(bg, p, answer))}
	},
	"a handler that puts": func(t *testing.T) seen {
		p := fixed(t, 1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.Block()))
		first, _, third := submit(t, p, after(1, 42)), submit(t, p, answer), submit(t, p, answer)
		return seen{isDone(first), fate(third)}
	},
	"a burst within maximum + capacity is refused": func(t *testing.T) seen {
		p := fixed(t, 4, executor.WithQueueCapacity(1))
		p.PrestartAllCoreWorkers()
		for range 1000 {
			if errorOf(executor.InvokeAll(bg, p, slices.Repeat([]callable{answer}, 5)...)) != nil {
				return seen{true}
			}
		}
		return seen{false}
	},
	"priorities": func(t *testing.T) seen {
		p := closing(executor.New(1, 1, queue.NewPriority(4, executor.ByPriority), executor.WithPolicy(reject.DiscardOldest())))(t)
		submit(t, p, after(1, 42))
		var order []int
		for i, priority := range []int{9, 1, 1, 0, 1} {
			require.NoError(t, p.Execute(bg, func(context.Context) { order = append(order, i) }, executor.Priority(priority)))
		}
		elapse(2 * time.Second)
		return seen{order, tried(executor.Submit(bg, p, answer, executor.Priority(1)))}
	},
	"a task waits for its own pool": func(t *testing.T) seen {
		p := fixed(t, 1)
		return seen{
			fate(submit(t, p, func(context.Context) (int, error) { return submit(t, p, answer).Get(bg) })),
			fate(submit(t, p, func(context.Context) (int, error) { return 0, p.Close() })),
		}
	},
	"fork and join": func(t *testing.T) seen {
		p := fixed(t, 1)
		return seen{fate(submit(t, p, func(ctx context.Context) (int, error) { return submit(t, p, answer).Join(ctx) }))}
	},
}

var futureCases = javaCases{
	"get": func(t *testing.T) seen {
		p := fixed(t, 2)
		slow := submit(t, p, after(2, 42))
		return seen{word(slow.Get(within(t, 1))), isDone(slow), word(slow.Get(bg)), isDone(slow), fate(submit(t, p, failing)), slow.Cancel()}
	},
	"cancel": func(t *testing.T) (all seen) {
		for _, interrupt := range []bool{true, false} {
			var finished atomic.Bool
			f := submit(t, fixed(t, 1), func(ctx context.Context) (int, error) {
				if !interrupt {
					ctx = context.WithoutCancel(ctx)
				}
				finished.Store(errorOf(after(1, 0)(ctx)) == nil)
				return 0, nil
			})
			synctest.Wait()
			all = append(all, f.Cancel(), fate(f))
			elapse(time.Second)
			all = append(all, finished.Load())
		}
		return all
	},
	"a task that throws a cancellation is cancelled": func(t *testing.T) seen {
		return seen{fate(submit(t, fixed(t, 1), func(context.Context) (int, error) { return 0, context.Canceled })) == "cancelled"}
	},
	"cancelled in the queue": func(t *testing.T) seen {
		p := fixed(t, 1)
		submit(t, p, after(1, 42))
		submit(t, p, answer).Cancel()
		synctest.Wait()
		queued := p.Stats().QueueLen
		elapse(2 * time.Second)
		return seen{queued, p.Stats().CompletedTaskCount}
	},
	"remove and shutdownNow": func(t *testing.T) seen {
		p := busy(t, fixed(t, 1))
		removed, left := submit(t, p, answer, executor.TaskName("removed")), submit(t, p, answer)
		return seen{len(p.Remove(func(task executor.Task) bool { return task.Name() == "removed" })) == 1, len(p.ShutdownNow()), fate(removed), fate(left)}
	},
	"invokeAll": func(t *testing.T) seen {
		return seen{fatesOf(executor.InvokeAll(bg, fixed(t, 2), after(1, 1), failing, answer)), len(must(executor.InvokeAll[int](bg, fixed(t, 1)))(t))}
	},
	"timed invokeAll": func(t *testing.T) seen {
		return fatesOf(executor.InvokeAll(within(t, 1), fixed(t, 1), answer, after(5, 42), answer))
	},
	"invokeAll with no time": func(t *testing.T) seen {
		return seen{len(fatesOf(executor.InvokeAll(within(t, 0), fixed(t, 1), answer, answer, answer)))}
	},
	"invokeAny": func(t *testing.T) seen {
		p := fixed(t, 3)
		return seen{
			word(executor.InvokeAny(bg, p, failing, after(1, 42), after(3, 1))), word(executor.InvokeAny(bg, p, failing, failing)),
			word(executor.InvokeAny(within(t, 1), p, after(3, 42))), word(executor.InvokeAny[int](bg, p)),
		}
	},
	"completion service": func(t *testing.T) (taken seen) {
		in := make(chan callable, 3)
		for _, fn := range []callable{after(4, 4), failing, after(1, 1)} {
			in <- fn
		}
		call := func(ctx context.Context, fn callable) (int, error) { return fn(ctx) }
		for v, err := range executor.MapChan(bg, fixed(t, 3), in, call, executor.Unordered(), executor.CollectErrors()) {
			if taken = append(taken, word(v, err)); len(taken) == 2 {
				in <- after(2, 2)
				close(in)
			}
		}
		return taken
	},
	"CompletableFuture": func(t *testing.T) seen {
		p := fixed(t, 4)
		slow, broken := submit(t, p, after(2, 6)), submit(t, p, failing)
		timedOut := word(slow.Get(within(t, 1)))
		first := slow
		select {
		case <-slow.Done():
		case <-broken.Done():
			first = broken
		}
		combined := submit(t, p, func(ctx context.Context) (int, error) {
			b, err := broken.Get(ctx)
			if err != nil {
				b = 7
			}
			a, err := slow.Get(ctx)
			return a * b, err
		})
		return seen{
			timedOut, fate(first), word(combined.Get(bg)),
			word("ok", errors.Join(errorOf(slow.Get(bg)), errorOf(broken.Get(bg)))),
		}
	},
}

// starts returns the seconds at which a series starts in 7.5, if its first run takes the given number.
func starts(fixedRate bool, firstRun time.Duration, err error, opts ...executor.TaskOption) func(*testing.T) seen {
	return func(t *testing.T) (starts seen) {
		s, origin := closing(executor.NewScheduled(1, quiet))(t), time.Now()
		schedule := s.ScheduleWithFixedDelay
		if fixedRate {
			schedule = s.ScheduleAtFixedRate
		}
		must(schedule(bg, 0, 2*time.Second, func(context.Context) error {
			if starts = append(starts, time.Since(origin).Seconds()); len(starts) == 1 {
				time.Sleep(firstRun * time.Second)
			}
			return err
		}, opts...))(t)
		elapse(7500 * time.Millisecond)
		return starts
	}
}

func afterShutdown(opts ...executor.Option) func(*testing.T) seen {
	return func(t *testing.T) seen {
		s := closing(executor.NewScheduled(1, opts...))(t)
		once := must(executor.Schedule(bg, s, time.Second, answer))(t)
		series := must(s.ScheduleAtFixedRate(bg, time.Second, time.Second, func(context.Context) error { return nil }))(t)
		s.Shutdown()
		elapse(2 * time.Second)
		return seen{fate(&once.Future), fate(&series.Future)}
	}
}

var schedulingCases = javaCases{
	"schedule": func(t *testing.T) seen {
		f := must(executor.Schedule(bg, closing(executor.NewScheduled(1))(t), 2*time.Second, answer))(t)
		return seen{f.Delay().Seconds(), fate(&f.Future), word(f.Get(bg))}
	},
	"fixed rate":                      starts(true, 1, nil),
	"fixed delay":                     starts(false, 1, nil),
	"a stall":                         starts(true, 5, nil),
	"a stall, with CatchUp":           starts(true, 5, nil, executor.CatchUp()),
	"a run fails":                     starts(true, 0, errPlanted),
	"a run fails, with StopOnFailure": starts(true, 0, errPlanted, executor.StopOnFailure()),
	"scheduled tasks at shutdown":     afterShutdown(),
	"the shutdown policies reversed":  afterShutdown(executor.WithKeepPeriodicOnShutdown(), executor.WithDropDelayedOnShutdown()),
	"a cancelled timer": func(t *testing.T) seen {
		s := closing(executor.NewScheduled(1))(t)
		must(executor.Schedule(bg, s, time.Hour, answer))(t).Cancel()
		return seen{s.Stats().QueueLen}
	},
}

var queueCases = javaCases{
	"bounded queues": func(t *testing.T) (all seen) {
		for _, q := range []queue.BlockingQueue[int]{queue.NewArray[int](3), queue.NewLinked[int](3)} {
			require.NoError(t, q.Put(bg, 1))
			filling := seen{q.Offer(2), q.Cap() - q.Len(), q.Offer(3), q.Offer(4), q.Put(within(t, 1), 4) == nil}
			contains := false
			q.RemoveFunc(func(v int) bool { contains = contains || v == 2; return false })
			removed, size, taken := len(q.RemoveFunc(func(v int) bool { return v == 2 })) > 0, q.Len(), word(q.Take(bg))
			polled, _ := q.Poll()
			all = append(all, append(filling, contains, removed, size, taken, polled, errorOf(q.TakeTimeout(bg, time.Second)) == nil))
		}
		return all
	},
	"remove(o) of a repeated item": func(t *testing.T) seen {
		q := queue.NewLinked[int](queue.Unbounded)
		require.NoError(t, errors.Join(q.Put(bg, 1), q.Put(bg, 1)))
		q.RemoveFunc(func(v int) bool { return v == 1 })
		return seen{q.Len()}
	},
	"synchronous queue": func(t *testing.T) seen {
		q := queue.NewSynchronous[int]()
		alone, taker := q.Offer(1), submit(t, fixed(t, 1), q.Take)
		synctest.Wait()
		return seen{alone, q.Cap() - q.Len(), q.Offer(2), fate(taker)}
	},
	"priority queue": func(*testing.T) seen {
		q := queue.NewPriority(2, cmp.Compare[int])
		return seen{q.Offer(3), q.Offer(1), q.Offer(2), word(q.Take(bg))}
	},
	"delay queue": func(t *testing.T) seen {
		q, due := queue.NewDelay(queue.Unbounded, func(at time.Time) time.Time { return at }), time.Now().Add(time.Second)
		require.NoError(t, q.Put(bg, due))
		drained := 0
		for _, ok := q.Poll(); ok; _, ok = q.Poll() {
			drained++
		}
		return seen{q.Len(), drained, must(q.Take(bg))(t).Equal(due)}
	},
}
