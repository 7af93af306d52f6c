// Package protocol defines the messages between clients, the coordinator and executors, their NATS subjects, and the Status
// of a job. It does no I/O: package bus carries the messages. Clients send requests (request.go), and executors send
// heartbeats (heartbeat.go).
package protocol

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"sluice/internal/counter"
	"sluice/internal/fault"
)

// A State is the state of a job or a step.
type State string

// The states.
const (
	Queued    State = "queued"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Killed    State = "killed"
	Skipped   State = "skipped" // A finished output was there already.
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return s != Queued && s != Running && s != "" }

// A Status describes a job at one moment. Every display is drawn from it. Its JSON is the object that users see; convert it
// to a FullStatus to encode every field.
type Status struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	State State  `json:"state"`
	// Owner is the user who submitted the job, and Pool the pool whose share it uses.
	Owner string `json:"owner,omitempty"`
	Pool  string `json:"pool,omitempty"`
	// Reserved is what the tasks of a live job hold.
	Reserved Resources `json:"reserved,omitzero"`
	// Progress runs from 0 to 1.
	Progress float64 `json:"progress"`
	Output   string  `json:"output"`
	// Counters are those of the tasks that have finished.
	Counters counter.Set  `json:"counters,omitempty"`
	Steps    []StepStatus `json:"steps,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	// UpToDate is set if the job was skipped because its output needed no update.
	UpToDate bool `json:"up_to_date,omitempty"`
	// Removed lists the old outputs that keep_outputs removed.
	Removed []string `json:"removed,omitempty"`
	// WaitingFor says what keeps a live job from running anything, such as "an executor".
	WaitingFor string `json:"waiting_for,omitempty"`
	// Died is set if a local run counts as killed because its process ended without finishing it.
	Died bool `json:"died,omitempty"`
	// Error is set when the job failed or was killed. Its message does not name the job.
	Error *fault.Error `json:"error,omitempty"`

	// RunTime is the time that the job's dates stand for.
	RunTime time.Time `json:"run_time,omitzero"`
	// Elapsed is the time from submission until now, or until the job ended.
	Elapsed time.Duration `json:"elapsed"`
	// CommandTime is the processor time that the finished tasks' commands took.
	CommandTime time.Duration `json:"command_time,omitempty"`
	Spent       TimeSpent     `json:"spent,omitzero"`
}

// Resumable reports whether the job failed or was killed after it had started, so that it may have a checkpoint.
func (s Status) Resumable() bool {
	return s.Error != nil && !slices.Contains([]fault.Class{fault.Refused, fault.Locked, fault.Unreachable}, s.Error.Class)
}

// Retryable reports whether schedule.retries applies: the job failed, and was neither killed nor refused.
func (s Status) Retryable() bool {
	return s.State == Failed && s.Error != nil && s.Error.Class != fault.Refused
}

// Condition is the State in a word for people, which tells a job that waits from one that runs, and one that died from
// one that was killed.
func (s Status) Condition() string {
	switch {
	case s.Died:
		return "died"
	case s.WaitingFor != "":
		return "waiting"
	}
	return string(s.State)
}

// ErrorSummary returns the start of the error's Summary, or "" if there is no error.
func (s Status) ErrorSummary() string {
	if s.Error == nil {
		return ""
	}
	return fmt.Sprintf("%.500s", s.Error.Summary())
}

// A FullStatus is a Status whose JSON loses nothing, for messages and storage.
type FullStatus Status

// A StepStatus describes one step. Its phases are empty until its input has been listed. Copy and Reduce stay empty if it
// has no shuffle.
type StepStatus struct {
	Name   string      `json:"name"`
	State  State       `json:"state"`
	Map    PhaseStatus `json:"map"`
	Copy   PhaseStatus `json:"copy"`
	Reduce PhaseStatus `json:"reduce"`
	// Reads names the earlier steps whose results it reads.
	Reads []string `json:"reads,omitempty"`
	// LoopFrom is set on the last step of a loop, and names the first.
	LoopFrom string `json:"loop_from,omitempty"`
	// ReduceLines is how many lines its reducers get in this round. It is set once that is known.
	ReduceLines int64 `json:"reduce_lines,omitempty"`
	// Round counts from 1 up to at most MaxRounds. Both are zero outside a loop.
	Round     int `json:"round,omitempty"`
	MaxRounds int `json:"max_rounds,omitempty"`
	// Reused counts the maps whose output came from the cache or from an earlier round. Cached is set if the whole result
	// came from the cache, in which case the phases are empty.
	Reused int  `json:"reused,omitempty"`
	Cached bool `json:"cached,omitempty"`
	// RerunReason says why an earlier run's result could not be reused whole.
	RerunReason string `json:"ran_again,omitempty"`
	// Retries counts the attempts that failed or were lost, and Lost the lost ones among them.
	Retries int `json:"retries"`
	Lost    int `json:"lost,omitempty"`
	// Message is the latest status that one of the step's commands reported.
	Message string `json:"message,omitempty"`
	// Preempted counts the attempts that gave way to other jobs. They are not among the Retries.
	Preempted int `json:"preempted,omitempty"`
	// WaitReason is set while the step has not started, or has tasks that cannot start. WaitingFor says the same in words
	// that follow "waiting for", such as "2 GPUs, which no executor has".
	WaitReason WaitReason `json:"wait_reason,omitempty"`
	WaitingFor string     `json:"waiting_for,omitempty"`
}

// A WaitReason says why a step's tasks do not start.
type WaitReason string

// The reasons for waiting.
const (
	WaitInput      WaitReason = "input"       // The job's input has not arrived.
	WaitSteps      WaitReason = "steps"       // A step that it reads has not finished.
	WaitExecutor   WaitReason = "executor"    // No executor takes tasks, or some have yet to report to a new coordinator.
	WaitUnmet      WaitReason = "unmet_need"  // No executor has the processors, GPUs or labels that a task needs.
	WaitMaxRunning WaitReason = "max_running" // The step or the job runs as many tasks as it may.
	WaitRetry      WaitReason = "retry_wait"  // A failed task's retry_wait is not over.
	WaitCPUs       WaitReason = "cpus"        // Other tasks hold the processors.
	WaitMemory     WaitReason = "memory"      // Other tasks hold the memory.
	WaitGPUs       WaitReason = "gpus"        // Other tasks hold the GPUs.
	WaitTurn       WaitReason = "turn"        // There is room, but it is kept for another job or a better placed task.
)

// WaitReasons lists every WaitReason.
var WaitReasons = []WaitReason{
	WaitInput, WaitSteps, WaitExecutor, WaitUnmet, WaitMaxRunning, WaitRetry, WaitCPUs, WaitMemory, WaitGPUs, WaitTurn,
}

// A PhaseStatus counts a phase's tasks. Its Progress, from 0 to 1, includes the running ones.
type PhaseStatus struct {
	Done     int     `json:"done"`
	Running  int     `json:"running"`
	Total    int     `json:"total"`
	Progress float64 `json:"progress"`
}

// MarshalJSON encodes the object that users see.
func (s Status) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		ID         string           `json:"id"`
		Name       string           `json:"name"`
		State      State            `json:"state"`
		Progress   float64          `json:"progress"`
		Output     string           `json:"output"`
		Counters   map[string]int64 `json:"counters"`
		Steps      []StepStatus     `json:"steps"`
		Warnings   []string         `json:"warnings"`
		Error      *fault.Error     `json:"error"`
		WaitingFor string           `json:"waiting_for,omitempty"`
		Removed    []string         `json:"removed,omitempty"`
		Died       bool             `json:"died,omitempty"`
		Owner      string           `json:"owner,omitempty"`
		Pool       string           `json:"pool,omitempty"`
		Reserved   Resources        `json:"reserved,omitzero"`
	}{
		s.ID, s.Name, s.State, s.Progress, s.Output, s.Counters.Flat(),
		append([]StepStatus{}, s.Steps...), append([]string{}, s.Warnings...), s.Error, s.WaitingFor, s.Removed, s.Died,
		s.Owner, s.Pool, s.Reserved,
	})
}
