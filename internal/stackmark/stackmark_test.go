package stackmark_test

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/executor/executor/internal/stackmark"
)

type table = stackmark.Table[int]

// filled returns a table in which each mark up to n stands for its own number.
func filled(t *testing.T, n int) *table {
	tb := new(table)
	for i := 1; i <= n; i++ {
		if m := tb.Add(&i); int(m) != i {
			t.Fatalf("mark %d is %d", i, m)
		}
	}
	return tb
}

func found(tb *table) (values []int) {
	for v := range tb.Marked {
		values = append(values, *v)
	}
	return values
}

// beneath calls fn with that many more frames on the stack.
func beneath(frames int, fn func()) {
	if frames == 0 {
		fn()
		return
	}
	beneath(frames-1, fn)
}

func TestEveryMarkIsReadBack(t *testing.T) {
	const n = 8*8*8*8*8 + 100 // up to six digits
	tb := filled(t, n)
	assert.Empty(t, found(tb))
	for i := 1; i <= n; i++ {
		stackmark.Mark(i).Do(func() {
			if got := found(tb); !slices.Equal(got, []int{i}) {
				t.Fatalf("mark %d reads as %v", i, got)
			}
		})
	}
}

// The stack is read in pieces, and a mark may lie across the end of one.
func TestAMarkIsFoundAtEveryDepth(t *testing.T) {
	tb := filled(t, 0o7654)
	depths := []int{5000, 100_000}
	for depth := range 500 {
		depths = append(depths, depth)
	}
	for _, depth := range depths {
		stackmark.Mark(0o7654).Do(func() {
			beneath(depth, func() { require.Equal(t, []int{0o7654}, found(tb), "beneath %d frames", depth) })
		})
	}
}

func TestNestedMarksComeInnermostFirstAndDoNotRunTogether(t *testing.T) {
	tb := filled(t, 100)
	var want []int
	var nest func()
	nest = func() {
		require.Equal(t, want, found(tb))
		if m := len(want) + 1; m <= 100 {
			want = append([]int{m}, want...)
			stackmark.Mark(m).Do(nest)
		}
	}
	nest()
}

func TestASearchCanStopEarly(t *testing.T) {
	tb := filled(t, 2)
	stackmark.Mark(1).Do(func() {
		stackmark.Mark(2).Do(func() {
			for v := range tb.Marked {
				assert.Equal(t, 2, *v)
				break
			}
		})
	})
}

func TestAMarkStaysWithItsGoroutineWhileThatUnwinds(t *testing.T) {
	tb := filled(t, 9)
	for _, end := range []func(){runtime.Goexit, func() { panic("kaboom") }} {
		var wg sync.WaitGroup
		wg.Go(func() {
			stackmark.Mark(9).Do(func() {
				defer func() {
					assert.Equal(t, []int{9}, found(tb))
					_ = recover()
				}()
				wg.Go(func() { assert.Empty(t, found(tb), "a goroutine that it starts") })
				end()
			})
		})
		wg.Wait()
	}
}

func TestMarksAreReusedAndAnEmptyTableStartsAgain(t *testing.T) {
	tb := filled(t, 3)
	tb.Remove(2)
	twenty := 20
	m := tb.Add(&twenty)
	require.EqualValues(t, 2, m)
	m.Do(func() { assert.Equal(t, []int{20}, found(tb)) })

	for m := range stackmark.Mark(3) {
		tb.Remove(m + 1)
	}
	assert.EqualValues(t, 1, tb.Add(new(int)))
}

func TestGoroutinesShareATableAsItGrowsAndEmpties(t *testing.T) {
	var tb table
	var wg sync.WaitGroup
	for id := range 100 {
		wg.Go(func() {
			for range 20 {
				m := tb.Add(&id)
				m.Do(func() {
					runtime.Gosched()
					assert.Equal(t, []int{id}, found(&tb))
				})
				tb.Remove(m)
			}
		})
	}
	wg.Wait()
}
