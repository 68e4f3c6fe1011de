//go:build linux

// Command limits drives the presets to their stated limits under a memory cap, and measures how
// time and memory per item change from a usual size to ten times that.
//
// Each trial runs in a child process whose data segment the kernel caps (RLIMIT_DATA, which on
// Linux covers every private writable mapping). The command fails if a limit gives no clear refusal.
// The ratios are measurements: it prints them, and marks those above 2.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"text/tabwriter"
	"time"
)

// patience is how long one trial may take.
const patience = 5 * time.Minute

var (
	capMiB = flag.Uint64("cap", 8192, "memory cap of each trial, in MiB")
	runs   = flag.Int("runs", 3, "runs at each size, of which the median is printed")
	only   = flag.String("trial", "", "run only this trial, in this process, and print its result as JSON")
	size   = flag.Int("n", 1, "number of items, with -trial")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if *runs < 1 || *size < 1 || flag.NArg() > 0 {
		log.Fatal("usage: limits [-cap MiB] [-runs n], with at least 1 run")
	}
	run := report
	if *only != "" {
		run = runHere
	}
	if err := run(); err != nil {
		log.Fatal("limits: ", err)
	}
}

func runHere() error {
	trial, ok := trials[*only]
	if !ok {
		return fmt.Errorf("there is no trial %q", *only)
	}
	limit := *capMiB << 20
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
		return fmt.Errorf("capping memory: %w", err)
	}
	r, err := measure(trial, *size)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

func runInChild(name string, n int) (r result, err error) {
	self, err := os.Executable()
	if err != nil {
		return r, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stderr bytes.Buffer
	child := exec.CommandContext(ctx, self, "-trial", name, "-n", strconv.Itoa(n), "-cap", strconv.FormatUint(*capMiB, 10))
	child.Stderr = &stderr
	out, err := child.Output()
	if err != nil {
		reason, _, _ := bytes.Cut(stderr.Bytes(), []byte("\n"))
		return r, fmt.Errorf("%d %s under a cap of %d MiB: %w: %s", n, name, *capMiB, cmp.Or(ctx.Err(), err), reason)
	}
	return r, json.Unmarshal(out, &r)
}

func report() error {
	fmt.Printf("Stated limits, under a cap of %d MiB\n", *capMiB)
	for _, name := range []string{queuedTasks, workers} {
		n := trials[name].limit
		r, err := runInChild(name, n)
		if err != nil {
			return err
		}
		fmt.Printf("  %d %s in %v and %d MiB; the next is refused in %v:\n    %s\n",
			n, name, r.Fill.Round(time.Millisecond), r.Bytes>>20, r.RefusedIn, r.Refusal)
	}

	fmt.Printf("\nCost per item, to submit it and later run it (median of %d)\n", *runs)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = fmt.Fprintln(table, "\tusual size\tns\tbytes\tten times\tns\tbytes\ttime ratio\tmemory ratio\t")
	for _, name := range []string{queuedTasks, workers, timers} {
		n := trials[name].usual
		small, err := medianCost(name, n)
		if err != nil {
			return err
		}
		large, err := medianCost(name, 10*n)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(table, "%s\t%d\t%.0f\t%.0f\t%d\t%.0f\t%.0f\t%s\t%s\t\n", name, n, small.ns, small.bytes,
			10*n, large.ns, large.bytes, ratio(large.ns/small.ns), ratio(large.bytes/small.bytes))
	}
	return table.Flush()
}

type cost struct{ ns, bytes float64 }

func medianCost(name string, n int) (cost, error) {
	var times, sizes []float64
	for range *runs {
		r, err := runInChild(name, n)
		if err != nil {
			return cost{}, err
		}
		times, sizes = append(times, float64(r.Fill+r.Drain)/float64(n)), append(sizes, float64(r.Bytes)/float64(n))
	}
	slices.Sort(times)
	slices.Sort(sizes)
	return cost{times[*runs/2], sizes[*runs/2]}, nil
}

func ratio(r float64) string {
	if r > 2 {
		return fmt.Sprintf("%.2f (above 2)", r)
	}
	return fmt.Sprintf("%.2f", r)
}
