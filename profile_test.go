package executor_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
	"github.com/executor/executor/reject"
)

type profileLabels = map[string]string

// labelsOfStack returns the labels that the goroutine profile gives the one stack that matches pattern.
func labelsOfStack(t *testing.T, pattern string) profileLabels {
	wanted := regexp.MustCompile(pattern)
	var profile strings.Builder
	assert.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	labels, stacks := profileLabels{}, 0
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if !wanted.MatchString(stack) {
			continue
		}
		stacks++
		if _, rest, ok := strings.Cut(stack, "# labels: "); ok {
			assert.NoError(t, json.NewDecoder(strings.NewReader(rest)).Decode(&labels))
		}
	}
	assert.Equal(t, 1, stacks, profile.String())
	return labels
}

// ownProfileLabels returns the calling goroutine's labels.
func ownProfileLabels(t *testing.T) profileLabels {
	return labelsOfStack(t, "runtime/pprof.writeGoroutine")
}

// firstWorkerLabels returns the labels of the first worker of the pool "profiled" while it runs a task.
func firstWorkerLabels(task string) profileLabels {
	labels := profileLabels{"pool": "profiled", "worker": "1"}
	if task != "" {
		labels["task"] = task
	}
	return labels
}

func TestGoroutineProfileNamesEachTaskAndNotTheNext(t *testing.T) {
	p := newPool(t, 1, 1, 16, executor.WithName("profiled"))
	var got recorder[profileLabels]
	var want []profileLabels
	for _, name := range []string{"a", "", "a", "a", "say \"b\"\n", ""} {
		want = append(want, firstWorkerLabels(name))
		require.NoError(t, p.Execute(context.Background(), func(context.Context) { got.add(ownProfileLabels(t)) }, executor.TaskName(name)))
	}
	require.NoError(t, p.Close())
	require.Equal(t, want, got.all())
}

func TestProfileLabelsNeverReachTheNextTask(t *testing.T) {
	own := pprof.Labels("leak", "yes")
	for name, first := range map[string]func(context.Context){
		"returns":            noop,
		"panics":             func(context.Context) { panic("boom") },
		"uses pprof.Do":      func(context.Context) { pprof.Do(context.Background(), own, noop) },
		"leaves labels":      func(ctx context.Context) { pprof.SetGoroutineLabels(pprof.WithLabels(ctx, own)) },
		"panics with labels": func(ctx context.Context) { pprof.Do(ctx, own, func(context.Context) { panic("boom") }) },
	} {
		t.Run(name, func(t *testing.T) {
			for _, opts := range [][]executor.TaskOption{nil, {executor.TaskName("first")}} {
				_, quiet := recordFailures()
				p := newPool(t, 1, 1, 1, executor.WithName("profiled"), quiet)
				// A new goroutine starts with its creator's labels, so the submitter has some too.
				pprof.Do(context.Background(), pprof.Labels("request", "1"), func(ctx context.Context) {
					require.NoError(t, p.Execute(ctx, first, opts...))
				})
				var got profileLabels
				require.NoError(t, p.Execute(context.Background(), func(context.Context) { got = ownProfileLabels(t) }))
				require.NoError(t, p.Close())
				require.Equal(t, firstWorkerLabels(""), got)
			}
		})
	}
}

func TestIdleWorkerHasNoTaskLabel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t, 1, 1, 1, executor.WithName("profiled"))
		require.NoError(t, p.Execute(context.Background(), noop, executor.TaskName("over")))
		synctest.Wait()
		// The last worker of an earlier pool may still be on its way out, but not in getTask.
		require.Equal(t, firstWorkerLabels(""), labelsOfStack(t, `(?s)"pool":"profiled".*getTask`))
	})
}

func TestProfileLabelsSurvivePprofDoInANamedTask(t *testing.T) {
	p := newPool(t, 1, 1, 1, executor.WithName("profiled"))
	require.NoError(t, p.Execute(context.Background(), func(ctx context.Context) {
		want := firstWorkerLabels("named")
		want["step"] = "1"
		pprof.Do(ctx, pprof.Labels("step", "1"), func(context.Context) { assert.Equal(t, want, ownProfileLabels(t)) })
		assert.Equal(t, firstWorkerLabels("named"), ownProfileLabels(t))
	}, executor.TaskName("named")))
	require.NoError(t, p.Close())
}

