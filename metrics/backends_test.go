package metrics_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/goleak"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics"
	"github.com/executor/executor/metrics/otelexecutor"
	"github.com/executor/executor/metrics/promexecutor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// backend is a real registry or provider, behind what the tests need of both.
type backend struct {
	attach func(executor.Executor, ...metrics.Option) (func(), error)
	read   func() snapshot

	completed, wait, run string // its names for these metrics
}

// snapshot is one collection.
type snapshot struct {
	kinds      map[string]string             // by metric: its type, and in OpenTelemetry its unit
	figures    map[string]map[string]float64 // by pool and metric
	histograms map[seriesKey]histogram       // without the empty ones
}

type seriesKey struct{ metric, pool, task, outcome string }

type histogram struct {
	sum     float64
	count   uint64
	buckets map[float64]uint64 // by finite upper bound, not cumulative, without the empty ones
}

func newSnapshot() snapshot {
	return snapshot{map[string]string{}, map[string]map[string]float64{}, map[seriesKey]histogram{}}
}

func (s snapshot) addFigure(k seriesKey, v float64) {
	if s.figures[k.pool] == nil {
		s.figures[k.pool] = map[string]float64{}
	}
	s.figures[k.pool][k.metric] = v
}

func (s snapshot) addHistogram(k seriesKey, sum float64, count uint64, bounds []float64, counts []uint64) {
	h := histogram{sum, count, map[float64]uint64{}}
	for i, bound := range bounds {
		if counts[i] > 0 {
			h.buckets[bound] = counts[i]
		}
	}
	if count > 0 {
		s.histograms[k] = h
	}
}

// counts returns how many tasks of each name a pool has in a histogram.
func (s snapshot) counts(metric, pool string) map[string]uint64 {
	counts := map[string]uint64{}
	for k, h := range s.histograms {
		if k.metric == metric && k.pool == pool {
			counts[k.task] += h.count
		}
	}
	return counts
}

// mustAttach attaches e until cleanup at the latest.
func (b backend) mustAttach(t *testing.T, e executor.Executor, opts ...metrics.Option) (detach func()) {
	t.Helper()
	detach, err := b.attach(e, opts...)
	require.NoError(t, err)
	t.Cleanup(detach)
	return detach
}

// newPrometheus reads a pedantic registry as a server would, through HTTP and the text format, and
// lints it each time.
func newPrometheus(t *testing.T) backend {
	reg := prometheus.NewPedanticRegistry()
	return backend{
		completed: "executor_tasks_completed_total", wait: "executor_task_wait_seconds", run: "executor_task_run_seconds",
		attach: func(e executor.Executor, opts ...metrics.Option) (func(), error) {
			return promexecutor.Attach(reg, e, opts...)
		},
		read: func() snapshot {
			problems, err := testutil.GatherAndLint(reg)
			require.NoError(t, err)
			require.Empty(t, problems)
			response := httptest.NewRecorder()
			promhttp.HandlerFor(reg, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
			require.Equal(t, http.StatusOK, response.Code, response.Body)
			return parseScrape(t, response.Body)
		},
	}
}

func parseScrape(t *testing.T, text io.Reader) snapshot {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(text)
	require.NoError(t, err)
	s := newSnapshot()
	for name, family := range families {
		s.kinds[name] = family.GetType().String()
		for _, m := range family.GetMetric() {
			labels := map[string]string{}
			for _, l := range m.GetLabel() {
				labels[l.GetName()] = l.GetValue()
			}
			k := seriesKey{name, labels["pool"], labels["task"], labels["outcome"]}
			if family.GetType() != dto.MetricType_HISTOGRAM {
				s.addFigure(k, m.GetGauge().GetValue()+m.GetCounter().GetValue())
				continue
			}
			h := m.GetHistogram()
			var bounds []float64
			var counts []uint64
			var below uint64
			for _, b := range h.GetBucket() {
				bounds, counts = append(bounds, b.GetUpperBound()), append(counts, b.GetCumulativeCount()-below)
				below = b.GetCumulativeCount()
			}
			s.addHistogram(k, h.GetSampleSum(), h.GetSampleCount(), bounds[:len(bounds)-1], counts)
		}
	}
	return s
}

func newOTel(t *testing.T) backend { return otelReading(t, sdkmetric.NewManualReader()) }

func otelReading(t *testing.T, reader *sdkmetric.ManualReader) backend {
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	return backend{
		completed: "executor.task.completed", wait: "executor.task.wait.duration", run: "executor.task.run.duration",
		attach: func(e executor.Executor, opts ...metrics.Option) (func(), error) {
			return otelexecutor.Attach(provider, e, opts...)
		},
		read: func() snapshot {
			var collected metricdata.ResourceMetrics
			require.NoError(t, reader.Collect(context.Background(), &collected))
			s := newSnapshot()
			for _, scope := range collected.ScopeMetrics {
				for _, m := range scope.Metrics {
					s.kinds[m.Name] = s.addOTel(m) + " " + m.Unit
				}
			}
			return s
		},
	}
}

func (s snapshot) addOTel(m metricdata.Metrics) (kind string) {
	key := func(attrs attribute.Set) seriesKey {
		get := func(k attribute.Key) string { v, _ := attrs.Value(k); return v.AsString() }
		return seriesKey{m.Name, get("executor.pool.name"), get("executor.task.name"), get("executor.task.outcome")}
	}
	var points []metricdata.DataPoint[int64]
	switch data := m.Data.(type) {
	case metricdata.Gauge[int64]:
		kind, points = "gauge", data.DataPoints
	case metricdata.Gauge[float64]:
		kind = "gauge"
		for _, p := range data.DataPoints {
			s.addFigure(key(p.Attributes), p.Value)
		}
	case metricdata.Sum[int64]:
		if kind, points = "updowncounter", data.DataPoints; data.IsMonotonic {
			kind = "counter"
		}
	case metricdata.Histogram[float64]:
		kind = "histogram"
		for _, p := range data.DataPoints {
			s.addHistogram(key(p.Attributes), p.Sum, p.Count, p.Bounds, p.BucketCounts)
		}
	}
	for _, p := range points {
		s.addFigure(key(p.Attributes), float64(p.Value))
	}
	return kind
}
