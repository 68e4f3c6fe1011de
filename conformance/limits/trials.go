//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/executor/executor"
)

// The names of the trials.
const (
	queuedTasks = "queued tasks"
	workers     = "workers"
	timers      = "timers"
)

// trial is one kind of item that a pool can hold many of.
type trial struct {
	usual int
	limit int // 0 if the trial does not go that far
	start func(*load) error
}

var trials = map[string]trial{
	queuedTasks: {usual: 1_000_000, limit: 16_777_216, start: (*load).queueTasks},
	workers:     {usual: 50_000, limit: 1_048_576, start: (*load).blockWorkers},
	timers:      {usual: 100_000, start: (*load).setTimers},
}

// load is a pool whose items pile up until the gate opens.
type load struct {
	pool interface {
		executor.Executor
		Close() error
	}
	add  func() error
	gate chan struct{}
	ran  atomic.Int64
}

func (l *load) queueTasks() (err error) {
	if l.pool, err = executor.NewFixed(1); err != nil {
		return err
	}
	l.addTasks(func(context.Context) { l.ran.Add(1) })
	return l.occupyWorker()
}

func (l *load) blockWorkers() (err error) {
	l.pool, err = executor.NewCached()
	l.addTasks(func(context.Context) {
		<-l.gate
		l.ran.Add(1)
	})
	return err
}

// setTimers schedules tasks in no particular order. They soon fall due, so the trial waits for none.
func (l *load) setTimers() error {
	pool, err := executor.NewScheduled(1)
	if err != nil {
		return err
	}
	rng := rand.New(rand.NewPCG(1, 1))
	fire := func(context.Context) (int64, error) { return l.ran.Add(1), nil }
	l.pool, l.add = pool, func() error {
		_, err := executor.Schedule(context.Background(), pool, time.Duration(rng.Int64N(int64(time.Millisecond))), fire)
		return err
	}
	return l.occupyWorker()
}

func (l *load) addTasks(fn func(context.Context)) {
	l.add = func() error { return l.pool.Execute(context.Background(), fn) }
}

func (l *load) occupyWorker() error {
	return l.pool.Execute(context.Background(), func(context.Context) { <-l.gate })
}

// result is what a trial measured.
type result struct {
	Fill, Drain time.Duration
	Bytes       uint64 // of live heap and stacks, with every item in the pool
	Refusal     string // of one item more than the limit
	RefusedIn   time.Duration
}

// measure piles up n items, tries one more if that is the limit, and checks that the n then run.
func measure(t trial, n int) (r result, err error) {
	l := &load{gate: make(chan struct{})}
	if err := t.start(l); err != nil {
		return r, err
	}
	before, began := liveBytes(), time.Now()
	for i := range n {
		if err := l.add(); err != nil {
			return r, fmt.Errorf("item %d was refused: %w", i+1, err)
		}
	}
	r.Fill = time.Since(began)
	r.Bytes = max(liveBytes(), before) - before

	if n == t.limit {
		began = time.Now()
		refusal := l.add()
		if r.RefusedIn = time.Since(began); !errors.Is(refusal, executor.ErrSaturated) {
			return r, errors.Join(errors.New("the item past the limit did not get ErrSaturated"), refusal)
		}
		r.Refusal = refusal.Error()
	}

	began = time.Now()
	close(l.gate)
	err = l.pool.Close()
	r.Drain = time.Since(began)
	if ran := l.ran.Load(); ran != int64(n) {
		return r, fmt.Errorf("%d of %d items ran", ran, n)
	}
	return r, err
}

func liveBytes() uint64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return m.HeapAlloc + m.StackInuse
}
