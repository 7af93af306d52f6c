package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"sluice/internal/cache"
	"sluice/internal/counter"
	"sluice/internal/output"
	"sluice/internal/plan"
	"sluice/internal/store"
	"sluice/spill"
)

// restoresAtOnce hides the wait for each part's sync or upload.
const restoresAtOnce = 8

// runReusing takes a map's output from the cache if it can, and otherwise runs the attempt and
// keeps what it makes. Trouble with the cache never fails an attempt.
func (r *run) runReusing(ctx context.Context) (Result, error) {
	if r.host.options.Cache == nil || r.Layout == nil || r.Layout.Reuse == nil {
		return r.runSkipping(ctx)
	}
	var entry plan.CachedMap
	fit := r.Layout.Reuse.Site == r.site(r.JobID)
	if fit && r.Kind == Map {
		entry = r.Layout.Reuse.Maps[r.Index]
	}
	evicted := false
	if entry.Key != "" {
		result, err := r.restoreMap(ctx, entry)
		if err == nil {
			return result, nil
		}
		// A map-only step's parts are entries of their own, which the listing did not look for.
		evicted = entry.Held && r.stage.Shuffle != nil && errors.Is(err, fs.ErrNotExist)
	}
	result, err := r.runSkipping(ctx)
	if err != nil {
		return result, err
	}
	// A line may have failed for a passing reason, and every run must list the lines that it skips.
	if !fit || result.Counters[counter.MapSkippedLines] > 0 {
		result.count(counter.Unkept)
		r.keepParts(ctx, &result, false)
		return result, nil
	}
	if r.keepParts(ctx, &result, entry.Key != "" || r.Layout.Reuse.Step != "") && entry.Key != "" {
		result.warnIfNotKept(r.keepMap(entry.Key, result))
	}
	if evicted {
		result.Warnings = append(result.Warnings, "cached work was removed before this run could use it; unless the cache was cleared, raise --cache-size")
		result.count(counter.Unkept) // Or the stage's cached result would repeat the warning.
	}
	return result, nil
}

func (result *Result) count(key string) {
	if result.Counters == nil {
		result.Counters = counter.Set{}
	}
	result.Counters[key]++
}

// warnIfNotKept words a failure the same for every task, so that it is told once.
func (result *Result) warnIfNotKept(err error) {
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

// keepParts gives each part its Content, by which later steps know it, and reports whether all are
// in the cache as well.
func (r *run) keepParts(ctx context.Context, result *Result, wanted bool) (kept bool) {
	files, _ := store.For(r.Staging) // The attempt has used it, if there are parts.
	isRead := r.Stage < len(r.Job.Stages)-1 || r.stage.Repeat != nil
	for i := range result.Parts {
		part := &result.Parts[i]
		if strings.HasPrefix(part.Name, plan.SkippedFolder) {
			continue
		}
		body := cache.Body{Size: part.Size, Write: func(w io.Writer) error { return store.Read(ctx, w, files, output.File(r.Staging, *part)) }}
		if wanted {
			var err error
			if part.Content, err = r.host.options.Cache.PutContent(body); err != nil {
				result.warnIfNotKept(err)
				result.count(counter.Unkept)
				wanted = false
			}
		}
		if part.Content == "" && isRead {
			part.Content, _ = cache.Content(body.Write) // Without one, what reads the part is not cached.
		}
	}
	return wanted
}

func (r *run) keepMap(key string, result Result) error {
	note := cache.Note{Counters: result.Counters, Warnings: result.Warnings, Parts: cache.PartsOf(result.Parts), Digest: result.Digest}
	if r.stage.Shuffle == nil {
		return r.host.options.Cache.Put(key, note, cache.Body{})
	}
	segments, size := make([]spill.Segment, r.Reducers), int64(0)
	for partition := range segments {
		segment, err := r.host.locate(r.ID, partition)
		if err != nil {
			return err
		}
		segments[partition], size = segment, size+segment.Size
		note.Segments = append(note.Segments, cache.Segment{Size: segment.Size, Widest: segment.Widest, Checksum: segment.Checksum})
	}
	return r.host.options.Cache.Put(key, note, cache.Body{Size: size, Write: func(w io.Writer) error { return copySegments(w, segments) }})
}

// copySegments takes those of one file.
func copySegments(w io.Writer, segments []spill.Segment) error {
	file, err := os.Open(segments[0].Path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for _, segment := range segments {
		if _, err := io.CopyN(w, io.NewSectionReader(file, segment.Offset, segment.Size), segment.Size); err != nil {
			return err
		}
	}
	return nil
}

// restoreMap copies an entry out of the cache, so that nothing that befalls the cache can touch the job.
func (r *run) restoreMap(ctx context.Context, entry plan.CachedMap) (result Result, err error) {
	var note cache.Note
	if r.stage.Shuffle != nil {
		note, err = r.restoreOutput(ctx, entry)
	} else if note, err = r.host.options.Cache.Get(ctx, entry.Key, entry.Holder, io.Discard); err == nil {
		for i, part := range note.Parts { // The map may have had another number.
			note.Parts[i].Name = output.PartName(path.Dir(part.Name), r.Index, r.stage.Sink.Codec)
		}
		result.Parts, err = r.restoreParts(ctx, r.host.options.Cache, note.Parts, func(string) string { return entry.Holder })
	}
	result.Reused, result.Digest, result.Counters, result.Warnings = true, note.Digest, note.Counters, note.Warnings
	result.count(counter.MapReused)
	return result, err
}

func (r *run) restoreOutput(ctx context.Context, entry plan.CachedMap) (cache.Note, error) {
	file, err := os.OpenFile(r.folder.mapOutput(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return cache.Note{}, err
	}
	note, err := r.host.options.Cache.Get(ctx, entry.Key, entry.Holder, file)
	if err := cmp.Or(err, file.Close()); err != nil {
		return note, errors.Join(err, os.Remove(file.Name()))
	}
	segments, offset := make([]spill.Segment, len(note.Segments)), int64(0)
	for i, s := range note.Segments {
		segments[i] = spill.Segment{Path: file.Name(), Offset: offset, Size: s.Size, Widest: s.Widest, Checksum: s.Checksum}
		offset += s.Size
	}
	r.host.hold(r.ID, file.Name(), segments...)
	return note, nil
}

// restoreParts stages cached parts as the attempt's own, or else stages nothing.
func (s Spec) restoreParts(ctx context.Context, from *cache.Cache, cached []cache.Part, holderOf func(key string) string) ([]plan.Part, error) {
	staged, err := output.NewAttempt(ctx, s.Staging, s.ID, plan.Sink{})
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
