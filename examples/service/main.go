// Service is an HTTP server that takes orders, sheds load and shuts down without losing its audit
// log.
//
//	go run ./examples/service > audit.jsonl
//	curl -d 'a teapot' http://127.0.0.1:8080/orders
//
// Orders run on a bounded pool, and get 503 when it is full. Each order that is placed hands a line
// to a second pool, which writes it to standard output. On SIGTERM or Ctrl-C the service finishes
// both within the grace period, or says what it dropped and exits with status 1.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type config struct {
	addr           string
	workers, queue int
	work, grace    time.Duration
}

func main() {
	var c config
	flag.StringVar(&c.addr, "addr", "127.0.0.1:8080", "where to listen")
	flag.IntVar(&c.workers, "workers", 4, "how many orders to work on at once")
	flag.IntVar(&c.queue, "queue", 16, "how many more orders may wait")
	flag.DurationVar(&c.work, "work", 100*time.Millisecond, "how long an order takes")
	flag.DurationVar(&c.grace, "grace", 10*time.Second, "how long shutting down may take")
	flag.Parse()

	// By default a write to a closed standard output kills the process. This makes it an error.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // a second signal kills the process
	if err := serve(ctx, c); err != nil {
		log.Fatal(err)
	}
}

// serve serves until ctx ends or something breaks, and then drains.
func serve(ctx context.Context, c config) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	audit, err := newAuditLog(os.Stdout, stop)
	if err != nil {
		return err
	}
	shop, err := newShop(c, audit)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.addr)
	if err != nil {
		return err
	}
	log.Printf("listening on %s", listener.Addr())

	mux := http.NewServeMux()
	mux.Handle("POST /orders", shop)
	server := &http.Server{Handler: mux, ReadTimeout: 5 * time.Second}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err = <-served:
	case <-ctx.Done():
	}

	// Drain in the direction that work flows: requests, orders, audit lines. The last quarter of the
	// time is kept for the audit log, so that one slow client cannot cost the others their lines.
	log.Print("draining")
	early, cancelEarly := context.WithTimeout(context.Background(), c.grace-c.grace/4)
	defer cancelEarly()
	late, cancelLate := context.WithTimeout(context.Background(), c.grace)
	defer cancelLate()
	return errors.Join(err,
		during("draining requests", server.Shutdown(early)),
		during("draining orders", shop.pool.Drain(early)),
		during("writing the audit log", audit.drain(late)),
	)
}

func during(step string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", step, err)
	}
	return nil
}
