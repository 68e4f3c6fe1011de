//go:build linux || darwin

package main

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/examples/internal/proctest"
)

func TestOnlyTheTopLinkIsFollowed(t *testing.T) {
	inTree(t, map[string]string{"deep/tree/a": "abc"})
	require.NoError(t, syscall.Mkfifo("deep/tree/fifo", 0o644))
	for link, target := range map[string]string{
		"link": "deep/tree", "deep/tree/up": "..", "deep/tree/self": "self", "deep/tree/alias": "a",
	} {
		require.NoError(t, os.Symlink(target, link))
	}
	for dir, want := range map[string]string{"link": "link/a", "link/": "link/a", "link/..": "link/../tree/a"} {
		stdout, _, err := sums(t, dir)
		require.NoError(t, err)
		assert.Equal(t, abcSum+"  "+want+"\n", stdout)
	}
}

func TestAPipeIsNeverWaitedFor(t *testing.T) {
	inTree(t, nil)
	require.NoError(t, syscall.Mkfifo("fifo", 0o644))

	_, err := file{path: "fifo"}.hash(t.Context(), io.Discard)
	require.ErrorIs(t, err, errIrregular)

	_, stderr, err := sums(t, "fifo")
	require.Error(t, err)
	assert.Equal(t, "checksum: \"fifo\": not a directory\n", stderr)
}

// Not even root can open a path that is longer than the system allows.
func TestAnUnreadableDirectoryIsReportedAndTheRestAreKept(t *testing.T) {
	inTree(t, map[string]string{"a": "abc", "z": ""})
	root, err := os.OpenRoot(".")
	require.NoError(t, err)
	defer func() { _ = root.Close() }()
	require.NoError(t, root.MkdirAll(strings.Repeat(strings.Repeat("m", 200)+"/", 25), 0o755))

	stdout, stderr, err := sums(t, ".")
	require.EqualError(t, err, "1 of the paths could not be read")
	assert.Equal(t, abcSum+"  ./a\n"+emptySum+"  ./z\n", stdout)
	assert.Contains(t, stderr, "file name too long")
}

func TestCtrlCStopsInTheMiddleOfAFile(t *testing.T) {
	files, _ := numbered(40)
	inTree(t, files)
	require.NoError(t, os.Truncate("0/039", 1<<40)) // sparse, and many minutes of hashing

	p := proctest.Start(t, ".")
	assert.Equal(t, emptySum+"  ./0/000\n", p.Line(p.Stdout))
	for range 38 {
		p.Line(p.Stdout)
	}
	p.Signal(os.Interrupt)
	assert.Equal(t, 130, p.Wait())
	assert.Empty(t, p.Rest(p.Stdout))
	assert.Equal(t, "checksum: interrupted\n", p.Rest(p.Stderr))
}

func TestExitStatus(t *testing.T) {
	inTree(t, map[string]string{"a": "abc"})
	for _, c := range []struct {
		args           []string
		status         int
		stdout, stderr string
	}{
		{[]string{"."}, 0, abcSum + "  ./a\n", "^$"},
		{[]string{"missing"}, 1, "", `"missing": no such file`},
		{[]string{""}, 1, "", `"": no such file`},
		{[]string{"-workers", "0", "."}, 2, "", "^usage:"},
		{nil, 2, "", "^usage:"},
	} {
		p := proctest.Start(t, c.args...)
		assert.Equal(t, c.status, p.Wait(), "%q", c.args)
		assert.Equal(t, c.stdout, p.Rest(p.Stdout))
		assert.Regexp(t, c.stderr, p.Rest(p.Stderr))
	}
}
