package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A Share serves folders of this machine to node:// clients, and nothing outside them. It checks no
// credentials.
type Share struct{ folders []sharedFolder }

type sharedFolder struct {
	// named is the folder as it was given, and resolved the same without links.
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

// A spot is a path within a shared folder. All access goes through the root, so a link that is
// changed after the check leads no further than one that was there.
type spot struct {
	root *os.Root
	// name is relative to the root, and path is absolute.
	name, path string
}

func relativeTo(folder, path string) (string, bool) {
	if path == folder {
		return ".", true
	}
	return Within(folder, path)
}

// follow finds the spot that a location leads to.
func (s *Share) follow(location string) (spot, error) {
	_, path := splitRoot(location)
	path = filepath.Clean(path)
	if !s.names(path) {
		return spot{}, s.notShared("it is outside")
	}
	resolved, err := resolve(path, maxLinks)
	if errors.Is(err, syscall.ENOTDIR) {
		err = syscall.ENOENT
	}
	if err != nil {
		return spot{}, err
	}
	for _, folder := range s.folders {
		if name, ok := relativeTo(folder.resolved, resolved); ok {
			return spot{folder.root, name, resolved}, nil
		}
	}
	return spot{}, s.notShared("a link leads outside")
}

// entry is follow for an operation on a name itself, even if that is a link. A shared folder's own
// name lies outside it.
func (s *Share) entry(location string) (spot, error) {
	_, path := splitRoot(location)
	path = filepath.Clean(path)
	parent, err := s.follow(filepath.Dir(path))
	if err == nil && path == "/" {
		err = s.notShared("it is outside")
	}
	base := filepath.Base(path)
	return spot{parent.root, filepath.Join(parent.name, base), filepath.Join(parent.path, base)}, err
}

func (s *Share) names(path string) bool {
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
		return kindedError{"that executor shares no folder; start it with --share DIR", fs.ErrPermission}
	}
	names := make([]string, len(s.folders))
	for i, folder := range s.folders {
		names[i] = folder.named
	}
	return kindedError{fmt.Sprintf("%s what that executor shares (--share %s)", how, strings.Join(names, ", ")), fs.ErrPermission}
}

// inFolder calls use with a descriptor of the folder that holds the spot, and its name there.
func (p spot) inFolder(use func(folder int, name string) error) error {
	folder, err := p.root.OpenFile(filepath.Dir(p.name), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	return use(int(folder.Fd()), filepath.Base(p.name))
}
