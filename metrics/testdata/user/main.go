// User is the program that .ci/install builds against an installed copy of the module.
package main

import (
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics/otelexecutor"
	"github.com/executor/executor/metrics/promexecutor"
)

func main() {
	pool, registry := must(executor.NewFixed(4)), prometheus.NewRegistry()
	must(promexecutor.Attach(registry, pool))
	must(otelexecutor.Attach(otel.GetMeterProvider(), pool))
	for _, family := range must(registry.Gather()) {
		fmt.Println(family.GetName(), family.GetMetric()[0].GetGauge().GetValue())
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
