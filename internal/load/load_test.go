package load_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/executor/executor/internal/load"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRunTellsTheFatesApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := func(after time.Duration, err error) load.Source {
			return load.Source{
				Burst: 3, Calls: 1, RunTimes: load.Fixed(after), Deadline: time.Second,
				Serve: func(ctx context.Context, calls []load.Call) error { return errors.Join(calls[0].Do(ctx), err) },
			}
		}
		assert.Equal(t, []load.Result{
			{Sent: 3, Served: 3, Median: time.Millisecond},
			{Sent: 3, Refused: 3},
			{Sent: 3, Dropped: 3},
			{Sent: 3, Missed: 3},
		}, load.Run(1, source(time.Millisecond, nil), source(0, assert.AnError), source(time.Millisecond, assert.AnError), source(time.Hour, nil)))
	})
}

func TestRunOffersTheLoadThatWasAskedFor(t *testing.T) {
	for _, runTimes := range []load.RunTimes{load.Fixed(time.Second), load.Exponential(time.Second), load.Mixed(0, 2*time.Second)} {
		synctest.Test(t, func(t *testing.T) {
			source := load.Source{
				From: time.Minute, To: 11 * time.Minute, Busy: 20, Calls: 2, RunTimes: runTimes, Deadline: time.Hour,
				Serve: func(context.Context, []load.Call) error { return nil },
			}
			got := load.Run(1, source)
			assert.InEpsilon(t, 6000, got[0].Sent, 0.05)
			assert.InEpsilon(t, 20, got[0].Goodput, 0.05)
			assert.InEpsilon(t, 20, got[0].Useful, 0.05)
			assert.Equal(t, got, load.Run(1, source))
		})
	}
}
