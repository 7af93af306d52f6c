package cron

import (
	"time"

	"sluice/coordinator/scheduler"
)

// A Watch action asks for the input of a schedule's Plan to be watched, until a scheduler.Cancel of Key or another Watch
// with that Key. Report its version at the start and after each change, with InputSeen.
//
// If the output has a date, also report each date that ends after Since, in order, with DateEnded.
type Watch struct {
	Key, Schedule, Plan string
	Since               time.Time
}

// DateEnded reports that the period of a watched schedule's output, such as a day, is over. last is the period's final
// second. If the period has input, one more run is queued for it, to include the changes since its latest run.
func (t *Table) DateEnded(now time.Time, watch Watch, last time.Time, hasInput bool) {
	t.now = now
	sc := t.byName[watch.Schedule]
	if sc == nil || sc.watch != watch || last.Before(sc.WatchedSince.Truncate(time.Second)) {
		return
	}
	sc.WatchedSince = last.Add(time.Second)
	if hasInput {
		sc.Queue = append(sc.Queue, last)
		sc.trimQueue()
	}
	sc.save()
	sc.tick()
}

// InputSeen reports the version of a watched schedule's input. missing, if not empty, says why no run can use it yet.
func (t *Table) InputSeen(now time.Time, watch Watch, version, missing string) {
	t.now = now
	if sc := t.byName[watch.Schedule]; sc != nil && sc.watch == watch {
		sc.inputVersion, sc.missingInput = version, missing
		sc.tick()
	}
}

// updateWatch starts or stops watching the input, as the schedule's state requires.
func (sc *schedule) updateWatch() {
	if !sc.Rule.OnInput || sc.Paused {
		sc.stopWatching()
	} else if sc.watch == (Watch{}) {
		if sc.WatchedSince.IsZero() {
			sc.WatchedSince = sc.table.now.Round(0)
			sc.save()
		}
		sc.watch = Watch{Key: "schedule " + sc.Name, Schedule: sc.Name, Plan: sc.Plan, Since: sc.WatchedSince}
		sc.table.act(sc.watch)
	}
}

func (sc *schedule) stopWatching() {
	if sc.watch != (Watch{}) {
		sc.table.act(scheduler.Cancel{Key: sc.watch.Key})
		sc.watch, sc.inputVersion, sc.missingInput = Watch{}, "", ""
	}
}

// queueChange queues a run if the input has changed since the last run that a change started. It queues none while the
// schedule is busy, so any number of changes during a run lead to just one more run.
func (sc *schedule) queueChange() {
	now := sc.table.now.Round(0)
	tooSoon := now.Sub(sc.InputRunAt).Abs() < sc.minInterval // The clock may have been set back.
	if sc.inputVersion == "" || sc.inputVersion == sc.InputVersion || sc.missingInput != "" || tooSoon {
		return
	}
	// The changed input may fix the failure, so bring a pending retry forward. That retry runs for its original date,
	// so the change still gets a run of its own afterwards.
	if sc.RetryAt.After(now) && sc.retriedVersion != sc.inputVersion {
		sc.RetryAt, sc.retriedVersion = now, sc.inputVersion
	}
	if sc.busy() {
		return
	}
	sc.Queue, sc.InputVersion, sc.InputRunAt = append(sc.Queue, now), sc.inputVersion, now
	sc.save()
}
