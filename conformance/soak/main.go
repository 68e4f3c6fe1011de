// Command soak runs random work through random pools and accounts for every task.
//
// Each round makes a pool, feeds it from several goroutines while another resizes and disturbs it,
// shuts it down, and audits the round's ledger. Some rounds are played in pairs whose tasks feed each
// other's pool, and some beside goroutines that keep every processor busy. The seed fixes each round's pool and each
// goroutine's choices; the interleaving is the scheduler's.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

const (
	// patience is how long a round may take. A healthy one takes a fraction of a second.
	patience = time.Minute
	// heapSlack allows for what the runtime keeps, chiefly the records of goroutines that have
	// exited. In a run of 100 million tasks, a leak of one word in every 400 tasks exceeds it.
	heapSlack = 2 << 20
	// busyEvery keeps the rounds beside busy goroutines, which are slow, to a fraction of the time.
	busyEvery = 100
)

func main() {
	log.SetFlags(0)
	tasks := flag.Int("tasks", 1_000_000, "go on until this many tasks have been accepted")
	seed := flag.Uint64("seed", 1, "seed of the random choices")
	flag.Parse()
	if *tasks < 1 || flag.NArg() > 0 {
		log.Fatal("usage: soak [-tasks n] [-seed n], with at least 1 task")
	}
	if _, err := soak(os.Stdout, *tasks, *seed); err != nil {
		log.Fatal("soak: ", err)
	}
}

// soak plays rounds until the pools have accepted the given number of tasks.
func soak(out io.Writer, tasks int, seed uint64) (sum totals, err error) {
	// One context outlives every pool, so that whatever a task leaves attached to it shows.
	lasting, cancel := context.WithCancel(context.Background())
	defer cancel()
	report := log.New(out, "", 0)
	began, heap, goroutines := time.Now(), liveHeap(), runtime.NumGoroutine()

	for n, tenths := uint64(0), 1; sum[accepted] < tasks; n++ {
		m, err := newMatch(lasting, rand.New(rand.NewPCG(seed, n)), tasks, n%busyEvery == busyEvery/2)
		if err == nil {
			err = watch(out, patience, func() error { return m.play(&sum) })
		}
		if err != nil {
			return sum, fmt.Errorf("seed %d, round %d (%v): %w", seed, n, m, err)
		}
		if done := sum[accepted] / max(tasks/10, 1); done >= tenths && sum[accepted] < tasks {
			tenths = done + 1
			report.Printf("%d tasks in %v", sum[accepted], time.Since(began).Round(time.Millisecond))
		}
	}

	// A worker's goroutine is still returning as its pool terminates.
	for deadline := time.Now().Add(patience); runtime.NumGoroutine() > goroutines; runtime.Gosched() {
		if time.Now().After(deadline) {
			dumpStacks(out)
			return sum, fmt.Errorf("%d goroutines at the start and %d at the end", goroutines, runtime.NumGoroutine())
		}
	}
	endHeap := liveHeap()
	if endHeap > heap+heapSlack {
		return sum, fmt.Errorf("the live heap grew from %d to %d bytes", heap, endHeap)
	}
	for what, n := range sum {
		report.Printf("%12d %s", n, totalNames[what])
	}
	report.Printf("ok in %v: none lost, none run twice, bound kept, Stats agree; goroutines %d -> %d, live heap %d -> %d KiB",
		time.Since(began).Round(time.Millisecond), goroutines, runtime.NumGoroutine(), heap>>10, endHeap>>10)
	return sum, nil
}

// watch returns what fn does, or dumps every goroutine's stack if fn takes longer than limit.
func watch(out io.Writer, limit time.Duration, fn func() error) error {
	result := make(chan error, 1)
	go func() { result <- fn() }()
	select {
	case err := <-result:
		return err
	case <-time.After(limit):
		dumpStacks(out)
		return fmt.Errorf("hung for %v", limit)
	}
}

func dumpStacks(out io.Writer) { _ = pprof.Lookup("goroutine").WriteTo(out, 2) }

func liveHeap() uint64 {
	runtime.GC()
	runtime.GC() // the first only moves the contents of each sync.Pool aside
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return m.HeapAlloc
}
