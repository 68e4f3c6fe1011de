// Package promexecutor exports a pool's figures and timings to Prometheus.
package promexecutor

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics"
	"github.com/executor/executor/metrics/internal/export"
)

// Attach registers e's metrics with reg, under the label "pool". One registry serves any number of
// pools, whose names must differ and be valid UTF-8. The counters cover the pool's whole life, and the
// histograms the tasks submitted from now on.
//
// detach removes the metrics and frees the name. It may be called more than once.
func Attach(reg prometheus.Registerer, e executor.Executor, opts ...metrics.Option) (detach func(), err error) {
	config, err := export.Configure("registerer", reg, e, opts)
	if err != nil {
		return nil, err
	}
	c := newCollector(e, config.Buckets)
	if err := reg.Register(c); errors.As(err, new(prometheus.AlreadyRegisteredError)) {
		return nil, export.NameTaken(e.Name())
	} else if err != nil {
		return nil, export.Refused(e.Name(), err)
	}
	stop, err := config.Observe(e, c.timings.series)
	if err != nil {
		reg.Unregister(c)
		return nil, export.Refused(e.Name(), err)
	}
	// A registry knows collectors by their descriptors, so a second Unregister would remove the next
	// pool of this name.
	return sync.OnceFunc(func() {
		stop()
		reg.Unregister(c)
	}), nil
}

// collector collects one pool.
type collector struct {
	pool    executor.Executor
	figures [len(export.Figures)]*prometheus.Desc
	oldest  *prometheus.Desc
	timings *histograms
}

func newCollector(e executor.Executor, buckets []float64) *collector {
	pool := prometheus.Labels{"pool": e.Name()}
	c := &collector{pool: e, timings: newHistograms(pool, buckets)}
	c.oldest = prometheus.NewDesc(export.OldestAge.Prometheus, export.OldestAge.Help, nil, pool)
	for i, f := range export.Figures {
		c.figures[i] = prometheus.NewDesc(f.Prometheus, f.Help, nil, pool)
	}
	return c
}

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range c.figures {
		descs <- desc
	}
	descs <- c.oldest
	descs <- c.timings.wait
	descs <- c.timings.run
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	stats := c.pool.Stats()
	for i, f := range export.Figures {
		kind := prometheus.GaugeValue
		if f.Kind == export.Total {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(c.figures[i], kind, float64(f.Read(&stats)))
	}
	out <- prometheus.MustNewConstMetric(c.oldest, prometheus.GaugeValue, export.ReadOldestAge(c.pool))
	c.timings.collect(out)
}
