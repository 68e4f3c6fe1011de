package model

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance"
	"github.com/executor/executor/queue"
)

// TestMain sets rapid's defaults. Flags on the command line are parsed later, and override them.
func TestMain(m *testing.M) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.steps": "60", "rapid.nofailfile": "true"}
	if conformance.Long() {
		defaults["rapid.checks"] = "20000"
	}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}

func TestPoolFollowsTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := newMachine(t, drawSetup(t))
			defer m.abort()
			t.Repeat(m.actions())
			m.windUp(t)
		})
	})
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	if len(choices) == 0 {
		t.Skip("no ", label)
	}
	return rapid.SampledFrom(choices).Draw(t, label)
}

func seldom(t *rapid.T, label string) bool { return pick(t, label, false, false, false, true) }

func rarely(t *rapid.T, label string) bool { return seldom(t, label) && seldom(t, label+", really") }

func drawPolicy(t *rapid.T) policy {
	return pick(t, "policy", block, abort, discardOldest, callerRuns, blockFor, discard)
}

func drawSetup(t *rapid.T) setup {
	c := setup{
		Kind:      pick(t, "kind", "scheduled", "linked", "synchronous", "priority", "array", "plain", "wrapped", "single", "cached", "fixed", "scheduled"),
		Max:       pick(t, "maximum", 1, 2, 3, 4),
		Capacity:  pick(t, "capacity", 1, 2, 3, 5, queue.Unbounded),
		KeepAlive: pick[ticks](t, "keep-alive", 2, 0, 5),
		Policy:    drawPolicy(t),
		Hooks:     seldom(t, "hooks"),
		Factory:   seldom(t, "factory"),
		Sheds:     seldom(t, "shedding"),
		Observed:  seldom(t, "observed"),
		Backlog:   pick(t, "backlog", 1, 3),
		Every:     pick[ticks](t, "rate", 0, 0, 0, 2),
		Burst:     pick(t, "burst", 1, 2),
	}
	c.Core = rapid.IntRange(0, c.Max).Draw(t, "core")
	c.CoreTimeout = c.KeepAlive > 0 && seldom(t, "core time-out")
	c.GrowFirst = !c.keepsOrder() && seldom(t, "grow-first")
	for _, l := range []lane{group0, group1} {
		c.Slots[l], c.Collects[l], c.AlwaysRuns[l] = pick(t, "limit", 1, 0, 2), seldom(t, "collect"), seldom(t, "always run")
	}
	perKey := pick(t, "per key", 1, 1, 2)
	c.Slots[key0], c.Slots[key1], c.Slots[subpool] = perKey, perKey, pick(t, "subpool's limit", 1, 2)
	switch c.Kind {
	case "array":
		c.Capacity = min(c.Capacity, 8)
	case "synchronous":
		c.Capacity = 0
	case "fixed":
		c.Core = c.Max
	case "cached":
		c.Core, c.Max, c.Capacity = 0, 1<<20, 0
	case "single":
		if c.Core, c.Max = 1, 1; seldom(t, "hand-off") {
			c.Capacity = 0
		}
		if c.Policy == callerRuns {
			c.Policy = block
		}
	case "scheduled":
		c.Max = max(c.Core, 1)
		c.DropDelayed, c.KeepPeriodic = seldom(t, "drop delayed"), seldom(t, "keep periodic")
	}
	return c
}

// machine drives a real pool and the model side by side.
type machine struct {
	*script
	rig    *rig
	states []state
	steps  int
}

func newMachine(t *rapid.T, c setup) *machine {
	t.Logf("%+v", c)
	r, err := newRig(c)
	require.NoError(t, err)
	s := newState(c)
	return &machine{script: s.script, rig: r, states: []state{s}}
}

func (m *machine) actions() map[string]func(*rapid.T) {
	actions := map[string]func(*rapid.T){
		"cancel": m.cancel, "abandon": m.abandon, "remove": m.remove, "wait for a group": m.waitForGroup,
		"resize": m.resize, "configure": m.configure, "shut down": m.shutDown,
	}
	// rapid draws actions by name, so those with several names come up more often.
	for i := range 5 {
		actions[fmt.Sprint(i, " submit")] = m.submit
		if i < 3 {
			actions[fmt.Sprint(i, " finish")] = m.finish
		}
		if i < 2 {
			actions[fmt.Sprint("sleep ", i)] = m.sleep
			actions[fmt.Sprint("get ", i)] = m.get
		}
	}
	return actions
}

