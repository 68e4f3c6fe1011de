package export

import "github.com/executor/executor"

// Metric is one thing exported, under each ecosystem's name for it.
type Metric struct {
	Prometheus string
	OTel       string
	Unit       string // in UCUM, for OpenTelemetry
	Help       string
}

// Kind says how a figure moves and whether it adds up over pools.
type Kind uint8

// The kinds of figure.
const (
	Level Kind = iota // rises and falls, and adds up
	Peak              // does not add up
	Total             // never falls
)

// Figure is a metric that is read from a pool's Stats at each collection.
type Figure struct {
	Metric
	Kind Kind
	Read func(*executor.Stats) int64
}

// Figures lists every figure.
var Figures = [...]Figure{
	{Metric{"executor_workers", "executor.worker.count", "{worker}", "Live workers."},
		Level, func(s *executor.Stats) int64 { return int64(s.PoolSize) }},
	{Metric{"executor_active_workers", "executor.worker.active", "{worker}", "Workers that are running a task."},
		Level, func(s *executor.Stats) int64 { return int64(s.ActiveCount) }},
	{Metric{"executor_core_workers", "executor.worker.core", "{worker}", "Workers that stay when idle."},
		Level, func(s *executor.Stats) int64 { return int64(s.CorePoolSize) }},
	{Metric{"executor_max_workers", "executor.worker.limit", "{worker}", "The bound on workers."},
		Level, func(s *executor.Stats) int64 { return int64(s.MaximumPoolSize) }},
	{Metric{"executor_largest_workers", "executor.worker.largest", "{worker}", "The most workers that there have been at once."},
		Peak, func(s *executor.Stats) int64 { return int64(s.LargestPoolSize) }},
	{Metric{"executor_queue_length", "executor.queue.size", "{task}", "Tasks that wait for a worker or a due time."},
		Level, func(s *executor.Stats) int64 { return int64(s.QueueLen) }},
	{Metric{"executor_queue_capacity", "executor.queue.capacity", "{task}", "Tasks that the queue can hold."},
		Level, func(s *executor.Stats) int64 { return int64(s.QueueCap) }},
	{Metric{"executor_blocked_submitters", "executor.submitter.blocked", "{goroutine}", "Goroutines that wait for room in the pool."},
		Level, func(s *executor.Stats) int64 { return int64(s.BlockedSubmitters) }},
	{Metric{"executor_tasks_completed_total", "executor.task.completed", "{task}", "Runs that have ended, failed ones included."},
		Total, func(s *executor.Stats) int64 { return int64(s.CompletedTaskCount) }},
	{Metric{"executor_tasks_failed_total", "executor.task.failed", "{task}", "Runs that returned an error, panicked or called Goexit."},
		Total, func(s *executor.Stats) int64 { return int64(s.FailedTaskCount) }},
	{Metric{"executor_tasks_rejected_total", "executor.task.rejected", "{task}", "Submissions that found the pool saturated and were not admitted."},
		Total, func(s *executor.Stats) int64 { return int64(s.RejectedTaskCount) }},
	{Metric{"executor_tasks_dropped_total", "executor.task.dropped", "{task}", "Accepted tasks that will never run."},
		Total, func(s *executor.Stats) int64 { return int64(s.DroppedTaskCount) }},
	{Metric{"executor_held_tasks", "executor.task.held", "{task}", "Accepted tasks that a key, a subpool or a group's limit holds back."},
		Level, func(s *executor.Stats) int64 { return int64(s.HeldCount) }},
	{Metric{"executor_tasks_shed_total", "executor.task.shed", "{task}", "Tasks that shedding refused or dropped."},
		Total, func(s *executor.Stats) int64 { return int64(s.ShedTaskCount) }},
	{Metric{"executor_tasks_expired_total", "executor.task.expired", "{task}", "Tasks that did not start within their MaxWait."},
		Total, func(s *executor.Stats) int64 { return int64(s.ExpiredTaskCount) }},
	{Metric{"executor_deadlines_missed_total", "executor.deadline.missed", "{task}", "Accepted tasks that ended or were dropped after their submitter's deadline."},
		Total, func(s *executor.Stats) int64 { return int64(s.MissedDeadlineCount) }},
}

// OldestAge is the gauge that ReadOldestAge reads.
var OldestAge = Metric{"executor_oldest_task_age_seconds", "executor.task.oldest.age", "s", "Time for which the oldest running task has run, or 0."}

// ReadOldestAge returns the age of e's oldest running task in seconds, or 0.
func ReadOldestAge(e executor.Executor) float64 {
	if running := e.Running(); len(running) > 0 {
		return running[0].Age.Seconds()
	}
	return 0
}

// The histograms.
var (
	Wait = Metric{"executor_task_wait_seconds", "executor.task.wait.duration", "s", "Time from a task's submission or due time to its start or drop."}
	Run  = Metric{"executor_task_run_seconds", "executor.task.run.duration", "s", "Time that a task's function took."}
)
