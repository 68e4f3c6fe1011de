package main

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A metric is something measured. Less is always better, and times are in ns.
type metric string

const (
	wallTime    metric = "time per task"
	cpuPerOp    metric = "CPU per task"
	p50         metric = "median"
	p99         metric = "99th percentile"
	allocs      metric = "allocations per task"
	queuedBytes metric = "bytes per queued task"
)

var allMetrics = []metric{wallTime, cpuPerOp, p50, p99, allocs, queuedBytes}

func (m metric) isTime() bool { return m != allocs && m != queuedBytes }

// A sample has a figure for each round.
type sample []float64

func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// results is what -json saves.
type results struct {
	Machine string
	Scale   float64
	Limit   time.Duration
	Cases   []caseResult
}

type caseResult struct {
	Name      string
	Load      load
	Headline  string `json:",omitempty"`
	Targets   []target
	Distances sample // from coreDistance; 0 for a round in which it is unknown
	Entries   []entry
}

type entry struct {
	Name    string
	Role    role
	Figures map[metric]sample
}

// find returns the named contender, or for anyLibrary the library that is best in m. It returns the
// zero entry if there is none.
func (c caseResult) find(name string, m metric) entry {
	found := slices.DeleteFunc(slices.Clone(c.Entries), func(e entry) bool {
		return len(e.Figures[m]) == 0 || e.Name != name && (name != anyLibrary || e.Role != library)
	})
	if len(found) == 0 {
		return entry{}
	}
	return slices.MinFunc(found, func(a, b entry) int { return cmp.Compare(a.Figures[m].median(), b.Figures[m].median()) })
}

// A comparison is the figures that bear on one target.
type comparison struct {
	peer         string
	ours, theirs sample
	judged       sample // the ratio in each round, or for a ceiling our figure; empty if not measured
	met          bool
}

// compare takes ratios within a round, so that a change in the machine between rounds cancels out.
func (c caseResult) compare(g target) comparison {
	rounds := func(e entry) (kept sample) {
		for round, v := range e.Figures[g.Metric] {
			if g.When != whenFar || c.Distances[round] > farApart {
				kept = append(kept, v)
			}
		}
		return kept
	}
	peer := c.find(g.Against, g.Metric)
	k := comparison{peer: peer.Name, ours: rounds(c.find(oursName, g.Metric)), theirs: rounds(peer)}
	switch {
	case len(k.ours) == 0:
	case g.Against == "":
		// Ceilings are amortised: a queue segment every few hundred tasks rounds to no allocation.
		k.judged, k.met = k.ours, math.Round(k.ours.median()*10)/10 <= g.Bound
	case len(k.theirs) > 0:
		for round, v := range k.theirs {
			k.judged = append(k.judged, max(v, 1)/max(k.ours[round], 1)) // a coarse clock can read 0
		}
		k.met = k.judged.median() >= g.Bound
	}
	return k
}
