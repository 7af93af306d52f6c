package protocol

import (
	"time"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A Heartbeat lists everything that an executor is doing, and the HeartbeatReply everything that it should be doing. Both
// carry the full state and not a change to it, so a lost or repeated message does no harm.
type Heartbeat struct {
	Executor string `json:"executor"`
	// Incarnation increases each time an executor of this name starts, and Sequence with each of its heartbeats.
	Incarnation int64  `json:"incarnation"`
	Sequence    uint64 `json:"sequence"`
	// Epoch is the highest coordinator epoch that the executor has seen.
	Epoch uint64 `json:"epoch"`
	Machine
	// Leaving marks the last heartbeat: the executor's attempts and map output are gone.
	Leaving bool `json:"leaving,omitempty"`
	// Idle asks to be told to exit as soon as no job needs the executor.
	Idle bool `json:"idle,omitempty"`

	// Attempts are the running ones, and the ended ones whose outcome no reply has acknowledged yet.
	Attempts []AttemptReport `json:"attempts,omitempty"`
	// Stages are those for which the executor holds files or a map log.
	Stages        []StageCursor  `json:"stages,omitempty"`
	FetchFailures []FetchFailure `json:"complaints,omitempty"`
}

// An AttemptID identifies an attempt and its task. Every heartbeat repeats it in full, so that a new coordinator can adopt
// the attempt.
type AttemptID struct {
	StageID
	ID     string   `json:"id"`
	Kind   TaskKind `json:"kind"`
	Index  int      `json:"index"`
	Number int      `json:"number"`
	// LogLength is the length of the map log when a reduce was assigned. The reduce must read at least that far before it
	// fetches, so that it never uses an output that was already withdrawn.
	LogLength int `json:"log_length,omitempty"`
}

// An AttemptReport is an attempt's entry in a Heartbeat.
type AttemptReport struct {
	AttemptID
	// Stopping is set once the attempt has been told to stop.
	Stopping bool            `json:"stopping,omitempty"`
	Progress AttemptProgress `json:"progress,omitzero"`
	// Age is the time since the executor got the assignment. It tells a new coordinator when the attempt began.
	Age time.Duration `json:"age,omitempty"`
	// Outcome is nil until the attempt has ended.
	Outcome *AttemptOutcome `json:"outcome,omitempty"`
}

// An AttemptOutcome is how an attempt ended: with an Error, or else with a Result.
type AttemptOutcome struct {
	Error  *fault.Error `json:"error,omitempty"`
	Result TaskResult   `json:"result,omitzero"`
	// Listing summarizes a listing's Result.Layout, which is too large to send.
	Listing ListingResult `json:"listing,omitzero"`
	// Took is how long the attempt held its slot. InputSize is as in AttemptProgress.
	Took      time.Duration `json:"took,omitempty"`
	InputSize int64         `json:"load,omitempty"`
	// Lasted is the attempt's Age when it ended.
	Lasted time.Duration `json:"lasted,omitempty"`
}

// A ListingResult is the part of a stage's layout that the scheduler needs.
type ListingResult struct {
	// Layout names the blob that holds the whole layout.
	Layout string `json:"layout"`
	// Sizes gives the bytes that each map will read. It is 0 for a map whose output is cached.
	Sizes    []int64 `json:"sizes"`
	Reducers int     `json:"reducers,omitempty"`
	Files    int     `json:"files"`
	// Locations are host names, and rack names with a leading slash. SplitLocations gives, for each map, the indexes of
	// those that hold its split. Both are empty if the store has no locality.
	Locations      []string  `json:"places,omitempty"`
	SplitLocations [][]int32 `json:"at,omitempty"`
	// LoopInvariant lists the maps of loop-invariant sources. PreviousIndex gives their indexes in the previous round.
	LoopInvariant []int       `json:"steady,omitempty"`
	PreviousIndex map[int]int `json:"kept,omitempty"`
	// LeftOut lists the unfinished last lines that the maps will not read, for the manifest.
	LeftOut plan.LeftOut `json:"left_out,omitzero"`
	// If Entry has a Key, the stage's result is cached under it.
	Entry plan.StageKey `json:"entry,omitzero"`
	// RerunReason says why an earlier run's result could not be reused whole.
	RerunReason string `json:"ran_again,omitempty"`
	// Restored holds the stage's counters if the listing took its whole result from the cache.
	Restored counter.Set `json:"restored,omitempty"`
}

// A StageID names one round of a stage of a job.
type StageID struct {
	Job   string `json:"job"`
	Stage int    `json:"stage"`
	// Round counts from 1.
	Round int `json:"round"`
}

// WholeJob returns the ID under which executors hold what all of a job's stages share.
func WholeJob(jobID string) StageID { return StageID{Job: jobID, Stage: -1} }

// AllRounds returns the ID under which executors hold what all of a stage's rounds share.
func (id StageID) AllRounds() StageID { return StageID{Job: id.Job, Stage: id.Stage} }

// A StageCursor says how many entries of a stage's map log an executor has.
type StageCursor struct {
	StageID
	Cursor int `json:"cursor,omitempty"`
}

// A FetchFailure says that a reducer could not copy a map's output.
type FetchFailure struct {
	// Attempt is the ID of the reducer's attempt.
	Attempt string    `json:"attempt"`
	Output  MapOutput `json:"output"`
	// Gone is set if the output is missing or corrupt, and not just unreachable.
	Gone  bool   `json:"gone,omitempty"`
	Cause string `json:"cause"`
}

// A HeartbeatReply answers a Heartbeat, and acknowledges the outcomes in it. An attempt that is in neither Start nor Keep
// must stop.
type HeartbeatReply struct {
	// Epoch increases each time a coordinator takes over.
	Epoch uint64 `json:"epoch"`
	// Refusal says why the heartbeat was rejected. The other fields are then meaningless.
	Refusal string `json:"refusal,omitempty"`

	Start []Assignment `json:"start,omitempty"`
	Keep  []string     `json:"keep,omitempty"`
	// Recall lists attempts in Keep that must stop if they are still waiting for a slot.
	Recall []string `json:"recall,omitempty"`
	// Pages continue the map logs that the executor's reducers read. More is set if entries remain, so that the executor
	// should send another heartbeat at once.
	Pages []MapLogPage `json:"pages,omitempty"`
	More  bool         `json:"more,omitempty"`
	// Release lists stages that are over: their map output is no longer needed.
	Release []StageID `json:"release,omitempty"`
	// Exit tells a draining executor that nothing needs it any more.
	Exit bool `json:"exit,omitempty"`
}

// An Assignment tells an executor to start an attempt. Its large parts, such as the plan, are named as blobs.
type Assignment struct {
	AttemptID

	Plan string `json:"plan"`
	// Layout names the stage's layout. A listing gets the previous round's, if any.
	Layout       string      `json:"layout,omitempty"`
	ClusterSlots int         `json:"cluster_slots"`
	Maps         int         `json:"maps,omitempty"`
	Reducers     int         `json:"reducers,omitempty"`
	Staging      string      `json:"staging"`
	Counters     counter.Set `json:"counters,omitempty"`
	// For a listing, Results names the file list of each stage that it reads, and Feedback that of the previous round.
	Results  map[string]string `json:"results,omitempty"`
	Feedback string            `json:"fed,omitempty"`
	// LoopInvariant is set if later rounds will reuse the map's output.
	LoopInvariant bool `json:"steady,omitempty"`
	// Preempted counts the task's earlier attempts that gave way to other jobs. They have used up numbers, but no attempts.
	Preempted int `json:"preempted,omitempty"`
	// Wants is what a map or a reduce asks for. The executor passes it through Machine.Reserve to its Ledger.
	Wants Resources `json:"wants,omitzero"`
	// MapsAtOnce tells a listing how many of its stage's maps the cluster can run at once. Zero means ClusterSlots.
	// ClusterGrowing tells it that more executors are probably on their way.
	MapsAtOnce     int  `json:"maps_at_once,omitempty"`
	ClusterGrowing bool `json:"cluster_growing,omitempty"`
	// Threads is how many processors the task may keep busy: its task_cpus or else its share of the executor's slots.
	Threads int `json:"threads,omitempty"`
}

// A MapLogPage holds the entries of a stage's map log from Cursor on. An entry replaces any earlier one for the same map. An
// entry without an ID withdraws the map's output.
type MapLogPage struct {
	StageCursor
	Entries []MapOutput `json:"entries"`
}
