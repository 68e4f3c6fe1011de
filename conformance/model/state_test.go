package model

import (
	"math"
	"slices"
	"strings"

	"github.com/executor/executor"
)

// ticks is fake time.
type ticks int32

const never ticks = math.MaxInt32

// id numbers the tasks of one run from 1.
type id uint8

const maxTasks = 48

// line is a list of tasks. It is a string so that a state can be copied and compared as a value.
type line string

func (l line) with(t id) line    { return l + line(rune(t)) }
func (l line) without(t id) line { return line(strings.ReplaceAll(string(l), string(rune(t)), "")) }
func (l line) ids() []id         { return []id(l) }

// why is an error, as the set of sentinels that it matches. The zero value is nil.
type why uint16

const (
	saturated why = 1 << iota
	shutdown
	discarded
	canceled
	abandoned // the cause with which the test ends a submitter's context
	timedOut
	failed
	panicked
	exited
	unknown

	contextEnded = canceled | abandoned
)

type policy uint8

const (
	inherit policy = iota
	abort
	callerRuns
	discard
	discardOldest
	block
	blockFor
)

// The limit of the BlockFor policy, and the length of a task's Timeout.
const (
	blockLimit ticks = 3
	runLimit   ticks = 2
)

// entry is the call through which a task is submitted.
type entry uint8

const (
	execute entry = iota
	submit
	schedule
	fixedRate
	fixedDelay
	groupGo
	keyedExecute
)

// request is a submission's arguments.
type request struct {
	Entry    entry
	Bare     bool // context.Background() and no option, so the task cannot be told from others
	Ended    bool // the context has ended before the call
	Priority int8
	OnFull   policy
	OnDrop   bool
	Timeout  bool
	Delay    ticks
	Period   ticks
	CatchUp  bool
	Fragile  bool // StopOnFailure
	Lane     uint8
	Adder    id // the task that calls Go, if one does
}

func (r *request) periodic() bool   { return r.Entry == fixedRate || r.Entry == fixedDelay }
func (r *request) hasFuture() bool  { return r.Entry != execute && !r.backlogged() }
func (r *request) backlogged() bool { return r.Entry >= groupGo }

// Lanes below groups are groups, and the rest are the keys of one Keyed.
const (
	groups = 2
	lanes  = groups + 2
)

// setup is how a pool is made.
type setup struct {
	Kind         string
	Core, Max    int
	Capacity     int
	KeepAlive    ticks
	CoreTimeout  bool
	GrowFirst    bool
	Policy       policy
	DropDelayed  bool
	KeepPeriodic bool
	Hooks        bool
	Factory      bool
	Limits       [groups]int // 0 for none
	Collects     [groups]bool
	Backlog      int
}

func (c *setup) scheduled() bool { return c.Kind == "scheduled" }
func (c *setup) single() bool    { return c.Kind == "single" }

func (c *setup) keepsOrder() bool { return c.single() || c.scheduled() }

// script is what all the states of one run share.
type script struct {
	setup
	requests [maxTasks]request
}

type phase uint8

const (
	unborn   phase = iota
	gated          // its submitter waits for room in a backlog
	held           // in a backlog
	arriving       // at the pool's door
	resuming       // the next of its lane, on its way to the queue
	blocked        // its submitter waits for room in the pool
	aside          // blocked, but out of line while a factory runs
	waiting        // in the queue or the ready list
	onWorker
	onJoiner
	onCaller
	over
)

// sight is what can be seen of a task without asking the pool.
type sight struct {
	Runs     uint8
	Running  bool
	Cause    why // of its context, while it runs
	Joining  bool
	Returned bool // its submission has
	Refusal  why
}

// ending is what a task's future and its OnDrop have been told.
type ending struct {
	Settled bool
	Err     why
	Notices uint8
	Notice  why
}

type task struct {
	sight
	ending
	phase     phase
	abandoned bool
	inPolicy  bool
	grown     bool // its undecided admission has started a worker, and is past that step
	awaits    id   // in Join
	hosts     id   // the task that it runs in Join
	due       ticks
	began     ticks
	givesUp   ticks // in BlockFor
}

