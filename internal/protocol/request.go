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
	NodesSubject     = "sluice.coordinator.nodes"     // Nothing, answered by Answer with Nodes and Pools.
	DrainSubject     = "sluice.coordinator.drain"     // NodeRequest, answered by Answer with Nodes.
	PingSubject      = "sluice.coordinator.ping"      // Nothing, answered by an empty Answer.
	HeartbeatSubject = "sluice.coordinator.heartbeat" // Heartbeat, answered by HeartbeatReply.
	// RequestSubjects matches all of the above.
	RequestSubjects = "sluice.coordinator.*"
)

// NudgeAllSubject asks every executor for a heartbeat.
const NudgeAllSubject = "sluice.nudge"

// NudgeSubject asks one executor for a heartbeat. A name may hold any characters.
func NudgeSubject(executor string) string {
	return NudgeAllSubject + "." + hex.EncodeToString([]byte(executor))
}

// CacheNoticeSubject carries a CacheNotice to every executor. Each replies once it has applied it.
const CacheNoticeSubject = "sluice.kept-work"

// A CacheNotice tells executors of an event in a job that affects their caches and checkpoints.
type CacheNotice struct {
	StageID
	Event CacheEvent `json:"event"`
	// Entry names the job's checkpoint, whatever the event is. For a finished stage it also has the cache key of the
	// result.
	Entry plan.StageKey `json:"entry"`
	// Counters, Warnings and Parts describe a finished stage, whose parts are already in the executors' caches.
	Counters counter.Set `json:"counters,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
	Parts    []plan.Part `json:"parts,omitempty"`
}

// A CacheEvent is the kind of a CacheNotice.
type CacheEvent string

// The events.
const (
	RunBegan     CacheEvent = "began"
	RunResumed   CacheEvent = "resumed"
	StepFinished CacheEvent = "step"
	RunSucceeded CacheEvent = "succeeded"
)

// ProgressSubject carries a job's FullStatus a few times a second, and at once when the job ends.
func ProgressSubject(jobID string) string {
	return "sluice.progress." + hex.EncodeToString([]byte(jobID))
}

// A Submission asks for a job to be run. The client picks the ID, so sending it twice is harmless.
type Submission struct {
	ID string `json:"id"`
	// Plan names the blob that holds the job's plan.
	Plan string `json:"plan"`
	// Notify may hold a secret, so it travels outside the plan and never reaches the history.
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

// An executor lists a job's logs as a JSON array at LogsPath + "JOB/", and serves one at LogsPath + "JOB/NAME".
const LogsPath = "/logs/"

// CachePath is where an executor serves its cache. GET returns its CacheUsage, and DELETE clears it.
const CachePath = "/cache/"

// An Answer is the coordinator's reply to a client: the state after the request, or else an Error.
type Answer struct {
	Status FullStatus `json:"status,omitzero"`
	// Staged is set once the job has locked its output, and so can no longer be refused because the output exists.
	Staged bool `json:"staged,omitempty"`
	// Jobs holds only live jobs. Ended ones are in the history.
	Jobs      []Job      `json:"jobs,omitempty"`
	Attempts  []Attempt  `json:"attempts,omitempty"`
	Nodes     []Node     `json:"nodes,omitempty"`
	Schedules []Schedule `json:"schedules,omitempty"`
	// Pools gives the weight of each pool that jobs may name.
	Pools map[string]float64 `json:"pools,omitempty"`
	// Existed is set if a schedule replaced one with the same name.
	Existed bool `json:"existed,omitempty"`
	// TooLate is set if a kill found the job committing or ended.
	TooLate bool         `json:"too_late,omitempty"`
	Error   *fault.Error `json:"error,omitempty"`
}
