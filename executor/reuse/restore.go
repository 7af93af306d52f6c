package reuse

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sync/errgroup"

	"sluice/executor/cache"
	"sluice/fetch/copier"
	"sluice/internal/counter"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/protocol"
	"sluice/internal/storage"
	"sluice/spill"
)

// restoresAtOnce is how many parts are copied concurrently, to overlap their syncs or uploads.
const restoresAtOnce = 8

// hasKeys reports whether the layout has cache keys, computed by this same build of Sluice.
func (a *Attempt) hasKeys() bool {
	return a.Layout != nil && a.Layout.Reuse != nil && a.Layout.Reuse.Build == cache.BuildID()
}

// RestoreMap takes a map's result from an earlier run, if that is still valid. It copies the output,
// so that evicting the entry cannot affect this job: parts go to staging, and map output to a new
// file at path, whose segments it returns.
func (a *Attempt) RestoreMap(ctx context.Context, path string) (result protocol.TaskResult, segments []spill.Segment, ok bool) {
	if !a.hasKeys() {
		return result, nil, false
	}
	task, store := a.Layout.Reuse.Maps[a.Index], a.job.cache
	a.key = task.Key
	if task.InProgress {
		store = a.Checkpoint()
	}
	// An incremental job looks even if the listing found nothing: another run may have added the entry since.
	if store == nil || !task.Held && (task.Key == "" || !a.Plan.Incremental) {
		return result, nil, false
	}
	var err error
	if a.StagePlan().Shuffle == nil {
		result, err = a.restoreTask(ctx, store, task.Holder)
	} else {
		result, segments, err = a.restoreMapOutput(ctx, store, task.Holder, path)
		a.evicted = task.Held && !task.InProgress && errors.Is(err, fs.ErrNotExist)
	}
	addCounter(&result, counter.MapReused)
	return result, segments, err == nil
}

// RestoreReduce takes a reduce's result from the checkpoint of a resumed job, if it was computed from
// the same map outputs. Call it for every reduce before Save, since it also computes the key.
func (a *Attempt) RestoreReduce(ctx context.Context, outputs []copier.MapOutput) (result protocol.TaskResult, ok bool) {
	checkpoint := a.Checkpoint()
	if !a.hasKeys() || checkpoint == nil {
		return result, false
	}
	a.key = a.reduceKey(outputs)
	if !a.Plan.Resume {
		return result, false
	}
	holder, held := checkpoint.Find(ctx, a.key)[a.key]
	if !held {
		return result, false
	}
	result, err := a.restoreTask(ctx, checkpoint, holder)
	return result, err == nil
}

// getValid writes the body of the task's entry to w, and fails unless the entry is still valid.
func (a *Attempt) getValid(ctx context.Context, store *cache.Cache, holder string, w io.Writer) (cache.Metadata, protocol.TaskResult, error) {
	// Validate before fetching the body. Validation may run the job's setup, and a peer's transfer should not be left
	// waiting for that.
	entry, err := store.PeekMetadata(ctx, a.key, holder)
	if err == nil {
		err = a.validate(ctx, store, entry, a.variables())
	}
	if err == nil {
		entry, err = store.Get(ctx, a.key, holder, w)
	}
	if err == nil { // Validate again, since another run may have replaced the entry after the first check.
		err = a.validate(ctx, store, entry, a.variables())
	}
	return entry, protocol.TaskResult{Reused: true, Digest: entry.Digest, Counters: entry.Counters, Warnings: entry.Warnings}, err
}

// restoreTask restores a task whose output is parts.
func (a *Attempt) restoreTask(ctx context.Context, store *cache.Cache, holder string) (protocol.TaskResult, error) {
	entry, result, err := a.getValid(ctx, store, holder, io.Discard)
	if err != nil {
		return result, err
	}
	for i, part := range entry.Parts { // The same map may have had another number in the earlier run.
		if part.Kind == "" {
			entry.Parts[i].Name = output.PartName(path.Dir(part.Name), a.Index, a.StagePlan().Sink)
		}
	}
	result.Parts, err = a.restoreParts(ctx, store, entry.Parts, func(string) string { return holder })
	return result, err
}

func (a *Attempt) restoreMapOutput(ctx context.Context, store *cache.Cache, holder, path string) (result protocol.TaskResult, segments []spill.Segment, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return result, nil, err
	}
	entry, result, err := a.getValid(ctx, store, holder, file)
	err = cmp.Or(err, file.Close())
	if err == nil && len(entry.Parts) > 0 {
		result.Parts, err = a.restoreParts(ctx, store, entry.Parts, func(string) string { return holder })
	}
	if err != nil {
		return result, nil, errors.Join(err, os.Remove(path))
	}
	var offset int64
	for _, s := range entry.Segments {
		segments = append(segments, spill.Segment{Path: path, Offset: offset, Size: s.Size, Widest: s.Widest, Checksum: s.Checksum})
		offset += s.Size
	}
	if store == a.job.cache {
		a.countCached(offset, &protocol.TaskResult{})
	}
	return result, segments, nil
}

// restoreParts copies cached parts into staging as the attempt's output: all of them, or none.
func (a *Attempt) restoreParts(ctx context.Context, from *cache.Cache, cached []cache.Part, holderOf func(key string) string) ([]plan.Part, error) {
	staged, err := output.NewAttempt(storage.WithFileSettings(ctx, a.Plan.Output.NewFiles), a.Staging, a.ID+".kept", plan.Sink{})
	if err != nil {
		return nil, err
	}
	defer staged.Abort()
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(restoresAtOnce)
	for _, part := range cached {
		create := staged.CreateNamed
		if part.Kind == plan.TaskFile {
			create = staged.CreateTaskFile
		}
		var file io.WriteCloser
		if file, err = create(part.Name); err != nil {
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
