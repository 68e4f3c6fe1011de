package executor

import (
	"context"
	"errors"
	"fmt"
)

// InvokeAll submits the functions, waits for them all, and returns their settled futures in the
// order given. One failure leaves the others alone.
//
// If a submission is refused or ctx ends, InvokeAll cancels what it has submitted, and returns those
// futures with the error.
func InvokeAll[T any](ctx context.Context, e Executor, fns ...func(context.Context) (T, error)) ([]*Future[T], error) {
	if err := checkBulk(ctx, e, fns); err != nil {
		return nil, err
	}
	futures := make([]*Future[T], 0, len(fns))
	for _, fn := range fns {
		f, err := Submit(ctx, e, fn)
		if err != nil {
			return cancelAll(futures), err
		}
		futures = append(futures, f)
	}
	for _, f := range futures {
		if _, err := f.Get(ctx); err != nil && ctx.Err() != nil {
			return cancelAll(futures), contextError(ctx)
		}
	}
	return futures, nil
}

// InvokeAny submits the functions, returns the result of the first to succeed, and cancels the rest.
// If all fail, it returns their errors joined. If a submission is refused or ctx ends before any has
// succeeded, it cancels them all and returns that error.
func InvokeAny[T any](ctx context.Context, e Executor, fns ...func(context.Context) (T, error)) (none T, err error) {
	if err := checkBulk(ctx, e, fns); err != nil {
		return none, err
	}
	if len(fns) == 0 {
		return none, errors.New("executor: InvokeAny needs at least one function")
	}
	finished := make(chan *Future[T], len(fns))
	futures := make([]*Future[T], 0, len(fns))
	defer func() { cancelAll(futures) }()

	var failures []error
	for len(failures) < len(fns) {
		if len(finished) == 0 {
			if err != nil {
				return none, err
			}
			if len(futures) < len(fns) {
				c := &contender[T]{finished: finished}
				if err = c.enter(ctx, e, fns[len(futures)]); err == nil {
					futures = append(futures, &c.Future)
				}
				continue
			}
		}
		select {
		case f := <-finished:
			value, failure := f.Get(ctx)
			if failure == nil {
				return value, nil
			}
			failures = append(failures, failure)
		case <-ctx.Done():
			err = contextError(ctx)
		}
	}
	return none, errors.Join(failures...)
}

// contender is a future that says when it has finished.
type contender[T any] struct {
	Future[T]
	finished chan<- *Future[T] // has room for every contender
}

func (c *contender[T]) enter(ctx context.Context, e Executor, fn func(context.Context) (T, error)) error {
	if err := c.bind(e, c, futureJob, fn); err != nil {
		return err
	}
	return c.submit(ctx, nil, 0)
}

func (c *contender[T]) finish(outcome Outcome, err error) {
	c.Future.finish(outcome, err)
	c.finished <- &c.Future
}

func checkBulk[T any](ctx context.Context, e Executor, fns []func(context.Context) (T, error)) error {
	if ctx == nil {
		return nilArgument("context")
	}
	for i, fn := range fns {
		if fn == nil {
			return nilArgument(fmt.Sprintf("function %d", i))
		}
	}
	_, err := engineOf(e)
	return err
}

// cancelAll goes from the back, so that a worker freed by one cancellation finds no other to start.
func cancelAll[T any](futures []*Future[T]) []*Future[T] {
	for i := len(futures) - 1; i >= 0; i-- {
		futures[i].Cancel()
	}
	return futures
}
