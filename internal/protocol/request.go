package protocol

import (
	"encoding/hex"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// Subjects on which the coordinator answers requests.
const (
	SubmitSubject    = "sluice.coordinator.submit"    // Submission, answered by Answer.
	StatusSubject    = "sluice.coordinator.status"    // JobRequest, answered by Answer.
	KillSubject      = "sluice.coordinator.kill"      // JobRequest, answered by Answer.
	JobSubject       = "sluice.coordinator.job"       // JobRequest, answered by Answer with Jobs and Attempts.
	JobsSubject      = "sluice.coordinator.jobs"      // Nothing, answered by Answer with Jobs.
	NodesSubject     = "sluice.coordinator.nodes"     // Nothing, answered by Answer with Nodes.
	DrainSubject     = "sluice.coordinator.drain"     // NodeRequest, answered by Answer with Nodes.
	PingSubject      = "sluice.coordinator.ping"      // Nothing, answered by an empty Answer.
	HeartbeatSubject = "sluice.coordinator.heartbeat" // Heartbeat, answered by Orders.
	// RequestSubjects matches all of the above.
	RequestSubjects = "sluice.coordinator.*"
)

// NudgeAllSubject asks every executor for a heartbeat.
const NudgeAllSubject = "sluice.nudge"

// NudgeSubject asks one executor for a heartbeat. A name may hold any characters.
func NudgeSubject(executor string) string {
	return NudgeAllSubject + "." + hex.EncodeToString([]byte(executor))
}

// CacheNoticeSubject carries a KeptWork to every executor. Each answers once it has dealt with it.
const CacheNoticeSubject = "sluice.kept-work"

// CacheNotice tells the executors of an event in a job that bears on the work that they keep.
type CacheNotice struct {
	StageID
	Event CacheEvent `json:"event"`
	// Entry always has the name of the job's progress.
	Entry plan.StageKey `json:"entry"`
	// Counters, Warnings and Parts are those of a finished step, whose parts the tasks have kept.
	Counters counter.Set `json:"counters,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
	Parts    []plan.Part `json:"parts,omitempty"`
}

// A CacheEvent is a kind of KeptWork.
type CacheEvent string

// The events.
const (
	RunBegan     CacheEvent = "began"
	RunResumed   CacheEvent = "resumed"
	StepFinished CacheEvent = "step"
	RunSucceeded CacheEvent = "succeeded"
)

// ProgressSubject carries a job's Snapshots: a few a second, and the last one at once.
func ProgressSubject(jobID string) string {
	return "sluice.progress." + hex.EncodeToString([]byte(jobID))
}

// A Submission asks for a job to be run. The client picks the ID, so sending it twice is harmless.
type Submission struct {
	ID string `json:"id"`
	// Plan names the blob that holds the job's plan.
	Plan string `json:"plan"`
	// Notify is kept only while the job is live.
	Notify *plan.Notify `json:"notify,omitempty"`
}

// A JobRequest is about one job.
type JobRequest struct {
	ID string `json:"id"`
}

// A NodeRequest is about one executor.
type NodeRequest struct {
	Name string `json:"name"`
}

// LogsPath, a job's ID and a slash list an executor's logs of that job, as a JSON array. With a
// log's name after them they give its text.
const LogsPath = "/logs/"

// An Answer is how things stand once a client's request has been carried out, or else an Error.
type Answer struct {
	Status FullStatus `json:"status,omitzero"`
	// Staged says that the job holds its output: it will not be refused for one that exists.
	Staged bool `json:"staged,omitempty"`
	// Jobs are live ones. Those that have ended are in history.
	Jobs      []Job      `json:"jobs,omitempty"`
	Attempts  []Attempt  `json:"attempts,omitempty"`
	Nodes     []Node     `json:"nodes,omitempty"`
	Schedules []Schedule `json:"schedules,omitempty"`
	// Existed says that a schedule took the place of one with the same name.
	Existed bool `json:"existed,omitempty"`
	// TooLate says that a kill found the job committing or ended.
	TooLate bool         `json:"too_late,omitempty"`
	Error   *fault.Error `json:"error,omitempty"`
}
