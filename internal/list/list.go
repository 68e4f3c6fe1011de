// Package list is a doubly linked list whose nodes belong to the caller, so that linking one
// allocates nothing.
package list

import "iter"

// Node carries a value, and is in at most one List at a time.
type Node[T any] struct {
	Value      T
	prev, next *Node[T]
}

// List is a sequence of nodes. The zero value is empty. It is not safe for concurrent use.
type List[T any] struct {
	front, back *Node[T]
	n           int
}

// Len returns the number of nodes.
func (l *List[T]) Len() int { return l.n }

// Front returns the first node, or nil.
func (l *List[T]) Front() *Node[T] { return l.front }

// Back returns the last node, or nil.
func (l *List[T]) Back() *Node[T] { return l.back }

// PushFront makes n the first node.
func (l *List[T]) PushFront(n *Node[T]) { l.insert(n, nil, l.front) }

// PushBack makes n the last node.
func (l *List[T]) PushBack(n *Node[T]) { l.insert(n, l.back, nil) }

func (l *List[T]) insert(n, prev, next *Node[T]) {
	n.prev, n.next = prev, next
	*l.after(prev), *l.before(next) = n, n
	l.n++
}

// Remove unlinks n and reports whether it was linked. It must not be in another list.
func (l *List[T]) Remove(n *Node[T]) bool {
	if n.prev == nil && l.front != n {
		return false
	}
	*l.after(n.prev), *l.before(n.next) = n.next, n.prev
	n.prev, n.next = nil, nil
	l.n--
	return true
}

func (l *List[T]) after(n *Node[T]) **Node[T] {
	if n == nil {
		return &l.front
	}
	return &n.next
}

func (l *List[T]) before(n *Node[T]) **Node[T] {
	if n == nil {
		return &l.back
	}
	return &n.prev
}

// All yields the values from front to back.
func (l *List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for n := l.front; n != nil && yield(n.Value); {
			n = n.next
		}
	}
}
