package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
)

// match is the rounds that are played at the same time: one, or two that feed each other.
type match []*round

// newMatch makes a match. If busy is set, it is played beside three computing goroutines for each processor.
func newMatch(lasting context.Context, rng *rand.Rand, tasks int, busy bool) (m match, err error) {
	// Many rounds are short, because a pool's start and end are its hardest moments.
	size := min(oneOf(rng, 0, 0, 0, 200, 200, 2000, 2000, 50_000), tasks/100)
	if busy {
		size = 500
	}
	for range oneOf(rng, 1, 1, 2) {
		r, err := newRound(lasting, rand.New(rand.NewPCG(rng.Uint64(), 0)), size, busy)
		if m = append(m, r); err != nil {
			return m, err
		}
	}
	m[0].peer, m[len(m)-1].peer = m[len(m)-1], m[0]
	return m, nil
}

func (m match) String() string {
	var titles []string
	for _, r := range m {
		titles = append(titles, r.title)
	}
	return strings.Join(titles, "; with ")
}

// play audits the rounds only when all are over, since the tasks of each write to the other's ledger.
func (m match) play(sum *totals) (err error) {
	if m[0].busy {
		defer keepBusy()()
	}
	var rounds sync.WaitGroup
	for _, r := range m {
		rounds.Go(r.play)
	}
	rounds.Wait()
	for _, r := range m {
		err = errors.Join(err, r.settle(sum))
	}
	return err
}

func keepBusy() (stop func()) {
	var stopped atomic.Bool
	var computing sync.WaitGroup
	for range 3 * runtime.GOMAXPROCS(0) {
		computing.Go(func() {
			for !stopped.Load() {
				continue
			}
		})
	}
	return func() {
		stopped.Store(true)
		computing.Wait()
	}
}