// step applies a call to every state, and keeps the outcomes that look like the real pool.
func (m *machine) step(t *rapid.T, call func(*state)) {
	for i := range m.states {
		call(&m.states[i])
	}
	m.states = settle(m.states)
	require.NotEmpty(t, m.states, "the model never comes to rest")
	// A context that nobody has looked at does not note that ShutdownNow, or the end of the task that submitted
	// it, came before another cause.
	look := slices.ContainsFunc(m.states, func(s state) bool {
		return s.count(func(t *task, r *request) bool { return t.cause&shutdown != 0 || t.cause != 0 && r.Lends }) > 0
	})
	m.compare(t, rapid.Bool().Draw(t, "ask the pool") || look)
}

func (m *machine) compare(t *rapid.T, deep bool) {
	m.steps++
	got, outcomes := m.rig.view(deep), m.states
	m.states = slices.DeleteFunc(slices.Clone(outcomes), func(s state) bool { return s.view(deep) != got })
	if len(m.states) == 0 {
		against := func(s state) string { return differences(got, s.view(deep)) }
		nearest := slices.MinFunc(outcomes, func(a, b state) int { return len(against(a)) - len(against(b)) })
		t.Fatalf("the pool is in none of the model's %d states; against the nearest:\n%s", len(outcomes), against(nearest))
	}
	require.Empty(t, m.rig.strange)

	s := &m.states[0]
	if m.Hooks {
		completed := s.view(true).Stats.CompletedTaskCount
		inside := s.count(func(t *task, _ *request) bool { return t.phase == onWorker || t.phase == inline })
		require.EqualValues(t, completed, m.rig.after.Load(), "calls of AfterExecute")
		require.EqualValues(t, int(completed)+inside, m.rig.before.Load(), "calls of BeforeExecute")
		require.Equal(t, s.run == executor.Terminated, m.rig.terminated.Load() == 1, "one call of Terminated")
	}
	if m.Factory && deep {
		require.EqualValues(t, s.workers, m.rig.open.Load(), "workers prepared and not cleaned up")
	}
}

func differences(got, want view) string {
	text := difference("state", got.State, want.State) + difference("reports", got.Reports, want.Reports) +
		difference("groups", got.Groups, want.Groups) + difference("stats", got.Stats, want.Stats) +
		difference("keys idle", got.KeysIdle, want.KeysIdle) + difference("outcomes", got.Outcomes, want.Outcomes)
	for t := range maxTasks {
		name := fmt.Sprint("task ", t)
		text += difference(name, got.Tasks[t], want.Tasks[t]) + difference(name, got.Results[t], want.Results[t]) +
			difference(name+", cause", got.Causes[t], want.Causes[t])
	}
	return text
}

func difference[T comparable](name string, got, want T) string {
	if got == want {
		return ""
	}
	return fmt.Sprintf("%s\n  pool:  %+v\n  model: %+v\n", name, got, want)
}

// agree is step for a call with a result.
func agree[T comparable](t *rapid.T, m *machine, got T, call func(*state) T) {
	var wanted []T
	var kept []state
	for _, s := range m.states {
		if wanted = append(wanted, call(&s)); wanted[len(wanted)-1] == got {
			kept = append(kept, s)
		}
	}
	require.Contains(t, wanted, got, "the call's result")
	m.states = kept
	m.step(t, func(*state) {})
}

// choose draws a task that match accepts in every state.
func (m *machine) choose(t *rapid.T, label string, match func(*task, *request) bool) id {
	return pick(t, label, m.candidates(match)...)
}

func (m *machine) candidates(match func(*task, *request) bool) []id {
	return slices.DeleteFunc(m.states[0].where(match), func(t id) bool {
		return slices.ContainsFunc(m.states, func(s state) bool { return !match(&s.tasks[t], &s.requests[t]) })
	})
}

func takesOrders(t *task, _ *request) bool { return t.Running && !t.Busy }

// actors returns the tasks that may submit and wait. A task that a policy runs is one only on the pool's own
// worker and outside any lane.
func (m *machine) actors() []id {
	return slices.DeleteFunc(m.candidates(takesOrders), func(n id) bool {
		return slices.ContainsFunc(m.states, func(s state) bool {
			return s.tasks[n].phase == onCaller && (s.tasks[n].hasSlot || !s.isOnWorker(n))
		})
	})
}

