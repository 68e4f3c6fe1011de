// Package stackmark lets a goroutine find out on whose behalf it is running.
//
// A pool has to know whether a goroutine that is about to wait on it is one of its own workers. A task's
// context cannot say, because tasks ignore it or hand it to other goroutines, and Go has no
// goroutine-local storage. The goroutine's number from runtime.Stack would do, but costs 2 to 40 µs. So a
// mark is a number that is spelled out in calls on the stack, a digit to a frame, and read back with
// runtime.Callers in about a microsecond.
package stackmark

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Mark stands for a value in a Table. It is never 0.
type Mark uint32

const base = 8

// Do calls fn with m on the stack. Each case is the same call, from a different return address.
//
//go:noinline
func (m Mark) Do(fn func()) {
	if m == 0 {
		fn()
		return
	}
	switch rest := m / base; m % base {
	case 0:
		rest.Do(fn)
	case 1:
		rest.Do(fn)
	case 2:
		rest.Do(fn)
	case 3:
		rest.Do(fn)
	case 4:
		rest.Do(fn)
	case 5:
		rest.Do(fn)
	case 6:
		rest.Do(fn)
	case 7:
		rest.Do(fn)
	}
}

// digits holds the return address in Do that stands for each digit.
var digits = func() (digits [base]uintptr) {
	for d := range digits {
		// Callers skips itself, this closure, the end of the mark and the leading 1.
		Mark(base + d).Do(func() { runtime.Callers(4, digits[d:d+1]) })
	}
	return digits
}()

// Table holds the values that marks stand for. A program has one. It reuses marks, to keep them short.
type Table[T any] struct {
	values atomic.Pointer[[]*T] // written under mu; a goroutine reads only the values of its own marks

	mu   sync.Mutex
	free []Mark // guarded by mu
	used int    // guarded by mu: the highest mark since the table was last empty
}

// Add returns a mark for v.
func (t *Table[T]) Add(v *T) (m Mark) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.free) - 1; last >= 0 {
		m, t.free = t.free[last], t.free[:last]
	} else {
		t.used++
		m = Mark(t.used)
	}
	if old := t.values.Load(); old == nil || int(m) >= len(*old) {
		grown := make([]*T, 2*int(m)+base)
		if old != nil {
			copy(grown, *old)
		}
		t.values.Store(&grown)
	}
	(*t.values.Load())[m] = v
	return m
}

// Remove frees a mark that is on no stack.
func (t *Table[T]) Remove(m Mark) {
	t.mu.Lock()
	defer t.mu.Unlock()
	(*t.values.Load())[m] = nil
	if t.free = append(t.free, m); len(t.free) == t.used {
		t.values.Store(nil)
		t.free, t.used = nil, 0
	}
}

// Marked yields the values of the calling goroutine's marks, innermost first. It costs some tens of nanoseconds for
// each frame that it has to pass.
func (t *Table[T]) Marked(yield func(*T) bool) {
	var first [20]uintptr
	var m Mark
	lowest, highest := slices.Min(digits[:]), slices.Max(digits[:])
	for pcs, skip := first[:], 2; ; pcs, skip = make([]uintptr, 4*len(pcs)), skip+len(pcs) {
		n := runtime.Callers(skip, pcs)
		for _, pc := range pcs[:n] {
			if pc >= lowest && pc <= highest {
				if d := slices.Index(digits[:], pc); d >= 0 {
					m = m*base + Mark(d)
					continue
				}
			}
			if m != 0 && !yield((*t.values.Load())[m]) {
				return
			}
			m = 0
		}
		if n < len(pcs) {
			return
		}
	}
}
