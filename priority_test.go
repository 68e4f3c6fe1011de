package executor_test

import (
	"context"
	"math"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/queue"
	"github.com/executor/executor/reject"
)

// rankedPool is a pool over a priority queue whose one worker is busy until finish.
type rankedPool struct {
	*executor.Pool
	busy         *gate
	ran, dropped recorder[string]
}

func newRankedPool(t *testing.T, capacity int, opts ...executor.Option) *rankedPool {
	p := closing(t)(executor.New(1, 1, queue.NewPriority(capacity, executor.ByPriority), opts...))
	return &rankedPool{Pool: p, busy: occupy(t, p, 1)}
}

func (p *rankedPool) execute(t *testing.T, name string, priority int) {
	t.Helper()
	require.NoError(t, p.Execute(context.Background(), p.ran.task(name), executor.TaskName(name), executor.Priority(priority),
		executor.OnDrop(func(err error) { p.dropped.add(name + ": " + err.Error()) })))
}

func (p *rankedPool) submit(t *testing.T, name string, priority int) *executor.Future[int] {
	t.Helper()
	return accepted(executor.Submit(t.Context(), p.Pool, func(context.Context) (int, error) {
		p.ran.add(name)
		return priority, nil
	}, executor.Priority(priority)))(t)
}

// finish runs what is queued, and returns the names in the order in which they ran.
func (p *rankedPool) finish(t *testing.T) []string {
	p.busy.open()
	require.NoError(t, p.Close())
	return p.ran.all()
}

func TestPriorityOrdersExecuteAndSubmitAlike(t *testing.T) {
	p := newRankedPool(t, queue.Unbounded)
	p.execute(t, "least", math.MinInt)
	p.submit(t, "low", -1)
	p.execute(t, "zero", 0)
	require.NoError(t, p.Execute(context.Background(), p.ran.task("default")))
	p.submit(t, "high 1", 5)
	p.execute(t, "high 2", 5)
	p.submit(t, "high 3", 5)
	p.submit(t, "most", math.MaxInt)
	assert.Equal(t, []string{"most", "high 1", "high 2", "high 3", "zero", "default", "low", "least"}, p.finish(t))
}

func TestPriorityMeansNothingToAFIFOQueue(t *testing.T) {
	fifo := newPool(t, 1, 1, 2)
	p := &rankedPool{Pool: fifo, busy: occupy(t, fifo, 1)}
	p.execute(t, "low", 1)
	p.execute(t, "high", 2)
	assert.Equal(t, []string{"low", "high"}, p.finish(t))
}

func TestPriorityTasksAreHandedBackInTheOrderTheyWouldHaveRun(t *testing.T) {
	p := newRankedPool(t, 8)
	for i, priority := range []int{1, 4, 3, 2, 4, 3} {
		p.execute(t, string(rune('a'+i)), priority)
	}
	assert.Equal(t, []string{"b", "e", "d"}, namesOfTasks(p.Remove(func(t executor.Task) bool { return t.Priority()%2 == 0 })))
	assert.Equal(t, []string{"c", "f", "a"}, namesOfTasks(p.ShutdownNow()))
}

func TestPriorityDiscardOldestDropsTheTaskThatWouldRunLast(t *testing.T) {
	p := newRankedPool(t, 3, executor.WithPolicy(reject.DiscardOldest()))
	p.execute(t, "oldest", 9)
	p.execute(t, "low 1", 1)
	p.execute(t, "low 2", 1)
	p.execute(t, "tied newcomer", 1)
	p.execute(t, "middle", 5)
	p.execute(t, "lowest newcomer", 0)
	discarded := ": " + executor.ErrDiscarded.Error()
	assert.Equal(t, []string{"tied newcomer" + discarded, "low 2" + discarded, "lowest newcomer" + discarded}, p.dropped.all())
	assert.Equal(t, []string{"oldest", "middle", "low 1"}, p.finish(t))
	assert.EqualValues(t, 3, p.Stats().DroppedTaskCount)
	assert.EqualValues(t, 2, p.Stats().RejectedTaskCount)
}

func TestPriorityCancelledTaskTakesNoRoom(t *testing.T) {
	p := newRankedPool(t, 2, executor.WithPolicy(reject.DiscardOldest()))
	p.execute(t, "low", 1)
	require.True(t, p.submit(t, "cancelled", 9).Cancel())
	p.execute(t, "middle", 5)
	assert.Equal(t, []string{"middle", "low"}, p.finish(t))
}

func TestPriorityAppliesAcrossKeysButNotWithinOne(t *testing.T) {
	p := newRankedPool(t, 8)
	k := accepted(executor.NewKeyed[string](p.Pool, 8))(t)
	require.NoError(t, k.Execute(t.Context(), "a", p.ran.task("a1"), executor.Priority(2)))
	require.NoError(t, k.Execute(t.Context(), "a", p.ran.task("a2"), executor.Priority(9)))
	require.NoError(t, k.Execute(t.Context(), "b", p.ran.task("b1"), executor.Priority(1)))
	require.NoError(t, k.Execute(t.Context(), "c", p.ran.task("c1"), executor.Priority(3)))
	assert.Equal(t, []string{"c1", "a1", "a2", "b1"}, p.finish(t))
}

func TestDiscardOldestNeverEvictsATaskOfAGroupOrKey(t *testing.T) {
	type tasks = queue.BlockingQueue[executor.Task]
	bubbleFor(t, map[string]func() tasks{
		"array":        func() tasks { return queue.NewArray[executor.Task](2) },
		"priority":     func() tasks { return queue.NewPriority(2, executor.ByPriority) },
		"user-written": func() tasks { return inelastic{queue.NewArray[executor.Task](2)} },
	}, func(t *testing.T, newQueue func() tasks) {
		pool := closing(t)(executor.New(1, 1, newQueue(), executor.WithPolicy(reject.DiscardOldest())))
		p := &rankedPool{Pool: pool, busy: occupy(t, pool, 1)}
		g := executor.NewGroup(t.Context(), pool)
		g.Go(t.Context(), func(context.Context) error { p.ran.add("group"); return nil })
		require.NoError(t, accepted(executor.NewKeyed[int](pool, 1))(t).Execute(t.Context(), 0, p.ran.task("key")))
		p.execute(t, "urgent", 9)
		synctest.Wait()
		assert.Len(t, p.dropped.all(), 1)
		assert.Equal(t, []string{"group", "key"}, p.finish(t))
		assert.NoError(t, g.Wait())
	})
}
