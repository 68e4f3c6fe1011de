package task

import (
	"context"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Pool is what a task's context knows of its pool.
type Pool struct {
	Name   string
	Origin time.Time
}

// Now reads the pool's clock: the nanoseconds since Origin.
func (p *Pool) Now() int64 { return int64(time.Since(p.Origin)) }

// Env is a worker's environment: the values, profiler labels and stop signal that its tasks' contexts
// have. A task that runs on its submitter has one of its own.
type Env struct {
	*envState
	labels labels
}

// envState is the part of an Env that does not depend on the task's labels.
type envState struct {
	pool   *Pool
	values context.Context // what the factories returned; fixed before the first task
	plain  Context         // the context of every task that has none of its own

	// Only the worker's goroutine uses these.
	finishing, successor *Job // see Finish
	applied              *Env // whose labels the goroutine was last given
	last                 *Env // for the last task that had labels of its own, which are lastKey
	lastKey              labelsKey
	named                map[string]*Env

	stop     Scope                 // cancelled by ShutdownNow
	children atomic.Pointer[Scope] // see childScope

	mu        sync.Mutex
	stoppedAt time.Time // guarded by mu
	scopes    []*Scope  // guarded by mu: those of the running tasks
}

// NewEnv returns an environment without values.
func NewEnv(pool *Pool) *Env {
	e := &Env{envState: &envState{pool: pool, values: context.Background()}}
	e.plain.env, e.applied = e, e
	e.stop.Init(context.Background())
	return e
}

// SetValues gives the tasks the values and labels of a context that a factory returned.
func (e *Env) SetValues(values context.Context) {
	e.values, e.labels.set = values, values.Value(labelKey)
}

// Plain returns the context for a task that has none of its own.
func (e *Env) Plain() *Context { return &e.plain }

// StopContext returns a context without values that Stop cancels.
func (e *Env) StopContext() context.Context { return e.stop.Context() }

// Stop cancels the running tasks, and any that start later, with ErrShutdown.
func (e *Env) Stop() {
	e.mu.Lock()
	if e.stoppedAt.IsZero() {
		e.stoppedAt = time.Now()
	}
	e.stop.Cancel(ErrShutdown)
	scopes := slices.Clone(e.scopes)
	e.mu.Unlock()
	for _, s := range scopes {
		s.Cancel(ErrShutdown)
	}
}

func (e *envState) stopped() bool { return e.stop.state.Load() != open }

// stopContextBefore returns the stop context, or one that never ends if Stop came only after deadline.
func (e *envState) stopContextBefore(deadline time.Time) context.Context {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stopped() && !e.stoppedAt.Before(deadline) {
		return context.Background()
	}
	return e.stop.Context()
}

// add makes Stop cancel s.
func (e *envState) add(s *Scope) {
	e.mu.Lock()
	e.scopes = append(e.scopes, s)
	e.mu.Unlock()
	if e.stopped() {
		s.Cancel(ErrShutdown)
	}
}

func (e *envState) remove(s *Scope) {
	e.mu.Lock()
	defer e.mu.Unlock()
	last := len(e.scopes) - 1
	for i := last; i >= 0; i-- {
		if e.scopes[i] == s {
			e.scopes[i], e.scopes[last], e.scopes = e.scopes[last], nil, e.scopes[:last]
			return
		}
	}
}

// childScope returns the Scope for work that is submitted by a running task without a Scope of its own.
func (e *envState) childScope() *Scope {
	for {
		if s := e.children.Load(); s != nil {
			return s
		}
		s := new(Scope)
		s.Init(context.Background())
		if e.add(s); !e.children.CompareAndSwap(nil, s) {
			e.remove(s)
		}
	}
}

// EndTask follows each task of a worker. What the task submitted no longer ends with Stop.
func (e *Env) EndTask() {
	if e.children.Load() != nil {
		e.releaseChildren()
	}
}

func (e *Env) releaseChildren() { e.remove(e.children.Swap(nil)) }

// Finish calls the Finish of a job that the worker has taken and run. In it, HandOver may give the worker
// its next job.
func (e *Env) Finish(j *Job, outcome Outcome, err error) {
	e.finishing = j
	j.Owner.Finish(outcome, err)
	e.finishing = nil
}

// HandOver makes next the successor of j, and reports whether j's worker could take one. Only j's Finish calls it.
func (j *Job) HandOver(next *Job) bool {
	e := j.env
	if e == nil || e.finishing != j {
		return false
	}
	e.finishing, e.successor = nil, next
	return true
}

// TakeSuccessor returns the held job that was handed over to the worker, or nil.
func (e *Env) TakeSuccessor() *Job {
	j := e.successor
	if j != nil {
		e.successor = nil
	}
	return j
}

// Enter gives a task that is about to start on a submitter its environment.
func (e *Env) Enter(c *Context) { c.env = e }

// EnterLabelled is Enter on a worker. It gives the goroutine the submitter's profiler labels, overlaid
// with the worker's and with the task's name.
func (e *Env) EnterLabelled(c *Context) {
	key := labelsKey{name: c.Options().Name}
	if c.parent != nil {
		key.inherited = c.parent.Value(labelKey)
	}
	if c.env = e; key.name == "" && key.inherited == nil {
		return
	}
	if key != e.lastKey {
		e.last, e.lastKey = e.labelled(key), key
	}
	c.env = e.last
	c.env.ApplyLabels()
}

// ApplyLabels gives the calling goroutine e's profiler labels, and no others.
func (e *Env) ApplyLabels() {
	if pprof.SetGoroutineLabels(&e.labels); e.applied != e {
		e.applied = e
	}
}

// Applied returns the Env of the worker's last ApplyLabels.
func (e *Env) Applied() *Env { return e.applied }

// labelsKey is what decides a task's labels on a given worker.
type labelsKey struct {
	name      string
	inherited any // the submitter's labels, in package pprof's private type
}

// maxNamed bounds the task names for which a worker keeps labels, at about 300 bytes each.
const maxNamed = 32

func (e *Env) labelled(key labelsKey) *Env {
	if known := e.named[key.name]; known != nil && key.inherited == nil {
		return known
	}
	var pairs []string
	pprof.ForLabels(&e.labels, func(k, v string) bool {
		pairs = append(pairs, k, v)
		return true
	})
	if key.name != "" {
		pairs = append(pairs, "task", key.name)
	}
	merged := pprof.WithLabels(&labels{set: key.inherited}, pprof.Labels(pairs...))
	made := &Env{e.envState, labels{set: merged.Value(labelKey)}}
	if key.inherited == nil {
		if e.named == nil || len(e.named) == maxNamed {
			e.named = map[string]*Env{}
		}
		e.named[key.name] = made
	}
	return made
}

// labels is a context for package pprof alone, which asks it for nothing but its set of labels.
type labels struct {
	context.Context
	set any
}

func (l *labels) Value(any) any { return l.set }

// labelKey is the private key under which package pprof keeps a context's labels.
var labelKey = func() any {
	var spy keySpy
	pprof.Label(&spy, "")
	return spy.key
}()

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any {
	s.key = key
	return nil
}
