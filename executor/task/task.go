// Package task runs one attempt at one task: a listing, a map or a reduce. It joins input, the
// user's commands, the shuffle and staged output, and knows nothing of NATS or scheduling.
package task

import (
	"context"
	"io"

	"sluice/internal/counter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A Spec says what one attempt does.
type Spec struct {
	JobID string
	Job   *plan.Job
	// Stage is an index into the job's stages, and Round counts from 1.
	Stage, Round int
	Kind         protocol.TaskKind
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
func (s Spec) Name() string { return protocol.TaskName(s.Kind, s.Index) }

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
	// Inspect, if set, is called in place of the mapper or reducer. The attempt then makes nothing.
	Inspect func(PreparedTask) error
}

// A MapLog is a stage's list of finished maps. A map that is run again appears again.
type MapLog interface {
	// Next returns the entries after those already returned, waiting until there is one.
	Next(ctx context.Context) ([]protocol.MapOutput, error)
	// ReportFetchFailure reports an output that could not be copied. It does not block. The reduce keeps
	// trying that output, and complaining, until a later entry replaces it.
	ReportFetchFailure(output protocol.MapOutput, gone bool, cause error)
}
