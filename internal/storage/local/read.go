package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"sluice/internal/storage"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"sluice/internal/plan"
)

// A Reader reads a range of a pinned file, and checks the pin when it is opened and after the last byte. It
// uses a raw descriptor, because an os.File would double the system calls that a small file costs.
type Reader struct {
	fd     int
	file   plan.File
	pinned version
	// The range is [start, end), and has been read up to offset.
	start, offset, end int64
	// checked is set if nothing has been read since the pin was last checked.
	checked bool
	// seen is the file's status at that check.
	seen status
}

func (Store) Open(_ context.Context, file plan.File, start, end int64) (io.ReadCloser, error) {
	r, err := openPinned(file)
	if err != nil {
		return nil, err
	}
	r.SetRange(start, end)
	return r, nil
}

// SetRange makes Read return bytes [start, end), limited to the pinned size.
func (r *Reader) SetRange(start, end int64) {
	r.start, r.offset, r.end = start, start, min(end, r.file.Size)
}

func (Store) Fingerprint(_ context.Context, file plan.File, ends *storage.Ends) (plan.File, error) {
	r, err := openPinned(file)
	if err != nil {
		return file, err
	}
	return r.Fingerprint(ends)
}

// Fingerprint does the work of storage.Fingerprinter, and closes the reader.
func (r *Reader) Fingerprint(ends *storage.Ends) (file plan.File, err error) {
	file, pinned := r.file, r.pinned
	pinned.ends, err = r.hashEnds(ends)
	if file.Pin != "" {
		file.Pin = pinned.pin()
	}
	return file, errors.Join(err, r.Close())
}

func openPinned(file plan.File) (*Reader, error) {
	fd, err := openToRead(unix.AT_FDCWD, file.Location, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w, or %w", storage.Changed(file.Location, "moved or removed"), storage.ErrNotShared)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: file.Location, Err: err}
	}
	return newReader(fd, file)
}

func openToRead(folder int, name string, flags int) (fd int, err error) {
	err = retryEINTR(func() (err error) {
		// Without O_NONBLOCK, the open would hang if the file had been replaced by a FIFO.
		fd, err = unix.Openat(folder, name, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK|flags, 0)
		return err
	})
	return fd, err
}

// newReader checks an open file against its pin. It takes ownership of the descriptor.
func newReader(fd int, file plan.File) (r *Reader, err error) {
	r = &Reader{fd: fd, file: file}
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

func (r *Reader) Read(p []byte) (int, error) {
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

func (r *Reader) Close() error {
	if r.fd < 0 {
		return r.failed("close", fs.ErrClosed)
	}
	var err error
	if !r.checked {
		err = r.check()
	}
	uncacheIfHuge(r.fd, r.file.Size, r.start, r.offset)
	_ = unix.Close(r.fd)
	r.fd = -1
	return err
}

// readAt fills p. The range must lie within the pinned size.
func (r *Reader) readAt(p []byte, offset int64) error {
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

// check fails unless the open file still starts with the pinned bytes, as far as its metadata and fingerprint
// show.
func (r *Reader) check() error {
	now, err := statOpen(r.fd)
	sameSize := now.size == r.file.Size
	sameInode := now.inode == r.pinned.inode && (now.born == r.pinned.born || now.born == 0 || r.pinned.born == 0)
	switch {
	case err != nil:
		return r.failed("stat", err)
	case r.file.Pin == "" && !sameSize:
		return r.changed("rewritten")
	case r.file.Pin == "":
	case !sameInode && !hasUnstableInodes(r.fd):
		return r.changed("replaced")
	case now.size < r.file.Size:
		return r.changed("truncated")
	case sameSize && now.modified != r.pinned.modified:
		return r.changed("rewritten")
	case r.pinned.ends != 0 && (!sameSize || !sameInode || now.changed != r.pinned.changed):
		ends, err := r.hashEnds(new(storage.Ends))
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

// hashEnds hashes the first and last of the pinned bytes. It never returns zero, which means "no
// fingerprint".
func (r *Reader) hashEnds(ends *storage.Ends) (uint64, error) {
	size := r.file.Size
	both := ends.Buffer[:min(size, 2*storage.EndBytes)]
	ends.Head, ends.Tail = both[:min(size, storage.EndBytes)], both[max(0, len(both)-storage.EndBytes):]
	var err error
	if int64(len(both)) == size {
		err = r.readAt(both, 0)
	} else {
		err = cmp.Or(r.readAt(ends.Head, 0), r.readAt(ends.Tail, size-storage.EndBytes))
	}
	return xxh3.Hash(both) | 1, err
}

func (r *Reader) changed(how string) error { return storage.Changed(r.file.Location, how) }

func (r *Reader) failed(op string, err error) error {
	return &fs.PathError{Op: op, Path: r.file.Location, Err: err}
}

func (Store) HashBlocks(ctx context.Context, file plan.File, start, end int64) ([]byte, error) {
	r, err := openPinned(file)
	if err != nil {
		return nil, err
	}
	return r.HashBlocks(ctx, start, end)
}

var blockBuffers = sync.Pool{New: func() any { return new([storage.HashBlockBytes]byte) }}

// HashBlocks does the work of storage.Hasher, and closes the reader.
func (r *Reader) HashBlocks(ctx context.Context, start, end int64) (hashes []byte, err error) {
	defer func() { err = errors.Join(err, r.Close()) }()
	buffer, _ := blockBuffers.Get().(*[storage.HashBlockBytes]byte)
	defer blockBuffers.Put(buffer)
	r.SetRange(start, end)
	for r.offset < r.end && ctx.Err() == nil {
		block := buffer[:min(storage.HashBlockBytes-r.offset%storage.HashBlockBytes, r.end-r.offset)]
		if _, err := io.ReadFull(r, block); err != nil {
			return nil, err
		}
		hashes = storage.AppendHash(hashes, block)
	}
	return hashes, ctx.Err()
}
