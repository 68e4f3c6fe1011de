package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/executor/executor"
)

const (
	redrawEvery = 100 * time.Millisecond
	eraseLine   = "\r\x1b[K"
)

// progress keeps a status line on a terminal, below the warnings.
type progress struct {
	w            io.Writer
	live         bool // whether w is a terminal
	files, bytes atomic.Int64
}

// isTerminal takes any character device for a terminal. The usual other one, /dev/null, does not mind.
func isTerminal(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// Write counts bytes that have been hashed.
func (p *progress) Write(b []byte) (int, error) {
	p.bytes.Add(int64(len(b)))
	return len(b), nil
}

// show keeps the status line up to date until hide is called.
func (p *progress) show() (hide func(), err error) {
	timer, err := executor.NewScheduled(1, executor.WithName("progress"))
	if err != nil {
		return nil, err
	}
	hide = func() {
		timer.Close() // ends the series, and waits for a redraw that has begun
		p.overwrite("")
	}
	_, err = timer.ScheduleAtFixedRate(context.Background(), redrawEvery, redrawEvery, p.redraw)
	return hide, err
}

// redraw leaves the cursor at the start of the line. If the sums go to the same terminal, the next
// one, which is longer, covers the status.
func (p *progress) redraw(context.Context) error {
	p.overwrite(fmt.Sprintf("files: %d, read: %.1f MiB\r", p.files.Load(), float64(p.bytes.Load())/(1<<20)))
	return nil
}

func (p *progress) overwrite(status string) {
	if p.live {
		_, _ = io.WriteString(p.w, eraseLine+status)
	}
}

// warn prints a line that stays.
func (p *progress) warn(format string, args ...any) {
	if p.live {
		format = eraseLine + format
	}
	_, _ = fmt.Fprintf(p.w, format+"\n", args...)
}
