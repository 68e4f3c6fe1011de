package executor_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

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
