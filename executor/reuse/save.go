package reuse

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
	"sluice/spill"
)

const (
	// maxSets limits the dependency sets that a stage may have on one machine. With more, its tasks are still
	// cached, but the stage as a whole is not.
	maxSets = 64
	// Every job saves a checkpoint, so that must be cheap. Output that cannot be hard-linked is copied only up
	// to freeCopyBytes, plus copyBytesPerSecond for each second that the task ran.
	freeCopyBytes, copyBytesPerSecond = 4 << 20, 100 << 20
)

// Work describes what a successful attempt did, beyond its TaskResult.
type Work struct {
	// Dependencies is nil if no command ran.
	Dependencies *depend.Set
	Shipped      depend.Shipped
	// MapOutput has a segment for each reducer, if the attempt is a map that shuffles.
	MapOutput []spill.Segment
	// LocalCopy returns the path of a staged part, or of a copy of it, on this machine.
	LocalCopy func(plan.Part) string
	Took      time.Duration
}

// Save stores a successful attempt's output in the checkpoint and, for an incremental job, in the
// cache. It sets the Content of the result's parts, and adds counters and warnings. A failure to
// store only means that a later run repeats the work.
func (a *Attempt) Save(ctx context.Context, work Work, result *protocol.TaskResult) {
	if a.evicted {
		defer warnOnce(result, "cached work was removed before this run could use it; unless the cache was cleared, raise --cache-size")
	}
	checkpoint := a.Checkpoint()
	var set depend.Set
	var setID string
	var setBody cache.Body
	if work.Dependencies != nil {
		set = *work.Dependencies
		setID, setBody = jsonBody(set)
		a.job.rememberSet(setID, set)
		addCounter(result, counter.DependsOn+setID)
		if a.Kind == protocol.Map && a.Source().LoopInvariant && a.MayDependOnRound(set, work.Shipped) {
			addCounter(result, counter.ReadsRound) // This counter makes the scheduler rerun the map in every round, instead of keeping its output.
		}
	}
	// A task that skipped lines is never reused: a line may have failed for a transient reason, and
	// every run must list the lines that it skips.
	if checkpoint == nil || !a.hasKeys() || result.Counters[counter.MapSkippedLines] > 0 || a.pathsChanged(ctx) {
		addCounter(result, counter.Uncacheable)
		a.identifyParts(ctx, result, false)
		return
	}
	if set.Unknown == depend.NotObserved && (a.Plan.Incremental || a.Plan.Resume) {
		result.Warnings = append(result.Warnings, "commands cannot be observed on this host, so their work is not reused")
	}
	if work.Dependencies != nil {
		a.saveDependencies(setID, setBody, checkpoint, result)
	}
	cached := a.identifyParts(ctx, result, a.Plan.Incremental && set.Unknown == "" && !set.Network)
	if set.Unknown != "" {
		return
	}
	metadata := cache.Metadata{
		Counters: result.Counters, Warnings: result.Warnings, Parts: cache.PartsOf(result.Parts), Digest: result.Digest, Variables: a.variables(),
	}
	var extents []cache.Extent
	for _, segment := range work.MapOutput {
		extents = append(extents, cache.Extent{Offset: segment.Offset, Size: segment.Size, Checksum: segment.Checksum})
		metadata.Segments = append(metadata.Segments, cache.Segment{Size: segment.Size, Widest: segment.Widest, Checksum: segment.Checksum})
	}
	if cached && a.key != "" && a.Kind == protocol.Map {
		body := cache.Body{}
		if extents != nil {
			body = cache.FileBody(ctx, work.MapOutput[0].Path, extents)
		}
		warnIfNotCached(result, a.job.cache.Put(a.key, metadata, body))
		a.countCached(body.Size, result)
	}
	if a.job.cache.MakeRoom(a.Plan.CheckpointName()) {
		a.saveToCheckpoint(ctx, checkpoint, metadata, result.Parts, work, extents)
	}
}

// MayDependOnRound reports whether a task with these dependencies may give other output in another round of a loop.
func (a *Attempt) MayDependOnRound(set depend.Set, shipped depend.Shipped) bool {
	used := a.variablesInPlan() | a.job.Checker.VariablesUsed(set, shipped)
	return set.Unknown != "" || set.Counters || used&depend.Round != 0
}

// pathsChanged reports whether a file that the mapper opened itself has changed since its cache key was
// computed.
func (a *Attempt) pathsChanged(ctx context.Context) bool {
	return a.ReadsPaths() && !a.Split().FromStage && slices.ContainsFunc(a.Split().Pieces, func(piece plan.Piece) bool {
		if !stores.IsLocal(piece.File.Location) {
			return false // The mapper read a verified local copy.
		}
		files, _ := stores.For(piece.File.Location) // This cannot fail for a local path.
		return !storage.IsUnmodified(ctx, files, piece.File) || input.Verify(ctx, piece.File) != nil
	})
}

// saveDependencies stores a dependency set, once per job. Each attempt reports its set's ID as the name of a counter.
// Counters are summed over a stage and cached with its result, so that result lists the sets of all its tasks.
func (a *Attempt) saveDependencies(id string, body cache.Body, checkpoint *cache.Cache, result *protocol.TaskResult) {
	if _, kept := a.job.savedSets.LoadOrStore(id, true); !kept {
		_ = checkpoint.Put(id, cache.Metadata{}, body) // If this fails, a later run repeats the work.
		if a.Plan.Incremental {
			warnIfNotCached(result, a.job.cache.Put(id, cache.Metadata{}, body))
		}
	}
}

