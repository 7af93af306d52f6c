package cron

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

func TestAFailedRunIsRetriedBeforeTheNextTimeAcrossRestarts(t *testing.T) {
	r := newCronRig(t, "UTC", "2026-01-01", plan.Schedule{Cron: "@hourly", Retries: 2, CatchUp: new(time.Hour)})
	r.job.RetryWait, r.failure = 25*time.Minute, fault.New(fault.Failed, "it broke")
	r.add("slow retries")
	r.pass(84 * time.Minute)
	r.expect("01T01:00Z")
	r.outage(2 * time.Minute)
	r.expect("01T01:00Z 01T01:00Z")
	r.journal = r.Snapshot(r.clock)
	r.outage(45 * time.Minute) // The second pause is 50 minutes, and 02:00 waits behind it.
	r.expect("01T01:00Z 01T01:00Z")
	r.pass(10 * time.Minute)
	r.expect("01T01:00Z 01T01:00Z 01T01:00Z 01T02:00Z")
	var heldBack []bool
	for _, notify := range r.notified {
		heldBack = append(heldBack, notify.RetryFollows)
	}
	if !slices.Equal(heldBack, []bool{true, true, false, true}) {
		t.Errorf("the alerts that were held back are %v", heldBack)
	}
}

func TestAFailedRunIsResumedOnceOnRequestEvenWhilePaused(t *testing.T) {
	r := newCronRig(t, "UTC", "2026-01-01", plan.Schedule{Cron: "@hourly"})
	r.pass(90 * time.Minute)
	request := protocol.ScheduleRequest{Verb: protocol.ResumeRun, Name: "n", Run: *r.List()[0].Last}
	r.pass(time.Hour)
	r.tell(protocol.PauseSchedule)
	r.Change(r.clock, request)
	r.Change(r.clock, request)
	r.write()
	r.outage(time.Minute)
	r.Change(r.clock, request)
	r.pass(time.Hour)
	r.expect("01T01:00Z 01T02:00Z 01T01:00Z")
	for _, run := range []protocol.ScheduledRun{request.Run, *r.List()[0].Last} {
		if job := (protocol.Job{Status: protocol.FullStatus{ID: run.ID}}); !job.IsScheduled() {
			t.Errorf("%s does not count as a run of its schedule", run.ID)
		}
	}
}

func TestARefusedRunIsNotRetried(t *testing.T) {
	r := newCronRig(t, "UTC", "2026-01-01", plan.Schedule{Cron: "@hourly", Retries: 2})
	r.pass(90 * time.Minute)
	r.expect("01T01:00Z")
}

func (r *cronRig) see(version, missing string) {
	r.InputSeen(r.clock, r.byName["n"].watch, version, missing)
	r.write()
	r.settle()
}

func TestChangesOfInputStartRuns(t *testing.T) {
	r := newCronRig(t, "UTC", "2026-01-01", plan.Schedule{OnInput: true})
	r.job.MinInterval = new(10 * time.Minute)
	r.add("paced")
	expectRuns := func(want int, when string) {
		t.Helper()
		if len(r.ran) != want {
			t.Fatalf("%s: there were %d runs, want %d", when, len(r.ran), want)
		}
	}
	r.see("none", "nothing there")
	r.pass(time.Hour)
	expectRuns(0, "with the input missing")

	r.holding = true
	for change := range 5 {
		r.see(fmt.Sprint(change), "")
		r.pass(time.Hour)
	}
	expectRuns(1, "during a run")
	r.holding = false
	r.pass(time.Minute)
	expectRuns(2, "after changes during a run that failed")
	if first, second := r.notified[0], r.notified[1]; first.LastError != "" || second.LastError != "output exists" {
		t.Errorf("the alerts are %+v and %+v", first, second)
	}

	r.see("later", "")
	r.pass(5 * time.Minute)
	expectRuns(2, "within min_interval")
	r.pass(time.Hour)
	expectRuns(3, "after min_interval")

	r.outage(time.Hour)
	r.see("later", "")
	expectRuns(3, "after a restart with the same input")

	watch := r.byName["n"].watch
	r.tell(protocol.PauseSchedule)
	r.InputSeen(r.clock, watch, "in the pause", "")
	r.pass(time.Hour)
	expectRuns(3, "while paused")
	r.tell(protocol.ResumeSchedule)
	r.see("in the pause", "")
	expectRuns(4, "after the pause")
}

func TestAChangeOfInputBringsOneRetryForward(t *testing.T) {
	r := newCronRig(t, "UTC", "2026-01-01", plan.Schedule{OnInput: true, Retries: 2})
	r.job.RetryWait, r.failure = time.Hour, fault.New(fault.Failed, "it broke")
	r.add("slow retries")
	r.see("broken", "")
	r.pass(10 * time.Minute)
	r.see("edited", "")
	r.pass(10 * time.Minute)
	if last := r.List()[0].Last; len(r.ran) != 2 || last.Retry != 1 {
		t.Errorf("after %d runs, the last is %+v", len(r.ran), last)
	}
}

func TestADateThatEndsGetsOneClosingRun(t *testing.T) {
	r := newCronRig(t, "UTC", "2026-01-01T12:00", plan.Schedule{OnInput: true})
	r.see("first", "")
	end := func(day int, hasInput bool) {
		r.DateEnded(r.clock, r.byName["n"].watch, time.Date(2026, 1, day, 23, 59, 59, 0, time.UTC), hasInput)
		r.write()
		r.settle()
	}
	r.outage(3 * 24 * time.Hour)
	if since := r.byName["n"].watch.Since; since.Day() != 1 {
		t.Errorf("after an outage, the watch starts at %s", since)
	}
	end(1, true)
	end(2, false)
	r.outage(time.Minute)
	end(1, true)
	end(3, true)
	r.expect("01T12:00Z 01T23:59Z 03T23:59Z")
}
