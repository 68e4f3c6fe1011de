package queue

import (
	"github.com/executor/executor/internal/latch"
	"github.com/executor/executor/internal/park"
)

// Takers wait while an intake's entries move to the heap, so it is small while they are on time. Once
// they are late, it is large enough to be worth sorting. With the heap, that is at most a million
// entries, and some tens of milliseconds.
const (
	smallIntake = 255 // and the size of a chunk: with the allocator's header, 8 KiB of tasks
	largeIntake = 1 << 18
)

// intake lets a delay queue's putters work beside its takers. While it is open, it collects entries
// under a lock of its own, and the heap's cache lines stay with the takers.
//
// It takes only entries that no taker can want yet: none is earlier than floor, and the queue closes
// it before the heap's first entry is later than that. It is opened with room that the queue has, and
// closed before anything else may use that room. So its entries matter only to the queue's length.
type intake[T any] struct {
	// These are written under both locks.
	floor int64
	size  int // 0 while closed

	_     park.Pad
	mu    latch.Latch  // counts the room that is left
	chunk []entry[T]   // guarded by mu: the latest entries
	full  [][]entry[T] // guarded by mu: the chunks before it
	_     park.Pad
}

// isOpen, len, open and close are for the holder of the queue's lock.
func (in *intake[T]) isOpen() bool { return in != nil && in.size > 0 }

func (in *intake[T]) len() int { return in.size - int(in.mu.Count()) }

func (in *intake[T]) open(floor int64, size int) {
	in.mu.Lock()
	in.floor, in.size = floor, size
	in.mu.Unlock(int64(size))
}

// close moves the entries to h.
func (in *intake[T]) close(h *heap[T], due func(key int64) bool) {
	in.mu.Lock()
	full, last := in.full, in.chunk
	in.size, in.full, in.chunk = 0, nil, last[:0]
	in.mu.Unlock(0)

	h.pushAll(full, last, due)
	clear(last)
}

// add reports whether the intake took e.
func (in *intake[T]) add(e entry[T]) bool {
	if in == nil || in.mu.Count() == 0 {
		return false
	}
	room := in.mu.Lock()
	if room == 0 || e.key < in.floor {
		in.mu.Unlock(room)
		return false
	}
	if len(in.chunk) == smallIntake {
		in.full, in.chunk = append(in.full, in.chunk), make([]entry[T], 0, smallIntake)
	}
	in.chunk = append(in.chunk, e)
	in.mu.Unlock(room - 1)
	return true
}

// deleteLast removes the latest entry if match accepts its item. It reports whether there was one to
// try, and whether it did.
func (in *intake[T]) deleteLast(match func(T) bool) (tried, deleted bool) {
	if in == nil {
		return false, false
	}
	room := in.mu.Lock()
	defer func() { in.mu.Unlock(room) }()
	last := len(in.chunk) - 1
	if last < 0 || !match(in.chunk[last].item) {
		return last >= 0, false
	}
	in.chunk[last] = entry[T]{}
	in.chunk = in.chunk[:last]
	room++
	return true, true
}
