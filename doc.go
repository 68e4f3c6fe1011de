// Package executor runs functions on a bounded pool of goroutines, in the manner of Java's
// ThreadPoolExecutor.
//
// Make a pool with [NewFixed], [NewCached], [NewSingle], [NewScheduled] or [New], and end it with
// [Pool.Close]. Hand work off with [Pool.Execute], or ask for a result with [Submit]. [Group],
// [Map] and [Keyed] organise work on a pool that they share.
//
// A submission that returns an error never runs. One that returns nil runs once or is dropped
// once, and a drop always settles the task's [Future] and calls its [OnDrop]. A panic ends only its
// task, and goes to the failure handler.
//
// Tasks, hooks, handlers, policies and factories run under no lock and may call the pool. A task
// may wait for other tasks of its pool: if every worker is waiting, each runs what it waits for.
package executor
