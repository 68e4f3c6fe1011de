package linear

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/executor/executor/queue"
)

// item is what the queues hold. Its rank is its priority, or its due time in ticks.
type item struct{ id, rank int }

const tick = time.Second

type method string

const (
	offer       method = "Offer"
	put         method = "Put"
	poll        method = "Poll"
	take        method = "Take"
	takeTimeout method = "TakeTimeout"
	removeFunc  method = "RemoveFunc"
	length      method = "Len"
	capacity    method = "Cap"
	setCap      method = "SetCap"
	offerOver   method = "OfferOver"
	evict       method = "Evict"

	// advance is no method: it is the clock moving on, with every goroutine blocked.
	advance method = "advance"
)

var (
	basicMethods   = []method{offer, offer, put, put, put, poll, take, take, takeTimeout, takeTimeout, removeFunc, length, capacity}
	elasticMethods = append([]method{setCap, offerOver, evict}, basicMethods...)
)

// call is a method with its arguments.
type call struct {
	method method
	item   item
	n      int // a capacity, an extra, a time-out in ticks, or the residue that matches
	// For advance: whether any goroutine is blocked at each end.
	takers, putters bool
}

func (c call) matches(v item) bool { return v.id%3 == c.n }

// result is what a call returned.
type result struct {
	ok    bool
	items []item
	n     int
	at    int    // the tick in which it returned
	wrong string // an error that the call may not return, or not yet
}

// recorder makes calls on a queue and keeps their history.
type recorder struct {
	queue           queue.BlockingQueue[item]
	origin          time.Time
	clock           atomic.Int64 // orders the calls and returns
	takers, putters atomic.Int32
}

func (r *recorder) now() int { return int(time.Since(r.origin) / tick) }

func (r *recorder) record(client int, c call, do func() result) porcupine.Operation {
	op := porcupine.Operation{ClientId: client, Input: c, Call: r.clock.Add(1)}
	res := do()
	res.at = r.now()
	op.Output, op.Return = res, r.clock.Add(1)
	return op
}

// perform makes one call. ctx bounds the blocking ones.
func (r *recorder) perform(ctx context.Context, c call) (res result) {
	q := r.queue
	elastic, _ := q.(queue.Elastic[item])
	var v item
	switch c.method {
	case offer:
		return result{ok: q.Offer(c.item)}
	case offerOver:
		return result{ok: elastic.OfferOver(c.item, c.n)}
	case setCap:
		return result{ok: elastic.SetCap(c.n) == nil}
	case length:
		return result{n: q.Len()}
	case capacity:
		return result{n: q.Cap()}
	case removeFunc:
		return result{items: q.RemoveFunc(c.matches)}
	case put:
		r.putters.Add(1)
		defer r.putters.Add(-1)
		return waited(ctx, q.Put(ctx, c.item), false)
	case poll:
		v, res.ok = q.Poll()
	case evict:
		v, res.ok = elastic.Evict(c.item, func(v item) bool { return !c.matches(v) })
	default:
		r.takers.Add(1)
		defer r.takers.Add(-1)
		var err error
		began, timeout := time.Now(), time.Duration(c.n)*tick
		if c.method == take {
			v, err = q.Take(ctx)
		} else {
			v, err = q.TakeTimeout(ctx, timeout)
		}
		res = waited(ctx, err, c.method == takeTimeout && time.Since(began) == timeout)
	}
	if res.ok {
		res.items = []item{v}
	}
	return res
}

// waited is the result of a blocking call, which may fail only for its reason.
func waited(ctx context.Context, err error, timeIsUp bool) result {
	if err == nil || errors.Is(err, ctx.Err()) || timeIsUp && errors.Is(err, queue.ErrTimeout) {
		return result{ok: err == nil}
	}
	return result{wrong: err.Error()}
}

// The size of a history. The checker's work grows steeply with the number of concurrent calls.
const (
	clients        = 4
	callsPerClient = 12
)

// history runs random calls on q from several goroutines. It must be called in a synctest bubble.
func history(q queue.BlockingQueue[item], rng *rand.Rand) []porcupine.Operation {
	r := &recorder{queue: q, origin: time.Now()}
	methods := basicMethods
	if _, ok := q.(queue.Elastic[item]); ok {
		methods = elasticMethods
	}

	// A wait ends when any client ends the current context, or else when the clock has moved twice.
	var current atomic.Pointer[epoch]
	renew := func() {
		ctx, cancel := context.WithCancel(context.Background())
		if old := current.Swap(&epoch{ctx, cancel}); old != nil {
			old.cancel()
		}
	}
	renew()

	var ops [clients + 1][]porcupine.Operation
	var running atomic.Int32
	var all sync.WaitGroup
	running.Store(clients)
	for client := range clients {
		rng := rand.New(rand.NewPCG(rng.Uint64(), 0))
		all.Go(func() {
			defer running.Add(-1)
			for i := range callsPerClient {
				c := call{method: methods[rng.IntN(len(methods))], n: rng.IntN(3)}
				c.item = item{id: 1 + client*callsPerClient + i, rank: r.now() + rng.IntN(4) - 1}
				ctx := current.Load().ctx
				switch rng.IntN(12) {
				case 0:
					renew()
				case 1, 2, 3:
					runtime.Gosched()
				}
				ops[client] = append(ops[client], r.record(client, c, func() result { return r.perform(ctx, c) }))
			}
		})
	}

	for synctest.Wait(); running.Load() > 0; synctest.Wait() {
		c := call{method: advance, takers: r.takers.Load() > 0, putters: r.putters.Load() > 0}
		ops[clients] = append(ops[clients], r.record(clients, c, func() result { return result{} }))
		if time.Sleep(tick); r.now()%2 == 0 {
			renew()
		}
	}
	all.Wait()
	rest := call{method: length}
	ops[clients] = append(ops[clients], r.record(clients, rest, func() result { return r.perform(current.Load().ctx, rest) }))
	return slices.Concat(ops[:]...)
}

type epoch struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// describe lists a history in the order of its calls.
func describe(ops []porcupine.Operation) (text string) {
	ops = slices.SortedFunc(slices.Values(ops), func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
	for _, op := range ops {
		text += fmt.Sprintf("%3d..%3d client %d: %+v -> %+v\n", op.Call, op.Return, op.ClientId, op.Input, op.Output)
	}
	return text
}
