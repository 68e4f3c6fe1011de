package main

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// Importing ants starts its default pool's goroutines.
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

// small is a configuration that runs every case once, with few tasks.
func small() config {
	all := regexp.MustCompile("")
	return config{run: all, only: all, loads: string(idle), rounds: 1, scale: 0.002, limit: time.Minute}
}

func TestEveryCaseRuns(t *testing.T) {
	outOfTime := small()
	outOfTime.limit = time.Microsecond
	for _, c := range slices.Concat(allCases(), sweepCases()[:1]) {
		t.Run(c.name, func(t *testing.T) {
			for _, cfg := range []config{small(), outOfTime} {
				res, err := c.measure(idle, cfg)
				require.NoError(t, err)
				require.NotEmpty(t, c.targets)
				for _, g := range c.targets {
					require.NotEmpty(t, res.compare(g.when(always)).judged, "target %v was not measured", g)
				}
			}
		})
	}
}

func TestEachLoadHasItsTable(t *testing.T) {
	cfg := small()
	cfg.run, cfg.loads, cfg.limit = regexp.MustCompile("^roundtrip/execute$"), "computing,handlers", 20*time.Millisecond
	var out strings.Builder
	require.NoError(t, run(cfg, &out, io.Discard))
	require.Contains(t, out.String(), loadDescriptions[computes])
	require.Contains(t, out.String(), loadDescriptions[handlers])
	require.NotContains(t, out.String(), loadDescriptions[idle])
	require.Equal(t, 2, strings.Count(out.String(), "| 0.1x |"))

	cfg.loads = "idle,bussy"
	require.ErrorContains(t, run(cfg, io.Discard, io.Discard), `unknown load "bussy"`)
}

func TestTheLimitEndsASlowContender(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTrial(1000, idle, 10*time.Second+time.Millisecond)
		tr.timed(func() {
			for i := range tr.tasks() {
				time.Sleep(time.Second)
				tr.do(i)
			}
		})
		require.NoError(t, tr.verify())
		require.Equal(t, 11, tr.ran())
		require.InDelta(t, float64(tr.limit)/10, tr.figures[wallTime], 1, "the task that ran after the limit must not count")
	})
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
		cfg := small()
		cfg.scale = 1
		_, err := c.measure(idle, cfg)
		require.ErrorContains(t, err, want)
	}
}

func TestTargetRows(t *testing.T) {
	c := caseResult{
		Name: "x", Load: idle, Distances: sample{50, 190, 50},
		Targets: append(slices.Clone(twiceEvenWhenFar), faster(0.5, channelName).when(whenBusy), faster(1, "absent"), atMost(1, allocs)),
		Entries: []entry{
			{oursName, subject, map[metric]sample{wallTime: {100, 200, 100}, allocs: {2, 2, 2}}},
			{"slow", library, map[metric]sample{wallTime: {900, 100, 900}}},
			{"quick", library, map[metric]sample{wallTime: {300, 300, 400}}},
			{channelName, baseline, map[metric]sample{wallTime: {50, 50, 60}}},
		},
	}
	require.Equal(t, "| `x` "+`| time per task | 100 ns (100–200) | quick | 300 ns (300–400) | 3.00x (1.50–4.00) | 2x | met | 2 near, 1 far |
|  | time per task, cores far | 200 ns (200–200) | quick | 300 ns (300–300) | 1.50x (1.50–1.50) | 2x | **missed** |  |
|  | time per task | 100 ns (100–200) | channel | 50 ns (50–60) | 0.50x (0.25–0.60) |  |  |  |
|  | time per task | 100 ns (100–200) |  |  |  | 1x | not measured |  |
|  | allocations per task | 2.00 (2.00–2.00) |  |  |  | ≤ 1 | **missed** |  |
`, targetRows(c))

	c.Load = computes
	require.Equal(t, "| `x` "+`| time per task | 100 ns (100–200) | quick | 300 ns (300–400) | 3.00x (1.50–4.00) |  |  | 2 near, 1 far |
|  | time per task | 100 ns (100–200) | channel | 50 ns (50–60) | 0.50x (0.25–0.60) | 0.5x | met |  |
|  | time per task | 100 ns (100–200) |  |  |  |  |  |  |
`, targetRows(c))
}

func TestSavedResultsGiveTheSameReportAndAChart(t *testing.T) {
	saved, svg := filepath.Join(t.TempDir(), "r.json"), filepath.Join(t.TempDir(), "r.svg")
	cfg := small()
	cfg.run, cfg.rounds, cfg.json, cfg.verbose = regexp.MustCompile("^production/"), 2, saved, true
	var first, second strings.Builder
	require.NoError(t, run(cfg, &first, io.Discard))
	require.NoError(t, run(config{from: saved, chart: svg, verbose: true}, &second, io.Discard))
	require.Equal(t, first.String(), second.String())

	data, err := os.ReadFile(svg)
	require.NoError(t, err)
	var drawing struct {
		Rects []struct{} `xml:"rect"`
		Texts []string   `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(data, &drawing))
	require.Len(t, drawing.Rects, 1+len(productionCases()))
	require.Equal(t, productionHeadline, drawing.Texts[2], "the first label after the title")
	require.NotContains(t, string(data), "%!")
}
