package scheduler

import (
	"slices"
	"time"

	"sluice/internal/protocol"
)

// finish stops a job whose stages are all complete. It goes on to commit if its expect conditions hold.
func (j *job) finish() {
	if failure := checkExpect(j.plan.Expect, j.totals()); failure != nil {
		j.fail(failure)
		return
	}
	if j.plan.ToStdout && j.taskFiles > 0 {
		j.warnings.addAlways("the files in $SLUICE_OUTPUT_DIR were dropped, since --output - prints only the last step's result")
	}
	j.checkNames(j.outputParts())
	if j.failure == nil {
		j.stop()
	}
}

// notifyThenRetire sends an ended job's notification before announcing its end. That way clients learn of a failed
// notification, and a local run does not exit before it is sent.
func (j *job) notifyThenRetire(status protocol.Status) {
	if j.notify == nil {
		j.retire(status)
		return
	}
	j.notifying = &status
	j.sched.record(j.notifyingRecord())
	j.askToNotify()
}

func (j *job) notifyingRecord() JournalRecord {
	return JournalRecord{Kind: JobNotifying, Job: j.id, Time: j.sched.now, Status: (*protocol.FullStatus)(j.notifying)}
}

func (j *job) askToNotify() {
	status := *j.notifying
	if status.Resumable() {
		status.Error = new(*status.Error)
		status.Error.Resume = j.plan.ResumeCommand
	}
	j.sched.act(Notify{j.notify, status})
}

// Notified answers Notify. An error becomes a warning in the job's status.
func (s *Scheduler) Notified(now time.Time, jobID string, err error) {
	s.now = now
	j := s.jobByID[jobID]
	status := *j.notifying
	if err != nil && !slices.Contains(status.Warnings, err.Error()) {
		status.Warnings = append(slices.Clip(status.Warnings), err.Error())
	}
	status.Elapsed = now.Sub(j.submitted)
	j.retire(status)
}

func (j *job) retire(status protocol.Status) {
	j.sched.record(endRecord(status))
	j.sched.moveToEnded(status)
	j.sched.act(Announce{status, j.listAttempts()})
}
