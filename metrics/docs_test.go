package metrics_test

import (
	"bufio"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	page  = "../docs/monitoring.md"
	rules = "alerts.yml"
)

// find returns the first group of each match of pattern in a file. There must be some.
func find(t *testing.T, file, pattern string) []string {
	t.Helper()
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, "%s in %s", pattern, file)
	return found
}

func exportedBy(t *testing.T, b backend) []string {
	p := newPool(t, "p")
	b.mustAttach(t, p)
	runNamed(t, p, "")
	return slices.Collect(maps.Keys(b.read().kinds))
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func TestPageAndRulesNameWhatIsExported(t *testing.T) {
	const series = `\b(executor_\w+?)(?:_bucket|_sum|_count)?\b`
	prometheus := exportedBy(t, newPrometheus(t))
	require.Subset(t, prometheus, find(t, rules, series))
	require.ElementsMatch(t, prometheus, distinct(find(t, page, series)))

	attributes := []string{"executor.pool.name", "executor.task.name", "executor.task.outcome"}
	require.ElementsMatch(t, append(exportedBy(t, newOTel(t)), attributes...), distinct(find(t, page, "`(executor\\.[a-z.]+)`")))

	require.Equal(t, find(t, rules, `alert: (\w+)`), find(t, page, "(?m)^\\| `(Executor\\w+)`"))
}

// buildPrograms builds the page's programs in a module outside the checkout, set up by the page's
// commands. In place of "go mod tidy", which would download the dependencies' tests' dependencies too,
// the build adds what it needs.
func buildPrograms(t *testing.T, names ...string) (binDir string) {
	dir := t.TempDir()
	run := func(args ...string) {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "go %s\n%s", args, out)
	}
	programs := find(t, page, "(?s)```go\r?\n(.*?)```")
	require.Len(t, programs, len(names))
	for i, name := range names {
		require.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name, "main.go"), []byte(programs[i]), 0o600))
	}
	sums, err := os.ReadFile("go.sum")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))
	clone, err := filepath.Abs("..")
	require.NoError(t, err)

	run("mod", "init", "example.com/outside")
	for _, flag := range find(t, page, `(?m)^go mod edit (\S+)`) {
		run("mod", "edit", strings.Replace(flag, "=../executor", "="+clone, 1))
	}
	binDir = t.TempDir()
	run("build", "-mod=mod", "-buildvcs=false", "-o", binDir, "./...")
	return binDir
}

func TestPageWorksOutsideTheCheckout(t *testing.T) {
	bin := buildPrograms(t, "alone", "inspect", "prometheus", "otel")
	for program, wants := range map[string][]string{
		"alone": {"welcome succeeded: waited ", "pool.completed_task_count=1"},
		"otel":  {"executor.worker.count {worker}\n", "executor.task.wait.duration s\n"},
	} {
		out, err := exec.CommandContext(t.Context(), filepath.Join(bin, program)).CombinedOutput()
		require.NoError(t, err, "%s", out)
		for _, want := range wants {
			require.Contains(t, string(out), want)
		}
	}

	require.Equal(t, 4.0, parseScrape(t, fetch(t, filepath.Join(bin, "prometheus"), "-listen", "127.0.0.1:0")).figures["mail"]["executor_max_workers"])
	page, err := io.ReadAll(fetch(t, filepath.Join(bin, "inspect")))
	require.NoError(t, err)
	require.Contains(t, string(page), "<h2>mail</h2>")
}

// fetch starts a server, and returns the body of the page whose URL it prints.
func fetch(t *testing.T, program string, args ...string) io.Reader {
	server := exec.CommandContext(t.Context(), program, args...)
	server.Stderr = t.Output()
	stdout, err := server.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the end of the test's context kills it
	url, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(strings.TrimSpace(url))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, response.Body.Close()) })
	return response.Body
}
