package executor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/task"
)

// RunningTask describes a task that has started and not ended.
type RunningTask struct {
	// Name is its [TaskName].
	Name string
	// Key is its key in a [Keyed], as [fmt.Sprint] prints it, or empty. A pointer without a String
	// method shows as its address.
	Key string
	// Worker is its worker's ID, as in the profiler label, or 0 if it runs on its submitter.
	Worker int
	// Age is how long it has run. If the pool had no reason to read the clock as the task started, it
	// counts from the first call of Running that saw the task.
	Age time.Duration
	// Stuck is the report of [WithWatchdog], once there has been one.
	Stuck *StuckError
}

// String describes the task on one line.
func (t RunningTask) String() string { return fmt.Sprintf("%s for %v", t.who(), t.Age) }

func (t RunningTask) who() string {
	s := "an unnamed task"
	if t.Name != "" {
		s = fmt.Sprintf("task %q", t.Name)
	}
	if t.Key != "" {
		s += fmt.Sprintf(" of key %q", t.Key)
	}
	if t.Worker == 0 {
		return s + " on its submitter"
	}
	return fmt.Sprintf("%s on worker %d", s, t.Worker)
}

// Running returns the tasks that are running, oldest first. They include those that run on their
// submitters, and those that wait while their worker runs what they wait for. While work flows, one may just
// have ended. It holds up no task, and takes time in proportion to the number of workers.
func (p *Pool) Running() []RunningTask {
	if p.check() != nil {
		return nil
	}
	return describeAll(p.look())
}

func describeAll(seen []sighting) (tasks []RunningTask) {
	for _, s := range seen {
		tasks = append(tasks, s.describe())
	}
	return tasks
}

// withRunning adds the oldest of the tasks to the text of err.
func withRunning(err error, tasks []RunningTask) error {
	const most = 10
	if len(tasks) == 0 {
		return err
	}
	var names []string
	for _, t := range tasks[:min(len(tasks), most)] {
		names = append(names, t.String())
	}
	if len(tasks) > most {
		names = append(names, fmt.Sprintf("and %d more", len(tasks)-most))
	}
	return fmt.Errorf("executor: %w; still running: %s", err, strings.Join(names, ", "))
}

// activity tells other goroutines which task a runner is in. Only the runner writes task and inner.
//
// A task that nobody has looked at stays in its activity until the worker has another, or finds none. That saves
// a write, and a streak of tasks without a context of their own, which all publish the same one, writes nothing.
type activity struct {
	task  atomic.Pointer[task.Context] // nil if there is none
	since atomic.Int64                 // its start or first sighting, or 0; the runner resets it before it publishes a task
	stuck atomic.Pointer[stuckRun]     // the watchdog's report
	inner atomic.Pointer[activity]     // for what runs inline while this task waits
}

func (s *activity) publish(c *task.Context) {
	if !s.has(c) {
		s.replace(c)
	}
}

// has reports whether s already says that c has just started.
func (s *activity) has(c *task.Context) bool { return s.since.Load() == 0 && s.task.Load() == c }

func (s *activity) clear() { s.publish(nil) }

// end follows a task with a context of its own.
func (s *activity) end() {
	if s.since.Load() != 0 {
		s.replace(nil)
	}
}

func (s *activity) replace(c *task.Context) {
	if s.since.Load() == 0 {
		s.task.Store(c)
		return
	}
	s.since.Store(0)
	if s.task.Store(c); s.stuck.Load() != nil { // the watchdog writes and reads these the other way round
		s.stuck.Store(nil)
	}
}

func (s *activity) next() *activity {
	if s.inner.Load() == nil {
		s.inner.Store(new(activity))
	}
	return s.inner.Load()
}

// publish makes the run visible to Running and the watchdog.
func (r *run) publish() {
	rn := r.runner
	if w := rn.pool.watchdog; w != nil {
		w.publish(rn, r.ctx)
	} else {
		rn.activity.publish(r.ctx)
	}
}

// sighting is a task as a look found it.
type sighting struct {
	runner   *runner
	activity *activity
	ctx      *task.Context
	age      time.Duration
}

// runners returns the submitters that are running a task and, if asked, the workers.
func (p *Pool) runners(withWorkers bool) []*runner {
	p.callers.mu.Lock()
	runners := slices.Collect(p.callers.runners.All())
	p.callers.mu.Unlock()
	if withWorkers {
		p.mainLock.Lock()
		defer p.mainLock.Unlock()
		runners = slices.Grow(runners, p.workers.Len())
		for w := range p.workers.All() {
			runners = append(runners, &w.runner)
		}
	}
	return runners
}

// look returns the running tasks, oldest first.
func (p *Pool) look() (seen []sighting) {
	runners := p.runners(!p.counts.Idle()) // a worker gives its ticket back before it clears its activity
	var starts []int64
	for _, r := range runners {
		for s := &r.outermost; s != nil; s = s.inner.Load() {
			if c, since := p.read(s); c != nil {
				seen, starts = append(seen, sighting{runner: r, activity: s, ctx: c}), append(starts, since)
			}
		}
	}
	now := p.shared.Now()
	for i, since := range starts {
		seen[i].age = time.Duration(now - since)
	}
	slices.SortStableFunc(seen, func(a, b sighting) int { return cmp.Compare(b.age, a.age) })
	return seen
}

// read returns the task in s, or nil, and when it started or was first seen.
func (p *Pool) read(s *activity) (c *task.Context, since int64) {
	if c = s.task.Load(); c == nil {
		return nil, 0
	}
	if since = s.since.Load(); since == 0 {
		since = p.shared.Now()
		s.since.CompareAndSwap(0, since)
	}
	if p.hooks == nil && c.Started() != 0 { // with hooks, a task is published before its start is written
		since = c.Started()
	}
	return c, since
}

// describe may run a key's String method.
func (s sighting) describe() RunningTask {
	t := RunningTask{Name: s.ctx.Options().Name, Age: s.age, Stuck: s.report()}
	if owner := s.ctx.Job().Laned(); owner != nil {
		t.Key = owner.Key()
	}
	if w := s.runner.worker; w != nil {
		t.Worker = w.id
	}
	return t
}

func (s sighting) report() *StuckError {
	if stuck := s.activity.stuck.Load(); stuck != nil && stuck.ctx == s.ctx {
		return &stuck.StuckError
	}
	return nil
}
