package otelexecutor

import (
	"fmt"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics/internal/export"
)

// A provider adds up two pools of one name without complaint, and takes a counter that starts again
// for a negative change. The API has nowhere to keep state in a provider, so this table says which
// names are in use, and where the counters of those that were stood. It never holds a detached pool.
var names = struct {
	sync.Mutex // guards the rest, and every ledger
	ledgers    map[metric.MeterProvider]*ledger
	standIn    metric.MeterProvider // the global provider from before otel.SetMeterProvider, once seen
	delegate   metric.MeterProvider // the provider that it forwards to, once seen
}{ledgers: map[metric.MeterProvider]*ledger{}}

// maxNamedSeries bounds the series with a task's name in one provider. By default the SDK keeps 2,000
// series of a histogram, and strips every attribute from later ones. The rest are for the series
// without a name and with export.OtherTasks, which are at most eight a pool.
const maxNamedSeries = 1500

// ledger is what one provider has been given.
type ledger struct {
	uses  map[string]use // by pool name
	named map[series]bool
}

type series struct {
	pool, task string
	outcome    executor.Outcome
}

// ledgerOf returns the ledger of a provider. The global stand-in shares that of the provider that it
// forwards to. The caller holds the lock of names.
func ledgerOf(provider metric.MeterProvider) *ledger {
	if isStandIn(provider) {
		names.standIn = provider
	}
	if global := otel.GetMeterProvider(); names.standIn != nil && names.delegate == nil &&
		!isStandIn(global) && reflect.ValueOf(global).Comparable() {
		names.delegate = global
		early, l := ownLedger(names.standIn), ownLedger(global)
		for pool, u := range early.uses {
			if l.uses[pool].by == nil {
				l.uses[pool] = u
			}
		}
		maps.Copy(l.named, early.named)
		names.ledgers[names.standIn] = l
	}
	return ownLedger(provider)
}

func ownLedger(provider metric.MeterProvider) *ledger {
	if names.ledgers[provider] == nil {
		names.ledgers[provider] = &ledger{uses: map[string]use{}, named: map[series]bool{}}
	}
	return names.ledgers[provider]
}

// isStandIn goes by the type's package, since the API offers no other way to tell.
func isStandIn(provider metric.MeterProvider) bool {
	t := reflect.TypeOf(provider)
	return t != nil && t.Kind() == reflect.Pointer && t.Elem().PkgPath() == "go.opentelemetry.io/otel/internal/global"
}

type use struct {
	by   *claim // nil unless a pool is attached
	last values // at the last detach
}

// values has one for each of export.Figures.
type values [len(export.Figures)]int64

// claim is a pool's hold on its name in a provider.
type claim struct {
	provider metric.MeterProvider
	pool     executor.Executor
	carry    values // what keeps each counter from falling below the name's last value

	forwarded sync.Once // follows the global provider's being set, if provider is its stand-in
	displaced atomic.Bool
	isStandIn bool
}

func claimName(provider metric.MeterProvider, e executor.Executor) (*claim, error) {
	if !reflect.ValueOf(provider).Comparable() {
		return nil, fmt.Errorf("metrics: a meter provider of type %T cannot be told from another; pass a pointer to it", provider)
	}
	c := &claim{provider: provider, pool: e, isStandIn: isStandIn(provider)}
	now := c.read() // Stats may run the user's OnDrop, so it is never called under the lock
	names.Lock()
	defer names.Unlock()
	uses := ledgerOf(provider).uses
	before := uses[e.Name()]
	if before.by != nil {
		return nil, export.NameTaken(e.Name())
	}
	uses[e.Name()] = use{by: c}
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
	c.forwarded.Do(func() {}) // an observer may outlast the detach, and must then find no rival
	last := c.read()
	names.Lock()
	defer names.Unlock()
	if uses := ledgerOf(c.provider).uses; uses[c.pool.Name()].by == c {
		uses[c.pool.Name()] = use{last: last}
	}
}

// isDisplaced reports whether the pool must not report. That happens if it is attached to the global stand-in,
// and a provider that had a pool of the same name is then made global. Attach could not foresee that, so
// the error goes to OpenTelemetry's handler.
func (c *claim) isDisplaced() bool {
	if c.isStandIn && otel.GetMeterProvider() != c.provider {
		first := false
		c.forwarded.Do(func() {
			first = c.hasRival()
			c.displaced.Store(first)
		})
		if first {
			otel.Handle(export.NameTaken(c.pool.Name()))
		}
	}
	return c.displaced.Load()
}

// hasRival reports whether the provider that the stand-in forwards to has another pool of c's name. The ledger
// takes that provider to be the global one, which is wrong if that has been set twice, so the meters must match too.
func (c *claim) hasRival() bool {
	names.Lock()
	uses := ledgerOf(c.provider).uses
	rival := uses[c.pool.Name()].by
	if rival == nil { // it has been detached since
		uses[c.pool.Name()] = use{by: c}
	}
	names.Unlock()
	if rival == nil || rival == c {
		return false
	}
	meter := c.provider.Meter(scope)
	return reflect.ValueOf(meter).Comparable() && meter == rival.provider.Meter(scope)
}

// label returns task if the provider has room for its series, and otherwise the name that tasks share.
func (c *claim) label(task string, outcome executor.Outcome) string {
	names.Lock()
	defer names.Unlock()
	named, s := ledgerOf(c.provider).named, series{c.pool.Name(), task, outcome}
	if task == export.OtherTasks || !named[s] && len(named) >= maxNamedSeries {
		return export.OtherTasks
	}
	named[s] = true
	return task
}
