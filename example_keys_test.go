package executor_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/executor/executor"
)

func ExampleKeyed_For() {
	ctx := context.Background()
	pool, err := executor.NewFixed(8)
	if err != nil {
		log.Fatal(err)
	}
	tenants, err := executor.NewKeyed[string](pool, 1000, executor.PerKey(8))
	if err != nil {
		log.Fatal(err)
	}
	// While both are busy, this tenant gets three times the worker time of any other.
	if err := tenants.SetWeight("premium", 3); err != nil {
		log.Fatal(err)
	}
	for _, tenant := range []string{"free", "premium"} {
		report, err := executor.Submit(ctx, tenants.For(tenant), func(context.Context) (string, error) {
			return "report for " + tenant, nil
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(report.Get(ctx))
	}
	pool.Close()
	// Output:
	// report for free <nil>
	// report for premium <nil>
}

func ExampleRatePerKey() {
	ctx := context.Background()
	pool, err := executor.NewFixed(4)
	if err != nil {
		log.Fatal(err)
	}
	hosts, err := executor.NewKeyed[string](pool, 1000, executor.RatePerKey(5*time.Millisecond, 1))
	if err != nil {
		log.Fatal(err)
	}
	start := time.Now()
	for _, page := range []string{"/", "/news", "/about"} {
		if err := hosts.Execute(ctx, "example.com", func(context.Context) { fmt.Println(page) }); err != nil {
			log.Fatal(err)
		}
	}
	pool.Close()
	fmt.Println("took at least 10 ms:", time.Since(start) >= 10*time.Millisecond)
	// Output:
	// /
	// /news
	// /about
	// took at least 10 ms: true
}

func ExampleNewSubpool() {
	ctx := context.Background()
	pool, err := executor.NewFixed(16)
	if err != nil {
		log.Fatal(err)
	}
	exports, err := executor.NewSubpool(pool, 2) // leaves 14 workers for other work
	if err != nil {
		log.Fatal(err)
	}
	for range 10 {
		if err := exports.Execute(ctx, func(context.Context) {}); err != nil {
			log.Fatal(err)
		}
	}
	pool.Close()
	fmt.Println(exports.Stats().CompletedTaskCount)
	// Output: 10
}
