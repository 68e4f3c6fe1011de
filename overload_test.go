package executor_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/internal/load"
	"github.com/executor/executor/queue"
)

// These tests offer seeded Poisson traffic to a pool of 30 workers, in fake time.
const (
	simWorkers  = 30
	simRun      = 100 * time.Millisecond
	simDeadline = 500 * time.Millisecond
)

// simLength is how long a simulation lasts: quick, or with CONFORMANCE=long ten minutes.
func simLength(quick time.Duration) time.Duration {
	if os.Getenv("CONFORMANCE") == "long" {
		return 10 * time.Minute
	}
	return quick
}

// sample returns the cases, or under -short only the first.
func sample[T any](cases ...T) []T {
	if testing.Short() {
		return cases[:1]
	}
	return cases
}

// traffic is a kind of request.
type traffic struct {
	name     string
	runTimes load.RunTimes
	calls    int
	serve    func(executor.Executor) load.Server
}

// at returns the traffic on e, at a multiple of the pool's capacity, from one time to another.
func (k traffic) at(e executor.Executor, times float64, from, to time.Duration) load.Source {
	return load.Source{
		From: from, To: to, Busy: times * simWorkers, Calls: k.calls, RunTimes: k.runTimes,
		Deadline: simDeadline, Serve: k.serve(e),
	}
}

func asFuture(c load.Call) func(context.Context) (struct{}, error) {
	return func(ctx context.Context) (struct{}, error) { return struct{}{}, c.Do(ctx) }
}

// bySubmit serves requests of one call, whose options may depend on the call.
func bySubmit(options func(load.Call) []executor.TaskOption) func(executor.Executor) load.Server {
	return func(e executor.Executor) load.Server {
		return func(ctx context.Context, calls []load.Call) error {
			future, err := executor.Submit(ctx, e, asFuture(calls[0]), options(calls[0])...)
			if err == nil {
				_, err = future.Get(ctx)
			}
			return err
		}
	}
}

func byGroup(options func(load.Call) []executor.TaskOption) func(executor.Executor) load.Server {
	return func(e executor.Executor) load.Server {
		return func(ctx context.Context, calls []load.Call) error {
			group := executor.NewGroup(ctx, e)
			for _, c := range calls {
				group.Go(ctx, c.Do, options(c)...)
			}
			return group.Wait()
		}
	}
}

func byInvokeAll(e executor.Executor) load.Server {
	return func(ctx context.Context, calls []load.Call) error {
		var fns []func(context.Context) (struct{}, error)
		for _, c := range calls {
			fns = append(fns, asFuture(c))
		}
		futures, err := executor.InvokeAll(ctx, e, fns...)
		for _, future := range futures {
			_, failure := future.Get(ctx)
			err = errors.Join(err, failure)
		}
		return err
	}
}

func always(opts ...executor.TaskOption) func(load.Call) []executor.TaskOption {
	return func(load.Call) []executor.TaskOption { return opts }
}

func namedByRunTime(c load.Call) []executor.TaskOption {
	return []executor.TaskOption{executor.TaskName(time.Duration(c).String())}
}

var (
	fixedRuns, exponentialRuns, mixedRuns = load.Fixed(simRun), load.Exponential(simRun), load.Mixed(time.Millisecond, simRun)

	fixedTasks  = traffic{"fixed tasks", fixedRuns, 1, bySubmit(always())}
	fixedGroups = traffic{"fixed groups", fixedRuns, 3, byGroup(always())}
	allKinds    = []traffic{
		fixedGroups, fixedTasks,
		{"fixed InvokeAll", fixedRuns, 3, byInvokeAll},
		{"exponential tasks", exponentialRuns, 1, bySubmit(always())},
		{"exponential groups", exponentialRuns, 3, byGroup(always())},
		{"mixed tasks", mixedRuns, 1, bySubmit(always())},
		{"mixed groups", mixedRuns, 3, byGroup(always())},
		{"mixed named tasks", mixedRuns, 1, bySubmit(namedByRunTime)},
		{"mixed named groups", mixedRuns, 3, byGroup(namedByRunTime)},
	}
)

// forEachKind runs a simulation of each kind of traffic on a new pool that sheds.
func forEachKind(t *testing.T, suffix string, test func(*testing.T, traffic, *executor.Pool)) {
	t.Helper()
	for _, k := range sample(allKinds...) {
		simulate(t, k.name+suffix, func(t *testing.T) { test(t, k, sheddingPool(t, simWorkers)) })
	}
}

func sheddingPool(t *testing.T, workers int, opts ...executor.Option) *executor.Pool {
	t.Helper()
	return closing(t)(executor.NewFixed(workers, append(opts, executor.WithShedding())...))
}

