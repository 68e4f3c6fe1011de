// Package clock reads the wall clock in Unix nanoseconds, and lets tests step it.
package clock

import (
	"math"
	"sync/atomic"
	"time"
)

// WallCheck is the longest sleep for a time on the wall clock. Timers go by the monotonic clock, and
// nothing tells a process that the two have moved apart.
const WallCheck = 15 * time.Second

// stepped is the sum of all steps, in nanoseconds.
var stepped atomic.Int64

// Wall returns the time on the wall clock.
func Wall() int64 { return WallAt(time.Now()) }

// WallAt is Wall for a caller that has just called [time.Now], and needs both clocks at one instant.
func WallAt(now time.Time) int64 { return now.UnixNano() + stepped.Load() }

// Step moves the wall clock of the whole process by d, and leaves the monotonic clock alone. It is for tests.
func Step(d time.Duration) { stepped.Add(int64(d)) }

// Unix is t.UnixNano, but saturates outside the years 1678 to 2262.
func Unix(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

// Add returns a+b, and saturates instead of wrapping round.
func Add(a, b int64) int64 {
	if b > 0 {
		return min(a, math.MaxInt64-b) + b
	}
	return max(a, math.MinInt64-b) + b
}
