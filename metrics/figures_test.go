package metrics_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/metrics"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

// figures has a different value for each figure, so that no two can be swapped unnoticed.
var figures = []struct {
	prometheus, prometheusKind, otel, otelKind string
	value                                      float64
}{
	{"executor_workers", "GAUGE", "executor.worker.count", "updowncounter {worker}", 5},
	{"executor_active_workers", "GAUGE", "executor.worker.active", "updowncounter {worker}", 4},
	{"executor_core_workers", "GAUGE", "executor.worker.core", "updowncounter {worker}", 2},
	{"executor_max_workers", "GAUGE", "executor.worker.limit", "updowncounter {worker}", 9},
	{"executor_largest_workers", "GAUGE", "executor.worker.largest", "gauge {worker}", 7},
	{"executor_queue_length", "GAUGE", "executor.queue.size", "updowncounter {task}", 6},
	{"executor_queue_capacity", "GAUGE", "executor.queue.capacity", "updowncounter {task}", 8},
	{"executor_blocked_submitters", "GAUGE", "executor.submitter.blocked", "updowncounter {goroutine}", 1},
	{"executor_tasks_completed_total", "COUNTER", "executor.task.completed", "counter {task}", 12},
	{"executor_tasks_failed_total", "COUNTER", "executor.task.failed", "counter {task}", 10},
	{"executor_tasks_rejected_total", "COUNTER", "executor.task.rejected", "counter {task}", 3},
	{"executor_tasks_dropped_total", "COUNTER", "executor.task.dropped", "counter {task}", 11},
	{"executor_held_tasks", "GAUGE", "executor.task.held", "updowncounter {task}", 13},
	{"executor_tasks_shed_total", "COUNTER", "executor.task.shed", "counter {task}", 14},
	{"executor_tasks_expired_total", "COUNTER", "executor.task.expired", "counter {task}", 15},
	{"executor_deadlines_missed_total", "COUNTER", "executor.deadline.missed", "counter {task}", 16},
	{"executor_oldest_task_age_seconds", "GAUGE", "executor.task.oldest.age", "gauge s", 17.5},
}

// fixedStats is a pool with figures that no real one shows at once, such as an idle worker beside
// a queued task.
type fixedStats struct{ *executor.Pool }

func (fixedStats) Stats() executor.Stats {
	return executor.Stats{
		PoolSize: 5, ActiveCount: 4, CorePoolSize: 2, MaximumPoolSize: 9, LargestPoolSize: 7, QueueLen: 6, QueueCap: 8,
		BlockedSubmitters: 1, TaskCount: 22, CompletedTaskCount: 12, FailedTaskCount: 10, RejectedTaskCount: 3, DroppedTaskCount: 11,
		HeldCount: 13, ShedTaskCount: 14, ExpiredTaskCount: 15, MissedDeadlineCount: 16,
	}
}

func (fixedStats) Running() []executor.RunningTask {
	return []executor.RunningTask{{Age: 17500 * time.Millisecond}, {Age: time.Second}}
}

// describe returns the i-th figure's name and kind in b.
func (b backend) describe(i int) (name, kind string) {
	f := figures[i]
	if b.completed == "executor.task.completed" {
		return f.otel, f.otelKind
	}
	return f.prometheus, f.prometheusKind
}

func TestEachFigureHasItsNameKindAndUnit(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		p := newPool(t, "p")
		b.mustAttach(t, fixedStats{p})
		runNamed(t, p, "")
		s := b.read()
		require.Len(t, s.kinds, len(figures)+2)
		for i, f := range figures {
			name, kind := b.describe(i)
			require.Equal(t, kind, s.kinds[name], name)
			require.Equal(t, f.value, s.figures["p"][name], name)
		}
		for _, name := range []string{b.wait, b.run} {
			require.Contains(t, []string{"HISTOGRAM", "histogram s"}, s.kinds[name], name)
		}
	})
}

func TestFiguresOfASaturatedPoolAreExact(t *testing.T) {
	onBoth(t, func(t *testing.T, b backend) {
		expect := func(values ...float64) {
			t.Helper()
			synctest.Wait()
			want := map[string]float64{}
			for i, v := range append(values, make([]float64, len(figures)-len(values))...) {
				name, _ := b.describe(i)
				want[name] = v
			}
			require.Equal(t, want, b.read().figures["p"])
		}
		p, err := executor.New(1, 3, queue.NewArray[executor.Task](4), executor.WithName("p"))
		require.NoError(t, err)
		defer func() { require.NoError(t, p.Close()) }()
		b.mustAttach(t, p)
		expect(0, 0, 1, 3, 0, 0, 4, 0, 0, 0, 0, 0)

		submit(t, p, sleeping(time.Second, errors.New("failed")))
		submit(t, p, sleeping(time.Second, nil)).Cancel()
		for range 6 {
			submit(t, p, sleeping(time.Second, nil))
		}
		nothing := func(context.Context) {}
		for range 5 {
			require.ErrorIs(t, p.Execute(context.Background(), nothing), executor.ErrSaturated)
		}
		for range 2 {
			go func() { assert.NoError(t, p.Execute(context.Background(), nothing, executor.OnFull(reject.Block()))) }()
		}
		expect(3, 3, 1, 3, 3, 4, 4, 2, 0, 0, 5, 1)

		time.Sleep(time.Hour)
		require.NoError(t, p.SetMaximumPoolSize(2))
		expect(1, 0, 1, 2, 3, 0, 4, 0, 9, 1, 5, 1)
	})
}

func TestOneHungTaskAndTheKeyBehindItShow(t *testing.T) {
	for name, opts := range map[string][]metrics.Option{"timed": nil, "untimed": {metrics.WithoutTimings()}} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, b backend) {
				held, _ := b.describe(12)
				expired, _ := b.describe(14)
				age, _ := b.describe(16)
				p := newPool(t, "p")
				b.mustAttach(t, p, opts...)
				keyed, err := executor.NewKeyed[int](p, 10)
				require.NoError(t, err)
				require.NoError(t, keyed.Execute(t.Context(), 1, func(context.Context) { time.Sleep(time.Hour) }))
				for _, wait := range []time.Duration{time.Second, time.Hour, time.Hour} {
					require.NoError(t, keyed.Execute(t.Context(), 1, func(context.Context) {}, executor.MaxWait(wait)))
				}
				synctest.Wait()
				b.read() // without timings, the age counts from the first scrape
				time.Sleep(time.Minute)
				got := b.read().figures["p"]
				require.Equal(t, []float64{2, 1, 60}, []float64{got[held], got[expired], got[age]})
				require.NoError(t, p.Close())
				require.Zero(t, b.read().figures["p"][age])
			})
		})
	}
}
