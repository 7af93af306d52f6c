package scheduler

import (
	"time"

	"sluice/internal/counter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// Effects are what the scheduler's owner must do: journal the Records atomically, and then run the Actions.
type Effects struct {
	Records []JournalRecord
	Actions []Action
}

// An Action is a request for I/O: one of the types below, or a cron.Fire.
type Action any

// AwaitInput asks to wait until a job's input has arrived, at most until Deadline. Report what is missing with InputMissing,
// and answer with InputAwaited or Skipped. A Cancel with the job's ID ends the wait early.
type AwaitInput struct {
	Job      string
	Plan     *plan.Job
	Deadline time.Time
}

// Cancel asks for a long-running action to be cut short.
type Cancel struct{ Key string }

// Begin asks for a job's output to be locked and staged. Answer with Began, Skipped or Settled.
type Begin struct {
	Job    string
	Output plan.Output
	// Checkpoint names the work kept for --resume. Resumes is set if this run continues from it.
	Checkpoint string
	Resumes    bool
}

// Resume asks to take over the lock and staging of a job that an earlier coordinator began. Answer with Began or Settled.
type Resume struct {
	Job    string
	Output plan.Output
}

// StoreResult asks for the list of a stage's output files to be stored as a blob. Answer with Stored.
type StoreResult struct {
	protocol.StageID
	Staging string
	Parts   []plan.Part
	// If Entry has a Key, the executors also cache the result, with its Counters and Warnings.
	Entry    plan.StageKey
	Counters counter.Set
	Warnings []string
	// Cached are the files that this round's tasks made, for the cache entry.
	Cached []plan.Part
}

// Discard asks for staged parts that no stage will read again to be deleted. It has no answer.
type Discard struct {
	Job, Staging string
	Parts        []plan.Part
}

// Commit asks for a job's output to be published. Answer with Settled.
type Commit struct {
	Job        string
	Parts      []plan.Part
	Counters   counter.Set
	LeftOut    plan.LeftOut
	Checkpoint string
	Origin     *plan.Origin
	// Plan is for keep_outputs. It must not be modified.
	Plan *plan.Job
}

// Abort asks for a job's staged output to be removed. Answer with Settled.
type Abort struct{ Job string }

// Announce asks for a job's final status to be stored in the history and sent to its clients.
type Announce struct {
	Status   protocol.Status
	Attempts []protocol.Attempt
}

// Nudge asks an executor to send a heartbeat now, because the reply will have news for it.
type Nudge struct{ Executor string }

// Notify asks for a notification of a job's final status. Answer with Notified. A new coordinator repeats an unanswered
// Notify, so a notification may be sent twice but is never lost.
type Notify struct {
	To     *plan.Notify
	Status protocol.Status
}
