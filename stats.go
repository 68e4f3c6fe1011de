package executor

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/executor/executor/internal/counts"
)

// Stats is a pool's figures. They are exact when the pool is at rest; while work flows they may lag.
// It prints on one line, marshals to JSON, and logs as a group of attributes.
type Stats struct {
	// CorePoolSize is the number of workers that stay when idle.
	CorePoolSize int `json:"core_pool_size"`
	// MaximumPoolSize is the bound on workers.
	MaximumPoolSize int `json:"maximum_pool_size"`
	// KeepAlive is how long a worker that may expire stays idle. In JSON it is in nanoseconds.
	KeepAlive time.Duration `json:"keep_alive"`
	// CoreTimeout says whether core workers expire too.
	CoreTimeout bool `json:"core_timeout"`
	// PoolSize is the number of workers.
	PoolSize int `json:"pool_size"`
	// LargestPoolSize is the most workers that there have been at once.
	LargestPoolSize int `json:"largest_pool_size"`
	// ActiveCount is the number of workers that are running a task.
	ActiveCount int `json:"active_count"`
	// QueueLen is the number of tasks that wait for a worker or a due time. It leaves out those in
	// HeldCount, and can pass QueueCap by those that must not be refused.
	QueueLen int `json:"queue_len"`
	// QueueCap is the queue's capacity.
	QueueCap int `json:"queue_cap"`
	// HeldCount is the number of accepted tasks that a key, a subpool or a group's limit holds back.
	HeldCount int `json:"held_count"`
	// BlockedSubmitters is the number of goroutines that wait for room in the pool.
	BlockedSubmitters int `json:"blocked_submitters"`

	// TaskCount is CompletedTaskCount + ActiveCount + QueueLen.
	TaskCount uint64 `json:"task_count"`
	// CompletedTaskCount counts the runs that have ended, failed ones and each periodic one
	// included. It leaves out those that ran on their submitter.
	CompletedTaskCount uint64 `json:"completed_task_count"`
	// FailedTaskCount counts the completed runs that returned an error, panicked or called Goexit.
	FailedTaskCount uint64 `json:"failed_task_count"`
	// RejectedTaskCount counts the calls of a policy that did not end in admission.
	RejectedTaskCount uint64 `json:"rejected_task_count"`
	// DroppedTaskCount counts the accepted tasks that will never run, or never again.
	DroppedTaskCount uint64 `json:"dropped_task_count"`
	// ShedTaskCount counts the tasks that [WithShedding] refused or dropped.
	ShedTaskCount uint64 `json:"shed_task_count"`
	// ExpiredTaskCount counts the tasks that [MaxWait] dropped, or whose wait for room it ended.
	ExpiredTaskCount uint64 `json:"expired_task_count"`
	// MissedDeadlineCount counts the accepted tasks of futures and groups that ended, or were dropped,
	// after their submitter's deadline.
	MissedDeadlineCount uint64 `json:"missed_deadline_count"`
}

// Stats returns the pool's figures. It only reads, and its cost depends on the number of neither workers
// nor tasks, only on that of the Keyeds, subpools and groups that are holding tasks back.
func (p *Pool) Stats() Stats {
	if p.check() != nil {
		return Stats{}
	}
	settings, workers, queued := p.settings.Load(), p.ctl.workers(), p.queue.len()
	s := Stats{
		CorePoolSize:        settings.core,
		MaximumPoolSize:     settings.maximum,
		KeepAlive:           settings.keepAlive,
		CoreTimeout:         settings.coreTimeout,
		PoolSize:            workers,
		ActiveCount:         min(max(int(p.counts.Unfinished())-queued, 0), workers),
		QueueLen:            queued,
		QueueCap:            p.queue.cap(),
		BlockedSubmitters:   p.blocked.len(),
		RejectedTaskCount:   p.counts.Rejected.Load(),
		DroppedTaskCount:    p.counts.Dropped.Load(),
		ShedTaskCount:       p.counts.Losses[counts.Shed].Load(),
		ExpiredTaskCount:    p.counts.Losses[counts.Expired].Load(),
		MissedDeadlineCount: p.counts.Losses[counts.Missed].Load(),
	}
	for _, d := range p.pins.dependents() {
		s.HeldCount += d.Held()
	}
	s.CompletedTaskCount, s.FailedTaskCount = p.counts.Runs()
	s.TaskCount = s.CompletedTaskCount + uint64(s.ActiveCount) + uint64(s.QueueLen)
	p.mainLock.Lock()
	s.LargestPoolSize = p.workers.largest
	p.mainLock.Unlock()
	return s
}

// String returns the figures on one line.
func (s Stats) String() string {
	held, late := "", ""
	if s.ShedTaskCount+s.ExpiredTaskCount+s.MissedDeadlineCount > 0 {
		late = fmt.Sprintf(", shed %d, expired %d, missed deadlines %d", s.ShedTaskCount, s.ExpiredTaskCount, s.MissedDeadlineCount)
	}
	if s.HeldCount > 0 {
		held = fmt.Sprintf(", held %d", s.HeldCount)
	}
	return fmt.Sprintf("workers %d (active %d, core %d, maximum %d, largest %d), queue %d of %d%s, blocked %d, "+
		"tasks %d (completed %d, failed %d), rejected %d, dropped %d%s",
		s.PoolSize, s.ActiveCount, s.CorePoolSize, s.MaximumPoolSize, s.LargestPoolSize, s.QueueLen, s.QueueCap,
		held, s.BlockedSubmitters, s.TaskCount, s.CompletedTaskCount, s.FailedTaskCount, s.RejectedTaskCount, s.DroppedTaskCount, late)
}

// LogValue returns the figures as a group, under their JSON names.
func (s Stats) LogValue() slog.Value {
	return slog.GroupValue(
		slog.Int("core_pool_size", s.CorePoolSize),
		slog.Int("maximum_pool_size", s.MaximumPoolSize),
		slog.Duration("keep_alive", s.KeepAlive),
		slog.Bool("core_timeout", s.CoreTimeout),
		slog.Int("pool_size", s.PoolSize),
		slog.Int("largest_pool_size", s.LargestPoolSize),
		slog.Int("active_count", s.ActiveCount),
		slog.Int("queue_len", s.QueueLen),
		slog.Int("queue_cap", s.QueueCap),
		slog.Int("held_count", s.HeldCount),
		slog.Int("blocked_submitters", s.BlockedSubmitters),
		slog.Uint64("task_count", s.TaskCount),
		slog.Uint64("completed_task_count", s.CompletedTaskCount),
		slog.Uint64("failed_task_count", s.FailedTaskCount),
		slog.Uint64("rejected_task_count", s.RejectedTaskCount),
		slog.Uint64("dropped_task_count", s.DroppedTaskCount),
		slog.Uint64("shed_task_count", s.ShedTaskCount),
		slog.Uint64("expired_task_count", s.ExpiredTaskCount),
		slog.Uint64("missed_deadline_count", s.MissedDeadlineCount),
	)
}
