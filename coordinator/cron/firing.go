package cron

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const (
	// A time that is noticed within onTime does not count as missed. That is longer than a failover takes.
	onTime = time.Minute
	// maxQueued bounds a schedule's queue. The oldest times are dropped.
	maxQueued = 1000
	// refireAfter is the wait before a failed Fire is repeated.
	refireAfter = 10 * time.Second
	// maxRunError is how many characters of a run's error its schedule keeps.
	maxRunError = 500
)

// A Fire action asks for a schedule's Plan to be bound to the time At, and stored. Answer with Fired.
type Fire struct {
	Schedule, Plan string
	At             time.Time
	// Job is the ID that the run will have.
	Job string
}

// Tick queues the times that have come, and starts a run for each idle schedule that has one.
func (t *Table) Tick(now time.Time) {
	t.now = now
	for _, sc := range t.sorted() {
		sc.tick()
	}
}

func (sc *schedule) tick() {
	sc.noteEnd()
	sc.queueDue()
	if sc.Paused || sc.Running != nil || len(sc.Queue) == 0 || sc.firing.Job != "" || sc.table.now.Before(sc.refireAt) {
		return
	}
	at := sc.Queue[0]
	id := uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "sluice:schedule/%d/%d/%s", sc.Added.UnixNano(), at.Unix(), sc.Name))
	sc.firing = Fire{Schedule: sc.Name, Plan: sc.Plan, At: at, Job: id.String()}
	sc.table.out.Actions = append(sc.table.out.Actions, sc.firing)
}

// noteEnd records the result of the schedule's run, if that has ended.
func (sc *schedule) noteEnd() {
	if sc.Running == nil {
		return
	}
	if status, known := sc.table.jobs.Status(sc.table.now, sc.Running.ID); !known || status.State.Ended() {
		sc.endRun(status.State, status.Error)
	}
}

func (sc *schedule) endRun(state protocol.State, failure *fault.Error) {
	last := &protocol.ScheduledRun{At: sc.Running.At, ID: sc.Running.ID, State: state}
	if failure != nil {
		last.Error = fmt.Sprintf("%.*s", maxRunError, failure.Message)
	}
	sc.Running, sc.Last = nil, last
	sc.save()
}

// queueDue queues the times that have come.
func (sc *schedule) queueDue() {
	now := sc.table.now
	if sc.Paused || now.Before(sc.next) {
		return
	}
	busy := sc.Running != nil || len(sc.Queue) > 0
	for _, at := range sc.due() {
		// overlap = "skip" does not apply to missed times: catch_up has already chosen those.
		if busy && sc.Rule.SkipOverlap && now.Sub(at) < onTime {
			sc.Skipped++
		} else {
			sc.Queue = append(sc.Queue, at)
		}
	}
	if excess := len(sc.Queue) - maxQueued; excess > 0 {
		sc.Queue, sc.Skipped = slices.Delete(sc.Queue, 0, excess), sc.Skipped+excess
	}
	sc.advanceCursor(now)
	sc.save()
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
		sc.Cursor, sc.next = now.Round(0), sc.cron.Next(now)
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
	sc.Queue = slices.DeleteFunc(sc.Queue, fire.At.Equal)
	sc.Running = &protocol.ScheduledRun{At: fire.At, ID: fire.Job, State: protocol.Running}
	run := *job
	run.Notify = sc.Notify
	if err := t.jobs.Submit(now, protocol.Submission{ID: fire.Job, Plan: planName}, &run); err != nil {
		sc.endRun(protocol.Failed, fault.From(err))
		return
	}
	sc.save()
}
