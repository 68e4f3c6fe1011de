package lanes

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/executor/executor/internal/shrink"
	"github.com/executor/executor/internal/task"
)

// Config describes the lanes of a Keyed.
type Config struct {
	Width   int           // the slots of each
	Backlog int           // the held jobs, over all, beyond which a lane may hold only its share
	Every   time.Duration // the time between a lane's starts, or 0
	Burst   int           // the starts that a rested lane may make at once
	Reject  Rejecter      // for a job that has a policy of its own
}

// Keyed is a set with a lane for each key that has jobs.
type Keyed[K comparable] struct {
	set   set
	turns turns

	// These are guarded by set.mu.
	lanes   shrink.Map[K, *lane]
	weights map[K]int // those that are not 1
}

// NewKeyed returns a Keyed in front of e.
func NewKeyed[K comparable](e task.Engine, c Config) *Keyed[K] {
	k := &Keyed[K]{weights: map[K]int{}}
	k.set = set{Engine: e, width: c.Width, backlog: c.Backlog, turns: &k.turns, lanes: k, reject: c.Reject}
	k.turns = turns{set: &k.set, rate: rate{int64(c.Every), int64(c.Burst)}}
	return k
}

func (k *Keyed[K]) all(yield func(*lane) bool) { k.lanes.Values()(yield) }

// For returns the lane of a key.
func (k *Keyed[K]) For(key K) Lane {
	v := new(keyView[K])
	v.init(k, key)
	v.tally = new(tally)
	return v
}

// KeyJob is a job with all that a key needs to take it, in one allocation.
type KeyJob[K comparable] struct {
	task.Job
	entry entry
	view  keyView[K]
}

// Execute binds a new job to a key and admits it.
func (k *Keyed[K]) Execute(ctx context.Context, key K, j *KeyJob[K]) error {
	j.view.init(k, key)
	return j.view.execute(ctx, &j.entry, &j.Job)
}

// SetWeight sets a key's share of the workers and the backlog, relative to the others'.
func (k *Keyed[K]) SetWeight(key K, weight int) {
	weight = min(weight, math.MaxInt32) // so that they can be summed
	k.set.mu.Lock()
	defer k.set.unlock()
	if k.weights[key] = weight; weight == 1 {
		delete(k.weights, key)
	}
	if l := k.lanes.Get(key); l != nil {
		l.weight = int64(weight)
		k.set.advance(l)
	}
}

// Wait waits until no job is unfinished and no submitter is blocked.
func (k *Keyed[K]) Wait(ctx context.Context) error {
	s := &k.set
	s.mu.Lock()
	if !s.isIdle() && s.idle == nil {
		s.idle = make(chan struct{})
	}
	idle := s.idle
	s.mu.Unlock()
	if idle == nil {
		return nil
	}
	if r := s.Caller(); r != nil && len(s.slotsOf(r)) > 0 {
		return task.ErrSelfWait
	}
	return s.Await(ctx, task.Wait{Ready: idle, Helper: s})
}

// Help is part of task.Helper. It runs the first unstarted job of each lane, for as long as it can.
func (s *set) Help(ctx context.Context, r task.Runner) {
	for ran := true; ran; {
		ran = false
		for _, e := range s.unstarted() {
			if ctx.Err() != nil {
				return
			}
			ran = e.view.RunInline(r, e.job) || ran
		}
	}
}

// unstarted returns the jobs that have a slot and have not started, and each lane's first held job.
// It takes the lock.
func (s *set) unstarted() (entries []*entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for l := range s.lanes.all {
		for e := range l.active.All() {
			if !e.job.Claimed() {
				entries = append(entries, e)
			}
		}
		if n := l.held.Front(); n != nil {
			entries = append(entries, n.Value)
		}
	}
	return entries
}

// keyHome is a lane's way back to its key.
type keyHome interface {
	fmt.Stringer
	forget()
}

// keyView is the engine of one key.
type keyView[K comparable] struct {
	view
	keyed *Keyed[K]
	key   K
}

// keyLane is the lane of a key, in one allocation.
type keyLane[K comparable] struct {
	lane    lane
	account account
	keyed   *Keyed[K]
	key     K
}

func (v *keyView[K]) init(k *Keyed[K], key K) { v.set, v.home, v.keyed, v.key = &k.set, v, k, key }

func (v *keyView[K]) is(other home) bool { return other.(*keyView[K]).key == v.key }

func (v *keyView[K]) String() string { return nameOf(v.key) }

func (l *keyLane[K]) String() string { return nameOf(l.key) }

// nameOf is fmt.Sprint, but follows no pointer: the key's tasks may be writing to what it points to.
func nameOf[K comparable](key K) string {
	if _, named := any(key).(fmt.Stringer); !named && reflect.ValueOf(key).Kind() == reflect.Pointer {
		return fmt.Sprintf("%p", any(key))
	}
	return fmt.Sprint(key)
}

func (v *keyView[K]) weight() int { return max(v.keyed.weights[v.key], 1) }

func (v *keyView[K]) find() *lane { return v.keyed.lanes.Get(v.key) }

func (v *keyView[K]) open() *lane {
	if l := v.find(); l != nil {
		return l
	}
	k := v.keyed
	l := &keyLane[K]{keyed: k, key: v.key}
	l.lane.account = &l.account
	l.account = account{key: l, weight: int64(v.weight()), usage: k.turns.now}
	k.lanes.Set(v.key, &l.lane)
	return &l.lane
}

func (l *keyLane[K]) forget() { l.keyed.lanes.Delete(l.key) }