// assertFullGoodput checks a source that overloads the pool alone. Where runs are exponential, the
// served requests are counted, since even an idle pool fails the longest. Elsewhere their worker time
// is, since a pool could serve more than its share of the quick ones.
func assertFullGoodput(t *testing.T, k traffic, r load.Result) {
	t.Helper()
	goodput := r.Useful
	if k.runTimes.Mean == simRun {
		goodput = r.Goodput
	}
	t.Logf("goodput %.1f%%, %+v", 100*goodput/simWorkers, r)
	assert.GreaterOrEqual(t, goodput, 0.95*simWorkers)
	assert.Less(t, r.Median, simDeadline/2)
	assert.Less(t, r.Dropped, r.Refused/50, "refusals come at once")
}

func TestSheddingKeepsGoodputInAnOverload(t *testing.T) {
	for _, times := range sample(1.2, 3, 10) {
		forEachKind(t, fmt.Sprintf(" at %gx", times), func(t *testing.T, k traffic, p *executor.Pool) {
			length := max(time.Duration(float64(10*time.Second)/times), 3*time.Second)
			if strings.HasPrefix(k.name, "exponential") { // chance moves their goodput by 1% in 30 s
				length = time.Duration(float64(k.calls) * float64(80*time.Second) / times)
			}
			warm := 5 * simDeadline
			assertFullGoodput(t, k, load.Run(1, k.at(p, times, 0, warm), k.at(p, times, warm, warm+simLength(length)))[1])
		})
	}
}

func TestAPoolThatDoesNotShedCollapses(t *testing.T) {
	simulate(t, "at 2x", func(t *testing.T) {
		p := closing(t)(executor.NewFixed(simWorkers))
		r := load.Run(1, fixedGroups.at(p, 2, 0, 10*time.Second))[0]
		assert.Less(t, r.Goodput, 0.2*simWorkers)
		s := p.Stats()
		assert.Greater(t, s.MissedDeadlineCount, s.CompletedTaskCount/2, "which an alert can see")
	})
}

func assertNextToNothingShed(t *testing.T, r load.Result) {
	t.Helper()
	assert.Less(t, r.Share(r.Refused+r.Dropped), 0.001, "%+v", r)
}

func TestSheddingSparesALoadThatFits(t *testing.T) {
	forEachKind(t, " at 70%", func(t *testing.T, k traffic, p *executor.Pool) {
		assertNextToNothingShed(t, load.Run(1, k.at(p, 0.7, 0, simLength(15*time.Second)))[0])
	})
	forEachKind(t, " in a burst", func(t *testing.T, k traffic, p *executor.Pool) {
		burst := k.at(p, 0, 6*time.Second, 0)
		burst.Deadline = 5 * time.Second
		burst.Burst = int(0.8*simWorkers*burst.Deadline.Seconds()/k.runTimes.Mean.Seconds()) / k.calls
		r := load.Run(1, k.at(p, 0.5, 0, 5*time.Second), burst)[1]
		assert.Equal(t, r.Sent, r.Served, "%+v", r)
	})
	for _, size := range []int{150, 1500} {
		simulate(t, fmt.Sprint("a burst of ", size, " where 150 fit"), func(t *testing.T) {
			p := sheddingPool(t, simWorkers)
			burst := fixedTasks.at(p, 0, 2*time.Second, 0)
			burst.Burst, burst.Deadline = size, simDeadline+time.Millisecond
			r := load.Run(1, fixedTasks.at(p, 0.5, 0, time.Second), burst)[1]
			assert.Equal(t, 150, r.Served, "%+v", r)
			assert.Zero(t, r.Missed)
		})
	}
	simulate(t, "a burst on top of 70%", func(t *testing.T) {
		p := sheddingPool(t, simWorkers)
		burst := fixedTasks.at(p, 0, 2*time.Second, 0)
		burst.Burst = 80
		for _, r := range load.Run(1, fixedTasks.at(p, 0.7, 0, 5*time.Second), burst) {
			assert.Equal(t, r.Sent, r.Served)
		}
	})
}

func TestSheddingFollowsAChangeWithinFiveDeadlines(t *testing.T) {
	const change, settled, end = 4 * time.Second, 4*time.Second + 5*simDeadline, 10 * time.Second
	for _, c := range sample([]struct {
		name              string
		runBefore, runNow time.Duration
		before, now       float64
	}{
		{"the overload ends", simRun, simRun, 10, 0.7},
		{"run times triple into a mild overload", simRun / 3, simRun, 0.4, 1.2},
		{"run times triple in an overload", simRun / 3, simRun, 1.2, 3.6},
		{"run times fall to a third and end the overload", simRun, simRun / 3, 2.1, 0.7},
		{"run times fall to a third in an overload", simRun, simRun / 3, 3.6, 1.2},
	}...) {
		simulate(t, c.name, func(t *testing.T) {
			p, before, now := sheddingPool(t, simWorkers), fixedGroups, fixedGroups
			before.runTimes, now.runTimes = load.Fixed(c.runBefore), load.Fixed(c.runNow)
			r := load.Run(1, before.at(p, c.before, 0, change), now.at(p, c.now, change, settled), now.at(p, c.now, settled, end))[2]
			if c.now < 1 {
				assertNextToNothingShed(t, r)
			} else {
				assertFullGoodput(t, now, r)
			}
		})
	}
}

