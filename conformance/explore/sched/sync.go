package sched

// object is something that threads share. It hashes the order of the operations on it, apart from the
// order of loads among themselves, so two executions with equal histories have reached one state.
type object struct{ stored, loaded uint64 }

func mix(a, b uint64) uint64 {
	h := (a ^ a>>29 + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>32 + b) * 0x94d049bb133111eb
	return h ^ h>>31
}

// load is a step that only reads o. While packages are initialised there is no execution, and so no step.
func (o *object) load() {
	if running != nil {
		t := running.step(nil)
		t.history = mix(t.history, o.stored)
		o.loaded += t.history
	}
}

// store is a step that may change o, once ready holds.
func (o *object) store(ready func() bool) {
	if running != nil {
		t := running.step(ready)
		t.history = mix(mix(t.history, o.stored), o.loaded)
		o.stored, o.loaded = t.history, 0
	}
}

// Mutex is [sync.Mutex].
type Mutex struct {
	object
	locked bool
	isFree func() bool
}

// Lock waits until m is free, and takes it.
func (m *Mutex) Lock() {
	if m.isFree == nil {
		m.isFree = func() bool { return !m.locked }
	}
	m.store(m.isFree)
	m.locked = true
}

// Unlock frees m. It is not a step: no thread can tell a pause before it from one after it.
func (m *Mutex) Unlock() {
	if !m.locked {
		Failf("unlock of an unlocked mutex")
	}
	m.locked = false
}

// Atomic is what the types of sync/atomic have in common.
type Atomic[T comparable] struct {
	object
	v T
}

// Load returns the value.
func (a *Atomic[T]) Load() T {
	a.load()
	return a.v
}

// Store sets the value.
func (a *Atomic[T]) Store(v T) { a.Swap(v) }

// Swap sets the value and returns the old one.
func (a *Atomic[T]) Swap(v T) (old T) {
	a.store(nil)
	old, a.v = a.v, v
	return old
}

// CompareAndSwap sets the value if it is old, and reports whether it was.
func (a *Atomic[T]) CompareAndSwap(old, v T) bool {
	if a.store(nil); a.v != old {
		return false
	}
	a.v = v
	return true
}

// Integer is an atomic integer.
type Integer[T int32 | int64 | uint32 | uint64] struct{ Atomic[T] }

// Add adds delta and returns the sum.
func (a *Integer[T]) Add(delta T) T {
	a.store(nil)
	a.v += delta
	return a.v
}

// Or sets the bits of mask and returns the old value.
func (a *Integer[T]) Or(mask T) (old T) {
	a.store(nil)
	old, a.v = a.v, a.v|mask
	return old
}

// And keeps the bits of mask and returns the old value.
func (a *Integer[T]) And(mask T) (old T) {
	a.store(nil)
	old, a.v = a.v, a.v&mask
	return old
}

type (
	// Bool is [sync/atomic.Bool].
	Bool = Atomic[bool]
	// Int32 is [sync/atomic.Int32].
	Int32 = Integer[int32]
	// Int64 is [sync/atomic.Int64].
	Int64 = Integer[int64]
	// Uint32 is [sync/atomic.Uint32].
	Uint32 = Integer[uint32]
	// Uint64 is [sync/atomic.Uint64].
	Uint64 = Integer[uint64]
	// Pointer is [sync/atomic.Pointer].
	Pointer[T any] struct{ Atomic[*T] }
)

// WaitGroup is [sync.WaitGroup].
type WaitGroup struct {
	object
	count int
}

// Add adds delta to the count.
func (w *WaitGroup) Add(delta int) {
	w.store(nil)
	w.count += delta
}

// Done lowers the count by one.
func (w *WaitGroup) Done() { w.Add(-1) }

// Go calls fn on a new goroutine, which counts until it ends.
func (w *WaitGroup) Go(fn func()) {
	w.Add(1)
	running.spawn(func() {
		defer w.Done()
		fn()
	})
}

// Wait waits until the count is zero.
func (w *WaitGroup) Wait() { w.store(func() bool { return w.count == 0 }) }
