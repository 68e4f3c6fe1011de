package executor_test

import (
	"archive/zip"
	"context"
	"go/build"
	"io/fs"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata" // for the examples, on a machine that has no zones

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/internal/clock"
	"github.com/executor/executor/reject"
)

// wakeWithin is how soon a task starts once a step of the wall clock has made it due.
const wakeWithin = 30 * time.Second

// stepWallClock sets the wall clock forward by d, as a suspend does too, until the test ends.
func stepWallClock(t *testing.T, d time.Duration) {
	synctest.Wait()
	clock.Step(d)
	t.Cleanup(func() { clock.Step(-d) })
}

// scheduleClockAt is scheduleClock for the time that the wall clock will show after d.
func scheduleClockAt(t *testing.T, s *executor.ScheduledPool, d time.Duration, opts ...executor.TaskOption) *executor.ScheduledFuture[time.Duration] {
	t.Helper()
	start := time.Now()
	return accepted(executor.ScheduleAt(bg, s, start.Add(d), func(context.Context) (time.Duration, error) {
		return time.Since(start), nil
	}, opts...))(t)
}

func assertBetween(t *testing.T, from, to, got time.Duration) {
	t.Helper()
	assert.True(t, from <= got && got <= to, "got %v, want %v to %v", got, from, to)
}

type calendarFunc func(time.Time) time.Time

func (f calendarFunc) Next(t time.Time) time.Time { return f(t) }

// everyMinute is due on the minute, as a bubble's clock is when it starts.
var everyMinute = calendarFunc(func(t time.Time) time.Time { return t.Truncate(time.Minute).Add(time.Minute) })

// firstMinutes is everyMinute for n minutes from now, and then last.
func firstMinutes(n time.Duration, last calendarFunc) calendarFunc {
	end := time.Now().Add(n * time.Minute)
	return func(t time.Time) time.Time {
		if t.Before(end) {
			return everyMinute(t)
		}
		return last(t)
	}
}

func noTimeLeft(time.Time) time.Time { return time.Time{} }

func TestScheduleAtStartsEachTaskAtItsTimeAmongDelayedOnes(t *testing.T) {
	bubbleFor(t, map[string]int{"core 0": 0, "core 1": 1, "core 3": 3}, func(t *testing.T, core int) {
		s := newScheduledPool(t, core)
		for _, d := range []time.Duration{time.Hour, 1, time.Minute + 7, 0, -time.Hour, -largestDelay} {
			defer assertStartsAfter(t, max(d, 0), scheduleClockAt(t, s, d))
			defer assertStartsAfter(t, max(d, 0), scheduleClock(t, s, d))
		}
	})
}

func TestScheduleAtTakesTimesBeyondUnixNanoseconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1)
		far := accepted(executor.ScheduleAt(bg, s, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC), thenAnswer(forbidden(t)), executor.Jitter(time.Hour)))(t)
		past := accepted(executor.ScheduleAt(bg, s, time.Date(1066, 1, 1, 0, 0, 0, 0, time.UTC), answer))(t)
		assert.Equal(t, 42, resultOf(t, &past.Future))
		elapse(time.Hour)
		assert.Greater(t, far.Delay(), 200*365*24*time.Hour)
		assert.Negative(t, past.Delay())
	})
}

func TestSettingTheClockBackDelaysOnlyWallClockTasks(t *testing.T) {
	atEachSize(t, func(t *testing.T, size int) {
		s := newScheduledPool(t, size)
		at, delayed := scheduleClockAt(t, s, time.Minute), scheduleClock(t, s, 2*time.Minute)
		stepWallClock(t, -time.Hour)
		assert.Equal(t, 61*time.Minute, at.Delay())
		assertStartsAfter(t, 2*time.Minute, delayed)
		assertStartsAfter(t, 61*time.Minute, at)
	})
}

