package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/executor/executor"
)

// round is the life of one pool.
type round struct {
	ledger
	rng                  *rand.Rand // the meddler's
	lasting              context.Context
	title                string
	pool                 pool
	single               bool
	busy                 bool   // other goroutines keep the processors busy
	peer                 *round // whose pool this one's tasks feed; it may be the round itself
	keys                 *executor.Keyed[*sequence]
	tenants              *executor.Keyed[*limit]
	rate                 time.Duration // of each tenant, or 0
	intercepts, observes bool
	watched              chan struct{} // nil without a watchdog; closed at its first report
	unobserve            func()        // the meddler's: stops an observer that comes and goes

	ceiling   atomic.Pointer[ceiling]
	closed    atomic.Bool // a shutdown call has returned
	stopping  atomic.Bool // ShutdownNow or Drain has been called
	complaint atomic.Pointer[error]

	// The round's own account of what the pool should report.
	running, uncleaned, hooked, panicsReported atomic.Int64
	completed, failed, rejected                atomic.Uint64
	outcomes                                   [executor.Dropped + 1]atomic.Uint64
	counts                                     [kindsOfTotal]atomic.Int64
}

func newRound(lasting context.Context, rng *rand.Rand, size int, busy bool) (*round, error) {
	r := &round{rng: rng, lasting: lasting, busy: busy, unobserve: func() {}}
	r.entries = make([]atomic.Uint32, 2*maxBurst+size)
	err := r.makePool()
	if err != nil {
		return r, err
	}
	if busy {
		r.counts[busyRounds].Add(1)
		r.title += ", in a busy process"
	}
	r.ceiling.Store(&ceiling{maximum: int64(r.pool.Stats().MaximumPoolSize)})
	if r.observes = oneIn(rng, 4); r.observes {
		_, err = r.pool.Observe(func(t executor.Timing) {
			r.require(t.Wait >= 0 && t.Run >= 0 && (t.Err == nil) == (t.Outcome == executor.Succeeded), "observed %+v", t)
			r.outcomes[t.Outcome].Add(1)
			r.counts[observed].Add(1)
		})
	}
	opts := []executor.KeyedOption{executor.PerKey(perKey)}
	if r.rate = oneOf(rng, 0, 0, 20*time.Microsecond); r.rate > 0 && !busy {
		opts = append(opts, executor.RatePerKey(r.rate, rateBurst))
	} else {
		r.rate = 0
	}
	var keysErr, tenantsErr error
	r.keys, keysErr = executor.NewKeyed[*sequence](r.pool, randomCapacity(rng))
	r.tenants, tenantsErr = executor.NewKeyed[*limit](r.pool, randomCapacity(rng), opts...)
	return r, errors.Join(err, keysErr, tenantsErr)
}

// yield lets other goroutines run. In a busy process that would take tens of milliseconds.
func (r *round) yield() {
	if !r.busy {
		runtime.Gosched()
	}
}

// require records the round's first broken promise.
func (r *round) require(ok bool, format string, args ...any) {
	if !ok {
		err := fmt.Errorf(format, args...)
		r.complaint.CompareAndSwap(nil, &err)
	}
}

// play runs the round to the pool's termination.
func (r *round) play() {
	var submitters sync.WaitGroup
	for range oneOf(r.rng, 1, 2, 3, 8) {
		submitters.Go(newSubmitter(r).run)
	}
	fed := make(chan struct{})
	go func() {
		submitters.Wait()
		close(fed)
	}()

	if oneIn(r.rng, 2) {
		r.meddle(fed, int64(len(r.entries)/2+r.rng.IntN(len(r.entries)/2)))
		r.counts[racedShutdowns].Add(1)
	} else {
		// With the submitters gone and no shutdown to wake the workers, a lost wake-up is a hang.
		r.meddle(fed, int64(len(r.entries)))
		<-fed
		for s := r.pool.Stats(); s.QueueLen+s.HeldCount+s.ActiveCount > 0; s = r.pool.Stats() {
			runtime.Gosched()
		}
	}
	r.shutDown()
	r.require(r.pool.Close() == nil, "Close failed")
	ranByThen := r.completed.Load()
	r.require(r.running.Load() == 0, "the pool terminated while a task ran")
	r.require(r.uncleaned.Load() == 0, "the pool terminated before a worker's cleanup")
	<-fed
	r.require(r.keys.Wait(r.lasting) == nil && r.tenants.Wait(r.lasting) == nil, "Keyed.Wait failed")
	r.require(r.completed.Load() == ranByThen, "a task ran after termination")
	r.require(len(r.pool.Running()) == 0, "running after termination: %v", r.pool.Running())
}

