package otelexecutor

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics/internal/export"
)

// WithTracing is a pool's option that gives each run of a task a span, from provider or, if that is nil,
// from the global one. The span is named by executor.TaskName, or else "task". Its attribute
// "executor.task.wait.duration" is the seconds that the task waited to start. An error or a panic sets
// its status, unless the task only reports that it was cancelled.
//
// The span is a child of the submitter's. Each run of a periodic task starts a trace of its own, with a
// link to the submitter's span, whose trace would otherwise never end.
func WithTracing(provider trace.TracerProvider) executor.Option {
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	tracer := provider.Tracer(scope)
	return executor.WithInterceptor(func(ctx context.Context, t executor.Task, next func(context.Context) error) error {
		opts := []trace.SpanStartOption{trace.WithAttributes(attribute.Float64(export.Wait.OTel, t.Waited().Seconds()))}
		if t.Periodic() {
			opts = append(opts, trace.WithNewRoot(), trace.WithLinks(trace.LinkFromContext(ctx)))
		}
		ctx, span := tracer.Start(ctx, text(cmp.Or(t.Name(), "task")), opts...)
		err := executor.ErrGoexit // unless next returns
		defer func() {
			if err != nil && span.IsRecording() {
				recordFailure(ctx, span, err)
			}
			span.End()
		}()
		err = next(ctx)
		return err
	})
}

func recordFailure(ctx context.Context, span trace.Span, err error) {
	if panicked := (*executor.PanicError)(nil); errors.As(err, &panicked) {
		span.SetAttributes(attribute.String("exception.stacktrace", text(string(panicked.Stack))))
	} else if errors.Is(ctx.Err(), context.Canceled) && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		return
	}
	span.SetStatus(codes.Error, text(err.Error()))
}

// text makes s valid UTF-8. One invalid string would fail the export of a whole batch of spans.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
