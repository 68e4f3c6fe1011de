package executor_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
)

// pausedPool returns a pool of one worker whose BeforeExecute waits for the gate, and what its
// AfterExecute hears.
func pausedPool(t *testing.T, opts ...executor.Option) (*executor.Pool, *gate, *recorder[error]) {
	t.Helper()
	var pause *gate
	heard := new(recorder[error])
	p := newPool(t, 1, 1, 1, append(opts, executor.WithHooks(executor.Hooks{
		BeforeExecute: func(ctx context.Context, _ executor.Task) { pause.wait(ctx) },
		AfterExecute:  func(_ context.Context, _ executor.Task, err error) { heard.add(err) },
	}))...)
	pause = newGate(t)
	return p, pause, heard
}

func TestFutureCalledOffDuringBeforeExecuteIsDropped(t *testing.T) {
	for name, want := range map[string]error{"by Cancel": context.Canceled, "by its context": errPlanted} {
		simulate(t, name, func(t *testing.T) {
			failures, handler := recordFailures()
			p, pause, heard := pausedPool(t, handler)
			ctx, abandon := context.WithCancelCause(bg)
			defer abandon(nil)
			var drops recorder[error]
			f := submitted(t, ctx, p, thenAnswer(forbidden(t)), executor.OnDrop(drops.add))
			require.Equal(t, 1, atRest(p).ActiveCount)

			if name == "by Cancel" {
				assert.True(t, f.Cancel())
			} else {
				abandon(want)
			}
			pause.open()
			assert.ErrorIs(t, failureOf(f), want)
			assertRecorded(t, heard, want)
			assertRecorded(t, &drops, want)
			assertRecorded(t, failures)
			stats := p.Stats()
			assert.EqualValues(t, 1, stats.DroppedTaskCount)
			assert.Zero(t, stats.TaskCount)
		})
	}
}

func TestTimeoutCountsFromAfterBeforeExecute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, pause, _ := pausedPool(t)
		f := submitted(t, bg, p, func(ctx context.Context) (time.Duration, error) {
			start := time.Now()
			<-ctx.Done()
			return time.Since(start), nil
		}, executor.Timeout(time.Second))
		elapse(time.Minute)
		pause.open()
		assert.Equal(t, time.Second, resultOf(t, f))
	})
}
