package sched

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Contexts stay real. A cancellation is one step, which reaches every descendant at once.

// WithCancelCause is [context.WithCancelCause].
func WithCancelCause(parent context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	return ctx, func(cause error) {
		world.store(nil)
		cancel(cause)
		passOnCancellation()
	}
}

// WithCancel is [context.WithCancel].
func WithCancel(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := WithCancelCause(parent)
	return ctx, func() { cancel(nil) }
}

// Cause is [context.Cause].
func Cause(ctx context.Context) error { return context.Cause(Peek(ctx)) }

// Err calls a context's Err method.
func Err(err func() error) error {
	world.load()
	return err()
}

// WithTimeout is [context.WithTimeout].
func WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return WithTimeoutCause(parent, d, nil)
}

// WithTimeoutCause is [context.WithTimeoutCause].
func WithTimeoutCause(parent context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	return withDeadline(parent, Now().Add(d), cause)
}

// WithDeadline is [context.WithDeadline].
func WithDeadline(parent context.Context, at time.Time) (context.Context, context.CancelFunc) {
	return withDeadline(parent, at, nil)
}

func withDeadline(parent context.Context, at time.Time, cause error) (context.Context, context.CancelFunc) {
	if earlier, ok := parent.Deadline(); ok && earlier.Before(at) {
		return WithCancel(parent)
	}
	inner, cancel := context.WithCancelCause(parent)
	d := &deadline{Context: inner, at: at, done: make(chan struct{})}
	ctx, release := context.WithCancel(d)
	running.deadlines = append(running.deadlines, d)
	passOnCancellation()
	timer := &Timer{fire: func() {
		d.expired = inner.Err() == nil
		cancel(cmp.Or(cause, context.DeadlineExceeded))
		passOnCancellation()
	}}
	running.timers = append(running.timers, timer)
	world.store(nil)
	timer.arm(at.Sub(epoch) - running.now)
	return ctx, func() {
		timer.Stop()
		cancel(nil)
		passOnCancellation()
		release()
	}
}

// deadline stands between a parent and a standard context. Package context lets only a real timer or a
// parent end a context with DeadlineExceeded, and calls a parent's AfterFunc to hear of its end.
type deadline struct {
	context.Context // ends with the parent, and has the cause
	at              time.Time
	expired         bool
	done            chan struct{}
	endChild        func()
}

func (d *deadline) Deadline() (time.Time, bool) { return d.at, true }
func (d *deadline) Done() <-chan struct{}       { return d.done }

func (d *deadline) Err() error {
	if d.expired {
		return context.DeadlineExceeded
	}
	return d.Context.Err()
}

func (d *deadline) AfterFunc(endChild func()) (stop func() bool) {
	d.endChild = endChild
	return func() bool { return false }
}

// passOnCancellation takes a cancellation across the deadlines that it has reached. A parent comes before
// its descendants, so one pass is enough.
func passOnCancellation() {
	if running == nil {
		return
	}
	running.deadlines = slices.DeleteFunc(running.deadlines, func(d *deadline) bool {
		if d.Err() == nil {
			return false
		}
		close(d.done)
		d.endChild()
		return true
	})
}

// AfterDone is [context.AfterFunc].
func AfterDone(ctx context.Context, fn func()) (stop func() bool) {
	ended := CanReceive(ctx.Done())
	world.store(nil)
	t := running.spawn(fn)
	t.ready, t.dormant = ended, true
	return func() bool {
		world.store(nil)
		stopped := !t.done && !ended()
		t.done = t.done || stopped
		return stopped
	}
}
