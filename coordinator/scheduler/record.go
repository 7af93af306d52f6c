package scheduler

import (
	"encoding/json"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A RecordKind identifies what a JournalRecord is about.
type RecordKind string

// The kinds of record about a job, each with the fields that it sets.
const (
	JobSubmitted     RecordKind = "submitted"  // Plan, Bundle, Watch, Notify.
	JobStaged        RecordKind = "staged"     // Staging.
	AttemptWon       RecordKind = "won"        // Attempt, Outcome, Unavailable.
	AttemptFailed    RecordKind = "failed"     // Attempt, Error. It counts against the task's attempts.
	AttemptLost      RecordKind = "lost"       // Attempt, Error.
	AttemptStopped   RecordKind = "stopped"    // Attempt.
	AttemptPreempted RecordKind = "preempted"  // Attempt, Error.
	OutputWithdrawn  RecordKind = "withdrawn"  // Attempt, Error, ExecutorLost.
	OutputReturned   RecordKind = "returned"   // Attempt.
	ResultStored     RecordKind = "stored"     // Stage, Result.
	JobFailing       RecordKind = "failing"    // Error.
	JobCommitting    RecordKind = "committing" // From here on, a kill is too late.
	JobNotifying     RecordKind = "notifying"  // Status.
	JobEnded         RecordKind = "ended"      // State, Error, Status.
	JobSaved         RecordKind = "saved"      // Saved. It replaces all records since JobSubmitted.
)

// The kinds of record that belong to no job.
const (
	NodeChanged     RecordKind = "node"     // Node.
	ScheduleChanged RecordKind = "schedule" // Schedule.
	Snapshotted     RecordKind = "snapshot" // A snapshot starts here, so earlier records are obsolete.
)

// A JournalRecord is a state change that must survive the coordinator. Replaying a job's records gives all of its state
// except the running attempts, which executors list in every heartbeat.
type JournalRecord struct {
	Kind RecordKind `json:"kind"`
	Job  string     `json:"job,omitempty"`
	Time time.Time  `json:"time"`

	Plan    string                   `json:"plan,omitempty"`
	Bundle  string                   `json:"bundle,omitempty"`
	Watch   string                   `json:"watch,omitempty"`
	Staging string                   `json:"staging,omitempty"`
	Attempt AttemptRecord            `json:"attempt,omitzero"`
	Outcome *protocol.AttemptOutcome `json:"outcome,omitempty"`
	// Unavailable lists the loop-invariant maps whose output from the previous round cannot be reused.
	Unavailable []int `json:"unheld,omitempty"`
	// ExecutorLost is set if a map's output was withdrawn only because its executor was lost, so that it is valid
	// again if the executor returns.
	ExecutorLost bool                 `json:"away,omitempty"`
	Stage        int                  `json:"stage,omitempty"`
	Result       string               `json:"result,omitempty"`
	State        protocol.State       `json:"state,omitempty"`
	Error        *fault.Error         `json:"error,omitempty"`
	Status       *protocol.FullStatus `json:"status,omitempty"`
	Saved        json.RawMessage      `json:"saved,omitempty"`
	Node         *NodeRecord          `json:"node,omitempty"`

	Notify   *plan.Notify    `json:"notify,omitempty"`
	Schedule *ScheduleRecord `json:"schedule,omitempty"`
}

// An AttemptRecord identifies an attempt, and the executor that ran it.
type AttemptRecord struct {
	protocol.AttemptID
	Started     time.Time               `json:"started,omitzero"`
	Waited      time.Duration           `json:"waited,omitempty"`
	Lasted      time.Duration           `json:"lasted,omitempty"`
	Partition   *protocol.PartitionSize `json:"partition,omitempty"`
	Executor    string                  `json:"executor"`
	Incarnation int64                   `json:"incarnation"`
	Address     string                  `json:"address,omitempty"`
}

// A NodeRecord is an executor's whole state. It replaces any earlier record with the same name.
type NodeRecord struct {
	Name        string `json:"name"`
	Incarnation int64  `json:"incarnation"`
	protocol.Machine
	// Lost describes how the executor was lost. It is empty for a live one.
	Lost     string `json:"lost,omitempty"`
	Draining bool   `json:"draining,omitempty"`
	// Removed deletes the executor.
	Removed bool `json:"removed,omitempty"`
}

// A ScheduleRecord is the whole state of one of package cron's schedules. It replaces any earlier one with the same name.
type ScheduleRecord struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Removed deletes the schedule.
	Removed bool `json:"removed,omitempty"`

	// Plan and Bundle name the blobs that every run is made from.
	Plan     string        `json:"plan,omitempty"`
	Bundle   string        `json:"bundle,omitempty"`
	Notify   *plan.Notify  `json:"notify,omitempty"`
	Timezone string        `json:"timezone,omitempty"`
	Rule     plan.Schedule `json:"rule,omitzero"`

	// File is the path of the job file that the schedule came from.
	File string `json:"file,omitempty"`

	// Added distinguishes the schedule from a removed one with the same name.
	Added  time.Time `json:"added,omitzero"`
	Paused bool      `json:"paused,omitempty"`
	// Every scheduled time up to Cursor has been queued or skipped. Cursor never moves back, even if the clock does.
	Cursor  time.Time              `json:"cursor,omitzero"`
	Queue   []time.Time            `json:"queue,omitempty"`
	Running *protocol.ScheduledRun `json:"running,omitempty"`
	Last    *protocol.ScheduledRun `json:"last,omitempty"`
	// RetryAt is when the Last run is to be resumed, or zero.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Resumes are the failed runs that a user has asked to resume, each with the ID that its new run will have.
	Resumes []protocol.ScheduledRun `json:"resumes,omitempty"`
	// FinalError summarizes the error of the latest run that was not retried. It is empty after a success.
	FinalError string `json:"final_error,omitempty"`
	// InputVersion is the version of the input that last caused a run, at InputRunAt.
	InputVersion string    `json:"input_version,omitempty"`
	InputRunAt   time.Time `json:"input_run_at,omitzero"`
	// With on_input, each output date that ended before WatchedSince has had its last run queued, if it needed one.
	WatchedSince time.Time `json:"watched_since,omitzero"`
	// Skipped counts the times that were dropped because an earlier run was unfinished.
	Skipped int `json:"skipped,omitempty"`
}
