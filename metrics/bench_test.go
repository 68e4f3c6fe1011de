package metrics_test

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics"
	"github.com/executor/executor/metrics/otelexecutor"
	"github.com/executor/executor/metrics/promexecutor"
)

// BenchmarkRecord times what each exporter does for one named task.
func BenchmarkRecord(b *testing.B) {
	for name, attach := range map[string]func(executor.Executor, metrics.Option) (func(), error){
		"prometheus": func(e executor.Executor, opt metrics.Option) (func(), error) {
			return promexecutor.Attach(prometheus.NewRegistry(), e, opt)
		},
		"otel": func(e executor.Executor, opt metrics.Option) (func(), error) {
			return otelexecutor.Attach(sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader())), e, opt)
		},
	} {
		b.Run(name, func(b *testing.B) {
			pool, err := executor.NewFixed(1)
			require.NoError(b, err)
			defer pool.Shutdown()
			p := &tapped{Pool: pool}
			detach, err := attach(p, metrics.WithTaskNames(10))
			require.NoError(b, err)
			defer detach()
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					p.observer(executor.Timing{Name: "welcome", Wait: 50 * time.Microsecond, Run: time.Millisecond})
				}
			})
		})
	}
}
