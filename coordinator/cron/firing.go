package cron

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"sluice/coordinator/scheduler"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const (
	// A scheduled time that is noticed within onTime does not count as missed. It is longer than a failover takes.
	onTime = time.Minute
	// maxQueued bounds a schedule's queue. The oldest times are dropped.
	maxQueued = 1000
	// refireAfter is the wait before trying again to start a run that could not be started.
	refireAfter = 10 * time.Second
	// A failed run is resumed after the job's retry_wait, but at least minRetryWait. The pause doubles for each further retry.
	minRetryWait = 5 * time.Second
)

// A Fire action asks the coordinator to fill in the dates of a schedule's Plan for the time At, and to store the
// resulting plan. Answer with Fired.
type Fire struct {
	Schedule, Plan string
	At             time.Time
	// Job is the ID that the run will have.
	Job string
	// Retry is how many runs for this time have failed. A retry resumes the last of them.
	Retry int
}

// Tick queues the scheduled times that are due. Each schedule that has a queued time and no run under way then starts
// a run.
func (t *Table) Tick(now time.Time) {
	t.now = now
	for _, sc := range t.sorted() {
		sc.tick()
	}
}

func (sc *schedule) tick() {
	sc.noteEnd()
	sc.updateWatch()
	sc.queueDue()
	sc.queueChange()
	now := sc.table.now
	if sc.Running != nil || sc.firing.Job != "" || now.Before(sc.refireAt) {
		return
	}
	switch {
	case len(sc.Resumes) > 0 && sc.RetryAt.IsZero(): // A retry that is due needs Last, which another run would replace.
		run := sc.Resumes[0]
		sc.firing = Fire{Schedule: sc.Name, Plan: sc.Plan, At: run.At, Retry: run.Retry, Job: run.ID}
		sc.table.act(sc.firing)
	case sc.Paused || now.Before(sc.RetryAt):
	case !sc.RetryAt.IsZero():
		sc.fire(sc.Last.At, sc.Last.Retry+1)
	case len(sc.Queue) > 0:
		sc.fire(sc.Queue[0], 0)
	}
}

// queueResume queues one more run for the time of a failed run, ahead of other times and even if the schedule is paused. It
// replaces any retry of that time, and is not retried itself. Asking twice is harmless.
func (sc *schedule) queueResume(failed protocol.ScheduledRun) {
	id := uuid.NewSHA1(uuid.NameSpaceURL, []byte("sluice:resume/"+failed.ID)).String()
	sameTime := func(run protocol.ScheduledRun) bool { return run.At.Equal(failed.At) }
	switch {
	case slices.ContainsFunc(sc.Resumes, sameTime), sc.Running != nil && sameTime(*sc.Running), sc.firing.At.Equal(failed.At), sc.Last != nil && sc.Last.ID == id:
		return
	case sc.Last != nil && sameTime(*sc.Last):
		sc.RetryAt = time.Time{}
	}
	sc.Resumes = append(sc.Resumes, protocol.ScheduledRun{At: failed.At, ID: id, Retry: max(1, sc.Rule.Retries)})
	sc.save()
	sc.tick()
}

// busy reports whether a run is under way, queued or due for a retry.
func (sc *schedule) busy() bool {
	return sc.Running != nil || len(sc.Queue) > 0 || len(sc.Resumes) > 0 || !sc.RetryAt.IsZero()
}

// fire asks for a run. Its ID depends only on journaled state, so a new coordinator chooses the same.
func (sc *schedule) fire(at time.Time, retry int) {
	name := fmt.Appendf(nil, "sluice:schedule/%d/%d/%s", sc.Added.UnixNano(), at.Unix(), sc.Name)
	if retry > 0 || at.Nanosecond() > 0 {
		name = fmt.Appendf(name, "\x00%d/%d", at.Nanosecond(), retry)
	}
	sc.firing = Fire{Schedule: sc.Name, Plan: sc.Plan, At: at, Retry: retry, Job: uuid.NewSHA1(uuid.NameSpaceURL, name).String()}
	sc.table.act(sc.firing)
}

// noteEnd records the result of the schedule's run, if that has ended.
func (sc *schedule) noteEnd() {
	if sc.Running == nil {
		return
	}
	if status, known := sc.table.jobs.Status(sc.table.now, sc.Running.ID); !known || status.State.Ended() {
		sc.endRun(status)
	}
}

