package task

import (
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

// List runs a stage's listing and returns the layout. It needs no slot or disk, so it also works on
// a zero Runner.
func (h *Runner) List(ctx context.Context, attempt Attempt) (*plan.Layout, error) {
	attempt.Kind = protocol.List
	result, err := h.Run(ctx, attempt)
	return result.Layout, err
}

// list lays a stage out. For an incremental or resumed job it may instead stage the result of an earlier run.
func (h *Runner) list(ctx context.Context, attempt Attempt) (protocol.TaskResult, error) {
	earlier := splitter.Planner{Results: attempt.Results, Feedback: attempt.Feedback, LastRound: attempt.Layout}
	l := &lookup{Attempt: attempt, host: h, progress: h.progress(&attempt)}
	if l.progress != nil {
		earlier.Cache = l
		if attempt.Plan.Resume {
			l.stores = append(l.stores, l.progress)
		}
		if attempt.Plan.Incremental {
			l.stores = append(l.stores, h.options.Cache)
		}
	} else if h.options.Cache == nil && (attempt.Plan.Incremental || attempt.Plan.Resume) {
		l.result.Warnings = []string{"nothing is reused: kept work lives under $XDG_CACHE_HOME or $HOME, and neither is set"}
	}
	layout, err := earlier.Plan(ctx, attempt.Plan, attempt.Stage, attempt.ClusterSlots)
	if err != nil {
		return protocol.TaskResult{}, err
	}
	if l.progress != nil && !l.result.Reused {
		l.addKeys(ctx, layout)
	}
	l.result.Layout = layout
	return l.result, nil
}

// A lookup is the listing of one stage, as it deals with kept work.
type lookup struct {
	Attempt
	host     *Runner
	progress *cache.Cache
	// stores are those that the job may reuse, the most recent first.
	stores []*cache.Cache

	// These are the keys, which Finished sets.
	sources    []string
	reduceSide string
	step       plan.StageKey
	// stale says why the step's kept result, if there is one, cannot be reused.
	stale  string
	result protocol.TaskResult
}

// ReuseResult implements splitter.Cache. A round of a loop passes its layout on to the next, and so is
// looked for only once it has one.
func (l *lookup) ReuseResult(ctx context.Context, files [][]plan.File, sides [][]plan.SideFile) bool {
	base := l.baseKey(sides)
	for index := range files {
		l.sources = append(l.sources, l.sourceKey(base, index))
	}
	l.reduceSide = l.reduceSideKey(base)
	l.step = plan.StageKey{Variables: l.stageVariables(), Progress: l.Plan.CheckpointName(), Cache: l.Plan.Incremental}
	names := newKeyHash()
	for _, file := range slices.Concat(files...) {
		names.addRaw(l.lastingName(file))
	}
	l.step.Variables[uint8(depend.InputFile)] = names.key()
	if l.Plan.LoopOf(l.Stage) != nil {
		return false
	}
	l.step.Key = l.stepKey(l.reduceSide, l.sources, files)
	return l.restoreStep(ctx)
}

// restoreStep stages the step's whole result, if one is kept and still holds.
func (l *lookup) restoreStep(ctx context.Context) bool {
	for _, store := range l.stores {
		note, err := store.GetMetadata(ctx, l.step.Key)
		if err == nil {
			err = l.host.validate(ctx, l.Attempt, store, note, l.step.Variables)
		}
		if stale, ok := errors.AsType[staleError](err); ok {
			l.stale = string(stale)
		}
		if err == nil && l.restoreResult(ctx, store, note) {
			return true
		}
	}
	return false
}

func (l *lookup) restoreResult(ctx context.Context, store *cache.Cache, note cache.Metadata) bool {
	contents := make([]string, len(note.Parts))
	for i, part := range note.Parts {
		contents[i] = part.Content
	}
	holders := store.Find(ctx, contents...)
	if slices.ContainsFunc(contents, func(key string) bool { _, held := holders[key]; return !held }) {
		return false
	}
	parts, err := l.restoreParts(ctx, store, note.Parts, func(key string) string { return holders[key] })
	if err != nil {
		return false
	}
	counters := counter.Set{}
	maps.Copy(counters, note.Counters)
	counters[counter.MapReused], counters[counter.MapLocal] = counters[counter.MapTasks], 0
	delete(counters, counter.MapRackLocal)
	l.result = protocol.TaskResult{Reused: true, Parts: parts, Counters: counters, Warnings: note.Warnings}
	return true
}

// ownKey is that of something that each run of the job keeps for the next, whatever its code and input.
func (l *lookup) ownKey(values ...any) string {
	return newKeyHash(l.Plan.Folder, l.Plan.Name, l.Plan.Stages[l.Stage].Name, l.Round).add(values...).key()
}

// memoryKeys are the job's own, and then one that it shares with any job that has the same maps.
func (l *lookup) memoryKeys(source int) []string {
	planned := &l.Plan.Stages[l.Stage].Sources[source]
	keys := []string{l.ownKey("splits", source, planned.Format, planned.Splitting)}
	if l.Plan.Incremental && source < len(l.sources) && l.sources[source] != "" {
		keys = append(keys, l.sources[source])
	}
	return keys
}

// LoadLayout implements splitter.Cache.
func (l *lookup) LoadLayout(ctx context.Context, source int) []byte {
	return l.recall(ctx, l.memoryKeys(source)...)
}

func (l *lookup) recall(ctx context.Context, keys ...string) []byte {
	for _, key := range keys {
		for _, store := range l.stores {
			if note, err := store.GetMetadata(ctx, key); err == nil {
				return note.Data
			}
		}
	}
	return nil
}

// SaveLayout implements splitter.Cache.
func (l *lookup) SaveLayout(source int, memory []byte) { l.remember(memory, l.memoryKeys(source)...) }

func (l *lookup) remember(memory []byte, keys ...string) {
	note := cache.Metadata{Data: memory}
	_ = l.progress.Put(keys[0], note, cache.Body{}) // Without it, a resumed run may do more.
	for i := 0; i < len(keys) && l.Plan.Incremental; i++ {
		warnIfNotKept(&l.result, l.host.options.Cache.Put(keys[i], note, cache.Body{}))
	}
}

// addKeys gives the layout its keys, and finds the maps that are kept. A sampler's maps have no
// key, as each depends on all the others.
func (l *lookup) addKeys(ctx context.Context, layout *plan.Layout) {
	reuse := &plan.Reuse{Build: cache.BuildID(), Reduce: l.reduceSide, Maps: make([]plan.TaskKey, len(layout.Splits))}
	keys := l.mapKeys(l.sources, layout)
	for i, key := range keys {
		reuse.Maps[i].Key = key
	}
	// A steady map's counters are in each of its rounds' and count once, so those rounds are reused task by task.
	isSteady := func(source plan.Source) bool { return source.LoopInvariant }
	inLoop := l.Plan.LoopOf(l.Stage) != nil
	if inLoop && !slices.ContainsFunc(l.Plan.Stages[l.Stage].Sources, isSteady) {
		names := newKeyHash()
		for _, split := range layout.Splits {
			for _, piece := range split.Pieces {
				names.addRaw(l.lastingName(piece.File))
			}
		}
		l.step.Key, l.step.Variables[uint8(depend.InputFile)] = roundKey(l.reduceSide, reuse.Maps), names.key()
		if l.restoreStep(ctx) {
			return
		}
	}
	if l.Plan.Stages[l.Stage].Samples != "" {
		clear(reuse.Maps)
		keys = nil
	}
	for _, store := range slices.Backward(l.stores) {
		holders := store.Find(ctx, keys...)
		for i, key := range keys {
			if holder, held := holders[key]; held {
				reuse.Maps[i] = plan.TaskKey{Key: key, Held: true, InProgress: store == l.progress, Holder: holder}
			}
		}
	}
	// The result of a plain job's last step would be kept only for the moment before the job ends.
	if l.step.Key != "" && (l.Plan.Incremental || inLoop || l.Stage < len(l.Plan.Stages)-1) {
		reuse.Stage = l.step
	}
	layout.Reuse = reuse
	l.result.RerunReason = l.explainRerun(ctx, layout)
}
