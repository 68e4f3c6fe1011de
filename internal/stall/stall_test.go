package stall_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/stall"
)

// pool is a Detector and the figures that it reads.
type pool struct {
	stall.Detector
	workers, idle atomic.Int32
	ended         atomic.Uint64
}

func newPool(workers int32) *pool {
	p := new(pool)
	p.workers.Store(workers)
	p.Workers, p.Progress = func() int { return int(p.workers.Load()) }, p.ended.Load
	return p
}

// sleeper is a worker that has started to wait.
func (p *pool) sleeper(eager bool) *stall.Waiter {
	p.Suspect(&p.idle)
	w := p.Enter(true, eager)
	p.Sleep(w)
	return w
}

// sleepAgain follows a nudge.
func (p *pool) sleepAgain(w *stall.Waiter) {
	p.Wake(w)
	p.Sleep(w)
}

func fired(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestOnlyTheSuspectThatCouldCompleteAStallHasToIdentifyItself(t *testing.T) {
	p := newPool(2)
	first := p.Suspect(&p.idle)
	require.NotNil(t, first)
	require.Nil(t, p.Suspect(&p.idle))
	p.Acquit()
	assert.False(t, fired(first), "the second was an outsider")

	p.idle.Store(1)
	assert.NotNil(t, p.Suspect(&p.idle), "a worker is idle")
	p.Enter(true, false)
	assert.True(t, fired(first), "another has proved to be a worker")
	assert.Nil(t, p.Suspect(&p.idle), "and so must a newcomer")
}

func TestAStallWakesAllItsSleepers(t *testing.T) {
	p := newPool(3)
	a, b := p.sleeper(false), p.sleeper(false)
	p.Changed()
	require.False(t, fired(a.Stalled) || fired(b.Stalled), "a worker is still running")
	c := p.sleeper(false)
	assert.True(t, fired(a.Stalled) && fired(b.Stalled) && fired(c.Stalled))
}

func TestAWorkerThatHasLeftItsWaitDoesNotCount(t *testing.T) {
	p := newPool(2)
	p.Wake(p.sleeper(false))
	p.Leave()
	p.Clear()
	assert.False(t, fired(p.sleeper(false).Stalled))
}

func TestANestedWaitCountsItsWorkerOnce(t *testing.T) {
	p := newPool(2)
	p.Wake(p.sleeper(false))
	inner := p.Enter(false, false)
	p.Sleep(inner)
	assert.False(t, fired(inner.Stalled))
}

func TestASleeperThatFoundNothingWakesOnlyWhenAllSleepAndSomethingHasChanged(t *testing.T) {
	p := newPool(2)
	a, b := p.sleeper(false), p.sleeper(false)
	require.True(t, fired(a.Stalled) && fired(b.Stalled))
	p.sleepAgain(a)
	p.sleepAgain(b)
	require.False(t, fired(a.Stalled) || fired(b.Stalled), "nothing has changed")

	p.Changed()
	require.True(t, fired(a.Stalled) && fired(b.Stalled))

	p.sleepAgain(a)
	p.Changed()
	require.False(t, fired(a.Stalled), "b is still helping")
	p.sleepAgain(b)
	assert.True(t, fired(a.Stalled) && fired(b.Stalled), "the change is not forgotten")
}

func TestTheExitOfTheLastFreeWorkerIsAStall(t *testing.T) {
	for name, wait := range map[string]func(*pool) <-chan struct{}{
		"a suspect": func(p *pool) <-chan struct{} { return p.Suspect(&p.idle) },
		"a waiter":  func(p *pool) <-chan struct{} { return p.sleeper(false).Stalled },
	} {
		p := newPool(2)
		woken := wait(p)
		require.False(t, fired(woken), name)
		p.workers.Store(1)
		p.WorkerLeft()
		assert.True(t, fired(woken), name)
	}
}

func TestOnlyAnEagerWaiterHearsOfANewDueTime(t *testing.T) {
	p := newPool(3)
	eager, patient := p.sleeper(true), p.sleeper(false)
	p.Rescheduled()
	assert.True(t, fired(eager.Stalled))
	assert.False(t, fired(patient.Stalled))

	p.Wake(eager)
	p.Rescheduled()
	p.Sleep(eager)
	assert.True(t, fired(eager.Stalled), "although it was awake")
}

func TestAfterManyOutsidersASuspectIdentifiesItselfOnlyWhenTasksStopEnding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(1)
		identify := p.Suspect(&p.idle)
		for n := 0; identify == nil; identify, n = p.Suspect(&p.idle), n+1 {
			require.Less(t, n, 10_000, "the detector never comes to trust them")
			p.Acquit()
		}
		for range 100 {
			p.ended.Add(1)
			time.Sleep(300 * time.Microsecond)
		}
		require.False(t, fired(identify))
		time.Sleep(3 * time.Millisecond)
		assert.True(t, fired(identify))
	})
}
