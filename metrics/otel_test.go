package metrics_test

import (
	"context"
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics"
	"github.com/executor/executor/metrics/otelexecutor"
)

func TestOTelCountersDoNotFallWhenAPoolIsReplaced(t *testing.T) {
	for temporality, want := range map[metricdata.Temporality][]float64{
		metricdata.CumulativeTemporality: {3, 4, 6},
		metricdata.DeltaTemporality:      {3, 1, 2},
	} {
		b := otelReading(t, sdkmetric.NewManualReader(sdkmetric.WithTemporalitySelector(
			func(sdkmetric.InstrumentKind) metricdata.Temporality { return temporality })))
		var got []float64
		for _, tasks := range []int{3, 1, 2} {
			p := newPool(t, "p")
			detach := b.mustAttach(t, p)
			runNamed(t, p, make([]string, tasks)...)
			figures := b.read().figures["p"]
			got = append(got, figures[b.completed])
			require.Equal(t, 1.0, figures["executor.worker.largest"])
			detach()
		}
		require.Equal(t, want, got, temporality)
	}
}

// uncomparable is a provider that cannot be a map's key.
type uncomparable struct {
	noop.MeterProvider
	_ []int
}

func TestOTelRefusals(t *testing.T) {
	p := newPool(t, "p")
	for _, provider := range []metric.MeterProvider{nil, (*sdkmetric.MeterProvider)(nil)} {
		_, err := otelexecutor.Attach(provider, p)
		require.EqualError(t, err, "metrics: the meter provider is nil")
	}
	_, err := otelexecutor.Attach(uncomparable{}, p)
	require.ErrorContains(t, err, "pass a pointer")
	detach, err := otelexecutor.Attach(&uncomparable{}, p)
	require.NoError(t, err)
	detach()
}

func TestOTelViewThatDoesNotFitIsReported(t *testing.T) {
	for _, name := range []string{"executor.worker.largest", "executor.task.run.duration"} {
		var misfit sdkmetric.Aggregation = sdkmetric.AggregationLastValue{}
		if name == "executor.worker.largest" {
			misfit = sdkmetric.AggregationSum{}
		}
		provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()),
			sdkmetric.WithView(sdkmetric.NewView(sdkmetric.Instrument{Name: name}, sdkmetric.Stream{Aggregation: misfit})))
		p := &tapped{Pool: newPool(t, "p")}
		for range 2 { // the first failure must not keep the name
			_, err := otelexecutor.Attach(provider, p)
			require.ErrorContains(t, err, "incompatible aggregation")
			require.Nil(t, p.observer)
		}
	}
}

func TestSubmittersSpanIsTheParentInItsOwnTaskOnly(t *testing.T) {
	type task = func(context.Context)
	for name, start := range map[string]func(context.Context, executor.Executor, task) error{
		"Execute": func(ctx context.Context, e executor.Executor, fn task) error {
			return e.Execute(ctx, fn)
		},
		"Submit": func(ctx context.Context, e executor.Executor, fn task) error {
			_, err := executor.Submit(ctx, e, func(ctx context.Context) (int, error) { fn(ctx); return 0, nil }, executor.TaskName("named"))
			return err
		},
		"Group": func(ctx context.Context, e executor.Executor, fn task) error {
			g := executor.NewGroup(context.Background(), e)
			g.Go(ctx, func(ctx context.Context) error { fn(ctx); return nil })
			return g.Wait()
		},
	} {
		t.Run(name, func(t *testing.T) {
			spans := tracetest.NewSpanRecorder()
			tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("test")
			traced := func(name string) task {
				return func(ctx context.Context) {
					_, span := tracer.Start(ctx, name)
					span.End()
				}
			}
			// The first task starts the only worker, which must not keep that task's context.
			p := newPool(t, "p")
			firstCtx, first := tracer.Start(context.Background(), "first request")
			secondCtx, second := tracer.Start(context.Background(), "second request")
			require.NoError(t, start(firstCtx, p, traced("first")))
			require.NoError(t, start(context.Background(), p, traced("between")))
			require.NoError(t, start(secondCtx, p, traced("second")))
			require.NoError(t, start(t.Context(), p, traced("after")))
			require.NoError(t, p.Close())

			parents := map[string]trace.SpanContext{}
			for _, span := range spans.Ended() {
				parents[span.Name()] = span.Parent()
			}
			require.Equal(t, map[string]trace.SpanContext{
				"first": first.SpanContext(), "between": {}, "second": second.SpanContext(), "after": {},
			}, parents)
		})
	}
}

func TestOTelUnboundedCapacityIsPositive(t *testing.T) {
	b := newOTel(t)
	b.mustAttach(t, unbounded{newPool(t, "p")})
	require.Equal(t, float64(min(math.MaxInt, 1<<53)), b.read().figures["p"]["executor.queue.capacity"])
}

type unbounded struct{ *executor.Pool }

func (unbounded) Stats() executor.Stats { return executor.Stats{QueueCap: math.MaxInt} }

func TestOTelTaskNamesLeaveRoomForOtherPools(t *testing.T) {
	b := newOTel(t)
	for pool, wantNames := range []int{1000, 501, 1} {
		p := &tapped{Pool: newPool(t, strconv.Itoa(pool))}
		b.mustAttach(t, p, metrics.WithTaskNames(1000))
		for task := range 1000 {
			p.observer(executor.Timing{Name: strconv.Itoa(task)})
		}
		counts, total := b.read().counts(b.wait, p.Name()), uint64(0)
		for _, n := range counts {
			total += n
		}
		require.Len(t, counts, wantNames)
		require.EqualValues(t, 1000, total)
	}
}

// The global provider can be set for the first time only once in a process.
var standIn, firstGlobal = otel.GetMeterProvider(), sdkmetric.NewMeterProvider()

func TestOTelGlobalProviderIsOneProviderBeforeAndAfterItIsSet(t *testing.T) {
	for _, pair := range [][2]metric.MeterProvider{{standIn, firstGlobal}, {firstGlobal, standIn}} {
		detach, err := otelexecutor.Attach(pair[0], newPool(t, "p"))
		require.NoError(t, err)
		otel.SetMeterProvider(firstGlobal)
		_, err = otelexecutor.Attach(pair[1], newPool(t, "p"))
		require.ErrorContains(t, err, "already attached")
		detach()
	}
}
