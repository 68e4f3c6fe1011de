package metrics_test

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/metrics/promexecutor"
)

func TestPrometheusSeriesStartAtZeroAndGoOnDetach(t *testing.T) {
	reg := prometheus.NewPedanticRegistry()
	count := func(names ...string) int {
		n, err := testutil.GatherAndCount(reg, names...)
		require.NoError(t, err)
		return n
	}
	detach, err := promexecutor.Attach(prometheus.WrapRegistererWithPrefix("app_", reg), newPool(t, "p"))
	require.NoError(t, err)
	require.Equal(t, 4, count("app_executor_task_wait_seconds"))
	require.Equal(t, 3, count("app_executor_task_run_seconds"))
	detach()
	require.Zero(t, count())
}

func TestPrometheusRefusals(t *testing.T) {
	p := newPool(t, "p")
	for _, reg := range []prometheus.Registerer{nil, (*prometheus.Registry)(nil)} {
		_, err := promexecutor.Attach(reg, p)
		require.EqualError(t, err, "metrics: the registerer is nil")
	}

	reg := prometheus.NewRegistry()
	reg.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "executor_workers", Help: "Somebody else's."}))
	_, err := promexecutor.Attach(reg, p)
	require.ErrorContains(t, err, `attaching the pool "p"`)
	require.ErrorContains(t, err, "executor_workers")
}