// assertSpared checks that the first source is served, and that the second fills the rest of the pool.
func assertSpared(t *testing.T, spared, flood load.Source) {
	t.Helper()
	results := load.Run(1, spared, flood)
	t.Logf("%+v", results)
	assert.GreaterOrEqual(t, results[0].Share(results[0].Served), 0.99)
	assert.GreaterOrEqual(t, results[0].Useful+results[1].Useful, 0.95*simWorkers)
}

func TestSheddingSparesUrgentWork(t *testing.T) {
	for _, c := range sample([]struct {
		name         string
		traffic      traffic
		urgent, rest time.Duration // deadlines
	}{
		{"groups", fixedGroups, simDeadline, simDeadline},
		{"exponential groups", traffic{"", exponentialRuns, 3, byGroup(always())}, 2 * simDeadline, 2 * simDeadline},
		{"the rest has time", fixedGroups, simDeadline, 20 * simDeadline},
	}...) {
		for name, newQueue := range map[string]func() queue.BlockingQueue[executor.Task]{
			"FIFO":     func() queue.BlockingQueue[executor.Task] { return queue.NewLinked[executor.Task](queue.Unbounded) },
			"priority": func() queue.BlockingQueue[executor.Task] { return queue.NewPriority(1<<20, executor.ByPriority) },
		} {
			simulate(t, c.name+" on a "+name+" queue", func(t *testing.T) {
				p := closing(t)(executor.New(simWorkers, simWorkers, newQueue(), executor.WithShedding()))
				urgent, length := c.traffic, simLength(10*time.Second)
				urgent.serve = byGroup(always(executor.Priority(1)))
				spared, flood := urgent.at(p, 0.5, 0, length), c.traffic.at(p, 4.5, 0, length)
				spared.Deadline, flood.Deadline = c.urgent, c.rest
				assertSpared(t, spared, flood)
			})
		}
	}
}

func TestASlowKindDoesNotGetAQuickKindRefused(t *testing.T) {
	simulate(t, "in a flood of the slow kind", func(t *testing.T) {
		p, length := sheddingPool(t, simWorkers), simLength(10*time.Second)
		quick := traffic{"", load.Fixed(time.Millisecond), 1, bySubmit(namedByRunTime)}.at(p, 0.01, 5*simDeadline, length)
		quick.Deadline = simRun // the slow kind could not even run in this time
		assertSpared(t, quick, traffic{"", fixedRuns, 1, bySubmit(namedByRunTime)}.at(p, 3, 0, length))
	})
}

// Each step waits anew, so these need a shorter queue than a fan-out, and no refusal half way.
func TestSheddingKeepsGoodputWhenCallsFollowEachOther(t *testing.T) {
	for name, serve := range map[string]func(executor.Executor) load.Server{
		"Submit and Get": func(e executor.Executor) load.Server {
			return func(ctx context.Context, calls []load.Call) (err error) {
				for i := 0; i < len(calls) && err == nil; i++ {
					err = fixedTasks.serve(e)(ctx, calls[i:])
				}
				return err
			}
		},
		"a group with Limit(1)": func(e executor.Executor) load.Server {
			return func(ctx context.Context, calls []load.Call) error {
				group := executor.NewGroup(ctx, e, executor.Limit(1))
				for _, c := range calls {
					group.Go(ctx, c.Do)
				}
				return group.Wait()
			}
		},
	} {
		for _, times := range sample(1.2, 3, 10) {
			simulate(t, fmt.Sprintf("%s at %gx", name, times), func(t *testing.T) {
				p, k, warm := sheddingPool(t, simWorkers), traffic{name, fixedRuns, 3, serve}, 5*simDeadline
				r := load.Run(1, k.at(p, times, 0, warm), k.at(p, times, warm, warm+simLength(10*time.Second)))[1]
				t.Logf("%+v", r)
				assert.GreaterOrEqual(t, r.Goodput, 0.95*simWorkers)
			})
		}
	}
}

func TestSheddingAllowsForWorkersThatLongTasksHold(t *testing.T) {
	simulate(t, "two thirds of them", func(t *testing.T) {
		p := sheddingPool(t, 3*simWorkers)
		occupy(t, p, 2*simWorkers)
		warm := 5 * simDeadline
		assertFullGoodput(t, fixedGroups, load.Run(1, fixedGroups.at(p, 3, 0, warm), fixedGroups.at(p, 3, warm, simLength(10*time.Second)))[1])
	})
}

