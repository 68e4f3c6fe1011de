package overload

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/executor/executor/internal/load"
)

var (
	length    = flag.Duration("length", 0, "compare the contenders, for this much fake time at each load")
	chartFile = flag.String("chart", "", "draw the comparison in this SVG `file`")
)

// A request makes three calls of 100 ms, so 30 workers can serve 100 requests a second.
const (
	workers  = 30
	calls    = 3
	runTime  = 100 * time.Millisecond
	deadline = 500 * time.Millisecond
)

var (
	fixed, exponential = load.Fixed(runTime), load.Exponential(runTime)
	loads              = []float64{0.7, 1, 1.2, 2, 3, 10}
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// offer sends the sources to a new server of c's, and returns the result of the last.
func offer(t *testing.T, c contender, sources ...load.Source) (result load.Result) {
	synctest.Test(t, func(t *testing.T) {
		serve := c.open(t)
		for i := range sources {
			sources[i].Calls, sources[i].Deadline, sources[i].Serve = calls, deadline, serve
		}
		result = load.Run(1, sources...)[len(sources)-1]
	})
	return result
}

func steady(runTimes load.RunTimes, times float64, length time.Duration) load.Source {
	return load.Source{To: length, Busy: times * workers, RunTimes: runTimes}
}

// tune returns the candidate whose worst goodput in an overload is highest, over both distributions.
// A run whose median latency passes half the deadline counts as none.
func tune(t *testing.T, length time.Duration, candidates ...contender) (best contender) {
	highest := -1.0
	for _, c := range candidates {
		worst := float64(workers)
		for _, runTimes := range []load.RunTimes{fixed, exponential} {
			for _, times := range []float64{1.2, 3} {
				r := offer(t, c, steady(runTimes, times, length))
				if worst = min(worst, r.Goodput); r.Median > deadline/2 {
					worst = 0
				}
			}
		}
		t.Logf("%s, %s: at worst %.1f%%", c.name, c.setting, 100*worst/workers)
		if worst > highest {
			best, highest = c, worst
		}
	}
	return best
}

// curve is one contender's results, one for each of the loads.
type curve struct {
	name    string
	results []load.Result
}

func TestCompare(t *testing.T) {
	if *length == 0 {
		t.Skip("needs -length")
	}
	contenders := []contender{
		shedding,
		tune(t, *length/5, boundedQueue(10), boundedQueue(15), boundedQueue(20), boundedQueue(30), boundedQueue(45)),
		tune(t, *length/5, failsafeTuned(15, 20), failsafeTuned(20, 20), failsafeTuned(20, 25), failsafeTuned(22, 22), failsafeTuned(24, 24)),
		failsafeDefaults, plainPool, pondPool, errgroupLimit,
	}
	fmt.Println("\nFixed run times: goodput and median latency")
	curves := sweep(t, contenders, fixed)
	fmt.Println("\nExponential run times: goodput and median latency")
	sweep(t, contenders, exponential)

	fmt.Println("\n| | setting | served of a burst of 40 | goodput at 3× with 300 ms calls | served of a burst of 400 with 10 ms calls |\n|---|---|---|---|---|")
	for _, c := range contenders {
		warm := 10 * time.Second
		burst := offer(t, c, steady(fixed, 0.7, warm), load.Source{From: warm + time.Second, Burst: 40, RunTimes: fixed})
		slow := offer(t, c, steady(load.Fixed(3*runTime), 3, *length/5))
		short := load.Fixed(runTime / 10)
		quick := offer(t, c, steady(short, 0.7, warm), load.Source{From: warm + time.Second, Burst: 400, RunTimes: short})
		fmt.Printf("| %s | %s | %d | %.0f%% | %d |\n", c.name, c.setting, burst.Served, 100*slow.Goodput/workers, quick.Served)
	}
	if *chartFile != "" {
		require.NoError(t, os.WriteFile(*chartFile, []byte(chart(curves)), 0o644))
	}
}

// sweep measures each contender at each load, and prints a Markdown table.
func sweep(t *testing.T, contenders []contender, runTimes load.RunTimes) (curves []curve) {
	fmt.Print("| |")
	for _, times := range loads {
		fmt.Printf(" %g× |", times)
	}
	fmt.Println("\n" + strings.Repeat("|---", len(loads)+1) + "|")
	for _, c := range contenders {
		row := curve{name: c.name}
		fmt.Printf("| %s |", c.name)
		for _, times := range loads {
			r := offer(t, c, steady(runTimes, times, *length))
			row.results = append(row.results, r)
			fmt.Printf(" %.1f%%, %d ms |", 100*r.Goodput/workers, r.Median.Milliseconds())
		}
		fmt.Println()
		curves = append(curves, row)
	}
	return curves
}

func TestEveryContenderServesALightLoad(t *testing.T) {
	for _, c := range []contender{shedding, boundedQueue(30), failsafeTuned(20, 25), failsafeDefaults, plainPool, pondPool, errgroupLimit} {
		r := offer(t, c, steady(fixed, 0.3, 2*time.Second))
		assert.Positive(t, r.Sent, c.name)
		assert.Equal(t, r.Sent, r.Served, c.name)
		assert.Equal(t, runTime, r.Median, c.name)
	}
}
