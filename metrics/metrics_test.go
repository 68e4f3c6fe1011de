package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics"
)

// onBoth runs a test in fake time against each exporter.
func onBoth(t *testing.T, test func(*testing.T, backend)) {
	for name, open := range map[string]func(*testing.T) backend{"prometheus": newPrometheus, "otel": newOTel} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, open(t)) })
		})
	}
}

// newPool returns a pool of one worker that closes at cleanup. A failure in an observer fails the test.
func newPool(t *testing.T, name string) *executor.Pool {
	t.Helper()
	p, err := executor.NewFixed(1, executor.WithName(name), executor.WithFailureHandler(func(_ executor.Task, err error) {
		assert.NoError(t, err)
	}))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

func submit(t *testing.T, e executor.Executor, fn func(context.Context) error, opts ...executor.TaskOption) *executor.Future[struct{}] {
	t.Helper()
	f, err := executor.Submit(context.Background(), e, func(ctx context.Context) (struct{}, error) { return struct{}{}, fn(ctx) }, opts...)
	require.NoError(t, err)
	return f
}

func sleeping(d time.Duration, err error) func(context.Context) error {
	return func(context.Context) error {
		time.Sleep(d)
		return err
	}
}

// runNamed runs an empty task of each name, one after the other.
func runNamed(t *testing.T, e executor.Executor, names ...string) {
	t.Helper()
	for _, name := range names {
		_, err := submit(t, e, sleeping(0, nil), executor.TaskName(name)).Get(context.Background())
		require.NoError(t, err)
	}
}

func TestHistogramsAreExact(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		p := newPool(t, "p")
		b.mustAttach(t, p)
		submit(t, p, sleeping(250*time.Millisecond, nil), executor.TaskName("not a label"))
		submit(t, p, sleeping(2*time.Second, nil))
		submit(t, p, sleeping(500*time.Millisecond, errors.New("failed")))
		running := submit(t, p, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		queued := submit(t, p, sleeping(0, nil))
		time.Sleep(8 * time.Second)
		queued.Cancel()
		time.Sleep(2 * time.Minute)
		running.Cancel()
		synctest.Wait()

		type buckets = map[float64]uint64
		require.Equal(t, map[seriesKey]histogram{
			{b.wait, "p", "", "succeeded"}: {0.25, 2, buckets{0.00001: 1, 0.25: 1}},
			{b.run, "p", "", "succeeded"}:  {2.25, 2, buckets{0.25: 1, 2.5: 1}},
			{b.wait, "p", "", "failed"}:    {2.25, 1, buckets{2.5: 1}},
			{b.run, "p", "", "failed"}:     {0.5, 1, buckets{0.5: 1}},
			{b.wait, "p", "", "cancelled"}: {2.75, 1, buckets{5: 1}},
			{b.run, "p", "", "cancelled"}:  {125.25, 1, buckets{}},
			{b.wait, "p", "", "dropped"}:   {8, 1, buckets{10: 1}},
		}, b.read().histograms)
	})
}

func TestScheduledPoolWithBuckets(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		s, err := executor.NewScheduled(1, executor.WithName("s"))
		require.NoError(t, err)
		b.mustAttach(t, s, metrics.WithBuckets(3*time.Second, time.Hour))
		for range 2 {
			_, err = executor.Schedule(context.Background(), s, time.Hour, func(context.Context) (int, error) {
				time.Sleep(4 * time.Second)
				return 0, nil
			})
			require.NoError(t, err)
		}
		require.NoError(t, s.Close())
		require.Equal(t, map[seriesKey]histogram{
			{b.wait, "s", "", "succeeded"}: {4, 2, map[float64]uint64{3: 1, 3600: 1}},
			{b.run, "s", "", "succeeded"}:  {8, 2, map[float64]uint64{3600: 2}},
		}, b.read().histograms)
	})
}

func TestPoolsWithDifferentOptionsShareOneBackend(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		plain, named, untimed := newPool(t, "plain"), newPool(t, "named"), newPool(t, "untimed")
		b.mustAttach(t, plain)
		b.mustAttach(t, named, metrics.WithTaskNames(5))
		b.mustAttach(t, untimed, metrics.WithoutTimings())
		runNamed(t, plain, "a")
		runNamed(t, named, "a", "")
		runNamed(t, untimed, "a", "b", "c")

		s := b.read()
		for pool, want := range map[string]float64{"plain": 1, "named": 2, "untimed": 3} {
			require.Equal(t, want, s.figures[pool][b.completed], pool)
		}
		require.Equal(t, map[string]uint64{"": 1}, s.counts(b.run, "plain"))
		require.Equal(t, map[string]uint64{"a": 1, "": 1}, s.counts(b.run, "named"))
		require.Empty(t, s.counts(b.run, "untimed"))
	})
}

