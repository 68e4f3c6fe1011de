package main

import (
	"context"
	"sync"
	"time"

	"github.com/executor/executor"
)

const afterFuncName = "afterfunc"

func timerCases() []benchCase {
	afterFunc := func(run func(*trial)) contender { return contender{afterFuncName, baseline, run} }
	const tenth = "executor-100k"
	return []benchCase{{
		name: "timer/fire", n: 200_000, headline: "Fire 200,000 timers", show: []metric{p50, p99},
		targets:    []target{faster(2, afterFuncName)},
		contenders: []contender{ours(fireScheduled), afterFunc(fireAfterFunc)},
	}, {
		name: "timer/cancel", n: 200_000, headline: "Schedule and cancel a timer",
		targets:    []target{faster(1, afterFuncName)},
		contenders: []contender{ours(cancelScheduled(0.5)), afterFunc(cancelAfterFunc(0.5))},
	}, {
		name: "timer/million", n: 200_000, maxRounds: 3, targets: []target{faster(0.5, tenth)},
		contenders: []contender{ours(cancelScheduled(5)), {tenth, baseline, cancelScheduled(0.5)}, afterFunc(cancelAfterFunc(5))},
	}}
}

// scatter gives timer i a place in a window, in no particular order.
func scatter(i int, window time.Duration) time.Duration {
	return time.Duration(uint64(i) * 0x9e3779b97f4a7c15 % uint64(window))
}

// fire times setting every timer, with delays spread over 10 ms, and waiting until all have run.
func fire(t *trial, set func(i int, delay time.Duration)) {
	var pending sync.WaitGroup // AfterFunc offers no other way to wait, so both contenders pay for it
	pending.Add(t.n)
	origin := time.Now()
	t.work = func(i int) {
		t.slots[i].late += time.Since(origin)
		pending.Done()
	}
	t.timed(func() {
		for i := range t.n {
			delay := scatter(i, 10*time.Millisecond)
			t.slots[i].late = -(time.Since(origin) + delay)
			set(i, delay)
		}
		pending.Wait()
	})
	t.recordLateness()
}

func fireScheduled(t *trial) {
	tasks, s := prebuild(t, t.callable), must(executor.NewScheduled(cores()))
	fire(t, func(i int, delay time.Duration) { must(executor.Schedule(background, s, delay, tasks[i])) })
	t.check(s.Close())
}

func fireAfterFunc(t *trial) {
	tasks := prebuild(t, t.plain)
	fire(t, func(i int, delay time.Duration) { time.AfterFunc(delay, tasks[i]) })
}

// setAndCancel times pairs of set and cancel while backlog times t.n other timers are pending.
// A successful cancellation marks the task.
func setAndCancel[T any](t *trial, backlog float64, set func(time.Duration) T, cancel func(T) bool) {
	pending := make([]T, int(backlog*float64(t.n)))
	for i := range pending {
		pending[i] = set(time.Hour + scatter(i, time.Hour))
	}
	t.timed(func() {
		for i := range t.n {
			if cancel(set(time.Hour + scatter(len(pending)+i, time.Hour))) {
				t.do(i)
			}
		}
	})
	for _, timer := range pending {
		cancel(timer)
	}
}

func cancelScheduled(backlog float64) func(*trial) {
	return func(t *trial) {
		s := must(executor.NewScheduled(cores()))
		setAndCancel(t, backlog, func(d time.Duration) *executor.ScheduledFuture[int] {
			return must(executor.Schedule(background, s, d, func(context.Context) (int, error) { return 0, nil }))
		}, (*executor.ScheduledFuture[int]).Cancel)
		t.check(s.Close())
	}
}

func cancelAfterFunc(backlog float64) func(*trial) {
	return func(t *trial) {
		setAndCancel(t, backlog, func(d time.Duration) *time.Timer { return time.AfterFunc(d, func() {}) }, (*time.Timer).Stop)
	}
}
