package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

const (
	auditBacklog = 1024
	slowWrite    = 2 * time.Second // the watchdog logs a write that takes longer
)

type entry struct {
	Order  int64  `json:"order"`
	Tenant string `json:"tenant,omitempty"`
	Item   string `json:"item"`
}

// auditLog writes JSON lines in the background. Its pool runs one task at a time, so it needs no lock.
type auditLog struct {
	pool    *executor.Pool
	out     *json.Encoder
	onError func()
	err     error // of a failed write
}

// newAuditLog returns a log that calls onError when a write fails. When it falls behind it blocks
// the orders, which fills their pool, which turns new clients away: it never sheds a line.
func newAuditLog(w io.Writer, onError func()) (*auditLog, error) {
	pool, err := executor.NewSingle(executor.WithName("audit"), executor.WithWatchdog(slowWrite),
		executor.WithQueueCapacity(auditBacklog), executor.WithPolicy(reject.Block()))
	if err != nil {
		return nil, err
	}
	return &auditLog{pool: pool, out: json.NewEncoder(w), onError: onError}, nil
}

// record uses Execute, which hands the write off: it outlives the request. ctx would still bound the
// wait for room, and a client that hangs up must not cut that short either.
func (a *auditLog) record(ctx context.Context, e entry) error {
	return a.pool.Execute(context.WithoutCancel(ctx), func(context.Context) {
		if err := a.out.Encode(e); err != nil {
			a.err = err
			a.onError()
		}
	}, executor.TaskName(fmt.Sprint("order ", e.Order))) // if Drain drops the task, it logs this name
}

// drain returns nil once every recorded entry has been written.
func (a *auditLog) drain(ctx context.Context) error {
	log.Printf("audit lines waiting: %d", a.pool.Stats().QueueLen)
	if err := a.pool.Drain(ctx); err != nil {
		return err
	}
	return a.err
}
