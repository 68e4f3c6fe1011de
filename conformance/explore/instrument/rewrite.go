package instrument

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"maps"
	"slices"
	"strings"
)

const schedPath = conformancePath + "/explore/sched"

// shims maps what the scheduler must control to its stand-in in package sched.
var shims = map[string]string{
	"sync.Mutex":               "Mutex",
	"sync.WaitGroup":           "WaitGroup",
	"atomic.Bool":              "Bool",
	"atomic.Int32":             "Int32",
	"atomic.Int64":             "Int64",
	"atomic.Uint32":            "Uint32",
	"atomic.Uint64":            "Uint64",
	"atomic.Pointer":           "Pointer",
	"maps.Values":              "Values",
	"runtime.Gosched":          "Gosched",
	"time.Now":                 "Now",
	"time.Since":               "Since",
	"time.Until":               "Until",
	"time.Timer":               "Timer",
	"time.NewTimer":            "NewTimer",
	"time.AfterFunc":           "AfterFunc",
	"context.AfterFunc":        "AfterDone",
	"context.Cause":            "Cause",
	"context.WithCancel":       "WithCancel",
	"context.WithCancelCause":  "WithCancelCause",
	"context.WithDeadline":     "WithDeadline",
	"context.WithTimeout":      "WithTimeout",
	"context.WithTimeoutCause": "WithTimeoutCause",
}

// needShims holds the prefixes of the names that would escape the scheduler without a stand-in.
var needShims = []string{"sync.", "atomic.", "time.After", "time.Sleep", "time.Tick", "time.NewTicker", "context.WithDeadline"}

// keepers has a declaration that uses each package, in case the stand-ins leave its import unused.
var keepers = map[string]string{
	"sync":    "sync.Locker",
	"atomic":  "atomic.Value",
	"runtime": "runtime.Error",
	"time":    "time.Duration",
	"context": "context.Context",
	"maps":    "= maps.Keys[map[int]int]",
}

// IsPlanted returns a condition, for use in a [Source], that holds when the explorer has -fault name.
func IsPlanted(name string) string { return fmt.Sprintf("_sched.Fault == %q", name) }

// rewriter turns one file into one that runs under package sched. It edits the text and adds no line
// before the end, so a position in a story is a position in the real source.
type rewriter struct {
	fset     *token.FileSet
	src      []byte
	channels map[string]bool // names that the package declares as channels
	keep     map[string]bool // the keepers that the file needs
	errs     []error
}

func rewrite(fset *token.FileSet, file *ast.File, src []byte, channels map[string]bool) ([]byte, error) {
	r := &rewriter{fset: fset, src: src, channels: channels, keep: map[string]bool{"_sched.Mutex": true}}
	out := fmt.Appendf(nil, "%s; import _sched %q%s\n",
		r.between(file.FileStart, file.Name.End()), schedPath, r.splice(file, file.Name.End(), file.FileEnd))
	for _, name := range slices.Sorted(maps.Keys(r.keep)) {
		out = fmt.Appendf(out, "var _ %s\n", name)
	}
	return out, errors.Join(r.errs...)
}

func (r *rewriter) between(from, to token.Pos) string {
	return string(r.src[r.fset.Position(from).Offset:r.fset.Position(to).Offset])
}

// text returns n, rewritten.
func (r *rewriter) text(n ast.Node) string { return r.splice(n, n.Pos(), n.End()) }

// splice returns the source between two positions in root, with the nodes there rewritten.
func (r *rewriter) splice(root ast.Node, from, to token.Pos) string {
	var b strings.Builder
	ast.Inspect(root, func(n ast.Node) bool {
		if n == nil || n.Pos() < from || n.End() > to {
			return true
		}
		replacement := r.replace(n)
		if replacement != "" {
			b.WriteString(r.between(from, n.Pos()) + replacement)
			from = n.End()
		}
		return replacement == ""
	})
	return b.String() + r.between(from, to)
}

// replace returns what stands in for n, or nothing if n stays.
func (r *rewriter) replace(n ast.Node) string {
	switch n := n.(type) {
	case *ast.SelectorExpr:
		return r.shim(n)
	case *ast.GoStmt:
		return fmt.Sprintf("_sched.Go(%s, %s", r.text(n.Call.Fun), r.splice(n, n.Call.Lparen+1, n.End()))
	case *ast.SendStmt:
		return fmt.Sprintf("_sched.Sendable(%s) <- %s", r.text(n.Chan), r.text(n.Value))
	case *ast.UnaryExpr:
		if n.Op == token.ARROW {
			return fmt.Sprintf("<-_sched.Receivable(%s)", r.text(n.X))
		}
	case *ast.SelectStmt:
		return r.selectAsSwitch(n)
	case *ast.CallExpr:
		return r.call(n)
	}
	return ""
}

