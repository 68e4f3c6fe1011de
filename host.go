package executor

import (
	"context"
	"runtime/pprof"
)

// host is the goroutine that runs a task, as the task's context sees it. Its fields are fixed once
// the factories have run, except labels, which only that goroutine uses.
type host struct {
	pool   *Pool
	worker *worker // nil on a submitter
	tally  *tally
	values labelCache // what the factories returned
	stop   *stopper
	plain  taskInfo // the context of every task that has no info of its own
}

// stopper is a context without values that ShutdownNow cancels. Workers share them as they do tallies:
// one for the whole pool would be a lock that every task takes to derive a context.
type stopper struct {
	context.Context
	cancel context.CancelCauseFunc
}

func newStopper() *stopper {
	s := new(stopper)
	s.Context, s.cancel = context.WithCancelCause(context.Background())
	return s
}

func (h *host) init(p *Pool, w *worker, t *tally, stop *stopper) {
	h.pool, h.worker, h.tally, h.stop, h.plain.host = p, w, t, stop, h
	h.setValues(context.Background())
}

func (h *host) setValues(values context.Context) { h.values = labelCache{Context: values} }

// applyLabels gives the calling goroutine the host's profiler labels, and no others.
func (h *host) applyLabels() { pprof.SetGoroutineLabels(&h.values) }

// labelCache answers the one lookup that pprof.SetGoroutineLabels makes, after every task, without a
// walk through memory that has gone cold while the task ran.
type labelCache struct {
	labels any
	context.Context
}

func (c *labelCache) Value(key any) any {
	if c.labels == nil {
		c.labels = c.Context.Value(key)
	}
	return c.labels
}

// scope returns the context of a task that only ShutdownNow cancels.
func (h *host) scope() context.Context {
	if h.pool.State() >= Stopping {
		h.stop.cancel(ErrShutdown) // ShutdownNow may not have reached h
	}
	return h.stop.Context
}

// hostNamed returns w's host with the profiler label of a named task. A run of tasks with one name
// shares one.
func (w *worker) hostNamed(name string) *host {
	if w.named == nil || w.named.name != name {
		w.named = &namedHost{w.host, name}
		w.named.setValues(pprof.WithLabels(w.host.values.Context, pprof.Labels("task", name)))
	}
	return &w.named.host
}

// namedHost is a worker's host with a task's name among the profiler labels.
type namedHost struct {
	host
	name string
}
