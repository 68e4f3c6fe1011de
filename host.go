package executor

import (
	"context"
	"runtime/pprof"
	"sync/atomic"
)

// host is the goroutine that runs a task, as the task's context sees it. Its fields are fixed once
// the factories have run, except stop, and the label cache, which only that goroutine uses.
type host struct {
	pool   *Pool
	worker *worker // nil on a submitter
	tally  *tally
	values labelCache              // what the factories returned
	stop   atomic.Pointer[stopper] // nil until needed
	plain  taskInfo                // the context of every task that has no info of its own
}

func (h *host) init(p *Pool, w *worker, t *tally) {
	h.pool, h.worker, h.tally, h.plain.host = p, w, t, h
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

// stopper is a context without values that ShutdownNow cancels. Each worker has its own, so that tasks
// share no lock to derive a context, and what they leave attached to it goes with the worker.
type stopper struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// scope returns the context of a task that only ShutdownNow cancels. It makes the stopper and then
// reads the state; ShutdownNow raises the state and then looks for the stopper.
func (h *host) scope() context.Context {
	if h.worker != nil {
		h = &h.worker.host // and not a namedHost
	}
	if h.stop.Load() == nil {
		ctx, cancel := context.WithCancelCause(context.Background())
		h.stop.CompareAndSwap(nil, &stopper{ctx, cancel})
	}
	if h.pool.State() >= Stopping {
		h.cancel()
	}
	return h.stop.Load().ctx
}

func (h *host) cancel() {
	if s := h.stop.Load(); s != nil {
		s.cancel(ErrShutdown)
	}
}

// hostNamed returns w's host with the profiler label of a named task. A run of tasks with one name
// shares one.
func (w *worker) hostNamed(name string) *host {
	if w.named == nil || w.named.name != name {
		w.named = &namedHost{name: name}
		w.named.init(w.host.pool, w, w.host.tally)
		w.named.setValues(pprof.WithLabels(w.host.values.Context, pprof.Labels("task", name)))
	}
	return &w.named.host
}

// namedHost is a worker's host with a task's name among the profiler labels.
type namedHost struct {
	host
	name string
}
