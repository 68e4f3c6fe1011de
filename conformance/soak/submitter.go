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
		case n < 40:
			s.executeBare(tasks)
		case n < 55:
			s.executeWithOptions(tasks)
		case n < 65:
			s.group(tasks)
		case n < 75:
			s.byKey(tasks)
		case n < 78 && scheduled != nil:
			s.repeat(scheduled, tasks)
		case n < 88 && scheduled != nil:
			s.futures(tasks, func(ctx context.Context, t *task, opts ...executor.TaskOption) (future, error) {
				s.counts[delayed].Add(1)
				delay := time.Duration(s.rng.IntN(20_000))
				t.notBefore = time.Now().Add(delay)
				return executor.Schedule(ctx, scheduled, delay, t.compute, opts...)
			})
		default:
			s.futures(tasks, func(ctx context.Context, t *task, opts ...executor.TaskOption) (future, error) {
				return executor.Submit(ctx, s.pool, t.compute, opts...)
			})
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
		*t = task{round: s.round, id: first + i, since: since}
		switch dice := s.rng.IntN(4000); {
		case dice < 2:
			t.act = panics
		case dice < 6:
			t.act = goexit
		case dice < 46:
			t.act = fail
		case dice < 106:
			t.act = yield
		case dice < 146 && i+1 < n:
			t.act = oneOf(s.rng, joinFuture, joinGroup)
			i++ // the child's entry
		}
		tasks = append(tasks, t)
	}
	return tasks
}

// executeBare takes the pool's fastest path: no context and no option.
func (s *submitter) executeBare(tasks []*task) {
	for _, t := range tasks {
		if s.single {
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
	for _, t := range tasks {
		late := s.closed.Load()
		t.submitted(s.pool.Execute(ctx, t.execute, executor.OnDrop(t.onDrop), extra), wantsNotice, late)
	}
}

// impatient returns a context that now and then ends during the burst.
func (s *submitter) impatient() (context.Context, context.CancelFunc) {
	if oneIn(s.rng, 4) {
		return context.WithTimeoutCause(s.lasting, time.Duration(s.rng.IntN(50_000)), errAbandoned)
	}
	return s.lasting, func() {}
}

type future interface {
	Get(context.Context) (int, error)
	Cancel() bool
}

func (s *submitter) futures(tasks []*task, submit func(context.Context, *task, ...executor.TaskOption) (future, error)) {
	ctx, cancel := s.impatient()
	defer cancel()
	if oneIn(s.rng, 2) {
		ctx = context.Background()
	}
	notice, cancels := oneOf(s.rng, 0, wantsNotice), oneIn(s.rng, 3)
	futures := make([]future, len(tasks))
	for i, t := range tasks {
		var opts []executor.TaskOption
		if notice != 0 {
			opts = append(opts, executor.OnDrop(t.onDrop))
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
	g := executor.NewGroup(s.lasting, s.pool, opts...)
	for _, t := range tasks {
		g.Go(ctx, t.call)
	}
	s.auditGroup(tasks, g.Wait(), collects)
}

func (s *submitter) byKey(tasks []*task) {
	ctx, cancel := s.impatient()
	defer cancel()
	s.counts[keyed].Add(int64(len(tasks)))
	for _, t := range tasks {
		t.sequence = &s.lanes[s.rng.IntN(len(s.lanes))]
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
