package input

import (
	"context"
	"io/fs"
	"os"
	"slices"

	"sluice/internal/data/output"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// A walker turns the inputs of one source or side into files. A source gets each file once, however
// many inputs, alternatives or links lead to it. Hard links are different files.
type walker struct {
	*lister
	listRules
	exclusion *exclusion
	found     func(storage.Info) error

	folders storage.Visited
	files   map[fileKey]bool
	// links wait for the end of their input, so that a file goes by its own name if it has one there.
	links []storage.Info
	// parent is the last folder that keyOf looked up.
	parent    string
	parentKey folderKey
	// met counts the files that were found, again or not, and excluded what exclude left out.
	met, excluded int
	// filled holds the folders that were walked and had something to count.
	filled map[storage.ID]bool

	// patterns are the alternatives of all the inputs, and namedOutright those without a wildcard.
	patterns      []plan.Input
	namedOutright map[string]bool
	// mayBeOutput holds the folders in which a manifest was seen, or was not looked for.
	mayBeOutput map[string]bool
}

// A folderKey is a folder's ID or, where folders have none, its resolved location.
type folderKey struct {
	id       storage.ID
	location string
}

type fileKey struct {
	folder folderKey
	name   string
}

func (l *lister) newWalker(inputs []plan.Input, rules listRules) *walker {
	return &walker{
		lister: l, listRules: rules, exclusion: newExclusion(rules.Exclude, l.folder, inputs),
		folders: storage.Visited{}, files: map[fileKey]bool{}, filled: map[storage.ID]bool{},
		namedOutright: map[string]bool{}, mayBeOutput: map[string]bool{},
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

func (w *walker) takeMatch(ctx context.Context, match storage.Info) error {
	switch {
	case w.exclusion.covers(match.Location, match.Mode.IsDir()), w.leadsToExcluded(ctx, match):
		w.excluded++
		return nil
	case match.Mode.IsDir():
		return w.takeFolder(ctx, match, nil)
	case isSpecial(match) && w.namedOutright[match.Location]:
		return refusal("save it to a file first", "input %s is a pipe or a device, which cannot be split or read again", w.short(match))
	}
	key, err := w.keyOf(ctx, match.Location)
	if err != nil {
		return err
	}
	return w.takeFile(key, match)
}

// leadsToExcluded reports whether an entry is a link, not written out, to something in the input that exclude leaves out.
func (w *walker) leadsToExcluded(ctx context.Context, entry storage.Info) bool {
	if !entry.Link || w.exclusion.empty() || w.namedOutright[entry.Location] {
		return false
	}
	target, err := stores.Resolve(ctx, entry.Location)
	if err != nil {
		return false // Taking the link reports that.
	}
	return slices.ContainsFunc(w.exclusion.starts[1:], func(start string) bool {
		resolved, err := stores.Resolve(ctx, start)
		relative, below := storage.Within(resolved, target)
		return err == nil && below && w.exclusion.covers(storage.Join(start, relative), entry.Mode.IsDir())
	})
}

// takeFolder takes what is in a folder and below it. above are the folders that led there.
func (w *walker) takeFolder(ctx context.Context, folder storage.Info, above []storage.ID) error {
	isLoop := folder.ID != storage.ID{} && slices.Contains(above, folder.ID)
	if isLoop || !w.raw && !w.folders.First(folder) {
		if w.filled[folder.ID] {
			w.met++
		}
		return nil
	}
	before := w.met + w.excluded
	err := w.takeEntries(ctx, folder, append(above, folder.ID))
	w.filled[folder.ID] = w.met+w.excluded > before
	return err
}

func (w *walker) takeEntries(ctx context.Context, folder storage.Info, above []storage.ID) error {
	files, err := stores.For(folder.Location)
	if err != nil {
		return err
	}
	key, err := keyOfFolder(ctx, folder)
	if err != nil {
		return err
	}
	visible := func(name string, _ bool) bool {
		if name == output.ManifestName {
			w.mayBeOutput[folder.Location] = true
		}
		return !w.hidden(name)
	}
	for entry, err := range files.List(ctx, folder.Location, visible) {
		switch {
		case err != nil:
		case w.exclusion.matches(entry.Location, entry.Mode.IsDir()), w.leadsToExcluded(ctx, entry):
			w.excluded++
		case !entry.Mode.IsDir():
			err = w.takeFile(fileKey{key, storage.Name(entry.Location)}, entry)
		case w.Subfolders == plan.ReadSubfolders:
			err = w.takeFolder(ctx, entry, above)
		case w.Subfolders == plan.RefuseSubfolders:
			err = refusal("", "input %s is a folder inside an input folder, and this job does not read subfolders", w.short(entry))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) takeFile(key fileKey, file storage.Info) error {
	if !file.Mode.IsRegular() {
		return w.passOver(file)
	}
	w.met++
	if file.Link && !w.KeepAllMatches && !w.isSide {
		w.links = append(w.links, file)
		return nil
	}
	return w.takeOnce(key, file)
}

func (w *walker) takeOnce(key fileKey, file storage.Info) error {
	if w.raw { // Each way to a file is a name of its own.
		key = fileKey{name: file.Location}
	}
	if w.files[key] {
		return nil
	}
	w.files[key] = true
	return w.found(file)
}

// takeLinks takes each link whose target has not been taken.
func (w *walker) takeLinks(ctx context.Context) error {
	for _, link := range w.links {
		target, err := stores.Resolve(ctx, link.Location)
		if err != nil {
			return err
		}
		key, err := w.keyOf(ctx, target)
		if err == nil {
			err = w.takeOnce(key, link)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// passOver refuses an entry that is no file, unless it is sure to stand for no data.
func (w *walker) passOver(entry storage.Info) error {
	switch {
	case isSpecial(entry) && holdsNothing(entry.Location):
		return nil
	case isSpecial(entry):
		return refusal("save its data to a file first; or "+w.howToLeaveOut(entry.Location),
			"input %s is a pipe or a device, which cannot be split or read again", w.short(entry))
	case w.AllowMissing:
		w.warn("skipped %s: it is a link that leads nowhere", w.short(entry))
		return nil
	case storage.IsURL(entry.Location):
		return refusal(w.howToLeaveOut(entry.Location), "input %s is a link that leads nowhere, or outside what is shared", w.short(entry))
	default:
		return refusal(w.howToLeaveOut(entry.Location), "input %s is a link that leads nowhere", w.short(entry))
	}
}

// holdsNothing reports whether a location is a socket or the null device, as servers leave among their logs.
func holdsNothing(location string) bool {
	info, err := os.Stat(location)
	if err != nil {
		return false
	}
	null, err := os.Stat(os.DevNull)
	return info.Mode()&fs.ModeSocket != 0 || err == nil && os.SameFile(info, null)
}
