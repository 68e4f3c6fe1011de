package executor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"expvar"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

// distinctStats has a different value in each field.
var distinctStats = executor.Stats{
	CorePoolSize: 2, MaximumPoolSize: 9, PoolSize: 5, LargestPoolSize: 7, ActiveCount: 4, QueueLen: 6, QueueCap: 8,
	BlockedSubmitters: 1, TaskCount: 22, CompletedTaskCount: 12, FailedTaskCount: 10, RejectedTaskCount: 3, DroppedTaskCount: 11,
}

const distinctStatsJSON = `{
	"core_pool_size": 2, "maximum_pool_size": 9, "pool_size": 5, "largest_pool_size": 7, "active_count": 4,
	"queue_len": 6, "queue_cap": 8, "blocked_submitters": 1, "task_count": 22, "completed_task_count": 12,
	"failed_task_count": 10, "rejected_task_count": 3, "dropped_task_count": 11
}`

func TestStatsPrintOnOneLine(t *testing.T) {
	require.Equal(t, "workers 5 (active 4, core 2, maximum 9, largest 7), queue 6 of 8, blocked 1, "+
		"tasks 22 (completed 12, failed 10), rejected 3, dropped 11", fmt.Sprint(distinctStats))
}

func TestStatsMarshalToJSON(t *testing.T) {
	text, err := json.Marshal(distinctStats)
	require.NoError(t, err)
	require.JSONEq(t, distinctStatsJSON, string(text))
}

func TestStatsLogAsAGroupUnderTheirJSONNames(t *testing.T) {
	require.Equal(t, slog.KindGroup, slog.AnyValue(distinctStats).Resolve().Kind())
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, nil)).Info("figures", "pool", distinctStats)
	var record struct{ Pool json.RawMessage }
	require.NoError(t, json.Unmarshal(out.Bytes(), &record))
	require.JSONEq(t, distinctStatsJSON, string(record.Pool))
}

func TestStatsThroughExpvarFollowBlockedSubmitters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1, executor.WithPolicy(reject.Block()))
		variable := expvar.Func(func() any { return p.Stats() })
		published := func() (s executor.Stats) {
			synctest.Wait()
			require.NoError(t, json.Unmarshal([]byte(variable.String()), &s))
			return s
		}
		g := occupy(t, p, 1)
		require.NoError(t, p.Execute(context.Background(), noop))
		impatient, giveUp := context.WithCancel(context.Background())
		go func() { assert.ErrorIs(t, p.Execute(impatient, noop), context.Canceled) }()
		go func() { assert.NoError(t, p.Execute(context.Background(), noop)) }()
		want := executor.Stats{
			CorePoolSize: 1, MaximumPoolSize: 1, PoolSize: 1, LargestPoolSize: 1, ActiveCount: 1, QueueLen: 1, QueueCap: 1,
			BlockedSubmitters: 2, TaskCount: 2,
		}
		require.Equal(t, want, published())

		giveUp()
		want.BlockedSubmitters, want.RejectedTaskCount = 1, 1
		require.Equal(t, want, published())

		g.open()
		want.BlockedSubmitters, want.ActiveCount, want.QueueLen, want.TaskCount, want.CompletedTaskCount = 0, 0, 0, 3, 3
		require.Equal(t, want, published())
	})
}