func TestTwoPoolsWithOneName(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		first, second := newPool(t, "twin"), newPool(t, "twin")
		b.mustAttach(t, first)
		for _, p := range []*executor.Pool{second, first} {
			_, err := b.attach(p, metrics.WithoutTimings())
			require.ErrorContains(t, err, `a pool named "twin" is already attached`)
			_, err = b.attach(p)
			require.ErrorContains(t, err, `a pool named "twin" is already attached`)
		}
		runNamed(t, first, "")
		runNamed(t, second, "", "")
		s := b.read()
		require.Equal(t, 1.0, s.figures["twin"][b.completed])
		require.Equal(t, map[string]uint64{"": 1}, s.counts(b.run, "twin"))
	})
}

func TestOneNameInTwoBackends(t *testing.T) {
	for _, open := range []func(*testing.T) backend{newPrometheus, newOTel, newPrometheus, newOTel} {
		b, p := open(t), newPool(t, "everywhere")
		b.mustAttach(t, p)
		runNamed(t, p, "")
		require.Equal(t, 1.0, b.read().figures["everywhere"][b.completed])
	}
}

func TestDetachAndAttachAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		p, other := newPool(t, "p"), newPool(t, "other")
		detach := b.mustAttach(t, p)
		b.mustAttach(t, other)
		runNamed(t, p, "")
		require.Equal(t, 1.0, b.read().figures["p"][b.completed])

		detach()
		detached := b.read()
		require.NotContains(t, detached.figures, "p")
		require.Contains(t, detached.figures, "other")
		runNamed(t, p, "", "")
		require.Equal(t, detached, b.read())

		b.mustAttach(t, p)
		detach() // must leave the new attachment alone
		_, err := b.attach(p)
		require.ErrorContains(t, err, "already attached")
		runNamed(t, p, "")
		s := b.read()
		require.Equal(t, 4.0, s.figures["p"][b.completed])
		require.Equal(t, detached.counts(b.run, "p")[""]+1, s.counts(b.run, "p")[""])
	})
}

var awkwardNames = []string{`say "hi"`, "two\nlines", `back\slash\n`, "a\"} 1\nforged{b=\"", "%s %d", "池 🙂", "nul\x00\r\t"}

func TestPoolNamesStayText(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		for _, name := range awkwardNames {
			p := newPool(t, name)
			b.mustAttach(t, p)
			runNamed(t, p, "")
		}
		_, err := b.attach(newPool(t, "bad\xff"))
		require.EqualError(t, err, `metrics: the pool name "bad\xff" is not valid UTF-8`)

		s := b.read()
		require.Len(t, s.figures, len(awkwardNames))
		require.NotContains(t, s.kinds, "forged")
		for _, name := range awkwardNames {
			require.Equal(t, 1.0, s.figures[name][b.completed], "%q", name)
			require.Equal(t, map[string]uint64{"": 1}, s.counts(b.wait, name), "%q", name)
		}
	})
}

func TestTaskNamesStayText(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		p := newPool(t, "p")
		b.mustAttach(t, p, metrics.WithTaskNames(100))
		runNamed(t, p, awkwardNames...)
		runNamed(t, p, "bad\xff", "bad\xfe", strings.Repeat("é", 1<<16))

		want := map[string]uint64{"bad\uFFFD": 2, strings.Repeat("é", 128): 1}
		for _, name := range awkwardNames {
			want[name] = 1
		}
		s := b.read()
		require.Equal(t, want, s.counts(b.wait, "p"))
		require.Equal(t, want, s.counts(b.run, "p"))
	})
}

func TestTaskNamesBeyondTheLimitShareASeries(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		p := newPool(t, "p")
		b.mustAttach(t, p, metrics.WithTaskNames(2))
		runNamed(t, p, "", "a", "b", "c", "a", "d", "c")
		require.Equal(t, map[string]uint64{"": 1, "a": 2, "b": 1, "_OTHER": 3}, b.read().counts(b.run, "p"))
	})
}

