package executor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/executor/executor"
)

// With this option, Close does not wait an hour for the reminder.
func ExampleNewScheduled() {
	ctx := context.Background()
	pool, err := executor.NewScheduled(2, executor.WithDropDelayedOnShutdown())
	if err != nil {
		log.Fatal(err)
	}
	reminder, err := executor.Schedule(ctx, pool, time.Hour, func(context.Context) (string, error) { return "stretch", nil })
	if err != nil {
		log.Fatal(err)
	}
	pool.Close()
	_, err = reminder.Get(ctx)
	fmt.Println(err)
	// Output: executor: pool has shut down
}

func ExampleSchedule() {
	ctx := context.Background()
	pool, err := executor.NewScheduled(1)
	if err != nil {
		log.Fatal(err)
	}
	start := time.Now()
	future, err := executor.Schedule(ctx, pool, 10*time.Millisecond, func(context.Context) (time.Duration, error) {
		return time.Since(start), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	waited, err := future.Get(ctx)
	fmt.Println("at least 10 ms:", waited >= 10*time.Millisecond, err)
	pool.Close()
	// Output: at least 10 ms: true <nil>
}

// A series outlives a failed run, and ends with its context.
func ExampleScheduledPool_ScheduleAtFixedRate() {
	pool, err := executor.NewScheduled(1, executor.WithFailureHandler(func(_ executor.Task, err error) {
		fmt.Println("reported:", err)
	}))
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	run := 0
	series, err := pool.ScheduleAtFixedRate(ctx, 0, time.Millisecond, func(context.Context) error {
		run++
		fmt.Println("run", run)
		if run == 1 {
			return errors.New("no route")
		}
		stop()
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	_, err = series.Get(context.Background())
	fmt.Println("ended:", err)
	pool.Close()
	// Output:
	// run 1
	// reported: no route
	// run 2
	// ended: context canceled
}

func ExampleScheduledPool_ScheduleWithFixedDelay() {
	ctx := context.Background()
	pool, err := executor.NewScheduled(1)
	if err != nil {
		log.Fatal(err)
	}
	polls := make(chan string)
	series, err := pool.ScheduleWithFixedDelay(ctx, 0, time.Millisecond, func(ctx context.Context) error {
		select {
		case polls <- "polled":
		case <-ctx.Done():
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(<-polls, <-polls, <-polls)
	fmt.Println("cancelled:", series.Cancel())
	pool.Close()
	// Output:
	// polled polled polled
	// cancelled: true
}
