package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

var background = context.Background()

// A slot is one task's own cache line, so that marking it contends with nothing.
type slot struct {
	runs     int64
	late     time.Duration
	overtime bool // it ran after the clock had stopped
	skipped  bool // it was never submitted, because time had run out
	_        [46]byte
}

// A trial is one contender's turn at one case. Tasks 0 to n-1 must each be marked exactly once, but
// for those that it skips when time runs out.
type trial struct {
	n       int
	load    load
	limit   time.Duration
	slots   []slot
	work    func(i int) // the tasks' body; nil for near-empty tasks
	figures map[metric]float64
	over    atomic.Bool // the clock has stopped

	failOnce sync.Once // guards err
	err      error
}

func newTrial(n int, l load, limit time.Duration) *trial {
	t := &trial{n: n, load: l, limit: limit, slots: make([]slot, n), figures: map[metric]float64{}}
	clear(t.slots) // takes the page faults now
	return t
}

// do is task i.
func (t *trial) do(i int) {
	t.slots[i].runs++
	t.slots[i].overtime = t.over.Load()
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

// timed measures f beside the trial's load. f must return only once every task that it submitted has
// ended. At the time limit the clock and the load stop, so that what is left ends at an idle
// process's speed, and only the tasks that had started count.
func (t *trial) timed(f func()) {
	var before, after runtime.MemStats
	var wall, cpu time.Duration
	runtime.GC()
	runtime.ReadMemStats(&before)
	awaitLoad := t.load.start(&t.over)
	startCPU, start := cpuTime(), time.Now()
	stopClock := sync.OnceFunc(func() {
		wall, cpu = time.Since(start), cpuTime()-startCPU
		t.over.Store(true)
	})
	limit := time.AfterFunc(t.limit, stopClock)
	f()
	stopClock()
	cutShort := !limit.Stop()
	awaitLoad()
	runtime.ReadMemStats(&after)
	submitted, inTime := t.n, t.n
	if cutShort {
		submitted = t.count(func(s *slot) bool { return !s.skipped })
		inTime = t.count(func(s *slot) bool { return s.runs > 0 && !s.overtime })
	}
	t.figures[wallTime] = float64(wall) / float64(max(1, inTime))
	t.figures[allocs] = float64(after.Mallocs-before.Mallocs) / float64(max(1, submitted))
	if t.load == idle { // a load's share cannot be told apart
		t.figures[cpuPerOp] = float64(cpu) / float64(max(1, inTime))
	}
}

func (t *trial) count(match func(*slot) bool) (n int) {
	for i := range t.slots {
		if match(&t.slots[i]) {
			n++
		}
	}
	return n
}

// ran is the number of tasks that were marked.
func (t *trial) ran() int { return t.count(func(s *slot) bool { return s.runs > 0 }) }

// recordLateness adds the percentiles of the slots' late fields to the figures.
func (t *trial) recordLateness() {
	var late []time.Duration
	for i := range t.slots {
		if !t.slots[i].skipped {
			late = append(late, t.slots[i].late)
		}
	}
	slices.Sort(late)
	t.figures[p50], t.figures[p99] = float64(late[len(late)/2]), float64(late[len(late)*99/100])
}

func (t *trial) verify() error {
	if t.err != nil {
		return t.err
	}
	for i := range t.slots {
		if s := &t.slots[i]; s.skipped && s.runs != 0 || !s.skipped && s.runs != 1 {
			return fmt.Errorf("task %d of %d ran %d times", i, t.n, s.runs)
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

// batches yields successive ranges of at most size tasks between from and to. When time runs out it
// skips the rest, though never the first.
func (t *trial) batches(from, to, size int) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from < to {
			end := min(from+size, to)
			more := yield(from, end)
			if from = end; !more || t.over.Load() {
				break
			}
		}
		for ; from < to; from++ {
			t.slots[from].skipped = true
		}
	}
}

// tasks yields each task's number until time runs out.
func (t *trial) tasks() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range t.batches(0, t.n, 1) {
			if !yield(i) {
				return
			}
		}
	}
}

// spreadBatches calls f for each batch, in contiguous shares on the given number of goroutines, and waits.
func (t *trial) spreadBatches(goroutines, size int, f func(from, to int)) {
	share := func(g int) int { return min(t.n, int(int64((t.n+size-1)/size)*int64(g)/int64(goroutines))*size) }
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			for from, to := range t.batches(share(g), share(g+1), size) {
				f(from, to)
			}
		})
	}
	wg.Wait()
}

// spread calls f for each task, in contiguous shares on the given number of goroutines, and waits.
func (t *trial) spread(goroutines int, f func(i int)) {
	const batch = 32 // so that looking at the time limit costs the quickest cases nothing
	t.spreadBatches(goroutines, batch, func(from, to int) {
		for i := from; i < to; i++ {
			f(i)
		}
	})
}

// must is for constructors, which fail only if a case is written wrongly.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