func tenants(t *testing.T, p *executor.Pool) *executor.Keyed[int] {
	keyed, err := executor.NewKeyed[int](p, 1<<20, executor.PerKey(simWorkers))
	require.NoError(t, err)
	return keyed
}

// overKeys sends each request of the source through the next of n keys, from key 1 on.
func overKeys(s load.Source, k traffic, keyed *executor.Keyed[int], n int) load.Source {
	var sent atomic.Int64
	s.Serve = func(ctx context.Context, calls []load.Call) error {
		return k.serve(keyed.For(1+int(sent.Add(1))%n))(ctx, calls)
	}
	return s
}

func TestSheddingSparesTheOtherTenants(t *testing.T) {
	for _, others := range sample(9, 1, 1_000_000) {
		for _, k := range sample(fixedGroups, fixedTasks) {
			simulate(t, fmt.Sprint(others, " with ", k.name), func(t *testing.T) {
				keyed, length := tenants(t, sheddingPool(t, simWorkers)), simLength(10*time.Second)
				flooder := keyed.For(0)
				assertSpared(t, overKeys(k.at(flooder, 0.3, 0, length), k, keyed, others), k.at(flooder, 2.7, 0, length))
			})
		}
	}
}

func TestSheddingKeepsGoodputWhenAllTenantsOverload(t *testing.T) {
	for _, keys := range sample(1_000_000, 10) {
		simulate(t, fmt.Sprint(keys, " tenants"), func(t *testing.T) {
			p, k, warm := sheddingPool(t, simWorkers), fixedGroups, 5*simDeadline
			keyed := tenants(t, p)
			assertFullGoodput(t, k, load.Run(1, overKeys(k.at(p, 3, 0, warm), k, keyed, keys), overKeys(k.at(p, 3, warm, simLength(10*time.Second)), k, keyed, keys))[1])
		})
	}
}

func TestSheddingKeepsTheTenantsShares(t *testing.T) {
	if testing.Short() {
		t.Skip("sends 400,000 requests")
	}
	simulate(t, "weights 1, 1 and 3", func(t *testing.T) {
		keyed := tenants(t, sheddingPool(t, simWorkers))
		weights := []int{1, 1, 3}
		const deadline = 2 * time.Second
		var sources, warmUp []load.Source
		for key, run := range []time.Duration{10 * time.Millisecond, 500 * time.Millisecond, simRun} {
			require.NoError(t, keyed.SetWeight(key, weights[key]))
			s := traffic{"", load.Fixed(run), 1, bySubmit(always())}.at(keyed.For(key), 1, 0, 5*deadline)
			s.Deadline = deadline
			warmUp = append(warmUp, s)
			s.From, s.To = s.To, simLength(2*time.Minute)
			sources = append(sources, s)
		}
		for key, r := range load.Run(1, append(sources, warmUp...)...)[:len(weights)] {
			assert.InEpsilon(t, simWorkers*weights[key]/5, r.Useful, 0.05, "key %d: %+v", key, r)
			assert.Zero(t, r.Missed, "key %d", key)
		}
	})
}

func TestAnOverloadedSubpoolShedsAlone(t *testing.T) {
	simulate(t, "in a pool with room", func(t *testing.T) {
		p, k, length := sheddingPool(t, 2*simWorkers), fixedGroups, simLength(10*time.Second)
		sub, err := executor.NewSubpool(p, simWorkers)
		require.NoError(t, err)
		results := load.Run(1, k.at(sub, 3, 0, 5*simDeadline), k.at(sub, 3, 5*simDeadline, length), k.at(p, 0.7, 0, length))
		assertFullGoodput(t, k, results[1])
		assertNextToNothingShed(t, results[2])
	})
}

func TestAKeyOverItsRateIsRefusedAtOnce(t *testing.T) {
	simulate(t, "at three times the rate", func(t *testing.T) {
		keyed, err := executor.NewKeyed[int](sheddingPool(t, simWorkers), 1000, executor.PerKey(simWorkers), executor.RatePerKey(simRun, 5))
		require.NoError(t, err)
		s := fixedTasks.at(keyed.For(1), 3.0/simWorkers, 0, simLength(time.Minute))
		s.Deadline = 2 * time.Second
		r := load.Run(1, s)[0]
		assert.GreaterOrEqual(t, r.Goodput, 0.95, "the rate keeps one worker busy")
		assert.Less(t, r.Median, s.Deadline/2)
		assert.Less(t, r.Dropped+r.Missed, r.Refused/50)
	})
}
