package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	streamName = "EXECUTOR_EXAMPLE"
	subject    = "executor.example.jobs"
)

// openJobs makes sure of the stream, which keeps each job until it is acked, and of the one durable
// consumer that all processes share.
func openJobs(ctx context.Context, conn *nats.Conn, ackWait time.Duration) (jetstream.JetStream, jetstream.Consumer, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, nil, err
	}
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name: streamName, Subjects: []string{subject}, Retention: jetstream.WorkQueuePolicy,
	})
	if err != nil {
		return nil, nil, fmt.Errorf("creating stream %s: %w", streamName, err)
	}
	jobs, err := stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: "workers", AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait,
	})
	if err != nil {
		return nil, nil, fmt.Errorf("creating the consumer: %w", err)
	}
	return js, jobs, nil
}

// jobsLeft also counts the jobs that other processes hold, for they come back if a process dies.
func jobsLeft(ctx context.Context, jobs jetstream.Consumer) (bool, error) {
	info, err := jobs.Info(ctx)
	if err != nil {
		return false, fmt.Errorf("counting jobs: %w", err)
	}
	return info.NumPending > 0 || info.NumAckPending > 0, nil
}
