// Package conformance holds the checks that the executor module keeps its
// promises under concurrency. It is a module of its own, so that the library's
// users download none of the tools that the checks need.
//
// A plain "go test ./..." runs the seeded, quick form of each check, and
// long.sh runs the long form.
package conformance

import "os"

// Long reports whether the long form of the checks was asked for, by setting
// the environment variable CONFORMANCE to "long".
func Long() bool { return os.Getenv("CONFORMANCE") == "long" }
