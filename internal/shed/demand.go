package shed

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A round ends after a quarter of a deadline, or when it has brought maxNewFlows flows. Then what
	// was counted fades by the factor fade, so the demand is that of about the last two deadlines.
	roundsPerDeadline = 4
	fade              = 7.0 / 8
	// maxFlows bounds the flows that are kept from one round to the next. The lightest go first.
	maxFlows, maxNewFlows = 1024, 1024
	// usable is the part of the workers' time that is shared out. A flow that took all of its share
	// would have a long queue.
	usable = 0.9
)

// flowID names a flow: the tasks of one priority and either one lane or one name.
type flowID struct {
	priority int
	lane     uint64
	name     string
}

type flow struct {
	flowID
	work, weight float64
	old          bool // it was there when the round began
}

func (f *flow) load() float64 { return f.work / f.weight }

type standing uint8

const (
	withinShare standing = iota
	overShare
	outranked // flows of higher priority ask for all of the workers' time
)

// demand measures what each flow asks of a station during an overload, and shares out the workers:
// by priority, and within a priority by max-min fairness.
type demand struct {
	flows map[flowID]*flow
	all   []*flow
	kept  int     // how many flows the round began with
	since int64   // when the round began
	span  float64 // the time over which earlier rounds counted, faded as their work is

	// The workers' time runs out at this priority, where it leaves share for each unit of weight.
	priority int
	share    float64
	// newcomer is the mean load of the last round's new flows. A flow that is new in this round
	// counts as no less: it may be a group that has shown only its first task.
	newcomer float64
	pressure float64 // the demand as a multiple of the workers' time, and at least 1

	// stretch is the ratio of real waits to forecasts. It corrects for what a forecast does not see,
	// such as workers that long tasks hold, or tasks that overtake.
	stretch ratio
}

func newDemand(now int64) *demand {
	return &demand{flows: make(map[flowID]*flow), since: now, priority: math.MinInt, pressure: 1}
}

func (d *demand) add(now int64, t *Record, id flowID, n, weight float64, capacity float64) *flow {
	f := d.flows[id]
	if f == nil {
		f = &flow{flowID: id}
		d.flows[id] = f
		d.all = append(d.all, f)
	}
	f.work += n * t.cost.mean
	f.weight = weight
	elapsed := float64(now - d.since)
	if len(d.all) >= d.kept+maxNewFlows || elapsed*roundsPerDeadline > max(t.Request.slack(now, 0), t.cost.mean) {
		d.endRound(now, capacity)
	}
	return f
}

func (d *demand) standing(f *flow) standing {
	switch {
	case d.span == 0:
		return overShare // nothing is known before the first round ends
	case f.priority < d.priority:
		return outranked
	case f.priority > d.priority:
		return withinShare
	case f.load() < d.share && (f.old || d.newcomer < d.share):
		return withinShare
	}
	return overShare
}

func (d *demand) endRound(now int64, capacity float64) {
	d.span = (d.span + float64(max(now-d.since, 1))) * fade
	d.since = now
	d.newcomer = 0
	for _, f := range d.all[d.kept:] {
		d.newcomer += f.load() / float64(len(d.all)-d.kept)
	}
	total := 0.0
	for _, f := range d.all {
		f.old = true
		f.work *= fade
		total += f.work
	}
	slices.SortFunc(d.all, func(a, b *flow) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.load(), b.load()))
	})
	d.pressure = max(total/(d.span*capacity), 1)
	// In a lull everything fits, but the heaviest flows must stay rationed.
	d.shareOut(usable * min(d.span*capacity, total))

	slices.SortFunc(d.all, func(a, b *flow) int { return cmp.Compare(b.work, a.work) })
	d.kept = min(len(d.all), maxFlows)
	for d.kept > 0 && d.all[d.kept-1].work < total/(64*maxFlows) {
		d.kept--
	}
	for _, f := range d.all[d.kept:] {
		delete(d.flows, f.flowID)
	}
	d.all = slices.Delete(d.all, d.kept, len(d.all))
}

// shareOut finds the first flow that its share of the supply cannot satisfy. The flows are sorted by
// falling priority, and then by rising load.
func (d *demand) shareOut(supply float64) {
	weights := 0.0 // of this flow and the later ones of its priority
	for i, f := range d.all {
		if i == 0 || f.priority != d.priority {
			d.priority, weights = f.priority, 0
			for _, peer := range d.all[i:] {
				if peer.priority != f.priority {
					break
				}
				weights += peer.weight
			}
		}
		if d.share = supply / weights; f.load() > d.share {
			return
		}
		supply -= f.work
		weights -= f.weight
	}
}
