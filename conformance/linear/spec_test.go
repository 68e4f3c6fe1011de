package linear

import (
	"slices"

	"github.com/anishathalye/porcupine"
)

// discipline is the order in which a queue yields its items.
type discipline uint8

const (
	byArrival discipline = iota
	byRank
	byDueTime
)

// buffer is the state of a queue that stores items, in the order in which they would be taken.
type buffer struct {
	discipline discipline
	items      []item
	capacity   int
	now        int
}

func bufferModel(d discipline, capacity int) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return buffer{discipline: d, capacity: capacity} },
		Step: func(state, input, output any) (bool, any) {
			b, got := state.(buffer), output.(result)
			b.items = slices.Clone(b.items)
			// A call that succeeds does so as it returns, and not before the clock last moved.
			ok := got.wrong == "" && (!got.ok || got.at == b.now) && b.step(input.(call), got)
			return ok, b
		},
		Equal: func(x, y any) bool {
			a, b := x.(buffer), y.(buffer)
			return a.capacity == b.capacity && a.now == b.now && slices.Equal(a.items, b.items)
		},
		Hash: func(state any) (h uint64) {
			for _, v := range state.(buffer).items {
				h = h*131 + uint64(v.id)
			}
			return h
		},
	}
}

// step applies c, and reports whether it could have returned got.
func (b *buffer) step(c call, got result) bool {
	switch c.method {
	case advance:
		stranded := c.takers && b.available() || c.putters && len(b.items) < b.capacity
		b.now++
		return !stranded
	case offer, put: // a wait that fails must have found no room, or no item, at some moment
		return got.ok == b.add(c.item, 0)
	case offerOver:
		return got.ok == b.add(c.item, c.n)
	case poll, take, takeTimeout:
		if !b.available() {
			return !got.ok
		}
		return b.yield(0, got)
	case evict:
		if i := b.victim(c); i >= 0 {
			return b.yield(i, got)
		}
		return !got.ok
	case removeFunc:
		want := slices.DeleteFunc(slices.Clone(b.items), func(v item) bool { return !c.matches(v) })
		b.items = slices.DeleteFunc(b.items, c.matches)
		return slices.Equal(want, got.items)
	case setCap:
		if c.n > 0 {
			b.capacity = c.n
		}
		return got.ok == (c.n > 0)
	case length:
		return got.n == len(b.items)
	default:
		return got.n == b.capacity
	}
}

func (b *buffer) available() bool {
	return len(b.items) > 0 && (b.discipline != byDueTime || b.items[0].rank <= b.now)
}

// place returns where v would go.
func (b *buffer) place(v item) int {
	i := len(b.items)
	for b.discipline != byArrival && i > 0 && b.items[i-1].rank > v.rank {
		i--
	}
	return i
}

func (b *buffer) add(v item, extra int) bool {
	if len(b.items) >= b.capacity+extra {
		return false
	}
	b.items = slices.Insert(b.items, b.place(v), v)
	return true
}

func (b *buffer) yield(i int, got result) bool {
	v := b.items[i]
	b.items = slices.Delete(b.items, i, i+1)
	return got.ok && got.items[0] == v
}

// victim returns the position of the item that Evict should remove, or -1.
func (b *buffer) victim(c call) int {
	if b.discipline == byArrival {
		return slices.IndexFunc(b.items, func(v item) bool { return !c.matches(v) })
	}
	for i := len(b.items) - 1; i >= b.place(c.item); i-- {
		if !c.matches(b.items[i]) {
			return i
		}
	}
	return -1
}

// handOff is the state of a synchronous queue. A transfer is two calls that take effect together,
// which the model spells as a put followed at once by its take. In between, the state is that put.
type handOff struct {
	item  item
	waits bool
}

func handOffModel() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return handOff{} },
		Step: func(state, input, output any) (bool, any) {
			h, c, got := state.(handOff), input.(call), output.(result)
			switch {
			case got.wrong != "":
				return false, h
			case h != handOff{}: // one side must have been waiting
				return got.ok && slices.Equal(got.items, []item{h.item}) && (h.waits || c.method != poll), handOff{}
			case got.ok && (c.method == offer || c.method == put):
				return true, handOff{c.item, c.method == put}
			default:
				return !got.ok && got.n == 0 && len(got.items) == 0 && (!c.takers || !c.putters), h
			}
		},
	}
}
