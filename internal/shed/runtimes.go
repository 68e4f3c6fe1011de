package shed

import "math"

const (
	// window is how many runs an estimate averages at most. It also forgets what is older than
	// memory deadlines, so that a small pool follows a change as soon as a large one does.
	window = 128
	memory = 2
	// maxNames bounds each of the two generations of names.
	maxNames = 1024
)

// cost is what one task is expected to take.
type cost struct {
	work              // its part in the wait of the tasks behind it
	deviation float64 // how far a run is from the mean, on average
	shortest  float64 // a hopeful estimate of this one run
	usual     float64 // the mean for its name, whatever the lane
}

// estimate is a moving average of run times.
type estimate struct {
	mean, deviation float64
	runs            float64 // how many it stands for
	updated         int64
}

func (e *estimate) add(now int64, run, horizon float64) {
	age := float64(max(now-e.updated, 0))
	e.runs = min(e.runs*horizon/(horizon+age)+1, window)
	e.updated = now
	if e.mean > 0 {
		e.deviation += (math.Abs(run-e.mean) - e.deviation) / max(e.runs-1, 1)
	}
	e.mean += (run - e.mean) / e.runs
}

// runTimes keeps an estimate for each name that has run lately.
type runTimes struct {
	all           estimate
	recent, older map[string]*estimate // when recent is full it replaces older
}

func (rt *runTimes) find(name string) *estimate {
	if e := rt.recent[name]; e != nil {
		return e
	}
	return rt.older[name]
}

func (rt *runTimes) cost(now int64, r *Request) cost {
	speed := 1.0
	if r.Lane != nil {
		speed = r.Lane.speed.value()
	}
	e := rt.find(r.Name)
	if e == nil {
		return cost{work: work{tasks: 1, mean: rt.all.mean * speed}, usual: rt.all.mean}
	}
	c := cost{work: work{tasks: 1, mean: e.mean * speed}, deviation: e.deviation * speed, usual: e.mean}
	c.least = max(c.mean-3*c.deviation/math.Sqrt(e.runs), 0) // about three standard errors
	// An old estimate must not refuse the very runs that would correct it.
	if float64(now-e.updated) <= memory*max(r.slack(now, 0), c.mean) {
		c.shortest = max(c.mean-c.deviation, 0)
	}
	return c
}

// learn takes in a run that has ended. A late one was probably cut short by its deadline, so it
// does not lower the estimate: that would admit more tasks, and make them later still.
func (rt *runTimes) learn(now int64, t *Record, late bool) {
	run := float64(max(now-t.since, 0))
	if late {
		run = max(run, t.cost.mean)
	}
	horizon := memory * max(t.slack+t.cost.mean, run, 1)
	e := rt.recent[t.Name]
	if e == nil {
		if e = rt.older[t.Name]; e == nil {
			e = new(estimate)
		}
		if rt.recent == nil || len(rt.recent) == maxNames {
			rt.older, rt.recent = rt.recent, make(map[string]*estimate)
		}
		rt.recent[t.Name] = e
	}
	e.add(now, run, horizon)
	rt.all.add(now, run, horizon)
	if t.Lane != nil && t.cost.usual > 0 {
		t.Lane.speed.add(run, t.cost.usual, window)
	}
}

// ratio is a moving ratio of what was seen to what was expected. It starts at 1.
type ratio struct{ seen, expected float64 }

// add counts one more pair, among about the last n.
func (r *ratio) add(seen, expected float64, n int) {
	const prior = 8 // so that the first few pairs do not decide alone
	if r.expected == 0 {
		r.seen, r.expected = prior*expected, prior*expected
	}
	keep := 1 - 1/float64(max(n, 2*prior))
	r.seen, r.expected = r.seen*keep+seen, r.expected*keep+expected
}

func (r *ratio) value() float64 {
	if r.expected == 0 {
		return 1
	}
	return min(r.seen/r.expected, 1e6) // never infinite
}
