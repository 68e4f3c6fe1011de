// Package task is what a pool's engine and its features share: the [Job] that passes between them,
// the [Context] that a running task gets, and the interfaces through which each calls the other.
// A feature sees the pool as an [Engine], and the engine sees a feature as an [Owner].
package task

import (
	"context"
	"time"

	"github.com/executor/executor/internal/counts"
	"github.com/executor/executor/internal/shed"
	"github.com/executor/executor/internal/stacks"
	"github.com/executor/executor/reject"
)

// Owner is the feature that a job belongs to, such as a future or a group.
type Owner interface {
	// Run calls the user's function.
	Run(ctx context.Context) error
	// Finish is called once for each job, after its run or its drop, and after its worker has been
	// counted as free. It runs under no lock, and the pool cannot terminate before it returns.
	Finish(outcome Outcome, err error)
}

// Engine is a pool as a feature sees it. A subpool, a key and a group's limit are each an Engine
// that stands in front of another.
type Engine interface {
	// Bind checks a new job's options and readies it for this engine. It comes before any other use
	// of the job. An engine in front of another wraps the job's Owner here, to hear of its end.
	Bind(j *Job) error
	// Admit accepts a new job, or returns why not. The Owner never hears of a refused job.
	Admit(ctx context.Context, j *Job, whenFull WhenFull) error
	// Hold makes a new job one that is accepted but kept out of the pool until Push. It can be
	// dropped from here on. Hold runs no user code, so the caller may hold a lock.
	Hold(j *Job)
	// Push sends a held job to the pool, however full that is. It reports false, and the job stays
	// held, if the pool's shutdown forbids that. Push runs no user code, so the caller may hold a lock.
	Push(j *Job) bool
	// PushAfter is Push from within the Finish of ended, whose worker may then take j without the queue.
	// If j is new, it is held first.
	PushAfter(j, ended *Job)
	// Reschedule claims a Delayed job that is waiting and, if h accepts the change, gives its place to the
	// new job next. Otherwise it drops j as cancelled. It reports whether next took the place, and does
	// nothing if j has been claimed or the pool's shutdown forbids next.
	Reschedule(j, next *Job, h Handle) bool
	// Drop ends an accepted job without running it, unless it has been claimed, and reports whether it
	// did. It calls the Owner's Finish and user code.
	Drop(j *Job, cause error) bool

	// Await sleeps as w says. It returns nil once it has received from w.Ready, which wins over
	// anything else, or ctx's error, or ErrAborted, or ErrStalled.
	Await(ctx context.Context, w Wait) error
	// Caller returns the calling goroutine if it is running one of the pool's tasks, and otherwise nil.
	// It reads the stack, which takes about a microsecond.
	Caller() Runner
	// RunInline runs j, or something that j is waiting for, on r's goroutine. It reports whether it did.
	RunInline(r Runner, j *Job) bool
	// Changed tells stalled sleepers that RunInline may succeed where it has failed. The caller may hold a lock.
	Changed()
	// TaskIn returns the context of the pool's task that ctx is or derives from, or nil.
	TaskIn(ctx context.Context) *Context

	// Attach tells d of each shutdown and resize, and keeps the pool from terminating, until detach is
	// called. Call Accepts afterwards, to learn of a shutdown that came first. detach may run user code.
	Attach(d Dependent) (detach func())
	// Accepts reports whether the pool's state lets j in.
	Accepts(j *Job) bool
	// Maximum returns the most jobs that can run at once.
	Maximum() int
	// Sheds reports whether the pool sheds load, and so needs to know which jobs belong together.
	Sheds() bool
	// Now reads the pool's monotonic clock, in nanoseconds. It is never 0.
	Now() int64
}

// Guard enforces MaxWait and shedding. It follows one job from Bind to its end, and can turn it away until
// it starts. The pool calls it.
type Guard interface {
	// Admit takes the place of the pool's.
	Admit(ctx context.Context, whenFull WhenFull) error
	// Await takes the place of the pool's, for a wait for room.
	Await(ctx context.Context, w Wait) error
	// Held follows Hold, and Pushed comes before Push. They run no user code.
	Held()
	Pushed()
	// Start is called by whoever has claimed the job to run it. On an error the job is dropped with that.
	Start() error
	// End comes before the Owner's Finish, and may be repeated.
	End()
	// Renew gives a Guard to a job that follows this one.
	Renew(next *Job)
}

