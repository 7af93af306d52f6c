package scheduler

import (
	"sluice/internal/counter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// Effects is what a Scheduler asks of its owner: store the Records, all or none, and then carry out the Actions.
type Effects struct {
	Records []JournalRecord
	Actions []Action
}

// An Action is one of the types below.
type Action any

// Begin asks for a job's output to be locked and staged. Answer with Began, Skipped or Settled.
type Begin struct {
	Job    string
	Output plan.Output
	// Progress names where the job's finished tasks are kept, and Resumes says that those already there stay.
	Progress string
	Resumes  bool
}

// Resume asks for the lock and staging of a job that an earlier coordinator began. Answer with
// Began or Settled.
type Resume struct {
	Job    string
	Output plan.Output
}

// StoreResult asks for the list of the files that a stage made to be stored as a blob. Answer with
// Stored.
type StoreResult struct {
	protocol.StageID
	Staging string
	Parts   []plan.Part
	// Entry, if it has a Key, asks for the result to be kept too, with the stage's Counters and Warnings.
	Entry    plan.StageKey
	Counters counter.Set
	Warnings []string
}

// Discard asks for staged parts that nothing will read to be deleted. It has no answer.
type Discard struct {
	Job, Staging string
	Parts        []plan.Part
}

// Commit asks for a job's output to be published. Answer with Settled.
type Commit struct {
	Job      string
	Parts    []plan.Part
	Counters counter.Set
	LeftOut  plan.LeftOut
	// Progress is as for Begin.
	Progress string
}

// Abort asks for a job's staged output to be removed. Answer with Settled.
type Abort struct{ Job string }

// Announce asks for a job's last status to be sent to those who follow it.
type Announce struct {
	Status   protocol.Status
	Attempts []protocol.Attempt
}

// Nudge asks for an executor to be told that new orders await its heartbeat.
type Nudge struct{ Executor string }

// Notify asks for a job's last status to be posted, if To wants it. Answer with Notified. It is asked
// again if the coordinator stops first, so a post may come twice but is never forgotten.
type Notify struct {
	To     *plan.Notify
	Status protocol.Status
}
