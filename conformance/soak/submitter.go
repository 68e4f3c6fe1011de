package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/executor/executor"
)

// maxBurst is the most ledger entries that a submitter takes at once.
const maxBurst = 64

var errAbandoned = errors.New("soak: the submitter gave up")

// submitter is one goroutine that feeds a round's pool in bursts, each through one entry point.
type submitter struct {
	*round
	rng   *rand.Rand
	order sequence // of its tasks in a NewSingle pool
	lanes [4]sequence
}

func newSubmitter(r *round) *submitter {
	return &submitter{round: r, rng: rand.New(rand.NewPCG(r.rng.Uint64(), 0))}
}

func (s *submitter) run() {
	scheduled, _ := s.pool.(*executor.ScheduledPool)
	for late := false; !late; {
		late = s.closed.Load() // one more burst checks that the pool refuses it
		tasks := s.newBurst()
		switch n := s.rng.IntN(100); {
		case tasks == nil:
			return
		case n < 30:
			s.executeBare(tasks)
		case n < 42:
			s.executeWithOptions(tasks)
		case n < 50:
			s.inLane(tasks)
		case n < 55:
			s.stream(tasks)
		case n < 65:
			s.group(tasks)
		case n < 75:
			s.byKey(tasks)
		case n < 78 && scheduled != nil:
			s.repeat(scheduled, tasks)
		case n < 88 && scheduled != nil:
			s.timers(scheduled, tasks)
		default:
			s.submitTo(s.pool, tasks)
		}
	}
}

// newBurst returns new tasks, or nil once the ledger is full.
func (s *submitter) newBurst() []*task {
	n := oneOf(s.rng, 1, 3, 16, maxBurst, maxBurst)
	first, ok := s.reserve(n)
	if !ok {
		return nil
	}
	since, block, tasks := s.ceiling.Load(), make([]task, n), make([]*task, 0, n)
	for i := 0; i < n; i++ {
		t := &block[i]
		t.round, t.id, t.since = s.round, first+i, since
		switch dice := s.rng.IntN(4000); {
		case dice < 2:
			t.act = panics
		case dice < 6:
			t.act = goexit
		case dice < 46:
			t.act = fail
		case dice < 106:
			t.act = yield
		case dice < 107:
			t.act = stick
		case dice < 170:
			t.act = feed
		case dice < 270 && i+1 < n:
			t.act = oneOf(s.rng, joinFuture, getFuture, getFuture, joinGroup, waitForGroup, mapChild)
			t.depth = min(oneOf(s.rng, 1, 1, 3), n-1-i)
			i += t.depth
		}
		tasks = append(tasks, t)
	}
	return tasks
}

// executeBare takes the pool's fastest path: no context and no option.
func (s *submitter) executeBare(tasks []*task) {
	for _, t := range tasks {
		if t.handedOff = true; s.single {
			t.sequence = &s.order
		}
		late := s.closed.Load()
		t.submitted(s.pool.Execute(context.Background(), t.execute), 0, late)
	}
}

func (s *submitter) executeWithOptions(tasks []*task) {
	ctx, cancel := s.impatient()
	defer cancel()
	extra := oneOf(s.rng, executor.TaskName("soak"), executor.Timeout(time.Hour), executor.Priority(1),
		executor.Priority(-1), executor.OnFull(s.randomPolicy(s.rng)))
	expires := oneIn(s.rng, 6)
	if expires {
		extra = s.randomMaxWait()
	}
	for _, t := range tasks {
		t.sheddable = expires
		late := s.closed.Load()
		t.submitted(s.pool.Execute(ctx, t.execute, executor.OnDrop(t.onDrop), extra), wantsNotice, late)
	}
}

func (s *submitter) randomMaxWait() executor.TaskOption {
	return executor.MaxWait(oneOf(s.rng, time.Microsecond, 50*time.Microsecond, time.Millisecond))
}

// impatient returns a context that now and then ends during the burst.
func (s *submitter) impatient() (context.Context, context.CancelFunc) {
	if oneIn(s.rng, 4) {
		return context.WithTimeoutCause(s.lasting, time.Duration(s.rng.IntN(oneOf(s.rng, 50_000, 1_000_000))), errAbandoned)
	}
	return s.lasting, func() {}
}

type future interface {
	Get(context.Context) (int, error)
	Cancel() bool
}

func (s *submitter) submitTo(e executor.Executor, tasks []*task) {
	s.futures(tasks, func(ctx context.Context, t *task, opts ...executor.TaskOption) (future, error) {
		return executor.Submit(ctx, e, t.compute, opts...)
	})
}

// timers schedules the tasks, and resets some of them.
func (s *submitter) timers(p *executor.ScheduledPool, tasks []*task) {
	s.futures(tasks, func(ctx context.Context, t *task, opts ...executor.TaskOption) (future, error) {
		s.counts[delayed].Add(1)
		delay := time.Duration(s.rng.IntN(20_000))
		t.notBefore, t.timed = time.Now().Add(delay), true
		f, err := executor.Schedule(ctx, p, delay, t.compute, opts...)
		if err == nil && oneIn(s.rng, 3) {
			delay = time.Duration(s.rng.IntN(40_000))
			if due := time.Now().Add(delay); f.Reset(delay) {
				t.notBefore = due
				s.counts[resets].Add(1)
			}
		}
		return f, err
	})
}

