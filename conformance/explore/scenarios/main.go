// Command scenarios holds the races that are explored. It works only as package instrument builds
// it, so run it through the explore command. Its own channels and contexts are rewritten too.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/executor/executor/conformance/explore/sched"
)

var (
	quick = sched.Budget{Bound: 1, Systematic: 1_500, Random: 1_000}
	long  = sched.Budget{Bound: 2, Systematic: 10_000, Random: 10_000}
)

var (
	pattern  = flag.String("run", "", "run only the scenarios that match this `regexp`")
	list     = flag.Bool("list", false, "print the scenarios' names and run none")
	isLong   = flag.Bool("long", os.Getenv("CONFORMANCE") == "long", "use the long form's budget, as CONFORMANCE=long does")
	failFast = flag.Bool("failfast", false, "stop at the first scenario that fails")
	override sched.Budget
	schedule sched.Schedule
)

func main() {
	flag.IntVar(&override.Bound, "bound", 0, "try every schedule with up to this many `preemptions`, or with -1 for no bound")
	flag.IntVar(&override.Systematic, "systematic", 0, "go on to higher bounds up to this many `executions` of each scenario")
	flag.IntVar(&override.Random, "random", 0, "random `executions` of each scenario")
	flag.Uint64Var(&override.Seed, "seed", 1, "the seed of the random executions")
	flag.Var(&schedule, "replay", "run this `schedule` once, and tell what happens")
	flag.StringVar(&sched.Fault, "fault", "", "switch on the planted fault with this `name`, in a build by the mutants command")
	flag.Parse()
	runtime.GOMAXPROCS(1) // a pool sizes its counters by this, and a schedule must replay anywhere
	debug.SetGCPercent(400)
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	if reflect.TypeFor[sync.Mutex]() != reflect.TypeFor[sched.Mutex]() {
		return errors.New("this build is not instrumented; use go run ./explore")
	}
	selected, err := regexp.Compile(*pattern)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	programs := slices.DeleteFunc(allPrograms(), func(p program) bool { return !selected.MatchString(p.name) })
	if len(programs) == 0 || schedule != nil && len(programs) > 1 {
		return fmt.Errorf("-run %q matches %d scenarios", *pattern, len(programs))
	}
	failed := 0
	for _, p := range programs {
		switch {
		case *list:
			fmt.Println(p.name)
		case *failFast && failed > 0:
		case schedule != nil && !p.replay(schedule), schedule == nil && !p.explore():
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("scenarios failed: %d", failed)
	}
	return nil
}

// program is a scenario on one kind of queue.
type program struct {
	name string
	run  func()
}

func (p program) explore() (passed bool) {
	b := quick
	if *isLong {
		b = long
	}
	r := sched.Explore(p.run, sched.Budget{
		Bound:      cmp.Or(override.Bound, b.Bound),
		Systematic: cmp.Or(override.Systematic, b.Systematic),
		Random:     cmp.Or(override.Random, b.Random),
		Seed:       override.Seed,
	})
	if r.Failure == "" {
		fmt.Printf("ok   %s: %d executions, complete to preemption bound %d\n", p.name, r.Executions, r.Bound)
		return true
	}
	if p.replay(r.Schedule) {
		fmt.Printf("FAIL %s: %s (and passed when replayed)\n", p.name, r.Failure)
	}
	fmt.Printf("found in execution %d; to replay: go run ./explore -run '^%s$' -replay %s\n", r.Executions, p.name, r.Schedule)
	return false
}

func (p program) replay(s sched.Schedule) (passed bool) {
	failure, story := sched.Replay(p.run, s)
	if failure == "" {
		fmt.Printf("ok   %s\n%s", p.name, story)
	} else {
		fmt.Printf("FAIL %s: %s\n%s", p.name, failure, story)
	}
	return failure == ""
}
