// Package export is what the exporters share: the list of metrics, the checks on their arguments,
// and the way from a task's timing to a histogram.
package export

import (
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"

	"github.com/executor/executor"
)

// Config is what the options set.
type Config struct {
	TaskNames int       // how many names get series of their own
	Buckets   []float64 // in seconds
	Untimed   bool
}

// Configure checks the arguments of an Attach and applies its options. to is the registry or provider,
// and toName what an error calls it.
func Configure[To any, Option ~func(*Config) error](toName string, to To, e executor.Executor, opts []Option) (*Config, error) {
	switch {
	case isNil(to):
		return nil, fmt.Errorf("metrics: the %s is nil", toName)
	case isNil(e):
		return nil, errors.New("metrics: the executor is nil")
	case !utf8.ValidString(e.Name()):
		return nil, fmt.Errorf("metrics: the pool name %q is not valid UTF-8", e.Name())
	}
	c := &Config{Buckets: []float64{1e-5, 1e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60}}
	for _, opt := range opts {
		if opt == nil {
			return nil, errors.New("metrics: an option is nil")
		}
		if err := opt(c); err != nil {
			return nil, err
		}
	}
	if c.Untimed && c.TaskNames > 0 {
		return nil, errors.New("metrics: WithTaskNames labels the histograms, which WithoutTimings leaves out")
	}
	return c, nil
}

// isNil also catches a nil pointer inside an interface.
func isNil[T any](v T) bool {
	r := reflect.ValueOf(v)
	return !r.IsValid() || r.Kind() == reflect.Pointer && r.IsNil()
}

// NameTaken returns the error for a second pool of one name.
func NameTaken(pool string) error {
	return fmt.Errorf("metrics: a pool named %q is already attached; give each pool its own name with executor.WithName", pool)
}

// Refused returns the error for a pool that the registry or provider would not take.
func Refused(pool string, cause error) error {
	return fmt.Errorf("metrics: attaching the pool %q: %w", pool, cause)
}
