package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/alitto/pond/v2"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

const (
	tripWorkers = 5
	tripWidth   = 3 // tasks in a round trip through an interface that takes several
)

// A trip hands tasks to a pool, with a request's context, and waits for them.
type trip func(context.Context) error

// A counter provides tasks that count their runs.
type counter struct{ runs atomic.Int64 }

func (c *counter) call(context.Context) (int, error) { c.runs.Add(1); return 0, nil }
func (c *counter) run(context.Context) error         { c.runs.Add(1); return nil }

// A route makes the trips through one interface of a pool.
type route func(*executor.Pool, *counter) trip

func roundTripCases() []benchCase {
	roundTrip := func(name string, width int, us contender) benchCase {
		return benchCase{name: "roundtrip/" + name, n: 30_000 / width, targets: promptly,
			contenders: []contender{us, {channelName, baseline, channelTrips(width)}}}
	}
	through := func(name string, width int, pool func(size) (*executor.Pool, error), r route) benchCase {
		return roundTrip(name, width, ours(func(t *trial) {
			p, c := must(pool(size{workers: tripWorkers})), new(counter)
			c.travel(t, width, r(p, c))
			t.check(p.Close())
		}))
	}
	onQueue := func(name string, build func() queue.BlockingQueue[executor.Task]) benchCase {
		return through("queue/"+name, 1, func(s size) (*executor.Pool, error) { return executor.New(s.workers, s.workers, build()) }, viaSubmit)
	}
	submit := through("submit", 1, fixed, viaSubmit)
	submit.targets = append([]target{{Against: pondSubmitName, Metric: p50, Bound: 1}}, promptly...)
	submit.contenders = append(submit.contenders, contender{pondSubmitName, library, pondTrips})
	past := time.Now()
	return []benchCase{
		through("execute", 1, fixed, viaExecute),
		submit,
		through("invokeall", tripWidth, fixed, viaInvokeAll),
		through("invokeany", 1, fixed, viaInvokeAny),
		through("group", tripWidth, fixed, viaGroup()),
		through("group-limit", tripWidth, fixed, viaGroup(executor.Limit(tripWidth-1))),
		through("map", tripWidth, fixed, viaMap),
		through("keyed", 1, fixed, viaKeyed),
		roundTrip("schedule", 1, ours(scheduledTrips)),
		// The cases above are on the linked queue.
		onQueue("array", func() queue.BlockingQueue[executor.Task] { return queue.NewArray[executor.Task](roomy) }),
		onQueue("priority", func() queue.BlockingQueue[executor.Task] { return queue.NewPriority(roomy, executor.ByPriority) }),
		onQueue("delay", func() queue.BlockingQueue[executor.Task] {
			return queue.NewDelay(roomy, func(executor.Task) time.Time { return past })
		}),
		through("queue/synchronous", 1, handOff, viaSubmit),
		through("cached", 1, cached, viaSubmit),
		{name: "giveup/blockfor", n: 50, targets: promptly, contenders: []contender{ours(blockFor), {channelName, baseline, sendFor}}},
		{name: "giveup/get", n: 30_000, targets: promptly, contenders: []contender{ours(getEnded), {channelName, baseline, receiveEnded}}},
	}
}

// timeEach makes one call after another, and records the percentiles of their times.
func timeEach(t *trial, call trip) {
	ctx, cancel := submitContext(true)
	defer cancel()
	origin := time.Now()
	t.timed(func() {
		for i := range t.tasks() {
			start := time.Since(origin)
			t.check(call(ctx))
			t.slots[i].late = time.Since(origin) - start
			t.do(i)
		}
	})
	t.recordLateness()
}

// travel times trips, each of which must have run width of c's tasks.
func (c *counter) travel(t *trial, width int, once trip) {
	timeEach(t, func(ctx context.Context) error {
		err := once(ctx)
		if runs := c.runs.Swap(0); err == nil && runs < int64(width) {
			return fmt.Errorf("a round trip ran %d of %d tasks", runs, width)
		}
		return err
	})
}

func channelTrips(width int) func(*trial) {
	return func(t *trial) {
		c, done := new(counter), make(chan struct{}, width)
		task := func() { c.runs.Add(1); done <- struct{}{} }
		tasks, finish := newChannelPool(tripWorkers, roomy)
		c.travel(t, width, func(context.Context) error {
			for range width {
				tasks <- task
			}
			for range width {
				<-done
			}
			return nil
		})
		finish()
	}
}

