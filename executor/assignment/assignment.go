// Package assignment describes an attempt to the packages that run it: the coordinator's
// protocol.Assignment, with the blobs that it refers to loaded into memory.
package assignment

import (
	"context"
	"io"
	"slices"

	"sluice/internal/data/input/splitter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// Loaded is an Assignment with its blobs. Plan, Layout, Results and Feedback hold the contents of
// the blobs that the Assignment's fields of the same names refer to.
type Loaded struct {
	protocol.Assignment

	Plan *plan.Job
	// Layout holds the stage's splits. A listing task, which computes them, gets those of the loop's previous round,
	// or nil.
	Layout   *plan.Layout
	Results  map[string][]plan.File
	Feedback []plan.File
	// OpenBundle reads the job's bundle. It is called only if this machine has no copy yet.
	OpenBundle func(context.Context) (io.ReadCloser, error)
	// Lister is nil unless the job's files are on the machine that launched this executor.
	Lister Lister
}

// A Lister examines a job's input and output on another machine. Its methods do there what splitter.Planner.Plan and
// listing.CheckOutput do.
type Lister interface {
	Plan(ctx context.Context, planner splitter.Planner, jobID string, stage, clusterSlots int) (*plan.Layout, error)
	CheckOutput(ctx context.Context, jobID string, whyReadsChanged func(summary string) string) (upToDate bool, reason string, err error)
}

// Files returns the files that the attempt reads: a map's split, and the stage's side inputs.
func (a *Loaded) Files() (files []plan.File) {
	if a.Kind == protocol.List {
		return nil
	}
	for _, piece := range a.Split().Pieces {
		files = append(files, piece.File)
	}
	for _, side := range slices.Concat(a.Layout.Sides...) {
		files = append(files, side.File)
	}
	return files
}

// TaskName is the name that users see, such as "map-00003".
func (a *Loaded) TaskName() string { return protocol.TaskName(a.Kind, a.Index) }

// StagePlan returns the stage that the attempt belongs to.
func (a *Loaded) StagePlan() *plan.Stage { return &a.Plan.Stages[a.Stage] }

// Needs returns what the job asks for a map or a reduce.
func (a *Loaded) Needs() plan.Needs {
	if a.Kind == protocol.Reduce {
		return a.Plan.ReduceNeeds(a.StagePlan())
	}
	return a.Plan.MapNeeds(a.StagePlan())
}

// Split returns a map's input, and the zero Split for any other kind of task.
func (a *Loaded) Split() plan.Split {
	if a.Kind != protocol.Map {
		return plan.Split{}
	}
	return a.Layout.Splits[a.Index]
}

// Source returns the source that a map's split comes from.
func (a *Loaded) Source() *plan.Source { return &a.StagePlan().Sources[a.Split().Source] }

// Format returns the format of a map's split.
func (a *Loaded) Format() plan.Format { return a.Source().FormatOf(a.Split()) }

// ReadsPaths reports whether the attempt is a map whose mapper is given paths and opens the files itself.
func (a *Loaded) ReadsPaths() bool {
	return a.Kind == protocol.Map && a.Format().Kind == plan.PathsFormat
}

// Commands returns the external commands that the attempt runs. For a listing, it returns all of the stage's.
func (a *Loaded) Commands() (commands []*plan.Command) {
	add := func(command *plan.Command, runs bool) {
		if runs && External(command) != nil {
			commands = append(commands, command)
		}
	}
	stage := a.StagePlan()
	for i, source := range stage.Sources {
		add(source.Mapper, a.Kind == protocol.List || a.Kind == protocol.Map && i == a.Split().Source)
	}
	if stage.Shuffle != nil {
		add(stage.Shuffle.Combiner, a.Kind != protocol.Reduce)
		add(stage.Shuffle.Reducer, a.Kind != protocol.Map)
	}
	return commands
}

// VisibleSides yields the index and plan of each side input that commands see. It omits the internal side input that
// carries the sampled keys for total_order.
func (a *Loaded) VisibleSides(yield func(int, plan.Side) bool) {
	stage := a.StagePlan()
	for i, side := range stage.Sides {
		isSample := stage.Shuffle != nil && stage.Shuffle.Total != nil && stage.Shuffle.Total.Sample == side.Name
		if !isSample && !yield(i, side) {
			return
		}
	}
}

// External returns the command if it runs as a process, and nil if it is a built-in or absent.
func External(command *plan.Command) *plan.Command {
	if !command.IsProcess() {
		return nil
	}
	return command
}
