package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// report renders the results as Markdown, with a table for each load.
func report(res results, verbose bool) string {
	out := fmt.Sprintf("%s. Each figure is a median over the rounds, with its range, at scale %g and a limit of %v. "+
		"A ratio above 1 means that executor is better.\n", res.Machine, res.Scale, res.Limit)
	for _, l := range []load{idle, computes, handlers} {
		cases := slices.DeleteFunc(slices.Clone(res.Cases), func(c caseResult) bool { return c.Load != l })
		if len(cases) == 0 {
			continue
		}
		out += "\n## " + loadDescriptions[l] + "\n\n" +
			header("case", "figure", "executor", "peer", "peer's figure", "ratio", "target", "result", "rounds")
		for _, c := range cases {
			out += targetRows(c)
		}
		if verbose {
			for _, c := range cases {
				out += "\n" + details(c)
			}
		}
	}
	return out
}

// targetRows has a row for each of a case's comparisons.
func targetRows(c caseResult) (out string) {
	name, rounds := "`"+c.Name+"`", describeRounds(c.Distances)
	for _, g := range c.Targets {
		applies := g.appliesUnder(c.Load)
		if !applies && (g.Against == "" || g.When == whenFar) {
			continue
		}
		k := c.compare(g)
		figure, ratio, bound, result := string(g.Metric), "", fmt.Sprintf("≤ %g", g.Bound), verdict(k)
		if g.When == whenFar {
			figure += ", cores far"
		}
		if g.Against != "" {
			ratio, bound = k.judged.format(1, "x"), fmt.Sprintf("%gx", g.Bound)
		}
		if !applies {
			bound, result = "", ""
		}
		out += row(name, figure, g.Metric.format(k.ours), k.peer, g.Metric.format(k.theirs), ratio, bound, result, rounds)
		name, rounds = "", ""
	}
	return out
}

func verdict(k comparison) string {
	switch {
	case len(k.judged) == 0:
		return "not measured"
	case k.met:
		return "met"
	}
	return "**missed**"
}

// describeRounds counts the rounds by how far apart the cores were.
func describeRounds(distances sample) string {
	counts := map[string]int{}
	for _, d := range distances {
		switch {
		case d == 0:
			counts["unknown"]++
		case d > farApart:
			counts["far"]++
		default:
			counts["near"]++
		}
	}
	if counts["unknown"] == len(distances) {
		return fmt.Sprint(len(distances))
	}
	var parts []string
	for _, kind := range []string{"near", "far", "unknown"} {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
		}
	}
	return strings.Join(parts, ", ")
}

// details is a table of every contender in one case.
func details(c caseResult) string {
	metrics := slices.DeleteFunc(slices.Clone(allMetrics), func(m metric) bool { return len(c.Entries[0].Figures[m]) == 0 })
	line := func(first string, cell func(metric) string) []string {
		cells := []string{first}
		for _, m := range metrics {
			cells = append(cells, cell(m))
		}
		return cells
	}
	out := header(line("`"+c.Name+"`", func(m metric) string { return string(m) })...)
	for _, e := range c.Entries {
		out += row(line(e.Name, func(m metric) string { return m.format(e.Figures[m]) })...)
	}
	return out
}

// format gives a time the unit that suits its median.
func (m metric) format(s sample) string {
	switch {
	case len(s) == 0 || !m.isTime():
		return s.format(1, "")
	case s.median() < 1e3:
		return s.format(1, " ns")
	case s.median() < 1e6:
		return s.format(1e3, " µs")
	}
	return s.format(1e6, " ms")
}

// format gives the median and the range, in multiples of unit.
func (s sample) format(unit float64, suffix string) string {
	if len(s) == 0 {
		return ""
	}
	return fmt.Sprintf("%s%s (%s–%s)", number(s.median()/unit), suffix, number(slices.Min(s)/unit), number(slices.Max(s)/unit))
}

func number(v float64) string {
	switch {
	case v >= 10:
		return fmt.Sprintf("%.0f", v)
	case v >= 0.1 || v <= 0:
		return fmt.Sprintf("%.2f", v)
	}
	return fmt.Sprintf("%.*f", 1-int(math.Floor(math.Log10(v))), v) // two significant digits
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func header(cells ...string) string {
	return row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}
