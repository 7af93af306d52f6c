package scheduler

import (
	"slices"

	"sluice/internal/protocol"
)

// retireIfUnneeded answers an executor that has been idle for its --idle-exit. If no job needs it, it is drained, so
// that the reply to this heartbeat tells it to exit. Otherwise it stays as it is, and asks again in its next heartbeat.
//
// It is never drained while it is needed, as Retire would do: a draining executor gets no tasks, so a job whose reducer
// waits for a retry could be left with map output and with no executor to read it.
func (e *executor) retireIfUnneeded(held []protocol.StageCursor) {
	s := e.sched
	// An executor holds a stage for all rounds only if it has loop-invariant map output, which later rounds read.
	servesLoop := slices.ContainsFunc(held, func(c protocol.StageCursor) bool {
		return c.StageID != protocol.WholeJob(c.Job) && c.StageID == c.AllRounds() && s.needs(c.StageID)
	})
	servesInput := slices.ContainsFunc(s.jobs, func(j *job) bool { return j.plan.ReadsNode(e.name) })
	// A task may be about to come: an executor waits a few seconds before it takes one whose split is elsewhere.
	isWanted := e.wantedBy(func(*job) bool { return true })
	if !e.draining && !servesLoop && !servesInput && !isWanted && !e.needed() {
		e.draining = true
		e.recordChange()
	}
}
