package executor_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/executor/executor"
)

// These time the pool alone. The benchmarks module sets it beside its peers.

func benchPool(b *testing.B, workers int) *executor.Pool {
	b.Helper()
	p, err := executor.NewFixed(workers)
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, p.Close()) })
	b.ReportAllocs()
	return p
}

func BenchmarkExecute(b *testing.B) {
	for _, shape := range []struct{ submitters, workers int }{{1, 2}, {1, 64}, {16, 8}, {100, 1000}} {
		b.Run(fmt.Sprintf("%dx%d", shape.submitters, shape.workers), func(b *testing.B) {
			p, each := benchPool(b, shape.workers), b.N/shape.submitters+1
			var wg sync.WaitGroup
			for range shape.submitters {
				wg.Go(func() {
					for range each {
						if err := p.Execute(context.Background(), func(context.Context) {}); err != nil {
							b.Error(err)
						}
					}
				})
			}
			wg.Wait()
			require.NoError(b, p.Close())
			require.EqualValues(b, each*shape.submitters, p.Stats().CompletedTaskCount)
		})
	}
}

func BenchmarkExecuteAndWait(b *testing.B) {
	p, done := benchPool(b, 2), make(chan struct{}, 1)
	task := func(context.Context) { done <- struct{}{} }
	for b.Loop() {
		if err := p.Execute(context.Background(), task); err != nil {
			b.Fatal(err)
		}
		<-done
	}
}

func BenchmarkSubmit(b *testing.B) {
	for _, batch := range []int{1, 1000} {
		b.Run(fmt.Sprint(batch), func(b *testing.B) {
			p, ctx, futures := benchPool(b, 2), context.Background(), make([]*executor.Future[int], batch)
			for range b.N/batch + 1 {
				for i := range futures {
					f, err := executor.Submit(ctx, p, func(context.Context) (int, error) { return 1, nil })
					if err != nil {
						b.Fatal(err)
					}
					futures[i] = f
				}
				for _, f := range futures {
					if v, err := f.Get(ctx); v != 1 {
						b.Fatal(v, err)
					}
				}
			}
		})
	}
}

func BenchmarkGroup(b *testing.B) {
	g := executor.NewGroup(context.Background(), benchPool(b, 2))
	for range b.N {
		g.Go(context.Background(), func(context.Context) error { return nil })
	}
	require.NoError(b, g.Wait())
}
