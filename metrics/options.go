// Package metrics holds the options that its two exporters share. Package promexecutor exports a
// pool to Prometheus, and package otelexecutor to OpenTelemetry.
package metrics

import (
	"errors"
	"fmt"
	"time"

	"github.com/executor/executor/metrics/internal/export"
)

// Option configures the export of one pool.
type Option func(*export.Config) error

// WithTaskNames labels the histograms with each task's executor.TaskName. The first limit names,
// from 1 to 1,000, get series of their own, and later ones share the name "_OTHER". Invalid UTF-8 in
// a name becomes U+FFFD, and only its first 128 characters are kept.
func WithTaskNames(limit int) Option {
	return func(c *export.Config) error {
		if limit < 1 || limit > export.MaxTaskNames {
			return fmt.Errorf("metrics: the limit on task names is %d; it must be from 1 to %d", limit, export.MaxTaskNames)
		}
		c.TaskNames = limit
		return nil
	}
}

// WithBuckets sets the upper bounds of the histograms' buckets, which must rise from above zero. The
// default is 16 bounds from 10 µs to a minute. An OpenTelemetry provider keeps the bounds of the first
// pool attached to it for all of them.
//
// Bounds that end at a second or less are continued with a second and a minute. A quantile never reads
// higher than the last bound, so an alert on waits of over a second could not fire without them.
func WithBuckets(bounds ...time.Duration) Option {
	return func(c *export.Config) error {
		if len(bounds) == 0 {
			return errors.New("metrics: WithBuckets needs at least one bound")
		}
		c.Buckets = nil
		var last time.Duration
		for _, b := range bounds {
			if b.Seconds() <= last.Seconds() {
				return fmt.Errorf("metrics: the bucket bound %v must be above %v", b, last)
			}
			c.Buckets, last = append(c.Buckets, b.Seconds()), b
		}
		if last < time.Second {
			c.Buckets = append(c.Buckets, 1)
		}
		if last <= time.Second {
			c.Buckets = append(c.Buckets, 60)
		}
		return nil
	}
}

// WithoutTimings leaves out the histograms. The export then costs nothing per task.
func WithoutTimings() Option {
	return func(c *export.Config) error {
		c.Untimed = true
		return nil
	}
}
