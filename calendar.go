package executor

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"time"

	"github.com/executor/executor/internal/clock"
	"github.com/executor/executor/internal/periodic"
)

// Calendar gives the times of a series. The schedules of the usual cron libraries are Calendars.
type Calendar interface {
	// Next returns the first time after the given one, or the zero time if there is none. A series gives
	// it local times, one call at a time, and never an earlier one than before.
	Next(time.Time) time.Time
}

// ScheduleOn is [ScheduledPool.ScheduleAtFixedRate] for the times of a calendar, starting with the first after
// now. Each run is due by the wall clock, as in [ScheduleAt], and setting that clock back repeats none.
//
// When c has no time left, the future settles without an error; if it has none to begin with, ScheduleOn
// fails. If c panics later, or returns a time that is not after the one it was given, the series ends with
// an error that also goes to the failure handler.
func (s *ScheduledPool) ScheduleOn(ctx context.Context, c Calendar, fn func(context.Context) error, opts ...TaskOption) (*ScheduledFuture[struct{}], error) {
	if isNil(c) {
		return nil, nilArgument("calendar")
	}
	if d, ok := c.(daily); ok && d.err != nil {
		return nil, d.err
	}
	n, err := newSeries(ctx, s, fn == nil, opts)
	if err != nil {
		return nil, err
	}
	cursor := &calendarCursor{calendar: c, from: clock.Wall()}
	first, err := cursor.after(cursor.from)
	if err != nil {
		return nil, err
	}
	n.dueAt(first)
	t := taskOf(n.job)
	return n.repeat(ctx, func(last periodic.Run) (due int64, err error) {
		returned := false
		defer func() {
			if !returned {
				err = abruptEnd(recover())
			}
			if err != nil && !errors.Is(err, periodic.ErrEnd) {
				s.pool.report(t, err)
			}
		}()
		due, err = cursor.next(last)
		returned = true
		return due, err
	}, fn)
}

// calendarCursor is a series' place in its calendar.
type calendarCursor struct {
	calendar Calendar
	from     int64 // the last time that the calendar was given
}

// next goes on from the planned time unless runs were missed, so that a calendar which adds an interval
// does not drift.
func (c *calendarCursor) next(last periodic.Run) (int64, error) {
	at, err := c.after(last.Planned)
	if err == nil && clock.Unix(at) <= last.Covers {
		at, err = c.after(last.Covers)
	}
	return clock.Unix(at), err
}

func (c *calendarCursor) after(wall int64) (time.Time, error) {
	c.from = max(c.from, wall)
	from := time.Unix(0, c.from)
	switch at := c.calendar.Next(from); {
	case at.IsZero():
		return at, periodic.ErrEnd
	case !at.After(from):
		return at, badArgument("the calendar's next time", at, fmt.Sprint("one after ", from))
	default:
		return at, nil
	}
}

// Daily returns the calendar that has one time on each day in loc: when its clocks first show hour:minute. If
// they jump over that, it is the moment of the jump, or a second earlier if the jump ends the day.
//
// With an hour outside 0 to 23, a minute outside 0 to 59 or a nil loc, the calendar has no times, and
// [ScheduledPool.ScheduleOn] says why.
func Daily(hour, minute int, loc *time.Location) Calendar {
	switch {
	case hour < 0 || hour > 23:
		return daily{err: badArgument("Daily's hour", hour, "0 to 23")}
	case minute < 0 || minute > 59:
		return daily{err: badArgument("Daily's minute", minute, "0 to 59")}
	case loc == nil:
		return daily{err: nilArgument("Daily's location")}
	}
	return daily{hour: hour, minute: minute, loc: loc}
}

// daily counts in seconds. An instant is a Unix time, and a reading is what a local clock shows, as the
// Unix time at which a clock in UTC shows the same.
type daily struct {
	hour, minute int
	loc          *time.Location
	err          error
}

const secondsPerDay = 24 * 60 * 60

func (d daily) Next(t time.Time) time.Time {
	if d.err != nil {
		return time.Time{}
	}
	year, month, day := t.In(d.loc).Date()
	for midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix(); ; midnight += secondsPerDay {
		if instant, ok := d.onDay(midnight); ok && instant > t.Unix() {
			return time.Unix(instant, 0).In(d.loc)
		}
	}
}

// onDay returns the instant for the day that starts at the given reading, or false if the zone skipped that
// whole day. time.Date would not do: it promises neither side of a change of the clocks.
func (d daily) onDay(midnight int64) (instant int64, ok bool) {
	want := midnight + int64(d.hour*3600+d.minute*60)
	byOldOffset, byNewOffset := want-d.offset(want-secondsPerDay), want-d.offset(want+secondsPerDay)
	for _, instant := range [...]int64{byOldOffset, byNewOffset} {
		if d.reading(instant) == want {
			return instant, true
		}
	}
	jump := byNewOffset + int64(sort.Search(int(byOldOffset-byNewOffset), func(i int) bool {
		return d.reading(byNewOffset+int64(i)) > want
	}))
	if d.reading(jump) < midnight+secondsPerDay {
		return jump, true
	}
	return jump - 1, d.reading(jump-1) >= midnight
}

func (d daily) reading(instant int64) int64 { return instant + d.offset(instant) }

func (d daily) offset(instant int64) int64 {
	_, offset := time.Unix(instant, 0).In(d.loc).Zone()
	return int64(offset)
}
