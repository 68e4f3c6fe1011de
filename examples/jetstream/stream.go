package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	streamName   = "EXECUTOR_EXAMPLE"
	subject      = "executor.example.jobs"
	consumerName = "workers"

	failedStream  = "EXECUTOR_EXAMPLE_FAILED"
	failedSubject = "executor.example.failed"
	maxTries      = 5
)

// openJobs makes sure of the stream, which keeps each job until it is acked, and of the one durable
// consumer that all processes share, and of the stream of failed jobs. It changes none that exists.
func openJobs(ctx context.Context, conn *nats.Conn, ackWait time.Duration) (jetstream.JetStream, jetstream.Consumer, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, nil, err
	}
	for _, stream := range []jetstream.StreamConfig{
		{Name: streamName, Subjects: []string{subject}, Retention: jetstream.WorkQueuePolicy},
		{Name: failedStream, Subjects: []string{failedSubject}},
	} {
		if _, err := js.CreateStream(ctx, stream); err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return nil, nil, fmt.Errorf("creating stream %s: %w", stream.Name, err)
		}
	}
	jobs, err := js.CreateConsumer(ctx, streamName, jetstream.ConsumerConfig{
		Durable: consumerName, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait,
		// Jobs that wait for another try count as pending, so under a limit they would hold up all others.
		// Each pool bounds what its process takes.
		MaxAckPending: -1,
	})
	if errors.Is(err, jetstream.ErrConsumerExists) {
		jobs, err = js.Consumer(ctx, streamName, consumerName)
	}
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

// limitTries moves a job that has had its tries to the stream of failed jobs. It goes by deliveries, so
// it also stops a job that kills its process. If the move fails, the job comes back.
func limitTries(js jetstream.JetStream, handle handler) handler {
	return func(ctx context.Context, msg jetstream.Msg) error {
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if meta.NumDelivered <= maxTries {
			return handle(ctx, msg)
		}
		log.Printf("job %d has had %d tries: moving it to %s", meta.Sequence.Stream, maxTries, failedStream)
		id := fmt.Sprint(meta.Sequence.Stream, "@", meta.Timestamp.UnixNano()) // lets the server drop a second copy
		_, err = js.Publish(ctx, failedSubject, msg.Data(), jetstream.WithMsgID(id))
		return err
	}
}
