package executor

import (
	"errors"
	"log/slog"
)

// protect calls user code that has no result, and reports a panic or Goexit in it.
func (p *Pool) protect(t Task, fn func()) {
	returned := false
	defer func() {
		if !returned {
			p.report(t, abruptEnd(recover()))
		}
	}()
	fn()
	returned = true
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
