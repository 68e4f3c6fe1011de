package reject_test

import (
	"context"
	"fmt"
	"log"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

// A policy of your own can choose among the built-in ones. This one runs urgent tasks on their
// submitter and refuses the rest.
func Example() {
	urgentOnly := reject.Func(func(ctx context.Context, s reject.Submission) error {
		if s.Priority() > 0 {
			return reject.CallerRuns().Reject(ctx, s)
		}
		return reject.Abort().Reject(ctx, s)
	})
	pool, err := executor.NewFixed(1, executor.WithName("mail"), executor.WithQueueCapacity(0), executor.WithPolicy(urgentOnly))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.ShutdownNow()

	ctx := context.Background()
	busy := func(ctx context.Context) { <-ctx.Done() }
	send := func(context.Context) { fmt.Println("sent") }
	fmt.Println(pool.Execute(ctx, busy))
	fmt.Println(pool.Execute(ctx, send))
	fmt.Println(pool.Execute(ctx, send, executor.Priority(1)))
	// Output:
	// <nil>
	// executor: pool "mail" is saturated: 1 of 1 workers, 0 of 0 queued
	// sent
	// <nil>
}
