package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"sluice/executor/cache"
	"sluice/executor/depend"
	"sluice/internal/counter"
	"sluice/internal/data/input"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

const (
	// mostSets bounds the dependency sets of a step that is kept whole, on each Host. Past it, only its tasks are kept.
	mostSets = 64
	// Progress on another disk than the work must be copied, in every run. A task's is only if that
	// takes little beside the task: freeCopyBytes, and copyBytesPerSecond for the time that it ran.
	freeCopyBytes, copyBytesPerSecond = 4 << 20, 100 << 20
)

// progress returns the cache of what the runs for the job's output have finished, or nil if the job keeps none.
func (h *Runner) progress(spec *Attempt) *cache.Cache {
	name := spec.Plan.CheckpointName()
	if h.options.Cache == nil || name == "" {
		return nil
	}
	h.stateOf(spec.Job).began.Do(func() {
		_ = h.options.Cache.BeginRun(name, spec.Job, spec.Plan.Resume) // Keeping will then fail too, at the cost of work alone.
	})
	return h.options.Cache.Checkpoint(name)
}

// DropKeptMaps deletes a round's map output from the job's progress, which now has the round's result.
func (h *Runner) DropKeptMaps(jobID string, stage, round int, progress *cache.Cache) {
	state, running := h.jobs.Load(jobID)
	if !running {
		return
	}
	job := state.(*jobState)
	job.mu.Lock()
	keys := job.keptMaps[stageRound{stage, round}]
	delete(job.keptMaps, stageRound{stage, round})
	job.mu.Unlock()
	progress.Remove(keys...)
}

// keep stores what a finished attempt made: in the job's progress and, for an incremental job, in
// the cache. Trouble with either never fails the attempt.
func (r *runningAttempt) keep(ctx context.Context, key string, result *protocol.TaskResult, took time.Duration) {
	progress := r.runner.progress(&r.Attempt)
	var set depend.Set
	if !r.observed.Empty() {
		set = r.dependencies(r.observed)
		r.noteRound(set, result)
	}
	// A line may have failed for a passing reason, and every run must list the lines that it skips.
	if progress == nil || !r.hasKeys() || result.Counters[counter.MapSkippedLines] > 0 || r.pathsChanged(ctx) {
		addCounter(result, counter.Uncacheable)
		r.identifyParts(ctx, result, false)
		return
	}
	if set.Unknown == depend.NotObserved && (r.Plan.Incremental || r.Plan.Resume) {
		result.Warnings = append(result.Warnings, "commands cannot be observed on this host, so their work is not reused")
	}
	if !r.observed.Empty() {
		r.keepDependencies(set, progress, result)
	}
	reusable := set.Unknown == ""
	toCache := r.Plan.Incremental && reusable && !set.Network
	cached := r.identifyParts(ctx, result, toCache)
	note := cache.Metadata{
		Counters: result.Counters, Warnings: result.Warnings, Parts: cache.PartsOf(result.Parts), Digest: result.Digest, Variables: r.variables(),
	}
	mapOutput, extents, err := r.describeMapOutput(&note)
	if err != nil || !reusable {
		return
	}
	if cached && key != "" && r.Kind == protocol.Map {
		body := cache.Body{}
		if extents != nil {
			body = cache.FileBody(ctx, mapOutput, extents)
		}
		warnIfNotKept(result, r.runner.options.Cache.Put(key, note, body))
		r.countCached(body.Size, result)
	}
	if r.runner.options.Cache.MakeRoom() {
		r.keepProgress(ctx, progress, key, note, result.Parts, mapOutput, extents, took)
	}
}

// pathsChanged reports whether a file that the mapper opened itself may not have been as the task's key has it.
func (r *runningAttempt) pathsChanged(ctx context.Context) bool {
	return r.getsPaths() && !r.Split().FromStage && slices.ContainsFunc(r.Split().Pieces, func(piece plan.Piece) bool {
		if storage.IsURL(piece.File.Location) {
			return false // The mapper got a copy, which was checked.
		}
		files, _ := stores.For(piece.File.Location) // A local path always has one.
		return !storage.IsUnmodified(ctx, files, piece.File) || input.Verify(ctx, piece.File) != nil
	})
}

// keepDependencies stores a set once a job, and lists it among the attempt's counters. Those are summed
// and kept with the step's result, which so lists the sets of all its winning tasks.
func (r *runningAttempt) keepDependencies(set depend.Set, progress *cache.Cache, result *protocol.TaskResult) {
	id, body := jsonBody(set)
	if _, kept := r.job.keptSets.LoadOrStore(id, true); !kept {
		_ = progress.Put(id, cache.Metadata{}, body) // Without it, the work is done again.
		if r.Plan.Incremental {
			warnIfNotKept(result, r.runner.options.Cache.Put(id, cache.Metadata{}, body))
		}
	}
	addCounter(result, counter.DependsOn+id)
}

