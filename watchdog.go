package executor

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/clock"
	"github.com/executor/executor/internal/stacks"
	"github.com/executor/executor/internal/task"
)

// WithWatchdog tells the failure handler of each task that has run for longer than limit, once for each
// run, with a [*StuckError]. It cancels nothing; that is what [Timeout] does. limit must be positive.
//
// The report comes within a further eighth of limit, if the task is still running. The tasks of that
// span share one dump of the program's stacks, which stops every goroutine while it is taken. Where
// dumps are slow, reports are put off so that a pool's dumps take at most a twentieth of the time.
func WithWatchdog(limit time.Duration) Option {
	return func(c *config) error {
		if limit <= 0 {
			return badArgument("the watchdog's limit", limit, "more than 0")
		}
		c.watchdog, c.describesAll = &watchdog{limit: limit}, true
		return nil
	}
}

// StuckError is [WithWatchdog]'s report of a task that is still running.
type StuckError struct {
	// Pool is the name of the task's pool.
	Pool string
	// Name, Key, Worker and Age are as in [RunningTask], at the time of the report.
	Name, Key string
	Worker    int
	Age       time.Duration
	// SubmittedAt is the file and line of the call that submitted the task.
	SubmittedAt string
	// Stack is the stack of the task's goroutine at the time of the report.
	Stack []byte
}

// Error names the task and where it came from, without the stack.
func (e *StuckError) Error() string {
	return fmt.Sprintf("executor: pool %q has been running %s for %v; it was submitted at %s",
		e.Pool, RunningTask{Name: e.Name, Key: e.Key, Worker: e.Worker}.who(), e.Age, e.SubmittedAt)
}

// stuckRun is a report, and the run that it is about.
type stuckRun struct {
	StuckError
	ctx *task.Context
}

// watchdog is a timer that is set only while a task is running that has not been reported. A runner publishes
// its task and then reads armed. A check clears armed and then looks at the tasks.
type watchdog struct {
	limit time.Duration
	armed atomic.Bool

	checking sync.Mutex // lets one check at a time decide what to report
	restsTo  int64      // guarded by checking: no dump comes before this time on the pool's clock

	mu    sync.Mutex
	timer *time.Timer // guarded by mu
	due   int64       // guarded by mu: when timer fires, or 0
}

// dumpRest is how many times the length of a dump passes before the next.
const dumpRest = 20

// noteSubmitter gives a new task a copy of its options that says who is calling.
func noteSubmitter(c *task.Context) {
	both := &struct {
		options task.Options
		site    stacks.Site
	}{options: *c.Options()}
	both.site.Record()
	both.options.Site = &both.site
	c.SetOptions(&both.options)
}

// publish puts a task that r is about to run in r's activity, and sees that it will be checked.
func (w *watchdog) publish(r *runner, c *task.Context) {
	if r.goroutine == 0 {
		r.goroutine = stacks.Self()
	}
	r.activity.clear()
	now := r.pool.shared.Now()
	r.activity.since.Store(now)
	if r.activity.task.Store(c); !w.armed.Load() {
		w.arm(r.pool, w.checkTime(now))
	}
}

// checkTime returns when to look for a task that has been running since then.
func (w *watchdog) checkTime(since int64) int64 {
	return clock.Add(clock.Add(since, int64(w.limit)), int64(w.limit/8)+1)
}

// arm makes a check come by the given time.
func (w *watchdog) arm(p *Pool, due int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.due != 0 && w.due <= due || p.State() >= Tidying {
		return
	}
	w.armed.Store(true)
	if w.due = due; w.timer != nil {
		w.timer.Stop()
	}
	w.timer = time.AfterFunc(time.Duration(due-p.shared.Now()), func() { w.check(p) })
}

// stop cancels the next check, if w is not nil.
func (w *watchdog) stop() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed.Store(false)
	if w.due = 0; w.timer != nil {
		w.timer.Stop()
	}
}

// check reports the tasks that have become stuck. A handler that blocks does not hold up the next check.
func (w *watchdog) check(p *Pool) {
	defer p.pin().unpin()
	for _, stuck := range slices.Backward(w.findStuck(p)) {
		defer p.report(Task{ctx: stuck.ctx}, &stuck.StuckError) // deferred, since the handler may call Goexit
	}
}

func (w *watchdog) findStuck(p *Pool) (found []*stuckRun) {
	w.checking.Lock()
	defer w.checking.Unlock()
	w.stop()
	now := p.shared.Now()
	overdue := slices.DeleteFunc(p.look(), func(s sighting) bool { return s.report() != nil })
	if young := slices.IndexFunc(overdue, func(s sighting) bool { return s.age <= w.limit }); young >= 0 {
		w.arm(p, w.checkTime(now-int64(overdue[young].age)))
		overdue = overdue[:young]
	}
	if len(overdue) == 0 {
		return nil
	}
	if now < w.restsTo {
		w.arm(p, w.restsTo)
		return nil
	}

	dump := map[stacks.Goroutine][]byte{}
	for _, s := range overdue {
		dump[s.runner.goroutine] = nil
	}
	began := p.shared.Now()
	stacks.Fill(dump)
	w.restsTo = began + dumpRest*(p.shared.Now()-began)

	for _, s := range overdue {
		t := s.describe()
		stuck := &stuckRun{StuckError{p.Name(), t.Name, t.Key, t.Worker, t.Age, s.ctx.Options().Site.String(), dump[s.runner.goroutine]}, s.ctx}
		if s.activity.stuck.Store(stuck); s.activity.task.Load() == s.ctx {
			found = append(found, stuck)
		} else { // it has ended, so the stack may be another task's
			s.activity.stuck.Store(nil)
		}
	}
	return found
}
