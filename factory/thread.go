package factory

import (
	"context"
	"fmt"
	"runtime"
)

// maxThreads is half the number of threads at which the runtime ends the process by default. The rest
// is for system calls, and for threads whose workers have just exited.
const maxThreads = 5000

// threads holds a token for each live worker, of any pool, that is tied to a thread.
var threads = make(chan struct{}, maxThreads)

// LockOSThread ties each worker to an operating-system thread of its own. The thread ends with the
// worker, so no other goroutine meets what its tasks changed, such as a priority or a namespace. If it
// is the main thread, which cannot end, the runtime parks it for good.
//
// At most 5,000 workers in the process are tied at once. One more fails to start, with an error.
func LockOSThread() Factory {
	return Func(func(ctx context.Context, _ Worker) (context.Context, func(), error) {
		select {
		case threads <- struct{}{}:
		default:
			return nil, nil, fmt.Errorf("factory: LockOSThread is at its limit of %d threads over all pools", maxThreads)
		}
		runtime.LockOSThread() // never unlocked: the runtime retires the thread of a goroutine that exits locked
		return ctx, func() { <-threads }, nil
	})
}
