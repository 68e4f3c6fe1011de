package executor

import (
	"context"
	"time"

	"github.com/executor/executor/internal/lanes"
	"github.com/executor/executor/internal/task"
)

// Keyed shares a pool between keys, such as accounts, tenants or hosts. By default the tasks of one key
// run one at a time, in order. Busy keys get equal worker time, however long their tasks are. A key's
// waiting tasks occupy no worker, and an idle key costs no memory. It is safe for concurrent use.
type Keyed[K comparable] struct {
	parent Executor
	lanes  *lanes.Keyed[K]
}

// KeyedOption configures a [Keyed].
type KeyedOption func(*keyedOptions) error

type keyedOptions struct{ lanes.Config }

// PerKey lets up to n tasks of each key be in the pool at once. The default is 1, which keeps a key's
// order. n must be at least 1.
func PerKey(n int) KeyedOption {
	return func(o *keyedOptions) error {
		if n < 1 {
			return badArgument("the number of tasks per key", n, "at least 1")
		}
		o.Width = n
		return nil
	}
}

// RatePerKey lets each key start one task every so often, and up to burst at once after a rest. A key
// is remembered until its burst is whole again. every must be positive, and burst at least 1.
func RatePerKey(every time.Duration, burst int) KeyedOption {
	return func(o *keyedOptions) error {
		switch {
		case every <= 0:
			return badArgument("the rate's interval", every, "positive")
		case burst < 1:
			return badArgument("burst", burst, "at least 1")
		}
		o.Every, o.Burst = every, burst
		return nil
	}
}

// NewKeyed returns a Keyed on e. Its backlog is the tasks, over all keys, that wait behind an earlier
// task of their key or for its rate. While it has backlog of those, only a key that holds less than its
// share of them may add more, up to twice as many in all and one for each worker. backlog must be at
// least 1.
func NewKeyed[K comparable](e Executor, backlog int, opts ...KeyedOption) (*Keyed[K], error) {
	inner, err := engineOf(e)
	if err != nil {
		return nil, err
	}
	if backlog < 1 {
		return nil, badArgument("backlog", backlog, "at least 1")
	}
	o := keyedOptions{lanes.Config{Width: 1, Backlog: backlog, Reject: e.root().rejectFromLane}}
	for _, opt := range opts {
		if opt == nil {
			return nil, nilArgument("keyed option")
		}
		if err := opt(&o); err != nil {
			return nil, err
		}
	}
	return &Keyed[K]{parent: e, lanes: lanes.NewKeyed[K](inner, o.Config)}, nil
}

// Execute is [Pool.Execute] for a task of a key. Without [PerKey] it starts only when the earlier tasks
// of its key have ended, however they end, and what those did happens before it starts.
//
// When the key's share of the backlog or the pool is full, Execute waits until ctx ends, unless the
// task has a policy from [OnFull]. A task that it has accepted still runs after Shutdown, and
// ShutdownNow hands it back.
func (k *Keyed[K]) Execute(ctx context.Context, key K, fn func(context.Context), opts ...TaskOption) error {
	if err := k.check(key); err != nil {
		return err
	}
	j := new(lanes.KeyJob[K])
	if err := initHandOff(ctx, &j.Job, fn, opts); err != nil {
		return err
	}
	return k.lanes.Execute(ctx, key, j)
}

// For returns an Executor whose tasks belong to key, so that futures, groups and [Map] work on a key.
// It costs nothing to keep or to drop. If key is bad, each submission says why.
//
// Its Stats show the key's running and waiting tasks, and count those that were submitted through
// this Executor. Its Observe hears of all the key's tasks.
func (k *Keyed[K]) For(key K) Executor {
	if err := k.check(key); err != nil {
		return &subpool{invalid: err}
	}
	return &subpool{parent: k.parent, lane: k.lanes.For(key)}
}

// SetWeight gives key weight times the worker time and backlog of a key with the default weight of 1,
// while both are busy. A weight other than 1 is remembered. weight must be at least 1.
func (k *Keyed[K]) SetWeight(key K, weight int) error {
	if err := k.check(key); err != nil {
		return err
	}
	if weight < 1 {
		return badArgument("weight", weight, "at least 1")
	}
	k.lanes.SetWeight(key, weight)
	return nil
}

// Wait waits until no task is unfinished and no submitter is waiting for room, or returns ctx's error.
// From one of the Keyed's own tasks it returns [ErrSelfWait] at once.
func (k *Keyed[K]) Wait(ctx context.Context) error {
	switch {
	case k == nil || k.lanes == nil:
		return notMade("Keyed", "NewKeyed")
	case ctx == nil:
		return nilArgument("context")
	}
	return k.lanes.Wait(ctx)
}

// KeyLoad is how many tasks a key of a [Keyed] has.
type KeyLoad struct {
	// Key is the key, as in [RunningTask].
	Key string
	// Running and Waiting count its accepted tasks that have started and that have not.
	Running, Waiting int
}

// BusiestKeys returns the n keys with the most tasks, busiest first, over every [Keyed] on e's pool. It
// looks at each key that has tasks, and holds up that Keyed meanwhile.
func BusiestKeys(e Executor, n int) (loads []KeyLoad) {
	if _, err := engineOf(e); err != nil {
		return nil
	}
	p := e.root()
	var jobs []*task.Job
	for _, s := range p.look() {
		jobs = append(jobs, s.ctx.Job())
	}
	for _, l := range lanes.Busiest(jobs, p.pins.dependents(), n) {
		loads = append(loads, KeyLoad(l))
	}
	return loads
}

func (k *Keyed[K]) check(key K) error {
	switch {
	case k == nil || k.lanes == nil:
		return notMade("Keyed", "NewKeyed")
	case !equalsItself(key):
		return badArgument("key", key, "one that equals itself")
	}
	return nil
}

// equalsItself is false for NaN, which a map could never find again, and for an interface that holds
// something that cannot be compared.
func equalsItself[K comparable](key K) (equal bool) {
	defer func() { _ = recover() }()
	same := key
	return key == same
}
