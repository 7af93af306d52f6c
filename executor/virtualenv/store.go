// Package virtualenv stores Python virtualenvs between jobs, each at a fixed path, since a virtualenv cannot
// be moved. Package setup chooses the ID and runs the installer.
//
// A job calls Store.Open, then Virtualenv.Ensure from every attempt, and finally Close.
package virtualenv

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"sluice/executor/workdir"
	"sluice/internal/fault"
)

const (
	// maxIdle is longer than the gap between two runs of a monthly job.
	maxIdle = 35 * 24 * time.Hour

	useSuffix = ".use"
	// Folder is the name of the virtualenv within the folder that a build is given.
	Folder = ".venv"
)

// A Store is a folder of virtualenvs that one user's processes may share. It is a workdir.Cache, which
// locks an entry during a build and rebuilds damaged ones. Store adds one file to each entry:
//
//	KEY.use   has a shared lock from each job that uses the entry, and the time of the last use
//
// Whoever deletes an entry holds that lock exclusively.
type Store string

// Create makes the folder, and fails unless it is private to this user and fit to be on PATH.
func (s Store) Create() error {
	dir := string(s)
	if !filepath.IsAbs(dir) || strings.ContainsRune(dir, os.PathListSeparator) {
		return fmt.Errorf("%q cannot be on PATH", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s belongs to another user", dir)
	}
	return os.Chmod(dir, 0o700)
}

// A Virtualenv is one job's reference to an entry of a Store. It is safe for concurrent use.
type Virtualenv struct {
	id    string
	cache *workdir.Cache
	use   *flock.Flock
}

// Open keeps the virtualenv with an ID from being deleted until Close. It need not have been built.
func (s Store) Open(id string) (*Virtualenv, error) {
	use, err := lockUse(filepath.Join(string(s), (&workdir.Setup{ID: id}).Key()+useSuffix), false)
	if err != nil {
		return nil, err
	}
	v := &Virtualenv{id: id, cache: workdir.NewCache(string(s)), use: use}
	v.markUsed()
	return v, nil
}

// lockUse locks a .use file, shared or exclusively. It returns nil if an exclusive lock would have to wait.
// If the file was deleted while this process waited for the lock, it locks the new file instead.
func lockUse(path string, exclusive bool) (*flock.Flock, error) {
	for {
		lock := flock.New(path, flock.SetFlag(os.O_RDWR|os.O_CREATE))
		var err error
		if exclusive {
			_, err = lock.TryLock()
		} else {
			err = lock.RLock()
		}
		if err != nil || exclusive && !lock.Locked() {
			return nil, err
		}
		opened, openedErr := lock.Stat()
		named, namedErr := os.Stat(path)
		if openedErr == nil && namedErr == nil && os.SameFile(opened, named) {
			return lock, nil
		}
		_ = lock.Close()
	}
}

// Built is a virtualenv that Ensure has verified or built.
type Built struct{ files *workdir.Prepared }

// Ensure returns an intact virtualenv. If there is none, it calls build, which must create one at dir/.venv. It is
// cheap enough to call for every attempt.
func (v *Virtualenv) Ensure(ctx context.Context, build func(ctx context.Context, dir string) error) (*Built, error) {
	files, err := v.cache.Prepare(ctx, "", nil, &workdir.Setup{ID: v.id, Run: build})
	if err != nil {
		return nil, err
	}
	return &Built{files}, nil
}

// Bin returns the folder to put first on PATH, or "" for a nil Built.
func (b *Built) Bin() string {
	if b == nil {
		return ""
	}
	return b.files.PathPrefix()
}

// CheckUnchanged fails if a file of the virtualenv has been modified, and makes the next Ensure rebuild it.
// Call it after each command. It returns nil for a nil Built.
func (b *Built) CheckUnchanged() error {
	if b == nil {
		return nil
	}
	err := b.files.CheckShared()
	if err == nil {
		return nil
	}
	changed := fault.New(fault.Failed, "the virtualenv of requirements is read-only: %w", err)
	changed.Next = "list every package in the requirements file, and have commands write in their working folder"
	return changed
}

func (v *Virtualenv) markUsed() { _ = os.Chtimes(v.use.Path(), time.Time{}, time.Now()) }

// Close lets the virtualenv expire or be cleared.
func (v *Virtualenv) Close() {
	v.markUsed()
	_ = v.use.Close()
}

// Usage counts the virtualenvs and their bytes.
func (s Store) Usage() (count int, bytes int64, err error) {
	homes, err := s.entries()
	for _, home := range homes {
		if size := treeSize(home); size > 0 {
			count, bytes = count+1, bytes+size
		}
	}
	return count, bytes, err
}

// Clear deletes the virtualenvs that no job is using, and counts them and their bytes.
func (s Store) Clear() (count int, bytes int64, err error) {
	return s.removeIf(func(time.Time) bool { return true })
}

// Expire deletes the virtualenvs that no job has used for five weeks.
func (s Store) Expire() {
	_, _, _ = s.removeIf(func(used time.Time) bool { return time.Since(used) > maxIdle }) // The next call tries again.
}

func (s Store) removeIf(unwanted func(used time.Time) bool) (count int, bytes int64, err error) {
	homes, err := s.entries()
	for _, home := range homes {
		if info, statErr := os.Stat(home + useSuffix); statErr == nil && !unwanted(info.ModTime()) {
			continue
		}
		size, removeErr := remove(home)
		if size > 0 {
			count, bytes = count+1, bytes+size
		}
		err = errors.Join(err, removeErr)
	}
	return count, bytes, err
}

// remove deletes an entry unless it is in use, and returns the bytes freed.
func remove(home string) (int64, error) {
	use, err := lockUse(home+useSuffix, true)
	if use == nil {
		return 0, err
	}
	defer func() { _ = use.Close() }()
	size := treeSize(home)
	if err := workdir.RemoveAll(home); err != nil {
		return 0, err
	}
	return size, errors.Join(os.RemoveAll(home+".lock"), os.Remove(use.Path()))
}

// entries returns the path of each entry, including those of which only lock files are left.
func (s Store) entries() (homes []string, err error) {
	if s == "" {
		return nil, nil
	}
	files, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		if key, isUse := strings.CutSuffix(file.Name(), useSuffix); isUse && key != "" && !strings.Contains(key, ".") {
			homes = append(homes, filepath.Join(string(s), key))
		}
	}
	return homes, err
}

// treeSize ignores files that it cannot read, since a build may be under way.
func treeSize(root string) (bytes int64) {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}
