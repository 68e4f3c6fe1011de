package executor

import (
	"slices"
	"strconv"
	"time"

	"github.com/executor/executor/internal/task"
)

// Outcome is how a task, or one run of a periodic task, ended.
type Outcome uint8

// The outcomes of a task.
const (
	// Succeeded means that it returned no error.
	Succeeded = Outcome(task.Succeeded)
	// Failed means that it returned an error, panicked or called Goexit.
	Failed = Outcome(task.Failed)
	// Cancelled means that its context ended as it ran, for any reason but its own Timeout, and that it
	// returned that error.
	Cancelled = Outcome(task.Cancelled)
	// Dropped means that it did not run.
	Dropped = Outcome(task.Dropped)
)

// String returns the outcome in lower case.
func (o Outcome) String() string {
	if o > Dropped {
		return "Outcome(" + strconv.Itoa(int(o)) + ")"
	}
	return [...]string{"succeeded", "failed", "cancelled", "dropped"}[o]
}

// Timing is how long a task waited and ran.
type Timing struct {
	// Name is the task's [TaskName].
	Name string
	// Wait is the time from its submission, or its due time, to its start or drop.
	Wait time.Duration
	// Run is the time that its function took. It is 0 for a dropped task.
	Run time.Duration
	// Outcome is how it ended.
	Outcome Outcome
	// Err is its error, or why it was dropped.
	Err error
}

// observer is the identity of one Observe call, which a function cannot be.
type observer struct {
	fn   func(Timing)
	only func(*task.Job) bool // nil to hear of every task
}

// Observe calls fn with the timing of each task that ends, until stop is called. A pool without
// observers never reads the clock for this, so it cannot report a task submitted while it had none.
//
// fn runs on the goroutine that ran or dropped the task, so it must be quick and safe for
// concurrent use. It hears of a run before the task's future settles, and not of a task that ran on
// its submitter. A call that has begun may outlast stop. A panic in it goes to the failure handler.
func (p *Pool) Observe(fn func(Timing)) (stop func(), err error) { return p.observe(&observer{fn: fn}) }

func (p *Pool) observe(o *observer) (stop func(), err error) {
	if o.fn == nil {
		return nil, nilArgument("observer")
	}
	_, err = p.update(func(s *settings) { s.observers = append(slices.Clip(s.observers), o) })
	return func() {
		_, _ = p.update(func(s *settings) { // the other settings are valid already
			s.observers = slices.DeleteFunc(slices.Clone(s.observers), func(other *observer) bool { return other == o })
			if len(s.observers) == 0 {
				s.observers = nil
			}
		})
	}, err
}

// isTimed reports whether t has a time to count from, and somebody wants to know.
func (p *Pool) isTimed(t Task) bool {
	return p.settings.Load().observers != nil && t.ctx.WaitsFrom(&p.shared) != 0
}

func (p *Pool) notifyObservers(t Task, began, ended int64, outcome Outcome, err error) {
	timing := Timing{t.Name(), time.Duration(max(began-t.ctx.WaitsFrom(&p.shared), 0)), time.Duration(ended - began), outcome, err}
	observers := p.settings.Load().observers
	p.protectEach(t, 0, len(observers), func(i int) {
		if o := observers[i]; o.only == nil || o.only(t.job()) {
			o.fn(timing)
		}
	})
}
