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
	overloaded
	unknown
)

// plain leaves out a bit that is open: an error that blames a shutdown or a time-out may or may not have
// passed through a context that was cancelled for it.
func (w why) plain() why {
	if w&(shutdown|timedOut) != 0 {
		return w &^ canceled
	}
	return w
}

// asError turns the cause of a context's end into the error that matches both it and the context's Err.
func (w why) asError() why { return (w | canceled).plain() }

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

// The limit of the BlockFor policy, the length of a task's Timeout, the deadline of a wait, and a MaxWait.
const (
	blockLimit ticks = 3
	runLimit   ticks = 2
	waitLimit  ticks = 2
	maxWait    ticks = 2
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
	groupTryGo
)

// lane is what a task is submitted to.
type lane uint8

const (
	direct lane = iota // the pool itself
	group0
	group1
	key0 // of one Keyed
	key1
	subpool
	sidePool // a second pool, with one worker
	lanes
)

func (l lane) isGroup() bool { return l == group0 || l == group1 }
func (l lane) isKey() bool   { return l == key0 || l == key1 }

// sharesSetWith reports whether two lanes have a backlog in common.
func (l lane) sharesSetWith(other lane) bool { return l == other || l.isKey() && other.isKey() }

// request is a submission's arguments.
type request struct {
	Entry    entry
	Lane     lane
	Adder    id   // the task that makes the call, if one does
	Lends    bool // the context is the adder's
	Bare     bool // context.Background() and no option, so the task cannot be told from others
	Ended    bool // the context has ended before the call
	Priority int8
	OnFull   policy
	OnDrop   bool
	Timeout  bool
	MaxWait  bool
	Delay    ticks
	Period   ticks
	CatchUp  bool
	Fragile  bool // StopOnFailure
}

func (r *request) periodic() bool  { return r.Entry == fixedRate || r.Entry == fixedDelay }
func (r *request) delayed() bool   { return r.Entry == schedule || r.periodic() }
func (r *request) hasFuture() bool { return r.Entry == submit || r.delayed() }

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
	Sheds        bool
	Observed     bool       // from the start; other observers come and go
	Slots        [lanes]int // 0 for a lane without a limit
	Collects     [lanes]bool
	AlwaysRuns   [lanes]bool
	Backlog      int   // of the keys
	Every        ticks // the keys' rate, or 0
	Burst        int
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
	unborn      phase = iota
	judged            // a pool that sheds is deciding about it
	gated             // its submitter waits for room in a lane
	held              // accepted by a lane, and without a slot
	arriving          // at the pool's door
	blocked           // its submitter waits for room in the pool
	placing           // it has been given that room, and its submitter is about to start a worker
	rejoining         // another has taken that room after all, and it is on its way back to the front of the line
	overflowing       // a waiter has told its blocked submitter to queue it beyond the capacity
	waiting           // in the queue
	onWorker
	inline // in the place of a task that waits
	onCaller
	sideQueued
	onSide
	ending // it has run and given up its room, but its future, group or lane has not heard
	over
)

// sight is what can be seen of a task without asking the pool.
type sight struct {
	Runs     uint8
	Running  bool
	Busy     bool // its body is in a submission or a wait
	Waited   why  // what its last wait returned
	Returned bool // its submission has
	Refusal  why
	Notices  uint8 // calls of OnDrop
	Notice   why
}

// result is what a future or a group's Wait gives.
type result struct {
	Settled bool
	Err     why
}

type task struct {
	sight
	result
	wait
	phase     phase
	seat      phase // where it ran, while it is ending
	outcome   why   // how it did
	cut       why   // why the context of its submission has ended
	cause     why   // why its own has, while it runs
	overran   bool  // that is its own Timeout
	hasSlot   bool  // in its lane
	sheddable bool  // it has a MaxWait, and found no free worker in a pool that sheds
	inPolicy  bool
	summoned  bool // it has been overflowing
	host      id   // the task beneath it on its goroutine
	guest     id   // the one above
	due       ticks
	began     ticks
	givesUp   ticks // in BlockFor
	startBy   ticks // its MaxWait
}

type laneState struct {
	result         // of a group; Err is gathered before it is settled
	cause    why   // of a group's context
	awaited  bool  // somebody has called Wait
	refilled ticks // when a key's burst is whole again
}

// maxIdle is more than the idle workers that a run can have.
const maxIdle = maxTasks + 8

// state is one possible state of the pool and everything around it. It is a plain value.
type state struct {
	*script
	now   ticks
	run   executor.State
	side  executor.State // Running, ShuttingDown or Stopping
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
	coming           int            // free workers that are on their way to the queue
	telling          int            // workers that have dropped a task, and are in its OnDrop or an observer
	dying            int            // workers whose task has called Goexit
	owed             int            // replacements for those
	prestarts        int            // workers that are about to be started if there are fewer than core

	queue, blocked, gated, held line
	lanes                       [lanes]laneState
	observed                    bool // at some time
	purging, purgingLate        bool // a Shutdown, and then a Drain, has yet to drop the timers that it ends
	droppedLate                 bool // by the Drain
	draining                    bool

	outcomes          [executor.Dropped + 1]uint64
	rejected, reports uint64
	shed, expired     uint64
}

func newState(c setup) state {
	return state{
		script: &script{setup: c}, observed: c.Observed,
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

func (s *state) count(match func(*task, *request) bool) (n int) {
	for t := id(1); t <= s.born; t++ {
		if match(&s.tasks[t], &s.requests[t]) {
			n++
		}
	}
	return n
}

func inPhase(p phase) func(*task, *request) bool {
	return func(t *task, _ *request) bool { return t.phase == p }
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

// stamp makes a task without a delay due as of now.
func (s *state) stamp(t id) {
	if !s.requests[t].delayed() {
		s.tasks[t].due = s.now
	}
}

func (s *state) enqueue(t id) {
	s.unlist(t)
	s.stamp(t)
	at := slices.IndexFunc(s.queue.ids(), func(other id) bool { return s.before(t, other) })
	if at < 0 {
		at = len(s.queue)
	}
	s.queue = s.queue[:at].with(t) + s.queue[at:]
	s.tasks[t].phase = waiting
}

// unlist takes t out of whichever line it is in.
func (s *state) unlist(t id) {
	for _, l := range []*line{&s.queue, &s.blocked, &s.gated, &s.held} {
		*l = l.without(t)
	}
}

// next returns the task that a worker could take now, or 0.
func (s *state) next() id {
	if s.queue == "" || !s.isDue(id(s.queue[0])) {
		return 0
	}
	return id(s.queue[0])
}
