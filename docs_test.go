package executor_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const docModule = "github.com/executor/executor"

// docImports are the packages that a fragment may use without importing them.
var docImports = []string{
	"context", "errors", "expvar", "fmt", "io", "iter", "log", "log/slog", "maps", "net/http", "os", "os/signal",
	"runtime", "slices", "strconv", "strings", "sync", "sync/atomic", "syscall", "time",
	docModule, docModule + "/factory", docModule + "/queue", docModule + "/reject",
}

// docFragment surrounds a Go block that has no package clause. The if statement lets the fragment
// declare a ctx or pool of its own, and end with a return.
const docFragment = `package main
import (%s)
func main() {
	pool, err := executor.NewFixed(4)
	if err == nil {
		err = errors.Join(fragment(context.Background(), pool), pool.Close())
	}
	if err != nil {
		panic(err)
	}
}
func fragment(ctx context.Context, pool *executor.Pool) error {
	if true {
%s
	}
	return nil
}
`

var (
	docFence   = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	docOutput  = regexp.MustCompile("(?s)^\\s*(?:[^\n]*:\\s*)?```text\n(.*?)```")
	docPackage = regexp.MustCompile(`(?m)^package \w+`)
	docSpan    = regexp.MustCompile("`[^`]*`")
	docLink    = regexp.MustCompile(`\]\(([^)\s:]+)\)`) // a colon would make it a URL
	docHeading = regexp.MustCompile(`(?m)^#+ (.+)$`)
	docNotSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

// docBlock is a Go block of a page.
type docBlock struct {
	page   string
	line   int
	code   string
	output string // empty if the page shows none
}

func docPages(t *testing.T, patterns ...string) (pages []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := filepath.Glob(pattern)
		require.NoError(t, err)
		pages = append(pages, found...)
	}
	return pages
}

func docText(t *testing.T, page string) string {
	t.Helper()
	data, err := os.ReadFile(page)
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func docBlocks(page, text string) (blocks []docBlock) {
	for _, at := range docFence.FindAllStringSubmatchIndex(text, -1) {
		if text[at[2]:at[3]] != "go" {
			continue
		}
		b := docBlock{page: page, line: 1 + strings.Count(text[:at[4]], "\n"), code: text[at[4]:at[5]]}
		if output := docOutput.FindStringSubmatch(text[at[1]:]); output != nil {
			b.output = output[1]
		}
		blocks = append(blocks, b)
	}
	return blocks
}

// program returns the block as a source file whose errors point into the page.
func (b docBlock) program(t *testing.T) string {
	t.Helper()
	code := fmt.Sprintf("//line %s:%d\n%s", filepath.Base(b.page), b.line, b.code)
	if docPackage.MatchString(b.code) {
		return code
	}
	file, err := parser.ParseFile(token.NewFileSet(), "", fmt.Sprintf(docFragment, "", code), 0)
	require.NoError(t, err)
	used := map[string]bool{}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			used[fmt.Sprint(selector.X)] = true
		}
	}
	var imports strings.Builder
	for _, pkg := range docImports {
		if used[path.Base(pkg)] {
			fmt.Fprintf(&imports, "%q;", pkg)
		}
	}
	return fmt.Sprintf(docFragment, imports.String(), code)
}

// docRun runs a command in dir, away from the network and any workspace, and returns what it printed.
func docRun(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off", "GOFLAGS=-buildvcs=false")
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s %v:\n%s%s", name, args, stdout, &stderr)
	return string(stdout)
}

// TestDocsCode holds the pages to the convention that CONTRIBUTING.md states.
func TestDocsCode(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	root, err := os.Getwd()
	require.NoError(t, err)
	dir := t.TempDir()
	goMod := fmt.Sprintf("module docs\ngo 1.25\nrequire %s v0.0.0\nreplace %[1]s => %q\n", docModule, root)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte(goMod), 0o600))

	outputs := map[string]string{}
	build := []string{"build", "-ldflags=-s", "-o", "bin/"}
	for _, page := range docPages(t, "README.md", "docs/*.md") {
		if filepath.Base(page) == "monitoring.md" {
			continue // it needs the metrics module, whose tests compile it
		}
		for _, b := range docBlocks(page, docText(t, page)) {
			name := fmt.Sprintf("%s-%d", strings.TrimSuffix(filepath.Base(page), ".md"), b.line)
			require.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, name, "main.go"), []byte(b.program(t)), 0o600))
			if b.output != "" {
				outputs[name] = b.output
				build = append(build, "./"+name)
			}
		}
	}
	require.NotEmpty(t, outputs, "no Go block is followed by its output")

	docRun(t, dir, "go", "vet", "./...")
	docRun(t, dir, "go", build...)
	for name, want := range outputs {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, want, docRun(t, dir, filepath.Join(dir, "bin", name)))
		})
	}
}

func TestDocsLinks(t *testing.T) {
	prose := func(page string) string { return docFence.ReplaceAllString(docText(t, page), "") }
	links := 0
	for _, page := range docPages(t, "*.md", "*/*.md", "*/*/*.md") {
		for _, link := range docLink.FindAllStringSubmatch(docSpan.ReplaceAllString(prose(page), ""), -1) {
			links++
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			_, err := os.Stat(target)
			if !assert.NoError(t, err, "%s links to %s", page, link[1]) || anchor == "" || filepath.Ext(target) != ".md" {
				continue
			}
			found := slices.ContainsFunc(docHeading.FindAllStringSubmatch(prose(target), -1), func(heading []string) bool {
				return anchor == strings.ReplaceAll(docNotSlug.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
			})
			assert.True(t, found, "%s links to %s, which is no heading", page, link[1])
		}
	}
	assert.NotZero(t, links)
}
