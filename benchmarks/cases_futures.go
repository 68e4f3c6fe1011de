package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/alitto/pond/v2"

	"github.com/executor/executor"
)

const pondSubmitName = "pond-submit"

func futureCases() []benchCase {
	return []benchCase{
		{name: "submit/batch", n: 100_000, headline: "Submit 1,000, then Get them",
			targets: []target{faster(3.3, anyLibrary), atMost(2, allocs)}, contenders: submitters(1000, false)},
		{name: "submit/context", n: 100_000, targets: []target{faster(2, anyLibrary), atMost(3, allocs)}, contenders: submitters(1000, true)},
		{name: "invokeall/2", n: 50_000, targets: twiceAsFast, contenders: invokers(2)},
		{name: "invokeall/100000", n: 100_000, targets: twiceAsFast, contenders: invokers(100_000)},
		{name: "cancel", n: 100_000, targets: twiceAsFast, contenders: []contender{ours(cancelFutures), {pondGo.name, library, cancelContexts}}},
		// No library can wait inside a bounded pool without deadlock, so Join has a baseline only.
		{name: "join", n: 100_000, targets: []target{faster(1, plainGo.name)}, contenders: []contender{ours(forkJoin), {plainGo.name, baseline, forkGoroutines}}},
	}
}

// onPool times f on a new pool with a worker per core.
func onPool(t *trial, f func(*executor.Pool)) {
	t.timed(func() {
		p := must(executor.NewFixed(cores()))
		f(p)
		t.check(p.Close())
	})
}

func onResultPool(t *trial, f func(pond.ResultPool[int]), opts ...pond.Option) {
	t.timed(func() {
		p := pond.NewResultPool[int](cores(), opts...)
		f(p)
		p.StopAndWait()
	})
}

// expect fails the trial unless a task gave the wanted result.
func (t *trial) expect(want, got int, err error) {
	t.check(err)
	if got != want {
		t.check(fmt.Errorf("got result %d, want %d", got, want))
	}
}

// submitThenGet submits a batch of tasks, collects their results, and repeats.
func submitThenGet[F any](t *trial, batch int, submit func(i int) F, get func(F) (int, error)) {
	futures := make([]F, batch)
	t.spreadBatches(1, batch, func(from, to int) {
		for i := from; i < to; i++ {
			futures[i-from] = submit(i)
		}
		for i := from; i < to; i++ {
			got, err := get(futures[i-from])
			t.expect(i, got, err)
		}
	})
}

func submitters(batch int, request bool) []contender {
	return []contender{
		ours(func(t *trial) {
			ctx, cancel := submitContext(request)
			defer cancel()
			tasks := prebuild(t, t.callable)
			onPool(t, func(p *executor.Pool) {
				submitThenGet(t, batch,
					func(i int) *executor.Future[int] { return must(executor.Submit(ctx, p, tasks[i])) },
					func(f *executor.Future[int]) (int, error) { return f.Get(ctx) })
			})
		}),
		{pondSubmitName, library, func(t *trial) {
			ctx, cancel := submitContext(request)
			defer cancel()
			tasks := prebuild(t, t.withValue)
			onResultPool(t, func(p pond.ResultPool[int]) {
				submitThenGet(t, batch, func(i int) pond.ResultTask[int] { return p.Submit(tasks[i]) }, pond.ResultTask[int].Wait)
			}, pond.WithContext(ctx))
		}},
	}
}

func invokers(batch int) []contender {
	return []contender{
		ours(func(t *trial) {
			tasks := prebuild(t, t.callable)
			onPool(t, func(p *executor.Pool) {
				t.spreadBatches(1, batch, func(from, to int) {
					for i, f := range must(executor.InvokeAll(background, p, tasks[from:to]...)) {
						got, err := f.Get(background)
						t.expect(from+i, got, err)
					}
				})
			})
		}),
		{pondGroup.name, library, func(t *trial) {
			tasks := prebuild(t, t.withValue)
			onResultPool(t, func(p pond.ResultPool[int]) {
				t.spreadBatches(1, batch, func(from, to int) {
					for i, got := range must(p.NewGroup().Submit(tasks[from:to]...).Wait()) {
						t.expect(from+i, got, nil)
					}
				})
			})
		}},
	}
}

// cancelFutures cancels queued tasks. A cancellation marks the task, so one that also ran fails the check.
func cancelFutures(t *trial) {
	tasks, futures := prebuild(t, t.callable), make([]*executor.Future[int], t.n)
	p := must(executor.NewFixed(1))
	release := holdWorker(executeOn(t, p))
	t.timed(func() {
		for i, task := range tasks {
			futures[i] = must(executor.Submit(background, p, task))
		}
		for i, f := range futures {
			if f.Cancel() {
				t.do(i)
			}
		}
		release()
		t.check(p.Close())
	})
}

// cancelContexts is the nearest that pond comes: each task looks at a context of its own.
func cancelContexts(t *trial) {
	cancels := make([]func(), t.n)
	p := newPond(size{workers: 1})
	release := holdWorker(func(f func()) { t.check(p.Go(f)) })
	t.timed(func() {
		for i := range cancels {
			ctx, cancel := context.WithCancel(background)
			cancels[i] = cancel
			t.check(p.Go(func() {
				if ctx.Err() == nil {
					t.do(i)
				}
			}))
		}
		for i, cancel := range cancels {
			cancel()
			t.do(i)
		}
		release()
		p.StopAndWait()
	})
}

// forkJoin halves the range of tasks recursively, forking one half and doing the other.
func forkJoin(t *trial) {
	onPool(t, func(p *executor.Pool) {
		var walk func(ctx context.Context, from, to int) (int, error)
		fork := func(ctx context.Context, from, to int) *executor.Future[int] {
			return must(executor.Submit(ctx, p, func(ctx context.Context) (int, error) { return walk(ctx, from, to) }))
		}
		walk = func(ctx context.Context, from, to int) (int, error) {
			if to-from == 1 {
				t.do(from)
				return 1, nil
			}
			mid := (from + to) / 2
			forked := fork(ctx, from, mid)
			right := must(walk(ctx, mid, to))
			left, err := forked.Join(ctx)
			return left + right, err
		}
		got, err := fork(background, 0, t.n).Get(background)
		t.expect(t.n, got, err)
	})
}

func forkGoroutines(t *trial) {
	var walk func(from, to int)
	walk = func(from, to int) {
		if to-from == 1 {
			t.do(from)
			return
		}
		var wg sync.WaitGroup
		wg.Go(func() { walk(from, (from+to)/2) })
		walk((from+to)/2, to)
		wg.Wait()
	}
	t.timed(func() { walk(0, t.n) })
}
