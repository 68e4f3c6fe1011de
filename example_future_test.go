package executor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/executor/executor"
)

func ExampleSubmit() {
	ctx := context.Background()
	pool, err := executor.NewFixed(4)
	if err != nil {
		log.Fatal(err)
	}
	future, err := executor.Submit(ctx, pool, func(context.Context) (int, error) { return strconv.Atoi("42") })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(future.Get(ctx))
	pool.Close()
	// Output: 42 <nil>
}

func ExampleTimeout() {
	ctx := context.Background()
	pool, err := executor.NewFixed(4)
	if err != nil {
		log.Fatal(err)
	}
	future, err := executor.Submit(ctx, pool, func(ctx context.Context) (string, error) {
		<-ctx.Done()
		return "partial", ctx.Err()
	}, executor.Timeout(time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(future.Get(ctx))
	pool.Close()
	// Output: partial context deadline exceeded
}

// With Get in place of Join, the only worker would wait for ever for a task that is still queued.
func ExampleFuture_Join() {
	pool, err := executor.NewFixed(1)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	var factorial func(ctx context.Context, n int) (int, error)
	factorial = func(ctx context.Context, n int) (int, error) {
		if n == 0 {
			return 1, nil
		}
		future, err := executor.Submit(ctx, pool, func(ctx context.Context) (int, error) { return factorial(ctx, n-1) })
		if err != nil {
			return 0, err
		}
		rest, err := future.Join(ctx)
		return n * rest, err
	}
	fmt.Println(factorial(context.Background(), 5))
	// Output: 120 <nil>
}

func ExampleInvokeAll() {
	ctx := context.Background()
	pool, err := executor.NewFixed(4)
	if err != nil {
		log.Fatal(err)
	}
	futures, err := executor.InvokeAll(ctx, pool,
		func(context.Context) (int, error) { return 1, nil },
		func(context.Context) (int, error) { return 0, errors.New("no answer") },
		func(context.Context) (int, error) { return 3, nil })
	if err != nil {
		log.Fatal(err)
	}
	for _, future := range futures {
		fmt.Println(future.Get(ctx))
	}
	pool.Close()
	// Output:
	// 1 <nil>
	// 0 no answer
	// 3 <nil>
}

func ExampleInvokeAny() {
	pool, err := executor.NewFixed(3)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	stuck := func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() }
	broken := func(context.Context) (string, error) { return "", errors.New("down") }
	healthy := func(context.Context) (string, error) { return "third replica", nil }
	fmt.Println(executor.InvokeAny(context.Background(), pool, stuck, broken, healthy))
	// Output: third replica <nil>
}
