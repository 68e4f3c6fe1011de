package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// report renders the results as Markdown.
func report(res results, verbose bool) string {
	out := fmt.Sprintf("%s. Medians of up to %d rounds at scale %g. A ratio above 1 means that executor is faster.\n\n",
		res.Machine, res.Rounds, res.Scale)
	out += header("case", string(wallTime), string(cpuPerOp), "fastest library", "its ns/op", "ratio", "vs channel", "target", "result")
	for _, c := range res.Cases {
		out += ratioRow(c)
	}
	if mean := res.executeMean(anyLibrary); !math.IsNaN(mean) {
		g := faster(executeMeanTarget, anyLibrary)
		out += row("**execute, geometric mean**", "", "", "", "", times(mean), times(res.executeMean(channelName)),
			g.String(), verdict(mean, mean >= g.Bound))
	}
	for _, c := range res.Cases {
		if verbose || len(c.Show) > 0 || !slices.ContainsFunc(c.Entries, func(e entry) bool { return e.Role == subject }) {
			out += "\n" + details(c)
		}
	}
	return out
}

func ratioRow(c caseResult) string {
	us, _ := c.find(oursName, cpuPerOp)
	best, _ := c.find(anyLibrary, wallTime)
	var targets, verdicts []string
	for _, g := range c.Targets {
		value, met := c.judge(g)
		targets = append(targets, g.String())
		verdicts = append(verdicts, verdict(value, met))
	}
	return row(c.Name, us.cell(wallTime), us.cell(cpuPerOp), best.Name, best.cell(wallTime),
		times(c.ratio(anyLibrary, wallTime)), times(c.ratio(channelName, wallTime)),
		strings.Join(targets, "; "), strings.Join(verdicts, "; "))
}

// details is a table of every contender in one case.
func details(c caseResult) string {
	metrics := []metric{wallTime, cpuPerOp, allocs}
	for _, m := range c.Show {
		if !slices.Contains(metrics, m) {
			metrics = append(metrics, m)
		}
	}
	line := func(first string, cell func(metric) string) []string {
		cells := []string{first}
		for _, m := range metrics {
			cells = append(cells, cell(m))
		}
		return cells
	}
	out := header(line(c.Name, func(m metric) string { return string(m) })...)
	for _, e := range c.Entries {
		out += row(line(e.Name, e.cell)...)
	}
	return out
}

func (e entry) cell(m metric) string {
	switch v, ok := e.Figures[m]; {
	case !ok:
		return ""
	case v < 10:
		return fmt.Sprintf("%.2f", v)
	default:
		return fmt.Sprintf("%.0f", v)
	}
}

func times(ratio float64) string {
	if math.IsNaN(ratio) {
		return ""
	}
	return fmt.Sprintf("%.2fx", ratio)
}

func verdict(value float64, met bool) string {
	switch {
	case math.IsNaN(value):
		return "not run"
	case met:
		return fmt.Sprintf("met (%.2f)", value)
	}
	return fmt.Sprintf("**missed** (%.2f)", value)
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func header(cells ...string) string {
	return row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}
