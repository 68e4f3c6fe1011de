package executor_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/factory"
	"github.com/executor/executor/reject"
)

func TestBlockedSubmitters(t *testing.T) {
	block := executor.WithPolicy(reject.Block())
	for _, capacity := range []int{0, 1, 3} {
		simulate(t, fmt.Sprint("get room in order of arrival/capacity ", capacity), func(t *testing.T) {
			p, g := fullPool(t, capacity, block)
			var ran recorder[int]
			for i := range 6 {
				assertRecorded(t, executeAside(bg, p, ran.task(i)))
			}
			assert.Equal(t, 6, p.Stats().BlockedSubmitters)
			g.open()
			handOff(t, p, ran.task(6))
			assert.Equal(t, []int{0, 1, 2, 3, 4, 5, 6}, ran.settled())
			assert.Zero(t, p.Stats().BlockedSubmitters)
			assertRejectedAndDropped(t, p, 0, 0)
		})
	}
	for leaver := range 3 {
		simulate(t, fmt.Sprint("leave when their context ends/place ", leaver), func(t *testing.T) {
			p, g := fullPool(t, 1, block)
			ended, cancel := context.WithCancelCause(bg)
			var ran recorder[int]
			var results []*recorder[error]
			for i := range 3 {
				ctx := bg
				if i == leaver {
					ctx = ended
				}
				results = append(results, executeAside(ctx, p, ran.task(i)))
			}
			cancel(errPlanted)
			assertRecorded(t, results[leaver], errPlanted)
			assertRejectedAndDropped(t, p, 1, 0)
			g.open()
			assert.Len(t, ran.settled(), 2)
			assert.NotContains(t, ran.all(), leaver)
		})
	}
	simulate(t, "give up after BlockFor's limit, or their own if that is sooner", func(t *testing.T) {
		p, g := fullPool(t, 1, executor.WithPolicy(reject.BlockFor(time.Minute)))
		start := time.Now()
		assert.ErrorIs(t, p.Execute(bg, forbidden(t), executor.OnFull(reject.BlockFor(0))), executor.ErrSaturated)
		assert.ErrorIs(t, p.Execute(bg, forbidden(t)), executor.ErrSaturated)
		assert.Equal(t, time.Minute, time.Since(start))

		ctx, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		assert.ErrorIs(t, p.Execute(ctx, forbidden(t)), context.DeadlineExceeded)

		time.AfterFunc(time.Second, g.open)
		assert.NoError(t, failureOf(submitted(t, bg, p, func(ctx context.Context) (int, error) {
			time.Sleep(time.Hour)
			return 0, ctx.Err()
		})), "the limit is not the task's")
	})

	type full struct {
		pool    *executor.Pool
		queued  *executor.Future[int]
		abandon func()
	}
	for name, makeRoom := range map[string]func(full) error{
		"a larger queue":   func(f full) error { return f.pool.SetQueueCapacity(2) },
		"a larger maximum": func(f full) error { return f.pool.SetMaximumPoolSize(2) },
		"Remove":           func(f full) error { f.pool.Remove(everyTask); return nil },
		"Cancel":           func(f full) error { f.queued.Cancel(); return nil },
		"a context's end":  func(f full) error { f.abandon(); return nil },
	} {
		simulate(t, "take the one place made by "+name, func(t *testing.T) {
			p := newPool(t, 1, 1, 1, block)
			g := occupy(t, p, 1)
			ctx, cancel := context.WithCancel(bg)
			defer cancel()
			queued := submitted(t, ctx, p, answer)
			first, second := executeAside(bg, p, g.wait), executeAside(bg, p, g.wait)
			require.NoError(t, makeRoom(full{p, queued, cancel}))
			assertRecorded(t, first, nil)
			assertRecorded(t, second)
		})
	}
	simulate(t, "all get workers when maximum rises", func(t *testing.T) {
		p, g := fullPool(t, 0, block)
		for range 5 {
			executeAside(bg, p, g.wait)
		}
		require.NoError(t, p.SetMaximumPoolSize(6))
		assert.Equal(t, 6, atRest(p).ActiveCount)
	})
	simulate(t, "are served after Goexit takes the only worker", func(t *testing.T) {
		_, quiet := recordFailures()
		p := newPool(t, 1, 1, 0, block, quiet)
		for range 20 {
			handOff(t, p, func(context.Context) { time.Sleep(time.Second); runtime.Goexit() })
		}
		require.NoError(t, p.Close())
		assert.EqualValues(t, 20, p.Stats().CompletedTaskCount)
	})
	simulate(t, "are not held up by one whose new worker is in a slow factory", func(t *testing.T) {
		slow := newGate(t)
		p, g := fullPool(t, 0, block, onPrepare(func(w factory.Worker) error {
			if w.ID == 2 {
				slow.wait(bg)
			}
			return nil
		}))
		first, second := executeAside(bg, p, noop), executeAside(bg, p, noop)
		require.NoError(t, p.SetMaximumPoolSize(2))
		synctest.Wait()
		g.open()
		assertRecorded(t, second, nil)
		slow.open()
		assertRecorded(t, first, nil)
	})
	simulate(t, "are not held up by one whose failure handler calls Goexit", func(t *testing.T) {
		p, g := fullPool(t, 0, block, failAfterFirst(), executor.WithFailureHandler(func(executor.Task, error) { runtime.Goexit() }))
		executeAside(bg, p, forbidden(t))
		require.NoError(t, p.SetMaximumPoolSize(2))
		assert.Zero(t, atRest(p).BlockedSubmitters)

		require.NoError(t, p.SetMaximumPoolSize(1))
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		next := executeAside(ctx, p, noop)
		g.open()
		assertRecorded(t, next, nil)
	})
}
