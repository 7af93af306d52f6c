// Package cron runs jobs on a schedule, or when their input changes. It queues the times that are due, and submits
// one run at a time to the scheduler. Like the scheduler it is a state machine with no clock or I/O:
// the coordinator calls Add, Change, Tick, InputSeen and Fired, and then Drain. Cron expressions are parsed by
// package calendar.
//
// Each time runs exactly once, because each of its two transitions is one journal write. The first
// queues the time and moves the schedule's cursor past it. The second dequeues it and submits its job.
// A new coordinator that finds the time still queued fires it again, with the same job ID.
package cron

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"sluice/coordinator/scheduler"
	"sluice/internal/fault"
	"sluice/internal/frontend/calendar"
	"sluice/internal/frontend/template"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

const scheduleVersion = 1

// A Table holds a cluster's schedules. It is not safe for concurrent use.
type Table struct {
	jobs   *scheduler.Scheduler
	now    time.Time
	byName map[string]*schedule
	out    scheduler.Effects
}

// NewTable returns an empty Table that submits its runs to jobs.
func NewTable(jobs *scheduler.Scheduler) *Table {
	return &Table{jobs: jobs, byName: map[string]*schedule{}}
}

// sorted returns the schedules in order of name, so that every decision is deterministic.
func (t *Table) sorted() []*schedule {
	return slices.SortedFunc(maps.Values(t.byName), func(a, b *schedule) int { return cmp.Compare(a.Name, b.Name) })
}

// Drain returns the effects of the scheduler and the table together, so that they are journaled in one write.
func (t *Table) Drain(now time.Time) scheduler.Effects {
	out := t.jobs.Drain()
	if slices.ContainsFunc(out.Records, func(r scheduler.JournalRecord) bool { return r.Kind == scheduler.JobEnded }) {
		t.Tick(now)
	}
	out.Records, out.Actions = append(out.Records, t.out.Records...), append(out.Actions, t.out.Actions...)
	t.out = scheduler.Effects{}
	return out
}

func (t *Table) act(action scheduler.Action) { t.out.Actions = append(t.out.Actions, action) }

// Snapshot returns the scheduler's snapshot, followed by the state of every schedule.
func (t *Table) Snapshot(now time.Time) []scheduler.JournalRecord {
	records := t.jobs.Snapshot(now)
	for _, sc := range t.sorted() {
		records = append(records, sc.asRecord())
	}
	return records
}

// Blobs returns the names of the blobs that the schedules need.
func (t *Table) Blobs() (names []string) {
	for _, sc := range t.sorted() {
		names = append(names, sc.Plan, sc.Bundle)
	}
	return names
}

type schedule struct {
	scheduler.ScheduleRecord
	table *Table
	zone  *time.Location
	cron  calendar.Cron
	// next is the first time after Cursor.
	next time.Time

	// firing is the unanswered Fire, if any. If the last one failed with startError, the next waits until refireAt.
	firing     Fire
	startError string
	refireAt   time.Time
	// retryWait and minInterval are copied from the plan.
	retryWait, minInterval time.Duration

	// watch is the running Watch, if any, and inputVersion and missingInput are its last report.
	watch                      Watch
	inputVersion, missingInput string
	// retriedVersion is the latest version of the input whose arrival made a retry start early.
	retriedVersion string
}

// newSchedule parses a record. job is nil if the schedule's plan is lost.
func (t *Table) newSchedule(record scheduler.ScheduleRecord, job *plan.Job) (*schedule, error) {
	zone, err := time.LoadLocation(record.Timezone)
	if err != nil {
		return nil, err
	}
	sc := &schedule{ScheduleRecord: record, table: t, zone: zone}
	if job != nil {
		sc.retryWait, sc.minInterval = job.RetryWait, job.MinIntervalOrDefault()
	}
	if record.Rule.Cron == "" {
		return sc, nil
	}
	sc.cron, err = calendar.ParseCron(record.Rule.Cron, zone)
	if err != nil {
		return nil, fmt.Errorf("cron %w", err)
	}
	if job != nil {
		output := job.Output.Location
		sc.cron = sc.cron.WithOutput(func(at time.Time) string { return template.OutputAt(output, at) })
	}
	sc.next = sc.cron.Next(record.Cursor)
	return sc, nil
}

// checkFile refuses a request that comes from a different job file than the schedule did. That happens easily: two files
// called job.toml may have the same default name.
func (sc *schedule) checkFile(request protocol.ScheduleRequest) *fault.Error {
	if sc.File == "" || request.File == "" || request.File == sc.File || request.Replace {
		return nil
	}
	refusal := fault.New(fault.Refused, "the schedule %q came from %s, not from %s", sc.Name, sc.File, request.File)
	refusal.Next = `give this job a name of its own, with name = "NAME"; or, if it is the same job in a new place, add --replace`
	if request.Verb != protocol.AddSchedule {
		refusal.Next = "if that is the one that you mean, give its name in place of the file"
	}
	return refusal
}