// limitSets keeps the counters of a step whose tasks each read other files from growing with its tasks.
func (r *runningAttempt) limitSets(result *protocol.TaskResult) {
	r.job.mu.Lock()
	defer r.job.mu.Unlock()
	round := stageRound{r.Stage, r.Round}
	if r.job.sets[round] == nil {
		r.job.sets[round] = map[string]bool{}
	}
	for _, id := range dependencySets(result.Counters) {
		if known := r.job.sets[round]; known[id] || len(known) < mostSets {
			known[id] = true
			continue
		}
		delete(result.Counters, counter.DependsOn+id)
		addCounter(result, counter.Uncacheable)
	}
}

// identifyParts gives each part its Content, by which later steps know it. In an incremental job that
// is its hash; otherwise it is unique to this attempt, which costs no reading. If asked, it puts the
// parts in the cache as well, and reports whether all are there.
func (r *runningAttempt) identifyParts(ctx context.Context, result *protocol.TaskResult, toCache bool) (cached bool) {
	files, _ := stores.For(r.Staging) // The attempt has used it, if there are parts.
	isRead := r.Stage < len(r.Plan.Stages)-1 || r.stage.Repeat != nil
	for i := range result.Parts {
		part := &result.Parts[i]
		if strings.HasPrefix(part.Name, plan.SkippedFolder) || r.Plan.Unobserved {
			continue
		}
		body := cache.Body{Size: part.Size, Write: func(w io.Writer) error { return storage.Read(ctx, w, files, output.StagedFile(r.Staging, *part)) }}
		if toCache {
			var err error
			if part.Content, err = r.runner.options.Cache.PutContent(body); err != nil {
				warnIfNotKept(result, err)
				addCounter(result, counter.Uncacheable)
				toCache = false
			}
			r.countCached(part.Size, result)
		}
		if part.Content == "" && isRead && r.Plan.Incremental {
			part.Content, _ = cache.HashContent(body.Write) // Without one, what reads the part runs again.
		}
		if part.Content == "" {
			part.Content = newKeyHash(r.ID, i).key()
		}
	}
	return toCache
}

// countCached warns once the job's own work no longer fits in the cache.
func (r *runningAttempt) countCached(bytes int64, result *protocol.TaskResult) {
	r.job.mu.Lock()
	defer r.job.mu.Unlock()
	const warning = "this job's work does not fit in the cache, so the next run will repeat some of it; raise --cache-size"
	if r.job.cachedBytes += bytes; r.job.cachedBytes > r.runner.options.Cache.Limit() && !slices.Contains(result.Warnings, warning) {
		result.Warnings = append(result.Warnings, warning)
		addCounter(result, counter.Uncacheable) // Or the step's cached result would repeat the warning.
	}
}

// describeMapOutput adds the segments of the attempt's map output, if it has any, to a note.
func (r *runningAttempt) describeMapOutput(note *cache.Metadata) (path string, extents []cache.Extent, err error) {
	if r.Kind != protocol.Map || r.stage.Shuffle == nil {
		return "", nil, nil
	}
	for partition := range r.Reducers {
		segment, err := r.runner.locate(r.ID, partition)
		if err != nil {
			return "", nil, err
		}
		path, extents = segment.Path, append(extents, cache.Extent{Offset: segment.Offset, Size: segment.Size, Checksum: segment.Checksum})
		note.Segments = append(note.Segments, cache.Segment{Size: segment.Size, Widest: segment.Widest, Checksum: segment.Checksum})
	}
	return path, extents, nil
}

func (r *runningAttempt) keepProgress(ctx context.Context, progress *cache.Cache, key string, note cache.Metadata, parts []plan.Part, mapOutput string, extents []cache.Extent, took time.Duration) {
	allowance := freeCopyBytes + int64(took.Seconds()*copyBytesPerSecond)
	keepFile := func(key string, note cache.Metadata, path string, extents []cache.Extent) bool {
		if progress.Link(key, note, path, extents) == nil {
			return true
		}
		body := cache.FileBody(ctx, path, extents)
		allowance -= body.Size
		return allowance >= 0 && progress.Put(key, note, body) == nil
	}
	for _, part := range parts {
		checksum, _ := output.ChecksumOf(part) // A wrong one only spoils the entry.
		if !keepFile(part.Content, cache.Metadata{}, r.staged.LocalCopy(part), []cache.Extent{{Size: part.Size, Checksum: checksum}}) {
			return
		}
	}
	switch {
	case key == "":
	case extents == nil:
		_ = progress.Put(key, note, cache.Body{}) // Without it, the task runs again.
	case keepFile(key, note, mapOutput, extents):
		r.job.mu.Lock()
		defer r.job.mu.Unlock()
		round := stageRound{r.Stage, r.Round}
		r.job.keptMaps[round] = append(r.job.keptMaps[round], key)
	}
}

func addCounter(result *protocol.TaskResult, key string) {
	if result.Counters == nil {
		result.Counters = counter.Set{}
	}
	result.Counters[key]++
}

// warnIfNotKept words a failure the same for every task, so that it is told once.
func warnIfNotKept(result *protocol.TaskResult, err error) {
	if err == nil {
		return
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%s in %s: %w", failed.Op, path.Dir(failed.Path), failed.Err)
	}
	if warning := "some work was not cached, and the next run will repeat it: " + err.Error(); !slices.Contains(result.Warnings, warning) {
		result.Warnings = append(result.Warnings, warning)
	}
}
