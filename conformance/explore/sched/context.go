package sched

import (
	"cmp"
	"context"
	"time"
)

// Contexts stay real. A cancellation is one step, which reaches every descendant at once.

// WithCancelCause is [context.WithCancelCause].
func WithCancelCause(parent context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	return ctx, func(cause error) {
		running.world.store(nil)
		cancel(cause)
	}
}

// WithCancel is [context.WithCancel].
func WithCancel(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := WithCancelCause(parent)
	return ctx, func() { cancel(nil) }
}

// Cause is [context.Cause].
func Cause(ctx context.Context) error { return context.Cause(Peek(ctx)) }

// WithTimeout is [context.WithTimeout].
func WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return WithTimeoutCause(parent, d, nil)
}

// WithTimeoutCause is [context.WithTimeoutCause]. Its descendants get the right cause, but their Err
// is [context.Canceled].
func WithTimeoutCause(parent context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc) {
	inner, cancel := context.WithCancelCause(parent)
	ctx := &timeoutContext{Context: inner, deadline: Now().Add(d)}
	timer := startTimer(d, &Timer{fire: func() {
		ctx.expired = inner.Err() == nil
		cancel(cmp.Or(cause, context.DeadlineExceeded))
	}})
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

type timeoutContext struct {
	context.Context
	deadline time.Time
	expired  bool
}

func (c *timeoutContext) Deadline() (time.Time, bool) { return c.deadline, true }

func (c *timeoutContext) Err() error {
	if c.expired {
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}

// AfterDone is [context.AfterFunc].
func AfterDone(ctx context.Context, fn func()) (stop func() bool) {
	ended := CanReceive(ctx.Done())
	running.world.store(nil)
	t := running.spawn(fn)
	t.ready, t.dormant = ended, true
	return func() bool {
		running.world.store(nil)
		stopped := !t.done && !ended()
		t.done = t.done || stopped
		return stopped
	}
}
