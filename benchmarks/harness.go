package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/klauspost/cpuid/v2"
)

// A role says how a contender counts in the report.
type role string

const (
	subject  role = "subject"  // this library
	library  role = "library"  // a candidate for "fastest library"
	baseline role = "baseline" // hand-written code or the runtime
)

const (
	oursName    = "executor"
	channelName = "channel"
)

// A contender is one way to do a case's work.
type contender struct {
	name string
	role role
	run  func(*trial)
}

func ours(run func(*trial)) contender { return contender{oursName, subject, run} }

// A benchCase is one job, done by each of its contenders.
type benchCase struct {
	name       string
	headline   string // its label in the chart; empty leaves it out
	n          int    // tasks per trial at scale 1
	procs      int    // GOMAXPROCS; 0 leaves it alone
	maxRounds  int    // caps -rounds for a slow case; 0 is no cap
	targets    []target
	show       []metric // reported for every contender, after the ratios
	contenders []contender
}

func measureAll(cases []benchCase, cfg config, progress io.Writer) (results, error) {
	if cfg.rounds < 1 || !(cfg.scale > 0) {
		return results{}, fmt.Errorf("-rounds (%d) and -scale (%g) must be positive", cfg.rounds, cfg.scale)
	}
	res := results{Rounds: cfg.rounds, Scale: cfg.scale, Machine: fmt.Sprintf("%s, %d CPUs, GOMAXPROCS %d, %s %s/%s",
		cmp.Or(cpuid.CPU.BrandName, "unknown processor"), runtime.NumCPU(), runtime.GOMAXPROCS(0),
		runtime.Version(), runtime.GOOS, runtime.GOARCH)}
	for _, c := range cases {
		c.contenders = slices.DeleteFunc(slices.Clone(c.contenders), func(k contender) bool { return !cfg.only.MatchString(k.name) })
		if !cfg.run.MatchString(c.name) || len(c.contenders) == 0 {
			continue
		}
		start := time.Now()
		r, err := c.measure(cfg.rounds, cfg.scale)
		if err != nil {
			return res, err
		}
		res.Cases = append(res.Cases, r)
		_, _ = fmt.Fprintf(progress, "%s: %.1fs\n", c.name, time.Since(start).Seconds())
	}
	if len(res.Cases) == 0 {
		return res, errors.New("nothing matches -run and -only")
	}
	return res, nil
}

// measure runs the contenders in turn, so that drift in the machine's speed falls on all alike. The
// order is shuffled, because each inherits the garbage collector's pacing from the one before.
func (c benchCase) measure(rounds int, scale float64) (caseResult, error) {
	if c.procs > 0 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(c.procs))
	}
	rounds = min(rounds, cmp.Or(c.maxRounds, rounds))
	res := caseResult{Name: c.name, Headline: c.headline, Targets: c.targets, Show: c.show}
	samples := make([][]figures, len(c.contenders))
	order := rand.New(rand.NewPCG(1, 1))
	for range rounds {
		for _, i := range order.Perm(len(c.contenders)) {
			t := newTrial(max(1, int(float64(c.n)*scale)))
			c.contenders[i].run(t)
			if err := t.verify(); err != nil {
				return res, fmt.Errorf("%s, %s: %w", c.name, c.contenders[i].name, err)
			}
			samples[i] = append(samples[i], t.figures)
		}
	}
	for i, k := range c.contenders {
		res.Entries = append(res.Entries, entry{k.name, k.role, medians(samples[i])})
	}
	return res, nil
}

func medians(samples []figures) figures {
	out := figures{}
	for m := range samples[0] {
		values := make([]float64, len(samples))
		for i, s := range samples {
			values[i] = s[m]
		}
		slices.Sort(values)
		out[m] = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return out
}
