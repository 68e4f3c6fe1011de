package executor

import "github.com/executor/executor/internal/task"

// ResetAround is Reset(0), but calls fn after the waiting job has been claimed and before the future has the
// next one. No stress test finds that moment.
func (f *ScheduledFuture[T]) ResetAround(fn func()) bool {
	j := f.core.Job()
	return f.core.Engine.Reschedule(j, j.Next(f.core.Engine.Now(), false), interruptedHolder{&f.core, fn})
}

type interruptedHolder struct {
	task.Handle
	before func()
}

func (h interruptedHolder) Replace(j, next *task.Job) bool {
	h.before()
	return h.Handle.Replace(j, next)
}
