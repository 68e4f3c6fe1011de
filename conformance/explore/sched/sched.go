// Package sched runs goroutines one at a time, and decides before each synchronising operation which
// goes next. Package instrument rewrites code to call it in place of sync, sync/atomic, channel
// operations, timers and context cancellation.
//
// A process has one execution at a time. The clock moves only when the program calls [Advance], so no
// time-out can hide a lost wake-up.
package sched

import (
	"fmt"
	"iter"
	"reflect"
	"runtime/debug"
	"slices"
	"time"
)

const (
	// maxSteps is far beyond the longest healthy execution. One that gets there is a livelock.
	maxSteps = 30_000
	// patience is how often a goroutine may yield and still keep its turn. A short search before
	// sleeping fits within it; a loop that waits for another goroutine does not.
	patience = 2
)

// Fault names the planted fault that is switched on, if any.
var Fault string

// thread is a goroutine of the program.
type thread struct {
	id      int
	body    func()
	stack   *stack      // nil before it starts
	ready   func() bool // whether its next operation can go ahead; nil if it always can
	fresh   bool        // it has been given a turn, and not yet used it
	dormant bool        // it is a callback that may never be called
	resting bool        // it waits until no other thread can run
	done    bool
	yields  int    // since it last blocked
	spunAt  int    // the step at which it gave up its turn to spin, or 0
	history uint64 // a hash of everything that happened before its last operation
}

func (t *thread) canRun() bool { return !t.done && !t.resting && (t.ready == nil || t.ready()) }

// execution is one run of a program.
type execution struct {
	strategy strategy
	threads  []*thread
	current  *thread
	steps    int
	racing   bool     // the strategy is asked only during a Race
	choices  int      // how often it could have been asked
	taken    Schedule // its answers, where they differ from the default
	failure  string
	story    *story // nil unless the execution is to be told

	now       time.Duration
	timers    []*Timer
	deadlines []*deadline // that have not ended
}

// running is the execution under way, or nil.
var running *execution

// world stands for every channel, context and timer.
var world object

// execute runs program to its end or its first failure. After a failure its goroutines stay parked.
func execute(program func(), s strategy, story *story) *execution {
	e := &execution{strategy: s, story: story}
	running, world = e, object{}
	defer func() { running = nil }()
	for e.current = e.spawn(program); e.current != nil && e.failure == ""; {
		e.current.resume()
	}
	return e
}

func (e *execution) spawn(body func()) *thread {
	t := &thread{id: len(e.threads), body: body, fresh: true}
	if parent := e.current; parent != nil {
		parent.history = mix(parent.history, 1)
		t.history = mix(parent.history, 2)
	}
	e.threads = append(e.threads, t)
	return t
}

// step comes before each operation. It returns when the calling thread has the turn and ready holds.
func (e *execution) step(ready func() bool) *thread {
	t := e.current
	if e.steps++; e.steps > maxSteps {
		Failf("livelock: still running after %d steps", maxSteps)
	}
	t.ready = ready
	e.story.reach(t)
	if t.fresh = t.fresh && t.canRun(); !t.fresh {
		if e.current = e.next(); e.current != t {
			t.stack.suspend()
		}
	}
	t.ready, t.fresh, t.spunAt = nil, false, 0
	e.story.pass(t)
	return t
}

// next returns the thread that gets the turn, or nil if none can run.
func (e *execution) next() *thread {
	t := e.current
	usual := t
	if blocked := !t.canRun(); blocked || t.spunAt != 0 {
		if blocked {
			t.yields = 0
		}
		if usual = e.successor(); usual == nil {
			return e.atRest()
		}
	}
	if !e.racing {
		return usual
	}
	return e.threads[e.record(e.strategy.thread(e, usual), usual.id)]
}

// successor returns the oldest thread that can run, or if they all spin, the one that has waited
// longest. That makes the default schedule fair.
func (e *execution) successor() (best *thread) {
	for _, t := range e.threads {
		if (best == nil || t.spunAt < best.spunAt) && t.canRun() {
			best = t
		}
	}
	return best
}

