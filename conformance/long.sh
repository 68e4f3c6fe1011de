#!/bin/sh
# Runs the long form of every conformance check. The limits need Linux and 8 GiB of free memory.
set -eu
cd "$(dirname "$0")"

CONFORMANCE=long go test -count=1 -timeout=2h ./...
CONFORMANCE=long go test -count=1 -timeout=2h -run 'Shed|SlowKind' ..
go run ./soak -tasks 100000000
go run ./limits
