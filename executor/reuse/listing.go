package reuse

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"sluice/executor/cache"
	"sluice/executor/depend"
	"sluice/internal/counter"
	"sluice/internal/data/input/splitter"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// List runs a listing: it plans the stage's splits, and adds the cache keys of its tasks to the
// layout. If the whole stage's result can be reused, it stages that instead.
func (a *Attempt) List(ctx context.Context) (protocol.TaskResult, error) {
	var outOfDate string
	if a.isFirstListing() {
		upToDate, reason, err := a.checkOutput(ctx)
		if upToDate || err != nil {
			return protocol.TaskResult{UpToDate: upToDate, Layout: &plan.Layout{}}, err
		}
		outOfDate = reason
	}
	planner := splitter.Planner{Results: a.Results, Feedback: a.Feedback, LastRound: a.Layout, MapSlots: a.MapSlots()}
	l := &listing{Attempt: a, checkpoint: a.Checkpoint()}
	if a.Round <= 1 {
		planner.Inputs = &l.inputs
	}
	if l.checkpoint != nil {
		planner.Cache = l
		if a.Plan.Resume {
			l.stores = append(l.stores, l.checkpoint)
		}
		if a.Plan.Incremental {
			l.stores = append(l.stores, a.job.cache)
		}
	} else if a.job.cache == nil && (a.Plan.Incremental || a.Plan.Resume) {
		l.result.Warnings = []string{"nothing is reused: kept work lives under $XDG_CACHE_HOME or $HOME, and neither is set"}
	}
	layout, err := a.planSplits(ctx, planner)
	if err != nil {
		return protocol.TaskResult{}, err
	}
	if l.checkpoint != nil && !l.result.Reused {
		l.addKeys(ctx, layout)
	}
	l.result.Layout, l.result.Inputs, l.result.RerunReason = layout, l.inputs, cmp.Or(l.result.RerunReason, outOfDate)
	a.job.attachSummaries(&l.result)
	return l.result, nil
}

// planSplits runs a planner on the machine that has the job's files.
func (a *Attempt) planSplits(ctx context.Context, planner splitter.Planner) (*plan.Layout, error) {
	if a.Lister != nil {
		return a.Lister.Plan(ctx, planner, a.Job, a.Stage, a.ClusterSlots)
	}
	return planner.Plan(ctx, a.Plan, a.Stage, a.ClusterSlots)
}

// A listing holds the state of a stage's listing while it looks for reusable work.
type listing struct {
	*Attempt
	checkpoint *cache.Cache
	// stores holds the caches that this job may reuse work from: the checkpoint first, and then the incremental cache.
	stores []*cache.Cache

	// ReuseResult computes these cache keys.
	sources    []string
	reduceSide string
	stageKeys  plan.StageKey
	// stale says why the stage's cached result, if there is one, is no longer valid.
	stale  string
	inputs plan.InputVersion
	result protocol.TaskResult
}

// ReuseResult implements splitter.Cache. It does not apply to a round of a loop, whose layout the next round needs
// even if the result is reused. There addKeys looks for the result, after the layout has been computed.
func (l *listing) ReuseResult(ctx context.Context, files [][]plan.File, sides [][]plan.SideFile) bool {
	base := l.baseKey(sides)
	for index := range files {
		l.sources = append(l.sources, l.sourceKey(base, index))
	}
	l.reduceSide = l.reduceSideKey(base)
	l.stageKeys = plan.StageKey{Variables: l.stageVariables(), Progress: l.Plan.CheckpointName(), Cache: l.Plan.Incremental}
	l.hashInputNames(slices.Concat(files...))
	if l.Plan.LoopOf(l.Stage) != nil {
		return false
	}
	l.stageKeys.Key = l.stageKey(l.reduceSide, l.sources, files)
	return l.restoreStage(ctx)
}

// hashInputNames records the values that SLUICE_INPUT_FILE takes in the stage's maps.
func (l *listing) hashInputNames(files []plan.File) {
	names := newKeyHash()
	for _, file := range files {
		names.addRaw(l.stableName(file))
	}
	l.stageKeys.Variables[uint8(depend.InputFile)] = names.key()
}

// restoreStage copies the stage's cached result into the staging folder, if one of the caches holds a result that is
// still valid. It reports whether it did.
func (l *listing) restoreStage(ctx context.Context) bool {
	for _, store := range l.stores {
		metadata, err := store.GetMetadata(ctx, l.stageKeys.Key)
		if err == nil {
			err = l.validate(ctx, store, metadata, l.stageKeys.Variables)
		}
		if stale, ok := errors.AsType[staleError](err); ok {
			l.stale = string(stale)
		}
		if err == nil && l.restoreResult(ctx, store, metadata) {
			return true
		}
	}
	return false
}

