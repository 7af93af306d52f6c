// Package task runs one attempt at one task: a listing, a map or a reduce. It joins input, the
// user's commands, the shuffle and staged output, and knows nothing of NATS or scheduling.
package task

import (
	"context"
	"io"

	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// An Attempt is an Assignment together with the data that it refers to, and the hooks that connect
// it to its caller.
type Attempt struct {
	protocol.Assignment

	// Plan, Layout, Results and Feedback hold the contents of the blobs that the Assignment's fields
	// of the same names refer to. For a listing, Layout is the previous round's, or nil.
	Plan     *plan.Job
	Layout   *plan.Layout
	Results  map[string][]plan.File
	Feedback []plan.File

	// OpenBundle reads the job's bundle. The Runner calls it only if it has no copy yet.
	OpenBundle func(context.Context) (io.ReadCloser, error)
	// Log receives what the commands write to stderr. It may be nil.
	Log io.Writer
	// Progress, if set, is updated while the attempt runs.
	Progress *Progress
	// MapLog tells a reduce where its input is.
	MapLog MapLog
	// Executor is the machine's name for error messages. It is empty under check and replay, whose
	// attempts are not in the history.
	Executor string
	// Tee, if set, gets a copy of the mapper's or reducer's output. If it has a Reset method, that is
	// called each time the command starts over.
	Tee io.Writer
	// Inspect, if set, is called in place of the mapper or reducer, and the attempt writes no output.
	Inspect func(PreparedTask) error
}

// TaskName is the name that users see, such as "map-00003".
func (s *Attempt) TaskName() string { return protocol.TaskName(s.Kind, s.Index) }

// Split returns a map's input, and the zero Split for any other kind of task.
func (s *Attempt) Split() plan.Split {
	if s.Kind != protocol.Map {
		return plan.Split{}
	}
	return s.Layout.Splits[s.Index]
}

// A MapLog is a stage's list of finished maps. A map that is run again appears again.
type MapLog interface {
	// Next returns the entries after those already returned, waiting until there is one.
	Next(ctx context.Context) ([]protocol.MapOutput, error)
	// ReportFetchFailure reports an output that could not be copied. It does not block. The reduce keeps
	// trying that output, and complaining, until a later entry replaces it.
	ReportFetchFailure(output protocol.MapOutput, gone bool, cause error)
}
