package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A localLock is a file held by flock, which the kernel releases when the holder dies.
type localLock struct{ file *os.File }

// Hold implements Store.
func (Local) Hold(_ context.Context, location string) (Lock, error) {
	file, err := os.OpenFile(location, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	lock := localLock{file}
	if err := flock(file, unix.LOCK_EX); err != nil { // It can only wait for a Held that is under way.
		_ = lock.Close()
		return nil, err
	}
	return lock, nil
}

func (localLock) Held(_ context.Context, other string) (bool, error) {
	file, err := os.Open(other)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer func() { _ = file.Close() }()
	if err = flock(file, unix.LOCK_SH|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return true, nil
	}
	return false, err
}

// Close removes the file last, since NFS keeps a file that is open under another name.
func (l localLock) Close() error { return errors.Join(l.file.Close(), os.Remove(l.file.Name())) }

func flock(file *os.File, how int) error {
	if err := uninterrupted(func() error { return unix.Flock(int(file.Fd()), how) }); err != nil {
		return &fs.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
	return nil
}
