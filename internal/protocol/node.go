package protocol

import (
	"fmt"
	"time"
)

// A Machine describes an executor's host. It does not change within an incarnation.
type Machine struct {
	// Address is the base URL at which the executor serves map output.
	Address string `json:"address,omitempty"`
	Rack    string `json:"rack,omitempty"`
	// Hosts are the machine's other names, besides the executor's name and the host in Address.
	Hosts []string `json:"hosts,omitempty"`
	// Slots is how many processors it offers to tasks, and Memory how many bytes. If Memory is zero, it is not counted.
	Slots  int   `json:"slots"`
	Memory int64 `json:"memory,omitempty"`
	// GPUs names its GPUs, each once, as CUDA_VISIBLE_DEVICES would. Labels are what a step's needs are matched against.
	GPUs   []string `json:"gpus,omitempty"`
	Labels []string `json:"labels,omitempty"`
	// Isolation names the mechanism that isolates commands on this machine.
	Isolation string `json:"isolation,omitempty"`
}

// A NodeState says whether an executor gets tasks.
type NodeState string

// The states of an executor.
const (
	Live     NodeState = "live"
	Lost     NodeState = "lost"     // It stopped, or fell silent.
	Excluded NodeState = "benched"  // It keeps failing, and gets tasks only if no other executor can.
	Draining NodeState = "draining" // It exits once nothing needs it.
)

// A Node describes an executor, as the coordinator knows it.
type Node struct {
	Name  string    `json:"name"`
	State NodeState `json:"state"`
	// Reason says why it is lost or excluded.
	Reason string `json:"reason,omitempty"`
	Machine
	// Running is the number of its slots in use. InUse adds the memory and the number of GPUs that tasks have reserved.
	Running int       `json:"running"`
	InUse   Resources `json:"in_use"`
	// Silent is the number of seconds since its last heartbeat.
	Silent float64 `json:"silent_seconds"`
}

// An AttemptState is how an attempt ended, if it has.
type AttemptState string

// The states of an attempt.
const (
	AttemptRunning   AttemptState = "running"
	AttemptSucceeded AttemptState = "succeeded"
	AttemptFailed    AttemptState = "failed"
	AttemptLost      AttemptState = "lost"    // It ended through no fault of the task's.
	AttemptStopped   AttemptState = "stopped" // It was no longer needed.
	// AttemptPreempted gave way to another job, which the attempt's Error names. It does not count against the task.
	AttemptPreempted AttemptState = "preempted"
)

// An Attempt describes one run of a task, for users.
type Attempt struct {
	ID     string   `json:"id"`
	Step   string   `json:"step"`
	Stage  int      `json:"stage"`
	Round  int      `json:"round"`
	Kind   TaskKind `json:"kind"`
	Index  int      `json:"index"`
	Number int      `json:"number"`
	// Sample is set if the attempt only samples the step's keys, to find the bounds of a total order.
	Sample bool `json:"sample,omitempty"`

	Executor string       `json:"executor"`
	Address  string       `json:"address,omitempty"`
	State    AttemptState `json:"state"`
	Error    string       `json:"error,omitempty"`

	// Started is when it got a slot. Between Assigned and then, a reduce copies its input and a map waits.
	Assigned time.Time `json:"assigned,omitzero"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
	// Phase, the Progress within it, and the Status that the command reported are set only while it runs.
	Phase    AttemptPhase `json:"phase,omitempty"`
	Progress float64      `json:"progress,omitempty"`
	Status   string       `json:"status,omitempty"`
	// Grant is what it holds on its executor. It too is set only while it runs.
	Grant *Grant `json:"grant,omitempty"`
	// Lines and Bytes measure the input of a winning attempt, and HotKey is set for a reduce. A reduce that has not won
	// may have Lines and HotKey too, which may be Estimated.
	Lines     int64    `json:"lines,omitempty"`
	Bytes     int64    `json:"bytes,omitempty"`
	HotKey    KeyCount `json:"heaviest,omitzero"`
	Estimated bool     `json:"estimated,omitempty"`
}

// Task returns the name of the attempt's task.
func (a Attempt) Task() string { return TaskName(a.Kind, a.Index) }

// LogName is the name of the attempt's log, in its executor's folder for the job.
func (a Attempt) LogName() string {
	if a.Round > 1 {
		return fmt.Sprintf("%d.round-%d.%s.%d.log", a.Stage, a.Round, a.Task(), a.Number)
	}
	return fmt.Sprintf("%d.%s.%d.log", a.Stage, a.Task(), a.Number)
}
