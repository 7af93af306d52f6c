package protocol

import (
	"fmt"
	"time"
)

// A Machine is what an executor says of itself. It does not change within an incarnation.
type Machine struct {
	// Address is the base URL at which the executor serves map output.
	Address string `json:"address,omitempty"`
	Rack    string `json:"rack,omitempty"`
	// Hosts are the machine's names, beside the executor's own and the one in Address.
	Hosts []string `json:"hosts,omitempty"`
	Slots int      `json:"slots"`
	// Isolation names the means by which commands are kept apart.
	Isolation string `json:"isolation,omitempty"`
}

// A NodeState says whether an executor is given work.
type NodeState string

// The states of an executor.
const (
	Live     NodeState = "live"
	Lost     NodeState = "lost"     // It stopped, or fell silent.
	Excluded NodeState = "benched"  // It gets no work for a while, unless there is no other.
	Draining NodeState = "draining" // It exits once nothing needs it.
)

// A Node is an executor in the coordinator's register.
type Node struct {
	Name  string    `json:"name"`
	State NodeState `json:"state"`
	// Reason says why it is lost or benched.
	Reason string `json:"reason,omitempty"`
	Machine
	// Running is the number of its slots in use.
	Running int `json:"running"`
	// Silent is the seconds since it was last heard.
	Silent float64 `json:"silent_seconds"`
}

// An AttemptState is how an attempt ended, if it has.
type AttemptState string

// The states of an attempt.
const (
	AttemptRunning   AttemptState = "running"
	AttemptSucceeded AttemptState = "succeeded"
	AttemptFailed    AttemptState = "failed"
	AttemptLost      AttemptState = "lost"    // Through no fault of its task.
	AttemptStopped   AttemptState = "stopped" // It was no longer needed.
)

// An Attempt says where a task ran, and what came of it.
type Attempt struct {
	ID     string   `json:"id"`
	Step   string   `json:"step"`
	Stage  int      `json:"stage"`
	Round  int      `json:"round"`
	Kind   TaskKind `json:"kind"`
	Index  int      `json:"index"`
	Number int      `json:"number"`

	Executor string       `json:"executor"`
	Address  string       `json:"address,omitempty"`
	State    AttemptState `json:"state"`
	Error    string       `json:"error,omitempty"`

	// Started is when it got a slot, if it did. Until then a reduce copies its input, and a map waits.
	Assigned time.Time `json:"assigned,omitzero"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	// Phase, Progress through it and the Status that its command reported are set while it runs.
	Phase    AttemptPhase `json:"phase,omitempty"`
	Progress float64      `json:"progress,omitempty"`
	Status   string       `json:"status,omitempty"`
	// Lines and Bytes are the input of an attempt whose result counts, and Heaviest is a reduce's.
	Lines  int64    `json:"lines,omitempty"`
	Bytes  int64    `json:"bytes,omitempty"`
	HotKey KeyCount `json:"heaviest,omitzero"`
}

// Task is what users call the attempt's task.
func (a Attempt) Task() string { return TaskName(a.Kind, a.Index) }

// LogName is the name of the attempt's log, in its executor's folder for the job.
func (a Attempt) LogName() string {
	if a.Round > 1 {
		return fmt.Sprintf("%d.round-%d.%s.%d.log", a.Stage, a.Round, a.Task(), a.Number)
	}
	return fmt.Sprintf("%d.%s.%d.log", a.Stage, a.Task(), a.Number)
}
