package executor_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
)

func TestHandedBackTask(t *testing.T) {
	handBack := func(t *testing.T, submit func(*executor.Pool)) executor.Task {
		p := newPool(t, 1, 1, 1)
		occupy(t, p, 1)
		submit(p)
		tasks := p.ShutdownNow()
		require.Len(t, tasks, 1)
		return tasks[0]
	}
	simulate(t, "has defaults, and runs with the context given", func(t *testing.T) {
		var got context.Context
		task := handBack(t, func(p *executor.Pool) { handOff(t, p, func(ctx context.Context) { got = ctx }) })
		assert.Empty(t, task.Name())
		assert.Zero(t, task.Priority())
		assert.Equal(t, bg, task.Context())
		task.Run(t.Context())
		assert.Same(t, t.Context(), got)
	})
	simulate(t, "keeps its options, and its values beneath those of the context given", func(t *testing.T) {
		lent := context.WithValue(context.WithValue(endedContext(), valueKey("user"), "ann"), valueKey("host"), "old")
		task := handBack(t, func(p *executor.Pool) {
			require.NoError(t, p.Execute(lent, func(ctx context.Context) {
				assert.Equal(t, "ann", ctx.Value(valueKey("user")))
				assert.Equal(t, "new", ctx.Value(valueKey("host")))
				assert.NoError(t, context.Cause(ctx))
				<-ctx.Done()
			}, executor.TaskName("mail"), executor.Priority(-3), executor.Timeout(time.Second)))
		})
		assert.Equal(t, "mail", task.Name())
		assert.Equal(t, -3, task.Priority())
		assert.Equal(t, "old", task.Context().Value(valueKey("host")))
		start := time.Now()
		task.Run(context.WithValue(bg, valueKey("host"), "new"))
		assert.Equal(t, time.Second, time.Since(start))
	})
	simulate(t, "can run on another pool", func(t *testing.T) {
		var causes recorder[error]
		task := handBack(t, func(p *executor.Pool) {
			require.NoError(t, p.Execute(endedContext(), func(ctx context.Context) { <-ctx.Done(); causes.add(context.Cause(ctx)) }))
		})
		other := newPool(t, 1, 1, 1)
		handOff(t, other, task.Run)
		assertRecorded(t, &causes)
		other.ShutdownNow()
		assertRecorded(t, &causes, executor.ErrShutdown)
	})
	simulate(t, "does not run if it is a future's, or the zero Task", func(t *testing.T) {
		handBack(t, func(p *executor.Pool) { submitted(t, bg, p, thenAnswer(forbidden(t))) }).Run(bg)
		executor.Task{}.Run(bg)
	})
}
