// Checksum prints the SHA-256 sum of every regular file under a directory, as sha256sum would.
//
//	go run ./examples/checksum [-workers N] DIR
//
// It shows [executor.Map]: files are hashed in parallel and printed in order, and the walk never
// gets far ahead of the output.
//
// The exit status is 1 if something could not be read or written, 2 after bad usage, and 130 after
// Ctrl-C.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime"

	"github.com/executor/executor"
)

func main() {
	workers := flag.Int("workers", runtime.GOMAXPROCS(0), "how many files to hash at once")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: checksum [-workers N] DIR")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 || *workers < 1 {
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills the process

	err := checksum(ctx, flag.Arg(0), *workers, os.Stdout, &progress{w: os.Stderr, live: isTerminal(os.Stderr)})
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "checksum:", err)
	if errors.Is(err, errInterrupted) {
		os.Exit(130)
	}
	os.Exit(1)
}

var errInterrupted = errors.New("interrupted")

// checksum writes a line to out for each file under dir. What it cannot read it reports, and goes on.
func checksum(ctx context.Context, dir string, workers int, out io.Writer, progress *progress) error {
	pool, err := executor.NewFixed(workers, executor.WithName("checksum"))
	if err != nil {
		return err
	}
	defer pool.Close()

	hide, err := progress.show()
	if err != nil {
		return err
	}
	defer hide()

	hash := func(ctx context.Context, f file) (string, error) { return f.hash(ctx, progress) }
	unread := 0
	for line, err := range executor.Map(ctx, pool, walk(dir), hash, executor.Limit(workers), executor.CollectErrors()) {
		var unreadable *fs.PathError
		switch {
		case ctx.Err() != nil:
			return errInterrupted // leaving the loop cancels the files in flight, and waits for them
		case errors.As(err, &unreadable):
			unread++
			progress.warn("checksum: %q: %v", unreadable.Path, unreadable.Err)
		case err != nil:
			return err
		default:
			if _, err := io.WriteString(out, line); err != nil {
				return err
			}
			progress.files.Add(1)
		}
	}
	if unread > 0 {
		return fmt.Errorf("%d of the paths could not be read", unread)
	}
	return nil
}
