package main

import (
	"slices"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
	"github.com/executor/executor/queue"
)

// scenario sets a pool up and starts a race on it. The rig checks the promises that always hold, so
// a scenario checks only what is particular to it.
type scenario struct {
	name   string
	queues []queueKind
	run    func(*rig)
}

type queueKind string

const (
	linked      queueKind = "linked"
	array       queueKind = "array"
	synchronous queueKind = "synchronous"
	priority    queueKind = "priority"
	custom      queueKind = "custom" // has only the methods of BlockingQueue
	delay       queueKind = "delay"
)

// The kinds of queue on which a scenario runs.
var (
	onLinked  = []queueKind{linked}
	onStoring = []queueKind{linked, custom}
	onBoth    = []queueKind{linked, synchronous}
	onMain    = []queueKind{linked, array, synchronous}
	onAll     = []queueKind{linked, array, synchronous, priority}
	onDelay   = []queueKind{delay}
)

func (k queueKind) make(capacity int) queue.BlockingQueue[executor.Task] {
	switch k {
	case array:
		return queue.NewArray[executor.Task](capacity)
	case synchronous:
		return queue.NewSynchronous[executor.Task]()
	case priority:
		return queue.NewPriority(capacity, executor.ByPriority)
	case custom:
		return struct {
			queue.BlockingQueue[executor.Task]
		}{linked.make(capacity)}
	default:
		return queue.NewLinked[executor.Task](capacity)
	}
}

func allPrograms() (programs []program) {
	all := slices.Concat(admission, tickets, shutdown, resizing, futures, watching, children, blocking,
		nestedWaits(), stalls, scheduling, resets, backlogs, lanes, overload, inside, factories)
	for _, s := range all {
		for _, kind := range s.queues {
			programs = append(programs, program{s.name + "/" + string(kind), func() {
				r := newRig(kind)
				s.run(r)
				r.finish()
				check(sched.Callbacks() == 0, "a context is still watched after termination")
			}})
		}
	}
	return programs
}
