package factory_test

import (
	"context"
	"fmt"
	"log"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
)

// A Local gives each worker a resource that its tasks use without a lock.
func Example() {
	type connection struct{ queries int }
	conns := factory.NewLocal(
		func(context.Context) (*connection, error) {
			fmt.Println("connected")
			return new(connection), nil
		},
		func(c *connection) { fmt.Println("closed after", c.queries, "queries") },
	)
	pool, err := executor.NewFixed(1, executor.WithFactory(conns))
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		err := pool.Execute(context.Background(), func(ctx context.Context) {
			if c, ok := conns.Get(ctx); ok {
				c.queries++
			}
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	if err := pool.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// connected
	// closed after 3 queries
}

func ExampleFunc() {
	announce := factory.Func(func(ctx context.Context, w factory.Worker) (context.Context, func(), error) {
		fmt.Println("starting worker", w.ID, "of", w.Pool)
		return ctx, nil, nil
	})
	pool, err := executor.NewFixed(2, executor.WithName("mail"), executor.WithFactory(announce))
	if err != nil {
		log.Fatal(err)
	}
	pool.PrestartAllCoreWorkers()
	pool.Shutdown()
	// Output:
	// starting worker 1 of mail
	// starting worker 2 of mail
}
