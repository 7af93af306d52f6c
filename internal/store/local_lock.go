package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A localLock is a file that names its holder and is held by flock, which the kernel releases
// when the holder dies.
type localLock struct{ file *os.File }

// Lock implements Store.
func (Local) Lock(ctx context.Context, location, holder string) (io.Closer, error) {
	for ctx.Err() == nil {
		file, err := os.OpenFile(location, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o666)
		if err != nil {
			return nil, err
		}
		lock := localLock{file}
		taken, err := lock.take(holder)
		if taken {
			return lock, nil
		}
		if _ = file.Close(); err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

// take reports false, with no error, if the last holder removed the file after it was opened.
func (l localLock) take(holder string) (bool, error) {
	err := uninterrupted(func() error { return unix.Flock(int(l.file.Fd()), unix.LOCK_EX|unix.LOCK_NB) })
	if errors.Is(err, unix.EWOULDBLOCK) {
		const maxHolderBytes = 512
		other, _ := io.ReadAll(io.LimitReader(l.file, maxHolderBytes)) // Only for the message.
		return false, &HeldError{Holder: string(other)}
	}
	if err != nil {
		return false, &fs.PathError{Op: "lock", Path: l.file.Name(), Err: err}
	}
	held, err := l.file.Stat()
	if err != nil {
		return false, err
	}
	named, err := os.Stat(l.file.Name())
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(held, named) {
		return false, nil
	}
	if err == nil && held.Size() > 0 {
		err = l.file.Truncate(0)
	}
	if err == nil {
		_, err = l.file.WriteString(holder)
	}
	return err == nil, err
}

// Close removes the file while it is still held, so that nobody locks a file that is about to go.
func (l localLock) Close() error { return errors.Join(os.Remove(l.file.Name()), l.file.Close()) }
