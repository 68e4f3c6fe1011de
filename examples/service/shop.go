package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

const (
	maxItemBytes   = 8 << 10
	maxTenantBytes = 64
)

// shop places orders, a bounded number at a time.
type shop struct {
	pool           *executor.Pool
	tenants        *executor.Keyed[string]
	audit          *auditLog
	work, deadline time.Duration
	placed         atomic.Int64
}

func newShop(c config, audit *auditLog) (*shop, error) {
	pool, err := executor.NewFixed(c.workers, executor.WithName("orders"), executor.WithQueueCapacity(c.queue),
		executor.WithShedding(), executor.WithWatchdog(2*c.deadline))
	if err != nil {
		return nil, err
	}
	// A tenant may use every worker that no other tenant needs.
	tenants, err := executor.NewKeyed[string](pool, max(c.queue, 1), executor.PerKey(c.workers))
	if err != nil {
		return nil, err
	}
	return &shop{pool: pool, tenants: tenants, audit: audit, work: c.work, deadline: c.deadline}, nil
}

// ServeHTTP orders the item that the request's body names.
func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	tenant := r.Header.Get("Tenant") // a real service takes this from the client's credentials
	if len(tenant) > maxTenantBytes {
		http.Error(w, fmt.Sprintf("the Tenant header has more than %d bytes", maxTenantBytes), http.StatusBadRequest)
		return
	}
	item, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxItemBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), s.deadline) // what the pool sheds by
	defer cancel()
	number, err := s.order(ctx, tenant, string(item))
	switch {
	case errors.Is(err, executor.ErrSaturated), errors.Is(err, executor.ErrShutdown):
		w.Header().Set("Retry-After", retryAfter(err))
		http.Error(w, "too busy, try again", http.StatusServiceUnavailable)
	case errors.Is(err, context.DeadlineExceeded):
		http.Error(w, "out of time; the order may have been placed", http.StatusGatewayTimeout)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		_, _ = fmt.Fprintf(w, "order %d placed\n", number)
	}
}

// retryAfter returns the whole seconds that a client should wait after a refusal.
func retryAfter(err error) string {
	wait := time.Second
	if overload := (*executor.OverloadError)(nil); errors.As(err, &overload) {
		wait = max(wait, overload.RetryAfter)
	}
	return fmt.Sprintf("%.0f", math.Ceil(wait.Seconds()))
}

// order uses Submit, which ties the task to the request: if the client hangs up while its order is
// queued, the order makes room for another.
func (s *shop) order(ctx context.Context, tenant, item string) (int64, error) {
	future, err := executor.Submit(ctx, s.tenants.For(tenant), func(ctx context.Context) (int64, error) {
		select {
		case <-time.After(s.work): // stands for the real work
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
		// The task records the order, because the handler may have stopped waiting by now.
		number := s.placed.Add(1)
		return number, s.audit.record(ctx, entry{Order: number, Tenant: tenant, Item: item})
	}, executor.TaskName("order"), executor.OnFull(reject.Abort()))
	if err != nil {
		return 0, err
	}
	return future.Get(ctx)
}
