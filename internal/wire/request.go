package wire

import (
	"encoding/hex"

	"sluice/internal/fault"
)

// Subjects on which the coordinator answers requests.
const (
	SubmitSubject    = "sluice.coordinator.submit"    // Submission, answered by Answer.
	StatusSubject    = "sluice.coordinator.status"    // JobRequest, answered by Answer.
	KillSubject      = "sluice.coordinator.kill"      // JobRequest, answered by Answer.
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

// ProgressSubject carries a job's Snapshots: a few a second, and the last one at once.
func ProgressSubject(jobID string) string {
	return "sluice.progress." + hex.EncodeToString([]byte(jobID))
}

// A Submission asks for a job to be run. The client picks the ID, so sending it twice is harmless.
type Submission struct {
	ID string `json:"id"`
	// Plan names the blob that holds the job's plan.
	Plan string `json:"plan"`
}

// A JobRequest is about one job.
type JobRequest struct {
	ID string `json:"id"`
}

// An Answer is the job's status once a client's request has been carried out, or else an Error.
type Answer struct {
	Status Snapshot `json:"status,omitzero"`
	// TooLate says that a kill found the job committing or ended.
	TooLate bool         `json:"too_late,omitempty"`
	Error   *fault.Error `json:"error,omitempty"`
}
