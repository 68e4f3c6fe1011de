package main

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// Importing ants starts its default pool's goroutines.
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

func TestEveryCaseRuns(t *testing.T) {
	for _, c := range allCases() {
		t.Run(c.name, func(t *testing.T) {
			res, err := c.measure(1, 0.002)
			require.NoError(t, err)
			for _, g := range c.targets {
				if g.Against != "" {
					_, found := res.find(g.Against, g.Metric)
					require.True(t, found, "target %v names no contender", g)
				}
			}
		})
	}
}

func TestTaskCheckFails(t *testing.T) {
	for want, runs := range map[string][]int{"task 1 of 3 ran 0 times": {0, 2}, "task 2 of 3 ran 2 times": {0, 1, 2, 2}} {
		c := benchCase{name: "faulty", n: 3, contenders: []contender{ours(func(t *trial) {
			t.timed(func() {
				for _, i := range runs {
					t.do(i)
				}
			})
		})}}
		_, err := c.measure(1, 1)
		require.ErrorContains(t, err, want)
	}
}

func TestRatioRow(t *testing.T) {
	c := caseResult{Name: "x", Targets: []target{faster(2, anyLibrary), faster(1, channelName), faster(1, "absent")}, Entries: []entry{
		{oursName, subject, figures{wallTime: 100, cpuPerOp: 150}},
		{"slow", library, figures{wallTime: 900}},
		{"quick", library, figures{wallTime: 300}},
		{channelName, baseline, figures{wallTime: 50}},
	}}
	require.Equal(t, "| x | 100 | 150 | quick | 300 | 3.00x | 0.50x | 2x library; 1x channel; 1x absent | met (3.00); **missed** (0.50); not run |\n", ratioRow(c))
}

func TestSavedResultsGiveTheSameReportAndAChart(t *testing.T) {
	saved, svg := filepath.Join(t.TempDir(), "r.json"), filepath.Join(t.TempDir(), "r.svg")
	var first, second strings.Builder
	require.NoError(t, run(config{run: regexp.MustCompile("^execute/"), only: regexp.MustCompile("executor|pond-go"),
		rounds: 2, scale: 0.002, json: saved}, &first, io.Discard))
	require.NoError(t, run(config{from: saved, chart: svg}, &second, io.Discard))
	require.Contains(t, first.String(), "geometric mean")
	require.Equal(t, first.String(), second.String())

	data, err := os.ReadFile(svg)
	require.NoError(t, err)
	var drawing struct {
		Rects []struct{} `xml:"rect"`
	}
	require.NoError(t, xml.Unmarshal(data, &drawing))
	require.Len(t, drawing.Rects, 1+len(executeShapes))
	require.NotContains(t, string(data), "%!")
}
