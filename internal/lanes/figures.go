package lanes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/executor/executor/internal/counts"
	"github.com/executor/executor/internal/shed"
	"github.com/executor/executor/internal/task"
)

// Lane is a key or a subpool: an engine that can be watched.
type Lane interface {
	task.Engine
	// String returns the key, or "subpool".
	fmt.Stringer
	// Execute binds a new job and admits it, under its policy.
	Execute(ctx context.Context, j *Job) error
	// Figures returns the lane's load, and the counts of the jobs that were bound by this Lane.
	Figures() Figures
	// Contains reports whether j, which may be nil, belongs to the lane.
	Contains(j *task.Job) bool
}

// Figures describes a Lane.
type Figures struct {
	Running, Waiting, Blocked, Backlog   int
	Completed, Failed, Rejected, Dropped uint64
	Shed, Expired, Missed                uint64
}

// tally counts the jobs of one view.
type tally struct {
	ended    [task.Dropped + 1]atomic.Uint64 // by outcome, before the job's owner hears
	rejected atomic.Uint64
	losses   counts.Losses
}

// CountLoss is part of task.Laned.
func (e *entry) CountLoss(loss counts.Loss, n uint64) {
	for e := range entriesOf(e.job) {
		if t := e.view.tally; t != nil {
			t.losses[loss].Add(n)
		}
	}
}

func (v *view) Figures() Figures {
	t := v.tally
	f := Figures{
		Backlog:  v.backlog,
		Failed:   t.ended[task.Failed].Load(),
		Dropped:  t.ended[task.Dropped].Load(),
		Rejected: t.rejected.Load(),
		Shed:     t.losses[counts.Shed].Load(),
		Expired:  t.losses[counts.Expired].Load(),
		Missed:   t.losses[counts.Missed].Load(),
	}
	f.Completed = f.Failed + t.ended[task.Succeeded].Load() + t.ended[task.Cancelled].Load()
	v.mu.Lock()
	defer v.mu.Unlock()
	if l := v.home.find(); l != nil {
		f.Running, f.Waiting = l.load()
		f.Blocked = l.blocked.Len()
		for e := range l.active.All() {
			if e.job.Location() == task.New && !e.job.Claimed() {
				f.Blocked++
			}
		}
	}
	return f
}

// load counts the accepted jobs of l that have started and those that have not.
func (l *lane) load() (running, waiting int) {
	for e := range l.active.All() {
		switch {
		case e.finishing.Load():
		case e.job.Claimed():
			running++
		case e.job.Location() != task.New:
			waiting++
		}
	}
	return running, waiting + l.held.Len()
}

func (v *view) Contains(j *task.Job) bool {
	e := v.entryOf(j)
	return e != nil && v.home.is(e.view.home)
}

// outermost returns j's entry in the first set that it passes of those that match, or nil.
func outermost(j *task.Job, match func(*view) bool) (found *entry) {
	for e := range entriesOf(j) {
		if match(e.view) {
			found = e
		}
	}
	return found
}

// Key is part of task.Laned.
func (e *entry) Key() string {
	if e = outermost(e.job, func(v *view) bool { return v.turns != nil }); e == nil {
		return ""
	}
	return e.view.home.String()
}

// Load is how busy a key is.
type Load struct {
	Key              string
	Running, Waiting int
}

// Busiest returns the n keys with the most jobs, in the sets that are among a pool's dependents or have
// one of its running jobs. It looks at every key that has jobs, and may run keys' String methods.
func Busiest(running []*task.Job, dependents []task.Dependent, n int) []Load {
	var sets []*set
	add := func(s *set) {
		if s != nil && s.turns != nil && !slices.Contains(sets, s) {
			sets = append(sets, s)
		}
	}
	for _, d := range dependents {
		s, _ := d.(*set)
		add(s)
	}
	for _, j := range running {
		for e := range entriesOf(j) {
			add(e.view.set)
		}
	}
	type candidate struct {
		Load
		key keyHome
	}
	var top []candidate
	for _, s := range sets {
		s.mu.Lock()
		for l := range s.lanes.all {
			c := candidate{key: l.key}
			c.Running, c.Waiting = l.load()
			i, _ := slices.BinarySearchFunc(top, c, func(a, b candidate) int {
				return cmp.Compare(b.Running+b.Waiting, a.Running+a.Waiting)
			})
			if i < n && c.Running+c.Waiting > 0 {
				top = slices.Insert(top[:min(len(top), n-1)], i, c)
			}
		}
		s.mu.Unlock()
	}
	loads := make([]Load, len(top))
	for i, c := range top {
		loads[i] = c.Load
		loads[i].Key = c.key.String()
	}
	return loads
}

// Describe is part of task.Laned. It gives the key or subpool that the job was submitted to, whose state
// lasts for as long as it has jobs.
func (e *entry) Describe(r shed.Record) shed.Record {
	if e = outermost(e.job, func(v *view) bool { return !v.isGroupLimit() }); e == nil {
		return r
	}
	v := e.view
	v.mu.Lock()
	defer v.mu.Unlock()
	state := &e.state // until the job opens its lane
	l := v.home.find()
	if l != nil {
		state = &l.state
	}
	if *state == nil {
		*state = new(shed.Lane)
	}
	e.state = *state
	r.Lane, r.Limit, r.Weight = e.state, v.Maximum(), v.home.weight()
	if t := v.turns; t != nil && t.rate.every > 0 {
		if r.Rate.Every, r.Rate.Burst = t.rate.every, t.rate.burst; l != nil {
			r.Rate.NextStart = t.rate.when(l.bucket, 1)
		}
	}
	return r
}
