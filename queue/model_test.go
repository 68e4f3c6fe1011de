package queue_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/executor/executor/queue"
	"github.com/executor/executor/queue/queuetest"
)

type ranked struct{ rank, id int }

// model is what a queue should do, on a slice that is kept in the order of taking.
type model struct {
	items    []ranked
	capacity int
	sorted   bool
}

// place returns where v belongs: after everything that does not rank behind it.
func (m *model) place(v ranked) int {
	if !m.sorted {
		return len(m.items)
	}
	i, _ := slices.BinarySearchFunc(m.items, v.rank+1, func(e ranked, rank int) int { return cmp.Compare(e.rank, rank) })
	return i
}

func (m *model) offer(v ranked, extra int) bool {
	if len(m.items) >= m.capacity+extra {
		return false
	}
	m.items = slices.Insert(m.items, m.place(v), v)
	return true
}

// outcome is the result of Poll or Evict.
type outcome struct {
	item ranked
	ok   bool
}

func outcomeOf(item ranked, ok bool) outcome { return outcome{item, ok} }

func (m *model) remove(i int) outcome {
	if i < 0 || i >= len(m.items) {
		return outcome{}
	}
	v := m.items[i]
	m.items = slices.Delete(m.items, i, i+1)
	return outcome{v, true}
}

func (m *model) evict(newcomer ranked, may func(ranked) bool) outcome {
	if !m.sorted {
		return m.remove(slices.IndexFunc(m.items, may))
	}
	for i := len(m.items) - 1; i >= m.place(newcomer); i-- {
		if may(m.items[i]) {
			return m.remove(i)
		}
	}
	return outcome{}
}

func (m *model) removeFunc(match func(ranked) bool) (removed []ranked) {
	for _, v := range m.items {
		if match(v) {
			removed = append(removed, v)
		}
	}
	m.items = slices.DeleteFunc(m.items, match)
	return removed
}

func TestAgainstModel(t *testing.T) {
	twoClocks := kind[ranked]{"Delay on two clocks", queuetest.OtherOrder, func(n int) queue.Elastic[ranked] {
		longAgo := time.Now().Add(-time.Hour)
		return newDelayOf(n, func(v ranked) time.Time { return longAgo.Add(time.Duration(v.rank)) }, func(v ranked) bool { return v.id%7 < 3 })
	}}
	eachKind(t, append(kindsBy(func(v ranked) int { return v.rank }), twoClocks), func(t *testing.T, k kind[ranked]) {
		for seed := range uint64(12) {
			runInBubble(t, fmt.Sprint("seed", seed), func(t *testing.T) {
				rng := rand.New(rand.NewPCG(seed, 0))
				scale := []int{3, 20, 100, 2000}[seed%4] // from one slot to several of the largest segments
				disorder := []float64{0, 0.1, 1}[seed%3] // a heap has a path for items that come in order
				m := &model{capacity: 1 + rng.IntN(scale), sorted: k.order != queuetest.FIFO}
				q := k.new(m.capacity)
				for step := range 150 {
					stepBoth(t, rng, q, m, disorder, scale, step)
					require.Equal(t, len(m.items), q.Len(), "step %d", step)
					require.Equal(t, m.capacity, q.Cap(), "step %d", step)
				}
				require.Equal(t, m.removeFunc(all), pollAll(q))
			})
		}
	})
}

// runInBubble runs a subtest in which both clocks stand still, so that items on different clocks can tie.
func runInBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// stepBoth does one random thing, or a run of one thing, to both the queue and the model.
func stepBoth(t *testing.T, rng *rand.Rand, q queue.Elastic[ranked], m *model, disorder float64, scale, step int) {
	spread := 1
	if rng.Float64() < disorder {
		spread = 16
	}
	item := func() ranked { return ranked{step/4 - rng.IntN(spread), rng.Int()} }
	modulus := 1 + rng.IntN(12)
	match := func(v ranked) bool { return v.id%modulus == 0 }
	run := 1 + rng.IntN(1+scale/4)

	switch roll := rng.IntN(10); {
	case roll < 4:
		extra := max(rng.IntN(8)-4, 0)
		for range run {
			v := item()
			same(t, step, "OfferOver", m.offer(v, extra), q.OfferOver(v, extra))
		}
	case roll < 7:
		for range run {
			same(t, step, "Poll", m.remove(0), outcomeOf(q.Poll()))
		}
	case roll == 7:
		for range min(run, 20) {
			v := item()
			same(t, step, "Evict", m.evict(v, match), outcomeOf(q.Evict(v, match)))
		}
	case roll == 8:
		if m.sorted && step%2 == 0 {
			m.removeFunc(match)
			sortedExtras(q).DeleteFunc(match)
			break
		}
		require.Equal(t, m.removeFunc(match), q.RemoveFunc(match), "step %d", step)
	default:
		m.capacity = 1 + rng.IntN(scale)
		require.NoError(t, q.SetCap(m.capacity))
	}
}

// same is require.Equal without the cost of reflection.
func same[T comparable](t *testing.T, step int, method string, want, got T) {
	if got != want {
		t.Fatalf("step %d: %s returned %v, want %v", step, method, got, want)
	}
}
