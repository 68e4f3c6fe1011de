// Package load offers seeded, open-loop traffic to a server and counts what becomes of it. Tests and
// benchmarks run it in the fake time of testing/synctest.
package load

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// Call is one task of a request, which takes this long.
type Call time.Duration

// Do sleeps for the call's time, as a remote call would, or until ctx ends.
func (c Call) Do(ctx context.Context) error {
	timer := time.NewTimer(time.Duration(c))
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// RunTimes is a distribution of run times.
type RunTimes struct {
	Mean time.Duration
	draw func(*rand.Rand) time.Duration
}

// Fixed is always d.
func Fixed(d time.Duration) RunTimes {
	return RunTimes{d, func(*rand.Rand) time.Duration { return d }}
}

// Exponential has the given mean.
func Exponential(mean time.Duration) RunTimes {
	return RunTimes{mean, func(r *rand.Rand) time.Duration { return time.Duration(r.ExpFloat64() * float64(mean)) }}
}

// Mixed is a or b, with equal chance.
func Mixed(a, b time.Duration) RunTimes {
	return RunTimes{(a + b) / 2, func(r *rand.Rand) time.Duration { return [...]time.Duration{a, b}[r.IntN(2)] }}
}

// Server makes a request's calls, and returns nil if all succeeded.
type Server func(ctx context.Context, calls []Call) error

// Source sends requests from time From until time To, counted from the start of Run.
type Source struct {
	From, To time.Duration
	// Busy is how many workers the requests would keep busy. They arrive as a Poisson process.
	Busy float64
	// Burst is how many more arrive together at From.
	Burst int
	// Calls is the number of calls in a request.
	Calls    int
	RunTimes RunTimes
	Deadline time.Duration
	Serve    Server
}

// Result counts the requests of one source. Each was served within its deadline, refused at once,
// dropped after a wait but before its deadline, or missed.
type Result struct {
	Sent, Served, Refused, Dropped, Missed int
	// Median is the median latency of the served requests.
	Median time.Duration
	// Goodput is how many workers it takes to serve average requests at the rate that was served.
	Goodput float64
	// Useful is how many workers were busy, on average, with the requests that were served.
	Useful float64
}

// Share returns n as a part of the requests sent.
func (r Result) Share(n int) float64 { return float64(n) / float64(r.Sent) }

// Run sends the traffic of all the sources, and returns their results once every request has ended.
func Run(seed uint64, sources ...Source) []Result {
	results := make([]Result, len(sources))
	var all sync.WaitGroup
	for i, s := range sources {
		all.Go(func() { results[i] = s.send(rand.New(rand.NewPCG(seed, uint64(i)))) })
	}
	all.Wait()
	return results
}

func (s Source) send(r *rand.Rand) Result {
	var requests sync.WaitGroup
	var t tally
	request := func() {
		calls := make([]Call, s.Calls)
		for i := range calls {
			calls[i] = Call(s.RunTimes.draw(r))
		}
		requests.Go(func() { t.serve(s, calls) })
	}
	time.Sleep(s.From)
	for range s.Burst {
		request()
	}
	work := time.Duration(s.Calls) * s.RunTimes.Mean
	if s.Busy > 0 {
		gaps := Exponential(time.Duration(float64(work) / s.Busy))
		for next, end := time.Now(), time.Now().Add(s.To-s.From); ; request() {
			next = next.Add(gaps.draw(r)) // so that in real time a late wake-up does not lower the rate
			if time.Sleep(time.Until(next)); !next.Before(end) {
				break
			}
		}
	}
	requests.Wait()

	if slices.Sort(t.latencies); t.Served > 0 {
		t.Median = t.latencies[t.Served/2]
	}
	if span := float64(s.To - s.From); span > 0 {
		t.Goodput, t.Useful = float64(t.Served)*float64(work)/span, float64(t.work)/span
	}
	return t.Result
}

type tally struct {
	mu sync.Mutex // guards the rest
	Result
	latencies []time.Duration // of the served requests
	work      time.Duration   // of their calls
}

func (t *tally) serve(s Source, calls []Call) {
	ctx, cancel := context.WithTimeout(context.Background(), s.Deadline)
	defer cancel()
	began := time.Now()
	err := s.Serve(ctx, calls)
	took := time.Since(began)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.Sent++
	switch {
	case took >= s.Deadline:
		t.Missed++
	case err == nil:
		t.Served++
		t.latencies = append(t.latencies, took)
		for _, c := range calls {
			t.work += time.Duration(c)
		}
	case took == 0:
		t.Refused++
	default:
		t.Dropped++
	}
}
