package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/executor/executor/examples/internal/proctest"
)

func TestMain(m *testing.M) {
	proctest.Main(main)
	goleak.VerifyTestMain(m)
}

// serveJobs starts a server that holds n jobs. With an ack wait of an hour, only a nak brings one back.
func serveJobs(t *testing.T, n int, body string, ackWait time.Duration) (url string, jobs jetstream.Consumer) {
	url, stop, err := startServer()
	require.NoError(t, err)
	t.Cleanup(stop)
	_, jobs = addJobs(t, url, n, body, ackWait)
	return url, jobs
}

func addJobs(t *testing.T, url string, n int, body string, ackWait time.Duration) (jetstream.JetStream, jetstream.Consumer) {
	conn, err := nats.Connect(url)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, jobs, err := openJobs(t.Context(), conn, ackWait)
	require.NoError(t, err)
	for range n {
		_, err := js.Publish(t.Context(), subject, []byte(body))
		require.NoError(t, err)
	}
	return js, jobs
}

// requireAllDone checks that output has a whole line for each of jobs 1 to n.
func requireAllDone(t *testing.T, n int, output string) {
	done := map[int]bool{}
	for line := range strings.Lines(output) {
		if strings.HasSuffix(line, "\n") {
			var job int
			_, err := fmt.Sscanf(line, "job %d,", &job)
			require.NoError(t, err)
			done[job] = true
		}
	}
	for job := 1; job <= n; job++ {
		require.True(t, done[job], "job %d is not among %v", job, slices.Sorted(maps.Keys(done)))
	}
	require.Len(t, done, n)
}

// finish consumes the remaining jobs on one worker, and returns each job's last delivery count.
func finish(t *testing.T, jobs jetstream.Consumer, handle func(job, delivery uint64) error) map[uint64]uint64 {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	deliveries := map[uint64]uint64{}
	err := consume(ctx, jobs, config{workers: 1, grace: time.Minute}, func(_ context.Context, msg jetstream.Msg) error {
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		deliveries[meta.Sequence.Stream] = meta.NumDelivered
		return handle(meta.Sequence.Stream, meta.NumDelivered)
	})
	require.NoError(t, err)
	require.NoError(t, ctx.Err(), "a job was neither acked nor naked")
	return deliveries
}

func TestOneCommandRunsEverything(t *testing.T) {
	t.Parallel()
	p := proctest.Start(t, "-work=1ms")
	requireAllDone(t, 20, p.Rest(p.Stdout))
	assert.Zero(t, p.Wait(), p.Rest(p.Stderr))
}

func TestTheJobsOfAKilledProcessAreDoneByAnother(t *testing.T) {
	t.Parallel()
	// A job's line is longer than a pipe holds, so a job ends only when the test reads it.
	const n = 24
	url, jobs := serveJobs(t, n, strings.Repeat("x", 128<<10), time.Second)
	args := []string{"-server=" + url, "-publish=0", "-workers=2", "-work=0"}

	victim := proctest.Start(t, args...)
	byVictim := victim.Line(victim.Stdout)
	survivor := proctest.Start(t, args...)
	bySurvivor := survivor.Line(survivor.Stdout)
	byVictim += victim.Line(victim.Stdout)

	_, err := victim.Stdout.Peek(1) // it is now in the middle of a job
	require.NoError(t, err)
	victim.Signal(os.Kill)
	require.NotZero(t, victim.Wait())
	byVictim += victim.Rest(victim.Stdout)

	bySurvivor += survivor.Rest(survivor.Stdout)
	require.Zero(t, survivor.Wait(), survivor.Rest(survivor.Stderr))
	requireAllDone(t, n, bySurvivor+byVictim)
	left, err := jobsLeft(t.Context(), jobs)
	require.NoError(t, err)
	assert.False(t, left)
}

func TestAFullPoolStopsFetchingAndAStoppedOneGivesItsJobsBack(t *testing.T) {
	t.Parallel()
	_, jobs := serveJobs(t, 5, "", time.Hour)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() {
		stopped <- consume(ctx, jobs, config{workers: 1}, func(ctx context.Context, _ jetstream.Msg) error {
			<-ctx.Done()
			return ctx.Err()
		})
	}()
	require.Eventually(t, func() bool { // one job runs, one is queued, and one waits for room
		info, err := jobs.Info(ctx)
		return err == nil && info.NumAckPending == 3
	}, 30*time.Second, 5*time.Millisecond)
	stop()
	require.NoError(t, <-stopped)

	deliveries := finish(t, jobs, func(_, _ uint64) error { return nil })
	assert.Equal(t, map[uint64]uint64{1: 2, 2: 2, 3: 2, 4: 1, 5: 1}, deliveries)
}

func TestAJobThatFailsOrPanicsComesBack(t *testing.T) {
	t.Parallel()
	_, jobs := serveJobs(t, 3, "", time.Hour)
	deliveries := finish(t, jobs, func(job, delivery uint64) error {
		switch {
		case job == 1 && delivery == 1:
			return errors.New("not this time")
		case job == 2 && delivery == 1:
			panic("nor this time")
		}
		return nil
	})
	assert.Equal(t, map[uint64]uint64{1: 2, 2: 2, 3: 1}, deliveries)
}

func TestJobsThatKeepFailingAreKeptAndHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	const bad = 1001 // more than the server's default limit on pending jobs
	url, jobs := serveJobs(t, bad, "bad", time.Hour)
	js, _ := addJobs(t, url, 1, "good", time.Hour)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var tries, good atomic.Int64
	require.NoError(t, consume(ctx, jobs, config{workers: 64, grace: time.Minute}, limitTries(js, func(_ context.Context, msg jetstream.Msg) error {
		if string(msg.Data()) == "good" {
			good.Add(1)
			return nil
		}
		tries.Add(1)
		return errors.New("never")
	})))
	assert.EqualValues(t, 1, good.Load())
	assert.EqualValues(t, bad*maxTries, tries.Load())
	failed, err := js.Stream(ctx, failedStream)
	require.NoError(t, err)
	assert.EqualValues(t, bad, failed.CachedInfo().State.Msgs)
}

func TestALaterProcessKeepsTheConsumersSettings(t *testing.T) {
	t.Parallel()
	url, _ := serveJobs(t, 0, "", time.Hour)
	_, jobs := addJobs(t, url, 0, "", time.Second)
	assert.Equal(t, time.Hour, jobs.CachedInfo().Config.AckWait)
}

func TestAProcessOutlastsARestartOfTheServer(t *testing.T) {
	t.Parallel()
	const n = 12
	dir := t.TempDir()
	s, err := serveFrom(dir, server.RANDOM_PORT)
	require.NoError(t, err)
	t.Cleanup(func() { stopServer(s) })
	addJobs(t, s.ClientURL(), n, strings.Repeat("x", 128<<10), time.Second) // a job ends only when the test reads it
	p := proctest.Start(t, "-server="+s.ClientURL(), "-publish=0", "-workers=1", "-work=0")
	output := p.Line(p.Stdout)

	port := s.Addr().(*net.TCPAddr).Port
	stopServer(s)
	restarted, err := serveFrom(dir, port)
	require.NoError(t, err)
	s = restarted
	output += p.Rest(p.Stdout)
	require.Zero(t, p.Wait(), p.Rest(p.Stderr))
	requireAllDone(t, n, output)
}
