package export

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/executor/executor"
)

// MaxTaskNames is the highest limit on task names. Each new name copies the table of those before it,
// and each costs up to seven histograms.
const MaxTaskNames = 1000

// OtherTasks is the name that tasks beyond a limit share, as in OpenTelemetry's semantic conventions.
const OtherTasks = "_OTHER"

const maxNameLength = 128 // in characters

// Recorder records one task in the histograms of its name and outcome. A dropped task has no run.
type Recorder func(wait, run time.Duration)

// Series returns the Recorder of a task name and an outcome. The name is valid UTF-8, and empty unless
// names were asked for. It may be asked for the same pair again, and from several goroutines.
type Series func(task string, outcome executor.Outcome) Recorder

// row has a Recorder for each outcome, made on first use.
type row [executor.Dropped + 1]func() Recorder

// timings routes each task to its series, without a lock or an allocation once its name is known.
type timings struct {
	series         Series
	limit          int
	unnamed, other *row

	mu    sync.Mutex                      // orders the writers of named
	named atomic.Pointer[map[string]*row] // a map is never changed once stored
}

// Observe records the timings of e's tasks in the two histograms, until stop is called.
func (c *Config) Observe(e executor.Executor, series Series) (stop func(), err error) {
	if c.Untimed {
		return func() {}, nil
	}
	t := &timings{series: series, limit: c.TaskNames}
	t.unnamed, t.other = t.newRow(""), t.newRow(OtherTasks)
	t.named.Store(&map[string]*row{})
	for _, resolve := range t.unnamed {
		resolve() // a rate misses the first observations of a series that did not start at zero
	}
	return e.Observe(t.record)
}

func (t *timings) record(timing executor.Timing) {
	t.rowOf(timing.Name)[timing.Outcome]()(timing.Wait, timing.Run)
}

func (t *timings) rowOf(name string) *row {
	if t.limit == 0 || name == "" {
		return t.unnamed
	}
	if r := t.lookUp(name); r != nil {
		return r
	}
	return t.add(name)
}

// lookUp returns nil for a new name that there is room for.
func (t *timings) lookUp(name string) *row {
	named := *t.named.Load()
	if r, ok := named[name]; ok || len(named) < t.limit {
		return r
	}
	return t.other
}

func (t *timings) add(name string) *row {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.lookUp(name); r != nil {
		return r
	}
	r := t.newRow(fmt.Sprintf("%.*s", maxNameLength, strings.ToValidUTF8(name, "\uFFFD")))
	named := maps.Clone(*t.named.Load())
	named[strings.Clone(name)] = r // name may be a slice of something large
	t.named.Store(&named)
	return r
}

func (t *timings) newRow(task string) *row {
	r := new(row)
	for i := range r {
		r[i] = sync.OnceValue(func() Recorder { return t.series(task, executor.Outcome(i)) })
	}
	return r
}
