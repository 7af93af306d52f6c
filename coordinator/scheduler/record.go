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

// A Record is a fact that must outlive the coordinator. A job's records, in order, determine all of
// its state but the attempts under way, which executors restate in every heartbeat.
type Record struct {
	Kind RecordKind `json:"kind"`
	Job  string     `json:"job,omitempty"`
	Time time.Time  `json:"time"`

	Plan    string                   `json:"plan,omitempty"`
	Staging string                   `json:"staging,omitempty"`
	Attempt AttemptRecord            `json:"attempt,omitzero"`
	Outcome *protocol.AttemptOutcome `json:"outcome,omitempty"`
	// Unheld lists the maps that a listing kept, but whose output can no longer be had.
	Unheld []int `json:"unheld,omitempty"`
	// Away says that the output is good again if its executor returns.
	Away   bool                 `json:"away,omitempty"`
	Stage  int                  `json:"stage,omitempty"`
	Result string               `json:"result,omitempty"`
	State  protocol.State       `json:"state,omitempty"`
	Error  *fault.Error         `json:"error,omitempty"`
	Status *protocol.FullStatus `json:"status,omitempty"`
	Saved  json.RawMessage      `json:"saved,omitempty"`
	Node   *NodeRecord          `json:"node,omitempty"`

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
