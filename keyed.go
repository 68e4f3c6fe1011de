package executor

import (
	"context"
	"maps"
)

// Keyed runs tasks on a shared pool so that those with the same key run one at a time, in order.
// Keys take turns, a key's waiting tasks occupy no worker, and an idle key costs no memory. It is safe
// for concurrent use.
type Keyed[K comparable] struct {
	backlog  backlog
	capacity int
	lanes    map[K]*lane // guarded by backlog.mu
	peak     int         // guarded by backlog.mu: the most keys that lanes has held
}

// minKeys is the size below which the map of keys is not worth shrinking.
const minKeys = 1024

// NewKeyed returns a Keyed on e in which up to backlog tasks, over all keys, wait behind an earlier
// task of their key. backlog must be at least 1.
func NewKeyed[K comparable](e Executor, backlog int) (*Keyed[K], error) {
	p, err := engineOf(e)
	if err != nil {
		return nil, err
	}
	if backlog < 1 {
		return nil, badArgument("backlog", backlog, "at least 1")
	}
	k := &Keyed[K]{capacity: backlog, lanes: map[K]*lane{}}
	k.backlog.init(p, (*keyedLanes[K])(k), 1)
	return k, nil
}

// Execute is [Pool.Execute] for a task that starts only when the earlier tasks of its key have ended,
// however they end. What those did happens before it starts.
//
// When the backlog or the pool is full, Execute waits until ctx ends; it asks no policy, and ignores
// [OnFull]. A task that it has accepted still runs after Shutdown, and ShutdownNow hands it back.
func (k *Keyed[K]) Execute(ctx context.Context, key K, fn func(context.Context), opts ...TaskOption) error {
	if fn == nil {
		return nilArgument("function")
	}
	if !equalsItself(key) {
		return badArgument("key", key, "one that equals itself")
	}
	p := k.backlog.pool
	t := &keyedTask[K]{keyed: k, key: key, fn: fn}
	t.init(p, t, keyedJob)
	if err := p.describe(lendValues(ctx), &t.info, opts); err != nil {
		return err
	}
	err := k.backlog.add(ctx, &t.member, waitForAll)
	if err != nil {
		k.backlog.retire(&t.member)
	}
	return err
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
	if ctx == nil {
		return nilArgument("context")
	}
	return k.backlog.wait(ctx)
}

// keyedLanes is a Keyed as its backlog sees it.
type keyedLanes[K comparable] Keyed[K]

func (k *keyedLanes[K]) full() bool                 { return k.backlog.waiting >= k.capacity }
func (k *keyedLanes[K]) all(yield func(*lane) bool) { maps.Values(k.lanes)(yield) }
func (k *keyedLanes[K]) stop()                      {}

// keyedTask is a task of a key. Its body and context are those of an Execute task.
type keyedTask[K comparable] struct {
	member
	keyed *Keyed[K]
	key   K
	fn    func(context.Context) // kept after a drop, for Task.Run
}

func (t *keyedTask[K]) findLane() *lane {
	k := t.keyed
	l := k.lanes[t.key]
	if l == nil {
		l = new(lane)
		k.lanes[t.key] = l
		k.peak = max(k.peak, len(k.lanes))
	}
	return l
}

// laneEmptied forgets the key. A Go map never shrinks, so one that is mostly empty is replaced.
func (t *keyedTask[K]) laneEmptied() {
	k := t.keyed
	delete(k.lanes, t.key)
	if k.peak > minKeys && len(k.lanes) < k.peak/8 {
		k.lanes, k.peak = maps.Collect(maps.All(k.lanes)), len(k.lanes)
	}
}

func (t *keyedTask[K]) finish(Outcome, error) { t.keyed.backlog.retire(&t.member) }

func (t *keyedTask[K]) call(ctx context.Context) error {
	t.fn(ctx)
	return nil
}

func (t *keyedTask[K]) scope() context.Context { return t.info.host.scope() }
func (t *keyedTask[K]) alive() bool            { return false }
