package main

import (
	"context"
	"errors"

	"github.com/executor/executor"
	"github.com/executor/executor/conformance/explore/sched"
)

// body is what a task does.
type body func(context.Context)

func nothing(context.Context) {}

// held lasts until the gate opens.
func (r *rig) held(context.Context) { <-r.gate }

// heldThen goes on with b once the gate opens.
func (r *rig) heldThen(b body) body {
	return func(ctx context.Context) {
		r.held(ctx)
		b(ctx)
	}
}

// untilStopped lasts until ShutdownNow.
func untilStopped(ctx context.Context) {
	<-ctx.Done()
	oneOf(context.Cause(ctx), executor.ErrShutdown)
}

// task is the record of one submission.
type task struct {
	rig     *rig
	id      int
	body    body
	maximum int   // the pool's, when it was submitted
	began   int64 // the event of its submission
	ended   int64 // the event at which its submitter learnt that it had finished or was refused, or 0
	future  *executor.Future[int]

	accepted, refused bool
	watched           bool // it has an OnDrop
	onCaller          bool // its policy may run it on its submitter
	inline            bool // it ran in the place of a task that waited
	runs, drops       int
	returned          bool
}

func (r *rig) newTask(b body) *task {
	began := r.event()
	t := &task{rig: r, id: len(r.tasks) + 1, body: b, maximum: r.maximum, began: began}
	r.tasks = append(r.tasks, t)
	return t
}

func (t *task) run(ctx context.Context) {
	r := t.rig
	r.event()
	t.runs++
	check(t.runs == 1, "task %d ran twice", t.id)
	g := sched.Goroutine()
	t.inline = r.bodies[g] > 0
	r.bodies[g]++
	defer func() { r.bodies[g]-- }()
	if !t.inline && !t.onCaller {
		r.running++
		defer func() { r.running-- }()
		check(r.running <= max(t.maximum, r.maximum), "task %d makes %d running, with a maximum of %d", t.id, r.running, r.maximum)
	}
	t.body(ctx)
	r.checkNotTerminated("a task")
	t.returned = true
}

func (t *task) call(ctx context.Context) (int, error) {
	t.run(ctx)
	return t.id, nil
}

func (t *task) inGroup(ctx context.Context) error {
	t.run(ctx)
	return nil
}

func (t *task) onDrop() executor.TaskOption {
	t.watched = true
	return executor.OnDrop(func(error) {
		t.rig.checkNotTerminated("OnDrop")
		t.drops++
	})
}

func (r *rig) checkNotTerminated(what string) {
	r.event()
	check(r.engine.State() < executor.Tidying, "the pool terminated before %s had returned", what)
}

// answer records what the submission returned. Saturation needs enough other tasks that may have
// been unfinished at some time during the call.
func (t *task) answer(err error) error {
	r := t.rig
	if now := r.event(); err != nil {
		t.ended = now
	}
	t.accepted, t.refused = err == nil, err != nil
	if errors.Is(err, executor.ErrSaturated) && !errors.Is(err, executor.ErrOverloaded) {
		unfinished := 0
		for _, other := range r.tasks {
			if other != t && (other.ended == 0 || other.ended > t.began) {
				unfinished++
			}
		}
		check(unfinished >= r.room, "task %d was refused with %d unfinished and room for %d", t.id, unfinished, r.room)
	}
	return err
}

// execute takes the pool's fast path.
func (r *rig) execute(b body) error {
	t := r.newTask(b)
	return t.answer(r.engine.Execute(background, t.run))
}

// executeWatched submits a task with an OnDrop.
func (r *rig) executeWatched(ctx context.Context, b body) error {
	t := r.newTask(b)
	return t.answer(r.engine.Execute(ctx, t.run, t.onDrop()))
}

// executing returns a racer that submits a task, and expects success or one of the given errors.
func (r *rig) executing(b body, allowed ...error) func() {
	return func() { oneOf(r.execute(b), append(allowed, nil)...) }
}

func (t *task) submit(ctx context.Context, opts ...executor.TaskOption) error {
	return t.submitTo(ctx, t.rig.engine, opts...)
}

func (t *task) submitTo(ctx context.Context, e executor.Executor, opts ...executor.TaskOption) (err error) {
	t.future, err = executor.Submit(ctx, e, t.call, opts...)
	return t.answer(err)
}

// submitted returns a task that Submit has accepted.
func (r *rig) submitted(ctx context.Context, b body) *task {
	t := r.newTask(b)
	must(t.submit(ctx))
	return t
}

// get waits for the future, and expects the task's result or one of the given errors.
func (t *task) get(allowed ...error) {
	v, err := t.future.Get(background)
	oneOf(err, append(allowed, nil)...)
	if err == nil {
		check(v == t.id && t.returned, "Get of task %d returned %d before the task had", t.id, v)
		t.ended = t.rig.event()
	}
}

// cancel checks that Cancel's answer agrees with the future, and returns it.
func (t *task) cancel() bool {
	won := t.future.Cancel()
	check(isClosed(t.future.Done()), "the future of task %d is unsettled after Cancel", t.id)
	if won {
		_, err := t.future.Get(background)
		oneOf(err, context.Canceled)
	}
	return won
}

// checkSettled checks, without waiting, that the future has one of the given errors.
func (t *task) checkSettled(allowed ...error) {
	check(isClosed(t.future.Done()), "the future of task %d has not settled", t.id)
	_, err := t.future.Get(background)
	oneOf(err, allowed...)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// checkFates checks that each accepted task ran or was dropped, and each refused one neither.
func (r *rig) checkFates() {
	var unrun uint64
	for _, t := range r.tasks {
		check(!t.refused || t.runs+t.drops == 0, "task %d was refused, but ran %d times and was dropped %d times", t.id, t.runs, t.drops)
		if t.accepted {
			check(!t.watched || t.runs+t.drops == 1, "task %d ran %d times and was dropped %d times", t.id, t.runs, t.drops)
			check(t.future == nil || isClosed(t.future.Done()), "the future of task %d hangs", t.id)
			unrun += uint64(1 - t.runs)
		}
	}
	s := r.engine.Stats()
	check(r.bulk || s.DroppedTaskCount == unrun, "%d accepted tasks have not run, but the figures say %v", unrun, s)
	check(s.QueueLen == 0 && s.ActiveCount == 0, "work is left over: %v", s)
}
