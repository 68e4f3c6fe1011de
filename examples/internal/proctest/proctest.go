// Package proctest lets an example's tests run it as a real process. The process is the test binary
// itself, so nothing is built twice, and -race covers it.
package proctest

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
)

const (
	marker   = "PROCTEST_RUN_MAIN"
	patience = time.Minute // only a process that hangs lives this long
)

// Main runs main and exits if this process was made by Start. Call it first in TestMain.
func Main(main func()) {
	if os.Getenv(marker) != "" {
		main()
		os.Exit(0)
	}
}

// Process is a running example. It blocks when it writes more than a pipe holds, until the test
// reads.
type Process struct {
	Stdout, Stderr *bufio.Reader

	t      *testing.T
	stdout *os.File
	cmd    *exec.Cmd
}

// Start runs the example with args. It is killed when the test ends, or after a minute.
func Start(t *testing.T, args ...string) *Process {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)

	cmd := exec.CommandContext(ctx, self, args...)
	// By default the race detector delays every exit by a second.
	cmd.Env = append(os.Environ(), marker+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	stdout, stdoutEnd := pipe(t)
	stderr, stderrEnd := pipe(t)
	cmd.Stdout, cmd.Stderr = stdoutEnd, stderrEnd
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // fails if the test has waited already
	check(t, stdoutEnd.Close())
	check(t, stderrEnd.Close())
	return &Process{Stdout: bufio.NewReader(stdout), Stderr: bufio.NewReader(stderr), stdout: stdout, t: t, cmd: cmd}
}

// Signal sends sig to the process.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(sig))
}

// CloseStdout closes the end of the pipe that p.Stdout reads.
func (p *Process) CloseStdout() {
	p.t.Helper()
	check(p.t, p.stdout.Close())
}

// Line reads a line of p.Stdout or p.Stderr, with its newline.
func (p *Process) Line(from *bufio.Reader) string {
	p.t.Helper()
	line, err := from.ReadString('\n')
	check(p.t, err)
	return line
}

// Rest reads p.Stdout or p.Stderr until the process ends.
func (p *Process) Rest(from *bufio.Reader) string {
	p.t.Helper()
	rest, err := io.ReadAll(from)
	check(p.t, err)
	return string(rest)
}

// Wait returns the exit status, or -1 if a signal killed the process.
func (p *Process) Wait() int {
	_ = p.cmd.Wait() // the status says it all
	return p.cmd.ProcessState.ExitCode()
}

// pipe returns a pipe that, unlike those of exec.Cmd, can still be read after Wait.
func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r, w
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
