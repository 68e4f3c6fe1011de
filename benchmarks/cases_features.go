package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	pond1 "github.com/alitto/pond"
	"github.com/alitto/pond/v2"
	"github.com/panjf2000/ants/v2"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

// variation floods a pool of the given size from one submitter.
func variation(name string, s size, u setup, peers ...poolKind) benchCase {
	return benchCase{name: name, n: 200_000, targets: twiceAsFast, contenders: versus(flood(1, s, nil), u.kind(), peers...)}
}

func featureCases() []benchCase {
	small, bounded := size{workers: 2}, size{workers: 2, queue: roomy}
	option := func(name string, o executor.TaskOption, peers ...poolKind) benchCase {
		return variation("option/"+name, small, setup{options: []executor.TaskOption{o}}, peers...)
	}
	block := executor.WithPolicy(reject.Block())
	onQueue := func(build func() queue.BlockingQueue[executor.Task]) setup {
		return setup{pool: func(s size) (*executor.Pool, error) { return executor.New(s.workers, s.workers, build(), block) }}
	}
	var withTimeout []poolKind // the peers have no such option, so their tasks do it themselves
	for _, k := range nearPeers {
		withTimeout = append(withTimeout, k.doing(func(int) {
			_, cancel := context.WithTimeout(background, time.Hour)
			cancel()
		}))
	}
	request := variation("context/execute", small, setup{request: true}, nearPeers...)
	request.targets, request.headline = []target{faster(2.5, anyLibrary)}, "Execute with a request's context"

	cases := []benchCase{
		request,
		option("name", executor.TaskName("task"), nearPeers...),
		option("priority", executor.Priority(1), nearPeers...),
		option("timeout", executor.Timeout(time.Hour), withTimeout...),
		option("onfull", executor.OnFull(reject.Block()), nearPeers...),
		option("ondrop", executor.OnDrop(func(error) {}), nearPeers...),
		variation("hooks", small, setup{pool: fixed(executor.WithHooks(executor.Hooks{
			BeforeExecute: func(context.Context, executor.Task) {},
			AfterExecute:  func(context.Context, executor.Task, error) {},
		}))}, nearPeers...),
		variation("pool/array", bounded, onQueue(func() queue.BlockingQueue[executor.Task] {
			return queue.NewArray[executor.Task](roomy)
		}), pondGo, pondV1, channelPool),
		variation("pool/linked", bounded, onQueue(func() queue.BlockingQueue[executor.Task] {
			return queue.NewLinked[executor.Task](roomy)
		}), pondGo, pondV1, channelPool),
		variation("pool/priority", bounded, onQueue(func() queue.BlockingQueue[executor.Task] {
			return queue.NewPriority(roomy, executor.ByPriority)
		}), pondGo, pondV1, channelPool),
		variation("pool/synchronous", small, onQueue(func() queue.BlockingQueue[executor.Task] {
			return queue.NewSynchronous[executor.Task]()
		}), antsPool, concPool, errGroup),
		variation("pool/growfirst", size{workers: 64}, setup{pool: func(s size) (*executor.Pool, error) {
			return executor.New(1, s.workers, queue.NewLinked[executor.Task](queue.Unbounded), executor.WithGrowFirst())
		}}, nearPeers...),
		variation("preset/cached", size{workers: 1 << 20}, setup{pool: func(size) (*executor.Pool, error) {
			return executor.NewCached()
		}}, antsPool, pondGo, goPool, plainGo),
		variation("preset/single", size{workers: 1}, setup{pool: func(size) (*executor.Pool, error) {
			return executor.NewSingle()
		}}, nearPeers...),
		{name: "abort", n: 200_000, targets: noSlower, contenders: refusers()},
	}
	const tight = 64
	for _, submitters := range []int{1, 1000} {
		cases = append(cases, benchCase{
			name: fmt.Sprintf("block/%d", submitters), n: 100_000, targets: twiceAsFast,
			contenders: versus(flood(submitters, size{workers: 2, queue: tight}, nil),
				setup{pool: fixed(block, executor.WithQueueCapacity(tight))}.kind(),
				antsPool, pondGo, pondV1, concPool, errGroup, channelPool),
		})
	}
	return cases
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
		{pondV1.name, library, func(t *trial) {
			p := pond1.New(1, 1)
			refusals(t, p.Submit, func() bool { return !p.TrySubmit(func() {}) })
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
		for i := range t.n {
			if refused() {
				t.do(i)
			}
		}
	})
}
