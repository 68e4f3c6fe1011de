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
	stop   context.Context // has no values; cancelled by ShutdownNow
	cancel context.CancelCauseFunc
	values context.Context // what the factories returned
	plain  taskInfo        // the context of every task that has no info of its own
	labels labelCache      // of values
	label  string          // the task name among the profiler labels in values
}

func (h *host) init(p *Pool, w *worker) {
	h.pool, h.worker, h.tally, h.values, h.plain.host = p, w, p.tallies.of(0), context.Background(), h
	h.stop, h.cancel = context.WithCancelCause(context.Background())
}

func (h *host) setValues(values context.Context) {
	h.values, h.labels = values, labelCache{Context: values}
}

// applyLabels gives the calling goroutine the host's profiler labels, and no others.
func (h *host) applyLabels() { pprof.SetGoroutineLabels(&h.labels) }

// labelCache answers the one lookup that pprof.SetGoroutineLabels makes, after every task, without a
// walk through memory that has gone cold while the task ran.
type labelCache struct {
	context.Context
	labels any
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
		h.cancel(ErrShutdown) // ShutdownNow may not have reached h
	}
	return h.stop
}

// hostNamed returns w's host with the profiler label of a named task. A run of tasks with one name
// shares one.
func (w *worker) hostNamed(name string) *host {
	if w.named == nil || w.named.label != name {
		h := w.host
		h.label = name
		h.setValues(pprof.WithLabels(h.values, pprof.Labels("task", name)))
		w.named = &h
	}
	return w.named
}
