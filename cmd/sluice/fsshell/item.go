package fsshell

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/frontend/terminal"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/glob"
	"sluice/internal/storage/hadoopconf"
	"sluice/internal/storage/stores"
)

// An item is a file, a folder or a path that does not exist. Its shown name is spelled as the user would write it.
type item struct {
	storage.Info
	store  storage.Store
	shown  string
	exists bool
	// named is set if the user wrote exactly this path, and not a pattern or an enclosing folder.
	named bool
}

func (i item) isFolder() bool { return i.exists && i.Mode.IsDir() }

// root returns the scheme and host of the item's location, or "" on the local disk.
func (i item) root() string {
	root, _ := hadoopconf.Split(i.Location)
	return root
}

// stat returns the item at a location, which need not exist.
func stat(ctx context.Context, location, shown string) (item, error) {
	store, err := stores.For(location)
	if err != nil {
		return item{}, err
	}
	info, err := store.Stat(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return item{Info: storage.Info{File: plan.File{Location: location}}, store: store, shown: shown}, nil
	}
	return item{Info: info, store: store, shown: shown, exists: true}, withPath(shown, err)
}

// literal returns the item at a path, without expanding wildcards.
func (s *shell) literal(ctx context.Context, written string) (item, error) {
	location, err := s.config.Location(written)
	if err != nil {
		return item{}, err
	}
	return stat(ctx, location, written)
}

// onLocalDisk rewrites an operand so that it is local, whatever the default file system is.
func (s *shell) onLocalDisk(written string) string {
	base, rest, err := s.config.Locate(written)
	if err == nil && filepath.IsAbs(hadoopconf.Join(base, rest)) || strings.Contains(written, ":/") {
		return written
	}
	absolute, err := filepath.Abs(written)
	if err != nil {
		return written
	}
	return "file://" + absolute
}

// matches returns the sorted matches of a pattern, and fails if there are none.
func (s *shell) matches(ctx context.Context, written string) ([]item, error) {
	base, pattern, err := s.config.Locate(written)
	if err != nil {
		return nil, err
	}
	literal := hadoopconf.Join(base, pattern)
	store, err := stores.For(literal)
	if err != nil {
		return nil, err
	}
	var items []item
	err = glob.Find(ctx, base, pattern, glob.Options{Hidden: true, ShallowStars: true}, func(info storage.Info) error {
		if named := info.Location == literal; named || !isChecksum(info.Location) {
			items = append(items, item{info, store, shownLike(written, base, info.Location), true, named})
		}
		return nil
	})
	if err == nil && len(items) == 0 {
		err = fs.ErrNotExist
	}
	slices.SortFunc(items, func(a, b item) int { return strings.Compare(a.Location, b.Location) })
	return slices.CompactFunc(items, func(a, b item) bool { return a.Location == b.Location }), withPath(written, err)
}

// shownLike spells a location in the same form (relative, absolute or URL) as the pattern that matched it.
func shownLike(written, base, location string) string {
	root, inner := hadoopconf.Split(location)
	scheme, rest, _ := strings.Cut(written, ":")
	switch {
	case base != "":
		_, from := hadoopconf.Split(base)
		relative, _ := filepath.Rel(from, inner) // This cannot fail, since both paths are absolute.
		return relative
	case path.IsAbs(written):
		return inner
	case root == "":
		return "file://" + inner
	case strings.HasPrefix(rest, "///"):
		return scheme + "://" + inner
	}
	_, host, _ := strings.Cut(root, "://")
	return scheme + "://" + host + inner
}

// each visits everything that the operands match, and reports errors as it goes.
func (s *shell) each(ctx context.Context, operands []string, visit func(item) error) {
	for _, operand := range operands {
		items, err := s.matches(ctx, operand)
		s.fail(err)
		for _, found := range items {
			s.fail(visit(found))
		}
	}
}

func (i item) children(ctx context.Context) ([]item, error) {
	var items []item
	for info, err := range i.store.List(ctx, i.Location, nil) {
		if err != nil {
			return nil, withPath(i.shown, err)
		}
		if !isChecksum(info.Location) {
			items = append(items, item{Info: info, store: i.store, shown: i.shownChild(storage.Name(info.Location)), exists: true})
		}
	}
	return items, nil
}

// child returns an entry of a folder. It rejects a name with "..", which an object's key may contain.
func (i item) child(ctx context.Context, name string) (item, error) {
	if slices.Contains(strings.Split(name, "/"), "..") {
		return item{}, withPath(i.shownChild(name), pathError("Leads out of the destination"))
	}
	return stat(ctx, storage.Join(i.Location, name), i.shownChild(name))
}

func (i item) shownChild(name string) string {
	if i.shown == "." {
		return name
	}
	return strings.TrimSuffix(i.shown, "/") + "/" + name
}

// walk visits an item and everything below it, each folder before its content. To avoid a cycle, it skips a symbolic
// link to a folder that it is already inside.
func (i item) walk(ctx context.Context, above storage.Visited, visit func(item) error) error {
	if i.isFolder() && !above.First(i.Info) {
		return nil
	}
	if err := visit(i); err != nil || !i.isFolder() {
		return err
	}
	defer delete(above, i.ID)
	children, err := i.children(ctx)
	for _, child := range children {
		if err := child.walk(ctx, above, visit); err != nil {
			return err
		}
	}
	return err
}

// isChecksum reports whether a location is one of the .crc files that Hadoop writes on a local disk and hides.
func isChecksum(location string) bool {
	name := storage.Name(location)
	return path.IsAbs(location) && strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".crc")
}

func (s *shell) nameOf(i item) string {
	if s.Terminal || s.flags["q"] {
		return terminal.Escape(i.shown)
	}
	return i.shown
}
