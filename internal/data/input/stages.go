package input

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// Earlier is what a job has made before one of its stages is listed.
type Earlier struct {
	// Results are the parts of the stages that it reads, by name.
	Results map[string][]plan.File
	// Feedback is the last round's result and Layout the stage's own in that round. Both are nil in a first round.
	Feedback  []plan.File
	LastRound *plan.Layout
	// Cache is nil where no work is kept. An incremental job that lacks it is laid out as on its first run.
	Cache Memory
}

// A stageLister lists one stage in one round.
type stageLister struct {
	lister
	Earlier
	job   *plan.Job
	stage *plan.Stage
	loop  plan.Loop
	// started is when the listing began.
	started  time.Time
	recalled recalled
	// hashed has a hash of the location of each file that was hashed.
	hashed []uint64
	spent  hashBudget
}

// A listed input is the files of one entry of a source or a side.
type listed struct {
	plan.Input
	files     []storage.Info
	fromStage bool
}

// resolve gives the files of each input: as given, and the outside files of each by name.
func (l *stageLister) resolve(ctx context.Context, inputs []plan.Input, fed bool, rules listRules) ([]listed, error) {
	if fed && l.Feedback != nil {
		return []listed{{files: describe(l.Feedback), fromStage: true}}, nil
	}
	w := l.newWalker(inputs, rules)
	all := make([]listed, len(inputs))
	for i, input := range inputs {
		if input.Stage != "" {
			parts, finished := l.Results[input.Stage]
			if !finished {
				return nil, fault.New(fault.Final, "step %s was listed without the result of step %s", l.stage.Name, input.Stage)
			}
			all[i] = listed{input, describe(parts), true}
			continue
		}
		files, err := w.list(ctx, input)
		if err == nil {
			err = l.checkOutside(ctx, l.job.Output.Location, files)
		}
		if err != nil {
			return nil, err
		}
		all[i] = listed{input, files, false}
	}
	return all, w.checkAll(ctx, all, l.job.Output.Location)
}

func describe(parts []plan.File) []storage.Info {
	files := make([]storage.Info, len(parts))
	for i, part := range parts {
		files[i].File = part
	}
	return files
}

// unchanged reports whether a source or a side is the very files that it was in the round before.
// They are not listed again, so a file that appears meanwhile cannot make two rounds disagree.
func (l *stageLister) unchanged(inputs []plan.Input, fed bool) bool {
	return l.LastRound != nil && !l.loop.VariesByRound(inputs, fed)
}

// An origin says which source a dataSet is a stretch of, and whether the job itself wrote it.
type origin struct {
	source    int
	fromStage bool
}

// listSources gives the stretches of outside files and of parts, which no split mixes, of each
// source that must be listed.
func (l *stageLister) listSources(ctx context.Context) (sets []dataSet, origins []origin, err error) {
	for i, source := range l.stage.Sources {
		if l.unchanged(source.Inputs, source.Feedback) {
			continue
		}
		inputs, err := l.resolve(ctx, source.Inputs, source.Feedback, rulesOfSource(&source))
		if err != nil {
			return nil, nil, err
		}
		for len(inputs) > 0 {
			stretch, fromStage := source, inputs[0].fromStage
			var files []storage.Info
			var starts []int
			for ; len(inputs) > 0 && inputs[0].fromStage == fromStage; inputs = inputs[1:] {
				starts, files = append(starts, len(files)), append(files, inputs[0].files...)
			}
			stretch.Format = source.FormatOf(plan.Split{FromStage: fromStage})
			sets, origins = append(sets, newDataSet(stretch, files)), append(origins, origin{i, fromStage})
			sets[len(sets)-1].entryStarts = starts
		}
	}
	return sets, origins, nil
}

// addUnchanged puts the last round's splits of unchanged sources in their place among the new ones.
func (l *stageLister) addUnchanged(layout *plan.Layout) {
	if l.LastRound == nil {
		return
	}
	fresh := layout.Splits
	layout.Splits = nil
	for was, split := range l.LastRound.Splits {
		source := &l.stage.Sources[split.Source]
		if !l.unchanged(source.Inputs, source.Feedback) {
			continue
		}
		for ; len(fresh) > 0 && fresh[0].Source < split.Source; fresh = fresh[1:] {
			layout.Splits = append(layout.Splits, fresh[0])
		}
		if source.LoopInvariant {
			if layout.Kept == nil {
				layout.Kept = map[int]int{}
			}
			layout.Kept[len(layout.Splits)] = was
		}
		layout.Splits = append(layout.Splits, split)
	}
	layout.Splits = append(layout.Splits, fresh...)
	if layout.Kept != nil { // The kept map output is already partitioned.
		layout.Reducers = l.LastRound.Reducers
	} else if len(layout.Splits) > len(fresh) {
		layout.Reducers = max(layout.Reducers, l.LastRound.Reducers)
	}
}

// served is the stage that a user knows a stage by.
func served(job *plan.Job, stage *plan.Stage) *plan.Stage {
	if stage.Samples != "" {
		return &job.Stages[job.StageNamed(stage.Samples)]
	}
	return stage
}

// inStep names the step in an error, if the job has several.
func inStep(job *plan.Job, stage *plan.Stage, err error) error {
	stage = served(job, stage)
	isAnother := func(other plan.Stage) bool { return !other.Auxiliary && other.Name != stage.Name }
	if err == nil || !slices.ContainsFunc(job.Stages, isAnother) {
		return err
	}
	return fmt.Errorf("step %s: %w", stage.Name, err)
}
