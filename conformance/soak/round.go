package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/executor/executor"
)

// round is the life of one pool.
type round struct {
	ledger
	rng     *rand.Rand // the meddler's
	lasting context.Context
	title   string
	pool    pool
	single  bool
	keys    *executor.Keyed[*sequence]

	ceiling   atomic.Pointer[ceiling]
	closed    atomic.Bool // a shutdown call has returned
	complaint atomic.Pointer[error]

	// The round's own account of what the pool should report.
	running, uncleaned, hooked, panicsReported atomic.Int64
	completed, failed, rejected                atomic.Uint64
	counts                                     [kindsOfTotal]atomic.Int64
}

// newRound makes a round. Many are short, because a pool's start and end are its hardest moments.
func newRound(lasting context.Context, rng *rand.Rand, tasks int) (*round, error) {
	r := &round{rng: rng, lasting: lasting}
	size := min(oneOf(rng, 0, 0, 0, 200, 200, 2000, 2000, 50_000), tasks/100)
	r.entries = make([]atomic.Uint32, 2*maxBurst+size)
	err := r.makePool()
	if err != nil {
		return r, err
	}
	r.ceiling.Store(&ceiling{maximum: int64(r.pool.Stats().MaximumPoolSize)})
	r.keys, err = executor.NewKeyed[*sequence](r.pool, randomCapacity(rng))
	return r, err
}

// require records the round's first broken promise.
func (r *round) require(ok bool, format string, args ...any) {
	if !ok {
		err := fmt.Errorf(format, args...)
		r.complaint.CompareAndSwap(nil, &err)
	}
}

// play runs the round to the pool's termination, audits it and adds it to sum.
func (r *round) play(sum *totals) error {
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
		for s := r.pool.Stats(); s.QueueLen+s.ActiveCount > 0; s = r.pool.Stats() {
			runtime.Gosched()
		}
	}
	r.shutDown()
	r.require(r.pool.Close() == nil, "Close failed")
	ranByThen := r.completed.Load()
	r.require(r.running.Load() == 0, "the pool terminated while a task ran")
	r.require(r.uncleaned.Load() == 0, "the pool terminated before a worker's cleanup")
	<-fed
	r.require(r.keys.Wait(r.lasting) == nil, "Keyed.Wait failed")
	r.require(r.completed.Load() == ranByThen, "a task ran after termination")
	return r.settle(sum)
}

func (r *round) settle(sum *totals) error {
	s := r.pool.Stats()
	r.require(s.PoolSize+s.ActiveCount+s.QueueLen+s.BlockedSubmitters == 0 && s.TaskCount == s.CompletedTaskCount,
		"after termination: %v", s)
	r.require(s.CompletedTaskCount == r.completed.Load(), "%d runs on workers, but: %v", r.completed.Load(), s)
	r.require(s.FailedTaskCount == r.failed.Load(), "%d failed runs, but: %v", r.failed.Load(), s)
	r.require(s.RejectedTaskCount == r.rejected.Load(), "%d rejections, but: %v", r.rejected.Load(), s)
	r.require(r.panicsReported.Load() == r.counts[panicked].Load(), "%d panics, but %d reported",
		r.counts[panicked].Load(), r.panicsReported.Load())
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
	switch r.rng.IntN(4) {
	case 0:
		r.takeBack(r.pool.ShutdownNow())
	case 1:
		ctx, cancel := context.WithTimeout(r.lasting, oneOf(r.rng, 0, 50*time.Microsecond))
		defer cancel()
		_ = r.pool.Drain(ctx) // it may or may not run out of time
	case 2:
		r.pool.Shutdown()
		runtime.Gosched()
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
		r.require(s.CompletedTaskCount >= completed && min(s.PoolSize, s.ActiveCount, s.QueueLen, s.BlockedSubmitters) >= 0,
			"after %d completed tasks: %v", completed, s)
		completed = s.CompletedTaskCount
		if len(r.entries) < 1000 { // the round would be over within one sleep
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