// inLane gives the tasks to a new subpool or tenant.
func (s *submitter) inLane(tasks []*task) {
	s.counts[limited].Add(int64(len(tasks)))
	l := &limit{slots: perKey, made: time.Now()}
	var err error
	if oneIn(s.rng, 2) {
		l.slots = oneOf[int64](s.rng, 1, 2, 8)
		l.executor, err = executor.NewSubpool(s.pool, int(l.slots))
	} else {
		l.executor, l.every, err = s.tenants.For(l), s.rate, s.tenants.SetWeight(l, oneOf(s.rng, 1, 3))
	}
	s.require(err == nil, "a lane could not be made: %v", err)
	for _, t := range tasks {
		if t.limit = l; t.act == goexit { // it would also end a task that ran it while waiting
			t.act = fail
		}
	}
	s.submitTo(l.executor, tasks)
}

// stream gives the tasks to MapChan.
func (s *submitter) stream(tasks []*task) {
	ctx, cancel := s.impatient()
	defer cancel()
	in := make(chan *task, len(tasks))
	for _, t := range tasks {
		t.sheddable = true
	}
	go func() {
		defer close(in)
		for _, t := range tasks {
			in <- t
		}
	}()
	s.auditMap(tasks, executor.MapChan(ctx, s.pool, in, apply, executor.Limit(oneOf(s.rng, 1, 4, maxBurst))))
}

func (s *submitter) futures(tasks []*task, submit func(context.Context, *task, ...executor.TaskOption) (future, error)) {
	ctx, cancel := s.impatient()
	defer cancel()
	if oneIn(s.rng, 2) {
		ctx = context.Background()
	}
	notice, cancels := oneOf(s.rng, 0, wantsNotice), oneIn(s.rng, 3)
	_, hasDeadline := ctx.Deadline()
	expires := oneIn(s.rng, 8)
	futures := make([]future, len(tasks))
	for i, t := range tasks {
		var opts []executor.TaskOption
		if notice != 0 {
			opts = append(opts, executor.OnDrop(t.onDrop))
		}
		if t.sheddable = hasDeadline || expires; expires {
			opts = append(opts, s.randomMaxWait())
		}
		late := s.closed.Load()
		f, err := submit(ctx, t, opts...)
		if t.submitted(err, notice, late); err == nil {
			futures[i] = f
		}
		if victim := futures[s.rng.IntN(i+1)]; cancels && victim != nil {
			victim.Cancel()
		}
	}
	for i, f := range futures {
		if f != nil {
			tasks[i].settled(f.Get(context.Background()))
		}
	}
}

func (s *submitter) group(tasks []*task) {
	ctx, cancel := s.impatient()
	defer cancel()
	opts := []executor.GroupOption{executor.Limit(oneOf(s.rng, 1, 4, maxBurst, maxBurst))}
	collects := oneIn(s.rng, 2)
	if collects {
		opts = append(opts, executor.CollectErrors())
	}
	parent, tries, notices := oneOf(s.rng, s.lasting, ctx), oneIn(s.rng, 4), oneIn(s.rng, 2)
	_, hasDeadline := parent.Deadline()
	g := executor.NewGroup(parent, s.pool, opts...)
	for _, t := range tasks {
		switch t.sheddable = hasDeadline; {
		case tries:
			if !g.TryGo(ctx, t.call) {
				t.note(t.id, isRefused)
			}
		case notices: // a refusal is then a drop too
			g.Go(ctx, t.call, executor.OnDrop(t.onDrop))
			t.note(t.id, isAccepted|wantsNotice)
		default:
			g.Go(ctx, t.call)
		}
	}
	s.auditGroup(tasks, g.Wait(), collects, hasDeadline)
}

func (s *submitter) byKey(tasks []*task) {
	ctx, cancel := s.impatient()
	defer cancel()
	s.counts[keyed].Add(int64(len(tasks)))
	for _, t := range tasks {
		t.handedOff, t.sequence = true, &s.lanes[s.rng.IntN(len(s.lanes))]
		late := s.closed.Load()
		t.submitted(s.keys.Execute(ctx, t.sequence, t.execute, executor.OnDrop(t.onDrop)), wantsNotice, late)
	}
}

// repeat makes the first task a series, which runs while the others are submitted. Its end counts as
// one drop.
func (s *submitter) repeat(p *executor.ScheduledPool, tasks []*task) {
	t := tasks[0]
	t.repeats, t.sequence, t.act = true, new(sequence), oneOf(s.rng, succeed, yield, fail, goexit)
	start := oneOf(s.rng, p.ScheduleAtFixedRate, p.ScheduleWithFixedDelay)
	late := s.closed.Load()
	f, err := start(s.lasting, 0, 10*time.Microsecond, t.call, executor.OnDrop(t.onDrop))
	t.submitted(err, wantsNotice, late)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.lasting, time.Millisecond) // the series may keep the queue full
	defer cancel()
	for _, t := range tasks[1:] {
		t.submitted(p.Execute(ctx, t.execute), 0, false)
	}
	f.Cancel()
	_, err = f.Get(s.lasting)
	s.require(err != nil, "series %d ended without an error", t.id)
}