func (sc *schedule) endRun(status protocol.Status) {
	last := *sc.Running
	last.State, last.Error = status.State, status.ErrorSummary()
	if status.Retryable() && last.Retry < sc.Rule.Retries {
		sc.RetryAt = sc.table.now.Round(0).Add(scheduler.Backoff(max(sc.retryWait, minRetryWait), last.Retry+1))
	} else if sc.Rule.OnInput && sc.FinalError == "" && status.Error != nil && status.Error.InputChanged {
		sc.FinalError = "not reported" // ChangeReruns suppressed this alert, so the next failure must not count as a repeat of it.
	} else {
		sc.FinalError = last.Error
	}
	if status.Error != nil && status.Error.Class == fault.Locked && sc.RetryAt.IsZero() { // Another run held the output's lock, so this one never read the changed input. Forgetting the input's version makes the same change start a run again.
		sc.InputVersion, sc.refireAt = "", sc.table.now.Add(refireAfter)
	}
	sc.Running, sc.Last = nil, &last
	sc.save()
}

// notifyFor returns the Notify of a run.
func (sc *schedule) notifyFor(fire Fire) *plan.Notify {
	if sc.Notify == nil {
		return nil
	}
	to := *sc.Notify
	to.RetryFollows = fire.Retry < sc.Rule.Retries
	// Pass on the previous run's error, so that a repeat of it need not be sent. Otherwise a broken job would raise an
	// alert for every line added to its input.
	if sc.Rule.OnInput {
		to.LastError, to.ChangeReruns = sc.FinalError, sc.FinalError == ""
	}
	return &to
}

// queueDue queues the times that have come.
func (sc *schedule) queueDue() {
	now := sc.table.now
	if sc.Paused || sc.Rule.Cron == "" || now.Before(sc.next) {
		return
	}
	busy := sc.busy()
	for _, at := range sc.due() {
		// overlap = "skip" applies only to runs that are on time. For missed times, catch_up has already decided which
		// run.
		if busy && sc.Rule.SkipOverlap && now.Sub(at) < onTime {
			sc.Skipped++
		} else {
			sc.Queue = append(sc.Queue, at)
		}
	}
	sc.trimQueue()
	sc.advanceCursor(now)
	sc.save()
}

func (sc *schedule) trimQueue() {
	if excess := len(sc.Queue) - maxQueued; excess > 0 {
		sc.Queue, sc.Skipped = slices.Delete(sc.Queue, 0, excess), sc.Skipped+excess
	}
}

// due returns the times since the cursor that catch_up allows to run.
func (sc *schedule) due() []time.Time {
	now, after := sc.table.now, sc.Cursor
	if sc.Rule.CatchUp == nil {
		return sc.cron.Latest(1, after, now)
	}
	if oldest := now.Add(-max(*sc.Rule.CatchUp, onTime-time.Nanosecond)).Add(-time.Nanosecond); oldest.After(after) {
		after = oldest
	}
	return sc.cron.Latest(maxQueued, after, now)
}

func (sc *schedule) advanceCursor(now time.Time) {
	if now.After(sc.Cursor) {
		sc.Cursor = now.Round(0)
		if sc.Rule.Cron != "" {
			sc.next = sc.cron.Next(now)
		}
	}
}

// Fired answers Fire with the bound plan and the name of its blob, or with an error. The answer is ignored if the schedule
// has since been updated, paused or removed.
func (t *Table) Fired(now time.Time, fire Fire, planName string, job *plan.Job, err error) {
	t.now = now
	sc := t.byName[fire.Schedule]
	if sc == nil || sc.firing.Job != fire.Job || sc.Plan != fire.Plan {
		return
	}
	sc.firing, sc.startError = Fire{}, ""
	if err != nil {
		sc.startError, sc.refireAt = err.Error(), now.Add(refireAfter)
		return
	}
	sc.Queue, sc.RetryAt = slices.DeleteFunc(sc.Queue, fire.At.Equal), time.Time{}
	sc.Resumes = slices.DeleteFunc(sc.Resumes, func(run protocol.ScheduledRun) bool { return run.ID == fire.Job })
	sc.Running = &protocol.ScheduledRun{At: fire.At, ID: fire.Job, State: protocol.Running, Retry: fire.Retry}
	run := *job
	run.Notify = sc.notifyFor(fire)
	if err := t.jobs.Submit(now, protocol.Submission{ID: fire.Job, Plan: planName}, &run); err != nil {
		sc.endRun(protocol.Status{State: protocol.Failed, Error: fault.From(err)})
		return
	}
	sc.save()
}
