package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/executor/executor/conformance/explore/instrument"
)

// function is the body of a function or method.
type function struct {
	path       string
	from, to   int // the offsets of the text between its braces
	line       int // of its opening brace
	hasResults bool
}

// plant returns a copy of source that has all the faults, each switched on by the explorer's -fault flag.
// One build then serves for them all. A function starts with a faulty copy of its body for each of its faults.
func plant(source instrument.Source, faults []fault) (instrument.Source, error) {
	byName, err := functions(source)
	if err != nil {
		return source, err
	}
	var errs []error
	copies := map[function]string{}
	for _, f := range faults {
		fn, body, err := f.fit(source, byName[f.fn])
		errs = append(errs, err)
		if err != nil {
			continue
		}
		if !fn.hasResults {
			body += "; return"
		}
		// A line directive keeps the positions in a story those of the real source.
		copies[fn] += fmt.Sprintf("if %s {%s}; /*line :%d:1*/", instrument.IsPlanted(f.name), body, fn.line)
	}

	planted := instrument.Source{Root: source.Root, Files: maps.Clone(source.Files)}
	for _, fn := range slices.SortedFunc(maps.Keys(copies), func(a, b function) int { return b.from - a.from }) {
		src := planted.Files[fn.path]
		planted.Files[fn.path] = slices.Concat(src[:fn.from], []byte(copies[fn]), src[fn.from:])
	}
	return planted, errors.Join(errs...)
}

// fit returns the one candidate that holds f.old, and its body with the fault.
func (f fault) fit(source instrument.Source, candidates []function) (place function, body string, err error) {
	pattern, found := regexp.MustCompile(strings.Join(strings.Fields(regexp.QuoteMeta(f.old)), `\s+`)), 0
	for _, fn := range candidates {
		text := string(source.Files[fn.path][fn.from:fn.to])
		for _, at := range pattern.FindAllStringIndex(text, -1) {
			place, body = fn, text[:at[0]]+f.new+text[at[1]:]
			found++
		}
	}
	if found != 1 {
		err = fmt.Errorf("%s: %s has %q %d times, want once", f.name, f.fn, f.old, found)
	}
	return place, body, err
}

// functions lists the functions of all packages by name, and the methods as Type.method.
func functions(source instrument.Source) (map[string][]function, error) {
	byName, fset := map[string][]function{}, token.NewFileSet()
	for path, src := range source.Files {
		file, err := parser.ParseFile(fset, path, src, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok {
				from, to := fset.Position(fn.Body.Lbrace), fset.Position(fn.Body.Rbrace)
				name := nameOf(fn)
				byName[name] = append(byName[name], function{path, from.Offset + 1, to.Offset, from.Line, fn.Type.Results != nil})
			}
		}
	}
	return byName, nil
}

func nameOf(fn *ast.FuncDecl) string {
	if fn.Recv != nil {
		for n := range ast.Preorder(fn.Recv.List[0].Type) {
			if typ, ok := n.(*ast.Ident); ok { // the first, ahead of any type parameters
				return typ.Name + "." + fn.Name.Name
			}
		}
	}
	return fn.Name.Name
}
