// Flood sends orders to the example service on this machine for a few seconds, and says what became of
// them. They arrive as a Poisson process, whether or not earlier ones have been answered.
//
//	go run ./examples/service/flood -rate 300 -hog 0.9
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/executor/executor/internal/load"
)

const (
	warmUp      = time.Second // the figures leave out what is sent before then
	longestRun  = time.Minute
	highestRate = 5000
)

func main() {
	port := flag.Int("port", 8080, "the service's port on 127.0.0.1")
	rate := flag.Float64("rate", 300, "orders a second, in all")
	hog := flag.Float64("hog", 0, "the share that one tenant sends; five others send the rest")
	span := flag.Duration("for", 10*time.Second, "how long to measure, after a second's warm-up")
	deadline := flag.Duration("deadline", 500*time.Millisecond, "how long to wait for an answer")
	seed := flag.Uint64("seed", 1, "the seed of the arrivals")
	flag.Parse()
	if !(*rate > 0 && *rate <= highestRate && *hog >= 0 && *hog <= 1 && *span > 0 && *span <= longestRun && *deadline > 0) {
		log.Fatalf("want -rate above 0 and up to %d, -hog from 0 to 1, -for above 0 and up to %v, and -deadline above 0", highestRate, longestRun)
	}

	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}
	url, from := fmt.Sprintf("http://127.0.0.1:%d/orders", *port), time.Now().Add(warmUp)
	tenant := func(name string, share float64, t *tally) load.Source {
		// With calls of a second, Busy is the requests in a second.
		return load.Source{To: warmUp + *span, Busy: share * *rate, Calls: 1, RunTimes: load.Fixed(time.Second), Deadline: *deadline,
			Serve: func(ctx context.Context, _ []load.Call) error {
				sent := time.Now()
				status, err := order(ctx, client, url, name)
				if err != nil && ctx.Err() == nil {
					log.Fatal(err)
				}
				if sent.After(from) {
					t.add(status, time.Since(sent))
				}
				return err
			}}
	}
	var ofHog, ofOthers tally
	sources := []load.Source{tenant("hog", *hog, &ofHog)}
	others := []string{"alder", "birch", "cedar", "elm", "fir"}
	for _, name := range others {
		sources = append(sources, tenant(name, (1-*hog)/float64(len(others)), &ofOthers))
	}
	load.Run(*seed, sources...)
	ofHog.print("hog", *span)
	ofOthers.print("others", *span)
}

// order returns the status of the answer, or 0 and an error.
func order(ctx context.Context, client *http.Client, url, tenant string) (int, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader("a teapot"))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Tenant", tenant)
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, errors.Join(err, resp.Body.Close())
}

// tally holds the latencies of the orders that were placed and refused.
type tally struct {
	mu              sync.Mutex // guards the rest
	sent            int
	placed, refused []time.Duration
}

func (t *tally) add(status int, latency time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch t.sent++; status {
	case http.StatusOK:
		t.placed = append(t.placed, latency)
	case http.StatusServiceUnavailable:
		t.refused = append(t.refused, latency)
	}
}

func (t *tally) print(who string, span time.Duration) {
	if t.sent == 0 {
		return
	}
	fmt.Printf("%s: sent %d; placed %d (%.1f/s, median %v); refused %d (median %v, 99%% within %v); late or failed %d\n",
		who, t.sent, len(t.placed), float64(len(t.placed))/span.Seconds(), percentile(t.placed, 50),
		len(t.refused), percentile(t.refused, 50), percentile(t.refused, 99), t.sent-len(t.placed)-len(t.refused))
}

func percentile(latencies []time.Duration, p int) time.Duration {
	if len(latencies) == 0 {
		return 0
	}
	slices.Sort(latencies)
	return latencies[len(latencies)*p/100].Round(10 * time.Microsecond)
}
