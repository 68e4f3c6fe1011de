package shed

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const ms = int64(time.Millisecond)

// rig drives a Shedder for a pool of one worker.
type rig struct {
	Shedder
	t   testing.TB
	now int64
}

// newRig has seen unnamed tasks take 100 ms, and its worker has just started another.
func newRig(t testing.TB) (r *rig, running *Record) {
	r = &rig{t: t}
	for range 8 {
		r.run(r.request("", Never), 100*ms)
	}
	running = r.admit(r.request("", Never))
	require.Nil(t, r.Start(r.now, running))
	return r, running
}

func (r *rig) request(name string, within int64) *Request {
	if within != Never {
		within += r.now
	}
	return &Request{Name: name, EndBy: within, StartBy: Never, Workers: 1}
}

func submit(s *Shedder, now int64, r *Request) (*Record, *Refusal) {
	record := &Record{Request: *r}
	refusal := s.Judge(now, record)
	s.Enter(now, record)
	return record, refusal
}

func (r *rig) admit(request *Request) *Record {
	r.t.Helper()
	record, refusal := submit(&r.Shedder, r.now, request)
	require.Nil(r.t, refusal)
	return record
}

func (r *rig) refuse(request *Request) *Refusal {
	r.t.Helper()
	_, refusal := submit(&r.Shedder, r.now, request)
	require.NotNil(r.t, refusal)
	return refusal
}

func (r *rig) run(request *Request, d int64) {
	record := r.admit(request)
	require.Nil(r.t, r.Start(r.now, record))
	r.now += d
	r.End(r.now, record)
}

func TestARefusalGivesItsFigures(t *testing.T) {
	r, _ := newRig(t)
	for range 3 {
		r.admit(r.request("", 350*ms))
	}
	assert.Equal(t, &Refusal{
		Wait: 300 * time.Millisecond, Allowed: 250 * time.Millisecond, Run: 100 * time.Millisecond,
		RetryAfter: 300 * time.Millisecond, Queued: 3, Workers: 1,
	}, r.refuse(r.request("", 350*ms)))
	r.admit(r.request("", Never))
	r.admit(r.request("", 5000*ms))
}

func TestAFreeWorkerTakesAHopelessTask(t *testing.T) {
	r, running := newRig(t)
	r.refuse(r.request("", 10*ms))
	r.End(r.now, running)
	r.run(r.request("", 10*ms), ms)
}

func TestAnOldEstimateRefusesNothing(t *testing.T) {
	r, _ := newRig(t)
	r.refuse(r.request("", 10*ms))
	r.now += 1000 * ms
	r.admit(r.request("", 10*ms))
}

func TestRunsCutShortDoNotLowerTheEstimate(t *testing.T) {
	r, running := newRig(t)
	r.now += 100 * ms
	r.End(r.now, running)
	for range 100 {
		r.run(r.request("", ms), ms)
	}
	assert.InEpsilon(t, 100*ms, r.runTimes.find("").mean, 0.01)
}

func TestAGroupHasOneVerdict(t *testing.T) {
	r, _ := newRig(t)
	member := func(g *Group) *Request {
		request := r.request("", 350*ms)
		request.Group = g
		return request
	}
	tooLarge, unknown := &Group{Size: 10}, &Group{}
	refusal := r.refuse(member(tooLarge))
	assert.Same(t, refusal, r.refuse(member(tooLarge)))
	for range 10 {
		r.admit(member(unknown))
	}
}

func TestLowerPriorityMakesWayOnlyIfItIsAhead(t *testing.T) {
	for _, fifo := range []bool{true, false} {
		r, running := newRig(t)
		var low []*Record
		for range 5 {
			low = append(low, r.admit(r.request("", 5000*ms)))
		}
		request := r.request("", 350*ms)
		request.Priority = 1
		urgent := r.admit(request)
		r.End(r.now, running)
		if !fifo {
			require.Nil(t, r.Start(r.now, urgent))
		}
		for _, record := range low {
			assert.Equal(t, fifo, r.Start(r.now, record) != nil)
		}
	}
}

// Whatever the names, priorities, lanes and order of events, memory is bounded, a task without a
// deadline is never shed, and nothing is still counted once every task has ended.
func TestRandomTraffic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var s Shedder
	var now int64
	var live []*Record
	lanes := make([]Lane, 5)
	group := new(Group)
	refused, dropped, mostFlows := 0, 0, 0
	for range 40_000 {
		now += random.Int64N(1000)
		if len(live) < 200 && random.IntN(4) > 0 {
			r := &Request{Name: fmt.Sprint(random.IntN(5000)), Priority: int(random.Uint64()), EndBy: Never, StartBy: Never, Workers: 4}
			switch random.IntN(8) {
			case 0:
			case 1:
				r.StartBy = now + random.Int64N(10*ms)
			default:
				r.EndBy = now + random.Int64N(10*ms) - ms
			}
			if i := random.IntN(4 * len(lanes)); i < len(lanes) {
				r.Lane, r.Limit, r.Weight = &lanes[i], 1+i, 1+random.IntN(3)
				r.Rate = Rate{Every: int64(i%2) * ms, Burst: 2}
			} else if i == len(lanes) && r.hasDeadline() {
				if r.Group = group; random.IntN(3) == 0 {
					group = new(Group)
				}
			}
			record, refusal := submit(&s, now, r)
			if refusal == nil {
				live = append(live, record)
			} else {
				require.True(t, r.hasDeadline())
				refused++
			}
		} else if len(live) > 0 {
			i := random.IntN(len(live))
			record := live[i]
			if record.state == waiting && random.IntN(8) > 0 {
				if s.Start(now, record) == nil {
					continue
				}
				require.True(t, record.hasDeadline())
				dropped++
			}
			s.End(now, record)
			live[i], live = live[len(live)-1], live[:len(live)-1]
		}
		if d := s.pool.demand; d != nil {
			mostFlows = max(mostFlows, len(d.flows))
		}
		if len(s.pool.levels) > maxLevels || len(s.runTimes.recent) > maxNames || math.IsNaN(s.pool.debt+s.pool.laneWork) {
			require.FailNow(t, "out of bounds", "%+v", s.pool)
		}
	}
	assert.Positive(t, refused)
	assert.Positive(t, dropped)
	assert.Greater(t, mostFlows, maxFlows)
	assert.LessOrEqual(t, mostFlows, maxFlows+maxNewFlows)

	for _, record := range live {
		s.End(now, record)
	}
	s.pool.repay(now + 1000*ms)
	assert.Equal(t, station{width: 4, capacity: 4, levels: []*level{}, spare: s.pool.spare, repaid: now + 1000*ms}, s.pool)
	assert.Zero(t, s.laneWeight)
}
