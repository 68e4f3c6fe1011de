// Package stacks finds out, for a watchdog's report, where a task came from and where it is now.
package stacks

import (
	"bytes"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Goroutine is a goroutine's number, as a dump of stacks gives it. It is never 0.
type Goroutine uint64

// Self returns the calling goroutine. It costs some microseconds.
func Self() Goroutine {
	var head [32]byte
	return parse(head[:runtime.Stack(head[:], false)])
}

// parse reads the start of a stack, such as "goroutine 7 [running]:". It returns 0 for anything else.
func parse(stack []byte) Goroutine {
	number, _, _ := bytes.Cut(bytes.TrimPrefix(stack, []byte("goroutine ")), []byte(" "))
	g, _ := strconv.ParseUint(string(number), 10, 64)
	return Goroutine(g)
}

// stackSize is several times the text of a usual stack, so that a dump seldom has to be repeated.
const stackSize = 4 << 10

// Fill sets the stack of each goroutine in wanted that still exists. Go cannot read the stack of just one
// other goroutine, so Fill stops the world and dumps them all.
func Fill(wanted map[Goroutine][]byte) {
	dump := make([]byte, min(16+runtime.NumGoroutine(), 1<<16)*stackSize)
	n := runtime.Stack(dump, true)
	for n == len(dump) {
		dump = make([]byte, 2*len(dump))
		n = runtime.Stack(dump, true)
	}
	for stack := range bytes.SplitSeq(dump[:n], []byte("\n\n")) {
		g := parse(stack)
		if _, ok := wanted[g]; ok {
			wanted[g] = bytes.Clone(stack)
		}
	}
}

// Site is the innermost calls on a stack, which are enough to get out of the library.
type Site [24]uintptr

// Record notes the calls that led to its caller.
func (s *Site) Record() { runtime.Callers(3, s[:]) }

// String returns the file and line of the innermost call from outside the library, or "".
func (s *Site) String() string {
	frames := runtime.CallersFrames(s[:])
	for more := true; more; {
		var f runtime.Frame
		if f, more = frames.Next(); f.File != "" && !isPlumbing(f.File) {
			return f.File + ":" + strconv.Itoa(f.Line)
		}
	}
	return ""
}

// isPlumbing reports whether file is the library's, or has standard iterators that feed a Map. It goes by
// files because a closure that is inlined is named after its caller.
func isPlumbing(file string) bool {
	dir := path.Dir(file)
	if dir == library || strings.HasPrefix(dir, library+"/internal/") {
		return !strings.HasSuffix(file, "_test.go")
	}
	return path.Dir(dir) == standard && slices.Contains([]string{"bytes", "maps", "slices", "strings"}, path.Base(dir))
}

// These are the directories of the two libraries' sources, as the program's stacks name them.
var standard, library = func() (string, string) {
	var pcs [2]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs[:])])
	callers, _ := frames.Next()
	here, _ := frames.Next()
	return path.Join(callers.File, "../.."), path.Join(here.File, "../../..")
}()
