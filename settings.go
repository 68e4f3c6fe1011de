package executor

import (
	"errors"
	"fmt"
	"time"

	"github.com/executor/executor/reject"
)

// settings is a pool's configuration at one moment. A published one never changes, so a reader
// sees core and maximum agree.
type settings struct {
	core, maximum int
	keepAlive     time.Duration
	coreTimeout   bool
	dropDelayed   bool
	keepPeriodic  bool
	policy        reject.Policy
	observers     []*observer // nil when timing is off
}

func (s *settings) check(kind preset) error {
	switch {
	case s.core < 0:
		return badArgument("core", s.core, "at least 0")
	case s.maximum < 1 || s.maximum > maxWorkers:
		return badArgument("maximum", s.maximum, fmt.Sprintf("1 to %d", maxWorkers))
	case s.core > s.maximum:
		return fmt.Errorf("executor: core is %d and maximum is %d, want core <= maximum (Resize sets both)", s.core, s.maximum)
	case s.keepAlive < 0:
		return badArgument("keep-alive", s.keepAlive, "at least 0")
	case s.keepAlive == 0 && s.coreTimeout:
		return badArgument("keep-alive", s.keepAlive, "more than 0 with core time-out")
	}
	return checkPolicy(kind, s.policy)
}

var errOutOfOrder = errors.New("executor: the caller-runs policy would break the order of a NewSingle pool")

func checkPolicy(kind preset, policy reject.Policy) error {
	if isNil(policy) {
		return nilArgument("policy")
	}
	if kind == single && policy == reject.CallerRuns() {
		return errOutOfOrder
	}
	return nil
}

// update publishes a changed copy of the settings, if it is valid, and returns the old ones.
func (p *Pool) update(change func(*settings)) (*settings, error) {
	p.mainLock.Lock()
	defer p.mainLock.Unlock()
	old := p.settings.Load()
	s := *old
	change(&s)
	if err := s.check(p.preset); err != nil {
		return nil, err
	}
	p.settings.Store(&s)
	return old, nil
}

// SetCorePoolSize sets core, which may not pass maximum. Raising it starts workers for queued tasks.
// After lowering it, the surplus retires once it has been idle for the keep-alive.
func (p *Pool) SetCorePoolSize(core int) error {
	return p.resize(func(s *settings) { s.core = core })
}

// SetMaximumPoolSize sets maximum, which may not fall below core. Raising it admits blocked
// submitters. Lowering it retires idle surplus at once, and busy surplus as each task ends.
func (p *Pool) SetMaximumPoolSize(maximum int) error {
	return p.resize(func(s *settings) { s.maximum = maximum })
}

// Resize sets core and maximum together.
func (p *Pool) Resize(core, maximum int) error {
	return p.resize(func(s *settings) { s.core, s.maximum = core, maximum })
}

func (p *Pool) resize(change func(*settings)) error {
	if p.preset == single {
		return errors.New("executor: a NewSingle pool cannot be resized")
	}
	p.watchQueued() // so that no worker is started for a task whose context has ended
	old, err := p.update(change)
	if err != nil {
		return err
	}
	s := p.settings.Load()
	if workers := p.ctl.load().workers(); workers > s.maximum || s.core < old.core && workers > s.core {
		p.interruptIdleWorkers()
	}
	for range min(s.core-old.core, p.queued()) {
		if !p.PrestartCoreWorker() {
			break
		}
	}
	if p.growFirst {
		for range p.queued() {
			if !p.growForQueue() {
				break
			}
		}
	}
	p.nudgeBlocked()
	return nil
}

// SetQueueCapacity changes the capacity of a [queue.Elastic] queue, to at least 1. Shrinking drops
// nothing; growing admits blocked submitters.
func (p *Pool) SetQueueCapacity(capacity int) error {
	if p.queue.elastic == nil {
		return fmt.Errorf("executor: the capacity of a %T cannot change", p.queue.BlockingQueue)
	}
	if err := p.queue.elastic.SetCap(capacity); err != nil {
		return err
	}
	p.admitBlocked()
	return nil
}

// SetKeepAlive sets how long a worker that may expire stays idle. A shorter time applies to the
// workers that are idle now, counted from now.
func (p *Pool) SetKeepAlive(d time.Duration) error {
	old, err := p.update(func(s *settings) { s.keepAlive = d })
	if err == nil && d < old.keepAlive {
		p.interruptIdleWorkers()
	}
	return err
}

// AllowCoreTimeout sets whether core workers expire too, which needs a keep-alive above zero.
func (p *Pool) AllowCoreTimeout(allow bool) error {
	old, err := p.update(func(s *settings) { s.coreTimeout = allow })
	if err == nil && allow && !old.coreTimeout {
		p.interruptIdleWorkers()
	}
	return err
}

// SetPolicy sets the rejection policy for later submissions.
func (p *Pool) SetPolicy(policy reject.Policy) error {
	_, err := p.update(func(s *settings) { s.policy = policy })
	return err
}
