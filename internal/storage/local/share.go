package local

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"sluice/internal/plan"

	"sluice/internal/storage"
)

// A Share gives access to the files below some folders, and to nothing outside them, even through symlinks.
// Its methods mirror those of Store. They ignore a location's scheme and host, but keep them in results.
type Share struct{ folders []sharedFolder }

type sharedFolder struct {
	// named is the folder as the user gave it, and resolved is the same folder with symlinks resolved.
	named, resolved string
	root            *os.Root
}

// NewShare opens the folders, which may be none.
func NewShare(folders []string) (*Share, error) {
	s := &Share{}
	for _, folder := range folders {
		shared, err := openShared(folder)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("cannot share %s: %w", folder, err), s.Close())
		}
		s.folders = append(s.folders, shared)
	}
	return s, nil
}

func openShared(folder string) (shared sharedFolder, err error) {
	if folder == "" {
		return shared, errors.New("the folder's name is empty")
	}
	if shared.named, err = filepath.Abs(folder); err != nil {
		return shared, err
	}
	if shared.resolved, err = filepath.EvalSymlinks(shared.named); err != nil {
		return shared, err
	}
	shared.root, err = os.OpenRoot(shared.resolved)
	return shared, err
}

// Close closes the folders.
func (s *Share) Close() (err error) {
	for _, folder := range s.folders {
		err = errors.Join(err, folder.root.Close())
	}
	return err
}

// A sharedPath is a path within a shared folder. All access goes through the os.Root, so a symlink that is
// swapped after the check still cannot lead outside.
type sharedPath struct {
	root *os.Root
	// name is relative to the root, and path is absolute.
	name, path string
}

func relativeTo(folder, path string) (string, bool) {
	if path == folder {
		return ".", true
	}
	return storage.Within(folder, path)
}

// follow resolves a location's symlinks, and fails if the result is not shared.
func (s *Share) follow(location string) (sharedPath, error) {
	path := filepath.Clean(storage.Path(location))
	if !s.contains(path) {
		return sharedPath{}, s.notShared("it is outside")
	}
	resolved, err := resolve(path, maxLinks)
	if errors.Is(err, syscall.ENOTDIR) {
		err = syscall.ENOENT
	}
	if err != nil {
		return sharedPath{}, err
	}
	for _, folder := range s.folders {
		if name, ok := relativeTo(folder.resolved, resolved); ok {
			return sharedPath{folder.root, name, resolved}, nil
		}
	}
	return sharedPath{}, s.notShared("a link leads outside")
}

// entry is like follow, but does not resolve the last element. It is for operations such as rename and
// remove, and so it rejects a shared folder itself.
func (s *Share) entry(location string) (sharedPath, error) {
	path := filepath.Clean(storage.Path(location))
	parent, err := s.follow(filepath.Dir(path))
	if err == nil && path == "/" {
		err = s.notShared("it is outside")
	}
	base := filepath.Base(path)
	return sharedPath{parent.root, filepath.Join(parent.name, base), filepath.Join(parent.path, base)}, err
}

func (s *Share) contains(path string) bool {
	return slices.ContainsFunc(s.folders, func(folder sharedFolder) bool {
		_, inNamed := relativeTo(folder.named, path)
		_, inResolved := relativeTo(folder.resolved, path)
		return inNamed || inResolved
	})
}

func (s *Share) notShared(how string) error {
	if len(s.folders) == 0 {
		return storage.WithMessage(fs.ErrPermission, "that executor shares no folder; start it with --share DIR")
	}
	names := make([]string, len(s.folders))
	for i, folder := range s.folders {
		names[i] = folder.named
	}
	return storage.WithMessage(fs.ErrPermission, fmt.Sprintf("%s what that executor shares (--share %s)", how, strings.Join(names, ", ")))
}

// inFolder calls use with a descriptor of the path's parent folder and the path's last element.
func (p sharedPath) inFolder(use func(folder int, name string) error) error {
	folder, err := p.root.OpenFile(filepath.Dir(p.name), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	return use(int(folder.Fd()), filepath.Base(p.name))
}

func (s *Share) Stat(location string) (storage.Info, error) {
	at, err := s.follow(location)
	if err != nil {
		return storage.Info{}, err
	}
	var found status
	err = at.inFolder(func(folder int, name string) (err error) {
		found, err = statLink(folder, name)
		return err
	})
	info := found.info(location)
	if entry, err := s.entry(location); err == nil {
		info.Link = entry.path != at.path
	}
	return info, err
}

// List reports a symlink that leads out of the share as a broken one.
func (s *Share) List(location string) ([]storage.Info, error) {
	at, err := s.follow(location)
	if err != nil {
		return nil, err
	}
	folder, err := at.root.OpenFile(at.name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	entries, err := wantedEntries(folder, nil)
	infos := make([]storage.Info, 0, len(entries))
	for _, entry := range entries {
		child := storage.Join(location, entry.name)
		found, err := statLink(int(folder.Fd()), entry.name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // Removed since the folder was read.
		}
		if err != nil {
			return nil, err
		}
		info := found.info(child)
		if found.mode&unix.S_IFMT == unix.S_IFLNK {
			if info, err = s.Stat(child); err != nil {
				info = brokenLink(child)
			}
		}
		infos = append(infos, info)
	}
	return infos, err
}

func (s *Share) Sync(location string) error {
	at, err := s.follow(location)
	if err != nil {
		return err
	}
	file, err := at.root.OpenFile(at.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return syncAndClose(file)
}

// Open returns a Reader with an empty range.
func (s *Share) Open(file plan.File) (*Reader, error) {
	fd := -1
	at, err := s.follow(file.Location)
	if err == nil {
		err = at.inFolder(func(folder int, name string) (err error) {
			fd, err = openToRead(folder, name, unix.O_NOFOLLOW)
			return err
		})
	}
	if err != nil {
		return nil, storage.ChangedIfMissing(file.Location, err)
	}
	return newReader(fd, file)
}

func (s *Share) Resolve(location string) (string, error) {
	at, err := s.follow(location)
	root, _ := storage.SplitRoot(location)
	return root + at.path, err
}

// InRoot calls do with the shared folder that contains a location and the location's name within it.
func (s *Share) InRoot(location string, do func(root *os.Root, name string) error) error {
	at, err := s.entry(location)
	if err != nil {
		return err
	}
	return do(at.root, at.name)
}

// Fill writes content to an existing, empty file, and syncs it.
func (s *Share) Fill(location string, content io.Reader, buffer []byte) error {
	return s.InRoot(location, func(root *os.Root, name string) error {
		file, err := root.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		w := &writer{file: file}
		_, err = io.CopyBuffer(w, content, buffer)
		return errors.Join(err, w.Close())
	})
}

func (s *Share) Rename(from, to string) error { return s.move(from, to, renameNew) }

func (s *Share) Exchange(a, b string) error { return s.move(a, b, exchange) }

func (s *Share) move(source, destination string, rename func(int, string, int, string) error) error {
	from, fromErr := s.entry(source)
	to, toErr := s.entry(destination)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	return from.inFolder(func(fromFolder int, fromName string) error {
		return to.inFolder(func(toFolder int, toName string) error { return rename(fromFolder, fromName, toFolder, toName) })
	})
}

func (s *Share) CopyPermissions(source, destination string, purpose storage.Purpose) error {
	from, fromErr := s.entry(source)
	to, toErr := s.entry(destination)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return err
	}
	return copyPermissions(from.root.OpenFile, from.name, to.root.OpenFile, to.name, purpose)
}
