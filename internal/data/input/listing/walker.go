package listing

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"slices"

	"sluice/internal/storage/secreturl"

	"sluice/internal/data/input/filename"
	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// A walker expands the inputs of one source or side input into files. A source gets each file once, however many inputs,
// brace alternatives or symbolic links lead to it. Hard links count as different files.
type walker struct {
	*Lister
	Rules
	exclusion *filename.Exclusion
	found     func(storage.Info) error

	folders storage.Visited
	files   map[fileKey]bool
	// links holds symbolic links until the rest of their input is listed, so that a file gets its real name if the
	// input includes that.
	links []storage.Info
	// parent and parentKey cache the last folder that keyOf looked up.
	parent    string
	parentKey folderKey
	// seen counts the files found, including repeats. excluded counts the entries that an exclude pattern matched.
	seen, excluded int
	// filled records, for each folder walked, whether it had any files, even excluded ones.
	filled map[storage.ID]bool

	// patterns are the brace alternatives of all the inputs, and namedExactly holds those without a wildcard.
	patterns     []plan.Input
	namedExactly map[string]bool
	// mayBeOutput holds the folders that may have a manifest: either one was seen there, or the folder's contents were
	// not listed.
	mayBeOutput map[string]bool
	// mayBeSingle holds the names of files that may be single-file outputs, with a manifest beside them.
	mayBeSingle map[string]bool

	// downloads counts the different HTTP files that have each name.
	downloads map[string]int
	// firstOnly is set if the walk will stop at its first file, and needs only that file's location.
	firstOnly bool
}

// A folderKey is a folder's ID or, on a store without IDs, its resolved location.
type folderKey struct {
	id       storage.ID
	location string
}

type fileKey struct {
	folder folderKey
	name   string
}

func (l *Lister) newWalker(inputs []plan.Input, rules Rules) *walker {
	roots := slices.Clone(inputs)
	for i, input := range roots {
		roots[i].Pattern = secreturl.Public(input.Pattern)
		if input.List {
			roots[i] = plan.Input{Base: cmp.Or(secreturl.Public(input.ListBase), storage.Parent(storage.Absolute(input.Base, roots[i].Pattern))), Pattern: "."}
		}
	}
	return &walker{
		Lister: l, Rules: rules, exclusion: filename.NewExclusion(rules.Exclude, l.folder, roots),
		folders: storage.Visited{}, files: map[fileKey]bool{}, filled: map[storage.ID]bool{},
		namedExactly: map[string]bool{}, mayBeOutput: map[string]bool{}, mayBeSingle: map[string]bool{}, downloads: map[string]int{},
	}
}

func (w *walker) keyOf(ctx context.Context, location string) (fileKey, error) {
	if parent := storage.Parent(location); parent != w.parent {
		files, err := stores.For(parent)
		if err != nil {
			return fileKey{}, err
		}
		folder := storage.Info{File: plan.File{Location: parent}}
		if _, flat := files.(storage.ObjectStore); !flat {
			folder, err = files.Stat(ctx, parent)
		}
		if err == nil {
			w.parentKey, err = keyOfFolder(ctx, folder)
		}
		if err != nil {
			return fileKey{}, err
		}
		w.parent = parent
	}
	return fileKey{w.parentKey, storage.Name(location)}, nil
}

func keyOfFolder(ctx context.Context, folder storage.Info) (folderKey, error) {
	if folder.ID != (storage.ID{}) {
		return folderKey{id: folder.ID}, nil
	}
	resolved, err := stores.Resolve(ctx, folder.Location)
	return folderKey{location: resolved}, err
}

func (w *walker) addMatch(ctx context.Context, match storage.Info) error {
	switch {
	case w.exclusion.Covers(match.Location, match.Mode.IsDir()), w.leadsToExcluded(ctx, match):
		w.excluded++
		return nil
	case match.Mode.IsDir():
		return w.addFolder(ctx, match, nil)
	case isSpecial(match) && w.namedExactly[match.Location]:
		return refusal("save it to a file first", "input %s is a pipe or a device, which cannot be split or read again", w.displayName(match))
	}
	key, err := w.keyOf(ctx, match.Location)
	if err != nil {
		return err
	}
	return w.addFile(key, match)
}

// leadsToExcluded reports whether an entry is a link to an excluded part of the input, and is not itself named exactly.
func (w *walker) leadsToExcluded(ctx context.Context, entry storage.Info) bool {
	if !entry.Link || w.exclusion.Empty() || w.namedExactly[entry.Location] {
		return false
	}
	target, err := stores.Resolve(ctx, entry.Location)
	if err != nil {
		return false // Adding the link will report the error.
	}
	return slices.ContainsFunc(w.exclusion.Roots[1:], func(start string) bool {
		resolved, err := stores.Resolve(ctx, start)
		relative, below := storage.Within(resolved, target)
		return err == nil && below && w.exclusion.Covers(storage.Join(start, relative), entry.Mode.IsDir())
	})
}

