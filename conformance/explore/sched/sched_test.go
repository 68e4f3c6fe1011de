package sched_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/executor/executor/conformance/explore/sched"
)

func TestMain(m *testing.M) {
	// Spare coroutines, and those of a failed execution, stay parked by design.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/executor/executor/conformance/explore/sched.(*stack).suspend"))
}

var systematic = sched.Budget{Systematic: 100_000}

// outcomes returns every distinct result of program.
func outcomes(t *testing.T, program func() string) (all []string) {
	t.Helper()
	seen := map[string]bool{}
	r := sched.Explore(func() {
		if o := program(); !seen[o] {
			seen[o], all = true, append(all, o)
		}
	}, systematic)
	require.Empty(t, r.Failure)
	return all
}

func TestEveryOrderIsReached(t *testing.T) {
	all := outcomes(t, func() (order string) {
		var n sched.Int32
		twice := func(name string) func() {
			return func() {
				for range 2 {
					n.Add(1)
					order += name
				}
			}
		}
		sched.Race(twice("a"), twice("b"), twice("c"))
		return order
	})
	assert.Len(t, all, 90) // 6! / (2! 2! 2!)
}

func TestLoadsSeeSequentiallyConsistentValues(t *testing.T) {
	all := outcomes(t, func() string {
		var x, y sched.Int32
		var a, b int32
		sched.Race(func() { x.Store(1); a = y.Load() }, func() { y.Store(1); b = x.Load() })
		return fmt.Sprint(a, b)
	})
	assert.ElementsMatch(t, []string{"0 1", "1 0", "1 1"}, all)
}

func TestEveryReadyCaseIsChosen(t *testing.T) {
	all := outcomes(t, func() (chosen string) {
		closed, empty := make(chan int), make(chan int, 1)
		sched.Close(closed)
		sched.Race(func() {
			chosen = fmt.Sprint(sched.Select(true, sched.CanReceive(closed), sched.CanReceive(empty), sched.CanSend(empty)))
		})
		return chosen
	})
	assert.ElementsMatch(t, []string{"0", "2"}, all)
}

func TestAfterDoneRunsUnlessStopped(t *testing.T) {
	all := outcomes(t, func() string {
		ctx, cancel := sched.WithCancel(context.Background())
		var ran, stopped bool
		stop := sched.AfterDone(ctx, func() { ran = true })
		sched.Race(cancel, func() { stopped = stop() })
		return fmt.Sprint(ran, stopped)
	})
	assert.ElementsMatch(t, []string{"true false", "false true"}, all)
}

func TestTimers(t *testing.T) {
	all := outcomes(t, func() string {
		timer := sched.NewTimer(2 * time.Second)
		ctx, cancel := sched.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		sched.Advance(time.Second)
		early := fmt.Sprint(len(timer.C), ctx.Err())
		sched.Advance(time.Second)
		due := fmt.Sprint(len(timer.C), ctx.Err())
		return strings.Join([]string{early, due, fmt.Sprint(timer.Stop(), len(timer.C))}, "; ")
	})
	assert.Equal(t, []string{"0 <nil>; 1 context deadline exceeded; true 0"}, all)
}

func TestDeadlinesEndAsTheStandardOnesDo(t *testing.T) {
	all := outcomes(t, func() string {
		root, cancel := sched.WithCancelCause(context.Background())
		ctx, release := sched.WithDeadline(root, sched.Now().Add(time.Second))
		defer release()
		child, cancelChild := sched.WithCancel(ctx)
		defer cancelChild()
		sched.Race(func() { cancel(assert.AnError) }, func() { sched.Advance(time.Second) })
		return fmt.Sprint(child.Err(), "; ", context.Cause(child))
	})
	assert.ElementsMatch(t, []string{
		"context canceled; " + assert.AnError.Error(),
		"context deadline exceeded; context deadline exceeded",
	}, all)
}

func TestSpinningAndGoexitEnd(t *testing.T) {
	all := outcomes(t, func() string {
		var set sched.Bool
		spin := func() {
			for !set.Load() {
				sched.Gosched()
			}
		}
		sched.Race(spin, spin, func() {
			defer set.Store(true)
			runtime.Goexit()
		})
		return "ended"
	})
	assert.Len(t, all, 1)
}

func TestFailuresAreFoundAndReplay(t *testing.T) {
	programs := map[string]func(){
		"lost update": func() {
			var n sched.Int32
			add := func() { n.Store(n.Load() + 1) }
			if sched.Race(add, add); n.Load() != 2 {
				sched.Failf("lost update")
			}
		},
		"deadlock": func() {
			var a, b sched.Mutex
			both := func(first, second *sched.Mutex) func() {
				return func() {
					first.Lock()
					defer first.Unlock()
					second.Lock()
					defer second.Unlock()
				}
			}
			sched.Race(both(&a, &b), both(&b, &a))
		},
		"livelock": func() {
			var n sched.Int32
			sched.Race(func() { n.Add(1) }, func() {
				for seen := n.Load(); n.Load() != seen; {
					sched.Gosched()
				}
			})
		},
		"panic": func() {
			var n sched.Int32
			sched.Race(func() { n.Add(1); n.Add(-1) }, func() { _ = []int{0}[n.Load()] })
		},
	}
	for want, program := range programs {
		for _, budget := range []sched.Budget{systematic, {Bound: -1, Random: 1000}} {
			r := sched.Explore(program, budget)
			require.Contains(t, r.Failure, want)

			var parsed sched.Schedule
			require.NoError(t, parsed.Set(r.Schedule.String()))
			failure, _ := sched.Replay(program, parsed)
			assert.Contains(t, failure, want)
			failure, _ = sched.Replay(program, nil)
			assert.Empty(t, failure, "the default schedule has no preemption")
		}
	}
}

func TestBadSchedules(t *testing.T) {
	assert.ErrorContains(t, new(sched.Schedule).Set("1:2,x"), `"x" is not a turn`)
	for _, s := range []sched.Schedule{{{At: 0, Choice: 9}}, {{At: 99, Choice: 1}}} {
		failure, _ := sched.Replay(func() { sched.Race(func() {}) }, s)
		assert.Contains(t, failure, "does not fit")
	}
}
