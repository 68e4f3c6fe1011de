package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

const (
	fetchWait  = 500 * time.Millisecond // how soon an idle process notices a signal, or the end of the jobs
	retryDelay = time.Second            // keeps a job that always fails from spinning
	maxOutage  = time.Minute            // how long fetching may fail before the process gives up
)

// handler does a job. It may be given the same job more than once.
type handler func(context.Context, jetstream.Msg) error

// consume runs jobs on a pool until ctx ends or, unless c.follow is set, none is left. By the time it
// returns it has acked or naked every message that it took.
func consume(ctx context.Context, jobs jetstream.Consumer, c config, handle handler) error {
	// Block is the back-pressure: while the pool is full, Execute waits and nothing more is fetched.
	pool, err := executor.NewFixed(c.workers, executor.WithName("jobs"),
		executor.WithQueueCapacity(c.workers), executor.WithPolicy(reject.Block()))
	if err != nil {
		return err
	}
	err = fetch(ctx, jobs, c, func(msg jetstream.Msg) { submit(ctx, pool, msg, handle) })

	grace, cancel := context.WithTimeout(context.Background(), c.grace)
	defer cancel()
	if pool.Drain(grace) != nil {
		log.Print("the grace period is over: giving unfinished jobs back")
	}
	// Drain does not wait for the tasks that it cancels, and they have yet to nak.
	return errors.Join(err, pool.AwaitTermination(context.Background()))
}

// submit answers the server exactly once, because a task has exactly one fate: it is refused, it is
// dropped, or it runs.
func submit(ctx context.Context, pool *executor.Pool, msg jetstream.Msg, handle handler) {
	giveBack := func(error) { warn("nak", msg.Nak()) }
	err := pool.Execute(ctx, func(ctx context.Context) {
		done := false
		defer func() { // deferred, to cover a panic too
			if done {
				warn("ack", msg.Ack())
			} else {
				warn("nak", msg.NakWithDelay(retryDelay))
			}
		}()
		err := handle(ctx, msg)
		warn("job", err)
		done = err == nil
	}, executor.OnDrop(giveBack))
	if err != nil {
		giveBack(err)
	}
}

// fetch passes messages to take, and asks for a batch only when the last one has been taken. It waits
// out a server that restarts, and gives up when fetching has failed for maxOutage.
func fetch(ctx context.Context, jobs jetstream.Consumer, c config, take func(jetstream.Msg)) error {
	for lastGood := time.Now(); ctx.Err() == nil; {
		more, err := fetchBatch(ctx, jobs, c, take)
		switch {
		case err == nil && !more:
			return nil
		case err == nil:
			lastGood = time.Now()
		case time.Since(lastGood) > maxOutage:
			return fmt.Errorf("fetching: %w", err)
		case ctx.Err() == nil:
			warn("fetch", err)
			time.Sleep(fetchWait)
		}
	}
	return nil
}

func fetchBatch(ctx context.Context, jobs jetstream.Consumer, c config, take func(jetstream.Msg)) (more bool, _ error) {
	batch, err := jobs.Fetch(c.workers, jetstream.FetchMaxWait(fetchWait))
	if err != nil {
		return false, err
	}
	more = c.follow
	for msg := range batch.Messages() {
		more = true
		take(msg)
	}
	if err := batch.Error(); err != nil || more {
		return more, err
	}
	return jobsLeft(ctx, jobs)
}

// warn only logs: if an ack or a nak is lost, the server delivers the job again after the ack wait.
func warn(what string, err error) {
	if err != nil {
		log.Printf("%s failed: %v", what, err)
	}
}
