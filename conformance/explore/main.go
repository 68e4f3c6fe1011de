// Command explore runs the library's races under a controlled scheduler. It builds the instrumented
// scenarios and passes its arguments on to them; -h lists those.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"

	"github.com/executor/executor/conformance/explore/instrument"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "explore:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	source, err := instrument.Load(ctx)
	if err != nil {
		return err
	}
	program, err := source.Build(ctx)
	if err != nil {
		return err
	}
	defer program.Remove()
	cmd := program.Command(ctx, os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
