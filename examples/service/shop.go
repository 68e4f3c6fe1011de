package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/executor/executor"
)

const maxItemBytes = 8 << 10

// shop places orders, a bounded number at a time.
type shop struct {
	pool   *executor.Pool
	audit  *auditLog
	work   time.Duration
	placed atomic.Int64
}

func newShop(c config, audit *auditLog) (*shop, error) {
	pool, err := executor.NewFixed(c.workers, executor.WithName("orders"), executor.WithQueueCapacity(c.queue))
	if err != nil {
		return nil, err
	}
	return &shop{pool: pool, audit: audit, work: c.work}, nil
}

// ServeHTTP orders the item that the request's body names.
func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	item, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxItemBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	number, err := s.order(r.Context(), string(item))
	switch {
	case errors.Is(err, executor.ErrSaturated), errors.Is(err, executor.ErrShutdown):
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too busy, try again", http.StatusServiceUnavailable)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		_, _ = fmt.Fprintf(w, "order %d placed\n", number)
	}
}

// order uses Submit, which ties the task to the request: if the client hangs up while its order is
// queued, the order makes room for another.
func (s *shop) order(ctx context.Context, item string) (int64, error) {
	future, err := executor.Submit(ctx, s.pool, func(ctx context.Context) (int64, error) {
		select {
		case <-time.After(s.work): // stands for the real work
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
		// The task records the order, because the handler may have stopped waiting by now.
		number := s.placed.Add(1)
		return number, s.audit.record(ctx, entry{Order: number, Item: item})
	})
	if err != nil {
		return 0, err
	}
	return future.Get(ctx)
}
