package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/transform"

	"sluice/executor/workdir"
	"sluice/internal/data/input"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// On a launched host, a mapper with format = "paths" gets copies of the launching machine's files. This file keeps the
// result from showing that. A copy has its original's mode and time. The mapper sees it at the original's path, through
// an overlay. On a host that cannot make one the task fails, since a mapper's output may depend on the paths in any way.

// copiesFolder has a name that no original's path contains.
func (r *runningAttempt) copiesFolder() string {
	return filepath.Join(r.dir.inputs(), fmt.Sprintf("copy%016x", xxh3.HashString(r.ID)))
}

// localize returns the split with a local path for each file, if the mapper takes paths.
func (r *runningAttempt) localize(ctx context.Context) (plan.Split, error) {
	original := r.Split()
	if !r.ReadsPaths() {
		return original, nil
	}
	if err := workdir.RemoveAll(r.copiesFolder()); err != nil { // An earlier call's copies may be read-only.
		return original, err
	}
	split, err := input.Localize(ctx, r.Format(), original, r.copiesFolder())
	for i := 0; i < len(split.Pieces) && err == nil; i++ {
		if from, to := original.Pieces[i].File.Location, split.Pieces[i].File.Location; from != to && !storage.IsURL(from) {
			err = copyModeAndTime(ctx, from, to)
		}
	}
	return split, err
}

func copyModeAndTime(ctx context.Context, from, to string) error {
	store, err := stores.For(from)
	if err != nil {
		return err
	}
	info, err := store.Stat(ctx, from)
	if err != nil {
		return err
	}
	// This user owns the copy, and may have read the original through its group.
	return errors.Join(os.Chmod(to, info.Mode.Perm()|0o400), os.Chtimes(to, info.ModTime, info.ModTime))
}

// overlayOf takes the result of localize, and returns the folder that holds each copy of a launching machine's file at its
// original's whole path. It returns "" if there is no such copy.
func (r *runningAttempt) overlayOf(localized plan.Split) string {
	for i, piece := range r.Split().Pieces {
		if from, to := piece.File.Location, localized.Pieces[i].File.Location; from != to && !storage.IsURL(from) {
			return strings.TrimSuffix(to, filepath.Clean(from))
		}
	}
	return ""
}

// withOriginalPaths wraps a feed that writes the paths of an overlay's copies.
func withOriginalPaths(overlay string, feed func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		restoring := transform.NewWriter(w, input.RestorePaths(overlay))
		if err := feed(restoring); err != nil {
			return err
		}
		return restoring.Close()
	}
}
