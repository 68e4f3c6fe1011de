package queuetest_test

import (
	"cmp"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/executor/executor/queue"
	"github.com/executor/executor/queue/queuetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type intQueue = queue.BlockingQueue[int]

func TestSoundQueuesPass(t *testing.T) {
	queuetest.Run(t, queuetest.FIFO, func() intQueue { return newSound() })
	queuetest.Run(t, queuetest.FIFO, func() intQueue { return newWaker(noFlaw) })
	queuetest.Run(t, queuetest.FIFO, func() intQueue { return queue.NewSynchronous[int]() })
	queuetest.Run(t, queuetest.OtherOrder, func() intQueue { return queue.NewPriority(queue.Unbounded, cmp.Compare[int]) })
}

// brokenQueues names, for each queue, a check that must fail and what it must say.
var brokenQueues = map[string]struct {
	check, complaint string
	new              func() intQueue
}{
	"no constructor":       {"", "newQueue is nil", nil},
	"nil queue":            {"FillAndDrain", "newQueue returned nil", func() intQueue { return nil }},
	"too large to fill":    {"FillAndDrain", "Cap is 1025", func() intQueue { return queue.NewLinked[int](1025) }},
	"not FIFO":             {"FillAndDrain", "Poll yielded", func() intQueue { return queue.NewPriority(8, cmp.Compare[int]) }},
	"overfull":             {"FillAndDrain", "Offer succeeded on a full queue", func() intQueue { return overfull{newSound()} }},
	"buffers a hand-off":   {"FillAndDrain", "Offer succeeded on a full queue", func() intQueue { return buffersHandOff{newSound()} }},
	"loses races":          {"NoFailureFromContention", "although there was room", func() intQueue { return tryLocker{newSound(), new(sync.Mutex)} }},
	"takes and fails":      {"CancelledTake", "under an ended context", func() intQueue { return takesAndFails{newSound()} }},
	"puts and fails":       {"CancelledPut", "under an ended context", func() intQueue { return putsAndFails{newSound()} }},
	"ignores its context":  {"CancelledTake", "Take still waits", func() intQueue { return deaf{newSound()} }},
	"wrong timeout error":  {"Timeout", "want queue: timed out", func() intQueue { return wrongTimeoutError{newSound()} }},
	"times out early":      {"Timeout", "want it to wait", func() intQueue { return impatient{newSound()} }},
	"asks twice":           {"RemoveFunc", "RemoveFunc asked about", func() intQueue { return asksTwice{newSound()} }},
	"removes backwards":    {"RemoveFunc", "RemoveFunc returned", func() intQueue { return removesBackwards{newSound()} }},
	"drops on shrinking":   {"SetCap", "Len is 1, want 8", func() intQueue { return dropsOnShrink{newSound()} }},
	"extra overflows":      {"OfferOver", "reported false", func() intQueue { return overflowsExtra{newSound()} }},
	"evicts anything":      {"Evict", "want the oldest item that may accepts", func() intQueue { return evictsAnything{newSound()} }},
	"taker keeps wake-up":  {"TakerPassesWakeUpOn", "one of two takers gave up", func() intQueue { return newWaker(takerKeepsWakeUp) }},
	"putter keeps wake-up": {"PutterPassesWakeUpOn", "one of two putters gave up", func() intQueue { return newWaker(putterKeepsWakeUp) }},
	"offer wakes nobody":   {"TakersWake", "still waits", func() intQueue { return newWaker(offerWakesNobody) }},
	"removal wakes nobody": {"PuttersWake", "let 0 waiting putters in", func() intQueue { return newWaker(removalWakesNobody) }},
	"timeout restarts":     {"TimeoutAfterLostItem", "TakeTimeout still waits", func() intQueue { return newWaker(timeoutRestarts) }},
	"swallows items":       {"EachItemOnce", "calls still wait", func() intQueue { return swallows{newSound()} }},
}

// TestBrokenQueuesFail runs itself in another process for each queue, since a failure cannot be undone.
func TestBrokenQueuesFail(t *testing.T) {
	const which = "QUEUETEST_BROKEN_QUEUE"
	if broken, ok := brokenQueues[os.Getenv(which)]; ok {
		queuetest.Run(t, queuetest.FIFO, broken.new)
		return
	}
	self, err := os.Executable()
	require.NoError(t, err)
	for name, broken := range brokenQueues {
		t.Run(name, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), self, "-test.timeout=1m", "-test.run=^TestBrokenQueuesFail$/^"+broken.check+"$")
			cmd.Env = append(os.Environ(), which+"="+name)
			out, err := cmd.CombinedOutput()
			require.ErrorAs(t, err, new(*exec.ExitError), "%s", out)
			require.Contains(t, string(out), broken.complaint)
		})
	}
}
