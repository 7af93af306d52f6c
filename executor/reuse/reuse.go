// Package reuse decides which work from earlier runs a job can reuse, for incremental and --resume.
// Package cache stores the entries, and package depend compares files.
//
// An entry is valid if two things match. Its cache key covers the task's input and the job's
// settings, which are known before the task runs. Its dependency sets list what the commands were
// observed to read, such as scripts and libraries, which is known only afterwards.
//
// A listing calls List, which restores the whole stage if it can and otherwise writes the key of each
// map into the layout. A map then calls RestoreMap, and a reduce RestoreReduce. If that fails, the
// task runs and calls Save. Every job saves to its output's checkpoint, which --resume reads; an
// incremental job also saves to the cache. No failure in this package fails an attempt.
package reuse

import (
	"context"
	"sync"

	"sluice/executor/assignment"
	"sluice/executor/cache"
	"sluice/executor/depend"
)

// A Job holds what the attempts of one job on one machine share. It is safe for concurrent use.
type Job struct {
	// Checker remembers the hashes of the files that it has read for this job.
	Checker depend.Checker

	cache *cache.Cache
	began sync.Once
	// setStatuses maps a dependency set to the function that returns its setStatus, and savedSets
	// holds the IDs of the sets that this job has stored.
	setStatuses, savedSets sync.Map
	// summaries maps the ID of each dependency set that the job has used to its *summary.
	summaries sync.Map

	mu sync.Mutex
	// cachedBytes is how much of the job's work is in this machine's cache.
	cachedBytes int64
	// checkpointedMaps are the keys of the map outputs in the checkpoint.
	checkpointedMaps map[stageRound][]string
	// sets are the IDs of the dependency sets that tasks have reported.
	sets map[stageRound]map[string]bool
}

type stageRound struct{ stage, round int }

// NewJob returns a Job that uses the given cache. If that is nil, nothing is saved or reused.
func NewJob(store *cache.Cache) *Job {
	return &Job{cache: store, checkpointedMaps: map[stageRound][]string{}, sets: map[stageRound]map[string]bool{}}
}

// DropCheckpointedMaps deletes a stage's map output from a checkpoint that now has the stage's result.
func (j *Job) DropCheckpointedMaps(stage, round int, checkpoint *cache.Cache) {
	j.mu.Lock()
	keys := j.checkpointedMaps[stageRound{stage, round}]
	delete(j.checkpointedMaps, stageRound{stage, round})
	j.mu.Unlock()
	checkpoint.Remove(keys...)
}

// An Attempt restores or saves the output of one attempt.
type Attempt struct {
	*assignment.Loaded
	job     *Job
	shipped func(context.Context) (depend.Shipped, error)
	// key is the task's cache key, or "" if it has none.
	key string
	// evicted is set if an entry that the listing found was gone when the map looked for it.
	evicted bool
}

// Attempt returns the Attempt for an assignment. The callback unpacks the job's files and runs its setup. It is called
// only when a cache entry has to be validated.
func (j *Job) Attempt(loaded *assignment.Loaded, shipped func(context.Context) (depend.Shipped, error)) *Attempt {
	return &Attempt{Loaded: loaded, job: j, shipped: shipped}
}

// Checkpoint returns the checkpoint of the job's output, or nil if the job has none.
func (a *Attempt) Checkpoint() *cache.Cache {
	name := a.Plan.CheckpointName()
	if a.job.cache == nil || name == "" {
		return nil
	}
	a.job.began.Do(func() {
		_ = a.job.cache.BeginRun(name, a.Job, a.Plan.Resume) // If this fails, saving fails too, and a resumed run only repeats more work.
	})
	return a.job.cache.Checkpoint(name)
}
