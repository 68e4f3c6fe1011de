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

// inFreshProcess runs test in a process of its own, since the global provider can be set for the first time
// only once. errs is what OpenTelemetry's handler has been given.
func inFreshProcess(t *testing.T, test func(errs *[]error)) {
	if os.Getenv("FRESH_PROCESS") == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "FRESH_PROCESS=1")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	var errs []error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { errs = append(errs, err) }))
	test(&errs)
}

// attach attaches a new pool named "p".
func attach(t *testing.T, provider metric.MeterProvider) (_ *executor.Pool, detach func()) {
	p, err := executor.NewFixed(1, executor.WithName("p"))
	require.NoError(t, err)
	detach, err = otelexecutor.Attach(provider, p)
	require.NoError(t, err)
	t.Cleanup(detach)
	return p, detach
}

func runOneTaskOnEach(t *testing.T, pools ...*executor.Pool) {
	for _, p := range pools {
		require.NoError(t, p.Execute(t.Context(), func(context.Context) {}))
		require.NoError(t, p.Close())
	}
}

// newProvider returns a provider, and a function that checks that it has counted and timed one task.
func newProvider(t *testing.T) (_ metric.MeterProvider, assertOneTask func()) {
	reader := sdkmetric.NewManualReader()
	return sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), func() {
		var collected metricdata.ResourceMetrics
		require.NoError(t, reader.Collect(t.Context(), &collected))
		require.Len(t, collected.ScopeMetrics, 1)
		data := map[string]metricdata.Aggregation{}
		for _, m := range collected.ScopeMetrics[0].Metrics {
			data[m.Name] = m.Data
		}
		assert.EqualValues(t, 1, data["executor.task.completed"].(metricdata.Sum[int64]).DataPoints[0].Value)
		assert.EqualValues(t, 1, data["executor.task.run.duration"].(metricdata.Histogram[float64]).DataPoints[0].Count)
	}
}

func TestTwoPoolsOfOneNameAreNotAddedUpWhenTheirProvidersBecomeOne(t *testing.T) {
	inFreshProcess(t, func(errs *[]error) {
		standIn := otel.GetMeterProvider()
		provider, assertOneTask := newProvider(t)
		displaced, detach := attach(t, standIn)
		kept, _ := attach(t, provider)

		otel.SetMeterProvider(provider)
		runOneTaskOnEach(t, displaced, kept)
		assertOneTask()
		otel.SetMeterProvider(standIn) // which goes on forwarding
		assertOneTask()
		require.Len(t, *errs, 1)
		require.ErrorContains(t, (*errs)[0], `"p" is already attached`)

		detach()
		_, err := otelexecutor.Attach(provider, displaced)
		assert.ErrorContains(t, err, "already attached", "the name is still the other pool's")
	})
}

func TestAPoolOnTheStandInHasNoRivalInALaterGlobalProvider(t *testing.T) {
	inFreshProcess(t, func(errs *[]error) {
		first, assertOneInFirst := newProvider(t)
		second, assertOneInSecond := newProvider(t)
		early, _ := attach(t, otel.GetMeterProvider())
		other, _ := attach(t, second)

		otel.SetMeterProvider(first)
		otel.SetMeterProvider(second)
		runOneTaskOnEach(t, early, other)
		assertOneInFirst()
		assertOneInSecond()
		assert.Empty(t, *errs)
	})
}
