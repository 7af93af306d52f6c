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

// A localCopy holds the files of a side input on this machine. Attempts share it.
type localCopy struct {
	content contentKey
	files   []plan.SideFile
	dir     string
	// refs is guarded by the Cache's mutex.
	refs     int
	modified atomic.Bool

	// fetching is a channel used as a lock. It guards fetched and sizes, the size of each file.
	fetching chan struct{}
	fetched  bool
	sizes    []int64
	// clean holds the names of the files that checkUses has found to need no normalizing.
	clean sync.Map
}

// fixedModTime is set on every copied file, so that any later write changes the time, however coarse the clock
// is.
var fixedModTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func (s *localCopy) path(file plan.SideFile) string { return filepath.Join(s.dir, string(file.Name)) }

// fetch downloads the files for the first attempt that needs them, while the others wait. After a failure, the
// next attempt tries again.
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
	if !filepath.IsLocal(string(file.Name)) { // An object store allows names such as "../x".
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

// link creates dir as a read-only folder of hard links to the files. It copies them instead if the disk has no
// hard links, or if a link would let a sandboxed command write to the shared file. Symbolic links would not
// do: grep -r and find -type f silently skip them.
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

// checkUnchanged fails if a file in dir or its shared original has been modified. File modes alone do not stop
// root from writing.
func (s *localCopy) checkUnchanged(dir string) error {
	for i, file := range s.files {
		for _, path := range []string{filepath.Join(dir, string(file.Name)), s.path(file)} {
			if info, err := os.Stat(path); err != nil || info.Size() != s.sizes[i] || !info.ModTime().Equal(fixedModTime) {
				s.modified.Store(true)
				changed := fault.New(fault.Failed, "%s/%s was changed while the task ran, but a side input is read-only", filepath.Base(dir), file.Name)
				changed.Next = "have the command work on a copy of the file"
				return changed
			}
		}
	}
	return nil
}
