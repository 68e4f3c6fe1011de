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
	path := filepath.Join(source.Root, f.file)
	src, ok := source.Files[path]
	if !ok {
		return source, fmt.Errorf("the library has no file %s", f.file)
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, path, src, parser.SkipObjectResolution)
	if err != nil {
		return source, err
	}

	pattern := regexp.MustCompile(strings.Join(strings.Fields(regexp.QuoteMeta(f.old)), `\s+`))
	var mutants [][]byte
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Name.Name == f.fn {
			from, to := fset.Position(fn.Pos()).Offset, fset.Position(fn.End()).Offset
			for _, at := range pattern.FindAllIndex(src[from:to], -1) {
				mutants = append(mutants, slices.Concat(src[:from+at[0]], []byte(f.new), src[from+at[1]:]))
			}
		}
	}
	if len(mutants) != 1 {
		return source, fmt.Errorf("%s in %s has %q %d times, want once", f.fn, f.file, f.old, len(mutants))
	}
	source.Files = maps.Clone(source.Files)
	source.Files[path] = mutants[0]
	return source, nil
}
