package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sluice/cmd/sluice/local"
	"sluice/executor/task"
	"sluice/internal/cluster/blob"
	"sluice/internal/counter"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A stageRound is a stage in one of its rounds.
type stageRound struct{ stage, round int }

// A rebuilder recomputes, on demand, the intermediate results that the job has deleted.
type rebuilder struct {
	*Replay
	runner   *local.Scratch
	layouts  map[stageRound]*plan.Layout
	outcomes map[stageRound]task.StageResult
	// latest holds the counters of each stage's last rebuilt round.
	latest map[int]counter.Set
}

// errDiffers means that a rebuilt file has a different size from the original.
var errDiffers = errors.New("an earlier step gave other output than it did in the job")

// assignment returns an assignment that the history recorded for a round: that of the listing task if listing is set,
// and otherwise that of a map or reduce task.
func (r *Replay) assignment(at stageRound, listing bool) (protocol.Assignment, bool) {
	i := slices.IndexFunc(r.Samples, func(a protocol.Assignment) bool {
		return a.Stage == at.stage && a.Round == at.round && (a.Kind == protocol.List) == listing
	})
	if i < 0 {
		return protocol.Assignment{}, false
	}
	return r.Samples[i], true
}

func (r *Replay) lastRound(stage int) int {
	last := 1
	for _, sample := range r.Samples {
		if sample.Stage == stage {
			last = max(last, sample.Round)
		}
	}
	return last
}

func (b *rebuilder) template(at stageRound, layout *plan.Layout) task.Attempt {
	round := b.runner.Template(b.Job, at.stage, at.round)
	round.Layout, round.Counters = layout, counter.Set{}
	if sample, recorded := b.assignment(at, false); recorded {
		round.Counters, round.Threads = sample.Counters, sample.Threads
		return round
	}
	for _, counters := range b.latest {
		round.Counters.Add(counters)
	}
	return round
}

func (b *rebuilder) result(ctx context.Context, at stageRound) ([]plan.File, error) {
	if outcome, made := b.outcomes[at]; made {
		return outcome.Files, nil
	}
	layout, err := b.layout(ctx, at)
	if err != nil {
		return nil, err
	}
	stage := &b.Job.Stages[at.stage]
	if !stage.Auxiliary {
		b.Notify("running " + b.describe(at) + " again, for the task's input")
	}
	template := b.template(at, layout)
	outcome, err := b.runner.RunStage(ctx, template, nil)
	if err != nil {
		return nil, err
	}
	b.outcomes[at] = outcome
	if !stage.Auxiliary {
		b.latest[at.stage] = outcome.Counters
	}
	if spent := (stageRound{at.stage, at.round - 2}); stage.Repeat == nil || !stage.Repeat.KeepAll {
		err = output.RemoveAttempts(ctx, template.Staging, b.outcomes[spent].Parts)
		delete(b.outcomes, spent)
	}
	return outcome.Files, err
}

