package executor

import (
	"context"

	"github.com/executor/executor/internal/lanes"
	"github.com/executor/executor/internal/task"
)

// Keyed runs tasks on a shared pool so that those with the same key run one at a time, in order.
// Keys take turns, a key's waiting tasks occupy no worker, and an idle key costs no memory. It is safe
// for concurrent use.
type Keyed[K comparable] struct {
	lanes *lanes.Keyed[K]
}

// NewKeyed returns a Keyed on e in which up to backlog tasks, over all keys, wait behind an earlier
// task of their key. backlog must be at least 1.
func NewKeyed[K comparable](e Executor, backlog int) (*Keyed[K], error) {
	inner, err := engineOf(e)
	if err != nil {
		return nil, err
	}
	if backlog < 1 {
		return nil, badArgument("backlog", backlog, "at least 1")
	}
	return &Keyed[K]{lanes.NewKeyed[K](inner, lanes.Config{Width: 1, Backlog: backlog})}, nil
}

// Execute is [Pool.Execute] for a task that starts only when the earlier tasks of its key have ended,
// however they end. What those did happens before it starts.
//
// When the backlog or the pool is full, Execute waits until ctx ends; it asks no policy, and ignores
// [OnFull]. A task that it has accepted still runs after Shutdown, and ShutdownNow hands it back.
func (k *Keyed[K]) Execute(ctx context.Context, key K, fn func(context.Context), opts ...TaskOption) error {
	switch {
	case k == nil || k.lanes == nil:
		return notMade("Keyed", "NewKeyed")
	case ctx == nil:
		return nilArgument("context")
	case fn == nil:
		return nilArgument("function")
	case !equalsItself(key):
		return badArgument("key", key, "one that equals itself")
	}
	j, lane := new(task.Job), k.lanes.For(key)
	j.Init(task.Func(fn), task.NoEvict|task.Rerunnable, task.Values(ctx))
	if err := describe(&j.Context, opts); err != nil {
		return err
	}
	if err := lane.Bind(j); err != nil {
		return err
	}
	return lane.Admit(ctx, j, task.WaitForRoom)
}

// equalsItself is false for NaN, which a map could never find again, and for an interface that holds
// something that cannot be compared.
func equalsItself[K comparable](key K) (equal bool) {
	defer func() { _ = recover() }()
	same := key
	return key == same
}

// Wait waits until no task that Execute accepted is unfinished, or returns ctx's error.
func (k *Keyed[K]) Wait(ctx context.Context) error {
	switch {
	case k == nil || k.lanes == nil:
		return notMade("Keyed", "NewKeyed")
	case ctx == nil:
		return nilArgument("context")
	}
	return k.lanes.Wait(ctx)
}
