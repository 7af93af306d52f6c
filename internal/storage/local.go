package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"sluice/internal/plan"
)

// Local is the file system of this machine.
type Local struct{}

// Stat implements Store.
func (Local) Stat(_ context.Context, location string) (Info, error) {
	return statIn(unix.AT_FDCWD, location, location)
}

// statIn finds a location by its name in an open folder, which spares the kernel the rest of the path.
func statIn(folder int, name, location string) (Info, error) {
	status, err := statLink(folder, name)
	link := err == nil && status.mode&unix.S_IFMT == unix.S_IFLNK
	if link {
		status, err = statPath(location)
	}
	if errors.Is(err, syscall.ENOTDIR) {
		err = syscall.ENOENT
	}
	if err != nil {
		return Info{}, &fs.PathError{Op: "stat", Path: location, Err: err}
	}
	info := status.info(location)
	info.Link = link
	return info, nil
}

// List implements Store. It examines an entry only when its turn comes.
func (Local) List(ctx context.Context, folder string, want Filter) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		open, err := os.OpenFile(folder, os.O_RDONLY|unix.O_DIRECTORY, 0)
		if err != nil {
			yield(Info{}, err)
			return
		}
		defer func() { _ = open.Close() }()
		entries, err := wantedEntries(open, want)
		if err != nil {
			yield(Info{}, err)
			return
		}
		fd, prefix := int(open.Fd()), strings.TrimSuffix(filepath.Clean(folder), "/")+"/"
		for _, entry := range entries {
			info, err := entry.stat(ctx, fd, prefix+entry.name)
			if errors.Is(err, fs.ErrNotExist) {
				continue // Removed since the folder was read.
			}
			if !yield(info, err) || err != nil {
				return
			}
		}
	}
}

type localEntry struct {
	name string
	link bool
}

// wantedEntries gives them in order of name.
func wantedEntries(folder *os.File, want Filter) ([]localEntry, error) {
	all, err := folder.ReadDir(-1)
	entries := make([]localEntry, 0, len(all))
	for _, entry := range all {
		if link := entry.Type() == fs.ModeSymlink; want == nil || want(entry.Name(), link || entry.IsDir()) {
			entries = append(entries, localEntry{entry.Name(), link})
		}
	}
	slices.SortFunc(entries, func(a, b localEntry) int { return strings.Compare(a.name, b.name) })
	return entries, err
}

func (e localEntry) stat(ctx context.Context, folder int, location string) (Info, error) {
	if err := ctx.Err(); err != nil {
		return Info{}, err
	}
	info, err := statIn(folder, e.name, location)
	if e.link && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP)) {
		return Info{File: plan.File{Location: location}, Mode: fs.ModeSymlink, Link: true}, nil
	}
	return info, err
}

// Resolve implements Store.
func (Local) Resolve(_ context.Context, location string) (string, error) {
	return resolve(location, maxLinks)
}

const maxLinks = 40 // As in Linux.

func resolve(location string, linksLeft int) (string, error) {
	resolved, err := filepath.EvalSymlinks(location)
	if !errors.Is(err, fs.ErrNotExist) || linksLeft == 0 {
		return resolved, err
	}
	parent, err := resolve(filepath.Dir(location), linksLeft)
	if err != nil {
		return "", err
	}
	location = filepath.Join(parent, filepath.Base(location))
	target, err := os.Readlink(location)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EINVAL) {
		return location, nil // It is no link.
	}
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(parent, target)
	}
	return resolve(filepath.Clean(target), linksLeft-1)
}

// Mkdir implements Store.
func (Local) Mkdir(ctx context.Context, location string) error {
	if err := os.Mkdir(location, 0o777); err != nil {
		return err
	}
	return applyUmask(ctx, location, 0o777)
}

// Rename implements Store.
func (Local) Rename(_ context.Context, from, to string) error {
	return linkError("rename", from, to, renameNew(unix.AT_FDCWD, from, unix.AT_FDCWD, to))
}

// renameNew renames between two open folders, but never over anything.
func renameNew(fromFolder int, from string, toFolder int, to string) error {
	if err := renameNoReplace(fromFolder, from, toFolder, to); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if _, err := statLink(toFolder, to); err == nil {
		return fs.ErrExist
	}
	return uninterrupted(func() error { return unix.Renameat(fromFolder, from, toFolder, to) })
}

// Exchange implements Store.
func (Local) Exchange(_ context.Context, a, b string) error {
	return linkError("exchange", a, b, exchange(unix.AT_FDCWD, a, unix.AT_FDCWD, b))
}

func linkError(op, from, to string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s to %s: %w", op, from, to, err)
}

// Sync implements Store.
func (Local) Sync(_ context.Context, location string) error {
	file, err := os.Open(location)
	if err != nil {
		return err
	}
	return syncAndClose(file)
}

func syncAndClose(file *os.File) error {
	err := file.Sync()
	if errors.Is(err, syscall.EINVAL) {
		err = nil // Some network file systems have no way to sync a folder.
	}
	return errors.Join(err, file.Close())
}

// Remove implements Store.
func (Local) Remove(_ context.Context, location string) error { return os.Remove(location) }

// RemoveAll implements Store.
func (Local) RemoveAll(_ context.Context, location string) error { return os.RemoveAll(location) }
