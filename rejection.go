package executor

import (
	"context"
	"errors"
	"sync"

	"github.com/executor/executor/reject"
)

// reject lets the policy decide about a task for which the pool has no room.
func (p *Pool) reject(ctx context.Context, t Task) (err error) {
	s := &submission{pool: p, task: t}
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
	if policy := t.options().policy; policy != nil {
		return policy
	}
	return p.settings.Load().policy
}

// submission is the reject.Submission that a policy acts on.
type submission struct {
	pool *Pool
	task Task

	mu   sync.Mutex // lets one action decide, even if a policy uses several goroutines
	fate fate       // guarded by mu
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
	if fate == admitted {
		return nil
	}
	p.rejected.Add(1)
	if fate == ranOnCaller {
		return nil
	}
	if err != nil {
		return err
	}
	return p.whileRunning(func() {
		s.task.claim()
		p.drop(s.task, ErrDiscarded, nil)
	})
}

// whileRunning calls fn if the pool has not shut down, and keeps it from terminating meanwhile.
func (p *Pool) whileRunning(fn func()) error {
	p.hold()
	defer p.release()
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
	p := s.pool
	return &saturatedError{p.name, p.ctl.load().workers(), p.settings.Load().maximum, p.queue.live(), p.queue.Cap()}
}

func (s *submission) Retry() (bool, error) {
	return s.decide(admitted, func() (bool, error) { return s.pool.admit(s.task) })
}

func (s *submission) Wait(ctx context.Context) error {
	if ctx == nil {
		return nilArgument("context")
	}
	_, err := s.decide(admitted, func() (bool, error) {
		err := s.pool.awaitRoom(ctx, s.task)
		return err == nil, err
	})
	return err
}

func (s *submission) Run() error {
	p, t := s.pool, s.task
	p.hold()
	defer p.release()
	ok, err := s.decide(ranOnCaller, func() (bool, error) {
		switch {
		case p.State() != Running:
			return false, ErrShutdown
		case p.preset == single:
			return false, errOutOfOrder
		case t.is(seriesJob) || !p.isDue(t):
			return false, s.Saturated()
		}
		return t.claim(), nil
	})
	if ok {
		p.runTask(&p.outside, t, onCaller)
	}
	return err
}

func (s *submission) Evict() (evicted bool) {
	if open, _ := s.decide(undecided, func() (bool, error) { return true, nil }); !open {
		return false
	}
	p := s.pool
	_ = p.whileRunning(func() {
		var victim Task
		if victim, evicted = p.queue.evict(s.task); evicted {
			p.drop(victim, ErrDiscarded, nil)
		}
	})
	return evicted
}