func TestProfileLabelsAcrossJoin(t *testing.T) {
	for _, names := range [][2]string{{"outer", "inner"}, {"outer", ""}, {"", "inner"}} {
		outer, inner := names[0], names[1]
		p := newPool(t, 1, 1, 1, executor.WithName("profiled"))
		f, err := executor.Submit(context.Background(), p, func(ctx context.Context) ([]profileLabels, error) {
			f, err := executor.Submit(ctx, p, func(context.Context) (profileLabels, error) { return ownProfileLabels(t), nil }, executor.TaskName(inner))
			if err != nil {
				return nil, err
			}
			within, err := f.Join(ctx)
			return []profileLabels{within, ownProfileLabels(t)}, err
		}, executor.TaskName(outer))
		require.NoError(t, err)
		got, err := f.Get(context.Background())
		require.NoError(t, err)
		assert.Equal(t, []profileLabels{firstWorkerLabels(inner), firstWorkerLabels(outer)}, got, names)
	}
}

func TestCallerRunTaskLeavesTheSubmittersProfileLabels(t *testing.T) {
	p := newPool(t, 1, 1, 0, executor.WithPolicy(reject.CallerRuns()))
	occupy(t, p, 1)
	pprof.Do(context.Background(), pprof.Labels("request", "1"), func(ctx context.Context) {
		ran := false
		require.NoError(t, p.Execute(ctx, func(context.Context) { ran = true }, executor.TaskName("named")))
		require.True(t, ran)
		require.Equal(t, profileLabels{"request": "1"}, ownProfileLabels(t))
	})
}

func TestCPUProfileNamesTheTask(t *testing.T) {
	if runtime.GOARCH == "wasm" {
		t.Skip("no CPU profiler")
	}
	const name = "task-in-the-CPU-profile"
	p := newPool(t, 1, 1, 1)
	// The profiler samples, so the task computes until it has been seen.
	for spin := 20 * time.Millisecond; spin < time.Minute; spin *= 2 {
		var compressed bytes.Buffer
		if err := pprof.StartCPUProfile(&compressed); err != nil {
			t.Skip(err) // go test -cpuprofile has it
		}
		f, err := executor.Submit(context.Background(), p, func(context.Context) (turns int, _ error) {
			for start := time.Now(); time.Since(start) < spin; {
				turns++
			}
			return turns, nil
		}, executor.TaskName(name))
		if err == nil {
			<-f.Done()
		}
		pprof.StopCPUProfile()
		require.NoError(t, err)
		reader, err := gzip.NewReader(&compressed)
		require.NoError(t, err)
		profile, err := io.ReadAll(reader)
		require.NoError(t, err)
		if bytes.Contains(profile, []byte(name)) { // its strings include only the labels of samples
			return
		}
	}
	t.Fatal("no sample has the task's name")
}

func TestNamedTasksAreRegionsInATrace(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil || trace.IsEnabled() {
		t.Skip("needs the go command, and the tracer to itself")
	}
	var recorded bytes.Buffer
	require.NoError(t, trace.Start(&recorded))
	defer trace.Stop()
	_, quiet := recordFailures()
	p := newPool(t, 1, 1, 4, quiet)
	within := func(ctx context.Context) { trace.WithRegion(ctx, "step", func() {}) }
	require.NoError(t, p.Execute(context.Background(), within, executor.TaskName("returns")))
	require.NoError(t, p.Execute(context.Background(), within))
	require.NoError(t, p.Execute(context.Background(), func(context.Context) { panic("boom") }, executor.TaskName("panics")))
	require.NoError(t, p.Execute(context.Background(), func(context.Context) { runtime.Goexit() }, executor.TaskName("exits")))
	require.NoError(t, p.Close())
	trace.Stop()

	file := filepath.Join(t.TempDir(), "trace.out")
	require.NoError(t, os.WriteFile(file, recorded.Bytes(), 0o600))
	parse := exec.CommandContext(t.Context(), "go", "tool", "trace", "-d=parsed", file)
	parse.Stderr = t.Output()
	events, err := parse.Output()
	require.NoError(t, err)
	var regions []string
	for _, m := range regexp.MustCompile(`Region(Begin|End) .*Type="(.*)"`).FindAllStringSubmatch(string(events), -1) {
		regions = append(regions, m[1]+" "+m[2])
	}
	require.Equal(t, []string{
		"Begin returns", "Begin step", "End step", "End returns", "Begin step", "End step",
		"Begin panics", "End panics", "Begin exits", "End exits",
	}, regions)
}
