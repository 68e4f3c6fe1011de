package otelexecutor

import (
	"fmt"
	"reflect"
	"sync"

	"go.opentelemetry.io/otel/metric"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics/internal/export"
)

// A provider adds up two pools of one name without complaint, and takes a counter that starts again
// for a negative change. The API has nowhere to keep state in a provider, so this table says which
// names are in use, and where the counters of those that were stood. It never holds a detached pool.
var names = struct {
	sync.Mutex
	uses map[name]use
}{uses: map[name]use{}}

type name struct {
	provider metric.MeterProvider
	pool     string
}

type use struct {
	attached bool
	last     values // at the last detach
}

// values has one for each of export.Figures.
type values [len(export.Figures)]int64

// claim is a pool's hold on its name in a provider.
type claim struct {
	name  name
	pool  executor.Executor
	carry values // what keeps each counter from falling below the name's last value
}

func claimName(provider metric.MeterProvider, e executor.Executor) (*claim, error) {
	if !reflect.ValueOf(provider).Comparable() {
		return nil, fmt.Errorf("metrics: a meter provider of type %T cannot be told from another; pass a pointer to it", provider)
	}
	c := &claim{name: name{provider, e.Name()}, pool: e}
	now := c.read() // Stats may run the user's OnDrop, so it is never called under the lock
	names.Lock()
	defer names.Unlock()
	before := names.uses[c.name]
	if before.attached {
		return nil, export.NameTaken(e.Name())
	}
	names.uses[c.name] = use{attached: true}
	for i, f := range export.Figures {
		if f.Kind == export.Total {
			c.carry[i] = max(before.last[i]-now[i], 0)
		}
	}
	return c, nil
}

// read returns the values to report.
func (c *claim) read() values {
	stats, v := c.pool.Stats(), c.carry
	for i, f := range export.Figures {
		v[i] += f.Read(&stats)
	}
	return v
}

func (c *claim) release() {
	last := c.read()
	names.Lock()
	defer names.Unlock()
	names.uses[c.name] = use{last: last}
}
