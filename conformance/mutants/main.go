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
	source, err := instrument.Load(ctx)
	if err != nil {
		return err
	}

	errs := make([]error, len(chosen))
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range chosen {
		g.Go(func() error {
			catch, err := f.hunt(ctx, source)
			switch {
			case err != nil:
				errs[i] = fmt.Errorf("%s: %w", f.name, err)
			case *verbose:
				fmt.Printf("%s\n%s\n", f.name, catch.report)
			default:
				fmt.Printf("%-36s %s: %.70s\n", f.name, catch.scenario, catch.symptom)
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

// catch is a scenario's failure.
type catch struct{ scenario, symptom, report string }

// hunt returns the first catch of the fault. It counts only if the scenario passes without the fault.
func (f fault) hunt(ctx context.Context, source instrument.Source) (*catch, error) {
	mutant, err := f.plant(source)
	if err != nil {
		return nil, err
	}
	c, err := firstCatch(ctx, mutant, f.scenario, ".")
	if err != nil {
		return nil, err
	}
	if c == nil {
		return nil, errors.New("no scenario catches it")
	}
	control, err := firstCatch(ctx, source, "^"+c.scenario+"$")
	if control != nil {
		return nil, fmt.Errorf("%s fails without the fault too", c.scenario)
	}
	return c, err
}

var failure = regexp.MustCompile(`(?m)^FAIL (\S+): (.*)(?s:.*)`)

// firstCatch builds source and explores the scenarios of one pattern after another, until one fails.
func firstCatch(ctx context.Context, source instrument.Source, patterns ...string) (*catch, error) {
	program, err := source.Build(ctx)
	if err != nil {
		return nil, err
	}
	defer program.Remove()
	for _, pattern := range patterns {
		out, err := program.Command(ctx, "-failfast", "-long=false", "-run", pattern).CombinedOutput()
		if m := failure.FindSubmatch(out); m != nil {
			return &catch{string(m[1]), string(m[2]), string(m[0])}, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%w\n%s", err, out)
		}
	}
	return nil, nil
}
