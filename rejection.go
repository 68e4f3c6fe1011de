package executor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/task"
	"github.com/executor/executor/reject"
)

// reject lets the policy decide about a task for which the pool has no room.
func (p *Pool) reject(ctx context.Context, t Task) (err error) {
	switch p.policyFor(t) { // the two that a server meets all the time need no Submission
	case reject.Abort():
		err = p.saturated()
	case reject.Block():
		err = p.awaitRoom(ctx, t)
	default:
		return (&submission{pool: p, task: t}).askPolicy(ctx)
	}
	if err != nil {
		p.counts.Rejected.Add(1)
	}
	return err
}

// rejectFromLane is reject for a job for which a key or subpool has no room.
func (p *Pool) rejectFromLane(ctx context.Context, lane task.Full, j *task.Job) error {
	return (&submission{pool: p, task: taskOf(j), lane: lane}).askPolicy(ctx)
}

func (s *submission) askPolicy(ctx context.Context) (err error) {
	p, t := s.pool, s.task
	returned := false
	defer func() {
		if !returned {
			// A Goexit in a task that the policy ran has been reported as the task's.
			if err = abruptEnd(recover()); !s.ran() || !errors.Is(err, ErrGoexit) {
				defer p.report(t, err)
			}
		}
		err = s.close(err)
	}()
	err = p.policyFor(t).Reject(ctx, s)
	returned = true
	return err
}

func (p *Pool) policyFor(t Task) reject.Policy {
	if policy := t.options().Policy; policy != nil {
		return policy
	}
	return p.settings.Load().policy
}

// submission is the reject.Submission that a policy acts on.
type submission struct {
	pool *Pool
	task Task
	lane task.Full // nil if it is the pool that is full

	mu   sync.Mutex // lets one action decide, even if a policy uses several goroutines
	fate fate       // guarded by mu

	evicted atomic.Bool // it has made room, which goes to the blocked submitters if it is left over
}

type fate uint8

const (
	undecided fate = iota
	admitted
	ranOnCaller
	refused
)

var errDecided = errors.New("executor: the fate of this submission is already decided")

func (s *submission) ran() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fate == ranOnCaller
}

// close turns the policy's answer into the submission's.
func (s *submission) close(err error) error {
	p := s.pool
	s.mu.Lock()
	fate := s.fate
	s.fate = refused
	s.mu.Unlock()
	if s.evicted.Load() {
		p.capacityChanged()
		p.releaseLastWorker()
	}
	if fate == admitted {
		return nil
	}
	p.counts.Rejected.Add(1)
	if fate == ranOnCaller {
		return nil
	}
	if err != nil {
		return err
	}
	return p.whileRunning(func() {
		s.task.claimNew()
		p.drop(s.task, ErrDiscarded)
	})
}

// whileRunning calls fn if the pool has not shut down, and keeps it from terminating meanwhile.
func (p *Pool) whileRunning(fn func()) error {
	defer p.pin().unpin()
	if p.State() != Running {
		return ErrShutdown
	}
	fn()
	return nil
}

// decide makes an attempt at the given fate, unless the task has one.
func (s *submission) decide(fate fate, attempt func() (bool, error)) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fate != undecided {
		return false, errDecided
	}
	ok, err := attempt()
	if ok {
		s.fate = fate
	}
	return ok, err
}

func (s *submission) Name() string  { return s.task.Name() }
func (s *submission) Priority() int { return s.task.Priority() }

func (s *submission) Saturated() error {
	if s.lane != nil {
		return s.lane.Saturated(s.pool.Name())
	}
	return s.pool.saturated()
}

// saturated describes the full pool. Under overload the figures seldom change, so refusals share an error.
func (p *Pool) saturated() error {
	now := saturatedError{p.Name(), p.ctl.workers(), p.settings.Load().maximum, p.queue.len(), p.queue.cap()}
	last := p.lastRefusal.Load()
	if last == nil || *last != now {
		last = new(saturatedError)
		*last = now
		p.lastRefusal.Store(last)
	}
	return last
}

func (s *submission) Retry() (bool, error) {
	return s.decide(admitted, func() (bool, error) {
		if s.lane == nil {
			return s.pool.admit(s.task)
		}
		err := s.lane.Admit(context.Background(), s.task.job(), task.Refuse)
		if errors.Is(err, ErrSaturated) {
			return false, nil
		}
		return err == nil, err
	})
}

func (s *submission) Wait(ctx context.Context) error {
	if ctx == nil {
		return nilArgument("context")
	}
	_, err := s.decide(admitted, func() (_ bool, err error) {
		if s.lane == nil {
			err = s.pool.awaitRoom(ctx, s.task)
		} else {
			err = s.lane.Admit(ctx, s.task.job(), task.WaitForRoom)
		}
		return err == nil, err
	})
	return err
}

func (s *submission) Run() error {
	p, t := s.pool, s.task
	defer p.pin().unpin()
	ok, err := s.decide(ranOnCaller, func() (bool, error) {
		switch {
		case p.State() != Running:
			return false, ErrShutdown
		case p.serial:
			return false, errOutOfOrder
		case s.lane != nil || t.job().Is(task.Repeats) || !p.isDue(t):
			return false, s.Saturated()
		}
		t.claimNew()
		return true, nil
	})
	if ok {
		p.runOnCaller(t)
	}
	return err
}

func (s *submission) Evict() (evicted bool) {
	if open, _ := s.decide(undecided, func() (bool, error) { return true, nil }); !open || s.lane != nil {
		return false
	}
	p := s.pool
	_ = p.whileRunning(func() {
		var victim Task
		if victim, evicted = p.queue.evict(s.task); evicted {
			p.counts.Release()
			s.evicted.Store(true)
			p.drop(victim, ErrDiscarded)
		}
	})
	return evicted
}

// callers is the submitters that are running a task because a policy said so.
type callers struct {
	mu      sync.Mutex
	runners list.List[*runner] // guarded by mu
}

// runOnCaller runs a claimed task on the calling goroutine.
func (p *Pool) runOnCaller(t Task) {
	if j := t.job(); j != nil {
		if host := p.caller(); host != nil { // a wait inside j has to know that j is on this goroutine
			host.pushJob(j)
			defer host.popJob()
		}
	}
	p.asRunner(task.NewEnv(&p.shared), func(r *runner) {
		c, n := &p.callers, &list.Node[*runner]{Value: r}
		c.mu.Lock()
		c.runners.PushBack(n)
		c.mu.Unlock()
		defer func() {
			c.mu.Lock()
			c.runners.Remove(n)
			c.mu.Unlock()
		}()
		if p.State() >= Stopping {
			r.env.Stop() // ShutdownNow may have missed it
		}
		r.runTask(t, onCaller)
	})
}
