package executor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"sync"
	"time"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

// A pool fills its core, then its queue, then grows to its maximum, and then refuses.
func ExampleNew() {
	pool, err := executor.New(1, 2, queue.NewArray[executor.Task](1), executor.WithName("mail"))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	release := make(chan struct{})
	defer close(release)
	for range 4 {
		err := pool.Execute(context.Background(), func(context.Context) { <-release })
		stats := pool.Stats()
		fmt.Println("workers:", stats.PoolSize, "queued:", stats.QueueLen, "error:", err)
	}
	// Output:
	// workers: 1 queued: 0 error: <nil>
	// workers: 1 queued: 1 error: <nil>
	// workers: 2 queued: 1 error: <nil>
	// workers: 2 queued: 1 error: executor: pool "mail" is saturated: 2 of 2 workers, 1 of 1 queued
}

// A bounded queue and the Block policy slow the submitter to the pace of the workers.
func ExampleNewFixed() {
	pool, err := executor.NewFixed(4, executor.WithQueueCapacity(8), executor.WithPolicy(reject.Block()))
	if err != nil {
		log.Fatal(err)
	}
	squares := make([]int, 100)
	for i := range squares {
		if err := pool.Execute(context.Background(), func(context.Context) { squares[i] = i * i }); err != nil {
			log.Fatal(err)
		}
	}
	pool.Close()
	fmt.Println(squares[99], "on", pool.Stats().LargestPoolSize, "workers")
	// Output: 9801 on 4 workers
}

// A cached pool starts a worker only when none is free.
func ExampleNewCached() {
	ctx := context.Background()
	pool, err := executor.NewCached()
	if err != nil {
		log.Fatal(err)
	}
	for i := range 3 {
		future, err := executor.Submit(ctx, pool, func(context.Context) (int, error) { return i, nil })
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(future.Get(ctx))
	}
	fmt.Println("workers:", pool.Stats().LargestPoolSize)
	pool.Close()
	// Output:
	// 0 <nil>
	// 1 <nil>
	// 2 <nil>
	// workers: 1
}

func ExampleNewSingle() {
	pool, err := executor.NewSingle()
	if err != nil {
		log.Fatal(err)
	}
	for _, line := range []string{"first", "second", "third"} {
		if err := pool.Execute(context.Background(), func(context.Context) { fmt.Println(line) }); err != nil {
			log.Fatal(err)
		}
	}
	pool.Close()
	// Output:
	// first
	// second
	// third
}

// Work that a request hands off keeps the request's values, and outlives it.
func ExamplePool_Execute() {
	pool, err := executor.NewFixed(2)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	type userKey struct{}
	request, hangUp := context.WithCancel(context.WithValue(context.Background(), userKey{}, "user-7"))
	err = pool.Execute(request, func(ctx context.Context) {
		<-request.Done()
		fmt.Println("audit:", ctx.Value(userKey{}), ctx.Err())
	})
	hangUp()
	if err != nil {
		fmt.Println("refused:", err)
	}
	// Output: audit: user-7 <nil>
}

func ExampleWithPolicy() {
	for _, c := range []struct {
		name   string
		policy reject.Policy
	}{
		{"Abort", reject.Abort()},
		{"BlockFor", reject.BlockFor(time.Millisecond)},
		{"CallerRuns", reject.CallerRuns()},
		{"Discard", reject.Discard()},
		{"DiscardOldest", reject.DiscardOldest()},
	} {
		pool, err := executor.NewFixed(1, executor.WithQueueCapacity(1), executor.WithPolicy(c.policy))
		if err != nil {
			log.Fatal(err)
		}
		// Task 1 holds the worker and task 2 fills the queue, so task 3 meets the policy.
		var events []string
		release := make(chan struct{})
		for i := 1; i <= 3; i++ {
			err := pool.Execute(context.Background(), func(context.Context) {
				if i == 1 {
					<-release
				}
				events = append(events, fmt.Sprint("ran ", i))
			}, executor.OnDrop(func(error) { events = append(events, fmt.Sprint("dropped ", i)) }))
			if errors.Is(err, executor.ErrSaturated) {
				events = append(events, fmt.Sprint("refused ", i))
			}
		}
		close(release)
		pool.Close()
		fmt.Printf("%s: %q\n", c.name, events)
	}
	// Output:
	// Abort: ["refused 3" "ran 1" "ran 2"]
	// BlockFor: ["refused 3" "ran 1" "ran 2"]
	// CallerRuns: ["ran 3" "ran 1" "ran 2"]
	// Discard: ["dropped 3" "ran 1" "ran 2"]
	// DiscardOldest: ["dropped 2" "ran 1" "ran 3"]
}

