package linear

import (
	"cmp"
	"context"
	"flag"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/executor/executor/conformance"
	"github.com/executor/executor/queue"
)

var seed = flag.Uint64("seed", 1, "seed of the random calls")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// subject makes a queue and the model that it should follow.
type subject func(capacity int) (queue.BlockingQueue[item], porcupine.Model)

func array(capacity int) (queue.BlockingQueue[item], porcupine.Model) {
	return queue.NewArray[item](capacity), bufferModel(byArrival, capacity)
}

func linked(capacity int) (queue.BlockingQueue[item], porcupine.Model) {
	q := queue.NewLinked[item](capacity)
	for range 12 { // so that the history crosses the end of the first segment
		q.Offer(item{})
		q.Poll()
	}
	return q, bufferModel(byArrival, capacity)
}

func priority(capacity int) (queue.BlockingQueue[item], porcupine.Model) {
	return queue.NewPriority(capacity, func(a, b item) int { return cmp.Compare(a.rank, b.rank) }), bufferModel(byRank, capacity)
}

func delay(capacity int) (queue.BlockingQueue[item], porcupine.Model) {
	origin := time.Now()
	due := func(v item) time.Time { return origin.Add(time.Duration(v.rank) * tick) }
	return queue.NewDelay(capacity, due), bufferModel(byDueTime, capacity)
}

func synchronous(int) (queue.BlockingQueue[item], porcupine.Model) {
	return queue.NewSynchronous[item](), handOffModel()
}

// search returns the first of n histories that is not linearizable, or nil. It passes the others
// to passed.
func search(t *testing.T, s subject, n int, passed func([]porcupine.Operation)) []porcupine.Operation {
	for i := range n {
		var ops []porcupine.Operation
		var model porcupine.Model
		synctest.Test(t, func(*testing.T) {
			rng := rand.New(rand.NewPCG(*seed, uint64(i)))
			var q queue.BlockingQueue[item]
			q, model = s(1 + rng.IntN(6))
			ops = history(q, rng)
		})
		if !porcupine.CheckOperations(model, ops) {
			return ops
		}
		passed(ops)
	}
	return nil
}

func TestQueuesAreLinearizable(t *testing.T) {
	histories := 2000
	if conformance.Long() {
		histories = 150_000
	}
	for name, s := range map[string]subject{"array": array, "linked": linked, "priority": priority, "delay": delay, "synchronous": synchronous} {
		t.Run(name, func(t *testing.T) {
			type outcome struct {
				method method
				ok     bool
			}
			seen := map[outcome]bool{}
			bad := search(t, s, histories, func(ops []porcupine.Operation) {
				for _, op := range ops {
					seen[outcome{op.Input.(call).method, op.Output.(result).ok}] = true
				}
			})
			require.True(t, bad == nil, "this history is not linearizable:\n%s", describe(bad))
			for _, m := range []method{offer, put, poll, take, takeTimeout} {
				assert.True(t, seen[outcome{m, true}] && seen[outcome{m, false}], "%s never succeeded, or never failed", m)
			}
		})
	}
}

func TestBrokenQueuesAreCaught(t *testing.T) {
	type q = queue.BlockingQueue[item]
	for name, c := range map[string]struct {
		subject subject
		wrap    func(q) q
	}{
		"Offer checks for room and then adds":  {linked, func(inner q) q { return checkThenAct{inner} }},
		"RemoveFunc drains and refills":        {array, func(inner q) q { return drainAndRefill{inner} }},
		"Take misses its wake-up":              {delay, func(inner q) q { return deaf{inner} }},
		"a cancelled Take keeps the item":      {priority, func(inner q) q { return lossy{inner} }},
		"a cancelled hand-off keeps the item":  {synchronous, func(inner q) q { return lossy{inner} }},
		"both sides of a hand-off stay asleep": {synchronous, func(inner q) q { return deaf{inner} }},
	} {
		t.Run(name, func(t *testing.T) {
			broken := func(capacity int) (q, porcupine.Model) {
				inner, model := c.subject(capacity)
				return c.wrap(inner), model
			}
			assert.NotNil(t, search(t, broken, 20_000, func([]porcupine.Operation) {}))
		})
	}
}

type checkThenAct struct{ queue.BlockingQueue[item] }

func (q checkThenAct) Offer(v item) bool {
	if q.Len() >= q.Cap() {
		return false
	}
	runtime.Gosched()
	return q.BlockingQueue.(queue.Elastic[item]).OfferOver(v, clients)
}

type drainAndRefill struct{ queue.BlockingQueue[item] }

func (q drainAndRefill) RemoveFunc(match func(item) bool) []item {
	all := q.BlockingQueue.RemoveFunc(func(item) bool { return true })
	runtime.Gosched()
	return slices.DeleteFunc(all, func(v item) bool { return !match(v) && q.Offer(v) })
}

type deaf struct{ queue.BlockingQueue[item] }

func (q deaf) Take(ctx context.Context) (item, error) {
	if v, ok := q.Poll(); ok {
		return v, nil
	}
	<-ctx.Done()
	return q.BlockingQueue.Take(ctx)
}

type lossy struct{ queue.BlockingQueue[item] }

func (q lossy) Take(ctx context.Context) (item, error) {
	v, err := q.BlockingQueue.Take(ctx)
	return v, cmp.Or(err, ctx.Err())
}
