package scheduler

import (
	"slices"
	"time"

	"sluice/internal/protocol"
)

// handoverTime is how long a job that has preempted keeps the room of a step's last tasks, while its next step is listed.
// Without it, the tasks that gave way would start again in each such gap. The job would then wait, and stop them, once for
// each step and round, until they could give way no more.
const handoverTime = 3 * time.Second

// A handover keeps the room of a finished attempt for its job's next task. It does not bind jobs of higher priority.
type handover struct {
	job     *job
	reserve protocol.Resources
	until   time.Time
}

// handOver is called when an attempt has ended, and keeps its room if its job is between tasks.
func (a *attempt) handOver() {
	e, j := a.executor, a.task.stage.job
	hasBacklog := func(st *stage) bool { return st.backlog() != nil }
	if j.hasPreempted && j.state == running && a.state == protocol.AttemptSucceeded && a.needsSlot() && !slices.ContainsFunc(j.stages, hasBacklog) {
		e.handovers = append(e.handovers, handover{j, a.reserved, e.sched.now.Add(handoverTime)})
	}
}

// keptFrom returns the room that handovers keep from a job.
func (e *executor) keptFrom(j *job) (kept protocol.Resources) {
	for _, h := range e.handovers {
		if h.job != j && h.job.state == running && j.plan.Priority <= h.job.plan.Priority {
			kept = kept.Plus(h.reserve)
		}
	}
	return kept
}

// takeHandover ends one of the job's handovers, as a task of the job starts.
func (e *executor) takeHandover(j *job) {
	if at := slices.IndexFunc(e.handovers, func(h handover) bool { return h.job == j }); at >= 0 {
		e.handovers = slices.Delete(e.handovers, at, at+1)
	}
}

func (s *Scheduler) expireHandovers() {
	for _, e := range s.executors {
		had := len(e.handovers)
		e.handovers = slices.DeleteFunc(e.handovers, func(h handover) bool { return h.job.state != running || !s.now.Before(h.until) })
		s.tasksReady = s.tasksReady || len(e.handovers) < had
	}
}
