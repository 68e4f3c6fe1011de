package promexecutor

import (
	"maps"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics/internal/export"
)

const (
	maxStripes = 32 // bounds the memory of a series
	lineWords  = 16 // the words in the largest common cache line
)

// histograms counts a pool's timings. In the client's own histogram every worker writes the same
// words. Here each processor writes a stripe of its own, and a scrape adds the stripes up.
type histograms struct {
	wait, run *prometheus.Desc
	bounds    []float64 // in seconds
	stripes   int
	stripe    sync.Pool // of *int, a stripe's index; a sync.Pool tends to keep an item on one processor

	mu  sync.Mutex // guards all
	all map[labels]*series
}

type labels struct {
	task    string
	outcome executor.Outcome
}

// series is the two histograms of one set of labels.
type series struct {
	created time.Time
	stripes []func() (wait, run tally) // each is made on first use
	used    []atomic.Bool              // which have been made, so that a scrape makes none
}

// tally is a count for each bucket, the unbounded one included, and then the bits of the sum in
// seconds. A sum in whole nanoseconds would overflow within hours behind a long queue.
type tally []atomic.Uint64

func newHistograms(pool prometheus.Labels, bounds []float64) *histograms {
	// A registry holds each metric to one set of label names, so "task" is there whatever the options.
	// Prometheus takes an empty label for an absent one.
	desc := func(m export.Metric) *prometheus.Desc {
		return prometheus.NewDesc(m.Prometheus, m.Help, []string{"task", "outcome"}, pool)
	}
	h := &histograms{
		wait: desc(export.Wait), run: desc(export.Run), bounds: bounds,
		stripes: min(2*runtime.GOMAXPROCS(0), maxStripes), all: map[labels]*series{},
	}
	indexes := make([]int, h.stripes)
	for i := range indexes {
		indexes[i] = i
	}
	var next atomic.Uint32
	h.stripe.New = func() any { return &indexes[next.Add(1)%uint32(len(indexes))] }
	return h
}

// series is an export.Series.
func (h *histograms) series(task string, outcome executor.Outcome) export.Recorder {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.all[labels{task, outcome}]
	if s == nil {
		s = h.newSeries()
		h.all[labels{task, outcome}] = s
	}
	return func(wait, run time.Duration) {
		i := h.stripe.Get().(*int)
		waits, runs := s.stripes[*i]()
		h.stripe.Put(i)
		waits.add(h.bounds, wait.Seconds())
		runs.add(h.bounds, run.Seconds())
	}
}

func (h *histograms) newSeries() *series {
	s := &series{created: time.Now(), used: make([]atomic.Bool, h.stripes)}
	for i := range h.stripes {
		s.stripes = append(s.stripes, sync.OnceValues(func() (wait, run tally) {
			s.used[i].Store(true)
			n := len(h.bounds) + 2
			words := make(tally, 2*n+lineWords) // the spare words keep the next stripe off these lines
			return words[:n], words[n : 2*n]
		}))
	}
	return s
}

func (t tally) add(bounds []float64, seconds float64) {
	i := 0
	for i < len(bounds) && seconds > bounds[i] {
		i++
	}
	t[i].Add(1)
	for sum := &t[len(t)-1]; ; {
		old := sum.Load()
		if sum.CompareAndSwap(old, math.Float64bits(math.Float64frombits(old)+seconds)) {
			return
		}
	}
}

func (h *histograms) collect(out chan<- prometheus.Metric) {
	h.mu.Lock()
	all := maps.Clone(h.all)
	h.mu.Unlock()
	for l, s := range all {
		var waits, runs []tally
		for i, stripe := range s.stripes {
			if s.used[i].Load() {
				wait, run := stripe()
				waits, runs = append(waits, wait), append(runs, run)
			}
		}
		out <- h.total(h.wait, l, s.created, waits)
		if l.outcome != executor.Dropped {
			out <- h.total(h.run, l, s.created, runs)
		}
	}
}

// total adds up the stripes of one histogram. The count comes from the buckets, so the two always
// agree; the sum may be off by the tasks that are being recorded.
func (h *histograms) total(desc *prometheus.Desc, l labels, created time.Time, stripes []tally) prometheus.Metric {
	var count uint64
	var sum float64
	buckets := make(map[float64]uint64, len(h.bounds))
	for i, bound := range h.bounds {
		for _, t := range stripes {
			count += t[i].Load()
		}
		buckets[bound] = count
	}
	for _, t := range stripes {
		count += t[len(h.bounds)].Load()
		sum += math.Float64frombits(t[len(t)-1].Load())
	}
	return prometheus.MustNewConstHistogramWithCreatedTimestamp(desc, count, sum, buckets, created, l.task, l.outcome.String())
}
