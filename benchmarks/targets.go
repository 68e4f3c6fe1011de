package main

// anyLibrary stands for the best library where a contender's name is expected.
const anyLibrary = "library"

// A condition says when a target applies.
type condition int

const (
	whenIdle condition = iota
	whenFar            // idle, in the rounds in which the cores were far apart
	whenBusy           // under either load
	always
	never // the comparison is only reported
)

// A target is either a least ratio of another contender's figure to ours or, with no Against, a
// ceiling on our figure. Where a ratio's target does not apply, the ratio is reported without it.
type target struct {
	Against string `json:",omitempty"`
	Metric  metric
	Bound   float64
	When    condition
}

func faster(ratio float64, against string) target {
	return target{Against: against, Metric: wallTime, Bound: ratio}
}

func atMost(bound float64, m metric) target { return target{Metric: m, Bound: bound} }
func shown(m metric, against string) target { return target{Against: against, Metric: m, When: never} }

func (g target) when(c condition) target {
	g.When = c
	return g
}

var (
	noSlower         = []target{faster(1, anyLibrary)}
	twiceAsFast      = []target{faster(2, anyLibrary)}
	twiceEvenWhenFar = []target{faster(2, anyLibrary), faster(2, anyLibrary).when(whenFar)}
	// promptly asks for a median within ten times a channel's in a busy process.
	promptly = []target{{Against: channelName, Metric: p50, Bound: 0.1, When: whenBusy}, shown(p99, channelName)}
)

func (g target) appliesUnder(l load) bool {
	switch g.When {
	case whenIdle, whenFar:
		return l == idle
	case whenBusy:
		return l != idle
	}
	return g.When == always
}