// ReportDependencySets attaches a summary of each of the result's dependency sets, for the manifest. It first drops
// any sets beyond maxSets. Each set is a counter, so a stage whose tasks each read different files would otherwise
// gain one for every task.
func (a *Attempt) ReportDependencySets(result *protocol.TaskResult) {
	defer a.job.attachSummaries(result)
	a.job.mu.Lock()
	defer a.job.mu.Unlock()
	round := stageRound{a.Stage, a.Round}
	if a.job.sets[round] == nil {
		a.job.sets[round] = map[string]bool{}
	}
	for _, id := range result.Counters.DependencySets() {
		if known := a.job.sets[round]; known[id] || len(known) < maxSets {
			known[id] = true
			continue
		}
		delete(result.Counters, counter.DependsOn+id)
		addCounter(result, counter.Uncacheable)
		addCounter(result, counter.Untraced)
	}
}

// identifyParts sets each part's Content, which later stages use in their cache keys. In an incremental job, Content
// is a hash of the part. In other jobs it is just a value unique to this attempt, which saves reading the part. If
// toCache is set, the parts are also stored in the cache, and the result says whether all of them were.
func (a *Attempt) identifyParts(ctx context.Context, result *protocol.TaskResult, toCache bool) (cached bool) {
	files, _ := stores.For(a.Staging) // If there are parts, this cannot fail: they were staged in the same store.
	isRead := a.Stage < len(a.Plan.Stages)-1 || a.StagePlan().Repeat != nil
	for i := range result.Parts {
		part := &result.Parts[i]
		if strings.HasPrefix(part.Name, plan.SkippedFolder) || a.Plan.Unobserved {
			continue
		}
		body := cache.Body{Size: part.Size, Write: func(w io.Writer) error { return storage.Read(ctx, w, files, output.StagedFile(a.Staging, *part)) }}
		if toCache {
			var err error
			if part.Content, err = a.job.cache.PutContent(body); err != nil {
				warnIfNotCached(result, err)
				addCounter(result, counter.Uncacheable)
				toCache = false
			}
			a.countCached(part.Size, result)
		}
		if part.Content == "" && isRead && part.IsResult() && a.Plan.Incremental {
			part.Content, _ = cache.HashContent(body.Write) // If this fails, tasks that read the part are not reused.
		}
		if part.Content == "" {
			part.Content = newKeyHash(a.ID, i).key()
		}
	}
	return toCache
}

// countCached warns once the job's own work no longer fits in the cache.
func (a *Attempt) countCached(bytes int64, result *protocol.TaskResult) {
	a.job.mu.Lock()
	defer a.job.mu.Unlock()
	a.job.cachedBytes += bytes
	if a.job.cachedBytes > a.job.cache.Limit() {
		warnOnce(result, "this job's work does not fit in the cache, so the next run will repeat some of it; raise --cache-size")
	}
}

// warnOnce adds a warning that applies only to this run. It also marks the stage as uncacheable, since a cached result
// would repeat the warning in later runs.
func warnOnce(result *protocol.TaskResult, warning string) {
	if !slices.Contains(result.Warnings, warning) {
		result.Warnings = append(result.Warnings, warning)
		addCounter(result, counter.Uncacheable)
	}
}

// saveToCheckpoint hard-links the output into the checkpoint, or copies it if that is cheap enough.
func (a *Attempt) saveToCheckpoint(ctx context.Context, checkpoint *cache.Cache, metadata cache.Metadata, parts []plan.Part, work Work, extents []cache.Extent) {
	allowance := freeCopyBytes + int64(work.Took.Seconds()*copyBytesPerSecond)
	saveFile := func(key string, metadata cache.Metadata, path string, extents []cache.Extent) bool {
		if checkpoint.Link(key, metadata, path, extents) == nil {
			return true
		}
		body := cache.FileBody(ctx, path, extents)
		allowance -= body.Size
		return allowance >= 0 && checkpoint.Put(key, metadata, body) == nil
	}
	for _, part := range parts {
		checksum, _ := output.ChecksumOf(part) // A wrong checksum only makes the entry a miss.
		if !saveFile(part.Content, cache.Metadata{}, work.LocalCopy(part), []cache.Extent{{Size: part.Size, Checksum: checksum}}) {
			return
		}
	}
	switch {
	case a.key == "":
	case extents == nil:
		_ = checkpoint.Put(a.key, metadata, cache.Body{}) // If this fails, a resumed run repeats the task.
	case saveFile(a.key, metadata, work.MapOutput[0].Path, extents):
		a.job.mu.Lock()
		defer a.job.mu.Unlock()
		round := stageRound{a.Stage, a.Round}
		a.job.checkpointedMaps[round] = append(a.job.checkpointedMaps[round], a.key)
	}
}

func addCounter(result *protocol.TaskResult, key string) {
	if result.Counters == nil {
		result.Counters = counter.Set{}
	}
	result.Counters[key]++
}

// warnIfNotCached adds a warning for err. It drops the file name, so that all tasks give the same text and the
// user sees it once.
func warnIfNotCached(result *protocol.TaskResult, err error) {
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
