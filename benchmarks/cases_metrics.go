package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics"
	"github.com/executor/executor/metrics/otelexecutor"
	"github.com/executor/executor/metrics/promexecutor"
)

// What a watched pool takes per task beyond an unwatched one, measured just before it.
const (
	addedWall metric = "added ns/op"
	addedCPU  metric = "added CPU ns/op"
)

// A watcher attaches to a pool. Its scrape does what a monitoring system's visit would.
type watcher func(*executor.Pool) (scrape func() error, detach func())

func watchTimings(p *executor.Pool) (func() error, func()) {
	return nil, must(p.Observe(func(executor.Timing) {}))
}

func watchWithPrometheus(opts ...metrics.Option) watcher {
	return func(p *executor.Pool) (func() error, func()) {
		reg := prometheus.NewRegistry()
		handler := promhttp.HandlerFor(reg, promhttp.HandlerOpts{})
		return func() error {
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
			if response.Code != http.StatusOK {
				return errors.New(response.Body.String())
			}
			return nil
		}, must(promexecutor.Attach(reg, p, opts...))
	}
}

func watchWithOTel(opts ...metrics.Option) watcher {
	return func(p *executor.Pool) (func() error, func()) {
		reader := sdkmetric.NewManualReader()
		return func() error { return reader.Collect(background, new(metricdata.ResourceMetrics)) },
			must(otelexecutor.Attach(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), p, opts...))
	}
}

func metricsCases() []benchCase {
	timing := watchCost("timing", watchTimings)
	timing.targets = []target{atMost(150, addedWall), atMost(150, addedCPU)}
	names, name := metrics.WithTaskNames(10), executor.TaskName("task")
	return []benchCase{
		timing,
		watchCost("prometheus", watchWithPrometheus()),
		watchCost("prometheus-names", watchWithPrometheus(names), name),
		watchCost("otel", watchWithOTel()),
		watchCost("otel-names", watchWithOTel(names), name),
		scrapeCost("prometheus", watchWithPrometheus()),
		scrapeCost("otel", watchWithOTel()),
	}
}

// watchCost gives what w adds to each near-empty task.
func watchCost(name string, w watcher, options ...executor.TaskOption) benchCase {
	drive := flood(1, size{workers: 2}, nil)
	return benchCase{name: "metrics/" + name, n: 200_000, show: []metric{addedWall, addedCPU}, contenders: []contender{ours(func(t *trial) {
		bare := newTrial(t.n)
		drive(bare, setup{options: options}.kind().prepare(bare))
		t.check(bare.verify())
		drive(t, watched(w, 0, options).prepare(t))
		t.figures[addedWall] = t.figures[wallTime] - bare.figures[wallTime]
		t.figures[addedCPU] = t.figures[cpuPerOp] - bare.figures[cpuPerOp]
	})}}
}

// scrapeCost scrapes 50,000 sleeping workers ten times a second, beside the same pool with the
// exporter attached and never scraped, and with no exporter.
func scrapeCost(name string, w watcher) benchCase {
	unscraped, bare := watched(w, 0, nil), oursDefault
	unscraped.name, unscraped.role = "unscraped", baseline
	bare.name, bare.role = "no exporter", baseline
	return benchCase{
		name: "scrape/" + name, n: 1_000_000, targets: []target{faster(0.953, unscraped.name)}, show: []metric{wallTime},
		contenders: versus(func(t *trial, open opener) {
			flood(1, size{workers: max(1, t.n/20)}, func(int) { time.Sleep(10 * time.Millisecond) })(t, open)
		}, watched(w, 100*time.Millisecond, nil), unscraped, bare),
	}
}

// watched is a fixed pool with w attached, and scraped at the interval unless that is 0.
func watched(w watcher, interval time.Duration, options []executor.TaskOption) poolKind {
	return kind(oursName, subject, (*trial).withCtx, func(t *trial, s size) (func(func(context.Context)), func()) {
		p := must(executor.NewFixed(s.workers))
		scrape, detach := w(p)
		var scraper sync.WaitGroup
		closed := make(chan struct{})
		if interval > 0 {
			scraper.Go(func() {
				for ticks := time.Tick(interval); ; {
					t.check(scrape())
					select {
					case <-ticks:
					case <-closed:
						return
					}
				}
			})
		}
		return func(f func(context.Context)) { t.check(p.Execute(background, f, options...)) }, func() {
			t.check(p.Close())
			close(closed)
			scraper.Wait()
			detach()
		}
	})
}
