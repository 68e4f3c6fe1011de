package main

import (
	"context"
	"time"

	pond1 "github.com/alitto/pond"

	"github.com/executor/executor"
)

// The shape of the cases that stand for a server.
const (
	serverSubmitters = 16
	serverWorkers    = 8
	serverQueue      = 1024
	serverTaskName   = "lookup"
)

const productionHeadline = "Production: context, bound, name, timeout, Prometheus"

func productionCases() []benchCase {
	production := func(name, headline string, ratio float64, e exporter, selects bool) benchCase {
		return benchCase{name: "production/" + name, headline: headline, n: 100_000,
			targets:    []target{faster(ratio, anyLibrary)},
			contenders: server{serverSubmitters, serverWorkers, e, selects}.contenders()}
	}
	return []benchCase{
		production("prometheus", productionHeadline, 2, withPrometheus, false),
		production("otel", "The same through OpenTelemetry", 1.25, withOTel, false),
		production("done", "The same with tasks that select on Done", 1.25, withPrometheus, true),
	}
}

// A server submits with requests' contexts to a bounded queue, and waits for room. Each task has a
// name and a timeout, and its wait and run times go to two histograms.
type server struct {
	submitters, workers int
	exporter            exporter
	selects             bool // tasks select on their context's Done
}

func (s server) contenders() []contender {
	return []contender{
		ours(s.withOptions),
		{pondGo.name, library, s.byHand(func(t *trial) (func(func()), func()) {
			p := newPond(size{s.workers, serverQueue})
			return func(f func()) { t.check(p.Go(f)) }, p.StopAndWait
		})},
		{pondV1.name, library, s.byHand(func(*trial) (func(func()), func()) {
			p := pond1.New(s.workers, serverQueue)
			return p.Submit, p.StopAndWait
		})},
		{channelName, baseline, s.byHand(func(*trial) (func(func()), func()) {
			tasks, finish := newChannelPool(s.workers, serverQueue)
			return func(f func()) { tasks <- f }, finish
		})},
	}
}

// serve times the submission of every task, and checks that each reached the run time histogram.
func (s server) serve(t *trial, m monitor, submit func(context.Context, func(context.Context)), finish func()) {
	contextOf, tasks := t.requests(), prebuild(t, func(i int) func(context.Context) {
		if !s.selects {
			return t.withCtx(i)
		}
		return func(ctx context.Context) {
			select {
			case <-ctx.Done():
				t.check(ctx.Err())
			default:
				t.do(i)
			}
		}
	})
	t.timed(func() {
		t.spread(s.submitters, func(i int) { submit(contextOf(i), tasks[i]) })
		finish()
	})
	recorded, err := m.runsRecorded()
	t.expect(t.ran(), recorded, err)
}

func (s server) withOptions(t *trial) {
	m, p := s.exporter(), must(blocking(size{s.workers, serverQueue}))
	defer must(m.attach(p))()
	s.serve(t, m, func(ctx context.Context, task func(context.Context)) {
		t.check(p.Execute(ctx, task, executor.TaskName(serverTaskName), executor.Timeout(taskTimeout)))
	}, func() { t.check(p.Close()) })
}

// byHand wraps each task as a careful user of another pool would: the histograms are resolved once,
// and it reads only the monotonic clock.
func (s server) byHand(open func(*trial) (submit func(func()), finish func())) func(*trial) {
	return func(t *trial) {
		m, origin := s.exporter(), time.Now()
		record := m.recorder()
		submit, finish := open(t)
		s.serve(t, m, func(ctx context.Context, task func(context.Context)) {
			submitted := time.Since(origin)
			submit(func() {
				if ctx.Err() != nil {
					return
				}
				started := time.Since(origin)
				ctx, cancel := context.WithTimeout(ctx, taskTimeout)
				defer cancel()
				task(ctx)
				record(ctx, started-submitted, time.Since(origin)-started)
			})
		}, finish)
	}
}