func (l *listing) restoreResult(ctx context.Context, store *cache.Cache, metadata cache.Metadata) bool {
	contents := make([]string, len(metadata.Parts))
	for i, part := range metadata.Parts {
		contents[i] = part.Content
	}
	holders := store.Find(ctx, contents...)
	if slices.ContainsFunc(contents, func(key string) bool { _, held := holders[key]; return !held }) {
		return false
	}
	parts, err := l.restoreParts(ctx, store, metadata.Parts, func(key string) string { return holders[key] })
	if err != nil {
		return false
	}
	counters := counter.Set{}
	maps.Copy(counters, metadata.Counters)
	counters[counter.MapReused], counters[counter.MapLocal] = counters[counter.MapTasks], 0
	delete(counters, counter.MapRackLocal)
	l.result = protocol.TaskResult{Reused: true, Parts: parts, Counters: counters, Warnings: metadata.Warnings}
	return true
}

// jobKey returns a cache key that is the same in every run of the job, whatever its code and input. A run saves data
// for the next one under it.
func (l *listing) jobKey(values ...any) string {
	return newKeyHash(l.Plan.Folder, l.Plan.Name, l.StagePlan().Name, l.Round).add(values...).key()
}

// layoutKeys are where a source's splits are saved: under this job, and under a key shared by all jobs with
// the same maps.
func (l *listing) layoutKeys(source int) []string {
	planned := l.StagePlan().Sources[source]
	keys := []string{l.jobKey("splits", source, planned.Format, planned.Splitting)}
	if l.Plan.Incremental && source < len(l.sources) && l.sources[source] != "" {
		keys = append(keys, l.sources[source])
	}
	return keys
}

// LoadLayout implements splitter.Cache.
func (l *listing) LoadLayout(ctx context.Context, source int) []byte {
	return l.load(ctx, l.layoutKeys(source)...)
}

func (l *listing) load(ctx context.Context, keys ...string) []byte {
	for _, key := range keys {
		for _, store := range l.stores {
			if metadata, err := store.GetMetadata(ctx, key); err == nil {
				return metadata.Data
			}
		}
	}
	return nil
}

// SaveLayout implements splitter.Cache.
func (l *listing) SaveLayout(source int, data []byte) { l.save(data, l.layoutKeys(source)...) }

func (l *listing) save(data []byte, keys ...string) {
	metadata := cache.Metadata{Data: data}
	_ = l.checkpoint.Put(keys[0], metadata, cache.Body{}) // If this fails, a resumed run may repeat more work.
	for i := 0; i < len(keys) && l.Plan.Incremental; i++ {
		warnIfNotCached(&l.result, l.job.cache.Put(keys[i], metadata, cache.Body{}))
	}
}

// addKeys writes the cache keys into the layout, and marks the maps whose output is already in the checkpoint or the
// cache. A sampling stage's maps get no key, since each one's sample size depends on all the others.
func (l *listing) addKeys(ctx context.Context, layout *plan.Layout) {
	reuse := &plan.Reuse{Build: cache.BuildID(), Reduce: l.reduceSide, Maps: make([]plan.TaskKey, len(layout.Splits))}
	keys := l.mapKeys(l.sources, layout)
	for i, key := range keys {
		reuse.Maps[i].Key = key
	}
	// A round that has loop-invariant maps is never reused as a whole, only task by task. The whole round's cached
	// counters would include those maps, which must be counted only once for the loop.
	isInvariant := func(source plan.Source) bool { return source.LoopInvariant }
	inLoop := l.Plan.LoopOf(l.Stage) != nil
	if inLoop && !slices.ContainsFunc(l.StagePlan().Sources, isInvariant) {
		var files []plan.File
		for _, split := range layout.Splits {
			for _, piece := range split.Pieces {
				files = append(files, piece.File)
			}
		}
		l.hashInputNames(files)
		l.stageKeys.Key = roundKey(l.reduceSide, reuse.Maps)
		if l.restoreStage(ctx) {
			return
		}
	}
	if l.StagePlan().Samples != "" {
		clear(reuse.Maps)
		keys = nil
	}
	for _, store := range slices.Backward(l.stores) {
		holders := store.Find(ctx, keys...)
		for i, key := range keys {
			if holder, held := holders[key]; held {
				reuse.Maps[i] = plan.TaskKey{Key: key, Held: true, InProgress: store == l.checkpoint, Holder: holder}
			}
		}
	}
	// Do not save the last stage of a non-incremental job: its checkpoint is deleted as soon as it ends.
	if l.stageKeys.Key != "" && (l.Plan.Incremental || inLoop || l.Stage < len(l.Plan.Stages)-1) {
		reuse.Stage = l.stageKeys
	}
	layout.Reuse = reuse
	l.result.RerunReason = l.explainRerun(ctx, layout)
	if l.Plan.Continuous {
		l.removeSuperseded(ctx, reuse)
	}
}
