// Command benchmarks times executor beside other Go pools and prints a table of ratios.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"
)

type config struct {
	run, only                     *regexp.Regexp
	loads                         string
	rounds                        int
	limit                         time.Duration
	scale                         float64
	verbose, sweep                bool
	cpuProfile, json, from, chart string
}

func main() {
	log.SetFlags(0)
	cfg := config{run: new(regexp.Regexp), only: new(regexp.Regexp)}
	flag.TextVar(cfg.run, "run", regexp.MustCompile(""), "run the cases whose names match this `regexp`")
	flag.TextVar(cfg.only, "only", regexp.MustCompile(""), "run the contenders whose names match this `regexp`")
	flag.StringVar(&cfg.loads, "load", string(idle), "what else the process does: a `list` of idle, computing and handlers")
	flag.BoolVar(&cfg.sweep, "sweep", false, "run the sweep over submitters and GOMAXPROCS in place of the usual cases")
	flag.IntVar(&cfg.rounds, "rounds", 0, fmt.Sprintf("rounds per case (default %d, or %d under a load and for slow cases)", usualRounds, fewRounds))
	flag.DurationVar(&cfg.limit, "limit", defaultLimit, "the longest that a contender is timed in a round")
	flag.Float64Var(&cfg.scale, "scale", 1, "multiply the number of tasks by this")
	flag.BoolVar(&cfg.verbose, "v", false, "print every contender")
	flag.StringVar(&cfg.cpuProfile, "cpuprofile", "", "write a CPU profile to this `file`")
	flag.StringVar(&cfg.json, "json", "", "save the results to this `file`")
	flag.StringVar(&cfg.from, "from", "", "report the results saved in this `file` and run nothing")
	flag.StringVar(&cfg.chart, "chart", "", "draw the headline ratios in this SVG `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: choose cases with -run", flag.Arg(0))
	}
	if err := run(cfg, os.Stdout, os.Stderr); err != nil {
		log.Fatal(err)
	}
}

func allCases() []benchCase {
	return slices.Concat(productionCases(), executeCases(), featureCases(), refusalCases(), futureCases(),
		groupCases(), keyCases(), timerCases(), roundTripCases(), latencyCases(), memoryCases())
}

func run(cfg config, out, progress io.Writer) error {
	res, err := obtain(cfg, progress)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(out, report(res, cfg.verbose)); err != nil {
		return err
	}
	if cfg.json != "" {
		data, err := json.MarshalIndent(res, "", " ")
		if err != nil {
			return err
		}
		if err := os.WriteFile(cfg.json, data, 0o644); err != nil {
			return err
		}
	}
	if cfg.chart == "" {
		return nil
	}
	svg, err := chart(res)
	if err != nil {
		return err
	}
	return os.WriteFile(cfg.chart, []byte(svg), 0o644)
}

// obtain loads saved results or measures new ones.
func obtain(cfg config, progress io.Writer) (res results, err error) {
	if cfg.from != "" {
		data, err := os.ReadFile(cfg.from)
		if err != nil {
			return res, err
		}
		if err := json.Unmarshal(data, &res); err != nil {
			return res, fmt.Errorf("%s: %w", cfg.from, err)
		}
		return res, nil
	}
	if cfg.cpuProfile != "" {
		f, createErr := os.Create(cfg.cpuProfile)
		if createErr != nil {
			return res, createErr
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		if err := pprof.StartCPUProfile(f); err != nil {
			return res, err
		}
		defer pprof.StopCPUProfile()
	}
	if cfg.sweep {
		return measureAll(sweepCases(), cfg, progress)
	}
	return measureAll(allCases(), cfg, progress)
}
