package scheduler

import (
	"slices"
	"time"

	"sluice/internal/protocol"
)

// finish stops a job whose work is done. It will be published if its conditions hold.
func (j *job) finish() {
	if failure := checkExpect(j.plan.Expect, j.totals()); failure != nil {
		j.fail(failure)
		return
	}
	j.stop()
}

// notifyThenRetire retires a job that has ended, once it has notified: whoever follows it then hears of a
// post that failed, and a local run stays until the post is made.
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

func (j *job) askToNotify() { j.sched.act(Notify{j.notify, *j.notifying}) }

// Notified answers Notify. An error is only a warning.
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
