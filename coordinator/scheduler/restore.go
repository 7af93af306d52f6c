package scheduler

import (
	"fmt"
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// Plans returns the names of the plan blobs that Restore needs.
func Plans(records []JournalRecord) []string {
	var names []string
	for _, record := range records {
		if record.Kind == JobSubmitted {
			names = append(names, record.Plan)
		}
	}
	return names
}

// Restore replays the records since the last snapshot into a new Scheduler, and repeats the actions that were never
// answered. A job whose plan is missing from plans fails.
//
// The restored jobs get no new attempts until each executor that was live has reported what it is running, or has been
// silent for LostAfter.
func (s *Scheduler) Restore(now time.Time, records []JournalRecord, plans map[string]*plan.Job) error {
	s.restoreNodes(now, records)
	s.replaying = true
	r := replay{Scheduler: s, plans: plans}
	for _, record := range records {
		s.now = record.Time
		if err := r.apply(record); err != nil {
			return fmt.Errorf("restore job %s from its record %q: %w", record.Job, record.Kind, err)
		}
		s.out = Effects{}
	}
	s.now, s.lastTick, s.replaying, s.out.Actions = now, now, false, r.announcements

	for _, id := range r.planless {
		status := protocol.Status{ID: id, State: protocol.Failed, Error: fault.New(fault.Final, "the job's plan was lost")}
		s.record(endRecord(status))
		s.moveToEnded(status)
		s.act(Announce{Status: status})
	}
	for _, e := range s.executors {
		e.nudged = false
	}
	for _, j := range s.jobs {
		j.resume()
	}
	if s.unreported == 0 {
		s.resumeScheduling()
	}
	return nil
}

func (s *Scheduler) restoreNodes(now time.Time, records []JournalRecord) {
	for _, record := range records {
		s.now = record.Time
		switch {
		case record.Kind != NodeChanged || record.Node == nil:
		case record.Node.Removed:
			s.unregister(record.Node.Name)
		default:
			s.register(*record.Node)
		}
	}
	for _, e := range s.executors {
		if e.live() {
			e.lastHeartbeat, e.unreported = now, true
			s.unreported++
		}
	}
	s.updateSchedulable()
}

func (j *job) resume() {
	s := j.sched
	if j.state == ended {
		j.askToNotify()
		return
	}
	if j.state == beginning {
		j.restored, j.resuming = false, false
		j.start()
		return
	}
	j.stoppedWork = s.now
	s.act(Resume{j.id, j.plan.Output})
	for _, st := range j.stages {
		if st.state == storing && j.state == running {
			st.askToStore()
		}
	}
}

// A replay applies records by calling the same methods that produced them.
type replay struct {
	*Scheduler
	plans map[string]*plan.Job
	// planless lists the unfinished jobs whose plans are missing.
	planless      []string
	announcements []Action
}

func (r *replay) apply(record JournalRecord) error {
	j := r.jobByID[record.Job]
	switch {
	case record.Kind == JobSubmitted:
		return r.submit(record)
	case record.Kind == JobEnded && record.Status != nil:
		status := protocol.Status(*record.Status)
		if j != nil {
			r.announcements = append(r.announcements, Announce{status, j.listAttempts()})
		}
		r.planless = slices.DeleteFunc(r.planless, func(id string) bool { return id == status.ID })
		r.moveToEnded(status)
	case j == nil:
	case record.Kind == JobSaved:
		return j.load(record.Saved)
	case record.Kind == JobStaged:
		j.begin(record.Staging)
	case record.Kind == JobFailing:
		j.fail(record.Error)
	case record.Kind == JobCommitting:
		j.state = committing
	case record.Kind == JobNotifying && record.Status != nil:
		j.state, j.notifying = ended, (*protocol.Status)(record.Status)
	case record.Kind == ResultStored && record.Stage >= 0 && record.Stage < len(j.stages):
		j.stages[record.Stage].stored(record.Result)
	default:
		return r.applyToTask(record)
	}
	return nil
}

func (r *replay) submit(record JournalRecord) error {
	jobPlan := r.plans[record.Plan]
	if jobPlan == nil {
		r.planless = append(r.planless, record.Job)
		return nil
	}
	j, err := r.addJob(protocol.Submission{ID: record.Job, Plan: record.Plan}, jobPlan)
	if err == nil {
		j.restored, j.resuming, j.notify = true, true, record.Notify
	}
	return err
}

func (r *replay) applyToTask(record JournalRecord) error {
	t := r.findTask(record.Attempt.AttemptID)
	switch {
	case t == nil:
		return errInconsistent
	case record.Kind == AttemptWon && record.Outcome != nil && !t.done:
		t.won(t.restoreAttempt(record.Attempt), record.Outcome, record.Unavailable)
	case record.Kind == AttemptFailed:
		t.failed(t.restoreAttempt(record.Attempt), record.Error)
	case record.Kind == AttemptLost:
		t.lost(t.restoreAttempt(record.Attempt), record.Error, maxLosses)
	case record.Kind == AttemptStopped:
		t.restoreAttempt(record.Attempt).stop()
	case record.Kind == AttemptPreempted:
		t.restoreAttempt(record.Attempt).giveWay(record.Error)
	case record.Kind == OutputWithdrawn && t.done:
		t.stage.withdraw(t, record.Error, record.ExecutorLost)
	case record.Kind == OutputReturned && t.winner != nil && !t.done:
		t.stage.reinstate(t)
	default:
		return errInconsistent
	}
	return nil
}

var errInconsistent = fault.New(fault.Final, "it does not fit the records before it")

// restoreAttempt recreates an attempt that has ended. If its executor has since been replaced, it gets a placeholder.
func (t *task) restoreAttempt(record AttemptRecord) *attempt {
	s := t.stage.job.sched
	e := s.executorByName[record.Executor]
	if e == nil || e.incarnation != record.Incarnation {
		e = &executor{sched: s, name: record.Executor, incarnation: record.Incarnation, machine: protocol.Machine{Address: record.Address}, lost: "is gone"}
	}
	attempts := t.attempts
	a := t.newAttempt(e, record.AttemptID)
	a.round, a.index, a.started, a.waited = record.Round, record.Index, record.Started, record.Waited
	a.lasted, a.partition = record.Lasted, record.Partition
	if a.round != t.group.round {
		t.attempts = attempts // An attempt from an earlier round does not use up a number in this one.
	}
	return a
}
