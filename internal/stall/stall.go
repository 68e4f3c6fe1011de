// Package stall detects that every worker of a pool is asleep in a wait on that pool, and then wakes
// them to do the work themselves.
//
// To learn whether a sleeper is a worker costs more than the rest of its wait. So each sleeper starts as
// a suspect, and has to find out only if there are enough suspects for a stall, or once another has
// turned out to be a worker. On a pool whose suspects have long all been outsiders, as under steady
// back-pressure, they find out only once no task has ended for a millisecond.
package stall

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/executor/executor/internal/list"
	"github.com/executor/executor/internal/park"
)

// Detector watches one pool.
type Detector struct {
	// Workers returns the number of workers.
	Workers func() int
	// Progress returns a number that changes whenever a task has run. Drops go on in a stall, and do not count.
	Progress func() uint64

	waiters  atomic.Int32 // workers in a wait, asleep or helping
	identify atomic.Pointer[chan struct{}]
	_        park.Pad

	suspects  atomic.Int32  // sleepers that are not known to be outsiders
	outsiders atomic.Int32  // suspects in a row, up to trustAfter, that have proved to be no workers
	timing    atomic.Bool   // checkProgress is due to be called
	changes   atomic.Uint64 // calls of Changed while there were waiters
	asleep    atomic.Int32  // the length of sleepers

	mu       sync.Mutex
	sleepers list.List[*Waiter] // guarded by mu
	moves    uint64             // guarded by mu: calls of Rescheduled while there were waiters
}

const (
	// trustAfter is high enough that a test, in which fake time may stand still, will not get there.
	trustAfter = 1024
	trustFor   = time.Millisecond
)

// Waiter is a worker in a wait.
type Waiter struct {
	// Stalled receives when the worker should help.
	Stalled chan struct{}

	node  list.Node[*Waiter] // guarded by the Detector's mu
	tried uint64             // guarded by the Detector's mu: 1 + the changes before it was last told to help
	moves uint64             // guarded by the Detector's mu: the moves that it has been told of
	eager bool
}

// Suspect counts a goroutine that is about to sleep, until Clear. If it may sleep without finding out
// what it is, the result is a channel that closes when it has to, and otherwise nil. idle counts the
// workers that are waiting for a task.
func (d *Detector) Suspect(idle *atomic.Int32) <-chan struct{} {
	suspects := int(d.suspects.Add(1))
	identify := d.identify.Load()
	for ; identify == nil; identify = d.identify.Load() {
		c := make(chan struct{})
		d.identify.CompareAndSwap(nil, &c)
	}
	switch {
	case d.waiters.Load() != 0:
		return nil
	case idle.Load() > 0 || suspects < d.Workers():
	case d.outsiders.Load() < trustAfter:
		return nil
	case !d.timing.Load():
		d.checkProgressSoon()
	}
	return *identify
}

func (d *Detector) checkProgressSoon() {
	if d.timing.Swap(true) {
		return
	}
	before := d.Progress()
	time.AfterFunc(trustFor, func() {
		d.timing.Store(false) // before the look at the suspects, so that a later one starts a timer
		switch {
		case int(d.suspects.Load()) < d.Workers() || d.suspects.Load() == 0:
		case d.Progress() == before:
			d.identifyAll()
		default:
			d.checkProgressSoon()
		}
	})
}

// Acquit is Clear for a suspect that has proved to be no worker.
func (d *Detector) Acquit() {
	if d.Clear(); d.outsiders.Load() < trustAfter {
		d.outsiders.Add(1)
	}
}

// Clear follows Suspect, when the wait is over.
func (d *Detector) Clear() { d.suspects.Add(-1) }

func (d *Detector) identifyAll() {
	if d.identify.Load() == nil {
		return
	}
	if c := d.identify.Swap(nil); c != nil {
		close(*c)
	}
}

// Enter is for a suspect that has proved to be a worker. If that is not yet in a wait, it counts as in one
// until Leave. An eager waiter helps without waiting for a stall.
func (d *Detector) Enter(outermost, eager bool) *Waiter {
	if outermost {
		d.waiters.Add(1)
	}
	d.outsiders.Store(0)
	d.identifyAll()
	w := &Waiter{Stalled: make(chan struct{}, 1), eager: eager}
	w.node.Value = w
	return w
}

// Leave follows an outermost Enter.
func (d *Detector) Leave() { d.waiters.Add(-1) }

// Sleep counts w as asleep, until Wake.
func (d *Detector) Sleep(w *Waiter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sleepers.PushBack(&w.node)
	d.asleep.Add(1)
	d.tellOfMoves(w)
	d.check()
}

// Wake follows Sleep.
func (d *Detector) Wake(w *Waiter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.remove(w)
}

func (d *Detector) remove(w *Waiter) {
	if d.sleepers.Remove(&w.node) {
		d.asleep.Add(-1)
	}
}

// Changed follows anything that may give a stalled worker something to do, such as a new job. It counts
// the change and then the sleepers; Sleep does so the other way round.
func (d *Detector) Changed() {
	if d.waiters.Load() != 0 {
		d.changed()
	}
}

func (d *Detector) changed() {
	if d.changes.Add(1); int(d.asleep.Load()) >= d.Workers() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.check()
	}
}

// Rescheduled follows a change of a job's due time, for which an eager waiter may have set a timer.
func (d *Detector) Rescheduled() {
	if d.waiters.Load() == 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.moves++
	for w := range d.sleepers.All() {
		d.tellOfMoves(w)
	}
}

// tellOfMoves is for the holder of mu.
func (d *Detector) tellOfMoves(w *Waiter) {
	if w.eager && w.moves != d.moves {
		w.moves = d.moves
		w.Nudge()
	}
}

// WorkerLeft follows a fall in the number of workers, which may leave only waiting ones.
func (d *Detector) WorkerLeft() {
	if int(d.suspects.Load()) >= d.Workers() {
		d.identifyAll()
		d.mu.Lock()
		defer d.mu.Unlock()
		d.check()
	}
}

// check wakes the sleepers if every worker is in a wait, all at once so that they work in parallel. One
// that has found nothing to do sleeps on until every worker is asleep and something has changed. The caller
// holds mu.
func (d *Detector) check() {
	workers := d.Workers()
	if int(d.waiters.Load()) < workers {
		return
	}
	now, allAsleep := d.changes.Load()+1, d.sleepers.Len() >= workers
	var stale []*Waiter
	for w := range d.sleepers.All() {
		if w.tried == 0 || allAsleep && w.tried != now {
			stale = append(stale, w)
		}
	}
	for _, w := range stale {
		w.tried = now
		d.remove(w)
		w.Nudge()
	}
}

// Nudge tells w to help.
func (w *Waiter) Nudge() { park.Signal(w.Stalled) }
