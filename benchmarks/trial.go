package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

var background = context.Background()

// A slot is one task's own cache line, so that marking it contends with nothing.
type slot struct {
	runs int64
	late time.Duration
	_    [48]byte
}

// A trial is one contender's turn at one case. Tasks 0 to n-1 must each be marked exactly once.
type trial struct {
	n       int
	slots   []slot
	work    func(i int) // the tasks' body; nil for near-empty tasks
	figures figures

	// What the case itself spent on waiting inside timed, which is not charged to the contender.
	idleWall, idleCPU time.Duration

	failOnce sync.Once
	err      error
}

func newTrial(n int) *trial {
	t := &trial{n: n, slots: make([]slot, n), figures: figures{}}
	clear(t.slots) // takes the page faults now
	return t
}

// do is task i.
func (t *trial) do(i int) {
	t.slots[i].runs++
	if t.work != nil {
		t.work(i)
	}
}

// check fails the trial if err is not nil. Any goroutine may call it.
func (t *trial) check(err error) {
	if err != nil {
		t.failOnce.Do(func() { t.err = err })
	}
}

// timed measures f, which must return only once every task has ended.
func (t *trial) timed(f func()) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	startCPU, start := cpuTime(), time.Now()
	f()
	wall, cpu := time.Since(start), cpuTime()-startCPU
	runtime.ReadMemStats(&after)
	n := float64(t.n)
	t.figures[wallTime] = float64(wall-t.idleWall) / n
	t.figures[cpuPerOp] = float64(max(0, cpu-t.idleCPU)) / n
	t.figures[allocs] = float64(after.Mallocs-before.Mallocs) / n
}

// recordLateness adds the percentiles of the slots' late fields to the figures.
func (t *trial) recordLateness() {
	late := prebuild(t, func(i int) time.Duration { return t.slots[i].late })
	slices.Sort(late)
	for m, q := range map[metric]float64{p50: 0.5, p99: 0.99, p999: 0.999} {
		t.figures[m] = float64(late[int(q*float64(t.n))]) / float64(time.Microsecond)
	}
}

func (t *trial) verify() error {
	if t.err != nil {
		return t.err
	}
	for i := range t.slots {
		if runs := t.slots[i].runs; runs != 1 {
			return fmt.Errorf("task %d of %d ran %d times", i, t.n, runs)
		}
	}
	if len(t.figures) == 0 {
		return errors.New("nothing was timed")
	}
	return nil
}

// prebuild makes one value per task. Cases build their closures with it before the clock starts,
// each in the signature that its contender takes, so that nobody pays for an adapter.
func prebuild[T any](t *trial, build func(i int) T) []T {
	out := make([]T, t.n)
	for i := range out {
		out[i] = build(i)
	}
	return out
}

func (t *trial) plain(i int) func()                  { return func() { t.do(i) } }
func (t *trial) withCtx(i int) func(context.Context) { return func(context.Context) { t.do(i) } }
func (t *trial) withErr(i int) func() error          { return func() error { t.do(i); return nil } }
func (t *trial) withValue(i int) func() int          { return func() int { t.do(i); return i } }

func (t *trial) withCtxErr(i int) func(context.Context) error {
	return func(context.Context) error { t.do(i); return nil }
}

func (t *trial) callable(i int) func(context.Context) (int, error) {
	return func(context.Context) (int, error) { t.do(i); return i, nil }
}

// spread calls f for 0 to n-1, in contiguous shares on the given number of goroutines, and waits.
func spread(n, goroutines int, f func(i int)) {
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			for i, end := g*n/goroutines, (g+1)*n/goroutines; i < end; i++ {
				f(i)
			}
		})
	}
	wg.Wait()
}

// must is for constructors, which fail only if a case is written wrongly.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
