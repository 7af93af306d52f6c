// Package task runs one attempt at one task: a listing, a map or a reduce. It joins input, the
// user's commands, the shuffle and staged output, and knows nothing of NATS or scheduling.
package task

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"sluice/internal/counter"
	"sluice/internal/plan"
)

// A Kind is a kind of task.
type Kind string

// The kinds of task.
const (
	List   Kind = "list"
	Map    Kind = "map"
	Reduce Kind = "reduce"
)

// A Spec says what one attempt does.
type Spec struct {
	JobID string
	Job   *plan.Job
	// Stage is an index into the job's stages, and Round counts from 1.
	Stage, Round int
	Kind         Kind
	// Index is the map's number or the reducer's partition.
	Index int
	// Number counts the task's attempts from 1.
	Number int
	// ID is never used twice. It holds only letters, digits, '-', '_' and '.'.
	ID string

	// ClusterSlots guides a listing in sizing splits and counting reducers.
	ClusterSlots int
	// Results are the files that the stages which a listing reads have made, by stage name.
	Results map[string][]plan.File
	// Fed is the last round's result, for a listing of the stage that a loop feeds. It is nil in the first round.
	Fed []plan.File
	// Layout is the stage's, for a map or a reduce. For a listing it is the round before's, or nil.
	Layout *plan.Layout
	// Split is a map's input.
	Split plan.Split
	// Maps and Reducers are the stage's numbers of tasks.
	Maps, Reducers int
	// Staging is the location under which the attempt writes its parts.
	Staging string
	// Counters are those of the finished stages.
	Counters counter.Set
}

// Name is what users call the task.
func (s Spec) Name() string { return fmt.Sprintf("%s-%05d", s.Kind, s.Index) }

var namePattern = regexp.MustCompile(`^(map|reduce)-(\d{1,9})$`)

// ParseName reads the Name of a map or a reduce, with or without its leading zeros.
func ParseName(name string) (kind Kind, index int, ok bool) {
	parts := namePattern.FindStringSubmatch(name)
	if parts == nil {
		return "", 0, false
	}
	index, _ = strconv.Atoi(parts[2]) // The pattern bounds it.
	return Kind(parts[1]), index, true
}

// An Attempt is a Spec with its links to whoever runs it.
type Attempt struct {
	Spec
	// OpenBundle reads the job's bundle. The Host calls it only if it holds no copy.
	OpenBundle func(context.Context) (io.ReadCloser, error)
	// Log receives what the commands write to stderr.
	Log io.Writer
	// Progress is updated while the attempt runs.
	Progress *Progress
	// MapLog tells a reduce where its input is.
	MapLog MapLog
	// Executor names the host in messages. It is empty for an attempt that is no part of a job's history.
	Executor string
	// Echo, if set, gets a copy of the mapper's or reducer's output. Its Reset, if any, is called first.
	Echo io.Writer
	// Visit, if set, is called in place of the mapper or reducer. The attempt then makes nothing.
	Visit func(Scene) error
}

// A MapLog is a stage's list of finished maps. A map that is run again appears again.
type MapLog interface {
	// Next returns the entries after those already returned, waiting until there is one.
	Next(ctx context.Context) ([]MapOutput, error)
	// Complain reports an output that could not be copied. It does not block. The reduce keeps
	// trying that output, and complaining, until a later entry replaces it.
	Complain(output MapOutput, gone bool, cause error)
}

// A MapOutput says where a finished map's output is held.
type MapOutput struct {
	Map int `json:"map"`
	// ID is the attempt's that made it.
	ID string `json:"id"`
	// Address is the base URL of the Handler of the Host that holds it.
	Address string `json:"address,omitempty"`
	// Digest is that of its Result.
	Digest string `json:"digest,omitempty"`
}

// A Result is what a successful attempt made.
type Result struct {
	// Layout is a listing's result. It grows with the input, so it never travels in a message.
	Layout *plan.Layout `json:"-"`
	// Reused says that the result comes from the cache. A listing's is then the whole stage's.
	Reused bool `json:"reused,omitempty"`
	// RanAgain says, for a listing, why the result of an earlier run is not reused whole.
	RanAgain string `json:"-"`
	// Digest identifies a map's output. Its Host holds that under the attempt's ID until Drop.
	Digest   string      `json:"digest,omitempty"`
	Parts    []plan.Part `json:"parts,omitempty"`
	Counters counter.Set `json:"counters,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
	// Heaviest is the key with the most records that a reduce met.
	Heaviest KeyCount `json:"heaviest,omitzero"`
	// CommandTime is the processor time that the user's commands took.
	CommandTime time.Duration `json:"command_time,omitempty"`
	Spent       Spent         `json:"spent,omitzero"`
	// FirstSkipped names and quotes the first line that a map skipped.
	FirstSkipped string `json:"first_skipped,omitempty"`
}

// A KeyCount is a key, abridged and made valid UTF-8, and the number of its records.
type KeyCount struct {
	Key     string `json:"key"`
	Records int64  `json:"records"`
}