func pondTrips(t *trial) {
	c, p := new(counter), pond.NewResultPool[int64](tripWorkers)
	task := func() int64 { return c.runs.Add(1) }
	c.travel(t, 1, func(context.Context) error {
		_, err := p.Submit(task).Wait()
		return err
	})
	p.StopAndWait()
}

// signalled makes a trip of a way to submit that has no way to wait for one task.
func (c *counter) signalled(execute func(context.Context, func(context.Context)) error) trip {
	done := make(chan struct{}, 1)
	task := func(context.Context) { c.runs.Add(1); done <- struct{}{} }
	return func(ctx context.Context) error {
		err := execute(ctx, task)
		if err == nil {
			<-done
		}
		return err
	}
}

func viaExecute(p *executor.Pool, c *counter) trip {
	return c.signalled(func(ctx context.Context, task func(context.Context)) error { return p.Execute(ctx, task) })
}

func viaKeyed(p *executor.Pool, c *counter) trip {
	k := must(executor.NewKeyed[int](p, roomy))
	return c.signalled(func(ctx context.Context, task func(context.Context)) error { return k.Execute(ctx, 0, task) })
}

func viaSubmit(p *executor.Pool, c *counter) trip {
	task := c.call
	return func(ctx context.Context) error {
		_, err := must(executor.Submit(ctx, p, task)).Get(ctx)
		return err
	}
}

func viaInvokeAll(p *executor.Pool, c *counter) trip {
	tasks := slices.Repeat([]func(context.Context) (int, error){c.call}, tripWidth)
	return func(ctx context.Context) error {
		_, err := executor.InvokeAll(ctx, p, tasks...)
		return err
	}
}

func viaInvokeAny(p *executor.Pool, c *counter) trip {
	task := c.call
	return func(ctx context.Context) error {
		_, err := executor.InvokeAny(ctx, p, task, task)
		return err
	}
}

func viaGroup(opts ...executor.GroupOption) route {
	return func(p *executor.Pool, c *counter) trip {
		task := c.run
		return func(ctx context.Context) error {
			g := executor.NewGroup(ctx, p, opts...)
			for range tripWidth {
				g.Go(ctx, task)
			}
			return g.Wait()
		}
	}
}

func viaMap(p *executor.Pool, c *counter) trip {
	in := slices.Values(make([]int, tripWidth))
	task := func(ctx context.Context, _ int) (int, error) { return c.call(ctx) }
	return func(ctx context.Context) error {
		for _, err := range executor.Map(ctx, p, in, task) {
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func scheduledTrips(t *trial) {
	s, c := must(executor.NewScheduled(tripWorkers)), new(counter)
	task := c.call
	c.travel(t, 1, func(ctx context.Context) error {
		_, err := must(executor.Schedule(ctx, s, 0, task)).Get(ctx)
		return err
	})
	t.check(s.Close())
}

// failsWith returns nil if err matches want.
func failsWith(want, err error) error {
	if errors.Is(err, want) {
		return nil
	}
	return errors.Join(fmt.Errorf("the call did not fail with %q", want.Error()), err)
}

const blockLimit = time.Millisecond

// blockFor times how long BlockFor takes to give up on a pool that stays full.
func blockFor(t *trial) {
	p := must(executor.NewFixed(1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.BlockFor(blockLimit))))
	release, nothing := holdWorker(executeOn(t, p)), func(context.Context) {}
	t.check(p.Execute(background, nothing))
	timeEach(t, func(ctx context.Context) error { return failsWith(executor.ErrSaturated, p.Execute(ctx, nothing)) })
	release()
	t.check(p.Close())
}

func sendFor(t *trial) {
	full := make(chan struct{})
	timeEach(t, func(ctx context.Context) error {
		select {
		case full <- struct{}{}:
		case <-ctx.Done():
		case <-time.After(blockLimit):
		}
		return ctx.Err()
	})
}

func endedContext() context.Context {
	ctx, cancel := context.WithCancel(background)
	cancel()
	return ctx
}

// getEnded times Get, with a context that has ended, on a task that is still queued.
func getEnded(t *trial) {
	p, ended := must(executor.NewFixed(1)), endedContext()
	release := holdWorker(executeOn(t, p))
	f := must(executor.Submit(background, p, new(counter).call))
	timeEach(t, func(context.Context) error {
		_, err := f.Get(ended)
		return failsWith(context.Canceled, err)
	})
	release()
	t.check(p.Close())
}

func receiveEnded(t *trial) {
	result, ended := make(chan int), endedContext()
	timeEach(t, func(context.Context) error {
		select {
		case <-result:
		case <-ended.Done():
		}
		return failsWith(context.Canceled, ended.Err())
	})
}