// Three tasks that wait for each other all get a worker, although the queue has room.
func ExampleWithGrowFirst() {
	pool, err := executor.New(1, 8, queue.NewLinked[executor.Task](1000), executor.WithGrowFirst())
	if err != nil {
		log.Fatal(err)
	}
	var arrived sync.WaitGroup
	arrived.Add(3)
	for range 3 {
		if err := pool.Execute(context.Background(), func(context.Context) { arrived.Done(); arrived.Wait() }); err != nil {
			log.Fatal(err)
		}
	}
	pool.Close()
	fmt.Println("workers:", pool.Stats().LargestPoolSize)
	// Output: workers: 3
}

func ExamplePriority() {
	ctx := context.Background()
	pool, err := executor.New(1, 1, queue.NewPriority(100, executor.ByPriority))
	if err != nil {
		log.Fatal(err)
	}
	// Keep the worker busy: priorities order the tasks that wait.
	release := make(chan struct{})
	if err := pool.Execute(ctx, func(context.Context) { <-release }); err != nil {
		log.Fatal(err)
	}
	for priority, name := range []string{"backup", "report", "alarm"} {
		if err := pool.Execute(ctx, func(context.Context) { fmt.Println(name) }, executor.Priority(priority)); err != nil {
			log.Fatal(err)
		}
	}
	close(release)
	pool.Close()
	// Output:
	// alarm
	// report
	// backup
}

func ExampleWithFailureHandler() {
	pool, err := executor.NewFixed(1, executor.WithFailureHandler(func(task executor.Task, err error) {
		fmt.Println(task.Name(), "failed:", err)
	}))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	err = pool.Execute(context.Background(), func(context.Context) { panic("no ink") }, executor.TaskName("print"))
	if err != nil {
		fmt.Println("refused:", err)
	}
	// Output: print failed: executor: panic: no ink
}

// A Local gives each worker a value that its tasks use without a lock.
func ExampleWithFactory() {
	buffers := factory.NewLocal(
		func(context.Context) (*[]byte, error) { return new([]byte), nil },
		func(buffer *[]byte) { fmt.Printf("worker exits with %q\n", *buffer) })
	pool, err := executor.NewSingle(executor.WithFactory(buffers))
	if err != nil {
		log.Fatal(err)
	}
	for i := range int64(3) {
		err := pool.Execute(context.Background(), func(ctx context.Context) {
			buffer, _ := buffers.Get(ctx)
			*buffer = strconv.AppendInt(*buffer, i, 10)
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	pool.Close()
	// Output: worker exits with "012"
}

func ExamplePool_Observe() {
	pool, err := executor.NewFixed(1)
	if err != nil {
		log.Fatal(err)
	}
	stop, err := pool.Observe(func(t executor.Timing) {
		fmt.Println(t.Name, t.Outcome, "after at least 1 ms:", t.Run >= time.Millisecond)
	})
	if err != nil {
		log.Fatal(err)
	}
	err = pool.Execute(context.Background(), func(context.Context) { time.Sleep(time.Millisecond) }, executor.TaskName("nap"))
	if err != nil {
		log.Fatal(err)
	}
	pool.Close()
	stop()
	// Output: nap succeeded after at least 1 ms: true
}

func ExamplePool_Drain() {
	pool, err := executor.NewFixed(1)
	if err != nil {
		log.Fatal(err)
	}
	cause := make(chan error)
	err = pool.Execute(context.Background(), func(ctx context.Context) {
		<-ctx.Done() // work that outlasts the grace period
		cause <- context.Cause(ctx)
	})
	if err != nil {
		log.Fatal(err)
	}

	grace, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	fmt.Println("drain:", pool.Drain(grace))
	fmt.Println("task:", <-cause)
	// Output:
	// drain: context deadline exceeded
	// task: executor: pool has shut down
}

// The tasks that never started can be run elsewhere.
func ExamplePool_ShutdownNow() {
	ctx := context.Background()
	pool, err := executor.NewFixed(1)
	if err != nil {
		log.Fatal(err)
	}
	if err := pool.Execute(ctx, func(ctx context.Context) { <-ctx.Done() }); err != nil {
		log.Fatal(err)
	}
	if err := pool.Execute(ctx, func(context.Context) { fmt.Println("saved") }, executor.TaskName("save")); err != nil {
		log.Fatal(err)
	}

	for _, task := range pool.ShutdownNow() {
		fmt.Println("handed back:", task.Name())
		task.Run(ctx)
	}
	fmt.Println(pool.AwaitTermination(ctx))
	// Output:
	// handed back: save
	// saved
	// <nil>
}