func TestSettingTheClockForwardStartsOnlyWallClockTasks(t *testing.T) {
	atEachSize(t, func(t *testing.T, size int) {
		s := newScheduledPool(t, size)
		at, delayed := scheduleClockAt(t, s, time.Hour), scheduleClock(t, s, time.Minute)
		body, starts := scripted()
		accepted(s.ScheduleAtFixedRate(bg, 0, 40*time.Second, body))(t)
		stepWallClock(t, 2*time.Hour)
		assertBetween(t, 0, wakeWithin, resultOf(t, &at.Future))
		assert.LessOrEqual(t, at.Delay(), -time.Hour)
		assertStartsAfter(t, time.Minute, delayed)
		assert.Equal(t, []int{0, 40}, starts.settled())
	})
}

// startsAfterAStep has a task that is due in an hour, a step of the clock, and when the task must start.
var startsAfterAStep = map[string]struct{ step, from, to time.Duration }{
	"none":    {0, time.Hour, time.Hour},
	"back":    {-time.Hour, 2 * time.Hour, 2 * time.Hour},
	"forward": {time.Hour, 0, wakeWithin},
}

// whileAWorkerWaits runs test for each way in which a worker can be the only one to run the task that it waits
// for. test schedules a task and passes it to await, which returns the waiter's future.
func whileAWorkerWaits(t *testing.T, name string, test func(t *testing.T, s *executor.ScheduledPool, await awaiter)) {
	type future = executor.ScheduledFuture[time.Duration]
	for busy, wait := range []func(*future, context.Context) (time.Duration, error){(*future).Get, (*future).Join} {
		simulate(t, name+[]string{"/Get in a stall", "/Join beside a busy worker"}[busy], func(t *testing.T) {
			s := newScheduledPool(t, 1+busy)
			occupy(t, s, busy)
			test(t, s, func(f *future) *executor.Future[time.Duration] {
				defer synctest.Wait()
				return accepted(executor.Submit(bg, s, func(ctx context.Context) (time.Duration, error) { return wait(f, ctx) }))(t)
			})
		})
	}
}

type awaiter func(*executor.ScheduledFuture[time.Duration]) *executor.Future[time.Duration]

func TestWorkerThatWaitsForAWallClockTaskFollowsTheClock(t *testing.T) {
	for name, c := range startsAfterAStep {
		whileAWorkerWaits(t, name, func(t *testing.T, s *executor.ScheduledPool, await awaiter) {
			waiter := await(scheduleClockAt(t, s, time.Hour))
			stepWallClock(t, c.step)
			assertBetween(t, c.from, c.to, resultOf(t, waiter))
		})
	}
}

func TestBlockedWallClockTaskIsAdmittedWhenItFallsDue(t *testing.T) {
	for name, c := range startsAfterAStep {
		simulate(t, name, func(t *testing.T) {
			s := newScheduledPool(t, 1, executor.WithQueueCapacity(1), executor.WithPolicy(reject.Block()))
			scheduleClock(t, s, 24*time.Hour)
			var starts recorder[time.Duration]
			go func() { starts.add(resultOf(t, &scheduleClockAt(t, s, time.Hour).Future)) }()
			stepWallClock(t, c.step)
			require.Equal(t, 1, s.Stats().BlockedSubmitters)
			elapse(3 * time.Hour)
			require.Len(t, starts.all(), 1)
			assertBetween(t, c.from, c.to, starts.all()[0])
		})
	}
}

func TestMaxWaitCountsFromATimeOnTheWallClock(t *testing.T) {
	grace := executor.MaxWait(time.Minute)
	simulate(t, "a step back drops nothing", func(t *testing.T) {
		s := newScheduledPool(t, 1, executor.WithShedding(), executor.WithQueueCapacity(1), executor.WithPolicy(reject.Block()))
		queued := scheduleClockAt(t, s, 2*time.Hour, grace)
		blocked := callAside(func() error { return errorOf(executor.ScheduleAt(bg, s, time.Now().Add(time.Hour), answer, grace)) })
		stepWallClock(t, -time.Hour)
		assertStartsAfter(t, 3*time.Hour, queued)
		assertRecorded(t, blocked, nil)
	})
	atEachSizeFor(t, map[string]int{"a long suspend drops the task": 0, "and beside a busy worker": 1}, func(t *testing.T, size, busy int) {
		_, quiet := recordFailures()
		s := newScheduledPool(t, size, quiet)
		occupy(t, s, busy)
		f := scheduleClockAt(t, s, time.Hour, grace)
		stepWallClock(t, 2*time.Hour)
		elapse(wakeWithin)
		require.True(t, hasFired(f.Done()))
		assert.ErrorIs(t, failureOf(&f.Future), executor.ErrOverloaded)
	})
	simulate(t, "a time that has passed counts from the submission", func(t *testing.T) {
		assertStartsAfter(t, 0, scheduleClockAt(t, newScheduledPool(t, 1), -time.Hour, grace))
	})
}

