package task

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/executor/cache"
	"sluice/internal/counter"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/spill"
)

// restoresAtOnce hides the wait for each part's sync or upload.
const restoresAtOnce = 8

// hasKeys reports whether the listing made keys that hold for this Host.
func (r *runningAttempt) hasKeys() bool {
	return r.Layout != nil && r.Layout.Reuse != nil && r.Layout.Reuse.Build == cache.BuildID()
}

// runReusing takes a task's output from an earlier run if it can, and otherwise runs the attempt and
// keeps what it makes. Trouble with kept work never fails an attempt.
func (r *runningAttempt) runReusing(ctx context.Context) (result protocol.TaskResult, err error) {
	defer func() { r.limitSets(&result) }()
	var task plan.TaskKey
	if r.hasKeys() && r.Kind == protocol.Map {
		task = r.Layout.Reuse.Maps[r.Index]
	}
	evicted := false
	if task.Held || task.Key != "" && r.Plan.Incremental { // Another run may have added it since the listing.
		result, err := r.restoreMap(ctx, task)
		if err == nil {
			return result, nil
		}
		// A map-only step's parts are entries of their own, which the listing did not look for.
		evicted = task.Held && !task.InProgress && r.stage.Shuffle != nil && errors.Is(err, fs.ErrNotExist)
	}
	started := time.Now()
	if result, err = r.runSkipping(ctx); err != nil || result.Reused {
		return result, err
	}
	r.keep(ctx, cmp.Or(task.Key, r.keyOfReduce), &result, time.Since(started))
	if evicted {
		result.Warnings = append(result.Warnings, "cached work was removed before this run could use it; unless the cache was cleared, raise --cache-size")
		addCounter(&result, counter.Uncacheable) // Or the stage's cached result would repeat the warning.
	}
	return result, nil
}

// restoreMap copies an entry out of its store, so that nothing that befalls the store can touch the job.
func (r *runningAttempt) restoreMap(ctx context.Context, task plan.TaskKey) (protocol.TaskResult, error) {
	store := r.runner.options.Cache
	if task.InProgress {
		store = r.runner.progress(&r.Attempt)
	}
	if store == nil {
		return protocol.TaskResult{}, fs.ErrNotExist
	}
	result, err := r.restore(ctx, store, task.Key, task.Holder)
	addCounter(&result, counter.MapReused)
	return result, err
}

// restored ends a reduce whose result a failed run has kept.
type restored struct{ protocol.TaskResult }

func (*restored) Error() string { return "the task's result was kept" }

// restoreReduce is called once a reduce knows the output of every map. It returns nil if the reduce must run.
func (r *runningAttempt) restoreReduce(ctx context.Context, outputs []protocol.MapOutput) error {
	progress := r.runner.progress(&r.Attempt)
	if !r.hasKeys() || progress == nil {
		return nil
	}
	if r.keyOfReduce = r.reduceKey(outputs); !r.Plan.Resume {
		return nil
	}
	holder, held := progress.Find(ctx, r.keyOfReduce)[r.keyOfReduce]
	if !held {
		return nil
	}
	result, err := r.restore(ctx, progress, r.keyOfReduce, holder)
	if err != nil {
		return nil //nolint:nilerr // Whatever is wrong with it, it is made again.
	}
	return &restored{result}
}

func (r *runningAttempt) restore(ctx context.Context, store *cache.Cache, key, holder string) (result protocol.TaskResult, err error) {
	isFresh := func(note cache.Metadata) error { return r.runner.validate(ctx, r.Attempt, store, note, r.variables()) }
	// Checking may run the job's setup, for which no peer should be kept waiting in mid-entry.
	peeked, err := store.PeekMetadata(ctx, key, holder)
	if err := cmp.Or(err, isFresh(peeked)); err != nil {
		return protocol.TaskResult{}, err
	}
	var note cache.Metadata
	if r.Kind == protocol.Map && r.stage.Shuffle != nil {
		note, err = r.restoreMapOutput(ctx, store, key, holder, isFresh)
	} else if note, err = store.Get(ctx, key, holder, io.Discard); err == nil {
		for i, part := range note.Parts { // A map may have had another number.
			note.Parts[i].Name = output.PartName(path.Dir(part.Name), r.Index, r.stage.Sink.Codec)
		}
		if err = isFresh(note); err == nil {
			result.Parts, err = r.restoreParts(ctx, store, note.Parts, func(string) string { return holder })
		}
	}
	result.Reused, result.Digest, result.Counters, result.Warnings = true, note.Digest, note.Counters, note.Warnings
	return result, err
}

func (r *runningAttempt) restoreMapOutput(ctx context.Context, store *cache.Cache, key, holder string, isFresh func(cache.Metadata) error) (cache.Metadata, error) {
	file, err := os.OpenFile(r.dir.mapOutput(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return cache.Metadata{}, err
	}
	note, err := store.Get(ctx, key, holder, file)
	if err := cmp.Or(err, file.Close(), isFresh(note)); err != nil { // Another run may have replaced the entry.
		return note, errors.Join(err, os.Remove(file.Name()))
	}
	segments, offset := make([]spill.Segment, len(note.Segments)), int64(0)
	for i, s := range note.Segments {
		segments[i] = spill.Segment{Path: file.Name(), Offset: offset, Size: s.Size, Widest: s.Widest, Checksum: s.Checksum}
		offset += s.Size
	}
	r.runner.registerOutput(r.ID, file.Name(), segments...)
	if store == r.runner.options.Cache {
		r.countCached(offset, &protocol.TaskResult{})
	}
	return note, nil
}

// restoreParts stages cached parts as the attempt's own, or else stages nothing.
func (s *Attempt) restoreParts(ctx context.Context, from *cache.Cache, cached []cache.Part, holderOf func(key string) string) ([]plan.Part, error) {
	staged, err := output.NewAttempt(ctx, s.Staging, s.ID+".kept", plan.Sink{})
	if err != nil {
		return nil, err
	}
	defer staged.Abort()
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(restoresAtOnce)
	for _, part := range cached {
		var file io.WriteCloser
		if file, err = staged.CreateNamed(part.Name); err != nil {
			break
		}
		copies.Go(func() error {
			if _, err := from.Get(ctx, part.Content, holderOf(part.Content), file); err != nil {
				return err
			}
			return file.Close()
		})
		if err = ctx.Err(); err != nil {
			break
		}
	}
	if err := cmp.Or(copies.Wait(), err); err != nil {
		return nil, err
	}
	parts, err := staged.Finish()
	for i := range parts {
		parts[i].Content = cached[i].Content
	}
	return parts, err
}
