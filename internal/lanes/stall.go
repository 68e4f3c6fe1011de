package lanes

import (
	"context"
	"slices"
	"sync"

	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/task"
)

// sleeper is a goroutine that waits on a lane while its jobs have slots in the same set. A lane has
// stalled when sleepers have all its slots, and the lanes that they wait on have stalled too. The pool
// cannot see that, since it may have free workers.
type sleeper struct {
	view   *view
	helper task.Helper
	slots  []slot

	// These are guarded by the set's lock.
	asleep    bool
	interrupt context.CancelFunc
	tried     uint64 // the version of the awaited lane at its last interruption
}

type slot struct {
	entry *entry
	lane  *lane
	node  list.Node[*sleeper]
}

// Await is part of task.Engine. It treats a stall of the lane as the pool treats its own.
func (v *view) Await(ctx context.Context, w task.Wait) error {
	if v.isGroupLimit() && w.Helper != nil { // a group's functions cannot wait for the group
		return v.Engine.Await(ctx, w)
	}
	r := v.Caller()
	if r == nil {
		return v.Engine.Await(ctx, w)
	}
	z := &sleeper{view: v, helper: w.Helper, slots: v.slotsOf(r)}
	if len(z.slots) == 0 {
		return v.Engine.Await(ctx, w)
	}
	if w.Helper != nil {
		w.Helper = z
	}
	// A job that runs because of a stall does not wait for another before it helps, or the lane's
	// goroutines would go through nested work in lockstep.
	if z.helper != nil && slices.ContainsFunc(z.slots, func(s slot) bool { return s.entry.helping }) {
		z.helper.Help(ctx, r)
	}
	for {
		stalled, err := z.sleep(ctx, w)
		switch {
		case !stalled:
			return err
		case z.helper == nil:
			return task.ErrStalled
		}
		z.helpStalled(ctx, r)
	}
}

func (z *sleeper) helpStalled(ctx context.Context, r task.Runner) {
	e := z.slots[0].entry
	e.helping = true
	defer func() { e.helping = false }()
	z.helper.Help(ctx, r)
}

// Changed is part of task.Engine.
func (v *view) Changed() {
	if v.sleepers.Load() > 0 {
		v.mu.Lock()
		if l := v.home.find(); l != nil {
			v.touch(l)
			v.wakeIfStalled(l)
		}
		v.mu.Unlock()
	}
	v.Engine.Changed()
}

// slotsOf returns the slots that r's jobs have. It takes the lock.
func (s *set) slotsOf(r task.Runner) (slots []slot) {
	for j := range r.Jobs {
		if e := s.entryOf(j); e != nil {
			s.mu.Lock()
			if e.stage == active {
				slots = append(slots, slot{entry: e, lane: e.lane})
			}
			s.mu.Unlock()
		}
	}
	return slots
}

// sleep waits on the engine behind, until the lane stalls at the latest.
func (z *sleeper) sleep(ctx context.Context, w task.Wait) (stalled bool, err error) {
	interruptible, interrupt := context.WithCancel(ctx)
	defer interrupt()
	if z.interrupt = interrupt; w.Select != nil {
		w.Select = selectUntil(interruptible, w.Select)
	}
	z.setAsleep(true)
	defer z.setAsleep(false)
	if err = z.view.Engine.Await(interruptible, w); err == nil || interruptible.Err() == nil {
		return false, err
	}
	err = task.ContextError(ctx)
	return err == nil, err
}

// selectUntil returns a Wait's Select that the end of ctx interrupts too.
func selectUntil(ctx context.Context, sleep func(<-chan struct{}) bool) func(<-chan struct{}) bool {
	return func(interrupt <-chan struct{}) bool {
		either, cancel := context.WithCancel(ctx)
		var relay sync.WaitGroup
		defer relay.Wait()
		defer cancel()
		relay.Go(func() {
			select {
			case <-interrupt:
				cancel()
			case <-either.Done():
			}
		})
		return sleep(either.Done())
	}
}

// Help is part of task.Helper. A sleeper that runs a job for a stalled pool is not asleep meanwhile.
func (z *sleeper) Help(ctx context.Context, r task.Runner) {
	z.setAsleep(false)
	z.helper.Help(ctx, r)
	z.setAsleep(true)
}

func (z *sleeper) setAsleep(asleep bool) {
	s := z.view.set
	s.mu.Lock()
	defer s.mu.Unlock()
	if z.asleep == asleep {
		return
	}
	if z.asleep = asleep; asleep {
		if s.sleepers.Add(1) == 1 && s.isGroupLimit() {
			s.identifyBlocked()
		}
	} else {
		s.sleepers.Add(-1)
	}
	for i := range z.slots {
		if slot := &z.slots[i]; asleep {
			slot.node.Value = z
			slot.lane.sleepers.PushBack(&slot.node)
		} else {
			slot.lane.sleepers.Remove(&slot.node)
		}
	}
	if l := z.view.home.find(); asleep && l != nil {
		s.wakeIfStalled(l)
	}
}

// touch notes that a sleeper on l might have something new to run.
func (s *set) touch(l *lane) {
	s.changes++
	l.version = s.changes
}

func (s *set) isAsleep(l *lane) bool {
	return l != nil && l.sleepers.Len() >= max(s.width, l.active.Len())
}

// wakeIfStalled interrupts the sleepers that have stalled l, except those that have found nothing to
// run since their lane last changed.
func (s *set) wakeIfStalled(l *lane) {
	if !s.isAsleep(l) {
		return
	}
	stalled, seen := []*lane{l}, map[*lane]bool{l: true}
	for i := 0; i < len(stalled); i++ {
		for z := range stalled[i].sleepers.All() {
			awaited := z.view.home.find()
			if !s.isAsleep(awaited) {
				return
			}
			if !seen[awaited] {
				stalled, seen[awaited] = append(stalled, awaited), true
			}
		}
	}
	for _, l := range stalled {
		for z := range l.sleepers.All() {
			if version := z.view.home.find().version + 1; z.tried != version {
				z.tried = version
				z.interrupt()
			}
		}
	}
}
