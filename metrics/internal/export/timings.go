package export

import (
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/executor/executor"
)

// MaxTaskNames is the highest limit on task names. Each new name copies the table of those before it,
// and each costs up to seven histograms.
const MaxTaskNames = 1000

const (
	otherTasks    = "_OTHER" // as in OpenTelemetry's semantic conventions
	maxNameLength = 128      // in characters
)

// Histogram returns the function that records seconds in the series of a task name and an outcome.
// The name is valid UTF-8, and empty unless names were asked for.
type Histogram func(task, outcome string) (record func(seconds float64))

// series records the tasks of one name and outcome.
type series struct {
	wait func(float64)
	run  func(float64) // nil for dropped tasks
}

// row has a series for each outcome, made on first use.
type row [executor.Dropped + 1]func() series

// timings routes each task to its series, without a lock or an allocation once its name is known.
type timings struct {
	wait, run      Histogram
	limit          int
	unnamed, other *row

	mu    sync.Mutex                      // orders the writers of named
	named atomic.Pointer[map[string]*row] // a map is never changed once stored
}

// Observe records the timings of e's tasks in the two histograms, until stop is called.
func (c *Config) Observe(e executor.Executor, wait, run Histogram) (stop func(), err error) {
	if c.Untimed {
		return func() {}, nil
	}
	t := &timings{wait: wait, run: run, limit: c.TaskNames}
	t.unnamed, t.other = t.newRow(""), t.newRow(otherTasks)
	t.named.Store(&map[string]*row{})
	for _, resolve := range t.unnamed {
		resolve() // a rate misses the first observations of a series that did not start at zero
	}
	return e.Observe(t.record)
}

func (t *timings) record(timing executor.Timing) {
	s := t.rowOf(timing.Name)[timing.Outcome]()
	s.wait(timing.Wait.Seconds())
	if s.run != nil {
		s.run(timing.Run.Seconds())
	}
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
		outcome := executor.Outcome(i)
		r[i] = sync.OnceValue(func() series {
			s := series{wait: t.wait(task, outcome.String())}
			if outcome != executor.Dropped {
				s.run = t.run(task, outcome.String())
			}
			return s
		})
	}
	return r
}
