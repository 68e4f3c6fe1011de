package instrument

import (
	"go/parser"
	"go/token"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rewriteBody returns the lines of a function's body, rewritten.
func rewriteBody(t *testing.T, body string) (string, error) {
	t.Helper()
	src := []byte("package p\nfunc f(c chan int, s []int) {\n" + body + "\n}\n")
	fset, channels := token.NewFileSet(), map[string]bool{}
	file, err := parser.ParseFile(fset, "p.go", src, 0)
	require.NoError(t, err)
	noteChannels(file, channels)
	out, err := rewrite(fset, file, src, channels)
	return strings.Join(strings.Split(string(out), "\n")[2:3+strings.Count(body, "\n")], "\n"), err
}

func TestRewrite(t *testing.T) {
	for body, want := range map[string]string{
		"var mu sync.Mutex":     "var mu _sched.Mutex",
		"go g(<-c, 1)":          "_sched.Go(g, <-_sched.Receivable(c), 1)",
		"c <- len(c) + len(s)":  "_sched.Sendable(c) <- len(_sched.Peek(c)) + len(s)",
		"defer close(c)":        "defer _sched.Close(c)",
		"_ = g(time.Now).Err()": "_ = _sched.Err(g(_sched.Now).Err)",
		"select {\ncase v, ok := <-g():\nclose(c)\ncase c <- 1:\ndefault:\n}": "switch _none, _c0, _c1 := -1, g(), c; " +
			"_sched.Select(true, _sched.CanReceive(_c0), _sched.CanSend(_c1)) {\n" +
			"case 0: v, ok := <-_c0;\n_sched.Close(c)\ncase 1: _c1 <- 1;\ncase _none:\ndefault: panic(_none) }",
	} {
		got, err := rewriteBody(t, body)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestRewriteRefusesWhatItCannotControl(t *testing.T) {
	_, err := rewriteBody(t, "var c sync.Cond\ntime.Sleep(1)")
	assert.ErrorContains(t, err, "p.go:3:7: package sched has no stand-in for sync.Cond")
	assert.ErrorContains(t, err, "p.go:4:1: package sched has no stand-in for time.Sleep")
}
