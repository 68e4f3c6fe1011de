package metrics_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics/otelexecutor"
)

// traced runs test in fake time on a traced pool of one worker, with the context of a request's span. It
// returns that span and the ones that ended.
func traced(t *testing.T, test func(context.Context, *testing.T, *executor.ScheduledPool)) (request trace.SpanContext, spans []sdktrace.ReadOnlySpan) {
	synctest.Test(t, func(t *testing.T) {
		recorder := tracetest.NewSpanRecorder()
		provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
		s, err := executor.NewScheduled(1, otelexecutor.WithTracing(provider), executor.WithFailureHandler(func(executor.Task, error) {}))
		require.NoError(t, err)
		ctx, span := provider.Tracer("test").Start(t.Context(), "request")
		test(ctx, t, s)
		require.NoError(t, s.Close())
		request, spans = span.SpanContext(), recorder.Ended()
	})
	return request, spans
}

func TestEachTaskHasASpanWithItsWait(t *testing.T) {
	var inside trace.SpanContext
	request, spans := traced(t, func(ctx context.Context, t *testing.T, s *executor.ScheduledPool) {
		require.NoError(t, s.Execute(ctx, func(context.Context) { time.Sleep(1500 * time.Millisecond) }))
		require.NoError(t, s.Execute(ctx, func(ctx context.Context) { inside = trace.SpanContextFromContext(ctx) }, executor.TaskName("caf\xe9")))
	})
	require.Len(t, spans, 2)
	assert.Equal(t, "task", spans[0].Name())
	assert.Equal(t, 1500*time.Millisecond, spans[0].EndTime().Sub(spans[0].StartTime()))
	assert.Equal(t, "caf\uFFFD", spans[1].Name())
	assert.Equal(t, []attribute.KeyValue{attribute.Float64("executor.task.wait.duration", 1.5)}, spans[1].Attributes())
	assert.Equal(t, spans[1].SpanContext(), inside)
	for _, span := range spans {
		assert.Equal(t, request, span.Parent())
		assert.Empty(t, span.Links())
		assert.Equal(t, codes.Unset, span.Status().Code)
	}
}

func TestEachPeriodicRunIsATraceOfItsOwn(t *testing.T) {
	request, spans := traced(t, func(ctx context.Context, t *testing.T, s *executor.ScheduledPool) {
		_, err := s.ScheduleAtFixedRate(ctx, time.Minute, time.Minute, func(context.Context) error { return nil })
		require.NoError(t, err)
		time.Sleep(210 * time.Second)
	})
	traces := map[trace.TraceID]bool{request.TraceID(): true}
	for _, span := range spans {
		traces[span.SpanContext().TraceID()] = true
		assert.False(t, span.Parent().IsValid())
		require.Len(t, span.Links(), 1)
		assert.Equal(t, request, span.Links()[0].SpanContext)
	}
	assert.Len(t, traces, 4)
}

func TestASpansStatusSaysHowItsTaskEnded(t *testing.T) {
	untilDone := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	for name, c := range map[string]struct {
		fn      func(context.Context) error
		timeout time.Duration
		want    string
	}{
		"error":     {func(context.Context) error { return errors.New("bad \xff") }, time.Hour, "bad \uFFFD"},
		"panic":     {func(context.Context) error { panic("kaboom") }, time.Hour, "executor: panic: kaboom"},
		"Goexit":    {func(context.Context) error { runtime.Goexit(); return nil }, time.Hour, executor.ErrGoexit.Error()},
		"Timeout":   {untilDone, time.Second, "context deadline exceeded"},
		"cancelled": {untilDone, time.Hour, ""},
	} {
		t.Run(name, func(t *testing.T) {
			_, spans := traced(t, func(ctx context.Context, t *testing.T, s *executor.ScheduledPool) {
				f, err := executor.Submit(ctx, s, func(ctx context.Context) (int, error) { return 0, c.fn(ctx) }, executor.Timeout(c.timeout))
				require.NoError(t, err)
				time.Sleep(time.Minute)
				f.Cancel()
			})
			require.Len(t, spans, 1)
			assert.Equal(t, c.want, spans[0].Status().Description)
			attributes := attribute.NewSet(spans[0].Attributes()...)
			assert.Equal(t, name == "panic", attributes.HasValue("exception.stacktrace"))
		})
	}
}

func TestTracingWithoutAProviderStillRunsTasks(t *testing.T) {
	p, err := executor.NewFixed(1, otelexecutor.WithTracing(nil))
	require.NoError(t, err)
	defer p.Close()
	_, err = submit(t, p, sleeping(0, nil)).Get(t.Context())
	assert.NoError(t, err)
}
