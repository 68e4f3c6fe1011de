// Package reject has the policies that decide what becomes of a task when a pool's workers are all
// busy and its queue is full. A pool that has shut down asks no policy.
package reject

import (
	"context"
	"errors"
	"time"
)

// Policy decides the fate of a task for which a pool has no room.
//
// A policy that always calls [Submission.Wait] may also have a method Waits() bool that returns true.
// While other submitters are blocked, the pool then passes it each new task without trying for room
// first, so that none overtakes them.
type Policy interface {
	// Reject runs on the submitter's goroutine, with the submitter's context, under no lock.
	//
	// If it has admitted or run the task, the submission succeeds whatever it returns. Otherwise
	// an error or a panic fails the submission, and nil discards the task: the submission
	// succeeds, and the task is dropped with executor.ErrDiscarded.
	Reject(ctx context.Context, s Submission) error
}

// Submission is a refused task, with what a policy can do about it. Once the task has been
// admitted or run, or Reject has returned, the methods that act do nothing and report failure.
type Submission interface {
	// Name returns the task's name.
	Name() string
	// Priority returns the task's priority.
	Priority() int
	// Saturated returns an error that matches executor.ErrSaturated and describes the pool.
	Saturated() error
	// Retry admits the task if there is room now. It fails if the pool can no longer accept it.
	Retry() (admitted bool, err error)
	// Wait admits the task once there is room, behind those that waited before it. It fails when
	// ctx ends or the pool shuts down.
	Wait(ctx context.Context) error
	// Run runs the task on the calling goroutine. It fails, without running it, if the pool has shut
	// down or promises an order, if the task is periodic or not yet due, or if it is a key or subpool
	// that is full.
	Run() error
	// Evict drops the oldest queued task with executor.ErrDiscarded, and reports whether there was
	// one. On a priority or delay queue it drops the task that would run last, unless the refused
	// task would run later still. It never drops a task of a group, key or subpool.
	Evict() bool
}

// Func is a function that serves as a Policy.
type Func func(ctx context.Context, s Submission) error

// Reject calls f.
func (f Func) Reject(ctx context.Context, s Submission) error { return f(ctx, s) }

// Abort fails the submission with executor.ErrSaturated. It is the default.
func Abort() Policy { return abort{} }

// abort is comparable, so that a pool can refuse a task without making a Submission.
type abort struct{}

func (abort) Reject(_ context.Context, s Submission) error { return s.Saturated() }

// CallerRuns runs the task on the submitter's goroutine, which slows the submitter down. The task
// is outside the pool's bound, its hooks and its completed count.
func CallerRuns() Policy { return callerRuns{} }

// callerRuns is comparable, so that a pool that promises an order can refuse it up front.
type callerRuns struct{}

func (callerRuns) Reject(_ context.Context, s Submission) error { return s.Run() }

// Discard drops the task with executor.ErrDiscarded. The submission returns nil.
func Discard() Policy {
	return Func(func(context.Context, Submission) error { return nil })
}

// DiscardOldest evicts queued tasks, as [Submission.Evict] chooses them, until the new one fits.
// With nothing to evict it discards the new task.
func DiscardOldest() Policy {
	return Func(func(_ context.Context, s Submission) error {
		for {
			evicted := s.Evict()
			if admitted, err := s.Retry(); admitted || err != nil || !evicted {
				return err
			}
		}
	})
}

// Block waits for room, in order of arrival, until the submitter's context ends or the pool shuts
// down.
func Block() Policy { return block{} }

// BlockFor is [Block], but gives up with executor.ErrSaturated after limit. With a limit that is not
// positive it does not wait.
func BlockFor(limit time.Duration) Policy { return blockFor(limit) }

type block struct{}

func (block) Waits() bool { return true }

func (block) Reject(ctx context.Context, s Submission) error { return s.Wait(ctx) }

type blockFor time.Duration

var errGaveUp = errors.New("reject: waited long enough")

func (limit blockFor) Waits() bool { return limit > 0 }

func (limit blockFor) Reject(ctx context.Context, s Submission) error {
	limited, cancel := context.WithTimeoutCause(ctx, time.Duration(limit), errGaveUp)
	defer cancel()
	err := s.Wait(limited)
	if errors.Is(err, errGaveUp) {
		return s.Saturated()
	}
	return err
}
