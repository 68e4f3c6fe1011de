package executor_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/internal/load"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

var oneSecond = load.Call(time.Second)

// within returns a context whose deadline is d away.
func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(bg, d)
	t.Cleanup(cancel)
	return ctx
}

// backlogged returns a pool of one worker that sheds. It has seen that tasks take a second, has just
// started one, and has n more queued.
func backlogged(t *testing.T, n int, opts ...executor.Option) *executor.Pool {
	p := sheddingPool(t, 1, opts...)
	sleep := func(ctx context.Context) { _ = oneSecond.Do(ctx) }
	for range 4 {
		require.NoError(t, p.Execute(bg, sleep))
		elapse(time.Second)
	}
	for range 1 + n {
		require.NoError(t, p.Execute(bg, sleep))
	}
	elapse(0)
	return p
}

func mustNotRun(t *testing.T) func(context.Context) error {
	return func(context.Context) error {
		t.Error("a task that was given up ran")
		return nil
	}
}

func TestShedding(t *testing.T) {
	simulate(t, "refuses at once, with the figures", func(t *testing.T) {
		p := backlogged(t, 3, executor.WithName("api"), executor.WithPolicy(reject.CallerRuns()))
		_, err := executor.Submit(within(t, 3*time.Second), p, asFuture(0), executor.OnDrop(func(error) { t.Error("dropped") }))
		assert.ErrorIs(t, err, executor.ErrOverloaded)
		assert.ErrorIs(t, err, executor.ErrSaturated)
		assert.Equal(t, &executor.OverloadError{
			Pool: "api", Wait: 3 * time.Second, Allowed: 2 * time.Second, Run: time.Second, RetryAfter: 3 * time.Second, Queued: 3, Workers: 1,
		}, err)
		assert.EqualError(t, err, `executor: pool "api" is overloaded: a wait of 3s where 2s is allowed, with 3 queued for 1 workers`)
		s := atRest(p)
		assert.Equal(t, []uint64{1, 0, 0}, []uint64{s.ShedTaskCount, s.RejectedTaskCount, s.DroppedTaskCount})
	})
	simulate(t, "drops a task that has come to be hopeless", func(t *testing.T) {
		failures, option := recordFailures()
		p, drops := backlogged(t, 1, option), new(recorder[error])
		f, err := executor.Submit(within(t, 2500*time.Millisecond), p, asFuture(oneSecond), executor.OnDrop(drops.add))
		require.NoError(t, err)
		_, err = f.Get(bg)
		assert.ErrorIs(t, err, executor.ErrOverloaded)
		assert.Equal(t, []error{err}, drops.settled())
		assert.Empty(t, failures.all())
		s := atRest(p)
		assert.Equal(t, []uint64{1, 1, 0}, []uint64{s.ShedTaskCount, s.DroppedTaskCount, s.MissedDeadlineCount})
	})
	simulate(t, "spares what has no deadline", func(t *testing.T) {
		p, ran := backlogged(t, 5), new(recorder[string])
		require.NoError(t, p.Execute(within(t, time.Second), ran.task("handed off")))
		_, err := executor.Submit(bg, p, asFuture(0), executor.Timeout(time.Millisecond))
		require.NoError(t, err)
		group := executor.NewGroup(within(t, time.Second), p, executor.AlwaysRun())
		group.Go(bg, func(context.Context) error { ran.add("always"); return nil })
		require.NoError(t, group.Wait())
		assert.Equal(t, []string{"handed off", "always"}, ran.all())
	})
	simulate(t, "takes MaxWait for a deadline", func(t *testing.T) {
		p := backlogged(t, 3)
		assert.ErrorIs(t, p.Execute(bg, noop, executor.MaxWait(2*time.Second)), executor.ErrOverloaded)
		assert.NoError(t, p.Execute(bg, noop, executor.MaxWait(5*time.Second)))
	})
	simulate(t, "leaves a shutdown and an ended context their own errors", func(t *testing.T) {
		p := backlogged(t, 3)
		_, err := executor.Submit(within(t, 0), p, asFuture(0))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		p.Shutdown()
		_, err = executor.Submit(within(t, time.Second), p, asFuture(0))
		assert.ErrorIs(t, err, executor.ErrShutdown)
		assert.Zero(t, p.Stats().ShedTaskCount)
	})
	simulate(t, "refuses a fan-out whole", func(t *testing.T) {
		p, ctx := backlogged(t, 3), within(t, 3*time.Second)
		group := executor.NewGroup(ctx, p, executor.CollectErrors(), executor.Limit(1))
		assert.False(t, group.TryGo(bg, mustNotRun(t)))
		elapse(2 * time.Second) // there would be room now
		group.Go(bg, mustNotRun(t))
		assert.ErrorIs(t, group.Wait(), executor.ErrOverloaded)

		// The first of these would fit, but not the last.
		futures, err := executor.InvokeAll(within(t, 4*time.Second), p, slices.Repeat([]func(context.Context) (struct{}, error){asFuture(0)}, 5)...)
		assert.ErrorIs(t, err, executor.ErrOverloaded)
		assert.Empty(t, futures)
		assert.EqualValues(t, 7, p.Stats().ShedTaskCount)

		_, err = executor.InvokeAny(within(t, time.Second), p, asFuture(0), asFuture(0))
		assert.ErrorIs(t, err, executor.ErrOverloaded)
		var errs []error
		for _, err := range executor.Map(within(t, time.Second), p, slices.Values([]int{1, 2}), func(ctx context.Context, _ int) (int, error) { return 0, mustNotRun(t)(ctx) }) {
			errs = append(errs, err)
		}
		require.Len(t, errs, 1)
		assert.ErrorIs(t, errs[0], executor.ErrOverloaded)
	})
	simulate(t, "tells the OnDrop of a group's refused function", func(t *testing.T) {
		p := backlogged(t, 3)
		group, drops := executor.NewGroup(within(t, time.Second), p, executor.CollectErrors()), new(recorder[error])
		group.Go(bg, mustNotRun(t), executor.OnDrop(drops.add), executor.CatchUp())
		group.Go(bg, mustNotRun(t), executor.OnDrop(drops.add), executor.MaxWait(time.Hour))
		assert.ErrorIs(t, group.Wait(), executor.ErrOverloaded)
		assert.Len(t, drops.all(), 2)
	})
	simulate(t, "admits a group whole", func(t *testing.T) {
		p := backlogged(t, 0)
		group := executor.NewGroup(within(t, 3*time.Second), p)
		for range 20 { // at the second apiece that the pool expects, these would not fit
			group.Go(bg, load.Call(time.Millisecond).Do)
		}
		assert.NoError(t, group.Wait())
	})
	simulate(t, "spares the subtasks of a running task", func(t *testing.T) {
		p := backlogged(t, 0)
		f, err := executor.Submit(within(t, 3*time.Second), p, func(ctx context.Context) (none struct{}, err error) {
			for range 10 {
				assert.NoError(t, p.Execute(ctx, noop))
			}
			group := executor.NewGroup(ctx, p)
			group.Go(ctx, load.Call(0).Do)
			_, err = executor.InvokeAll(ctx, p, asFuture(0), asFuture(0))
			return none, errors.Join(err, group.Wait())
		})
		require.NoError(t, err)
		_, err = f.Get(bg)
		assert.NoError(t, err)
	})
	simulate(t, "judges what another pool's task submits", func(t *testing.T) {
		p := backlogged(t, 5)
		f, err := executor.Submit(within(t, 3*time.Second), sheddingPool(t, 1), func(ctx context.Context) (*executor.Future[struct{}], error) {
			return executor.Submit(ctx, p, asFuture(0))
		})
		require.NoError(t, err)
		_, err = f.Get(bg)
		assert.ErrorIs(t, err, executor.ErrOverloaded)
	})
	simulate(t, "counts no task that the pool refused or a limit holds", func(t *testing.T) {
		p := backlogged(t, 1, executor.WithQueueCapacity(1))
		for range 10 {
			require.ErrorIs(t, p.Execute(bg, noop), executor.ErrSaturated)
			require.NoError(t, p.Execute(bg, noop, executor.OnFull(reject.CallerRuns())))
		}
		require.NoError(t, p.SetQueueCapacity(100))
		go func() {
			for _, err := range executor.Map(bg, p, slices.Values(make([]int, 16)), func(context.Context, int) (int, error) { return 0, nil }, executor.Limit(1)) {
				assert.NoError(t, err)
			}
		}()
		elapse(0)
		_, err := executor.Submit(within(t, 3500*time.Millisecond), p, asFuture(0))
		assert.NoError(t, err)
		elapse(time.Minute)
	})
	simulate(t, "adds workers before it queues", func(t *testing.T) {
		p := closing(t)(executor.New(1, 4, queue.NewArray[executor.Task](100), executor.WithShedding()))
		occupy(t, p, 4)
		assert.Equal(t, 4, atRest(p).PoolSize)
	})
	simulate(t, "spares delayed and periodic tasks", func(t *testing.T) {
		s, err := executor.NewScheduled(1, executor.WithShedding())
		require.NoError(t, err)
		defer s.Close()
		ctx := within(t, 10500*time.Millisecond)
		series, err := s.ScheduleAtFixedRate(ctx, 0, time.Second, oneSecond.Do)
		require.NoError(t, err)
		for range 100 {
			_, err := executor.Schedule(ctx, s, 5*time.Second, asFuture(0))
			require.NoError(t, err)
		}
		_, err = series.Get(bg)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Zero(t, s.Stats().ShedTaskCount)
		assert.EqualValues(t, 111, s.Stats().CompletedTaskCount)
	})
	simulate(t, "hands back Execute tasks that can be run", func(t *testing.T) {
		p, ran := backlogged(t, 0), new(recorder[any])
		require.NoError(t, p.Execute(context.WithValue(bg, valueKey("k"), 7), func(ctx context.Context) { ran.add(ctx.Value(valueKey("k"))) }))
		for _, task := range p.ShutdownNow() {
			task.Run(bg)
		}
		assert.Equal(t, []any{7}, ran.all())
	})
}

