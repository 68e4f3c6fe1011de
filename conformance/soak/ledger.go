package main

import (
	"fmt"
	"sync/atomic"
)

// entry is what is known of one task: flags, and above them three counts.
type entry uint32

const (
	isAccepted  entry = 1 << iota // its submission returned nil
	isRefused                     // its submission returned an error
	isGrouped                     // it was given to a group, which tells of neither
	wantsNotice                   // it has an OnDrop
	gaveResult                    // its future settled with what the body returned
	gaveDrop                      // its future settled with an error that means that it never ran
	missedWait                    // it had not run when its group's Wait returned

	oneRun      entry = 1 << 16
	oneNotice   entry = 1 << 20
	oneHandBack entry = 1 << 24
)

func (e entry) has(flags entry) bool { return e&flags != 0 }
func (e entry) count(one entry) int  { return int(e / one % 16) }

// flaw says which promise the entry of a terminated pool's task breaks, if any.
func (e entry) flaw() string {
	runs, notices, handBacks := e.count(oneRun), e.count(oneNotice), e.count(oneHandBack)
	switch {
	case runs > 1:
		return "ran more than once"
	case notices > 1 || handBacks > 1:
		return "was dropped more than once"
	case e.has(isRefused) && runs+notices+handBacks > 0:
		return "was refused, and then ran or was dropped"
	case runs == 1 && (notices+handBacks > 0 || e.has(gaveDrop)):
		return "both ran and was dropped"
	case runs == 1 && e.has(missedWait):
		return "ran after its group's Wait returned"
	case runs == 0 && e.has(gaveResult):
		return "has a result, but never ran"
	case runs == 0 && e.has(isAccepted) && e.has(wantsNotice) && notices == 0:
		return "was lost: it neither ran nor was dropped"
	}
	return ""
}

// ledger holds an entry for each task of a round.
type ledger struct {
	entries []atomic.Uint32
	issued  atomic.Int64
}

// reserve returns the first of n fresh task numbers, or false once the ledger is full.
func (l *ledger) reserve(n int) (first int, ok bool) {
	end := int(l.issued.Add(int64(n)))
	return end - n, end <= len(l.entries)
}

// note adds to a count, or sets flags that are not yet set.
func (l *ledger) note(id int, e entry) { l.entries[id].Add(uint32(e)) }

func (l *ledger) read(id int) entry { return entry(l.entries[id].Load()) }

// audit adds up the ledger of a terminated pool, and compares it with the pool's count of drops.
// That count is the only witness for a bare Execute task that a policy discarded, so a lost one
// shows as a difference. A group does not tell a refusal from a drop, so each function that a group
// did not run may or may not be in the count.
func (l *ledger) audit(sum *totals, droppedByPool uint64) error {
	var drops, unsure uint64
	for id := range l.entries {
		e := l.read(id)
		if flaw := e.flaw(); flaw != "" {
			return fmt.Errorf("task %d %s (entry %#x)", id, flaw, e)
		}
		switch {
		case e.count(oneRun) == 1:
			sum[accepted]++
			sum[ran]++
		case e.has(isAccepted):
			sum[accepted]++
			sum[dropped]++
			sum[handedBack] += e.count(oneHandBack)
			drops++
		case e.has(isRefused):
			sum[refused]++
		case e.has(isGrouped):
			sum[refused]++
			unsure++
		}
	}
	if droppedByPool < drops || droppedByPool > drops+unsure {
		return fmt.Errorf("%d accepted tasks and %d group functions never ran, but the pool counts %d drops", drops, unsure, droppedByPool)
	}
	return nil
}

// What a soak adds up. Its test checks that each has happened.
const (
	rounds = iota
	accepted
	ran
	dropped
	handedBack
	refused
	ranOnCaller
	cancelled
	panicked
	exited
	joined
	grouped
	mapped
	keyed
	limited
	fedAcross
	overloaded
	delayed
	resets
	periodic
	factoryFailures
	resizes
	collections
	racedShutdowns
	intercepted
	observed
	seenRunning
	stuck
	busyRounds
	kindsOfTotal
)

type totals [kindsOfTotal]int

var totalNames = [kindsOfTotal]string{
	rounds:          "pools",
	accepted:        "tasks accepted",
	ran:             "  ran",
	dropped:         "  dropped",
	handedBack:      "    of which handed back and run elsewhere",
	refused:         "tasks refused, or not run by a group",
	ranOnCaller:     "runs on the submitter",
	cancelled:       "futures cancelled",
	panicked:        "panics",
	exited:          "calls of Goexit",
	joined:          "nested waits",
	grouped:         "functions given to groups",
	keyed:           "tasks given to keys",
	mapped:          "items given to Map and MapChan",
	limited:         "tasks given to subpools and to keys with limits and rates",
	fedAcross:       "tasks that one pool's tasks gave to another",
	overloaded:      "tasks shed or expired",
	resets:          "timers reset",
	intercepted:     "calls of an interceptor",
	observed:        "timings observed",
	seenRunning:     "tasks seen by Running",
	stuck:           "reports of the watchdog",
	busyRounds:      "pools beside busy goroutines",
	delayed:         "delayed tasks",
	periodic:        "periodic runs",
	factoryFailures: "factory failures",
	resizes:         "resizes",
	collections:     "forced collections",
	racedShutdowns:  "shutdowns under load",
}