func TestCollectingWhileWorkFlows(t *testing.T) {
	const submitters, each, limit = 4, 1000, 8
	onBoth(t, func(t *testing.T, b backend) {
		p := newPool(t, "p")
		require.NoError(t, p.Resize(4, 4))
		b.mustAttach(t, p, metrics.WithTaskNames(limit))
		var wg sync.WaitGroup
		for range submitters {
			wg.Go(func() {
				for i := range each {
					assert.NoError(t, p.Execute(context.Background(), func(context.Context) {}, executor.TaskName(fmt.Sprint(i%20))))
				}
			})
		}
		for last := 0.0; last < submitters*each && !t.Failed(); {
			now := b.read().figures["p"][b.completed]
			require.GreaterOrEqual(t, now, last)
			last = now
		}
		wg.Wait()
		counts, total := b.read().counts(b.run, "p"), uint64(0)
		for _, n := range counts {
			total += n
		}
		require.Len(t, counts, limit+1)
		require.EqualValues(t, submitters*each, total)
	})
}

// tapped is a pool that hands its observer to the test, or refuses it.
type tapped struct {
	*executor.Pool
	observer func(executor.Timing)
	refusal  error
}

func (p *tapped) Observe(fn func(executor.Timing)) (func(), error) {
	p.observer = fn
	return func() { p.observer = nil }, p.refusal
}

func TestRecordingAllocatesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		for pool, opts := range map[string][]metrics.Option{"plain": nil, "named": {metrics.WithTaskNames(1)}} {
			p := &tapped{Pool: newPool(t, pool)}
			b.mustAttach(t, p, opts...)
			require.Zero(t, testing.AllocsPerRun(100, func() {
				for _, name := range [...]string{"", "known", "beyond the limit"} {
					p.observer(executor.Timing{Name: name, Wait: time.Second, Run: time.Second})
				}
			}), pool)
		}
	})
}

func TestPoolIsObservedOnlyWhileTimingsAreExported(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		p := &tapped{Pool: newPool(t, "p")}
		detach := b.mustAttach(t, p)
		require.NotNil(t, p.observer)
		detach()
		require.Nil(t, p.observer)
		b.mustAttach(t, p, metrics.WithoutTimings())
		require.Nil(t, p.observer)
	})
}

func TestRefusedAttachLeavesNothingBehind(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		p := newPool(t, "p")
		for want, opts := range map[string][]metrics.Option{
			"an option is nil":                 {nil},
			"limit on task names is 0":         {metrics.WithTaskNames(0)},
			"limit on task names is 1001":      {metrics.WithTaskNames(1001)},
			"at least one bound":               {metrics.WithBuckets()},
			"bucket bound -1s must be above 0": {metrics.WithBuckets(-time.Second)},
			"bucket bound 1s must be above 1s": {metrics.WithBuckets(time.Second, time.Second)},
			"which WithoutTimings leaves out":  {metrics.WithTaskNames(1), metrics.WithoutTimings()},
		} {
			_, err := b.attach(p, opts...)
			require.ErrorContains(t, err, want)
		}
		for _, e := range []executor.Executor{nil, (*executor.Pool)(nil), (*executor.ScheduledPool)(nil)} {
			_, err := b.attach(e)
			require.EqualError(t, err, "metrics: the executor is nil")
		}
		refusal := errors.New("no observers")
		_, err := b.attach(&tapped{Pool: p, refusal: refusal})
		require.ErrorIs(t, err, refusal)
		require.Empty(t, b.read().figures)
		b.mustAttach(t, p)
	})
}

func TestShortBucketsStillShowWaitsOverASecond(t *testing.T) {
	for _, top := range []time.Duration{time.Millisecond, time.Second} {
		for _, b := range []backend{newPrometheus(t), newOTel(t)} {
			p := &tapped{Pool: newPool(t, "p")}
			b.mustAttach(t, p, metrics.WithBuckets(top))
			p.observer(executor.Timing{Wait: time.Second / 2})
			p.observer(executor.Timing{Wait: 2 * time.Second})
			require.Equal(t, map[float64]uint64{1: 1, 60: 1}, b.read().histograms[seriesKey{b.wait, "p", "", "succeeded"}].buckets)
		}
	}
}