type group struct {
	cause    why
	errs     why
	waiting  bool
	returned bool
}

// maxIdle is more than the idle workers that a run can have.
const maxIdle = maxTasks + 8

// state is one possible state of the pool and everything around it. It is a plain value.
type state struct {
	*script
	now   ticks
	run   executor.State
	tasks [maxTasks]task
	born  id

	core, max, capacity int
	keepAlive           ticks
	coreTimeout         bool
	policy              policy

	workers, largest int
	idle             int
	expiry           [maxIdle]ticks // from when each idle worker may expire; the most recent is last
	stirred          ticks          // before this, an idle worker need not expire; see stir
	preparing        int            // workers without a task that are still in a factory
	stale            bool           // a submitter may still take a worker for free, or for preparing, that is neither
	prestarts        int            // workers that a rise in core has yet to start
	owed             int            // replacements for workers that called Goexit

	queue, ready, blocked line
	gated, held           line
	groups                [groups]group
	draining              bool

	completed, failed, rejected, dropped uint64
	reports                              int
}

func newState(c setup) state {
	return state{
		script: &script{setup: c}, run: executor.Running,
		core: c.Core, max: c.Max, capacity: c.Capacity,
		keepAlive: c.KeepAlive, coreTimeout: c.CoreTimeout, policy: c.Policy,
	}
}

// where returns the tasks that match accepts, oldest first.
func (s *state) where(match func(*task, *request) bool) (ids []id) {
	for t := id(1); t <= s.born; t++ {
		if match(&s.tasks[t], &s.requests[t]) {
			ids = append(ids, t)
		}
	}
	return ids
}

func (s *state) inPhase(p phase) []id {
	return s.where(func(t *task, _ *request) bool { return t.phase == p })
}

func (s *state) isElastic() bool { return s.capacity > 0 && s.Kind != "plain" }

func (s *state) isDue(t id) bool { return s.tasks[t].due <= s.now }

// before reports whether a sorted queue puts a ahead of b, whichever came first.
func (s *state) before(a, b id) bool {
	if s.scheduled() {
		return s.tasks[a].due < s.tasks[b].due
	}
	return s.Kind == "priority" && s.requests[a].Priority > s.requests[b].Priority
}

func (s *state) enqueue(t id) {
	at := slices.IndexFunc(s.queue.ids(), func(other id) bool { return s.before(t, other) })
	if at < 0 {
		at = len(s.queue)
	}
	s.queue = s.queue[:at].with(t) + s.queue[at:]
	s.tasks[t].phase = waiting
}

// unlist takes t out of whichever line it is in.
func (s *state) unlist(t id) {
	for _, l := range []*line{&s.queue, &s.ready, &s.blocked, &s.gated, &s.held} {
		*l = l.without(t)
	}
}

func (s *state) queued() int { return len(s.queue) + len(s.ready) }

// next returns the tasks that a worker could take now: the queue and the ready list take turns.
func (s *state) next() []id { return append(s.dueHead(s.queue), s.dueHead(s.ready)...) }

// dueHead returns the first task of l if it is due.
func (s *state) dueHead(l line) []id {
	if l == "" || !s.isDue(id(l[0])) {
		return nil
	}
	return l[:1].ids()
}

// inLane counts a lane's tasks that have been let into the pool and have not ended.
func (s *state) inLane(lane uint8) int {
	return len(s.where(func(t *task, r *request) bool {
		return r.backlogged() && r.Lane == lane && t.phase >= arriving && t.phase < over
	}))
}

func (s *state) laneIsFull(lane uint8) bool {
	if lane >= groups {
		return s.inLane(lane) > 0
	}
	return s.Limits[lane] > 0 && s.inLane(lane) >= s.Limits[lane]
}

func (s *state) backlogIsFull(lane uint8) bool {
	if lane < groups {
		return s.laneIsFull(lane)
	}
	return len(s.where(func(t *task, r *request) bool { return t.phase == held && r.Entry == keyedExecute })) >= s.Backlog
}

func (s *state) lanesAreIdle(from, to uint8) bool {
	for lane := from; lane < to; lane++ {
		if s.inLane(lane) > 0 {
			return false
		}
	}
	return true
}
