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

// DateEnded is called when the date in a watched schedule's output has ended; last is its final second. If that date has input, it gets
// a closing run, which takes in the changes since its latest run, or is skipped.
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

// queueChange queues a run if the input differs from what the last such run started with. It waits until the schedule is
// idle, so any number of changes during a run lead to one more.
func (sc *schedule) queueChange() {
	now := sc.table.now.Round(0)
	tooSoon := now.Sub(sc.InputRunAt).Abs() < sc.minInterval // The clock may have been set back.
	if sc.inputVersion == "" || sc.inputVersion == sc.InputVersion || sc.missingInput != "" || tooSoon {
		return
	}
	// The change may be the fix, so a pending retry need not wait. The retry keeps its own date, so the change is also queued.
	if sc.RetryAt.After(now) && sc.retriedVersion != sc.inputVersion {
		sc.RetryAt, sc.retriedVersion = now, sc.inputVersion
	}
	if sc.busy() {
		return
	}
	sc.Queue, sc.InputVersion, sc.InputRunAt = append(sc.Queue, now), sc.inputVersion, now
	sc.save()
}
