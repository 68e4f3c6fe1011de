package queue_test

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/executor/executor/queue"
)

// A bounded queue makes a producer wait for its consumer.
func Example() {
	ctx := context.Background()
	q := queue.NewArray[string](1)
	go func() {
		for _, word := range []string{"one", "two", "three"} {
			if q.Put(ctx, word) != nil {
				return
			}
		}
	}()
	for range 3 {
		fmt.Println(q.Take(ctx))
	}
	_, err := q.TakeTimeout(ctx, time.Millisecond)
	fmt.Println(err)
	// Output:
	// one <nil>
	// two <nil>
	// three <nil>
	// queue: timed out
}

func ExampleNewPriority() {
	shortestFirst := func(a, b string) int { return cmp.Compare(len(a), len(b)) }
	q := queue.NewPriority(queue.Unbounded, shortestFirst)
	for _, word := range []string{"plum", "banana", "fig", "pear"} {
		q.Offer(word)
	}
	for word, ok := q.Poll(); ok; word, ok = q.Poll() {
		fmt.Println(word)
	}
	// Output:
	// fig
	// plum
	// pear
	// banana
}

func ExampleNewDelay() {
	type reminder struct {
		text string
		at   time.Time
	}
	q := queue.NewDelay(queue.Unbounded, func(r reminder) time.Time { return r.at })
	q.Offer(reminder{"tomorrow", time.Now().Add(24 * time.Hour)})
	q.Offer(reminder{"in a moment", time.Now().Add(time.Millisecond)})

	r, err := q.Take(context.Background())
	fmt.Println(r.text, err)
	_, due := q.Poll()
	fmt.Println(due, q.Len())
	// Output:
	// in a moment <nil>
	// false 1
}