func (r *rewriter) shim(n *ast.SelectorExpr) string {
	pkg, ok := n.X.(*ast.Ident)
	if !ok {
		return ""
	}
	name := pkg.Name + "." + n.Sel.Name
	if shim, ok := shims[name]; ok {
		r.keep[keepers[pkg.Name]] = true
		return "_sched." + shim
	}
	if slices.ContainsFunc(needShims, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		r.errs = append(r.errs, fmt.Errorf("%s: package sched has no stand-in for %s", r.fset.Position(n.Pos()), name))
	}
	return ""
}

// call handles close, len of a channel and a context's Err. It goes by names: a needless Peek only
// adds a step.
func (r *rewriter) call(n *ast.CallExpr) string {
	switch fun := n.Fun.(type) {
	case *ast.Ident:
		if fun.Name == "close" {
			return fmt.Sprintf("_sched.Close(%s)", r.text(n.Args[0]))
		}
		if fun.Name == "len" && r.channels[lastName(n.Args[0])] {
			return fmt.Sprintf("len(_sched.Peek(%s))", r.text(n.Args[0]))
		}
	case *ast.SelectorExpr:
		if fun.Sel.Name == "Err" && len(n.Args) == 0 {
			return fmt.Sprintf("_sched.Err(%s)", r.text(fun))
		}
	}
	return ""
}

// selectAsSwitch evaluates the channels, lets the scheduler pick a case that is ready, and performs
// that case's operation at the start of its body.
func (r *rewriter) selectAsSwitch(n *ast.SelectStmt) string {
	names, channels, conditions := []string{"_none"}, []string{"-1"}, []string{"false"}
	var body strings.Builder
	from, fallback := n.Body.Lbrace+1, `default: panic(_none) }`
	for _, stmt := range n.Body.List {
		clause := stmt.(*ast.CommClause)
		body.WriteString(r.between(from, clause.Pos()))
		if from = clause.End(); clause.Comm == nil {
			conditions[0] = "true"
			body.WriteString("case _none:")
		} else {
			i := len(names) - 1
			name := fmt.Sprint("_c", i)
			channel, condition, operation := r.communication(clause.Comm, name)
			names, channels = append(names, name), append(channels, r.text(channel))
			conditions = append(conditions, fmt.Sprintf("_sched.%s(%s)", condition, name))
			fmt.Fprintf(&body, "case %d: %s;", i, operation)
		}
		body.WriteString(r.splice(clause, clause.Colon+1, from))
	}
	return fmt.Sprintf("switch %s := %s; _sched.Select(%s) {%s%s%s", strings.Join(names, ", "), strings.Join(channels, ", "),
		strings.Join(conditions, ", "), &body, r.between(from, n.Body.Rbrace), fallback)
}

// communication takes a select case apart. The operation that it returns calls the channel name.
func (r *rewriter) communication(comm ast.Stmt, name string) (channel ast.Expr, condition, operation string) {
	var receive ast.Expr
	switch comm := comm.(type) {
	case *ast.SendStmt:
		return comm.Chan, "CanSend", name + " <- " + r.text(comm.Value)
	case *ast.AssignStmt:
		receive = comm.Rhs[0]
	case *ast.ExprStmt:
		receive = comm.X
	}
	return ast.Unparen(receive).(*ast.UnaryExpr).X, "CanReceive", r.between(comm.Pos(), receive.Pos()) + "<-" + name
}

// noteChannels adds the fields, parameters and variables that file declares as channels.
func noteChannels(file *ast.File, channels map[string]bool) {
	for n := range ast.Preorder(file) {
		switch n := n.(type) {
		case *ast.Field:
			if _, ok := n.Type.(*ast.ChanType); ok {
				for _, name := range n.Names {
					channels[name.Name] = true
				}
			}
		case *ast.AssignStmt:
			if call, ok := n.Rhs[0].(*ast.CallExpr); ok && lastName(call.Fun) == "make" {
				if _, ok := call.Args[0].(*ast.ChanType); ok {
					channels[lastName(n.Lhs[0])] = true
				}
			}
		}
	}
}

func lastName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return "?"
}
