// Package instrument builds the scenarios against a copy of the library that runs under package
// sched. The copy is made from the source as it is now and reaches the compiler as an overlay, so the
// working tree never changes. It must be used from within the conformance module.
package instrument

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	libraryPath     = "github.com/executor/executor"
	conformancePath = libraryPath + "/conformance"
	scenariosPath   = conformancePath + "/explore/scenarios"
	// stackmarkPath stays as it is. Its table belongs to the process and so outlives an execution, and
	// no goroutine can see what another does to it.
	stackmarkPath = libraryPath + "/internal/stackmark"
)

// Source is the code that the scenarios run.
type Source struct {
	// Root is the library's directory.
	Root string
	// Files holds the text of each file by its absolute path. A change to it goes into the build.
	Files map[string][]byte
}

// Load reads the scenarios and the library's packages that they import.
func Load(ctx context.Context) (Source, error) {
	listing, err := goCommand(ctx, "list", "-deps", "-json=ImportPath,Dir,GoFiles", scenariosPath)
	if err != nil {
		return Source{}, err
	}
	s := Source{Files: map[string][]byte{}}
	for d := json.NewDecoder(bytes.NewReader(listing)); d.More(); {
		var pkg struct {
			ImportPath, Dir string
			GoFiles         []string
		}
		if err := d.Decode(&pkg); err != nil {
			return Source{}, fmt.Errorf("reading the output of go list: %w", err)
		}
		if pkg.ImportPath == libraryPath {
			s.Root = pkg.Dir
		}
		if !strings.HasPrefix(pkg.ImportPath, libraryPath) || pkg.ImportPath == schedPath || pkg.ImportPath == stackmarkPath {
			continue
		}
		for _, name := range pkg.GoFiles {
			path := filepath.Join(pkg.Dir, name)
			if s.Files[path], err = os.ReadFile(path); err != nil {
				return Source{}, err
			}
		}
	}
	return s, nil
}

// Build compiles the instrumented scenarios. The caller removes the program.
func (s Source) Build(ctx context.Context) (Program, error) {
	dir, err := os.MkdirTemp("", "explore")
	if err != nil {
		return Program{}, err
	}
	p, overlay := Program{dir}, filepath.Join(dir, "overlay.json")
	if err = s.writeOverlay(overlay); err == nil {
		// The race detector has nothing to find among coroutines, and is slow.
		_, err = goCommand(ctx, "build", "-race=false", "-buildvcs=false", "-ldflags=-w", "-overlay", overlay, "-o", p.path(), scenariosPath)
	}
	if err != nil {
		p.Remove()
		return Program{}, err
	}
	return p, nil
}

// writeOverlay writes the rewritten files beside their manifest.
func (s Source) writeOverlay(manifest string) error {
	fset, channels := token.NewFileSet(), map[string]bool{}
	parsed := map[string]*ast.File{}
	for path, src := range s.Files {
		file, err := parser.ParseFile(fset, path, src, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		parsed[path] = file
		noteChannels(file, channels)
	}

	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, file := range parsed {
		src, err := rewrite(fset, file, s.Files[path], channels)
		if err != nil {
			return err
		}
		overlay.Replace[path] = filepath.Join(filepath.Dir(manifest), strconv.Itoa(len(overlay.Replace))+".go")
		if err := os.WriteFile(overlay.Replace[path], src, 0o600); err != nil {
			return err
		}
	}
	text, err := json.Marshal(overlay)
	if err != nil {
		return err
	}
	return os.WriteFile(manifest, text, 0o600)
}

func goCommand(ctx context.Context, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", args[0], err, &stderr)
	}
	return out, nil
}

// Program is the instrumented scenarios, in a temporary directory.
type Program struct{ dir string }

func (p Program) path() string { return filepath.Join(p.dir, "scenarios.exe") }

// Command returns the command that runs p with args.
func (p Program) Command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, p.path(), args...)
}

// Remove deletes p, as far as it can.
func (p Program) Remove() { _ = os.RemoveAll(p.dir) }
