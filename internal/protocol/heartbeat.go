package protocol

import (
	"time"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A Heartbeat states all that an executor is doing, and the Orders that answer it all that it
// should be doing. Neither is a difference from the last, so a lost or repeated one does no harm.
type Heartbeat struct {
	Executor string `json:"executor"`
	// Incarnation rises each time that an executor of this name starts, and Sequence with each
	// heartbeat of an incarnation.
	Incarnation int64  `json:"incarnation"`
	Sequence    uint64 `json:"sequence"`
	// Epoch is the highest that the executor has seen.
	Epoch uint64 `json:"epoch"`
	Machine
	// Leaving marks the last heartbeat: the executor's attempts and map output are gone.
	Leaving bool `json:"leaving,omitempty"`

	// Attempts are those under way, and those whose outcome no Orders have answered yet.
	Attempts []AttemptReport `json:"attempts,omitempty"`
	// Stages are those of which the executor holds anything.
	Stages        []StageCursor  `json:"stages,omitempty"`
	FetchFailures []FetchFailure `json:"complaints,omitempty"`
}

// A AttemptID says which attempt of which task is meant. An executor shows it in every heartbeat, so
// that a coordinator that did not issue it can take the attempt over.
type AttemptID struct {
	StageID
	ID     string   `json:"id"`
	Kind   TaskKind `json:"kind"`
	Index  int      `json:"index"`
	Number int      `json:"number"`
	// LogLength is the length of the map log when a reduce was assigned. The reduce must not take
	// an output that those entries withdraw.
	LogLength int `json:"log_length,omitempty"`
}

// An AttemptReport is how far an attempt has got.
type AttemptReport struct {
	AttemptID
	// Stopping says that the attempt has been told to stop.
	Stopping bool            `json:"stopping,omitempty"`
	Progress AttemptProgress `json:"progress,omitzero"`
	// Outcome is nil until the attempt has ended.
	Outcome *AttemptOutcome `json:"outcome,omitempty"`
}

// An AttemptOutcome is how an attempt ended: with an Error, or else with a Result.
type AttemptOutcome struct {
	Error  *fault.Error `json:"error,omitempty"`
	Result TaskResult   `json:"result,omitzero"`
	// Listing stands for the Layout in a listing's Result.
	Listing ListingResult `json:"listing,omitzero"`
	// Took is how long the attempt held its slot, and Load is as in its last report.
	Took      time.Duration `json:"took,omitempty"`
	InputSize int64         `json:"load,omitempty"`
}

// A ListingResult is what scheduling needs of a stage's layout.
type ListingResult struct {
	// Layout names the blob that holds the whole layout.
	Layout string `json:"layout"`
	// Sizes are the bytes that each map will read, by map number: none, if its output is cached.
	Sizes    []int64 `json:"sizes"`
	Reducers int     `json:"reducers,omitempty"`
	Files    int     `json:"files"`
	// Locations are the names of hosts and, after a slash, of racks. At gives those that hold each
	// map's split, as indexes into Places. Both are empty if no split is anywhere in particular.
	Locations      []string  `json:"places,omitempty"`
	SplitLocations [][]int32 `json:"at,omitempty"`
	// LoopInvariant lists the maps of steady sources, and Kept gives their numbers in the round before.
	LoopInvariant []int       `json:"steady,omitempty"`
	PreviousIndex map[int]int `json:"kept,omitempty"`
	// LeftOut is for the manifest.
	LeftOut plan.LeftOut `json:"left_out,omitzero"`
	// Entry, if it has a Key, says how the stage's result is to be kept.
	Entry plan.StageKey `json:"entry,omitzero"`
	// RerunReason says why the result of an earlier run is not reused whole.
	RerunReason string `json:"ran_again,omitempty"`
	// Restored is set where the listing took that result from the cache. It holds the stage's counters.
	Restored counter.Set `json:"restored,omitempty"`
}

// A StageID names one round of a stage of a job.
type StageID struct {
	Job   string `json:"job"`
	Stage int    `json:"stage"`
	// Round counts from 1.
	Round int `json:"round"`
}

// WholeJob stands for what all of a job's stages share.
func WholeJob(jobID string) StageID { return StageID{Job: jobID, Stage: -1} }

// AllRounds stands for what all of a stage's rounds share.
func (id StageID) AllRounds() StageID { return StageID{Job: id.Job, Stage: id.Stage} }

// A StageCursor says how many entries of a stage's map log an executor has.
type StageCursor struct {
	StageID
	Cursor int `json:"cursor,omitempty"`
}

// A FetchFailure says that a reducer could not copy a map's output.
type FetchFailure struct {
	// Attempt is the reducer's.
	Attempt string    `json:"attempt"`
	Output  MapOutput `json:"output"`
	// Gone says that the output is missing or corrupt, rather than out of reach.
	Gone  bool   `json:"gone,omitempty"`
	Cause string `json:"cause"`
}

// HeartbeatReply answer a Heartbeat, and acknowledge the outcomes in it. An attempt that is in neither
// Start nor Keep must stop.
type HeartbeatReply struct {
	// Epoch rises each time that a coordinator takes charge.
	Epoch uint64 `json:"epoch"`
	// Refusal says why the heartbeat was not heeded. The other fields then mean nothing.
	Refusal string `json:"refusal,omitempty"`

	Start []Assignment `json:"start,omitempty"`
	Keep  []string     `json:"keep,omitempty"`
	// Recall lists attempts in Keep that must stop if they are still waiting for a slot.
	Recall []string `json:"recall,omitempty"`
	// Pages continue the map logs that the executor's reducers read. More says that they fall short
	// of the end, so that the executor should ask again.
	Pages []MapLogPage `json:"pages,omitempty"`
	More  bool         `json:"more,omitempty"`
	// Release lists stages that are over: their map output is no longer needed.
	Release []StageID `json:"release,omitempty"`
	// Exit tells a draining executor that nothing needs it any more.
	Exit bool `json:"exit,omitempty"`
}

// An Assignment is a task.Spec with its large parts replaced by the names of blobs.
type Assignment struct {
	AttemptID

	Plan string `json:"plan"`
	// Layout is, for a listing, that of the round before.
	Layout       string      `json:"layout,omitempty"`
	ClusterSlots int         `json:"cluster_slots"`
	Maps         int         `json:"maps,omitempty"`
	Reducers     int         `json:"reducers,omitempty"`
	Staging      string      `json:"staging"`
	Counters     counter.Set `json:"counters,omitempty"`
	// Results, by stage name, and Fed are the data sets that a listing may read.
	Results  map[string]string `json:"results,omitempty"`
	Feedback string            `json:"fed,omitempty"`
	// LoopInvariant says that a map's output serves later rounds too.
	LoopInvariant bool `json:"steady,omitempty"`
}

// A MapLogPage is the entries of a stage's map log from Cursor on. An entry replaces any earlier one for
// its map, and one without an ID only withdraws it.
type MapLogPage struct {
	StageCursor
	Entries []MapOutput `json:"entries"`
}
