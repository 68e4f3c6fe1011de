// Package shrink gives back the memory of a map or slice that was once large, which Go itself never does.
package shrink

import (
	"iter"
	"maps"
)

// IsSparse reports whether a map or slice is worth replacing with a smaller one.
func IsSparse(length, capacity int) bool { return capacity > 1024 && length < capacity/8 }

// Map is a map whose memory follows its length. The zero value is empty.
type Map[K comparable, V any] struct {
	items map[K]V
	peak  int // the most that items has held
}

// Get returns the value of key, or the zero value.
func (m *Map[K, V]) Get(key K) V { return m.items[key] }

// Set gives key a value.
func (m *Map[K, V]) Set(key K, v V) {
	if m.items == nil {
		m.items = map[K]V{}
	}
	m.items[key] = v
	m.peak = max(m.peak, len(m.items))
}

// Delete removes key.
func (m *Map[K, V]) Delete(key K) {
	if delete(m.items, key); IsSparse(len(m.items), m.peak) {
		m.items, m.peak = maps.Collect(maps.All(m.items)), len(m.items)
	}
}

// Values yields the values in no particular order.
func (m *Map[K, V]) Values() iter.Seq[V] { return maps.Values(m.items) }
