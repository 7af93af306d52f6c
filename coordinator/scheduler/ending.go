package scheduler

import (
	"slices"
	"time"

	"sluice/internal/gate"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// Notify asks for a job's last status to be posted, if To wants it. Answer with Notified. It is asked
// again if the coordinator stops first, so a post may come twice but is never forgotten.
type Notify struct {
	To     *plan.Notify
	Status protocol.Status
}

func (Notify) action() {}

// finish stops a job whose work is done. It will be published if its conditions hold.
func (j *job) finish() {
	if failure := gate.Check(j.plan.Expect, j.totals()); failure != nil {
		j.fail(failure)
		return
	}
	j.stop()
}

// conclude retires a job that has ended, once it has notified: whoever follows it then hears of a
// post that failed, and a local run stays until the post is made.
func (j *job) conclude(status protocol.Status) {
	if j.notify == nil {
		j.retire(status)
		return
	}
	j.last = &status
	j.sched.record(j.notifyingRecord())
	j.askToNotify()
}

func (j *job) notifyingRecord() Record {
	return Record{Kind: JobNotifying, Job: j.id, Time: j.sched.now, Status: (*protocol.FullStatus)(j.last)}
}

func (j *job) askToNotify() { j.sched.act(Notify{j.notify, *j.last}) }

// Notified answers Notify. An error is only a warning.
func (s *Scheduler) Notified(now time.Time, jobID string, err error) {
	s.now = now
	j := s.jobByID[jobID]
	status := *j.last
	if err != nil && !slices.Contains(status.Warnings, err.Error()) {
		status.Warnings = append(slices.Clip(status.Warnings), err.Error())
	}
	status.Elapsed = now.Sub(j.submitted)
	j.retire(status)
}

func (j *job) retire(status protocol.Status) {
	j.sched.record(endRecord(status))
	j.sched.remember(status)
	j.sched.act(Announce{status, j.listAttempts()})
	j.sched.tickSchedules()
}
