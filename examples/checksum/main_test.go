package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/executor/executor/examples/internal/proctest"
)

// The sums of "" and "abc", as sha256sum prints them.
const (
	emptySum = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	abcSum   = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
)

func TestMain(m *testing.M) {
	proctest.Main(main)
	goleak.VerifyTestMain(m)
}

// inTree moves the test to a new directory that holds the given files.
func inTree(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o644))
	}
}

// numbered returns n files whose names sort in numerical order, and the output for them.
func numbered(n int) (files map[string]string, output string) {
	files = map[string]string{}
	for i := range n {
		name, content := fmt.Sprintf("%d/%03d", i/50, i), strings.Repeat("x", i*7919%50_000)
		files[name] = content
		output += fmt.Sprintf("%x  ./%s\n", sha256.Sum256([]byte(content)), name)
	}
	return files, output
}

func sums(t *testing.T, dir string) (stdout, stderr string, err error) {
	var out, warnings strings.Builder
	err = checksum(t.Context(), dir, 4, &out, &progress{w: &warnings})
	return out.String(), warnings.String(), err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestSumsComeInTheOrderOfTheWalk(t *testing.T) {
	files, want := numbered(200)
	inTree(t, files)
	stdout, stderr, err := sums(t, ".")
	require.NoError(t, err)
	assert.Equal(t, want, stdout)
	assert.Empty(t, stderr)
}

func TestOddNamesAreEscaped(t *testing.T) {
	for name, want := range map[string]string{
		"a b\t\xff": "0f  a b\t\xff\n",
		"a\nb":      `\0f  a\nb` + "\n",
		"a\rb":      `\0f  a\rb` + "\n",
		`a\nb`:      `\0f  a\\nb` + "\n",
	} {
		assert.Equal(t, want, format([]byte{0x0f}, name))
	}
}

func TestAFileThatVanishesIsReportedAndTheRestAreKept(t *testing.T) {
	files, want := numbered(50)
	inTree(t, files)
	var stdout, stderr strings.Builder
	out := writerFunc(func(b []byte) (int, error) {
		if stdout.Len() == 0 { // the directory has been listed, and this file is beyond the window
			require.NoError(t, os.Remove("0/040"))
		}
		return stdout.Write(b)
	})
	err := checksum(t.Context(), ".", 2, out, &progress{w: &stderr})
	require.EqualError(t, err, "1 of the paths could not be read")
	assert.Contains(t, stderr.String(), `040": `)
	assert.Equal(t, strings.Replace(want, strings.SplitAfter(want, "\n")[40], "", 1), stdout.String())
}

func TestASlowReaderHoldsTheHashingBack(t *testing.T) {
	files := map[string]string{}
	for i := range 200 {
		files[fmt.Sprint(i)] = "x"
	}
	inTree(t, files)
	synctest.Test(t, func(t *testing.T) {
		p, lead := &progress{w: io.Discard}, int64(0)
		slow := writerFunc(func(b []byte) (int, error) {
			synctest.Wait()
			lead = max(lead, p.bytes.Load()-p.files.Load()) // a byte is a file
			return len(b), nil
		})
		require.NoError(t, checksum(t.Context(), ".", 2, slow, p))
		assert.EqualValues(t, 200, p.bytes.Load())
		assert.LessOrEqual(t, lead, int64(16), "Map's window for two workers")
	})
}

func TestAWriteErrorEndsTheRun(t *testing.T) {
	inTree(t, map[string]string{"a": "", "b": ""})
	full, writes := errors.New("disk full"), 0
	out := writerFunc(func([]byte) (int, error) { writes++; return 0, full })
	require.ErrorIs(t, checksum(t.Context(), ".", 2, out, &progress{w: io.Discard}), full)
	assert.Equal(t, 1, writes)
}

func TestProgressIsDrawnOnlyOnATerminal(t *testing.T) {
	inTree(t, map[string]string{"a": strings.Repeat("x", 1<<19), "b": ""})
	for live, want := range map[bool]string{
		false: "",
		true:  eraseLine + "files: 0, read: 0.5 MiB\r" + eraseLine + "files: 1, read: 0.5 MiB\r" + eraseLine,
	} {
		synctest.Test(t, func(t *testing.T) {
			slow := writerFunc(func(b []byte) (int, error) {
				time.Sleep(redrawEvery + time.Millisecond)
				return len(b), nil
			})
			var stderr strings.Builder
			require.NoError(t, checksum(t.Context(), ".", 2, slow, &progress{w: &stderr, live: live}))
			assert.Equal(t, want, stderr.String())
		})
	}
}
