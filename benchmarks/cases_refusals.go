package main

import (
	"context"
	"errors"

	"github.com/alitto/pond/v2"
	"github.com/panjf2000/ants/v2"

	"github.com/executor/executor"
)

func refusalCases() []benchCase {
	return []benchCase{
		{name: "refusal/full", n: 200_000, headline: "A refusal", targets: []target{faster(0.5, antsPool.name)}, contenders: refusers()},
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

// refusals fills a pool of one worker and at most one queue place, and marks a task per refusal.
func refusals(t *trial, submit func(func()), refused func() bool) {
	defer holdWorker(submit)()
	refused()
	t.timed(func() {
		for i := range t.tasks() {
			if refused() {
				t.do(i)
			}
		}
	})
}
