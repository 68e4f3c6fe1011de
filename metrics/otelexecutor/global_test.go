package otelexecutor_test

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics/otelexecutor"
)

func TestTwoPoolsOfOneNameAreNotAddedUpWhenTheirProvidersBecomeOne(t *testing.T) {
	if os.Getenv("FRESH_PROCESS") == "" { // the global provider can be set for the first time only once
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "FRESH_PROCESS=1")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	var errs []error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { errs = append(errs, err) }))
	attach := func(provider metric.MeterProvider, workers int) (*executor.Pool, func()) {
		p, err := executor.NewFixed(workers, executor.WithName("p"))
		require.NoError(t, err)
		detach, err := otelexecutor.Attach(provider, p)
		require.NoError(t, err)
		return p, detach
	}
	reader := sdkmetric.NewManualReader()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	displaced, detachDisplaced := attach(otel.GetMeterProvider(), 1)
	kept, detachKept := attach(provider, 2)
	defer detachKept()

	otel.SetMeterProvider(provider)
	for _, p := range []*executor.Pool{displaced, kept} {
		require.NoError(t, p.Execute(t.Context(), func(context.Context) {}))
		require.NoError(t, p.Close())
	}
	var collected metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &collected))
	data := map[string]metricdata.Aggregation{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		data[m.Name] = m.Data
	}
	assert.EqualValues(t, 1, data["executor.task.completed"].(metricdata.Sum[int64]).DataPoints[0].Value)
	assert.EqualValues(t, 1, data["executor.task.run.duration"].(metricdata.Histogram[float64]).DataPoints[0].Count)
	require.Len(t, errs, 1)
	require.ErrorContains(t, errs[0], `"p" is already attached`)

	detachDisplaced()
	_, err := otelexecutor.Attach(provider, displaced)
	assert.ErrorContains(t, err, "already attached", "the name is still the other pool's")
}