// Add adds a schedule for a plan whose dates are not bound yet. An existing schedule of the same name keeps its cursor,
// queue and pause, and runs the new plan from now on.
func (t *Table) Add(now time.Time, request protocol.ScheduleRequest, job *plan.Job) protocol.Answer {
	t.now = now
	if job.Schedule == nil || len(job.Stages) == 0 {
		return protocol.Answer{Error: fault.New(fault.Refused, "job %s has no schedule, or no steps", job.Name)}
	}
	record := scheduler.ScheduleRecord{Version: scheduleVersion, Name: job.Name, Added: now, Cursor: now}
	old, existed := t.byName[job.Name]
	if existed {
		if refusal := old.checkFile(request); refusal != nil {
			return protocol.Answer{Error: refusal}
		}
		old.queueDue()
		old.advanceCursor(now)
		record = old.ScheduleRecord
	} else if !request.Since.IsZero() {
		record.Cursor = request.Since.Add(-time.Second)
	}
	record.Plan, record.Bundle, record.Notify = request.Plan, job.Bundle, request.Notify
	record.File, record.Timezone, record.Rule = request.File, job.Timezone, *job.Schedule
	if !record.Rule.OnInput {
		record.WatchedSince = time.Time{}
	}
	sc, err := t.newSchedule(record, job)
	if err != nil {
		return protocol.Answer{Error: fault.New(fault.Refused, "schedule %s: %w", job.Name, err)}
	}
	if existed {
		old.stopWatching()
	}
	t.byName[sc.Name] = sc
	sc.save()
	sc.tick()
	return protocol.Answer{Schedules: []protocol.Schedule{sc.describe()}, Existed: existed}
}

// Change pauses, resumes or removes a schedule, or resumes one of its runs, without affecting a running job. Times during a pause are never run.
func (t *Table) Change(now time.Time, request protocol.ScheduleRequest) protocol.Answer {
	t.now = now
	sc := t.byName[request.Name]
	if sc == nil {
		return protocol.Answer{Error: fault.New(fault.Refused, "there is no schedule %q", request.Name).WithNext("sluice schedule list")}
	}
	if refusal := sc.checkFile(request); refusal != nil {
		return protocol.Answer{Error: refusal}
	}
	switch request.Verb {
	case protocol.PauseSchedule:
		sc.queueDue()
		sc.Paused, sc.firing = true, Fire{}
		sc.stopWatching()
		sc.save()
	case protocol.ResumeSchedule:
		if sc.Paused {
			sc.Paused = false
			sc.advanceCursor(now)
			sc.save()
			sc.tick()
		}
	case protocol.ResumeRun:
		sc.queueResume(request.Run)
	case protocol.RemoveSchedule:
		delete(t.byName, sc.Name)
		sc.stopWatching()
		sc.Queue, sc.next = nil, time.Time{}
		removed := schedule{table: t, ScheduleRecord: scheduler.ScheduleRecord{Version: scheduleVersion, Name: sc.Name, Removed: true}}
		removed.save()
	default:
		return protocol.Answer{Error: fault.New(fault.Refused, "a schedule cannot be told to %q", request.Verb)}
	}
	return protocol.Answer{Schedules: []protocol.Schedule{sc.describe()}}
}

// List describes every schedule, sorted by name.
func (t *Table) List() []protocol.Schedule {
	all := make([]protocol.Schedule, len(t.byName))
	for i, sc := range t.sorted() {
		all[i] = sc.describe()
	}
	return all
}

func (sc *schedule) describe() protocol.Schedule {
	described := protocol.Schedule{
		Name: sc.Name, Cron: sc.Rule.Cron, Timezone: sc.zone.String(), Paused: sc.Paused,
		Running: sc.inZone(sc.Running), Last: sc.inZone(sc.Last), Queued: len(sc.Queue), Skipped: sc.Skipped, StartError: sc.startError,
		OnInput: sc.Rule.OnInput, WaitingFor: sc.missingInput, RetryAt: sc.RetryAt.In(sc.zone),
	}
	for _, run := range sc.Resumes {
		described.Resuming = append(described.Resuming, run.At.In(sc.zone))
	}
	if !sc.Paused && !sc.next.IsZero() {
		described.Next = new(sc.next)
	}
	return described
}

func (sc *schedule) inZone(run *protocol.ScheduledRun) *protocol.ScheduledRun {
	if run == nil {
		return nil
	}
	local := *run
	local.At = run.At.In(sc.zone)
	return &local
}

// asRecord returns a copy of the schedule's state, for the journal.
func (sc *schedule) asRecord() scheduler.JournalRecord {
	state := sc.ScheduleRecord
	state.Queue, state.Resumes = slices.Clone(state.Queue), slices.Clone(state.Resumes)
	return scheduler.JournalRecord{Kind: scheduler.ScheduleChanged, Time: sc.table.now, Schedule: &state}
}

func (sc *schedule) save() { sc.table.out.Records = append(sc.table.out.Records, sc.asRecord()) }

// lastRecords returns each schedule's last record, by name.
func lastRecords(records []scheduler.JournalRecord) map[string]*scheduler.ScheduleRecord {
	last := map[string]*scheduler.ScheduleRecord{}
	for _, record := range records {
		if state := record.Schedule; state != nil && state.Removed {
			delete(last, state.Name)
		} else if state != nil {
			last[state.Name] = state
		}
	}
	return last
}

// Restore loads the schedules from the journal. The next Tick queues the times that were missed.
func (t *Table) Restore(records []scheduler.JournalRecord, plans map[string]*plan.Job) error {
	for _, state := range lastRecords(records) {
		if state.Version != scheduleVersion {
			return fault.OtherVersion(fault.Refused, "schedule "+state.Name, state.Version, scheduleVersion)
		}
		sc, err := t.newSchedule(*state, plans[state.Plan])
		if err != nil {
			return fmt.Errorf("restore schedule %s: %w", state.Name, err)
		}
		sc.Queue, sc.Resumes = slices.Clone(sc.Queue), slices.Clone(sc.Resumes)
		t.byName[sc.Name] = sc
	}
	return nil
}

// Plans returns the names of the plan blobs that Restore needs.
func Plans(records []scheduler.JournalRecord) (names []string) {
	for _, state := range lastRecords(records) {
		names = append(names, state.Plan)
	}
	return names
}
