package lanes

import "github.com/executor/executor/internal/task"

// limit is a set of one lane.
type limit struct {
	view
	own  set
	lane lane
}

// NewLimit returns the engine of a group with a limit. It lets at most width jobs into e at once, in order of arrival. It is
// full while backlog more are held.
func NewLimit(e task.Engine, width, backlog int) task.Engine { return newLimit(e, width, backlog) }

// NewSubpool is NewLimit for a lane that has figures and a policy.
func NewSubpool(e task.Engine, width, backlog int, reject Rejecter) Lane {
	l := newLimit(e, width, backlog)
	l.tally, l.reject = new(tally), reject
	return l
}

func newLimit(e task.Engine, width, backlog int) *limit {
	l := &limit{own: set{Engine: e, width: width, backlog: backlog}}
	l.set, l.home, l.own.lanes = &l.own, l, l
	return l
}

func (l *limit) is(home) bool               { return true }
func (l *limit) weight() int                { return 1 }
func (l *limit) String() string             { return "subpool" }
func (l *limit) find() *lane                { return &l.lane }
func (l *limit) open() *lane                { return &l.lane }
func (l *limit) all(yield func(*lane) bool) { yield(&l.lane) }
