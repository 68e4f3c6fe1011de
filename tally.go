package executor

import (
	"runtime"
	"sync/atomic"
)

// tally counts the tasks of a few workers. A worker is busy from the moment it adds to started
// until it adds to completed or aborted, and free otherwise. A free worker runs no user code outside
// a factory, so it is worth yielding to.
type tally struct {
	started   atomic.Uint64
	completed atomic.Uint64
	aborted   atomic.Uint64 // busy spells that completed no task
	within    atomic.Uint64 // tasks completed without ending a spell: joined, or followed at once by the next
	failed    atomic.Uint64
	_         [64 - 5*8]byte // a cache line each
}

// count records a task that has run. Failures are counted last and read first, so they never
// outnumber the completions.
func (t *tally) count(seat seat, outcome Outcome) {
	if seat == onWorker {
		t.completed.Add(1)
	} else {
		t.within.Add(1)
	}
	if outcome == Failed {
		t.failed.Add(1)
	}
}

// tallies are shared out among the workers. With four to a processor, two workers that run at once
// seldom write to the same one, and a sum costs the same however many workers there are.
type tallies []tally

func newTallies() tallies { return make(tallies, 4*runtime.GOMAXPROCS(0)) }

func (ts tallies) of(id int) *tally { return &ts[uint(id)%uint(len(ts))] }