func TestWallClockTaskIsObservedFromItsTimeOrItsSubmission(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScheduledPool(t, 1)
		elapse(time.Hour)
		busy := occupy(t, s, 1)
		scheduleClockAt(t, s, 4*time.Second, executor.TaskName("ahead"))
		scheduleClockAt(t, s, -24*time.Hour, executor.TaskName("yesterday"))
		accepted(s.ScheduleOn(bg, everyMinute, runLasting(65), executor.TaskName("series")))(t)
		timings, _ := observeTimings(t, s)
		elapse(10 * time.Second)
		busy.open()
		elapse(3 * time.Minute)
		assert.Equal(t, []executor.Timing{
			lasting("yesterday", 10, 0), lasting("ahead", 6, 0), lasting("series", 0, 65), lasting("series", 5, 65),
		}, timings.all())
		s.Shutdown()
		elapse(2 * time.Minute)
	})
}

func TestDrainJudgesWallClockTasksByTheWallClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, handler := recordFailures()
		s := newScheduledPool(t, 1, handler, executor.WithKeepPeriodicOnShutdown())
		soon, late := scheduleClockAt(t, s, time.Minute), scheduleClockAt(t, s, 10*time.Minute)
		body, starts := scripted()
		series := accepted(s.ScheduleOn(bg, everyMinute, body))(t)
		stepWallClock(t, -time.Hour)
		start := time.Now()
		assert.ErrorIs(t, s.Drain(expiring(t, bg, 62*time.Minute+30*time.Second)), context.DeadlineExceeded)
		assert.Equal(t, 62*time.Minute, time.Since(start))
		assertStartsAfter(t, 61*time.Minute, soon)
		assert.ErrorIs(t, failureOf(&late.Future), executor.ErrShutdown)
		assert.ErrorIs(t, failureOf(&series.Future), executor.ErrShutdown)
		assert.Equal(t, []int{61 * 60, 62 * 60}, starts.all())
		assertRecorded(t, failures, executor.ErrShutdown, executor.ErrShutdown)
	})
}

func TestWallClockTasksEndAsDelayedOnesDo(t *testing.T) {
	type ending struct {
		end  func(*executor.ScheduledPool, context.CancelFunc)
		want error
	}
	bubbleFor(t, map[string]ending{
		"Shutdown":    {func(s *executor.ScheduledPool, _ context.CancelFunc) { s.Shutdown() }, executor.ErrShutdown},
		"ShutdownNow": {func(s *executor.ScheduledPool, _ context.CancelFunc) { s.ShutdownNow() }, executor.ErrShutdown},
		"Remove":      {func(s *executor.ScheduledPool, _ context.CancelFunc) { s.Remove(everyTask) }, executor.ErrDiscarded},
		"context":     {func(_ *executor.ScheduledPool, cancel context.CancelFunc) { cancel() }, context.Canceled},
	}, func(t *testing.T, c ending) {
		s := newScheduledPool(t, 1, executor.WithDropDelayedOnShutdown())
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		var drops recorder[error]
		once := accepted(executor.ScheduleAt(ctx, s, time.Now().Add(time.Hour), thenAnswer(forbidden(t)), executor.OnDrop(drops.add)))(t)
		reset := accepted(executor.ScheduleAt(ctx, s, time.Now().Add(time.Second), thenAnswer(forbidden(t)), executor.OnDrop(drops.add)))(t)
		require.True(t, reset.Reset(time.Hour))
		series := accepted(s.ScheduleOn(ctx, everyMinute, succeedRun, executor.OnDrop(drops.add)))(t)
		elapse(90 * time.Second)
		c.end(s, cancel)
		assertRecorded(t, &drops, c.want, c.want, c.want)
		for _, err := range []error{failureOf(&once.Future), failureOf(&reset.Future), failureOf(&series.Future)} {
			assert.ErrorIs(t, err, c.want)
		}
		assert.False(t, reset.Reset(0))
		assert.Zero(t, s.Stats().QueueLen)
	})
}