func (m *machine) drawEntry(t *rapid.T) (r request) {
	entries := []entry{submit, execute, groupGo, submit, execute, groupGo, submit, groupTryGo}
	if m.scheduled() {
		entries = append([]entry{schedule, fixedRate, fixedDelay, schedule}, entries...)
	}
	switch r.Entry = pick(t, "entry", entries...); r.Entry {
	case groupGo, groupTryGo:
		if r.Lane = pick(t, "group", group0, group1); m.states[0].lanes[r.Lane].Settled {
			t.Skip("the group is spent")
		}
	case submit, execute:
		r.Lane = pick(t, "lane", direct, key0, direct, key1, direct, subpool, direct, sidePool)
	default:
		r.Delay = pick(t, "delay", 1, 2, 0, 4, -1, 7, never)
	}
	if r.periodic() {
		r.Period = pick[ticks](t, "period", 1, 2, 3)
	}
	return r
}

func (m *machine) drawRequest(t *rapid.T) request {
	r := m.drawEntry(t)
	if adders := m.actors(); len(adders) > 0 && rapid.Bool().Draw(t, "from a task") {
		r.Adder = pick(t, "adder", adders...)
		r.Lends = !m.requests[r.Adder].periodic() && !seldom(t, "with another context")
	}
	if r.Bare = !r.Lends && seldom(t, "bare"); r.Bare {
		return r
	}
	r.Ended = !r.Lends && rarely(t, "ended")
	r.Priority = pick[int8](t, "priority", 0, 1, -1)
	r.Timeout = seldom(t, "timeout")
	// A group is shed whole, which the soak checks.
	r.MaxWait = !r.periodic() && r.Lane != sidePool && (!m.Sheds || !r.Lane.isGroup()) && seldom(t, "MaxWait")
	r.OnDrop = rapid.Bool().Draw(t, "OnDrop")
	r.CatchUp = r.Entry == fixedRate && seldom(t, "catch up")
	r.Fragile = r.periodic() && seldom(t, "stop on failure")
	if !r.Lane.isGroup() && seldom(t, "OnFull") {
		if r.OnFull = drawPolicy(t); r.OnFull == callerRuns && m.single() {
			r.OnFull = inherit
		}
	}
	return r
}

func (m *machine) submit(t *rapid.T) {
	n := m.states[0].born + 1
	if n == maxTasks {
		t.Skip("enough tasks")
	}
	m.requests[n] = m.drawRequest(t)
	t.Logf("task %d: %+v", n, m.requests[n])
	m.rig.submit(n, m.requests[n])
	m.step(t, func(s *state) { s.submit(n) })
}

func (m *machine) finish(t *rapid.T) {
	n := m.choose(t, "running task", takesOrders)
	endings := []why{0, 0, panicked}
	if r := &m.requests[n]; r.hasFuture() || r.Lane.isGroup() {
		endings = append(endings, failed)
		if slices.Contains(m.candidates(func(t *task, _ *request) bool { return t.cause != 0 }), n) {
			endings = append(endings, canceled, canceled)
		}
	}
	// Anywhere else, Goexit would also end the submitter or the waiting task.
	if slices.Contains(m.candidates(func(t *task, _ *request) bool { return t.phase == onWorker }), n) {
		endings = append(endings, exited)
	}
	m.end(t, n, pick(t, "ending", endings...))
}

func (m *machine) end(t *rapid.T, n id, how why) {
	t.Logf("task %d ends with %v", n, how)
	m.rig.puppets[n].orders <- order{end: how}
	m.step(t, func(s *state) { s.finish(n, how) })
}

func holdsFuture(t *task, r *request) bool { return r.hasFuture() && t.Returned && t.Refusal == 0 }

func (m *machine) cancel(t *rapid.T) {
	all := seldom(t, "settled too")
	n := m.choose(t, "future", func(t *task, r *request) bool { return holdsFuture(t, r) && (all || !t.Settled) })
	agree(t, m, m.rig.puppet(n).future.cancel(), func(s *state) bool { return s.cancel(n) })
}

func (m *machine) abandon(t *rapid.T) {
	all := seldom(t, "of a task that is over too")
	n := m.choose(t, "context", func(t *task, r *request) bool { return !r.Bare && !r.Lends && t.cut == 0 && (all || t.phase != over) })
	m.rig.puppets[n].abandon(errAbandoned)
	m.step(t, func(s *state) { s.cutOff(n, abandoned) })
}

// get makes a task wait for a future, unless running tasks would then wait for one another.
func (m *machine) get(t *rapid.T) {
	n := pick(t, "waiter", m.actors()...)
	futures := slices.DeleteFunc(m.candidates(func(t *task, r *request) bool {
		return holdsFuture(t, r) && !r.periodic() && !t.Settled
	}), func(other id) bool { return m.states[0].needs(other, n) })
	w := wait{awaits: pick(t, "awaited", futures...), heedsTask: rapid.Bool().Draw(t, "with its context")}
	if seldom(t, "with a deadline") {
		w.deadline = waitLimit
	}
	joins, onSide := seldom(t, "Join"), m.requests[n].Lane == sidePool
	if onSide && m.requests[w.awaits].Lane == sidePool {
		t.Skip("the model of the second pool has no waits of its own")
	}
	w.eager = joins && w.heedsTask && !onSide
	m.wait(t, n, w, joins)
}

