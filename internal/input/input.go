// Package input turns a stage's sources into splits, and a split into the records that a mapper reads.
//
// Lay lists and pins the files, and finds the exact byte at which each split's first record starts.
// Feed then has a plain range to read, and fails if a file is no longer the one that was pinned.
package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"sluice/internal/codec"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/store"
)

// errEnough ends a walk early.
var errEnough = errors.New("one file is enough")

// Check refuses a job with an input that is missing or lies in the output. It stops at each input's
// first file; Lay refuses what lies beyond.
func Check(ctx context.Context, job *plan.Job) error {
	l := lister{folder: job.Folder}
	checkFirst := func(file store.Info) error {
		return cmp.Or(l.checkOutside(ctx, job.Output.Location, []store.Info{file}), errEnough)
	}
	for _, stage := range job.Stages {
		for _, source := range stage.Sources {
			if _, err := newReader(source.Format, 0); err != nil {
				return err
			}
			for _, input := range source.Inputs {
				err := l.walk(ctx, input, source.Listing, checkFirst)
				if err != nil && !errors.Is(err, errEnough) {
					return err
				}
			}
		}
	}
	return nil
}

// Lay lists a stage's input as it is now, and cuts it into tasks for a cluster with so many slots.
func Lay(ctx context.Context, job *plan.Job, stage, clusterSlots int) (*plan.Layout, error) {
	sources := job.Stages[stage].Sources
	l := lister{folder: job.Folder, room: plan.MaxInputFiles}
	layout := &plan.Layout{}
	sets := make([]dataSet, len(sources))
	for i, source := range sources {
		files, err := l.list(ctx, source)
		if err == nil {
			err = l.checkOutside(ctx, job.Output.Location, files)
		}
		if err != nil {
			return nil, err
		}
		l.warnOfArchives(files, source.Format)
		sets[i] = newDataSet(source, files)
		layout.Files, layout.Bytes = layout.Files+len(files), layout.Bytes+sets[i].bytes
	}
	load := measure(sets, clusterSlots)
	for i, set := range sets {
		splits, err := set.split(ctx, load)
		if err != nil {
			return nil, err
		}
		for _, pieces := range splits {
			layout.Splits = append(layout.Splits, plan.Split{Source: i, Pieces: pieces})
		}
	}
	if shuffle := job.Stages[stage].Shuffle; shuffle != nil {
		layout.Reducers = load.reducers(shuffle.Reducers)
	}
	layout.Warnings = l.warnings
	return layout, nil
}

// checkOutside refuses an output that holds an input, which replacing the output would remove.
func (l *lister) checkOutside(ctx context.Context, output string, files []store.Info) error {
	s, err := store.For(output)
	if err != nil {
		return err
	}
	if _, err := s.Stat(ctx, output); err != nil {
		return ctx.Err() // Nothing is there. Any other trouble is for the output's own checks to report.
	}
	target, err := s.Resolve(ctx, output)
	if err != nil {
		return err
	}
	var lastFolder string
	for _, file := range files {
		folder := store.Parent(file.Location)
		if folder == lastFolder && !file.Link {
			continue
		}
		resolved, err := s.Resolve(ctx, file.Location)
		if err != nil {
			return err
		}
		if _, inside := store.Within(target, resolved); inside {
			return fault.New(fault.Refused, "the output may not hold an input, but %s holds %s", store.Shorten(l.folder, output), l.short(file))
		}
		if !file.Link {
			lastFolder = folder
		}
	}
	return nil
}

// warnOfArchives points out a file whose name says that its bytes will not be text to a mapper.
func (l *lister) warnOfArchives(files []store.Info, format plan.Format) {
	if format.Kind == plan.PathsFormat {
		return
	}
	for _, file := range files {
		name := strings.TrimSuffix(file.Location, string(codec.Of(file.Location, format.Codecs)))
		switch suffix := path.Ext(name); strings.ToLower(suffix) {
		case ".gz", ".gzip", ".bz2", ".zst", ".zstd", ".xz", ".lz4", ".snappy", ".zip", ".7z", ".tar", ".tgz", ".xlsx", ".parquet":
			l.warn("%s is read as text: %s files are not unpacked", l.short(file), suffix)
			return
		}
	}
}

// Describe names a split for a user, with paths relative to folder.
func Describe(split plan.Split, folder string) string {
	describe := func(piece plan.Piece) string {
		name := store.Shorten(folder, piece.File.Location)
		if isWhole(piece) {
			return name
		}
		if piece.Exact != nil {
			piece.Start, piece.End = piece.Exact.Start, piece.Exact.End
		}
		return fmt.Sprintf("%s, bytes %d to %d", name, piece.Start, piece.End)
	}
	switch pieces := split.Pieces; len(pieces) {
	case 0:
		return "no input"
	case 1:
		return describe(pieces[0])
	case 2:
		return describe(pieces[0]) + " and " + describe(pieces[1])
	default:
		return fmt.Sprintf("%d files, from %s to %s", len(pieces), describe(pieces[0]), describe(pieces[len(pieces)-1]))
	}
}