func TestCalendarKeepsItsTimes(t *testing.T) {
	type runs = []func(context.Context) error
	type series struct {
		calendar calendarFunc
		runs     runs
		opts     []executor.TaskOption
		want     []int
	}
	catchUp := []executor.TaskOption{executor.CatchUp()}
	bubbleFor(t, map[string]series{
		"on time":           {everyMinute, runs{runLasting(59)}, nil, []int{60, 120, 180, 240, 300}},
		"missed runs merge": {everyMinute, runs{runLasting(190)}, nil, []int{60, 250, 300}},
		"CatchUp":           {everyMinute, runs{runLasting(190)}, catchUp, []int{60, 250, 250, 250, 300}},
		"failures":          {everyMinute, runs{failRun, panicRun, goexitRun}, nil, []int{60, 120, 180, 240, 300}},
		"StopOnFailure":     {everyMinute, runs{succeedRun, failRun}, []executor.TaskOption{executor.StopOnFailure()}, []int{60, 120}},
		"an interval does not drift": {
			func(t time.Time) time.Time { return t.Add(time.Minute) }, runs{runLasting(70)}, nil, []int{60, 130, 180, 240, 300},
		},
	}, func(t *testing.T, c series) {
		_, quiet := recordFailures()
		body, starts := scripted(c.runs...)
		accepted(newScheduledPool(t, 2, quiet).ScheduleOn(bg, c.calendar, body, c.opts...))(t)
		elapse(330 * time.Second)
		assert.Equal(t, c.want, starts.all())
	})
}

func TestCalendarFollowsTheWallClock(t *testing.T) {
	type series struct {
		step time.Duration
		opts []executor.TaskOption
		want int // runs in the 45 seconds after the step
		next time.Duration
	}
	bubbleFor(t, map[string]series{
		"a suspend merges its runs": {time.Hour, nil, 1, 15 * time.Second},
		"CatchUp makes them up":     {time.Hour, []executor.TaskOption{executor.CatchUp()}, 60, 15 * time.Second},
		"a step back repeats none":  {-2 * time.Minute, nil, 0, 135 * time.Second},
	}, func(t *testing.T, c series) {
		body, starts := scripted()
		f := accepted(newScheduledPool(t, 1).ScheduleOn(bg, everyMinute, body, c.opts...))(t)
		elapse(3 * time.Minute)
		stepWallClock(t, c.step)
		elapse(45 * time.Second)
		assert.Len(t, starts.all(), 3+c.want)
		assert.Equal(t, c.next, f.Delay())
	})
}

func TestCalendarThatRunsOutEndsItsSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, handler := recordFailures()
		s := newScheduledPool(t, 1, handler)
		var drops recorder[error]
		body, starts := scripted()
		f := accepted(s.ScheduleOn(bg, firstMinutes(2, noTimeLeft), body, executor.OnDrop(drops.add)))(t)
		insideTask(t, s, func(context.Context) { assert.NoError(t, failureOf(&f.Future)) }) // so the waiter runs them
		assert.Equal(t, []int{60, 120}, starts.all())
		assert.Empty(t, append(failures.settled(), drops.all()...))
	})
}

func TestBrokenCalendarEndsItsSeriesAndIsReported(t *testing.T) {
	test := func(t *testing.T, broken calendarFunc) error {
		failures, handler := recordFailures()
		s := newScheduledPool(t, 1, handler)
		body, starts := scripted()
		err := failureOf(&accepted(s.ScheduleOn(bg, firstMinutes(2, broken), body))(t).Future)
		assertRecorded(t, failures, err)
		assert.Equal(t, []int{60, 120}, starts.all())
		assertStartsAfter(t, time.Second, scheduleClock(t, s, time.Second))
		return err
	}
	eachAbruptEnd(t, "Next", func(t *testing.T, end func(), want error) {
		assert.ErrorIs(t, test(t, func(at time.Time) time.Time { end(); return at }), want)
	})
	simulate(t, "no progress", func(t *testing.T) {
		assert.ErrorContains(t, test(t, func(at time.Time) time.Time { return at }), "calendar's next time")
	})
}

