// Package otelexecutor exports a pool's figures and timings through the OpenTelemetry metric API, and
// traces its tasks.
package otelexecutor

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics"
	"github.com/executor/executor/metrics/internal/export"
)

const (
	scope = "github.com/executor/executor/metrics/otelexecutor"

	// maxFigure stands for an unbounded capacity. The SDK passes sums through a float64, from which
	// math.MaxInt64 comes back negative.
	maxFigure = 1 << 53

	poolKey    attribute.Key = "executor.pool.name"
	taskKey    attribute.Key = "executor.task.name"
	outcomeKey attribute.Key = "executor.task.outcome"
)

// Attach reports e's metrics to provider, under the attribute "executor.pool.name". One provider
// serves any number of pools, whose names must differ and be valid UTF-8. The counters cover the pool's
// whole life, and the histograms the tasks submitted from now on.
//
// detach ends the reports and frees the name. It may be called more than once. The API cannot delete
// a series, so a cumulative reader goes on showing the histograms as they stood. The next pool of the
// name carries on from them, and from the counters' last values.
func Attach(provider metric.MeterProvider, e executor.Executor, opts ...metrics.Option) (detach func(), err error) {
	config, err := export.Configure("meter provider", provider, e, opts)
	if err != nil {
		return nil, err
	}
	claim, err := claimName(provider, e)
	if err != nil {
		return nil, err
	}
	meter, pool := provider.Meter(scope), poolKey.String(e.Name())
	stop, err := recordTimings(meter, pool, claim, config)
	if err != nil {
		claim.release()
		return nil, export.Refused(e.Name(), err)
	}
	callback, err := observeFigures(meter, pool, claim)
	detach = sync.OnceFunc(func() {
		stop()
		if callback != nil {
			if err := callback.Unregister(); err != nil {
				otel.Handle(err)
			}
		}
		claim.release()
	})
	if err != nil {
		detach()
		return nil, export.Refused(e.Name(), err)
	}
	return detach, nil
}

func observeFigures(meter metric.Meter, pool attribute.KeyValue, c *claim) (metric.Registration, error) {
	age := export.OldestAge
	oldest, err := meter.Float64ObservableGauge(age.OTel, metric.WithUnit(age.Unit), metric.WithDescription(age.Help))
	if err != nil {
		return nil, err
	}
	var instruments [len(export.Figures)]metric.Int64Observable
	observables := []metric.Observable{oldest}
	for i, f := range export.Figures {
		if instruments[i], err = newObservable(meter, f); err != nil {
			return nil, err
		}
		observables = append(observables, instruments[i])
	}
	attrs := metric.WithAttributes(pool)
	return meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		if c.isDisplaced() {
			return nil
		}
		for i, v := range c.read() {
			o.ObserveInt64(instruments[i], min(v, maxFigure), attrs)
		}
		o.ObserveFloat64(oldest, export.ReadOldestAge(c.pool), attrs)
		return nil
	}, observables...)
}

func newObservable(meter metric.Meter, f export.Figure) (metric.Int64Observable, error) {
	unit, help := metric.WithUnit(f.Unit), metric.WithDescription(f.Help)
	switch f.Kind {
	case export.Total:
		return meter.Int64ObservableCounter(f.OTel, unit, help)
	case export.Peak:
		return meter.Int64ObservableGauge(f.OTel, unit, help)
	default:
		return meter.Int64ObservableUpDownCounter(f.OTel, unit, help)
	}
}

func recordTimings(meter metric.Meter, pool attribute.KeyValue, c *claim, config *export.Config) (stop func(), err error) {
	histogram := func(m export.Metric) (metric.Float64Histogram, error) {
		return meter.Float64Histogram(m.OTel,
			metric.WithUnit(m.Unit), metric.WithDescription(m.Help), metric.WithExplicitBucketBoundaries(config.Buckets...))
	}
	waits, waitErr := histogram(export.Wait)
	runs, runErr := histogram(export.Run)
	if err := errors.Join(waitErr, runErr); err != nil {
		return nil, err
	}
	return config.Observe(c.pool, func(task string, outcome executor.Outcome) export.Recorder {
		attrs := []attribute.KeyValue{pool, outcomeKey.String(outcome.String())}
		if task != "" {
			attrs = append(attrs, taskKey.String(c.label(task, outcome)))
		}
		opts := []metric.RecordOption{metric.WithAttributes(attrs...)} // a variadic call would allocate it each time
		return func(wait, run time.Duration) {
			if c.isDisplaced() {
				return
			}
			waits.Record(context.Background(), wait.Seconds(), opts...)
			if outcome != executor.Dropped {
				runs.Record(context.Background(), run.Seconds(), opts...)
			}
		}
	})
}
