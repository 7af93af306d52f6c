// Package splitter plans a stage's tasks: it lists the stage's input, pins each file's version, and divides the files into
// splits, one for each map. It also chooses the number of reducers.
//
// Planner.Plan is the usual call. It chooses target offsets (cuts) by the input's size and the cluster's slots, has
// input.Inspector move them to record boundaries, and packs the resulting pieces into splits. An incremental or resumed run
// repeats the previous run's splits where it can, so that their cached map output is reused.
package splitter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/internal/data/input/charset"
	"sluice/internal/data/input/listing"
	"sluice/internal/data/input/unpack"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A Planner plans the splits of a stage, given what the job has produced so far. The zero value suits a job's first stage.
type Planner struct {
	// Results holds the parts of the earlier stages that this one reads, by stage name.
	Results map[string][]plan.File
	// Feedback is the result of a loop's previous round, and LastRound is this stage's layout in that round. Both are
	// nil in the first round.
	Feedback  []plan.File
	LastRound *plan.Layout
	// Cache is nil if there is neither a cache nor a checkpoint. An incremental job is then planned as on its first
	// run.
	Cache Cache
	// MapSlots is how many of the stage's maps can run at once. Zero means one in each of the cluster's slots.
	MapSlots int
	// Inputs, if not nil, receives the version of the external files that Plan listed.
	Inputs *plan.InputVersion
}

// A stagePlanner plans one stage in one round.
type stagePlanner struct {
	*listing.Lister
	Planner
	job   *plan.Job
	stage *plan.Stage
	loop  plan.Loop
	// started is when the listing began.
	started  time.Time
	previous previousRun
	// hashed identifies, by a hash of its location, each file whose content was hashed.
	hashed     []uint64
	hashBudget hashBudget
}

// Plan lists a stage's input as it is now, and divides it into splits for a cluster with the given number of slots.
func (p Planner) Plan(ctx context.Context, job *plan.Job, stage, clusterSlots int) (*plan.Layout, error) {
	l := stagePlanner{Lister: listing.NewLister(job), Planner: p, job: job, stage: &job.Stages[stage], loop: job.LoopOf(stage)}
	layout, err := l.plan(ctx, clusterSlots)
	if err != nil {
		return nil, inStep(job, l.stage, err)
	}
	if p.Inputs != nil {
		*p.Inputs = l.Versioner.Version()
	}
	layout.Warnings = l.Warnings
	return layout, nil
}

func (l *stagePlanner) plan(ctx context.Context, clusterSlots int) (*plan.Layout, error) {
	l.started = time.Now()
	sets, err := l.listSources(ctx)
	if err != nil {
		return nil, err
	}
	l.loadPrevious(ctx, sets)
	sides, err := l.listSides(ctx)
	if err != nil {
		return nil, err
	}
	layout := &plan.Layout{}
	needsTasks := !l.canSkipSampling(newWorkload(clusterSlots, l.MapSlots).measure(sets))
	if needsTasks {
		layout.LeftOut, err = l.pinFiles(ctx, sets)
		if err != nil {
			return nil, err
		}
		if err := checkContents(ctx, sets, sides); err != nil {
			return nil, err
		}
	}
	if l.reuseResult(ctx, sets, sides) {
		return layout, nil
	}
	if l.stage.Exports != "" {
		layout.Splits = exportSplits(sets, l.stage.Sources[0].Splitting.Pack)
		return layout, nil
	}
	if l.job.Incremental && l.previous.Listed == 0 {
		l.loadPrevious(ctx, sets) // ReuseResult may have found another job with the same maps.
	}
	records := map[int]*sourceLayout{}
	if needsTasks {
		if err := l.splitSources(ctx, layout, records, sets, clusterSlots); err != nil {
			return nil, err
		}
	}
	if err := l.addLocality(ctx, layout, l.stage.Sources, cmp.Or(l.MapSlots, clusterSlots)); err != nil {
		return nil, err
	}
	l.addLoopInvariant(layout)
	if len(layout.Splits) == 0 && l.stage.Shuffle == nil && (l.stage.Sink.Table != nil || l.stage.Publish != "") {
		layout.Splits = []plan.Split{{}} // Run one empty task, so that a table without rows still has a part with its header or schema, and a published step has its folder.
	}
	layout.Sides = sides
	if err := l.chooseBounds(ctx, layout); err != nil {
		return nil, err
	}
	l.saveLayout(records, sets, layout)
	return layout, nil
}