// atRest is next when every thread has blocked or ended.
func (e *execution) atRest() *thread {
	if i := slices.IndexFunc(e.threads, func(t *thread) bool { return t.resting }); i >= 0 {
		return e.threads[i]
	}
	if slices.ContainsFunc(e.threads, func(t *thread) bool { return !t.done && !t.dormant }) {
		e.failure = "deadlock: every goroutine that is left is blocked"
	}
	return nil
}

// choose picks one of n alternatives, such as the ready cases of a select.
func (e *execution) choose(n int) int {
	if n == 1 || !e.racing {
		return 0
	}
	i := e.record(e.strategy.alternative(e, n), 0)
	e.current.history = mix(e.current.history, uint64(i))
	return i
}

func (e *execution) record(choice, usual int) int {
	if choice != usual {
		e.taken = append(e.taken, Turn{e.choices, choice})
	}
	e.choices++
	return choice
}

// stack is a coroutine that runs one thread after another.
type stack struct {
	thread *thread
	next   func() (struct{}, bool)
	yield  func(struct{}) bool

	exiting bool // its thread called Goexit
}

var spareStacks []*stack

func (s *stack) suspend() { s.yield(struct{}{}) }

func (t *thread) resume() {
	if t.stack == nil {
		if n := len(spareStacks) - 1; n >= 0 {
			t.stack, spareStacks = spareStacks[n], spareStacks[:n]
		} else {
			t.stack = new(stack)
			t.stack.next, _ = iter.Pull(t.stack.serve)
		}
		t.stack.thread, t.ready, t.dormant = t, nil, false
	}
	s := t.stack
	if s.next(); s.exiting {
		go s.next() // a coroutine passes Goexit on to whoever resumes it
	}
}

func (s *stack) serve(yield func(struct{}) bool) {
	s.yield = yield
	for {
		s.runThread()
		spareStacks = append(spareStacks, s)
		s.suspend()
	}
}

func (s *stack) runThread() {
	returned := false
	defer func() {
		if v := recover(); v != nil {
			Failf("panic: %v\n%s", v, debug.Stack())
		}
		s.thread.done, s.thread.history = true, mix(s.thread.history, 3)
		running.current = running.next()
		if !returned {
			s.exiting = true
			s.suspend()
		}
	}()
	s.thread.body()
	returned = true
}

// Go is the go statement.
func Go[F any](fn F, args ...any) {
	f := reflect.ValueOf(fn)
	in := make([]reflect.Value, len(args))
	for i, arg := range args {
		if in[i] = reflect.Zero(f.Type().In(i)); arg != nil {
			in[i] = reflect.ValueOf(arg).Convert(f.Type().In(i))
		}
	}
	running.spawn(func() { f.Call(in) })
}

// Gosched is [runtime.Gosched]. A goroutine that keeps calling it gives way to all the others.
func Gosched() {
	e := running
	t := e.current
	if t.yields++; t.yields > patience {
		t.spunAt = e.steps
		e.step(nil).history = mix(t.history, 4)
	}
}

// Goroutine returns the number of the calling goroutine.
func Goroutine() int { return running.current.id }

// Callbacks returns how many functions given to [AfterDone] have been neither started nor stopped.
func Callbacks() (n int) {
	for _, t := range running.threads {
		if t.dormant && !t.done {
			n++
		}
	}
	return n
}

// Settle waits until every other goroutine has blocked or ended.
func Settle() {
	t := running.current
	t.resting = true
	running.step(nil)
	t.resting = false
}

// Race starts the functions as goroutines and calls [Settle]. Only meanwhile does the schedule vary,
// for them and for the goroutines that were there before.
func Race(fns ...func()) {
	for _, fn := range fns {
		running.spawn(fn)
	}
	running.racing = true
	Settle()
	running.racing = false
}

// Failf ends the execution as a failure. It does not return.
func Failf(format string, args ...any) {
	running.failure = fmt.Sprintf(format, args...)
	running.story.reach(running.current)
	running.current.stack.suspend()
}
