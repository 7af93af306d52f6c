package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/store"
)

// A lister finds the files of a job's inputs.
type lister struct {
	// folder is the job's, for messages.
	folder string
	// room is how many more files there may be.
	room     int
	warnings []string
	// settled is when the latest of the listed files will be a tick of its clock old.
	settled time.Time
}

// list gives an outside input's files, by name.
func (l *lister) list(ctx context.Context, input plan.Input, listing plan.Listing) ([]store.Info, error) {
	var files []store.Info
	err := l.walk(ctx, input, listing, func(file store.Info) error {
		if len(files) == l.room {
			return fault.New(fault.Refused, "the input has more than the limit of %d files", plan.MaxInputFiles)
		}
		if len(files) == cap(files) { // Append would copy a long list many more times.
			files = slices.Grow(files, len(files))
		}
		files = append(files, file)
		l.noteTime(file)
		return nil
	})
	l.room -= len(files)
	slices.SortFunc(files, func(a, b store.Info) int { return cmp.Compare(a.Location, b.Location) })
	return files, err
}

// walk calls found once for each file of an input, in no set order.
func (l *lister) walk(ctx context.Context, input plan.Input, listing plan.Listing, found func(store.Info) error) error {
	if input.Pattern == "" {
		return fault.New(fault.Refused, "an input is empty; name a file, a folder or a glob")
	}
	w := walker{lister: l, listing: listing, found: found, folders: store.Visited{}, files: map[fileKey]bool{}}
	matched := false
	err := store.Glob(ctx, input.Base, input.Pattern, store.GlobOptions{ShallowStars: listing.ShallowStars}, func(match store.Info) error {
		matched = true
		return w.takeMatch(ctx, match)
	})
	switch _, classed := errors.AsType[*fault.Error](err); {
	case classed, ctx.Err() != nil, errors.Is(err, errEnough):
		return cmp.Or(err, ctx.Err())
	case err != nil:
		return fault.New(fault.Refused, "input %q: %w", input.Pattern, err)
	case len(w.files) > 0, matched && listing.AllowEmptyFolders:
		return nil
	case listing.AllowMissing:
		l.warn("input %q has no files", input.Pattern)
		return nil
	default:
		return missing(ctx, input, matched)
	}
}

func (l *lister) warn(format string, args ...any) {
	const maxWarnings = 10
	if len(l.warnings) < maxWarnings {
		l.warnings = append(l.warnings, fmt.Sprintf(format, args...))
	}
}

const allowMissingHint = ", or set allow_missing = true"

func missing(ctx context.Context, input plan.Input, matched bool) error {
	err := fault.New(fault.Refused, "input %q matches nothing", input.Pattern)
	if matched {
		err = fault.New(fault.Refused, "input %q holds no files", input.Pattern)
	}
	if similar := lookalike(input); similar != "" && !matched {
		err.Next = similar
		return err
	}
	err.Next = "check the path" + allowMissingHint + "; names that start with _ or . count only if written out"
	if !store.IsAbsolute(input.Pattern) {
		err.Next = fmt.Sprintf("the path starts at %s; ", input.Base) + err.Next
	}
	if store.OnCluster(ctx) && !store.IsURL(store.Absolute(input.Base, input.Pattern)) {
		err.Next += "; " + store.NotSharedAdvice
	}
	return err
}

// A walker turns one input's matches into files. It takes a folder's file once, however many
// links or alternatives lead to that folder.
type walker struct {
	*lister
	listing plan.Listing
	found   func(store.Info) error
	folders store.Visited
	files   map[fileKey]bool
	// parent is the folder of the last file that matched.
	parent store.Info
}

// A fileKey is a file's folder and name, or its location where folders have no ID.
type fileKey struct {
	folder store.ID
	name   string
}

func (w *walker) takeMatch(ctx context.Context, match store.Info) error {
	files, err := store.For(match.Location)
	if err != nil {
		return err
	}
	if match.Mode.IsDir() {
		return w.takeFolder(ctx, files, match)
	}
	if match.Mode&fs.ModeIrregular != 0 {
		return fault.New(fault.Refused, "input %s is a pipe or a device, which cannot be split or read again; save it to a file first", w.short(match))
	}
	if parent := store.Parent(match.Location); parent != w.parent.Location {
		if w.parent, err = files.Stat(ctx, parent); err != nil {
			return err
		}
	}
	return w.takeFile(w.parent, match)
}

func (w *walker) takeFolder(ctx context.Context, files store.Store, folder store.Info) error {
	if !w.folders.First(folder) {
		return nil
	}
	for entry, err := range files.List(ctx, folder.Location, func(name string, _ bool) bool { return !store.Hidden(name) }) {
		switch {
		case err != nil:
		case !entry.Mode.IsDir():
			err = w.takeFile(folder, entry)
		case w.listing.Subfolders == plan.ReadSubfolders:
			err = w.takeFolder(ctx, files, entry)
		case w.listing.Subfolders == plan.RefuseSubfolders:
			err = fault.New(fault.Refused, "input %s is a folder inside an input folder, and this job does not read subfolders", w.short(entry))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) takeFile(folder, file store.Info) error {
	key := fileKey{folder.ID, store.Name(file.Location)}
	if folder.ID == (store.ID{}) {
		key.name = file.Location
	}
	switch {
	case w.files[key]:
		return nil
	case file.Mode.IsRegular():
		w.files[key] = true
		return w.found(file)
	case file.Mode&fs.ModeSymlink == 0:
		w.warn("skipped %s: it is a pipe, a socket or a device", w.short(file))
	case w.listing.AllowMissing:
		w.warn("skipped %s: it is a link that leads nowhere", w.short(file))
	case store.IsURL(file.Location):
		return fault.New(fault.Refused, "input %s is a link that leads nowhere, or outside what is shared", w.short(file))
	default:
		return fault.New(fault.Refused, "input %s is a link that leads nowhere", w.short(file))
	}
	return nil
}

func (l *lister) short(info store.Info) string { return store.Shorten(l.folder, info.Location) }
