package scheduler

import (
	"math"
	"time"

	"sluice/internal/protocol"
)

// This file has the reasons for which a job waits without running anything: late input, and retry_wait.

// InputMissing reports progress on AwaitInput: why the job is still waiting.
func (s *Scheduler) InputMissing(now time.Time, jobID, reason string) {
	s.now = now
	s.jobByID[jobID].missingInput = reason
}

// WaitsForInput reports whether a job has found its input missing, and holds its output's lock while it waits.
func (s *Scheduler) WaitsForInput(jobID string) bool {
	j := s.jobByID[jobID]
	return j != nil && j.missingInput != ""
}

// InputAwaited answers AwaitInput. The job goes on to lock its output, or fails with err.
func (s *Scheduler) InputAwaited(now time.Time, jobID string, err error) {
	s.now = now
	j := s.jobByID[jobID]
	j.awaitingInput, j.missingInput = false, ""
	if err != nil || j.failure != nil {
		s.Settled(now, jobID, err)
		return
	}
	j.askToBegin()
}

// start takes a job's first step: waiting for its input if the plan asks for that, or else locking its output.
func (j *job) start() {
	if j.plan.WaitForInput == 0 || j.failure != nil {
		j.askToBegin()
		return
	}
	j.awaitingInput = true
	j.sched.act(AwaitInput{j.id, j.plan, j.inputDeadline()})
}

func (j *job) inputDeadline() time.Time { return j.submitted.Add(j.plan.WaitForInput) }

// retryTime returns when the task may run again: retry_wait after its first failure, and twice as long after each further
// one. It depends only on past attempts, so a new coordinator keeps to it.
func (t *task) retryTime() time.Time {
	wait := t.stage.job.plan.RetryWait
	if wait == 0 || len(t.past) == 0 || t.past[len(t.past)-1].state != protocol.AttemptFailed {
		return time.Time{}
	}
	failures := countFunc(t.past, func(a *attempt) bool { return a.state == protocol.AttemptFailed })
	last := t.past[len(t.past)-1]
	return last.started.Add(last.lasted).Add(Backoff(wait, failures))
}

// Backoff returns the pause after so many failures: first after one, and double for each further one.
func Backoff(first time.Duration, failures int) time.Duration {
	return time.Duration(min(math.Ldexp(float64(first), failures-1), math.MaxInt64/2))
}

// releaseDelayed queues the tasks whose retry_wait is over.
func (q *queue) releaseDelayed(s *Scheduler) {
	delayed := q.delayed
	q.delayed = nil
	for _, t := range delayed {
		q.add(t)
		s.tasksReady = s.tasksReady || t.queued != delayedRetry
	}
}

// clock formats a time in the job's time zone.
func (j *job) clock(at time.Time) string {
	return at.In(j.plan.RunTime.Location()).Format("2006-01-02 15:04:05 MST")
}
