package task

import (
	"context"
	"errors"
	"sync/atomic"
)

// Job is a task that a feature can reach while it waits, so a worker, Cancel, Join and every kind of
// drop compete for it. Whoever claims it either runs it or drops it. A job is claimed once: a periodic
// task has a new one for each run.
type Job struct {
	Context
	Owner Owner
	// Due is when a Delayed job may start, on the pool's clock unless the job has the flag WallClock.
	Due int64
	// Flags is fixed once the job is admitted.
	Flags Flags

	state atomic.Uint32 // a Location, plus claimed
	guard *Guard        // behind a pointer, so that a Job without one stays in its size class
	// Watch is set while package watch holds the job.
	Watch atomic.Pointer[Watch]
}

// Watch is a job's place among the waiting jobs of its Source. Package watch uses it.
type Watch struct {
	Job   atomic.Pointer[Job] // nil once it has been claimed
	Tally *WatchTally
}

// WatchTally counts the claimed jobs of one Source.
type WatchTally struct {
	Source
	Claimed atomic.Int64
	SweepAt atomic.Int64 // the value of Claimed at which the claimer frees their places
	_       [32]byte     // claimers write those, and submitters what follows
}

// Source is what ends a job's parent. Contexts that differ only in their values have the same one.
type Source struct {
	Done  <-chan struct{}
	Scope *Scope
}

// Flags tell the engine what it needs to know of a job's feature.
type Flags uint16

// The flags.
const (
	Tied          Flags = 1 << iota // it is dropped if its parent context ends before it starts
	SharesScope                     // its context ends with its parent's Scope, and not with its own run
	Delayed                         // it may not start before Due
	WallClock                       // Due is in Unix nanoseconds
	Repeats                         // it is one run of a series, whose errors go to the failure handler
	NoEvict                         // no policy may evict it
	AfterShutdown                   // it is admitted after Shutdown too, until ShutdownNow
	Rerunnable                      // it has no result, so whoever is handed it back can run it
)

// Location is where a job waits. It tells whoever claims the job what room that frees.
//
//	New → Queued or FirstTask    Admit; back to New if it fails after all
//	New → Held                   Hold
//	Held → Queued                Push
type Location uint32

// The locations.
const (
	New       Location = iota // not yet accepted, and its submitter's alone
	Held                      // accepted, and kept by a feature
	Queued                    // in the run queue, where it stays as a tombstone if another claims it
	FirstTask                 // on its way to a new worker

	claimed = 4
)

// Init readies a new job. parent is from [Tie], [Values] or [Child].
func (j *Job) Init(parent context.Context, owner Owner, flags Flags) {
	j.Owner, j.Flags, j.job, j.parent = owner, flags, j, parent
}

// Next returns a new job like j, for another run or another due time. It takes the arguments of SetDue.
func (j *Job) Next(at int64, wall bool) *Job {
	next := new(Job)
	next.Init(j.parent, j.Owner, j.Flags)
	next.options = j.options
	next.SetDue(at, wall)
	if g := j.Guard(); g != nil {
		g.Renew(next)
	}
	return next
}

// SetGuard gives a new job a Guard.
func (j *Job) SetGuard(g *Guard) { j.guard = g }

// Guard returns the Guard of j, which may be nil, or nil.
func (j *Job) Guard() Guard {
	if j == nil || j.guard == nil {
		return nil
	}
	return *j.guard
}

// Laned returns the Owner of j, which may be nil, if j passes through a lane, and otherwise nil.
func (j *Job) Laned() (owner Laned) {
	if j != nil {
		owner, _ = j.Owner.(Laned)
	}
	return owner
}

// Is reports whether j, which may be nil, has one of the flags.
func (j *Job) Is(flags Flags) bool { return j != nil && j.Flags&flags != 0 }

// Shares reports whether j, which may be nil, has s in common with its group or series.
func (j *Job) Shares(s *Scope) bool { return j.Is(SharesScope) && j.parent.(*Child).Scope == s }

// Location returns where the job waits, or waited until it was claimed.
func (j *Job) Location() Location { return Location(j.state.Load() &^ claimed) }

// Claimed reports whether somebody has claimed the job.
func (j *Job) Claimed() bool { return j.state.Load()&claimed != 0 }

// Claim makes an accepted job the caller's to run or drop, unless it is another's.
func (j *Job) Claim() bool {
	for s := j.state.Load(); s != uint32(New) && s&claimed == 0; s = j.state.Load() {
		if j.state.CompareAndSwap(s, s|claimed) {
			return true
		}
	}
	return false
}

// ClaimNew is Claim for the submitter of a job that it has not admitted.
func (j *Job) ClaimNew() { j.state.Or(claimed) }

// Move changes the job's location, and reports false if it has been claimed. Only whoever is passing
// the job on may call it.
func (j *Job) Move(to Location) bool {
	s := j.state.Load()
	return s == uint32(to) || s&claimed == 0 && j.state.CompareAndSwap(s, uint32(to))
}

// ParentError returns the error of the context that j, which may be nil, is tied to, if that has ended.
func (j *Job) ParentError() error {
	if !j.Is(Tied) || j.parent == nil {
		return nil
	}
	if c, ok := j.parent.(*Child); ok {
		return c.Scope.ChildError()
	}
	return ContextError(j.parent)
}

// IsLate reports whether the deadline that a one-shot job was submitted under has ended its context.
func (j *Job) IsLate() bool {
	if j.parent == nil || !j.Is(Tied|SharesScope) || j.Is(Repeats) {
		return false
	}
	root := j.parent
	if c, ok := root.(*Child); ok {
		root = c.Scope.root
	}
	return root.Err() == context.DeadlineExceeded
}

// IsSubtask reports whether the job ends with a task, of any pool, that submitted it or made its group.
func (j *Job) IsSubtask() bool {
	c, ok := j.parent.(*Child)
	return ok && (!j.Is(SharesScope) || c.Scope.tree != &c.Scope.lock)
}

// CalledOff returns why a tied job that has been claimed should not start after all, or nil.
func (j *Job) CalledOff() error {
	if s := j.scope.Load(); j.Is(Tied) && s != nil && s.state.Load() == cancelled && errors.Is(s.cause, context.Canceled) {
		return s.cause
	}
	return j.ParentError()
}

// Abandoned returns a channel that closes when a tied job's shared Scope ends. A submitter that waits
// for room gives up then. For any other job it returns nil: the submitter's context says as much.
func (j *Job) Abandoned() <-chan struct{} {
	if j.Is(Tied) && j.Is(SharesScope) {
		return j.parent.(*Child).Scope.Context().Done()
	}
	return nil
}

// WaitError returns the error of a wait for room for j, with the reason why j was Abandoned in place of ErrAborted.
func (j *Job) WaitError(err error) error {
	if errors.Is(err, ErrAborted) {
		return j.parent.(*Child).Scope.Failure()
	}
	return err
}

// Cancel ends the context of a job that has been claimed, and of the work that it has submitted.
func (j *Job) Cancel(cause error) {
	if j.Is(SharesScope) {
		j.parent.(*Child).Scope.Cancel(cause)
	} else if j.ParentError() == nil && !j.scope.CompareAndSwap(nil, cancelledScope) { // or the parent's cause stands
		j.scope.Load().Cancel(cause)
	}
}

// Func is the Owner of an Execute task that has to be a job.
type Func func(context.Context)

// Run calls f.
func (f Func) Run(ctx context.Context) error {
	f(ctx)
	return nil
}

// Finish does nothing.
func (Func) Finish(Outcome, error) {}
