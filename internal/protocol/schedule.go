package protocol

import (
	"time"

	"sluice/internal/plan"
)

// ScheduleSubject takes a ScheduleRequest. The Answer has the affected Schedules.
const ScheduleSubject = "sluice.coordinator.schedule"

// A ScheduleVerb is what a ScheduleRequest asks for.
type ScheduleVerb string

// The verbs.
const (
	AddSchedule    ScheduleVerb = "add"
	ListSchedules  ScheduleVerb = "list"
	PauseSchedule  ScheduleVerb = "pause"
	ResumeSchedule ScheduleVerb = "resume"
	RemoveSchedule ScheduleVerb = "remove"
	ResumeRun      ScheduleVerb = "resume_run"
)

// A ScheduleRequest lists or changes the schedules.
type ScheduleRequest struct {
	Verb ScheduleVerb `json:"verb"`
	// Name is the schedule to pause, resume or remove.
	Name string `json:"name,omitempty"`
	// Run gives the time and ID of the failed run to resume.
	Run ScheduledRun `json:"run,omitzero"`

	// File is the absolute path of the job file, if the user gave one. The request is refused if the schedule came from
	// another file, unless Replace is set.
	File    string `json:"file,omitempty"`
	Replace bool   `json:"replace,omitempty"`

	// Plan names the blob of the plan to add, with its dates unbound. The schedule takes the plan's name.
	Plan   string       `json:"plan,omitempty"`
	Notify *plan.Notify `json:"notify,omitempty"`
	// Since backdates a new schedule: its scheduled times from then until now count as missed.
	Since time.Time `json:"since,omitzero"`
}

// A Schedule describes a scheduled job for users. Its times are in its own time zone.
type Schedule struct {
	Name     string `json:"name"`
	Cron     string `json:"cron"`
	Timezone string `json:"timezone"`
	Paused   bool   `json:"paused"`
	// OnInput is set if changes to the input start runs. WaitingFor then says why the input is not usable yet, if it is not.
	OnInput    bool   `json:"on_input,omitempty"`
	WaitingFor string `json:"waiting_for,omitempty"`
	// Next is nil while the schedule is paused, or if it has no Cron.
	Next *time.Time `json:"next"`
	// Running is the run under way, and Last the latest one that ended.
	Running *ScheduledRun `json:"running"`
	Last    *ScheduledRun `json:"last"`
	// RetryAt is when the Last run will be resumed, if it will be.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Resuming lists the times whose failed runs wait to be resumed at a user's request.
	Resuming []time.Time `json:"resuming,omitempty"`
	// Queued counts the times that wait to run, and Skipped those dropped because an earlier run was unfinished.
	Queued  int `json:"queued"`
	Skipped int `json:"skipped"`
	// StartError says why the next run could not be started. The coordinator keeps trying.
	StartError string `json:"trouble,omitempty"`
}

// IsScheduled reports whether the job is a run of the schedule that has its name. A schedule derives its runs' IDs from their
// times, as version 5 UUIDs, whereas a client picks random ones.
func (j Job) IsScheduled() bool {
	const versionAt = len("xxxxxxxx-xxxx-")
	return len(j.Status.ID) > versionAt && j.Status.ID[versionAt] == '5'
}

// A ScheduledRun is the job that ran for one of a schedule's times.
type ScheduledRun struct {
	At    time.Time `json:"at"`
	ID    string    `json:"id"`
	State State     `json:"state"`
	Error string    `json:"error,omitempty"`
	// Retry counts the earlier runs for the same time, which failed.
	Retry int `json:"retry,omitempty"`
}
