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
	lastDue       int64 // Drain's deadline, on the pool's clock
	policy        reject.Policy
	observers     []*observer // nil when timing is off
}

func (f *fixed) checkSettings(s *settings) error {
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
	return f.checkPolicy(s.policy)
}

var errOutOfOrder = errors.New("executor: the caller-runs policy would break the order of a NewSingle pool")

func (f *fixed) checkPolicy(policy reject.Policy) error {
	if isNil(policy) {
		return nilArgument("policy")
	}
	if f.serial && policy == reject.CallerRuns() {
		return errOutOfOrder
	}
	return nil
}

// update publishes a changed copy of the settings, if it is valid, and returns the old ones.
func (p *Pool) update(change func(*settings)) (*settings, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	p.mainLock.Lock()
	defer p.mainLock.Unlock()
	old := p.settings.Load()
	s := *old
	change(&s)
	if err := p.checkSettings(&s); err != nil {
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
	if p.serial {
		return errors.New("executor: a NewSingle pool cannot be resized")
	}
	old, err := p.update(change)
	if err != nil {
		return err
	}
	s := p.settings.Load()
	if workers := p.ctl.workers(); workers > s.maximum || s.core < old.core && workers > s.core {
		p.queue.interruptIdleWorkers()
	}
	if s.core > old.core {
		p.dropEnded(p.queue.tiedJobs()) // which the watcher may not have reached, and which need no worker
	}
	for range min(s.core-old.core, p.queue.len()) {
		if !p.PrestartCoreWorker() {
			break
		}
	}
	p.growForQueue()
	p.capacityChanged()
	for _, d := range p.pins.dependents() {
		d.OnResize()
	}
	return nil
}

// SetQueueCapacity changes the capacity of a [queue.Elastic] queue, to at least 1. Shrinking drops
// nothing, and starts workers up to maximum for the tasks that no longer fit. Growing admits blocked submitters.
func (p *Pool) SetQueueCapacity(capacity int) error {
	if err := p.check(); err != nil {
		return err
	}
	if err := p.queue.setCap(capacity); err != nil {
		return err
	}
	p.growForQueue()
	p.capacityChanged()
	return nil
}

// SetKeepAlive sets how long a worker that may expire stays idle. A shorter time applies to the
// workers that are idle now, counted from now.
func (p *Pool) SetKeepAlive(d time.Duration) error {
	old, err := p.update(func(s *settings) { s.keepAlive = d })
	if err == nil && d < old.keepAlive {
		p.queue.interruptIdleWorkers()
	}
	return err
}

// AllowCoreTimeout sets whether core workers expire too, which needs a keep-alive above zero.
func (p *Pool) AllowCoreTimeout(allow bool) error {
	old, err := p.update(func(s *settings) { s.coreTimeout = allow })
	if err == nil && allow && !old.coreTimeout {
		p.queue.interruptIdleWorkers()
	}
	return err
}

// SetPolicy sets the rejection policy for later submissions.
func (p *Pool) SetPolicy(policy reject.Policy) error {
	_, err := p.update(func(s *settings) { s.policy = policy })
	return err
}
