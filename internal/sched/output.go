package sched

import (
	"time"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/task"
	"sluice/internal/wire"
)

// Output is what a Scheduler asks of its owner: store the Records, then carry out the Actions.
type Output struct {
	Records []Record
	Actions []Action
}

// An Action is one of Begin, Commit, Abort, Announce and Nudge.
type Action interface{ action() }

// Begin asks for a job's output to be locked and staged. Answer with Began, Skipped or Settled.
type Begin struct {
	Job    string
	Output plan.Output
}

// Commit asks for a job's output to be published. Answer with Settled.
type Commit struct {
	Job      string
	Parts    []plan.Part
	Counters counter.Set
}

// Abort asks for a job's staged output to be removed. Answer with Settled.
type Abort struct{ Job string }

// Announce asks for a job's last status to be sent to those who follow it.
type Announce struct{ Status wire.Status }

// Nudge asks for an executor to be told that new orders await its heartbeat.
type Nudge struct{ Executor string }

func (Begin) action()    {}
func (Commit) action()   {}
func (Abort) action()    {}
func (Announce) action() {}
func (Nudge) action()    {}

// A RecordKind says what a Record tells.
type RecordKind string

// The kinds of record, with the fields that each adds.
const (
	JobSubmitted    RecordKind = "submitted"  // Plan.
	JobStaged       RecordKind = "staged"     // Staging.
	AttemptWon      RecordKind = "won"        // Attempt, Outcome.
	AttemptFailed   RecordKind = "failed"     // Attempt, Error. It counts against the task's attempts.
	AttemptLost     RecordKind = "lost"       // Attempt, Error.
	OutputWithdrawn RecordKind = "withdrawn"  // Attempt, Error.
	JobFailing      RecordKind = "failing"    // Error.
	JobCommitting   RecordKind = "committing" // From here on, a kill is too late.
	JobEnded        RecordKind = "ended"      // State, Error.
)

// A Record is a fact that must outlive the coordinator. A job's records, in order, determine all of
// its state but the attempts under way, which executors restate in every heartbeat.
type Record struct {
	Kind RecordKind `json:"kind"`
	Job  string     `json:"job"`
	Time time.Time  `json:"time"`

	Plan    string        `json:"plan,omitempty"`
	Staging string        `json:"staging,omitempty"`
	Attempt AttemptRecord `json:"attempt,omitzero"`
	Outcome *wire.Outcome `json:"outcome,omitempty"`
	State   wire.State    `json:"state,omitempty"`
	Error   *fault.Error  `json:"error,omitempty"`
}

// An AttemptRecord says which attempt a Record is about, and where it ran.
type AttemptRecord struct {
	ID          string    `json:"id"`
	Stage       int       `json:"stage"`
	Kind        task.Kind `json:"kind"`
	Index       int       `json:"index"`
	Number      int       `json:"number"`
	LogLength   int       `json:"log_length,omitempty"`
	Executor    string    `json:"executor"`
	Incarnation int64     `json:"incarnation"`
	Address     string    `json:"address,omitempty"`
}