// settle audits the round and adds it to sum.
func (r *round) settle(sum *totals) error {
	s := r.pool.Stats()
	r.require(s.PoolSize+s.ActiveCount+s.QueueLen+s.HeldCount+s.BlockedSubmitters == 0 && s.TaskCount == s.CompletedTaskCount,
		"after termination: %v", s)
	r.require(s.CompletedTaskCount == r.completed.Load(), "%d runs on workers, but: %v", r.completed.Load(), s)
	r.require(s.FailedTaskCount == r.failed.Load(), "%d failed runs, but: %v", r.failed.Load(), s)
	r.require(s.RejectedTaskCount == r.rejected.Load(), "%d rejections, but: %v", r.rejected.Load(), s)
	r.require(r.panicsReported.Load() == r.counts[panicked].Load(), "%d panics, but %d reported",
		r.counts[panicked].Load(), r.panicsReported.Load())
	r.require(s.ShedTaskCount+s.ExpiredTaskCount >= uint64(r.counts[overloaded].Load()), "%d tasks shed or expired, but: %v",
		r.counts[overloaded].Load(), s)
	if runs := int64(r.completed.Load()) + r.counts[ranOnCaller].Load(); r.intercepts {
		r.require(r.counts[intercepted].Load() == runs, "%d runs, but %d intercepted", runs, r.counts[intercepted].Load())
	}
	if heard := func(o executor.Outcome) uint64 { return r.outcomes[o].Load() }; r.observes {
		r.require(heard(executor.Succeeded) == s.CompletedTaskCount-s.FailedTaskCount && heard(executor.Failed) == s.FailedTaskCount &&
			heard(executor.Dropped) == s.DroppedTaskCount, "observed %d successes, %d failures and %d drops, but: %v",
			heard(executor.Succeeded), heard(executor.Failed), heard(executor.Dropped), s)
	}
	sum[rounds]++
	for what := range r.counts {
		sum[what] += int(r.counts[what].Load())
	}
	err := r.audit(sum, s.DroppedTaskCount)
	if complaint := r.complaint.Load(); complaint != nil {
		return errors.Join(*complaint, err)
	}
	return err
}

func (r *round) shutDown() {
	way := r.rng.IntN(4)
	r.stopping.Store(way < 3)
	switch way {
	case 0:
		r.takeBack(r.pool.ShutdownNow())
	case 1:
		ctx, cancel := context.WithTimeout(r.lasting, oneOf(r.rng, 0, 50*time.Microsecond))
		defer cancel()
		_ = r.pool.Drain(ctx) // it may or may not run out of time
	case 2:
		r.pool.Shutdown()
		r.yield()
		r.takeBack(r.pool.ShutdownNow())
	default:
		r.pool.Shutdown()
	}
	r.closed.Store(true)
}

// takeBack runs handed-back tasks under a context that tells them so.
func (r *round) takeBack(tasks []executor.Task) {
	ctx := context.WithValue(context.Background(), handedBackKey{}, true)
	for _, t := range tasks {
		t.Run(ctx)
	}
}

// meddle disturbs the pool until the submitters are done, or have reserved more than limit tasks.
func (r *round) meddle(fed <-chan struct{}, limit int64) {
	var completed uint64
	for r.issued.Load() <= limit {
		r.disturb()
		s := r.pool.Stats()
		r.require(s.CompletedTaskCount >= completed && min(s.PoolSize, s.ActiveCount, s.QueueLen, s.HeldCount, s.BlockedSubmitters) >= 0,
			"after %d completed tasks: %v", completed, s)
		completed = s.CompletedTaskCount
		if len(r.entries) < 1000 && !r.busy { // the round would be over within one sleep
			runtime.Gosched()
			continue
		}
		select {
		case <-fed:
			return
		case <-time.After(time.Duration(r.rng.IntN(200)) * time.Microsecond):
		}
	}
}

// disturb makes one random change. A pool refuses some of them, which is part of the test.
func (r *round) disturb() {
	rng := r.rng
	p, general := r.pool.(*executor.Pool)
	switch n := rng.IntN(100); {
	case n < 30:
		r.resize(randomSizes(rng))
	case n < 35:
		r.pool.PrestartAllCoreWorkers()
	case n < 40:
		r.takeBack(r.pool.Remove(func(executor.Task) bool { return oneIn(rng, 16) }))
	case n == 40 && oneIn(rng, 4):
		r.counts[collections].Add(1)
		runtime.GC()
	case n >= 90:
		running := r.pool.Running()
		r.counts[seenRunning].Add(int64(len(running)))
		r.require(slices.IsSortedFunc(running, func(a, b executor.RunningTask) int { return cmp.Compare(b.Age, a.Age) }),
			"not the oldest first: %v", running)
	case n >= 85:
		if r.unobserve(); oneIn(rng, 2) {
			r.unobserve, _ = r.pool.Observe(func(executor.Timing) {}) // only a nil function is an error
		}
	case !general:
	case n < 50:
		_ = p.SetQueueCapacity(min(randomCapacity(rng), 1024))
	case n < 60:
		_ = p.SetKeepAlive(randomKeepAlive(rng))
	case n < 70:
		_ = p.AllowCoreTimeout(oneIn(rng, 2))
	case n < 80:
		r.require(p.SetPolicy(r.randomPolicy(rng)) == nil, "SetPolicy failed")
	}
}

func (r *round) resize(core, maximum int) {
	if r.single {
		return
	}
	r.counts[resizes].Add(1)
	after := &ceiling{maximum: int64(maximum)}
	r.ceiling.Load().next.Store(after) // a rise may apply before the call returns
	if p, ok := r.pool.(*executor.Pool); ok {
		r.require(p.Resize(core, maximum) == nil, "Resize(%d, %d) failed", core, maximum)
	} else {
		r.require(r.pool.SetCorePoolSize(maximum) == nil, "SetCorePoolSize(%d) failed", maximum)
	}
	r.ceiling.Store(after) // a fall must apply once it has
}
