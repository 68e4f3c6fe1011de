package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/executor/executor/internal/park"
	"github.com/executor/executor/internal/task"
)

// InvokeAll submits the functions, waits for them all, and returns their settled futures in the
// order given. One failure leaves the others alone.
//
// If ctx ends, every future that is unfinished settles with its error, and InvokeAll returns them all with
// that error. If a submission is refused, it cancels those before it, and returns them with the error.
func InvokeAll[T any](ctx context.Context, e Executor, fns ...func(context.Context) (T, error)) ([]*Future[T], error) {
	engine, err := checkBulk(ctx, e, fns)
	if err != nil {
		return nil, err
	}
	e = asOne(e, engine, len(fns))
	b := &batch[T]{futures: make([]*Future[T], 0, len(fns))}
	for i := 0; i < len(fns) && err == nil; i++ {
		var f *Future[T]
		if f, err = Submit(ctx, e, fns[i]); err == nil {
			b.futures = append(b.futures, f)
		}
	}
	for i := 0; i < len(fns) && err == nil; i++ {
		f := b.futures[i]
		if err = f.core.Await(ctx, b, false); err == nil {
			if _, failure := f.core.Result(); failure != nil {
				err = task.TieError(ctx)
			}
		}
	}
	if err == nil {
		return b.futures, nil
	}
	ended := task.TieError(ctx)
	b.abort(ended)
	for ended != nil && len(b.futures) < len(fns) {
		f := new(Future[T])
		f.core.Fail(engine, ended)
		b.futures = append(b.futures, f)
	}
	return b.futures, err
}

// InvokeAny submits the functions, returns the result of the first to succeed, and cancels the rest.
// If all fail, it returns their errors joined. If a submission is refused or ctx ends before any has
// succeeded, it cancels them all and returns that error.
func InvokeAny[T any](ctx context.Context, e Executor, fns ...func(context.Context) (T, error)) (none T, err error) {
	engine, err := checkBulk(ctx, e, fns)
	if err != nil {
		return none, err
	}
	if len(fns) == 0 {
		return none, errors.New("executor: InvokeAny needs at least one function")
	}
	e = asOne(e, engine, 1) // the first to succeed is enough
	b := &batch[T]{finished: make(chan *Future[T], len(fns)), arrived: make(chan struct{}, 1)}
	defer func() { b.abort(task.ContextError(ctx)) }()

	var failures []error
	for len(failures) < len(fns) {
		switch {
		case len(b.finished) > 0:
			value, failure := (<-b.finished).Get(ctx)
			if failure == nil {
				return value, nil
			}
			failures = append(failures, failure)
		case err != nil:
			return none, err
		case len(b.futures) < len(fns):
			c, j, _ := newJob[contender[T]](ctx, false, nil) // the arguments have been checked
			c.batch = b
			if err = c.submit(ctx, e, j, c, fns[len(b.futures)]); err == nil {
				b.futures = append(b.futures, &c.Future)
			}
		default:
			err = engine.Await(ctx, task.Wait{Ready: b.arrived, Helper: b})
		}
	}
	return none, cmp.Or(task.TieError(ctx), errors.Join(failures...))
}

// batch is the futures of one InvokeAll or InvokeAny.
type batch[T any] struct {
	futures []*Future[T]
	helped  int // the futures before this one have settled

	// These are for InvokeAny.
	finished chan *Future[T] // has room for all
	arrived  chan struct{}   // holds one signal that finished has received
}

// Help runs the functions in order, for InvokeAny only until one has finished.
func (b *batch[T]) Help(ctx context.Context, r task.Runner) {
	for b.helped < len(b.futures) && b.futures[b.helped].core.Job() == nil {
		b.helped++
	}
	for _, f := range b.futures[b.helped:] {
		if len(b.finished) > 0 {
			return
		}
		f.core.Help(ctx, r)
	}
}

// abort settles the unfinished futures, with their context's error or, if that is nil, as cancelled. It goes from
// the back, so that a worker freed by one cancellation finds no other to start.
func (b *batch[T]) abort(err error) {
	for _, f := range slices.Backward(b.futures) {
		if err != nil {
			f.core.Abandon(err)
		} else {
			f.Cancel()
		}
	}
}

// contender is a future that says when it has finished.
type contender[T any] struct {
	Future[T]
	batch *batch[T]
}

func (c *contender[T]) Run(ctx context.Context) error { return (*futureOwner[T])(&c.Future).Run(ctx) }

func (c *contender[T]) Finish(outcome task.Outcome, err error) {
	(*futureOwner[T])(&c.Future).Finish(outcome, err)
	c.batch.finished <- &c.Future
	park.Signal(c.batch.arrived)
}

func checkBulk[T any](ctx context.Context, e Executor, fns []func(context.Context) (T, error)) (task.Engine, error) {
	if ctx == nil {
		return nil, nilArgument("context")
	}
	for i, fn := range fns {
		if fn == nil {
			return nil, nilArgument(fmt.Sprintf("function %d", i))
		}
	}
	return engineOf(e)
}
