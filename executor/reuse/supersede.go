package reuse

import (
	"context"
	"encoding/json"
	"slices"

	"sluice/internal/plan"
)

// Under --watch or on_input, a job runs thousands of times. Each run adds cache entries that no later run can use: the
// output of the map task that read the end of a growing log, and the stage's result. Left to expire, they would push
// every other job's work out of the cache. So each listing of such a job records the cache keys that it uses, and
// deletes the entries that only the previous run used.

// usedKeys are the cache entries of one run of a stage.
type usedKeys struct {
	Stage string `json:"stage"`
	// Others are the keys of the maps and of the stored layouts.
	Others []string `json:"others"`
}

func (l *listing) removeSuperseded(ctx context.Context, reuse *plan.Reuse) {
	now := usedKeys{Stage: l.stageKeys.Key, Others: slices.Clone(l.sources)}
	for _, task := range reuse.Maps {
		now.Others = append(now.Others, task.Key)
	}
	var last usedKeys
	recordKey := l.jobKey("used keys", l.Plan.WatchName())
	_ = json.Unmarshal(l.load(ctx, recordKey), &last) // Without a record there is nothing to delete.
	text, _ := json.Marshal(now)                      // It is plain data.
	l.save(text, recordKey)

	inUse := map[string]bool{"": true, now.Stage: true}
	for _, key := range now.Others {
		inUse[key] = true
	}
	isInUse := func(key string) bool { return inUse[key] }
	superseded := slices.DeleteFunc(append(last.Others, last.Stage), isInUse)
	if len(superseded) == 0 {
		return
	}
	// Each part is a separate cache entry, keyed by its content, and is deleted with the superseded entry that lists
	// it. In a map-only stage, a map that is still in use may list the same part, so protect those. A stage with
	// reducers needs no such care, because they run again and store their parts again.
	if l.StagePlan().Shuffle == nil {
		for _, content := range l.partsOf(ctx, now.Others) {
			inUse[content] = true
		}
	}
	l.job.cache.RemoveEverywhere(ctx, append(slices.DeleteFunc(l.partsOf(ctx, superseded), isInUse), superseded...))
}

// partsOf returns the keys of the parts that some entries list.
func (l *listing) partsOf(ctx context.Context, keys []string) (contents []string) {
	for key, holder := range l.job.cache.Find(ctx, keys...) {
		metadata, _ := l.job.cache.PeekMetadata(ctx, key, holder) // An entry that is gone lists none.
		for _, part := range metadata.Parts {
			contents = append(contents, part.Content)
		}
	}
	return contents
}
