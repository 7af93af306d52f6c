package ship

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/bundle"
	"sluice/internal/bundle/codescan"

	"github.com/bmatcuk/doublestar/v4"
)

// An item is a file, folder or archive on the client's disk, with the name that it gets in a working folder.
type item struct {
	name, source string
	kind         itemKind
	role         role
	// readByLineTool is set if a command passes the file to a tool such as grep. See codescan.TableUse.
	readByLineTool bool
	// size is the file's size when it was found. Bytes that are appended later, as to a log, are not shipped.
	size int64
	// redacted, if not nil, is shipped instead of the file's content.
	redacted *[]byte
}

type itemKind int

const (
	folderItem itemKind = iota
	fileItem
	archiveItem
)

type collector struct {
	spec    Spec
	items   map[string]item
	limit   bundle.SizeLimit
	secrets []os.FileInfo
}

func collectItems(spec Spec) (_ []item, err error) {
	if spec.Folder, err = filepath.Abs(spec.Folder); err != nil {
		return nil, err
	}
	c := &collector{spec: spec, items: map[string]item{}, secrets: statAll(spec.SecretFiles)}
	for _, entry := range spec.Files {
		if err := c.addEntry(entry, fileItem); err != nil {
			return nil, err
		}
	}
	for _, entry := range spec.Archives {
		if err := c.addEntry(entry, archiveItem); err != nil {
			return nil, err
		}
	}
	for _, command := range spec.Commands {
		if err := c.addNamed(command); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(c.items), func(a, b item) int { return cmp.Compare(a.name, b.name) }), nil
}

func (c *collector) addEntry(entry Entry, kind itemKind) error {
	if entry.Path == "" {
		return errors.New("cannot ship a file with an empty name")
	}
	if entry.Alias != "" && !filepath.IsLocal(entry.Alias) {
		return fmt.Errorf("cannot ship %s as %s: that is outside the working folder", entry.Path, entry.Alias)
	}
	sources, base, err := c.expand(entry)
	if err != nil {
		return cannotShip(entry.Path, err)
	}
	for _, source := range sources {
		if err := c.addPath(item{name: c.nameOf(entry, source, base), source: source, kind: kind}); err != nil {
			return err
		}
	}
	return nil
}

// expand returns the paths that an entry matches, and the folder that contains them all.
func (c *collector) expand(entry Entry) (sources []string, base string, err error) {
	source := c.absolute(entry.Path)
	if _, err := os.Lstat(source); err == nil || !entry.Glob || !strings.ContainsAny(entry.Path, "*?[{") {
		return []string{source}, filepath.Dir(source), nil
	}
	base, pattern := c.splitPattern(entry.Path)
	matches, err := doublestar.Glob(os.DirFS(base), pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden(), doublestar.WithNoFollow())
	if err != nil {
		return nil, "", err
	}
	for _, match := range matches {
		if source := filepath.Join(base, match); !isClutter(match) && !c.isData(source, base) && !c.holdsSecret(source, base) {
			sources = append(sources, source)
		}
	}
	switch {
	case len(matches) == 0:
		err = errors.New("it matches nothing")
	case len(sources) == 0:
		err = errors.New("it matches only the job's input, output or secrets; name the files outright")
	case len(sources) > 1 && entry.Alias != "":
		err = fmt.Errorf("it matches %d files, and only one can be called %s", len(sources), entry.Alias)
	}
	return sources, base, err
}

// splitPattern splits a glob into its leading literal folders and the rest. A folder that exists exactly as
// written, such as "data [old]", counts as literal.
func (c *collector) splitPattern(glob string) (base, pattern string) {
	base, pattern = doublestar.SplitPattern(filepath.Clean(glob))
	base = c.absolute(base)
	for {
		folder, rest, nested := strings.Cut(pattern, "/")
		if _, err := os.Stat(filepath.Join(base, folder)); err != nil || !nested {
			return base, pattern
		}
		base, pattern = filepath.Join(base, folder), rest
	}
}

func (c *collector) nameOf(entry Entry, source, base string) string {
	if entry.Alias != "" {
		return filepath.Clean(entry.Alias)
	}
	if name, ok := relative(c.spec.Folder, source); ok {
		return name
	}
	name, _ := relative(base, source)
	return name
}

