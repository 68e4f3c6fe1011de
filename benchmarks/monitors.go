package main

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/attribute"
	otelmetric "go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics"
	"github.com/executor/executor/metrics/otelexecutor"
	"github.com/executor/executor/metrics/promexecutor"
)

// A monitor is a metrics system that takes one contender's timings, through attach or recorder.
type monitor interface {
	attach(*executor.Pool) (detach func(), err error)
	recorder() func(ctx context.Context, wait, run time.Duration)
	runsRecorded() (int, error)
}

// An exporter makes a new monitor.
type exporter func() monitor

// Every contender has the same buckets, in seconds, and labels its timings with the task's name.
var buckets = []float64{1e-5, 1e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60}

func exportOptions() []metrics.Option {
	var bounds []time.Duration
	for _, seconds := range buckets {
		bounds = append(bounds, time.Duration(seconds*float64(time.Second)))
	}
	return []metrics.Option{metrics.WithTaskNames(10), metrics.WithBuckets(bounds...)}
}

type promMonitor struct{ registry *prometheus.Registry }

const promRunName = "executor_task_run_seconds"

func withPrometheus() monitor { return promMonitor{prometheus.NewRegistry()} }

func (m promMonitor) attach(p *executor.Pool) (func(), error) {
	return promexecutor.Attach(m.registry, p, exportOptions()...)
}

func (m promMonitor) recorder() func(context.Context, time.Duration, time.Duration) {
	histogram := func(name string) prometheus.Observer {
		return promauto.With(m.registry).NewHistogramVec(prometheus.HistogramOpts{Name: name, Buckets: buckets}, []string{"task"}).
			WithLabelValues(serverTaskName)
	}
	waits, runs := histogram("executor_task_wait_seconds"), histogram(promRunName)
	return func(_ context.Context, wait, run time.Duration) {
		waits.Observe(wait.Seconds())
		runs.Observe(run.Seconds())
	}
}

func (m promMonitor) runsRecorded() (n int, err error) {
	families, err := m.registry.Gather()
	for _, family := range families {
		if family.GetName() == promRunName {
			for _, series := range family.GetMetric() {
				n += int(series.GetHistogram().GetSampleCount())
			}
		}
	}
	return n, err
}

type otelMonitor struct {
	reader   *sdkmetric.ManualReader
	provider *sdkmetric.MeterProvider
}

const otelRunName = "executor.task.run.duration"

func withOTel() monitor {
	reader := sdkmetric.NewManualReader()
	return otelMonitor{reader, sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))}
}

func (m otelMonitor) attach(p *executor.Pool) (func(), error) {
	return otelexecutor.Attach(m.provider, p, exportOptions()...)
}

func (m otelMonitor) recorder() func(context.Context, time.Duration, time.Duration) {
	histogram := func(name string) otelmetric.Float64Histogram {
		return must(m.provider.Meter("by hand").Float64Histogram(name, otelmetric.WithExplicitBucketBoundaries(buckets...)))
	}
	waits, runs := histogram("executor.task.wait.duration"), histogram(otelRunName)
	named := []otelmetric.RecordOption{otelmetric.WithAttributeSet(attribute.NewSet(attribute.String("task", serverTaskName)))}
	return func(ctx context.Context, wait, run time.Duration) {
		waits.Record(ctx, wait.Seconds(), named...)
		runs.Record(ctx, run.Seconds(), named...)
	}
}

func (m otelMonitor) runsRecorded() (n int, err error) {
	var collected metricdata.ResourceMetrics
	err = m.reader.Collect(background, &collected)
	for _, scope := range collected.ScopeMetrics {
		for _, instrument := range scope.Metrics {
			if histogram, ok := instrument.Data.(metricdata.Histogram[float64]); ok && instrument.Name == otelRunName {
				for _, point := range histogram.DataPoints {
					n += int(point.Count)
				}
			}
		}
	}
	return n, err
}
