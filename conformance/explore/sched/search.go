package sched

import (
	"math/rand/v2"
	"slices"
)

// strategy makes the choices of one execution.
type strategy interface {
	// thread returns the id of a thread that can run. usual is the default.
	thread(e *execution, usual *thread) int
	// alternative returns a number below n. The default is 0.
	alternative(e *execution, n int) int
}

// Budget says how far [Explore] goes. It counts executions and not time, so a result repeats.
type Budget struct {
	// Bound is the number of preemptions up to which every schedule is tried, whatever that takes.
	Bound int
	// Systematic lets the search go on to higher bounds, until it has made this many executions in all.
	Systematic int
	// Random is the number of random executions that follow.
	Random int
	// Seed chooses them.
	Seed uint64
}

// Result is what [Explore] found.
type Result struct {
	// Executions is how often the program ran.
	Executions int
	// Bound is the number of preemptions up to which every schedule was tried, or -1.
	Bound int
	// Failure is empty, or says what went wrong under Schedule.
	Failure  string
	Schedule Schedule
}

// maxBound ends the search of a program so small that the budget would not.
const maxBound = 6

// Explore runs program under one schedule after another, until it fails or the budget is spent.
func Explore(program func(), b Budget) Result {
	r := Result{Bound: -1}
	run := func(s strategy) *execution {
		e := execute(program, s, nil)
		if r.Executions++; e.failure != "" {
			r.Failure, r.Schedule = e.failure, e.taken
		}
		return e
	}

	for r.Bound < max(b.Bound, maxBound) {
		seen := map[uint64]int{}
		todo := []branch{{preemptions: r.Bound + 1}}
		for len(todo) > 0 && r.Failure == "" && (r.Bound < b.Bound || r.Executions < b.Systematic) {
			last := len(todo) - 1
			s := &systematic{replay: replay{todo[last].schedule}, left: todo[last].preemptions, seen: seen, todo: todo[:last]}
			run(s)
			todo = s.todo
		}
		if len(todo) > 0 || r.Failure != "" {
			break
		}
		r.Bound++
	}

	rng, length := rand.New(rand.NewPCG(b.Seed, 0)), 1
	for i := 0; i < b.Random && r.Failure == ""; i++ {
		length = max(run(newRandom(rng, length)).choices, 1)
	}
	return r
}

// branch is a schedule that has yet to be tried, with the preemptions that may still be added to it.
type branch struct {
	schedule    Schedule
	preemptions int
}

// systematic follows a branch and then the default, and notes every other way that it could have
// gone from there. Taking the turn from a thread that could go on costs a preemption, and so does
// giving it to one that spins. Any other choice is free.
type systematic struct {
	replay
	left   int
	seen   map[uint64]int // for each state, the most preemptions that were left on reaching it
	todo   []branch
	merged bool // another execution has been here, and has noted what follows
}

func (s *systematic) thread(e *execution, usual *thread) int {
	if len(s.rest) > 0 {
		return s.replay.thread(e, usual)
	}
	preempts := usual == e.current && usual.spunAt == 0
	if preempts && s.left == 0 || !s.isNew(e, 0) {
		return usual.id
	}
	for _, t := range e.threads {
		switch {
		case t == usual || !t.canRun():
		case !preempts && t.spunAt == 0:
			s.note(e, t.id, s.left)
		case s.left > 0:
			s.note(e, t.id, s.left-1)
		}
	}
	return usual.id
}

func (s *systematic) alternative(e *execution, n int) int {
	if len(s.rest) > 0 {
		return s.replay.alternative(e, n)
	}
	if s.isNew(e, 1) {
		for i := 1; i < n; i++ {
			s.note(e, i, s.left)
		}
	}
	return 0
}

func (s *systematic) note(e *execution, choice, left int) {
	s.todo = append(s.todo, branch{append(slices.Clip(e.taken), Turn{e.choices, choice}), left})
}

// isNew reports whether the search has yet to go on from this state and kind of choice.
func (s *systematic) isNew(e *execution, kind uint64) bool {
	if s.merged {
		return false
	}
	state := kind
	if t := e.current; t.canRun() {
		state = mix(t.history, kind)
	}
	for _, t := range e.threads {
		state += t.history
	}
	left, ok := s.seen[state]
	if s.merged = ok && left >= s.left; !s.merged {
		s.seen[state] = s.left
	}
	return !s.merged
}

// maxDemotions bounds the preemptions that a random execution makes by chance.
const maxDemotions = 8

// random is probabilistic concurrency testing: threads get random priorities, the highest that can
// run does, and at a few random steps the running thread drops to the bottom. So does one that spins.
type random struct {
	rng        *rand.Rand
	chance     float64
	priorities []float64
	lowest     float64
}

// newRandom returns a strategy for an execution of about length choices.
func newRandom(rng *rand.Rand, length int) *random {
	return &random{rng: rng, chance: float64(1+rng.IntN(maxDemotions)) / float64(length)}
}

func (r *random) thread(e *execution, best *thread) int {
	for len(r.priorities) < len(e.threads) {
		r.priorities = append(r.priorities, r.rng.Float64())
	}
	if t := e.current; t.spunAt != 0 || r.rng.Float64() < r.chance {
		r.lowest--
		r.priorities[t.id] = r.lowest
	}
	for _, t := range e.threads {
		if r.priorities[t.id] > r.priorities[best.id] && t.canRun() {
			best = t
		}
	}
	return best.id
}

func (r *random) alternative(_ *execution, n int) int { return r.rng.IntN(n) }
