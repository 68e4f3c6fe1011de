package sched

import (
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const (
	storyFrames = 4             // of the stack at which a goroutine stopped
	storySteps  = maxSteps / 10 // the rest of a livelock says nothing new
)

// story records an execution for a reader. A nil story records nothing.
type story struct {
	stints []*stint
	at     map[*thread][]runtime.Frame // where each thread is
}

// stint is a run of steps by one thread.
type stint struct {
	thread  *thread
	through []string // the functions in which it took them
	stop    string
}

// reach notes that t has come to a step.
func (s *story) reach(t *thread) {
	if s == nil || running.steps > storySteps {
		return
	}
	if s.at == nil {
		s.at = map[*thread][]runtime.Frame{}
	}
	s.at[t] = callers()
	verb := "paused"
	if !t.canRun() {
		verb = "blocked"
	} else if t.spunAt != 0 {
		verb = "spinning"
	}
	s.stintOf(t).stop = verb + " at " + describe(s.at[t])
}

// pass notes that t takes the step that it had reached.
func (s *story) pass(t *thread) {
	if s == nil || running.steps > storySteps {
		return
	}
	st := s.stintOf(t)
	st.stop = "ended"
	if at := s.at[t]; len(at) > 0 && !slices.Contains(st.through, function(at[0])) {
		st.through = append(st.through, function(at[0]))
	}
}

func (s *story) stintOf(t *thread) *stint {
	if n := len(s.stints); n == 0 || s.stints[n-1].thread != t {
		s.stints = append(s.stints, &stint{thread: t})
	}
	return s.stints[len(s.stints)-1]
}

func (s *story) tell(e *execution) string {
	var b strings.Builder
	for _, st := range s.stints {
		fmt.Fprintf(&b, "g%d ran %s\n     %s\n", st.thread.id, strings.Join(st.through, " "), st.stop)
	}
	for _, t := range e.threads {
		if !t.done && s.at[t] != nil {
			fmt.Fprintf(&b, "g%d is left at %s\n", t.id, describe(s.at[t]))
		}
	}
	return b.String()
}

// callers returns the innermost frames of the program under test.
func callers() (found []runtime.Frame) {
	var pcs [32]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs[:])])
	for more := true; more && len(found) < storyFrames; {
		var f runtime.Frame
		if f, more = frames.Next(); !plumbing.MatchString(f.Function) {
			found = append(found, f)
		}
	}
	return found
}

var (
	plumbing   = regexp.MustCompile(`^(runtime|reflect|iter)\.|/(sched|stackmark)\.`)
	qualifiers = regexp.MustCompile(`^.*/|\[\.\.\.\]|[(*)]|\.(func|deferwrap)\d+.*`)
)

func function(f runtime.Frame) string {
	_, name, _ := strings.Cut(qualifiers.ReplaceAllString(f.Function, ""), ".")
	return strings.TrimPrefix(name, "Pool.")
}

func describe(frames []runtime.Frame) string {
	places := make([]string, len(frames))
	for i, f := range frames {
		places[i] = fmt.Sprintf("%s (%s:%d)", function(f), path.Base(f.File), f.Line)
	}
	return strings.Join(places, " < ")
}
