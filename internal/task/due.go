package task

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/executor/executor/internal/clock"
)

// SetDue makes a new job Delayed until at, plus its jitter. at is on the wall clock if wall is set, and
// otherwise on the pool's.
func (j *Job) SetDue(at int64, wall bool) {
	if j.Due, j.Flags = at, j.Flags&^WallClock|Delayed; wall {
		j.Flags |= WallClock
	}
	if jitter := j.Options().Jitter; jitter > 0 {
		j.Due = clock.Add(at, rand.Int64N(int64(jitter)))
	}
}

// UntilDue returns the time until a Delayed job is due, by whichever clock it follows. now is the pool's time.
func (j *Job) UntilDue(now int64) time.Duration { return Until(j.Due, j.Is(WallClock), now) }

// Until is UntilDue for a due time that has outlived its job.
func Until(due int64, wall bool, now int64) time.Duration {
	if wall {
		now = clock.Wall()
	}
	return time.Duration(clock.Add(due, -now))
}

// DueOn returns when a Delayed job is due on p's clock, if nobody sets the wall clock.
func (j *Job) DueOn(p *Pool) int64 {
	if !j.Is(WallClock) {
		return j.Due
	}
	now := p.Now()
	return clock.Add(now, int64(j.UntilDue(now)))
}

// WaitsFrom returns when the task of c, which may be nil, was submitted to p, or was due if that is later. It
// returns 0 if nobody read the clock then.
func (c *Context) WaitsFrom(p *Pool) int64 {
	if c == nil {
		return 0
	}
	if c.job.Is(Delayed) {
		return max(c.job.DueOn(p), c.Submitted)
	}
	return c.Submitted
}

// Waited returns the time from WaitsFrom to the task's start, or 0 if either is not known.
func (c *Context) Waited() time.Duration {
	if c != nil && c.started != 0 {
		if from := c.WaitsFrom(c.env.pool); from != 0 {
			return time.Duration(max(c.started-from, 0))
		}
	}
	return 0
}

// NextLook returns how long whoever waits for a Delayed job may sleep. It is not positive if the job is due.
func (j *Job) NextLook(now int64) time.Duration {
	if j.Is(WallClock) {
		return min(j.UntilDue(now), clock.WallCheck)
	}
	return j.UntilDue(now)
}

// AtEachLook calls fn, on a goroutine of its own, whenever a Delayed job may have fallen due, until stop is called.
func (j *Job) AtEachLook(p *Pool, fn func()) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer // guarded by mu; nil once stopped
	var arm func()        // the caller holds mu
	arm = func() {
		d := j.NextLook(p.Now())
		if d <= 0 && !j.Is(WallClock) {
			return
		} else if d <= 0 {
			d = clock.WallCheck // the clock may yet be set back
		}
		timer = time.AfterFunc(d, func() {
			mu.Lock()
			if timer != nil {
				arm()
			}
			mu.Unlock()
			fn()
		})
	}
	mu.Lock()
	defer mu.Unlock()
	arm()
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			timer.Stop()
			timer = nil
		}
	}
}
