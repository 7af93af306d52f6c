package scheduler

import (
	"encoding/json"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A RecordKind says what a Record tells.
type RecordKind string

// The kinds of record about a job, with the fields that each adds.
const (
	JobSubmitted    RecordKind = "submitted"  // Plan, Notify.
	JobStaged       RecordKind = "staged"     // Staging.
	AttemptWon      RecordKind = "won"        // Attempt, Outcome, Unheld.
	AttemptFailed   RecordKind = "failed"     // Attempt, Error. It counts against the task's attempts.
	AttemptLost     RecordKind = "lost"       // Attempt, Error.
	AttemptStopped  RecordKind = "stopped"    // Attempt.
	OutputWithdrawn RecordKind = "withdrawn"  // Attempt, Error, Away.
	OutputReturned  RecordKind = "returned"   // Attempt.
	ResultStored    RecordKind = "stored"     // Stage, Result.
	JobFailing      RecordKind = "failing"    // Error.
	JobCommitting   RecordKind = "committing" // From here on, a kill is too late.
	JobNotifying    RecordKind = "notifying"  // Status.
	JobEnded        RecordKind = "ended"      // State, Error, Status.
	JobSaved        RecordKind = "saved"      // Saved. It stands for all records since JobSubmitted.
)

// The kinds of record about no job.
const (
	NodeChanged     RecordKind = "node"     // Node.
	ScheduleChanged RecordKind = "schedule" // Schedule.
	Snapshotted     RecordKind = "snapshot" // No earlier record matters.
)

// A JournalRecord is a fact that must outlive the coordinator. A job's records, in order, determine all of
// its state but the attempts under way, which executors restate in every heartbeat.
type JournalRecord struct {
	Kind RecordKind `json:"kind"`
	Job  string     `json:"job,omitempty"`
	Time time.Time  `json:"time"`

	Plan    string                   `json:"plan,omitempty"`
	Staging string                   `json:"staging,omitempty"`
	Attempt AttemptRecord            `json:"attempt,omitzero"`
	Outcome *protocol.AttemptOutcome `json:"outcome,omitempty"`
	// Unavailable lists the maps that a listing kept, but whose output can no longer be had.
	Unavailable []int `json:"unheld,omitempty"`
	// ExecutorLost says that the output is good again if its executor returns.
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

// An AttemptRecord says which attempt a Record is about, and where it ran.
type AttemptRecord struct {
	protocol.AttemptID
	Started     time.Time     `json:"started,omitzero"`
	Waited      time.Duration `json:"waited,omitempty"`
	Executor    string        `json:"executor"`
	Incarnation int64         `json:"incarnation"`
	Address     string        `json:"address,omitempty"`
}

// A NodeRecord is an executor's whole entry in the register. It replaces any earlier one.
type NodeRecord struct {
	Name        string `json:"name"`
	Incarnation int64  `json:"incarnation"`
	protocol.Machine
	// Lost says how the executor was lost, if it is.
	Lost     string `json:"lost,omitempty"`
	Draining bool   `json:"draining,omitempty"`
	// Removed takes the name out of the register.
	Removed bool `json:"removed,omitempty"`
}

// A ScheduleRecord is the whole state of a schedule. It replaces any earlier one of its name.
type ScheduleRecord struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// Removed takes the schedule away.
	Removed bool `json:"removed,omitempty"`

	// Plan and Bundle name the blobs that every run is made from.
	Plan     string        `json:"plan,omitempty"`
	Bundle   string        `json:"bundle,omitempty"`
	Notify   *plan.Notify  `json:"notify,omitempty"`
	Timezone string        `json:"timezone,omitempty"`
	Rule     plan.Schedule `json:"rule,omitzero"`

	// File is the job file that it came from. A record may lack it, and then the plan's folder tells.
	File string `json:"file,omitempty"`

	// Added tells the schedule from an earlier one of the same name.
	Added  time.Time `json:"added,omitzero"`
	Paused bool      `json:"paused,omitempty"`
	// Every time up to Cursor has been queued or passed over. It never moves back, though the clock may.
	Cursor  time.Time              `json:"cursor,omitzero"`
	Queue   []time.Time            `json:"queue,omitempty"`
	Running *protocol.ScheduledRun `json:"running,omitempty"`
	Last    *protocol.ScheduledRun `json:"last,omitempty"`
	Skipped int                    `json:"skipped,omitempty"`
}
