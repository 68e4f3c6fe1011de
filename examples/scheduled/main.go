// Scheduled bakes a very quick loaf on a scheduled pool.
//
//	go run ./examples/scheduled
//
// It shows the three ways to schedule, a series that outlives a failure, and a cancelled timer.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/executor/executor"
)

const minute = 50 * time.Millisecond // this is a fast oven

func main() {
	if err := bake(context.Background(), func(line string) { fmt.Println(line) }); err != nil {
		log.Fatal(err)
	}
}

func bake(ctx context.Context, show func(string)) error {
	start := time.Now()
	say := func(what string) { show(fmt.Sprintf("%2d min  %s", time.Since(start)/minute, what)) }

	pool, err := executor.NewScheduled(2, executor.WithFailureHandler(func(t executor.Task, err error) {
		say(t.Name() + " failed: " + err.Error())
	}))
	if err != nil {
		return err
	}
	defer pool.Close() // ends both series

	// A fixed rate keeps to the clock: 10, 20, 30. A failure is reported, and the series goes on.
	looks := 0 // needs no lock, for the runs of a series never overlap
	_, err = pool.ScheduleAtFixedRate(ctx, 10*minute, 10*minute, func(context.Context) error {
		if looks++; looks == 2 {
			return errors.New("the glass has steamed up")
		}
		say("look through the glass")
		return nil
	}, executor.TaskName("looking"))
	if err != nil {
		return err
	}

	// A fixed delay counts from the end of a run: 3 minutes of work and 9 of rest give 2, 14, 26.
	_, err = pool.ScheduleWithFixedDelay(ctx, 2*minute, 9*minute, func(context.Context) error {
		say("wash a bowl")
		time.Sleep(3 * minute)
		return nil
	})
	if err != nil {
		return err
	}

	// A one-shot task has a future. Close would wait for this one, were it not cancelled.
	alarm, err := executor.Schedule(ctx, pool, 60*minute, func(context.Context) (struct{}, error) {
		say("the smoke alarm goes off")
		return struct{}{}, nil
	})
	if err != nil {
		return err
	}
	defer alarm.Cancel()

	oven, err := executor.Schedule(ctx, pool, 35*minute, func(context.Context) (string, error) {
		return "a golden loaf", nil
	})
	if err != nil {
		return err
	}
	loaf, err := oven.Get(ctx)
	if err != nil {
		return err
	}
	say("take out " + loaf)
	return nil
}