// exportSplits returns one split for each part that an export stage copies or, if pack is set, one split for all. It
// returns at least one split.
func exportSplits(sets []fileSet, pack bool) []plan.Split {
	splits := []plan.Split{{FromStage: true}}
	for _, set := range sets {
		for _, file := range set.files {
			if !pack && splits[len(splits)-1].Pieces != nil {
				splits = append(splits, plan.Split{FromStage: true})
			}
			last := &splits[len(splits)-1]
			last.Pieces = append(last.Pieces, plan.Piece{File: file, End: file.Size})
		}
	}
	return splits
}

// pinFiles finds everything that the files' cache keys need: their codecs, where their complete records end, and their
// hashes.
func (l *stagePlanner) pinFiles(ctx context.Context, sets []fileSet) (leftOut []plan.LeftOutLine, err error) {
	listed := time.Now()
	for i := range sets {
		set := &sets[i]
		unfinished, err := set.preview(ctx, listed)
		if err != nil {
			return nil, err
		}
		if !l.stage.Auxiliary {
			leftOut = append(leftOut, unfinished...)
		}
		isPlain := func(file plan.File) bool {
			return set.Format.Kind != plan.PathsFormat && unpack.CodecOf(file, set.Format) == ""
		}
		set.blockHashes, err = l.hashFiles(ctx, set.files, set.modified, isPlain)
		if err != nil {
			return nil, err
		}
	}
	return leftOut, nil
}

// splitSources adds the listed files' splits to the layout. If there is a Cache, it also describes them in records, by
// source.
func (l *stagePlanner) splitSources(ctx context.Context, layout *plan.Layout, records map[int]*sourceLayout, sets []fileSet, clusterSlots int) error {
	fresh, reducers, err := l.matchPrevious(ctx, sets, newWorkload(clusterSlots, l.MapSlots).ofStage(l.stage).measure(sets))
	if err != nil {
		return err
	}
	layout.Reducers = reducers
	passedOn := map[string]bool{}
	for _, set := range sets {
		source := set.source
		if l.Cache != nil && records[source] == nil {
			records[source] = &sourceLayout{}
			if earlier := l.previous.sources[source]; earlier != nil {
				records[source].Splits = earlier.Splits
			}
		}
		splits, err := set.split(ctx, fresh, records[source])
		if err != nil {
			return err
		}
		for _, split := range splits {
			split.Source, split.FromStage = source, set.fromStage
			if isFirstPart := l.stage.Shuffle == nil && !passedOn[string(split.Header)]; isFirstPart || !set.HeaderOnce {
				passedOn[string(split.Header)], split.Header = true, nil
			}
			layout.Splits = append(layout.Splits, split)
		}
		if !set.fromStage {
			layout.Files, layout.Bytes = layout.Files+len(set.files), layout.Bytes+set.bytes
		}
	}
	return nil
}

// CheckInputs quickly refuses a job whose input is missing or lies inside its output. It looks at only the first file of
// each input; Plan checks the rest.
func CheckInputs(ctx context.Context, job *plan.Job) error {
	lister := listing.NewLister(job)
	for i, stage := range job.Stages {
		for _, source := range stage.Sources {
			if err := cmp.Or(checkFormat(source.Format), lister.CheckFirst(ctx, source.Inputs, listing.SourceRules(&source))); err != nil {
				return inStep(job, &job.Stages[i], err)
			}
		}
		for _, side := range stage.Sides {
			if err := lister.CheckFirst(ctx, side.Inputs, listing.SideRules(side)); err != nil {
				return inStep(job, &job.Stages[i], inSide(side, err))
			}
		}
	}
	return nil
}

func checkFormat(settings plan.Format) error {
	if err := charset.CheckName(settings.Encoding); err != nil {
		return fault.New(fault.Refused, "%w", err)
	}
	if settings.Kind == plan.SpansFormat && (settings.SpanBegin == "" || settings.SpanEnd == "") {
		return fault.New(fault.Refused, "a span's begin and end marks cannot be empty")
	}
	return nil
}

// userStage returns the stage that a sampling stage samples for, or else the stage itself.
func userStage(job *plan.Job, stage *plan.Stage) *plan.Stage {
	if stage.Samples != "" {
		return &job.Stages[job.StageNamed(stage.Samples)]
	}
	return stage
}

// inStep adds the step's name to an error, if the job has several steps.
func inStep(job *plan.Job, stage *plan.Stage, err error) error {
	stage = userStage(job, stage)
	isAnother := func(other plan.Stage) bool { return !other.Auxiliary && other.Name != stage.Name }
	if err == nil || !slices.ContainsFunc(job.Stages, isAnother) {
		return err
	}
	return fmt.Errorf("step %s: %w", stage.Name, err)
}
