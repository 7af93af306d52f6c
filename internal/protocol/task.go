package protocol

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"sluice/internal/counter"
	"sluice/internal/plan"
)

// A TaskKind is a kind of task.
type TaskKind string

// The kinds of task. A listing lists a stage's input and plans its splits.
const (
	List   TaskKind = "list"
	Map    TaskKind = "map"
	Reduce TaskKind = "reduce"
)

// TaskName returns the name that users see, such as "map-00003".
func TaskName(kind TaskKind, index int) string { return fmt.Sprintf("%s-%05d", kind, index) }

var taskNamePattern = regexp.MustCompile(`^(map|reduce)-(\d{1,9})$`)

// ParseTaskName reads the name of a map or a reduce, with or without its leading zeros.
func ParseTaskName(name string) (kind TaskKind, index int, ok bool) {
	parts := taskNamePattern.FindStringSubmatch(name)
	if parts == nil {
		return "", 0, false
	}
	index, _ = strconv.Atoi(parts[2]) // This cannot fail: the pattern allows at most nine digits.
	return TaskKind(parts[1]), index, true
}

// An AttemptPhase is what an attempt is doing.
type AttemptPhase string

// The phases. An attempt holds a slot only in PhaseRunning.
const (
	PhaseCopying AttemptPhase = "copying"
	PhaseWaiting AttemptPhase = "waiting"
	PhaseRunning AttemptPhase = "running"
)

// An AttemptProgress is an attempt's progress at one moment.
type AttemptProgress struct {
	Phase AttemptPhase `json:"phase,omitempty"`
	// Done is the fraction of the phase that is done, from 0 to 1.
	Done float64 `json:"done,omitempty"`
	// Elapsed is the time since the phase began.
	Elapsed time.Duration `json:"elapsed,omitempty"`
	// InputSize is the size of a reduce's input, once it has copied all of it.
	InputSize int64 `json:"load,omitempty"`
	// Partition describes a reduce's input, once its reducer has run for long enough to measure it.
	Partition *PartitionSize `json:"partition,omitempty"`
	// Status is the latest reporter:status message from the command.
	Status string `json:"status,omitempty"`
	// Grant is what the attempt holds in PhaseRunning.
	Grant Grant `json:"grant,omitzero"`
}

// A MapOutput says where a finished map's output is held.
type MapOutput struct {
	Map int `json:"map"`
	// ID is the ID of the attempt that produced it.
	ID string `json:"id"`
	// Address is the base URL of the executor that serves it.
	Address string `json:"address,omitempty"`
	// Digest is the Digest of that attempt's TaskResult.
	Digest string `json:"digest,omitempty"`
}

// A TaskResult is what a successful attempt produced.
type TaskResult struct {
	// Layout is a listing's result. It grows with the input, so it never travels in a message.
	Layout *plan.Layout `json:"-"`
	// Reused is set if the result came from the cache. For a listing, that means the whole stage's result.
	Reused bool `json:"reused,omitempty"`
	// RerunReason says, for a listing, why an earlier run's result could not be reused whole.
	RerunReason string `json:"-"`
	// Inputs identifies the versions of the input files that no earlier stage wrote. Only a stage's first listing sets
	// it.
	Inputs plan.InputVersion `json:"inputs,omitzero"`
	// Reads holds the summaries of some of the dependency sets that Counters list, by ID.
	Reads map[string]string `json:"reads,omitempty"`
	// UpToDate is set by a job's first listing if the existing output needs no update.
	UpToDate bool `json:"up_to_date,omitempty"`
	// Digest is a hash of a map's output.
	Digest   string      `json:"digest,omitempty"`
	Parts    []plan.Part `json:"parts,omitempty"`
	Counters counter.Set `json:"counters,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
	// HotKey is the key with the most records in a reduce's input.
	HotKey KeyCount `json:"heaviest,omitzero"`
	// CommandTime is the processor time that the user's commands took.
	CommandTime time.Duration `json:"command_time,omitempty"`
	Spent       TimeSpent     `json:"spent,omitzero"`
	// FirstSkipped names and quotes the first line that a map skipped.
	FirstSkipped string `json:"first_skipped,omitempty"`
}

// A KeyCount is a key, abridged and made valid UTF-8, and the number of its records.
type KeyCount struct {
	Key     string `json:"key"`
	Records int64  `json:"records"`
}

// A PartitionSize measures a reduce's input.
type PartitionSize struct {
	Lines  int64    `json:"lines"`
	HotKey KeyCount `json:"heaviest,omitzero"`
	// Estimated is set until the reducer has been given all of the input.
	Estimated bool `json:"estimated,omitempty"`
}

// TimeSpent holds attempts' timings other than their commands' processor time.
type TimeSpent struct {
	// Commands is the wall-clock time of the user's commands.
	Commands time.Duration `json:"commands,omitempty"`
	// Engine is the processor time of Sluice itself.
	Engine time.Duration `json:"engine,omitempty"`
}

// Add adds other to s.
func (s *TimeSpent) Add(other TimeSpent) {
	s.Commands, s.Engine = s.Commands+other.Commands, s.Engine+other.Engine
}
