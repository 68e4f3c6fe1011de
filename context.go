package executor

import (
	"context"
	"time"

	"github.com/executor/executor/internal/local"
)

func isBackground(ctx context.Context) bool { return ctx == context.Background() }

// scope returns the standard context that supplies the task's cancellation. Package context finds
// it through Value, and so derives from a task's context without starting a goroutine.
func (c *taskInfo) scope() context.Context {
	if c.job != nil {
		return c.job.owner.scope()
	}
	return c.host.scope()
}

func (c *taskInfo) Done() <-chan struct{} { return c.scope().Done() }

func (c *taskInfo) Err() error {
	if c.job != nil && c.job.owner.alive() {
		return nil
	}
	return c.scope().Err()
}

func (c *taskInfo) Deadline() (deadline time.Time, ok bool) {
	switch {
	case c.job != nil && c.job.kind == groupJob:
		return c.scope().Deadline()
	case c.job != nil && c.job.isTied():
		return c.lent.Deadline()
	}
	return deadline, false
}

// taskKey is the key under which a task's context yields itself.
type taskKey struct{}

func (c *taskInfo) Value(key any) any {
	if key == (taskKey{}) {
		return c
	}
	// A host's scope has no values, so it answers only to the private key by which package context
	// looks for the source of cancellation. That must be the task's scope, and never the lent context.
	if c.host.scope().Value(key) != nil {
		return c.scope().Value(key)
	}
	if v := c.host.values.Context.Value(key); v != nil || c.lent == nil {
		return v
	}
	return lentValue(lendValues(c.lent), key)
}

// String keeps fmt from reading fields that the pool may be writing.
func (c *taskInfo) String() string { return "executor task in " + c.host.pool.name }

// lentValue looks key up in a lent context, unless it belongs to the lender's worker or task.
func lentValue(lent context.Context, key any) any {
	switch key.(type) {
	case *local.Key, taskKey:
		return nil
	}
	return lent.Value(key)
}

// lendValues returns a context with the values that ctx lends. A task's context lends only what it
// was lent, so a task that resubmits itself builds no chain.
func lendValues(ctx context.Context) context.Context {
	for {
		var info *taskInfo
		switch c := ctx.(type) {
		case *taskInfo:
			info = c
		case *timedContext:
			info = c.info
		default:
			return ctx
		}
		ctx = Task{info: info}.Context()
	}
}

// taskIn returns the task of p whose context is ctx or an ancestor of it, or nil.
func (p *Pool) taskIn(ctx context.Context) *taskInfo {
	if info, ok := ctx.Value(taskKey{}).(*taskInfo); ok && info.host.pool == p {
		return info
	}
	return nil
}

// timedContext is the context of a run with a Timeout.
type timedContext struct {
	context.Context
	info *taskInfo
}

// borrowedContext is the context of a task that is run outside its pool.
type borrowedContext struct {
	context.Context
	lent context.Context
}

func (c *borrowedContext) Value(key any) any {
	if v := c.Context.Value(key); v != nil {
		return v
	}
	return lentValue(c.lent, key)
}
