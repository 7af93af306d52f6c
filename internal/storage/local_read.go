package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"sluice/internal/plan"
)

// endBytes is how much of each end of a file its fingerprint covers.
const endBytes = 2 << 10

// A localReader reads a range of a pinned file. It uses a bare descriptor, because an os.File
// would double the system calls that a small file costs.
type localReader struct {
	fd     int
	file   plan.File
	pinned version
	// The range runs from start to end, and has been read up to offset.
	start, offset, end int64
	// checked is set while no byte has been read since the pin was last checked.
	checked bool
	// seen is the file's status at that check.
	seen status
}

// Open implements Store.
func (Local) Open(_ context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	r, err := openPinned(file)
	if err != nil {
		return nil, err
	}
	r.start, r.offset, r.end = start, start, min(end, file.Size)
	return r, nil
}

// Fingerprint implements Store.
func (l Local) Fingerprint(ctx context.Context, file plan.File) (plan.File, error) {
	if file.Pin == "" {
		return file, nil
	}
	return l.Preview(ctx, file, new(Ends))
}

// Preview implements Previewer.
func (Local) Preview(_ context.Context, file plan.File, ends *Ends) (plan.File, error) {
	r, err := openPinned(file)
	if err != nil {
		return file, err
	}
	return r.fingerprint(ends)
}

// fingerprint closes the reader.
func (r *localReader) fingerprint(ends *Ends) (file plan.File, err error) {
	file, pinned := r.file, r.pinned
	pinned.ends, err = r.hashEnds(ends)
	if file.Pin != "" {
		file.Pin = pinned.pin()
	}
	return file, errors.Join(err, r.Close())
}

func openPinned(file plan.File) (*localReader, error) {
	fd, err := openToRead(unix.AT_FDCWD, file.Location, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w, or %w", changed(file.Location, "moved or removed"), ErrNotShared)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: file.Location, Err: err}
	}
	return newLocalReader(fd, file)
}

func openToRead(folder int, name string, flags int) (fd int, err error) {
	err = uninterrupted(func() (err error) {
		// O_NONBLOCK keeps a FIFO that took the file's place from blocking for good.
		fd, err = unix.Openat(folder, name, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|flags, 0)
		return err
	})
	return fd, err
}

// newLocalReader checks an open file against its pin. It owns the descriptor.
func newLocalReader(fd int, file plan.File) (r *localReader, err error) {
	r = &localReader{fd: fd, file: file}
	if file.Pin != "" {
		if r.pinned, err = parsePin(file.Pin); err != nil {
			err = r.failed("open", err)
		}
	}
	if err == nil {
		err = r.check()
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return r, nil
}

func (r *localReader) Read(p []byte) (int, error) {
	if r.offset >= r.end {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), r.end-r.offset)]
	r.checked = false
	err := r.readAt(p, r.offset)
	if err == nil && r.offset+int64(len(p)) == r.end {
		err = r.check()
	}
	if err != nil {
		return 0, err
	}
	r.offset += int64(len(p))
	return len(p), nil
}

func (r *localReader) Close() error {
	if r.fd < 0 {
		return r.failed("close", fs.ErrClosed)
	}
	var err error
	if !r.checked {
		err = r.check()
	}
	uncacheIfHuge(r.fd, r.file.Size, r.start, r.offset)
	_ = unix.Close(r.fd) // Nothing was written, so nothing can be lost.
	r.fd = -1
	return err
}

// readAt fills p, which lies within the pinned size.
func (r *localReader) readAt(p []byte, offset int64) error {
	for len(p) > 0 {
		n, err := unix.Pread(r.fd, p, offset)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return r.failed("read", err)
		case n == 0:
			return r.changed("truncated")
		default:
			p, offset = p[n:], offset+int64(n)
		}
	}
	return nil
}

// check fails unless the open file still starts with the bytes that were pinned.
func (r *localReader) check() error {
	now, err := statOpen(r.fd)
	sameSize := now.size == r.file.Size
	sameInode := now.inode == r.pinned.inode && (now.born == r.pinned.born || now.born == 0 || r.pinned.born == 0)
	switch {
	case err != nil:
		return r.failed("stat", err)
	case r.file.Pin == "" && !sameSize:
		return r.changed("rewritten")
	case r.file.Pin == "":
	case !sameInode && !makesUpInodes(r.fd):
		return r.changed("replaced")
	case now.size < r.file.Size:
		return r.changed("truncated")
	case sameSize && now.modified != r.pinned.modified:
		return r.changed("rewritten")
	case r.pinned.ends != 0 && (!sameSize || !sameInode || now.changed != r.pinned.changed):
		ends, err := r.hashEnds(new(Ends))
		if err != nil {
			return err
		}
		if ends != r.pinned.ends {
			return r.changed("rewritten")
		}
	}
	r.checked, r.seen = true, now
	return nil
}

// hashEnds hashes the first and last of the pinned bytes. The result is never zero.
func (r *localReader) hashEnds(ends *Ends) (uint64, error) {
	size := r.file.Size
	both := ends.buffer[:min(size, 2*endBytes)]
	ends.Head, ends.Tail = both[:min(size, endBytes)], both[max(0, len(both)-endBytes):]
	var err error
	if int64(len(both)) == size {
		err = r.readAt(both, 0)
	} else {
		err = cmp.Or(r.readAt(ends.Head, 0), r.readAt(ends.Tail, size-endBytes))
	}
	return xxh3.Hash(both) | 1, err
}

func (r *localReader) changed(how string) error { return changed(r.file.Location, how) }

func (r *localReader) failed(op string, err error) error {
	return &fs.PathError{Op: op, Path: r.file.Location, Err: err}
}