// Laned is the Owner of a job that passes through a lane, such as a key or a subpool. It is all that the pool's
// reports and shedding know of lanes.
type Laned interface {
	// Key returns the key that the job was submitted under, or "". It may run a key's String method.
	Key() string
	// Describe returns r with the lane of a job that is being bound.
	Describe(r shed.Record) shed.Record
	// CountLoss counts n jobs like this one as lost in each of its lanes.
	CountLoss(loss counts.Loss, n uint64)
}

// Full is a lane that has had no room for a job, as a rejection policy acts on it.
type Full interface {
	// Admit is that of Engine.
	Admit(ctx context.Context, j *Job, whenFull WhenFull) error
	// Saturated returns an error that matches ErrSaturated and describes the lane of the named pool.
	Saturated(pool string) error
}

// Handle is whatever leads to a job while it waits, such as a future.
type Handle interface {
	// Replace makes it lead to next in place of j, or reports false if it has been cancelled. It runs under
	// a lock of the pool's.
	Replace(j, next *Job) bool
}

// WhenFull says what Admit does if there is no room.
type WhenFull uint8

// The ways to meet a full engine.
const (
	AskPolicy   WhenFull = iota // the rejection policy decides
	WaitForRoom                 // wait until the context ends, and overflow if the pool stalls
	Overflow                    // accept the job beyond the capacity
	Refuse                      // fail with ErrSaturated
)

// Dependent holds jobs or sleeping submitters outside the pool.
type Dependent interface {
	// OnShutdown follows Shutdown and, with now set, ShutdownNow. For the latter it returns its held
	// jobs in order, and the pool drops those that it can claim.
	OnShutdown(now bool) []*Job
	// OnResize follows a change of the engine's Maximum.
	OnResize()
	// Held returns the number of jobs that it holds back.
	Held() int
}

// Wait describes a sleep on the pool. The pool has stalled when all its workers are in such a sleep.
type Wait struct {
	// Ready ends the wait.
	Ready <-chan struct{}
	// Abort, which may be nil, fails the wait with ErrAborted.
	Abort <-chan struct{}
	// For is the job for which a submitter awaits room, or nil. Its Guard may end the wait.
	For *Job
	// Helper is called if the sleeper is a worker and the pool stalls. Without one, the wait then
	// fails with ErrStalled.
	Helper Helper
	// Eager calls Helper without waiting for a stall.
	Eager bool
	// Select, if it is not nil, does the sleeping in place of Ready and Abort. It returns true to end the
	// wait, or false once it has received from interrupt.
	Select func(interrupt <-chan struct{}) bool
}

// Helper knows which jobs a wait is for.
type Helper interface {
	// Help passes to RunInline each of those jobs that has not started, until ctx ends.
	Help(ctx context.Context, r Runner)
}

// Runner is a goroutine that can run a job in the place of the task that is waiting on it.
type Runner interface {
	// Run claims j and runs it, if it is due and the pool is not stopping, and reports whether it
	// ended j. Only an Engine calls it.
	Run(j *Job) bool
	// Jobs yields the jobs that the goroutine is in the middle of, innermost first.
	Jobs(yield func(*Job) bool)
}

// Outcome is how a job ended.
type Outcome uint8

// The outcomes, as package executor documents them.
const (
	Succeeded Outcome = iota
	Failed
	Cancelled
	Dropped
)

// Options holds a task's options. They never change once it has been submitted.
type Options struct {
	Name          string
	Priority      int
	Timeout       time.Duration
	MaxWait       time.Duration
	Policy        reject.Policy
	OnDrop        func(error)
	Site          *stacks.Site // the submitter, on a pool with a watchdog
	Jitter        time.Duration
	CatchUp       bool
	StopOnFailure bool
}
