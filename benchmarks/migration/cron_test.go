package migration

import (
	"context"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/assert"

	"github.com/executor/executor"
)

func TestCronSchedulesAreCalendars(t *testing.T) {
	for _, c := range []struct {
		spec, from, until string
		want              []string
	}{
		{"CRON_TZ=UTC 0 9 * * MON-FRI", "2024-03-01T00:00:00Z", "2024-03-06T00:00:00Z", []string{"03-01 09:00", "03-04 09:00", "03-05 09:00"}},
		{"CRON_TZ=Asia/Tokyo @monthly", "2024-01-15T00:00:00Z", "2024-03-15T00:00:00Z", []string{"01-31 15:00", "02-29 15:00"}},
		{"@every 90m", "2024-03-01T00:10:00Z", "2024-03-01T04:00:00Z", []string{"03-01 01:40", "03-01 03:10"}},
		// These two are where a cron schedule differs from Daily.
		{"CRON_TZ=America/New_York 30 1 * * *", "2024-11-03T00:00:00Z", "2024-11-04T00:00:00Z", []string{"11-03 05:30", "11-03 06:30"}},
		{"CRON_TZ=America/Santiago 0 0 * * *", "2024-09-07T00:00:00Z", "2024-09-10T00:00:00Z", []string{"09-07 04:00", "09-09 03:00"}},
	} {
		row(t, c.spec, func(t *testing.T) {
			time.Sleep(time.Until(must(time.Parse(time.RFC3339, c.from))(t)))
			timers := closing(executor.NewScheduled(1))(t)
			schedule := must(cron.ParseStandard(c.spec))(t)
			var starts []string
			must(timers.ScheduleOn(bg, schedule, func(context.Context) error {
				starts = append(starts, time.Now().UTC().Format("01-02 15:04"))
				return nil
			}))(t)
			elapse(time.Until(must(time.Parse(time.RFC3339, c.until))(t)))
			assert.Equal(t, c.want, starts)
		})
	}
}

func TestCronScheduleThatNeverFiresIsRefused(t *testing.T) {
	timers := closing(executor.NewScheduled(1))(t)
	_, err := timers.ScheduleOn(bg, must(cron.ParseStandard("0 0 30 FEB *"))(t), func(context.Context) error { return nil })
	assert.ErrorContains(t, err, "no time left")
}
