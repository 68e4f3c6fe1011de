package sched

import (
	"math"
	"time"
)

var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Now is [time.Now].
func Now() time.Time {
	world.load()
	return epoch.Add(running.now)
}

// Since is [time.Since].
func Since(t time.Time) time.Duration { return Now().Sub(t) }

// Until is [time.Until].
func Until(t time.Time) time.Duration { return t.Sub(Now()) }

// Advance moves the clock on and fires the timers that are then due.
func Advance(d time.Duration) {
	world.store(nil)
	running.now += d
	for _, t := range running.timers {
		t.fireIfDue()
	}
}

// Timer is [time.Timer].
type Timer struct {
	C <-chan time.Time

	fire  func()
	at    time.Duration
	armed bool
}

func startTimer(d time.Duration, t *Timer) *Timer {
	running.timers = append(running.timers, t)
	t.Reset(d)
	return t
}

// NewTimer is [time.NewTimer].
func NewTimer(d time.Duration) *Timer {
	c := make(chan time.Time, 1)
	return startTimer(d, &Timer{C: c, fire: func() { c <- epoch.Add(running.now) }})
}

// AfterFunc is [time.AfterFunc].
func AfterFunc(d time.Duration, fn func()) *Timer {
	return startTimer(d, &Timer{fire: func() { running.spawn(fn) }})
}

// Stop disarms t and takes back a tick that has not been received. It reports whether it did either.
func (t *Timer) Stop() bool {
	world.store(nil)
	pending := t.armed || len(t.C) > 0
	if t.armed = false; len(t.C) > 0 {
		<-t.C
	}
	return pending
}

// Reset is Stop, and then arms t to fire after d.
func (t *Timer) Reset(d time.Duration) bool {
	pending := t.Stop()
	t.arm(d)
	return pending
}

func (t *Timer) arm(d time.Duration) {
	t.armed, t.at = true, running.now+min(d, math.MaxInt64-running.now)
	t.fireIfDue()
}

func (t *Timer) fireIfDue() {
	if t.armed && t.at <= running.now {
		t.armed = false
		t.fire()
	}
}
