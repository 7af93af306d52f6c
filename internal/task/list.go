package task

import (
	"context"
	"slices"

	"sluice/internal/cache"
	"sluice/internal/counter"
	"sluice/internal/input"
	"sluice/internal/plan"
)

// list lays a stage out. For an incremental job it may instead stage the result of an earlier run.
func (h *Host) list(ctx context.Context, spec Spec) (Result, error) {
	earlier := input.Earlier{Results: spec.Results, Fed: spec.Fed, Layout: spec.Layout}
	m := &memory{Spec: spec, cache: h.options.Cache}
	switch {
	case !spec.Job.Incremental:
	case m.cache == nil:
		m.result.Warnings = []string{"incremental has no effect: the cache lives under $XDG_CACHE_HOME or $HOME, and neither is set"}
	default:
		earlier.Memory = m
	}
	layout, err := earlier.Lay(ctx, spec.Job, spec.Stage, spec.ClusterSlots)
	if err != nil {
		return Result{}, err
	}
	if m.result.Layout = layout; earlier.Memory != nil && !m.result.Reused {
		layout.Reuse = m.findMaps(ctx, layout)
	}
	return m.result, nil
}

// A memory is the cache, as the listing of one stage sees it. Finished is called first.
type memory struct {
	Spec
	cache   *cache.Cache
	sources []sourcePrint
	step    string
	result  Result
}

// Finished implements input.Memory. A loop's rounds hand map output and splits to each other, so
// none of them is passed over whole.
func (m *memory) Finished(ctx context.Context, files [][]plan.File, sides [][]plan.SideFile) bool {
	groundwork := m.groundwork(sides)
	for index := range files {
		m.sources = append(m.sources, m.printSource(groundwork, index))
	}
	if m.Job.LoopOf(m.Stage) != nil {
		return false
	}
	m.step = m.stepKey(m.sources, files)
	note, err := m.cache.Look(ctx, m.step)
	if err != nil {
		return false
	}
	contents := make([]string, len(note.Parts))
	for i, part := range note.Parts {
		contents[i] = part.Content
	}
	holders := m.cache.Find(ctx, contents...)
	if slices.ContainsFunc(contents, func(key string) bool { _, held := holders[key]; return !held }) {
		return false
	}
	parts, err := m.restoreParts(ctx, m.cache, note.Parts, func(key string) string { return holders[key] })
	if err != nil {
		return false
	}
	counters := counter.Set{}
	counters.Add(note.Counters)
	counters[counter.MapReused], counters[counter.MapLocal] = counters[counter.MapTasks], 0
	delete(counters, counter.MapRackLocal)
	m.result = Result{Reused: true, Parts: parts, Counters: counters, Warnings: note.Warnings}
	return true
}

// Recall implements input.Memory.
func (m *memory) Recall(ctx context.Context, source int) []byte {
	note, _ := m.cache.Look(ctx, m.sources[source].key) // Without it, all files are new.
	return note.Memory
}

// Remember implements input.Memory.
func (m *memory) Remember(source int, memory []byte) {
	if key := m.sources[source].key; key != "" {
		m.result.warnIfNotKept(m.cache.Put(key, cache.Note{Memory: memory}, cache.Body{}))
	}
}

// findMaps gives the stage's fingerprints. A sampler's maps have none, as each depends on all the others.
func (m *memory) findMaps(ctx context.Context, layout *plan.Layout) *plan.Reuse {
	reuse := &plan.Reuse{Step: m.step, Site: m.site(m.JobID), Maps: make([]plan.CachedMap, len(layout.Splits))}
	if m.Job.Stages[m.Stage].Samples != "" {
		return reuse
	}
	keys := mapKeys(m.sources, layout)
	holders := m.cache.Find(ctx, keys...)
	for i, key := range keys {
		holder, held := holders[key]
		reuse.Maps[i] = plan.CachedMap{Key: key, Held: held, Holder: holder}
	}
	return reuse
}