func TestMaxWait(t *testing.T) {
	const limit = time.Minute
	maxWait := executor.MaxWait(limit)
	assertExpiry := func(t *testing.T, began time.Time, err error) {
		t.Helper()
		var e *executor.OverloadError
		require.ErrorAs(t, err, &e)
		assert.Equal(t, []time.Duration{limit, limit, limit}, []time.Duration{time.Since(began), e.Wait, e.Allowed})
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
	}
	for name, submit := range map[string]func(*testing.T, *executor.Pool) error{
		"Execute": func(t *testing.T, p *executor.Pool) error {
			dropped := make(chan error, 1)
			if err := p.Execute(bg, func(context.Context) { t.Error("ran") }, maxWait, executor.OnDrop(func(err error) { dropped <- err })); err != nil {
				return err
			}
			return <-dropped
		},
		"Submit": func(_ *testing.T, p *executor.Pool) error { return bySubmit(always(maxWait))(p)(bg, []load.Call{0}) },
		"group":  func(_ *testing.T, p *executor.Pool) error { return byGroup(always(maxWait))(p)(bg, []load.Call{0}) },
		"under a limit": func(t *testing.T, p *executor.Pool) error {
			group := executor.NewGroup(bg, p, executor.Limit(1))
			go group.Go(bg, load.Call(0).Do)
			elapse(0)
			group.Go(bg, mustNotRun(t), maxWait)
			return group.Wait()
		},
	} {
		for wait, capacity := range map[string]int{"a worker": 10, "room": 0} {
			simulate(t, name+" waits for "+wait, func(t *testing.T) {
				failures, option := recordFailures()
				p := newPool(t, 1, 1, capacity, option, executor.WithPolicy(reject.BlockFor(time.Hour)))
				occupy(t, p, 1)
				assertExpiry(t, time.Now(), submit(t, p))
				s := atRest(p)
				assert.EqualValues(t, 1, s.ExpiredTaskCount)
				assert.Zero(t, s.QueueLen+s.BlockedSubmitters)
				assert.Empty(t, failures.all())
			})
		}
	}
	simulate(t, "behind its key", func(t *testing.T) {
		keyed, err := executor.NewKeyed[int](newPool(t, 2, 2, 10), 10)
		require.NoError(t, err)
		dropped, began := make(chan error, 1), time.Now()
		require.NoError(t, keyed.Execute(bg, 1, newGate(t).wait))
		require.NoError(t, keyed.Execute(bg, 1, noop, maxWait, executor.OnDrop(func(err error) { dropped <- err })))
		assertExpiry(t, began, <-dropped)
	})
	simulate(t, "counts from the due time", func(t *testing.T) {
		s, err := executor.NewScheduled(1)
		require.NoError(t, err)
		t.Cleanup(func() { s.Close() })
		occupy(t, s, 1)
		due := time.Now().Add(time.Hour)
		f, err := executor.Schedule(bg, s, time.Hour, asFuture(0), maxWait)
		require.NoError(t, err)
		_, err = f.Get(bg)
		assertExpiry(t, due, err)

		_, err = s.ScheduleAtFixedRate(bg, 0, time.Second, oneSecond.Do, maxWait)
		assert.ErrorContains(t, err, "MaxWait is not for a periodic task")
	})
	simulate(t, "does not limit the run", func(t *testing.T) {
		p := newPool(t, 1, 1, 10)
		time.AfterFunc(limit-1, occupy(t, p, 1).open)
		assert.NoError(t, bySubmit(always(maxWait))(p)(bg, []load.Call{load.Call(time.Hour)}))
		assert.Zero(t, atRest(p).ExpiredTaskCount)
	})
	simulate(t, "must be positive", func(t *testing.T) {
		assert.EqualError(t, newPool(t, 1, 1, 1).Execute(bg, noop, executor.MaxWait(0)), "executor: maximum wait is 0s, want more than 0")
	})
}

