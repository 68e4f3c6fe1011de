// Package linear checks that each built-in queue is linearizable: whatever several goroutines see
// of it, some order of their calls, one at a time, would have given the same results.
//
// The goroutines run in fake time, which moves only when all of them are blocked. So the check
// covers waiting too: a call that stays blocked as time moves must have had nothing to take, and no
// room, at that moment. A lost wake-up fails it.
package linear
