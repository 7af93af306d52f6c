// Package task runs one attempt at one task: a listing, a map or a reduce. It joins input, the
// user's commands, the shuffle and staged output, and knows nothing of NATS or scheduling.
package task

import (
	"io"

	"sluice/executor/assignment"
	"sluice/fetch/copier"
)

// An Attempt is a loaded assignment with the hooks that connect it to its caller.
type Attempt struct {
	assignment.Loaded

	// Log, if set, receives what the commands write to stderr.
	Log io.Writer
	// Progress, if set, is updated while the attempt runs.
	Progress *Progress
	// MapLog tells a reduce where its input is.
	MapLog copier.MapLog
	// Executor is the machine's name for error messages. It is empty under check and replay, whose
	// attempts are not in the history.
	Executor string
	// Tee, if set, gets a copy of the mapper's or reducer's output. If it has a Reset method, that is
	// called each time the command starts over.
	Tee io.Writer
	// Inspect, if set, is called in place of the mapper or reducer, and the attempt writes no output.
	Inspect func(PreparedTask) error
}
