package sched

import (
	"fmt"
	"strings"
)

// Turn is a departure from the default schedule.
type Turn struct {
	// At counts the choices that came before it.
	At int
	// Choice is a goroutine, or one of the ready cases of a select.
	Choice int
}

// Schedule determines an execution. It is a [flag.Value].
type Schedule []Turn

const defaultSchedule = "default"

// String returns the schedule in the form that Set reads.
func (s Schedule) String() string {
	if len(s) == 0 {
		return defaultSchedule
	}
	turns := make([]string, len(s))
	for i, t := range s {
		turns[i] = fmt.Sprintf("%d:%d", t.At, t.Choice)
	}
	return strings.Join(turns, ",")
}

// Set parses a schedule. The result is never nil.
func (s *Schedule) Set(text string) error {
	if *s = (Schedule{}); text == defaultSchedule {
		return nil
	}
	for field := range strings.SplitSeq(text, ",") {
		var t Turn
		if _, err := fmt.Sscanf(field, "%d:%d", &t.At, &t.Choice); err != nil || t.Choice < 0 {
			return fmt.Errorf("%q is not a turn such as 12:1", field)
		}
		*s = append(*s, t)
	}
	return nil
}

// Replay runs program once under s. It returns the failure, if any, and who did what in which order.
func Replay(program func(), s Schedule) (failure, told string) {
	r, story := &replay{s}, new(story)
	e := execute(program, r, story)
	if e.failure == "" && len(r.rest) > 0 {
		e.failure = misfit
	}
	return e.failure, story.tell(e)
}

const misfit = "the schedule does not fit: the code has changed, or is not deterministic"

// replay follows a schedule.
type replay struct{ rest Schedule }

func (r *replay) thread(e *execution, usual *thread) int {
	return r.follow(e, usual.id, func(id int) bool { return id < len(e.threads) && e.threads[id].canRun() })
}

func (r *replay) alternative(e *execution, n int) int {
	return r.follow(e, 0, func(i int) bool { return i < n })
}

func (r *replay) follow(e *execution, usual int, possible func(int) bool) int {
	if len(r.rest) == 0 || r.rest[0].At != e.choices {
		return usual
	}
	choice := r.rest[0].Choice
	if r.rest = r.rest[1:]; !possible(choice) {
		Failf(misfit)
	}
	return choice
}