func TestCalendarsNameABadArgument(t *testing.T) {
	s, now := newScheduledPool(t, 1), time.Now()
	var noContext context.Context
	var noPool *executor.ScheduledPool
	on := func(c executor.Calendar) error { return errorOf(s.ScheduleOn(bg, c, succeedRun)) }
	for i, c := range []struct {
		names string
		err   error
	}{
		{"zero time", errorOf(executor.ScheduleAt(bg, s, time.Time{}, answer))},
		{"context is nil", errorOf(executor.ScheduleAt(noContext, s, now, answer))},
		{"executor is nil", errorOf(executor.ScheduleAt(bg, noPool, now, answer))},
		{"function", errorOf(executor.ScheduleAt[int](bg, s, now, nil))},
		{"canceled", errorOf(executor.ScheduleAt(endedContext(), s, now, answer))},
		{"CatchUp", errorOf(executor.ScheduleAt(bg, s, now, answer, executor.CatchUp()))},
		{"calendar is nil", on(nil)},
		{"calendar is nil", on(calendarFunc(nil))},
		{"no time left", on(calendarFunc(noTimeLeft))},
		{"calendar's next time", on(calendarFunc(func(time.Time) time.Time { return now }))},
		{"hour is -1", on(executor.Daily(-1, 0, time.UTC))},
		{"hour is 24", on(executor.Daily(24, 0, time.UTC))},
		{"minute is -1", on(executor.Daily(0, -1, time.UTC))},
		{"minute is 60", on(executor.Daily(0, 60, time.UTC))},
		{"location is nil", on(executor.Daily(0, 0, nil))},
		{"no time left", on(calendarFunc(executor.Daily(0, 0, nil).Next))},
		{"function", errorOf(s.ScheduleOn(bg, everyMinute, nil))},
		{"context is nil", errorOf(s.ScheduleOn(noContext, everyMinute, succeedRun))},
		{"executor is nil", errorOf(noPool.ScheduleOn(bg, everyMinute, succeedRun))},
		{"NewScheduled", errorOf(new(executor.ScheduledPool).ScheduleOn(bg, everyMinute, succeedRun))},
		{"canceled", errorOf(s.ScheduleOn(endedContext(), everyMinute, succeedRun))},
		{"jitter is -1ns", errorOf(executor.Schedule(bg, s, 0, answer, executor.Jitter(-1)))},
		{"Jitter", s.Execute(bg, noop, executor.Jitter(1))},
		{"Jitter", errorOf(executor.Submit(bg, s, answer, executor.Jitter(1)))},
	} {
		assert.ErrorContains(t, c.err, c.names, "case %d", i)
	}
	assert.Zero(t, s.Stats().LargestPoolSize)
}

// zoneFiles opens the zones that come with Go, which are the same on every machine.
func zoneFiles(t *testing.T) *zip.Reader {
	t.Helper()
	files, err := zip.OpenReader(filepath.Join(build.Default.GOROOT, "lib", "time", "zoneinfo.zip"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, files.Close()) })
	return &files.Reader
}

func loadZone(t *testing.T, files fs.FS, name string) *time.Location {
	t.Helper()
	data, err := fs.ReadFile(files, name)
	require.NoError(t, err)
	return accepted(time.LoadLocationFromTZData(name, data))(t)
}

