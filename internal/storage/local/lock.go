package local

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/gofrs/flock"

	"sluice/internal/storage"
)

// A lock is a file locked with flock, which the kernel releases when the process dies.
type lock struct{ file *flock.Flock }

func (Store) Lock(_ context.Context, location string) (storage.Lock, error) {
	file := flock.New(location, flock.SetFlag(os.O_RDWR|os.O_CREATE|os.O_EXCL), flock.SetPermissions(0o666))
	err := file.Lock() // The file is new, so this blocks only during another process's call to Held.
	if err == nil {
		return lock{file}, nil
	}
	if _, openFailed := errors.AsType[*fs.PathError](err); openFailed {
		return nil, err
	}
	_ = os.Remove(location)
	return nil, &fs.PathError{Op: "lock", Path: location, Err: err}
}

func (lock) Held(_ context.Context, other string) (bool, error) { return Held(other) }

// Held reports whether a process holds the lock file at path.
func Held(path string) (bool, error) {
	file := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := file.TryRLock()
	_ = file.Close()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && !free, err
}

// Close closes the file before it removes it, because NFS renames an open file instead of removing it.
func (l lock) Close() error { return errors.Join(l.file.Close(), os.Remove(l.file.Path())) }
