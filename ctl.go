package executor

import (
	"strconv"
	"sync/atomic"
)

// State is a stage in a pool's life. It only rises:
//
//	Running → ShuttingDown           Shutdown
//	Running, ShuttingDown → Stopping ShutdownNow
//	ShuttingDown, Stopping → Tidying no task and no worker is left
//	Tidying → Terminated             the Terminated hooks have returned
type State int

// The states of a pool.
const (
	// Running accepts tasks and runs them.
	Running State = iota
	// ShuttingDown runs the tasks that it has, and accepts only those that a group's tasks add to it.
	ShuttingDown
	// Stopping accepts nothing, starts nothing, and has cancelled the tasks that are running.
	Stopping
	// Tidying is running the Terminated hooks.
	Tidying
	// Terminated is the end.
	Terminated
)

// String returns the name of the state's constant.
func (s State) String() string {
	if s < Running || s > Terminated {
		return "State(" + strconv.Itoa(int(s)) + ")"
	}
	return [...]string{"Running", "ShuttingDown", "Stopping", "Tidying", "Terminated"}[s]
}

// ctl packs the run state into the high three bits of a word and the worker count into the rest, so
// that one compare-and-swap adds a worker only if the state still allows it. Running is stored as
// -1, which keeps the states in order in a signed word.
//
// The count is of workers that may take tasks. It rises before a worker's goroutine starts and
// falls before its cleanup runs; Pool.workers holds the worker for the whole of its life.
type ctl int32

const (
	countBits  = 29
	maxWorkers = 1<<countBits - 1
)

func ctlOf(s State, workers int) ctl { return ctl(s-1)<<countBits | ctl(workers) }

func (c ctl) state() State    { return State(c>>countBits) + 1 }
func (c ctl) isRunning() bool { return c < 0 }
func (c ctl) workers() int    { return int(c & maxWorkers) }

// ctlWord is the shared ctl. While work flows it is only read.
type ctlWord struct{ word atomic.Int32 }

func (w *ctlWord) load() ctl                 { return ctl(w.word.Load()) }
func (w *ctlWord) workers() int              { return w.load().workers() }
func (w *ctlWord) store(c ctl)               { w.word.Store(int32(c)) }
func (w *ctlWord) replace(old, c ctl) bool   { return w.word.CompareAndSwap(int32(old), int32(c)) }
func (w *ctlWord) addWorker(old ctl) bool    { return w.replace(old, old+1) }
func (w *ctlWord) removeWorker(old ctl) bool { return w.replace(old, old-1) }
func (w *ctlWord) loseWorker()               { w.word.Add(-1) }

// advanceRunState raises the state to target, unless it is there or past it, and shuts out new tasks.
func (p *Pool) advanceRunState(target State) {
	for c := p.ctl.load(); c.state() < target && !p.ctl.replace(c, ctlOf(target, c.workers())); {
		c = p.ctl.load()
	}
	p.queue.close()
	p.capacityChanged()
}

// State returns the pool's state.
func (p *Pool) State() State { return p.ctl.load().state() }
