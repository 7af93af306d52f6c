package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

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
	for _, folder := range s.folders {
		for _, name := range []string{folder.named, folder.resolved} {
			if _, ok := relativeTo(name, path); ok {
				return true
			}
		}
	}
	return false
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
