package otelexecutor_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics/otelexecutor"
)

func ExampleWithTracing() {
	spans := tracetest.NewSpanRecorder() // a program has an exporter here
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	pool, err := executor.NewFixed(4, otelexecutor.WithTracing(provider))
	if err != nil {
		log.Fatal(err)
	}
	if err := pool.Execute(context.Background(), func(context.Context) {}, executor.TaskName("welcome")); err != nil {
		log.Fatal(err)
	}
	pool.Close()
	for _, span := range spans.Ended() {
		fmt.Println(span.Name(), span.Attributes()[0].Key)
	}
	// Output: welcome executor.task.wait.duration
}
