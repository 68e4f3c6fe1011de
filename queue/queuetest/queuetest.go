// Package queuetest checks that an implementation of [queue.BlockingQueue] keeps the contract on
// which a pool relies:
//
//	func TestMyQueue(t *testing.T) {
//		for _, capacity := range []int{1, 8, queue.Unbounded} {
//			queuetest.Run(t, queuetest.FIFO, func() queue.BlockingQueue[int] {
//				return NewMyQueue[int](capacity)
//			})
//		}
//	}
//
// Several checks provoke races, so run them with -race, and now and then with a high -count.
package queuetest

import (
	"testing"
	"testing/synctest"

	"github.com/executor/executor/queue"
)

// Order is the order in which a queue promises to yield its items.
type Order int

const (
	// FIFO is first in, first out.
	FIFO Order = iota
	// OtherOrder is any other order that the items and their arrival decide, such as by priority.
	OtherOrder
)

// maxCapacity keeps the checks that fill a queue again and again quick.
const maxCapacity = 1024

// Run checks the queues that newQueue makes, in one subtest for each part of the contract.
//
// newQueue must return a new, empty queue of the same capacity each time: 0 for direct hand-off, 1
// to 1024, or [queue.Unbounded]. The queue must not hold items back. If it is a [queue.Elastic],
// those methods are checked too.
//
// Each subtest calls newQueue inside a [testing/synctest] bubble, so the queue must wait on
// channels, timers or a [sync.Cond] of its own, and leave no goroutine running. A call that ignores
// the end of its context fails its subtest, and then ends the test binary with a deadlock.
func Run(t *testing.T, order Order, newQueue func() queue.BlockingQueue[int]) {
	t.Helper()
	if newQueue == nil {
		t.Fatal("queuetest: newQueue is nil")
	}
	if order != FIFO && order != OtherOrder {
		t.Fatalf("queuetest: order is %d, want FIFO or OtherOrder", order)
	}
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { c.run(newSubject(t, order, newQueue)) })
		})
	}
}

var checks = []struct {
	name string
	run  func(*subject)
}{
	{"FillAndDrain", fillAndDrain},
	{"RemoveFunc", removeFunc},
	{"TakersWake", takersWake},
	{"PuttersWake", puttersWake},
	{"CancelledTake", cancelledTake},
	{"CancelledPut", cancelledPut},
	{"Timeout", timeout},
	{"TimeoutAfterLostItem", timeoutAfterLostItem},
	{"TakerPassesWakeUpOn", takerPassesWakeUpOn},
	{"PutterPassesWakeUpOn", putterPassesWakeUpOn},
	{"NoFailureFromContention", noFailureFromContention},
	{"EachItemOnce", eachItemOnce},
	{"SetCap", elastic(setCap)},
	{"OfferOver", elastic(offerOver)},
	{"Evict", elastic(evict)},
}
