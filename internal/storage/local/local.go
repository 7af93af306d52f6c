// Package local is the store for this machine's file system, including network mounts.
//
// Store takes any path. Share offers the same operations confined to given folders, for the server side of
// node://. A file's version (its Pin) is its inode number and times, optionally with a hash of its first and last bytes.
// The package makes system calls directly where os would add calls, since jobs may read a million small files.
package local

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

	"sluice/internal/storage"

	"golang.org/x/sys/unix"

	"sluice/internal/plan"
)

// Store implements storage.Store. The zero value is ready for use.
type Store struct{}

func (Store) Stat(_ context.Context, location string) (storage.Info, error) {
	return statIn(unix.AT_FDCWD, location, location)
}

// statIn stats a name relative to an open folder, which saves the kernel from walking the whole path.
func statIn(folder int, name, location string) (storage.Info, error) {
	status, err := statLink(folder, name)
	link := err == nil && status.mode&unix.S_IFMT == unix.S_IFLNK
	if link {
		status, err = statPath(location)
	}
	if errors.Is(err, syscall.ENOTDIR) {
		err = syscall.ENOENT
	}
	if err != nil {
		return storage.Info{}, &fs.PathError{Op: "stat", Path: location, Err: err}
	}
	info := status.info(location)
	info.Link = link
	return info, nil
}

// List stats each entry only when the iteration reaches it.
func (Store) List(ctx context.Context, folder string, want storage.Filter) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		open, err := os.OpenFile(folder, os.O_RDONLY|unix.O_DIRECTORY, 0)
		if err != nil {
			yield(storage.Info{}, err)
			return
		}
		defer func() { _ = open.Close() }()
		entries, err := wantedEntries(open, want)
		if err != nil {
			yield(storage.Info{}, err)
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

type dirEntry struct {
	name string
	link bool
}

// wantedEntries returns the entries that want accepts, sorted by name.
func wantedEntries(folder *os.File, want storage.Filter) ([]dirEntry, error) {
	all, err := folder.ReadDir(-1)
	entries := make([]dirEntry, 0, len(all))
	for _, entry := range all {
		if link := entry.Type() == fs.ModeSymlink; want == nil || want(entry.Name(), link || entry.IsDir()) {
			entries = append(entries, dirEntry{entry.Name(), link})
		}
	}
	slices.SortFunc(entries, func(a, b dirEntry) int { return strings.Compare(a.name, b.name) })
	return entries, err
}

func (e dirEntry) stat(ctx context.Context, folder int, location string) (storage.Info, error) {
	if err := ctx.Err(); err != nil {
		return storage.Info{}, err
	}
	info, err := statIn(folder, e.name, location)
	if e.link && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP)) {
		return brokenLink(location), nil
	}
	return info, err
}

func brokenLink(location string) storage.Info {
	return storage.Info{File: plan.File{Location: location}, Mode: fs.ModeSymlink, Link: true}
}

func (Store) Resolve(_ context.Context, location string) (string, error) {
	return resolve(location, maxLinks)
}

const maxLinks = 40 // The same limit as in Linux.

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
		return location, nil // The path is not a symlink.
	}
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(parent, target)
	}
	return resolve(filepath.Clean(target), linksLeft-1)
}

func (Store) Mkdir(ctx context.Context, location string) error {
	if err := os.Mkdir(location, 0o777); err != nil {
		return err
	}
	return applyUmask(ctx, location, 0o777)
}

func (Store) Rename(_ context.Context, from, to string) error {
	return linkError("rename", from, to, renameNew(unix.AT_FDCWD, from, unix.AT_FDCWD, to))
}

// renameNew is renameat that fails if the destination exists.
func renameNew(fromFolder int, from string, toFolder int, to string) error {
	if err := renameNoReplace(fromFolder, from, toFolder, to); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if _, err := statLink(toFolder, to); err == nil {
		return fs.ErrExist
	}
	return retryEINTR(func() error { return unix.Renameat(fromFolder, from, toFolder, to) })
}

func (Store) Exchange(_ context.Context, a, b string) error {
	return linkError("exchange", a, b, exchange(unix.AT_FDCWD, a, unix.AT_FDCWD, b))
}

func linkError(op, from, to string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s to %s: %w", op, from, to, err)
}

func (Store) Sync(_ context.Context, location string) error {
	file, err := os.Open(location)
	if err != nil {
		return err
	}
	return syncAndClose(file)
}

func syncAndClose(file *os.File) error {
	err := file.Sync()
	if errors.Is(err, syscall.EINVAL) {
		err = nil // Some network file systems cannot sync a folder.
	}
	return errors.Join(err, file.Close())
}

func (Store) Remove(_ context.Context, location string) error { return os.Remove(location) }

func (Store) RemoveAll(_ context.Context, location string) error { return os.RemoveAll(location) }
