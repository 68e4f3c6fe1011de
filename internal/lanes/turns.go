package lanes

import (
	"cmp"
	"time"
)

// turns shares a pool between the lanes of a set. The first job of an idle lane goes straight to the
// pool. Later ones are held until the set has fewer jobs there than the pool can run, and the lane that
// has had the least worker time for its weight goes next. This is start-time fair queueing, in which
// a job is charged an estimate as it is sent and the difference as it ends.
//
// It is guarded by the set's lock.
type turns struct {
	set  *set
	rate rate

	ready    laneHeap // the lanes whose next job needs only its turn
	now      float64  // the virtual time: the highest usage at which a lane has had a turn
	longest  int64    // about the longest recent run, in nanoseconds
	estimate int64    // the last run time, for a lane that has none of its own
	arrival  uint64   // counts the turns, and the lanes that have become ready
	weights  int64    // the sum over the lanes that hold jobs
	sent     [routes]int
	lowest   int // the lowest priority sent since the pool last had room

	paced laneHeap    // the lanes that wait for their rate
	timer *time.Timer // for the first of those
	alarm int64       // when timer fires, or 0
}

// route is how a job came by its slot.
type route uint8

const (
	direct route = iota // it found the slot free
	inTurn
	urgent // ahead of its turn, for its priority
	inline // on the goroutine of a task that waits for it
	routes
)

// account is what turns knows of a lane.
type account struct {
	key      keyHome
	weight   int64
	counted  int64   // what it has added to turns.weights
	usage    float64 // nanoseconds of worker time per weight, on the scale of turns.now
	estimate int64   // its last run time
	arrival  uint64  // when it last had a turn or became ready, by turns.arrival
	bucket   bucket
	starting *entry // under a rate, the one job that has a slot and has not started

	// Its place in a heap.
	heap     *laneHeap
	index    int
	position position
}

// admits reports whether a newcomer may have a free slot of l, which holds no job.
func (t *turns) admits(l *lane) bool {
	return t.mayStart(l) && (l.active.Len() == 0 || len(t.ready) == 0 && t.set.active < t.set.Maximum())
}

// isUnderShare reports whether l may add to a full backlog. Nothing is evicted to make that room, so
// there is a second bound, past which a lane may still hold one job for each that can be running.
func (t *turns) isUnderShare(l *lane) bool {
	s := t.set
	over := s.held - s.backlog
	if l.held.Len() == 0 {
		return over-s.Maximum() < s.backlog
	}
	share := float64(s.backlog) * float64(l.weight) / float64(t.weights-l.counted+l.weight)
	return over < s.backlog && float64(l.held.Len()+1) <= share
}

// pushNext sends the job whose turn it is and returns its lane, or nil if the pool has enough.
func (t *turns) pushNext() *lane {
	if len(t.ready) == 0 {
		return nil
	}
	l, by, maximum := t.ready[0], inTurn, t.set.Maximum()
	switch {
	case t.set.active < maximum:
		t.lowest = l.position.priority
	case t.sent[inTurn] < t.sent[direct]: // or a stream of new lanes would starve the old ones
	case l.position.priority > t.lowest && t.sent[urgent] < maximum:
		by = urgent
	default:
		return nil
	}
	t.set.push(l.held.Front().Value, by)
	return l
}

// charge follows e's getting a slot.
func (t *turns) charge(e *entry) {
	l := e.lane
	t.sent[e.route]++
	t.lowest = min(t.lowest, e.job.Options().Priority)
	if e.route != inline {
		t.now = max(t.now, l.usage)
	}
	e.estimate = cmp.Or(l.estimate, t.estimate) // if new lanes ran free, a stream of them would stop the virtual time
	e.timed = t.set.active+t.set.held > l.active.Len()+l.held.Len()
	l.usage += float64(e.estimate) / float64(l.weight)
	t.arrival++
	if l.arrival = t.arrival; t.rate.every > 0 {
		l.starting = e
	}
}

// correct follows e's giving up its slot.
func (t *turns) correct(e *entry) {
	l := e.lane
	t.sent[e.route]--
	if e.timed {
		l.usage += float64(e.ran-e.estimate) / float64(l.weight)
	}
	if e.ran != 0 {
		l.estimate, t.estimate = e.ran, e.ran
		t.longest = max(e.ran, t.longest-e.ran/longestDecay)
	}
	if l.starting == e {
		l.starting = nil
	}
}

// leastRun is about what it costs to run an empty task. Charging it makes keys take turns even on a
// clock that stands still.
const leastRun = int64(time.Microsecond)

// longestDecay makes turns.longest forget a run once the set has worked for this many times as long.
const longestDecay = 64

// begin is called without the lock as e starts to run.
func (t *turns) begin(e *entry) {
	if e.timed {
		e.started = t.set.Now()
	}
	if t.rate.every > 0 {
		t.spend(e)
	}
}

// hasItsWorkers reports whether l has its share of the workers right now, and so goes after the lanes that
// have not. Usage alone would let a lane whose jobs have begun to hang take every worker, since a job is
// charged in full only as it ends.
func (t *turns) hasItsWorkers(l *lane) bool {
	n := l.active.Len()
	return n > 0 && float64(n)*float64(t.weights) >= float64(t.set.Maximum())*float64(l.weight)
}

// file puts l in the heap where it belongs, if any, and forgets it if nothing is left to remember.
func (t *turns) file(l *lane) {
	holds := l.held.Len() > 0
	t.weights -= l.counted
	if l.counted = 0; holds {
		l.counted = l.weight
		t.weights += l.weight
	}
	switch due := t.pacedUntil(l); {
	case due != 0:
		t.paced.put(l, position{rank: float64(due)})
		t.setAlarm()
	case l.heap == &t.paced && l.position.rank <= float64(t.set.Now()):
		// The alarm is about to ring for l. The caller may not go on to send what that makes ready.
	case holds && l.active.Len() < t.set.width && l.starting == nil:
		if l.heap != &t.ready {
			// A lane that could not use its share keeps no more credit than one long run.
			l.usage = max(l.usage, t.now-float64(t.longest))
			t.arrival++
			l.arrival = t.arrival
		}
		t.ready.put(l, position{l.held.Front().Value.job.Options().Priority, t.hasItsWorkers(l), l.usage, l.arrival})
	default:
		if l.leaveHeap(); l.isEmpty() {
			l.key.forget()
		}
	}
}
