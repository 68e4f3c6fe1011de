// Command mutants shows that the explorer's checks bite. It plants one fault at a time in a copy of
// the library, and fails unless the explorer's quick form catches each.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/executor/executor/conformance/explore/instrument"
)

var (
	pattern = flag.String("run", "", "plant only the faults that match this `regexp`")
	hinted  = flag.Bool("hinted", false, "try only the scenarios that each fault names")
	verbose = flag.Bool("v", false, "tell the schedule that catches each fault")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	selected, err := regexp.Compile(*pattern)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !selected.MatchString(f.name) })
	if len(chosen) == 0 {
		return fmt.Errorf("-run %q matches no fault", *pattern)
	}
	program, err := build(ctx, chosen)
	if err != nil {
		return err
	}
	defer program.Remove()

	errs := make([]error, len(chosen))
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range chosen {
		g.Go(func() error {
			catch, err := f.hunt(ctx, program)
			switch {
			case err != nil:
				errs[i] = fmt.Errorf("%s: %w", f.name, err)
			case *verbose:
				fmt.Printf("%s\n%s\n", f.name, catch.report)
			default:
				fmt.Printf("%-38s %s: %.70s\n", f.name, catch.scenario, catch.symptom)
			}
			return nil
		})
	}
	if err := errors.Join(g.Wait(), errors.Join(errs...)); err != nil {
		return err
	}
	fmt.Printf("all %d faults were caught\n", len(chosen))
	return nil
}

// build compiles the scenarios with the faults planted. The caller removes the program.
func build(ctx context.Context, faults []fault) (instrument.Program, error) {
	source, err := instrument.Load(ctx)
	if err == nil {
		source, err = plant(source, faults)
	}
	if err != nil {
		return instrument.Program{}, err
	}
	return source.Build(ctx)
}

// catch is a scenario's failure.
type catch struct{ scenario, symptom, report string }

// hunt returns the first catch of the fault. It counts only if the scenario passes without the fault.
func (f fault) hunt(ctx context.Context, program instrument.Program) (*catch, error) {
	c, err := firstCatch(ctx, program, f.name, f.scenario)
	if c == nil && err == nil && !*hinted {
		c, err = firstCatch(ctx, program, f.name, ".")
	}
	if err != nil {
		return nil, err
	}
	if c == nil {
		return nil, errors.New("no scenario catches it")
	}
	control, err := firstCatch(ctx, program, "", "^"+c.scenario+"$")
	if control != nil {
		return nil, fmt.Errorf("%s fails without the fault too", c.scenario)
	}
	return c, err
}

var failure = regexp.MustCompile(`(?m)^FAIL (\S+): (.*)(?s:.*)`)

// firstCatch explores the scenarios that match pattern with the named fault, until one fails.
func firstCatch(ctx context.Context, program instrument.Program, fault, pattern string) (*catch, error) {
	out, err := program.Command(ctx, "-failfast", "-long=false", "-fault", fault, "-run", pattern).CombinedOutput()
	if m := failure.FindSubmatch(out); m != nil {
		return &catch{string(m[1]), string(m[2]), string(m[0])}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, out)
	}
	return nil, nil
}
