package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/executor/executor/conformance/explore/instrument"
)

// plant returns a copy of source that has the fault.
func (f fault) plant(source instrument.Source) (instrument.Source, error) {
	pattern := regexp.MustCompile(strings.Join(strings.Fields(regexp.QuoteMeta(f.old)), `\s+`))
	mutant, found := instrument.Source{Root: source.Root, Files: maps.Clone(source.Files)}, 0
	for path, src := range source.Files {
		if filepath.Dir(path) != filepath.Join(source.Root, f.dir) {
			continue
		}
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, path, src, parser.SkipObjectResolution)
		if err != nil {
			return source, err
		}
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && fn.Name.Name == f.fn {
				from, to := fset.Position(fn.Pos()).Offset, fset.Position(fn.End()).Offset
				for _, at := range pattern.FindAllIndex(src[from:to], -1) {
					mutant.Files[path] = slices.Concat(src[:from+at[0]], []byte(f.new), src[from+at[1]:])
					found++
				}
			}
		}
	}
	if found != 1 {
		return source, fmt.Errorf("func %s in directory %q has %q %d times, want once", f.fn, f.dir, f.old, found)
	}
	return mutant, nil
}
