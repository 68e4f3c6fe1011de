package main

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	_ "github.com/executor/executor" // so that a change to it is not answered from the test cache
	"github.com/executor/executor/conformance/explore/instrument"
	_ "github.com/executor/executor/conformance/explore/sched" // likewise
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func build(t *testing.T, change func(instrument.Source)) instrument.Program {
	t.Helper()
	source, err := instrument.Load(t.Context())
	require.NoError(t, err)
	change(source)
	program, err := source.Build(t.Context())
	require.NoError(t, err)
	t.Cleanup(program.Remove)
	return program
}

func TestScenarios(t *testing.T) {
	program := build(t, func(instrument.Source) {})
	names, err := program.Command(t.Context(), "-list").Output()
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for name := range strings.FieldsSeq(string(names)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := []string{"-run", "^" + name + "$"}
			if testing.Short() {
				args = append(args, "-bound=-1", "-systematic=1", "-random=100")
			}
			out, err := program.Command(t.Context(), args...).CombinedOutput()
			t.Logf("%s", out)
			require.NoError(t, err)
		})
	}
}

func TestFailureReplays(t *testing.T) {
	program := build(t, func(s instrument.Source) {
		path := filepath.Join(s.Root, "internal", "park", "lot.go")
		s.Files[path] = bytes.Replace(s.Files[path], []byte("if ready() {"), []byte("if false {"), 1)
	})
	const scenario = "^submit-vs-park/linked$"
	found, err := program.Command(t.Context(), "-run", scenario).Output()
	require.Error(t, err, "a worker that sleeps without a last look must be caught")
	story, advice, _ := strings.Cut(string(found), "found in execution")
	assert.Contains(t, story, "a task waits while a worker sleeps")
	assert.Contains(t, story, "(lot.go:")

	schedule := regexp.MustCompile(`-replay (\S+)`).FindStringSubmatch(advice)
	require.NotNil(t, schedule, advice)
	replayed, err := program.Command(t.Context(), "-run", scenario, "-replay", schedule[1]).Output()
	require.Error(t, err)
	assert.Equal(t, story, string(replayed))
}
