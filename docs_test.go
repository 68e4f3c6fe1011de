package executor_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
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
	test := []string{"test"}
	for _, page := range docPages(t, "README.md", "docs/*.md") {
		if filepath.Base(page) == "monitoring.md" {
			continue // it needs the metrics module, whose tests compile it
		}
		for _, b := range docBlocks(page, docText(t, page)) {
			name := fmt.Sprintf("%s-%d", strings.TrimSuffix(filepath.Base(page), ".md"), b.line)
			require.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o700))
			file := "main.go"
			if strings.Contains(b.code, "\nfunc Test") {
				file, test = "main_test.go", append(test, "./"+name)
			}
			require.NoError(t, os.WriteFile(filepath.Join(dir, name, file), []byte(b.program(t)), 0o600))
			if b.output != "" {
				outputs[name] = b.output
				build = append(build, "./"+name)
			}
		}
	}
	require.NotEmpty(t, outputs, "no Go block is followed by its output")

	docRun(t, dir, "go", "vet", "./...")
	docRun(t, dir, "go", build...)
	docRun(t, dir, "go", test...)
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

const consumedModule = "github.com/executor/executor"

// TestConsumerProgram builds testdata/consumer as a module of its own, in each way of depending on
// a clone. It uses no network and none of the user's git or Go settings.
func TestConsumerProgram(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	for _, tool := range []string{"git", "go"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	clone := commitModuleCopy(t)

	t.Run("git URL", func(t *testing.T) {
		app := newConsumerApp(t,
			"GOPRIVATE="+consumedModule,
			"GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url.file:///"+strings.TrimPrefix(filepath.ToSlash(clone), "/")+".insteadOf",
			"GIT_CONFIG_VALUE_0=https://"+consumedModule)
		app.run("go", "get", consumedModule+"@main")
		app.checkProgram()
	})
	t.Run("replace", func(t *testing.T) {
		app := newConsumerApp(t)
		app.run("go", "mod", "edit", "-replace", consumedModule+"="+clone)
		app.run("go", "mod", "edit", "-require", consumedModule+"@v0.0.0")
		app.checkProgram()
	})
}

// consumerDir runs commands in a temporary directory.
type consumerDir struct {
	t    *testing.T
	path string
	env  []string
}

func newConsumerDir(t *testing.T, env ...string) consumerDir {
	sealed := []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
		"GOENV=off", "GOWORK=off", "GOTOOLCHAIN=local", "GOPROXY=off", "GONOPROXY=", "GONOSUMDB=", "GOVCS=",
		"GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw -buildvcs=false",
	}
	// A git hook that runs the tests sets GIT_DIR and others, which would lead git to the checkout.
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
	return consumerDir{t, t.TempDir(), slices.Concat(inherited, sealed, env)}
}

func newConsumerApp(t *testing.T, env ...string) consumerDir {
	app := newConsumerDir(t, env...)
	require.NoError(t, os.CopyFS(app.path, os.DirFS("testdata/consumer")))
	app.run("go", "mod", "init", "example.com/app")
	return app
}

func (d consumerDir) run(name string, args ...string) string {
	d.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(d.t.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = d.path, d.env, &stderr
	out, err := cmd.Output()
	require.NoError(d.t, err, "%s\n%s", cmd, &stderr)
	return string(out)
}

func (d consumerDir) checkProgram() {
	assert.Equal(d.t, "42 <nil>\n", d.run("go", "run", "."))
	linked := strings.Fields(d.run("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", "."))
	slices.Sort(linked)
	assert.Equal(d.t, []string{"example.com/app", consumedModule}, slices.Compact(linked))
}

// commitModuleCopy makes a git repository of this module's source as it is now, committed or not.
func commitModuleCopy(t *testing.T) string {
	repo := newConsumerDir(t)
	require.NoError(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if entry.IsDir() {
			if _, err := os.Stat(filepath.Join(path, "go.mod")); err == nil || strings.HasPrefix(entry.Name(), ".") {
				return fs.SkipDir
			}
			return os.Mkdir(filepath.Join(repo.path, path), 0o755)
		}
		if !slices.Contains([]string{".go", ".mod", ".sum"}, filepath.Ext(path)) {
			return nil
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(repo.path, path), data, 0o644)
	}))
	repo.run("git", "init", "--initial-branch=main")
	repo.run("git", "add", ".")
	repo.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Copy the module")
	return repo.path
}
