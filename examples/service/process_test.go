//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/examples/internal/proctest"
)

// The tests leave the audit log, a pipe, unread. This many padded orders overflow it, so lines are
// sure to be waiting in the pool when the signal comes.
const (
	enough  = 60
	padding = 4 << 10
)

func startService(t *testing.T, grace string) (p *proctest.Process, addr string) {
	p = proctest.Start(t, "-addr=127.0.0.1:0", "-workers=2", "-queue=2", "-work=5ms", "-deadline=1m", "-grace="+grace)
	_, addr, found := strings.Cut(strings.TrimSpace(p.Line(p.Stderr)), "listening on ")
	require.True(t, found)
	return p, addr
}

// client is a way of ending a request.
type client int

const (
	polite    client = iota // reads the answer and closes
	abrupt                  // resets the connection as soon as it has the status
	impatient               // hangs up without waiting for an answer
)

// order returns the status of the answer, or 0 if there was none.
func (c client) order(addr, name string) (int, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }()
	req, err := http.NewRequest(http.MethodPost, "http://"+addr+"/orders", strings.NewReader(name+strings.Repeat(" ", padding)))
	if err != nil {
		return 0, err
	}
	if err := req.Write(conn); err != nil || c == impatient {
		return 0, err
	}
	resp, err := http.ReadResponse(bufio.NewReader(conn), req)
	if err != nil {
		return 0, err
	}
	if c == abrupt {
		return resp.StatusCode, conn.(*net.TCPConn).SetLinger(0)
	}
	return resp.StatusCode, resp.Body.Close()
}

type answer struct {
	client client
	name   string
	status int
}

// overload sends orders from many clients until the service stops listening.
func overload(t *testing.T, addr string) <-chan answer {
	const clients, ordersEach = 12, 2000
	answers := make(chan answer)
	var wg sync.WaitGroup
	for id := range clients {
		wg.Go(func() {
			for n := range ordersEach {
				c, name := client((id+n)%3), fmt.Sprint(id, "/", n)
				status, err := c.order(addr, name)
				if err != nil || t.Context().Err() != nil {
					return
				}
				answers <- answer{c, name, status}
			}
		})
	}
	go func() { wg.Wait(); close(answers) }()
	return answers
}

func audited(t *testing.T, log string) map[string]int {
	lines := map[string]int{}
	for line := range strings.Lines(log) {
		var e entry
		require.NoError(t, json.Unmarshal([]byte(line), &e))
		lines[strings.TrimSpace(e.Item)]++
	}
	return lines
}

func TestEveryOrderPlacedIsAuditedThroughOverloadAndSIGTERM(t *testing.T) {
	p, addr := startService(t, "50s")
	var answers []answer
	placed, refused, signalled := map[client]int{}, 0, false
	for a := range overload(t, addr) {
		answers = append(answers, a)
		switch a.status {
		case http.StatusOK:
			placed[a.client]++
		case http.StatusServiceUnavailable:
			refused++
		}
		if !signalled && refused > 0 && min(placed[polite], placed[abrupt]) > 0 && placed[polite]+placed[abrupt] >= enough {
			p.Signal(syscall.SIGTERM)
			signalled = true
		}
	}
	require.True(t, signalled, "placed %v, refused %d", placed, refused)

	// Every client has gone by now. Read the audit log only when nothing else holds the service up.
	line := p.Line(p.Stderr)
	for !strings.Contains(line, "audit lines waiting") { // the watchdog may have found the write that is held up
		line = p.Line(p.Stderr)
	}
	require.Regexp(t, "audit lines waiting: [1-9]", line)
	lines := audited(t, p.Rest(p.Stdout))
	require.Zero(t, p.Wait(), p.Rest(p.Stderr))
	for _, a := range answers {
		switch a.status {
		case http.StatusOK:
			assert.Equal(t, 1, lines[a.name], "%+v", a)
		case http.StatusServiceUnavailable:
			assert.Zero(t, lines[a.name], "%+v", a)
		default:
			assert.Equal(t, impatient, a.client, "%+v", a)
		}
	}
}

func TestAStuckAuditLogDoesNotOutlastTheGracePeriod(t *testing.T) {
	p, addr := startService(t, "200ms")
	for range enough {
		status, err := polite.order(addr, "a teapot")
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, status)
	}
	p.Signal(syscall.SIGTERM)
	stderr := p.Rest(p.Stderr)
	assert.Equal(t, 1, p.Wait())
	assert.Contains(t, stderr, fmt.Sprintf(`task="order %d"`, enough))
	assert.Contains(t, stderr, `writing the audit log: executor: context deadline exceeded; still running: task "order `)
}

func TestTheServiceDrainsWhenTheReaderOfItsAuditLogGoes(t *testing.T) {
	p, addr := startService(t, "50s")
	p.CloseStdout()
	status, err := polite.order(addr, "a teapot")
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, status)
	assert.Regexp(t, "(?s)draining.*writing the audit log: .*broken pipe", p.Rest(p.Stderr))
	assert.Equal(t, 1, p.Wait())
}

func TestThePoolsAreShownOnLoopbackOnly(t *testing.T) {
	p := proctest.Start(t, "-addr=127.0.0.1:0")
	urls := regexp.MustCompile(`pools at (http://127\.0\.0\.1:\d+/) and listening on (\S+)`).FindStringSubmatch(p.Line(p.Stderr))
	require.NotNil(t, urls)
	get := func(url string) (status int, body string) {
		resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(url)
		require.NoError(t, err)
		text, err := io.ReadAll(resp.Body)
		require.NoError(t, errors.Join(err, resp.Body.Close()))
		return resp.StatusCode, string(text)
	}
	_, page := get(urls[1])
	assert.Regexp(t, "(?s)<h2>orders</h2>.*<h2>audit</h2>", page)
	status, _ := get("http://" + urls[2] + "/")
	assert.Equal(t, http.StatusNotFound, status)
	p.Signal(syscall.SIGTERM)
	assert.Zero(t, p.Wait())
}
