package executor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path"
	"strings"
	"time"

	"github.com/executor/executor"
)

func ExamplePool_Running() {
	pool, err := executor.NewFixed(2)
	if err != nil {
		log.Fatal(err)
	}
	started, finish := make(chan struct{}), make(chan struct{})
	err = pool.Execute(context.Background(), func(context.Context) {
		close(started)
		<-finish
	}, executor.TaskName("backup"))
	if err != nil {
		log.Fatal(err)
	}
	<-started
	for _, task := range pool.Running() {
		fmt.Println(task.Name, "on worker", task.Worker)
	}
	close(finish)
	pool.Close()
	// Output: backup on worker 1
}

func ExampleWithWatchdog() {
	found := make(chan *executor.StuckError, 1)
	pool, err := executor.NewFixed(2, executor.WithWatchdog(10*time.Millisecond),
		executor.WithFailureHandler(func(_ executor.Task, err error) {
			if stuck := (*executor.StuckError)(nil); errors.As(err, &stuck) {
				found <- stuck // without a handler, the error and its Stack are logged
			}
		}))
	if err != nil {
		log.Fatal(err)
	}
	err = pool.Execute(context.Background(), func(ctx context.Context) { <-ctx.Done() }, executor.TaskName("upload"))
	if err != nil {
		log.Fatal(err)
	}

	stuck := <-found
	file, _, _ := strings.Cut(path.Base(stuck.SubmittedAt), ":")
	fmt.Println(stuck.Name, "from", file)
	pool.ShutdownNow() // the watchdog cancels nothing
	pool.Close()
	// Output: upload from example_inside_test.go
}

func ExampleWithInterceptor() {
	pool, err := executor.NewFixed(2, executor.WithInterceptor(
		func(ctx context.Context, t executor.Task, next func(context.Context) error) error {
			if err := next(ctx); err != nil {
				return fmt.Errorf("%s: %w", t.Name(), err)
			}
			return nil
		}))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	ctx := context.Background()
	group := executor.NewGroup(ctx, pool)
	group.Go(ctx, func(context.Context) error { return errors.New("no such user") }, executor.TaskName("look-up"))
	fmt.Println(group.Wait())
	// Output: look-up: no such user
}
