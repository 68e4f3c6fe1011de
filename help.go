package executor

import (
	"context"
	"slices"

	"github.com/executor/executor/internal/park"
)

// track lets help find a member that has been sent to the pool.
func (b *backlog) track(m *member) {
	if !b.tracks {
		return
	}
	b.mu.Lock()
	if len(b.sent) >= b.sweepAt {
		b.sent = slices.DeleteFunc(b.sent, func(m *member) bool { return m.phase() != pending })
		b.sweepAt = 2*len(b.sent) + sweepEvery
	}
	b.sent = append(b.sent, m)
	b.unlock()
	b.joiners.Wake()
}

// help is wait, but passes each member that may not have started to take, the newest first. That
// keeps a recursive walk depth-first, and its queue short.
func (b *backlog) help(take func(*member)) {
	for {
		var m *member
		try := func() bool {
			b.mu.Lock()
			defer b.unlock()
			if n := len(b.sent) - 1; n >= 0 {
				m, b.sent[n], b.sent = b.sent[n], nil, b.sent[:n]
			}
			return m != nil || b.isIdle()
		}
		_ = b.joiners.Await(context.Background(), park.Forever, try, b.canHelp) // cannot fail
		if m == nil {
			return
		}
		take(m)
	}
}

func (b *backlog) canHelp() bool {
	b.mu.Lock()
	defer b.unlock()
	return len(b.sent) > 0 || b.isIdle()
}