func TestStatsCountMissedDeadlines(t *testing.T) {
	simulate(t, "on a pool that does not shed", func(t *testing.T) {
		p, ctx := newPool(t, 2, 2, 10), within(t, time.Second)
		cancelled, cancel := context.WithCancel(bg)
		deaf := func(context.Context) (struct{}, error) { time.Sleep(time.Minute); return struct{}{}, nil }
		for _, fn := range []func(context.Context) (struct{}, error){asFuture(0), deaf, asFuture(2 * oneSecond), asFuture(0)} {
			_, err := executor.Submit(ctx, p, fn) // in time, late, cut short, and dropped
			require.NoError(t, err)
			elapse(0)
		}
		_, err := executor.Submit(cancelled, p, asFuture(0))
		require.NoError(t, errors.Join(err, p.Execute(ctx, noop)))
		cancel()
		elapse(time.Hour)
		assert.EqualValues(t, 3, p.Stats().MissedDeadlineCount)
	})
}

func TestASubpoolCountsItsOwnLosses(t *testing.T) {
	simulate(t, "shed, expired and missed", func(t *testing.T) {
		p := backlogged(t, 0)
		sub, err := executor.NewSubpool(p, 1)
		require.NoError(t, err)
		for _, e := range []executor.Executor{sub, p} {
			_, err = executor.Submit(within(t, time.Millisecond), e, asFuture(0))
			require.ErrorIs(t, err, executor.ErrOverloaded)
			require.NoError(t, e.Execute(bg, noop, executor.MaxWait(time.Millisecond)))
			elapse(time.Millisecond)
			_, err = executor.Submit(within(t, time.Millisecond), e, asFuture(0), executor.TaskName("unknown"))
			require.NoError(t, err)
			elapse(time.Millisecond)
		}
		losses := func(s executor.Stats) []uint64 {
			return []uint64{s.ShedTaskCount, s.ExpiredTaskCount, s.MissedDeadlineCount}
		}
		assert.Equal(t, []uint64{1, 1, 1}, losses(sub.Stats()))
		assert.Equal(t, []uint64{2, 2, 2}, losses(p.Stats()))
	})
}

