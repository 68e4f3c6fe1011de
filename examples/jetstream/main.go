// Jetstream goes beyond one machine: NATS JetStream keeps the jobs and spreads them over processes,
// and each process runs its share on a pool. See README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

type config struct {
	server               string
	publish, workers     int
	work, ackWait, grace time.Duration
	follow               bool
}

func main() {
	var c config
	flag.StringVar(&c.server, "server", "", "`URL` of a NATS server with JetStream (default: an embedded one on loopback)")
	flag.IntVar(&c.publish, "publish", 20, "how many jobs to publish first")
	flag.IntVar(&c.workers, "workers", 4, "how many jobs to run at once")
	flag.DurationVar(&c.work, "work", 200*time.Millisecond, "how long a job takes")
	flag.DurationVar(&c.ackWait, "ack-wait", 30*time.Second, "how long the server waits for an ack before it delivers a job again; only the process that creates the consumer sets it")
	flag.DurationVar(&c.grace, "grace", 5*time.Second, "how long accepted jobs may go on after a signal")
	flag.BoolVar(&c.follow, "follow", false, "wait for more jobs when none is left")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // a second signal kills the process
	if err := run(ctx, c); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, c config) error {
	if c.server == "" {
		url, stop, err := startServer()
		if err != nil {
			return err
		}
		defer stop()
		log.Print("embedded server at ", url)
		c.server = url
	}
	conn, err := nats.Connect(c.server)
	if err != nil {
		return fmt.Errorf("connecting to the server: %w", err)
	}
	defer conn.Close()

	js, jobs, err := openJobs(ctx, conn, c.ackWait)
	if err != nil {
		return err
	}
	for i := range c.publish {
		if _, err := js.Publish(ctx, subject, fmt.Appendf(nil, "parcel %d", i+1)); err != nil {
			return fmt.Errorf("publishing: %w", err)
		}
	}
	err = consume(ctx, jobs, c, limitTries(js, func(ctx context.Context, msg jetstream.Msg) error {
		return process(ctx, msg, c.work)
	}))
	return errors.Join(err, conn.Flush()) // the last acks and naks may still be in the buffer
}

// process stands for the real work.
func process(ctx context.Context, msg jetstream.Msg, work time.Duration) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	select {
	case <-time.After(work):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	_, err = fmt.Printf("job %d, delivery %d: %q\n", meta.Sequence.Stream, meta.NumDelivered, msg.Data())
	return err
}
