package executor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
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
	err = pool.Drain(grace) // its text names the tasks that were still running
	fmt.Println("out of time:", errors.Is(err, context.DeadlineExceeded))
	fmt.Println("task:", <-cause)
	// Output:
	// out of time: true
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

// A time that has passed is due at once, so a task that was stored across a restart is not lost.
func ExampleScheduleAt() {
	ctx := context.Background()
	pool, err := executor.NewScheduled(1)
	if err != nil {
		log.Fatal(err)
	}
	expires := time.Date(2020, time.March, 1, 9, 0, 0, 0, time.UTC)
	future, err := executor.ScheduleAt(ctx, pool, expires, func(context.Context) (string, error) {
		return "the offer has expired", nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(future.Get(ctx))
	pool.Close()
	// Output: the offer has expired <nil>
}

func ExampleScheduledPool_ScheduleOn() {
	pool, err := executor.NewScheduled(1)
	if err != nil {
		log.Fatal(err)
	}
	nightly, err := pool.ScheduleOn(context.Background(), executor.Daily(3, 0, time.UTC), func(context.Context) error {
		return nil // compact the database
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("next run at", time.Now().Add(nightly.Delay()).UTC().Round(time.Hour).Format(time.Kitchen))
	pool.Close()
	// Output: next run at 3:00AM
}

// New York's clocks skip 02:30 on 8 March 2026.
func ExampleDaily() {
	newYork, err := time.LoadLocation("America/New_York")
	if err != nil {
		log.Fatal(err)
	}
	daily := executor.Daily(2, 30, newYork)
	at := time.Date(2026, time.March, 7, 0, 0, 0, 0, newYork)
	for range 3 {
		at = daily.Next(at)
		fmt.Println(at.Format("Jan 2 15:04 MST"))
	}
	// Output:
	// Mar 7 02:30 EST
	// Mar 8 03:00 EDT
	// Mar 9 02:30 EDT
}

// Replicas that start together do not all refresh at the same moment.
func ExampleJitter() {
	pool, err := executor.NewScheduled(1)
	if err != nil {
		log.Fatal(err)
	}
	refresh, err := pool.ScheduleAtFixedRate(context.Background(), time.Hour, time.Hour, func(context.Context) error {
		return nil // refresh a cache
	}, executor.Jitter(10*time.Minute))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("due within 70 minutes:", refresh.Delay() < 70*time.Minute)
	pool.Close()
	// Output: due within 70 minutes: true
}

// Each edit puts off the save, so a burst of edits is saved once.
func ExampleScheduledFuture_Reset() {
	ctx := context.Background()
	pool, err := executor.NewScheduled(1)
	if err != nil {
		log.Fatal(err)
	}
	var save *executor.ScheduledFuture[string]
	for range 3 {
		if save != nil && save.Reset(time.Minute) {
			fmt.Println("put off")
			continue
		}
		save, err = executor.Schedule(ctx, pool, time.Minute, func(context.Context) (string, error) { return "saved", nil })
		if err != nil {
			log.Fatal(err)
		}
	}
	save.Reset(0) // the editor is closing
	fmt.Println(save.Get(ctx))
	fmt.Println("too late:", !save.Reset(time.Minute))
	pool.Close()
	// Output:
	// put off
	// put off
	// saved <nil>
	// too late: true
}

// A group's functions may add to it, however small the pool and its queue.
func ExampleGroup() {
	ctx := context.Background()
	pool, err := executor.NewFixed(2, executor.WithQueueCapacity(1))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	group := executor.NewGroup(ctx, pool)
	var nodes atomic.Int32
	var visit func(ctx context.Context, depth int)
	visit = func(ctx context.Context, depth int) {
		group.Go(ctx, func(ctx context.Context) error {
			nodes.Add(1)
			if depth > 0 {
				visit(ctx, depth-1)
				visit(ctx, depth-1)
			}
			return nil
		})
	}
	visit(ctx, 5)
	err = group.Wait()
	fmt.Println(nodes.Load(), "nodes", err)
	// Output: 63 nodes <nil>
}

// A task waits for a group of its own with Join, so one worker is enough.
func ExampleGroup_Join() {
	ctx := context.Background()
	pool, err := executor.NewFixed(1)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	outer := executor.NewGroup(ctx, pool)
	outer.Go(ctx, func(ctx context.Context) error {
		inner := executor.NewGroup(ctx, pool)
		inner.Go(ctx, func(context.Context) error {
			fmt.Println("inner ran")
			return nil
		})
		return inner.Join()
	})
	fmt.Println(outer.Wait())
	// Output:
	// inner ran
	// <nil>
}

func ExampleMap() {
	pool, err := executor.NewFixed(4)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	fields := slices.Values([]string{"1", "two", "3"})
	parse := func(_ context.Context, s string) (int, error) { return strconv.Atoi(s) }
	for n, err := range executor.Map(context.Background(), pool, fields, parse, executor.CollectErrors()) {
		fmt.Println(n, err)
	}
	// Output:
	// 1 <nil>
	// 0 strconv.Atoi: parsing "two": invalid syntax
	// 3 <nil>
}

// The second request is sent only once the first has been answered, which Map would wait for in vain.
func ExampleMapChan() {
	pool, err := executor.NewFixed(4)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	requests := make(chan int, 1)
	requests <- 1
	double := func(_ context.Context, n int) (int, error) { return 2 * n, nil }
	for n, err := range executor.MapChan(context.Background(), pool, requests, double, executor.Each(executor.TaskName("double"))) {
		if fmt.Println(n, err); n < 4 {
			requests <- n
		} else {
			close(requests)
		}
	}
	// Output:
	// 2 <nil>
	// 4 <nil>
}

func ExampleGroup_TryGo() {
	pool, err := executor.NewFixed(4)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	ctx, release := context.Background(), make(chan struct{})
	refresh := func(context.Context) error { <-release; return nil }
	group := executor.NewGroup(ctx, pool, executor.Limit(1))
	fmt.Println(group.TryGo(ctx, refresh, executor.Timeout(time.Minute)))
	fmt.Println(group.TryGo(ctx, refresh))
	close(release)
	fmt.Println(group.Wait())
	// Output:
	// true
	// false
	// <nil>
}

// Each account's steps run in order and need no lock, while the accounts run in parallel.
func ExampleKeyed() {
	ctx := context.Background()
	pool, err := executor.NewFixed(4)
	if err != nil {
		log.Fatal(err)
	}
	accounts, err := executor.NewKeyed[int](pool, 100)
	if err != nil {
		log.Fatal(err)
	}
	history := make([][]string, 2)
	for _, step := range []string{"open", "deposit", "close"} {
		for id := range history {
			if err := accounts.Execute(ctx, id, func(context.Context) { history[id] = append(history[id], step) }); err != nil {
				log.Fatal(err)
			}
		}
	}
	if err := accounts.Wait(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(history)
	pool.Close()
	// Output: [[open deposit close] [open deposit close]]
}