// In real time, expiry and shedding race with workers, Cancel and the shutdown.
func TestEveryTaskHasOneFateUnderShedding(t *testing.T) {
	const submitters, each = 4, 1000
	p := sheddingPool(t, 2, executor.WithQueueCapacity(16), executor.WithPolicy(reject.Block()))
	occupied := occupy(t, p, 2)
	fates := make([]atomic.Int32, submitters*each)
	var all sync.WaitGroup
	for s := range submitters {
		all.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(s)))
			for i := range each {
				fate := &fates[s*each+i]
				f, err := executor.Submit(bg, p, func(context.Context) (int32, error) { return fate.Add(1), nil },
					executor.MaxWait(time.Duration(1+random.IntN(200_000))), executor.Priority(random.IntN(3)),
					executor.OnDrop(func(error) { fate.Add(1) }))
				switch {
				case err != nil:
					fate.Add(1)
				case i == 0:
					<-f.Done()
				case i%7 == 0:
					f.Cancel()
				}
				if occupied.open(); s == 0 && i == each*9/10 {
					p.ShutdownNow()
				}
			}
		})
	}
	all.Wait()
	require.NoError(t, p.Close())
	for i := range fates {
		require.EqualValues(t, 1, fates[i].Load(), "task %d", i)
	}
	assert.Positive(t, p.Stats().ExpiredTaskCount)
}

func TestAWaitForRoomThatEndsWithBothItsContextAndMaxWaitBlamesOne(t *testing.T) {
	simulate(t, "at the same instant", func(t *testing.T) {
		p := newPool(t, 1, 1, 0, executor.WithPolicy(reject.Block()))
		occupy(t, p, 1)
		var expired uint64
		for range 500 {
			ctx, cancel := context.WithCancel(bg)
			time.AfterFunc(time.Second, cancel)
			err := p.Execute(ctx, noop, executor.MaxWait(time.Second))
			if errors.As(err, new(*executor.OverloadError)) {
				expired++
			} else {
				require.Equal(t, context.Canceled, err)
			}
		}
		assert.Equal(t, expired, p.Stats().ExpiredTaskCount)
	})
}
