package executor

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/extras"
	"github.com/executor/executor/queue"
)

// ScheduledFuture is the future of a delayed or periodic task. That of a periodic task settles only
// when the series ends, and always with an error.
type ScheduledFuture[T any] struct{ Future[T] }

// Delay returns the time until the task, or its next run, is due. It is negative once that has
// passed.
func (f *ScheduledFuture[T]) Delay() time.Duration {
	if s, ok := f.owner.(*series); ok {
		return time.Duration(s.due.Load() - f.pool.now())
	}
	return f.pool.untilDue(f.task())
}

// Schedule is [Submit] for a task that becomes due after delay. A negative delay is zero.
func Schedule[T any](ctx context.Context, s *ScheduledPool, delay time.Duration, fn func(context.Context) (T, error), opts ...TaskOption) (*ScheduledFuture[T], error) {
	f := new(ScheduledFuture[T])
	if err := f.bind(s, &f.Future, futureJob, fn); err != nil {
		return nil, err
	}
	return f.schedule(ctx, delay, opts)
}

func (f *ScheduledFuture[T]) schedule(ctx context.Context, delay time.Duration, opts []TaskOption) (*ScheduledFuture[T], error) {
	due := later(f.pool.now(), int64(max(delay, 0)))
	if s, ok := f.owner.(*series); ok {
		s.due.Store(due)
	}
	if err := f.submit(ctx, opts, due); err != nil {
		return nil, err
	}
	return f, nil
}

// later adds two times that are not negative, without wrapping round.
func later(at, by int64) int64 { return at + min(by, math.MaxInt64-at) }

// ScheduleAtFixedRate runs fn after initialDelay, and then at each multiple of period from there.
// Runs never overlap. Those missed in a stall merge into one, unless the task has [CatchUp].
//
// An error or a panic goes to the failure handler and the series goes on, unless the task has
// [StopOnFailure]. The series is tied to ctx as in [Submit].
func (s *ScheduledPool) ScheduleAtFixedRate(ctx context.Context, initialDelay, period time.Duration, fn func(context.Context) error, opts ...TaskOption) (*ScheduledFuture[struct{}], error) {
	if period <= 0 {
		return nil, badArgument("period", period, "more than 0")
	}
	return (&series{period: int64(period), fixedRate: true}).start(ctx, s, initialDelay, fn, opts)
}

// ScheduleWithFixedDelay is [ScheduledPool.ScheduleAtFixedRate], but each run is due delay after the
// last one ended.
func (s *ScheduledPool) ScheduleWithFixedDelay(ctx context.Context, initialDelay, delay time.Duration, fn func(context.Context) error, opts ...TaskOption) (*ScheduledFuture[struct{}], error) {
	if delay <= 0 {
		return nil, badArgument("delay", delay, "more than 0")
	}
	return (&series{period: int64(delay)}).start(ctx, s, initialDelay, fn, opts)
}

// series is a periodic task. It is queued again only when a run has ended.
type series struct {
	ScheduledFuture[struct{}]
	period    int64
	fixedRate bool
	due       atomic.Int64 // info.at, which moves, for Delay
	began     int64        // when the last run started
}

func (s *series) start(ctx context.Context, sp *ScheduledPool, delay time.Duration, fn func(context.Context) error, opts []TaskOption) (*ScheduledFuture[struct{}], error) {
	if fn == nil {
		return nil, nilArgument("function")
	}
	err := s.bind(sp, s, seriesJob, func(ctx context.Context) (struct{}, error) {
		s.began = s.pool.now()
		return struct{}{}, fn(ctx)
	})
	if err != nil {
		return nil, err
	}
	return s.schedule(ctx, delay, opts)
}

func (s *series) finish(outcome Outcome, err error) {
	if outcome == Dropped || outcome == Failed && s.task().options().stopOnFailure {
		s.Future.finish(outcome, err)
	} else if cause := s.requeue(); cause != nil {
		s.pool.drop(s.task(), cause, s.pool.tallies.of(0))
	}
}

// requeue queues the next run, whatever the capacity, or says why there is none.
func (s *series) requeue() error {
	p := s.pool
	s.late = p.settings.Load().keepPeriodic
	if s.phase() == cancelled {
		return context.Canceled
	}
	if err := s.abandoned(); err != nil {
		return err
	}
	if !p.enter(s.task().refusedFrom()) {
		return ErrShutdown
	}
	s.info.at = s.nextDue()
	s.due.Store(s.info.at)
	again := s.move(claimed, inQueue) && s.advance(claimed, pending)
	if again {
		p.queue.offer(s.task(), math.MaxInt)
	}
	p.leave()
	if !again {
		return context.Canceled
	}
	s.dropIfAbandoned() // the watch fires once, and may have found the series running
	return nil
}

func (s *series) nextDue() int64 {
	if !s.fixedRate {
		return later(s.pool.now(), s.period)
	}
	last := s.info.at
	if !s.task().options().catchUp {
		last += (s.began - last) / s.period * s.period // the run stood for every tick before it
	}
	return later(last, s.period)
}

// delayQueue returns a scheduled pool's queue, which shares the pool's clock.
func (p *Pool) delayQueue(capacity int) *queue.Delay[Task] {
	due := func(t Task) int64 {
		if t.info == nil || t.info.at == 0 {
			return p.now()
		}
		return t.info.at
	}
	return extras.NewDelay(queue.NewDelay[Task], capacity, p.origin, func(t Task) extras.Due { return extras.Due{At: due(t)} })
}

func (p *Pool) isDue(t Task) bool {
	return p.preset != scheduled || t.info == nil || t.info.at == 0 || t.info.at <= p.now()
}

func (p *Pool) untilDue(t Task) time.Duration { return time.Duration(t.info.at - p.now()) }

// endsAtShutdown reports whether Shutdown drops t from a scheduled pool.
func (p *Pool) endsAtShutdown(t Task) bool {
	s := p.settings.Load()
	if t.is(seriesJob) {
		return !s.keepPeriodic
	}
	return s.dropDelayed && !p.isDue(t)
}
