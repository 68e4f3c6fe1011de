package executor

import (
	"context"
	"errors"
	"fmt"

	"github.com/executor/executor/factory"
)

// prepareWorker runs the factories and gives their answer to addWorker, if it waits for one.
func (p *Pool) prepareWorker(w *worker, first Task, answer chan<- error) (prepared bool) {
	var err error
	defer func() {
		if !prepared {
			if err == nil {
				err = abruptEnd(recover())
			}
			p.addWorkerFailed(w, first, fmt.Errorf("executor: factory failed: %w", err), answer)
		}
	}()

	id := factory.Worker{Pool: p.name, ID: w.id}
	ctx := context.Background()
	if len(p.factories) > 0 {
		ctx = w.host.scope()
	}
	err = w.prepare(ctx, factory.Labels(), id)
	for i := 0; err == nil && i < len(p.factories); i++ {
		err = w.prepare(w.host.values.Context, p.factories[i], id)
	}
	if err != nil || len(p.factories) == 0 {
		return err == nil
	}

	p.mainLock.Lock()
	p.workers.largest = max(p.workers.largest, p.ctl.load().workers())
	p.mainLock.Unlock()
	if first.isZero() {
		p.preparing.Add(-1)
	}
	if answer != nil {
		answer <- nil
	}
	return true
}

func (w *worker) prepare(ctx context.Context, f factory.Factory, id factory.Worker) error {
	values, cleanup, err := f.Prepare(ctx, id)
	if err != nil {
		return err
	}
	if cleanup != nil {
		w.cleanups = append(w.cleanups, cleanup)
	}
	if values == nil {
		return nilArgument("the context that Prepare returned")
	}
	w.host.setValues(values)
	return nil
}

// addWorkerFailed undoes addWorker. If that leaves no worker, the queued tasks are dropped: their
// submitters counted on this one.
func (p *Pool) addWorkerFailed(w *worker, first Task, err error, answer chan<- error) {
	defer p.dismiss(w)
	p.ctl.loseWorker()
	if first.isZero() {
		p.preparing.Add(-1)
	} else {
		w.host.tally.aborted.Add(1)
	}

	var stranded []Task
	if p.isOrphaned() {
		stranded = p.withdraw(func(Task) bool { return p.isOrphaned() })
	}
	defer p.nudgeBlocked()
	defer p.dropAll(stranded, err, unasked)
	if answer != nil {
		answer <- err
	} else if len(stranded) == 0 {
		p.report(Task{}, err)
	}
}

// isOrphaned reports whether neither a worker nor ShutdownNow will come for the queued tasks.
func (p *Pool) isOrphaned() bool {
	c := p.ctl.load()
	return c.workers() == 0 && c.state() < Stopping
}

// factoryFailed returns err if it leaves no worker to run t, and otherwise reports it.
func (p *Pool) factoryFailed(t Task, err error) error {
	if p.State() >= Stopping && errors.Is(err, context.Canceled) {
		return ErrShutdown
	}
	fatal := p.ctl.load().workers() == 0
	if !fatal || errors.As(err, new(*PanicError)) || errors.Is(err, ErrGoexit) {
		p.report(t, err)
	}
	if fatal {
		return err
	}
	return nil
}
