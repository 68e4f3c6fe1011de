package executor

import (
	"context"
	"sync/atomic"
)

// job is the part of a task that somebody waits for: a future, a series, or a member of a group or
// key. Such a task can be reached while it is queued, so a worker, Cancel, Join and every kind of
// drop all compete for it. Whoever claims it decides its fate.
type job struct {
	info  taskInfo
	pool  *Pool
	owner owner
	state atomic.Uint32
	kind  jobKind
	depth uint8 // how many futures it is tied through, up to maxDepth
	late  bool  // it may be admitted after Shutdown; written before it is offered
}

// owner is what a job belongs to.
type owner interface {
	// call runs the body.
	call(ctx context.Context) error
	// finish is told of the job's fate, after each run or after the drop.
	finish(outcome Outcome, err error)
	// scope returns the context that ends when the body should stop. It may allocate.
	scope() context.Context
	// alive reports cheaply that the scope has not ended. If it is false, ask the scope.
	alive() bool
}

type jobKind uint8

const (
	futureJob jobKind = iota // tied to the submitter's context
	seriesJob                // a future that runs again and again
	groupJob
	keyedJob
)

// place is where a job waits. It is set before the job goes there, and tells whoever claims the job
// whose room that frees.
type place uint32

const (
	inQueue place = iota << 3
	inReady
	inTransit // on its way to a worker that is counted as free
	inHand    // the first task of a worker that is counted as busy with it

	placeMask = 3 << 3
)

// A job's state is a phase, a flag that only futures use, and a place.
const (
	pending   uint32 = iota
	claimed          // running, or being dropped; a series goes back to pending
	settled          // the outcome is stored
	cancelled        // settled by Cancel; the body may still be running

	phaseMask = 3
	observed  = 4 // settling must take the future's lock and tell somebody
)

func (j *job) init(p *Pool, o owner, kind jobKind) {
	j.pool, j.owner, j.kind, j.info.job = p, o, kind, j
}

func (j *job) task() Task { return Task{info: &j.info} }

// isTied reports whether the job ends with its submitter's context.
func (j *job) isTied() bool { return j.info.lent != nil && j.kind <= seriesJob }

func (j *job) phase() uint32 { return j.state.Load() & phaseMask }

func (j *job) place() place { return place(j.state.Load() & placeMask) }

// move changes the place of a job that is in the given phase, and reports whether it was.
func (j *job) move(phase uint32, to place) bool { return j.change(phase, placeMask, uint32(to)) }

// advance moves the job from one phase to another. It reports whether the job was in the first.
func (j *job) advance(from, to uint32) bool { return j.change(from, phaseMask, to) }

func (j *job) change(phase, mask, to uint32) bool {
	for {
		s := j.state.Load()
		if s&phaseMask != phase {
			return false
		}
		if j.state.CompareAndSwap(s, s&^mask|to) {
			return true
		}
	}
}

func (j *job) claim() bool { return j.advance(pending, claimed) }

// steal claims a job that is still in its place, and frees the room that it takes there. The caller
// keeps the pool from terminating, and must run or drop the job.
func (j *job) steal() bool {
	if !j.claim() {
		return false
	}
	p := j.pool
	if s := p.storeOf(j); s != nil {
		s.bury()
	} else if j.place() == inHand {
		p.tallies.of(0).aborted.Add(1)
	}
	p.roomMade()
	return true
}

// exhume counts out a tombstone that the caller has removed.
func (j *job) exhume() {
	if s := j.pool.storeOf(j); s != nil {
		s.tombstones.Add(-1)
	}
}

// dropIfPending drops the job with cause, unless it has started or been dropped.
func (j *job) dropIfPending(cause error) {
	if j.phase() != pending {
		return
	}
	j.pool.hold()
	defer j.pool.release()
	if j.steal() {
		j.pool.drop(j.task(), cause, nil)
	}
}

// claim makes t the caller's to run or drop. The caller has taken t from its place.
func (t Task) claim() bool {
	j := t.job()
	return j == nil || j.claim()
}

func (t Task) isTombstone() bool {
	j := t.job()
	return j != nil && j.phase() != pending
}

func (t Task) isMember() bool { return t.is(groupJob) || t.is(keyedJob) }

func (t Task) isEvictable() bool { return !t.isMember() }

func (t Task) is(kind jobKind) bool {
	j := t.job()
	return j != nil && j.kind == kind
}

// placeIn records where t is going. It reports false if somebody has claimed t in its old place.
func (t Task) placeIn(where place) bool {
	j := t.job()
	return j == nil || j.place() == where || j.move(pending, where)
}

// refusedFrom returns the first state in which a pool does not admit t.
func (t Task) refusedFrom() State {
	if j := t.job(); j != nil && j.late {
		return Stopping
	}
	return ShuttingDown
}
