package main

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/executor/executor"
)

const (
	afterFuncName = "afterfunc"
	tickerName    = "ticker"
)

func timerCases() []benchCase {
	afterFunc := func(run func(*trial)) contender { return contender{afterFuncName, baseline, run} }
	return []benchCase{{
		name: "timer/fire", n: 200_000, slow: 3,
		targets:    []target{faster(1.5, afterFuncName), shown(p99, afterFuncName)},
		contenders: []contender{ours(fireScheduled), afterFunc(fireAfterFunc)},
	}, {
		name: "timer/cancel", n: 200_000, targets: []target{faster(1, afterFuncName)},
		contenders: []contender{ours(cancelScheduled), afterFunc(cancelAfterFunc)},
	}, {
		// The ratio of the times per run is the share of a Ticker's runs that the series keeps.
		name: "series", n: 20, slow: 6, targets: []target{faster(0.95, tickerName).when(always)},
		contenders: []contender{ours(repeatScheduled), {tickerName, baseline, repeatTicker}},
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

// setAndCancel times pairs of set and cancel while half as many other timers are pending.
// A successful cancellation marks the task.
func setAndCancel[T any](t *trial, set func(time.Duration) T, cancel func(T) bool) {
	pending := make([]T, t.n/2)
	for i := range pending {
		pending[i] = set(time.Hour + scatter(i, time.Hour))
	}
	t.timed(func() {
		for i := range t.tasks() {
			if cancel(set(time.Hour + scatter(len(pending)+i, time.Hour))) {
				t.do(i)
			}
		}
	})
	for _, timer := range pending {
		cancel(timer)
	}
}

func cancelScheduled(t *trial) {
	s := must(executor.NewScheduled(cores()))
	setAndCancel(t, func(d time.Duration) *executor.ScheduledFuture[int] {
		return must(executor.Schedule(background, s, d, func(context.Context) (int, error) { return 0, nil }))
	}, (*executor.ScheduledFuture[int]).Cancel)
	t.check(s.Close())
}

func cancelAfterFunc(t *trial) {
	setAndCancel(t, func(d time.Duration) *time.Timer { return time.AfterFunc(d, func() {}) }, (*time.Timer).Stop)
}

const seriesPeriod = 50 * time.Millisecond

func repeatScheduled(t *trial) {
	s := must(executor.NewScheduled(cores()))
	next, stop := iter.Pull(t.tasks())
	defer stop()
	t.timed(func() {
		done := make(chan struct{})
		finish := sync.OnceFunc(func() { close(done) })
		series := must(s.ScheduleAtFixedRate(background, seriesPeriod, seriesPeriod, func(context.Context) error {
			i, ok := next()
			if ok {
				t.do(i)
			}
			if !ok || i == t.n-1 {
				finish()
			}
			return nil
		}))
		<-done
		series.Cancel()
	})
	t.check(s.Close())
}

func repeatTicker(t *trial) {
	t.timed(func() {
		ticks := time.Tick(seriesPeriod)
		for i := range t.tasks() {
			<-ticks
			t.do(i)
		}
	})
}
