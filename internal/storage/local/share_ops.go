package local

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"sluice/internal/plan"
	"sluice/internal/storage"
)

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
	names, err := folder.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	infos := make([]storage.Info, 0, len(names))
	for _, name := range names {
		found, err := statLink(int(folder.Fd()), name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // Removed since the folder was read.
		}
		if err != nil {
			return nil, err
		}
		info := found.info(storage.Join(location, name))
		if found.mode&unix.S_IFMT == unix.S_IFLNK {
			if info, err = s.Stat(info.Location); err != nil {
				info = storage.Info{File: plan.File{Location: storage.Join(location, name)}, Mode: fs.ModeSymlink, Link: true}
			}
		}
		infos = append(infos, info)
	}
	return infos, nil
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
	if errors.Is(err, fs.ErrNotExist) {
		return nil, storage.Changed(file.Location, "moved or removed")
	}
	if err != nil {
		return nil, err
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