// addPath adds a file, an archive or a whole folder. Links are followed.
func (c *collector) addPath(it item, ancestors ...fs.FileInfo) error {
	info, err := os.Stat(it.source)
	switch {
	case err != nil:
		return cannotShip(c.displayPath(it.source), err)
	case info.Mode().IsRegular():
		it.size = info.Size()
		if c.spec.Redact != nil && it.kind == fileItem {
			if content, changed := c.spec.Redact(it.source); changed {
				it.redacted, it.size = &content, int64(len(content))
			}
		}
		return c.claim(it)
	case !info.IsDir():
		return cannotShip(c.displayPath(it.source), errors.New("it is neither a file nor a folder"))
	case it.kind == archiveItem:
		return cannotShip(c.displayPath(it.source), errors.New("it is a folder, not an archive"))
	case slices.ContainsFunc(ancestors, func(ancestor fs.FileInfo) bool { return os.SameFile(ancestor, info) }):
		return cannotShip(c.displayPath(it.source), errors.New("it links to a folder that holds it"))
	}
	return c.addFolder(it, append(ancestors, info))
}

func (c *collector) addFolder(folder item, ancestors []fs.FileInfo) error {
	if err := c.claim(item{name: folder.name, source: folder.source, kind: folderItem}); err != nil {
		return err
	}
	children, err := os.ReadDir(folder.source)
	if err != nil {
		return cannotShip(c.displayPath(folder.source), err)
	}
	wanted := c.matchesData(folder.source) // A folder that is itself the job's data was listed on purpose.
	for _, child := range children {
		it := item{name: filepath.Join(folder.name, child.Name()), source: filepath.Join(folder.source, child.Name()), kind: fileItem}
		special := child.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
		if special || isClutter(child.Name()) || child.IsDir() && isVirtualEnv(it.source) || !wanted && c.isData(it.source, folder.source) {
			continue
		}
		if c.isSecret(it.source, !child.Type().IsRegular()) {
			continue
		}
		if err := c.addPath(it, ancestors...); err != nil {
			return err
		}
	}
	return nil
}

// isClutter reports whether path is something that tools leave in a folder and no job reads.
func isClutter(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool {
		return name == ".git" || name == "__pycache__" || strings.HasPrefix(name, ".#")
	})
}

// claim reserves an item's name and those of its parent folders, and fails if another item has one of them.
func (c *collector) claim(it item) error {
	if it.name == "." && it.kind == folderItem {
		return nil
	}
	if it.name == "." {
		return cannotShip(c.displayPath(it.source), errors.New(`it cannot be called "."`))
	}
	if other, taken := c.items[it.name]; taken {
		if other.kind == it.kind && (other.source == it.source || it.kind == folderItem) {
			return nil
		}
		return fmt.Errorf("%s and %s would both be shipped as %s; give one another name with #alias",
			c.displayPath(other.source), c.displayPath(it.source), it.name)
	}
	c.items[it.name] = it
	size := it.size
	if it.kind == archiveItem {
		size = 0 // Count an archive by its unpacked size instead, which is measured when the bundle is written.
	}
	if err := c.limit.Add(size); err != nil {
		return cannotShip(c.displayPath(it.source), err)
	}
	return c.claim(item{name: filepath.Dir(it.name), source: it.source, kind: folderItem})
}

// isData reports whether path, or a folder between it and top, is the job's input or output.
func (c *collector) isData(path, top string) bool {
	for above := path; len(above) > len(top); above = filepath.Dir(above) {
		if c.matchesData(above) {
			return !codescan.IsSource(path)
		}
	}
	return false
}

func (c *collector) matchesData(path string) bool {
	return slices.ContainsFunc(c.spec.Data, func(data string) bool {
		base, pattern := doublestar.SplitPattern(filepath.Clean(data))
		rest, below := relative(c.absolute(base), path)
		return path == c.absolute(data) || below && rest != "." && doublestar.MatchUnvalidated(pattern, rest)
	})
}

func (c *collector) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.spec.Folder, path)
}

// displayPath returns a path as messages show it: relative to the job's folder if it is inside.
func (c *collector) displayPath(path string) string {
	if name, ok := relative(c.spec.Folder, path); ok {
		return name
	}
	return path
}

// relative returns path relative to folder, and whether it is inside folder.
func relative(folder, path string) (string, bool) {
	name, err := filepath.Rel(folder, path)
	return name, err == nil && filepath.IsLocal(name)
}

func cannotShip(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok && strings.HasSuffix(pathError.Path, path) {
		err = pathError.Err
	}
	return fmt.Errorf("cannot ship %s: %w", path, err)
}