func (m *machine) wait(t *rapid.T, n id, w wait, joins bool) {
	t.Logf("task %d waits: %+v", n, w)
	m.rig.wait(n, w, joins)
	m.step(t, func(s *state) { s.wait(n, w) })
}

func (m *machine) waitForGroup(t *rapid.T) {
	l, s := pick(t, "group", group0, group1), &m.states[0]
	if s.isEmpty(l) {
		t.Skip("nothing to wait for")
	}
	waiters := slices.DeleteFunc(m.actors(), func(n id) bool { return s.groupNeeds(l, n) })
	if len(waiters) > 0 && !seldom(t, "from outside") {
		m.wait(t, pick(t, "waiter", waiters...), wait{group: l}, false)
	} else {
		m.awaitGroup(t, l)
	}
}

func (m *machine) awaitGroup(t *rapid.T, l lane) {
	go func() { _ = m.rig.awaitGroup(l) }() // the view has the result
	m.step(t, func(s *state) { s.lanes[l].awaited = true })
}

func (m *machine) sleep(t *rapid.T) {
	for range pick(t, "ticks", 1, 2, 3, 6) {
		m.tick(t)
	}
}

func (m *machine) tick(t *rapid.T) {
	time.Sleep(ticks(1).duration())
	m.step(t, (*state).tick)
}

func (m *machine) resize(t *rapid.T) {
	core, maximum := pick(t, "core", 1, 2, 0, 3, 4, -1), pick(t, "maximum", 2, 1, 3, 4, 0)
	p, general := m.rig.pool.(*executor.Pool)
	switch call := pick(t, "call", "Resize", "SetCorePoolSize", "SetMaximumPoolSize"); {
	case !general:
		agree(t, m, m.rig.pool.SetCorePoolSize(core) == nil, func(s *state) bool { return s.resize(core, max(core, 1)) })
	case call == "Resize":
		agree(t, m, p.Resize(core, maximum) == nil, func(s *state) bool { return s.resize(core, maximum) })
	case call == "SetCorePoolSize":
		agree(t, m, p.SetCorePoolSize(core) == nil, func(s *state) bool { return s.resize(core, s.max) })
	default:
		agree(t, m, p.SetMaximumPoolSize(maximum) == nil, func(s *state) bool { return s.resize(s.core, maximum) })
	}
}

func (m *machine) configure(t *rapid.T) {
	calls := []string{"Observe", "PrestartCoreWorker"}
	if m.states[0].run == executor.Running { // later, its result depends on how soon the queue empties
		calls = append(calls, "PrestartAllCoreWorkers")
	}
	p, general := m.rig.pool.(*executor.Pool)
	if general {
		calls = append([]string{"SetQueueCapacity", "SetPolicy", "SetKeepAlive", "AllowCoreTimeout"}, calls...)
	}
	switch pick(t, "call", calls...) {
	case "Observe":
		require.NoError(t, m.rig.toggleObserver())
		m.step(t, func(s *state) { s.observed = true })
	case "PrestartCoreWorker":
		agree(t, m, m.rig.pool.PrestartCoreWorker(), func(s *state) bool { return s.spawn(s.core) })
	case "PrestartAllCoreWorkers":
		agree(t, m, m.rig.pool.PrestartAllCoreWorkers(), (*state).prestartAll)
	case "SetQueueCapacity":
		capacity := pick(t, "capacity", 1, 2, 4, 0, 9)
		agree(t, m, p.SetQueueCapacity(capacity) == nil, func(s *state) bool { return s.setCapacity(capacity) })
	case "SetPolicy":
		policy := drawPolicy(t)
		agree(t, m, p.SetPolicy(policy.real()) == nil, func(s *state) bool { return s.setPolicy(policy) })
	case "SetKeepAlive":
		d := pick[ticks](t, "keep-alive", 1, 0, 3, 8, -1)
		agree(t, m, p.SetKeepAlive(d.duration()) == nil, func(s *state) bool { return s.setExpiry(d, s.coreTimeout) })
	default:
		allow := rapid.Bool().Draw(t, "allow")
		agree(t, m, p.AllowCoreTimeout(allow) == nil, func(s *state) bool { return s.setExpiry(s.keepAlive, allow) })
	}
}

