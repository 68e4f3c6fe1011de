package executor_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/executor/executor"
)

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
