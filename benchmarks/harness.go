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

const (
	usualRounds = 7
	fewRounds   = 3
	// defaultLimit spans several of the 10 ms slices of each computing goroutine.
	defaultLimit = 300 * time.Millisecond
)

// A benchCase is one job, done by each of its contenders.
type benchCase struct {
	name       string
	headline   string // its label in the chart; empty leaves it out
	n          int    // tasks per trial at scale 1
	procs      int    // GOMAXPROCS; 0 leaves it alone
	slow       int    // multiplies the time limit, and has the case run fewer rounds; 0 for most
	targets    []target
	contenders []contender
}

func measureAll(cases []benchCase, cfg config, progress io.Writer) (results, error) {
	if cfg.rounds < 0 || !(cfg.scale > 0) || cfg.limit <= 0 {
		return results{}, fmt.Errorf("-rounds (%d), -scale (%g) and -limit (%v) must be positive", cfg.rounds, cfg.scale, cfg.limit)
	}
	loads, err := parseLoads(cfg.loads)
	if err != nil {
		return results{}, err
	}
	res := results{Scale: cfg.scale, Limit: cfg.limit, Machine: fmt.Sprintf("%s, %d CPUs, GOMAXPROCS %d, %s %s/%s",
		cmp.Or(cpuid.CPU.BrandName, "unknown processor"), runtime.NumCPU(), runtime.GOMAXPROCS(0),
		runtime.Version(), runtime.GOOS, runtime.GOARCH)}
	for _, l := range loads {
		for _, c := range cases {
			c.contenders = slices.DeleteFunc(slices.Clone(c.contenders), func(k contender) bool { return !cfg.only.MatchString(k.name) })
			if !cfg.run.MatchString(c.name) || len(c.contenders) == 0 {
				continue
			}
			start := time.Now()
			r, err := c.measure(l, cfg)
			if err != nil {
				return res, err
			}
			res.Cases = append(res.Cases, r)
			_, _ = fmt.Fprintf(progress, "%s, %s: %.1fs\n", c.name, l, time.Since(start).Seconds())
		}
	}
	if len(res.Cases) == 0 {
		return res, errors.New("nothing matches -run and -only")
	}
	return res, nil
}

// measure runs the contenders in turn, so that drift in the machine's speed falls on all alike. The
// order is shuffled, because each inherits the garbage collector's pacing from the one before.
func (c benchCase) measure(l load, cfg config) (caseResult, error) {
	if c.procs > 0 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(c.procs))
	}
	rounds := usualRounds
	if c.slow > 0 || l != idle {
		rounds = fewRounds
	}
	res := caseResult{Name: c.name, Load: l, Headline: c.headline, Targets: c.targets}
	for _, k := range c.contenders {
		res.Entries = append(res.Entries, entry{k.name, k.role, map[metric]sample{}})
	}
	order := rand.New(rand.NewPCG(1, 1))
	for range cmp.Or(cfg.rounds, rounds) {
		var distances sample
		for _, i := range order.Perm(len(c.contenders)) {
			t := newTrial(max(1, int(float64(c.n)*cfg.scale)), l, cfg.limit*time.Duration(max(1, c.slow)))
			c.contenders[i].run(t)
			if err := t.verify(); err != nil {
				return res, fmt.Errorf("%s, %s, %s: %w", c.name, l, c.contenders[i].name, err)
			}
			for m, v := range t.figures {
				res.Entries[i].Figures[m] = append(res.Entries[i].Figures[m], v)
			}
			if d := coreDistance(); d > 0 {
				distances = append(distances, d)
			}
		}
		if len(distances) == 0 {
			distances = sample{0}
		}
		res.Distances = append(res.Distances, distances.median())
	}
	return res, nil
}