func (m *machine) remove(t *rapid.T) {
	residue := pick[id](t, "residue", 0, 1, 2)
	match := func(n id) bool { return n != 0 && n%3 == residue }
	got := m.rig.pool.Remove(func(task executor.Task) bool { return match(idOf(task)) })
	m.handedBack(t, got, func(s *state) []id {
		return s.remove(discarded, func(n id) bool { return !m.requests[n].Bare && match(n) })
	})
}

// handedBack compares the tasks that a call returned. Those of lanes may have waited
// outside the queue, so their place in the order is open. Bare tasks are only counted.
func (m *machine) handedBack(t *rapid.T, tasks []executor.Task, call func(*state) []id) {
	describe := func(ids []id) string {
		var ordered, unordered []int
		for _, n := range ids {
			switch r := &m.requests[n]; {
			case r.Bare || n == 0:
			case r.Lane != direct && r.Lane != sidePool:
				unordered = append(unordered, int(n))
			default:
				ordered = append(ordered, int(n))
			}
		}
		slices.Sort(unordered)
		return fmt.Sprint(len(ids), " tasks: ", ordered, unordered)
	}
	var got []id
	for _, task := range tasks {
		got = append(got, idOf(task))
	}
	agree(t, m, describe(got), func(s *state) string { return describe(call(s)) })
}

func (m *machine) shutDown(t *rapid.T) {
	if m.steps < 15 && !seldom(t, "early") {
		t.Skip("too early")
	}
	switch pick(t, "call", "Shutdown", "ShutdownNow", "Drain", "Shutdown", "Close in a task", "second pool's Shutdown", "second pool's ShutdownNow") {
	case "Shutdown":
		m.rig.pool.Shutdown()
		m.step(t, (*state).shutdown)
	case "ShutdownNow":
		m.handedBack(t, m.rig.pool.ShutdownNow(), (*state).shutdownNow)
	case "Drain":
		m.drain(t)
	case "Close in a task":
		n := m.choose(t, "caller", func(t *task, r *request) bool { return takesOrders(t, r) && r.Lane != sidePool })
		m.rig.tell(n, func(context.Context) {
			m.rig.expect(errors.Is(m.rig.pool.Close(), executor.ErrSelfWait), "Close in task %d did not say that it cannot wait", n)
		})
		m.step(t, (*state).shutdown)
	case "second pool's Shutdown":
		m.rig.side.Shutdown()
		m.step(t, func(s *state) { s.side = max(s.side, executor.ShuttingDown) })
	default:
		m.handedBack(t, m.rig.side.ShutdownNow(), (*state).stopSide)
	}
}

// drain calls Drain with half a tick to spare, and lets that pass.
func (m *machine) drain(t *rapid.T) {
	ctx, cancel := context.WithTimeout(context.Background(), ticks(1).duration()/2)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- m.rig.pool.Drain(ctx) }()
	m.step(t, (*state).drain)
	want := onlyIf(m.states[0].droppedLate, shutdown|timedOut)
	if m.states[0].run != executor.Terminated {
		want |= timedOut
	}
	time.Sleep(ticks(1).duration() / 2)
	m.step(t, (*state).runOutOfTime)
	require.Equal(t, want, classify(<-result), "the result of Drain")
	time.Sleep(ticks(1).duration() / 2)
	m.step(t, (*state).tick)
}

// windUp takes both pools to their termination, still in step with the model.
func (m *machine) windUp(t *rapid.T) {
	m.rig.pool.Shutdown()
	m.step(t, (*state).shutdown)
	m.awaitGroup(t, group0)
	m.awaitGroup(t, group1)
	for steps := 0; m.states[0].count(inPhase(over)) < int(m.states[0].born); steps++ {
		if running := m.candidates(takesOrders); len(running) > 0 && steps != maxTasks {
			m.end(t, running[0], 0)
		} else { // only a series, a task that is not due or a wait across lanes or pools can keep them going
			require.Less(t, steps, 3*maxTasks, "ShutdownNow ends every wait")
			m.handedBack(t, m.rig.pool.ShutdownNow(), (*state).shutdownNow)
			m.handedBack(t, m.rig.side.ShutdownNow(), (*state).stopSide)
		}
	}
	m.compare(t, true)
	require.Equal(t, executor.Terminated, m.rig.pool.State())
	require.NoError(t, m.rig.side.Close())
}

// abort frees every goroutine, so that a failed run ends with its own message and can be shrunk.
func (m *machine) abort() {
	m.rig.pool.ShutdownNow()
	m.rig.side.ShutdownNow()
	close(m.rig.closed)
	synctest.Wait()
}
