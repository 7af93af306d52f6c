package sideinput

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"sluice/executor/workdir"
	"sluice/internal/data/input"
	"sluice/internal/data/input/filename"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

// A localCopy is a side's files on this machine, shared by attempts.
type localCopy struct {
	content contentKey
	files   []plan.SideFile
	dir     string
	// refs belongs to the Cache.
	refs     int
	modified atomic.Bool

	// fetching is held while fetching. Once fetched is set, sizes holds each file's.
	fetching chan struct{}
	fetched  bool
	sizes    []int64
	// clean holds the names that have passed checkLineTools.
	clean sync.Map
}

// fixedModTime is every copied file's, so that even a write within the clock's last tick shows.
var fixedModTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func (s *localCopy) path(file plan.SideFile) string { return filepath.Join(s.dir, string(file.Name)) }

// fetch copies the files for the first attempt that needs them, while the others wait. A failure is
// not kept, since it may be only that attempt's.
func (s *localCopy) fetch(ctx context.Context) error {
	select {
	case s.fetching <- struct{}{}:
		defer func() { <-s.fetching }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if s.fetched {
		return nil
	}
	s.sizes = nil
	for _, file := range s.files {
		if err := s.fetchFile(ctx, file); err != nil {
			return errors.Join(err, workdir.RemoveAll(s.dir))
		}
	}
	s.fetched = true
	return nil
}

func (s *localCopy) fetchFile(ctx context.Context, file plan.SideFile) error {
	if !filepath.IsLocal(string(file.Name)) { // A store other than a disk allows any name.
		return fault.New(fault.Final, "%s cannot be a file called %q", file.File.Location, file.Name)
	}
	path := s.path(file)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	copied, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	if err := errors.Join(input.CopySide(ctx, copied, file), copied.Close()); err != nil {
		return err
	}
	if !s.content.raw && filename.IsPlainText(path) {
		if err := normalizeTable(path, file); err != nil {
			return err
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	s.sizes = append(s.sizes, info.Size())
	return os.Chtimes(path, fixedModTime, fixedModTime)
}

// link makes a read-only folder of the files. They are hard links, or copies where the disk has
// none or a link would bring the shared file within a sandbox's reach. They are never symbolic
// links, which grep -r and find -type f pass over without a word.
func (s *localCopy) link(dir string, sandboxed bool) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for _, file := range s.files {
		path := filepath.Join(dir, string(file.Name))
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil && (sandboxed || os.Link(s.path(file), path) != nil) {
			err = copyFile(s.path(file), path)
		}
		if err != nil {
			return err
		}
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, 0o555)
		}
		return err
	})
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close(), os.Chtimes(to, fixedModTime, fixedModTime))
}

// checkUnchanged fails every attempt that may have read a changed file in the folder that place made. Modes
// do not stop root from writing.
func (s *localCopy) checkUnchanged(dir string) error {
	for i, file := range s.files {
		for _, path := range []string{filepath.Join(dir, string(file.Name)), s.path(file)} {
			if info, err := os.Stat(path); err != nil || info.Size() != s.sizes[i] || !info.ModTime().Equal(fixedModTime) {
				s.modified.Store(true)
				changed := fault.New(fault.Failed, "%s/%s was changed while the task ran, but a side is read-only", filepath.Base(dir), file.Name)
				changed.Next = "have the command work on a copy of the file"
				return changed
			}
		}
	}
	return nil
}
