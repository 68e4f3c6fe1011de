package executor

import (
	"errors"
	"log/slog"
)

// protect calls user code that has no result, and reports a panic or Goexit in it.
func (p *Pool) protect(t Task, fn func()) { p.protectEach(t, 0, 1, func(int) { fn() }) }

// protectEach is protect for the calls from i up to n. It makes them all, however each ends.
func (p *Pool) protectEach(t Task, i, n int, call func(i int)) {
	defer func() {
		if i < n {
			defer p.protectEach(t, i+1, n, call)
			p.report(t, abruptEnd(recover()))
		}
	}()
	for ; i < n; i++ {
		call(i)
	}
}

// report passes a failure to the handler, or logs it if there is none or the handler panics.
func (p *Pool) report(t Task, err error) {
	if p.onFailure == nil {
		p.log(t, err)
		return
	}
	defer func() {
		if v := recover(); v != nil {
			p.log(t, errors.Join(abruptEnd(v), err))
		}
	}()
	p.onFailure(t, err)
}

func (p *Pool) log(t Task, err error) {
	attrs := []slog.Attr{slog.String("pool", p.name), slog.String("task", t.Name()), slog.Any("error", err)}
	if panicked := (*PanicError)(nil); errors.As(err, &panicked) {
		attrs = append(attrs, slog.String("stack", string(panicked.Stack)))
	}
	slog.LogAttrs(t.Context(), slog.LevelError, "executor: failure", attrs...)
}