// The read method returns the files that a round gets from the named stage. An empty name means the output of the
// loop's previous round.
func (b *rebuilder) read(ctx context.Context, at stageRound, name string) ([]plan.File, error) {
	loop := b.Job.LoopOf(at.stage)
	if name == "" {
		return b.result(ctx, stageRound{b.Job.StageNamed(loop[len(loop)-1].Name), at.round - 1})
	}
	stage := b.Job.StageNamed(name)
	if loop.VariesByRound([]plan.Input{{Stage: name}}, false) {
		return b.result(ctx, stageRound{stage, at.round})
	}
	last := b.lastRound(stage)
	first := last
	if repeat := b.Job.Stages[stage].Repeat; repeat != nil && repeat.KeepAll {
		first = 1
	}
	var all []plan.File
	for round := first; round <= last; round++ {
		files, err := b.result(ctx, stageRound{stage, round})
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	return all, nil
}

func (b *rebuilder) layout(ctx context.Context, at stageRound) (layout *plan.Layout, err error) {
	if b.layouts[at] == nil {
		b.layouts[at], err = b.layoutFor(ctx, at, func(int) bool { return true })
	}
	return b.layouts[at], err
}

// layoutFor returns a round's layout, after making its side inputs and the wanted splits ready to read. The history
// keeps layouts only for a stage's first and last rounds. For any other round, the input is listed again.
func (b *rebuilder) layoutFor(ctx context.Context, at stageRound, wanted func(split int) bool) (*plan.Layout, error) {
	sample, recorded := b.assignment(at, false)
	if !recorded {
		return b.list(ctx, at, b.Job)
	}
	layout, err := blob.LoadLayout(ctx, b.Blobs, sample.Layout)
	if err != nil {
		return nil, err
	}
	err = b.useRebuilt(ctx, at, layout, wanted)
	if !errors.Is(err, errDiffers) {
		return layout, err
	}
	b.Notify(fmt.Sprintf("%v, so %s may not get the input that it had", err, b.describe(at)))
	return b.list(ctx, at, b.Job.WithStage(at.stage, func(stage *plan.Stage) {
		if stage.Shuffle != nil {
			stage.Shuffle.Reducers = layout.Reducers
		}
	}))
}

func (b *rebuilder) list(ctx context.Context, at stageRound, job *plan.Job) (_ *plan.Layout, err error) {
	earlier := b.runner.Template(job, at.stage, at.round)
	earlier.Results = map[string][]plan.File{}
	if at.round > 1 {
		if earlier.Feedback, err = b.read(ctx, at, ""); err != nil {
			return nil, err
		}
		if earlier.Layout, err = b.layout(ctx, stageRound{at.stage, at.round - 1}); err != nil {
			return nil, err
		}
	}
	for _, name := range job.Stages[at.stage].Reads() {
		if earlier.Results[name], err = b.read(ctx, at, name); err != nil {
			return nil, err
		}
	}
	listing, recorded := b.assignment(at, true)
	if !recorded {
		listing, _ = b.assignment(stageRound{at.stage, 1}, true)
	}
	earlier.ClusterSlots, earlier.MapsAtOnce, earlier.ClusterGrowing = listing.ClusterSlots, listing.MapsAtOnce, listing.ClusterGrowing
	return b.runner.List(ctx, earlier)
}

// An origin identifies an intermediate file: it is at this index in the files that rebuilder.read returns for this
// name.
type origin struct {
	name  string
	index int
}

// origins maps the location of each intermediate file that a round read to its origin.
func (b *rebuilder) origins(ctx context.Context, at stageRound) (map[string]origin, error) {
	listing, _ := b.assignment(at, true)
	blobs, origins := map[string]string{}, map[string]origin{}
	maps.Copy(blobs, listing.Results)
	if listing.Feedback != "" {
		blobs[""] = listing.Feedback
	}
	for name, list := range blobs {
		files, err := blob.LoadFiles(ctx, b.Blobs, list)
		if err != nil {
			return nil, err
		}
		for index, file := range files {
			origins[file.Location] = origin{name, index}
		}
	}
	return origins, nil
}

// useRebuilt replaces the intermediate files in a recorded layout with rebuilt ones.
func (b *rebuilder) useRebuilt(ctx context.Context, at stageRound, layout *plan.Layout, wanted func(split int) bool) error {
	origins, err := b.origins(ctx, at)
	if err != nil {
		return err
	}
	var files []*plan.File
	for i, split := range layout.Splits {
		for j := 0; j < len(split.Pieces) && wanted(i); j++ {
			files = append(files, &split.Pieces[j].File)
		}
	}
	for _, side := range layout.Sides {
		for j := range side {
			files = append(files, &side[j].File)
		}
	}
	for _, file := range files {
		from, ofJob := origins[file.Location]
		if !ofJob {
			continue
		}
		rebuilt, err := b.read(ctx, at, from.name)
		if err != nil {
			return err
		}
		if from.index >= len(rebuilt) || rebuilt[from.index].Size != file.Size {
			return errDiffers
		}
		*file = rebuilt[from.index]
	}
	return nil
}