func TestDailyWhenTheClocksChange(t *testing.T) {
	files := zoneFiles(t)
	for _, c := range []struct {
		zone         string
		hour, minute int
		times        []string
	}{
		{"America/New_York", 2, 30, []string{"2024-03-09T02:30:00-05:00", "2024-03-10T03:00:00-04:00", "2024-03-11T02:30:00-04:00"}},
		{"America/New_York", 1, 30, []string{"2024-11-02T01:30:00-04:00", "2024-11-03T01:30:00-04:00", "2024-11-04T01:30:00-05:00"}},
		{"America/New_York", 1, 30, []string{"2024-11-03T01:10:00-05:00", "2024-11-04T01:30:00-05:00"}},
		{"America/Santiago", 0, 0, []string{"2024-09-07T00:00:00-04:00", "2024-09-08T01:00:00-03:00", "2024-09-09T00:00:00-03:00"}},
		{"America/Nuuk", 23, 30, []string{"2024-03-29T23:30:00-02:00", "2024-03-30T22:59:59-02:00", "2024-03-31T23:30:00-01:00"}},
		{"Australia/Lord_Howe", 2, 15, []string{"2024-10-05T02:15:00+10:30", "2024-10-06T02:30:00+11:00"}},
		{"Pacific/Apia", 12, 0, []string{"2011-12-29T12:00:00-10:00", "2011-12-31T12:00:00+14:00"}},
		{"UTC", 0, 0, []string{"1969-12-30T23:59:59.5Z", "1969-12-31T00:00:00Z", "1970-01-01T00:00:00Z"}},
	} {
		daily := executor.Daily(c.hour, c.minute, loadZone(t, files, c.zone))
		at := accepted(time.Parse(time.RFC3339, c.times[0]))(t)
		for _, want := range c.times[1:] {
			at = daily.Next(at)
			assert.Equal(t, want, at.Format(time.RFC3339), c.zone)
		}
	}
}

// TestDailyFiresOnceOnEachDayInEveryZone tries every half hour around each change of the clocks, and one
// time of day on all the other days.
func TestDailyFiresOnceOnEachDayInEveryZone(t *testing.T) {
	files, seen := zoneFiles(t), map[uint32]bool{}
	const firstYear = 2023
	years, changes := fullSizeOr(6, 1), 0
	for i, file := range files.File {
		if seen[file.CRC32] {
			continue // another name for a zone
		}
		seen[file.CRC32] = true
		loc := loadZone(t, files, file.Name)
		first := time.Date(firstYear, 1, 1, 12, 0, 0, 0, loc)
		checkDaily(t, i%24, i%60, first, years*366)
		for day := range years * 366 {
			noon := first.AddDate(0, 0, day)
			if noon.AddDate(0, 0, 1).Sub(noon) != 24*time.Hour {
				changes++
				for halves := range 48 {
					checkDaily(t, halves/2, halves%2*30, noon.AddDate(0, 0, -1), 4)
				}
			}
		}
	}
	assert.Greater(t, len(seen), 300)
	assert.Greater(t, changes, 100*years)
}

// checkDaily follows a Daily calendar for some days, from that of noon.
func checkDaily(t *testing.T, hour, minute int, noon time.Time, days int) {
	loc := noon.Location()
	daily := executor.Daily(hour, minute, loc)
	reading := func(t time.Time) time.Time {
		_, offset := t.Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	at := daily.Next(noon.AddDate(0, 0, -3))
	for reading(at).Before(reading(noon).Add(-36 * time.Hour)) {
		at = daily.Next(at)
	}
	for day := range days {
		at = daily.Next(at)
		want := time.Date(noon.Year(), noon.Month(), noon.Day()+day, hour, minute, 0, 0, time.UTC)
		// The time is the first at which the clocks show that much, unless the day ends first.
		got, before, after := reading(at), reading(at.Add(-time.Second)), reading(at.Add(time.Second))
		reached := !got.Before(want) && before.Before(want) && reading(at.Add(-time.Hour)).Before(want)
		lastChance := got.Before(want) && after.Day() != want.Day()
		if got.YearDay() != want.YearDay() || !reached && !lastChance {
			t.Fatalf("%v: got %v for %v", loc, at, want.Format(time.DateTime))
		}
	}
}

func TestDailySeriesRunsOnceADayAcrossAChangeOfTheClocks(t *testing.T) {
	newYork := loadZone(t, zoneFiles(t), "America/New_York")
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2024, 11, 2, 0, 0, 0, 0, newYork)))
		var starts recorder[string]
		accepted(newScheduledPool(t, 1).ScheduleOn(bg, executor.Daily(1, 30, newYork), func(context.Context) error {
			starts.add(time.Now().In(newYork).Format("Jan 2 15:04 MST"))
			return nil
		}))(t)
		elapse(72 * time.Hour)
		assert.Equal(t, []string{"Nov 2 01:30 EDT", "Nov 3 01:30 EDT", "Nov 4 01:30 EST"}, starts.all())
	})
}
