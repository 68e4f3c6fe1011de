// Service is an HTTP server that takes orders from many tenants, sheds load and shuts down without
// losing its audit log.
//
//	go run ./examples/service > audit.jsonl
//	curl -H 'Tenant: acme' -d 'a teapot' http://127.0.0.1:8080/orders
//
// The tenants share a bounded pool. An order that could not meet its deadline gets 503 at once, and those
// of a tenant that takes more than its share go first. Each order that is placed hands a line to a second
// pool, which writes it to standard output. On SIGTERM or Ctrl-C the service finishes both within the
// grace period, or says what it dropped and exits with status 1.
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

	"github.com/executor/executor/inspect"
)

type config struct {
	addr                  string
	inspectPort           int
	workers, queue        int
	work, deadline, grace time.Duration
}

func main() {
	var c config
	flag.StringVar(&c.addr, "addr", "127.0.0.1:8080", "where to listen")
	flag.IntVar(&c.inspectPort, "inspect", 0, "the loopback port of the page that shows the pools; 0 takes a free one")
	flag.IntVar(&c.workers, "workers", 10, "how many orders to work on at once")
	flag.IntVar(&c.queue, "queue", 1000, "how many more orders may wait")
	flag.DurationVar(&c.work, "work", 100*time.Millisecond, "how long an order takes")
	flag.DurationVar(&c.deadline, "deadline", 500*time.Millisecond, "how long a client waits for its answer")
	flag.DurationVar(&c.grace, "grace", 10*time.Second, "how long shutting down may take")
	flag.Parse()
	if c.deadline <= c.work {
		log.Fatalf("-deadline is %v and -work is %v, so no order could be placed", c.deadline, c.work)
	}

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
	page, err := inspect.Handler(shop.pool, audit.pool)
	if err != nil {
		return err
	}
	// The page names tenants and shows stacks, so only this machine may see it. It stays up through the drain.
	private, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", c.inspectPort))
	if err != nil {
		return err
	}
	inspector := &http.Server{Handler: page, ReadTimeout: 5 * time.Second}
	defer func() { _ = inspector.Close() }()
	log.Printf("pools at http://%s/ and listening on %s", private.Addr(), listener.Addr())

	mux := http.NewServeMux()
	mux.Handle("POST /orders", shop)
	server := &http.Server{Handler: mux, ReadTimeout: 5 * time.Second}
	served := make(chan error, 2)
	go func() { served <- inspector.Serve(private) }()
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
