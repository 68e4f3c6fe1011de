package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A metric is something measured. Less is always better.
type metric string

const (
	wallTime    metric = "ns/op"
	cpuPerOp    metric = "CPU ns/op"
	allocs      metric = "allocs/op"
	queuedBytes metric = "B/queued task"
	p50         metric = "p50 µs"
	p99         metric = "p99 µs"
	p999        metric = "p99.9 µs"
)

type figures map[metric]float64

// results is what -json saves.
type results struct {
	Machine string
	Rounds  int
	Scale   float64
	Cases   []caseResult
}

type caseResult struct {
	Name     string
	Headline string `json:",omitempty"`
	Targets  []target
	Show     []metric `json:",omitempty"`
	Entries  []entry
}

type entry struct {
	Name    string
	Role    role
	Figures figures
}

// anyLibrary stands for the best library where a contender's name is expected.
const anyLibrary = "library"

// A target is either a least ratio of another contender's figure to ours or, with no Against, a
// ceiling on our figure.
type target struct {
	Against string `json:",omitempty"`
	Metric  metric
	Bound   float64
}

func faster(ratio float64, against string) target { return target{against, wallTime, ratio} }
func atMost(bound float64, m metric) target       { return target{Metric: m, Bound: bound} }

var (
	twiceAsFast = []target{faster(2, anyLibrary)}
	noSlower    = []target{faster(1, anyLibrary)}
)

func (g target) String() string {
	switch {
	case g.Against == "":
		return fmt.Sprintf("≤ %g %s", g.Bound, g.Metric)
	case g.Metric == wallTime:
		return fmt.Sprintf("%gx %s", g.Bound, g.Against)
	}
	return fmt.Sprintf("%gx %s in %s", g.Bound, g.Against, g.Metric)
}

// find returns the named contender, or for anyLibrary the library that is best in m.
func (c caseResult) find(name string, m metric) (entry, bool) {
	found := slices.DeleteFunc(slices.Clone(c.Entries), func(e entry) bool {
		_, measured := e.Figures[m]
		return !measured || e.Name != name && (name != anyLibrary || e.Role != library)
	})
	if len(found) == 0 {
		return entry{}, false
	}
	return slices.MinFunc(found, func(a, b entry) int { return cmp.Compare(a.Figures[m], b.Figures[m]) }), true
}

// ratio says how many times better we are than another contender, or is NaN if either did not run.
func (c caseResult) ratio(against string, m metric) float64 {
	us, ran := c.find(oursName, m)
	them, theyRan := c.find(against, m)
	if !ran || !theyRan {
		return math.NaN()
	}
	return them.Figures[m] / us.Figures[m]
}

// judge returns the figure that g bounds, NaN if it was not measured, and whether g is met.
func (c caseResult) judge(g target) (value float64, met bool) {
	if g.Against != "" {
		value = c.ratio(g.Against, g.Metric)
		return value, value >= g.Bound
	}
	us, ran := c.find(oursName, g.Metric)
	if !ran {
		return math.NaN(), false
	}
	// Ceilings are amortised: a queue segment every few hundred tasks rounds to no allocation.
	value = math.Round(us.Figures[g.Metric]*10) / 10
	return value, value <= g.Bound
}

// executeMean is the geometric mean of the ratios of the Execute shapes, or NaN unless all ran.
func (r results) executeMean(against string) float64 {
	product := 1.0
	for _, s := range executeShapes {
		i := slices.IndexFunc(r.Cases, func(c caseResult) bool { return c.Name == s.name() })
		if i < 0 {
			return math.NaN()
		}
		product *= r.Cases[i].ratio(against, wallTime)
	}
	return math.Pow(product, 1/float64(len(executeShapes)))
}
