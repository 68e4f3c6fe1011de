package executor

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/executor/executor/internal/list"
)

// dependent is something outside the queue and the workers that must hear of a shutdown.
type dependent interface {
	// shutDown is told the pool's new state. At Stopping it cancels what it runs, and claims and
	// returns the tasks that it holds back.
	shutDown(s State) []Task
}

// dependents holds the backlogs that may have unfinished tasks and the futures that have a scope. Each
// joins and then reads the state; a shutdown raises the state and then tells them.
type dependents struct {
	backlogs atomic.Int32

	mu  sync.Mutex
	all list.List[dependent] // guarded by mu
}

func (d *dependents) add(n *list.Node[dependent]) {
	d.mu.Lock()
	d.all.PushBack(n)
	d.mu.Unlock()
}

func (d *dependents) remove(n *list.Node[dependent]) {
	d.mu.Lock()
	d.all.Remove(n)
	d.mu.Unlock()
}

func (d *dependents) tell(s State) (tasks []Task) {
	d.mu.Lock()
	all := slices.Collect(d.all.All())
	d.mu.Unlock()
	for _, dep := range all {
		tasks = append(tasks, dep.shutDown(s)...)
	}
	return tasks
}
