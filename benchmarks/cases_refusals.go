package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/alitto/pond/v2"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/panjf2000/ants/v2"

	"github.com/executor/executor"
)

func refusalCases() []benchCase {
	return []benchCase{
		{name: "refusal/full", n: 200_000, headline: "A refusal", targets: []target{faster(0.5, antsPool.name)}, contenders: refusers()},
		{name: "refusal/shed", n: 200_000, targets: []target{faster(1, failsafeName), shown(wallTime, permitName)}, contenders: shedders()},
	}
}

func refusers() []contender {
	return []contender{
		ours(func(t *trial) {
			p := must(executor.NewFixed(1, executor.WithQueueCapacity(1)))
			nothing := func(context.Context) {}
			refusals(t, executeOn(t, p), func() bool { return errors.Is(p.Execute(background, nothing), executor.ErrSaturated) })
			t.check(p.Close())
		}),
		{antsPool.name, library, func(t *trial) {
			p, finish := newAnts(t, 1, ants.WithNonblocking(true))
			refusals(t, func(f func()) { t.check(p.Submit(f)) }, func() bool { return errors.Is(p.Submit(func() {}), ants.ErrPoolOverload) })
			finish()
		}},
		{pondGo.name, library, func(t *trial) {
			p := newPond(size{1, 1}, pond.WithNonBlocking(true))
			refusals(t, func(f func()) { t.check(p.Go(f)) }, func() bool { return errors.Is(p.Go(func() {}), pond.ErrQueueFull) })
			p.StopAndWait()
		}},
	}
}

// executeOn adapts Execute for holdWorker.
func executeOn(t *trial, p *executor.Pool) func(func()) {
	return func(f func()) { t.check(p.Execute(background, func(context.Context) { f() })) }
}

// refusals fills a pool of one worker and at most one queue place, and times its refusals.
func refusals(t *trial, submit func(func()), refused func() bool) {
	defer holdWorker(submit)()
	refused()
	timeRefusals(t, refused)
}

// timeRefusals marks a task per refusal.
func timeRefusals(t *trial, refused func() bool) {
	t.timed(func() {
		for i := range t.tasks() {
			if refused() {
				t.do(i)
			}
		}
	})
}

const (
	failsafeName = "failsafe"        // runs a function under the limiter, with a context
	permitName   = "failsafe-permit" // only asks the limiter for a permit
)

func shedders() []contender {
	atLimit := func(refusal func(context.Context, adaptivelimiter.AdaptiveLimiter[any]) func() bool) func(*trial) {
		return func(t *trial) {
			ctx, cancel := context.WithTimeout(background, shedDeadline)
			defer cancel()
			limiter := adaptivelimiter.NewBuilder[any]().WithLimits(1, 1, 1).Build()
			defer must(limiter.AcquirePermit(ctx)).Drop()
			timeRefusals(t, refusal(ctx, limiter))
		}
	}
	return []contender{
		ours(shedRefusals),
		{failsafeName, library, atLimit(func(ctx context.Context, limiter adaptivelimiter.AdaptiveLimiter[any]) func() bool {
			limited := failsafe.With(limiter).WithContext(ctx)
			return func() bool { return errors.Is(limited.Run(func() error { return nil }), adaptivelimiter.ErrExceeded) }
		})},
		{permitName, library, atLimit(func(_ context.Context, limiter adaptivelimiter.AdaptiveLimiter[any]) func() bool {
			return func() bool { _, acquired := limiter.TryAcquirePermit(); return !acquired }
		})},
	}
}

// shedDeadline outlasts a trial, so that no refusal is for an ended context.
const shedDeadline = 30 * time.Second

// taughtPool returns a shedding pool that has seen a few tasks of about the same length. If the machine
// stretched one of them, the pool would rightly doubt that the next takes any time, and would refuse nothing.
func taughtPool() *executor.Pool {
	const runTime, capacity = 5 * time.Millisecond, 100_000
	for {
		p := must(executor.NewFixed(1, executor.WithShedding(), executor.WithQueueCapacity(capacity)))
		var runs []time.Duration
		stop := must(p.Observe(func(timing executor.Timing) { runs = append(runs, timing.Run) }))
		for range 4 {
			must(must(executor.Submit(background, p, func(context.Context) (int, error) { time.Sleep(runTime); return 0, nil })).Get(background))
		}
		if stop(); slices.Max(runs) <= slices.Min(runs)*5/4 {
			return p
		}
		p.Shutdown()
	}
}

// shedRefusals takes a pool that knows how long its tasks take, holds its worker, and queues tasks
// until the next would miss its deadline. That takes a few thousand, far fewer than the queue holds.
func shedRefusals(t *trial) {
	p := taughtPool()
	ctx, cancel := context.WithTimeout(background, shedDeadline)
	defer cancel()
	release, nothing := holdWorker(executeOn(t, p)), func(context.Context) (int, error) { return 0, nil }
	shed := func() bool {
		for {
			if _, err := executor.Submit(ctx, p, nothing); err != nil {
				return errors.Is(err, executor.ErrOverloaded)
			}
		}
	}
	shed()
	timeRefusals(t, shed)
	release()
	t.check(p.Close())
}
