// Package task runs one attempt of a task: a listing, a map or a reduce. It connects input, the user's
// commands, the shuffle and staged output, and knows nothing of NATS or scheduling.
//
// Create a Runner with NewRunner. An executor calls Runner.Run for each assignment; check, replay and plan
// call List, RunStage and RunTask, which build on Run. An attempt goes through these layers:
//
//	Run              masks secrets and explains errors                   run.go, errors.go
//	restoreOrRun     reuses or saves work, with package reuse            run.go
//	runSkipping      starts over without bad lines                       skip.go
//	runWithRestarts  starts over with another locale, or file by file    run.go, byfile.go
//	inWorkDir        provides shipped files, side inputs and variables   workdir.go
//	runMap           input > mapper > sort and spill, or a part          map.go
//	runReduce        copy > merge > reducer > a part                     reduce.go
//	runFlow          runs one command                                    command.go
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
