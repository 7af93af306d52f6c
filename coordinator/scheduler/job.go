package scheduler

import (
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// stopGrace bounds the wait for a job's attempts to stop, so that a process stuck in the kernel cannot keep the job from
// ending. It is well above the time that a command gets to exit.
const stopGrace = 30 * time.Second

// A jobState is a phase in a job's life. A job only moves down this list. Snapshots store the numbers.
type jobState int

const (
	beginning  jobState = iota // It waits for late input, or its output is being locked and staged.
	running                    // Its tasks run.
	stopping                   // It has failed or finished, and waits for its attempts to stop.
	committing                 // Its output is being published.
	aborting                   // Its staged output is being removed.
	ended                      // It is waiting for its notification to be sent.
)

type job struct {
	sched    *Scheduler
	id       string
	plan     *plan.Job
	planName string
	staging  string
	stages   []*stage
	loops    []*loop
	pool     *pool
	account

	state                  jobState
	submitted, stoppedWork time.Time
	// failure is the first error. A job that has one is never published.
	failure *fault.Error
	// restored is set if an earlier coordinator accepted the job. The field `resuming` is set until this coordinator
	// has taken over the job's output.
	restored, resuming bool
	// awaitingInput is set while AwaitInput is unanswered, and missingInput says why. inputWait is how long that took.
	awaitingInput bool
	missingInput  string
	inputWait     time.Duration
	// started is set once the job has had an attempt. live counts the attempts that may still be running.
	started bool
	live    int
	// hasPreempted is set once other jobs have given way to it. It is not journaled.
	hasPreempted bool
	// lastAssigned is the serial number of the job's latest attempt, for taking turns with other jobs.
	lastAssigned int

	warnings    warnings
	commandTime time.Duration
	spent       protocol.TimeSpent
	// extras holds the finished rounds' files from $SLUICE_OUTPUT_DIR, and their lists of skipped lines. taskFiles
	// counts the first kind.
	extras    []plan.Part
	taskFiles int
	// leftOut lists the unfinished last lines that listings found in the input.
	leftOut    plan.LeftOut
	provenance provenance
	// removed lists the old outputs that keep_outputs removed after the commit.
	removed []string

	notify *plan.Notify
	// notifying is the final status, while its notification is being sent.
	notifying *protocol.Status
}

func (s *Scheduler) addJob(submission protocol.Submission, jobPlan *plan.Job) (*job, error) {
	if len(jobPlan.Stages) == 0 {
		return nil, fault.New(fault.Refused, "the job has no steps")
	}
	j := &job{sched: s, id: submission.ID, plan: jobPlan, planName: submission.Plan, submitted: s.now, notify: jobPlan.Notify}
	for index := range jobPlan.Stages {
		st, err := newStage(j, index)
		if err != nil {
			return nil, err
		}
		j.stages = append(j.stages, st)
		if st.endsLoop() {
			if err := j.addLoop(st); err != nil {
				return nil, err
			}
		}
	}
	for _, warning := range jobPlan.Warnings {
		j.warnings.add(warning)
	}
	s.jobs = append(s.jobs, j)
	s.jobByID[j.id] = j
	j.joinPool()
	return j, nil
}

func (j *job) askToBegin() {
	j.sched.act(Begin{j.id, j.plan.Output, j.plan.CheckpointName(), j.plan.Resume})
}

// Began answers Begin or Resume: attempts may write under staging.
func (s *Scheduler) Began(now time.Time, jobID, staging string) {
	s.now = now
	j := s.jobByID[jobID]
	if j.state == beginning {
		j.begin(staging)
		return
	}
	j.resuming = false
	if j.state == committing {
		j.askToCommit()
	}
	j.commitOrAbortIfStopped()
}

func (j *job) begin(staging string) {
	j.state, j.staging = running, staging
	if j.plan.WaitForInput > 0 {
		j.inputWait = j.sched.now.Sub(j.submitted)
	}
	j.record(JournalRecord{Kind: JobStaged, Staging: staging})
	if j.failure != nil {
		j.stop()
		return
	}
	j.advance()
}

// Skipped answers Begin when a finished output already exists and the job need not run.
func (s *Scheduler) Skipped(now time.Time, jobID string) {
	s.now = now
	s.jobByID[jobID].end(protocol.Skipped)
}

// Settled answers Commit, Abort, or a Begin or Resume that failed. The job ends.
func (s *Scheduler) Settled(now time.Time, jobID string, err error) {
	s.now = now
	j := s.jobByID[jobID]
	if err != nil && j.failure == nil && !j.provenance.UpToDate {
		j.failure = fault.From(err)
	} else if err != nil && j.state == aborting {
		j.warnings.add("the unfinished output could not be removed: " + err.Error())
	}
	if j.provenance.UpToDate {
		j.end(protocol.Skipped)
	} else {
		j.end(protocol.Succeeded)
	}
}

// Swept reports what keep_outputs did after a Commit. Call it before Settled.
func (s *Scheduler) Swept(jobID string, removed, warnings []string) {
	j := s.jobByID[jobID]
	j.removed = removed
	j.warnings.add(warnings...)
}

// advance opens the stages whose inputs are ready, or finishes the job if all are done.
func (j *job) advance() {
	if !slices.ContainsFunc(j.stages, (*stage).incomplete) {
		j.finish()
		return
	}
	j.discardUnneeded()
	for _, st := range j.stages {
		if st.state == waiting && st.ready() {
			st.open()
		}
	}
}

// fail makes the job end without publishing. It does nothing if the job has already failed or is committing.
func (j *job) fail(failure *fault.Error) {
	if j.failure != nil || j.state >= committing {
		return
	}
	j.failure = failure
	j.record(JournalRecord{Kind: JobFailing, Error: failure})
	if j.state == running {
		j.stop()
	} else if j.awaitingInput {
		j.sched.act(Cancel{j.id})
	}
}

func (j *job) stop() {
	j.state, j.stoppedWork = stopping, j.sched.now
	j.stopAttempts()
	j.commitOrAbortIfStopped()
}

func (j *job) stopAttempts() {
	for _, st := range j.stages {
		st.stopAttempts()
	}
}

// commitOrAbortIfStopped commits or aborts a stopping job, once nothing writes to its staging folder.
func (j *job) commitOrAbortIfStopped() {
	if j.state != stopping || j.resuming || j.awaitsReports() || (j.live > 0 && j.sched.now.Sub(j.stoppedWork) < stopGrace) {
		return
	}
	if j.failure != nil || j.provenance.UpToDate {
		j.state = aborting
		j.sched.act(Abort{j.id})
		return
	}
	j.state = committing
	j.record(JournalRecord{Kind: JobCommitting})
	j.askToCommit()
}

func (j *job) askToCommit() {
	j.sched.act(Commit{j.id, j.outputParts(), j.totals(), j.leftOut, j.plan.CheckpointName(), j.origin(), j.plan})
}

// end ends the job in the given state, or as failed or killed if it has a failure.
func (j *job) end(state protocol.State) {
	if j.failure != nil {
		state = protocol.Failed
		if j.failure.Class == fault.Killed {
			state = protocol.Killed
		}
	}
	j.state, j.missingInput = ended, ""
	j.stopAttempts()
	j.notifyThenRetire(j.finalStatus(state))
}

func endRecord(status protocol.Status) JournalRecord {
	return JournalRecord{Kind: JobEnded, Job: status.ID, State: status.State, Error: status.Error, Status: (*protocol.FullStatus)(&status)}
}

func (j *job) tick() {
	// The wait for input does not count against the timeout.
	timed := j.state == running || (j.state == beginning && j.plan.WaitForInput == 0)
	if timeout := j.plan.Timeout; timeout > 0 && timed && j.sched.now.Sub(j.submitted)-j.inputWait >= timeout {
		j.fail(j.timedOut())
	}
	j.commitOrAbortIfStopped()
	for _, st := range j.stages {
		if !st.active() {
			continue
		}
		for _, g := range st.openGroups() {
			g.queue.releaseDelayed(j.sched)
		}
		if st.state != executing {
			continue
		}
		st.makeRoomForMaps()
		st.recallStuck()
		if j.plan.Speculate {
			st.maps.findStragglers(j.sched)
			st.reduces.findStragglers(j.sched)
		}
	}
}

func (j *job) timedOut() *fault.Error {
	if what := j.waitingFor(j.sched.now); what != "" {
		return fault.New(fault.Final, "timed out after %s, while waiting for %s", j.plan.Timeout, what).
			WithNext("provide what it waited for, or raise timeout")
	}
	return fault.New(fault.Final, "timed out after %s", j.plan.Timeout).WithNext("raise timeout")
}

func (j *job) record(record JournalRecord) {
	record.Job = j.id
	j.sched.record(record)
}
