package listing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/data/input/filename"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/glob"
	"sluice/internal/storage/secreturl"
	"sluice/internal/storage/stores"
)

// This file adds inputs that are named one by one, as the lines of a list and HTTP URLs are. There may be a
// million, so they are looked up concurrently, and then added in order.

// An entry is one input that is named by a list's line or an HTTP URL.
type entry struct {
	// locations are the entry's possible meanings, in order of preference. An HTTP URL here still has its secrets.
	locations []string
	// list and line say where it was written. list is empty for a URL in the job file.
	list string
	line int
	// optional is set for a comment or a header row, which counts only if a file has that name.
	optional bool
	// isClutter is set for a file such as _SUCCESS or .DS_Store, which ends up in a list made by find or ls.
	isClutter bool

	// found is the first of the locations that exists, if exists is set.
	found  storage.Info
	exists bool
	err    error
}

const (
	// entryBatch is how many entries are looked up at a time, so that a mistake near the top of a list is reported
	// early.
	entryBatch = 1024
	// statsAtOnce is the number of concurrent look-ups: enough to hide a server's latency without overloading it.
	statsAtOnce = 16
)

var globEscape = regexp.MustCompile(`\\(.)`)

// walkURL adds the files of an HTTP input. Only braces before the query are special, because a server cannot be
// searched, and a query often contains ? [ or {.
func (w *walker) walkURL(ctx context.Context, pattern string) error {
	pattern, err := secreturl.Unseal(ctx, pattern)
	if err != nil {
		return err
	}
	u := secreturl.Split(pattern)
	paths, err := glob.ExpandBraces(strings.TrimSuffix(u.HostAndPath, `\`))
	entries := make([]entry, len(paths))
	for i := range paths {
		u.HostAndPath = paths[i]
		// Undo the escaping of wildcards in a template's value. A URL has no backslashes of its own.
		entries[i].locations = []string{globEscape.ReplaceAllString(u.String(), "$1")}
	}
	if err != nil {
		return err
	}
	return w.addEntryList(ctx, entries)
}

func (w *walker) addEntryList(ctx context.Context, entries []entry) error {
	entries = slices.DeleteFunc(entries, w.leavesOut)
	batchSize := entryBatch
	if w.firstOnly {
		batchSize = 1
	} else {
		findByListing(ctx, entries)
	}
	for batch := range slices.Chunk(entries, batchSize) {
		w.lookUpAll(ctx, batch)
		for i := range batch {
			if err := cmp.Or(ctx.Err(), w.addEntry(ctx, &batch[i])); err != nil {
				return batch[i].explain(err)
			}
		}
	}
	return nil
}

// leavesOut reports whether an entry is excluded or is clutter.
func (w *walker) leavesOut(e entry) bool {
	location := secreturl.Public(e.locations[len(e.locations)-1])
	if w.exclusion.Covers(location, false) {
		w.excluded++
		return true
	}
	if !e.isClutter || e.optional {
		return false
	}
	w.Warn("input_list %s, line %d: left out %s, which holds no data", e.list, e.line, filename.Printable(storage.Shorten(w.folder, location)))
	return true
}

// lookUpAll fills in the entries that are not yet found. After an error that will stop the job, it starts no more.
func (w *walker) lookUpAll(ctx context.Context, entries []entry) {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(statsAtOnce)
	for i := range entries {
		e := &entries[i]
		switch {
		case e.exists:
		case failed.Err() != nil:
			e.err = failed.Err() // An earlier entry's error is reported first.
		case !storage.IsURL(e.locations[0]):
			e.lookUp(ctx, false)
		default:
			group.Go(func() error {
				e.lookUp(ctx, w.firstOnly)
				return e.err
			})
		}
	}
	_ = group.Wait() // Each entry has its own error.
}

// lookUp finds an entry's file. If quick is set, found may have only its location.
func (e *entry) lookUp(ctx context.Context, quick bool) {
	for _, location := range e.locations {
		files, err := stores.For(location)
		if prober, ok := files.(storage.Prober); ok && quick {
			e.found.Location, err = secreturl.Public(location), prober.Exists(ctx, location)
		} else if err == nil {
			e.found, err = files.Stat(ctx, location)
		}
		isMissing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG)
		if !isMissing && (err == nil || !e.optional) {
			e.exists, e.err = err == nil, err
			return
		}
	}
}

// findByListing finds the entries of remote folders that many of them share. One request lists a thousand files,
// where a stat finds one. The folder may be far larger than the list, so a listing is given up once it has taken
// longer than the stats would. Any entry that this does not find is looked up afterwards.
func findByListing(ctx context.Context, entries []entry) {
	const fewestEntries, timePerStat = 100, 2 * time.Millisecond
	byFolder := map[string][]*entry{}
	for i := range entries {
		if location := entries[i].locations[0]; storage.IsURL(location) && !secreturl.IsHTTP(location) {
			folder := storage.Parent(location)
			byFolder[folder] = append(byFolder[folder], &entries[i])
		}
	}
	var group errgroup.Group
	group.SetLimit(statsAtOnce)
	for folder, inFolder := range byFolder {
		files, err := stores.For(folder)
		if err != nil || len(inFolder) < fewestEntries {
			continue
		}
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, time.Second+time.Duration(len(inFolder))*timePerStat)
			defer cancel()
			byName := make(map[string]*entry, len(inFolder))
			for _, e := range inFolder {
				byName[storage.Name(e.locations[0])] = e
			}
			for info, err := range files.List(ctx, folder, func(name string, _ bool) bool { return byName[name] != nil }) {
				if err == nil && info.Mode.IsRegular() && info.Size > 0 { // An empty object may be a folder marker.
					e := byName[storage.Name(info.Location)]
					e.found, e.exists = info, true
				}
			}
			return nil
		})
	}
	_ = group.Wait() // No goroutine returns an error.
}

func (w *walker) addEntry(ctx context.Context, e *entry) error {
	location := e.locations[len(e.locations)-1]
	w.OnFolder(storage.Parent(secreturl.Public(location)))
	switch {
	case e.err != nil:
		return e.err
	case e.exists && secreturl.IsHTTP(location):
		return w.addDownload(e.found)
	case e.exists:
		w.namedExactly[e.found.Location] = true
		if e.found.Mode.IsDir() { // Treat the folder like a pattern, so that if it is another job's output, a missing part is noticed.
			w.patterns = append(w.patterns, plan.Input{Base: e.found.Location, Pattern: "."})
		}
		return w.addMatch(ctx, e.found)
	case e.optional:
		return nil
	case !secreturl.IsHTTP(location) && strings.ContainsAny(storage.Name(location)+storage.Parent(location), "*?[{") && glob.Valid(location):
		return w.walkPattern(ctx, plan.Input{Base: "/", Pattern: location})
	}
	input := plan.Input{Base: w.folder, Pattern: storage.Shorten(w.folder, secreturl.Public(location))}
	if w.AllowMissing {
		w.Warn("input %q has no files", input.Pattern)
		return nil
	}
	missing := fault.From(w.missingInputError(ctx, input, input.Pattern, false))
	switch {
	case secreturl.IsHTTP(location) && strings.Contains(input.Pattern, "*"):
		missing.Next = "a server cannot be searched with *; name the files with braces, as in {01..12}, or in an input_list"
	case secreturl.IsHTTP(location):
		missing.Next = "the server has no such file; check the URL, or set allow_missing = true"
	case e.list != "" && !strings.HasPrefix(missing.Next, "there is"):
		missing.Next = "a list has just one name on each line, relative to input_base or else to the list's folder; or set allow_missing = true"
	}
	return lateError{missing}
}

// addDownload adds a file from an HTTP server once. Different files whose URLs differ only in the query would have
// the same name, so the later ones become NAME~2.csv, NAME~3.csv and so on.
func (w *walker) addDownload(file storage.Info) error {
	w.seen++
	version := fileKey{folder: folderKey{location: file.Location}, name: file.Pin}
	if w.files[version] {
		return nil
	}
	w.files[version] = true
	w.downloads[file.Location]++
	if n := w.downloads[file.Location]; n > 1 {
		stem, _, _ := strings.Cut(storage.Name(file.Location), ".")
		file.URL = cmp.Or(file.URL, file.Location)
		file.Location = storage.Join(storage.Parent(file.Location), fmt.Sprintf("%s~%d%s", stem, n, storage.Name(file.Location)[len(stem):]))
	}
	w.namedExactly[file.Location] = true
	return w.found(file)
}

// explain adds the entry's place in its list to an error.
func (e *entry) explain(err error) error {
	if e.list == "" || errors.Is(err, errEnough) {
		return err
	}
	explained := fault.From(fmt.Errorf("input_list %s, line %d: %w", e.list, e.line, err))
	if _, classed := errors.AsType[*fault.Error](err); !classed && explained.Class == fault.Failed {
		explained.Class = fault.Refused
	}
	return explained
}