// addFolder adds a folder's files recursively. above holds its ancestors, to detect link cycles.
func (w *walker) addFolder(ctx context.Context, folder storage.Info, above []storage.ID) error {
	isLoop := folder.ID != storage.ID{} && slices.Contains(above, folder.ID)
	if isLoop || !w.raw && !w.folders.First(folder) {
		if w.filled[folder.ID] {
			w.seen++
		}
		return nil
	}
	before := w.seen + w.excluded
	err := w.addEntries(ctx, folder, append(above, folder.ID))
	w.filled[folder.ID] = w.seen+w.excluded > before
	return err
}

func (w *walker) addEntries(ctx context.Context, folder storage.Info, above []storage.ID) error {
	w.OnFolder(folder.Location)
	files, err := stores.For(folder.Location)
	if err != nil {
		return err
	}
	key, err := keyOfFolder(ctx, folder)
	if err != nil {
		return err
	}
	transactionLog := ""
	visible := func(name string, _ bool) bool {
		if name == "_delta_log" || name == ".hoodie" {
			transactionLog = name
		}
		if name == output.ManifestName {
			w.mayBeOutput[folder.Location] = true
		}
		w.noteManifest(name)
		return !w.hidden(name)
	}
	for entry, err := range files.List(ctx, folder.Location, visible) {
		switch {
		case err != nil:
		case w.exclusion.Matches(entry.Location, entry.Mode.IsDir()), w.leadsToExcluded(ctx, entry):
			w.excluded++
		case !entry.Mode.IsDir():
			err = w.addFile(fileKey{key, storage.Name(entry.Location)}, entry)
		case w.Subfolders == plan.ReadSubfolders:
			err = w.addFolder(ctx, entry, above)
		case w.Subfolders == plan.RefuseSubfolders:
			err = refusal("", "input %s is a folder inside an input folder, and this job does not read subfolders", w.displayName(entry))
		}
		if err != nil {
			return err
		}
	}
	// A Delta Lake or Hudi table keeps the files of its earlier versions, and only its log says which are current.
	if transactionLog != "" && w.unpacks && !w.isSide && !w.KeepAllMatches {
		return refusal("export the table to plain Parquet; or, if rows were only ever appended, name its files with a pattern that ends in /**/*.parquet",
			"input %s has a %s, so it is a Delta Lake or Hudi table, whose files may hold deleted and outdated rows", w.displayName(folder), transactionLog)
	}
	return nil
}

func (w *walker) addFile(key fileKey, file storage.Info) error {
	if !file.Mode.IsRegular() {
		return w.skipOrRefuse(file)
	}
	w.seen++
	if file.Link && !w.KeepAllMatches && !w.isSide {
		w.links = append(w.links, file)
		return nil
	}
	return w.addOnce(key, file)
}

func (w *walker) addOnce(key fileKey, file storage.Info) error {
	if w.raw { // List every path to a file separately.
		key = fileKey{name: file.Location}
	}
	if w.files[key] {
		return nil
	}
	w.files[key] = true
	return w.found(file)
}

// addLinks adds each link whose target has not been listed.
func (w *walker) addLinks(ctx context.Context) error {
	for _, link := range w.links {
		target, err := stores.Resolve(ctx, link.Location)
		if err != nil {
			return err
		}
		key, err := w.keyOf(ctx, target)
		if err == nil {
			err = w.addOnce(key, link)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// skipOrRefuse handles an entry that is not a regular file. It refuses any that might represent data.
func (w *walker) skipOrRefuse(entry storage.Info) error {
	switch {
	case isSpecial(entry) && isSocketOrNull(entry.Location):
		return nil
	case isSpecial(entry):
		return refusal("save its data to a file first; or "+w.excludeAdvice(entry.Location),
			"input %s is a pipe or a device, which cannot be split or read again", w.displayName(entry))
	case w.AllowMissing:
		w.Warn("skipped %s: it is a link that leads nowhere", w.displayName(entry))
		return nil
	case storage.IsURL(entry.Location):
		return refusal(w.excludeAdvice(entry.Location), "input %s is a link that leads nowhere, or outside what is shared", w.displayName(entry))
	default:
		return refusal(w.excludeAdvice(entry.Location), "input %s is a link that leads nowhere", w.displayName(entry))
	}
}

// isSocketOrNull reports whether a location is a socket or the null device, which servers leave among their logs.
func isSocketOrNull(location string) bool {
	info, err := os.Stat(location)
	if err != nil {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return info.Mode()&fs.ModeSocket != 0 || err == nil && os.SameFile(info, null)
}
